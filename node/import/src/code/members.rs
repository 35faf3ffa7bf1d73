//! The methods and properties of values.

use super::operators::binary;
use super::statics::{order, span};
use super::{Cel, Type, formats, patterns, strings, unsupported};
use crate::gap::Outcome;

pub(super) fn index(owner: &Cel, index: &Cel) -> Outcome<Cel> {
    match (&owner.kind, &index.kind) {
        (Type::String, Type::Int) => Ok(owner
            .method("split", &[&Cel::string("")], Type::Null)
            .then(&format!("[{index}]"), Type::Char)),
        (Type::Array(item), Type::Int) => Ok(owner.then(&format!("[{index}]"), Type::clone(item))),
        (Type::Nodes, Type::Int) => Ok(owner.then(&format!("[{index}]"), Type::Node)),
        (kind, _) => unsupported(format!("an index of a {kind}")),
    }
}

pub(super) fn member(owner: &Cel, name: &str, arguments: &[Cel]) -> Outcome<Cel> {
    let member = &*name.to_lowercase();
    let built =
        |text: Cel| Some(owner.clone().typed(Type::String).joined(&text).typed(Type::Builder));
    let found = match (&owner.kind, member, arguments) {
        (_, "tostring", []) => Some(owner.formatted(None)?),
        (_, "tostring", [format]) if format.kind == Type::String => {
            Some(owner.formatted(Some(format))?)
        }
        (Type::String, ..) => strings::member(owner, member, arguments)?,
        (Type::Builder, "append", [value]) => built(value.formatted(None)?),
        (Type::Builder, "appendline", []) => built(Cel::string("\r\n")),
        (Type::Builder, "appendline", [text]) => {
            built(text.formatted(None)?.joined(&Cel::string("\r\n")))
        }
        (Type::Builder, "appendformat", [format, values @ ..]) => {
            built(formats::composite(format, values)?)
        }
        (Type::Builder | Type::Array(_), "length", []) | (Type::Nodes, "count", []) => {
            Some(Cel::call("size", &[owner], Type::Int))
        }
        (Type::Regex, _, [text, rest @ ..]) => patterns::member(member, text, owner, rest)?,
        (Type::Exception, "message" | "errordescription", []) => {
            Some(owner.then(".message", Type::String))
        }
        (Type::Exception, "stacktrace", []) => {
            Some(Cel::call("string", &[&owner.then(".step", Type::String)], Type::String))
        }
        (Type::Exception, "getbaseexception", []) => Some(owner.clone()),
        (Type::Nodes, "item", [position]) => Some(index(owner, position)?),
        (Type::Document | Type::Node, ..) => of_xml(owner, member, arguments),
        (kind, "equals", [other]) if *kind == other.kind => {
            Some(binary("==", owner.clone(), other.clone())?)
        }
        (kind, "compareto", [other]) if *kind == other.kind => Some(order(owner, other)?),
        (Type::Date, ..) => of_date(owner, member, arguments)?,
        (Type::Span, _, []) => of_span(owner, member)?,
        _ => None,
    };
    found.map_or_else(|| unsupported(format!("{}.{name}", owner.kind)), Ok)
}

fn of_xml(owner: &Cel, member: &str, arguments: &[Cel]) -> Option<Cel> {
    let xpath = |path: &Cel, kind| Cel::call("xpath", &[owner, path], kind);
    let text = |path: &str| xpath(&Cel::string(path), Type::String);
    let is_document = owner.kind == Type::Document;
    Some(match (member, arguments) {
        ("outerxml", []) => Cel::call("xml.encode", &[owner], Type::String),
        ("innerxml", []) if is_document => Cel::call("xml.encode", &[owner], Type::String),
        ("innertext", []) => Cel::call("xml.text", &[owner], Type::String),
        ("documentelement", []) if is_document => owner.clone().typed(Type::Node),
        ("localname", []) if !is_document => text("local-name(.)"),
        ("name", []) if !is_document => text("name(.)"),
        ("namespaceuri", []) if !is_document => text("namespace-uri(.)"),
        ("getattribute", [name]) => text(&format!("string(@{})", name.constant.as_ref()?)),
        // A relative path starts above the root of a document, and here it would start at the root.
        ("selectnodes" | "selectsinglenode", [path]) => {
            let path = path.constant.as_ref().filter(|it| !is_document || it.starts_with('/'))?;
            match member {
                "selectnodes" => xpath(&Cel::string(path), Type::Nodes),
                _ => xpath(&Cel::string(&format!("({path})[1]")), Type::Node),
            }
        }
        _ => return None,
    })
}

fn of_date(owner: &Cel, member: &str, arguments: &[Cel]) -> Outcome<Option<Cel>> {
    let utc = Cel::string("UTC");
    let part = |name| owner.method(name, &[&utc], Type::Int);
    let format = |format| owner.formatted(Some(&Cel::string(format)));
    Ok(Some(match (member, arguments) {
        ("year", []) => part("getFullYear"),
        ("month", []) => binary("+", part("getMonth"), Cel::int(1))?,
        ("day", []) => part("getDate"),
        ("dayofyear", []) => binary("+", part("getDayOfYear"), Cel::int(1))?,
        ("hour", []) => part("getHours"),
        ("minute", []) => part("getMinutes"),
        ("second", []) => part("getSeconds"),
        ("millisecond", []) => part("getMilliseconds"),
        ("date", []) => owner.method("startOfDay", &[&utc], Type::Date),
        ("touniversaltime" | "tolocaltime", []) => owner.clone(),
        ("toshortdatestring", []) => format("d")?,
        ("tolongdatestring", []) => format("D")?,
        ("toshorttimestring", []) => format("t")?,
        ("tolongtimestring", []) => format("T")?,
        ("addmonths", [count]) => owner.method("addMonths", &[count], Type::Date),
        ("addyears", [count]) => owner.method("addYears", &[count], Type::Date),
        ("adddays", [count]) if count.kind == Type::Int => {
            owner.method("addDays", &[count], Type::Date)
        }
        ("add", [other]) => binary("+", owner.clone(), other.clone())?,
        ("subtract", [other]) => binary("-", owner.clone(), other.clone())?,
        (_, [count])
            if let Some(span) = member.strip_prefix("add").and_then(|it| span(count, it)) =>
        {
            binary("+", owner.clone(), span)?
        }
        _ => return Ok(None),
    }))
}

fn of_span(owner: &Cel, member: &str) -> Outcome<Option<Cel>> {
    let whole = |name| owner.method(name, &[], Type::Int);
    let total = |length| binary("/", whole("getMilliseconds").into_double(), Cel::int(length));
    Ok(Some(match member {
        "days" => whole("getDays"),
        "hours" => binary("%", whole("getHours"), Cel::int(24))?,
        "minutes" => binary("%", whole("getMinutes"), Cel::int(60))?,
        "seconds" => binary("%", whole("getSeconds"), Cel::int(60))?,
        "totaldays" => total(86_400_000)?,
        "totalhours" => total(3_600_000)?,
        "totalminutes" => total(60_000)?,
        "totalseconds" => total(1000)?,
        _ => return Ok(None),
    }))
}
