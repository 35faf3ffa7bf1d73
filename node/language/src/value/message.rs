//! A message: an id, a type, properties and a body.
//!
//! Invariants: a message never changes. Its body is a well-formed document of its type's format,
//! and its properties are single values, never null.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use ulid::Ulid;

use crate::{Body, Document, EvalError, Format, Map, Name};

/// Written as `msg_` and a ULID in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MessageId(pub u128);

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buffer = [0; ulid::ULID_LEN];
        let ulid = Ulid(self.0).array_to_str(&mut buffer);
        ulid.make_ascii_lowercase();
        write!(f, "msg_{ulid}")
    }
}

impl FromStr for MessageId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_at_checked("msg_".len())
            .filter(|(prefix, _)| prefix.eq_ignore_ascii_case("msg_"))
            // A first digit above 7 overflows, which `Ulid` lets wrap round to another id.
            .filter(|(_, ulid)| ulid.starts_with(|digit| matches!(digit, '0'..='7')))
            .and_then(|(_, ulid)| Ulid::from_string(ulid).ok())
            .map(|ulid| Self(ulid.0))
            .ok_or_else(|| {
                let text = crate::document::excerpt(text);
                format!("{text:?} is not a message id, which is msg_ and 26 letters and digits")
            })
    }
}

/// The keys that a message's [context](Draft::context) may have. Each is read as a field of it.
pub const CONTEXT_FIELDS: [&str; 2] = ["http", "soap"];

/// A message that has no id yet.
#[derive(Clone, Debug)]
pub struct Draft {
    pub type_name: Name,
    /// Single values only. Text from XML is a [`Value::Text`](crate::Value::Text).
    pub properties: Map,
    pub body: Body,
    /// What the protocol that it came by says of it, such as `message.http`. A port's map and a
    /// `split` keep it, and `construct` does not.
    pub context: Option<Map>,
}

impl Draft {
    pub fn new(type_name: Name, properties: Map, body: Body) -> Self {
        Self { type_name, properties, body, context: None }
    }

    /// Bytes that no type has recognised.
    pub fn untyped(bytes: bytes::Bytes) -> Self {
        let body = Body::new(Document::stored(Format::Bytes, bytes));
        Self::new("".into(), Map::default(), body)
    }
}

/// Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Message(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    id: MessageId,
    application: Name,
    draft: Draft,
    caller: Option<CallerId>,
    /// What a send port's `encode` has made of the body, and what that adds to a file's name.
    encoded: Option<(Document, String)>,
}

/// Where the reply to a two-way message goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallerId(pub u128);

impl Message {
    pub fn new(id: MessageId, application: Name, draft: Draft) -> Self {
        Self::with_caller(id, application, draft, None)
    }

    pub fn with_caller(
        id: MessageId,
        application: Name,
        draft: Draft,
        caller: Option<CallerId>,
    ) -> Self {
        Self(Arc::new(Shared { id, application, draft, caller, encoded: None }))
    }

    /// The same message, whose transport is to carry these bytes in the place of its body.
    #[must_use]
    pub fn encoded(&self, bytes: bytes::Bytes, suffix: String) -> Self {
        let Shared { id, application, draft, caller, .. } = &*self.0;
        let (application, draft) = (application.clone(), draft.clone());
        let encoded = Some((Document::stored(Format::Bytes, bytes), suffix));
        Self(Arc::new(Shared { id: *id, application, draft, caller: *caller, encoded }))
    }

    /// What a transport carries.
    pub fn document_to_send(&self) -> Result<Document, EvalError> {
        self.0.encoded.as_ref().map_or_else(|| self.body().document(), |it| Ok(it.0.clone()))
    }

    /// For that, where a port gives no name.
    pub fn default_file_name(&self) -> String {
        let suffix = self.0.encoded.as_ref().map_or("", |it| &it.1);
        format!("{}.{}{suffix}", self.id(), self.body().format().extension())
    }

    /// A message with the same id and caller but other content, such as a port's map makes.
    #[must_use]
    pub fn recast(&self, draft: Draft) -> Self {
        Self::with_caller(self.id(), self.application().clone(), draft, self.caller())
    }

    pub fn caller(&self) -> Option<CallerId> {
        self.0.caller
    }

    pub fn draft(&self) -> &Draft {
        &self.0.draft
    }

    pub fn id(&self) -> MessageId {
        self.0.id
    }

    pub fn application(&self) -> &Name {
        &self.0.application
    }

    pub fn type_name(&self) -> &Name {
        &self.0.draft.type_name
    }

    pub fn properties(&self) -> &Map {
        &self.0.draft.properties
    }

    pub fn context(&self) -> Option<&Map> {
        self.0.draft.context.as_ref()
    }

    pub fn body(&self) -> &Body {
        &self.0.draft.body
    }
}
