//! Documents that have come through no port, for `fermata map`, `parse` and `write`.

use bytes::Bytes;

use super::transformation::present_id;
use crate::document::{looks_like, xml_limits};
use crate::{
    Application, Body, Document, Draft, Format, Limits, Map, Message, MessageId, MessageType, Name,
    Structure, Template, Value, did_you_mean,
};

/// What a map has made.
pub struct Trial {
    pub document: Document,
    /// Why a node would refuse it as a message of the map's type.
    pub objection: Option<String>,
}

impl Application {
    /// A document as a message of `type_name`. With none, it is of the type that recognises it, or
    /// else just XML or JSON.
    pub fn trial_source(
        &self,
        bytes: Bytes,
        type_name: Option<&str>,
        limits: &Limits,
    ) -> Result<Message, String> {
        let types =
            type_name.map_or_else(|| self.types.keys().cloned().collect(), |it| vec![it.into()]);
        let draft = match self.admit_as(&types, bytes.clone(), limits) {
            Ok(draft) => draft,
            Err(_) if let (None, Some(format)) = (type_name, looks_like(&bytes)) => {
                let type_name = if format == Format::Xml { "the XML" } else { "the file" }.into();
                let document =
                    Document::read(format, bytes, limits).map_err(|it| it.to_string())?;
                Draft::new(type_name, Map::default(), Body::new(document))
            }
            Err(refusal) => return Err(refusal.to_string()),
        };
        Ok(Message::new(MessageId(0), self.name.clone(), draft))
    }

    /// A flat file or EDI as a message of `type_name` would have it, however many sets it holds.
    pub fn read_document(
        &self,
        type_name: &str,
        bytes: Bytes,
        limits: &Limits,
    ) -> Result<Document, String> {
        let message_type = self.tree_type(type_name)?;
        let document = Document::read(message_type.format.clone(), bytes, limits)
            .map_err(|it| it.to_string())?;
        message_type
            .validate(&Body::new(document.clone()))
            .map(|()| document)
            .map_err(|it| it.to_string())
    }

    /// The document of `type_name` that some XML stands for.
    pub fn write_document(
        &self,
        type_name: &str,
        xml: Bytes,
        limits: &Limits,
    ) -> Result<Document, String> {
        let message_type = self.tree_type(type_name)?;
        let xml =
            Document::read(Format::Xml, xml, &xml_limits(limits)).map_err(|it| it.to_string())?;
        let document =
            Document::from_xml(&message_type.format, &xml, limits).map_err(|it| it.to_string())?;
        message_type
            .validate(&Body::new(document.clone()))
            .map(|()| document)
            .map_err(|it| it.message().into())
    }

    fn tree_type(&self, name: &str) -> Result<&MessageType, String> {
        let found = self.types.get(name);
        match found.ok_or_else(|| {
            lacks(&self.name, "message type", name, self.types.keys().map(|it| &**it))
        })? {
            found if found.format.structure() == Structure::Tree => Ok(found),
            other => Err(format!(
                "{name} is {}, and only flat files, X12 and EDIFACT are read as XML",
                other.format
            )),
        }
    }

    /// What a map makes, for each of its types. `with` gives text to the parameters of an XSLT map.
    pub fn try_map(
        &self,
        map: &str,
        sources: Vec<Message>,
        with: &[(String, String)],
        limits: &Limits,
    ) -> Result<Vec<Trial>, String> {
        let Some((name, definition)) = self.maps.get_key_value(map) else {
            return Err(lacks(&self.name, "map", map, self.maps.keys().map(|it| &**it)));
        };
        let known =
            Vec::from_iter(self.stylesheet(name).into_iter().flat_map(|it| it.parameters()));
        if let Some((unknown, _)) = with.iter().find(|it| !known.contains(&&*it.0)) {
            return Err(lacks(&format!("the map {map}"), "parameter", unknown, known.into_iter()));
        }
        let with = with.iter().map(|(name, text)| {
            (Name::from(&**name), Template::Constant(Value::from(text.clone())))
        });
        let source = match &sources[..] {
            [only] => only.clone().into(),
            _ => Value::List(sources.iter().cloned().map(Value::from).collect()),
        };
        let bodies =
            self.apply_map(name, source, &Vec::from_iter(with), present_id(limits), limits);
        let trial = |(body, type_name): (Body, &Name)| {
            let draft =
                self.draft(&self.types[type_name], body.clone(), Map::default(), None, limits);
            let document = draft
                .as_ref()
                .map_or(&body, |it| &it.body)
                .document()
                .map_err(|error| error.to_string())?;
            Ok(Trial { document, objection: draft.err().map(|fault| fault.message) })
        };
        bodies.map_err(|it| it.message)?.into_iter().zip(definition.types()).map(trial).collect()
    }
}

fn lacks<'a>(owner: &str, what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let hint = did_you_mean(name, known).map(|near| format!("; did you mean {near}?"));
    format!("{owner} has no {what} {name}{}", hint.unwrap_or_default())
}
