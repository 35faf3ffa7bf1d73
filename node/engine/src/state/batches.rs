//! What is kept in memory about the batches that are being split.

use std::collections::BTreeMap;
use std::sync::Arc;

use fermata_language::{Batch, Message};
use hashlink::LinkedHashMap;

use crate::model::Id;
use crate::{PortId, Version};

/// The ports that may have batches, in the order in which they get a turn.
#[derive(Default)]
pub(crate) struct Batches(pub(crate) LinkedHashMap<PortId, BTreeMap<Id, Open>>);

#[derive(Clone)]
pub(crate) struct Open {
    pub(crate) version: Arc<Version>,
    pub(crate) whole: Message,
    pub(crate) batch: Batch,
}

impl Batches {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
