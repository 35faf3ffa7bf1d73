//! The vocabulary in which the language's mappings are described as data.
//!
//! Each table stands beside the function that compiles it. Every key and every shape that the
//! compiler accepts can be reached from the application's table.

use super::report::either;
use super::steps;

/// One kind of mapping.
pub struct Grammar {
    /// With its article: "a message type".
    pub noun: &'static str,
    /// In groups, so that tables can share some.
    pub keys: &'static [&'static [Key]],
}

pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub required: bool,
    /// What the value is, to follow the key's name and a colon.
    pub doc: &'static str,
}

/// What a value looks like. Apart from a name, any scalar may be or contain a `${…}`.
pub enum Shape {
    Name,
    Text,
    Expression,
    Duration,
    Count,
    Number,
    Flag,
    Choice(&'static [&'static str]),
    Scalar,
    Any,
    /// One value, or a list of at least one.
    OneOrMore(&'static Shape),
    List(&'static Shape),
    /// A mapping whose keys the user chooses.
    Named(&'static Shape),
    /// The same, or just a list of its keys.
    NamesOr(&'static Shape),
    Mapping(&'static Grammar),
    /// A mapping, or just the value of its first key.
    Abbreviable(&'static Grammar),
    /// A mapping, or a flag that stands for its defaults.
    FlagOr(&'static Grammar),
    /// One of some words, or a mapping.
    ChoiceOr(&'static [&'static str], &'static Grammar),
    /// One of several mappings, told apart by their first key and its value.
    OneOf(&'static [&'static Grammar]),
    /// A mapping in the grammar of one of the transports.
    Port,
    /// The same, of a send port's backup.
    Backup,
    Step,
    /// A `receive` or `delay` step with its own `steps`.
    Branch,
}

pub(super) const NAMES: Shape = Shape::OneOrMore(&Shape::Name);
pub(super) const STEPS: Shape = Shape::List(&Shape::Step);

pub const fn required(name: &'static str, shape: Shape, doc: &'static str) -> Key {
    Key { name, shape, required: true, doc }
}

pub const fn optional(name: &'static str, shape: Shape, doc: &'static str) -> Key {
    Key { name, shape, required: false, doc }
}

impl Grammar {
    pub(super) fn keys(&self) -> impl Iterator<Item = &'static Key> + Clone + use<> {
        self.keys.iter().copied().flatten()
    }

    /// A step's verb, or a port's direction.
    pub(super) fn first(&self) -> &'static Key {
        &self.keys[0][0]
    }
}

impl Shape {
    pub(super) fn choices(&self) -> &'static [&'static str] {
        match self {
            Self::Choice(choices) => choices,
            _ => &[],
        }
    }

    /// In words that complete "expected …".
    pub(super) fn describe(&self) -> String {
        match self {
            Self::Name => "a name".into(),
            Self::Text => "text".into(),
            Self::Expression => "an expression".into(),
            Self::Duration => "a duration such as 30s".into(),
            Self::Count => "a whole number".into(),
            Self::Number => "a number".into(),
            Self::Flag => "true or false".into(),
            Self::FlagOr(grammar) => format!("true, false, or {}", mapping_with(grammar.keys())),
            Self::Choice(choices) => either(choices),
            Self::ChoiceOr(choices, it) => {
                format!("{}, or {}", choices.join(", "), mapping_with(it.keys()))
            }
            Self::Scalar => "a single value".into(),
            Self::Any => "a value".into(),
            Self::OneOrMore(item) => format!("{}, or a list of them", item.describe()),
            Self::List(_) => "a list".into(),
            Self::Named(_) => "a mapping".into(),
            Self::NamesOr(_) => "a mapping, or a list of names".into(),
            Self::Mapping(grammar) => mapping_with(grammar.keys()),
            Self::Abbreviable(grammar) => {
                format!("{}, or {}", grammar.first().shape.describe(), mapping_with(grammar.keys()))
            }
            Self::OneOf(grammars) => mapping_with(grammars.iter().map(|grammar| grammar.first())),
            Self::Port => "a mapping with receive or send".into(),
            Self::Backup => "a mapping with send".into(),
            Self::Step => mapping_with(steps::VERBS.iter().map(|verb| verb.grammar().first())),
            Self::Branch => mapping_with(steps::TRIGGERS.iter().map(|verb| verb.grammar().first())),
        }
    }
}

fn mapping_with(keys: impl Iterator<Item = &'static Key>) -> String {
    let mut names: Vec<_> = keys.map(|key| key.name).collect();
    names.dedup();
    format!("a mapping with {}", either(&names))
}
