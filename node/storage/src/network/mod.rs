//! What replicas say to each other. The host carries it, as streams of opaque frames.

mod calls;
mod serve;
mod wire;

use std::io;

use bytes::Bytes;
use futures::stream::BoxStream;

pub(crate) use self::calls::Peers;
pub(crate) use self::serve::serve;
use crate::Seat;

/// An error ends the stream.
pub type Frames = BoxStream<'static, io::Result<Bytes>>;

/// The two must not share a connection, or a large entry would delay heartbeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    Control,
    Bulk,
}

pub trait Network: Send + Sync + 'static {
    /// Gives `requests` to [`Replica::serve`](crate::Replica::serve) of the replica in a seat, and
    /// returns what that does. It fails by itself when the other side has gone silent.
    fn exchange(&self, to: Seat, traffic: Traffic, requests: BoxStream<'static, Bytes>) -> Frames;
}
