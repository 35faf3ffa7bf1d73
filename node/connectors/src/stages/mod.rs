//! Runs the stages of a port's `decode` and `encode`. All of it blocks.
//!
//! Invariant: no stage makes more than its limit, whatever its input claims or holds.

mod archive;
mod pgp;

use std::io::{self, Read, Write};

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use bytesize::ByteSize;
use fermata_language::{Application, Entry, Limits, Message, Refusal, Secrets, Stage};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// What a stage adds to a file's name, and then what else it takes off.
fn suffixes(stage: &Stage) -> &'static [&'static str] {
    match stage {
        Stage::Gzip => &[".gz", ".gzip"],
        Stage::Zip { .. } => &[".zip"],
        Stage::Base64 => &[".b64", ".base64"],
        Stage::Pgp(_) => &[".pgp", ".gpg", ".asc"],
    }
}

fn undecodable(stage: &str, why: impl std::fmt::Display) -> Refusal {
    Refusal::new("Undecodable", format!("{stage}: {why}"))
}

fn too_large(stage: &str, limit: usize) -> Refusal {
    Refusal::new(
        "TooLarge",
        format!(
            "{stage}: it unpacks to more than the limit of {} (--max-message)",
            ByteSize(limit as u64)
        ),
    )
}

/// `None` if there is more than the `limit`.
fn read_within(input: impl Read, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    input.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    bytes.shrink_to_fit();
    Ok(Some(bytes).filter(|it| it.len() <= limit))
}

/// The entries may take this much `room` in all, and each the limit on a message.
pub fn decode(
    stage: &Stage,
    entry: &Entry,
    room: usize,
    secrets: &mut Secrets<'_>,
    limits: &Limits,
) -> Result<Vec<Entry>, Refusal> {
    let limit = room.min(limits.message_bytes);
    let bytes = match stage {
        Stage::Zip { .. } => return archive::unpack(entry, room, limit),
        Stage::Gzip => read_within(MultiGzDecoder::new(&entry.bytes[..]), limit)
            .map_err(|error| undecodable("gzip", format!("{error}; is it gzip, and is it whole?")))?
            .ok_or_else(|| too_large("gzip", limit))?,
        Stage::Base64 => {
            let text =
                encoding_rs::UTF_8.decode(&entry.bytes).0.replace([' ', '\t', '\r', '\n'], "");
            BASE64.decode(text).map_err(|error| undecodable("base64", error))?
        }
        Stage::Pgp(options) => pgp::open(options, &entry.bytes, limit, secrets, limits)?,
    };
    let plain_name = |name: &str| {
        let stem = |suffix: &&str| {
            name.split_at_checked(name.len().checked_sub(suffix.len())?)
                .filter(|it| it.1.eq_ignore_ascii_case(suffix))
        };
        suffixes(stage).iter().find_map(stem).map_or(name, |it| it.0).into()
    };
    Ok(vec![Entry {
        name: entry.name.as_deref().map(plain_name),
        path: entry.path.clone(),
        archive: entry.archive.clone().or(entry.name.clone()),
        bytes: bytes.into(),
    }])
}

/// The message, with what the `stages` make of its body for its transport to carry.
pub fn encode(
    stages: &[Stage],
    application: &Application,
    mut message: Message,
    secrets: &mut Secrets<'_>,
    limits: &Limits,
) -> Result<Message, String> {
    let mut suffix = String::new();
    for stage in stages {
        let document = message.document_to_send().map_err(|error| error.to_string())?;
        let bytes = match stage {
            Stage::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
                encoder
                    .write_all(document.bytes())
                    .and_then(|()| encoder.finish())
                    .map_err(|error| format!("gzip: {error}"))?
            }
            Stage::Zip { name } => {
                let name =
                    crate::file::name::file_name(name.as_ref(), application, &message, limits)?;
                archive::pack(&name, &message, document.bytes())
                    .map_err(|error| format!("zip: {error}"))?
            }
            Stage::Base64 => BASE64.encode(document.bytes()).into(),
            Stage::Pgp(options) => pgp::seal(options, document.bytes(), secrets, limits)
                .map_err(|why| format!("pgp: {why}"))?,
        };
        suffix += suffixes(stage)[0];
        message = message.encoded(bytes.into(), suffix.clone());
    }
    Ok(message)
}
