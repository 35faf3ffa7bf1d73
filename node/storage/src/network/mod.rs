//! The Raft protocol between replicas. The server transports it, as streams of opaque frames.

mod calls;
mod serve;
mod wire;

use std::io;

use bytes::Bytes;
use futures::stream::BoxStream;

pub(crate) use self::calls::Peers;
pub(crate) use self::serve::serve;
use crate::ReplicaId;

/// An error ends the stream.
pub type Frames = BoxStream<'static, io::Result<Bytes>>;

/// The two kinds must not share a connection, or a large entry would delay heartbeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    Control,
    Bulk,
}

pub trait Network: Send + Sync + 'static {
    /// Sends `requests` to [`Replica::serve`](crate::Replica::serve) of the replica `to`, and
    /// returns its responses. It must fail when the other side stops answering, because Raft waits
    /// for a heartbeat's response without a limit.
    fn exchange(
        &self,
        to: ReplicaId,
        traffic: Traffic,
        requests: BoxStream<'static, Bytes>,
    ) -> Frames;
}
