//! Names: variables, functions and macros.

use std::ops::Range;

use super::{Parsed, Parser};
use crate::expression::functions::{self, Function};
use crate::expression::lexer::{self, Token};
use crate::expression::optional::UNWRAPS;
use crate::expression::pattern::Pattern;
use crate::expression::tree::{
    Invocation, Kind, MACROS, Macro, MacroKind, Node, Prepared, Step, StepKind, Unwrap,
};
use crate::expression::{Definitions, SyntaxError};
use crate::value::shorten;
use crate::{Value, XPath, did_you_mean};

/// The most errors that are reported for one expression.
const ERRORS_MAX: usize = 20;

/// What C# and XPath call things, where that is too unlike our name for a spelling suggestion.
const FOREIGN_NAMES: [(&[&str], &str); 13] = [
    (&["length", "len", "count"], "size(x)"),
    (&["tostring", "str"], "string(x)"),
    (&["toupper", "touppercase"], "text.upper()"),
    (&["tolower", "tolowercase"], "text.lower()"),
    (&["number", "float", "parse"], "decimal(x)"),
    (&["newguid", "guid"], "uuid()"),
    (&["loadxml"], "xml(text)"),
    (&["outerxml"], "xml.encode(element)"),
    (&["concat"], "`a + b`"),
    (&["not"], "`!`"),
    (&["where"], "list.filter(item, condition)"),
    (&["select"], "list.map(item, result)"),
    (&["any"], "list.exists(item, condition)"),
];

impl<'a> Parser<'a> {
    /// A variable or a call that starts with `name`, which is the next token.
    pub(super) fn name(&mut self, name: &'a str) -> Parsed {
        let start = self.range.start;
        let local = self.locals.iter().rposition(|local| *local == name);
        self.advance()?;
        if name == "cel" && local.is_none() && self.text[self.range.start..].starts_with(".bind(") {
            return self.bind(start);
        }
        let qualified = if local.is_none() { self.qualified(name)? } else { None };
        let range = start..self.end;
        let kind = if !self.take("(")? {
            match local {
                Some(slot) => Kind::Local(slot),
                None if name == "tables" && !self.definitions.tables.is_empty() => self.tables()?,
                None => Kind::Variable(name.into()),
            }
        } else if name == "has" {
            self.has()?
        } else {
            let name = qualified.map_or(name, |function| function.name);
            self.invocation(name, range, 0)?.map_or(Kind::Constant(Value::Null), Kind::Call)
        };
        Ok(self.node(start, kind))
    }

    /// `cel.bind(name, value, result)`, which is read as `[value].map(name, result)[0]`.
    fn bind(&mut self, start: usize) -> Parsed {
        self.expect(".")?;
        self.advance()?;
        self.expect("(")?;
        let Token::Word(variable) = self.token else {
            let error = SyntaxError::new(start..self.range.end, "cel.bind() starts with a name");
            return Err(error.help("write it like cel.bind(net, a * b, net + net * vat)"));
        };
        self.advance()?;
        self.expect(",")?;
        let value = self.expression()?;
        self.expect(",")?;
        self.locals.push(variable);
        let body = self.expression()?;
        self.locals.pop();
        self.expect(")")?;
        let each = Macro { kind: MacroKind::Map, slot: self.locals.len(), condition: None, body };
        let first = StepKind::Index(self.node(start, Kind::Constant(Value::Int(0))));
        let steps = [StepKind::Macro(each.into()), first].map(|kind| Step {
            kind,
            is_optional: false,
            end: self.end,
        });
        let list = self.node(start, Kind::List(vec![value]));
        Ok(self.node(start, Kind::Path(list.into(), steps.into())))
    }

    fn tables(&mut self) -> Parsed<Kind> {
        let tables = &self.definitions.tables;
        if self.token == Token::Symbol(".")
            && let Ok((Token::Word(name), range)) = lexer::token(self.text, self.range.end)
            && tables.get(name).is_none()
        {
            let error =
                SyntaxError::new(range, format!("no table named \"{}\"", shorten(name, 60)));
            let near = did_you_mean(name, tables.iter().map(|(name, _)| &**name));
            self.note(error.help(near.map_or("declare it under `tables`".into(), |it| {
                format!("did you mean `{it}`?")
            })))?;
        }
        Ok(Kind::Constant(tables.clone().into()))
    }

