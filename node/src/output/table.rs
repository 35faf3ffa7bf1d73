//! Aligned columns.

use std::array;

use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use super::{Output, printable};

const GAP: usize = 2;
/// A wider cell pushes the rest of its own row aside, and leaves the other rows alone.
const COLUMN_WIDTH_MAX: usize = 48;

/// Rows that wait to be printed. Columns never get narrower, so a long list can go out in parts.
pub(crate) struct Table<const N: usize> {
    indent: usize,
    widths: [usize; N],
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    pub(crate) fn headed(headings: [&str; N]) -> Self {
        let mut table = Self::indented(0);
        table.row(headings);
        table
    }

    pub(crate) fn indented(indent: usize) -> Self {
        Self { indent, widths: [0; N], rows: Vec::new() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    /// One line, whatever the cells hold.
    pub(crate) fn row(&mut self, cells: [impl AsRef<str>; N]) {
        let cells = cells.map(|cell| printable(cell.as_ref()));
        for (width, cell) in self.widths.iter_mut().zip(&cells) {
            *width = cell.width().min(COLUMN_WIDTH_MAX).max(*width);
        }
        self.rows.push(cells);
    }

    /// A row whose last cell goes on, in its own column, for as many lines as it has.
    pub(crate) fn paragraph(&mut self, mut cells: [&str; N]) {
        let mut lines = cells[N - 1].lines();
        cells[N - 1] = lines.next().unwrap_or_default();
        self.row(cells);
        for line in lines {
            self.row(array::from_fn(|column| if column == N - 1 { line } else { "" }));
        }
    }

    /// Prints the rows that were added since it was last called.
    pub(crate) fn print(&mut self, output: &mut Output) -> Result<()> {
        output.bytes(self.take_text().as_bytes())
    }

    fn take_text(&mut self) -> String {
        let mut text = String::new();
        for row in self.rows.drain(..) {
            let mut line = " ".repeat(self.indent);
            for (cell, width) in row.iter().zip(self.widths) {
                line += cell;
                line += &" ".repeat(width.saturating_sub(cell.width()) + GAP);
            }
            text += line.trim_end_matches(' ');
            text.push('\n');
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_on_the_screen_whatever_the_cells_hold() {
        let mut table = Table::headed(["KEY", "REASON"]);
        table.row(["商事", "a\nb"]);
        table.paragraph(["\x1b[2J", "first\r\nsecond\u{202e}"]);
        let expected = [
            r"KEY        REASON",
            r"商事       a\nb",
            r"\u{1b}[2J  first",
            r"           second\u{202e}",
        ];
        assert_eq!(table.take_text().lines().collect::<Vec<_>>(), expected);
    }
}
