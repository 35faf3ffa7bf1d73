//! Batches in a step: one is split into messages, or assembled from them.

use std::sync::Arc;

use super::properties::copied;
use crate::document::WriteError;
use crate::{Application, Draft, Fault, Format, Limits, List, Split, Structure, Value};

impl Application {
    /// The items of a batch, as a port would publish them. One bad item fails them all.
    pub(super) fn split_in_step(
        &self,
        split: &Arc<Split>,
        source: &Value,
        limits: &Limits,
    ) -> Result<Vec<Draft>, Fault> {
        let whole = source.as_message().ok_or_else(|| source.mismatch("a message"))?;
        let whole = whole.recast(Draft::new(
            whole.type_name().clone(),
            copied(whole.properties()),
            whole.body().clone(),
        ));
        let batch = self
            .split(split, whole.body(), limits)
            .map_err(|it| Fault::invalid_message(it.message))?;
        let item = |index| {
            self.item(&whole, &batch, index, limits).map_err(|it| {
                Fault::invalid_message(it.reason.trim_start_matches("InvalidMessage: "))
            })
        };
        (0..batch.size()).map(item).collect()
    }
}

/// Flat files of the batch's own layout, one after another. `None` for any other messages.
pub(super) fn joined_records(
    messages: &List,
    format: &Format,
) -> Result<Option<Vec<u8>>, WriteError> {
    let mut file = Vec::new();
    for message in messages.iter() {
        match message.as_message().map(|it| it.body()) {
            Some(body) if matches!(format, Format::Flat(_)) && body.format() == format => {
                file.extend(body.document()?.bytes())
            }
            _ => return Ok(None),
        }
    }
    Ok(Some(file).filter(|it| !it.is_empty()))
}

/// The content of a batch in `format` that holds these messages.
pub(super) fn assembled(messages: &List, format: &Format) -> Result<Value, WriteError> {
    let bodies = messages
        .iter()
        .map(|it| it.as_message().map(|it| it.body()).ok_or_else(|| it.mismatch("a message")));
    let bodies = bodies.collect::<Result<Vec<_>, _>>()?;
    Ok(match (format.structure(), format) {
        (Structure::Values, Format::Csv(_)) => {
            let mut rows = Vec::new();
            for body in bodies {
                match body.content()? {
                    Value::List(several) => rows.extend(several.iter().cloned()),
                    row => rows.push(row),
                }
            }
            List::from_iter(rows).into()
        }
        (Structure::Text | Structure::Bytes, _) => {
            let mut text = Vec::new();
            for body in bodies {
                text.extend(body.document()?.plain_utf8()?);
                text.extend(text.last().filter(|it| **it != b'\n').map(|_| b'\n'));
            }
            Value::Bytes(text.into()).to_text()?.into()
        }
        _ => messages.clone().into(),
    })
}
