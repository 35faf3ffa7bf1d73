//! `initialize`: claiming keys, and waiting in line for those that another instance holds.

use fermata_language::{Fault, Map, Name, StepId};

use super::{Flow, Halt};
use crate::instance::{Progress, Turn};
use crate::message_box::keys::Address;
use crate::records::event::Kind;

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
        turn.record(Kind::Claimed, step, key);
    }
    Progress::Claiming(addresses.iter().map(|address| address.id).collect())
}

pub(super) fn wait(turn: &mut Turn<'_>, progress: &Progress) -> Flow {
    if let Progress::Claiming(keys) = progress
        && !keys.iter().all(|key| turn.held(*key).is_some())
    {
        return Err(Halt::Wait);
    }
    turn.progress();
    Ok(())
}
