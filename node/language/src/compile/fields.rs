//! Checks a mapping against its table of keys.
//!
//! Invariant: a value that [`Fields::get`] returns has its key's shape, and so has each item or
//! entry in it that is not [`Kind::Broken`]. A misspelt key is reported and then read as the key
//! that was meant, so that one typo makes one error.

use std::rc::Rc;

use super::Compiler;
use super::grammar::{Grammar, Key, Shape};
use super::report::either;
use super::span::Span;
use super::steps::VERBS;
use super::yaml::{Entry, Kind, Node};
use crate::Name;

pub(super) struct Fields {
    /// The mapping's first key, or the mapping itself if it is empty.
    pub span: Span,
    known: Vec<Field>,
    /// Entries whose key is neither known nor close to one that is.
    pub strays: Vec<Entry>,
    /// Entries were lost to an earlier error.
    pub incomplete: bool,
}

struct Field {
    key: &'static Key,
    span: Span,
    value: Node,
}

impl Fields {
    fn field(&self, name: &str) -> Option<&Field> {
        self.known.iter().find(|field| field.key.name == name)
    }

    /// The value, unless it is absent or broken.
    pub(super) fn get(&self, name: &str) -> Option<&Node> {
        self.field(name).map(|it| &it.value).filter(|value| !matches!(value.kind, Kind::Broken))
    }

    /// The grammar of a key whose value may be a mapping with keys of its own.
    pub(super) fn grammar(&self, name: &str) -> Option<&'static Grammar> {
        match self.field(name)?.key.shape {
            Shape::Mapping(it) | Shape::Abbreviable(it) | Shape::FlagOr(it) => Some(it),
            _ => None,
        }
    }

    /// Where the key was written, whatever became of its value.
    pub(super) fn key(&self, name: &str) -> Option<&Span> {
        self.field(name).map(|field| &field.span)
    }

    /// The key is absent, and not because of an error.
    pub(super) fn lacks(&self, name: &str) -> bool {
        self.field(name).is_none() && !self.incomplete
    }

    /// The key is absent, and no unknown key may have been meant as it.
    pub(super) fn surely_lacks(&self, name: &str) -> bool {
        self.lacks(name) && self.strays.is_empty()
    }

    /// Some of what was written under the key has been lost to an error.
    pub(super) fn is_damaged(&self, name: &str) -> bool {
        self.field(name).is_some_and(|field| match &field.value.kind {
            Kind::Broken => true,
            Kind::List(items) => items.iter().any(|item| matches!(item.kind, Kind::Broken)),
            Kind::Mapping(mapping) => mapping.incomplete,
            Kind::Scalar { .. } => false,
        })
    }

    pub(super) fn entries(&self, name: &str) -> impl Iterator<Item = &Entry> + Clone + use<'_> {
        self.get(name).into_iter().flat_map(Node::entries)
    }

    pub(super) fn items(&self, name: &str) -> &[Node] {
        self.get(name).map_or(&[], Node::items)
    }

    /// The names under a key that takes one or a list.
    pub(super) fn names(&self, name: &str) -> impl Iterator<Item = (&Name, &Span)> + use<'_> {
        self.items(name).iter().filter_map(|item| Some((item.text()?, &item.span)))
    }
}

