//! XPath's four types.

use std::borrow::Cow;

use super::number::Number;
use super::point::Point;

#[derive(Clone)]
pub(super) enum Object<'a> {
    /// In document order, and each once.
    Nodes(Vec<Point<'a>>),
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
}

impl Object<'_> {
    pub(super) fn to_bool(&self) -> bool {
        match self {
            Self::Nodes(points) => !points.is_empty(),
            Self::Bool(bool) => *bool,
            Self::Number(number) => number.to_bool(),
            Self::Text(text) => !text.is_empty(),
        }
    }
}
