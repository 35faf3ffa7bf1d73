//! A custom functoid whose source is in the solution is taken as an inline script.

use std::path::Path;
use std::rc::Rc;

use regex::Regex;

use crate::code::{Class, Classes, string_literals};
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::solution::nearest;

/// Categories whose functoids the compiler treats as more than a call.
const SPECIAL: [&str; 6] =
    ["Logical", "Cumulative", "ValueMapping", "Looping", "XPath", "MassCopy"];

/// C# whose first method is the one that the functoid calls.
pub(super) fn script(classes: &Classes, id: u32, map: &Path) -> Outcome<String> {
    let has_id = Regex::new(&format!(r"\bID\s*=\s*{id}\s*;")).expect("it is valid");
    let is_it = |it: &&Rc<Class>| it.text.contains("SetMinParams") && has_id.is_match(&it.text);
    let missing = || {
        Gap::new(
            Cause::CustomFunctoid,
            format!("the source of the custom functoid {id} is not in the solution"),
        )
    };
    let class =
        nearest(classes.all().iter().filter(is_it), map, |it| &it.path).ok_or_else(missing)?;
    let is_special =
        SPECIAL.iter().any(|it| class.text.contains(&format!("FunctoidCategory.{it}")));
    let texts = || class.members.methods.iter().map(|it| (it, &class.text[it.range.clone()]));
    let buffers =
        Vec::from_iter(texts().filter(|it| it.0.parameters.is_empty() && it.1.contains(".Append")));
    let external = class
        .text
        .split_once("SetExternalFunctionName(")
        .and_then(|it| string_literals(it.1.split(';').next()?).last());
    match (&buffers[..], external) {
        ([(_, buffer)], _)
            if !is_special
                && class.text.contains("SetScriptBuffer")
                && !buffer.contains("AppendFormat") =>
        {
            let end = if buffer.contains("AppendLine") { "\n" } else { "" };
            Ok(string_literals(buffer).map(|it| it + end).collect())
        }
        (_, Some(name)) if !is_special && texts().any(|it| it.0.name == name) => {
            let (called, others): (Vec<_>, Vec<_>) = texts().partition(|it| it.0.name == name);
            let fields = class.members.fields.iter().map(|it| &class.text[it.range.clone()]);
            let methods = called
                .into_iter()
                .chain(others)
                .map(|it| it.1)
                .filter(|it| !it.contains("override"));
            Ok(Vec::from_iter(methods.chain(fields)).join("\n\n"))
        }
        _ => gap(
            Cause::CustomFunctoid,
            format!("the custom functoid {} is more than a call of a method", class.name),
        ),
    }
}
