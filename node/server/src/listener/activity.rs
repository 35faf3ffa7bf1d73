//! Whether a connection is in use.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, sleep_until};

/// How many requests a connection has in flight, and when it last had any.
pub(super) struct Activity(Mutex<(usize, Instant)>);

impl Activity {
    pub(super) fn new() -> Self {
        Self(Mutex::new((0, Instant::now())))
    }

    pub(super) fn touch(&self) {
        self.0.lock().1 = Instant::now();
    }

    pub(super) async fn idle_for(&self, time: Duration) {
        loop {
            let (now, (requests, since)) = (Instant::now(), *self.0.lock());
            let due = if requests > 0 { now } else { since } + time;
            if due <= now {
                return;
            }
            sleep_until(due).await;
        }
    }
}

pub(super) struct Busy(Arc<Activity>);

impl Busy {
    pub(super) fn begin(activity: Arc<Activity>) -> Self {
        activity.0.lock().0 += 1;
        Self(activity)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let (requests, since) = &mut *self.0.0.lock();
        (*requests, *since) = (*requests - 1, Instant::now());
    }
}

/// hyper lets go of a response once it has buffered it, which can be long before a slow caller has
/// read it. So a write that had to wait counts as use too. One that had not may be a mere ping.
pub(super) struct Draining<S> {
    stream: S,
    activity: Arc<Activity>,
    was_blocked: bool,
}

impl<S> Draining<S> {
    pub(super) fn new(stream: S, activity: Arc<Activity>) -> Self {
        Self { stream, activity, was_blocked: false }
    }

    fn note<T>(&mut self, written: Poll<T>) -> Poll<T> {
        if std::mem::replace(&mut self.was_blocked, written.is_pending()) && written.is_ready() {
            self.activity.touch();
        }
        written
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Draining<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, into)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Draining<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.note(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
