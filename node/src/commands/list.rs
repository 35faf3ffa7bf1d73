//! A list of any length, as a table or as lines of JSON, in bounded memory.

use anyhow::Result;
use fermata_client::Listing;
use futures::TryStreamExt;
use serde_json::Value;

use crate::output::{Output, Table, report};

/// How many rows are measured together before they are printed.
const ROWS_HELD_MAX: usize = 1_000;

pub(super) struct List<T, const N: usize> {
    pub(super) headings: [&'static str; N],
    pub(super) to_row: fn(&T) -> [String; N],
    pub(super) to_json: fn(&T) -> Value,
    pub(super) when_empty: &'static str,
}

impl<T, const N: usize> List<T, N> {
    pub(super) async fn print(
        &self,
        mut items: Listing<T>,
        json: bool,
        output: &mut Output,
    ) -> Result<()> {
        let mut table = None;
        while !output.is_closed()
            && let Some(item) = items.try_next().await?
        {
            if json {
                output.json(&(self.to_json)(&item))?;
                continue;
            }
            let table = table.get_or_insert_with(|| Table::headed(self.headings));
            table.row((self.to_row)(&item));
            if table.len() == ROWS_HELD_MAX {
                table.print(output)?;
            }
        }
        match table {
            Some(mut table) => table.print(output)?,
            None if json => {}
            None => report::remark(self.when_empty),
        }
        Ok(())
    }
}

/// Enough of a reason to tell one from another in a list.
pub(super) fn gist(reason: &str) -> String {
    const CHARACTERS_MAX: usize = 100;
    let gist: String = reason.chars().take_while(|&c| c != '\n').take(CHARACTERS_MAX).collect();
    if gist.len() < reason.len() { gist + "…" } else { gist }
}

/// Those that are not empty, as one text.
pub(super) fn joined<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join("; ")
}
