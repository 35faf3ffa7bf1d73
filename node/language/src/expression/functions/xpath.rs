//! `xpath()`.

use std::sync::Arc;

use super::{Call, Function, Outcome, function};
use crate::document::Host;
use crate::expression::tree::Prepared;
use crate::{Map, Value, XPath};

pub(super) const FUNCTIONS: &[Function] =
    &[function("xpath", 2..=3, "xpath(node, path) or xpath(node, path, {'name': value})", xpath)];

fn xpath(call: &mut Call) -> Outcome {
    let path = match call.prepared {
        Some(Prepared::XPath(path)) => path.clone(),
        Some(Prepared::Prefixes(prefixes)) => {
            let source = call.string(1)?;
            call.budget.allocate(source.len() * size_of::<XPath>())?;
            let path = XPath::parse(&source, prefixes, call.budget.limits);
            Arc::new(path.map_err(crate::EvalError::new)?)
        }
        _ => unreachable!("the parser prepares every call"),
    };
    let variables = match call.arguments.get(2) {
        Some(Value::Map(variables)) => variables,
        Some(other) => return Err(other.mismatch("a map of the XPath's variables")),
        None => &Map::default(),
    };
    let (body, element) = match &call.arguments[0] {
        Value::Message(message) => (message.body(), None),
        nodes if let Some((body, only)) = nodes.as_element() => (body, Some(only)),
        other => return Err(other.single()?.mismatch("an XML element or message")),
    };
    call.budget.load(body)?;
    let variable = &|name: &str| variables.get(name).cloned();
    let spend = &mut |units| call.budget.spend(units);
    let value = path.evaluate(body, element, Host { variable, spend })?;
    call.budget.allocate(value.weight()).map(|()| value)
}
