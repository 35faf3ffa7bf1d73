//! C#, Visual Basic and XLANG/s, and their translation to CEL.
//!
//! Invariant: a translation gives .NET's result or a fault. Whatever is not known to do so is a gap.

mod cel;
mod classes;
mod conversions;
mod csharp;
mod formats;
mod functions;
mod host;
mod lexer;
mod library;
mod members;
mod operators;
mod patterns;
mod statics;
mod strings;
mod syntax;
mod translate;
mod visual_basic;

pub(crate) use self::cel::{Cel, Type};
pub(crate) use self::classes::{Class, Classes};
pub(crate) use self::csharp::{expression, script as csharp_script, statements};
pub(crate) use self::formats::composite;
pub(crate) use self::functions::Functions;
pub(crate) use self::host::Host;
pub(crate) use self::lexer::string_literals;
pub(crate) use self::library::{Ambient, Function, Library};
pub(crate) use self::operators::{binary, comparison};
pub(crate) use self::statics::file_name;
pub(crate) use self::syntax::{Argument, Expr, Method, Script, Statement};
pub(crate) use self::translate::{appended, translate, with_outputs_assigned};
pub(crate) use self::visual_basic::script as visual_basic_script;
use crate::gap::{Cause, Outcome, gap};

pub(crate) fn unsupported<T>(what: impl std::fmt::Display) -> Outcome<T> {
    gap(Cause::Code, format!("{what} has no translation"))
}
