//! All that one arrival at a port becomes: an archive has entries, and an interchange has sets.

use bytes::Bytes;

use crate::{
    Admitted, Application, Draft, Limits, Map, Name, Packed, Payload, ReceivePort, Refusal, Stage,
};

/// What all the entries of an arrival may take, unless a single message may take more.
const UNPACKED_BYTES_MAX: usize = 64 << 20;
/// They are published in one transaction.
const ENTRIES_MAX: usize = 20_000;

#[derive(Clone, Debug)]
pub struct Received {
    /// In order. There is at least one.
    pub pieces: Vec<Piece>,
    /// What came in, before any stage or map, unless that was only part of a file.
    pub payload: Option<Payload>,
    /// That as the engine will store it, if it has been packed beforehand.
    pub packed: Option<Packed>,
}

#[derive(Clone, Debug)]
pub enum Piece {
    Message(Admitted),
    Refused(Refused),
    /// It goes to the port's `acknowledge`.
    Acknowledgement(Draft),
    Interchange(Interchange),
}

#[derive(Clone, Debug)]
pub struct Refused {
    pub draft: Draft,
    pub refusal: Refusal,
    pub unwrapped: Unwrapped,
}

/// How far some bytes had come, so that resuming them goes on from there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unwrapped {
    /// How many of the port's `decode` stages they have passed.
    pub stages: u32,
    /// How many sets they hold of an interchange that has been counted and acknowledged.
    pub sets: u32,
}

#[derive(Clone, Debug)]
pub struct Interchange {
    /// Names its sender and its control number.
    pub key: String,
    /// The same for the parts of one that is too large for a message.
    pub token: Option<String>,
    /// What it becomes if it is new, and if it has been seen before.
    pub pieces: Vec<Piece>,
    pub as_duplicate: Vec<Piece>,
}

/// Bytes between two stages.
#[derive(Clone)]
pub struct Entry {
    /// The file's name, which is never a path.
    pub name: Option<Name>,
    /// Its name in an archive.
    pub path: Option<Name>,
    /// The name of the file that it has been unpacked from, as that came in.
    pub archive: Option<Name>,
    pub bytes: Bytes,
}

/// Runs a stage of `decode`. The entries may take this many bytes in all.
pub type Unpack<'a> = &'a dyn Fn(&Stage, &Entry, usize) -> Result<Vec<Entry>, Refusal>;

impl From<Vec<Piece>> for Received {
    fn from(pieces: Vec<Piece>) -> Self {
        Self { pieces, payload: None, packed: None }
    }
}

impl From<Admitted> for Received {
    fn from(admitted: Admitted) -> Self {
        vec![Piece::Message(admitted)].into()
    }
}

impl From<Draft> for Received {
    fn from(draft: Draft) -> Self {
        Admitted::from(draft).into()
    }
}

impl Received {
    /// The refusal, if that is all there is to it.
    pub fn refused(&self) -> Option<&Refused> {
        match &self.pieces[..] {
            [Piece::Refused(only)] | [Piece::Refused(only), Piece::Acknowledgement(_)] => {
                Some(only)
            }
            _ => None,
        }
    }

    /// Whether each of its documents could be read, though a set in one may have been refused.
    pub fn is_readable(&self) -> bool {
        !self.pieces.iter().any(|it| matches!(it, Piece::Refused(_)))
    }

    /// For a caller, who is told of a refusal. One who waits for a reply can send only one message.
    pub fn for_caller(self, port: &ReceivePort) -> Result<Self, Refusal> {
        match self.refused() {
            Some(refused) => Err(refused.refusal.clone()),
            None if port.is_two_way && self.pieces.len() > 1 => Err(Refusal::new(
                "InvalidMessage",
                "a two-way port takes an archive of one entry, since there is one reply",
            )),
            None => Ok(self),
        }
    }
}

impl Entry {
    pub(super) fn file(name: Option<&Name>, bytes: Bytes) -> Self {
        Self { name: name.cloned(), path: None, archive: None, bytes }
    }

