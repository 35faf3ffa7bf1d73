//! Builds the index of held messages for data that an earlier release stored.

use crate::instance::holders::{index, index_part};
use crate::instance::parts;
use crate::model::{Id, records};
use crate::state::{Row, Rows, Table};
use crate::{Engine, InstanceId, Rejection};

const INSTANCES_PER_CATCH_UP: usize = 500;

impl Engine {
    /// Indexes some of the instances that were stored by a release without the index. Returns
    /// whether there may be more.
    pub fn index_holders(&mut self) -> Result<bool, Rejection> {
        self.transact(|state, actors| {
            let (Some(from), all) = (state.unindexed, Row::new(Table::Instance)) else {
                return Ok(false);
            };
            let page = state.rows.scan(&all, &all.clone().id(from), INSTANCES_PER_CATCH_UP);
            let next = page.last().map(|(key, _)| Id::from_tail(key).successor());
            for (key, value) in page {
                let mut row: records::Instance = Rows::decode(value);
                for part in &row.parts {
                    for (_, segment) in parts::read_segments(state, *part) {
                        index_part(state, row.id, *part, &segment.tokens);
                    }
                }
                if row.messages.is_empty() && !row.bodies.is_empty() {
                    let snapshot = Rows::decode(row.snapshot.clone());
                    index(state, &mut row, &snapshot);
                    state.rows.put(Row::from(&key), &row);
                    actors.take(InstanceId(row.id));
                }
            }
            state.unindexed = next;
            Ok(next.is_some())
        })
    }
}
