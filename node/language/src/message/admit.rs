//! Admission: bytes from outside become a message of exactly one type, or are refused.

use bytes::Bytes;

use super::Refusal;
use crate::document::excerpt;
use crate::{
    Application, Batch, Bindings, Body, CONTEXT_FIELDS, Document, DocumentError, Draft, Limits,
    Map, Message, MessageId, MessageType, Name, Payload, ReceivePort, Value,
};

/// What a receive port makes of a document.
#[derive(Clone, Debug)]
pub struct Admitted {
    pub draft: Draft,
    /// As it was before the port's map, if there is one.
    pub original: Option<Draft>,
    /// What is published in its place, if the port has a `split`.
    pub batch: Option<Batch>,
}

impl From<Draft> for Admitted {
    fn from(draft: Draft) -> Self {
        Self { draft, original: None, batch: None }
    }
}

impl Draft {
    /// With the properties that say where it came in.
    #[must_use]
    pub fn arrived(mut self, port: &Name, file: Option<&Name>) -> Self {
        self.properties.insert("Port".into(), port.clone().into());
        if let Some(file) = file {
            self.properties.insert("FileName".into(), file.clone().into());
        }
        self
    }
}

impl Application {
    /// Decodes, recognises, validates, promotes, maps and splits what arrived at `port`, from a
    /// `file` if from any.
    pub fn admit(
        &self,
        port: &ReceivePort,
        bytes: Bytes,
        file: Option<&Name>,
        limits: &Limits,
    ) -> Result<Admitted, Refusal> {
        self.admit_payload(port, &bytes.into(), file, limits)
    }

    /// The same, for bytes whose sender may have named their encoding.
    pub fn admit_payload(
        &self,
        port: &ReceivePort,
        payload: &Payload,
        file: Option<&Name>,
        limits: &Limits,
    ) -> Result<Admitted, Refusal> {
        let draft = self.admit_payload_as(&port.types, payload, limits)?.arrived(&port.name, file);
        self.map_and_split(port, draft, limits)
    }

    pub(super) fn map_and_split(
        &self,
        port: &ReceivePort,
        draft: Draft,
        limits: &Limits,
    ) -> Result<Admitted, Refusal> {
        let mut admitted = Admitted::from(draft.clone());
        if !port.maps.is_empty() {
            let source = Message::new(MessageId(0), self.name.clone(), draft.clone());
            let mapped = self.map_at_port(&port.maps, &source, limits);
            let mapped =
                mapped.map_err(|it| Refusal::of(&draft.body, "InvalidMessage", &it.message))?;
            admitted.draft = mapped.draft().clone();
            admitted.original = Some(draft);
        }
        if let Some(split) = &port.split {
            let batch = self.split(split, &admitted.draft.body, limits)?;
            self.check_items(&batch, admitted.draft.context.as_ref(), limits)?;
            admitted.batch = Some(batch);
        }
        Ok(admitted)
    }

    /// The value of the port's `id` for a request, if it has one.
    pub fn request_key(
        &self,
        port: &ReceivePort,
        payload: &Payload,
        limits: &Limits,
    ) -> Result<Option<Name>, Refusal> {
        let Some(id) = &port.id else { return Ok(None) };
        let is_of_context = |field: &Name| CONTEXT_FIELDS.contains(&&**field);
        let needs_body = id.reads().iter().any(|read| match &*read.variable {
            "message" => !read.path.first().is_some_and(is_of_context),
            other => other == "body",
        });
        let draft = match needs_body {
            true => self.admit_payload_as(&port.types, payload, limits)?,
            false => Draft { context: payload.context.clone(), ..Draft::untyped(Bytes::new()) },
        };
        let message = Message::new(MessageId(0), self.name.clone(), draft);
        let body = message.body().value().unwrap_or(Value::Null);
        let [message, settings] = self.message_variables(&message);
        let value = id.evaluate(&Bindings(&[message, settings, ("body", body)]), limits);
        let key = value.and_then(|it| it.single()).and_then(|value| match value {
            Value::Null => Ok("".into()),
            value => value.to_text(),
        });
        let why = match key {
            Ok(key) if !key.trim().is_empty() => return Ok(Some(key)),
            Ok(_) => "it is empty".into(),
            Err(error) => error.to_string(),
        };
        let message = format!("the request has no value for the port's `id`: {why}");
        Err(Refusal::new("InvalidMessage", message))
    }

    /// Admits `bytes` as the one of `types` that recognises them.
    pub fn admit_as(
        &self,
        types: &[Name],
        bytes: Bytes,
        limits: &Limits,
    ) -> Result<Draft, Refusal> {
        self.admit_payload_as(types, &bytes.into(), limits)
    }

    /// The same, for bytes whose sender may have named their encoding.
    pub fn admit_payload_as(
        &self,
        types: &[Name],
        payload: &Payload,
        limits: &Limits,
    ) -> Result<Draft, Refusal> {
        Document::check_size(&payload.bytes, limits)
            .map_err(|error| Refusal::at("TooLarge", &error))?;
        let (message_type, body) = self.recognise(&self.types_named(types)?, payload, limits)?;
        message_type.validate(&body).map_err(|error| Refusal::at("InvalidMessage", &error))?;
        let document = body.held().filter(|it| it.format().edi().is_some());
        if document.as_ref().is_some_and(Document::has_several_sets) {
            let message = "the interchange holds several sets, and only a one-way receive port takes those apart";
            return Err(Refusal::new("InvalidMessage", message));
        }
        let mut properties: Map = document.map(|it| it.envelope_properties()).unwrap_or_default();
        self.promote(message_type, (&body, payload.context.as_ref()), &mut properties, limits)
            .map_err(|message| Refusal::of(&body, "InvalidMessage", &message))?;
        let context = payload.context.clone();
        Ok(Draft { type_name: message_type.name.clone(), properties, body, context })
    }

    /// A payload's bytes, converted so that any of `types` decodes them correctly without the
    /// label.
    pub fn unlabelled(&self, types: &[Name], payload: &Payload) -> Bytes {
        let types = types.iter().filter_map(|name| self.types.get(name));
        payload.bytes_for_any(types.map(|it| &it.format))
    }

    /// At least one type.
    pub(super) fn types_named(&self, names: &[Name]) -> Result<Vec<&MessageType>, Refusal> {
        let refuse = |message: String| Refusal::new("Unrecognised", message);
        if names.is_empty() {
            return Err(refuse(format!("{} has no message type to recognise", self.name)));
        }
        let unknown = |name| refuse(format!("{} has no message type {}", self.name, excerpt(name)));
        names.iter().map(|name| self.types.get(name).ok_or_else(|| unknown(name))).collect()
    }
}

impl MessageType {
    /// Checks a body against its `schema`.
    pub(super) fn validate(&self, body: &Body) -> Result<(), DocumentError> {
        let Some(schema) = &self.schema else { return Ok(()) };
        let document = body.document().map_err(|error| DocumentError::new(error.to_string()))?;
        schema.validate(&document, self.shape.as_ref())
    }
}
