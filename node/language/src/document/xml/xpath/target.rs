//! The place that an XPath names for an edit, which may have yet to be made.

use roxmltree::{Attribute, Node};

use super::evaluate::Evaluator;
use super::functions::Function;
use super::node::Node as _;
use super::point::Point;
use super::tree::{Axis, Expr, Operator, Start, Step, Test};
use super::{Host, XPath, Xml, root_of};
use crate::Name;
use crate::document::WriteError;

pub(in crate::document::xml) enum Target<'a> {
    Element(Node<'a, 'a>),
    /// The text of this element.
    Text(Node<'a, 'a>),
    /// With its element.
    Attribute(Node<'a, 'a>, Attribute<'a, 'a>),
    NewElement {
        parent: Node<'a, 'a>,
        name: NewName,
        namesake: Option<Node<'a, 'a>>,
        /// Otherwise the place is inside it.
        is_last: bool,
    },
    NewAttribute {
        element: Node<'a, 'a>,
        name: NewName,
    },
}

#[derive(Default)]
pub(in crate::document::xml) struct NewName {
    /// `None` if the path leaves it open.
    pub(in crate::document::xml) uri: Option<Name>,
    pub(in crate::document::xml) local: Name,
}

fn fail<T>(message: impl Into<String>) -> Result<T, WriteError> {
    Err(WriteError::Document(message.into()))
}

impl XPath {
    pub(in crate::document::xml) fn target<'a>(
        &'a self,
        xml: &'a Xml,
        mut host: Host<'_>,
    ) -> Result<Target<'a>, WriteError> {
        let root = root_of(xml).into();
        match (&host.select(&self.root, root)?[..], &self.root) {
            ([only], _) => existing(*only),
            ([], Expr::Path(start, steps)) => {
                for (index, step) in steps.iter().enumerate().rev() {
                    match host.path(start, &steps[..index], root)?[..] {
                        [] => {}
                        [parent] if parent.node().is_some_and(|it| it.is_element()) => {
                            return missing(&mut host, parent, step, index + 1 == steps.len());
                        }
                        _ => break,
                    }
                }
                fail(
                    "it selects nothing, and no start of it selects one element to make the rest in; \
                     a name with no prefix is in no namespace",
                )
            }
            ([], _) => fail("it selects nothing"),
            (several, _) => {
                fail(format!("it selects {} nodes; choose one, as with [1]", several.len()))
            }
        }
    }
}

fn existing(point: Point<'_>) -> Result<Target<'_>, WriteError> {
    match (point.attribute(), point.node()) {
        (Some(attribute), _) => Ok(Target::Attribute(point.owner, attribute)),
        (_, Some(node)) if node.is_element() => Ok(Target::Element(node)),
        (_, Some(node))
            if node.is_text()
                && let Some(parent) = node.parent_element() =>
        {
            Ok(Target::Text(parent))
        }
        _ => fail("only an element, an attribute or text can be set"),
    }
}

fn missing<'a>(
    host: &mut Host<'_>,
    parent: Point<'a>,
    step: &'a Step,
    is_last: bool,
) -> Result<Target<'a>, WriteError> {
    let (conditions, position) = match &step.predicates[..] {
        [conditions @ .., Expr::Number(position)] => (conditions, position.float),
        conditions => (conditions, 1.0),
    };
    let name = match (&step.test, step.axis) {
        (Test::Text, Axis::Child) if step.predicates.is_empty() && is_last => {
            return Ok(Target::Text(parent.owner));
        }
        (Test::Name { uri, local }, Axis::Child | Axis::Attribute)
            if is_last || step.axis == Axis::Child =>
        {
            let mut name = NewName { uri: uri.clone(), local: local.clone().unwrap_or_default() };
            let is_plain = conditions.iter().all(|condition| name.fill_from(condition));
            Some(name).filter(|name| is_plain && !name.local.is_empty())
        }
        _ => None,
    };
    let Some(name) = name else {
        return fail(
            "it selects nothing, and the step that finds nothing is not just a name that can be made",
        );
    };

    let mut namesakes = Default::default();
    host.step(parent, step.axis, &step.test, conditions, &mut namesakes)?;
    if position != (namesakes.len() + 1) as f64 {
        return fail(format!("it selects nothing, as there are only {}", namesakes.len()));
    }
    let mut alike = None;
    parent.walk(step.axis, |it| {
        alike = Some(it.expanded_name()).filter(|it| it.1 == &*name.local);
        alike.is_none()
    });
    if let Some((uri, local)) = alike.filter(|_| namesakes.is_empty()) {
        return fail(format!(
            "it selects nothing, as {local} is in the namespace {uri:?}; give it a prefix from \
             `namespaces`, or write *[local-name()='{local}']"
        ));
    }
    Ok(match step.axis {
        Axis::Attribute => Target::NewAttribute { element: parent.owner, name },
        _ => {
            let namesake = namesakes.last().map(|point| point.owner);
            Target::NewElement { parent: parent.owner, name, namesake, is_last }
        }
    })
}

impl NewName {
    /// The name, if a condition tests that and nothing else.
    pub(super) fn tested_by(condition: &Expr) -> Option<Self> {
        let mut name = Self { uri: None, local: "".into() };
        (name.fill_from(condition) && !name.local.is_empty()).then_some(name)
    }

    /// Takes the name from `local-name()='A' and namespace-uri()='B'`. False for any other condition.
    fn fill_from(&mut self, condition: &Expr) -> bool {
        let Expr::Chain(first, rest) = condition else { return false };
        match (&**first, &rest[..]) {
            (_, [(Operator::And, _), ..]) => {
                self.fill_from(first) && rest.iter().all(|(_, next)| self.fill_from(next))
            }
            (Expr::Call(function, arguments), [(Operator::Equal, Expr::Literal(text))])
                if arguments.iter().all(is_context) =>
            {
                match function {
                    Function::LocalName if self.local.is_empty() && !text.is_empty() => {
                        self.local = text.clone()
                    }
                    Function::NamespaceUri if self.uri.is_none() => self.uri = Some(text.clone()),
                    _ => return false,
                }
                true
            }
            _ => false,
        }
    }
}

fn is_context(argument: &Expr) -> bool {
    let is_dot = |it: &Step| {
        it.axis == Axis::Own && matches!(it.test, Test::Node) && it.predicates.is_empty()
    };
    matches!(argument, Expr::Path(Start::Context, steps) if steps.iter().all(is_dot))
}
