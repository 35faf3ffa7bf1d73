//! CEL's grammar, by recursive descent.
//!
//! Every recursion passes through [`Parser::nested`]. A mistake in the grammar ends the parse; a
//! mistake in a call is noted and the parse goes on, so that one check reports them all.

mod calls;

use std::mem;
use std::ops::Range;

use super::lexer::{self, Token};
use super::tree::{Kind, Node, Operator, PRECEDENCE, Step, StepKind};
use super::{Definitions, SyntaxError, literal};
use crate::value::shorten;
use crate::{Limits, List, Value};

type Parsed<T = Node> = Result<T, SyntaxError>;

pub(super) struct Parser<'a> {
    text: &'a str,
    definitions: &'a Definitions,
    limits: &'a Limits,
    /// The next token, not yet taken.
    token: Token<'a>,
    range: Range<usize>,
    /// Where the last token taken ends.
    end: usize,
    depth: usize,
    /// The variables of the macros around this point, outermost first.
    locals: Vec<&'a str>,
    /// The memory of the regular expressions compiled so far.
    pattern_bytes: usize,
    errors: Vec<SyntaxError>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str, definitions: &'a Definitions, limits: &'a Limits) -> Self {
        Self {
            text,
            definitions,
            limits,
            token: Token::End,
            range: 0..0,
            end: 0,
            depth: 0,
            locals: Vec::new(),
            pattern_bytes: 0,
            errors: Vec::new(),
        }
    }

    /// All of the text as one expression, bare or wrapped.
    pub(super) fn whole(&mut self) -> Parsed {
        if self.text.trim_start().starts_with("${") {
            let (node, end) = self.wrapped(self.text.len() - self.text.trim_start().len())?;
            if !self.text[end..].trim().is_empty() {
                return Err(SyntaxError::new(end..self.text.len(), "there is text after `${…}`")
                    .help("this must be one expression: put all of it inside `${…}`, or none"));
            }
            return Ok(node);
        }
        self.advance()?;
        let node = self.expression()?;
        if self.token == Token::End { Ok(node) } else { Err(self.expected("an operator")) }
    }

    /// The expression in the `${…}` at `open`, and the position after its `}`.
    pub(super) fn wrapped(&mut self, open: usize) -> Parsed<(Node, usize)> {
        self.range = open..open + 2;
        self.advance()?;
        let node = self.expression()?;
        match self.token {
            Token::Symbol("}") => Ok((node, self.range.end)),
            Token::End => Err(SyntaxError::new(open..self.end, "this `${` is not closed")
                .help("end it with `}`, or write `$${` for the characters themselves")),
            _ => Err(self.expected("an operator or `}`")),
        }
    }

    /// The result of the parse, unless anything was wrong along the way.
    pub(super) fn finish<T>(mut self, result: Parsed<T>) -> Result<T, Vec<SyntaxError>> {
        match result {
            Ok(parsed) if self.errors.is_empty() => return Ok(parsed),
            Ok(_) => {}
            Err(error) => self.errors.push(error),
        }
        self.errors.sort_by_key(|error| error.range.start);
        Err(self.errors)
    }

    fn expression(&mut self) -> Parsed {
        self.nested(|parser| {
            let start = parser.range.start;
            let mut branches = Vec::new();
            let mut last = parser.or()?;
            while parser.take("?")? {
                let result = parser.expression()?;
                parser.expect(":")?;
                branches.push((mem::replace(&mut last, parser.or()?), result));
            }
            Ok(match branches.is_empty() {
                true => last,
                false => parser.node(start, Kind::Choice(branches, last.into())),
            })
        })
    }

    fn or(&mut self) -> Parsed {
        self.joined("||", Kind::Or, |parser| parser.joined("&&", Kind::And, |it| it.chain(0)))
    }

    fn joined(
        &mut self,
        symbol: &'static str,
        kind: fn(Vec<Node>) -> Kind,
        term: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let start = self.range.start;
        let first = term(self)?;
        if self.token != Token::Symbol(symbol) {
            return Ok(first);
        }
        let mut terms = vec![first];
        while self.take(symbol)? {
            terms.push(term(self)?);
        }
        Ok(self.node(start, kind(terms)))
    }

    fn chain(&mut self, level: usize) -> Parsed {
        let Some(operators) = PRECEDENCE.get(level) else { return self.unary() };
        let start = self.range.start;
        let first = self.chain(level + 1)?;
        let mut rest = Vec::new();
        while let Token::Symbol(symbol) | Token::Word(symbol) = self.token
            && let Some((_, operator)) = operators.iter().find(|(known, _)| *known == symbol)
        {
            self.advance()?;
            let mut operand = self.chain(level + 1)?;
            if let Operator::Compare(_) = operator {
                calls::resolve_type_name(&first, &mut operand);
            }
            rest.push((*operator, operand));
        }
        Ok(if rest.is_empty() { first } else { self.node(start, Kind::Chain(first.into(), rest)) })
    }

    fn unary(&mut self) -> Parsed {
        let start = self.range.start;
        let kind = if self.take("!")? {
            Kind::Not
        } else if !self.take("-")? {
            let base = self.primary()?;
            return self.path(start, base);
        } else if let Token::Number(text) = self.token {
            let number = literal::number(text, true, self.range.clone())?;
            self.advance()?;
            return self.path(start, self.node(start, Kind::Constant(number)));
        } else {
            Kind::Negate
        };
        let operand = self.nested(Self::unary)?;
        Ok(self.node(start, kind(operand.into())))
    }

    fn path(&mut self, start: usize, base: Node) -> Parsed {
        let mut steps = Vec::new();
        loop {
            let is_optional;
            let kind = if self.take(".")? {
                is_optional = self.take("?")?;
                self.member()?
            } else if self.take("[")? {
                is_optional = self.take("?")?;
                let index = self.expression()?;
                self.expect("]")?;
                match index.constant() {
                    Some(Value::String(name)) => StepKind::Field(name.shared().clone()),
                    _ => StepKind::Index(index),
                }
            } else if steps.is_empty() {
                return Ok(base);
            } else {
                return Ok(self.node(start, Kind::Path(base.into(), steps)));
            };
            steps.push(Step { kind, is_optional, end: self.end });
        }
    }

    fn member(&mut self) -> Parsed<StepKind> {
        let (Token::Word(name) | Token::Quoted(name)) = self.token else {
            return Err(self.expected("a name after `.`"));
        };
        let range = self.range.clone();
        self.advance()?;
        if self.take("(")? { self.method(name, range) } else { Ok(StepKind::Field(name.into())) }
    }

    fn primary(&mut self) -> Parsed {
        let start = self.range.start;
        let constant = match &self.token {
            Token::Word("null") => Value::Null,
            Token::Word("true") => true.into(),
            Token::Word("false") => false.into(),
            Token::Number(text) => literal::number(text, false, self.range.clone())?,
            Token::Literal(value) => value.clone(),
            Token::Word(name) if *name != "in" => return self.name(name),
            Token::Symbol("(") => return self.parenthesised(),
            Token::Symbol("[") => return self.list(),
            Token::Symbol("{") => return self.map(),
            _ => return Err(self.expected("a value")),
        };
        self.advance()?;
        Ok(self.node(start, Kind::Constant(constant)))
    }

    fn parenthesised(&mut self) -> Parsed {
        self.advance()?;
        let inner = self.expression()?;
        self.expect(")")?;
        Ok(inner)
    }

    fn list(&mut self) -> Parsed {
        let start = self.range.start;
        self.advance()?;
        let items = self.separated("]", |parser| {
            let is_optional = parser.take("?")?;
            parser.expression().map(|item| item.maybe(is_optional))
        })?;
        let constant: Option<List> = items.iter().map(|item| item.constant().cloned()).collect();
        Ok(self.node(start, constant.map_or(Kind::List(items), |it| Kind::Constant(it.into()))))
    }

    fn map(&mut self) -> Parsed {
        let start = self.range.start;
        self.advance()?;
        let entries = self.separated("}", |parser| {
            let (is_optional, key) = (parser.take("?")?, parser.expression()?);
            parser.expect(":")?;
            Ok((key, parser.expression()?.maybe(is_optional)))
        })?;
        Ok(self.node(start, Kind::Map(entries)))
    }

    /// Items with commas between them, up to and including `close`.
    fn separated<T>(
        &mut self,
        close: &'static str,
        item: fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(close)? {
            items.push(item(self)?);
            if !self.take(",")? && self.token != Token::Symbol(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth > self.limits.nesting {
            let limit = self.limits.nesting;
            let message = format!("this expression is nested deeper than the limit of {limit}");
            return Err(SyntaxError::new(self.range.clone(), message)
                .help("give parts of it names with a `set` step"));
        }
        self.depth += 1;
        let node = parse(self);
        self.depth -= 1;
        node
    }

    fn node(&self, start: usize, kind: Kind) -> Node {
        Node { kind, range: start..self.end }
    }

    fn advance(&mut self) -> Parsed<()> {
        self.end = self.range.end;
        (self.token, self.range) = lexer::token(self.text, self.end)?;
        Ok(())
    }

    fn take(&mut self, symbol: &'static str) -> Parsed<bool> {
        let found = self.token == Token::Symbol(symbol);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn expect(&mut self, symbol: &'static str) -> Parsed<()> {
        if self.take(symbol)? { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, what: &str) -> SyntaxError {
        let found = &self.text[self.range.clone()];
        let message = match self.token {
            Token::End => format!("expected {what}, but the expression ends here"),
            _ => format!("expected {what}, found `{}`", shorten(found, 40)),
        };
        let error = SyntaxError::new(self.range.clone(), message);
        match found {
            "and" | "AND" => error.help("write `&&`"),
            "or" | "OR" => error.help("write `||`"),
            "/" => error.help("XML is read with dots: `body.Order.Total`"),
            _ if self.text[..self.end].ends_with("not") => error.help("write `!` for \"not\""),
            _ => error,
        }
    }
}

impl Node {
    fn maybe(self, is_optional: bool) -> Self {
        if is_optional {
            Self { range: self.range.clone(), kind: Kind::Maybe(self.into()) }
        } else {
            self
        }
    }
}
