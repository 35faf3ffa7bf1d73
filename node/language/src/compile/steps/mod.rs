//! An orchestration's steps. A verb is a [`Verb`], listed in [`VERBS`], and its function.
//!
//! Invariant: a step takes its id before the steps inside it do, so ids follow the source.

mod control;
mod data;
mod flow;
mod messaging;

use self::flow::{Flow, Holds};
use super::Compiler;
use super::expressions::Uses;
use super::fields::Fields;
use super::grammar::{Grammar, Key, Shape, optional};
use super::names::Declared;
use super::span::Span;
use super::yaml::{Entry, Kind, Node};
use crate::{Action, Block, Expression, Name, Step, StepId, Template, Value};

/// A label that is made from a step's subject is cut here.
const SUBJECT_CHARS_MAX: usize = 60;

pub(super) struct Verb {
    /// Its first key is the verb.
    pub grammar: Grammar,
    compile: fn(&mut Steps<'_, '_>, &Fields) -> Option<Action>,
}

pub(super) static VERBS: &[&Verb] = &[
    &messaging::RECEIVE,
    &messaging::SEND,
    &data::CONSTRUCT,
    &data::SET,
    &control::IF,
    &control::DECIDE,
    &control::WHILE,
    &control::LISTEN,
    &control::DELAY,
    &data::LOG,
];

/// What a branch of a `listen` can wait for.
pub(super) static TRIGGERS: &[&Verb] = &[&messaging::RECEIVE_BRANCH, &control::DELAY_BRANCH];

const NAME: Key = optional("name", Shape::Text, "what history and errors call the step");

pub(super) struct Steps<'c, 'a> {
    compiler: &'c mut Compiler<'a>,
    orchestration: Name,
    correlations: Declared,
    /// By id. `None` while a step's inner steps are compiled, and for good if it has an error.
    table: Vec<Option<Step>>,
    flow: Flow,
    /// The step in hand is the first, or a branch of the first.
    activating: bool,
    /// A `receive` has been met. Until then, one in the wrong place is taken to activate.
    has_received: bool,
    /// How many `if`, `decide` and `while` steps enclose the step in hand.
    conditions: usize,
}

impl<'c, 'a> Steps<'c, 'a> {
    pub(super) fn new(
        compiler: &'c mut Compiler<'a>,
        orchestration: Name,
        correlations: Declared,
    ) -> Self {
        Self {
            compiler,
            orchestration,
            correlations,
            table: Vec::new(),
            flow: Flow::default(),
            activating: false,
            has_received: false,
            conditions: 0,
        }
    }

    pub(super) fn finish(self) -> Option<Vec<Step>> {
        self.flow.check(self.compiler);
        self.table.into_iter().collect()
    }

    /// The list of steps under `key`.
    pub(super) fn block(&mut self, fields: &Fields, key: &str) -> Block {
        if fields.get(key).is_none() && fields.key(key).is_some() {
            self.lose_steps();
        }
        let mut ids = Vec::new();
        for node in fields.items(key) {
            self.activating = self.table.is_empty();
            ids.push(self.step(node, VERBS).0);
        }
        for pair in ids.windows(2) {
            self.link(pair[0], Some(pair[1]));
        }
        ids.first().copied()
    }

    fn link(&mut self, step: StepId, next: Block) {
        if let Some(step) = &mut self.table[step.0 as usize] {
            step.next = next;
        }
    }

