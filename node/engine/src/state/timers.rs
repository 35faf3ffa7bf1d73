//! Every timer, in one table by due time.
//!
//! Invariant: no timer's row sorts before `Timers::earliest`.

use super::{Row, Rows, State, Table};
use crate::InstanceId;
use crate::model::{Id, Millis, records};

pub(crate) enum Timer {
    /// The earliest of an instance's delays and timeouts.
    Instance(InstanceId),
    /// The oldest message under a key with no holder has waited for `hold`.
    Hold(Id),
    /// A delivery is due for another attempt.
    Retry(records::CopyRef),
    /// Finished work has been kept for long enough.
    Expiry(Id, records::Expiry),
    /// The schedule port with this hash is due.
    Schedule(Id),
    /// The sets that are gathered under this hash have waited for long enough.
    Gathering(Id),
}

impl Timer {
    fn row(&self, due: Millis) -> Row {
        let (kind, id) = match self {
            Self::Instance(instance) => (1, instance.0),
            Self::Hold(key) => (2, *key),
            Self::Retry(copy) => (3, copy.copy),
            Self::Expiry(id, _) => (4, *id),
            Self::Schedule(port) => (5, *port),
            Self::Gathering(id) => (6, *id),
        };
        Row::new(Table::Timer).number(due.max(0) as u64).bytes(&[kind]).id(id)
    }

    fn read(key: &[u8], value: bytes::Bytes) -> Self {
        let id = Id::from_tail(key);
        match key[9] {
            1 => Self::Instance(InstanceId(id)),
            2 => Self::Hold(id),
            3 => Self::Retry(Rows::decode(value)),
            4 => Self::Expiry(id, Rows::decode(value)),
            5 => Self::Schedule(id),
            _ => Self::Gathering(id),
        }
    }
}

fn due(key: &[u8]) -> Millis {
    key[1..].first_chunk().map_or(0, |due| Millis::from_be_bytes(*due))
}

pub(crate) struct Timers {
    /// Scans start here, and so skip the deleted rows of timers that have fired.
    earliest: Option<Row>,
}

impl Timers {
    pub(super) fn open() -> Self {
        Self { earliest: Some(Row::new(Table::Timer)) }
    }

    /// No timer is due before this.
    pub(crate) fn next_due(&self) -> Option<Millis> {
        self.earliest.as_ref().map(|row| due(row.as_bytes()))
    }
}

impl State {
    /// Sets a timer that is not set.
    pub(crate) fn set_timer(&mut self, due: Millis, timer: &Timer) {
        let row = timer.row(due);
        if self.timers.earliest.as_ref().is_none_or(|earliest| row < *earliest) {
            self.timers.earliest = Some(row.clone());
        }
        match timer {
            Timer::Instance(_) | Timer::Hold(_) | Timer::Schedule(_) | Timer::Gathering(_) => {
                self.rows.create(row, &())
            }
            Timer::Retry(copy) => self.rows.create(row, copy),
            Timer::Expiry(_, expiry) => self.rows.create(row, expiry),
        }
    }

    /// Moves a timer from the time in `current` to `due`. `None` is a timer that is not set.
    pub(crate) fn move_timer(
        &mut self,
        timer: &Timer,
        current: &mut Option<Millis>,
        due: Option<Millis>,
    ) {
        if *current == due {
            return;
        }
        if let Some(old) = std::mem::replace(current, due) {
            self.rows.delete(timer.row(old));
        }
        if let Some(due) = due {
            self.set_timer(due, timer);
        }
    }

    /// Removes the earliest timer if it is due. Its row is deleted at once, so that a timer which
    /// cannot be handled does not block those behind it.
    pub(crate) fn pop_timer(&mut self) -> Option<Timer> {
        let from = self.timers.earliest.take_if(|row| due(row.as_bytes()) <= self.now)?;
        let (key, value) = self.rows.scan(&Row::new(Table::Timer), &from, 1).pop()?;
        self.timers.earliest = Some(Row::from(&key));
        if due(&key) > self.now {
            return None;
        }
        self.rows.delete(Row::from(&key));
        self.rows.commit();
        Some(Timer::read(&key, value))
    }
}
