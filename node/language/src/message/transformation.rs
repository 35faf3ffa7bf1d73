//! XSLT maps. They may take long, so each use of one is work that can be handed to another thread.

use std::sync::Arc;

use jiff::Timestamp;
use ulid::Ulid;

use crate::document::WriteError;
use crate::expression::Nested;
use crate::xslt::{Input, Sources};
use crate::{
    Application, Body, Document, Fault, Format, Limits, Map, MessageId, Name, Scope, Structure,
    Stylesheet, Template, Value, XsltMap,
};

/// One use of an XSLT map.
#[derive(Clone, Debug)]
pub struct Transformation {
    map: Name,
    stylesheet: Arc<Stylesheet>,
    format: Format,
    /// A message, or a list of them.
    source: Value,
    parameters: Map,
    /// The parameters with `now()` and `uuid()` held constant, for comparing two transformations.
    steady_parameters: Map,
    now: Timestamp,
    seed: u128,
}

/// Two are equal if they give the same result, apart from time and randomness. A step makes one to
/// have its map run and another to look up the result, and the clock moves on between the two.
impl PartialEq for Transformation {
    fn eq(&self, other: &Self) -> bool {
        (&self.map, &self.source, &self.steady_parameters)
            == (&other.map, &other.source, &other.steady_parameters)
    }
}

impl Application {
    /// `with` is the step's, and overrides the map's own.
    pub(super) fn prepare_xslt(
        &self,
        (map, xslt): (&Name, &XsltMap),
        source: Value,
        with: &[(Name, Template)],
        scope: &dyn Scope,
        limits: &Limits,
    ) -> Result<Transformation, Fault> {
        let evaluate = |scope: &dyn Scope| {
            let mut map_scope = Nested::new(scope, &self.settings);
            map_scope.variables.insert("source".into(), source.clone());
            let defaults = xslt.with.iter().filter(|(name, _)| with.iter().all(|it| it.0 != *name));
            let all = defaults
                .map(|it| (it, &map_scope as &dyn Scope))
                .chain(with.iter().map(|it| (it, scope)));
            all.map(|((name, template), scope)| {
                let value = template.evaluate(scope, limits).map_err(|error| {
                    Fault::expression(format!(
                        "cannot apply the map {map}: its parameter {name}: {error}"
                    ))
                })?;
                Ok((name.clone(), value))
            })
            .collect::<Result<Map, Fault>>()
        };
        let parameters = evaluate(scope)?;
        let is_steady = xslt.with.iter().chain(with).all(|(_, template)| template.is_pure());
        Ok(Transformation {
            map: map.clone(),
            stylesheet: xslt.stylesheet.clone(),
            format: match &self.maps[map] {
                only if only.other_types.is_empty() => self.types[&only.type_name].format.clone(),
                _ => Format::Xml,
            },
            steady_parameters: if is_steady {
                parameters.clone()
            } else {
                evaluate(&Steady(scope)).unwrap_or_default()
            },
            parameters,
            now: scope.now().unwrap_or_default(),
            seed: scope.random().unwrap_or_default(),
            source,
        })
    }
}

/// An id with the current time in it. A map takes `now()` from its source's id, and uses this if the
/// source has none yet.
pub(super) fn present_id(limits: &Limits) -> MessageId {
    let now = limits.clock.map_or(Timestamp::UNIX_EPOCH, |clock| (clock.now)());
    MessageId(Ulid::from_parts(now.as_millisecond() as u64, now.as_nanosecond() as u128).0)
}

/// A scope in which `now()` and `uuid()` are constants.
struct Steady<'a>(&'a dyn Scope);

impl Scope for Steady<'_> {
    fn variable(&self, name: &str) -> Option<Value> {
        self.0.variable(name)
    }

    fn now(&self) -> Option<Timestamp> {
        Some(Timestamp::UNIX_EPOCH)
    }

    fn random(&self) -> Option<u128> {
        Some(0)
    }
}

impl Transformation {
    /// It blocks for up to [`Limits::xslt_time`].
    pub fn run(&self, limits: &Limits) -> Result<Body, Fault> {
        self.body(limits)
            .map_err(|error| error.into_fault(format_args!("apply the map {}", self.map)))
    }

    fn body(&self, limits: &Limits) -> Result<Body, WriteError> {
        let documents: Vec<_> = match &self.source {
            Value::List(parts) => parts.iter().map(xml_of).collect::<Result<_, _>>()?,
            only => vec![xml_of(only)?],
        };
        let sources = match &self.source {
            Value::List(_) => {
                Sources::Several(documents.iter().map(Document::xml).collect::<Result<_, _>>()?)
            }
            _ => Sources::One(documents[0].xml()?),
        };
        let input = Input { sources, parameters: &self.parameters, now: self.now, seed: self.seed };
        let output = self.stylesheet.apply(&input, limits).map_err(WriteError::Document)?;
        let document = Document::from_output(self.format.clone(), &output, limits)?;
        document.without_formulas(limits).map(Body::new)
    }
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
