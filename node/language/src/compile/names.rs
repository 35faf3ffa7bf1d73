//! What a name may look like, and which names an application declares.

use indexmap::IndexSet;

use super::Compiler;
use super::fields::Fields;
use super::report::Report;
use super::span::Span;
use crate::{Expression, Name};

/// Leaves room for an id and an extension in a file name of 255 bytes.
const NAME_BYTES_MAX: usize = 128;

/// The names of one kind of thing.
pub(super) struct Declared {
    pub noun: &'static str,
    /// Where one is declared.
    section: &'static str,
    names: IndexSet<Name>,
    /// Declarations were lost to an error, so a name that is not here may be right.
    pub incomplete: bool,
}

impl Declared {
    pub(super) fn new(noun: &'static str, section: &'static str) -> Self {
        Self { noun, section, names: IndexSet::new(), incomplete: false }
    }

    /// Declares the keys of this kind's section of `parent`.
    pub(super) fn declare_section(&mut self, parent: &Fields) {
        self.names.extend(parent.entries(self.section).map(|entry| entry.name.clone()));
        self.incomplete = may_be_incomplete(parent, self.section);
    }

    pub(super) fn insert(&mut self, name: &Name) {
        self.names.insert(name.clone());
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// `name` is certainly not declared.
    pub(super) fn lacks(&self, name: &str) -> bool {
        !self.contains(name) && !self.incomplete
    }

    pub(super) fn len(&self) -> usize {
        self.names.len()
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.names.get_index_of(name)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Name> + Clone {
        self.names.iter()
    }

    /// Whether `name` is declared. If it certainly is not, that is reported.
    pub(super) fn expect(&self, name: &str, span: &Span, report: &mut Report) -> bool {
        if self.lacks(name) {
            let help = report.suggest(name, self.iter().map(|name| &**name));
            report
                .error(span, format!("no {} named \"{name}\"", self.noun))
                .help(help.unwrap_or_else(|| format!("declare it under `{}`", self.section)));
        }
        self.contains(name)
    }
}

/// Whether an error has hidden some of `section`, which an unknown key may have been meant as.
pub(super) fn may_be_incomplete(parent: &Fields, section: &str) -> bool {
    let has_stray_section = parent.strays.iter().any(|stray| stray.value.mapping().is_some());
    parent.incomplete || parent.is_damaged(section) || (parent.lacks(section) && has_stray_section)
}

impl Compiler<'_> {
    /// For a name that goes into URLs, paths and keys as it is: up to 128 ASCII letters, digits,
    /// `_`, `-` and `.`, of which the first is not `-` or `.`.
    pub(super) fn check_name(&mut self, noun: &str, name: &str, span: &Span) {
        let is_safe = |it: char| it.is_ascii_alphanumeric() || matches!(it, '_' | '-' | '.');
        if !(1..=NAME_BYTES_MAX).contains(&name.len())
            || !name.chars().all(is_safe)
            || name.starts_with(['-', '.'])
        {
            self.report.error(span, format!("\"{name}\" cannot be the name of {noun}")).help(
                format!(
                    "use up to {NAME_BYTES_MAX} ASCII letters, digits, `_`, `-` and `.`, \
                 starting with a letter, a digit or `_`"
                ),
            );
        }
    }

    /// For what another application names as `application.name`.
    pub(super) fn check_undotted_name(&mut self, noun: &str, name: &str, span: &Span) {
        if name.contains('.') {
            self.report
                .error(span, format!("\"{name}\" cannot be the name of {noun}"))
                .help("a dot stands between an application and what it defines; use `_` or `-`");
        } else {
            self.check_name(noun, name, span);
        }
    }

    pub(super) fn check_variable_name(&mut self, name: &str, span: &Span) {
        let can_be_read = Expression::parse(name, self.limits)
            .is_ok_and(|it| it.reads().first().is_some_and(|read| &*read.variable == name));
        let help = if matches!(name, "settings" | "instance")
            || (name == "tables" && !self.definitions.tables.is_empty())
        {
            format!("every expression has `{name}` already; choose another name")
        } else if !can_be_read {
            "use letters, digits and `_`, starting with a letter, and no word such as `in` or \
             `null`"
                .into()
        } else {
            return;
        };
        self.report.error(span, format!("\"{name}\" cannot be the name of a variable")).help(help);
    }

    /// For an element's local name or a namespace's prefix.
    pub(super) fn check_xml_name(&mut self, name: &str, span: &Span) {
        let starts = |it: char| it.is_ascii_alphabetic() || it == '_' || !it.is_ascii();
        let continues = |it: char| starts(it) || it.is_ascii_digit() || matches!(it, '-' | '.');
        if !name.starts_with(starts) || !name.chars().all(continues) {
            self.report
                .error(span, format!("\"{name}\" is not an XML name without a prefix"))
                .help("write the name alone, such as Invoice; a type's `namespace` takes the URI");
        }
    }
}
