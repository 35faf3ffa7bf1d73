//! Regular expressions in RE2's syntax, as CEL has them, with a bound on the time of a search.

use std::sync::OnceLock;

use regex_automata::Input;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::meta::{self, Regex};
use regex_automata::nfa::thompson;
use regex_syntax::hir::{Hir, HirKind};

use crate::value::shorten;

const SOURCE_BYTES_MAX: usize = 8 << 10;
const AUTOMATON_BYTES_MAX: usize = 4 << 20;
/// A search is taken to read the whole of a text that is no longer than this.
const SHORT_BYTES_MAX: usize = 1 << 10;

#[derive(Debug)]
pub(super) struct Pattern {
    pub(super) regex: Regex,
    /// The most states that a search can have active at once.
    positions: usize,
    syntax: Hir,
    /// For [`Reach`]. `None` if the pattern has no such form.
    automaton: OnceLock<Option<DFA>>,
}

impl Pattern {
    pub(super) fn compile(source: &str) -> Result<Self, String> {
        let refuse = |cause: &dyn std::fmt::Display| {
            format!("{:?} is not a valid regular expression: {cause}", shorten(source, 60))
        };
        if source.len() > SOURCE_BYTES_MAX {
            return Err(refuse(&format!(
                "it is longer than the limit of {SOURCE_BYTES_MAX} bytes"
            )));
        }
        let syntax =
            regex_syntax::parse(&with_ascii_classes(source)).map_err(|error| match &error {
                regex_syntax::Error::Parse(error) => refuse(error.kind()),
                regex_syntax::Error::Translate(error) => refuse(error.kind()),
                _ => refuse(&error),
            })?;
        let regex = meta::Builder::new()
            .configure(meta::Config::new().nfa_size_limit(Some(AUTOMATON_BYTES_MAX)))
            .build_from_hir(&syntax)
            .map_err(|_| refuse(&"it is past the size limit; lower its {n} counts"))?;
        Ok(Self { regex, positions: positions(&syntax), syntax, automaton: OnceLock::new() })
    }

    pub(super) fn memory(&self) -> usize {
        self.regex.memory_usage()
    }

    /// A pattern that was refused may have been built right up to the limit.
    pub(super) fn compile_cost(source: &str, compiled: Option<&Self>) -> usize {
        500 + 20 * source.len() + compiled.map_or(AUTOMATON_BYTES_MAX, Self::memory) / 16
    }

    /// The worst case, in which every position is tried on every byte.
    pub(super) fn search_cost(&self, bytes: usize) -> usize {
        1 + self.positions.saturating_mul(bytes) / 32
    }

    pub(super) fn reach<'a>(&'a self, text: &'a str) -> Reach<'a> {
        let build = || {
            let nfa = thompson::Compiler::new().build_from_hir(&self.syntax).ok()?;
            DFA::builder().build_from_nfa(nfa).ok()
        };
        let automaton =
            (text.len() > SHORT_BYTES_MAX).then(|| self.automaton.get_or_init(build).as_ref());
        Reach { text, automaton: automaton.flatten().map(|it| (it, it.create_cache())) }
    }
}

/// Finds out how far searches read a text. Most stop at the end of their match, but `.*b|a` reads
/// to the end of the line for each `a`, to be sure that there is no `b`.
pub(super) struct Reach<'a> {
    text: &'a str,
    automaton: Option<(&'a DFA, Cache)>,
}

impl Reach<'_> {
    /// Where a search that starts here stops at the latest.
    pub(super) fn of_search(&mut self, start: usize) -> usize {
        let stop = self.automaton.as_mut().and_then(|(automaton, cache)| {
            let input = Input::new(self.text).range(start..);
            let mut state = automaton.start_state_forward(cache, &input).ok()?;
            for (at, byte) in (start..).zip(&self.text.as_bytes()[start..]) {
                state = automaton.next_state(cache, state, *byte).ok()?;
                if state.is_dead() {
                    return Some(at);
                }
            }
            None
        });
        stop.unwrap_or(self.text.len())
    }
}

/// `\d`, `\w`, `\s` and `\b` are ASCII in RE2 but Unicode in this library, where `^\d+$` would
/// pass digits that `int()` cannot read.
fn with_ascii_classes(source: &str) -> String {
    let mut result = String::with_capacity(source.len());
    let mut characters = source.chars();
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        match escaped {
            Some('d') => result += "[0-9]",
            Some('D') => result += "[^0-9]",
            Some('w') => result += "[0-9A-Za-z_]",
            Some('W') => result += "[^0-9A-Za-z_]",
            Some('s') => result += r"[\t\n\f\r\x20]",
            Some('S') => result += r"[^\t\n\f\r\x20]",
            Some('b') => result += r"(?-u:\b)",
            _ => result.extend([character].into_iter().chain(escaped)),
        }
    }
    result
}

fn positions(syntax: &Hir) -> usize {
    match syntax.kind() {
        HirKind::Empty | HirKind::Class(_) | HirKind::Look(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Capture(capture) => positions(&capture.sub).saturating_add(2),
        HirKind::Repetition(repetition) => {
            let copies = repetition.max.unwrap_or(repetition.min).max(1);
            positions(&repetition.sub).saturating_mul(copies as usize)
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(positions).fold(0, usize::saturating_add)
        }
    }
}
