//! Files that are too large for a message, and are published in parts.
//!
//! A file is surveyed first: read to its end, and checked as if it were one message. Only then is it
//! cut. So a file that would be refused publishes nothing, and each item knows the size of its batch.

mod batch;
mod interchanges;

use std::io::Read;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::document::Skeleton;
use crate::{
    Application, Entry, Limits, Map, Name, Open, PartOfBatch, Piece, ReceivePort, Received,
    Refusal, Unwrapped,
};

/// The sets of a whole file are published in one transaction, at many times their size in memory.
const WHOLE_EDI_BYTES_MAX: usize = 4 << 20;

/// What has been found out about a file. It is stored while the file is being published.
#[derive(Clone, Serialize, Deserialize)]
pub struct Survey {
    /// Its `BatchId`.
    pub id: String,
    content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Batch {
        type_name: String,
        skeleton: Skeleton,
        size: u64,
    },
    /// The acknowledgements of each interchange that comes in parts.
    Interchanges(Vec<Vec<String>>),
}

/// How much of a file has been published. It is stored with each part.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    parts: u64,
    pub items: u64,
    /// Of those parts, to notice if the file or the way that it is cut has changed.
    digest: [u8; 16],
}

pub struct Part {
    pub bytes: Bytes,
    /// For [`Application::receive_part`].
    pub label: Bytes,
    /// With this part.
    pub progress: Progress,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Label {
    Items {
        type_name: String,
        part: PartOfBatch,
    },
    /// Whole interchanges.
    Interchanges,
    /// Some sets of one, in its envelope.
    Sets {
        token: String,
        acknowledgements: Vec<String>,
    },
}

/// Hands on the parts that have yet to be published.
struct Shipper<'a> {
    done: &'a Progress,
    progress: Progress,
    /// Returns whether to go on.
    take: &'a mut dyn FnMut(Part) -> bool,
}

impl Shipper<'_> {
    /// `describe` gets the index of the part's first item, and gives its label and how many it has.
    fn ship(
        &mut self,
        bytes: Bytes,
        describe: impl FnOnce(u64) -> Result<(Label, u64), Refusal>,
    ) -> Result<(), Refusal> {
        let progress = &mut self.progress;
        blake3::Hasher::new()
            .update(&progress.digest)
            .update(&bytes)
            .finalize_xof()
            .fill(&mut progress.digest);
        progress.parts += 1;
        if progress.parts <= self.done.parts {
            progress.items = self.done.items;
            return if progress.parts < self.done.parts || progress.digest == self.done.digest {
                Ok(())
            } else {
                Err(changed())
            };
        }
        let (label, count) = describe(progress.items)?;
        progress.items += count;
        let label = serde_json::to_vec(&label).expect("it has only text and numbers").into();
        match count == 0 || (self.take)(Part { bytes, label, progress: progress.clone() }) {
            true => Ok(()),
            false => Err(Refusal::new("Malformed", "it was not read to its end")),
        }
    }
}

fn changed() -> Refusal {
    Refusal::new(
        "Malformed",
        "the file, or how its port reads it, has changed while it was being published",
    )
}

impl Application {
    /// Whether a port has any use for a file that is over the limit on a message.
    pub fn takes_large_files(&self, port: &ReceivePort) -> bool {
        port.split.is_some() || self.takes_interchanges(port)
    }

    /// The size up to which a port takes a file whole.
    pub fn whole_file_max(&self, port: &ReceivePort, limits: &Limits) -> usize {
        match port.decode.is_empty() && self.takes_only_edi(port) {
            true => limits.message_bytes.min(WHOLE_EDI_BYTES_MAX),
            false => limits.message_bytes,
        }
    }

    fn takes_only_edi(&self, port: &ReceivePort) -> bool {
        port.types.iter().all(|it| self.types[it].format.edi().is_some())
            && self.takes_interchanges(port)
    }

    /// It blocks while it reads the file, up to three times.
    pub fn survey(
        &self,
        port: &ReceivePort,
        id: String,
        open: Open<'_>,
        limits: &Limits,
    ) -> Result<Survey, Refusal> {
        let content = match self.edi_format(port, &start_of(open)) {
            _ if !port.decode.is_empty() => {
                return Err(too_large("its port has a `decode`", limits));
            }
            Some(format) => {
                Content::Interchanges(self.survey_interchanges(port, format, open, limits)?)
            }
            None if self.takes_only_edi(port) => {
                return Err(Refusal::new(
                    "Unrecognised",
                    "the file does not start as the port's EDI does",
                ));
            }
            None => self.survey_batch(port, open, limits)?,
        };
        Ok(Survey { id, content })
    }

    /// Hands `take` each part after those that are `done`, for as long as it returns true.
    pub fn cut(
        &self,
        port: &ReceivePort,
        (survey, done): (&Survey, &Progress),
        open: Open<'_>,
        limits: &Limits,
        take: &mut dyn FnMut(Part) -> bool,
    ) -> Result<(), Refusal> {
        let mut shipper = Shipper { done, progress: Progress::default(), take };
        match &survey.content {
            Content::Batch { type_name, skeleton, size } => {
                let whole = PartOfBatch { id: survey.id.clone(), size: *size, first: 0 };
                self.cut_batch(port, (type_name, skeleton, whole), open, limits, &mut shipper)?;
            }
            Content::Interchanges(acknowledgements) => {
                let format = self.edi_format(port, &start_of(open)).ok_or_else(changed)?;
                self.cut_interchanges(
                    format,
                    (&survey.id, acknowledgements),
                    open,
                    limits,
                    &mut shipper,
                )?;
            }
        }
        if shipper.progress.parts < done.parts { Err(changed()) } else { Ok(()) }
    }

    /// What a [`Part`] of a `file` becomes.
    pub fn receive_part(
        &self,
        port: &ReceivePort,
        (bytes, label): (Bytes, &[u8]),
        file: Option<&Name>,
        limits: &Limits,
    ) -> Received {
        let entry = Entry::file(file, bytes);
        let sets = |larger| {
            self.read_interchanges(
                port,
                &entry,
                &entry.bytes.clone().into(),
                Unwrapped::default(),
                larger,
                limits,
            )
            .ok_or_else(changed)
        };
        let pieces = match &serde_json::from_slice(label) {
            Ok(Label::Items { type_name, part }) => self
                .admit_part(port, &entry, (type_name, part), limits)
                .map(|it| vec![Piece::Message(it)]),
            Ok(Label::Interchanges) => sets(None),
            Ok(Label::Sets { token, acknowledgements }) => {
                sets(Some(&super::interchange::OfLarger { token, acknowledgements }))
            }
            Err(_) => Err(changed()),
        };
        Received::from(pieces.unwrap_or_else(|refusal| {
            let refusal = Refusal {
                message: format!("this is a part of a large file: {}", refusal.message),
                ..refusal
            };
            vec![entry.refused(
                port,
                (entry.bytes.clone(), Map::default()),
                refusal,
                Unwrapped::default(),
            )]
        }))
    }
}

/// Enough to tell a format by. An error shows when the file is read again.
fn start_of(open: Open<'_>) -> Vec<u8> {
    let mut start = Vec::new();
    open().take(4 << 10).read_to_end(&mut start).ok();
    start
}

fn too_large(why: &str, limits: &Limits) -> Refusal {
    let limit = bytesize::ByteSize(limits.message_bytes as u64);
    Refusal::new(
        "TooLarge",
        format!(
            "the file is over the limit of {limit} for a message (--max-message), and cannot be taken in parts since {why}"
        ),
    )
}
