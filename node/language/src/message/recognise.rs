//! Which one of a port's types a document is of.

use std::collections::HashMap;

use super::Refusal;
use crate::document::{FORMATS, FormatInfo, excerpt};
use crate::{
    Application, Bindings, Body, Document, DocumentError, EvalError, Expression, Format, Limits,
    MessageType, Payload,
};

/// Why a type does not recognise a document. It is put into words only if no other type does.
#[derive(Debug, thiserror::Error)]
pub(super) enum Mismatch<'a> {
    #[error("the document is not {0}")]
    Format(&'a Format),
    #[error(transparent)]
    Unreadable(DocumentError),
    #[error("the root is {found}, not {wanted}")]
    Root { found: String, wanted: &'a str },
    #[error("the root's namespace is {found:?}, not {wanted:?}")]
    Namespace { found: String, wanted: &'a str },
    #[error("the root is in no namespace, not in {wanted:?}")]
    NoNamespace { wanted: &'a str },
    #[error("`{}` is false", .0.source())]
    When(&'a Expression),
    #[error(transparent)]
    Error(#[from] EvalError),
}

impl MessageType {
    /// Checks `format`, `root` and `namespace`.
    pub(super) fn check_root(&self, body: &Body) -> Result<(), Mismatch<'_>> {
        if *body.format() != self.format {
            return Err(Mismatch::Format(&self.format));
        }
        if self.root.is_none() && self.namespace.is_none() {
            return Ok(());
        }
        let document = body.document()?;
        let xml = document.xml()?;
        let (name, namespace) = (xml.local_name(0), xml.namespace(0));
        match (self.root.as_deref(), self.namespace.as_deref()) {
            (Some(wanted), _) if wanted != name => {
                Err(Mismatch::Root { found: excerpt(name).into(), wanted })
            }
            (_, Some(wanted)) if wanted != namespace.unwrap_or_default() => Err(match namespace {
                Some(found) => Mismatch::Namespace { found: excerpt(found).into(), wanted },
                None => Mismatch::NoNamespace { wanted },
            }),
            _ => Ok(()),
        }
    }

    /// Whether nearly any bytes are a message of this type.
    fn takes_anything(&self) -> bool {
        self.when.is_none() && self.format.codec().accepts_anything()
    }
}

impl Application {
    /// Formats are tried from the strictest to the loosest, since XML is also text, and text is
    /// also bytes. Within the first that has any, exactly one type must recognise the document.
    pub(super) fn recognise<'a>(
        &self,
        types: &[&'a MessageType],
        payload: &Payload,
        limits: &Limits,
    ) -> Result<(&'a MessageType, Body), Refusal> {
        let bytes = &payload.bytes;
        let (mut readings, mut mismatches) = (HashMap::new(), Vec::new());
        let formats = formats_to_try(types, bytes);
        for &format in &formats {
            // A damaged invoice must be refused, and not pass for a line of text.
            let is_damaged = mismatches.iter().any(|(tried, why): &(&MessageType, _)| {
                matches!(why, Mismatch::Unreadable(_)) && tried.format.codec().claims(bytes)
            });
            let mut recognised = Vec::new();
            for &candidate in types.iter().filter(|it| it.format.name() == format) {
                let read = || Document::received(candidate.format.clone(), payload, limits);
                match readings.entry(&candidate.format).or_insert_with(|| read().map(Body::new)) {
                    _ if is_damaged && candidate.takes_anything() => {}
                    Ok(body) => match self.test(candidate, body, limits) {
                        Ok(()) => recognised.push((candidate, body.clone())),
                        Err(mismatch) => mismatches.push((candidate, mismatch)),
                    },
                    Err(error) => {
                        mismatches.push((candidate, Mismatch::Unreadable(error.clone())));
                    }
                }
            }
            match &recognised[..] {
                [] => {}
                [(found, body)] => {
                    let Some((rival, error)) = failed_test(&mismatches) else {
                        return Ok((found, body.clone()));
                    };
                    let message = format!(
                        "{} recognises the document, but the `when` of {} failed: {error}",
                        found.name, rival.name
                    );
                    return Err(Refusal::of(body, "Ambiguous", &message));
                }
                [(_, body), ..] => {
                    let names: Vec<_> = recognised.iter().map(|(found, _)| &*found.name).collect();
                    let message = format!(
                        "more than one message type recognises the document ({}); tell them apart \
                         with `root`, `namespace`, `columns` or `when`, or give the port a `type`",
                        names.join(", ")
                    );
                    return Err(Refusal::of(body, "Ambiguous", &message));
                }
            }
        }

        let untried = types.iter().filter(|it| !formats.contains(&it.format.name()));
        mismatches.extend(untried.map(|it| (*it, Mismatch::Format(&it.format))));
        let reasons = mismatches.iter().map(|(tried, why)| format!("{}: {why}", tried.name));
        let reasons = reasons.collect::<Vec<_>>().join("; ");
        let message = format!("no message type recognises the document ({reasons})");
        let rivals = readings.keys().filter(|it| it.structure().has_parts() && !it.has_signature());
        let rivals = rivals.count();
        // Of several kinds of set, the one that was meant has got furthest.
        let furthest = |it: &&Result<Body, DocumentError>| {
            it.as_ref().map_or_else(DocumentError::position, |_| Some((u32::MAX, 0)))
        };
        let first = &mismatches[0].0.format;
        let kinds = mismatches
            .iter()
            .rev()
            .filter(|it| it.0.format.name() == first.name() && first.edi().is_some());
        let reading = kinds.filter_map(|it| readings.get(&it.0.format)).max_by_key(furthest);
        Err(match reading.unwrap_or(&readings[first]) {
            Ok(body) => Refusal::of(body, "Unrecognised", &message),
            // Several types could not read it, so the error lists them all.
            Err(error) if rivals > 1 && FormatInfo::sniff(bytes).is_none() => {
                Refusal { code: "Unrecognised", message, position: error.position() }
            }
            Err(error) => Refusal::at("Malformed", error),
        })
    }

    /// Checks `format`, `root`, `namespace` and `when`.
    pub(super) fn test<'a>(
        &self,
        message_type: &'a MessageType,
        body: &Body,
        limits: &Limits,
    ) -> Result<(), Mismatch<'a>> {
        message_type.check_root(body)?;
        self.test_when(message_type, body, limits)
    }

    pub(super) fn test_when<'a>(
        &self,
        message_type: &'a MessageType,
        body: &Body,
        limits: &Limits,
    ) -> Result<(), Mismatch<'a>> {
        match &message_type.when {
            Some(when) if !when.test(&Bindings(&self.body_variables(body)?), limits)? => {
                Err(Mismatch::When(when))
            }
            _ => Ok(()),
        }
    }
}

/// A type that may be the right one, since its `when` could not be evaluated.
fn failed_test<'m>(
    mismatches: &'m [(&MessageType, Mismatch<'_>)],
) -> Option<(&'m MessageType, &'m EvalError)> {
    mismatches.iter().find_map(|(tried, why)| match why {
        Mismatch::Error(error) if !error.is_no_match() => Some((*tried, error)),
        _ => None,
    })
}

/// The format whose signature the document has, and then those that have no signature. If the types
/// have none of these, one of theirs is tried anyway: JSON may be a bare string or number, and any
/// other format's error says what is wrong.
fn formats_to_try(types: &[&MessageType], bytes: &[u8]) -> Vec<&'static str> {
    let is_allowed = |name: &&str| types.iter().any(|it| it.format.name() == *name);
    let unsigned = FORMATS.iter().copied().filter(|it| it.signatures.is_empty());
    let likely = FormatInfo::sniff(bytes).into_iter().chain(unsigned);
    let mut formats: Vec<_> = likely.map(|it| it.name).filter(is_allowed).collect();
    if formats.is_empty() {
        formats.extend([Format::Json.name(), types[0].format.name()].into_iter().find(is_allowed));
    }
    formats
}
