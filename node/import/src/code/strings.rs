//! The members of `String`, and Visual Basic's functions of strings.

use super::operators::binary;
use super::{Cel, Type, formats, patterns};
use crate::gap::Outcome;

fn size(text: &Cel) -> Cel {
    Cel::call("size", &[text], Type::Int)
}

fn upper(text: &Cel) -> Cel {
    Cel::call("dotnet.upper", &[text], Type::String)
}

fn part(text: &Cel, bounds: &[&Cel]) -> Cel {
    text.method("substring", bounds, Type::String)
}

/// The two as they are compared, after any argument that says how.
fn compared(left: &Cel, right: &Cel, how: &[Cel]) -> Option<(Cel, Cel)> {
    match how {
        _ if !left.kind.is_text() || !right.kind.is_text() => None,
        [how] if how.text == "true" || how.text.ends_with("ignorecase") => {
            Some((upper(left), upper(right)))
        }
        [how] if how.text != "false" && how.kind != Type::Option => None,
        [] | [_] => Some((left.clone(), right.clone())),
        _ => None,
    }
}

/// A regular expression for any one of some `char`s that are written out.
fn any_of(characters: &[Cel]) -> Option<String> {
    let all: Option<String> = characters.iter().map(|it| it.constant.as_deref()).collect();
    Some(format!("[{}]", regex::escape(&all.filter(|it| !it.is_empty())?)))
}

pub(super) fn member(text: &Cel, member: &str, arguments: &[Cel]) -> Outcome<Option<Cel>> {
    let method = |name, kind| text.method(name, &Vec::from_iter(arguments), kind);
    let end = |start: &Cel, length: &Cel| binary("+", start.clone(), length.clone());
    Ok(Some(match (member, arguments) {
        ("length", []) => size(text),
        ("toupper" | "toupperinvariant", []) => upper(text),
        ("tolower" | "tolowerinvariant", []) => method("lower", Type::String),
        ("trim", []) => method("trim", Type::String),
        ("trim" | "trimstart" | "trimend", _) => {
            let class =
                if arguments.is_empty() { Some(patterns::SPACE.into()) } else { any_of(arguments) };
            let Some(class) = class else { return Ok(None) };
            let pattern = match member {
                "trimstart" => format!("^{class}+"),
                "trimend" => format!("{class}+$"),
                _ => format!("^{class}+|{class}+$"),
            };
            Cel::call(
                "regex.replace",
                &[text, &Cel::string(&pattern), &Cel::string("")],
                Type::String,
            )
        }
        ("substring", [start]) => part(text, &[start]),
        ("substring", [start, length]) => part(text, &[start, &end(start, length)?]),
        ("remove", [start]) => part(text, &[&Cel::int(0), start]),
        ("remove", [start, length]) => {
            part(text, &[&Cel::int(0), start]).joined(&part(text, &[&end(start, length)?]))
        }
        ("insert", [start, more]) => {
            part(text, &[&Cel::int(0), start]).joined(more).joined(&part(text, &[start]))
        }
        ("replace", [old, new]) => {
            text.method("replace", &[old, &new.formatted(None)?], Type::String)
        }
        ("padleft", [_] | [_, _]) => method("padLeft", Type::String),
        ("padright", [_] | [_, _]) => method("padRight", Type::String),
        ("indexof", [_, from]) if from.kind == Type::Int => method("indexOf", Type::Int),
        ("tochararray", []) => {
            let characters =
                text.method("split", &[&Cel::string("")], Type::Array(Type::Char.into()));
            Cel { constant: text.constant.clone(), ..characters }
        }
        ("split", [one]) if one.kind == Type::Char => {
            method("split", Type::Array(Type::String.into()))
        }
        ("split", [_, ..]) if arguments.iter().all(|it| it.kind != Type::String) => {
            let (Some(class), Some(all)) = (any_of(arguments), &arguments[0].constant) else {
                return Ok(None);
            };
            let first = Cel::string(&String::from_iter(all.chars().next()));
            let is_one = arguments.len() == 1 && all.chars().count() == 1;
            let unified = Cel::call(
                "regex.replace",
                &[text, &Cel::string(&class), &patterns::literal(&first)],
                Type::String,
            );
            (if is_one { text } else { &unified }).method(
                "split",
                &[&first],
                Type::Array(Type::String.into()),
            )
        }
        (_, [other, how @ ..]) => {
            let Some((text, other)) = compared(text, other, how) else { return Ok(None) };
            match member {
                "equals" => text.compare("==", &other),
                "compareto" => text.compare("==", &other).typed(Type::Comparison),
                "contains" => text.method("contains", &[&other], Type::Bool),
                "startswith" => text.method("startsWith", &[&other], Type::Bool),
                "endswith" => text.method("endsWith", &[&other], Type::Bool),
                "indexof" => text.method("indexOf", &[&other], Type::Int),
                "lastindexof" => text.method("lastIndexOf", &[&other], Type::Int),
                _ => return Ok(None),
            }
        }
        _ => return Ok(None),
    }))
}

pub(super) fn of_class(name: &str, arguments: &[Cel]) -> Outcome<Option<Cel>> {
    let empty = Cel::string("");
    Ok(Some(match (name, arguments) {
        ("empty", []) => empty,
        ("isnullorempty", [text]) => text.formatted(None)?.compare("==", &empty),
        ("isnullorwhitespace", [text]) => {
            text.formatted(None)?.method("trim", &[], Type::String).compare("==", &empty)
        }
        ("concat", _) => {
            arguments.iter().try_fold(empty, |sum, it| Ok(sum.joined(&it.formatted(None)?)))?
        }
        ("format", [format, values @ ..]) => formats::composite(format, values)?,
        ("join", [separator, list]) if list.kind == Type::Array(Type::String.into()) => {
            list.method("join", &[separator], Type::String)
        }
        ("equals", [text, rest @ ..]) => return member(text, "equals", rest),
        ("compare" | "compareordinal", [text, rest @ ..]) => {
            return member(text, "compareto", rest);
        }
        _ => return Ok(None),
    }))
}

/// These count from 1, and stop at the end of the text.
pub(super) fn of_visual_basic(name: &str, arguments: &[Cel]) -> Outcome<Option<Cel>> {
    let [text, rest @ ..] = arguments else { return Ok(None) };
    let within = |position: Cel| Cel::call("min", &[&position, &size(text)], Type::Int);
    let before = |position: &Cel| binary("-", position.clone(), Cel::int(1));
    Ok(Some(match (name, rest) {
        _ if text.kind != Type::String => return Ok(None),
        ("instr", [wanted]) => {
            binary("+", text.method("indexOf", &[wanted], Type::Int), Cel::int(1))?
        }
        _ if rest.iter().any(|it| it.kind != Type::Int) => return Ok(None),
        ("left", [count]) => part(text, &[&Cel::int(0), &within(count.clone())]),
        ("right", [count]) => part(text, &[&binary("-", size(text), within(count.clone()))?]),
        ("mid", [start]) => part(text, &[&within(before(start)?)]),
        ("mid", [start, length]) => part(
            text,
            &[&within(before(start)?), &within(binary("+", before(start)?, length.clone())?)],
        ),
        _ => return Ok(None),
    }))
}