    /// What follows `.name(`.
    pub(super) fn method(&mut self, name: &'a str, range: Range<usize>) -> Parsed<StepKind> {
        match MACROS.iter().find(|(known, _)| *known == name) {
            Some((_, kind)) => self.macro_call(*kind, name, range.start),
            None if UNWRAPS.contains(&name) => self.unwrap(name, range.start),
            None => {
                let invocation = self.invocation(name, range, 1)?;
                Ok(invocation.map_or_else(|| StepKind::Field(name.into()), StepKind::Method))
            }
        }
    }

    fn unwrap(&mut self, name: &str, start: usize) -> Parsed<StepKind> {
        let mut arguments = self.separated(")", Self::expression)?.into_iter();
        Ok(StepKind::Unwrap(match (name, arguments.next(), arguments.next()) {
            ("orValue", Some(default), None) => Unwrap::OrValue(default),
            ("or", Some(other), None) => Unwrap::Or(other),
            ("hasValue", None, _) => Unwrap::HasValue,
            ("value", None, _) => Unwrap::Value,
            _ => {
                let error = SyntaxError::new(
                    start..self.end,
                    format!("{name}() has the wrong number of arguments"),
                );
                return Err(error.help(
                    "write it like a.?b.orValue(0), a.?b.or(a.?c), a.?b.hasValue() or a.?b.value()",
                ));
            }
        }))
    }

    /// Takes `.encode` after `base64`, if together they name a function that is being called.
    fn qualified(&mut self, namespace: &str) -> Parsed<Option<&'static Function>> {
        if self.token == Token::Symbol(".")
            && let Ok((Token::Word(name), range)) = lexer::token(self.text, self.range.end)
            && let Ok((Token::Symbol("("), _)) = lexer::token(self.text, range.end)
            && let Some(function) = functions::find(&format!("{namespace}.{name}"))
        {
            self.advance()?;
            self.advance()?;
            return Ok(Some(function));
        }
        Ok(None)
    }

    fn has(&mut self) -> Parsed<Kind> {
        let operand = self.expression()?;
        self.expect(")")?;
        let is_selection = match &operand.kind {
            Kind::Variable(_) => true,
            Kind::Path(_, steps) => steps
                .last()
                .is_some_and(|step| matches!(step.kind, StepKind::Field(_) | StepKind::Index(_))),
            _ => false,
        };
        if !is_selection {
            let error = SyntaxError::new(operand.range.clone(), "has() needs a field to look for");
            self.note(error.help("write it like has(order.discount) or has(line['@id'])"))?;
        }
        Ok(Kind::Has(operand.into()))
    }

    fn macro_call(&mut self, kind: MacroKind, name: &str, start: usize) -> Parsed<StepKind> {
        let misuse = |end| {
            SyntaxError::new(start..end, format!("{name}() takes a name and an expression"))
                .help(format!("write it like lines.{name}(line, …), where `line` is each item"))
        };
        let Token::Word(variable) = self.token else { return Err(misuse(self.range.end)) };
        self.advance()?;
        if !self.take(",")? {
            return Err(misuse(self.end));
        }
        self.locals.push(variable);
        let mut arguments = self.separated(")", Self::expression)?;
        self.locals.pop();
        let body = arguments.pop().ok_or_else(|| misuse(self.end))?;
        let condition = if kind == MacroKind::Map { arguments.pop() } else { None };
        if !arguments.is_empty() {
            return Err(misuse(self.end));
        }
        Ok(StepKind::Macro(Macro { kind, slot: self.locals.len(), condition, body }.into()))
    }

    /// The arguments after `name(`; a method has one more, its receiver. `None` if it is unknown.
    fn invocation(
        &mut self,
        name: &str,
        range: Range<usize>,
        receivers: usize,
    ) -> Parsed<Option<Invocation>> {
        let arguments = self.separated(")", Self::expression)?;
        if let Some(named) = self.definitions.functions.get(name) {
            if named.parameters.len() != receivers + arguments.len() {
                let error = SyntaxError::new(
                    range.start..self.end,
                    format!("{name}() has the wrong number of arguments"),
                );
                self.note(
                    error.help(format!("write it like {name}({})", named.parameters.join(", "))),
                )?;
            }
            let prepared = Some(Prepared::Named(named.clone()));
            return Ok(Some(Invocation { function: &functions::NAMED, arguments, prepared }));
        }
        let Some(function) = functions::find(name) else {
            self.note(unknown_function(name, range, self.definitions))?;
            return Ok(None);
        };
        if !function.arity.contains(&(receivers + arguments.len())) {
            let message = format!("{name}() has the wrong number of arguments");
            let error = SyntaxError::new(range.start..self.end, message);
            self.note(error.help(format!("write it like {}", function.usage)))?;
        }
        let prepared = match arguments.get(1 - receivers) {
            Some(argument) if function.takes_pattern() => self.pattern(argument)?,
            Some(argument) if function.name == "xpath" => self.xpath(argument)?,
            _ => None,
        };
        Ok(Some(Invocation { function, arguments, prepared }))
    }

    fn xpath(&mut self, argument: &Node) -> Parsed<Option<Prepared>> {
        let Some(Value::String(source)) = argument.constant() else {
            return Ok(Some(Prepared::Prefixes(self.definitions.namespaces.clone())));
        };
        match XPath::parse(source, &self.definitions.namespaces, self.limits) {
            Ok(path) => Ok(Some(Prepared::XPath(path.into()))),
            Err(cause) => self.note(SyntaxError::new(argument.range.clone(), cause)).map(|()| None),
        }
    }

    fn pattern(&mut self, argument: &Node) -> Parsed<Option<Prepared>> {
        let Some(Value::String(source)) = argument.constant() else { return Ok(None) };
        let refuse = |message| SyntaxError::new(argument.range.clone(), message);
        match Pattern::compile(source) {
            Ok(pattern) => {
                self.pattern_bytes += pattern.memory();
                if self.pattern_bytes > self.limits.value_bytes {
                    let limit = self.limits.value_bytes;
                    return Err(refuse(format!(
                        "these regular expressions need more than the limit of {limit} bytes"
                    )));
                }
                Ok(Some(Prepared::Pattern(pattern.into())))
            }
            Err(message) => self.note(refuse(message)).map(|()| None),
        }
    }

    fn note(&mut self, error: SyntaxError) -> Parsed<()> {
        if self.errors.len() + 1 == ERRORS_MAX {
            return Err(error);
        }
        self.errors.push(error);
        Ok(())
    }
}

