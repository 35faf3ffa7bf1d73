//! Each step, function, format and stage that takes a collection, in an application of its own.

use cluster_tests::batches::BATCHES;
use cluster_tests::invoices::with_lines;

use crate::parsers::SAMPLES;

/// The lines of an invoice of 10 MiB.
const LINES: usize = 90_000;

pub(super) struct Case {
    pub(super) name: String,
    /// It is named `growth`, and has the port `in`.
    pub(super) application: String,
    /// Of the larger input's items.
    pub(super) count: usize,
    pub(super) input: Box<dyn Fn(usize) -> Vec<u8>>,
    /// How many an input of so many items leads to.
    pub(super) deliveries: fn(usize) -> usize,
}

/// A name, steps that run on the invoice `m`, and a check of their result.
/// `n` is the number of lines, and `it` and `all` start as 0 and an empty map.
const STEPS: &[(&str, &str, &str)] = &[
    (
        "for_each",
        "{ for_each: m.body.Line, as: l, steps: [set: { it: '${it + l.Amount}' }] }",
        "it == 2 * n",
    ),
    (
        "for_each, that reads the root",
        "{ for_each: m.body.Line, as: l, steps: [set: { it: '${it + m.body.ID}' }] }",
        "it == n",
    ),
    (
        "for_each, side by side",
        "{ for_each: m.body.Line, as: l, concurrency: 8, steps: [set: { it: '${it + 1}' }] }",
        "it == n",
    ),
    (
        "for_each, with a send",
        "{ for_each: m.body.Line, as: l, steps: [{ construct: Json, as: o, body: '${l}' }, { send: o, port: out }] }",
        "true",
    ),
    (
        "for_each, with scopes to compensate",
        "{ scope: long_running, steps: [{ for_each: m.body.Line, steps: [{ scope: atomic, steps: [set: { it: '${it + 1}' }], compensation: [log: undone] }] }] }",
        "it == n",
    ),
    (
        "while, by index",
        "{ while: 'it < n && m.body.Line[it].No == it', steps: [set: { it: '${it + 1}' }] }",
        "it == n",
    ),
    (
        "while, by XPath",
        r#"{ while: "xpath(m, '/*/*[local-name()=\"Line\"][$i]/No = $i - 1', {'i': it + 1})", steps: [set: { it: '${it + 1}' }] }"#,
        "it == n",
    ),
    (
        "while, by XPath's count",
        r#"{ while: "it < xpath(m, 'count(/Invoice/Line)')", steps: [set: { it: "${it + size(xpath(m, '/Invoice/Line[position() > $i and position() <= $i + 10]', {'i': it}))}" }] }"#,
        "it == n",
    ),
    (
        "an atomic scope that holds sends back",
        "{ scope: none, catch: [steps: [set: { it: 1 }]], steps: [{ scope: atomic, steps: [{ for_each: m.body.Line, as: l, steps: [{ construct: Json, as: o, body: '${l}' }, { send: o, port: out }] }, throw: Undone] }] }",
        "it == 1",
    ),
    (
        "a loop that adds at the front",
        "{ set: { all: [], it: '' } }, { for_each: range(n), as: i, steps: [set: { all: '${[i] + all}', it: '${size(it) % 10};${it}' }] }",
        "size(all) + size(it) == 3 * n",
    ),
    (
        "a loop that empties a list",
        "{ set: { all: '${range(n)}' } }, { while: size(all) > 0, steps: [set: { it: '${it + 1}', all: '${all.slice(1)}' }] }",
        "it == n",
    ),
    (
        "a loop that adds to a list",
        "{ set: { all: [] } }, { for_each: m.body.Line, as: l, steps: [set: { all: '${all + [string(l.Sku)]}' }] }",
        "size(all) == n",
    ),
    (
        "a loop that adds to a string",
        "{ set: { all: '' } }, { for_each: m.body.Line, as: l, steps: [set: { all: '${all + l.Sku}' }, set: { all: '${all};${l.Amount}' }] }",
        "size(all) == 13 * n",
    ),
    (
        "a loop that adds to a map",
        "{ for_each: m.body.Line, as: l, steps: [set: { all: '${all + {l.Sku: int(l.No)}}' }] }",
        "size(all) == n",
    ),
    (
        "a loop that changes a map",
        "{ for_each: m.body.Line, as: l, steps: [set: { it: '${int(l.No) / 2}', all: '${all.merge({it: all[?it].orValue(0) + 1})}' }] }",
        "size(all) == n / 2",
    ),
    (
        "a loop that empties a map",
        "{ set: { all: '${range(n).groupBy(i, i)}' } }, { for_each: range(n), as: i, steps: [set: { all: '${all.without(i)}' }] }",
        "size(all) == 0",
    ),
    (
        "a loop that adds to lists in a map",
        "{ for_each: range(n), as: i, steps: [set: { all: '${all + {i % 40: all[?(i % 40)].orValue([]) + [i]}}' }] }",
        "size(all) == 40",
    ),
    (
        "a loop that waits, and adds to both",
        "{ construct: Json, as: o, body: 1 }, { set: { it: '' } }, { for_each: range(n / 10), as: i, steps: [{ send: o, port: out, await: delivery }, set: { all: '${all + {i: i}}', it: '${it}${string(i).padLeft(99)}' }] }",
        "size(all) == n / 10",
    ),
    (
        "edit",
        "{ construct: Xml, as: o, from: m, edit: { ID: '2', 'Line[0].Amount': 3 } }",
        "o.body.ID == 2",
    ),
    (
        "edit, by XPath",
        "{ construct: Xml, as: o, from: m, edit: { '/Invoice/Line[last()]/No': x } }",
        "o.body.Line[n - 1].No == 'x'",
    ),
    ("XSD", "{ construct: Checked, as: o, from: m }", "true"),
    ("XSLT", "{ construct: Xml, as: o, from: m, map: booking }", "size(o.body.Row) == n"),
    (
        "construct, XML",
        "{ construct: Invoice, as: o, body: { Line: '${m.body.Line}' } }",
        "size(o.body.Line) == n",
    ),
    ("construct, JSON", "{ construct: Json, as: o, from: m }", "size(o.body.Line) == n"),
    (
        "construct, CSV",
        "{ construct: Csv, as: o, body: '${m.body.Line.map(l, {\"No\": l.No, \"Sku\": l.Sku})}' }",
        "size(o.body) == n",
    ),
    (
        "construct, multipart",
        "{ construct: Parts, as: o, body: { invoice: '${m}' } }",
        "size(o.body.invoice.content) > n",
    ),
    (
        "construct, split and joined",
        "{ construct: Json, as: items, from: m, split: body.Line }, { construct: Json, as: o, from: items }",
        "size(o.body) == n",
    ),
    ("rules", "{ rules: p, facts: { order: '${m.body}' }, as: o }", "o.order.Line[n - 1].Seen"),
];

