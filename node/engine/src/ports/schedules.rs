//! Schedule ports.
//!
//! Invariant: each has one `NextRun` row, in its home partition. The transaction that publishes the
//! port's message also advances that row, so no due time fires twice, whichever node leads.

use fermata_language::{Draft, Map, Schedule, Value};

use super::arrivals::{self, Source};
use super::{health, inbound, pieces};
use crate::model::records::{NextRun, Provenance};
use crate::model::{Id, RoutedMessage, time};
use crate::state::{Row, State, Table, Timer, restore_pause};
use crate::{Catalog, Count, PortId};

fn row(port: Id) -> Row {
    Row::new(Table::NextRun).id(port)
}

fn schedule<'a>(catalog: &'a Catalog, port: &PortId) -> Option<&'a dyn Schedule> {
    catalog.receive_port(port).ok()?.1.endpoint.schedule()
}

/// Makes the `NextRun` rows agree with the catalog. A row whose schedule is unchanged stays as it
/// is.
pub(crate) fn reconcile(state: &mut State) {
    let catalog = state.catalog.clone();
    for (_, mut stored) in state.rows.all::<NextRun>(&Row::new(Table::NextRun)) {
        let port = PortId::new(stored.application.as_str(), stored.port.as_str());
        if schedule(&catalog, &port).is_none_or(|it| it.to_string() != stored.schedule) {
            state.move_timer(&Timer::Schedule(port.id()), &mut stored.due, None);
            state.rows.delete(row(port.id()));
        }
    }
    for application in catalog.applications().map(|version| &version.application) {
        for port in application.receive_ports.values() {
            let Some(schedule) = port.endpoint.schedule() else { continue };
            let port = PortId::new(application.name.clone(), port.name.clone());
            let is_kept = state.rows.get::<NextRun>(&row(port.id())).is_some();
            if !is_kept && state.remote_home(port.id()).is_none() {
                plan_next_run(state, &port, schedule, Id::new(state.ids.random()));
            }
        }
    }
}

/// Sets the first due time after now, so missed runs are not made up one by one.
fn plan_next_run(state: &mut State, port: &PortId, schedule: &dyn Schedule, lineage: Id) {
    let due = schedule.next_after(time::timestamp(state.now)).map(time::at);
    state.move_timer(&Timer::Schedule(port.id()), &mut None, due);
    let next_run = NextRun {
        application: port.application.to_string(),
        port: port.port.to_string(),
        schedule: schedule.to_string(),
        due,
        lineage: Some(lineage),
    };
    state.rows.put(row(port.id()), &next_run);
}

/// Restarts the timer of a port that a restore had stopped. If the port fell due meanwhile, it
/// fires once.
pub(crate) fn catch_up(state: &mut State, port: &PortId) {
    let Some(mut stored) = state.rows.get::<NextRun>(&row(port.id())) else { return };
    let (timer, due) = (Timer::Schedule(port.id()), stored.due);
    // The timer may or may not have fired.
    state.move_timer(&timer, &mut stored.due, None);
    state.move_timer(&timer, &mut stored.due, due);
}

pub(crate) fn fire(state: &mut State, port: Id) {
    let Some(run) = state.rows.get::<NextRun>(&row(port)) else { return };
    let (due, catalog) = (time::timestamp(run.due()), state.catalog.clone());
    let port = PortId::new(run.application.as_str(), run.port.as_str());
    if restore_pause::has_stopped(state, &port) {
        return;
    }
    let lineage = run.lineage.unwrap_or_else(|| state.salts.uuids.derive(&[&port.id().to_bytes()]));
    schedule(&catalog, &port).inspect(|schedule| plan_next_run(state, &port, *schedule, lineage));
    let mut provenance =
        Provenance::arrived(state, &port, Some(lineage.derive(&[&run.due().to_be_bytes()])));
    // This run may already have fired in the time that a rewind has lost.
    provenance.epoch.take_if(|_| due <= *state.rewind.lost_time().end());
    let Some((application, definition)) =
        catalog.receive_port(&port).ok().filter(|_| !catalog.is_stopped(&port))
    else {
        return;
    };

    let limits = &state.limits.clone().language;
    let type_name = definition.types.first().map_or("", |name| name);
    let columns = application.types.get(type_name).map_or(&[][..], |it| it.format.columns());
    let mut content: Map = columns.iter().map(|name| (name.clone(), Value::Null)).collect();
    content.insert("due".into(), due.into());
    let document = application.document(type_name, &content.into(), limits);
    let bytes = document.as_ref().map(|it| it.bytes().clone()).unwrap_or_default();
    let admitted = document.map_err(|fault| fault.to_string()).and_then(|_| {
        application.admit(definition, bytes.clone(), None, limits).map_err(|it| it.to_string())
    });
    state.counters.add(&port.application, Count::MessagesReceived, 1);
    health::note(state, &port, admitted.as_ref().err().map(String::as_str), false, None);
    match admitted {
        Ok(admitted) => {
            let id = state.new_id();
            pieces::accept(state, port, id, (admitted, Source::default()), None, None, provenance)
                .expect("it was read by this catalog");
        }
        Err(reason) => {
            let draft = Draft::untyped(bytes).arrived(&port.port, None);
            let message = inbound::new_message(state, &port, draft);
            arrivals::note(state, &port, &message, Source::default());
            let routed = RoutedMessage::new(message, None, provenance);
            inbound::refuse(state, &port, &routed, reason, None);
        }
    }
}
