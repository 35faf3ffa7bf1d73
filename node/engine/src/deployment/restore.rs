//! Stops every port after a restore, and notices when an operator starts them again.

use std::sync::Arc;

use crate::model::records::{RestorePause, signal::Kind, signal::PortSwitch};
use crate::ports::schedules;
use crate::state::restore_pause::{is_live, ports_of};
use crate::state::{Row, State, Table, rewind, versions};
use crate::{PortId, deployment, exchange};

/// Stops every port, and begins the restore pause of each application.
pub(crate) fn begin(state: &mut State) {
    let catalog = state.catalog.clone();
    let earlier = std::mem::take(&mut state.rewind.stored.pauses);
    for stored in versions::applications(state) {
        let (name, mut ports) = (stored.name, Vec::new());
        // The backup may be of a cluster that had been restored, and not started.
        let unended = earlier.get(&name).filter(|it| it.until.is_none());
        let from = unended.map_or(state.rewind.stored.lost_from, |it| it.from);
        for port in ports_of(&catalog, &name) {
            let port_name = port.port.to_string();
            if !catalog.is_stopped(&port) {
                state.rows.mark(Row::new(Table::StoppedPort).port(&port), true);
                ports.push(port_name);
            } else if earlier.get(&name).is_some_and(|it| it.ports.contains(&port_name)) {
                ports.push(port_name);
            }
            // Another partition may not have heard of the port yet.
            if state.share.partition == 0 {
                exchange::broadcast(state, &Kind::Switch(PortSwitch::new(&port, true)));
            }
        }
        state.rewind.stored.pauses.insert(name, RestorePause { from, until: None, ports });
    }
    deployment::rebuild_catalog(state, None);
}

/// Whether a signal was sent before the last restore, so that it must not start a port.
pub(crate) fn is_outdated(state: &State, signal_number: u64) -> bool {
    exchange::epoch_of(signal_number) < state.rewind.stored.restored_epoch
}

/// Updates the restore pauses for the ports that have been started or removed since the last call.
pub(crate) fn update_pauses(state: &mut State) {
    let (rewind, now) = (&mut state.rewind, state.now);
    if rewind.stored.pauses.is_empty()
        || rewind.checked_catalog.as_ptr() == Arc::as_ptr(&state.catalog)
    {
        return;
    }
    let catalog = state.catalog.clone();
    rewind.checked_catalog = Arc::downgrade(&catalog);
    let (before, mut started) = (rewind.stored.pauses.clone(), Vec::new());
    for (name, pause) in &mut rewind.stored.pauses {
        let mut stopped = ports_of(&catalog, name);
        stopped.retain(|port| catalog.is_stopped(port));
        let id = |port: &str| PortId::new(name.as_str(), port);
        let gone = pause.ports.extract_if(.., |port| !stopped.contains(&id(port)));
        started.extend(gone.map(|port| id(&port)));
        if is_live(&catalog, name) {
            pause.until.get_or_insert(now);
        }
    }
    if rewind.stored.pauses != before {
        started.iter().for_each(|port| schedules::catch_up(state, port));
        rewind::save(state);
        state.commit();
    }
}
