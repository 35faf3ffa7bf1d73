//! Follows how far the other partitions have got with this one's signals.

use fermata_engine::{Fence, Rejection};

use super::PartitionHandle;
use crate::refusal::Refusal;

/// How far another partition has got with this one's signals.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    cursor: u64,
    is_cut_off: bool,
}

impl PartitionHandle {
    /// A partition has committed all signals up to `cursor`.
    pub(crate) fn confirm(&self, to: u32, cursor: u64) {
        drop(self.control(move |engine| engine.confirm(to, cursor)));
        self.shipped.send_modify(|all| all[to as usize] = Progress { cursor, is_cut_off: false });
    }

    /// A partition cannot be reached.
    pub(crate) fn cut_off(&self, to: u32) {
        let mark =
            |all: &mut Vec<Progress>| !std::mem::replace(&mut all[to as usize].is_cut_off, true);
        if self.shipped.send_if_modified(mark) {
            drop(self.control(move |engine| engine.cut_off(to)));
        }
    }

    /// Waits until the other partitions have committed every signal so far. It works during a hold.
    pub(crate) async fn await_signals(&self) -> Result<(), Refusal> {
        self.pass(&self.control(|engine| engine.fence()).await?).await
    }

    /// Waits until other partitions have committed the signals up to `fence`. Fails if one of
    /// them cannot be reached.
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
