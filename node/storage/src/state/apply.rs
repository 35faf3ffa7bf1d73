//! What a committed entry does to the applied state.
//!
//! Whether a batch is void depends only on the log before it, so all replicas agree.

use openraft::EntryPayload;

use crate::consensus::{Entry, Outcome, SharedBatch};
use crate::layer::Layer;
use crate::records::Progress;

/// What an entry adds to the log's size beyond its batch. It is more than the framing on disk
/// because the log also indexes each entry in memory, until a snapshot lets it go.
const ENTRY_OVERHEAD_BYTES: u64 = 512;

/// `is_done` says for which keys the entry has already been applied.
pub(super) fn apply(
    entry: &Entry,
    buffered: &mut Layer,
    progress: &mut Progress,
    is_done: impl Fn(&[u8]) -> bool,
) -> Outcome {
    progress.applied = Some(entry.log_id.into());
    progress.log_bytes += ENTRY_OVERHEAD_BYTES;
    match &entry.payload {
        EntryPayload::Blank => {}
        EntryPayload::Membership(membership) => {
            progress.membership = membership.into();
            progress.membership_at = progress.applied;
        }
        EntryPayload::Normal(SharedBatch { batch, encoded }) => {
            progress.log_bytes += encoded.len() as u64;
            if batch.predecessor != progress.last_batch {
                return Outcome::Void;
            }
            progress.last_batch = batch.name;
            buffered.absorb(batch.writes.iter().filter(|write| !is_done(&write.key)), encoded);
        }
    }
    Outcome::Applied
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::consensus::LogId;
    use crate::records::{Batch, BatchName, Write};

    #[test]
    fn a_batch_that_does_not_follow_its_predecessor_is_void() {
        let (mut layer, mut progress) = (Layer::default(), Progress::default());
        let mut commit = |index, key: &'static str, name: (u64, u64), predecessor: (u64, u64)| {
            let named = |(term, sequence)| BatchName { term, sequence };
            let writes = vec![Write { key: key.into(), value: Some("v".into()), created: true }];
            let batch = Batch { name: named(name), predecessor: named(predecessor), writes };
            let payload = EntryPayload::Normal(Arc::new(batch).into());
            let entry = Entry { log_id: LogId::new_term_index(name.0, index), payload };
            apply(&entry, &mut layer, &mut progress, |_| false)
        };
        assert_eq!(commit(1, "a", (1, 1), (0, 0)), Outcome::Applied);
        assert_eq!(commit(2, "b", (1, 3), (1, 2)), Outcome::Void);
        assert_eq!(commit(3, "c", (1, 4), (1, 3)), Outcome::Void);
        assert_eq!(commit(4, "d", (2, 1), (1, 1)), Outcome::Applied);
        assert_eq!(Vec::from_iter(layer.iter().map(|(key, _)| key)), [b"a", b"d"]);
        assert_eq!(progress.applied.unwrap().index, 4);
    }
}
