//! Definitions that are too deep, too large or too wrong.

use std::fmt::Write;

use fermata_connectors::TRANSPORTS;
use fermata_language::{Application, Limits};

use crate::{accept, only_error, refuse, source};

fn nested(depth: usize) -> String {
    format!("application: a\nsettings:\n  deep: {}{}", "[".repeat(depth), "]".repeat(depth))
}

#[test]
fn nesting_is_refused_just_past_the_limit() {
    accept(&source(nested(126)));
    for depth in [127, 1_000_000] {
        let message = "the YAML is nested deeper than the limit of 128".to_owned();
        assert_eq!(only_error(&source(nested(depth))), (3, message));
    }
}

#[test]
fn aliases_count_towards_nesting() {
    let mut text = "application: a\nsettings:\n  s0: &s0 []\n".to_owned();
    for level in 1..200 {
        writeln!(text, "  s{level}: &s{level} [*s{}]", level - 1).unwrap();
    }
    assert!(only_error(&source(text)).1.contains("nested deeper"));
}

#[test]
fn steps_nest_as_deep_as_the_highest_limit_allows() {
    let depth = (Limits::NESTING_MAX - 4) / 2;
    let steps = format!("{}{}", "{ if: true, then: [".repeat(depth), "] }".repeat(depth));
    let text = format!("application: a\norchestrations:\n  o:\n    steps: [receive: '*', {steps}]");
    let compile = move || {
        let limits = Limits { nesting: Limits::NESTING_MAX, ..Limits::default() };
        Application::compile(&source(text), TRANSPORTS, &limits).unwrap().0.orchestrations["o"]
            .steps
            .len()
    };
    let thread = std::thread::Builder::new().stack_size(Limits::STACK_BYTES).spawn(compile);
    assert_eq!(thread.unwrap().join().unwrap(), depth + 1);
}

#[test]
fn a_deployed_source_is_held_to_the_size_limit() {
    let limits = Limits { application_bytes: 13, ..Limits::default() };
    let errors = Application::compile(&source("application: a"), TRANSPORTS, &limits).unwrap_err();
    assert_eq!(errors.error_count(), 1);
    assert!(errors.to_string().contains("limit of 13 bytes"), "{errors}");
}

#[test]
fn settings_cannot_double_each_other_without_end() {
    let mut text = "application: a\nsettings:\n  s0: text\n".to_owned();
    for level in 1..60 {
        writeln!(text, "  s{level}: ${{[settings.s{0}, settings.s{0}]}}", level - 1).unwrap();
    }
    assert!(only_error(&source(text)).1.starts_with("the settings grow past the limit"));
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let keys: String = (0..5_000).map(|index| format!("key{index}: 1\n")).collect();
    let errors = refuse(&source(format!("application: a\n{keys}")));
    assert_eq!(errors.error_count(), 1_001);
    assert!(errors.iter().last().unwrap().message.starts_with("only the first 1000"));
}

#[test]
fn long_and_hostile_text_is_not_echoed() {
    let name = format!("\\e[2J{}", "x".repeat(100_000));
    let rendered = refuse(&source(format!("application: \"{name}\""))).render(false);
    assert!(rendered.len() < 1_000 && !rendered.contains('\x1b'), "{rendered}");
    assert!(rendered.contains("app.yaml:1:14"), "{rendered}");
}

#[test]
fn lists_that_multiply_each_other_are_bounded() {
    let list =
        |count, item: fn(usize) -> String| (0..count).map(item).collect::<Vec<_>>().join(",");
    let senders = |count| {
        let from = list(count, |index| format!("app{index}"));
        source(format!(
            "application: a\norchestrations:\n  o: {{ steps: [{{ receive: A, from: [{from}] }}] }}"
        ))
    };
    accept(&senders(64));
    assert_eq!(only_error(&senders(65)).1, "`from` is past its limit of 64 applications");

    let types = list(1_024, |index| format!("T{index}: {{ format: json }}"));
    let ports = list(1_025, |index| format!("p{index}: {{ receive: api }}"));
    let crowded = source(format!("application: a\nmessages: {{ {types} }}\nports: {{ {ports} }}"));
    let diagnostics = refuse(&crowded);
    let messages: Vec<_> = diagnostics.iter().map(|it| it.message.as_str()).collect();
    let error = "there are too many ports and types for each to take all";
    assert_eq!(messages, ["this port cannot tell T0 from T1", error]);
}
