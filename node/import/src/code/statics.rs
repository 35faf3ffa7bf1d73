//! The static members and the constructors of .NET's classes.

use super::operators::{binary, unified};
use super::{Cel, Host, Type, patterns, strings, unsupported};
use crate::gap::Outcome;
use crate::names::last_part;

/// As `dotnet.parse` names them, with their other names.
const PARSED: [(&str, &[&str]); 8] = [
    ("Byte", &["byte"]),
    ("Int16", &["int16", "short"]),
    ("Int32", &["int32", "int", "integer"]),
    ("Int64", &["int64", "long"]),
    ("Decimal", &["decimal"]),
    ("Double", &["double"]),
    ("Boolean", &["boolean", "bool"]),
    ("DateTime", &["datetime"]),
];

const CLASSES: [&str; 11] = [
    "path",
    "string",
    "strings",
    "convert",
    "math",
    "guid",
    "timespan",
    "regex",
    "environment",
    "char",
    "securityelement",
];

const OPTIONS: [&str; 8] = [
    "numberstyles",
    "cultureinfo",
    "datetimeformatinfo",
    "numberformatinfo",
    "stringcomparison",
    "midpointrounding",
    "regexoptions",
    "datetimestyles",
];

fn short(class: &str) -> String {
    let is_framework = !class.contains('.') || class.to_lowercase().starts_with("system.");
    if is_framework { last_part(class).to_lowercase() } else { class.into() }
}

fn parsed_type(class: &str) -> Option<&'static str> {
    PARSED.iter().find(|it| it.1.contains(&class)).map(|it| it.0)
}

pub(super) fn is_class(class: &str) -> bool {
    let class = &*short(class);
    CLASSES.contains(&class) || OPTIONS.contains(&class) || parsed_type(class).is_some()
}

pub(super) fn is_usual_culture(option: &Cel) -> bool {
    [
        "invariantculture",
        "currentculture",
        "invariantinfo",
        "currentinfo",
        "en-us",
        "none",
        "assumelocal",
        "assumeuniversal",
        "adjusttouniversal",
    ]
    .contains(&&*option.text)
}

/// Without what matches a pattern, apart from its first group.
fn without(text: &Cel, pattern: &str) -> Cel {
    let kept = if pattern.contains('(') { r"\1" } else { "" };
    Cel::call("regex.replace", &[text, &Cel::string(pattern), &Cel::string(kept)], Type::String)
}

/// The last part of a path on Windows.
pub(crate) fn file_name(path: &Cel) -> Cel {
    without(path, r"^.*[\\/:]")
}

