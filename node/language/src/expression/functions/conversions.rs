//! Explicit conversions, `uuid()` and `secret()`.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::{Call, Function, Outcome, function};
use crate::expression::arithmetic;
use crate::value::{Rounding, shorten};
use crate::{DecimalMark, EvalError, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("fail", 1..=1, "fail(reason)", |call| Err(EvalError::new(&*call.string(0)?))),
    function("type", 1..=1, "type(x)", |call| Ok(call.arguments[0].type_name().into())),
    function("dyn", 1..=1, "dyn(x)", |call| Ok(call.arguments[0].clone())),
    function("bool", 1..=1, "bool(x)", bool),
    function("int", 1..=1, "int(x)", int),
    function("uint", 1..=1, "uint(x)", uint),
    function("decimal", 1..=1, "decimal(x)", decimal),
    function("string", 1..=1, "string(x)", string),
    function("bytes", 1..=1, "bytes(text)", |call| bytes(call, 0).map(Value::Bytes)),
    function("base64.encode", 1..=1, "base64.encode(bytes)", encode),
    function("base64.decode", 1..=1, "base64.decode(text)", decode),
    function("hex", 1..=1, "hex(bytes)", |call| {
        let bytes = bytes(call, 0)?;
        call.new_string(&hex::encode(bytes))
    }),
    function("urlEncode", 1..=1, "urlEncode(text)", url_encode),
    function("optional.none", 0..=0, "optional.none()", |_| Ok(Value::Null)),
    function("optional.ofNonZeroValue", 1..=1, "optional.ofNonZeroValue(x)", non_zero),
    function("uuid", 0..=0, "uuid()", uuid),
    function("secret", 1..=1, "secret('NAME')", secret),
];

/// An explicit conversion treats a string like a document's text, and accepts amounts as banks
/// write them. A comma that may be a decimal mark is still refused.
fn convertible(call: &mut Call) -> Outcome {
    let value = call.single(0)?;
    let mut trimmed = |text: &str, mark| {
        call.budget.allocate(text.len()).map(|()| Value::Text(text.trim().into(), mark))
    };
    Ok(match value {
        Value::String(text) | Value::Text(text, DecimalMark::Point) => {
            let is_doubtful = text.contains(',') && DecimalMark::is_ambiguous(&text);
            trimmed(
                &text,
                if is_doubtful { DecimalMark::Point } else { DecimalMark::GroupedPoint },
            )?
        }
        Value::Text(text, mark) => trimmed(&text, mark)?,
        other => other,
    })
}

fn bool(call: &mut Call) -> Outcome {
    match convertible(call)? {
        Value::Text(text, _) if &*text == "t" || &*text == "f" => Ok((&*text == "t").into()),
        other => other.to_bool().map(Value::Bool),
    }
}

fn int(call: &mut Call) -> Outcome {
    let value = convertible(call)?;
    let int = match &value {
        Value::Timestamp(at) => Some(at.unix_seconds()),
        Value::Decimal(it) => arithmetic::round(it, 0, Rounding::Down, call.budget)?.to_i64(),
        Value::Duration(_) => return Err(value.mismatch("a number; use its getSeconds()")),
        _ => return value.to_int().map(Value::Int),
    };
    int.map(Value::Int).ok_or_else(|| {
        EvalError::new(format!("int overflow: {} does not fit in 64 bits", value.describe()))
    })
}

fn uint(call: &mut Call) -> Outcome {
    let (int, value) = (int(call)?, convertible(call)?);
    // -0.5 is negative too, although its int is not.
    if value.to_decimal().or_else(|_| int.to_decimal())?.is_negative() {
        return Err(value.mismatch("a uint, which is never negative; use int()"));
    }
    Ok(int)
}

fn decimal(call: &mut Call) -> Outcome {
    convertible(call)?.to_decimal().map(Value::Decimal)
}

fn string(call: &mut Call) -> Outcome {
    match &call.single(0)? {
        // If null became the string "null", all messages that lack an id would correlate with each
        // other.
        Value::Null => Err(Value::Null.mismatch("convertible to a string; test it with `!= null`")),
        string @ Value::String(_) => Ok(string.clone()),
        value => call.budget.text(value).map(Value::from),
    }
}

pub(super) fn bytes(call: &mut Call, index: usize) -> Outcome<Bytes> {
    match call.single(index)? {
        Value::Bytes(bytes) => Ok(bytes),
        Value::Message(message) => {
            call.budget.scan(message.body().size())?;
            Ok(message.body().document()?.bytes().clone())
        }
        Value::String(text) | Value::Text(text, _) => {
            call.budget.allocate(text.len())?;
            Ok(Bytes::copy_from_slice(text.as_bytes()))
        }
        other => Err(other.mismatch("a string or bytes")),
    }
}

fn encode(call: &mut Call) -> Outcome {
    let bytes = bytes(call, 0)?;
    call.budget.allocate(bytes.len().div_ceil(3) * 4)?;
    Ok(STANDARD.encode(bytes).into())
}

fn decode(call: &mut Call) -> Outcome {
    let text = call.string(0)?;
    call.budget.allocate(text.len())?;
    // In XML, base64 usually comes wrapped in lines.
    let packed: String = text.split_ascii_whitespace().collect();
    match STANDARD_NO_PAD.decode(packed.trim_end_matches('=')) {
        Ok(bytes) => Ok(Value::Bytes(bytes.into())),
        Err(_) => Err(Value::from(text).mismatch("base64")),
    }
}

/// All but RFC 3986's unreserved characters are escaped.
fn url_encode(call: &mut Call) -> Outcome {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let bytes = match call.single(0)? {
        Value::Bytes(bytes) => bytes,
        _ => string(call)?.to_text()?.to_string().into(),
    };
    call.new_string(&percent_encode(&bytes, ESCAPED).to_string())
}

fn non_zero(call: &mut Call) -> Outcome {
    let value = match &call.arguments[0] {
        Value::Nodes(nodes) if nodes.is_empty() => Value::Null,
        _ => call.single(0)?,
    };
    let is_zero = match &value {
        Value::String(text) | Value::Text(text, _) => text.is_empty(),
        Value::Bool(it) => !it,
        Value::Bytes(it) => it.is_empty(),
        Value::List(it) => it.is_empty(),
        Value::Map(it) => it.is_empty(),
        Value::Duration(it) => it.is_zero(),
        other => other.is_number() && other.to_int().is_ok_and(|it| it == 0),
    };
    Ok(if is_zero { Value::Null } else { value })
}

fn uuid(call: &mut Call) -> Outcome {
    let bits = call
        .scope
        .random()
        .ok_or_else(|| EvalError::new("uuid() is not available here; call it in a step"))?;
    call.new_string(&uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid().to_string())
}

fn secret(call: &mut Call) -> Outcome {
    let name = call.string(0)?;
    let secret = call.scope.secret(&name).ok_or_else(|| {
        let name = shorten(&name, 60);
        EvalError::new(format!("the node has no variable FERMATA_SECRET_{name}, and no such text file in --secrets; set it and resume"))
    })?;
    call.new_string(&secret)
}