    fn step(&mut self, node: &Node, verbs: &[&'static Verb]) -> (StepId, Option<Fields>) {
        let index = self.table.len();
        let id = StepId(index as u32);
        self.table.push(None);
        let Some(verb) = self.verb(node, verbs) else {
            self.lose_steps();
            return (id, None);
        };
        let fields = self.compiler.fields(node, &verb.grammar);
        let word = verb.grammar.first().name;
        if self.activating && !matches!(word, "receive" | "listen") {
            self.compiler
                .report
                .error(&fields.span, format!("an orchestration cannot start with `{word}`"))
                .help("start with a `receive`, or with a `listen` whose branches all receive");
        }
        self.excuse(&fields);
        let label = label(&fields, word);
        let location = fields.span.location();
        let action = (verb.compile)(self, &fields);
        self.table[index] = action.map(|action| Step { id, label, location, action, next: None });
        (id, Some(fields))
    }

    /// The first key that is one of `verbs`, or else a misspelling of one.
    fn verb(&mut self, node: &Node, verbs: &[&'static Verb]) -> Option<&'static Verb> {
        let mapping = node.mapping()?;
        let report = &mut self.compiler.report;
        let words = verbs.iter().map(|verb| verb.grammar.first().name);
        let named = |word: &str| verbs.iter().copied().find(|it| it.grammar.first().name == word);
        let mut keys = node.entries().filter(|entry| &*entry.name != NAME.name);
        let verb = keys.clone().find_map(|entry| named(&entry.name)).or_else(|| {
            keys.clone().find_map(|entry| named(report.closest(&entry.name, words.clone())?))
        });
        if verb.is_none() && !mapping.incomplete {
            let (span, message) = match keys.next() {
                Some(entry) => {
                    (&entry.key, format!("expected a verb, but found \"{}\"", entry.name))
                }
                None => (&node.span, "this step has no verb".into()),
            };
            let help = report.suggest("", words);
            report.error(span, message).maybe_help(help);
        }
        verb
    }

    /// Allows for what the parts of a step that have errors may have been meant to do.
    fn excuse(&mut self, fields: &Fields) {
        if fields.incomplete {
            self.lose_steps();
        }
        for stray in &fields.strays {
            match stray.value.text() {
                Some(name) => self.flow.excuse(name),
                None => self.lose_steps(),
            }
        }
    }

    /// From here on, any variable may have been assigned and any correlation initialized.
    pub(super) fn lose_track(&mut self) {
        self.flow.lose_track();
    }

    /// An error has hidden steps, which may have done anything.
    fn lose_steps(&mut self) {
        self.lose_track();
        self.compiler.properties.incomplete = true;
    }

    fn expression(&mut self, node: &Node) -> Option<Expression> {
        let mut uses = Uses::default();
        let expression = self.compiler.expression(node, &mut uses);
        self.flow.read(uses.reads);
        expression
    }

    fn template(&mut self, node: &Node) -> Option<Template> {
        let mut uses = Uses::default();
        let template = self.compiler.template(node, &mut uses);
        self.flow.read(uses.reads);
        template
    }

    /// Variables and their values, each of which sees those before it.
    pub(super) fn assignments<'e>(
        &mut self,
        entries: impl Iterator<Item = &'e Entry>,
    ) -> Vec<(Name, Template)> {
        let assignment = |entry: &Entry| {
            let value = self.template(&entry.value);
            self.assign(&entry.name, &entry.key, Holds::Anything);
            Some((entry.name.clone(), value?))
        };
        entries.filter_map(assignment).collect()
    }

    /// The variable that `as` names.
    fn target(&mut self, fields: &Fields, holds: Holds) -> Option<Name> {
        if fields.is_damaged("as") {
            self.lose_track();
        }
        let (name, span) = fields.names("as").next()?;
        self.assign(name, span, holds);
        Some(name.clone())
    }

    fn assign(&mut self, name: &Name, span: &Span, holds: Holds) {
        self.compiler.check_variable_name(name, span);
        self.flow.assign(name, holds);
    }

    /// The value that a template is sure to have. A setting under a condition is left alone, since
    /// the condition may be there to skip the step when the setting is blank.
    fn fold(&mut self, template: &Template, node: &Node) -> Option<Value> {
        if self.conditions > 0 && !template.reads().is_empty() {
            return None;
        }
        self.compiler.fold(template, node)
    }

    /// A duration, or a timestamp to wait for.
    fn deadline(&mut self, node: &Node) -> Option<Template> {
        let template = self.template(node)?;
        match self.fold(&template, node) {
            Some(value) if value.to_duration().is_err() && value.to_timestamp().is_err() => {
                let expected = "a duration such as 30s or a timestamp such as 2030-01-31T12:00:00Z";
                self.compiler.mismatch(node, expected, &value)
            }
            _ => Some(template),
        }
    }
}

fn label(fields: &Fields, verb: &str) -> Name {
    if let Some(name) = fields.get(NAME.name).and_then(Node::text) {
        return name.clone();
    }
    let parts: Vec<&str> = match fields.get(verb) {
        Some(Node { kind: Kind::Mapping(it), .. }) => it.entries.keys().map(|it| &**it).collect(),
        _ => fields.names(verb).map(|(name, _)| &**name).collect(),
    };
    let subject = parts.join(", ").split_whitespace().collect::<Vec<_>>().join(" ");
    match subject.char_indices().nth(SUBJECT_CHARS_MAX) {
        Some((cut, _)) => format!("{verb} {}…", &subject[..cut]).into(),
        None => format!("{verb} {subject}").trim_end().into(),
    }
}
