//! JSON. Invariant: numbers keep their digits and objects keep their order, in and out.

mod edit;
mod read;
mod write;

pub(super) use self::edit::{edit, locate};
pub(super) use self::read::read;
pub(crate) use self::write::to_json;
pub(super) use self::write::write;
