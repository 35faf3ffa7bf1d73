//! Cuts CSV that is too large to hold into documents that each have its header.

use super::Dialect;
use super::layout::Layout;
use super::scan::Rows;
use crate::document::DocumentError;
use crate::document::stream::TextStream;

impl Dialect {
    /// `take` gets each in UTF-8 with a byte order mark. The line of its error is made the whole
    /// document's.
    pub(in crate::document) fn cut(
        &self,
        mut stream: TextStream<'_>,
        part_bytes: usize,
        take: &mut dyn FnMut(String) -> Result<(), DocumentError>,
    ) -> Result<(), DocumentError> {
        stream.fill()?;
        let layout = Layout::find(&stream.window, self)?;
        let mut head = format!("\u{FEFF}{}", &stream.window[..layout.start]);
        if !self.has_header && self.delimiter.is_none() {
            // Or else the first row of each part would decide it.
            head = format!("\u{FEFF}sep={}\n", char::from(layout.delimiter));
        }
        let head_lines = head.matches('\n').count() as u32;
        stream.consume(layout.start);
        while !(stream.is_last && stream.window.is_empty()) {
            let (mut rows, mut end) =
                (Rows { text: &stream.window, delimiter: layout.delimiter, offset: 0 }, 0);
            while end < part_bytes && end < stream.window.len() {
                match rows.row() {
                    Ok(_) if stream.is_last || rows.offset < stream.window.len() => {
                        end = rows.offset
                    }
                    Err((offset, why)) if stream.is_last || !why.contains("never closed") => {
                        return Err(stream.error(offset, why));
                    }
                    _ => break,
                }
            }
            if end < part_bytes && !stream.is_last {
                stream.fill()?;
                continue;
            }
            take(format!("{head}{}", &stream.window[..end])).map_err(|error| {
                match error.position() {
                    Some((line, column)) => {
                        error.at(stream.shift((line.saturating_sub(head_lines).max(1), column)))
                    }
                    None => error,
                }
            })?;
            stream.consume(end);
        }
        Ok(())
    }
}
