//! The replicated log and the state store. Keys and values are opaque.
//!
//! ```text
//! DATA/lock                    held by the one process that uses the folder
//! DATA/node                    the format level and the node's id
//! DATA/cluster                 what the node knows of its cluster
//! DATA/partitions/0/log        the Raft log, in segments        } the durable state
//! DATA/partitions/0/snapshots  the other rows at one log index  }
//! DATA/partitions/0/archive    the rows that pile up            }
//! DATA/partitions/0/sled       the snapshot's rows as they are now; safe to delete
//! ```
//!
//! A write moves down through these levels, and a read looks through them in the same order:
//!
//! - the open batch, and then the batches that are proposed but not yet applied, both of which
//!   belong to one [`Leadership`];
//! - applied writes that are buffered in memory, and then those that are being flushed;
//! - the archive, or else the store: sled, with larger values in files beside it.
//!
//! A key that is created and deleted within one level never reaches the next.
//!
//! Layers, lowest first:
//! 1. `disk_budget`, `frame`, `records`
//! 2. `error`, `options`
//! 3. `consensus`, `files`, `layer`
//! 4. `archive`, `folder`, `log`, `store`
//! 5. `state`
//! 6. `raft`
//! 7. `leadership`, `network`
//! 8. `replica`

mod archive;
mod consensus;
mod disk_budget;
mod error;
mod files;
mod folder;
mod frame;
mod layer;
mod leadership;
mod log;
mod network;
mod options;
mod raft;
mod records;
mod replica;
mod state;
mod store;

pub use disk_budget::DiskBudget;
pub use error::{Deposed, StorageError};
pub use folder::{DataFolder, ReplicaId};
pub use layer::Change;
pub use leadership::{Commit, Leadership};
pub use network::{Frames, Network, Traffic};
pub use options::Options;
pub use raft::status::ReplicaStatus;
pub use records::FORMAT_LEVEL;
pub use replica::Replica;
pub use state::ConsistentSnapshot;
