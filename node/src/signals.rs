//! SIGTERM and SIGINT. The first asks for a clean stop, and the second ends the process.

use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

/// Whether the process has been asked to stop.
pub(crate) struct Stop(watch::Receiver<bool>);

impl Stop {
    /// Takes over both signals for the rest of the process's life.
    pub(crate) fn on_signal() -> io::Result<Self> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let (requested, stop) = watch::channel(false);
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    _ = terminate.recv() => {}
                    _ = interrupt.recv() => {}
                }
                if requested.send_replace(true) {
                    // All that was acknowledged is on disk, so this is no failure.
                    tracing::warn!("stopping at once");
                    std::process::exit(0);
                }
            }
        });
        Ok(Self(stop))
    }

    pub(crate) async fn requested(&mut self) {
        // The sender is dropped only when the runtime shuts down, which also means stop.
        let _ = self.0.wait_for(|requested| *requested).await;
    }
}
