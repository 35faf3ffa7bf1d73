//! An orchestration's steps. Each kind of step is a [`Verb`] that is listed in [`VERBS`].
//!
//! Invariant: a step takes its id before the steps inside it do, so ids follow the source.

mod calls;
mod construct;
mod control;
mod data;
mod flow;
mod messaging;
mod reach;
mod scopes;

use std::hash::{DefaultHasher, Hash, Hasher};

use indexmap::{IndexMap, IndexSet};

use self::flow::{Flow, Holds};
use self::reach::DeadEnd;
use self::scopes::Handling;
use super::Compiler;
use super::expressions::{Place, Uses};
use super::fields::Fields;
use super::grammar::{Grammar, Key, Shape, optional};
use super::names::Declared;
use super::paths::Origin;
use super::span::Span;
use super::yaml::{Entry, Kind, Node};
use crate::value::shorten;
use crate::{Action, Awaits, Block, Correlation, Expression, Name, Step, StepId, Template, Value};

/// A label that is made from a step's subject is cut here.
const SUBJECT_CHARS_MAX: usize = 60;

/// A kind of step: its [`Grammar`], and the function that compiles it.
pub(super) struct Verb {
    pub noun: &'static str,
    /// The first is the verb itself.
    keys: &'static [&'static [Key]],
    compile: fn(&mut Steps<'_, '_>, &Fields) -> Option<Action>,
}

impl Verb {
    pub(super) fn grammar(&self) -> Grammar {
        Grammar { noun: self.noun, keys: self.keys }
    }

    pub(super) fn word(&self) -> &'static str {
        self.grammar().first().name
    }
}

pub(super) static VERBS: &[&Verb] = &[
    &messaging::RECEIVE,
    &messaging::INITIALIZE_STEP,
    &messaging::SEND,
    &messaging::REQUEST,
    &messaging::REPLY,
    &construct::CONSTRUCT,
    &data::SET,
    &control::IF,
    &control::DECIDE,
    &control::WHILE,
    &control::FOR_EACH,
    &control::LISTEN,
    &control::PARALLEL,
    &control::DELAY,
    &scopes::SCOPE,
    &scopes::THROW,
    &scopes::COMPENSATE,
    &calls::RULES,
    &calls::CALL,
    &calls::START,
    &calls::RETURN,
    &calls::SUSPEND,
    &calls::TERMINATE,
    &data::LOG,
];

/// What a branch of a `listen` can wait for.
pub(super) static TRIGGERS: &[&Verb] = &[&messaging::RECEIVE_BRANCH, &control::DELAY_BRANCH];

const NAME: Key = optional("name", Shape::Text, "what history and errors call the step");

pub(super) struct Steps<'c, 'a> {
    compiler: &'c mut Compiler<'a>,
    orchestration: Name,
    correlation_names: Declared,
    correlations: &'c IndexMap<Name, Correlation>,
    /// In the order of their ids.
    table: Vec<Slot>,
    flow: Flow,
    /// How many paths the compiler had noted before this orchestration.
    paths_before: usize,
    /// The next step is the first, or begins a branch of the first.
    activating: bool,
    /// That first step is a `parallel`.
    is_in_convoy: bool,
    /// A `receive` has been compiled. Until then, a misplaced one is treated as the activating one,
    /// to avoid follow-on errors.
    has_received: bool,
    /// The `as` of each `receive` so far.
    received: Vec<Node>,
    /// How many conditional steps enclose the current one.
    conditions: usize,
    is_atomic: bool,
    handling: Option<Handling>,
    /// The scopes so far that can be compensated.
    scope_names: Vec<Name>,
    /// How many steps so far may leave something to compensate.
    compensable: usize,
}

#[derive(Default)]
struct Slot {
    /// `None` while its inner steps are compiled, and for good if it has an error.
    step: Option<Step>,
    dead_end: Option<DeadEnd>,
}

impl<'c, 'a> Steps<'c, 'a> {
    pub(super) fn new(
        compiler: &'c mut Compiler<'a>,
        orchestration: Name,
        correlation_names: Declared,
        correlations: &'c IndexMap<Name, Correlation>,
    ) -> Self {
        Self {
            paths_before: compiler.paths.len(),
            compiler,
            orchestration,
            correlation_names,
            correlations,
            table: Vec::new(),
            flow: Flow::default(),
            activating: true,
            is_in_convoy: false,
            has_received: false,
            received: Vec::new(),
            conditions: 0,
            is_atomic: false,
            handling: None,
            scope_names: Vec::new(),
            compensable: 0,
        }
    }

    /// An orchestration that has these is not activated by a message.
    pub(super) fn parameters(&mut self, fields: &Fields) -> Vec<Name> {
        (self.activating, self.has_received) = (false, true);
        if fields.is_damaged("parameters") {
            self.lose_track();
        }
        let mut names = IndexSet::new();
        for (name, span) in fields.names("parameters") {
            self.assign(name, span, Holds::Anything, None);
            if !names.insert(name.clone()) {
                self.compiler.report.error(span, format!("\"{name}\" is a parameter already"));
            }
        }
        names.into_iter().collect()
    }

