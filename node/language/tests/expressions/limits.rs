//! Past a limit comes an error; below it, long inputs work.

use std::thread;

use fermata_language::{Bindings, Expression, Format, Limits, List, Value};

use crate::{body, evaluate, parse};

#[test]
fn long_flat_expressions_work() {
    let xml = body(Format::Xml, "<a/>").value().unwrap();
    let scope = [("a", Value::Int(1)), ("x", xml)];
    for (start, repeated, end, expected) in [
        ("a", "+a", "", 50_001),
        ("size(x", ".a", ")", 0),
        ("", "a == 0 ? 0 : ", "7", 7),
        ("false", " || false", " ? 1 : 2", 2),
        ("a", ".abs()", "", 1),
    ] {
        let text = format!("{start}{}{end}", repeated.repeat(50_000));
        assert_eq!(evaluate(&text, &Bindings(&scope)).unwrap(), Value::Int(expected));
    }
}

#[test]
fn nesting_works_up_to_the_highest_limit_and_no_further() {
    let check = || {
        let limits = Limits { nesting: Limits::NESTING_MAX, ..Limits::default() };
        for (open, close) in [
            ("(", ")"),
            ("[", "]"),
            ("{1: ", "}"),
            ("!", ""),
            ("dyn(", ")"),
            ("false || true && 0 < 1 + 1 * [1].map(n, ", ").size()"),
        ] {
            let nested = |depth| format!("{}true{}", open.repeat(depth), close.repeat(depth));
            let deepest = Expression::parse(&nested(limits.nesting), &limits).unwrap();
            deepest.evaluate(&Bindings(&[]), &limits).unwrap();
            let errors = Expression::parse(&nested(limits.nesting + 1), &limits).unwrap_err();
            assert!(errors[0].message.contains("limit of 256"), "{errors:?}");
        }
    };
    thread::Builder::new().stack_size(Limits::STACK_BYTES).spawn(check).unwrap().join().unwrap();
}

#[test]
fn runaway_work_and_memory_are_refused() {
    let limits = Limits { expression_cost: 200_000, value_bytes: 1 << 20, ..Limits::default() };
    let scope = [
        ("s", "a".repeat(100_000).into()),
        ("l", (0..5000).map(Value::Int).collect::<List>().into()),
    ];
    let doubling = |step: &str, times| format!("[s.charAt(0)]{}", step.repeat(times));
    for (text, limit) in [
        ("l.all(a, l.all(b, true))", "cost limit"),
        ("l.all(a, l.all(b, true)) || true", "cost limit"),
        ("l.all(a, l == l)", "cost limit"),
        ("l.all(a, a in l)", "cost limit"),
        ("l.all(a, s == s)", "cost limit"),
        ("l.all(a, !s.contains('b'))", "cost limit"),
        ("l.all(a, l.sort()[0] == 0)", "cost limit"),
        ("l.all(a, 1e400 / 7e400 > 0)", "cost limit"),
        ("s.matches('(a|aa){500}b')", "cost limit"),
        ("regex.extractAll(s, '.*b|a')", "cost limit"),
        ("l.all(a, !'b'.matches(string(a)))", "cost limit"),
        ("range(9223372036854775807)", "larger than the limit"),
        ("s.replace('a', s)", "larger than the limit"),
        ("l.join(s)", "larger than the limit"),
        ("s.split('')", "larger than the limit"),
        ("''.padLeft(9223372036854775807)", "larger than the limit"),
        ("'%99999999999d'.format([1])", "larger than the limit"),
        ("l.map(a, s)", "larger than the limit"),
        (&doubling(".map(a, a + a)", 60), "larger than the limit"),
        (&doubling(".map(a, [a, a])", 60), "larger than the limit"),
        (&doubling(".map(a, [a])", 200), "nested deeper than the limit"),
    ] {
        let error = parse(text).evaluate(&Bindings(&scope), &limits).unwrap_err().to_string();
        assert!(error.contains(limit), "{text}: {error}");
    }
}

#[test]
fn memory_that_is_dropped_is_not_held_against_a_macro() {
    let limits = Limits { value_bytes: 1 << 20, ..Limits::default() };
    let scope = [("s", "a".repeat(100_000).into())];
    let total = parse("sum(range(100).map(n, size(s + s)))").evaluate(&Bindings(&scope), &limits);
    assert_eq!(total.unwrap(), Value::Int(20_000_000));
}

