//! XPath's grammar, by recursive descent. There is no lexer, since only the place tells whether `*`
//! or `div` is a name or an operator.

use roxmltree::NS_XML_URI;
use strum::VariantNames as _;

use super::super::name::name_length;
use super::exact::Exact;
use super::functions::Function;
use super::number::Number;
use super::tree::{Axis, Expr, Numeral, PRECEDENCE, Start, Step, Test, Variable};
use crate::value::shorten;
use crate::{Name, did_you_mean};

type Parsed<T = Expr> = Result<T, String>;

const NODE_TYPES: [&str; 4] = ["node", "text", "comment", "processing-instruction"];

/// What the names in an XPath mean where it is written.
pub(crate) trait Names {
    /// Whether a number may have an exponent and a variable a prefix, as in a stylesheet.
    const IS_XSLT: bool;

    fn namespace(&self, prefix: &str) -> Parsed<Name>;

    fn variable(&mut self, name: &str) -> Parsed<Variable>;

    /// The number of a call to a function that is not XPath's own.
    fn function(&mut self, name: &str, arguments: &[Expr]) -> Parsed<usize>;
}

/// Says that there is no function `name`, and which of XPath's or of `others` may be meant.
pub(crate) fn no_function<'a>(name: &str, others: impl Iterator<Item = &'a str>) -> String {
    let near = did_you_mean(name, others.chain(Function::VARIANTS.iter().copied()));
    let hint = near.map(|name| format!("; did you mean {name}()?")).unwrap_or_default();
    format!("it has no function {}(){hint}", shorten(name, 60))
}

pub(crate) fn parse(source: &str, names: &mut impl Names, nesting: usize) -> Parsed {
    let mut parser = Parser { rest: source.trim_ascii(), names, depth: 0, nesting };
    let parsed = parser.expression().and_then(|expression| match parser.rest {
        "" => Ok(expression),
        _ => Err(parser.expected("an operator")),
    });
    parsed.map_err(|cause| format!("not valid XPath 1.0: {cause}"))
}

struct Parser<'a, N> {
    /// It never starts with a blank.
    rest: &'a str,
    names: &'a mut N,
    depth: usize,
    nesting: usize,
}

impl<'a, N: Names> Parser<'a, N> {
    fn expression(&mut self) -> Parsed {
        if self.depth == self.nesting {
            return Err(format!("the nesting is deeper than the limit of {}", self.nesting));
        }
        self.depth += 1;
        let expression = self.chain(0);
        self.depth -= 1;
        expression
    }

    fn chain(&mut self, level: usize) -> Parsed {
        let Some(operators) = PRECEDENCE.get(level) else { return self.unary() };
        let (first, mut rest) = (self.chain(level + 1)?, Vec::new());
        while let Some((_, operator)) = operators.iter().find(|(symbol, _)| self.take(symbol)) {
            rest.push((*operator, self.chain(level + 1)?));
        }
        Ok(if rest.is_empty() { first } else { Expr::Chain(first.into(), rest) })
    }

    fn unary(&mut self) -> Parsed {
        let mut sign = None;
        while self.take("-") {
            sign = Some(!sign.unwrap_or(false));
        }
        let mut paths = vec![self.path()?];
        while self.take("|") {
            paths.push(self.path()?);
        }
        let union = if paths.len() == 1 { paths.remove(0) } else { Expr::Union(paths) };
        Ok(match sign {
            Some(sign) => Expr::Signed(sign, union.into()),
            None => union,
        })
    }

    fn path(&mut self) -> Parsed {
        let mut steps = Vec::new();
        let start = if let Some(primary) = self.primary()? {
            let predicates = self.predicates()?;
            if predicates.is_empty() && !self.rest.starts_with('/') {
                return Ok(primary);
            }
            Start::Filter(primary.into(), predicates)
        } else if let Some(after) = self.rest.strip_prefix('/') {
            let after = after.trim_ascii_start();
            if name_length(after) == 0 && !after.starts_with(['/', '*', '@', '.']) {
                self.rest = after;
                return Ok(Expr::Path(Start::Root, steps));
            }
            Start::Root
        } else {
            steps.push(self.step()?);
            Start::Context
        };
        loop {
            if self.take("//") {
                steps.push(any_node(Axis::DescendantOrSelf));
            } else if !self.take("/") {
                return Ok(Expr::Path(start, steps));
            }
            steps.push(self.step()?);
        }
    }

    fn primary(&mut self) -> Parsed<Option<Expr>> {
        Ok(Some(if let Some(text) = self.numeral() {
            Expr::Number(Numeral { exact: Exact::parse(text), float: f64::parse(text) })
        } else if let Some(text) = self.literal()? {
            Expr::Literal(text)
        } else if self.take("$") {
            let length = if N::IS_XSLT { qualified_length } else { name_length }(self.rest);
            if length == 0 {
                return Err(self.expected("a variable's name"));
            }
            let name = self.advance(length);
            Expr::Variable(self.names.variable(name)?)
        } else if self.take("(") {
            let inner = self.expression()?;
            self.expect(")")?;
            inner
        } else {
            match self.name_before("(") {
                Some(name) if !NODE_TYPES.contains(&name) => self.call(name)?,
                _ => return Ok(None),
            }
        }))
    }

