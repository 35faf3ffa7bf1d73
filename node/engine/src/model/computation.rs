//! A step's work that is too long for the partition's thread.

use std::any::Any;

use super::rejection::contain;
use crate::{Chunk, Rejection};

pub(crate) type Product = Box<dyn Any + Send>;

/// It reads a copy of the instance's variables, and changes nothing.
pub struct Computation {
    pub(crate) work: Box<dyn FnOnce() -> (Product, Vec<Chunk>) + Send>,
    /// The size of the largest document or value that the instance has.
    pub bytes: usize,
    /// It runs an XSLT map, whose time does not depend on that size alone.
    pub may_take_long: bool,
}

/// For [`Engine::computed`](crate::Engine::computed).
pub struct Computed {
    pub(crate) product: Result<Product, Rejection>,
    /// Of the messages that it has made. They are best written ahead.
    pub chunks: Vec<Chunk>,
}

impl Computation {
    /// It blocks for as long as the limits on an expression or an XSLT map allow.
    pub fn run(self) -> Computed {
        match contain(|| Ok((self.work)())) {
            Ok((product, chunks)) => Computed { product: Ok(product), chunks },
            Err(error) => Computed { product: Err(error), chunks: Vec::new() },
        }
    }
}
