//! Parses as much of C# and XLANG/s as can be translated.

use super::lexer::{Language, Parsed, Token, Tokens};
use super::syntax::{Argument, Expr, Field, Method, Parameter, Script, Statement, chain};
use super::{Cel, Type, unsupported};
use crate::gap::Outcome;

/// From the loosest.
const OPERATORS: [&[&str]; 9] = [
    &["??"],
    &["||"],
    &["&&"],
    &["|"],
    &["&"],
    &["==", "!="],
    &["<=", ">=", "<", ">", "exists"],
    &["+", "-"],
    &["*", "/", "%"],
];

const MODIFIERS: [&str; 11] = [
    "public",
    "private",
    "protected",
    "internal",
    "static",
    "const",
    "readonly",
    "virtual",
    "override",
    "sealed",
    "new",
];

const UNSUPPORTED: [&str; 10] =
    ["for", "foreach", "while", "do", "try", "using", "lock", "goto", "continue", "unchecked"];

pub(crate) fn expression(text: &str) -> Outcome<Expr> {
    let mut parser = Parser(Tokens::of(text, Language::CSharp), Vec::new());
    let whole = parser.expression().and_then(|value| {
        while parser.0.take(";") {}
        if parser.0.is_at_end() && parser.1.is_empty() { Ok(value) } else { parser.0.unexpected() }
    });
    whole.or_else(unsupported)
}

/// Each statement at the top comes with its text.
pub(crate) fn statements(text: &str) -> Outcome<Vec<(Statement, &str)>> {
    let (mut parser, mut all) =
        (Parser(Tokens::of(text, Language::CSharp), Vec::new()), Vec::new());
    while !parser.0.is_at_end() {
        let start = parser.0.offset();
        let parsed = parser.statement().or_else(unsupported)?;
        all.extend(parsed.into_iter().map(|it| (it, &text[start..parser.0.end()])));
    }
    Ok(all)
}

/// What cannot be parsed is passed over.
pub(crate) fn script(text: &str) -> Script {
    let (mut parser, mut script) =
        (Parser(Tokens::of(text, Language::CSharp), Vec::new()), Script::default());
    let mut depth = 0_usize;
    script.tests_for_null =
        (0..parser.0.all.len()).any(|it| parser.0.is_at(it, "null") || parser.0.is_at(it, "??"));
    while !parser.0.is_at_end() {
        let tokens = &parser.0;
        let is_changed =
            ["=", "+=", "-=", "*=", "/=", "++", "--", "["].iter().any(|it| tokens.has(1, it));
        match (tokens.peek(0), tokens.peek(1)) {
            (Token::Symbol("{"), _) => depth += 1,
            (Token::Symbol("}"), _) => depth = depth.saturating_sub(1),
            (Token::Word(name), _) if depth > 0 && is_changed => script.assigned.push(name.clone()),
            (_, Token::Word(name))
                if ["++", "--", "ref", "out"].iter().any(|it| tokens.has(0, it)) =>
            {
                script.assigned.push(name.clone())
            }
            _ => {}
        }
        parser.0.advance();
    }
    parser.0.at = 0;
    while !parser.0.is_at_end() {
        let start = parser.0.at;
        if parser.member(&mut script).is_err() {
            parser.0.at = start;
            parser.skip();
        }
    }
    script
}

/// With the `++`s and `--`s inside the statement in hand, which are made before it.
struct Parser<'a>(Tokens<'a>, Vec<Statement>);

