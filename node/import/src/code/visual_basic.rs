//! Parses Visual Basic's functions into the syntax of C#.

use super::lexer::{Language, Parsed, Token, Tokens};
use super::syntax::{Argument, Expr, Method, Parameter, Script, Statement, chain};
use super::{Cel, Type};

/// From the loosest. `Not` binds between `And` and the comparisons.
const OPERATORS: [&[&str]; 8] = [
    &["orelse", "or"],
    &["andalso", "and"],
    &["=", "<>", "<=", ">=", "<", ">"],
    &["&"],
    &["+", "-"],
    &["mod"],
    &["\\"],
    &["*", "/"],
];
const COMPARISONS: usize = 2;

/// A field's name is never found, so a function that uses one is not translated.
pub(crate) fn script(text: &str) -> Script {
    let (mut parser, mut script) =
        (Parser(Tokens::of(text, Language::VisualBasic)), Script::default());
    while !parser.0.is_at_end() {
        let start = parser.0.offset();
        while parser.0.take_any(&["public", "private", "friend", "shared"]).is_some() {}
        match parser.0.take_any(&["function", "sub"]) {
            Some(kind) => script.methods.extend(parser.method(kind, start)),
            None => _ = parser.0.advance(),
        }
    }
    script
}

struct Parser<'a>(Tokens<'a>);

fn name(text: &str) -> Expr {
    Expr::Name(text.into())
}

