//! Values as flat lists of tokens. Recursion here is as deep as a value, which a limit bounds.

use std::collections::BTreeMap;

use fermata_language::{CallerId, DecimalMark, Draft, Map, Message, Name, NodeItems, Nodes, Value};
use jiff::SignedDuration;
use jiff::tz::Offset;

use super::State;
use crate::model::records::{Origin, Token, token::Kind};
use crate::model::{Id, records};

impl Kind {
    /// The token that a map's entries follow.
    pub(crate) fn opening(map: &Map) -> Self {
        match map.len() as u64 {
            len if map.is_element() => Self::Element(len),
            len if map.is_caseless() => Self::Caseless(len),
            len => Self::Map(len),
        }
    }
}

/// Writes the values of one row.
pub(crate) struct Writer<'a> {
    pub(crate) state: &'a mut State,
    /// The bodies that the row refers to, which must be released when the row is deleted.
    pub(crate) bodies: Vec<Id>,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(state: &'a mut State) -> Self {
        Self { state, bodies: Vec::new() }
    }

    pub(crate) fn write(&mut self, key: Option<&str>, value: &Value, out: &mut Vec<Token>) {
        let origin = origin(value).map(Into::into);
        out.push(Token { kind: self.kind(value), key: key.map(str::to_owned), origin });
        match value {
            Value::List(list) => list.iter().for_each(|item| self.write(None, item, out)),
            Value::Map(map) => map.iter().for_each(|(key, it)| self.write(Some(key), it, out)),
            _ => {}
        }
    }

    pub(crate) fn envelope(&mut self, message: &Message) -> records::Envelope {
        records::Envelope {
            id: message.id().into(),
            application: message.application().to_string(),
            r#type: message.type_name().to_string(),
            properties: self.entries(message.properties()),
            context: message.context().map_or_else(Vec::new, |it| self.entries(it)),
            body: self.body(message.body()),
            caller: message.caller().map(|caller| Id::new(caller.0)),
        }
    }

    pub(crate) fn entries(&mut self, map: &Map) -> Vec<Token> {
        let mut tokens = Vec::with_capacity(map.len());
        map.iter().for_each(|(name, value)| self.write(Some(name), value, &mut tokens));
        tokens
    }

    fn body(&mut self, body: &fermata_language::Body) -> records::BodyRef {
        let body = self.state.retain_body(body);
        self.bodies.push(body.id);
        body
    }

    fn kind(&mut self, value: &Value) -> Option<Kind> {
        let time = |length: SignedDuration, offset: Offset| records::Time {
            seconds: length.as_secs(),
            nanoseconds: length.subsec_nanos(),
            offset_seconds: Some(offset.seconds()).filter(|seconds| *seconds != 0),
        };
        Some(match value {
            Value::Null => return None,
            Value::Bool(it) => Kind::Bool(*it),
            Value::Int(it) | Value::DocumentInt(it) => Kind::Int(*it),
            Value::Decimal(it) => Kind::Decimal(it.to_string()),
            Value::String(it) => Kind::String(it.to_string()),
            Value::Text(it, DecimalMark::Comma) => Kind::CommaText(it.to_string()),
            Value::Text(it, _) => Kind::Text(it.to_string()),
            Value::Bytes(it) => Kind::Bytes(it.clone()),
            Value::Timestamp(it) => Kind::Timestamp(time(it.since_epoch(), it.offset())),
            Value::Duration(it) => Kind::Duration(time(*it, Offset::UTC)),
            Value::List(it) => Kind::List(it.len() as u64),
            Value::Map(it) => Kind::opening(it),
            Value::Message(it) => Kind::Message(self.envelope(it).into()),
            Value::Nodes(Nodes { path, items: NodeItems::Elements { body, ordinals } }) => {
                let (path, body) = (path.to_string(), self.body(body));
                Kind::Elements(records::Elements { path, body, ordinals: ordinals.to_vec() }.into())
            }
            Value::Nodes(Nodes { path, items: NodeItems::Attributes(values) }) => {
                let values = values.iter().map(ToString::to_string).collect();
                Kind::Attributes(records::Attributes { path: path.to_string(), values })
            }
        })
    }
}

fn origin(value: &Value) -> Option<Origin> {
    match value {
        Value::DocumentInt(_) => Some(Origin::Document),
        Value::Text(_, DecimalMark::GroupedPoint) => Some(Origin::CsvWithPoint),
        Value::Text(_, DecimalMark::Unstated) => Some(Origin::CsvWithUnstatedMark),
        _ => None,
    }
}