fn unknown_function(name: &str, range: Range<usize>, own: &Definitions) -> SyntaxError {
    let own = own.functions.keys().map(|name| &**name);
    let error = SyntaxError::new(range, format!("unknown function `{}`", shorten(name, 60)));
    let macros = MACROS.iter().map(|(name, _)| *name);
    let foreign = FOREIGN_NAMES
        .iter()
        .find(|(names, _)| names.iter().any(|foreign| foreign.eq_ignore_ascii_case(name)));
    if macros.clone().any(|known| known == name) {
        error.help(format!("call it on the list: lines.{name}(line, …)"))
    } else if UNWRAPS.contains(&name) {
        error.help("call it on what may be absent: a.?b.orValue(0)")
    } else if name == "has" {
        error.help("write it like has(order.discount)")
    } else if let Some((_, ours)) = foreign {
        error.help(format!("use {ours}"))
    } else if let Some(close) = did_you_mean(
        name,
        functions::names().chain(macros).chain(UNWRAPS).chain(own).chain(["has"]),
    ) {
        error.help(format!("did you mean `{close}`?"))
    } else {
        error
    }
}

/// Reads the `int` of `type(x) == int` as a type's name. Anywhere else it is free for a variable.
pub(super) fn resolve_type_name(left: &Node, right: &mut Node) {
    if let (Kind::Call(call), Kind::Variable(name)) = (&left.kind, &right.kind)
        && call.function.name == "type"
    {
        let name = match &**name {
            "null_type" => "null",
            "uint" => "int",
            "double" => "decimal",
            name @ ("bool" | "int" | "decimal" | "string" | "bytes" | "timestamp" | "duration"
            | "list" | "map") => name,
            _ => return,
        };
        right.kind = Kind::Constant(name.into());
    }
}
