//! The secrets of one attempt.
//!
//! Our own errors never quote text that was made from a secret. What a partner answers has to be
//! quoted, and may repeat one in any spelling, so [`Secrets::hide`] searches that.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use crate::{Map, Name, Template};

/// A run of this many bytes of a secret is hidden. Shorter ones would be found in ordinary words.
const FRAGMENT_BYTES: usize = 6;
/// The longest escape that is undone, which is `&#x10FFFF;`.
const ESCAPE_BYTES_MAX: usize = 10;

/// An option that may read secrets but no message, such as a password.
#[derive(Clone, Debug)]
pub struct SecretText {
    pub(crate) written: Name,
    pub(crate) template: Template,
    pub(crate) settings: Map,
}

impl PartialEq for SecretText {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written && self.settings == other.settings
    }
}

/// Reads secrets for one attempt, and remembers them so that they can be kept out of what it tells.
pub struct Secrets<'a> {
    look_up: &'a (dyn Fn(&str) -> Option<String> + Sync),
    /// The secrets that were read, and the text that was made from them.
    known: Vec<String>,
}

impl<'a> Secrets<'a> {
    pub fn new(look_up: &'a (dyn Fn(&str) -> Option<String> + Sync)) -> Self {
        Self { look_up, known: Vec::new() }
    }

    /// Another reader, whose secrets this one does not hide. It is for those that a partner cannot
    /// repeat, since hiding them would only blot out ordinary words that they share.
    pub fn apart(&self) -> Self {
        Self::new(self.look_up)
    }

    pub(crate) fn read(&mut self, name: &str) -> Option<String> {
        (self.look_up)(name).inspect(|secret| self.remember(secret))
    }

    /// Treats this as a secret too, as a token that one has been exchanged for.
    pub fn remember(&mut self, text: &str) {
        if !self.known.iter().any(|known| known == text) {
            self.known.push(text.into());
        }
    }

    /// `text` with `***` for each whole secret, as it is or percent-encoded. This is for text that
    /// must otherwise stay exact.
    pub fn hide_whole(&self, text: &str) -> String {
        let (plain, mut is_hidden) = (unescaped(text), vec![false; text.len()]);
        let bytes = folded(&plain);
        for secret in self.known.iter().filter(|it| it.len() >= FRAGMENT_BYTES) {
            let secret = folded(&unescaped(secret));
            for start in memchr::memmem::find_iter(&bytes, &secret) {
                is_hidden[plain[start].start..plain[start + secret.len() - 1].end].fill(true);
            }
        }
        masked(text, &is_hidden)
    }

    /// `text` with `***` for each secret or part of one: in any letter case, under any escapes of
    /// URLs, JSON and XML, or as Base64 or hexadecimal.
    pub fn hide(&self, text: &str) -> String {
        if self.known.is_empty() {
            return text.into();
        }
        let (plain, mut is_hidden) = (unescaped(text), vec![false; text.len()]);
        let spellings = self.known.iter().flat_map(|secret| spellings(secret));
        let spellings: Vec<_> = spellings.map(|it| unescaped(&it)).collect();
        // The second pass finds a secret whose punctuation has been changed or dropped.
        for (keeps_all, length_min) in [(true, 1), (false, FRAGMENT_BYTES)] {
            let is_kept = |unit: &Unit| keeps_all || unit.byte.is_ascii_alphanumeric();
            let kept = |all: &[Unit]| Vec::from_iter(all.iter().copied().filter(is_kept));
            let fragments = fragments(spellings.iter().map(|it| folded(&kept(it))), length_min);
            let units = kept(&plain);
            let bytes = folded(&units);
            for length in fragments.iter().map(Vec::len).collect::<HashSet<_>>() {
                for (window, units) in bytes.windows(length).zip(units.windows(length)) {
                    if fragments.contains(window) {
                        is_hidden[units[0].start..units[length - 1].end].fill(true);
                    }
                }
            }
        }
        masked(text, &is_hidden)
    }
}

fn spellings(secret: &str) -> Vec<String> {
    let mut all = vec![secret.to_owned(), secret.to_uppercase(), secret.to_lowercase()];
    // Base64 depends on how many bytes come before. Characters that those share are left off.
    let base64 = [0, 1, 2].map(|before| {
        let whole = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..before], secret.as_bytes()].concat());
        whole[(before * 4).div_ceil(3)..].to_owned()
    });
    let hex = hex::encode(secret);
    all.extend(base64.into_iter().chain([hex]).filter(|it| it.len() >= FRAGMENT_BYTES));
    all
}

/// A spelling that is shorter than a fragment counts only as a whole.
fn fragments(spellings: impl Iterator<Item = Vec<u8>>, length_min: usize) -> HashSet<Vec<u8>> {
    let mut all = HashSet::new();
    for spelling in spellings.filter(|it| it.len() >= length_min) {
        all.extend(spelling.windows(FRAGMENT_BYTES.min(spelling.len())).map(Vec::from));
    }
    all
}

fn masked(text: &str, is_hidden: &[bool]) -> String {
    let (mut shown, mut was_hidden) = (String::with_capacity(text.len()), false);
    for (at, character) in text.char_indices() {
        let hides = is_hidden[at..at + character.len_utf8()].contains(&true);
        match (hides, was_hidden) {
            (false, _) => shown.push(character),
            (true, false) => shown.push_str("***"),
            (true, true) => {}
        }
        was_hidden = hides;
    }
    shown
}

/// A byte of unescaped text, and the range of the original that it stands for.
#[derive(Clone, Copy)]
struct Unit {
    byte: u8,
    start: usize,
    end: usize,
}

fn folded(units: &[Unit]) -> Vec<u8> {
    units.iter().map(|unit| unit.byte.to_ascii_lowercase()).collect()
}

/// Each escape is undone as soon as it is complete, so one within another, such as `%252F`, is too.
fn unescaped(text: &str) -> Vec<Unit> {
    let mut units = Vec::<Unit>::with_capacity(text.len());
    for (at, byte) in text.bytes().enumerate() {
        units.push(Unit { byte, start: at, end: at + 1 });
        while let Some((from, bytes)) = last_escape(&units) {
            let start = units[from].start;
            units.truncate(from);
            units.extend(bytes.into_iter().map(|byte| Unit { byte, start, end: at + 1 }));
        }
    }
    units
}

/// Where the escape that `units` end with starts, and what it stands for.
fn last_escape(units: &[Unit]) -> Option<(usize, Vec<u8>)> {
    let from = (units.len().saturating_sub(ESCAPE_BYTES_MAX)..units.len() - 1)
        .rfind(|at| b"%&\\".contains(&units[*at].byte))?;
    let number =
        |digits: &[u8], radix| u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
    let character = |code| Some(char::from_u32(code)?.to_string().into_bytes());
    let bytes = match &folded(&units[from..])[..] {
        [b'%', digits @ ..] if digits.len() == 2 => vec![number(digits, 16)? as u8],
        [b'\\', b'u', digits @ ..] if digits.len() == 4 => character(number(digits, 16)?)?,
        [b'\\', byte @ (b'/' | b'"' | b'\'' | b'\\')] => vec![*byte],
        [b'&', b'#', b'x', digits @ .., b';'] => character(number(digits, 16)?)?,
        [b'&', b'#', digits @ .., b';'] => character(number(digits, 10)?)?,
        b"&amp;" => b"&".into(),
        b"&lt;" => b"<".into(),
        b"&gt;" => b">".into(),
        b"&quot;" => b"\"".into(),
        b"&apos;" => b"'".into(),
        _ => return None,
    };
    Some((from, bytes))
}
