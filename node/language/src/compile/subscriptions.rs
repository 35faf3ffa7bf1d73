//! Which messages a `receive` or a send port wants.

use indexmap::IndexSet;

use super::Compiler;
use super::expressions::Place;
use super::fields::Fields;
use super::filters::Filter;
use super::grammar::{Key, NAMES, optional};
use super::span::Span;
use crate::value::{BUILT_IN_TYPES, FAILURE_PROPERTIES};
use crate::{ALERT, FAILED_MESSAGE, Name, Selector, TypePattern};

/// A `receive` is compared with this many before it, by this many of its types, which keeps the
/// check linear.
const FOLLOWERS_COMPARED_MAX: usize = 1_000;
const TYPES_COMPARED_MAX: usize = 16;
/// The most applications under `from`. Each multiplies a subscription's types.
const SENDERS_MAX: usize = 64;

pub(super) const FROM: Key =
    optional("from", NAMES, "other applications whose messages are seen too, or '*' for all");

/// A `receive` that follows a correlation.
pub(super) struct Follower {
    orchestration: Name,
    span: Span,
    types: Vec<TypePattern>,
    port: Option<Name>,
    filter: Option<String>,
}

impl Compiler<'_> {
    /// This application, then those that `from` adds. `None` is all of them.
    pub(super) fn senders(&mut self, fields: &Fields) -> IndexSet<Option<Name>> {
        self.properties.foreign |= fields.is_damaged("from");
        let mut senders = IndexSet::from([Some(self.name.clone())]);
        for (name, span) in fields.names("from") {
            if &**name == "*" {
                return IndexSet::from([None]);
            }
            if senders.len() > SENDERS_MAX {
                self.report
                    .error(span, format!("`from` is past its limit of {SENDERS_MAX} applications"))
                    .help("use `from: '*'`, with a `filter` on `message.application`");
                break;
            }
            self.check_name("an application", name, span);
            senders.insert(Some(name.clone()));
        }
        senders
    }

    /// What `Type`, `other-app.Type` or `'*'` stands for.
    pub(super) fn type_patterns(
        &mut self,
        written: &str,
        span: &Span,
        senders: &IndexSet<Option<Name>>,
    ) -> Vec<TypePattern> {
        let (senders, name) = match written.rsplit_once('.') {
            Some((application, name)) => {
                let sender = (application != "*").then(|| Name::from(application));
                sender.iter().for_each(|name| self.check_name("an application", name, span));
                (&IndexSet::from([sender]), name)
            }
            None => (senders, written),
        };
        let name = (name != "*").then(|| Name::from(name));
        if let Some(name) = name.as_ref().filter(|name| !BUILT_IN_TYPES.contains(&&***name)) {
            if senders.iter().all(|sender| sender.as_ref() == Some(&self.name)) {
                self.type_names.expect(name, span, &mut self.report);
            } else {
                self.check_name("a message type", name, span);
            }
        }
        senders
            .iter()
            .map(|it| TypePattern { application: it.clone(), name: name.clone() })
            .collect()
    }

    /// The selector of these types and the `filter` in `fields`, and whether it can match another
    /// application's message.
    pub(super) fn selector(
        &mut self,
        types: Vec<TypePattern>,
        fields: &Fields,
    ) -> (Selector, bool) {
        let foreign = types.iter().any(|it| it.application.as_ref() != Some(&self.name));
        self.properties.foreign |= foreign;
        let start = self.paths.len();
        let filter =
            fields.get("filter").and_then(|node| self.on_message(node, Place::Filter, foreign));
        self.attribute_paths(start, "message", &self.own_type_names(&types));
        if let Some((node, expression)) = fields.get("filter").zip(filter.as_ref()) {
            self.filters.push(Filter { node: node.clone(), expression: expression.clone() });
        }
        let reads = filter.iter().flat_map(|filter| filter.reads());
        let properties: Vec<_> = reads.filter_map(|read| read.path.get(1).cloned()).collect();
        let takes_failures = types.iter().any(|it| it.name.as_deref() == Some(FAILED_MESSAGE))
            || filter.iter().any(|it| {
                [FAILED_MESSAGE, "ErrorType"].iter().any(|word| it.source().contains(word))
            });
        let is_of_failure = |name: &&Name| {
            FAILURE_PROPERTIES.contains(&&***name) && !self.properties.given.contains(*name)
        };
        if let Some(property) = properties.iter().find(is_of_failure).filter(|_| !takes_failures)
            && let Some(node) = fields.get("filter")
        {
            let message = format!("only a failed message has {property}, and none will match this");
            self.report
                .warning(&node.span, message)
                .help("add `message.properties.ErrorType == 'FailedMessage'` to the filter");
        }
        let takes_alerts = types.iter().any(|it| it.name.as_deref() == Some(ALERT))
            || filter.iter().any(|it| it.source().contains(ALERT));
        (Selector { types, port: None, filter, takes_failures, takes_alerts }, foreign)
    }

    /// Warns if another orchestration follows the same messages.
    pub(super) fn note_follower(&mut self, orchestration: &Name, selector: &Selector, span: &Span) {
        let follower = Follower {
            orchestration: orchestration.clone(),
            span: span.clone(),
            types: selector.types.iter().take(TYPES_COMPARED_MAX).cloned().collect(),
            port: selector.port.clone(),
            filter: selector.filter.as_ref().map(|filter| filter.source().to_owned()),
        };
        let mut earlier = self.followers.iter().take(FOLLOWERS_COMPARED_MAX);
        if let Some(rival) = earlier.find(|earlier| earlier.competes_with(&follower)) {
            let other = &rival.orchestration;
            let message = format!("\"{orchestration}\" and \"{other}\" follow the same messages");
            self.report.warning(span, message).also(&rival.span, "also followed here").help(
                "each gets a copy, and one that no instance takes ends up unclaimed; \
                     tell them apart with `port` or `filter`",
            );
        }
        self.followers.push(follower);
    }
}

impl Follower {
    /// Whether both could take the same message. Different filters are assumed to be disjoint.
    fn competes_with(&self, other: &Self) -> bool {
        let overlap = |a: &TypePattern, b: &TypePattern| {
            compatible(&a.application, &b.application) && compatible(&a.name, &b.name)
        };
        self.orchestration != other.orchestration
            && compatible(&self.port, &other.port)
            && compatible(&self.filter, &other.filter)
            && self.types.iter().any(|a| other.types.iter().any(|b| overlap(a, b)))
    }
}

/// `None` matches anything.
fn compatible<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
    a.is_none() || b.is_none() || a == b
}