impl Compiler<'_> {
    /// `node` has been through [`Self::conform`]: it is a mapping, null or broken.
    pub(super) fn fields(&mut self, node: &Node, grammar: &Grammar) -> Fields {
        let mut fields = Fields {
            span: node.entries().next().map_or(&node.span, |entry| &entry.key).clone(),
            known: Vec::new(),
            strays: Vec::new(),
            incomplete: node.mapping().map_or(!node.is_null(), |mapping| mapping.incomplete),
        };
        let is_written =
            |key: &Key| node.mapping().is_some_and(|it| it.entries.contains_key(key.name));
        for entry in node.entries() {
            let key = grammar.keys().find(|key| key.name == &*entry.name).or_else(|| {
                let free =
                    grammar.keys().filter(|it| !is_written(it) && fields.key(it.name).is_none());
                self.unknown_key(entry, grammar, free)
            });
            match key {
                Some(key) => {
                    let value = self.conform(&entry.value, &key.shape, key);
                    fields.known.push(Field { key, span: entry.key.clone(), value });
                }
                None => fields.strays.push(entry.clone()),
            }
        }
        for key in grammar.keys().filter(|key| key.required && fields.lacks(key.name)) {
            self.report
                .error(&fields.span, format!("{} needs `{}`", grammar.noun, key.name))
                .help(format!("add `{}`: {}", key.name, key.doc));
        }
        fields
    }

    /// Reports the key, and returns the one of `free` that it was meant to be.
    fn unknown_key(
        &mut self,
        entry: &Entry,
        grammar: &Grammar,
        mut free: impl Iterator<Item = &'static Key> + Clone,
    ) -> Option<&'static Key> {
        let is_verb = |word: &str| VERBS.iter().any(|verb| verb.word() == word);
        let is_step = VERBS.iter().any(|verb| verb.noun == grammar.noun);
        let help = if is_step && is_verb(&entry.name) {
            Some("a step has one verb; start the next step with `- `".into())
        } else if is_step && &*entry.name == "timeout" {
            Some("put the step in a `scope: none` that has the `timeout`".into())
        } else {
            self.report.suggest(&entry.name, grammar.keys().map(|key| key.name))
        };
        self.report
            .error(&entry.key, format!("{} has no key \"{}\"", grammar.noun, entry.name))
            .maybe_help(help);
        let meant = self.report.closest(&entry.name, free.clone().map(|key| key.name))?;
        free.find(|key| key.name == meant && fits(&entry.value, &key.shape))
    }

    /// A copy of `node` in which whatever does not have its shape is reported and broken.
    fn conform(&mut self, node: &Node, shape: &Shape, key: &Key) -> Node {
        let kind = match (&node.kind, shape) {
            (found, _) if !fits(node, shape) => {
                let found = match found {
                    Kind::List(items) if items.is_empty() => "an empty list",
                    Kind::List(_) => "a list",
                    Kind::Mapping(_) => "a mapping",
                    _ if node.is_null() => "nothing",
                    _ => "a single value",
                };
                let help = match shape {
                    Shape::List(_) if node.mapping().is_some() => {
                        "start each item with `- `".into()
                    }
                    _ => format!("`{}`: {}", key.name, key.doc),
                };
                let message = format!("expected {}, but found {found}", shape.describe());
                self.report.error(&node.span, message).help(help);
                Kind::Broken
            }
            (Kind::List(items), Shape::List(item) | Shape::OneOrMore(item)) => {
                Kind::List(items.iter().map(|node| self.conform(node, item, key)).collect())
            }
            (Kind::List(_), Shape::NamesOr(_)) => {
                self.conform(node, &Shape::List(&Shape::Name), key).kind
            }
            (Kind::Mapping(mapping), Shape::Named(item) | Shape::NamesOr(item)) => {
                let mut mapping = (**mapping).clone();
                for entry in mapping.entries.values_mut() {
                    if !(entry.value.is_null() && matches!(shape, Shape::NamesOr(_))) {
                        entry.value = self.conform(&entry.value, item, key);
                    }
                }
                Kind::Mapping(Rc::new(mapping))
            }
            (Kind::List(_), Shape::Abbreviable(grammar)) => {
                self.conform(node, &grammar.first().shape, grammar.first()).kind
            }
            (kind, _) => kind.clone(),
        };
        Node { span: node.span.clone(), kind }
    }

    /// The index in `words` of a step's verb: the first of its keys that is one of them, or else a
    /// misspelling of one.
    pub(super) fn verb(
        &mut self,
        node: &Node,
        words: impl Iterator<Item = &'static str> + Clone,
    ) -> Option<usize> {
        let mapping = node.mapping()?;
        let report = &mut self.report;
        let named = |word: &str| words.clone().position(|it| it == word);
        let mut keys = node.entries().filter(|entry| &*entry.name != "name");
        // `initialize` is a verb, and also an option of others.
        let exact = keys
            .clone()
            .filter_map(|entry| Some((&*entry.name == "initialize", named(&entry.name)?)));
        let verb = exact.min_by_key(|(is_option, _)| *is_option).filter(|(is_option, _)| {
            !is_option || keys.clone().all(|it| matches!(&*it.name, "initialize" | "with"))
        });
        let verb = verb.map(|(_, verb)| verb).or_else(|| {
            let mut others = keys.clone().filter(|entry| &*entry.name != "initialize");
            let near = others.find_map(|entry| named(report.closest(&entry.name, words.clone())?));
            near.or_else(|| keys.clone().find_map(|entry| named(&entry.name)))
        });
        if verb.is_none() && !mapping.incomplete {
            let (span, message) = match keys.next() {
                Some(entry) => {
                    (&entry.key, format!("expected a verb, but found \"{}\"", entry.name))
                }
                None => (&node.span, "this step has no verb".into()),
            };
            let help = match node.entries().any(|it| matches!(&*it.name, "break" | "continue")) {
                true => "`set` a variable that the loop's condition, or an `if`, reads".into(),
                false => format!("expected {}", either(&Vec::from_iter(words))),
            };
            report.error(span, message).help(help);
        }
        verb
    }

    /// The value of a key whose shape is a [`Shape::Choice`].
    pub(super) fn choice(&mut self, fields: &Fields, name: &str) -> Option<&'static str> {
        let node = fields.get(name)?;
        let choices = fields.field(name)?.key.shape.choices().iter().copied();
        let text = self.text(node)?;
        let chosen = choices.clone().find(|choice| choice.eq_ignore_ascii_case(&text));
        if chosen.is_none() {
            let help = self.report.suggest(&text, choices);
            self.report
                .error(&node.span, format!("`{name}` cannot be \"{text}\""))
                .maybe_help(help);
        }
        chosen
    }
}

/// Whether the node itself is of the right kind, whatever it contains.
fn fits(node: &Node, shape: &Shape) -> bool {
    match (&node.kind, shape) {
        (Kind::Broken, _) | (_, Shape::Any) => true,
        (Kind::List(items), Shape::OneOrMore(_)) => !items.is_empty(),
        (_, Shape::OneOrMore(item)) => fits(node, item),
        (kind, Shape::List(_)) => matches!(kind, Kind::List(_)) || node.is_null(),
        (_, Shape::Named(_) | Shape::Mapping(_)) => node.mapping().is_some() || node.is_null(),
        (kind, Shape::NamesOr(_)) => matches!(kind, Kind::List(_) | Kind::Mapping(_)),
        (_, Shape::Abbreviable(it)) => node.mapping().is_some() || fits(node, &it.first().shape),
        (_, Shape::FlagOr(_) | Shape::ChoiceOr(..)) => {
            node.mapping().is_some() || fits(node, &Shape::Flag)
        }
        (_, Shape::OneOf(_) | Shape::Port | Shape::Backup | Shape::Step | Shape::Branch) => {
            node.mapping().is_some()
        }
        (_, Shape::Scalar) => node.text().is_some(),
        _ => node.text().is_some() && !node.is_null(),
    }
}
