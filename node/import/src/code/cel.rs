//! A CEL expression, with the .NET type of its value.

use std::fmt;

use crate::yaml::Yaml;

/// An expression that is longer than this goes on several lines.
const LINE_WIDTH: usize = 80;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Null,
    String,
    Char,
    /// A `StringBuilder`, which is held as its text.
    Builder,
    Guid,
    Bool,
    /// A whole number of any width.
    Int,
    Decimal,
    Double,
    Date,
    Span,
    Array(Box<Type>),
    /// An `XmlDocument`, which is held as its root element.
    Document,
    /// An element or an attribute.
    Node,
    Nodes,
    /// What `xpath()` gives when its path is computed.
    Dynamic,
    /// What `String.Compare` gives. Its text says whether the two are equal.
    Comparison,
    /// An argument such as `CultureInfo.InvariantCulture`. Its text is the member's name.
    Option,
    /// A regular expression, which is held as its pattern.
    Regex,
    Exception,
    /// Any other, by its name.
    Other(String),
}

impl Type {
    /// From a name in C#, Visual Basic or .NET.
    pub(crate) fn named(name: &str) -> Self {
        if let Some(item) = name.strip_suffix("[]") {
            return Self::Array(Self::named(item).into());
        }
        let lower = name.to_lowercase();
        match lower.trim_start_matches("system.") {
            "string" => Self::String,
            "char" => Self::Char,
            "text.stringbuilder" | "stringbuilder" => Self::Builder,
            "guid" => Self::Guid,
            "bool" | "boolean" => Self::Bool,
            "int" | "integer" | "long" | "short" | "byte" | "uint" | "ulong" | "ushort"
            | "int16" | "int32" | "int64" | "uint16" | "uint32" | "uint64" => Self::Int,
            "decimal" => Self::Decimal,
            "double" => Self::Double,
            "datetime" | "date" => Self::Date,
            "timespan" => Self::Span,
            "xml.xmldocument" | "xmldocument" => Self::Document,
            "xml.xmlnode" | "xml.xmlelement" => Self::Node,
            "xml.xmlnodelist" => Self::Nodes,
            "text.regularexpressions.regex" | "regex" => Self::Regex,
            other if other.ends_with("exception") => Self::Exception,
            _ => Self::Other(name.into()),
        }
    }

    /// From a type of XSD's own.
    pub(crate) fn of_xsd(name: &str) -> Self {
        match name {
            "boolean" => Self::Bool,
            "int" | "long" | "short" | "byte" => Self::Int,
            _ if name.starts_with("unsigned") => Self::Int,
            _ if name == "decimal" || name.to_lowercase().ends_with("integer") => Self::Decimal,
            "double" | "float" => Self::Double,
            "dateTime" | "date" => Self::Date,
            _ => Self::String,
        }
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Decimal | Self::Double)
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self, Self::String | Self::Char)
    }

    /// What a variable holds until it is assigned.
    pub(crate) fn zero(&self) -> Cel {
        let text = match self {
            Self::String | Self::Builder => return Cel::string("").typed(self.clone()),
            Self::Guid => "'00000000-0000-0000-0000-000000000000'",
            Self::Bool => "false",
            Self::Int | Self::Decimal | Self::Double => "0",
            Self::Date => "timestamp('0001-01-01')",
            Self::Span => "duration('0s')",
            _ => "null",
        };
        Cel::atom(text, self.clone())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Other(name) => formatter.write_str(name),
            Self::Array(item) => write!(formatter, "{item}[]"),
            Self::Date => formatter.write_str("DateTime"),
            Self::Span => formatter.write_str("TimeSpan"),
            Self::Document => formatter.write_str("XmlDocument"),
            other => write!(formatter, "{other:?}"),
        }
    }
}

/// How tightly an expression holds together, from the loosest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Precedence {
    Choice,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Unary,
    Atom,
}

