//! From one of .NET's types to another.

use super::{Cel, Type, unsupported};
use crate::gap::Outcome;

impl Cel {
    /// The nearest `double` to a number.
    pub(crate) fn into_double(self) -> Self {
        let is_exact = |it: f64| (it * 1024.0).fract() == 0.0 && it.abs() < 1e12;
        if self.kind == Type::Double
            || self.kind == Type::Int
            || self.text.parse().is_ok_and(is_exact)
        {
            return self.typed(Type::Double);
        }
        Self::call("dotnet.double", &[&self], Type::Double)
    }

    /// As an assignment converts it, with no cast.
    pub(crate) fn assigned_to(self, kind: &Type) -> Outcome<Self> {
        Ok(match (&self.kind, kind) {
            (from, to) if from == to => self,
            (Type::Null, _) | (Type::Char, Type::String) | (Type::Int, Type::Decimal) => {
                self.typed(kind.clone())
            }
            (Type::Int, Type::Double) => self.into_double(),
            // An element becomes the root of a document, where an absolute path starts.
            (Type::Node | Type::Nodes | Type::Dynamic, Type::Document) => Self::call(
                "xml",
                &[&Self::call("xml.encode", &[&self], Type::String)],
                Type::Document,
            ),
            (Type::Document | Type::Nodes, Type::Node) => self.typed(kind.clone()),
            (Type::Dynamic, Type::Node | Type::Nodes) => self.typed(kind.clone()),
            (Type::Dynamic | Type::Nodes, _) => self.read_as(kind),
            (from, to) => return unsupported(format!("the conversion of {from} to {to}")),
        })
    }

    /// The value of a field or a property, from the way that XML spells it.
    pub(crate) fn read_as(&self, kind: &Type) -> Self {
        let function = match kind {
            Type::Int => "int",
            Type::Decimal => "decimal",
            Type::Double => "dotnet.double",
            Type::Bool => "bool",
            Type::Date => "timestamp",
            _ if matches!(self.kind, Type::Node | Type::Nodes) => "xml.text",
            _ => "string",
        };
        Self::call(function, &[self], kind.clone())
    }

    /// As XML spells it in a field of that type of XSD's.
    pub(crate) fn written_as(self, simple_type: &str) -> Self {
        let format = |name, format| Self::call(name, &[&self, &Self::string(format)], Type::String);
        match self.kind {
            Type::Double if self.as_int().is_none() => format("dotnet.formatDouble", "R"),
            Type::Date if simple_type == "date" => format("dotnet.format", "yyyy-MM-dd"),
            Type::Date if simple_type == "time" => format("dotnet.format", "HH:mm:ss.FFFFFFFK"),
            _ => self,
        }
    }

    /// `(kind) value`.
    pub(super) fn cast(self, kind: &Type) -> Outcome<Self> {
        Ok(match (&self.kind, kind) {
            (Type::Decimal | Type::Double, Type::Int) => Self::call("int", &[&self], Type::Int),
            (Type::Decimal, Type::Double) => self.into_double(),
            (Type::Double, Type::Decimal) => {
                Self::call("decimal", &[&self.formatted(None)?], Type::Decimal)
            }
            _ => self.assigned_to(kind)?,
        })
    }

    /// `Convert.ToInt32` and the like, and `Parse` if it is a string.
    pub(super) fn converted(self, type_name: &str) -> Outcome<Self> {
        let kind = Type::named(type_name);
        let parse = |text: &Self| {
            Self::call("dotnet.parse", &[text, &Self::string(type_name)], kind.clone())
        };
        Ok(match (&self.kind, &kind) {
            (Type::String, _) => parse(&self),
            (Type::Dynamic, _) => parse(&self.read_as(&Type::String)),
            (Type::Decimal | Type::Double, Type::Int) => Self::call(
                "int",
                &[&Self::call("dotnet.round", &[&self], Type::Decimal)],
                Type::Int,
            ),
            (Type::Bool, Type::Int | Type::Decimal | Type::Double) => {
                self.choose(&Self::int(1), &Self::int(0)).typed(kind)
            }
            (from, Type::Bool) if from.is_number() => self.compare("!=", &Self::int(0)),
            _ => self.cast(&kind)?,
        })
    }

    /// `ToString(format)`. Null is empty, as it is when strings are joined.
    pub(crate) fn formatted(&self, format: Option<&Self>) -> Outcome<Self> {
        let with = |name| {
            Self::call(name, &Vec::from_iter([self].into_iter().chain(format)), Type::String)
        };
        let pattern = format.map(|it| it.constant.as_deref());
        Ok(match (&self.kind, pattern) {
            (Type::Null, _) => Self::string(""),
            (Type::String, _) if self.may_be_null => {
                let text = self.compare("==", &Self::null()).choose(&Self::string(""), self);
                Self { may_be_null: false, ..text }
            }
            (Type::String | Type::Char | Type::Builder, _)
            | (Type::Guid, None | Some(Some("D" | "d"))) => self.clone().typed(Type::String),
            (Type::Guid, Some(Some("N" | "n"))) => {
                self.method("replace", &[&Self::string("-"), &Self::string("")], Type::String)
            }
            (Type::Int | Type::Double, None) if self.as_int().is_some() => Self::string(&self.text),
            (Type::Int | Type::Decimal | Type::Dynamic, None) => with("string"),
            (Type::Double, _) => with("dotnet.formatDouble"),
            // What these write depends on whether the time is local, which a value does not tell.
            (Type::Date, Some(Some(pattern)))
                if (pattern.eq_ignore_ascii_case("o") || pattern.contains('K'))
                    && self.text != "now()"
                    && self.text != "timestamp(present)" =>
            {
                return unsupported(format!("the format {pattern}"));
            }
            (Type::Int | Type::Decimal | Type::Date | Type::Bool, _) => with("dotnet.format"),
            (Type::Span, None) => with("dotnet.format"),
            (Type::Exception, None) => self
                .then(".type", Type::String)
                .joined(&Self::string(": "))
                .joined(&self.then(".message", Type::String)),
            (kind, _) => return unsupported(format!("the text of a {kind}")),
        })
    }

    /// Without some text that it is written to start with.
    pub(crate) fn without_start(&self, start: &str) -> Self {
        let (first, rest) = self.pieces.split_first().unwrap_or((self, &[]));
        let first = Self::string(
            first.constant.as_deref().and_then(|it| it.strip_prefix(start)).unwrap_or_default(),
        );
        rest.iter().fold(first, |text, piece| text.joined(piece))
    }

    /// Two strings as one.
    pub(crate) fn joined(&self, right: &Self) -> Self {
        let parts =
            |it: &Self| if it.pieces.is_empty() { vec![it.clone()] } else { it.pieces.clone() };
        let mut pieces = Vec::<Self>::new();
        for piece in [parts(self), parts(right)].concat() {
            match (pieces.last().and_then(|it| it.constant.clone()), &piece.constant) {
                (_, Some(empty)) if empty.is_empty() => {}
                (Some(before), Some(after)) => {
                    *pieces.last_mut().expect("it has one") = Self::string(&(before + after))
                }
                _ => pieces.push(piece),
            }
        }
        let first = match &pieces[..] {
            [] => return Self::string(""),
            [only] => return only.clone().typed(Type::String),
            [first, second, ..] if first.is_xml_text && second.is_xml_text => {
                Self::call("string", &[first], Type::String)
            }
            [first, ..] => first.clone(),
        };
        let sum = pieces[1..].iter().fold(first, |sum, it| sum.operation("+", it, Type::String));
        Self { pieces, ..sum }
    }
}
