//! `receive: http` and `send: http`, either of which may speak SOAP.

pub mod content;
pub mod context;
mod login;
pub mod receive;
mod send;
mod soap;

pub(crate) use self::receive::RECEIVE;
pub(crate) use self::send::SEND;
