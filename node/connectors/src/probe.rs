//! What `fermata port test` lends a transport.

use std::sync::Arc;

use fermata_language::{Limits, Secrets};

use crate::own_files::NodeFiles;

pub struct Probe<'a> {
    /// Those that are read from it are hidden in the result.
    pub secrets: Secrets<'a>,
    pub limits: &'a Limits,
    pub files: &'a Arc<NodeFiles>,
}
