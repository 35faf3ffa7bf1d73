//! What a leader does now and then: it follows the cluster's format level, keeps tracking within
//! its disk, and raises alerts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fermata_engine::Engine;
use fermata_storage::FORMAT_LEVEL;
use futures::future::try_join_all;
use tokio::time::sleep;

use crate::backup::Recorded;
use crate::cluster::Leader;
use crate::config::show;
use crate::peer::ListTroubles;
use crate::refusal::Refusal;

const BUDGET_INTERVAL: Duration = Duration::from_secs(1);
/// While the disks are short, tracking gives up a quarter of what it has this often.
const SHRINK_INTERVAL: Duration = Duration::from_secs(60);
const ALERT_INTERVALS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(5);

pub(super) fn start(leader: &Arc<Leader>) {
    leader.spawn(follow_format_level(leader.clone()));
    leader.spawn(keep_budget(leader.clone()));
    if leader.partition == 0 {
        leader.spawn(raise_alerts(leader.clone()));
        leader.spawn(Recorded::load(leader.clone()));
    }
}

async fn follow_format_level(leader: Arc<Leader>) {
    let mut level = 0;
    while level < FORMAT_LEVEL {
        let newest = leader.cluster.membership().map_or(0, |it| it.format_level);
        if newest > std::mem::replace(&mut level, newest) {
            leader.tell(move |engine| engine.set_format_level(newest));
        }
        leader.cluster.next_view().await;
    }
}

/// Tracking may take half as much as the disks have to spare. That leaves room for the merge that
/// frees what it has dropped, and it shrinks to nothing before a disk is too full for new messages.
async fn keep_budget(leader: Arc<Leader>) {
    let (mut told, mut frozen_at, mut short_since) = (None, None, None);
    loop {
        let view = leader.cluster.view();
        let holders = view
            .reports
            .values()
            .filter(|it| it.replicas.iter().any(|it| it.partition == leader.partition));
        let mut shares = Vec::from_iter(
            holders.filter_map(|it| Some(it.spare_disk? / 2 / it.replicas.len() as u64)),
        );
        shares.sort_unstable();
        let share = |index| shares.get(index).copied().unwrap_or(u64::MAX);
        let (least, of_majority) = (share(0), share(shares.len().saturating_sub(1) / 2));
        // Whatever else has filled a disk must not cost the cluster its trails, so tracking at first
        // only stops growing. It shrinks if the shortage lasts, and is that of most members.
        frozen_at = frozen_at.filter(|bytes| *bytes > least);
        if frozen_at.is_none() && told.is_none_or(|it| least < it) {
            let bytes = leader.control(|engine| engine.tracking_status().bytes).await;
            frozen_at = bytes.ok().filter(|bytes| *bytes > least);
        }
        let is_short = frozen_at.is_some_and(|it| it > of_majority);
        short_since = is_short.then(|| short_since.unwrap_or_else(Instant::now));
        if short_since.take_if(|it| it.elapsed() >= SHRINK_INTERVAL).is_some() {
            frozen_at = frozen_at.map(|it| (it / 4 * 3).max(of_majority));
        }
        let limit = leader
            .cluster
            .config
            .limits
            .max_tracked
            .map_or(u64::MAX, |it| it.0 / view.partitions.len() as u64);
        let budget = frozen_at.unwrap_or(least).min(limit);
        if told.replace(budget) != Some(budget) {
            leader.tell(move |engine| engine.set_tracking_budget(budget));
        }
        sleep(BUDGET_INTERVAL).await;
    }
}

async fn raise_alerts(leader: Arc<Leader>) {
    let delay = leader.cluster.config.limits.alert_delay.unsigned_abs();
    loop {
        sleep((delay / 4).clamp(*ALERT_INTERVALS.start(), *ALERT_INTERVALS.end())).await;
        let is_wanted = leader.catalog.borrow().wants_alerts();
        if is_wanted {
            // While a partition cannot be asked, its troubles must not be taken to be over.
            review(&leader).await.ok();
        }
    }
}

async fn review(leader: &Leader) -> Result<(), Refusal> {
    let (cluster, partitions) = (&leader.cluster, leader.cluster.partitions().await?);
    let mut troubles =
        try_join_all((0..partitions).map(|it| cluster.call(it, ListTroubles {}))).await?;
    // A new leader must not take the trouble to be over while its view lags behind.
    if leader.state::<Recorded>().0.lock().as_ref() != Some(&cluster.view().backup) {
        return Ok(());
    }
    let backup = cluster.backup_status();
    if !backup.failure.is_empty() {
        let last = match cluster.backup_age() {
            Some(age) => format!("the last good backup is {} old", show(age)),
            None => "there is no good backup".into(),
        };
        troubles.push(Engine::cluster_trouble("backup", format!("{} ({last})", backup.failure)));
    }
    leader.command(move |engine| engine.review_alerts(troubles)).await.map(drop)
}
