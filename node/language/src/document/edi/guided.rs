//! Reads a set into the tree that its [`Guide`] describes, and checks it on the way.

use std::borrow::Cow;

use super::builder::{Builder, Out};
use super::guide::{Data, Entry, Field, Guide, PREFIX, local};
use super::problem::{Checked, Problem, Wrong};
use super::syntax::Separators;
use crate::document::xml::envelope::escape;
use crate::shorten;

/// The segments around a set. They have been checked, and not every schema has them.
pub(super) const FRAME: [&str; 4] = ["ST", "SE", "UNH", "UNT"];

pub(super) struct Guided<'a> {
    guide: &'a Guide,
    validates: bool,
    /// The root, and the loops that are open in it.
    open: Vec<Place<'a>>,
}

/// How far a loop has come: to this entry, which has occurred so often.
struct Place<'a> {
    within: &'a Entry,
    index: usize,
    count: u32,
}

/// A segment that is looking for its place.
#[derive(Clone, Copy)]
struct Sought<'a> {
    tag: &'a str,
    elements: &'a str,
    separators: &'a Separators,
}

impl Sought<'_> {
    fn begins(self, entry: &Entry) -> bool {
        if entry.tag.is_empty() {
            return self.index_in(&Place { within: entry, index: 0, count: 0 }).is_some_and(
                |index| {
                    entry.is_unordered
                        || (entry.entries[..index].iter())
                            .all(|it| !entry.has_leader && it.needed_tag().is_none())
                },
            );
        }
        let Self { separators, .. } = self;
        entry.tag == self.tag
            && entry.triggers.iter().all(|trigger| {
                let element =
                    separators.split(self.elements, Some(separators.element)).nth(trigger.element);
                let value = element.and_then(|it| {
                    separators.split(it, Some(separators.component)).nth(trigger.component)
                });
                trigger.values.iter().any(|it| Some(&**it) == value)
            })
    }

    /// The nearest entry of a loop that it can be or begin.
    fn index_in(self, Place { within, index, count }: &Place<'_>) -> Option<usize> {
        let entries = &within.entries;
        let range = match entries.get(*index) {
            _ if within.is_unordered => 0..entries.len(),
            Some(_) if within.has_leader && (*index, *count) == (0, 0) => 0..1,
            Some(current) if *count >= current.max => index + 1..entries.len(),
            _ => *index..entries.len(),
        };
        range.into_iter().find(|it| self.begins(&entries[*it]))
    }
}

impl<'a> Guided<'a> {
    pub(super) fn new(guide: &'a Guide, validates: bool, out: &mut Out) -> Self {
        match &*guide.namespace {
            "" => out.open(&guide.root.name),
            uri => out.open(&format!("{} xmlns:{PREFIX}=\"{}\"", guide.root.name, escape(uri))),
        }
        Self { guide, validates, open: vec![Place { within: &guide.root, index: 0, count: 0 }] }
    }

    /// Refuses to pass a required entry on the way to the one at `to`.
    fn expect_done(&self, Place { within, index, count }: &Place<'_>, to: usize) -> Checked {
        if !self.validates || within.is_unordered {
            return Ok(());
        }
        let mut passed = within.entries.iter().take(to).skip(*index + usize::from(*count > 0));
        let Some(tag) = passed.find_map(|it| it.needed_tag().filter(|it| !FRAME.contains(it)))
        else {
            return Ok(());
        };
        let mut problem = Problem::new(
            Wrong::Missing,
            format!("expected {tag} before it, in {}", local(&within.name)),
        );
        problem.tag = tag.into();
        Err(problem)
    }

    fn close_to(&mut self, depth: usize, out: &mut Out) -> Checked {
        while self.open.len() > depth
            && let Some(place) = self.open.pop()
        {
            self.expect_done(&place, usize::MAX)?;
            if !place.within.name.is_empty() {
                out.xml.close(&place.within.name);
            }
        }
        Ok(())
    }

    /// The elements of a segment or, with a `separator` of components, those of a composite.
    fn fields(
        &self,
        fields: &[Field],
        text: &str,
        is_composite: bool,
        validates: bool,
        out: &mut Out,
    ) -> Checked {
        let separators = out.separators;
        let blame = if is_composite { Problem::in_component } else { Problem::in_element };
        let mut values = separators.split(
            text,
            Some(if is_composite { separators.component } else { separators.element }),
        );
        for (index, field) in fields.iter().enumerate() {
            match values.next().filter(|it| it.contains(|it| it != separators.component)) {
                Some(value) => {
                    let repetition = separators.repetition.filter(|_| field.repeats);
                    separators
                        .split(value, repetition)
                        .try_for_each(|it| self.field(field, it, validates, out))
                        .map_err(|it| blame(it, index))?;
                }
                None if field.is_required && validates => {
                    return Err(blame(
                        Problem::new(Wrong::Missing, format!("{} is required", local(&field.name))),
                        index,
                    ));
                }
                None => {}
            }
        }
        match values.position(|it| !it.is_empty()) {
            Some(extra) => Err(blame(
                Problem::new(Wrong::TooMany, format!("the schema has only {} here", fields.len())),
                fields.len() + extra,
            )),
            None => Ok(()),
        }
    }

