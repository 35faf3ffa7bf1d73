//! A message's properties, to and from AMQP's.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use fe2o3_amqp::types::messaging::{ApplicationProperties, MessageId, Properties};
use fe2o3_amqp::types::primitives::{SimpleValue, Timestamp, Value as AmqpValue};
use fermata_language::{Map, Value};
use serde_json::Value as Json;

/// The properties that hold AMQP's own fields. They are not sent on as application properties.
pub(super) const FIELDS: [&str; 5] =
    ["AmqpMessageId", "AmqpCorrelationId", "AmqpSubject", "AmqpReplyTo", "AmqpGroup"];

/// As [`Item::properties`](crate::source::Item::properties).
pub(super) fn received(
    own: Option<&Properties>,
    application: Option<&ApplicationProperties>,
) -> Bytes {
    let entries = application.into_iter().flat_map(|it| it.iter());
    let mut all: serde_json::Map<_, _> =
        entries.filter_map(|(name, value)| Some((name.clone(), json(value)?))).collect();
    if let Some(Properties { message_id, correlation_id, subject, reply_to, group_id, .. }) = own {
        let [id, correlation] = [message_id, correlation_id].map(|it| it.as_ref().map(id_text));
        let fields = [id, correlation, subject.clone(), reply_to.clone(), group_id.clone()];
        all.extend(
            FIELDS.into_iter().zip(fields).filter_map(|(name, it)| Some((name.into(), it?.into()))),
        );
    }
    if all.is_empty() { Bytes::new() } else { Json::Object(all).to_string().into() }
}

pub(super) fn id_text(id: &MessageId) -> String {
    match id {
        MessageId::Ulong(number) => number.to_string(),
        MessageId::Uuid(uuid) => uuid::Uuid::from_bytes(*uuid.as_inner()).to_string(),
        MessageId::Binary(bytes) => hex::encode(bytes),
        MessageId::String(text) => text.clone(),
    }
}

/// A body that is a map or a list, as JSON.
pub(super) fn structure(value: &AmqpValue) -> Json {
    let key = |key| match structure(key) {
        Json::String(text) => text,
        other => other.to_string(),
    };
    match value {
        AmqpValue::Described(it) => structure(&it.value),
        AmqpValue::List(items) => items.iter().map(structure).collect(),
        AmqpValue::Array(items) => items.iter().map(structure).collect(),
        AmqpValue::Map(entries) => {
            entries.iter().map(|(name, it)| (key(name), structure(it))).collect()
        }
        simple => simple.clone().try_into().ok().as_ref().and_then(json).unwrap_or_default(),
    }
}

fn json(value: &SimpleValue) -> Option<Json> {
    let float = |text: String| text.parse().map_or(Json::String(text), Json::Number);
    Some(match value {
        SimpleValue::Null => return None,
        SimpleValue::Bool(it) => (*it).into(),
        SimpleValue::Ubyte(it) => (*it).into(),
        SimpleValue::Ushort(it) => (*it).into(),
        SimpleValue::Uint(it) => (*it).into(),
        SimpleValue::Ulong(it) => (*it).into(),
        SimpleValue::Byte(it) => (*it).into(),
        SimpleValue::Short(it) => (*it).into(),
        SimpleValue::Int(it) => (*it).into(),
        SimpleValue::Long(it) => (*it).into(),
        SimpleValue::Float(it) => float(format!("{:?}", it.0)),
        SimpleValue::Double(it) => float(format!("{:?}", it.0)),
        SimpleValue::Char(it) => it.to_string().into(),
        SimpleValue::String(it) => it.as_str().into(),
        SimpleValue::Symbol(it) => it.as_str().into(),
        SimpleValue::Uuid(it) => uuid::Uuid::from_bytes(*it.as_inner()).to_string().into(),
        SimpleValue::Timestamp(it) => match jiff::Timestamp::from_millisecond(it.milliseconds()) {
            Ok(time) => time.to_string().into(),
            Err(_) => it.milliseconds().into(),
        },
        SimpleValue::Binary(it) => BASE64_STANDARD.encode(it).into(),
        SimpleValue::Decimal32(it) => float(decimal(&it.clone().into_inner())),
        SimpleValue::Decimal64(it) => float(decimal(&it.clone().into_inner())),
        SimpleValue::Decimal128(it) => float(decimal(&it.clone().into_inner())),
        SimpleValue::Described(it) => {
            Some(structure(&it.value)).filter(|it| !it.is_array() && !it.is_object())?
        }
    })
}

/// Reads a decimal of IEEE 754, in its binary form, from 4, 8 or 16 bytes.
fn decimal(bytes: &[u8]) -> String {
    let (exponent_bits, bias) = match bytes.len() {
        4 => (8, 101),
        8 => (10, 398),
        _ => (14, 6176),
    };
    let sign = if bytes[0] >> 7 == 1 { "-" } else { "" };
    let bits = bytes.iter().fold(0, |bits, it| bits << 8 | u128::from(*it));
    let low = |bits: u128, count: usize| bits & ((1 << count) - 1);
    let width = 8 * bytes.len() - 1 - exponent_bits;
    // Two ones after the sign move the exponent, and stand for the digits' first bits, 100.
    let (width, first_bits) = match bytes[0] >> 2 & 0b11111 {
        0b11111 => return "NaN".into(),
        0b11110 => return format!("{sign}INF"),
        0b11000.. => (width - 2, 0b100),
        _ => (width, 0),
    };
    let digits = first_bits << width | low(bits, width);
    match bias - low(bits >> width, exponent_bits) as i32 {
        0 => format!("{sign}{digits}"),
        scale @ 1..=34 => {
            let unit = 10_u128.pow(scale as u32);
            format!("{sign}{}.{:02$}", digits / unit, digits % unit, scale as usize)
        }
        scale => format!("{sign}{digits}e{}", -scale),
    }
}

/// A decimal goes as text, since few clients read AMQP's decimals and a double would round it.
pub(super) fn to_send(properties: &Map) -> Result<ApplicationProperties, String> {
    let mut sent = ApplicationProperties::default();
    for (name, value) in properties.iter() {
        let cannot =
            |why: fermata_language::EvalError| format!("cannot make the property {name}: {why}");
        let value = match value.single().map_err(cannot)? {
            Value::Null => continue,
            Value::Bool(it) => SimpleValue::Bool(it),
            Value::Int(it) | Value::DocumentInt(it) => SimpleValue::Long(it),
            Value::Bytes(it) => SimpleValue::Binary(it.to_vec().into()),
            Value::Timestamp(it) => SimpleValue::Timestamp(Timestamp::from_milliseconds(
                it.since_epoch().as_millis() as i64,
            )),
            other => SimpleValue::String(other.to_text().map_err(cannot)?.to_string()),
        };
        sent.insert(name.to_string(), value);
    }
    Ok(sent)
}

#[cfg(test)]
mod tests {
    use super::decimal;

    /// RabbitMQ's HTTP API, through which the other tests publish, cannot make one.
    #[test]
    fn decimals_keep_their_digits() {
        assert_eq!(decimal(&0x3180_0000_0000_04E2_u64.to_be_bytes()), "12.50");
        assert_eq!(decimal(&0xB280_0001_u32.to_be_bytes()), "-1");
        assert_eq!(decimal(&0x77F8_967F_u32.to_be_bytes()), "9999999e90");
        assert_eq!(decimal(&(0x303A_u128 << 112 | 5).to_be_bytes()), "0.005");
        assert_eq!(decimal(&0x7C00_0000_u32.to_be_bytes()), "NaN");
    }
}
