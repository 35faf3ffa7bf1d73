//! From JSON text straight to values.

use std::collections::BTreeSet;

use jiter::{Jiter, JiterError, JiterErrorType, Peek};

use super::{DocumentError, excerpt};
use crate::{Map, Name, Value};

pub(super) fn read(utf8: &[u8], nesting: usize) -> Result<Value, DocumentError> {
    let mut reader = Reader {
        parser: Jiter::new(utf8),
        nesting,
        items: Vec::new(),
        members: Vec::with_capacity(32),
        keys: Keys([const { None }; _]),
    };
    reader.document().map_err(|Invalid { offset, message }| {
        DocumentError::after(&utf8[..offset.min(utf8.len())], message)
    })
}

struct Invalid {
    offset: usize,
    message: String,
}

impl From<JiterError> for Invalid {
    fn from(error: JiterError) -> Self {
        let cause = match error.error_type {
            JiterErrorType::JsonError(cause) => cause.to_string().replace("EOF", "the text ends"),
            JiterErrorType::WrongType { .. } => "expected value".to_owned(),
        };
        Self { offset: error.index, message: format!("not valid JSON: {cause}") }
    }
}

struct Reader<'a> {
    parser: Jiter<'a>,
    nesting: usize,
    /// The items of every open array and the members of every open object, innermost last, so that
    /// each collection is allocated once, at its final size.
    items: Vec<Value>,
    members: Vec<(Name, Value)>,
    keys: Keys,
}

impl Reader<'_> {
    fn document(&mut self) -> Result<Value, Invalid> {
        let first = self.parser.peek()?;
        let value = self.value(first, 0)?;
        self.parser.finish()?;
        Ok(value)
    }

    fn value(&mut self, first: Peek, depth: usize) -> Result<Value, Invalid> {
        let offset = self.parser.current_index();
        Ok(match first {
            Peek::Null => self.parser.known_null().map(|()| Value::Null)?,
            Peek::True | Peek::False => self.parser.known_bool(first)?.into(),
            Peek::String => self.parser.known_str()?.into(),
            Peek::Array | Peek::Object if depth == self.nesting => {
                let message = format!("the nesting is deeper than the limit of {depth}");
                return Err(Invalid { offset, message });
            }
            Peek::Array => self.array(depth + 1)?,
            Peek::Object => self.object(depth + 1)?,
            _ => number(&String::from_utf8_lossy(self.parser.known_number_bytes(first)?))
                .map_err(|message| Invalid { offset, message })?,
        })
    }

    fn array(&mut self, depth: usize) -> Result<Value, Invalid> {
        let start = self.items.len();
        let mut next = self.parser.known_array()?;
        while let Some(first) = next {
            let item = self.value(first, depth)?;
            self.items.push(item);
            next = self.parser.array_step()?;
        }
        Ok(Value::List(self.items.drain(start..).collect()))
    }

    fn object(&mut self, depth: usize) -> Result<Value, Invalid> {
        let (start, offset) = (self.members.len(), self.parser.current_index());
        let mut next = self.parser.known_object()?;
        while let Some(key) = next {
            let key = self.keys.share(key);
            let first = self.parser.peek()?;
            let value = self.value(first, depth)?;
            self.members.push((key, value));
            next = self.parser.next_key()?;
        }
        // A repeated key is refused. The bytes are passed on unchanged, so a filter here and the
        // next system could each read a different one of the two values.
        if let Some(key) = repeated_key(&self.members[start..]) {
            let message = format!("this object has the key {:?} more than once", excerpt(key));
            return Err(Invalid { offset, message });
        }
        Ok(self.members.drain(start..).collect::<Map>().into())
    }
}

fn repeated_key(members: &[(Name, Value)]) -> Option<&str> {
    let keys = || members.iter().map(|(key, _)| &**key);
    if members.len() <= 32 {
        let mut numbered = keys().enumerate();
        return numbered.find(|&(i, key)| keys().take(i).any(|k| k == key)).map(|(_, key)| key);
    }
    let mut seen = BTreeSet::new();
    keys().find(|key| !seen.insert(*key))
}

fn number(digits: &str) -> Result<Value, String> {
    match digits.parse() {
        Ok(int) if digits != "-0" => Ok(Value::DocumentInt(int)),
        _ => digits
            .parse()
            .map(Value::Decimal)
            .map_err(|_| format!("the number {} is out of range", excerpt(digits))),
    }
}

/// Recent keys, so that the objects of an array share theirs.
struct Keys([Option<Name>; 64]);

impl Keys {
    fn share(&mut self, key: &str) -> Name {
        let hash = key.bytes().fold(0, |hash: u8, byte| hash.wrapping_mul(31).wrapping_add(byte));
        match &mut self.0[usize::from(hash % 64)] {
            Some(known) if **known == *key => known.clone(),
            slot => slot.insert(key.into()).clone(),
        }
    }
}