/// Each is true of the invoice `m`, of `n` lines.
const FUNCTIONS: &[&str] = &[
    "sum(m.body.Line.Amount) == 2 * n",
    "min(m.body.Line.No) + max(m.body.Line.No) == n - 1",
    "m.body.Line.all(l, l.Amount == 2) && !m.body.Line.exists(l, l.No < 0)",
    "m.body.Line.exists_one(l, l.No == 7)",
    "size(m.body.Line.filter(l, l.No >= 0).map(l, l.Sku)) == n",
    "m.body.Line.sortBy(l, string(l.Name)).size() == n",
    "m.body.Line.maxBy(l, l.No).No > m.body.Line.minBy(l, l.No).No",
    "m.body.Line.groupBy(l, l.Sku).size() == n",
    "m.body.Line.Sku.distinct().size() == n",
    "m.body.Line.No.sort().reverse().first() == n - 1",
    "m.body.Line.map(l, [l.No, l.Sku]).flatten().slice(n).size() == n",
    "cel.bind(a, range(n), a.contains(n - 1) && a.indexOf(n) == a.lastIndexOf(n))",
    "!('x' in m.body.Line.Sku) && range(n) == range(n)",
    "cel.bind(a, range(n).groupBy(i, i), a.keys() != a.values() && a + a == a)",
    "m.body.Line.Sku.join(',').split(',').size() == n",
    "xml.text(m.body).upper().lower().trim().reverse().quote() != ''",
    "xml.text(m.body).replace('bolt', 'nut').indexOf('bolt') == -1",
    "regex.extractAll(xml.text(m.body), 'SKU-').size() == n",
    "!regex.replace(xml.text(m.body), 'SKU', 'X').matches('SKU')",
    "hex(sha256(m)) != hex(hmac('key', m))",
    "size(base64.decode(base64.encode(urlEncode(xml.text(m.body))))) > n",
    "xml(xml.encode(m.body)).Line.size() == n",
    "json(json.encode(m.body)).Line.size() == n",
    "xpath(m, 'count(//Line[Amount = 2]) + sum(//Amount)') == 3 * n",
];

/// A stage's options in `encode`, and in `decode`.
const STAGES: [(&str, &str, &str); 4] = [
    ("gzip", "gzip", "gzip"),
    ("zip", "zip", "zip"),
    ("base64", "base64", "base64"),
    (
        "pgp",
        r#"{ pgp: { key: "${secret('PUBLIC')}" } }"#,
        r#"{ pgp: { key: "${secret('PRIVATE')}" } }"#,
    ),
];

