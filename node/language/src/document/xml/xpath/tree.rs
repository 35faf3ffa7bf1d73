//! The parsed form of an XPath. Its depth follows the nesting of its text, which the parser limits.

use super::functions::Function;
use super::number::Number;
use crate::Name;

#[derive(Debug)]
pub(super) enum Expr {
    Literal(Name),
    Number(Number),
    Variable(Name),
    Call(&'static Function, Vec<Expr>),
    /// An operand as a number, and whether it is negated.
    Signed(bool, Box<Expr>),
    /// Operators of one precedence, applied from the left.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Union(Vec<Expr>),
    Path(Start, Vec<Step>),
}

#[derive(Debug)]
pub(super) enum Start {
    Root,
    Context,
    /// A node-set, and its predicates.
    Filter(Box<Expr>, Vec<Expr>),
}

#[derive(Debug)]
pub(super) struct Step {
    pub(super) axis: Axis,
    pub(super) test: Test,
    pub(super) predicates: Vec<Expr>,
}

#[derive(Debug)]
pub(super) enum Test {
    /// `*`, `p:*`, `name` or `p:name`. No namespace has an empty URI.
    Name {
        uri: Option<Name>,
        local: Option<Name>,
    },
    Node,
    Text,
    Comment,
    Instruction(Option<Name>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Axis {
    Ancestor,
    AncestorOrSelf,
    Attribute,
    Child,
    Descendant,
    DescendantOrSelf,
    Following,
    FollowingSibling,
    Namespace,
    Parent,
    Preceding,
    PrecedingSibling,
    Own,
}

pub(super) const AXES: [(&str, Axis); 13] = [
    ("ancestor", Axis::Ancestor),
    ("ancestor-or-self", Axis::AncestorOrSelf),
    ("attribute", Axis::Attribute),
    ("child", Axis::Child),
    ("descendant", Axis::Descendant),
    ("descendant-or-self", Axis::DescendantOrSelf),
    ("following", Axis::Following),
    ("following-sibling", Axis::FollowingSibling),
    ("namespace", Axis::Namespace),
    ("parent", Axis::Parent),
    ("preceding", Axis::Preceding),
    ("preceding-sibling", Axis::PrecedingSibling),
    ("self", Axis::Own),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    pub(super) fn is_arithmetic(self) -> bool {
        matches!(self, Self::Add | Self::Subtract | Self::Multiply | Self::Divide | Self::Remainder)
    }
}

/// From the loosest to the tightest. A symbol comes before any that starts it.
pub(super) const PRECEDENCE: [&[(&str, Operator)]; 6] = {
    use Operator::*;
    [
        &[("or", Or)],
        &[("and", And)],
        &[("=", Equal), ("!=", NotEqual)],
        &[("<=", LessOrEqual), ("<", Less), (">=", GreaterOrEqual), (">", Greater)],
        &[("+", Add), ("-", Subtract)],
        &[("*", Multiply), ("div", Divide), ("mod", Remainder)],
    ]
};
