//! From an XML tree to X12 or EDIFACT. Counts and trailers are worked out, whatever the tree says.

use percent_encoding::percent_decode_str;
use roxmltree::Node;

use super::guide::{Data, Entry, Field, local};
use super::header::Header;
use super::nesting::Role;
use super::read::{INSTRUCTION, SETS};
use super::syntax::{Level, Segment, Standard};
use super::{EdiCodec, Options, numbered};
use crate::document::WriteError;
use crate::document::translation::{
    elements_in, expect_attributes, fault, local_name, no_place, value_of,
};

type Segments<'a> = Vec<(Segment, Node<'a, 'a>)>;

/// Writes sets, and opens and closes their envelopes as those change.
struct Assembler {
    text: String,
    header: Header,
    /// Of what the open interchange and the open group hold.
    counts: [usize; 2],
}

pub(super) fn write(codec: &EdiCodec, root: Node<'_, '_>) -> Result<String, WriteError> {
    let options = &*codec.options;
    let holder = if local_name(root) == SETS { root } else { root.document().root() };
    let bare = Header::bare(options.standard, options.separators);
    let mut header = Header {
        has_advice: options.standard == Standard::Edifact
            && bare.separators != options.standard.separators(),
        ..bare.clone()
    };
    let mut assembler = Assembler { text: String::new(), header: bare, counts: [0, 0] };
    for node in holder.children() {
        if let Some(text) = node.pi().filter(|it| it.target == INSTRUCTION).and_then(|it| it.value)
        {
            let text = percent_decode_str(text).decode_utf8_lossy();
            header = codec
                .opening(&text)
                .ok_or_else(|| {
                    WriteError::Document(format!("<?{INSTRUCTION}?> holds no envelope"))
                })?
                .0;
        } else if node.is_element() {
            assembler.enter(&header).map_err(WriteError::Document)?;
            assembler.set(node, options)?;
        }
    }
    assembler
        .enter(&Header::bare(options.standard, options.separators))
        .map_err(WriteError::Document)?;
    Ok(assembler.text)
}

impl Assembler {
    fn enter(&mut self, next: &Header) -> Result<(), String> {
        let Self { text, header, counts } = self;
        let is_same_interchange =
            (&next.interchange, next.has_advice) == (&header.interchange, header.has_advice);
        if !is_same_interchange || next.group != header.group {
            header.close(Level::Group, std::mem::take(&mut counts[1]), text)?;
            if !is_same_interchange {
                header.close(Level::Interchange, std::mem::take(&mut counts[0]), text)?;
                next.open(Level::Interchange, text)?;
            }
            next.open(Level::Group, text)?;
            counts[0] += usize::from(next.group.is_some());
        }
        header.clone_from(next);
        Ok(())
    }

    fn set(&mut self, root: Node<'_, '_>, options: &Options) -> Result<(), WriteError> {
        let segments = segments_of(root, options, self.header.separators.decimal)?;
        if segments.len() > 1 {
            self.counts[usize::from(self.header.group.is_some())] += 1;
        }
        segments.iter().try_for_each(|(it, node)| {
            self.header.write(it, &mut self.text).map_err(|why| fault(*node, why))
        })
    }
}

/// Of one set, with its header and its trailer unless it is a TA1.
pub(super) fn segments_of<'a>(
    root: Node<'a, 'a>,
    options: &Options,
    decimal: char,
) -> Result<Segments<'a>, WriteError> {
    let mut segments = Vec::new();
    match &options.guide {
        Some(guide) => guided(&guide.root, root, decimal, &mut segments)?,
        None => numbered::segments(root, &mut segments)?,
    }
    if !matches!(&segments[..], [(only, _)] if only.tag == "TA1") {
        frame(&mut segments, root, options)?;
    }
    Ok(segments)
}