    fn field(&self, field: &Field, text: &str, validates: bool, out: &mut Out) -> Checked {
        if !field.components.is_empty() {
            out.open(&field.name);
            self.fields(&field.components, text, true, validates, out)?;
            out.xml.close(&field.name);
            return Ok(());
        }
        let separators = out.separators;
        // X12 has no way to escape its component separator, so senders leave it in text.
        if separators.release.is_some()
            && separators.split(text, Some(separators.component)).skip(1).any(|it| !it.is_empty())
        {
            return Err(Problem::new(
                Wrong::TooMany,
                format!("{} has no components", local(&field.name)),
            ));
        }
        let text = separators
            .release
            .and_then(|_| separators.split(text, Some(separators.component)).next())
            .unwrap_or(text);
        let mut value = separators.unescape(text);
        if field.data == Data::Decimal && separators.release.is_some() && value.contains(',') {
            value = Cow::from(value.replace(',', "."));
        }
        if validates {
            self.check(field, &value)?;
        }
        out.leaf(&field.name, &value)
    }

    fn check(&self, field: &Field, value: &str) -> Checked {
        let refuse = |wrong, expected: &str| {
            Err(Problem::new(
                wrong,
                format!("expected {expected}, but found {:?}", shorten(value, 60)),
            ))
        };
        let is_digits = |text: &str| text.bytes().all(|it| it.is_ascii_digit());
        let unsigned = value.strip_prefix('-').unwrap_or(value);
        let (whole, fraction) = unsigned
            .split_once('.')
            .filter(|_| field.data == Data::Decimal)
            .unwrap_or((unsigned, ""));
        // Neither a sign nor a point counts toward the length of a number.
        let length = match field.data {
            Data::Integer | Data::Decimal
                if !is_digits(whole)
                    || !is_digits(fraction)
                    || whole.len() + fraction.len() == 0 =>
            {
                return refuse(
                    Wrong::Character,
                    if field.data == Data::Integer { "only digits" } else { "a number" },
                );
            }
            Data::Integer | Data::Decimal => whole.len() + fraction.len(),
            Data::Date if !(is_digits(value) && is_date(value)) => {
                return refuse(Wrong::Date, "a date such as 20301231");
            }
            Data::Time if !(is_digits(value) && is_time(value)) => {
                return refuse(Wrong::Time, "a time such as 2359");
            }
            _ => value.chars().count(),
        };
        let codes = field.code_list.map(|it| &self.guide.code_lists[it]);
        match field.longest {
            _ if codes
                .is_some_and(|it| it.binary_search_by(|code| (**code).cmp(value)).is_err()) =>
            {
                refuse(
                    Wrong::Code,
                    &format!("one of the schema's codes for {}", local(&field.name)),
                )
            }
            Some(longest) if length > longest as usize => {
                refuse(Wrong::TooLong, &format!("at most {longest} characters"))
            }
            // The schemas of 4010 ask for a century, and BizTalk does not.
            _ if length < field.shortest as usize && field.data != Data::Date => {
                refuse(Wrong::TooShort, &format!("at least {} characters", field.shortest))
            }
            _ => Ok(()),
        }
    }
}

fn is_date(digits: &str) -> bool {
    let number = |from: usize, to: usize| {
        digits[digits.len().saturating_sub(from)..digits.len() - to].parse::<i16>().unwrap_or(0)
    };
    matches!(digits.len(), 6 | 8)
        && jiff::civil::Date::new(number(8, 4), number(4, 2) as i8, number(2, 0) as i8).is_ok()
}

fn is_time(digits: &str) -> bool {
    matches!(digits.len(), 4 | 6..=8)
        && &digits[..2] < "24"
        && &digits[2..4] < "60"
        && digits.get(4..6).is_none_or(|it| it < "60")
}

impl Builder for Guided<'_> {
    fn segment(&mut self, tag: &str, elements: Option<&str>, out: &mut Out) -> Checked {
        let (separators, elements, is_frame) =
            (out.separators, elements.unwrap_or_default(), FRAME.contains(&tag));
        let sought = Sought { tag, elements, separators: &separators };
        let mut places = self.open.iter().enumerate().rev();
        let Some((depth, mut index)) =
            places.find_map(|(depth, it)| Some((depth, sought.index_in(it)?)))
        else {
            let why = "the schema has no place for it here, or for this many of it";
            return if is_frame {
                Ok(())
            } else {
                Err(Problem::new(Wrong::Unexpected, why.into()))
            };
        };
        self.close_to(depth + 1, out)?;
        while let Some(place) = self.open.pop() {
            self.expect_done(&place, index)?;
            let (entry, count) = (
                &place.within.entries[index],
                if place.index == index { place.count.saturating_add(1) } else { 1 },
            );
            self.open.push(Place { index, count, ..place });
            if !entry.name.is_empty() {
                out.open(&entry.name);
            }
            if !entry.tag.is_empty() {
                self.fields(&entry.fields, elements, false, self.validates && !is_frame, out)?;
                out.xml.close(&entry.name);
                break;
            }
            let inner = Place { within: entry, index: 0, count: 0 };
            index = sought.index_in(&inner).expect("the segment begins the loop");
            self.open.push(inner);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Out) -> Checked {
        self.close_to(0, out)
    }
}