#[test]
fn adding_to_a_list_costs_the_same_however_long_it_is() {
    let limits = Limits { expression_cost: 200, ..Limits::default() };
    let entries: List = (0..50_000).map(Value::Int).collect();
    let scope = [("entries", entries.clone().into())];
    let longer = parse("entries + [-1]").evaluate(&Bindings(&scope), &limits).unwrap();
    let longer = longer.items().unwrap();
    assert!(longer.extends(&entries));
    assert_eq!(longer.iter_from(entries.len()).collect::<Vec<_>>(), [&Value::Int(-1)]);
}

#[test]
fn a_large_invoice_is_within_the_default_limits() {
    let lines = "<Line><Price>0.10</Price><Count>3</Count></Line>".repeat(20_000);
    let scope = [("x", body(Format::Xml, &format!("<Invoice>{lines}</Invoice>")).value().unwrap())];
    let total = evaluate("sum(x.Line.map(l, l.Price * l.Count))", &Bindings(&scope));
    assert_eq!(total.unwrap().preview(20), "6000.00");
}

#[test]
fn changing_an_end_of_a_collection_costs_the_same_however_long_it_is() {
    let limits = Limits { expression_cost: 900, ..Limits::default() };
    let start = "å".repeat(500_000);
    let made = |text| evaluate(text, &Bindings(&[("start", start.as_str().into())])).unwrap();
    let scope = [
        ("text", made("start + '.'")),
        ("list", made("range(50000)")),
        ("entries", made("range(50000).groupBy(i, i) + {'a': 1}")),
    ];
    let cheaply = |text| parse(text).evaluate(&Bindings(&scope), &limits).unwrap();
    assert!(cheaply("'1' + ('2' + text) + 'a' + '' + 'b'") == format!("12{start}.ab").into());
    assert_eq!(cheaply("text == '' || text == null ? 0 : size('ø' + text)"), Value::Int(500_002));
    assert!(cheaply("[-2, -1] + list") == made("range(50002).map(i, i - 2)"));
    assert!(cheaply("list.slice(2, 49999)") == made("range(49997).map(i, i + 2)"));
    assert_eq!(cheaply("size((entries + {'b': 2}).without('7'))"), Value::Int(50_001));
}

#[test]
fn a_pattern_that_matches_often_in_a_long_text_is_within_the_default_limits() {
    let scope = [("text", "SKU-123, ".repeat(50_000).into())];
    for (text, expected) in [
        (r"size(regex.extractAll(text, r'SKU-(\d+)'))", 50_000),
        (r"size(regex.replace(text, r'\s+', ''))", 400_000),
        (r"size(regex.extractAll(text, r'[^,]*'))", 50_001),
    ] {
        assert_eq!(evaluate(text, &Bindings(&scope)).unwrap(), Value::Int(expected), "{text}");
    }
}

#[test]
fn a_child_of_a_wide_element_is_found_without_passing_the_others() {
    let lines = String::from_iter((0..20_000).map(|n| format!("<Line>{n}</Line>")));
    let xml = format!("<a xmlns:b='urn:b'>{lines}<Id>1</Id><b:Id>2</b:Id><b:Sum>3</b:Sum></a>");
    let scope = [("x", body(Format::Xml, &xml).value().unwrap())];
    for (text, expected) in [
        ("sum(range(20000).map(i, x.Line[i] - i + x.Sum))", 60_000),
        ("sum(range(20000).map(i, xpath(x, 'number(Line[$i + 1])', {'i': i}) - i))", 0),
        (
            "sum(range(20000).map(i, xpath(x, 'count(Line) - Line[position() = $i + 1]', {'i': i})))",
            200_010_000,
        ),
        (
            "sum(range(20000).map(i, xpath(x, 'count(Line[position() > $i and position() <= $i + 2])', {'i': i})))",
            39_999,
        ),
        ("xpath(x, 'count(Line[position() < 2.5]) + count(Line[position() >= last() - 0.5])')", 3),
        ("xpath(x, 'count(Line[position() > 9 and position() < 3] | Line[1.5] | Line[20001])')", 0),
        ("xpath(x, 'sum(Id) + count(Nothing)')", 1),
        (r#"xpath(x, 'sum(*[local-name()="Id" and namespace-uri()="urn:b"])')"#, 2),
        (r#"xpath(x, 'count(*[local-name()="Sum" and namespace-uri()=""])')"#, 0),
        ("xpath(x, 'number(Line[last()]) + count(Line[. < 5][2])')", 20_000),
    ] {
        let found = evaluate(&format!("int({text})"), &Bindings(&scope));
        assert_eq!(found.unwrap().preview(20), expected.to_string(), "{text}");
    }
}
