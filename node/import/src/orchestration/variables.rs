//! Assignments to variables. A variable holds a value here, where in .NET it may hold a reference or null.

use regex::Regex;

use super::symbols::{Variable, is_list};
use super::translator::Translator;
use crate::code::{self, Cel, Expr, Type, unsupported};
use crate::gap::Outcome;
use crate::names::without_assembly;

impl Translator<'_, '_, '_> {
    /// Whether any of the orchestration's code matches a pattern, in which `NAME` stands for a variable.
    fn has_code(&self, pattern: &str, variable: &Variable) -> bool {
        let name = format!(r"\b{}\b", regex::escape(&variable.original));
        let pattern = Regex::new(&pattern.replace("NAME", &name)).expect("it is valid");
        self.service.shape.descendants().iter().any(|it| pattern.is_match(it.get("Expression")))
    }

    /// Any other string holds empty text for null, which reads the same in all but this test.
    pub(super) fn is_tested_for_null(&self, variable: &Variable) -> bool {
        self.has_code(r"NAME\s*[!=]=\s*null|null\s*[!=]=\s*NAME", variable)
    }

    /// A value as a variable is to hold it.
    pub(super) fn held_by(&self, variable: &Variable, value: Cel) -> Outcome<Cel> {
        let kind = Type::named(&variable.class);
        if matches!(value.kind, Type::Dynamic | Type::Node) && self.is_tested_for_null(variable) {
            let found = value.held_in("found");
            let is_missing = code::binary("==", found.clone(), Cel::null())?;
            return Ok(
                value.bound("found", &is_missing.choose(&Cel::null(), &found.assigned_to(&kind)?))
            );
        }
        match value.assigned_to(&kind)? {
            value
                if kind != Type::String
                    || !value.may_be_null
                    || self.is_tested_for_null(variable) =>
            {
                Ok(value)
            }
            value if value.text == "null" => Ok(kind.zero()),
            value => value.formatted(None),
        }
    }

    /// Whether the object in a variable may be changed in place.
    fn may_change(&self, variable: &Variable) -> bool {
        match Type::named(&variable.class) {
            Type::Document => {
                self.has_code(r"NAME\.LoadXml|xpath\(\s*NAME[^;]*\)\s*=[^=]", variable)
            }
            Type::Builder => true,
            Type::Other(class) => {
                let class = self.draft.classes().find(&class, &self.service.path);
                class.is_some_and(|it| !it.members.fields.is_empty())
            }
            _ => false,
        }
    }

    pub(super) fn assign_variable(&mut self, variable: &Variable, value: &Expr) -> Outcome<()> {
        if super::logging::is_logger(&variable.class) {
            return Ok(());
        } else if is_list(&variable.class) {
            return self.assign_list(variable, value);
        }
        if let Some(other) = self.symbols.variable(value)
            && (self.may_change(variable) || self.may_change(other))
        {
            return unsupported("an object that two variables share, and that changes,");
        }
        let value = match value {
            Expr::Call(callee, arguments)
                if callee.dotted().as_deref() == Some("System.Type.GetType")
                    && arguments.len() == 1 =>
            {
                let Some(name) = code::translate(&arguments[0].value, self)?.constant else {
                    return unsupported("a type whose name is computed");
                };
                self.symbols.types.push((variable.name.clone(), without_assembly(&name).into()));
                Cel::string(without_assembly(&name)).typed(Type::named(&variable.class))
            }
            // It tells a logger the orchestration's name.
            _ if value.dotted().is_some_and(|it| it.starts_with("log4net.")) => {
                Cel::string(&self.service.full_name)
            }
            // XLANG converts what `xpath()` gives to the variable's type.
            Expr::Call(callee, _)
                if callee.dotted().as_deref() == Some("xpath")
                    && !matches!(variable.first.kind, Type::String | Type::Other(_)) =>
            {
                code::translate(value, self)?.typed(Type::Dynamic)
            }
            value => code::translate(value, self)?,
        };
        self.set(&variable.name, self.held_by(variable, value)?.yaml());
        Ok(())
    }
}