#[derive(Clone, Debug)]
pub(crate) struct Cel {
    pub(crate) text: String,
    pub(crate) kind: Type,
    /// The value of a string that is written out.
    pub(crate) constant: Option<String>,
    /// It is text from XML, which `+` would add as a number to more such text.
    pub(crate) is_xml_text: bool,
    pub(crate) may_be_null: bool,
    /// The strings that it joins.
    pub(crate) pieces: Vec<Cel>,
    pub(super) precedence: Precedence,
}

impl fmt::Display for Cel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

fn indented(text: &str) -> String {
    text.replace('\n', "\n  ")
}

impl Cel {
    /// A name, a literal, a path or a call.
    pub(crate) fn atom(text: impl Into<String>, kind: Type) -> Self {
        Self {
            text: text.into(),
            kind,
            constant: None,
            is_xml_text: false,
            may_be_null: false,
            pieces: Vec::new(),
            precedence: Precedence::Atom,
        }
    }

    pub(crate) fn null() -> Self {
        Self { may_be_null: true, ..Self::atom("null", Type::Null) }
    }

    pub(crate) fn bool(value: bool) -> Self {
        Self::atom(value.to_string(), Type::Bool)
    }

    pub(crate) fn int(value: i64) -> Self {
        Self::atom(value.to_string(), Type::Int)
    }

    pub(crate) fn string(value: &str) -> Self {
        let quote = if value.contains('\'') && !value.contains('"') { '"' } else { '\'' };
        let escape = |character: char| match character {
            '\n' => "\\n".into(),
            '\r' => "\\r".into(),
            '\t' => "\\t".into(),
            _ if character == quote || character == '\\' => format!("\\{character}"),
            _ if character.is_control() => format!("\\u{:04x}", u32::from(character)),
            _ => character.to_string(),
        };
        let text = format!("{quote}{}{quote}", String::from_iter(value.chars().map(escape)));
        Self { constant: Some(value.into()), ..Self::atom(text, Type::String) }
    }

    pub(crate) fn typed(self, kind: Type) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn nullable(self) -> Self {
        Self { may_be_null: true, ..self }
    }

    pub(crate) fn xml_text(self) -> Self {
        Self { is_xml_text: true, ..self }
    }

    /// Another expression with the same value, such as a variable that holds it.
    pub(crate) fn held_in(&self, name: &str) -> Self {
        Self { text: name.into(), precedence: Precedence::Atom, pieces: Vec::new(), ..self.clone() }
    }

    pub(crate) fn as_int(&self) -> Option<i64> {
        self.text.parse().ok()
    }

    fn within(&self, precedence: Precedence) -> String {
        if self.precedence < precedence {
            format!("({})", indented(&self.text))
        } else {
            self.text.clone()
        }
    }

    pub(crate) fn call(name: &str, arguments: &[&Self], kind: Type) -> Self {
        let arguments = Vec::from_iter(arguments.iter().map(|it| indented(&it.text)));
        Self::atom(format!("{name}({})", arguments.join(", ")), kind)
    }

    pub(crate) fn method(&self, name: &str, arguments: &[&Self], kind: Type) -> Self {
        self.then(&format!(".{}", Self::call(name, arguments, Type::Null)), kind)
    }

    /// With more of a path after it, such as `.body` or `[0]`.
    pub(crate) fn then(&self, path: &str, kind: Type) -> Self {
        Self::atom(format!("{}{path}", self.within(Precedence::Atom)), kind)
    }

    pub(crate) fn list(items: &[Self], kind: Type) -> Self {
        Self::atom(
            format!("[{}]", Vec::from_iter(items.iter().map(|it| &*it.text)).join(", ")),
            kind,
        )
    }

