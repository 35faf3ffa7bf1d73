//! Runs `cases/*.txt`, in which each line is `expression ==> outcome`, or a `#` comment.
//!
//! An outcome is the preview of a value, or `error:`, `absent:` or `syntax:` and part of the
//! message. A line that starts with `text:` holds a template. `⏎` stands for a line break.

use std::fs;
use std::path::Path;

use fermata_language::{Expression, Limits, Template};

use crate::Sample;

fn outcome(source: &str, sample: &Sample) -> String {
    let limits = Limits::default();
    let parsed = match source.strip_prefix("text: ") {
        Some(text) => Template::parse(text, &limits),
        None => Expression::parse(source, &limits).map(Template::Expression),
    };
    match parsed.map(|template| template.evaluate(sample, &limits)) {
        Ok(Ok(value)) => value.preview(1000),
        Ok(Err(error)) if error.is_absent() => format!("absent: {error}"),
        Ok(Err(error)) => format!("error: {error}"),
        Err(errors) => errors.iter().fold("syntax:".to_owned(), |all, error| {
            let help = error.help.as_deref().unwrap_or_default();
            format!("{all} {:?} {}; {help}", error.range, error.message)
        }),
    }
}

fn agrees(actual: &str, expected: &str) -> bool {
    match expected.split_once(": ") {
        Some((kind @ ("error" | "absent" | "syntax"), part)) => {
            actual.starts_with(kind) && actual.contains(part)
        }
        _ => actual == expected,
    }
}

#[test]
fn each_case_has_its_outcome() {
    let sample = Sample::new();
    let (mut count, mut failures) = (0, Vec::new());
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/expressions/cases");
    for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let text = fs::read_to_string(file.path()).unwrap();
        for (line, number) in text.lines().zip(1..) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let (source, expected) = line.split_once(" ==> ").expect(line);
            let actual = outcome(&source.replace('⏎', "\n"), &sample);
            count += 1;
            if !agrees(&actual, expected) {
                let name = file.file_name();
                failures.push(format!("{}:{number}: {line}\n    gave {actual}", name.display()));
            }
        }
    }
    assert!(count > 0 && failures.is_empty(), "{}", failures.join("\n"));
}
