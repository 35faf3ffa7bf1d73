//! What `track` says is kept of messages, and for how long.

use jiff::SignedDuration;

/// Of an application, a type or a port. What it leaves out is inherited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Track {
    /// Zero tracks nothing.
    pub keep: Option<SignedDuration>,
    pub bodies: Option<bool>,
}

impl super::Application {
    /// Each `track` that it, its types and its ports have.
    pub fn tracks(&self) -> impl Iterator<Item = Track> {
        let types = self.types.values().map(|it| it.track);
        let receiving = self.receive_ports.values().map(|it| it.track);
        let sending = self.send_ports.values().map(|it| it.track);
        let all = types.chain(receiving).chain(sending).chain([self.track]);
        all.filter(|it| *it != Track::default())
    }
}
