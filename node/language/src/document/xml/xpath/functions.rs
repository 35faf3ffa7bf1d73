//! XPath's core function library. The parser has checked the number of arguments.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::RangeInclusive;

use roxmltree::NS_XML_URI;

use super::Outcome;
use super::evaluate::{Context, Evaluator, nodes};
use super::number::Number;
use super::object::Object;
use super::point::Point;
use super::tree::Operator;

type Body = for<'a> fn(&mut Call<'a, '_, '_>) -> Outcome<Object<'a>>;

pub(super) struct Function {
    pub(super) name: &'static str,
    pub(super) arity: RangeInclusive<usize>,
    pub(super) body: Body,
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

const fn function(name: &'static str, arity: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, arity, body }
}

pub(super) static FUNCTIONS: [Function; 27] = [
    function("last", 0..=0, |it| count(it.context.size)),
    function("position", 0..=0, |it| count(it.context.position)),
    function("count", 1..=1, |it| count(it.nodes()?.len())),
    function("id", 1..=1, id),
    function("local-name", 0..=1, |it| it.name(|point| point.expanded_name().1)),
    function("namespace-uri", 0..=1, |it| it.name(|point| point.expanded_name().0)),
    function("name", 0..=1, |it| it.name(Point::written_name)),
    function("string", 0..=1, |it| it.text(0).map(Object::Text)),
    function("concat", 2..=usize::MAX, |it| {
        text((0..it.arguments.len()).map(|index| it.text(index)).collect::<Outcome<String>>()?)
    }),
    function("starts-with", 2..=2, |it| bool(it.text(0)?.starts_with(&*it.text(1)?))),
    function("contains", 2..=2, |it| bool(it.text(0)?.contains(&*it.text(1)?))),
    function("substring-before", 2..=2, |it| {
        text(it.text(0)?.split_once(&*it.text(1)?).unwrap_or_default().0.to_owned())
    }),
    function("substring-after", 2..=2, |it| {
        text(it.text(0)?.split_once(&*it.text(1)?).unwrap_or_default().1.to_owned())
    }),
    function("substring", 2..=3, substring),
    function("string-length", 0..=1, |it| count(it.text(0)?.chars().count())),
    function("normalize-space", 0..=1, |it| {
        text(Vec::from_iter(it.text(0)?.split_ascii_whitespace()).join(" "))
    }),
    function("translate", 3..=3, translate),
    function("boolean", 1..=1, |it| bool(it.arguments[0].to_bool())),
    function("not", 1..=1, |it| bool(!it.arguments[0].to_bool())),
    function("true", 0..=0, |_| bool(true)),
    function("false", 0..=0, |_| bool(false)),
    function("lang", 1..=1, lang),
    function("number", 0..=1, |it| it.number(0).map(Object::Number)),
    function("sum", 1..=1, sum),
    function("floor", 1..=1, |it| it.number(0)?.floor().map(Object::Number)),
    function("ceiling", 1..=1, |it| it.number(0)?.ceiling().map(Object::Number)),
    function("round", 1..=1, |it| it.number(0)?.round().map(Object::Number)),
];

pub(super) struct Call<'a, 'e, 'h> {
    pub(super) evaluator: &'e mut Evaluator<'h>,
    pub(super) context: Context<'a>,
    pub(super) arguments: Vec<Object<'a>>,
}

impl<'a> Call<'a, '_, '_> {
    /// Takes an argument. One that is left out is the context node.
    fn take(&mut self, index: usize) -> Object<'a> {
        match self.arguments.get_mut(index) {
            Some(argument) => std::mem::replace(argument, Object::Bool(false)),
            None => Object::Nodes(vec![self.context.point]),
        }
    }

    fn text(&mut self, index: usize) -> Outcome<Cow<'a, str>> {
        let argument = self.take(index);
        self.evaluator.text(&argument)
    }

    fn number(&mut self, index: usize) -> Outcome<Number> {
        let argument = self.take(index);
        self.evaluator.number(&argument)
    }

    fn nodes(&mut self) -> Outcome<Vec<Point<'a>>> {
        nodes(self.take(0))
    }

    fn name(&mut self, of: fn(Point<'a>) -> &'a str) -> Outcome<Object<'a>> {
        Ok(Object::Text(self.nodes()?.first().copied().map_or("", of).into()))
    }
}

fn count<'a>(count: usize) -> Outcome<Object<'a>> {
    Ok(Object::Number(count.into()))
}

fn bool<'a>(bool: bool) -> Outcome<Object<'a>> {
    Ok(Object::Bool(bool))
}

fn text<'a>(text: String) -> Outcome<Object<'a>> {
    Ok(Object::Text(text.into()))
}

/// With no DTD, only `xml:id` is an ID.
fn id<'a>(call: &mut Call<'a, '_, '_>) -> Outcome<Object<'a>> {
    let texts = match call.take(0) {
        Object::Nodes(points) => {
            points.into_iter().map(|it| call.evaluator.text_of(it)).collect::<Outcome<_>>()?
        }
        other => vec![call.evaluator.text(&other)?],
    };
    let mut wanted: HashSet<_> = texts.iter().flat_map(|it| it.split_ascii_whitespace()).collect();
    let all = call.context.point.owner.document().descendants();
    call.evaluator.spend(all.len())?;
    let found =
        all.filter(|it| it.attribute((NS_XML_URI, "id")).is_some_and(|id| wanted.remove(id)));
    Ok(Object::Nodes(found.map(Point::from).collect()))
}

fn substring<'a>(call: &mut Call<'a, '_, '_>) -> Outcome<Object<'a>> {
    let (whole, first) = (call.text(0)?, call.number(1)?.round()?.to_f64());
    let end = if call.arguments.len() == 3 {
        first + call.number(2)?.round()?.to_f64()
    } else {
        f64::INFINITY
    };
    let inside = whole.chars().zip(1..).filter(|(_, at)| (first..end).contains(&f64::from(*at)));
    text(inside.map(|(character, _)| character).collect())
}

fn translate<'a>(call: &mut Call<'a, '_, '_>) -> Outcome<Object<'a>> {
    let (whole, from, to) = (call.text(0)?, call.text(1)?, call.text(2)?);
    call.evaluator.spend((whole.len() + from.len()) / 4)?;
    let (mut table, mut to) = (HashMap::new(), to.chars());
    for character in from.chars() {
        table.entry(character).or_insert(to.next());
    }
    text(whole.chars().filter_map(|it| table.get(&it).copied().unwrap_or(Some(it))).collect())
}

fn lang<'a>(call: &mut Call<'a, '_, '_>) -> Outcome<Object<'a>> {
    let (wanted, mut around) = (call.text(0)?, call.context.point.owner.ancestors());
    call.evaluator.spend(around.clone().count())?;
    let language = around.find_map(|node| node.attribute((NS_XML_URI, "lang")));
    bool(language.and_then(|it| it.split_at_checked(wanted.len())).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(&wanted) && (rest.is_empty() || rest.starts_with('-'))
    }))
}

fn sum<'a>(call: &mut Call<'a, '_, '_>) -> Outcome<Object<'a>> {
    let points = nodes(call.arguments.remove(0))?;
    let add = |sum: Number, point| {
        let term = Number::parse(&call.evaluator.text_of(point)?);
        call.evaluator.calculate(&sum, Operator::Add, &term)
    };
    points.into_iter().try_fold(Number::from(0), add).map(Object::Number)
}
