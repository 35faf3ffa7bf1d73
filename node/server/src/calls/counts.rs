//! How much work applications have, now and lately, and its sum over the partitions.

use std::sync::Arc;

use fermata_engine::{Count, Counts, Engine, SAMPLE_MILLIS, SAMPLES};
use fermata_proto::v1;

use super::Call;
use crate::cluster::Leader;
use crate::peer;
use crate::refusal::Refusal;

pub(super) fn counts(counts: &Counts) -> v1::Counts {
    v1::Counts {
        instances_running: counts[Count::InstancesRunning],
        instances_waiting: counts[Count::InstancesWaiting],
        instances_suspended: counts[Count::InstancesSuspended],
        messages_held: counts[Count::MessagesHeld],
        messages_queued: counts[Count::MessagesQueued],
        messages_suspended: counts[Count::MessagesSuspended],
        instances_completed: counts[Count::InstancesCompleted],
        instances_terminated: counts[Count::InstancesTerminated],
        messages_received: counts[Count::MessagesReceived],
        messages_delivered: counts[Count::MessagesDelivered],
    }
}

fn add(all: &mut Option<v1::Counts>, more: Option<v1::Counts>) {
    let (all, more) = (all.get_or_insert_default(), more.unwrap_or_default());
    all.instances_running += more.instances_running;
    all.instances_waiting += more.instances_waiting;
    all.instances_suspended += more.instances_suspended;
    all.instances_completed += more.instances_completed;
    all.instances_terminated += more.instances_terminated;
    all.messages_held += more.messages_held;
    all.messages_queued += more.messages_queued;
    all.messages_suspended += more.messages_suspended;
    all.messages_received += more.messages_received;
    all.messages_delivered += more.messages_delivered;
}

/// The applications of the first list, with the work that they have in all of them.
pub(crate) fn add_up(lists: Vec<v1::ListApplicationsResponse>) -> Vec<v1::Application> {
    let mut lists = lists.into_iter().map(|list| list.applications);
    let mut wholes = lists.next().unwrap_or_default();
    for part in lists.flatten() {
        let Some(whole) = wholes.iter_mut().find(|whole| whole.name == part.name) else { continue };
        add(&mut whole.counts, part.counts);
        for (all, more) in [
            (&mut whole.live_instances, part.live_instances),
            (&mut whole.held_messages, part.held_messages),
        ] {
            more.into_iter().for_each(|(name, count)| *all.entry(name).or_default() += count);
        }
        for (all, more) in whole.ports.iter_mut().zip(part.ports).filter(|(a, b)| a.name == b.name)
        {
            all.queued += more.queued;
            all.in_flight += more.in_flight;
            all.suspended += more.suspended;
            if all.waiting_until.is_none() {
                (all.waiting_for, all.waiting_until) = (more.waiting_for, more.waiting_until);
            }
            all.blocked_by.extend(more.blocked_by);
            let own = (all.failing, std::mem::take(&mut all.last_failure));
            (all.failing, all.last_failure) = own.max((more.failing, more.last_failure));
        }
    }
    wholes
}

impl Call for peer::Activity {
    type Answer = v1::GetActivityResponse;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let samples = move |engine: &mut Engine| {
            let names = engine.catalog().applications().map(|it| &*it.application.name);
            let is_wanted = |name: &&str| {
                self.applications.is_empty() || self.applications.iter().any(|it| it == name)
            };
            let names: Vec<_> = names.filter(is_wanted).collect();
            let sample = |interval: i64| {
                let seconds = (interval + 1) * SAMPLE_MILLIS / 1_000;
                let mut sum = Some(v1::Counts::default());
                for name in &names {
                    add(&mut sum, Some(counts(&engine.counts_at(name, interval))));
                }
                v1::Sample { at: Some(prost_types::Timestamp { seconds, nanos: 0 }), counts: sum }
            };
            let first = engine.first_interval().max(self.until - SAMPLES as i64);
            Ok((first..=self.until).map(sample).collect())
        };
        Ok(v1::GetActivityResponse { samples: leader.command(samples).await? })
    }
}

pub(crate) fn add_up_samples(parts: Vec<v1::GetActivityResponse>) -> v1::GetActivityResponse {
    let sum = parts.into_iter().reduce(|mut whole, part| {
        // They end together, and only what every partition knows is kept.
        whole.samples.drain(..whole.samples.len().saturating_sub(part.samples.len()));
        for (all, more) in whole.samples.iter_mut().rev().zip(part.samples.into_iter().rev()) {
            add(&mut all.counts, more.counts);
        }
        whole
    });
    sum.unwrap_or_default()
}
