//! Compares what a test expects with what has happened.
//!
//! A mapping matches by the keys that it has, a list item by item, and a number matches a list of
//! that length. A `reason` need only hold the expected text.

use fermata_language::{
    Body, Document, Format, Map, Name, Value, did_you_mean, format_duration, parse_duration,
};

use super::harness::{Harness, Observed};
use crate::{
    InstanceQuery, InstanceState, InstanceView, MessageQuery, MessageState, MessageView, Notice,
    Page, Paging, PortId, Rejection, Reply,
};

const PREVIEW_CHARS_MAX: usize = 400;
const ITEMS_SHOWN_MAX: usize = 10;
const ITEM_CHARS_MAX: usize = 160;
const SUSPENSIONS_SHOWN_MAX: usize = 5;

pub(super) fn check(harness: &Harness, application: &str, expected: &Map) -> Result<(), String> {
    let result = expected.iter().try_for_each(|(part, expected)| {
        let found = match (&**part, expected) {
            ("instances", Value::Map(_)) => harness.by_orchestration(),
            _ => harness.observe(part, application),
        };
        compare(part, expected, &found)
    });
    result.map_err(|mismatch| {
        let instances = harness.instances().into_iter();
        let instances = instances.filter(|it| it.state == InstanceState::Suspended);
        let messages = harness.messages().into_iter();
        let messages = messages.filter(|it| it.state == MessageState::Suspended);
        let notes = instances
            .map(|it| format!("\nan instance of {} is suspended: {}", it.orchestration, it.reason))
            .chain(messages.map(|it| format!("\na message is suspended: {}", it.reason)));
        mismatch + &notes.take(SUSPENSIONS_SHOWN_MAX).collect::<String>()
    })
}

fn compare(path: &str, expected: &Value, found: &Value) -> Result<(), String> {
    let text = |value: &Value| value.to_text().unwrap_or_default();
    let fits = match (expected, found) {
        (Value::Map(expected), Value::Map(found)) => {
            return expected.iter().try_for_each(|(key, expected)| match found.get(key) {
                None if *expected != Value::Null => {
                    let hint = match did_you_mean(key, found.iter().map(|(key, _)| &**key)) {
                        Some(near) => format!("; did you mean {near:?}?"),
                        None => format!(": it is {}", preview(&found.clone().into())),
                    };
                    Err(format!("{path} has no {key:?}{hint}"))
                }
                found => compare(&format!("{path}.{key}"), expected, found.unwrap_or(&Value::Null)),
            });
        }
        (Value::List(expected), Value::List(found)) if expected.len() == found.len() => {
            let mut pairs = expected.iter().zip(found.iter()).enumerate();
            return pairs
                .try_for_each(|(index, (a, b))| compare(&format!("{path}[{index}]"), a, b));
        }
        (Value::Int(count), Value::List(list)) if *count == list.len() as i64 => true,
        (Value::List(_) | Value::Int(_), Value::List(list)) => {
            let count = expected
                .items()
                .map_or_else(|_| text(expected).to_string(), |it| it.len().to_string());
            let items = list.iter().take(ITEMS_SHOWN_MAX);
            let items: String =
                items.map(|it| format!("\n  {}", it.preview(ITEM_CHARS_MAX))).collect();
            return Err(format!("{path}: expected {count}, but there are {}{items}", list.len()));
        }
        (Value::List(_) | Value::Map(_), _) | (_, Value::List(_) | Value::Map(_)) => false,
        (Value::Int(_) | Value::Decimal(_), _) => {
            let number = |value: &Value| {
                Value::text(text(value)).to_decimal().map(|it| it.normalized()).ok()
            };
            number(expected) == number(found)
        }
        _ if path.ends_with(".reason") => text(found).contains(&*text(expected)),
        (_, Value::Duration(duration)) => parse_duration(&text(expected)) == Ok(*duration),
        _ => text(expected) == text(found),
    };
    let found = if let Value::Duration(it) = found { format_duration(*it) } else { preview(found) };
    fits.then_some(())
        .ok_or_else(|| format!("{path}: expected {}, but found {found}", preview(expected)))
}

fn preview(value: &Value) -> String {
    value.preview(PREVIEW_CHARS_MAX)
}

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.into_iter().map(|(key, value)| (Name::from(key), value)).collect())
}

fn list(items: impl Iterator<Item = Value>) -> Value {
    Value::List(items.collect())
}

fn lower_case(state: impl std::fmt::Debug) -> Value {
    format!("{state:?}").to_lowercase().into()
}

/// JSON as its value, and anything else as text.
fn parsed(text: &str) -> Value {
    let document = Document::stored(Format::Json, text.to_owned().into());
    Body::new(document).content().unwrap_or_else(|_| text.into())
}

fn all<T>(page: impl Fn(&Paging) -> Result<Page<T>, Rejection>) -> Vec<T> {
    let (mut items, mut next) = (Vec::new(), Some(Vec::new()));
    while let Some(Ok(page)) =
        next.take().map(|from| page(&Paging { from, size: usize::MAX, is_newest_first: false }))
    {
        items.extend(page.items.into_iter().map(|(_, item)| item));
        next = page.next;
    }
    items
}

impl Harness {
    pub fn instances(&self) -> Vec<InstanceView> {
        all(|paging| self.engine.instances(&InstanceQuery::default(), paging))
    }

