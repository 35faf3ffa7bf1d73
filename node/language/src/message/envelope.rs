//! Addresses a set of X12 or EDIFACT by a send port's `envelope`.

use std::collections::HashMap;

use crate::document::edi::envelope::Address;
use crate::document::edi::header::Party;
use crate::{Application, Body, Draft, Envelope, Limits, Message, Secrets};

impl Application {
    /// The message with its set in an interchange whose control numbers are yet to be set.
    pub fn address(
        &self,
        envelope: &Envelope,
        message: &Message,
        limits: &Limits,
    ) -> Result<Message, String> {
        let format = message.body().format();
        let codec = format.edi().ok_or_else(|| {
            format!("the port has an `envelope`, and {} is {format}; give the port a `map` to X12 or EDIFACT", message.type_name())
        })?;
        let texts = self.render(message, &mut Secrets::new(&|_| None), limits, |renderer| {
            let texts = envelope.texts.iter().map(|(key, it)| {
                Ok((
                    *key,
                    renderer.text(it).map_err(|why| format!("the envelope's `{key}`: {why}"))?,
                ))
            });
            texts.collect::<Result<HashMap<_, _>, String>>()
        })?;
        let text = |key: &str| texts.get(key).map_or("", |it| it.trim());
        let address = Address {
            parties: [("sender", "sender_qualifier"), ("receiver", "receiver_qualifier")]
                .map(|it| Party { id: text(it.0), qualifier: text(it.1) }),
            group_parties: ["group_sender", "group_receiver"].map(text),
            group: text("group"),
            version: text("version"),
            syntax: text("syntax"),
            application: text("reference"),
            is_test: envelope.is_test,
            asks_receipt: envelope.asks_receipt,
            has_line_breaks: envelope.has_line_breaks,
        };
        let separators = codec.options.separators.with(&envelope.separators)?;
        let document = message.body().document().map_err(|error| error.to_string())?;
        let addressed = codec
            .address(&document, &address, separators)
            .map_err(|why| format!("cannot put it in an envelope: {why}"))?;
        Ok(message.recast(Draft { body: Body::new(addressed), ..message.draft().clone() }))
    }
}
