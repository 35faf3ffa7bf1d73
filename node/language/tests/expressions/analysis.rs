//! What the checker and the message box ask of an expression without running it.

use fermata_language::{Bindings, Expression, Limits, Template};

use crate::{evaluate, parse};

#[test]
fn conjuncts_split_at_every_top_level_and() {
    let clauses = parse("${ a == 1 && (b || c) && (d && !(e && f)) }").conjuncts();
    let sources: Vec<&str> = clauses.iter().map(Expression::source).collect();
    assert_eq!(sources, ["a == 1", "b || c", "d", "!(e && f)"]);
    assert_eq!(parse("a && b || c").conjuncts().len(), 1);
}

#[test]
fn a_comparison_gives_its_sides() {
    let (left, operator, right) = parse("(a + 1) * 2 in [1, 2]").comparison().unwrap();
    assert_eq!((left.source(), operator, right.source()), ("(a + 1) * 2", "in", "[1, 2]"));
    assert!(parse("a + b").comparison().is_none());
    assert!(parse("a < b == c").comparison().is_none());
}

#[test]
fn reads_are_the_free_variables_with_their_constant_paths() {
    let text = "${a.b['c'][i].d} ${has(e.f) ? g.h.map(a, a.x + k) : base64.encode(a).size()}";
    let reads = Template::parse(text, &Limits::default()).unwrap().reads();
    let found: Vec<String> = (reads.into_iter())
        .map(|read| format!("{} {} {}", read.variable, read.path.join("/"), &text[read.range]))
        .collect();
    assert_eq!(found, ["a b/c a.b['c']", "i  i", "e f e.f", "g h g.h", "k  k", "a  a"]);
}

#[test]
fn only_the_clock_and_randomness_are_impure() {
    assert!(parse("timestamp(a).getHours() + now").is_pure());
    for impure in ["[1].map(n, now().getHours())", "{'id': uuid()}"] {
        assert!(!parse(impure).is_pure());
        let error = evaluate(impure, &Bindings(&[])).unwrap_err();
        assert!(error.to_string().contains("is not available here"), "{error}");
    }
}
