//! XSLT that a map's author wrote. It is kept as it is, but for its calls of code.

use std::ops::Range;

use super::calls::Code;
use super::functoids::{Sort, XPath};
use super::output::XSLT;
use crate::gap::{Cause, Outcome, gap};
use crate::xml::escape;

/// The changes that have the attributes under `root` call what stands for their code.
pub(super) fn calls_under(
    code: &mut Code,
    root: roxmltree::Node,
) -> Outcome<Vec<(Range<usize>, String)>> {
    let mut changes = Vec::new();
    for element in root.descendants() {
        // .NET sorts as a dictionary does, and a node does so only for a language.

        if element.has_tag_name((XSLT, "sort"))
            && !element.has_attribute("lang")
            && element.attribute("data-type") != Some("number")
            && let Some(first) = element.attributes().next()
        {
            changes.push((first.range().start..first.range().start, "lang=\"en\" ".into()));
        }
        for attribute in element.attributes().filter(|it| it.value().contains('(')) {
            let new = rewritten(code, element, attribute.value(), 0)?;
            if new != attribute.value() {
                let range = attribute.range_value();
                changes.push((range.start - 1..range.end + 1, format!("\"{}\"", escape(&new))));
            }
        }
    }
    Ok(changes)
}

/// Calls in calls, deeper than any that a person writes.
const DEPTH_MAX: usize = 64;

fn rewritten(
    code: &mut Code,
    element: roxmltree::Node,
    xpath: &str,
    depth: usize,
) -> Outcome<String> {
    let is_of_name = |it: char| it.is_alphanumeric() || "_-.:".contains(it);
    let (mut result, mut rest) = (String::new(), xpath);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\'' | '"' => rest[1..].find(first).map_or(1, |it| it + 2),
            _ if first.is_alphabetic() => rest.find(|it| !is_of_name(it)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        let callee = token.split_once(':').and_then(|(prefix, method)| {
            let namespace =
                element.lookup_namespace_uri(Some(prefix)).filter(|it| code.is_callable(it))?;
            Some(((prefix, namespace), method, arguments(rest.trim_start().strip_prefix('(')?)?))
        });
        let Some((owner, method, (texts, after))) = callee else {
            result += token;
            continue;
        };
        if depth == DEPTH_MAX {
            return gap(Cause::MapFeature, "its XSLT nests calls too deeply");
        }
        let mut values = Vec::new();
        for text in texts {
            let sort = if text.starts_with("string(")
                && arguments(&text[7..]).is_some_and(|it| it.1.is_empty())
            {
                Sort::Text
            } else {
                Sort::Nodes
            };
            values.push(XPath::new(rewritten(code, element, text, depth + 1)?, sort));
        }
        let call = code.call(owner, method, &values)?;
        let is_whole = result.trim().is_empty() && after.trim().is_empty();
        result += &if call.sort == Sort::Bool && !is_whole {
            format!("({})", call.text)
        } else {
            call.text
        };
        rest = after;
    }
    Ok(result)
}

/// Those up to the closing bracket, and what follows that.
fn arguments(text: &str) -> Option<(Vec<&str>, &str)> {
    let (mut all, mut start, mut depth, mut quote) = (Vec::new(), 0, 0, None);
    for (index, character) in text.char_indices() {
        match character {
            _ if quote == Some(character) => quote = None,
            _ if quote.is_some() => {}
            '\'' | '"' => quote = Some(character),
            '(' | '[' => depth += 1,
            ')' | ']' if depth > 0 => depth -= 1,
            ',' | ')' if depth == 0 => {
                all.extend(Some(text[start..index].trim()).filter(|it| !it.is_empty()));
                start = index + 1;
                if character == ')' {
                    return Some((all, &text[start..]));
                }
            }
            _ => {}
        }
    }
    None
}
