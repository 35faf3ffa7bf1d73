//! What a translation asks of the code around an expression.

use super::Cel;
use super::syntax::Expr;
use crate::gap::Outcome;

/// Where an expression stands: in a map's function, or in an orchestration.
pub(crate) trait Host {
    /// The translation of what has a meaning only there, such as a variable. It is asked first.
    fn own(&mut self, expression: &Expr) -> Option<Outcome<Cel>>;

    fn now(&mut self) -> Outcome<Cel>;

    fn new_guid(&mut self) -> Outcome<Cel>;

    /// Whether a name at the start of a path is a value, and no namespace or class.
    fn has(&self, name: &str) -> bool;
}
