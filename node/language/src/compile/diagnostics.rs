//! Errors and warnings about a definition, and how they are shown.

use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

use super::span::{File, Span};

/// A longer line was written by a program, and gets a position but no snippet.
const SNIPPET_BYTES_MAX: usize = 2_000;

/// What is wrong with a definition, in the order of its files and lines.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.render(false))]
pub struct Diagnostics(pub(super) Vec<Diagnostic>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    pub message: String,
    pub help: Option<String>,
    /// The line, and the part of it to underline.
    excerpt: Option<(String, Range<usize>)>,
    /// Another place that bears on this one, such as an earlier definition.
    pub(super) related: Option<Box<Diagnostic>>,
}

impl Diagnostics {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn error_count(&self) -> usize {
        self.iter().filter(|diagnostic| diagnostic.severity == Severity::Error).count()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter()
    }

    /// Puts `folder` before each file's name, so that a terminal can link to it.
    #[must_use]
    pub fn under(mut self, folder: &Path) -> Self {
        self.0.iter_mut().for_each(|diagnostic| diagnostic.move_under(folder));
        self
    }

    /// Each diagnostic with its snippet, a blank line between them and no line break at the end.
    pub fn render(&self, colour: bool) -> String {
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let rendered: Vec<_> = self.iter().map(|item| renderer.render(&[item.group()])).collect();
        rendered.join("\n\n")
    }
}

impl Diagnostic {
    pub(super) fn new(severity: Severity, span: &Span, message: String) -> Self {
        let (line, extent) = span.file.line_at(span.range.start);
        let text = &span.file.text[extent.clone()];
        let marked = span.range.start - extent.start..span.range.end.min(extent.end) - extent.start;
        Self {
            severity,
            file: span.file.name.to_string(),
            line,
            column: text[..marked.start].chars().count() + 1,
            message,
            help: None,
            excerpt: (text.len() <= SNIPPET_BYTES_MAX).then(|| (text.to_owned(), marked)),
            related: None,
        }
    }

    fn move_under(&mut self, folder: &Path) {
        if self.file != File::OVERRIDE {
            self.file = folder.join(&self.file).display().to_string();
        }
        if let Some(related) = &mut self.related {
            related.move_under(folder);
        }
    }

    fn group(&self) -> Group<'_> {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let related = self.related.as_deref();
        level
            .primary_title(&self.message)
            .element(self.snippet(AnnotationKind::Primary, None))
            .elements(related.map(|it| it.snippet(AnnotationKind::Context, Some(&it.message))))
            .elements(self.help.as_ref().map(|help| Level::HELP.message(help)))
    }

    fn snippet<'a>(&'a self, kind: AnnotationKind, label: Option<&'a str>) -> Element<'a> {
        match &self.excerpt {
            Some((text, marked)) => Snippet::source(text)
                .path(&self.file)
                .line_start(self.line)
                .annotation(kind.span(marked.clone()).label(label))
                .into(),
            None => Origin::path(&self.file).line(self.line).char_column(self.column).into(),
        }
    }
}
