//! Finds the delimiters that are in effect at some place of a layout.

use super::layout::LINE_BREAK;

pub(super) struct Delimiters {
    all: Vec<Box<str>>,
    /// The bytes that any of them may start with.
    starts: [bool; 256],
    /// [`LINE_BREAK`] stands for any line break.
    is_loose: bool,
}

impl Delimiters {
    pub(super) fn new<'a>(all: impl IntoIterator<Item = &'a str>, is_loose: bool) -> Self {
        let mut all = Vec::from_iter(all.into_iter().map(Box::<str>::from));
        all.sort();
        all.dedup();
        let mut starts = [false; 256];
        all.iter().for_each(|it| starts[usize::from(it.as_bytes()[0])] = true);
        starts[usize::from(b'\r')] |= is_loose && all.iter().any(|it| it.starts_with(LINE_BREAK));
        Self { all, starts, is_loose }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.all.iter().map(|it| &**it)
    }

    #[inline]
    pub(super) fn may_start(&self, byte: u8) -> bool {
        self.starts[usize::from(byte)]
    }

    /// Whether `text` starts with one. It `is_last` if nothing follows it.
    #[inline]
    pub(super) fn start(&self, text: &[u8], is_last: bool) -> bool {
        text.first().is_some_and(|byte| self.may_start(*byte))
            && self.iter().any(|it| length_at(text, it, self.is_loose, is_last).is_some())
    }
}

/// How long `delimiter` is at the start of `text`. The line break at a file's end may be missing.
#[inline]
pub(super) fn length_at(
    text: &[u8],
    delimiter: &str,
    is_loose: bool,
    is_last: bool,
) -> Option<usize> {
    let mut at = 0;
    for wanted in delimiter.bytes() {
        at += match (wanted, &text[at..]) {
            (b'\n', [b'\r', b'\n', ..]) if is_loose => 2,
            (b'\n', [b'\r', ..]) if is_loose => 1,
            (b'\n' | b'\r', []) if is_last => 0,
            (_, [found, ..]) if *found == wanted => 1,
            _ => return None,
        };
    }
    Some(at)
}

/// For an error.
pub(super) fn describe(delimiter: &str) -> String {
    if delimiter == LINE_BREAK { "the end of the line".into() } else { format!("{delimiter:?}") }
}
