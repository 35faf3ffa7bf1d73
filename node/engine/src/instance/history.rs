//! An instance's history: its first and its latest events.
//!
//! Events gather in the instance's row and move out a page at a time, so a short-lived instance is
//! one row, and a long-lived one never rewrites old events.

use fermata_language::StepId;

use super::record::Record;
use crate::model::Id;
use crate::model::records::{Event, HistoryPage, Instance, event::Kind};
use crate::state::{Row, State, Table, spans};

/// Part of the stored format: a page's number gives its events' numbers.
const PAGE_EVENTS: u64 = 25;
const DETAIL_BYTES_MAX: usize = 2048;

fn pages(instance: Id) -> Row {
    Row::new(Table::History).id(instance)
}

/// Cuts users' text to a length that is fit for history and logs.
pub(crate) fn cut(mut text: String) -> String {
    if text.len() > DETAIL_BYTES_MAX {
        text.truncate(text.floor_char_boundary(DETAIL_BYTES_MAX));
        text.push('…');
    }
    text
}

pub(crate) fn add(
    state: &mut State,
    record: &mut Record,
    kind: Kind,
    step: Option<StepId>,
    detail: String,
) {
    spans::event(state, record, kind, step, &detail);
    let step = step.map(|step| step.0);
    record.recent.push(Event { at: state.now, kind: kind.into(), step, detail: cut(detail) });
    record.events += 1;
    if !record.events.is_multiple_of(PAGE_EVENTS) {
        return;
    }
    let page = record.events / PAGE_EVENTS - 1;
    let events = std::mem::take(&mut record.recent);
    state.rows.create(pages(record.id).number(page), &HistoryPage { events });
    let kept = state.limits.history_events.div_ceil(PAGE_EVENTS);
    if page >= 2 * kept {
        state.rows.delete(pages(record.id).number(page - kept));
    }
}

/// The events that are kept, oldest first, each with its number from 1.
pub(crate) fn read(state: &State, record: &Record) -> Vec<(u64, Event)> {
    let stored = state.rows.all::<HistoryPage>(&pages(record.id)).into_iter().map(|(key, page)| {
        (key.last_chunk().map_or(0, |number| u64::from_be_bytes(*number)), page.events)
    });
    let kept = state.limits.history_events;
    stored
        .chain([(record.events / PAGE_EVENTS, record.recent.clone())])
        .flat_map(|(page, events)| (page * PAGE_EVENTS + 1..).zip(events))
        .filter(|(number, _)| *number <= kept || number + kept > record.events)
        .collect()
}

/// At least the last page's worth of events, oldest first.
pub(crate) fn latest(state: &State, row: &Instance) -> Vec<Event> {
    let page = (row.events / PAGE_EVENTS).checked_sub(1).map(|it| pages(row.id).number(it));
    let page: HistoryPage = page.and_then(|it| state.rows.get(&it)).unwrap_or_default();
    [page.events, row.recent.clone()].concat()
}

pub(super) fn delete(state: &mut State, record: &Record) {
    if record.events >= PAGE_EVENTS {
        for (key, ()) in state.rows.all(&pages(record.id)) {
            state.rows.delete(Row::from(&key));
        }
    }
}