    /// A draft from it, with the properties that say where it came in.
    pub(super) fn arrived(&self, port: &ReceivePort, draft: Draft) -> Draft {
        let mut draft = draft.arrived(&port.name, self.name.as_ref());
        for (property, name) in [("EntryName", &self.path), ("ArchiveName", &self.archive)] {
            name.clone().map(|it| draft.properties.insert(property.into(), it.into()));
        }
        draft
    }

    pub(super) fn refused(
        &self,
        port: &ReceivePort,
        (bytes, properties): (Bytes, Map),
        refusal: Refusal,
        unwrapped: Unwrapped,
    ) -> Piece {
        let draft = self.arrived(port, Draft { properties, ..Draft::untyped(bytes) });
        Piece::Refused(Refused { draft, refusal, unwrapped })
    }
}

impl Application {
    /// Has `port` decode and admit what has arrived, from a `file` if from any.
    pub fn receive(
        &self,
        port: &ReceivePort,
        payload: &Payload,
        file: Option<&Name>,
        unpack: Unpack<'_>,
        limits: &Limits,
    ) -> Received {
        let whole = Entry::file(file, payload.bytes.clone());
        let received =
            self.receive_again(port, (&whole, payload), (unpack, Unwrapped::default()), limits);
        Received { payload: Some(payload.clone()), ..received }
    }

    /// The same, for what has come this far before.
    pub fn receive_again(
        &self,
        port: &ReceivePort,
        (whole, payload): (&Entry, &Payload),
        (unpack, from): (Unpack<'_>, Unwrapped),
        limits: &Limits,
    ) -> Received {
        let stages = port.decode.get(from.stages as usize..).unwrap_or_default();
        if stages.is_empty() {
            return Received::from(self.read_entry(port, whole, payload, from, limits));
        }
        let entries = stages.iter().try_fold(vec![whole.clone()], |packed, stage| {
            let (mut room, mut entries) =
                (UNPACKED_BYTES_MAX.max(limits.message_bytes), Vec::new());
            for entry in packed {
                let unpacked = unpack(stage, &entry, room)?;
                room = room.saturating_sub(unpacked.iter().map(|it| it.bytes.len()).sum());
                entries.extend(unpacked);
                if entries.len() > ENTRIES_MAX {
                    return Err(Refusal::new(
                        "TooLarge",
                        format!("the archive has more entries than the limit of {ENTRIES_MAX}"),
                    ));
                }
            }
            Ok(entries)
        });
        // A charset that came with it was that of the outermost stage.
        let read = |entry: &Entry| {
            let payload = Payload {
                bytes: entry.bytes.clone(),
                charset: None,
                context: payload.context.clone(),
            };
            self.read_entry(
                port,
                entry,
                &payload,
                Unwrapped { stages: port.decode.len() as u32, ..from },
                limits,
            )
        };
        Received::from(match entries {
            Ok(entries) => entries.iter().flat_map(read).collect(),
            Err(refusal) => {
                vec![whole.refused(port, (whole.bytes.clone(), Map::default()), refusal, from)]
            }
        })
    }

    fn read_entry(
        &self,
        port: &ReceivePort,
        entry: &Entry,
        payload: &Payload,
        unwrapped: Unwrapped,
        limits: &Limits,
    ) -> Vec<Piece> {
        self.read_interchanges(port, entry, payload, unwrapped, None, limits).unwrap_or_else(|| {
            let draft = self.admit_payload_as(&port.types, payload, limits);
            vec![match draft
                .and_then(|it| self.map_and_split(port, entry.arrived(port, it), limits))
            {
                Ok(admitted) => Piece::Message(admitted),
                // It must read the same when it is resumed.
                Err(refusal) => entry.refused(
                    port,
                    (self.unlabelled(&port.types, payload), Map::default()),
                    refusal,
                    unwrapped,
                ),
            }]
        })
    }
}
