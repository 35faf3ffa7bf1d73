//! The `initialize` step: claims keys, and waits for those that another instance holds.

use fermata_language::{Fault, Initialize, Map, Name, StepId, Value};

use crate::instance::{Frame, Progress};
use crate::message_box::keys::Address;
use crate::model::records::event::Kind;
use crate::turn::{Flow, Halt, Turn};

pub(super) fn run(turn: &mut Turn<'_>, initialize: &Initialize, frame: &mut Frame) -> Flow {
    let (step, progress) = (frame.step, &mut frame.progress);
    if matches!(progress, Progress::Ready) {
        let mut properties = Map::default();
        for (name, template) in &initialize.properties {
            let value = template.evaluate(turn, turn.limits()).and_then(|value| value.single());
            let missing =
                |why| Fault::invalid_message(format!("{name} has no value to correlate by: {why}"));
            match value {
                Ok(Value::Null) => return Err(missing("it is null".into()).into()),
                Ok(value) => drop(properties.insert(name.clone(), value)),
                Err(error) if error.is_absent() => return Err(missing(error.to_string()).into()),
                Err(error) => return Err(error.into()),
            }
        }
        *progress = start(turn, step, &[turn.address(&initialize.correlation, &properties)?]);
    }
    wait(turn, progress)
}

/// The keys that these properties make. It changes nothing, so a fault leaves nothing half done.
pub(super) fn addresses<'a>(
    turn: &Turn<'a>,
    correlations: &[Name],
    properties: &Map,
) -> Result<Vec<Address<'a>>, Fault> {
    correlations.iter().map(|name| turn.address(name, properties)).collect()
}

pub(super) fn start(turn: &mut Turn<'_>, step: StepId, addresses: &[Address<'_>]) -> Progress {
    for address in addresses {
        turn.claim(address);
        let key = format!("{} = {}", address.correlation.name, address.values.join(", "));
        turn.note(Kind::Claimed, step, key);
    }
    Progress::Claiming(addresses.iter().map(|address| address.id).collect())
}

pub(super) fn wait(turn: &mut Turn<'_>, progress: &Progress) -> Flow {
    if let Progress::Claiming(keys) = progress
        && !keys.iter().all(|key| turn.held(*key).is_some())
    {
        return Err(Halt::Wait);
    }
    turn.mark_step_run();
    Ok(())
}
