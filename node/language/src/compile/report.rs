//! Gathers diagnostics while the compiler carries on.
//!
//! Invariant: however broken the input, the report and the work spent on it are bounded.

use std::collections::HashSet;

use super::diagnostics::{Diagnostic, Diagnostics, Severity};
use super::span::Span;
use crate::{Name, did_you_mean, shorten};

/// The most errors that are reported, and the most warnings.
const DIAGNOSTICS_MAX: usize = 1_000;
/// Messages quote users' text, which can be of any length.
const MESSAGE_CHARS_MAX: usize = 400;
/// Comparisons of a word with a candidate, for all suggestions together.
const COMPARISONS_MAX: usize = 200_000;
/// Without a close candidate, up to this many are listed.
const LISTED_MAX: usize = 14;

#[derive(Default)]
pub(super) struct Report {
    /// The definition has been deployed before, so [`Self::deploy_error`] does not stop it.
    pub(super) is_deployed: bool,
    items: Vec<Diagnostic>,
    /// What has been reported, so that an alias does not repeat its anchor's errors.
    seen: HashSet<(Name, usize, String)>,
    errors: usize,
    warnings: usize,
    comparisons: usize,
}

/// The diagnostic just reported, unless it was dropped.
pub struct Reported<'a>(Option<&'a mut Diagnostic>);

impl Report {
    pub(super) fn error(&mut self, span: &Span, message: impl AsRef<str>) -> Reported<'_> {
        self.add(Severity::Error, span, message.as_ref())
    }

    /// An error that stops a deployment, but is only a warning for a version that is already
    /// stored. An earlier release accepted that version and it may have unfinished work, so the
    /// caller must still compile the part.
    pub(super) fn deploy_error(&mut self, span: &Span, message: impl AsRef<str>) -> Reported<'_> {
        let severity = if self.is_deployed { Severity::Warning } else { Severity::Error };
        self.add(severity, span, message.as_ref())
    }

    pub(super) fn warning(&mut self, span: &Span, message: impl AsRef<str>) -> Reported<'_> {
        self.add(Severity::Warning, span, message.as_ref())
    }

    fn add(&mut self, severity: Severity, span: &Span, message: &str) -> Reported<'_> {
        let count = match severity {
            Severity::Error => &mut self.errors,
            Severity::Warning => &mut self.warnings,
        };
        let message = printable(message);
        if *count > DIAGNOSTICS_MAX
            || !self.seen.insert((span.file.name.clone(), span.range.start, message.clone()))
        {
            return Reported(None);
        }
        *count += 1;
        if *count > DIAGNOSTICS_MAX {
            let message = format!("only the first {DIAGNOSTICS_MAX} are shown; more follow here");
            self.items.push(Diagnostic::new(severity, span, message));
            return Reported(None);
        }
        self.items.push(Diagnostic::new(severity, span, message));
        Reported(self.items.last_mut())
    }

    /// Further errors are dropped, so there is no use in working out where they are.
    pub(super) fn is_full(&self) -> bool {
        self.errors > DIAGNOSTICS_MAX
    }

    pub(super) fn closest<'a>(
        &mut self,
        word: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Option<&'a str> {
        let allowed = candidates.into_iter().take(COMPARISONS_MAX - self.comparisons);
        did_you_mean(word, allowed.inspect(|_| self.comparisons += 1))
    }

    /// Advice that names the closest of the `candidates`, if any is close.
    pub(super) fn hint<'a>(
        &mut self,
        word: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Option<String> {
        self.closest(word, candidates).map(|closest| format!("did you mean \"{closest}\"?"))
    }

    /// Advice for a `word` that is none of the `candidates`: the closest, or else all of a few.
    pub(super) fn suggest<'a>(
        &mut self,
        word: &str,
        candidates: impl Iterator<Item = &'a str> + Clone,
    ) -> Option<String> {
        if let Some(hint) = self.hint(word, candidates.clone()) {
            return Some(hint);
        }
        let listed: Vec<_> = candidates.take(LISTED_MAX + 1).collect();
        (1..=LISTED_MAX).contains(&listed.len()).then(|| format!("expected {}", either(&listed)))
    }

    pub(super) fn finish(mut self) -> Diagnostics {
        self.items.sort_by(|a, b| (&a.file, a.line, a.column).cmp(&(&b.file, b.line, b.column)));
        Diagnostics(self.items)
    }
}

impl Reported<'_> {
    pub fn help(self, help: impl AsRef<str>) -> Self {
        self.maybe_help(Some(help))
    }

    pub(super) fn maybe_help(mut self, help: Option<impl AsRef<str>>) -> Self {
        if let Some(diagnostic) = &mut self.0 {
            diagnostic.help = help.map(|help| printable(help.as_ref()));
        }
        self
    }

    pub(super) fn also(mut self, span: &Span, label: &str) -> Self {
        if let Some(diagnostic) = &mut self.0 {
            let related = Diagnostic::new(diagnostic.severity, span, printable(label));
            diagnostic.related = Some(Box::new(related));
        }
        self
    }
}

/// `a, b or c`
pub(super) fn either(words: &[&str]) -> String {
    match words {
        [first @ .., last] if !first.is_empty() => format!("{} or {last}", first.join(", ")),
        _ => words.concat(),
    }
}

/// One short line, with control characters escaped.
fn printable(text: &str) -> String {
    let mut line = String::new();
    for character in shorten(text, MESSAGE_CHARS_MAX).chars() {
        match character.is_control() {
            true => line.extend(character.escape_default()),
            false => line.push(character),
        }
    }
    line
}
