//! XSLT maps.

use jiff::Timestamp;
use ulid::Ulid;

use crate::document::{DocumentError, WriteError};
use crate::expression::Nested;
use crate::xslt::{Input, Sources};
use crate::{
    Application, Body, Document, Fault, Format, Limits, Map, MessageId, Name, Scope, Structure,
    Template, Value, XsltMap, allowance,
};

impl Application {
    /// `source` is a message, or a list of them. `with` is the step's, and overrides the map's own. It
    /// blocks for up to [`Limits::xslt_time`], so no allowance is enough for it.
    pub(super) fn transform(
        &self,
        (map, xslt): (&Name, &XsltMap),
        source: &Value,
        with: &[(Name, Template)],
        scope: &dyn Scope,
        limits: &Limits,
    ) -> Result<Body, Fault> {
        let fault = |error: WriteError| error.into_fault(format_args!("apply the map {map}"));
        allowance::give_up().map_err(|it| fault(DocumentError::from(it).into()))?;
        let mut map_scope = Nested::new(scope, &self.settings);
        map_scope.variables.insert("source".into(), source.clone());
        let defaults = xslt.with.iter().filter(|(name, _)| with.iter().all(|it| it.0 != *name));
        let defaults = defaults.map(|it| (it, &map_scope as &dyn Scope));
        let parameter = |((name, template), scope): (&(Name, Template), &dyn Scope)| {
            let value = template.evaluate(scope, limits).map_err(|error| {
                Fault::expression(format!(
                    "cannot apply the map {map}: its parameter {name}: {error}"
                ))
            })?;
            Ok((name.clone(), value))
        };
        let parameters = defaults.chain(with.iter().map(|it| (it, scope))).map(parameter);
        let parameters = &parameters.collect::<Result<Map, Fault>>()?;
        let (now, seed) = (scope.now().unwrap_or_default(), scope.random().unwrap_or_default());
        let format = match &self.maps[map] {
            only if only.other_types.is_empty() => self.types[&only.type_name].format.clone(),
            _ => Format::Xml,
        };
        let run = || {
            let documents: Vec<_> = match source {
                Value::List(parts) => parts.iter().map(xml_of).collect::<Result<_, _>>()?,
                only => vec![xml_of(only)?],
            };
            let trees: Vec<_> = documents.iter().map(Document::xml).collect::<Result<_, _>>()?;
            let sources = match source {
                Value::List(_) => Sources::Several(trees),
                _ => Sources::One(trees[0]),
            };
            let output = xslt.stylesheet.apply(&Input { sources, parameters, now, seed }, limits);
            let output = output.map_err(WriteError::Document)?;
            Document::from_output(format, &output, limits)?.without_formulas(limits)
        };
        run().map(Body::new).map_err(fault)
    }
}

/// An id with the current time in it. A map takes `now()` from its source's id, and uses this if the
/// source has none yet.
pub(super) fn present_id(limits: &Limits) -> MessageId {
    let now = limits.clock.map_or(Timestamp::UNIX_EPOCH, |clock| (clock.now)());
    MessageId(Ulid::from_parts(now.as_millisecond() as u64, now.as_nanosecond() as u128).0)
}

fn xml_of(source: &Value) -> Result<Document, WriteError> {
    let message = source.as_message().ok_or_else(|| source.mismatch("a message"))?;
    match message.body().format() {
        format if format.structure() == Structure::Tree => Ok(message.body().document()?),
        other => Err(WriteError::Document(format!(
            "XSLT reads XML, and {} is {other}; first `construct` an XML type from it",
            message.type_name()
        ))),
    }
}
