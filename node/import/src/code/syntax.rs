//! What the parsers make of code.

use super::Cel;

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    Literal(Cel),
    Name(String),
    Member(Box<Expr>, String),
    Call(Box<Expr>, Vec<Argument>),
    Index(Box<Expr>, Box<Expr>),
    New(String, Vec<Argument>),
    Array(Vec<Expr>),
    Unary(&'static str, Box<Expr>),
    Binary(&'static str, Box<Expr>, Box<Expr>),
    Conditional(Box<Expr>, Box<Expr>, Box<Expr>),
    Cast(String, Box<Expr>),
    TypeOf(String),
    /// The `*` of XLANG's `message(*)`.
    AllProperties,
}

#[derive(Clone, Debug)]
pub(crate) struct Argument {
    pub(crate) value: Expr,
    /// It is `out` or `ref`.
    pub(crate) is_output: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    /// A type, a name and a first value.
    Declare(String, String, Option<Expr>),
    Assign(Expr, Expr),
    Evaluate(Expr),
    If(Expr, Vec<Statement>, Vec<Statement>),
    Return(Option<Expr>),
    Throw(Option<Expr>),
    Break,
    /// XLANG's `transform (outputs) = map (inputs)`.
    Transform(Vec<Expr>, Expr, Vec<Expr>),
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub(crate) type_name: String,
    pub(crate) name: String,
    pub(crate) is_output: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Method {
    pub(crate) name: String,
    pub(crate) result: String,
    pub(crate) parameters: Vec<Parameter>,
    /// Or else why it cannot be parsed.
    pub(crate) body: Result<Vec<Statement>, String>,
    /// Where it is in its script's text.
    pub(crate) range: std::ops::Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) type_name: String,
    pub(crate) name: String,
    pub(crate) value: Option<Expr>,
    /// It is no property, and its first value, if it has one, could be parsed.
    pub(crate) is_plain: bool,
    pub(crate) range: std::ops::Range<usize>,
}

/// The members of a class.
#[derive(Clone, Debug, Default)]
pub(crate) struct Script {
    pub(crate) methods: Vec<Method>,
    pub(crate) fields: Vec<Field>,
    /// The names that are assigned anywhere in its methods.
    pub(crate) assigned: Vec<String>,
    pub(crate) tests_for_null: bool,
}

impl Expr {
    /// `System.String.Empty`, if it is just names and dots.
    pub(crate) fn dotted(&self) -> Option<String> {
        match self {
            Self::Name(name) => Some(name.clone()),
            Self::Member(owner, name) => Some(format!("{}.{name}", owner.dotted()?)),
            _ => None,
        }
    }

    pub(super) fn binary(operator: &'static str, left: Self, right: Self) -> Self {
        Self::Binary(operator, left.into(), right.into())
    }

    pub(super) fn call(owner: Self, method: &str, arguments: Vec<Self>) -> Self {
        let arguments = arguments.into_iter().map(|value| Argument { value, is_output: false });
        Self::Call(Self::Member(owner.into(), method.into()).into(), arguments.collect())
    }
}

/// A `switch` as a chain of `if`s. Each case has its condition, or none if it is the default.
pub(super) fn chain(mut cases: Vec<(Option<Expr>, Vec<Statement>)>) -> Vec<Statement> {
    let default = cases.iter().position(|it| it.0.is_none()).map(|it| cases.remove(it).1);
    let tested = cases.into_iter().rev().filter_map(|(condition, body)| Some((condition?, body)));
    tested.fold(default.unwrap_or_default(), |otherwise, (condition, body)| {
        vec![Statement::If(condition, body, otherwise)]
    })
}
