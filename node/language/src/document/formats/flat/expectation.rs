//! Says what a flat file lacks, where it stops fitting its layout.

use super::delimiters::describe;
use super::layout::Order;
use super::matcher::Find;
use super::program::{Operation, Program};
use crate::shorten;

/// `expected` are the operations that have failed at the start of `rest`.
pub(super) fn mismatch(
    program: &Program,
    expected: &[(usize, Option<Find>)],
    rest: &str,
) -> String {
    let is_end = |it: usize| matches!(program.operations[it], Operation::End);
    let mut wanted: Vec<String> = Vec::new();
    for (operation, last) in expected.iter().filter(|it| expected.len() == 1 || !is_end(it.0)) {
        let text = expectation(program, *operation, *last);
        if !wanted.contains(&text) {
            wanted.push(text);
        }
    }
    let line = rest.split(['\r', '\n']).next().unwrap_or_default();
    let found = match line {
        _ if rest.trim().is_empty() && !rest.contains(['\r', '\n']) => "the file ends".into(),
        "" => "the line ends".into(),
        _ => format!("found {:?}", shorten(line, 40)),
    };
    let is_extra_field = |last: &Option<Find>| {
        let Some(Find::Field { field, .. }) = last else { return false };
        let delimiter = &program.records[program.fields[*field].record].layout.delimiter;
        !delimiter.is_empty() && line.starts_with(delimiter)
    };
    let advice = match expected {
        _ if expected.iter().any(|it| is_extra_field(&it.1)) => {
            "; if its last field may hold the delimiter, give the type `extra_delimiters: keep`"
        }
        [(only, _)] if is_end(*only) => "; if that may come again, give it `repeat: true`",
        _ => "",
    };
    format!("expected {}, but {found}{advice}", wanted.join(", or "))
}

fn expectation(program: &Program, operation: usize, last: Option<Find>) -> String {
    match program.operations[operation] {
        Operation::Before { record, part, .. } => {
            let delimiter = describe(&program.records[record].layout.delimiter);
            format!("{delimiter} and then {}", starting_at(program, part))
        }
        Operation::After { record } => {
            let layout = &program.records[record].layout;
            debug_assert!(layout.order == Order::Postfix);
            describe(&layout.delimiter) + &after(program, last)
        }
        Operation::Field { field } => {
            let (layout, name) = (&program.fields[field].layout, field_name(program, field));
            let counts_bytes = program.records[program.fields[field].record].layout.counts_bytes;
            match (layout.width, layout.wrap) {
                (Some(width), _) => format!(
                    "{width} {} for {name}",
                    if counts_bytes { "bytes" } else { "characters" }
                ),
                (_, wrap) => format!(
                    "{:?} and a delimiter to close {name}",
                    wrap.unwrap_or_default().to_string()
                ),
            }
        }
        Operation::End => format!("the end of the file{}", after(program, last)),
        _ => starting_at(program, operation),
    }
}

pub(super) fn field_name(program: &Program, field: usize) -> String {
    let step = &program.fields[field];
    format!("the field {} of {}", step.element.name, program.records[step.record].element.name)
}

fn starting_at(program: &Program, operation: usize) -> String {
    let name = |it: &Operation| match *it {
        Operation::Field { field } => Some(field_name(program, field)),
        Operation::Enter { record } => {
            let step = &program.records[record];
            Some(match &*step.layout.tag {
                "" => format!("the record {}", step.element.name),
                tag => format!("the record {} (tag {tag:?})", step.element.name),
            })
        }
        _ => None,
    };
    program.operations[operation..].iter().find_map(name).unwrap_or_default()
}

fn after(program: &Program, last: Option<Find>) -> String {
    match last {
        Some(Find::Field { field, .. }) => format!(" after {}", field_name(program, field)),
        Some(Find::Open { record, .. }) => {
            format!(" after the record {}", program.records[record].element.name)
        }
        _ => String::new(),
    }
}
