//! The parsed form of an expression.
//!
//! Whatever repeats without brackets (`a + b + c`, `x.a.b`, `p ? a : q ? b : c`) is one node with
//! a vector, so the depth of a tree follows the nesting of its text, which the parser limits.

use std::ops::Range;
use std::sync::Arc;

use super::NamedFunction;
use super::functions::Function;
use super::pattern::Pattern;
use crate::{Name, Namespaces, Value, XPath};

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) range: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Constant(Value),
    Variable(Name),
    /// A macro's variable, counted from the outermost.
    Local(usize),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    Not(Box<Node>),
    Negate(Box<Node>),
    And(Vec<Node>),
    Or(Vec<Node>),
    /// Operators of one precedence, applied from the left.
    Chain(Box<Node>, Vec<(Operator, Node)>),
    /// Conditions with their results, and the result if none holds.
    Choice(Vec<(Node, Node)>, Box<Node>),
    Has(Box<Node>),
    /// An item `?x` of a list, or the value of an entry `?k: x`, which is left out if it is absent.
    Maybe(Box<Node>),
    Call(Invocation),
    Path(Box<Node>, Vec<Step>),
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) kind: StepKind,
    /// It is written `.?name` or `[?index]`.
    pub(super) is_optional: bool,
    pub(super) end: usize,
}

#[derive(Clone, Debug)]
pub(super) enum StepKind {
    /// `.name`, or `['name']`.
    Field(Name),
    Index(Node),
    /// The value so far is the first argument.
    Method(Invocation),
    Macro(Box<Macro>),
    Unwrap(Unwrap),
}

/// The methods of an optional value. An argument is evaluated only if it is needed.
#[derive(Clone, Debug)]
pub(super) enum Unwrap {
    OrValue(Node),
    Or(Node),
    HasValue,
    Value,
}

#[derive(Clone, Debug)]
pub(super) struct Invocation {
    pub(super) function: &'static Function,
    pub(super) arguments: Vec<Node>,
    pub(super) prepared: Option<Prepared>,
}

/// What the parser has worked out for a call, such as its second argument.
#[derive(Clone, Debug)]
pub(super) enum Prepared {
    Pattern(Arc<Pattern>),
    XPath(Arc<XPath>),
    /// For an XPath that is computed.
    Prefixes(Arc<Namespaces>),
    Named(Arc<NamedFunction>),
}

#[derive(Clone, Debug)]
pub(super) struct Macro {
    pub(super) kind: MacroKind,
    /// Its variable, as a [`Kind::Local`] counts.
    pub(super) slot: usize,
    /// The middle argument of `map(x, condition, result)`.
    pub(super) condition: Option<Node>,
    pub(super) body: Node,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MacroKind {
    All,
    Exists,
    ExistsOne,
    Filter,
    Map,
    SortBy,
    MinBy,
    MaxBy,
    GroupBy,
}

pub(super) const MACROS: [(&str, MacroKind); 10] = [
    ("all", MacroKind::All),
    ("exists", MacroKind::Exists),
    ("exists_one", MacroKind::ExistsOne),
    ("existsOne", MacroKind::ExistsOne),
    ("filter", MacroKind::Filter),
    ("map", MacroKind::Map),
    ("sortBy", MacroKind::SortBy),
    ("minBy", MacroKind::MinBy),
    ("maxBy", MacroKind::MaxBy),
    ("groupBy", MacroKind::GroupBy),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Compare(Comparison),
    Calculate(Arithmetic),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// The binary operators below `&&` with their symbols, from the loosest to the tightest.
pub(super) const PRECEDENCE: [&[(&str, Operator)]; 3] = {
    use Arithmetic::*;
    use Comparison::*;
    use Operator::*;
    [
        &[
            ("==", Compare(Equal)),
            ("!=", Compare(NotEqual)),
            ("<", Compare(Less)),
            ("<=", Compare(LessOrEqual)),
            (">", Compare(Greater)),
            (">=", Compare(GreaterOrEqual)),
            ("in", Compare(In)),
        ],
        &[("+", Calculate(Add)), ("-", Calculate(Subtract))],
        &[("*", Calculate(Multiply)), ("/", Calculate(Divide)), ("%", Calculate(Remainder))],
    ]
};

impl Operator {
    pub(super) fn symbol(self) -> &'static str {
        let mut all = PRECEDENCE.into_iter().flatten();
        all.find(|(_, operator)| *operator == self).expect("every operator has a precedence").0
    }
}

impl Node {
    pub(super) fn constant(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// Visits this node, then those inside it in the order written.
    pub(super) fn visit(&self, visitor: &mut dyn FnMut(&Node)) {
        visitor(self);
        let mut visit = |node: &Node| node.visit(visitor);
        match &self.kind {
            Kind::Constant(_) | Kind::Variable(_) | Kind::Local(_) => {}
            Kind::Not(node) | Kind::Negate(node) | Kind::Has(node) | Kind::Maybe(node) => {
                visit(node)
            }
            Kind::List(nodes) | Kind::And(nodes) | Kind::Or(nodes) => nodes.iter().for_each(visit),
            Kind::Call(call) => call.arguments.iter().for_each(visit),
            Kind::Map(pairs) => pairs.iter().flat_map(|(a, b)| [a, b]).for_each(visit),
            Kind::Choice(pairs, last) => {
                pairs.iter().flat_map(|(a, b)| [a, b]).chain([&**last]).for_each(visit);
            }
            Kind::Chain(first, rest) => {
                visit(first);
                rest.iter().for_each(|(_, node)| visit(node));
            }
            Kind::Path(base, steps) => {
                visit(base);
                for step in steps {
                    match &step.kind {
                        StepKind::Field(_) | StepKind::Unwrap(Unwrap::HasValue | Unwrap::Value) => {
                        }
                        StepKind::Index(node)
                        | StepKind::Unwrap(Unwrap::OrValue(node) | Unwrap::Or(node)) => visit(node),
                        StepKind::Method(call) => call.arguments.iter().for_each(&mut visit),
                        StepKind::Macro(it) => {
                            it.condition.iter().chain([&it.body]).for_each(&mut visit);
                        }
                    }
                }
            }
        }
    }
}
