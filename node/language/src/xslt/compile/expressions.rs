//! The XPaths in a stylesheet: expressions, patterns and value templates.

use super::{Compiled, Compiler, Element, expand, required, split, unknown};
use crate::Name;
use crate::document::excerpt;
use crate::document::xpath::{self, Expr, Names, Variable, no_function};
use crate::xslt::pattern::Pattern;
use crate::xslt::program::{Callee, Pieces, expanded, undeclared};
use crate::xslt::{APPLICATION_FUNCTIONS, functions};

impl<'s> Compiler<'s> {
    pub(super) fn expression(&mut self, element: Element<'s>, source: &str) -> Expr {
        self.parse(element, source).unwrap_or_else(|message| {
            self.error(element, &message);
            Expr::Extension(self.callee(Callee::Failure(message)), Vec::new())
        })
    }

    pub(super) fn required_expression(
        &mut self,
        element: Element<'s>,
        attribute: &str,
    ) -> Compiled<Expr> {
        Ok(self.expression(element, required(element, attribute)?))
    }

    pub(super) fn pattern(&mut self, element: Element<'s>, source: &str) -> Compiled<Pattern> {
        Pattern::new(self.parse(element, source)?).ok_or_else(|| {
            format!(
                "`{}` is not a pattern, whose steps go only to children and attributes",
                excerpt(source)
            )
        })
    }

    /// The value template in an attribute, with no pieces if that is left out.
    pub(super) fn pieces_in(&mut self, element: Element<'s>, attribute: &str) -> Compiled<Pieces> {
        self.pieces(element, element.attribute(attribute).unwrap_or_default())
    }

    pub(super) fn pieces(&mut self, element: Element<'s>, mut rest: &str) -> Compiled<Pieces> {
        let (mut pieces, mut text) = (Vec::new(), String::new());
        let literal = |text: &mut String| {
            (!text.is_empty()).then(|| Expr::Literal(std::mem::take(text).into()))
        };
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            text.push_str(&rest[..at]);
            if brace == "}" || after.starts_with(brace) {
                text.push_str(brace);
                rest = after.strip_prefix(brace).unwrap_or(after);
                continue;
            }
            let length = expression_length(after)
                .ok_or("a { is never closed; write {{ for the character")?;
            pieces.extend(literal(&mut text));
            pieces.push(self.expression(element, &after[..length]));
            rest = &after[length + 1..];
        }
        text.push_str(rest);
        pieces.extend(literal(&mut text));
        Ok(pieces)
    }

    fn parse(&mut self, element: Element<'s>, source: &str) -> Compiled<Expr> {
        let nesting = self.limits.nesting;
        xpath::parse(source, &mut Scope { compiler: self, element }, nesting)
    }

    fn callee(&mut self, callee: Callee) -> usize {
        self.program.calls.push(callee);
        self.program.calls.len() - 1
    }
}

/// Up to the first `}` that is not in quotes.
fn expression_length(text: &str) -> Option<usize> {
    let mut quote = None;
    text.bytes().position(|byte| {
        match quote {
            None if matches!(byte, b'"' | b'\'') => quote = Some(byte),
            _ => quote = quote.filter(|open| *open != byte),
        }
        quote.is_none() && byte == b'}'
    })
}

/// What names mean on one element.
struct Scope<'c, 's> {
    compiler: &'c mut Compiler<'s>,
    element: Element<'s>,
}

impl Names for Scope<'_, '_> {
    const IS_XSLT: bool = true;

    fn namespace(&self, prefix: &str) -> Compiled<Name> {
        self.element
            .lookup_namespace_uri(Some(prefix))
            .map(Name::from)
            .ok_or_else(|| undeclared(prefix))
    }

    fn variable(&mut self, written: &str) -> Compiled<Variable> {
        let (name, Compiler { locals, declared, .. }) =
            (expand(self.element, written)?, &*self.compiler);
        if let Some(index) = locals.iter().rposition(|it| **it == name) {
            return Ok(Variable::Local(index));
        } else if let Some((index, _)) = declared.globals.get(&name) {
            return Ok(Variable::Global(*index));
        }
        let known =
            locals.iter().map(|it| &**it).chain(declared.globals.keys().map(String::as_str));
        let message = unknown("variable or parameter", written, known);
        self.compiler.error(self.element, &message);
        Ok(Variable::Named(written.into()))
    }

    fn function(&mut self, name: &str, arguments: &[Expr]) -> Compiled<usize> {
        let callee = self.find(name, arguments).unwrap_or_else(|message| {
            if !self.compiler.declared.optional.contains(name) {
                self.compiler.error(self.element, &message);
            }
            Callee::Failure(message)
        });
        Ok(self.compiler.callee(callee))
    }
}

impl Scope<'_, '_> {
    fn find(&mut self, written: &str, arguments: &[Expr]) -> Compiled<Callee> {
        let (uri, local) = split(self.element, written)?;
        let wrong_count =
            || Err(format!("{}() has the wrong number of arguments", excerpt(written)));
        if let Some((template, declaration)) =
            self.compiler.declared.functions.get(&expanded((uri, local)))
        {
            let most = super::children_named(declaration.element, "param").count();
            return if arguments.len() > most {
                wrong_count()
            } else {
                Ok(Callee::Defined(*template))
            };
        }
        if uri == APPLICATION_FUNCTIONS {
            let named = &self.compiler.program.named_functions;
            return match named.get(local) {
                Some(it) if it.parameters.len() == arguments.len() => Ok(Callee::Named(it.clone())),
                Some(_) => wrong_count(),
                None => {
                    Err(unknown("function of the application", local, named.keys().map(|it| &**it)))
                }
            };
        }
        let Some(function) = functions::find(uri, local) else {
            let siblings = functions::in_namespace(uri).iter().map(|it| it.name);
            return Err(match crate::did_you_mean(local, siblings.clone()) {
                _ if uri.is_empty() => {
                    format!("not valid XSLT 1.0: {}", no_function(local, siblings))
                }
                Some(near) => {
                    let prefix = written.trim_end_matches(local);
                    format!(
                        "there is no function {}(); did you mean {prefix}{near}()?",
                        excerpt(written)
                    )
                }
                None => format!(
                    "{}() is not in XSLT 1.0 or EXSLT; use those, or call a worker",
                    excerpt(written)
                ),
            });
        };
        if !function.arity.contains(&arguments.len()) {
            return wrong_count();
        }
        if uri.is_empty() {
            let result = self.check_literals(local, arguments);
            self.compiler.checked(self.element, result);
        }
        Ok(Callee::BuiltIn(function, self.compiler.site(self.element)))
    }

    /// Checks that what a literal argument names is there.
    fn check_literals(&self, function: &str, arguments: &[Expr]) -> Compiled<()> {
        let Compiler { library, program, file, .. } = &*self.compiler;
        let expect = |what, name: &str, known: Vec<&String>| match known
            .contains(&&expand(self.element, name)?)
        {
            true => Ok(()),
            false => Err(unknown(what, name, known.into_iter().map(String::as_str))),
        };
        match (function, arguments) {
            ("document", [Expr::Literal(path)]) => {
                library.xml(library.resolve(*file, path)?).map(drop)
            }
            ("key", [Expr::Literal(name), _]) => expect("key", name, program.keys.keys().collect()),
            ("format-number", [_, _, Expr::Literal(name)]) => {
                expect("decimal format", name, program.decimal_formats.keys().collect())
            }
            _ => Ok(()),
        }
    }
}
