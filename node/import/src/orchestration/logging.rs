//! Calls that only trace become `log`.

use super::translator::Translator;
use crate::code::{self, Argument, Expr, Type};
use crate::gap::Outcome;
use crate::yaml::Mapping;

const TRACERS: [&str; 3] =
    ["System.Diagnostics.Debug", "System.Diagnostics.Trace", "System.Console"];
const LEVELS: [&str; 7] = ["Debug", "Info", "Warn", "Error", "Fatal", "Trace", "Write"];

/// Whether a class is of a library that does nothing but log.
pub(super) fn is_logger(class: &str) -> bool {
    ["log4net.", "NLog.", "Common.Logging.", "Microsoft.BizTalk.Edi.Shared.Logger"]
        .iter()
        .any(|it| class.starts_with(it))
        || class.contains(".Instrumentation.TraceManager")
}

impl Translator<'_, '_, '_> {
    /// `None` if it is no such call.
    pub(super) fn log(&mut self, callee: &Expr, arguments: &[Argument]) -> Option<Outcome<()>> {
        let Expr::Member(owner, method) = callee else { return None };
        let class = self.symbols.variable(owner).map(|it| it.class.clone()).or(owner.dotted())?;
        let told = match &*class {
            "System.Diagnostics.EventLog" if method == "WriteEntry" => arguments.get(..2)?,
            _ if TRACERS.contains(&&*class) || is_logger(&class) => arguments,
            _ => return None,
        };
        if !LEVELS.iter().any(|it| method.starts_with(it)) {
            // It sets a logger up.
            return Some(Ok(()));
        }
        let is_context = |it: &Expr| {
            self.symbols.variable(it).is_some_and(|it| is_logger(&it.class))
                || it.dotted().is_some_and(|it| it.contains("EventLogEntryType"))
        };
        let told = Vec::from_iter(told.iter().map(|it| &it.value).filter(|it| !is_context(it)));
        Some(self.write_log(method, &told))
    }

    fn write_log(&mut self, method: &str, arguments: &[&Expr]) -> Outcome<()> {
        let mut values =
            arguments.iter().map(|it| code::translate(it, self)).collect::<Outcome<Vec<_>>>()?;
        let condition = (method.ends_with("If") && !values.is_empty()).then(|| values.remove(0));
        let text = match &values[..] {
            [] => return Ok(()),
            [format, rest @ ..]
                if !rest.is_empty()
                    && format.constant.as_ref().is_some_and(|it| it.contains("{0")) =>
            {
                code::composite(format, rest)?
            }
            [first, rest @ ..] => {
                let shown = |it: &code::Cel| {
                    if it.kind == Type::Document {
                        Ok(code::Cel::call("xml.encode", &[it], Type::String))
                    } else {
                        it.formatted(None)
                    }
                };
                rest.iter().try_fold(shown(first)?, |text, it| {
                    Ok(text.joined(&code::Cel::string(": ")).joined(&shown(it)?))
                })?
            }
        };
        let step = Mapping::of("log", text.yaml());
        match condition {
            Some(test) => self.branch(&test, vec![step.into()], Vec::new()),
            None => self.push(step),
        }
        Ok(())
    }
}
