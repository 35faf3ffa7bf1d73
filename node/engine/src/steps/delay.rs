//! The `delay` step.

use fermata_language::{Fault, Template};

use crate::instance::{Frame, Progress};
use crate::model::records::event::Kind;
use crate::model::{Millis, time};
use crate::turn::{Flow, Halt, Turn};

pub(super) fn run(turn: &mut Turn<'_>, length: &Template, frame: &mut Frame) -> Flow {
    let until = match frame.progress {
        Progress::Delayed(until) => until,
        _ => due(turn, length)?,
    };
    if !turn.has_come(until) {
        frame.progress = Progress::Delayed(until);
        return Err(Halt::Wait);
    }
    turn.time_passed(until);
    turn.note(Kind::Delayed, frame.step, format!("until {}", time::timestamp(until)));
    Ok(())
}

/// When a wait that starts now ends, given a duration or a timestamp. It may be in the past.
pub(super) fn due(turn: &Turn<'_>, length: &Template) -> Result<Millis, Fault> {
    let value = turn.evaluate(length)?.single()?;
    match (value.to_duration(), value.to_deadline()) {
        (Ok(duration), _) => Ok(time::after(turn.now(), duration)),
        (_, Ok(timestamp)) => Ok(time::at(timestamp)),
        _ => Err(Fault::expression(format!(
            "{} is neither a duration, such as 90s, nor a timestamp, such as 2030-01-31T12:00:00Z",
            value.preview(80)
        ))),
    }
}
