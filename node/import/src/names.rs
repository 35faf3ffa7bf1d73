//! BizTalk's names, as ones that an application may have.

use std::collections::HashSet;

/// What CEL or a step's scope already has a meaning for.
const RESERVED: [&str; 34] = [
    "as",
    "base64",
    "break",
    "cel",
    "const",
    "continue",
    "dotnet",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "instance",
    "json",
    "let",
    "loop",
    "math",
    "namespace",
    "null",
    "optional",
    "package",
    "regex",
    "return",
    "secret",
    "settings",
    "strings",
    "tables",
    "true",
    "var",
    "void",
    "while",
    "xml",
];

/// A name is also that of a file, with room for a suffix.
const LENGTH_MAX: usize = 100;

/// Hands out names that differ from each other, even where letter case does not count.
#[derive(Clone, Default)]
pub(crate) struct Names(HashSet<String>);

impl Names {
    pub(crate) fn is_taken(&self, name: &str) -> bool {
        self.0.contains(&name.to_lowercase())
    }

    /// The first of `wishes` that is free, or else the first with a number.
    pub(crate) fn take(&mut self, wishes: &[&str]) -> String {
        let numbered = (2..).map(|number| format!("{}_{number}", wishes[0]));
        let mut names = wishes.iter().map(|it| it.to_string()).chain(numbered);
        names.find(|it| self.0.insert(it.to_lowercase())).expect("the numbers do not end")
    }
}

fn spelt_with(text: &str, marks: &[char], filler: char) -> String {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || marks.contains(&it);
    let text = deunicode::deunicode_with_tofu(text, " ");
    let words = text.split(|it| !is_allowed(it)).filter(|it| !it.is_empty());
    let mut name = Vec::from_iter(words).join(&filler.to_string());
    name.truncate(LENGTH_MAX);
    match name.trim_matches(['.', '-']) {
        "" => "Unnamed".into(),
        name => name.into(),
    }
}

/// For an application, a port or a file.
pub(crate) fn dotted(text: &str) -> String {
    spelt_with(text, &['_', '-', '.'], '-')
}

/// For a type, a map, an orchestration or a policy.
pub(crate) fn plain(text: &str) -> String {
    spelt_with(text, &['_', '-'], '_')
}

/// For what an expression names: a variable, a setting, a property or a function.
pub(crate) fn identifier(text: &str) -> String {
    match spelt_with(text, &['_'], '_') {
        name if name.starts_with(|it: char| it.is_ascii_digit()) => format!("_{name}"),
        name if RESERVED.contains(&&*name) => format!("{name}_"),
        name => name,
    }
}

/// `Order`, of `Shop.Schemas.Order`.
pub(crate) fn last_part(name: &str) -> &str {
    name.rsplit(['.', '+']).next().unwrap_or(name)
}

/// A .NET type's name without its assembly.
pub(crate) fn without_assembly(name: &str) -> &str {
    name.split(',').next().unwrap_or(name).trim()
}

/// Whether `word` is in `text`, and not just as part of a longer name.
pub(crate) fn mentions(text: &str, word: &str) -> bool {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').any(|it| it == word)
}
