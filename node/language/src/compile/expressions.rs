//! YAML nodes as expressions and templates, and checks of what they read.

use std::ops::Range;

use super::Compiler;
use super::span::Span;
use super::yaml::{Entry, Kind, Node};
use crate::expression::Read;
use crate::{Bindings, CONTEXT_FIELDS, Expression, Limits, Name, SyntaxError, Template, Value};

const MESSAGE_FIELDS: [&str; 5] = ["id", "type", "application", "properties", "body"];

/// What some expressions read and call. The caller, which knows their scope, checks it.
#[derive(Default)]
pub(super) struct Uses {
    /// Reads of every variable but `settings`, which is checked at once.
    pub reads: Vec<Use>,
    /// Each call of `now()`, `uuid()` or `secret()`, with the scalar that it is in.
    impure: Vec<(Node, &'static str)>,
}

#[derive(Clone)]
pub(super) struct Use {
    node: Node,
    pub read: Read,
}

/// Where an expression stands. Outside a step it sees `settings` and little else.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// Evaluated once, by the compiler.
    Option,
    /// `when` and `promote`.
    Type,
    Split,
    Filter,
    /// The `by` of an ordered port.
    OrderKey,
    /// A transport's option that is evaluated for each message.
    Endpoint {
        noun: &'static str,
        may_read_secrets: bool,
    },
    /// A transport's option that reads secrets, but no message.
    Credential,
    /// The `id` of a receive port.
    RequestKey,
    Map,
    Function,
    /// A test's answer.
    Answer,
    /// A step or a rule, whose reads are checked elsewhere.
    Step,
}

impl Place {
    /// Its name in errors, and the variable that it offers besides `settings`.
    fn describe(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Option | Self::Credential => ("this option", None),
            Self::Type => ("a message type", Some("body")),
            Self::Split => ("a split", Some("body")),
            Self::Filter => ("a filter", Some("message")),
            Self::OrderKey => ("an ordering key", Some("message")),
            Self::Endpoint { noun, .. } => (noun, Some("message")),
            Self::RequestKey => ("a port's `id`", Some("message")),
            Self::Map => ("a map", Some("source")),
            Self::Function => ("a function", None),
            Self::Answer => ("an answer", Some("message")),
            Self::Step => ("a step or a rule", None),
        }
    }

    /// Why it cannot call a function, if it cannot.
    fn objection_to(self, function: &str) -> Option<&'static str> {
        match (self, function) {
            (Self::Endpoint { may_read_secrets: true, .. } | Self::Credential, "secret") => None,
            (_, "secret") => Some(
                "a secret is never stored, so only a port's own options, such as `headers`, can read one",
            ),
            (Self::Map | Self::Step | Self::Endpoint { .. }, _) => None,
            (Self::Function, _) => Some("give it that value as an argument"),
            (Self::Option | Self::Credential, _) => {
                Some("it is worked out once, when the application is deployed")
            }
            (
                Self::Type
                | Self::Split
                | Self::Filter
                | Self::OrderKey
                | Self::RequestKey
                | Self::Answer,
                _,
            ) => Some("the same message must always give the same result"),
        }
    }
}

impl Use {
    pub(super) fn span(&self) -> Span {
        self.node.locate(&self.read.range)
    }

    /// Where `word` is next written, from the start of the read.
    pub(super) fn span_of(&self, word: &str) -> Span {
        let from = self.read.range.start + self.read.variable.len();
        self.node.locate(&find(&self.node, word, from).unwrap_or(self.read.range.clone()))
    }

    /// The literal in `read == 'A'`, `read != 'A'` or `read in ['A', 'B']`, if that is the whole
    /// of a clause.
    fn compared_with(&self, limits: &Limits) -> Option<Value> {
        let text = self.node.text()?;
        let before = text[..self.read.range.start].trim_end();
        let after = text[self.read.range.end..].trim_start();
        let operand = ["==", "!=", "in"].iter().find_map(|it| after.strip_prefix(it))?.trim_start();
        let close = match operand.chars().next()? {
            '[' => ']',
            quote @ ('\'' | '"') => quote,
            _ => return None,
        };
        let (literal, rest) = operand.split_at(operand[1..].find(close)? + 2);
        let starts = before.chars().next_back().is_none_or(|it| "&|({?:,".contains(it));
        let ends = rest.trim_start().chars().next().is_none_or(|it| "&|)}?:,".contains(it));
        let literal = Expression::parse(literal, limits).ok().filter(|_| starts && ends)?;
        literal.evaluate(&Bindings(&[]), limits).ok()
    }
}

