//! What is wrong with a segment of a set.

/// Each has a code in an acknowledgement.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wrong {
    Unexpected,
    Missing,
    TooMany,
    TooShort,
    TooLong,
    Character,
    Code,
    Date,
    Time,
}

#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(super) wrong: Wrong,
    pub(super) message: String,
    pub(super) tag: String,
    /// Each counts from 1, and is 0 if the problem is not that narrow.
    pub(super) segment: usize,
    pub(super) element: usize,
    pub(super) component: usize,
}

impl Problem {
    pub(super) fn new(wrong: Wrong, message: String) -> Box<Self> {
        Box::new(Self { wrong, message, tag: String::new(), segment: 0, element: 0, component: 0 })
    }

    pub(super) fn in_element(mut self: Box<Self>, index: usize) -> Box<Self> {
        self.element = index + 1;
        self
    }

    pub(super) fn in_component(mut self: Box<Self>, index: usize) -> Box<Self> {
        self.component = index + 1;
        self
    }
}

pub(super) type Checked = Result<(), Box<Problem>>;
