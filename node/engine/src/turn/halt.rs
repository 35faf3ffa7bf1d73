//! Why a step is not done.

use fermata_language::{
    Application, Body, Document, EvalError, Fault, Format, Limits, Map, StepId, Value,
};

use crate::model::{Millis, records};

/// `Ok` once a step, or a list of steps, is done.
pub(crate) type Flow = Result<(), Halt>;

pub(crate) enum Halt {
    Wait,
    /// The turn has run for long enough.
    Yield,
    /// A fault that the nearest matching scope may catch.
    Fault(Box<Raised>),
    /// A fault that no scope may catch, and that suspends the instance.
    Suspend(Box<Raised>),
    Return(Value),
    Terminate(String),
}

pub(crate) struct Raised {
    pub(crate) fault: Fault,
    /// The step that raised the fault.
    pub(crate) step: Option<StepId>,
    /// What a handler sees beside its type and message, such as `status`.
    pub(crate) details: Map,
    /// When a scope that retries this fault should do so.
    pub(crate) retry_at: Option<Millis>,
    /// How a delivery has failed, if one has.
    pub(crate) failure_kind: Option<String>,
}

impl Raised {
    pub(crate) fn new(fault: Fault) -> Box<Self> {
        Box::new(Self {
            fault,
            step: None,
            details: Map::default(),
            retry_at: None,
            failure_kind: None,
        })
    }

    /// The inverse of [`Self::value`], but for the step.
    pub(crate) fn from_value(value: &Value) -> Box<Self> {
        let mut details = if let Value::Map(map) = value { map.clone() } else { Map::default() };
        let mut take =
            |name| details.remove(name).and_then(|it| it.to_text().ok()).unwrap_or_default();
        let (fault, _step) =
            (Fault { kind: take("type"), message: take("message").to_string() }, take("step"));
        Box::new(Self { details, ..*Self::new(fault) })
    }

    /// The fault as the value of a handler's variable.
    pub(crate) fn value(&self, application: &Application) -> Value {
        let step =
            self.step.map_or(Value::Null, |step| application.step(step).label.clone().into());
        let own = [
            ("type", self.fault.kind.clone().into()),
            ("message", self.fault.message.as_str().into()),
            ("step", step),
        ];
        let details = self.details.iter().map(|(name, value)| (name.clone(), value.clone()));
        let own = own.into_iter().map(|(name, value)| (name.into(), value));
        Value::Map(own.chain(details).collect())
    }
}

impl Halt {
    pub(crate) fn suspend(fault: Fault) -> Self {
        Self::Suspend(Raised::new(fault))
    }
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(Raised::new(fault))
    }
}

impl From<EvalError> for Halt {
    fn from(error: EvalError) -> Self {
        Fault::from(error).into()
    }
}

impl From<records::Failure> for Halt {
    fn from(failure: records::Failure) -> Self {
        let mut raised = Raised::new(Fault::new(&failure.r#type, failure.message));
        let status = failure.status.map(|status| ("status".into(), Value::Int(status.into())));
        let body = failure.body.map(|body| ("body".into(), body.into()));
        let details = failure.details.iter().map(|it| (it.name.as_str().into(), it.value()));
        raised.details = status.into_iter().chain(body).chain(details).collect();
        raised.failure_kind = failure.kind;
        Self::Fault(raised)
    }
}

impl records::failure::Detail {
    /// XML that has been cut short, or had a secret hidden in its markup, stays text.
    fn value(&self) -> Value {
        let read =
            || Document::read(Format::Xml, self.text.clone().into(), &Limits::default()).ok();
        let element = self.is_xml().then(read).flatten().and_then(|it| Body::new(it).value().ok());
        element.unwrap_or_else(|| self.text.as_str().into())
    }
}
