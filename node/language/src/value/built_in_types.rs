//! The built-in types: failed messages, which a port publishes in place of suspending something, and
//! alerts.

use crate::{Draft, Message, Name, Value};

pub const FAILED_MESSAGE: &str = "FailedMessage";
/// The type of what tells of suspended work, a failing port or a recovery.
pub const ALERT: &str = "FermataAlert";
pub(crate) const BUILT_IN_TYPES: [&str; 2] = [FAILED_MESSAGE, ALERT];

pub(crate) const FAILURE_PROPERTIES: [&str; 5] =
    ["ErrorType", "ErrorCode", "ErrorDescription", "FailedPort", "FailedType"];

impl Message {
    pub fn is_failed(&self) -> bool {
        &**self.type_name() == FAILED_MESSAGE
    }
}

impl Draft {
    /// Turns this message into a `FailedMessage`. `reason` has the form `Code: description`.
    pub fn into_failed(self, port: Option<Name>, reason: &str) -> Self {
        let (code, description) = reason.split_once(": ").unwrap_or((reason, ""));
        let values = [
            Some(FAILED_MESSAGE.into()),
            Some(code.into()),
            Some(description.into()),
            port,
            Some(self.type_name).filter(|name| !name.is_empty()),
        ];
        let mut properties = self.properties;
        for (name, value) in FAILURE_PROPERTIES.into_iter().zip(values) {
            if let Some(value) = value {
                properties.insert(name.into(), Value::from(value));
            }
        }
        Self { type_name: FAILED_MESSAGE.into(), properties, ..self }
    }
}
