//! What is kept in memory about the shipments to other partitions.

use std::collections::BTreeSet;

use crate::Share;

pub(crate) struct Shipping {
    /// The partitions for which there may be something to ship.
    pub(crate) to_check: BTreeSet<u32>,
    pub(crate) in_flight: BTreeSet<u32>,
    pub(crate) cut_off: BTreeSet<u32>,
}

impl Shipping {
    pub(crate) fn new(share: Share) -> Self {
        let (in_flight, cut_off) = Default::default();
        Self { to_check: share.others().collect(), in_flight, cut_off }
    }
}
