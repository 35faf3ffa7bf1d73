//! The functions that XSLT itself adds to XPath.

use std::borrow::Cow;

use super::{DecimalFormat, Function, find, function, text};
use crate::EvalError;
use crate::document::excerpt;
use crate::document::xpath::{Evaluator, NodeList, Outcome, is_core_function};
use crate::xslt::program::{Site, expanded};
use crate::xslt::run::{Call, NodeSet, Value, fail};
use crate::xslt::{EXSLT_FUNCTIONS, XSLT};

pub(super) const FUNCTIONS: &[Function] = &[
    function("current", 0..=0, |it, _| Ok(Value::Nodes(NodeSet::One(it.environment.current())))),
    function("document", 1..=2, document),
    function("element-available", 1..=1, element_available),
    function("format-number", 2..=3, format_number),
    function("function-available", 1..=1, function_available),
    function("generate-id", 0..=1, generate_id),
    function("key", 2..=2, key),
    function("system-property", 1..=1, system_property),
    // Only a DTD could declare one.
    function("unparsed-entity-uri", 1..=1, |_, _| text("")),
];

const INSTRUCTIONS: [&str; 18] = [
    "apply-imports",
    "apply-templates",
    "attribute",
    "call-template",
    "choose",
    "comment",
    "copy",
    "copy-of",
    "element",
    "fallback",
    "for-each",
    "if",
    "message",
    "number",
    "processing-instruction",
    "text",
    "value-of",
    "variable",
];

/// A path is relative to the file that it was read from, or else to the stylesheet.
fn document<'a>(call: &mut Call<'a, '_>, site: &'a Site) -> Outcome<Value<'a>> {
    let paths = call.object(0)?;
    let base = match call.arguments.len() {
        2 => Some(call.nodes(1)?.first().and_then(|it| it.tree.file).unwrap_or(site.file)),
        _ => None,
    };
    let run = &mut *call.environment;
    let Value::Nodes(nodes) = paths else {
        let path = run.text(&paths)?;
        return Ok(Value::Nodes(NodeSet::One(run.document(base.unwrap_or(site.file), &path)?)));
    };
    let roots =
        nodes.iter().map(|it| run.document(base.or(it.tree.file).unwrap_or(site.file), it.value()));
    Ok(Value::Nodes(NodeSet::sorted(roots.collect::<Outcome<_>>()?)))
}

fn key<'a>(call: &mut Call<'a, '_>, site: &'a Site) -> Outcome<Value<'a>> {
    let (name, values, near) = (call.text(0)?, call.texts(1)?, call.context.node);
    let name = expand(&name, site)?;
    if let [only] = &values[..] {
        return call.environment.keyed(&name, only, near).map(Value::Nodes);
    }
    let mut all = NodeList::new();
    for value in ahash::HashSet::from_iter(values) {
        all.extend_from_slice(&call.environment.keyed(&name, &value, near)?);
    }
    Ok(Value::Nodes(NodeSet::sorted(all)))
}

fn format_number<'a>(call: &mut Call<'a, '_>, site: &'a Site) -> Outcome<Value<'a>> {
    let (number, picture, name) = (call.number(0)?, call.text(1)?, call.text_or(2, "")?);
    let name = if name.is_empty() { "".into() } else { expand(&name, site)? };
    let format = match call.environment.program.decimal_formats.get(&*name) {
        Some(format) => format,
        None if name.is_empty() => &DecimalFormat::STANDARD,
        None => return fail(format!("there is no decimal format named {}", excerpt(&name))),
    };
    text(format.format(number, &picture))
}

fn generate_id<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    match call.nodes(0)?.first().map(|node| node.id()) {
        None => text(""),
        Some((tree, index, 0)) => text(format!("id{tree}n{index}")),
        Some((tree, index, declaration)) => text(format!("id{tree}n{index}s{declaration}")),
    }
}

fn system_property<'a>(call: &mut Call<'a, '_>, site: &'a Site) -> Outcome<Value<'a>> {
    match resolve(&call.text(0)?, site)? {
        (XSLT, "version") => text("1.0"),
        (XSLT, "vendor") => text("Fermata"),
        _ => text(""),
    }
}

fn function_available<'a>(call: &mut Call<'a, '_>, site: &'a Site) -> Outcome<Value<'a>> {
    let name = call.text(0)?;
    let (uri, local) = resolve(&name, site)?;
    let program = call.environment.program;
    let is_defined = program.functions.contains_key(&expanded((uri, local)))
        || (uri == crate::xslt::APPLICATION_FUNCTIONS
            && program.named_functions.contains_key(local));
    Ok(Value::Bool(is_defined || is_core_function(&name) || find(uri, local).is_some()))
}

fn element_available<'a>(call: &mut Call<'a, '_>, site: &'a Site) -> Outcome<Value<'a>> {
    let name = call.text(0)?;
    let (uri, local) = resolve(&name, site)?;
    Ok(Value::Bool(match if uri.is_empty() { site.uri("") } else { Some(uri) } {
        Some(XSLT) => INSTRUCTIONS.contains(&local),
        Some(EXSLT_FUNCTIONS) => local == "result",
        _ => false,
    }))
}

fn resolve<'s, 'n>(name: &'n str, site: &'s Site) -> Outcome<(&'s str, &'n str)> {
    site.resolve(name.trim_ascii()).map_err(EvalError::new)
}

fn expand<'n>(name: &'n str, site: &Site) -> Outcome<Cow<'n, str>> {
    Ok(if name.contains(':') { expanded(resolve(name, site)?).into() } else { name.into() })
}