fn find(node: &Node, word: &str, from: usize) -> Option<Range<usize>> {
    let start = from + node.text()?.get(from..)?.find(word)?;
    Some(start..start + word.len())
}

impl Compiler<'_> {
    /// A scalar that can only hold an expression, bare or wrapped.
    pub(super) fn expression(&mut self, node: &Node, uses: &mut Uses) -> Option<Expression> {
        let text = match &node.kind {
            Kind::Scalar { value: Value::Bool(value), .. } => &Name::from(value.to_string()),
            _ => node.text()?,
        };
        let expression =
            self.parsed(node, Expression::parse_with(text, &self.definitions, self.limits))?;
        self.note(node, expression.reads(), &expression.impure_calls(), uses);
        Some(expression)
    }

    /// Any value, with expressions in its strings.
    pub(super) fn template(&mut self, node: &Node, uses: &mut Uses) -> Option<Template> {
        match &node.kind {
            Kind::Scalar { value: Value::String(text), .. } => {
                let template =
                    self.parsed(node, Template::parse_with(text, &self.definitions, self.limits))?;
                self.note(node, template.reads(), &template.impure_calls(), uses);
                Some(template)
            }
            Kind::Scalar { value, .. } => Some(Template::Constant(value.clone())),
            Kind::List(items) => {
                let items: Vec<_> = items.iter().map(|item| self.template(item, uses)).collect();
                items.into_iter().collect::<Option<_>>().map(Template::List)
            }
            Kind::Mapping(_) => {
                let entries: Vec<_> =
                    node.entries().map(|it| self.template_entry(it, uses)).collect();
                entries.into_iter().collect::<Option<_>>().map(Template::Map)
            }
            Kind::Broken => None,
        }
    }

    fn template_entry(&mut self, entry: &Entry, uses: &mut Uses) -> Option<(Name, Template)> {
        if let Some((_, rest)) = entry.name.split_once("${") {
            // As a list's item, `${a ? b : c}` is valid YAML: the key `${a ? b` and its value.
            if !rest.contains('}') {
                self.report
                    .error(&entry.key, "YAML reads the `: ` in this value as the end of a key")
                    .help("put the whole value in quotes");
                return None;
            }
            self.report
                .warning(&entry.key, "a key is taken as it is written, so this `${…}` stays text")
                .help("to compute a key, build the map in one expression: \"${ {key: value} }\"");
        }
        Some((entry.name.clone(), self.template(&entry.value, uses)?))
    }

    fn parsed<T>(&mut self, node: &Node, result: Result<T, Vec<SyntaxError>>) -> Option<T> {
        for error in result.as_ref().err().into_iter().flatten() {
            if !self.report.is_full() {
                let span = node.locate(&error.range);
                self.report.error(&span, &error.message).maybe_help(error.help.as_ref());
            }
        }
        result.ok()
    }

    fn note(&mut self, node: &Node, reads: Vec<Read>, calls: &[&'static str], uses: &mut Uses) {
        uses.impure.extend(calls.iter().map(|function| (node.clone(), *function)));
        for read in reads {
            let used = Use { node: node.clone(), read };
            if &*used.read.variable != "settings" {
                self.note_path(&used);
                uses.reads.push(used);
            } else if let Some(name) = used.read.path.first()
                && self.setting_names.lacks(name)
                && !self.report.is_full()
            {
                self.setting_names.expect(name, &used.span_of(name), &mut self.report);
            }
        }
    }

    pub(super) fn forbid_calls(&mut self, uses: &Uses, place: Place) {
        for (node, function) in &uses.impure {
            let Some(objection) = place.objection_to(function) else { continue };
            let call = find(node, &format!("{function}("), 0);
            let span = call.map_or(node.span.clone(), |at| node.locate(&(at.start..at.end)));
            self.report
                .error(&span, format!("{} cannot use {function}()", place.describe().0))
                .help(objection);
        }
    }

    /// Reports whatever `place` does not offer, and returns the reads that it does.
    pub(super) fn confine(&mut self, uses: Uses, place: Place) -> Vec<Use> {
        let (noun, subject) = place.describe();
        self.forbid_calls(&uses, place);
        let (offered, others): (Vec<_>, Vec<_>) =
            uses.reads.into_iter().partition(|it| Some(&*it.read.variable) == subject);
        for used in others {
            if self.report.is_full() {
                break;
            }
            let name = &used.read.variable;
            let hint = self.report.hint(name, subject.into_iter().chain(["settings"]));
            let help = hint.unwrap_or_else(|| match subject {
                Some(subject) => format!("it sees only `{subject}` and `settings`"),
                None if matches!(place, Place::Function) => "add it to its `parameters`".into(),
                None => "it sees only `settings`".into(),
            });
            self.report.error(&used.span(), format!("{noun} cannot read \"{name}\"")).help(help);
        }
        offered
    }

    /// Checks a read of what is known to be a message; a `foreign` one may be of any type.
    pub(super) fn check_message_read(&mut self, used: &Use, foreign: bool) {
        let Some(field) = used.read.path.first().filter(|_| !self.report.is_full()) else { return };
        let fields = MESSAGE_FIELDS.into_iter().chain(CONTEXT_FIELDS);
        if !fields.clone().any(|it| it == &**field) {
            let help = self.report.hint(field, fields).unwrap_or_else(|| {
                format!("it has {}; its content is under `body`", MESSAGE_FIELDS.join(", "))
            });
            let message = format!("a message has no field \"{field}\"");
            self.report.error(&used.span_of(field), message).help(help);
        } else if &**field == "properties" && !foreign {
            self.properties.reads.push(used.clone());
        } else if &**field == "type" && !foreign {
            let names = match used.compared_with(self.limits) {
                Some(Value::List(names)) => names,
                name => name.into_iter().collect(),
            };
            for name in names.iter().filter_map(|name| name.to_text().ok()) {
                if self.type_names.lacks(&name)
                    && !crate::value::BUILT_IN_TYPES.contains(&&*name)
                    && !self.report.is_full()
                {
                    self.type_names.expect(&name, &used.span_of(&name), &mut self.report);
                }
            }
        }
    }

    /// A template outside a step, which may use only what `place` offers.
    pub(super) fn template_at(&mut self, node: &Node, place: Place) -> Option<Template> {
        let mut uses = Uses::default();
        let template = self.template(node, &mut uses);
        self.confine(uses, place);
        template
    }

    /// A send port's option that reads the message, and perhaps a variable of its `own`.
    pub(super) fn over_message(
        &mut self,
        node: &Node,
        place: Place,
        own: &str,
    ) -> Option<Template> {
        let mut uses = Uses::default();
        let template = self.template(node, &mut uses);
        uses.reads.retain(|it| &*it.read.variable != own);
        for used in self.confine(uses, place) {
            self.check_message_read(&used, false);
        }
        template
    }

    /// An expression of a type's `promote`, over `body` and the context of `message`.
    pub(super) fn promotion(&mut self, node: &Node) -> Option<Expression> {
        let mut uses = Uses::default();
        let expression = self.expression(node, &mut uses);
        let is_of_context = |field: &Name| CONTEXT_FIELDS.contains(&&**field);
        uses.reads.retain(|Use { read, .. }| {
            &*read.variable != "message" || !read.path.first().is_some_and(is_of_context)
        });
        self.confine(uses, Place::Type);
        expression
    }

    /// A port's `id`: an expression, or text with expressions in it, over `message` and `body`.
    pub(super) fn request_key(&mut self, node: &Node) -> Option<Template> {
        let mut uses = Uses::default();
        let template = match node.text()?.contains("${") {
            true => self.template(node, &mut uses)?,
            false => Template::Expression(self.expression(node, &mut uses)?),
        };
        if uses.reads.is_empty() {
            self.report
                .error(&node.span, "this `id` is the same for every request")
                .help("read the request, as in message.body.id");
        }
        uses.reads.retain(|it| &*it.read.variable != "body");
        for used in self.confine(uses, Place::RequestKey) {
            if used.read.path.first().is_some_and(|field| &**field == "id") {
                self.report
                    .error(&used.span(), "a request has no message id until it is published")
                    .help("did you mean message.body.id?");
            }
            self.check_message_read(&used, false);
        }
        Some(template)
    }

    /// An expression that sees only `message`, such as a `filter`.
    pub(super) fn on_message(
        &mut self,
        node: &Node,
        place: Place,
        foreign: bool,
    ) -> Option<Expression> {
        let mut uses = Uses::default();
        let expression = self.expression(node, &mut uses);
        for used in self.confine(uses, place) {
            self.check_message_read(&used, foreign);
        }
        expression
    }
}
