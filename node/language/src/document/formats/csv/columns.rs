//! Assigns each value of a row to a column.
//!
//! Invariant: no value is lost, and a misspelt key is an error instead of a new column. A row may
//! leave out a column that it has no value for.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::Dialect;
use super::layout::fold;
use super::scan::COLUMNS_MAX;
use crate::document::{WriteError, excerpt};
use crate::{Name, Value, did_you_mean};

/// Each value of a row, with the place of its column.
pub(super) type Row = Vec<(usize, Value)>;

/// The type's columns, and then the other keys of the rows as they are met.
pub(super) struct Columns<'a> {
    dialect: &'a Dialect,
    pub(super) names: IndexSet<Name>,
    listed: HashMap<String, usize>,
}

impl<'a> Columns<'a> {
    pub(super) fn new(dialect: &'a Dialect) -> Self {
        let listed = dialect.columns.iter().map(|name| fold(name)).zip(0..).collect();
        Self { dialect, names: dialect.columns.iter().cloned().collect(), listed }
    }

    /// The row's values in the order of their columns.
    pub(super) fn place(&mut self, row: &Value) -> Result<Row, WriteError> {
        let mut placed: Row = match row {
            Value::Map(row) => (row.iter().map(|(key, value)| Ok((self.of(key)?, value.clone()))))
                .collect::<Result<_, WriteError>>()?,
            Value::List(row) if row.len() == self.listed.len() => {
                row.iter().cloned().enumerate().collect()
            }
            other => {
                return Err(WriteError::Document(format!(
                    "a row is a map, or a list with a value for each of the type's {} `columns`, \
                     and not {}",
                    self.listed.len(),
                    other.describe()
                )));
            }
        };
        placed.sort_by_key(|(place, value)| (*place, matches!(value, Value::Null)));
        placed.dedup_by(|later, first| later.0 == first.0 && matches!(later.1, Value::Null));
        match placed.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(WriteError::Document(format!(
                "a row has two values for the column {:?}, under keys that differ only in letter \
                 case or blanks; remove one",
                self.names[pair[0].0]
            ))),
            None => Ok(placed),
        }
    }

    fn of(&mut self, key: &Name) -> Result<usize, WriteError> {
        let known = self.names.get_index_of(key);
        let message = match known.or_else(|| self.listed.get(&fold(key)).copied()) {
            Some(place) => return Ok(place),
            None if !self.dialect.has_header => {
                let hint =
                    self.meant_by(key).map(|it| format!("; did you mean {:?}?", self.names[it]));
                let (key, hint) = (excerpt(key), hint.unwrap_or_default());
                format!("the type has no column {key:?}, and no header to add it to{hint}")
            }
            None if self.names.len() == COLUMNS_MAX => {
                format!("the rows have more columns than the limit of {COLUMNS_MAX}")
            }
            None => return Ok(self.names.insert_full(key.clone()).0),
        };
        Err(WriteError::Document(message))
    }

    /// The listed column that `key` is nearly the name of.
    fn meant_by(&self, key: &str) -> Option<usize> {
        let near = did_you_mean(key, self.dialect.columns.iter().map(|name| &**name))?;
        self.names.get_index_of(near)
    }

    /// Refuses a key that the type does not list, if its row lacks a column with nearly its name, or
    /// if some column is in no row at all.
    pub(super) fn check_unlisted(&self, rows: &[Row]) -> Result<(), WriteError> {
        let count = self.dialect.columns.len();
        let Some(first_unlisted) = self.names.get_index(count).filter(|_| count > 0) else {
            return Ok(());
        };
        let meant = Vec::from_iter(self.names.iter().skip(count).map(|key| self.meant_by(key)));
        let mut is_given = vec![false; count];
        for row in rows {
            let (listed, unlisted) = row.split_at(row.partition_point(|it| it.0 < count));
            listed.iter().for_each(|it| is_given[it.0] = true);
            let lacks = |column: &usize| listed.binary_search_by_key(column, |it| it.0).is_err();
            for (place, _) in unlisted {
                if let Some(column) = meant[place - count].filter(lacks) {
                    let (key, column) = (excerpt(&self.names[*place]), &self.names[column]);
                    return Err(WriteError::Document(format!(
                        "the key {key:?} is not one of the type's `columns`, and {column:?} would \
                         be empty; did you mean {column:?}? If not, give that the value null"
                    )));
                }
            }
        }
        is_given.iter().position(|is_given| !is_given).map_or(Ok(()), |column| {
            Err(WriteError::Document(format!(
                "no row has the column {:?}, and the key {:?} is not one of the type's `columns`; \
                 rename the key, or give the column the value null to leave it empty",
                self.names[column],
                excerpt(first_unlisted)
            )))
        })
    }
}
