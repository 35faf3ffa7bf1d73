//! XPath's core function library. The parser has checked the number of arguments.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use roxmltree::NS_XML_URI;
use smallvec::SmallVec;

use super::Outcome;
use super::evaluate::{Context, Environment, Evaluator, ObjectIn};
use super::node::Node;
use super::number::Number;
use super::object::{NodeSet, Object};
use super::operators::calculate;
use super::text::Text;
use super::tree::{Expr, Operator};

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Function {
    Last,
    Position,
    Count,
    Id,
    LocalName,
    NamespaceUri,
    Name,
    String,
    Concat,
    StartsWith,
    Contains,
    SubstringBefore,
    SubstringAfter,
    Substring,
    StringLength,
    NormalizeSpace,
    Translate,
    Boolean,
    Not,
    True,
    False,
    Lang,
    Number,
    Sum,
    Floor,
    Ceiling,
    Round,
}

impl Function {
    /// How many arguments it takes.
    pub(super) fn arity(self) -> RangeInclusive<usize> {
        use Function::*;
        match self {
            Last | Position | True | False => 0..=0,
            LocalName | NamespaceUri | Name => 0..=1,
            String | StringLength | NormalizeSpace | Number => 0..=1,
            Count | Id | Boolean | Not | Lang | Sum | Floor | Ceiling | Round => 1..=1,
            StartsWith | Contains | SubstringBefore | SubstringAfter => 2..=2,
            Substring => 2..=3,
            Translate => 3..=3,
            Concat => 2..=usize::MAX,
        }
    }
}

pub(crate) fn is_core_function(name: &str) -> bool {
    name.parse::<Function>().is_ok()
}

/// A call in progress. An argument is evaluated when it is asked for.
pub(crate) struct Call<'a, 'e, E: Environment<'a>> {
    pub(crate) environment: &'e mut E,
    pub(crate) context: Context<E::Node>,
    pub(crate) arguments: &'a [Expr],
}

