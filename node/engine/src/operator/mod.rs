//! What an operator can do with instances and messages.

pub(crate) mod instances;
pub(crate) mod messages;
pub(crate) mod repair;
mod supply;
mod typed;

pub use self::messages::Resumed;
pub use self::repair::{Input, Repair, Repaired};
