//! What makes the tree of a set from its segments, and where that is written.

use super::problem::{Checked, Problem, Wrong};
use super::syntax::Separators;
use crate::document::translation::XmlText;

/// The tree of one set, as it is made.
pub(super) trait Builder {
    /// `elements` is what follows the tag and its separator.
    fn segment(&mut self, tag: &str, elements: Option<&str>, out: &mut Out) -> Checked;

    fn finish(&mut self, out: &mut Out) -> Checked;
}

pub(super) struct Out {
    pub(super) xml: XmlText,
    pub(super) separators: Separators,
    /// Where the segment of each element starts, if that is wanted.
    pub(super) offsets: Option<Vec<usize>>,
    pub(super) at: usize,
}

impl Out {
    #[inline]
    pub(super) fn open(&mut self, start: &str) {
        self.offsets.iter_mut().for_each(|it| it.push(self.at));
        self.xml.open(start);
    }

    /// `written` may have release characters.
    #[inline]
    pub(super) fn leaf(&mut self, name: &str, value: &str) -> Checked {
        self.offsets.iter_mut().for_each(|it| it.push(self.at));
        self.xml.leaf(name, value).map_err(|why| Problem::new(Wrong::Character, why))
    }
}