impl Parser<'_> {
    fn method(&mut self, kind: &str, start: usize) -> Parsed<Method> {
        let name = self.0.word()?;
        self.0.expect("(")?;
        let parameters = self.list(|it| {
            let is_output = it.0.take_any(&["byval", "byref"]) == Some("byref");
            Ok(Parameter {
                name: it.0.word()?.to_lowercase(),
                type_name: it.type_name()?,
                is_output,
            })
        })?;
        let (result, from) = (self.type_name()?, self.0.at);
        self.0.depth = 0;
        // A function may also give its result by assigning to its own name.
        let own = name.to_lowercase();
        let body = self.block().map(|statements| {
            let declaration = Statement::Declare(result.clone(), own.clone(), None);
            [vec![declaration], statements, vec![Statement::Return(Some(Expr::Name(own)))]].concat()
        });
        self.0.at = from;
        while !(self.0.is_at_end() || self.0.take("end") && self.0.take(kind)) {
            self.0.advance();
        }
        Ok(Method { name, result, parameters, body, range: start..self.0.end() })
    }

    fn type_name(&mut self) -> Parsed<String> {
        if self.0.take("as") { self.0.dotted() } else { Ok("Object".into()) }
    }

    /// Up to the closing bracket.
    fn list<T>(&mut self, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.0.take(")") {
            items.push(item(self)?);
            self.0.take(",");
            self.0.take("\n");
        }
        Ok(items)
    }

    fn block(&mut self) -> Parsed<Vec<Statement>> {
        let (depth, mut all) = (self.0.depth, Vec::new());
        self.0.descend()?;
        while !["end", "else", "elseif", "case"].iter().any(|it| self.0.has(0, it)) {
            if !self.0.take("\n") {
                all.extend(self.statement()?);
            }
        }
        self.0.depth = depth;
        Ok(all)
    }

    fn statement(&mut self) -> Parsed<Vec<Statement>> {
        self.0.descend()?;
        let statement = if self.0.take("if") {
            self.conditional()?
        } else if self.0.take("select") {
            return self.select();
        } else if self.0.take("return") {
            Statement::Return(Some(self.expression()?))
        } else if self.0.take("dim") {
            let (name, type_name) = (self.0.word()?.to_lowercase(), self.type_name()?);
            Statement::Declare(
                type_name,
                name,
                self.0.take("=").then(|| self.expression()).transpose()?,
            )
        } else if let Some(operator) =
            ["=", "&=", "+=", "-="].into_iter().find(|it| self.0.has(1, it))
        {
            let target = name(&self.0.word()?.to_lowercase());
            self.0.advance();
            let value = match (operator, self.expression()?) {
                ("=", value) => value,
                (_, value) => combined(&operator[..1], target.clone(), value),
            };
            Statement::Assign(target, value)
        } else {
            return self.0.unexpected();
        };
        self.0.depth -= 1;
        Ok(vec![statement])
    }

    fn conditional(&mut self) -> Parsed<Statement> {
        let condition = self.expression()?;
        self.0.take("then");
        if !self.0.has(0, "\n") {
            let then = self.statement()?;
            let otherwise = if self.0.take("else") { self.statement()? } else { Vec::new() };
            return Ok(Statement::If(condition, then, otherwise));
        }
        let then = self.block()?;
        let has_else = self.0.take("else");
        if self.0.take(if has_else { "if" } else { "elseif" }) {
            self.0.descend()?;
            return Ok(Statement::If(condition, then, vec![self.conditional()?]));
        }
        let otherwise = self.block()?;
        self.0.expect("end").and_then(|()| self.0.expect("if"))?;
        Ok(Statement::If(condition, then, otherwise))
    }

    fn select(&mut self) -> Parsed<Vec<Statement>> {
        self.0.take("case");
        let (subject, mut cases) = (self.expression()?, Vec::new());
        self.block()?;
        while self.0.take("case") {
            self.0.descend()?;
            let mut tests = Vec::new();
            while !self.0.take("else") && !self.0.has(0, "\n") {
                let operator =
                    self.0.take("is").then(|| self.0.take_any(OPERATORS[COMPARISONS])).flatten();
                tests.push(combined(operator.unwrap_or("="), subject.clone(), self.expression()?));
                self.0.take(",");
            }
            cases.push((tests.into_iter().reduce(|a, b| Expr::binary("||", a, b)), self.block()?));
        }
        self.0.expect("end").and_then(|()| self.0.expect("select"))?;
        Ok(chain(cases))
    }

    fn expression(&mut self) -> Parsed<Expr> {
        let depth = self.0.depth;
        self.0.descend()?;
        let value = self.binary(0);
        self.0.depth = depth;
        value
    }

    fn binary(&mut self, level: usize) -> Parsed<Expr> {
        if level == COMPARISONS && self.0.take("not") {
            self.0.descend()?;
            return Ok(Expr::Unary("!", self.binary(level)?.into()));
        }
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.0.take_any(operators) {
            self.0.descend()?;
            self.0.take("\n");
            left = combined(operator, left, self.binary(level + 1)?);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<Expr> {
        self.0.descend()?;
        let mut value = match self.0.peek(0).clone() {
            Token::Symbol("-") => {
                self.0.advance();
                return Ok(Expr::Unary("-", self.operand()?.into()));
            }
            Token::Symbol("(") => {
                self.0.advance();
                let inner = self.expression()?;
                self.0.expect(")").map(|()| inner)?
            }
            Token::Literal(literal) => {
                self.0.advance();
                Expr::Literal(literal)
            }
            _ => match &*self.0.word()?.to_lowercase() {
                flag @ ("true" | "false") => Expr::Literal(Cel::atom(flag, Type::Bool)),
                "vbcrlf" => Expr::Literal(Cel::string("\r\n")),
                other => name(other),
            },
        };
        while let Some(symbol) = self.0.take_any(&[".", "("]) {
            self.0.descend()?;
            value = match symbol {
                "." => Expr::Member(value.into(), self.0.word()?),
                _ => call(value, self.list(Self::expression)?),
            };
        }
        Ok(value)
    }
}

fn combined(operator: &'static str, left: Expr, right: Expr) -> Expr {
    let operator = match operator {
        "orelse" | "or" => "||",
        "andalso" | "and" => "&&",
        "=" => "==",
        "<>" => "!=",
        "mod" => "%",
        "&" => return Expr::call(name("String"), "Concat", vec![left, right]),
        "+" => "vb+",
        "/" => "vb/",
        "\\" => "vb\\",
        same => same,
    };
    Expr::binary(operator, left, right)
}

/// Visual Basic's own functions become .NET's.
fn call(callee: Expr, mut arguments: Vec<Expr>) -> Expr {
    let convert = |method, arguments| Expr::call(name("Convert"), method, arguments);
    let own = callee.dotted().unwrap_or_default().to_lowercase();
    match (own.trim_start_matches("microsoft.visualbasic."), arguments.len()) {
        ("cstr", 1) => convert("ToString", arguments),
        ("cint", 1) => convert("ToInt32", vec![convert("ToDouble", arguments)]),
        ("cdbl", 1) => convert("ToDouble", arguments),
        ("cdec", 1) => convert("ToDecimal", arguments),
        ("cdate", 1) => convert("ToDateTime", arguments),
        ("len", 1) => Expr::Member(arguments.remove(0).into(), "Length".into()),
        ("ucase", 1) => Expr::call(arguments.remove(0), "ToUpper", arguments),
        ("lcase", 1) => Expr::call(arguments.remove(0), "ToLower", arguments),
        (method @ ("trim" | "ltrim" | "rtrim"), 1) => {
            let method = match method {
                "ltrim" => "TrimStart",
                "rtrim" => "TrimEnd",
                _ => "Trim",
            };
            Expr::call(
                arguments.remove(0),
                method,
                vec![Expr::Literal(Cel::string(" ").typed(Type::Char))],
            )
        }
        (method @ ("left" | "right" | "mid" | "instr"), 2 | 3) => {
            Expr::call(name("Strings"), method, arguments)
        }
        ("replace", 3) => Expr::call(arguments.remove(0), "Replace", arguments),
        ("iif" | "if", 3) => {
            let [condition, then, otherwise] = [(); 3].map(|()| arguments.remove(0).into());
            Expr::Conditional(condition, then, otherwise)
        }
        _ => {
            let arguments = arguments.into_iter().map(|value| Argument { value, is_output: false });
            Expr::Call(callee.into(), arguments.collect())
        }
    }
}
