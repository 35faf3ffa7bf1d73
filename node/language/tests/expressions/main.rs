//! Values and expressions, through the crate's public interface.

mod analysis;
mod cases;
mod limits;
mod properties;
mod values;

use bytes::Bytes;
use fermata_language::{
    Body, Document, Draft, EvalError, Expression, Format, Limits, Message, MessageId, Scope, Value,
};
use jiff::Timestamp;

/// `m` is an XML message and `x` its body; `j` is a JSON body.
struct Sample(Vec<(&'static str, Value)>);

impl Sample {
    fn new() -> Self {
        let xml = body(Format::Xml, include_str!("invoice.xml"));
        let json = body(Format::Json, include_str!("order.json"));
        let properties = [("Year".into(), Value::text("2025"))].into_iter().collect();
        let draft = Draft::new("Invoice".into(), properties, xml.clone());
        let message = Message::new(MessageId(1), "billing".into(), draft);
        Self(vec![("m", message.into()), ("x", xml.value().unwrap()), ("j", json.value().unwrap())])
    }
}

impl Scope for Sample {
    fn variable(&self, name: &str) -> Option<Value> {
        self.0.iter().find(|(bound, _)| *bound == name).map(|(_, value)| value.clone())
    }

    fn now(&self) -> Option<Timestamp> {
        "2025-03-30T00:30:15.250Z".parse().ok()
    }

    fn random(&self) -> Option<u128> {
        Some(u128::MAX)
    }
}

fn body(format: Format, text: &str) -> Body {
    let bytes = Bytes::copy_from_slice(text.as_bytes());
    Body::new(Document::read(format, bytes, &Limits::default()).unwrap())
}

fn parse(text: &str) -> Expression {
    Expression::parse(text, &Limits::default()).unwrap()
}

fn evaluate(text: &str, scope: &dyn Scope) -> Result<Value, EvalError> {
    parse(text).evaluate(scope, &Limits::default())
}