    pub fn messages(&self) -> Vec<MessageView> {
        all(|paging| self.engine.messages(&MessageQuery::default(), paging))
    }

    /// The actual value of one part of an `expect`. The ports of `application` have no prefix.
    fn observe(&self, part: &str, application: &str) -> Value {
        match part {
            "sent" | "attempts" => self.by_port(application, part == "sent"),
            "instances" => list(self.instances().iter().map(|it| self.instance(it))),
            "messages" => list(self.messages().into_iter().map(|it| {
                let properties =
                    it.properties.into_iter().map(|(name, value)| (name.into(), value.into()));
                map([
                    ("type", it.type_name.into()),
                    ("state", lower_case(it.state)),
                    ("reason", it.reason.into()),
                    ("place", it.place.into()),
                    ("properties", Value::Map(properties.collect())),
                ])
            })),
            _ => list(self.observed.iter().filter_map(|observed| match (part, observed) {
                ("log", Observed::Notice(Notice::Logged { text, .. })) => {
                    Some(text.as_str().into())
                }
                ("replies", Observed::Reply(_, Reply::Stalled(reason))) => {
                    Some(map([("status", 502.into()), ("reason", reason.as_str().into())]))
                }
                (
                    "replies",
                    Observed::Reply(_, Reply::Answered { status, headers, format, body }),
                ) => {
                    let header = |(name, value): &(String, String)| {
                        (name.to_ascii_lowercase().into(), value.as_str().into())
                    };
                    let headers = Map::from_iter(headers.iter().map(header)).into_caseless();
                    let body = Body::new(Document::stored(format.clone(), body.clone())).content();
                    Some(map([
                        ("status", i64::from(*status).into()),
                        ("headers", headers.into()),
                        ("body", body.unwrap_or(Value::Null)),
                    ]))
                }
                _ => None,
            })),
        }
    }

    fn by_orchestration(&self) -> Value {
        let (instances, applications) = (self.instances(), self.engine.catalog().applications());
        let of = |name: &Name| {
            let own = instances.iter().filter(|it| *it.orchestration == **name);
            list(own.map(|it| self.instance(it)))
        };
        let names = applications.flat_map(|it| it.application.orchestrations.keys());
        Value::Map(names.map(|name| (name.clone(), of(name))).collect())
    }

    fn by_port(&self, own: &str, only_delivered: bool) -> Value {
        let attempts = |at_port: &PortId| {
            list(self.observed.iter().filter_map(|observed| match observed {
                Observed::Attempt {
                    port,
                    is_backup,
                    message,
                    to,
                    details,
                    key,
                    at,
                    is_delivered,
                } if port == at_port && (*is_delivered || !only_delivered) => {
                    let fields = [
                        ("body", message.body().content().unwrap_or(Value::Null)),
                        (
                            "text",
                            message
                                .body()
                                .document()
                                .ok()
                                .and_then(|it| it.text())
                                .map_or(Value::Null, Value::from),
                        ),
                        ("type", message.type_name().clone().into()),
                        ("properties", message.properties().clone().into()),
                        ("to", to.as_str().into()),
                        ("at", (*at).into()),
                        ("backup", (*is_backup).into()),
                        ("repeat", self.is_repeat(observed, key).into()),
                    ];
                    let mut fields = Map::from_iter(fields.map(|(name, it)| (name.into(), it)));
                    for (name, value) in details.iter() {
                        fields.insert(name.clone(), value.clone());
                    }
                    Some(fields.into())
                }
                _ => None,
            }))
        };
        let ports = self.engine.catalog().send_ports();
        let name = |port: &PortId| {
            if &*port.application == own { port.port.clone() } else { port.to_string().into() }
        };
        Value::Map(ports.map(|port| (name(&port), attempts(&port))).collect())
    }

    /// Whether an earlier attempt had the same idempotency key.
    fn is_repeat(&self, attempt: &Observed, own: &str) -> bool {
        let has_key = |it: &&Observed| matches!(it, Observed::Attempt { key, .. } if key == own);
        let first = self.observed.iter().find(has_key);
        first.is_some_and(|first| !std::ptr::eq(first, attempt))
    }

    fn instance(&self, view: &InstanceView) -> Value {
        let detail = self.engine.instance_without_bodies(view.id);
        let (variables, history) = detail.map(|it| (it.variables, it.history)).unwrap_or_default();
        let mut events = std::collections::BTreeMap::<Name, Vec<Value>>::new();
        for event in history {
            let label = event.step.map(|step| step.label).filter(|_| event.detail.is_empty());
            events.entry(event.kind.into()).or_default().push(label.unwrap_or(event.detail).into());
        }
        let events = events.into_iter().map(|(kind, all)| (kind, list(all.into_iter())));
        let variables = variables.iter().map(|it| (it.name.as_str().into(), parsed(&it.value)));
        map([
            ("orchestration", view.orchestration.as_str().into()),
            ("state", lower_case(view.state)),
            ("reason", view.reason.as_str().into()),
            ("version", i64::from(view.version).into()),
            ("persistence_points", (view.persistence_points as i64).into()),
            ("commits", (view.commits as i64).into()),
            ("keys", list(view.keys.iter().map(|key| key.as_str().into()))),
            ("variables", Value::Map(variables.collect())),
            ("history", Value::Map(events.collect())),
        ])
    }
}