/// Gives a set its header and its trailer, or what they lack.
fn frame<'a>(
    segments: &mut Segments<'a>,
    root: Node<'a, 'a>,
    options: &Options,
) -> Result<(), WriteError> {
    let (standard, tags) = (options.standard, options.standard.tags(Level::Set));
    let given =
        segments.iter().position(|it| it.0.tag == tags.header).map(|it| segments.remove(it).0);
    segments.iter().rposition(|it| it.0.tag == tags.trailer).map(|it| segments.remove(it));
    if let Some((_, node)) = segments
        .iter()
        .find(|it| super::nesting::role_of(standard, &it.0.tag, Some(Level::Set)) != Role::Data)
    {
        return Err(fault(
            *node,
            "this segment belongs to an envelope, which a send port's `envelope` makes",
        ));
    }
    let mut header = given.unwrap_or_else(|| Segment::new(tags.header, &[]));
    let (kind, version) = (&*options.kind, &*options.version);
    match standard {
        Standard::X12 if header.value(1).is_empty() => header.set(1, &[kind]),
        Standard::Edifact if header.value(2).is_empty() => {
            let (version, release) = version.split_at_checked(1).ok_or_else(|| {
                fault(root, "it needs a UNH, or its type a `version` such as D96A")
            })?;
            header.set(2, &[kind, version, release, "UN"]);
        }
        _ => {}
    }
    if header.value(if standard == Standard::X12 { 1 } else { 2 }).is_empty() {
        return Err(fault(
            root,
            format!("it needs {} to say what it is, since its type does not", tags.header),
        ));
    }
    if header.value(tags.control).is_empty() {
        header.set(tags.control, &[if standard == Standard::X12 { "0001" } else { "1" }]);
    }
    let trailer = Segment::new(
        tags.trailer,
        &[&(segments.len() + 2).to_string(), header.value(tags.control)],
    );
    segments.insert(0, (header, root));
    segments.push((trailer, root));
    Ok(())
}

/// The entries that stand for the children of a loop's element, each with its rank. Those of a
/// group that repeats or has no order share one.
fn members<'g>(entries: &'g [Entry], shared: Option<usize>, found: &mut Vec<(usize, &'g Entry)>) {
    for entry in entries {
        match shared {
            _ if !entry.name.is_empty() => found.push((shared.unwrap_or(found.len()), entry)),
            None if entry.is_unordered || entry.max > 1 => {
                members(&entry.entries, Some(found.len()), found)
            }
            _ => members(&entry.entries, shared, found),
        }
    }
}

fn guided<'a>(
    within: &Entry,
    parent: Node<'a, 'a>,
    decimal: char,
    found: &mut Segments<'a>,
) -> Result<(), WriteError> {
    expect_attributes(parent, std::iter::empty())?;
    let mut known = Vec::new();
    members(&within.entries, None, &mut known);
    let entry = |child: Node<'a, 'a>| match known
        .iter()
        .find(|it| local(&it.1.name) == local_name(child))
    {
        Some(it) => Ok((*it, child)),
        None => Err(no_place(child, known.iter().map(|it| local(&it.1.name)))),
    };
    let mut children =
        elements_in(parent)?.into_iter().map(entry).collect::<Result<Vec<_>, _>>()?;
    // The keys of a `body` may be in any order.
    children.sort_by_key(|((rank, _), _)| *rank);
    for ((_, entry), child) in children {
        if entry.tag.is_empty() {
            guided(entry, child, decimal, found)?;
            continue;
        }
        let mut segment = Segment::new(&entry.tag, &[]);
        for (index, element) in fields(&entry.fields, child)? {
            let field = &entry.fields[index];
            let mut components = vec![String::new(); field.components.len().max(1)];
            match field.components.is_empty() {
                true => components[0] = value(field, element, decimal)?,
                false => {
                    for (index, component) in fields(&field.components, element)? {
                        components[index] = value(&field.components[index], component, decimal)?;
                    }
                }
            }
            segment.element_mut(index + 1).push(components);
        }
        // A map often makes the elements of a segment for which it has no data.
        if entry.min > 0
            || segment.elements.iter().flatten().flatten().any(|it| !it.is_empty())
            || entry.fields.is_empty()
            || !child.has_children()
        {
            found.push((segment, child));
        }
    }
    Ok(())
}

/// Each child, with the index of its field.
fn fields<'a>(
    known: &[Field],
    parent: Node<'a, 'a>,
) -> Result<Vec<(usize, Node<'a, 'a>)>, WriteError> {
    expect_attributes(parent, std::iter::empty())?;
    let mut found = Vec::<(usize, Node<'_, '_>)>::new();
    let mut is_taken = vec![false; known.len()];
    for child in elements_in(parent)? {
        let is_free = |it: &usize| {
            local(&known[*it].name) == local_name(child) && (known[*it].repeats || !is_taken[*it])
        };
        let index = (0..known.len())
            .find(is_free)
            .ok_or_else(|| no_place(child, known.iter().map(|it| local(&it.name))))?;
        is_taken[index] = true;
        found.push((index, child));
    }
    Ok(found)
}

fn value(field: &Field, element: Node<'_, '_>, decimal: char) -> Result<String, WriteError> {
    let value = value_of(element)?;
    Ok(if field.data == Data::Decimal && decimal == ',' { value.replace('.', ",") } else { value })
}
