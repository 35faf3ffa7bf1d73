//! A running openraft node: its state machine, its status and its timers.

pub(crate) mod heartbeats;
pub(crate) mod machine;
pub(crate) mod status;

use self::machine::Machine;
use crate::consensus::Types;

pub(crate) type Raft = openraft::Raft<Types, Machine>;
