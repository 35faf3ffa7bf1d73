//! The replicated log and the state store. Keys and values are opaque.
//!
//! ```text
//! DATA/lock                    held by the one process that uses the folder
//! DATA/node                    the format level and the node's id
//! DATA/cluster                 what the node knows of its cluster
//! DATA/partitions/0/log        the Raft log, in segments        } the truth
//! DATA/partitions/0/snapshots  the other rows at one log index  }
//! DATA/partitions/0/archive    the rows that pile up            }
//! DATA/partitions/0/sled       those rows as they are now; safe to delete
//! ```
//!
//! A write sinks through these layers, and a read looks through them in the same order:
//!
//! 1. the open batch, and
//! 2. batches proposed but not yet applied, both of which belong to one [`Leadership`];
//! 3. applied writes that gather in memory, and those on their way to sled;
//! 4. the archive, or else the store: sled, with larger values in files beside it.
//!
//! A key that is created and deleted within one layer never reaches the next.

mod archive;
mod consensus;
mod cut;
mod disk_budget;
mod error;
mod files;
mod folder;
mod frame;
mod gaps;
mod group;
mod key;
mod layer;
mod leadership;
mod log;
mod machine;
mod network;
mod options;
mod proposer;
mod pulse;
mod records;
mod recovery;
mod replica;
mod secession;
mod snapshot;
mod standing;
mod state;
mod store;
mod values;

pub use cut::Cut;
pub use disk_budget::DiskBudget;
pub use error::{Deposed, StorageError};
pub use folder::{DataFolder, FORMAT_LEVEL, Seat};
pub use layer::Change;
pub use leadership::{Commit, Leadership};
pub use network::{Frames, Network, Traffic};
pub use options::Options;
pub use replica::Replica;
pub use standing::Standing;
