//! The parsed form of an XPath. Its depth follows the nesting of its text, which the parser limits.

use super::exact::Exact;
use super::functions::Function;
use crate::Name;

#[derive(Debug)]
pub(crate) enum Expr {
    Literal(Name),
    Number(Numeral),
    Variable(Variable),
    Call(Function, Vec<Expr>),
    /// A function that is not XPath's own, by the number that the parser's caller gave it.
    Extension(usize, Vec<Expr>),
    /// An operand as a number, and whether it is negated.
    Signed(bool, Box<Expr>),
    /// Operators of one precedence, applied from the left.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Union(Vec<Expr>),
    Path(Start, Vec<Step>),
}

impl Expr {
    /// True only if it is the same for all the nodes of a set.
    pub(super) fn is_fixed(&self) -> bool {
        match self {
            Self::Number(_) | Self::Variable(_) | Self::Call(Function::Last, _) => true,
            Self::Call(Function::Number, arguments) => {
                arguments.first().is_some_and(Self::is_fixed)
            }
            Self::Chain(first, rest) => {
                first.is_fixed() && rest.iter().all(|(_, it)| it.is_fixed())
            }
            _ => false,
        }
    }

    /// False if it is sure to give something else.
    pub(crate) fn may_be_number(&self) -> bool {
        use Function::*;
        match self {
            Self::Literal(_) | Self::Union(_) | Self::Path(..) => false,
            Self::Number(_) | Self::Variable(_) | Self::Extension(..) | Self::Signed(..) => true,
            Self::Chain(_, rest) => rest.iter().any(|(operator, _)| operator.is_arithmetic()),
            Self::Call(function, _) => {
                matches!(
                    function,
                    Last | Position | Count | StringLength | Number | Sum | Floor | Ceiling | Round
                )
            }
        }
    }

    /// Whether `is_wanted` holds for it or for any part of it. Predicates, which have a context of
    /// their own, are looked into only if `in_predicates`.
    pub(crate) fn any(&self, in_predicates: bool, is_wanted: &impl Fn(&Self) -> bool) -> bool {
        let look = |part: &Self| part.any(in_predicates, is_wanted);
        let look_in = |predicates: &[Self]| in_predicates && predicates.iter().any(look);
        is_wanted(self)
            || match self {
                Self::Literal(_) | Self::Number(_) | Self::Variable(_) => false,
                Self::Call(_, parts) | Self::Extension(_, parts) | Self::Union(parts) => {
                    parts.iter().any(look)
                }
                Self::Signed(_, operand) => look(operand),
                Self::Chain(first, rest) => look(first) || rest.iter().any(|(_, it)| look(it)),
                Self::Path(start, steps) => {
                    matches!(start, Start::Filter(set, its) if look(set) || look_in(its))
                        || steps.iter().any(|step| look_in(&step.predicates))
                }
            }
    }
}

/// A number that is written in the XPath, ready for either kind of arithmetic.
#[derive(Debug)]
pub(crate) struct Numeral {
    pub(super) exact: Exact,
    pub(crate) float: f64,
}

#[derive(Debug)]
pub(crate) enum Variable {
    /// Looked up at each evaluation.
    Named(Name),
    /// By its place among the variables in scope in an XSLT template.
    Local(usize),
    /// By its place among those of a stylesheet.
    Global(usize),
}

#[derive(Debug)]
pub(crate) enum Start {
    Root,
    Context,
    /// A node-set, and its predicates.
    Filter(Box<Expr>, Vec<Expr>),
}

#[derive(Debug)]
pub(crate) struct Step {
    pub(crate) axis: Axis,
    pub(crate) test: Test,
    pub(crate) predicates: Vec<Expr>,
}

impl Step {
    /// Whether it is what `//` stands for.
    pub(crate) fn is_any_depth(&self) -> bool {
        self.axis == Axis::DescendantOrSelf
            && matches!(self.test, Test::Node)
            && self.predicates.is_empty()
    }
}

#[derive(Debug)]
pub(crate) enum Test {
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

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Axis {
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
    #[strum(serialize = "self")]
    Own,
}

impl Axis {
    /// Whether it runs against document order.
    pub(super) fn is_reverse(self) -> bool {
        matches!(
            self,
            Self::Ancestor | Self::AncestorOrSelf | Self::Preceding | Self::PrecedingSibling
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operator {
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