pub(super) fn all() -> Vec<Case> {
    let steps = STEPS.iter().map(|(name, steps, check)| orchestration(name, steps, check));
    let functions = FUNCTIONS.iter().map(|it| orchestration(it, "{ log: begun }", it));
    steps.chain(functions).chain(formats()).chain(splits()).chain(STAGES.map(stage)).collect()
}

fn of_invoice(name: &str, application: String) -> Case {
    let input = Box::new(|count| with_lines(count).into());
    Case { name: name.into(), application, count: LINES, input, deliveries: |_| 1 }
}

fn orchestration(name: &str, steps: &str, check: &str) -> Case {
    let application = format!(
        "application: growth
messages:
  Invoice: {{ format: xml, root: Invoice }}
  Checked: {{ format: xml, schema: invoice.xsd }}
  Xml: {{ format: xml }}
  Json: {{ format: json }}
  Csv: {{ format: csv }}
  Parts: {{ format: multipart }}
maps: {{ booking: {{ type: Xml, xslt: booking.xsl }} }}
policies:
  p: {{ facts: [order], rules: [{{ for_each: order.Line, as: l, when: l.Amount > 0, set: {{ l.Seen: true }} }}] }}
ports: {{ in: {{ receive: api, type: Invoice }}, out: {{ send: discard }} }}
orchestrations:
  run:
    steps:
      - {{ receive: Invoice, as: m }}
      - {{ set: {{ n: '${{size(m.body.Line)}}', it: 0, all: {{}} }} }}
      - {{ scope: none, steps: [{steps}] }}
      - {{ if: {check:?}, then: [{{ send: m, port: out }}], else: [terminate: wrong] }}"
    );
    of_invoice(name, application)
}

/// A port reads each, and promotes what it can find only by parsing all of it.
fn formats() -> Vec<Case> {
    let reading =
        |name: &str, options: &str, promoted: &str, input: Box<dyn Fn(usize) -> Vec<u8>>| {
            let application = format!(
                "application: growth
messages: {{ It: {{ {options}, promote: {{ Found: {promoted:?} }} }} }}
ports: {{ in: {{ receive: api }}, out: {{ send: discard, filter: 'true' }} }}"
            );
            Case { input, ..of_invoice(&format!("promote, {name}"), application) }
        };
    let rows = |start: &'static str, row: fn(usize) -> String, end: &'static str| {
        Box::new(move |count| {
            (start.to_owned() + &String::from_iter((0..count).map(row)) + end).into()
        })
    };
    let json = |n| {
        format!(
            r#"{{"no":{n},"sku":"SKU-{n:07}","name":"Hexagon bolt, zinc plated","amount":2.50}},"#
        )
    };
    let csv = |n| format!("{n},SKU-{n:07},\"Hexagon bolt, zinc plated\",2.50\n");
    let invoice = || Box::new(|count| with_lines(count).into());
    let mut all = vec![
        reading("XML", "format: xml", "body.ID", invoice()),
        reading("JSON", "format: json", "size(body)", rows("[", json, "{}]")),
        reading("CSV", "format: csv", "size(body)", rows("no,sku,name,amount\n", csv, "")),
        reading("text", "format: text", "size(body)", invoice()),
        reading("bytes", "format: bytes", "size(body)", invoice()),
    ];
    all.extend(SAMPLES.map(|(name, options, start, item, end)| {
        let input = move |count| {
            let text = String::from(start) + &item.repeat(count);
            format!("{text}{}", end(text.lines().count() + 1)).into()
        };
        reading(name, options, "xpath(body, 'count(*)')", Box::new(input))
    }));
    all
}

fn splits() -> impl Iterator<Item = Case> {
    BATCHES.iter().map(|batch| {
        let whole = batch.application("receive: api").replace("settle: 10ms, ", "");
        let start = whole[..whole.find("  out:").unwrap()]
            .replace("application: large", "application: growth");
        // The same interchange comes several times.
        let start = start.replace("acknowledge: acks", "acknowledge: acks, duplicates: 0s");
        Case {
            name: format!("split, {}", batch.name),
            application: start + "  out: { send: discard, filter: 'true' }",
            count: if whole.contains("acknowledge") { 10_000 } else { 100_000 },
            input: Box::new(|count| batch.file(count, 20)),
            deliveries: |count| count,
        }
    })
}

/// The invoice is encoded to a folder, and decoded from there.
fn stage((name, encode, decode): (&str, &str, &str)) -> Case {
    let application = format!(
        "application: growth
messages: {{ It: {{ format: bytes }} }}
ports:
  in: {{ receive: api }}
  packed: {{ send: file, folder: packed, encode: [{encode}], filter: message.properties.Port == 'in' }}
  back: {{ receive: file, folder: packed, settle: 1ms, decode: [{decode}] }}
  out: {{ send: discard, filter: message.properties.Port == 'back' }}"
    );
    Case { deliveries: |_| 2, ..of_invoice(name, application) }
}
