//! What an operator can do with instances and messages.

pub(crate) mod erase;
mod frames;
mod input;
pub(crate) mod instances;
pub(crate) mod messages;
pub(crate) mod repair;
pub(crate) mod resend;
mod supply;
mod typed;
pub(crate) mod upgrade;

pub use self::erase::{Erased, Erasure};
pub use self::input::Input;
pub use self::messages::Resumed;
pub use self::repair::{Repair, Repaired};
pub use self::resend::Republication;
pub use self::upgrade::Upgraded;