    fn numeral(&mut self) -> Option<&'a str> {
        let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
        let whole = digits(self.rest);
        let fraction = self.rest[whole..].strip_prefix('.').map(digits);
        if whole + fraction.unwrap_or(0) == 0 {
            return None;
        }
        let mut length = whole + fraction.map_or(0, |length| 1 + length);
        if let Some(signed) = self.rest[length..].strip_prefix(['e', 'E']).filter(|_| N::IS_XSLT) {
            let exponent = signed.strip_prefix(['+', '-']).unwrap_or(signed);
            if digits(exponent) > 0 {
                length = self.rest.len() - exponent.len() + digits(exponent);
            }
        }
        Some(self.advance(length))
    }

    fn call(&mut self, name: &str) -> Parsed {
        self.advance(name.len());
        self.expect("(")?;
        let mut arguments = Vec::new();
        while !self.take(")") {
            if !arguments.is_empty() && !self.take(",") {
                return Err(self.expected("`,` or `)`"));
            }
            arguments.push(self.expression()?);
        }
        let Ok(function) = name.parse::<Function>() else {
            return Ok(Expr::Extension(self.names.function(name, &arguments)?, arguments));
        };
        if !function.arity().contains(&arguments.len()) {
            return Err(format!("{name}() has the wrong number of arguments"));
        }
        Ok(Expr::Call(function, arguments))
    }

    fn step(&mut self) -> Parsed<Step> {
        if self.take("..") {
            return Ok(any_node(Axis::Parent));
        } else if self.take(".") {
            return Ok(any_node(Axis::Own));
        }
        let axis = match self.name_before("::") {
            Some(name) => {
                let axis =
                    name.parse().map_err(|_| format!("it has no axis {}", shorten(name, 60)))?;
                self.advance(name.len());
                self.expect("::")?;
                axis
            }
            None if self.take("@") => Axis::Attribute,
            None => Axis::Child,
        };
        Ok(Step { axis, test: self.test()?, predicates: self.predicates()? })
    }

    fn test(&mut self) -> Parsed<Test> {
        if self.take("*") {
            return Ok(Test::Name { uri: None, local: None });
        }
        let name = self.name().ok_or_else(|| self.expected("a step"))?;
        if self.take("(") {
            let test = match name {
                "node" => Test::Node,
                "text" => Test::Text,
                "comment" => Test::Comment,
                "processing-instruction" => Test::Instruction(self.literal()?),
                _ => return Err(format!("{}() cannot be a step", shorten(name, 60))),
            };
            return self.expect(")").map(|()| test);
        }
        if !self.take(":") {
            return Ok(Test::Name { uri: Some("".into()), local: Some(name.into()) });
        }
        let local = match self.take("*") {
            true => None,
            false => Some(self.name().ok_or_else(|| self.expected("a name"))?),
        };
        if self.rest.starts_with('(') {
            let name = format!("{name}:{}", local.unwrap_or_default());
            return Err(format!("{}() cannot be a step", shorten(&name, 60)));
        }
        let uri = if name == "xml" { NS_XML_URI.into() } else { self.names.namespace(name)? };
        Ok(Test::Name { uri: Some(uri), local: local.map(Name::from) })
    }

    fn predicates(&mut self) -> Parsed<Vec<Expr>> {
        let mut predicates = Vec::new();
        while self.take("[") {
            predicates.push(self.expression()?);
            self.expect("]")?;
        }
        Ok(predicates)
    }

    fn literal(&mut self) -> Parsed<Option<Name>> {
        let Some(quote @ ('"' | '\'')) = self.rest.chars().next() else { return Ok(None) };
        let length = self.rest[1..].find(quote).ok_or("a quote is never closed")?;
        Ok(Some(self.advance(length + 2)[1..=length].into()))
    }

    fn name(&mut self) -> Option<&'a str> {
        Some(self.advance(name_length(self.rest))).filter(|name| !name.is_empty())
    }

    /// The name that comes next, if `symbol` follows it. Neither is taken.
    fn name_before(&self, symbol: &str) -> Option<&'a str> {
        let (name, after) = self.rest.split_at(qualified_length(self.rest));
        (!name.is_empty() && after.trim_ascii_start().starts_with(symbol)).then_some(name)
    }

    /// Takes a symbol, or a word that does not just start a longer one.
    fn take(&mut self, symbol: &str) -> bool {
        let is_word = symbol.starts_with(char::is_alphabetic);
        let is_next =
            self.rest.starts_with(symbol) && (!is_word || name_length(self.rest) == symbol.len());
        is_next && !self.advance(symbol.len()).is_empty()
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_ascii_start();
        taken
    }

    fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.take(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} at its end"),
            rest => format!("expected {what} before `{}`", shorten(rest, 40)),
        }
    }
}

fn any_node(axis: Axis) -> Step {
    Step { axis, test: Test::Node, predicates: Vec::new() }
}

/// The bytes of the name, with any prefix, that `text` starts with.
pub(crate) fn qualified_length(text: &str) -> usize {
    let first = name_length(text);
    match text[first..].strip_prefix(':').map_or(0, name_length) {
        second if first > 0 && second > 0 => first + 1 + second,
        _ => first,
    }
}
