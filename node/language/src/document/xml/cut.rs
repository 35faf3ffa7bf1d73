//! Takes the items out of XML that is too large to hold, and keeps of the rest what is asked for.

use std::cell::Cell;
use std::io::{self, BufReader, Read};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, Writer};

use super::doctype;
use crate::document::DocumentError;
use crate::value::local_name;
use crate::{Limits, Name};

/// What is kept is stored while the document is being published, and is in each of its parts.
const KEPT_BYTES_MAX: usize = 256 << 10;

/// Paths of local names from inside the root. One that is kept may end with an attribute.
#[derive(Clone, Copy)]
pub(crate) struct Paths<'a> {
    pub(crate) items: &'a [Name],
    pub(crate) kept: &'a [Vec<Name>],
}

/// An element that may hold items, or something that is kept.
struct Holder {
    start: BytesStart<'static>,
    is_written: bool,
}

/// Fails once too much has been read for one piece of the document.
struct Metered<'a, R> {
    input: R,
    left: &'a Cell<usize>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        let left = self.left.get().checked_sub(length);
        self.left.set(left.ok_or_else(|| {
            io::Error::other("an item, a tag or a text is over the limit on a message")
        })?);
        Ok(length)
    }
}

/// Hands each item to `take`, with the namespaces that it has from any element but the root. Returns
/// the document without its items, or what is not kept, up to the end tag of its root; and that tag.
pub(crate) fn cut(
    input: impl Read,
    paths: Paths<'_>,
    limit: usize,
    take: &mut dyn FnMut(&[u8]) -> Result<(), DocumentError>,
) -> Result<(String, String), DocumentError> {
    const BUFFER_BYTES: usize = 64 << 10;
    let left = Cell::new(0);
    let mut reader =
        Reader::from_reader(BufReader::with_capacity(BUFFER_BYTES, Metered { input, left: &left }));
    reader.config_mut().expand_empty_elements = true;
    let (mut kept, mut item, mut buffer) =
        (Writer::new(Vec::new()), Writer::new(Vec::new()), Vec::new());
    let (mut holders, mut end_tag) = (Vec::<Holder>::new(), None);
    // How deep the reader is in an element that is no holder, and whether that is an item or is kept.
    let (mut depth, mut is_item, mut is_kept) = (0, false, false);
    loop {
        if !is_item {
            left.set(limit.saturating_add(BUFFER_BYTES));
        }
        buffer.clear();
        let event = reader.read_event_into(&mut buffer);
        let refuse = |why: &str| {
            DocumentError::new(format!("near byte {} of its XML: {why}", reader.buffer_position()))
        };
        let mut event = event.map_err(|error| refuse(&error.to_string()))?;
        match &mut event {
            Event::Start(_) if depth + holders.len() >= Limits::NESTING_MAX => {
                return Err(refuse("it is nested too deeply"));
            }
            Event::Start(_) if end_tag.is_some() => {
                return Err(refuse("expected a single root element"));
            }
            Event::Text(text) if holders.is_empty() && !text.trim_ascii().is_empty() => {
                return Err(refuse("there is text outside the root element"));
            }
            Event::DocType(it) if doctype::declares_entity(it) => {
                return Err(refuse(doctype::ENTITY_REFUSAL));
            }
            Event::Eof => {
                let end_tag = end_tag.ok_or_else(|| {
                    refuse("the document ends before its root element is complete")
                })?;
                return Ok((String::from_utf8_lossy(kept.get_ref()).into(), end_tag));
            }
            Event::Start(start) if depth == 0 => {
                let leads_to = |path: &[Name]| {
                    let mut names =
                        holders.iter().map(|it| &it.start).chain([&*start]).skip(1).zip(path);
                    (holders.len() <= path.len()
                        && names.all(|(it, name)| {
                            it.local_name().as_ref() == local_name(name).as_bytes()
                        }))
                    .then(|| path.get(holders.len()).map(|next| next.starts_with('@')))
                };
                let ways = Vec::from_iter(paths.kept.iter().filter_map(|it| leads_to(it)));
                let to_items = leads_to(paths.items);
                (is_item, is_kept) = (to_items == Some(None), ways.contains(&None));
                let is_holder = !is_item && !is_kept && (to_items.is_some() || !ways.is_empty());
                if is_holder {
                    holders.push(Holder { start: start.to_owned(), is_written: false });
                } else {
                    depth = 1;
                }
                if is_item {
                    inherit_namespaces(start, &holders[1..]);
                } else if is_kept || ways.contains(&Some(true)) || (is_holder && holders.len() == 1)
                {
                    for holder in holders.iter_mut().filter(|it| !it.is_written) {
                        holder.is_written = write(&mut kept, Event::Start(holder.start.borrow()));
                    }
                }
            }
            Event::Start(_) => depth += 1,
            Event::End(end) if depth == 0 => match holders.pop() {
                _ if holders.is_empty() => {
                    end_tag = Some(format!("</{}>", String::from_utf8_lossy(end.name().as_ref())))
                }
                holder if holder.as_ref().is_some_and(|it| it.is_written) => {
                    _ = write(&mut kept, Event::End(end.borrow()))
                }
                _ => {}
            },
            Event::End(_) => depth -= 1,
            _ => {}
        }
        if is_item || is_kept {
            write(if is_item { &mut item } else { &mut kept }, event);
        }
        if kept.get_ref().len() > KEPT_BYTES_MAX {
            return Err(refuse(
                "what `when`, `promote` and `split` read beside the items is over 256 KiB",
            ));
        }
        if depth == 0 && std::mem::take(&mut is_item) {
            take(item.get_ref())?;
            item.get_mut().clear();
        }
        is_kept &= depth > 0;
    }
}

/// Returns true, as writing to memory cannot fail.
fn write(writer: &mut Writer<Vec<u8>>, event: Event<'_>) -> bool {
    writer.write_event(event).is_ok()
}

fn inherit_namespaces(item: &mut BytesStart<'_>, holders: &[Holder]) {
    for holder in holders.iter().rev() {
        for declaration in
            holder.start.attributes().flatten().filter(|it| it.key.as_namespace_binding().is_some())
        {
            if item.attributes().flatten().all(|it| it.key != declaration.key) {
                item.push_attribute(declaration);
            }
        }
    }
}