    /// The steps, and the names of the variables.
    pub(super) fn finish(self) -> Option<(Vec<Step>, IndexSet<Name>)> {
        self.flow.check(self.compiler);
        self.compiler.attribute_each(self.paths_before, |name| self.flow.origin(name));
        self.compiler.step_count += self.table.len() as u32;
        let steps: Vec<_> = self.table.into_iter().map(|slot| slot.step).collect::<Option<_>>()?;
        (!steps.is_empty()).then(|| (steps, self.flow.into_variables()))
    }

    /// The list of steps under `key`.
    pub(super) fn block(&mut self, fields: &Fields, key: &str) -> Block {
        if fields.get(key).is_none() && fields.key(key).is_some() {
            self.lose_steps();
        }
        let (mut first, mut last, mut is_reported) = (None, None::<(StepId, Span)>, false);
        for node in fields.items(key) {
            let (id, fields) = self.step(node, VERBS);
            let span = fields.map_or(node.span.clone(), |fields| fields.span);
            first.get_or_insert(id);
            let Some((before, cause)) = last.replace((id, span.clone())) else { continue };
            self.link(before, Some(id));
            if let Some(dead_end) = self.table[self.index(before)].dead_end.filter(|_| !is_reported)
            {
                self.report_unreachable(&span, &cause, dead_end);
                is_reported = true;
            }
        }
        first
    }

    /// The same, for steps that may not be run.
    fn conditional(&mut self, fields: &Fields, key: &str) -> Block {
        self.conditions += 1;
        let block = self.block(fields, key);
        self.conditions -= 1;
        block
    }

    fn index(&self, step: StepId) -> usize {
        (step.0 - self.compiler.step_count) as usize
    }

    fn link(&mut self, step: StepId, next: Block) {
        let index = self.index(step);
        if let Some(step) = &mut self.table[index].step {
            step.next = next;
        }
    }

