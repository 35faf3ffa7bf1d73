//! What the XSD validator is given for an element of the type `base64Binary`.
//!
//! It would refuse the line breaks that XML Schema allows there. It also passes over an attachment
//! several times, which takes longer than all the rest of an invoice.

use std::borrow::Cow;

use xsd_schema::parser::frames::ComplexContentResult;
use xsd_schema::validation::SchemaInfo;
use xsd_schema::{SchemaSet, TypeKey, XmlTypeCode};

/// Padding, and the bits before it, lie within this many characters of the end.
const END_CHARS: usize = 8;

/// A text that the validator finds valid if and only if the element's own `text` is.
pub(super) fn equivalent<'t>(text: &'t str, element: &SchemaInfo, set: &SchemaSet) -> Cow<'t, str> {
    let Some(has_facets) = element.schema_type.and_then(|it| has_facets(it, set)) else {
        return text.into();
    };
    let is_fixed =
        element.element_decl.is_some_and(|it| set.arenas.elements[it].fixed_value.is_some());
    let is_compared = has_facets || is_fixed || !set.arenas.identity_constraints.is_empty();
    let without_spaces = |text: &str| String::from_iter(text.split_ascii_whitespace());
    let mut from_end = text.char_indices().rev().filter(|(_, it)| !it.is_ascii_whitespace());
    let (start, end) = text.split_at(from_end.nth(END_CHARS).map_or(0, |(at, _)| at));
    match digit_count(start.as_bytes()).filter(|_| !is_compared) {
        Some(count) => "A".repeat(count % 4) + &without_spaces(end),
        None => without_spaces(text),
    }
    .into()
}

/// `None` if there is anything but white space between the digits. It has no early exit and short
/// sums, so that it compiles to vector instructions.
fn digit_count(bytes: &[u8]) -> Option<usize> {
    let (mut digits, mut spaces) = (0, 0);
    for chunk in bytes.chunks(128) {
        let count =
            |is: fn(u8) -> bool| usize::from(chunk.iter().map(|it| u8::from(is(*it))).sum::<u8>());
        digits += count(|it| it.is_ascii_alphanumeric() | (it == b'+') | (it == b'/'));
        spaces += count(|it| it <= b' ');
    }
    (digits + spaces == bytes.len()).then_some(digits)
}

/// Whether a type restricts `base64Binary` by any facet. `None` if it is not derived from that.
fn has_facets(mut key: TypeKey, set: &SchemaSet) -> Option<bool> {
    let base64 = TypeKey::Simple(set.builtin_types().get_by_type_code(XmlTypeCode::Base64Binary)?);
    let mut has_facets = false;
    while key != base64 {
        let (facets, base) = match key {
            TypeKey::Simple(simple) if set.builtin_types().is_builtin(simple) => return None,
            TypeKey::Simple(simple) => {
                let own = set.arenas.simple_types.get(simple)?;
                (&own.facets, own.resolved_base_type)
            }
            TypeKey::Complex(complex) => {
                let own = set.arenas.complex_types.get(complex)?;
                let ComplexContentResult::Simple(content) = &own.content else { return None };
                (&content.facets, own.resolved_simple_content_type.or(own.resolved_base_type))
            }
        };
        (key, has_facets) = (base?, has_facets || !facets.is_empty());
    }
    Some(has_facets)
}
