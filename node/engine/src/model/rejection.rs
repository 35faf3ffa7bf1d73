//! Why a command was refused. A refused command has changed nothing.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("{0}")]
    NotFound(String),
    /// The subject exists, but its state does not allow the command.
    #[error("{0}")]
    Conflict(String),
    #[error(
        "this idempotency key was used on this port with another body; \
         send the same body again, or use a new key"
    )]
    KeyReused,
    /// What an operator has given cannot be used.
    #[error("{0}")]
    Invalid(String),
    #[error("the port {0} is stopped; `fermata port start {0}` starts it")]
    PortStopped(crate::PortId),
    #[error("the partition has too much work in hand; try again")]
    Overloaded,
    #[error("the application was deployed again while this was read; try again")]
    Redeployed,
    #[error("this needs partition {0}, which cannot be reached")]
    CutOff(u32),
    /// A bug in Fermata.
    #[error("internal error: {0}")]
    Internal(String),
}

/// Outside a step, an evaluation fails only if a body is missing from the store.
impl From<fermata_language::EvalError> for Rejection {
    fn from(error: fermata_language::EvalError) -> Self {
        Self::Internal(error.to_string())
    }
}

impl Rejection {
    /// `there is no port "ordrs"; did you mean "orders"?`
    pub(crate) fn unknown<'a>(
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let hint = fermata_language::did_you_mean(name, known)
            .map(|near| format!("; did you mean {near:?}?"))
            .unwrap_or_default();
        Self::NotFound(format!("there is no {what} {name:?}{hint}"))
    }
}

/// Turns a panic into a rejection, so that one bad instance or message cannot stop a partition.
pub(crate) fn contain<T>(run: impl FnOnce() -> Result<T, Rejection>) -> Result<T, Rejection> {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| Err(from_panic(&*panic)))
}

fn from_panic(panic: &(dyn Any + Send)) -> Rejection {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    Rejection::Internal(text.into())
}
