//! How the backups stand. The first partition keeps that beside the engine's rows, so no backup
//! holds it, and its leader tells the other nodes in its report.

use std::sync::Arc;

use fermata_proto::v1::BackupStatus;
use fermata_storage::Change;
use jiff::Timestamp;
use parking_lot::Mutex;
use prost::Message;

use crate::cluster::{Call, Leader};
use crate::peer::instant;
use crate::refusal::Refusal;

const KEY: &[u8] = b"\0backup";

/// What the first partition's leader has last read or written.
#[derive(Default)]
pub(crate) struct Recorded(pub(crate) Mutex<Option<BackupStatus>>);

impl Recorded {
    /// Reads what an earlier leader has stored.
    pub(crate) async fn load(leader: Arc<Leader>) {
        update(&leader, |stored| stored).await.ok();
    }
}

/// Records a good backup or a failure.
impl Call for BackupStatus {
    type Answer = ();

    async fn run(self, leader: &Arc<Leader>) -> Result<(), Refusal> {
        let now = leader.cluster.clock.now();
        update(leader, move |stored| merged(stored, self, now)).await
    }
}

async fn update(
    leader: &Leader,
    change: impl FnOnce(BackupStatus) -> BackupStatus + Send + 'static,
) -> Result<(), Refusal> {
    let rows = leader.leadership.clone();
    let update = move |_: &mut _| {
        let stored = rows.get(KEY).map_err(|_| Refusal::interrupted())?.unwrap_or_default();
        let before = BackupStatus::decode(stored).unwrap_or_default();
        let after = change(before.clone());
        if after != before {
            rows.write([(KEY, Change::Put(after.encode_to_vec().into()))]);
        }
        Ok::<_, Refusal>(after)
    };
    let status = leader.control(update).await??;
    *leader.state::<Recorded>().0.lock() = Some(status);
    leader.cluster.wake();
    Ok(())
}

fn merged(before: BackupStatus, news: BackupStatus, now: Timestamp) -> BackupStatus {
    if news.taken_at.is_some() {
        // A backup by hand makes up for an overdue one, which ends the alert of a schedule that is
        // turned off.
        let is_ahead = |time: &_| instant(*time).is_some_and(|it| it > now);
        let expected_by = news.expected_by.or(before.expected_by.filter(is_ahead));
        BackupStatus { expected_by, ..news }
    } else {
        BackupStatus { failure: news.failure, ..before }
    }
}
