//! Carries a partition's signals to the others.

use std::sync::Arc;
use std::time::Duration;

use fermata_engine::{Fence, Rejection, Shipment};

use super::Leader;
use crate::peer::Ship;
use crate::refusal::Refusal;

/// After the cluster has refused a shipment, as it does while its partition has no quorum.
const RETRY: Duration = Duration::from_millis(100);

/// How far another partition has got with this one's signals.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    cursor: u64,
    is_cut_off: bool,
}

impl Leader {
    pub(super) async fn ship(self: Arc<Self>, Shipment { to, signals }: Shipment) {
        let cursor = loop {
            if let Ok(cursor) = self.cluster.call(to, Ship { signals: signals.clone() }).await {
                break cursor;
            }
            let cut_off = |all: &mut Vec<Progress>| {
                !std::mem::replace(&mut all[to as usize].is_cut_off, true)
            };
            if self.shipped.send_if_modified(cut_off) {
                drop(self.control(move |engine| engine.cut_off(to)));
            }
            tokio::time::sleep(RETRY).await;
        };
        drop(self.control(move |engine| engine.confirm(to, cursor)));
        self.shipped.send_modify(|all| all[to as usize] = Progress { cursor, is_cut_off: false });
    }

    /// Waits until other partitions have committed some signals, unless one of them is lost.
    pub(crate) async fn pass(&self, fence: &Fence) -> Result<(), Refusal> {
        if fence.is_empty() {
            return Ok(());
        }
        let verdict = |all: &[Progress]| {
            let is_owed = |partition: &u32| {
                !fence.is_passed(|other| {
                    if other == *partition { all[other as usize].cursor } else { u64::MAX }
                })
            };
            let mut owed = (0..all.len() as u32).filter(is_owed).peekable();
            if owed.peek().is_none() {
                return Some(Ok(()));
            }
            owed.find(|it| all[*it as usize].is_cut_off)
                .map(|lost| Err(Rejection::CutOff(lost).into()))
        };
        let mut shipped = self.shipped.subscribe();
        loop {
            if let Some(verdict) = verdict(&shipped.borrow_and_update()) {
                return verdict;
            }
            tokio::select! {
                _ = shipped.changed() => {}
                () = self.leadership.ended() => return Err(Refusal::interrupted()),
            }
        }
    }
}
