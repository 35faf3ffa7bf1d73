//! `String.Format`.

use std::sync::LazyLock;

use regex::Regex;

use super::{Cel, Type, unsupported};
use crate::gap::Outcome;

pub(crate) fn composite(format: &Cel, values: &[Cel]) -> Outcome<Cel> {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\{\{|\}\}|\{([0-9]+) *(?:, *(-?)([0-9]+) *)?(?::([^{}]*))?\}|[^{}]+|.")
            .expect("it is valid")
    });
    let Some(format) = &format.constant else { return unsupported("a format that is computed") };
    let mut whole = Cel::string("");
    for part in PART.captures_iter(format) {
        let value = part.get(1).map(|index| values.get(index.as_str().parse::<usize>().ok()?));
        let piece = match (value, &part[0]) {
            (Some(None), _) | (None, "{" | "}") => {
                return unsupported(format!("the format {format:?}"));
            }
            (None, brace @ ("{{" | "}}")) => Cel::string(&brace[1..]),
            (None, text) => Cel::string(text),
            (Some(Some(value)), _) => {
                let text =
                    value.formatted(part.get(4).map(|it| Cel::string(it.as_str())).as_ref())?;
                match part.get(3).map(|it| Cel::atom(it.as_str(), Type::Int)) {
                    Some(width) if part[2].is_empty() => {
                        text.method("padLeft", &[&width], Type::String)
                    }
                    Some(width) => text.method("padRight", &[&width], Type::String),
                    None => text,
                }
            }
        };
        whole = whole.joined(&piece);
    }
    Ok(whole)
}
