//! Decides what a claimed file becomes: a new message, or more of a file that was taken before.
//!
//! A writer that we cannot see may pause for longer than `settle`, so that part of its file is taken.
//! It then appends to that file, or creates another of the same name with the rest. Either way the
//! whole file is suspended as `FileGrew`, so that an operator decides what is still to be sent.

use bytes::Bytes;
use fermata_engine::{IngestContent, IngestItem};
use fermata_language::{Document, Format, Name, Piece, Received, Structure, Value};
use prost::Message;

use super::large::LargeFile;
use crate::source::{Admit, Item, Receipt};

/// The receipts of a claim, which are stored beside its files.
#[derive(Clone, Message)]
pub(super) struct FileReceipts {
    #[prost(message, repeated, tag = "1")]
    pub(super) files: Vec<FileReceipt>,
}

/// What was read from a file, and which message it became. The engine stores a copy with the batch.
#[derive(Clone, Message)]
pub(super) struct FileReceipt {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    /// The size and the digest of the bytes that were read, by which a later change is noticed.
    #[prost(uint64, tag = "2")]
    pub(super) size: u64,
    #[prost(fixed64, tag = "3")]
    pub(super) digest: u64,
    /// It could not be read, and is moved to a folder for an operator.
    #[prost(bool, tag = "4")]
    pub(super) is_set_aside: bool,
    /// It holds the rest of an earlier file of the same name.
    #[prost(bool, tag = "5")]
    pub(super) is_rest: bool,
    /// The id of the message that the file became or, if it came in parts, that its first part did.
    #[prost(string, tag = "6")]
    first_message: String,
    /// The size of that message.
    #[prost(uint64, tag = "7")]
    first_size: u64,
    /// That message was published, and not refused.
    #[prost(bool, tag = "8")]
    is_published: bool,
}

impl FileReceipt {
    pub(super) fn digest_of(hash: blake3::Hash) -> u64 {
        u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash is longer"))
    }

    /// Of a file that has been published in parts, as the batch with this id.
    pub(super) fn of_large(file: &LargeFile, batch: String) -> Self {
        let (name, size, digest) = (file.name.clone(), file.size, Self::digest_of(file.hash));
        Self {
            name,
            size,
            digest,
            first_message: batch,
            first_size: size,
            is_published: true,
            ..Self::default()
        }
    }

    /// Such as "120 bytes were published as ID".
    fn describe_first_part(&self) -> String {
        let done = if self.is_published { "published" } else { "refused" };
        format!("{} bytes were {done} as {}", self.first_size, self.first_message)
    }

    /// The suspended message that holds the `whole` file. If the first part was published, resuming
    /// it unchanged would send that part twice.
    fn grown(&self, whole: Bytes, what_happened: &str) -> IngestContent {
        let advice = match self.is_published {
            true => {
                "Check what was sent, then resume this with a body of what is missing, or terminate it"
            }
            false => "Resume this, and terminate that",
        };
        let reason = format!(
            "FileGrew: {} {what_happened}. Its first {}, and this message holds all {}. {advice}",
            self.name,
            self.describe_first_part(),
            whole.len()
        );
        IngestContent::Suspended { bytes: whole, reason, is_resumable: !self.is_published }
    }
}

impl From<Receipt> for FileReceipt {
    fn from(Receipt { message, data }: Receipt) -> Self {
        let mut receipt = Self::decode(data).unwrap_or_default();
        if receipt.first_message.is_empty() {
            receipt.first_message = message;
        }
        receipt
    }
}

