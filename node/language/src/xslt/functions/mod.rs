//! The functions that a stylesheet has beyond XPath's own, in a table for each namespace.
//!
//! The compiler has checked the number of arguments. A function that makes a string much larger
//! than its arguments must `reserve` the room first.

mod calendar;
mod common;
mod crypto;
mod dates;
mod duration;
mod format_number;
mod functoids;
mod math;
mod sets;
mod strings;
mod xslt;

use std::ops::RangeInclusive;

pub(super) use self::format_number::DecimalFormat;
use super::MSXSL;
use super::program::Site;
use super::run::{Call, Value};
use crate::document::xpath::{Outcome, Text};

const NAMESPACES: [(&str, &[Function]); 9] = [
    ("", xslt::FUNCTIONS),
    ("http://exslt.org/common", common::FUNCTIONS),
    ("http://exslt.org/crypto", crypto::FUNCTIONS),
    ("http://exslt.org/dates-and-times", dates::FUNCTIONS),
    ("http://exslt.org/math", math::FUNCTIONS),
    ("http://exslt.org/sets", sets::FUNCTIONS),
    ("http://exslt.org/strings", strings::FUNCTIONS),
    ("urn:fermata:functoids", functoids::FUNCTIONS),
    (MSXSL, &[common::NODE_SET]),
];

type Body = for<'a> fn(&mut Call<'a, '_>, &'a Site) -> Outcome<Value<'a>>;

pub(super) struct Function {
    pub(super) name: &'static str,
    pub(super) arity: RangeInclusive<usize>,
    pub(super) body: Body,
}

const fn function(name: &'static str, arity: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, arity, body }
}

pub(super) fn in_namespace(uri: &str) -> &'static [Function] {
    NAMESPACES.iter().find(|it| it.0 == uri).map_or(&[], |it| it.1)
}

pub(super) fn find(uri: &str, name: &str) -> Option<&'static Function> {
    in_namespace(uri).iter().find(|function| function.name == name)
}

fn text<'a>(text: impl Into<Text<'a>>) -> Outcome<Value<'a>> {
    Ok(Value::Text(text.into()))
}

fn number<'a>(number: f64) -> Outcome<Value<'a>> {
    Ok(Value::Number(number))
}
