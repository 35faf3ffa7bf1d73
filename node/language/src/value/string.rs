//! The characters of a string value.
//!
//! A loop that adds to a string would copy all of it in each round. So a long one that is added to
//! is kept in pieces, which are joined only when something reads it.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::{List, Value};

#[derive(Clone)]
pub struct Str(Form);

#[derive(Clone)]
enum Form {
    Whole(Arc<str>),
    Pieces(Arc<Pieces>),
}

struct Pieces {
    /// Strings, of which only the first may be short. There is at least one.
    start: List,
    /// It is short.
    end: String,
    len: usize,
    chars: usize,
    joined: OnceLock<Arc<str>>,
}

impl Str {
    /// A string with fewer bytes is short, and is copied when it is added to.
    pub(crate) const LONG_BYTES: usize = 1 << 10;

    /// In bytes.
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Whole(whole) => whole.len(),
            Form::Pieces(pieces) => pieces.len,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn is_long(&self) -> bool {
        self.len() >= Self::LONG_BYTES
    }

    pub fn shared(&self) -> &Arc<str> {
        match &self.0 {
            Form::Whole(whole) => whole,
            Form::Pieces(pieces) => pieces.joined.get_or_init(|| pieces.from(0).into()),
        }
    }

    /// How much [`Self::char_count`] reads.
    pub(crate) fn uncounted_bytes(&self) -> usize {
        if let Form::Whole(whole) = &self.0 { whole.len() } else { 0 }
    }

    pub(crate) fn char_count(&self) -> usize {
        match &self.0 {
            Form::Whole(whole) => whole.chars().count(),
            Form::Pieces(pieces) => pieces.chars,
        }
    }

    /// This followed by `other`. Only the shorter of the two is copied.
    pub fn concat(&self, other: &Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { self }.clone();
        } else if !self.is_long() && !other.is_long() {
            return [&**self, &**other].concat().into();
        }
        let (start, end) = if self.len() >= other.len() {
            self.followed_by(other)
        } else {
            other.preceded_by(self)
        };
        let (len, chars) = (self.len() + other.len(), self.char_count() + other.char_count());
        Self(Form::Pieces(Pieces { start, end, len, chars, joined: OnceLock::new() }.into()))
    }

    fn start_and_end(&self) -> (List, &str) {
        match &self.0 {
            Form::Whole(_) => (List::from_iter([self.clone().into()]), ""),
            Form::Pieces(pieces) => (pieces.start.clone(), &pieces.end),
        }
    }

    fn followed_by(&self, more: &str) -> (List, String) {
        let (start, end) = self.start_and_end();
        match [end, more].concat() {
            end if end.len() < Self::LONG_BYTES => (start, end),
            end => (start.concat(&List::from_iter([end.into()])), String::new()),
        }
    }

    fn preceded_by(&self, more: &str) -> (List, String) {
        let (start, end) = self.start_and_end();
        let start = match start.get(0) {
            Some(Value::String(first)) if !first.is_long() => {
                start.with(0, [more, first].concat().into())
            }
            _ => List::from_iter([more.into()]).concat(&start),
        };
        (start, end.into())
    }

    pub fn ptr_eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Form::Whole(a), Form::Whole(b)) => Arc::ptr_eq(a, b),
            (Form::Pieces(a), Form::Pieces(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// What has been added to `earlier`, if this was certainly made so. It reads only that.
    pub fn added_to(&self, earlier: &Self) -> Option<String> {
        let Form::Pieces(own) = &self.0 else { return None };
        match &earlier.0 {
            Form::Whole(_) => {
                let is_first =
                    matches!(own.start.get(0), Some(Value::String(it)) if it.ptr_eq(earlier));
                is_first.then(|| own.from(1))
            }
            Form::Pieces(theirs) if own.start.extends(&theirs.start) => {
                own.from(theirs.start.len()).strip_prefix(&theirs.end).map(str::to_owned)
            }
            Form::Pieces(_) => None,
        }
    }
}

impl Pieces {
    /// The text from this piece on.
    fn from(&self, first: usize) -> String {
        let start = self.start.iter_from(first).filter_map(|piece| match piece {
            Value::String(piece) => Some(&**piece),
            _ => None,
        });
        Vec::from_iter(start.chain([self.end.as_str()])).concat()
    }
}

impl Deref for Str {
    type Target = str;

    fn deref(&self) -> &str {
        self.shared()
    }
}

impl<T: Into<Arc<str>>> From<T> for Str {
    fn from(text: T) -> Self {
        Self(Form::Whole(text.into()))
    }
}

impl PartialEq for Str {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && **self == **other
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(out)
    }
}

impl fmt::Display for Str {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(out)
    }
}
