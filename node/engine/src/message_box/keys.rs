//! Correlation keys, and who holds them.
//!
//! Invariants: a key has at most one holder. Its row exists only while it has a holder or
//! messages.

use fermata_language::{Application, Correlation, Fault, Map, Name, Orchestration, Value};

use crate::InstanceId;
use crate::model::{Id, records};
use crate::state::{Row, State, Table, Timer};

/// Only this much of a value is stored, shown and searched. The key's hash covers all of it.
const SHOWN_CHARS_MAX: usize = 256;

/// Identifies the key that some correlation values make. The version plays no part, so a key
/// outlives a deployment.
pub(crate) struct Address<'a> {
    pub(crate) id: Id,
    application: &'a Name,
    orchestration: &'a Name,
    pub(crate) correlation: &'a Correlation,
    pub(crate) values: Vec<String>,
}

impl<'a> Address<'a> {
    pub(crate) fn of(
        application: &'a Application,
        orchestration: &'a Orchestration,
        correlation: &str,
        properties: &Map,
    ) -> Result<Self, Fault> {
        let correlation = &orchestration.correlations[correlation];
        let value = |property: &Name| match properties.get(property) {
            None | Some(Value::Null) => Err(Fault::invalid_message(format!(
                "the message has no property {property}, which correlation {} of {} needs",
                correlation.name, orchestration.name
            ))),
            Some(value) => Ok(value.to_text()?),
        };
        let values = correlation.by.iter().map(value).collect::<Result<Vec<_>, _>>()?;
        let names = [&application.name, &orchestration.name, &correlation.name];
        Ok(Self {
            id: id(names.into_iter().chain(&values).map(|part| &**part)),
            application: &application.name,
            orchestration: &orchestration.name,
            correlation,
            values: values.iter().map(|value| normalized_value(value)).collect(),
        })
    }

    /// The key's initial record.
    pub(super) fn blank(&self) -> records::Key {
        records::Key {
            application: self.application.to_string(),
            orchestration: self.orchestration.to_string(),
            correlation: self.correlation.name.to_string(),
            values: self.values.clone(),
            ..records::Key::default()
        }
    }
}

/// A key's id, from its application, orchestration and correlation, followed by its values.
pub(crate) fn id<'a>(parts: impl IntoIterator<Item = &'a str>) -> Id {
    Id::hash(parts.into_iter().map(str::trim))
}

/// A correlation value as it is stored, shown and searched for.
pub(crate) fn normalized_value(value: &str) -> String {
    value.trim().chars().take(SHOWN_CHARS_MAX).collect()
}

/// A key in memory. Nothing is written until [`Key::save`].
pub(crate) struct Key {
    pub(crate) id: Id,
    pub(crate) record: records::Key,
    is_stored: bool,
}

impl Key {
    pub(crate) fn get(state: &State, id: Id) -> Option<Self> {
        let record = state.rows.get(&Row::new(Table::Key).id(id))?;
        Some(Self { id, record, is_stored: true })
    }

    pub(crate) fn open(state: &State, id: Id, blank: impl FnOnce() -> records::Key) -> Self {
        Self::get(state, id).unwrap_or_else(|| Self {
            id,
            record: records::Key { floor: state.ids.last(), ..blank() },
            is_stored: false,
        })
    }

    pub(crate) fn holder(&self) -> Option<InstanceId> {
        self.record.holder.map(InstanceId)
    }

    pub(super) fn set_holder(&mut self, state: &mut State, instance: InstanceId) {
        assert!(self.record.holder.is_none(), "a key has at most one holder");
        self.record.holder = Some(instance.0);
        self.set_hold_timer(state, None);
    }

    pub(super) fn set_hold_timer(&mut self, state: &mut State, due: Option<i64>) {
        state.move_timer(&Timer::Hold(self.id), &mut self.record.hold_ends_at, due);
    }

    pub(super) fn save(mut self, state: &mut State) {
        let row = Row::new(Table::Key).id(self.id);
        let is_needed = self.record.holder.is_some() || self.record.messages > 0;
        match (self.is_stored, is_needed) {
            (false, true) => state.rows.create(row, &self.record),
            (true, true) => state.rows.put(row, &self.record),
            (true, false) => {
                self.set_hold_timer(state, None);
                state.rows.delete(row);
            }
            (false, false) => {}
        }
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} = {}", self.record.correlation, self.record.values.join(", "))
    }
}
