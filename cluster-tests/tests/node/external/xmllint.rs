//! XSD verdicts and XPath results, compared with libxml2's.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use cluster_tests::{files_in, seeded};
use fermata_client::v1::PublishRequest;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::messages;
use crate::{node_with, publication, site};

/// How many cases each document gets, times `$ROUNDS`.
fn rounds(usual: usize) -> usize {
    usual * std::env::var("ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

/// Changes one line: drops it, repeats it, moves it, or spoils its text or an attribute.
fn damage(document: &[u8], random: &mut StdRng) -> Vec<u8> {
    let mut lines: Vec<_> =
        document.split_inclusive(|it| *it == b'\n').map(<[u8]>::to_vec).collect();
    let is_leaf =
        |line: &[u8]| line.iter().filter(|it| **it == b'<').count() == 2 && line.len() < 500;
    let leaves: Vec<_> = (2..lines.len()).filter(|at| is_leaf(&lines[*at])).collect();
    let Some(&at) = leaves.choose(random) else { return document.to_vec() };
    let line = lines[at].clone();
    let open = line.iter().position(|it| *it == b'>').unwrap_or(0);
    let close = line.iter().rposition(|it| *it == b'<').unwrap().max(open + 1);
    let texts = [
        "",
        "x",
        "1,5",
        "-0.123456",
        "1e3",
        "2030-02-30",
        "2030-02-28Z",
        "25:00:00",
        "TRUE",
        "0",
        "<a/>",
    ];
    match random.random_range(0..8) {
        0 => drop(lines.remove(at)),
        1 => lines.insert(at, line),
        2 => lines.swap(at, *leaves.choose(random).unwrap()),
        3 => drop(lines[at].splice(open..open, *b" odd='1'")),
        4 => drop(
            lines[at].drain(
                line[..open]
                    .iter()
                    .rposition(|it| *it == b' ')
                    .filter(|it| line[*it..open].contains(&b'='))
                    .unwrap_or(open)..open,
            ),
        ),
        _ => drop(lines[at].splice(open + 1..close, texts.choose(random).unwrap().bytes())),
    }
    lines.concat()
}

#[tokio::test]
async fn xsd_verdicts_agree_on_real_documents_and_on_damaged_copies() {
    let (site, mut random) = (site(), seeded());
    assert!(
        Command::new("cp")
            .arg("-r")
            .arg(messages("xsd"))
            .arg(site.path("xsd"))
            .status()
            .unwrap()
            .success()
    );
    let kinds: [(&str, Vec<PathBuf>); 3] = [
        ("xsd/ubl-2.1/maindoc/UBL-Invoice-2.1.xsd", files_in(&messages("ubl"))),
        ("xsd/ubl-2.1/maindoc/UBL-Invoice-2.1.xsd", files_in(&messages("ubl-credit-notes"))),
        ("xsd/pain.001.001.03.xsd", vec![messages("other/pain.001.001.03.xml"); 4]),
    ];
    let _node = site.start("node").await;
    let (client, mut verdicts) = (site.client(), [0, 0]);
    for (schema, paths) in kinds {
        let definition = format!(
            "application: xsd
messages: {{ A: {{ format: xml, schema: {schema} }} }}
ports: {{ in: {{ receive: api }}, out: {{ send: discard, filter: 'true' }} }}"
        );
        site.write("app.yaml", definition);
        site.succeeds("deploy app.yaml");
        let mut documents = Vec::new();
        for original in paths.iter().flat_map(fs::read) {
            documents.extend((0..rounds(12)).map(|_| damage(&original, &mut random)));
            documents.push(original);
        }
        let names = Vec::from_iter((0..documents.len()).map(|index| format!("{index}.xml")));
        names.iter().zip(&documents).for_each(|(name, it)| site.write(name, it));
        let mut xmllint = Command::new("xmllint");
        xmllint
            .current_dir(site.path(""))
            .args(["--noout", "--nonet", "--schema", schema])
            .args(&names);
        let theirs = String::from_utf8_lossy(&xmllint.output().unwrap().stderr).into_owned();
        for (name, document) in names.iter().zip(documents) {
            let is_valid = theirs.lines().any(|line| line == format!("{name} validates"));
            let ours = client
                .publish(PublishRequest { body: document.into(), ..publication("xsd/in", "") })
                .await;
            assert_eq!(ours.is_ok(), is_valid, "{name} by {schema}: {ours:?}");
            verdicts[usize::from(is_valid)] += 1;
        }
    }
    println!("invalid and valid: {verdicts:?}");
    assert!(verdicts.iter().all(|count| *count > 50), "{verdicts:?}");
}

const DOCUMENT: &str = r#"<?go far?><a xmlns:p="urn:p" k="1" xml:lang="en-GB"><!--note--><b k="2">3</b> x <b k=" 4.5 ">-1<c>é y</c></b><p:b p:k="b"><c k="2">7</c><c/><?go on?></p:b><d xmlns="urn:d"><b>0.25</b></d></a>"#;

/// What each capital letter may stand for: nodes, a step, a predicate, and any value. The first
/// choice of each ends the expansion. libxml2 leaves an element's children out of what follows its
/// attributes, so an attribute is only ever a last step.
const GRAMMAR: [(char, &[&str]); 6] = [
    ('N', &["//*", "M", "M", "M", "M/@*", "M/@k", "N | N", "(M)[V]"]),
    ('M', &["//b", "//S", "S", "/*/S", "M/S", "M//S", "M/..", ".", "(M | M)[P]"]),
    ('S', &["*", "T", "T[P]", "A::T", "A::T[P]", "A::T[P][P]"]),
    ('T', &["*", "*", "b", "c", "node()", "text()", "comment()", "processing-instruction('go')"]),
    ('P', &["1", "2", "last()", "position() > 1", "V", "V", "N"]),
    (
        'V',
        &[
            "2",
            "1.5",
            "''",
            "'3'",
            "' é y'",
            "true()",
            "N",
            "N",
            "N",
            "V = V",
            "V != V",
            "V < V",
            "V >= V",
            "(V) and (V)",
            "(V) or (V)",
            "(V) + (V)",
            "(V) - (V)",
            "(V) * (V)",
            "(V) div 4",
            "(V) mod 2",
            "-(V)",
            "count(N)",
            "sum(N)",
            "name(N)",
            "local-name(N)",
            "namespace-uri(N)",
            "string(V)",
            "number(V)",
            "not(V)",
            "boolean(V)",
            "concat(V, V)",
            "contains(V, V)",
            "starts-with(V, V)",
            "lang('en')",
            "substring(V, V)",
            "substring(V, V, V)",
            "substring-before(V, V)",
            "substring-after(V, V)",
            "string-length(V)",
            "normalize-space(V)",
            "translate(V, V, V)",
            "floor(V)",
            "ceiling(V)",
            "round(V)",
        ],
    ),
];

const AXES: [&str; 11] = [
    "ancestor",
    "ancestor-or-self",
    "child",
    "descendant",
    "descendant-or-self",
    "following",
    "following-sibling",
    "parent",
    "preceding",
    "preceding-sibling",
    "self",
];

fn expand(pattern: &str, depth: u32, random: &mut StdRng) -> String {
    let expand = |symbol: char| match GRAMMAR.iter().find(|it| it.0 == symbol) {
        Some((_, choices)) if depth == 0 => choices[0].into(),
        Some((_, choices)) => expand(choices.choose(random).unwrap(), depth - 1, random),
        None if symbol == 'A' => AXES.choose(random).unwrap().to_string(),
        None => symbol.to_string(),
    };
    pattern.chars().map(expand).collect()
}

#[tokio::test]
async fn xpath_results_agree_on_generated_expressions() {
    let (site, mut random) = (site(), seeded());
    let definition = format!(
        "application: xpath
settings: {{ document: '{DOCUMENT}' }}
messages: {{ Text: {{ format: text }}, Xml: {{ format: xml }} }}
ports: {{ in: {{ receive: api, type: Text, two_way: true }} }}
orchestrations:
  evaluate:
    steps:
      - {{ receive: Text, as: path }}
      - {{ construct: Text, as: text, body: '${{settings.document}}' }}
      - {{ construct: Xml, as: xml, from: text }}
      - {{ construct: Text, as: result, body: '${{xpath(xml, path.body)}}' }}
      - {{ reply: result, to: path }}"
    );
    let (_node, client) = (node_with(&site, &definition, "").await, site.client());
    let mut differences = Vec::new();
    for round in 0..rounds(600) {
        let path = match expand(["V", "N"][round % 2], 6, &mut random) {
            value if round % 2 == 0 => format!("concat('[', {value}, ']')"),
            nodes => {
                format!("concat(count({nodes}), name(({nodes})[2]), '[', ({nodes})[last()], ']')")
            }
        };
        let mut xmllint = Command::new("xmllint");
        let mut xmllint = xmllint
            .args(["--xpath", &path, "-"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        xmllint.stdin.take().unwrap().write_all(DOCUMENT.as_bytes()).unwrap();
        let theirs = String::from_utf8(xmllint.wait_with_output().unwrap().stdout).unwrap();
        let ours =
            client.publish(publication("xpath/in", &path)).await.expect(&path).reply.unwrap().body;
        if ours != theirs.trim_end() {
            differences.push(format!("{path}\n  is {ours:?}, not {theirs:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
