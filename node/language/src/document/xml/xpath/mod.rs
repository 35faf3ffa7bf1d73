//! XPath 1.0, with exact numbers.
//!
//! Invariant: an evaluation pays for every node that it visits and all the text that it reads.

mod evaluate;
mod functions;
mod number;
mod object;
mod parser;
mod point;
mod target;
mod tree;

use std::sync::Arc;

use self::evaluate::Evaluator;
use self::object::Object;
use self::point::Point;
pub(super) use self::target::{NewName, Target};
use self::tree::Expr;
use super::Xml;
use crate::document::excerpt;
use crate::{Body, EvalError, Limits, Name, Namespaces, NodeItems, Nodes, Value};

type Outcome<T> = Result<T, EvalError>;

#[derive(Debug)]
pub struct XPath {
    source: Name,
    root: Expr,
}

/// What an evaluation takes from outside.
pub(crate) struct Host<'h> {
    pub(crate) variable: &'h dyn Fn(&str) -> Option<Value>,
    /// Takes units of [`Limits::expression_cost`], and fails when there are none left.
    pub(crate) spend: &'h mut dyn FnMut(usize) -> Result<(), EvalError>,
}

impl XPath {
    pub fn parse(source: &str, prefixes: &Namespaces, limits: &Limits) -> Result<Self, String> {
        Ok(Self { root: parser::parse(source, prefixes, limits.nesting)?, source: source.into() })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// From an element of `body`, or else from its root node. Elements stay elements, and a set
    /// with any other node in it becomes their texts.
    pub(crate) fn evaluate(
        &self,
        body: &Body,
        element: Option<u32>,
        host: Host<'_>,
    ) -> Result<Value, EvalError> {
        let document = body.document()?;
        let xml = document.xml()?;
        let start = element.map_or_else(|| root_of(xml), |element| xml.node(element).into());
        let mut evaluator = Evaluator { host };
        let points = match evaluator.start(&self.root, start)? {
            Object::Nodes(points) => points,
            Object::Bool(bool) => return Ok(bool.into()),
            Object::Text(text) => return Ok(Value::text(text)),
            Object::Number(number) => {
                let text = number.to_string();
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
                let text =
                    |point: &Point<'_>| Ok(Arc::from(evaluator.text_of(*point)?.trim_ascii()));
                NodeItems::Attributes(points.iter().map(text).collect::<Result<_, EvalError>>()?)
            }
        };
        Ok(Value::Nodes(Nodes { path: excerpt(&self.source).into(), items }))
    }
}

fn root_of(xml: &Xml) -> Point<'_> {
    xml.node(0).document().root().into()
}
