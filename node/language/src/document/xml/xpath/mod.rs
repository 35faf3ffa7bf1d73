//! XPath 1.0, for `xpath()`, `edit` and XSLT.
//!
//! One evaluator serves them all. Its [`Environment`] says which nodes it walks and which numbers it
//! computes with. [`Host`] is that of expressions: a parsed document, and exact decimals.
//!
//! Invariant: an evaluation pays for every node that it visits and all the text that it reads.
//!
//! These modules follow a recursive grammar, so they may import each other.

mod evaluate;
mod exact;
mod functions;
mod indexed;
mod memory;
mod node;
mod number;
mod object;
mod operators;
mod parser;
mod point;
mod shortcuts;
mod target;
mod text;
mod tree;

use std::sync::Arc;

pub(crate) use self::evaluate::{BYTES_PER_UNIT, Context, Environment, Evaluator};
use self::exact::Exact;
pub(crate) use self::functions::{Call, Function, is_core_function};
use self::indexed::Indexed;
pub(crate) use self::memory::Held;
pub(crate) use self::node::{Kind, Node};
pub(crate) use self::number::{Number, float_text};
pub(crate) use self::object::{NodeList, NodeSet, Object};
pub(crate) use self::parser::{Names, no_function, parse, qualified_length};
use self::point::Point;
pub(super) use self::target::{NewName, Target};
pub(crate) use self::text::Text;
pub(crate) use self::tree::{Axis, Expr, Start, Step, Test, Variable};
use super::Xml;
pub(crate) use super::{Namesakes, WideIndex};
use crate::document::excerpt;
pub(crate) use crate::expression::Outcome;
use crate::value::shorten;
use crate::{Body, EvalError, Limits, Name, Namespaces, NodeItems, Nodes, Value};

#[derive(Debug)]
pub struct XPath {
    source: Name,
    root: Expr,
}

/// What an evaluation takes from outside.
pub(crate) struct Host<'h> {
    pub(crate) variable: &'h dyn Fn(&str) -> Option<Value>,
    /// Takes units of [`Limits::expression_cost`], and fails when there are none left.
    pub(crate) spend: &'h mut dyn FnMut(usize) -> Outcome<()>,
}

impl<'a> Environment<'a> for Host<'_> {
    type Node = Point<'a>;
    type Number = Exact;

    fn spend(&mut self, units: usize) -> Outcome<()> {
        (self.spend)(units)
    }

    fn variable(&mut self, variable: &'a Variable) -> Outcome<Object<'a, Point<'a>, Exact>> {
        let Variable::Named(name) = variable else { unreachable!("only XSLT numbers them") };
        let value = (self.variable)(name).ok_or_else(|| {
            EvalError::new(format!("the XPath's variable ${} has no value", shorten(name, 60)))
        })?;
        let text = value.to_text()?;
        self.spend(text.len() / BYTES_PER_UNIT)?;
        Ok(match value {
            Value::Bool(bool) => Object::Bool(bool),
            _ if value.is_number() => Object::Number(Exact::parse(&text)),
            _ => Object::Text(text.to_string().into()),
        })
    }
}

impl Names for &Namespaces {
    const IS_XSLT: bool = false;

    fn namespace(&self, prefix: &str) -> Result<Name, String> {
        self.get(prefix).cloned().ok_or_else(|| {
            format!("the prefix {:?} is not in the application's `namespaces`", shorten(prefix, 60))
        })
    }

    fn variable(&mut self, name: &str) -> Result<Variable, String> {
        Ok(Variable::Named(name.into()))
    }

    fn function(&mut self, name: &str, _: &[Expr]) -> Result<usize, String> {
        Err(match name.contains(':') {
            true => format!("it has no function {}()", shorten(name, 120)),
            false => no_function(name, std::iter::empty()),
        })
    }
}

impl XPath {
    pub fn parse(source: &str, mut prefixes: &Namespaces, limits: &Limits) -> Result<Self, String> {
        Ok(Self { root: parse(source, &mut prefixes, limits.nesting)?, source: source.into() })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// From an element of `body`, or else from its root node. Elements stay elements, and a set
    /// with any other node in it becomes their texts.
    pub(crate) fn evaluate(&self, body: &Body, element: Option<u32>, host: Host<'_>) -> Outcome {
        let document = body.document()?;
        let xml = document.xml()?;
        let mut host = Indexed { xml, host };
        let start = element.map_or_else(|| root_of(xml), |element| xml.node(element).into());
        let points = match host.evaluate(&self.root, start.into())? {
            Object::Nodes(points) => points,
            Object::Bool(bool) => return Ok(bool.into()),
            Object::Text(text) | Object::Fragment(text, _) => return Ok(Value::text(&*text)),
            Object::Number(number) => {
                let text = number.to_text();
                return Value::text(&*text).to_number().map_err(|_| {
                    EvalError::new(format!("the XPath gives {text}, which is not a number"))
                });
            }
        };
        let ordinal = |point: &Point<'_>| match point.node() {
            Some(node) if node.is_root() => Some(0),
            node => node.filter(|node| node.is_element()).map(|node| xml.ordinal(node)),
        };
        let items = match points.iter().map(ordinal).collect() {
            Some(ordinals) => NodeItems::Elements { body: body.clone(), ordinals },
            None => {
                let text = |point| Ok(Arc::from(host.text_of(point)?.trim_ascii()));
                NodeItems::Attributes(points.iter().copied().map(text).collect::<Outcome<_>>()?)
            }
        };
        Ok(Value::Nodes(Nodes { path: excerpt(&self.source).into(), items }))
    }
}

fn root_of(xml: &Xml) -> Point<'_> {
    xml.node(0).document().root().into()
}