impl<'a, E: Environment<'a>> Call<'a, '_, E> {
    /// An argument that is left out is the context node.
    pub(crate) fn object(&mut self, index: usize) -> Outcome<ObjectIn<'a, E>> {
        match self.arguments.get(index) {
            Some(argument) => self.environment.evaluate(argument, self.context),
            None => Ok(Object::Nodes(NodeSet::One(self.context.node))),
        }
    }

    pub(crate) fn text(&mut self, index: usize) -> Outcome<Text<'a>> {
        let argument = self.object(index)?;
        self.environment.text(&argument)
    }

    /// The text of an argument that may be left out.
    pub(crate) fn text_or(&mut self, index: usize, default: &'a str) -> Outcome<Text<'a>> {
        if index < self.arguments.len() { self.text(index) } else { Ok(default.into()) }
    }

    /// The text of each node if the argument is a node-set, or else its own.
    pub(crate) fn texts(&mut self, index: usize) -> Outcome<SmallVec<[Text<'a>; 1]>> {
        let argument = self.object(index)?;
        self.texts_of(&argument)
    }

    pub(crate) fn texts_of(
        &mut self,
        object: &ObjectIn<'a, E>,
    ) -> Outcome<SmallVec<[Text<'a>; 1]>> {
        match object {
            Object::Nodes(nodes) => nodes.iter().map(|it| self.environment.text_of(*it)).collect(),
            other => Ok([self.environment.text(other)?].into()),
        }
    }

    pub(crate) fn number(&mut self, index: usize) -> Outcome<E::Number> {
        let argument = self.object(index)?;
        self.environment.number(&argument)
    }

    pub(crate) fn nodes(&mut self, index: usize) -> Outcome<NodeSet<E::Node>> {
        let argument = self.object(index)?;
        self.environment.nodes(argument)
    }

    pub(crate) fn join(&mut self, parts: &[Text<'a>]) -> Outcome<Text<'a>> {
        self.environment.reserve(parts.iter().map(|it| it.len()).sum())?;
        Ok(parts.concat().into())
    }

    pub(super) fn core(&mut self, function: Function) -> Outcome<ObjectIn<'a, E>> {
        let count = |count| Ok(Object::Number(Number::count(count)));
        let bool = |bool| Ok(Object::Bool(bool));
        match function {
            Function::Last => count(self.context.size),
            Function::Position => count(self.context.position),
            Function::Count => {
                count(super::shortcuts::count(self.environment, &self.arguments[0], self.context)?)
            }
            Function::Id => self.id().map(Object::Nodes),
            Function::LocalName => self.name(|node| node.expanded_name().1),
            Function::NamespaceUri => self.name(|node| node.expanded_name().0),
            Function::Name => self.name(Node::written_name),
            Function::String => self.text(0).map(Object::Text),
            Function::Concat => self.concat().map(Object::Text),
            Function::StartsWith => self.pair().map(|(a, b)| Object::Bool(a.starts_with(&*b))),
            Function::Contains => self.pair().map(|(a, b)| Object::Bool(a.contains(&*b))),
            Function::SubstringBefore => self.beside(false).map(Object::Text),
            Function::SubstringAfter => self.beside(true).map(Object::Text),
            Function::Substring => self.substring().map(Object::Text),
            Function::StringLength => count(self.text(0)?.chars().count()),
            Function::NormalizeSpace => self.text(0).map(normalize_space).map(Object::Text),
            Function::Translate => self.translate().map(Object::Text),
            Function::Boolean => bool(self.object(0)?.to_bool()),
            Function::Not => bool(!self.object(0)?.to_bool()),
            Function::True => bool(true),
            Function::False => bool(false),
            Function::Lang => self.lang().map(Object::Bool),
            Function::Number => self.number(0).map(Object::Number),
            Function::Sum => self.sum().map(Object::Number),
            Function::Floor => self.number(0)?.floor().map(Object::Number),
            Function::Ceiling => self.number(0)?.ceiling().map(Object::Number),
            Function::Round => self.number(0)?.round().map(Object::Number),
        }
    }

    fn name(&mut self, of: fn(E::Node) -> &'a str) -> Outcome<ObjectIn<'a, E>> {
        Ok(Object::Text(self.nodes(0)?.first().copied().map_or("", of).into()))
    }

    fn pair(&mut self) -> Outcome<(Text<'a>, Text<'a>)> {
        Ok((self.text(0)?, self.text(1)?))
    }

    /// With no DTD, only `xml:id` is an ID.
    fn id(&mut self) -> Outcome<NodeSet<E::Node>> {
        let (texts, mut visited) = (self.texts(0)?, 1);
        let mut ids: HashSet<_> = texts.iter().flat_map(|it| it.split_ascii_whitespace()).collect();
        let all = self.context.node.root().descendants().inspect(|_| visited += 1);
        let id_of = |node: &E::Node| node.attribute_value(NS_XML_URI, "id");
        let found = all.filter(|it| id_of(it).is_some_and(|id| ids.remove(&*id))).collect();
        self.environment.spend(visited).map(|()| found)
    }

    fn concat(&mut self) -> Outcome<Text<'a>> {
        let parts = (0..self.arguments.len()).map(|index| self.text(index));
        let parts: SmallVec<[_; 8]> = parts.collect::<Outcome<_>>()?;
        self.join(&parts)
    }

    /// What is before or after the second argument in the first.
    fn beside(&mut self, is_after: bool) -> Outcome<Text<'a>> {
        let (whole, part) = self.pair()?;
        let range = match whole.find(&*part) {
            Some(at) if is_after => at + part.len()..whole.len(),
            at => 0..at.unwrap_or(0),
        };
        Ok(whole.slice(range))
    }

    fn substring(&mut self) -> Outcome<Text<'a>> {
        let (whole, first) = (self.text(0)?, self.number(1)?.round()?.to_f64());
        let end = match self.arguments.len() {
            3 => first + self.number(2)?.round()?.to_f64(),
            _ => f64::INFINITY,
        };
        if first.partial_cmp(&end).is_none_or(|order| order.is_ge()) {
            return Ok("".into());
        }
        let offset = |position: f64| match (position - 1.0) as usize {
            before if before >= whole.len() => whole.len(),
            before => whole.char_indices().nth(before).map_or(whole.len(), |(at, _)| at),
        };
        let range = offset(first)..offset(end);
        Ok(whole.slice(range))
    }

    fn translate(&mut self) -> Outcome<Text<'a>> {
        let (whole, from, to) = (self.text(0)?, self.text(1)?, self.text(2)?);
        self.environment.spend((whole.len() + from.len()) / 4)?;
        self.environment.reserve(whole.len())?;
        // An entry is `Some(None)` for a character that is removed.
        let (mut ascii, mut others, mut to) = ([None; 128], HashMap::new(), to.chars());
        for character in from.chars() {
            match ascii.get_mut(character as usize) {
                Some(entry) => entry.get_or_insert(to.next()),
                None => others.entry(character).or_insert(to.next()),
            };
        }
        let entry =
            |it: char| ascii.get(it as usize).map_or_else(|| others.get(&it).copied(), |it| *it);
        Ok(String::from_iter(whole.chars().filter_map(|it| entry(it).unwrap_or(Some(it)))).into())
    }

    fn lang(&mut self) -> Outcome<bool> {
        let (wanted, node) = (self.text(0)?, self.context.node);
        self.environment.spend(node.lineage().count())?;
        let language = node.lineage().find_map(|it| it.attribute_value(NS_XML_URI, "lang"));
        let parts = language.as_ref().and_then(|it| it.split_at_checked(wanted.len()));
        Ok(parts.is_some_and(|(start, rest)| {
            start.eq_ignore_ascii_case(&wanted) && (rest.is_empty() || rest.starts_with('-'))
        }))
    }

    fn sum(&mut self) -> Outcome<E::Number> {
        self.nodes(0)?.iter().try_fold(Number::count(0), |sum, node| {
            let term = Number::parse(&self.environment.text_of(*node)?);
            calculate(self.environment, &sum, Operator::Add, &term)
        })
    }
}

fn normalize_space(text: Text<'_>) -> Text<'_> {
    let (start, inner) = (text.len() - text.trim_ascii_start().len(), text.trim_ascii());
    if inner.contains(['\t', '\n', '\r']) || inner.contains("  ") {
        return Vec::from_iter(inner.split_ascii_whitespace()).join(" ").into();
    }
    let range = start..start + inner.len();
    text.slice(range)
}