/// The item has an earlier receipt if it was taken before and has changed since. If it also has
/// earlier bytes, those are of another file that was lately taken under the same name.
pub(super) fn decode(file: Item, admit: Admit<'_>) -> IngestItem {
    let Item { name, bytes, unreadable: set_aside, earlier_receipt, earlier_bytes, key, .. } = file;
    let earlier = earlier_receipt.map(|it| FileReceipt::decode(it).unwrap_or_default());
    let (size, digest) = (bytes.len() as u64, FileReceipt::digest_of(blake3::hash(&bytes)));
    let is_set_aside = set_aside.is_some();
    let mut receipt = FileReceipt {
        name: name.clone(),
        size,
        digest,
        is_set_aside,
        first_size: size,
        ..Default::default()
    };
    let name = Name::from(name);
    let as_new = |mut received: Received, note: &str| {
        if let Some(Piece::Refused(refused)) = received.pieces.first_mut() {
            refused.refusal.message += note;
        }
        IngestContent::Received(received)
    };
    let content = match (set_aside, earlier, earlier_bytes) {
        (Some(reason), None, _) => IngestContent::Unreadable { reason },
        (Some(why), Some(earlier), _) => IngestContent::Unreadable {
            reason: format!(
                "FileGrew: {name} {CHANGED}. Its first {}. {why}",
                earlier.describe_first_part()
            ),
        },
        (None, None, _) => as_new(admit(Some(&name), bytes.clone()), ""),
        (None, Some(earlier), None) => {
            receipt = FileReceipt { size, digest, ..earlier };
            receipt.grown(bytes.clone(), CHANGED)
        }
        (None, Some(earlier), Some(start)) => {
            let alone = admit(Some(&name), bytes.clone());
            let whole = Bytes::from([&start[..], &bytes[..]].concat());
            if is_rest(&start, (&bytes, &alone), || {
                Some(admit(Some(&name), whole.clone())).filter(Received::is_readable)
            }) {
                receipt = FileReceipt { size, digest, is_rest: true, ..earlier };
                receipt.grown(whole, "came back after it was taken, with what seems to be its rest")
            } else if earlier.is_published {
                let note = format!(
                    "; it may be the rest of an earlier {name}, whose {}",
                    earlier.describe_first_part()
                );
                as_new(alone, &note)
            } else {
                as_new(alone, "")
            }
        }
    };
    receipt.is_published |=
        matches!(&content, IngestContent::Received(it) if it.refused().is_none());
    let (properties, receipt) = (Default::default(), receipt.encode_to_vec().into());
    IngestItem { name: Some(name), key, content, properties, receipt }
}

const CHANGED: &str = "was written to after it was taken";

/// Whether a file is the rest of the earlier one, whose bytes are `start`. `alone` is the new file as
/// the port reads it, and `whole` reads the two joined.
///
/// Many senders use one name for every file. So it is the rest only if the two make a valid
/// document, and the new file is invalid by itself or shows signs of a cut.
fn is_rest(
    start: &[u8],
    (bytes, alone): (&[u8], &Received),
    whole: impl FnOnce() -> Option<Received>,
) -> bool {
    if alone.refused().is_some() {
        return whole().is_some();
    }
    // What has been unpacked, or cut into sets, has shown that it is whole.
    let Some(alone) = document(alone).filter(|it| it.0.bytes() == bytes) else { return false };
    // If this writer ends its files with a line break, a start without one was cut short.
    let ends_line = |bytes: &[u8]| matches!(bytes, [.., b'\n' | b'\r'] | [.., b'\n', 0]);
    let was_cut = !ends_line(start) && ends_line(alone.0.bytes());
    let format = alone.0.format();
    if has_rows(format) {
        let whole = whole().as_ref().and_then(document);
        return whole.is_some_and(|whole| was_cut || !has_header_of(&alone, &whole.1));
    }
    format.structure() == Structure::Text && was_cut && whole().is_some()
}

/// Whether the format has records but no signature, as CSV does. The rest of such a document can
/// parse by itself.
fn has_rows(format: &Format) -> bool {
    format.structure().has_parts() && !format.has_signature()
}

/// The document before the port's map, and the names of its columns in lower case. There are no
/// names unless it has a row.
fn document(received: &Received) -> Option<(Document, Vec<String>)> {
    let [Piece::Message(admitted)] = &received.pieces[..] else { return None };
    let body = &admitted.original.as_ref().unwrap_or(&admitted.draft).body;
    let rows = has_rows(body.format()).then(|| body.value().ok()).flatten();
    let mut columns = Vec::new();
    if let Some(Value::List(rows)) = rows
        && let Some(Value::Map(row)) = rows.iter().next()
    {
        columns.extend(row.iter().map(|(name, _)| name.to_lowercase()));
    }
    Some((body.document().ok()?, columns))
}

/// Whether a document starts with a header that names these `columns`. Parsing does not tell, since
/// a type that declares no columns takes any first row for its header.
fn has_header_of((document, own): &(Document, Vec<String>), columns: &[String]) -> bool {
    if own.is_empty() {
        let header = document.text().unwrap_or_default().to_lowercase();
        return columns.iter().all(|name| header.contains(name));
    }
    columns.iter().any(|name| own.contains(name))
}
