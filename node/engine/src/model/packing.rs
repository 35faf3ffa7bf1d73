//! Large bodies are compressed, once for both the body's row and the journal.
//!
//! That, and all else that takes a pass over a body's bytes, should be done beforehand with
//! [`prepare`], off the partition's thread. What has not been is done when it is needed.

use std::collections::BTreeMap;

use bytes::Bytes;
use fermata_language::{Body, Document, Packed, Piece, Received};

use super::Id;
use super::content::digest_of;

/// A smaller body is stored as it is, and compressed in the journal along with its neighbours.
const LARGE_BYTES: usize = 32 << 10;
const COMPRESSION_LEVEL: i32 = 1;
/// Part of the stored format, since a blob that one leader has begun may be finished by another.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;
/// Fewer packed bytes than this are not worth commits of their own.
const AHEAD_BYTES_MIN: usize = 1 << 20;

/// A piece of a very large body, for [`Engine::write_ahead`](crate::Engine::write_ahead).
pub struct Chunk {
    pub(crate) hash: Id,
    pub(crate) number: u32,
    pub(crate) bytes: Bytes,
    /// It is of no message, and is stored only if tracking keeps it.
    pub(crate) is_for_tracking: bool,
}

impl Chunk {
    pub(crate) fn all_of(packed: &Packed) -> impl Iterator<Item = Self> {
        let Packed { compressed, hash } = packed;
        compressed.chunks(CHUNK_BYTES).zip(0..).map(|(bytes, number)| Self {
            hash: Id::new(*hash),
            number,
            bytes: compressed.slice_ref(bytes),
            is_for_tracking: false,
        })
    }

    /// Those to write ahead of the command that stores what has arrived and is prepared.
    pub fn of_received(received: &Received) -> Vec<Self> {
        let bodies = bodies_of(&received.pieces).into_iter().filter_map(packed_body);
        Self::ahead(bodies, received.packed.clone())
    }

    /// Of messages' bodies, and of the bytes that have passed a port.
    pub(crate) fn ahead(
        bodies: impl IntoIterator<Item = Packed>,
        passed: Option<Packed>,
    ) -> Vec<Self> {
        let all =
            passed.map(|it| (it, true)).into_iter().chain(bodies.into_iter().map(|it| (it, false)));
        let large = all.filter(|(it, _)| it.compressed.len() >= AHEAD_BYTES_MIN);
        // Of two with one hash, the later stays.
        let distinct = BTreeMap::from_iter(large.map(|it| (it.0.hash, it)));
        let mut chunks = Vec::new();
        for (packed, is_for_tracking) in distinct.into_values() {
            chunks.extend(Self::all_of(&packed).map(|it| Self { is_for_tracking, ..it }));
        }
        chunks
    }
}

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

/// The same, of a body that is not stored yet.
pub(crate) fn packed_body(body: &Body) -> Option<Packed> {
    packed(&body.held()?).cloned()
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
    let bodies = bodies_of(&received.pieces);
    bodies.iter().copied().for_each(prepare);
    let is_payload = |bytes: &Bytes, body: &Document| std::ptr::eq(&**bytes, &**body.bytes());
    received.packed = received.payload.as_ref().and_then(|it| {
        let same =
            bodies.iter().filter_map(|body| body.held()).find(|own| is_payload(&it.bytes, own));
        same.map_or_else(|| pack(&it.bytes), |document| packed(&document).cloned())
    });
    received
}

fn bodies_of(pieces: &[Piece]) -> Vec<&Body> {
    let mut bodies = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Message(it) => bodies.push(&it.draft.body),
            Piece::Refused(it) => bodies.push(&it.draft.body),
            Piece::Acknowledgement(it) => bodies.push(&it.body),
            Piece::Interchange(it) => bodies.extend(bodies_of(&it.pieces)),
        }
    }
    bodies
}
