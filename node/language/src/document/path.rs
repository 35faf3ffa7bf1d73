//! The dotted keys of `edit`: `A.B[1].C`, `A.@id`, `A['@id']` or `a['key.with.dots']`.

use crate::Name;

/// A place in a document, from its root. Invariant: it has at least one step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EditPath {
    pub(super) source: Name,
    /// Each with the offset in `source` where it ends.
    steps: Vec<(Step, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Key(Name),
    Index(usize),
}

impl EditPath {
    pub fn parse(source: &str) -> Result<Self, String> {
        if source.starts_with('/') {
            return Err(
                "XPath is not supported here; write a dotted path such as `A.B[0].C`".into()
            );
        }
        let mut steps = Vec::new();
        let mut rest = source;
        while steps.is_empty() || !rest.is_empty() {
            let (step, after) = if let Some(inside) = rest.strip_prefix('[') {
                bracketed(inside)?
            } else if steps.is_empty() {
                name(rest)?
            } else {
                name(rest.strip_prefix('.').ok_or(format!("expected `.` or `[` before `{rest}`"))?)?
            };
            rest = after;
            steps.push((step, source.len() - rest.len()));
        }
        Ok(Self { source: source.into(), steps })
    }

    pub(crate) fn steps(&self) -> Vec<Step> {
        self.steps.iter().map(|(step, _)| step.clone()).collect()
    }

    pub(super) fn step(&self, index: usize) -> Option<&Step> {
        self.steps.get(index).map(|(step, _)| step)
    }

    /// Its first `count` steps, for an error.
    pub(super) fn describe(&self, count: usize) -> String {
        match self.steps[..count].last() {
            Some((_, end)) => format!("`{}`", &self.source[..*end]),
            None => "the body".to_owned(),
        }
    }
}

fn name(text: &str) -> Result<(Step, &str), String> {
    let (name, rest) = text.split_at(text.find(['.', '[', ']']).unwrap_or(text.len()));
    if name.is_empty() {
        return Err("a name is missing; write a path such as `A.B[0].C`".into());
    }
    Ok((Step::Key(name.into()), rest))
}

fn bracketed(text: &str) -> Result<(Step, &str), String> {
    let step = match text.chars().next() {
        Some(quote @ ('\'' | '"')) => text[1..]
            .split_once(&format!("{quote}]"))
            .map(|(key, rest)| (Step::Key(key.into()), rest)),
        _ => text
            .split_once(']')
            .and_then(|(index, rest)| Some((Step::Index(index.parse().ok()?), rest))),
    };
    step.ok_or_else(|| "expected an index such as `[0]` or a key such as `['a.b']`".into())
}