impl Parser<'_> {
    /// Passes a block, or all up to a semicolon.
    fn skip(&mut self) {
        let mut depth = 0;
        loop {
            match self.0.advance() {
                Token::Symbol("{") => depth += 1,
                Token::Symbol("}") if depth > 1 => depth -= 1,
                Token::Symbol(";") if depth > 0 => {}
                Token::Symbol("}" | ";") | Token::End => return,
                _ => {}
            }
        }
    }

    fn member(&mut self, script: &mut Script) -> Parsed<()> {
        let start = self.0.offset();
        if self.0.has(0, "[") {
            while !matches!(self.0.advance(), Token::Symbol("]") | Token::End) {}
            return Ok(());
        }
        while self.0.take_any(&MODIFIERS).is_some() {}
        let (type_name, name) = (self.type_name()?, self.0.word()?);
        if !self.0.take("(") {
            let from = self.0.at;
            let value = self.0.take("=").then(|| self.expression().ok()).flatten();
            let is_plain = self.0.has(0, ";") && (value.is_some() || self.0.at == from);
            self.0.at = from;
            self.skip();
            self.0.take(";");

            script.fields.push(Field {
                type_name,
                name,
                value,
                is_plain,
                range: start..self.0.end(),
            });
            return Ok(());
        }
        let parameters = self.list(")", |it| {
            let is_output = it.0.take_any(&["out", "ref", "params"]).is_some();
            Ok(Parameter { type_name: it.type_name()?, name: it.0.word()?, is_output })
        })?;
        let (from, mut body) = (self.0.at, Err("a method with no body".into()));
        if self.0.has(0, "{") {
            self.0.depth = 0;
            body = self.statement();
            self.0.at = from;
            self.skip();
        }
        let range = start..self.0.end();
        script.methods.push(Method { name, result: type_name, parameters, body, range });
        Ok(())
    }

    fn type_name(&mut self) -> Parsed<String> {
        let mut name = self.0.dotted()?;
        if self.0.take("<") {
            self.0.descend()?;
            name = format!("{name}<{}>", self.list(">", Self::type_name)?.join(", "));
        }
        while self.0.has(0, "[") && self.0.has(1, "]") {
            self.0.at += 2;
            name += "[]";
        }
        Ok(name)
    }

    fn list<T>(&mut self, end: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.0.take(end) {
            items.push(item(self)?);
            if !self.0.has(0, end) {
                self.0.expect(",")?;
            }
        }
        Ok(items)
    }

    fn statement(&mut self) -> Parsed<Vec<Statement>> {
        let depth = self.0.depth;
        self.0.descend()?;
        let (start, outer) = (self.0.at, std::mem::take(&mut self.1));
        let parsed = self.any_statement();
        let steps = std::mem::replace(&mut self.1, outer);
        self.0.depth = depth;
        let count = |word: &str| (start..self.0.at).filter(|it| self.0.is_at(*it, word)).count();
        let is_simple = |step: &Statement| {
            let Statement::Assign(Expr::Name(name), _) = step else { return false };
            count(name) == 1 && ["&&", "||", "?"].iter().all(|it| count(it) == 0)
        };
        if !steps.iter().all(is_simple) {
            return Err("a ++ or a -- whose variable is used again in its statement".into());
        }
        Ok([steps, parsed?].concat())
    }

    fn any_statement(&mut self) -> Parsed<Vec<Statement>> {
        let is_xlang = |word| self.0.has(0, word) && !self.0.has(1, "=") && !self.0.has(1, ".");
        let statement = if UNSUPPORTED.iter().any(|it| self.0.has(0, it)) {
            return self.0.unexpected();
        } else if is_xlang("construct") {
            while !self.0.has(0, "{") && !self.0.is_at_end() {
                self.0.advance();
            }
            return self.statement();
        } else if is_xlang("transform") {
            self.0.advance();
            self.0.expect("(")?;
            let outputs = self.list(")", Self::expression)?;
            self.0.expect("=")?;
            let Expr::Call(map, inputs) = self.expression()? else { return self.0.unexpected() };
            Statement::Transform(outputs, *map, inputs.into_iter().map(|it| it.value).collect())
        } else if self.0.take(";") {
            return Ok(Vec::new());
        } else if self.0.take("{") {
            let mut all = Vec::new();
            while !self.0.take("}") {
                all.extend(self.statement()?);
            }
            return Ok(all);
        } else if self.0.take("if") {
            let (condition, then) = (self.bracketed()?, self.statement()?);
            let otherwise = if self.0.take("else") { self.statement()? } else { Vec::new() };
            return Ok(vec![Statement::If(condition, then, otherwise)]);
        } else if self.0.take("switch") {
            return self.switch();
        } else if let Some(word) = self.0.take_any(&["return", "throw", "break"]) {
            let value = (!self.0.has(0, ";")).then(|| self.expression()).transpose()?;
            match word {
                "return" => Statement::Return(value),
                "throw" => Statement::Throw(value),
                _ => Statement::Break,
            }
        } else if let Some(declarations) = self.declarations()? {
            return Ok(declarations);
        } else {
            match self.assignment()? {
                // A step that stands alone is among those that come first.
                Statement::Evaluate(Expr::Name(_) | Expr::Binary(..)) => {
                    return self.0.expect(";").map(|()| Vec::new());
                }
                other => other,
            }
        };
        if !self.0.is_at_end() {
            self.0.expect(";")?;
        }
        Ok(vec![statement])
    }

    fn declarations(&mut self) -> Parsed<Option<Vec<Statement>>> {
        let start = self.0.at;
        self.0.take("const");
        let (Ok(type_name), Token::Word(_)) = (self.type_name(), self.0.peek(0)) else {
            self.0.at = start;
            return Ok(None);
        };
        let named = self.list(";", |it| {
            Ok((it.0.word()?, it.0.take("=").then(|| it.expression()).transpose()?))
        })?;
        let declare = |(name, value)| Statement::Declare(type_name.clone(), name, value);
        Ok(Some(named.into_iter().map(declare).collect()))
    }

    fn assignment(&mut self) -> Parsed<Statement> {
        let target = self.expression()?;
        let operator = self.0.take_any(&["=", "+=", "-=", "*=", "/=", "%=", "++", "--"]);
        let value = match operator {
            None => return Ok(Statement::Evaluate(target)),
            Some("=") => return Ok(Statement::Assign(target, self.expression()?)),
            Some("++" | "--") => Expr::Literal(Cel::atom("1", Type::Int)),
            Some(_) => self.expression()?,
        };
        let operator = &operator.unwrap_or_default()[..1];
        Ok(Statement::Assign(target.clone(), Expr::binary(operator, target, value)))
    }

    fn switch(&mut self) -> Parsed<Vec<Statement>> {
        let (subject, mut cases) = (self.bracketed()?, Vec::new());
        self.0.expect("{")?;
        while !self.0.take("}") {
            self.0.descend()?;
            let (mut tests, mut is_default, mut body) = (Vec::new(), false, Vec::new());
            while let Some(label) = self.0.take_any(&["case", "default"]) {
                match label {
                    "case" => tests.push(Expr::binary("==", subject.clone(), self.expression()?)),
                    _ => is_default = true,
                }
                self.0.expect(":")?;
            }
            while !["case", "default", "}"].iter().any(|it| self.0.has(0, it)) {
                body.extend(self.statement()?);
            }
            body.truncate(
                body.iter().position(|it| matches!(it, Statement::Break)).unwrap_or(body.len()),
            );
            let condition = tests.into_iter().reduce(|a, b| Expr::binary("||", a, b));
            cases.push((condition.filter(|_| !is_default), body));
        }
        Ok(chain(cases))
    }

    fn bracketed(&mut self) -> Parsed<Expr> {
        self.0.expect("(")?;
        let inner = self.expression()?;
        self.0.expect(")").map(|()| inner)
    }

    fn expression(&mut self) -> Parsed<Expr> {
        let depth = self.0.depth;
        self.0.descend()?;
        let mut value = self.binary(0)?;
        if self.0.take("?") {
            let then = self.expression()?;
            self.0.expect(":")?;
            value = Expr::Conditional(value.into(), then.into(), self.expression()?.into());
        }
        self.0.depth = depth;
        Ok(value)
    }

    fn binary(&mut self, level: usize) -> Parsed<Expr> {
        let Some(operators) = OPERATORS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.0.take_any(operators) {
            self.0.descend()?;
            left = Expr::binary(operator, left, self.binary(level + 1)?);
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let start = self.0.at;
        if let Some(value) = self.step()? {
            return Ok(value);
        } else if let Some(operator) = self.0.take_any(&["!", "-", "+"]) {
            self.0.descend()?;
            return Ok(Expr::Unary(operator, self.unary()?.into()));
        } else if self.0.take("(")
            && let Ok(type_name) = self.type_name()
            && self.0.take(")")
            && matches!(self.0.peek(0), Token::Word(_) | Token::Literal(_) | Token::Symbol("("))
            && !self.0.has(0, "exists")
        {
            self.0.descend()?;
            return Ok(Expr::Cast(type_name, self.unary()?.into()));
        }
        self.0.at = start;
        let (depth, mut value) = (self.0.depth, self.primary()?);
        while let Some(symbol) = self.0.take_any(&[".", "(", "["]) {
            self.0.descend()?;
            value = match symbol {
                "." => Expr::Member(value.into(), self.0.word()?),
                "(" => Expr::Call(value.into(), self.list(")", Self::argument)?),
                _ => {
                    let index = self.expression()?;
                    self.0.expect("]").map(|()| Expr::Index(value.into(), index.into()))?
                }
            };
        }
        self.0.depth = depth;
        Ok(value)
    }

    /// The value of `++name`, `name--` and the like, if that is next.
    fn step(&mut self) -> Parsed<Option<Expr>> {
        let is_step = |ahead| self.0.has(ahead, "++") || self.0.has(ahead, "--");
        let is_before = is_step(0);
        let is_after = is_step(1) && matches!(self.0.peek(0), Token::Word(_));
        if !is_before && !is_after {
            return Ok(None);
        }
        let rises = self.0.has(usize::from(!is_before), "++");
        self.0.at += usize::from(is_before);
        let name = Expr::Name(self.0.word()?);
        self.0.at += usize::from(!is_before);
        let stepped = |rises| {
            Expr::binary(if rises { "+" } else { "-" }, name.clone(), Expr::Literal(Cel::int(1)))
        };
        self.1.push(Statement::Assign(name.clone(), stepped(rises)));
        Ok(Some(if is_before { name.clone() } else { stepped(!rises) }))
    }

    fn argument(&mut self) -> Parsed<Argument> {
        let is_output = self.0.take_any(&["out", "ref"]).is_some();
        let value = if self.0.take("*") { Expr::AllProperties } else { self.expression()? };
        Ok(Argument { value, is_output })
    }

    fn primary(&mut self) -> Parsed<Expr> {
        if self.0.has(0, "(") {
            return self.bracketed();
        } else if self.0.take("{") {
            return self.list("}", Self::expression).map(Expr::Array);
        } else if self.0.take("typeof") {
            self.0.expect("(")?;
            let name = self.type_name()?;
            return self.0.expect(")").map(|()| Expr::TypeOf(name));
        } else if self.0.take("new") {
            let name = self.type_name()?;
            if self.0.has(0, "[") && self.0.has(2, "]") {
                self.0.at += 3;
            }
            if self.0.has(0, "{") {
                return self.primary();
            }
            self.0.expect("(")?;
            return Ok(Expr::New(name, self.list(")", Self::argument)?));
        }
        let value = match self.0.peek(0).clone() {
            Token::Literal(literal) => Expr::Literal(literal),
            Token::Word(word) if word == "true" || word == "false" => {
                Expr::Literal(Cel::atom(word, Type::Bool))
            }
            Token::Word(word) if word == "null" => Expr::Literal(Cel::null()),
            Token::Word(word) => Expr::Name(word),
            _ => return self.0.unexpected(),
        };
        self.0.advance();
        Ok(value)
    }
}
