//! What code reads from single sign-on or from a configuration file becomes a setting.

use super::translator::Translator;
use crate::code::{Cel, Expr, Type};
use crate::gap::{Cause, Outcome, gap};
use crate::names::last_part;

/// The helpers that are in common use, with a method of each whose last argument is a key.
const READERS: [(&str, &str); 7] = [
    ("SSOSettingsFileReader", "ReadString"),
    ("SSOSettingsFileReader", "ReadInt32"),
    ("SSOConfigHelper", "Read"),
    ("SSOClientHelper", "Read"),
    ("SSOHelper", "Read"),
    ("AppSettings", "Get"),
    ("AppSettings", "get_Item"),
];

impl Translator<'_, '_, '_> {
    /// `None` if it is no such call, or its key is computed.
    pub(super) fn setting(&mut self, expression: &Expr) -> Option<Outcome<Cel>> {
        let Expr::Call(callee, arguments) = expression else { return None };
        let (Expr::Member(owner, method), Expr::Literal(key)) =
            (&**callee, &arguments.last()?.value)
        else {
            return None;
        };
        let key = key.constant.as_ref().filter(|_| {
            owner.dotted().is_some_and(|it| READERS.contains(&(last_part(&it), method)))
        })?;
        if ["password", "pwd", "secret", "connectionstring"]
            .iter()
            .any(|it| key.to_lowercase().contains(it))
        {
            return Some(gap(
                Cause::Code,
                format!("it reads {key}, and only a port may have a secret"),
            ));
        }
        let name = self.draft.settings.shared(key);
        self.findings()
            .remark(&format!("Give the setting {name} the value that BizTalk has for it."));
        let value = Cel::atom(format!("settings.{name}"), Type::String);
        let missing = Cel::call(
            "fail",
            &[&Cel::string(&format!("the setting {name} has no value"))],
            Type::String,
        );
        let value = value.compare("!=", &Cel::string("")).choose(&value, &missing);
        Some(Ok(if method == "ReadInt32" { value.read_as(&Type::Int) } else { value }))
    }
}
