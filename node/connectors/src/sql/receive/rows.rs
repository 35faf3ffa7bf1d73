//! Reads the result of a receive port's query, and makes an item of each row.

use std::collections::HashMap;

use fermata_language::{Limits, Name, excerpt};
use futures::TryStreamExt;

use super::Query;
use super::fragments::Fragments;
use crate::source::{Item, mark_key};
use crate::sql::cell::{Cell, Row};
use crate::sql::database::Connection;
use crate::sql::driver::{Event, Events, SqlError};
use crate::sql::statement::Statement;

pub(super) struct Rows<'a> {
    config: &'a Query,
    limits: &'a Limits,
    events: Events<'a>,
    fragments: Fragments,
    /// How often each row has come, where there is no key to tell equal ones apart.
    repeats: HashMap<u128, u64>,
    /// For a row with no key, when the query writes and so may stamp it.
    pub(super) ignores_times: bool,
}

pub(super) struct Found {
    /// The key of its mark.
    pub(super) mark: u128,
    /// Of what it holds, but for times, which a query may stamp anew each time that it runs.
    pub(super) digest: u64,
    /// The values for `after`.
    pub(super) after: Vec<Cell>,
    pub(super) item: Item,
    /// For errors, such as "the row with id = 7".
    pub(super) name: String,
}

impl<'a> Rows<'a> {
    pub(super) async fn query(
        (config, query): (&'a Query, &'a Statement),
        connection: &'a mut Connection,
        limits: &'a Limits,
    ) -> Result<Self, SqlError> {
        let events = config.limit(connection.driver.query(query, &[])).await?;
        Ok(Self {
            config,
            limits,
            events,
            fragments: Fragments::default(),
            repeats: HashMap::new(),
            ignores_times: false,
        })
    }

    pub(super) async fn next(&mut self) -> Result<Option<Found>, SqlError> {
        loop {
            if let Some(whole) = self.fragments.next(self.limits) {
                let found = whole.and_then(|(bytes, row)| {
                    self.found(
                        &row,
                        &[Cell::Bytes(bytes.clone())],
                        Item { bytes, ..Item::default() },
                    )
                });
                return found.map(Some).map_err(SqlError::refused);
            }
            if self.fragments.pending() > self.limits.message_bytes {
                return Err(SqlError::refused(
                    "an element of its XML or JSON is over the limit for a message; leave out ROOT",
                ));
            }
            match self.config.limit(self.events.try_next()).await? {
                Some(Event::Row(row) | Event::Output(row)) => {
                    if self.config.body.is_some() || !self.fragments.take(&row, &self.config.layout)
                    {
                        let found =
                            self.item(&row).and_then(|item| self.found(&row, &row.cells, item));
                        return found.map(Some).map_err(SqlError::refused);
                    }
                }
                Some(Event::Count(_)) => {}
                None if self.fragments.pending() > 0 => {
                    return Err(SqlError::refused("its XML or JSON is not whole"));
                }
                None => return Ok(None),
            }
        }
    }

    fn item(&self, row: &Row) -> Result<Item, String> {
        let Some(column) = &self.config.body else {
            return Ok(match self.config.layout.row(row) {
                Ok(text) => Item { bytes: text.into(), ..Item::default() },
                Err((json, why)) => {
                    let needs_repair = Some(format!(
                        "InvalidMessage: {why}. This holds the row as JSON; resume it with a body of XML"
                    ));
                    Item { bytes: json.into(), needs_repair, ..Item::default() }
                }
            });
        };
        Ok(match row.get(column)? {
            Cell::Bytes(bytes) => Item { bytes: bytes.clone(), ..Item::default() },
            cell => Item::text(cell.text().into_owned()),
        })
    }

    /// A row is known by its key and by what `after` reads of it, or with neither by all that it holds.
    fn found(&mut self, row: &Row, content: &[Cell], item: Item) -> Result<Found, String> {
        let config = self.config;
        let after_names = config.after.as_ref().map_or(&[][..], |it| &it.names);
        let cells = |names: &[Name]| {
            names.iter().map(|it| row.get(it).cloned()).collect::<Result<Vec<_>, _>>()
        };
        let (key, after) = (cells(&config.key)?, cells(after_names)?);
        let digest = mark_key(&hashed(content.iter().filter(|it| !it.is_time()))) as u64;
        let mut hasher =
            hashed(key.iter().chain(after.iter().filter(|it| key.is_empty() || !it.is_time())));
        hasher.update(config.database.server.path.as_bytes());
        if key.is_empty() && after.is_empty() {
            match self.ignores_times && !content.iter().all(Cell::is_time) {
                true => hasher.update(&digest.to_be_bytes()),
                false => hasher.update(&item.bytes),
            };
            let repeats = self.repeats.entry(mark_key(&hasher)).or_default();
            *repeats += 1;
            hasher.update(&repeats.to_be_bytes());
        }
        let (names, values) =
            if key.is_empty() { (after_names, &after) } else { (&config.key[..], &key) };
        let pairs = Vec::from_iter(
            names
                .iter()
                .zip(values)
                .map(|(name, it)| format!("{name} = {}", excerpt(&it.to_json()))),
        );
        let name = if pairs.is_empty() {
            "a row".into()
        } else {
            format!("the row with {}", pairs.join(" and "))
        };
        Ok(Found { mark: mark_key(&hasher), digest, after, item, name })
    }
}

/// What it gives is stored in marks, so it never changes.
fn hashed<'a>(cells: impl Iterator<Item = &'a Cell>) -> blake3::Hasher {
    let mut hasher = blake3::Hasher::new();
    for cell in cells {
        let text = cell.text();
        let length = if *cell == Cell::Null { u64::MAX } else { text.len() as u64 };
        hasher.update(&length.to_be_bytes()).update(text.as_bytes());
    }
    hasher
}
