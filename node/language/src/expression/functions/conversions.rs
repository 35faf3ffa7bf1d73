//! Explicit conversions, `uuid()` and `secret()`.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use bytes::Bytes;

use super::{Call, Function, Outcome, function};
use crate::expression::arithmetic;
use crate::value::{Rounding, shorten};
use crate::{DecimalMark, EvalError, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("type", 1..=1, "type(x)", |call| Ok(call.arguments[0].type_name().into())),
    function("dyn", 1..=1, "dyn(x)", |call| Ok(call.arguments[0].clone())),
    function("bool", 1..=1, "bool(x)", bool),
    function("int", 1..=1, "int(x)", int),
    function("uint", 1..=1, "uint(x)", uint),
    function("decimal", 1..=1, "decimal(x)", decimal),
    function("string", 1..=1, "string(x)", string),
    function("bytes", 1..=1, "bytes(text)", |call| bytes(call).map(Value::Bytes)),
    function("base64.encode", 1..=1, "base64.encode(bytes)", encode),
    function("base64.decode", 1..=1, "base64.decode(text)", decode),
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
        value => call.budget.text(value).map(Value::String),
    }
}

fn bytes(call: &mut Call) -> Outcome<Bytes> {
    match call.single(0)? {
        Value::Bytes(bytes) => Ok(bytes),
        Value::String(text) | Value::Text(text, _) => {
            call.budget.allocate(text.len())?;
            Ok(Bytes::copy_from_slice(text.as_bytes()))
        }
        other => Err(other.mismatch("a string or bytes")),
    }
}

fn encode(call: &mut Call) -> Outcome {
    let bytes = bytes(call)?;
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
        Err(_) => Err(Value::String(text).mismatch("base64")),
    }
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
        EvalError::new(format!("the node has no variable FERMATA_SECRET_{name}, and no such file in --secrets; set it and resume"))
    })?;
    call.new_string(&secret)
}