pub(super) fn member(
    class: &str,
    name: &str,
    arguments: &[Cel],
    host: &mut dyn Host,
) -> Outcome<Cel> {
    let (owner, member) = (short(class), name.to_lowercase());
    let found = match (&*owner, &*member, arguments) {
        ("cultureinfo", "getcultureinfo" | "createspecificculture", _) => {
            return construct(class, arguments);
        }
        (owner, _, []) if OPTIONS.contains(&owner) => Some(Cel::atom(&*member, Type::Option)),
        ("string", ..) => strings::of_class(&member, arguments)?,
        ("strings", ..) => strings::of_visual_basic(&member, arguments)?,
        ("regex", _, [text, pattern, rest @ ..]) => patterns::member(&member, text, pattern, rest)?,
        ("math", ..) | ("decimal", "round" | "floor" | "ceiling" | "truncate", _) => {
            math(&member, arguments)?
        }
        ("convert", "tostring", [value]) => Some(value.formatted(None)?),
        ("convert", "tochar", [value]) if value.kind.is_text() => {
            Some(value.clone().typed(Type::Char))
        }
        ("convert", "tochar", [code]) => {
            let character = code.as_int().and_then(|it| char::from_u32(it.try_into().ok()?));
            character.map(|it| Cel::string(&it.to_string()).typed(Type::Char))
        }
        ("convert", _, [value]) => {
            let type_name = member.strip_prefix("to").and_then(parsed_type);
            type_name.map(|it| value.clone().converted(it)).transpose()?
        }
        ("char", "isdigit" | "isletter" | "iswhitespace", [value]) => {
            let class = [("isdigit", r"\p{Nd}"), ("isletter", r"\p{L}")]
                .into_iter()
                .find(|it| it.0 == member);
            Some(value.method(
                "matches",
                &[&Cel::string(class.map_or(r"[\s\p{Z}]", |it| it.1))],
                Type::Bool,
            ))
        }
        ("securityelement", "escape", [text]) => Some(
            [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&apos;")]
                .iter()
                .fold(text.clone(), |text, (old, new)| {
                    text.method("replace", &[&Cel::string(old), &Cel::string(new)], Type::String)
                }),
        ),
        ("path", "getfilename", [path]) => Some(file_name(path)),
        ("path", "getfilenamewithoutextension", [path]) => {
            Some(without(&file_name(path), r"\.[^.]*$"))
        }
        ("path", "getextension", [path]) => {
            Some(without(&file_name(path), r"^[^.]*$|^.*\.$|^.*(\.[^.]+)$"))
        }
        ("environment", "newline", []) => Some(Cel::string("\r\n")),
        ("guid", "newguid", []) => Some(host.new_guid()?),
        ("guid", "empty", []) => Some(Type::Guid.zero()),
        ("datetime", "now" | "utcnow", []) => Some(host.now()?),
        ("datetime", "today", []) => Some(host.now()?.method("startOfDay", &[], Type::Date)),
        ("datetime", "minvalue", []) => Some(Type::Date.zero()),
        ("datetime", "compare", [left, right]) => Some(order(left, right)?),
        ("timespan", "zero", []) => Some(Type::Span.zero()),
        ("timespan", _, [count]) => member.strip_prefix("from").and_then(|unit| span(count, unit)),
        (owner, "parse" | "parseexact" | "tryparse" | "tryparseexact", [text, rest @ ..]) => {
            // A null among them stands for the server's culture.
            let is_float =
                |it: &Cel| it.kind == Type::Option && it.text == "float" && owner == "double";
            let has_no_thousands = rest.iter().any(is_float);
            let rest =
                Vec::from_iter(rest.iter().filter(|it| it.kind != Type::Null && !is_float(it)));
            let expected = usize::from(member.ends_with("exact"));
            let is_plain = rest.len() == expected && rest.iter().all(|it| it.kind == Type::String);
            let mut text = text.clone().assigned_to(&Type::String)?;
            if has_no_thousands {
                // With this in its place, a comma makes the text no number.
                text =
                    text.method("replace", &[&Cel::string(","), &Cel::string("?")], Type::String);
            }
            parsed_type(owner).filter(|_| is_plain).map(|type_name| {
                let arguments = [&text, &Cel::string(type_name)]
                    .into_iter()
                    .chain(rest)
                    .cloned()
                    .collect::<Vec<_>>();
                let arguments = Vec::from_iter(&arguments);
                match member.starts_with("try") {
                    true => Cel::call("dotnet.parses", &arguments, Type::Bool),
                    false => Cel::call("dotnet.parse", &arguments, Type::named(type_name)),
                }
            })
        }
        _ => None,
    };
    found.map_or_else(|| unsupported(format!("{}.{name}", last_part(class))), Ok)
}

/// -1, 0 or 1.
pub(super) fn order(left: &Cel, right: &Cel) -> Outcome<Cel> {
    let test = |operator| binary(operator, left.clone(), right.clone());
    Ok(test("<")?.choose(&Cel::int(-1), &test(">")?.choose(&Cel::int(1), &Cel::int(0))))
}

/// So many `days`, `hours` and so on.
pub(super) fn span(count: &Cel, unit: &str) -> Option<Cel> {
    let units =
        [("days", "d"), ("hours", "h"), ("minutes", "m"), ("seconds", "s"), ("milliseconds", "ms")];
    let (_, unit) = units.into_iter().find(|it| it.0 == unit).filter(|_| count.kind.is_number())?;
    let of =
        |count: i64| Cel::call("duration", &[&Cel::string(&format!("{count}{unit}"))], Type::Span);
    Some(count.as_int().map_or_else(|| of(1).operation("*", count, Type::Span), of))
}

fn math(method: &str, arguments: &[Cel]) -> Outcome<Option<Cel>> {
    let Some(value) = arguments.first().filter(|it| it.kind.is_number()) else { return Ok(None) };
    let call = |name, arguments: &[&Cel]| Cel::call(name, arguments, value.kind.clone());
    let is_away = |it: &Cel| it.kind == Type::Option && it.text == "awayfromzero";
    Ok(Some(match (method, &arguments[1..], &value.kind) {
        ("pow", [power], _)
            if let (Some(10), Some(power @ -22..=22)) = (value.as_int(), power.as_int()) =>
        {
            Cel::atom(format!("1e{power}"), Type::Decimal).into_double()
        }
        ("pow", [power], _) if power.as_int() == Some(2) => {
            binary("*", value.clone().into_double(), value.clone().into_double())?
        }
        ("abs", [], _) => call("abs", &[value]),
        ("floor", [], _) => call("floor", &[value]),
        ("ceiling", [], _) => call("ceil", &[value]),
        ("truncate", [], _) => call("trunc", &[value]),
        ("sign", [], _) => call("sign", &[value]).typed(Type::Int),
        ("min" | "max", [other], _) => {
            let (left, right) = unified(value.clone(), other.clone())?;
            Cel::call(method, &[&left, &right], left.kind.clone())
        }
        ("round", [], _) => call("dotnet.round", &[value]),
        ("round", [mode], _) if is_away(mode) => call("round", &[value]),
        ("round", [places], Type::Double) if places.kind == Type::Int => {
            call("dotnet.roundDouble", &[value, places])
        }
        ("round", [places], _) if places.kind == Type::Int => {
            call("dotnet.round", &[value, places])
        }
        // Unlike `round`, .NET adds no zeros.
        ("round", [places, mode], Type::Decimal) if is_away(mode) => {
            let (even, away) =
                (call("dotnet.round", &[value, places]), call("round", &[value, places]));
            even.compare("==", value).choose(&even, &away)
        }
        ("round", [places, mode], Type::Double) if is_away(mode) => {
            let Some(scale) =
                places.as_int().and_then(|it| 10_i64.checked_pow(it.try_into().ok()?))
            else {
                return Ok(None);
            };
            let scaled = binary("*", value.clone(), Cel::int(scale))?;
            binary("/", call("round", &[&scaled]), Cel::int(scale))?
        }
        _ => return Ok(None),
    }))
}

pub(super) fn construct(class: &str, arguments: &[Cel]) -> Outcome<Cel> {
    let kind = Type::named(class);
    let found = match (&kind, arguments) {
        (Type::Builder | Type::Document, []) => Some(kind.zero()),
        (Type::Builder | Type::Regex, [text]) if text.kind == Type::String => {
            Some(text.clone().typed(kind))
        }
        (Type::Span, [_, _, _, ..]) if arguments.len() <= 5 => {
            let units = &["days", "hours", "minutes", "seconds", "milliseconds"]
                [usize::from(arguments.len() == 3)..];
            let parts = arguments.iter().zip(units).filter(|it| it.0.text != "0");
            let parts: Option<Vec<_>> = parts.map(|(count, unit)| span(count, unit)).collect();
            parts.map(|it| {
                it.into_iter()
                    .reduce(|a, b| a.operation("+", &b, Type::Span))
                    .unwrap_or(kind.zero())
            })
        }
        (Type::Date, [_, _, _] | [_, _, _, _, _, _]) => {
            let layout =
                &"%04d-%02d-%02dT%02d:%02d:%02dZ"[..if arguments.len() == 3 { 14 } else { 30 }];
            let text = Cel::string(layout).method(
                "format",
                &[&Cel::list(arguments, Type::Null)],
                Type::String,
            );
            Some(Cel::call("timestamp", &[&text], Type::Date))
        }
        (Type::String, [character, count]) if character.kind == Type::Char => {
            Some(Cel::string("").method("padLeft", &[count, character], Type::String))
        }
        (_, [name]) if short(class) == "cultureinfo" => {
            name.constant.as_ref().map(|it| Cel::atom(it.to_lowercase(), Type::Option))
        }
        _ => None,
    };
    found.map_or_else(|| unsupported(format!("new {class}")), Ok)
}
