//! Blobs: packed bytes that are too many for one row, stored once under their hash, in chunks.
//!
//! Whatever shares a commit with them waits until they are on disk. So the host writes a large blob
//! *ahead*, a chunk in each commit, before it gives the command that refers to it. That changes only
//! how long things take, since [`retain`] writes whatever is missing.
//!
//! Invariant: a blob with a reference has all its chunks, and one with none has a timer.

use bytes::Bytes;
use fermata_language::Packed;

use super::{Row, Rows, State, Table, Timer};
use crate::Change;
use crate::model::packing::{CHUNK_BYTES, Chunk};
use crate::model::records::{Blob, Expiry};
use crate::model::{Id, Millis};

/// How long a blob that is written ahead waits for its first reference.
const UNCLAIMED_MILLIS: Millis = 60_000;

fn header(hash: Id) -> Row {
    Row::new(Table::Blob).id(hash)
}

fn chunk_row(hash: Id, number: u32) -> Row {
    header(hash).bytes(&number.to_be_bytes())
}

pub(super) fn is_blob(packed: &Packed) -> bool {
    packed.compressed.len() > CHUNK_BYTES
}

/// Counts one more reference to these bytes. Returns their hash.
pub(super) fn retain(rows: &mut Rows, packed: &Packed) -> Id {
    let hash = Id::new(packed.hash);
    let mut blob = rows.get::<Blob>(&header(hash)).unwrap_or_default();
    for chunk in Chunk::all_of(packed).skip(blob.chunks as usize) {
        append(rows, &mut blob, chunk);
    }
    blob.references += 1;
    rows.put(header(hash), &blob);
    hash
}

fn append(rows: &mut Rows, blob: &mut Blob, Chunk { hash, number, bytes, .. }: Chunk) {
    rows.change(chunk_row(hash, number), Change::Create(bytes));
    blob.chunks += 1;
}

pub(super) fn release(rows: &mut Rows, hash: Id) {
    match rows.get::<Blob>(&header(hash)) {
        Some(blob @ Blob { references: 2.., .. }) => {
            rows.put(header(hash), &Blob { references: blob.references - 1, ..blob });
        }
        Some(blob) => delete(rows, hash, blob),
        None => {}
    }
}

fn delete(rows: &mut Rows, hash: Id, blob: Blob) {
    (0..blob.chunks).for_each(|number| rows.delete(chunk_row(hash, number)));
    rows.delete(header(hash));
}

/// `None` unless something refers to it.
pub(super) fn read(rows: &Rows, hash: Id) -> Option<Bytes> {
    let blob = rows.get::<Blob>(&header(hash)).filter(|it| it.references > 0)?;
    let chunks = (0..blob.chunks).map(|number| rows.get_bytes(&chunk_row(hash, number)));
    Some(chunks.collect::<Option<Vec<_>>>()?.concat().into())
}

/// Stores a chunk, if it is the next that its blob lacks. Returns whether it has.
pub(crate) fn write_ahead(state: &mut State, chunk: Chunk) -> bool {
    let keeps_all = !state.catalog.has_track
        && !state.limits.keep_tracked.is_zero()
        && state.journal.budget() > 0;
    let hash = chunk.hash;
    let mut blob = state.rows.get::<Blob>(&header(hash)).unwrap_or_default();
    if !state.has_level_2() || blob.chunks != chunk.number || chunk.is_for_tracking && !keeps_all {
        return false;
    }
    if blob.chunks == 0 {
        let timer =
            Timer::Expiry(state.new_id(), Expiry { blobs: vec![hash], ..Expiry::default() });
        state.set_timer(state.now + UNCLAIMED_MILLIS, &timer);
    }
    append(&mut state.rows, &mut blob, chunk);
    state.rows.put(header(hash), &blob);
    true
}

pub(crate) fn delete_if_unclaimed(rows: &mut Rows, hash: Id) {
    if let Some(blob @ Blob { references: 0, .. }) = rows.get(&header(hash)) {
        delete(rows, hash, blob);
    }
}
