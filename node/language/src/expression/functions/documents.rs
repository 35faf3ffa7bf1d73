//! From text to XML or JSON, and back.

use super::{Call, Function, Outcome, function};
use crate::document::to_json;
use crate::{Body, Document, EvalError, Format, Payload, Value, envelope};

/// A tree takes many times the memory of its text, and a selection keeps all of it. At this price
/// one evaluation can parse no more than about the largest message.
const BYTES_PARSED_PER_UNIT: usize = 4;

pub(super) const FUNCTIONS: &[Function] = &[
    function("xml", 1..=1, "xml(text)", |call| parse(call, Format::Xml)),
    function("json", 1..=1, "json(text)", |call| parse(call, Format::Json)),
    function("xml.encode", 1..=1, "xml.encode(element)", encode_xml),
    function("xml.text", 1..=1, "xml.text(element)", untrimmed_text),
    function("json.encode", 1..=1, "json.encode(x)", |call| {
        call.budget.spend(call.arguments[0].weight() / 8)?;
        call.new_string(&to_json(&call.arguments[0], call.budget.limits)?)
    }),
];

fn parse(call: &mut Call, format: Format) -> Outcome {
    let payload = match call.single(0)? {
        Value::Bytes(bytes) => Payload::from(bytes),
        // XML in a string, as in CDATA, often starts on a line of its own.
        Value::String(text) | Value::Text(text, _) => Payload::text(text.trim_start()),
        other => return Err(other.mismatch("a string or bytes")),
    };
    call.budget.spend(payload.bytes.len() / BYTES_PARSED_PER_UNIT)?;
    call.budget.allocate(payload.bytes.len())?;
    let document = Document::received(format.clone(), &payload, call.budget.limits);
    let document =
        document.map_err(|error| EvalError::new(format!("the text is not {format}: {error}")))?;
    Body::new(document).value()
}

fn untrimmed_text(call: &mut Call) -> Outcome {
    let Some((body, only)) = call.arguments[0].as_element() else {
        return call.string(0).map(Value::from);
    };
    call.budget.load(body)?;
    let document = body.document()?;
    let nodes = document.xml()?.node(only).descendants();
    call.budget.spend(nodes.len())?;
    call.new_string(&String::from_iter(nodes.filter(|it| it.is_text()).filter_map(|it| it.text())))
}

fn encode_xml(call: &mut Call) -> Outcome {
    let value = match &call.arguments[0] {
        message @ Value::Message(_) => call.budget.field(message, "body")?,
        other => other.clone(),
    };
    let Some((body, only)) = value.as_element() else {
        return Err(value.single()?.mismatch("an XML element or message"));
    };
    call.budget.load(body)?;
    let utf8 = envelope::detach(body.document()?.xml()?.node(only), call.budget.limits);
    call.new_string(&String::from_utf8_lossy(&utf8.map_err(EvalError::new)?))
}
