//! Large bodies are compressed, once for both the body's row and the journal.
//!
//! That, and all else that takes a pass over a body's bytes, should be done beforehand with
//! [`prepare`], off the partition's thread. What has not been is done when it is needed.

use bytes::Bytes;
use fermata_language::{Body, Document, Packed, Piece, Received};

use super::Id;
use super::content::digest_of;

/// A smaller body is stored as it is, and compressed in the journal along with its neighbours.
const LARGE_BYTES: usize = 32 << 10;
const COMPRESSION_LEVEL: i32 = 1;

pub(crate) fn compress(bytes: &[u8]) -> Bytes {
    let mut compressed = zstd::bulk::compress(bytes, COMPRESSION_LEVEL).expect("it has the memory");
    compressed.shrink_to_fit();
    compressed.into()
}

fn with_hash(compressed: Bytes) -> Packed {
    Packed { hash: Id::hash([&compressed]).bits(), compressed }
}

/// `None` unless they are large.
pub(crate) fn pack(bytes: &[u8]) -> Option<Packed> {
    (bytes.len() >= LARGE_BYTES).then(|| with_hash(compress(bytes)))
}

/// The same, and the document keeps the result.
pub(crate) fn packed(document: &Document) -> Option<&Packed> {
    let bytes = document.bytes();
    (bytes.len() >= LARGE_BYTES).then(|| document.packed_or(|| with_hash(compress(bytes))))
}

/// The document of this size that [`packed`] has compressed.
pub(crate) fn unpack(
    compressed: Bytes,
    size: usize,
    make: impl FnOnce(Bytes) -> Document,
) -> Document {
    let bytes = zstd::bulk::decompress(&compressed, size).expect("a stored body is whole");
    let document = make(bytes.into());
    document.packed_or(|| with_hash(compressed));
    document
}

/// Does beforehand what storing a new body takes.
pub(crate) fn prepare(body: &Body) {
    if let Some(document) = body.held() {
        digest_of(body);
        document.memory();
        packed(&document);
    }
}

/// Does beforehand what storing all that has arrived takes.
pub fn prepare_received(mut received: Received) -> Received {
    let bodies = prepare_pieces(&received.pieces);
    let is_payload = |bytes: &Bytes, body: &Document| std::ptr::eq(&**bytes, &**body.bytes());
    received.packed = received.payload.as_ref().and_then(|it| {
        let same =
            bodies.iter().filter_map(|body| body.held()).find(|own| is_payload(&it.bytes, own));
        same.map_or_else(|| pack(&it.bytes), |document| packed(&document).cloned())
    });
    received
}

/// Returns their bodies.
fn prepare_pieces(pieces: &[Piece]) -> Vec<&Body> {
    let mut bodies = Vec::new();
    for piece in pieces {
        let body = match piece {
            Piece::Message(it) => &it.draft.body,
            Piece::Refused(it) => &it.draft.body,
            Piece::Acknowledgement(it) => &it.body,
            Piece::Interchange(it) => {
                bodies.extend(prepare_pieces(&it.pieces));
                continue;
            }
        };
        prepare(body);
        bodies.push(body);
    }
    bodies
}