/// Reads the values of one row.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub(crate) state: &'a State,
    /// The large values that the row may refer to.
    pub(crate) parts: &'a BTreeMap<Id, Value>,
}

type Tokens<'a> = std::slice::Iter<'a, Token>;

impl<'a> Reader<'a> {
    pub(crate) fn new(state: &'a State) -> Self {
        static NO_PARTS: BTreeMap<Id, Value> = BTreeMap::new();
        Self { state, parts: &NO_PARTS }
    }

    pub(crate) fn value(self, tokens: &[Token]) -> Value {
        self.next(&mut tokens.iter()).1
    }

    pub(crate) fn entries(self, tokens: &[Token]) -> Map {
        let mut tokens = tokens.iter();
        std::iter::from_fn(|| (tokens.len() > 0).then(|| self.entry(&mut tokens))).collect()
    }

    pub(crate) fn message(self, envelope: &records::Envelope) -> Message {
        let draft = Draft {
            type_name: envelope.r#type.as_str().into(),
            properties: self.entries(&envelope.properties),
            body: self.state.bodies.load(&envelope.body),
            context: (!envelope.context.is_empty()).then(|| self.entries(&envelope.context)),
        };
        let caller = envelope.caller.map(|id| CallerId(id.bits()));
        Message::with_caller(
            envelope.id.message(),
            envelope.application.as_str().into(),
            draft,
            caller,
        )
    }

    fn entry(self, tokens: &mut Tokens<'_>) -> (Name, Value) {
        let (key, value) = self.next(tokens);
        (key.into(), value)
    }

    fn next<'t>(self, tokens: &mut Tokens<'t>) -> (&'t str, Value) {
        let token = tokens.next().expect("a stored value is whole");
        let origin = token.origin.and_then(|it| Origin::try_from(it).ok());
        (token.key(), token.kind.as_ref().map_or(Value::Null, |it| self.read(it, origin, tokens)))
    }

    fn read(self, kind: &Kind, origin: Option<Origin>, rest: &mut Tokens<'_>) -> Value {
        let nodes = |path: &str, items| Value::Nodes(Nodes { path: path.into(), items });
        match kind {
            Kind::Bool(it) => Value::Bool(*it),
            Kind::Int(it) if origin == Some(Origin::Document) => Value::DocumentInt(*it),
            Kind::Int(it) => Value::Int(*it),
            Kind::Decimal(it) => Value::Decimal(it.parse().expect("a stored decimal is valid")),
            Kind::String(it) => Value::String(it.as_str().into()),
            Kind::Text(it) => {
                let mark = match origin {
                    Some(Origin::CsvWithPoint) => DecimalMark::GroupedPoint,
                    Some(Origin::CsvWithUnstatedMark) => DecimalMark::Unstated,
                    _ => DecimalMark::Point,
                };
                Value::Text(it.as_str().into(), mark)
            }
            Kind::CommaText(it) => Value::Text(it.as_str().into(), DecimalMark::Comma),
            Kind::Bytes(it) => Value::Bytes(it.clone()),
            Kind::Timestamp(it) => {
                let offset =
                    Offset::from_seconds(it.offset_seconds()).expect("a stored offset is valid");
                Value::timestamp(SignedDuration::new(it.seconds, it.nanoseconds), offset)
                    .expect("a stored timestamp is valid")
            }
            Kind::Duration(it) => Value::Duration(SignedDuration::new(it.seconds, it.nanoseconds)),
            Kind::List(len) => Value::List((0..*len).map(|_| self.next(rest).1).collect()),
            Kind::Map(len) => Value::Map((0..*len).map(|_| self.entry(rest)).collect()),
            Kind::Element(len) => {
                Value::Map((0..*len).map(|_| self.entry(rest)).collect::<Map>().into_element())
            }
            Kind::Caseless(len) => {
                Value::Map((0..*len).map(|_| self.entry(rest)).collect::<Map>().into_caseless())
            }
            Kind::Message(it) => Value::Message(self.message(it)),
            Kind::Elements(it) => {
                let (body, ordinals) = (self.state.bodies.load(&it.body), &it.ordinals[..]);
                nodes(&it.path, NodeItems::Elements { body, ordinals: ordinals.into() })
            }
            Kind::Attributes(it) => {
                let values = it.values.iter().map(|value| value.as_str().into());
                nodes(&it.path, NodeItems::Attributes(values.collect()))
            }
            Kind::Part(it) => match &self.parts[&it.id] {
                Value::List(list) if list.len() as u64 > it.length => {
                    Value::List(list.iter().take(it.length as usize).cloned().collect())
                }
                whole => whole.clone(),
            },
        }
    }
}
