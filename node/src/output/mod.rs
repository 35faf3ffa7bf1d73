//! What commands print.
//!
//! Invariants: text from a user or a node goes through [`printable`] before it reaches a terminal.
//! A closed pipe, as after `| head`, is not a failure, and does not interrupt a command that
//! changes something.

pub(crate) mod report;
mod table;
mod text;

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

pub(crate) use table::Table;
pub(crate) use text::{clock_time, counted, non_empty, printable, rfc3339, state_name};

/// Standard output.
#[derive(Default)]
pub(crate) struct Output {
    closed: bool,
}

impl Output {
    /// Whether the reader has gone, so that fetching more to print would be a waste.
    pub(crate) fn is_closed(&self) -> bool {
        self.closed
    }

    pub(crate) fn line(&mut self, text: &str) -> Result<()> {
        self.bytes(format!("{}\n", printable(text)).as_bytes())
    }

    pub(crate) fn json(&mut self, object: &serde_json::Value) -> Result<()> {
        self.bytes(format!("{object}\n").as_bytes())
    }

    /// Labelled values, aligned, without the empty ones. A value may have several lines.
    pub(crate) fn fields(&mut self, fields: &[(&str, &str)]) -> Result<()> {
        let mut table = Table::indented(0);
        for &(label, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
            table.paragraph([label, value]);
        }
        table.print(self)
    }

    /// A heading over `table`, unless that is empty.
    pub(crate) fn section<const N: usize>(
        &mut self,
        title: &str,
        mut table: Table<N>,
    ) -> Result<()> {
        if table.is_empty() {
            return Ok(());
        }
        self.line("")?;
        self.line(title)?;
        table.print(self)
    }

    /// Exactly these bytes.
    pub(crate) fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                self.closed = true;
                Ok(())
            }
            result => result.context("cannot write to standard output"),
        }
    }
}