    fn step(&mut self, node: &Node, verbs: &[&'static Verb]) -> (StepId, Option<Fields>) {
        let index = self.table.len();
        let id = StepId(self.compiler.step_count + index as u32);
        self.table.push(Slot::default());
        let Some(verb) = self.compiler.verb(node, verbs.iter().map(|verb| verb.word())) else {
            self.activating = false;
            self.lose_steps();
            return (id, None);
        };
        let verb = verbs[verb];
        let fields = self.compiler.fields(node, &verb.grammar());
        let word = verb.word();
        if self.activating
            && word != "receive"
            && (index > 0 || !matches!(word, "listen" | "parallel"))
        {
            self.activating = false;
            let problem = format!("an orchestration cannot start with `{word}`");
            self.compiler.report.error(&fields.span, problem).help(
                "start with a `receive`, or with a `listen` or `parallel` whose branches all do; \
                 one that is called or started has `parameters`",
            );
        }
        self.allow_for_errors(&fields);
        let label = label(&fields, word);
        let location = fields.span.location();
        let start = self.flow.mark();
        let action = (verb.compile)(self, &fields);
        let reads = self.flow.read_since(start);
        self.activating = false;
        if let Some(action) = action.as_ref().filter(|it| self.is_atomic && it.can_wait()) {
            let cause = cause_of_wait(action, word);
            self.compiler
                .report
                .error(&fields.span, format!("an atomic scope cannot wait, but {cause} can"))
                .help("move it out of the atomic scope, or make that one `long_running`");
        }
        let verb = if word == "if" { "decide" } else { word };
        self.table[index] = Slot {
            dead_end: action.as_ref().and_then(|action| self.dead_end(action)),
            step: action.map(|action| {
                let is_named = fields.get(NAME.name).is_some();
                let mut step = Step {
                    id,
                    verb,
                    label,
                    is_named,
                    fingerprint: 0,
                    reads,
                    location,
                    action,
                    next: None,
                };
                step.fingerprint = fingerprint(node, &step);
                step
            }),
        };
        (id, Some(fields))
    }

    /// Suppresses follow-on errors, by assuming that a step's broken parts did whatever they may
    /// have been meant to.
    fn allow_for_errors(&mut self, fields: &Fields) {
        if fields.incomplete {
            self.lose_steps();
        }
        for stray in &fields.strays {
            match stray.value.text() {
                Some(name) => self.flow.assume_assigned(name),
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
        self.note(uses);
        expression
    }

    fn template(&mut self, node: &Node) -> Option<Template> {
        let mut uses = Uses::default();
        let template = self.compiler.template(node, &mut uses);
        self.note(uses);
        template
    }

    fn note(&mut self, uses: Uses) {
        self.compiler.forbid_calls(&uses, Place::Step);
        self.flow.read(uses.reads);
    }

    /// The values under `key`, by name.
    fn values(&mut self, fields: &Fields, key: &str) -> Vec<(Name, Template)> {
        let value = |entry: &Entry| Some((entry.name.clone(), self.template(&entry.value)?));
        fields.entries(key).filter_map(value).collect()
    }

    /// The entries under `key` must be exactly those that are `declared`.
    fn expect_all(&mut self, fields: &Fields, key: &str, declared: &Declared) {
        let report = &mut self.compiler.report;
        let unknown =
            fields.entries(key).filter(|it| !declared.expect(&it.name, &it.key, report)).count();
        let is_given = |name: &&Name| fields.entries(key).any(|entry| entry.name == **name);
        let is_clear = unknown == 0 && !fields.is_damaged(key) && fields.strays.is_empty();
        if let Some(missing) = declared.iter().find(|name| is_clear && !is_given(name)) {
            report
                .error(&fields.span, format!("the {} \"{missing}\" has no value", declared.noun))
                .help(format!("add it under `{key}`"));
        }
    }

    /// Variables and their values, each of which sees those before it.
    pub(super) fn assignments<'e>(
        &mut self,
        entries: impl Iterator<Item = &'e Entry>,
    ) -> Vec<(Name, Template)> {
        let assignment = |entry: &Entry| {
            let value = self.template(&entry.value);
            let origin = if let Some(Template::Expression(it)) = &value {
                self.flow.origin_of(it)
            } else {
                None
            };
            self.assign(&entry.name, &entry.key, Holds::Anything, origin);
            Some((entry.name.clone(), value?))
        };
        entries.filter_map(assignment).collect()
    }

    /// The variable that `as` names.
    fn target(&mut self, fields: &Fields, holds: Holds) -> Option<Name> {
        self.target_from(fields, holds, None)
    }

    /// The same, for a value that is known to be from a message of some types.
    fn target_from(
        &mut self,
        fields: &Fields,
        holds: Holds,
        origin: Option<Origin>,
    ) -> Option<Name> {
        if fields.is_damaged("as") {
            self.lose_track();
        }
        let (name, span) = fields.names("as").next()?;
        self.assign(name, span, holds, origin);
        Some(name.clone())
    }

    fn assign(&mut self, name: &Name, span: &Span, holds: Holds, origin: Option<Origin>) {
        self.compiler.check_variable_name(name, span);
        self.flow.assign(name, holds, origin);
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
            Some(value) if value.to_duration().is_err() && value.to_deadline().is_err() => {
                let expected = "a duration such as 30s or a timestamp such as 2030-01-31T12:00:00Z";
                self.compiler.mismatch(node, expected, &value)
            }
            _ => Some(template),
        }
    }
}

/// What makes a step wait, where its verb alone does not say.
fn cause_of_wait(action: &Action, verb: &str) -> String {
    match action {
        Action::Send(it) if !it.initialize.is_empty() => "the claim that `initialize` makes".into(),
        Action::Send(it) if it.awaits == Awaits::Delivery => "a `send` with `await`".into(),
        Action::Call(_) => "a `call` of another application".into(),
        Action::Construct(_) => "a map that a worker does".into(),
        Action::Scope(it) if it.retry.is_some() => "a scope with `retry`".into(),
        Action::Scope(_) => "a `long_running` scope".into(),
        _ => format!("this `{verb}`"),
    }
}

fn label(fields: &Fields, verb: &str) -> Name {
    if let Some(name) = fields.get(NAME.name).and_then(Node::text) {
        return name.clone();
    }
    let parts: Vec<&str> = match fields.get(verb) {
        _ if matches!(verb, "parallel" | "listen" | "decide") => Vec::new(),
        Some(Node { kind: Kind::Mapping(it), .. }) => it.entries.keys().map(|it| &**it).collect(),
        _ => fields.names(verb).map(|(name, _)| &**name).collect(),
    };
    let subject = parts.join(", ").split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{verb} {}", shorten(&subject, SUBJECT_CHARS_MAX)).trim_end().into()
}

fn fingerprint(node: &Node, step: &Step) -> u64 {
    fn add(node: &Node, hasher: &mut DefaultHasher) {
        match &node.kind {
            Kind::Scalar { text, .. } => text.hash(hasher),
            Kind::List(items) => items.iter().for_each(|item| add(item, hasher)),
            _ => node.entries().for_each(|entry| {
                entry.name.hash(hasher);
                add(&entry.value, hasher);
            }),
        }
    }
    let (mut hasher, branches) = (DefaultHasher::new(), step.branches());
    let is_own = |value: &Node| branches.is_empty() || value.text().is_some();
    let mut own =
        Vec::from_iter(node.entries().filter(|it| *it.name != *NAME.name && is_own(&it.value)));
    own.sort_by_key(|it| &it.name);
    for entry in own {
        entry.name.hash(&mut hasher);
        add(&entry.value, &mut hasher);
    }
    branches.iter().for_each(|(title, _)| title.hash(&mut hasher));
    hasher.finish()
}
