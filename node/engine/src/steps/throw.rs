//! The `throw` step.

use fermata_language::{Fault, Map, Throw, Value};

use super::delay;
use crate::instance::history;
use crate::turn::{Flow, Halt, Raised, Turn};

pub(super) fn run(turn: &mut Turn<'_>, throw: &Throw) -> Flow {
    let (kind, mut details) = match turn.evaluate(&throw.fault)? {
        Value::Map(mut caught) => (caught.remove("type").unwrap_or(Value::Null), caught),
        kind => (kind.single()?, Map::default()),
    };
    let (Value::String(kind) | Value::Text(kind, _)) = kind else {
        let why =
            format!("`throw` takes a fault's type or a caught fault, not {}", kind.preview(60));
        return Err(Fault::expression(why).into());
    };
    let message = match (&throw.message, details.remove("message")) {
        (Some(own), _) => turn.text(own)?,
        (None, Some(caught)) => history::cut(caught.to_text()?.to_string()),
        (None, None) => String::new(),
    };
    if let Some(data) = &throw.data {
        details.insert("data".into(), turn.evaluate(data)?);
    }
    let retry_at = throw.delay_for.as_ref().map(|it| delay::due(turn, it)).transpose()?;
    turn.mark_step_run();
    let fault = Fault { kind: kind.shared().clone(), message };
    Err(Halt::Fault(Box::new(Raised { fault, step: None, details, retry_at, failure_kind: None })))
}
