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

/// Enough of a reason to tell one from another in a list: its start, and its end, which has the cause.
pub(super) fn gist(reason: &str) -> String {
    const HALF: usize = 60;
    let (line, more) = reason.split_once('\n').map_or((reason, ""), |it| (it.0, "…"));
    let mut gist = Vec::from_iter(line.chars());
    if gist.len() > 2 * HALF {
        gist.splice(HALF..gist.len() - HALF, ['…']);
    }
    String::from_iter(gist) + more
}

/// Those that are not empty, as one text.
pub(super) fn joined<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join("; ")
}
