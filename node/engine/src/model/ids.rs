//! Identifiers.
//!
//! Invariant: a partition's ids only grow, also across restarts. So an id is also a position in a
//! mailbox or queue, and rows that are keyed by id list oldest first.

use std::cell::RefCell;
use std::fmt;
use std::str::FromStr;

use fermata_language::{BodyId, MessageId, Name};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use ulid::Ulid;

use super::time::Millis;

/// Every id has one of this many slots, and a slot belongs to one partition.
const SLOTS: u32 = 4_096;
const SLOT_SHIFT: u32 = 48;

/// A ULID (48 bits of time, 20 of sequence, 12 of slot, 48 at random), or a hash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub(crate) struct Id {
    #[prost(fixed64, required, tag = "1")]
    high: u64,
    #[prost(fixed64, required, tag = "2")]
    low: u64,
}

impl Id {
    pub(crate) const fn new(bits: u128) -> Self {
        Self { high: (bits >> 64) as u64, low: bits as u64 }
    }

    pub(crate) const fn bits(self) -> u128 {
        (self.high as u128) << 64 | self.low as u128
    }

    pub(crate) const fn successor(self) -> Self {
        Self::new(self.bits().saturating_add(1))
    }

    /// The first 128 bits of BLAKE3 over the parts, each prefixed with its length. Stored keys
    /// depend on this.
    pub(crate) fn hash<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&(part.as_ref().len() as u64).to_be_bytes()).update(part.as_ref());
        }
        Self::from_tail(&hasher.finalize().as_bytes()[..16])
    }

    /// The id that a row's key ends with.
    pub(crate) fn from_tail(bytes: &[u8]) -> Self {
        Self::new(u128::from_be_bytes(*bytes.last_chunk().expect("the key ends with an id")))
    }

    /// When it was made, if it is a ULID.
    pub(crate) const fn time(self) -> Millis {
        (self.high >> 16) as Millis
    }

    /// No ULID of this time or a later one is less.
    pub(crate) fn first_at(time: Millis) -> Self {
        Self::new((time.clamp(0, (1 << 48) - 1) as u128) << 80)
    }

    pub(crate) const fn slot(self) -> u32 {
        (self.low >> SLOT_SHIFT) as u32 % SLOTS
    }

    /// The id's home partition, out of this many.
    pub(crate) const fn partition(self, partitions: u32) -> u32 {
        self.slot() % partitions
    }

    pub(crate) fn text(self) -> String {
        Ulid(self.bits()).to_string().to_ascii_lowercase()
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        Ulid::from_string(text).ok().map(|ulid| Self::new(ulid.0))
    }

    /// Derives the lineage of something that this lineage has caused. `parts` make it unique.
    pub(crate) fn derive(self, parts: &[&[u8]]) -> Self {
        Self::hash([&self.to_bytes()[..]].iter().chain(parts))
    }

    pub(crate) fn to_bytes(self) -> [u8; 16] {
        self.bits().to_be_bytes()
    }

    /// The idempotency key of the delivery that a message of this lineage has at a port.
    pub(crate) fn key_at(self, port: &PortId) -> Self {
        self.derive(&[b"port", port.application.as_bytes(), port.port.as_bytes()])
    }

    pub(crate) const fn message(self) -> MessageId {
        MessageId(self.bits())
    }

    pub(crate) const fn body(self) -> BodyId {
        BodyId(self.bits())
    }
}

impl From<MessageId> for Id {
    fn from(id: MessageId) -> Self {
        Self::new(id.0)
    }
}

pub(crate) struct Ids {
    last: Id,
    /// In a `RefCell`, since expressions draw from it through a shared reference.
    random: RefCell<StdRng>,
}

impl Ids {
    const SEQUENCE_SHIFT: u32 = 60;

    pub(crate) fn new(last: Id, seed: [u8; 32]) -> Self {
        Self { last, random: RefCell::new(StdRng::from_seed(seed)) }
    }

    pub(crate) fn last(&self) -> Id {
        self.last
    }

    /// A new id in `slot`, or else in any slot of this partition.
    pub(crate) fn next(&mut self, now: Millis, share: Share, slot: Option<u32>) -> Id {
        let sequence = ((self.last.bits() >> Self::SEQUENCE_SHIFT) + 1).max((now as u128) << 20);
        let random = self.random.get_mut().random::<u64>();
        let own = (random >> SLOT_SHIFT) as u32 % (SLOTS / share.partitions) * share.partitions;
        let slot = u64::from(slot.unwrap_or(own + share.partition));
        let rest = slot << SLOT_SHIFT | random & ((1 << SLOT_SHIFT) - 1);
        self.last = Id::new(sequence << Self::SEQUENCE_SHIFT | u128::from(rest));
        self.last
    }

    pub(crate) fn random(&self) -> u128 {
        self.random.borrow_mut().random()
    }
}

/// Written `inst_` and a lower-case ULID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceId(pub(crate) Id);

impl InstanceId {
    /// The partition that the instance lives in, out of this many.
    pub fn partition(self, partitions: u32) -> u32 {
        self.0.partition(partitions)
    }
}

impl From<u128> for InstanceId {
    fn from(bits: u128) -> Self {
        Self(Id::new(bits))
    }
}

impl fmt::Display for InstanceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "inst_{}", self.0.text())
    }
}

impl FromStr for InstanceId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let id = text.to_ascii_lowercase().strip_prefix("inst_").and_then(Id::parse);
        id.map(Self).ok_or_else(|| format!("{text:?} is not an instance's id, which is inst_…"))
    }
}

/// A correlation key.
#[derive(Clone, Copy, Debug)]
pub struct KeyId(pub u128);

impl KeyId {
    /// The partition that has the key's mailbox, out of this many.
    pub fn partition(self, partitions: u32) -> u32 {
        Id::new(self.0).partition(partitions)
    }
}

/// A port's full name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortId {
    pub application: Name,
    pub port: Name,
}

impl PortId {
    pub fn new(application: impl Into<Name>, port: impl Into<Name>) -> Self {
        Self { application: application.into(), port: port.into() }
    }

    /// The partition that takes the port's files or keeps its schedule, out of this many.
    pub fn partition(&self, partitions: u32) -> u32 {
        self.id().partition(partitions)
    }

    /// Reads the port from a row's key that consists of a table and a port.
    pub(crate) fn in_key(key: &[u8]) -> Option<Self> {
        let names = str::from_utf8(&key[1..]).ok()?.strip_suffix('\0')?;
        names.split_once('\0').map(|(application, port)| Self::new(application, port))
    }

    pub(crate) fn id(&self) -> Id {
        Id::hash([&*self.application, &*self.port])
    }
}

impl fmt::Display for PortId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.application, self.port)
    }
}

/// Which part of a cluster's work an engine has.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub partition: u32,
    /// From 1 to 4,096, the number of slots.
    pub partitions: u32,
    /// The recovery epoch: how often a restore or a recovery has put the partitions back.
    pub epoch: u32,
}

impl Share {
    pub const WHOLE: Self = Self { partition: 0, partitions: 1, epoch: 0 };

    pub(crate) fn others(self) -> impl Iterator<Item = u32> {
        (0..self.partitions).filter(move |other| *other != self.partition)
    }
}