    pub(crate) fn operation(&self, operator: &str, right: &Self, kind: Type) -> Self {
        let (precedence, tighter) = match operator {
            "||" => (Precedence::Or, Precedence::Or),
            "&&" => (Precedence::And, Precedence::And),
            "+" | "-" => (Precedence::Sum, Precedence::Product),
            "*" | "/" | "%" => (Precedence::Product, Precedence::Unary),
            _ => (Precedence::Comparison, Precedence::Sum),
        };
        let left =
            self.within(if precedence == Precedence::Comparison { tighter } else { precedence });
        Self {
            precedence,
            ..Self::atom(format!("{left} {operator} {}", right.within(tighter)), kind)
        }
    }

    pub(crate) fn compare(&self, operator: &str, right: &Self) -> Self {
        self.operation(operator, right, Type::Bool)
    }

    pub(crate) fn and(&self, right: &Self) -> Self {
        match (&*self.text, &*right.text) {
            ("true", _) | (_, "false") => right.clone(),
            ("false", _) | (_, "true") => self.clone(),
            _ => self.compare("&&", right),
        }
    }

    pub(crate) fn or(&self, right: &Self) -> Self {
        match (&*self.text, &*right.text) {
            ("false", _) => right.clone(),
            ("true", _) | (_, "false") => self.clone(),
            _ => self.compare("||", right),
        }
    }

    pub(crate) fn negated(&self) -> Self {
        self.text.parse().map_or_else(|_| self.prefixed('!'), |it: bool| Self::bool(!it))
    }

    pub(super) fn prefixed(&self, operator: char) -> Self {
        let text = format!("{operator}{}", self.within(Precedence::Atom));
        Self { precedence: Precedence::Unary, ..Self::atom(text, self.kind.clone()) }
    }

    /// The two have the same type, or one is null.
    pub(crate) fn choose(&self, then: &Self, otherwise: &Self) -> Self {
        match (&*self.text, &*then.text, &*otherwise.text) {
            ("true", ..) => return then.clone(),
            ("false", ..) => return otherwise.clone(),
            (_, "true", "false") => return self.clone(),
            (_, "false", "true") => return self.negated(),
            _ => {}
        }
        let (condition, first) = (self.within(Precedence::Or), then.within(Precedence::Or));
        let line = format!("{condition} ? {first} : {otherwise}");
        let text = match line.len() > LINE_WIDTH || line.contains('\n') {
            true => format!("{condition} ? {}\n: {otherwise}", indented(&first)),
            false => line,
        };
        let kind = if then.kind == Type::Null { &otherwise.kind } else { &then.kind };
        Self {
            precedence: Precedence::Choice,
            is_xml_text: then.is_xml_text || otherwise.is_xml_text,
            may_be_null: then.may_be_null || otherwise.may_be_null,
            ..Self::atom(text, kind.clone())
        }
    }

    /// `result`, in which `name` stands for this value.
    pub(crate) fn bound(&self, name: &str, result: &Self) -> Self {
        if result.text == name {
            return self.clone();
        }
        let text = format!("cel.bind({name}, {},\n{result})", indented(&self.text));
        Self { constant: None, ..result.held_in(&text) }
    }

    /// As the value of a key that takes a duration or a time.
    pub(crate) fn duration_yaml(&self) -> Yaml {
        let plain = self.text.strip_prefix("duration('").and_then(|it| it.strip_suffix("')"));
        plain.filter(|it| !it.contains('\'')).map_or_else(|| self.yaml(), Yaml::from)
    }

    /// As the value of a key that takes any value.
    pub(crate) fn yaml(&self) -> Yaml {
        let is_scalar = ["true", "false", "null"].contains(&&*self.text) || self.as_int().is_some();
        let piece = |it: &Self| match &it.constant {
            Some(text) if !text.ends_with('$') => text.replace("${", "$${"),
            _ => format!("${{{it}}}"),
        };
        match &self.pieces[..] {
            _ if is_scalar => Yaml::Scalar(self.text.clone()),
            _ if self.text == "[]" => Yaml::List(Vec::new()),
            [] => Yaml::Text(piece(self)),
            pieces => Yaml::Text(pieces.iter().map(piece).collect()),
        }
    }
}
