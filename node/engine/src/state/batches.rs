//! What is kept in memory about the batches that are being split.

use std::collections::BTreeMap;
use std::sync::Arc;

use fermata_language::{Batch, Message};
use hashlink::LinkedHashMap;

use crate::model::Id;
use crate::{PortId, Version};

/// The ports that may have batches, in the order in which they get a turn.
pub(crate) type Batches = LinkedHashMap<PortId, BTreeMap<Id, ParsedBatch>>;

/// A batch that has been parsed, so that its items can be made.
#[derive(Clone)]
pub(crate) struct ParsedBatch {
    pub(crate) version: Arc<Version>,
    pub(crate) whole: Message,
    pub(crate) batch: Batch,
}
