use std::collections::{BTreeSet, HashSet};

use bytes::Bytes;
use fermata_engine::InstanceId;
use fermata_proto::v1;
use fermata_proto::v1::tracking_service_server::TrackingService;
use tonic::Request;

use super::{Answer, answer, open};
use crate::api::Api;
use crate::calls::{given, id_bits, merge_pages};
use crate::peer;
use crate::refusal::Refusal;

const IDS_PER_STEP: usize = 1_000;
const LEFT_SHOWN_MAX: usize = 100;

fn latest(
    times: impl Iterator<Item = Option<prost_types::Timestamp>>,
) -> Option<prost_types::Timestamp> {
    times.flatten().max_by_key(|it| (it.seconds, it.nanos))
}

/// What an erasure has come across.
#[derive(Default)]
struct Findings {
    messages: BTreeSet<Bytes>,
    instances: BTreeSet<Bytes>,
    containers: BTreeSet<Bytes>,
    shared: BTreeSet<Bytes>,
    in_hand: BTreeSet<String>,
}

impl Api {
    /// Runs a round in every partition. Returns the ids that are new.
    async fn erase_round(
        &self,
        round: peer::Erase,
        found: &mut Findings,
    ) -> Result<Vec<Bytes>, Refusal> {
        let mut new = Vec::new();
        for partition in 0..self.cluster.partitions().await? {
            let mut next = Some(round.clone());
            while let Some(step) = next {
                let erased = self.call(|_| partition, step).await?;
                new.extend(
                    erased.messages.into_iter().filter(|it| found.messages.insert(it.clone())),
                );
                new.extend(
                    erased.instances.into_iter().filter(|it| found.instances.insert(it.clone())),
                );
                found.containers.extend(erased.containers);
                found.shared.extend(erased.shared);
                found.in_hand.extend(erased.in_hand);
                next = erased.segment.map(|segment| peer::Erase {
                    segment,
                    block: erased.block,
                    ..round.clone()
                });
            }
        }
        Ok(new)
    }

    /// Follows a value to all that was made from it, and changes nothing.
    async fn find_erasable(
        &self,
        value: String,
        applications: &[String],
    ) -> Result<Findings, Refusal> {
        let look = peer::Erase {
            applications: applications.into(),
            is_dry_run: true,
            ..Default::default()
        };
        let mut found = Findings::default();
        let mut unfollowed = self
            .erase_round(peer::Erase { value: Some(value), ..look.clone() }, &mut found)
            .await?;
        while !unfollowed.is_empty() {
            let ids = unfollowed.split_off(unfollowed.len().saturating_sub(IDS_PER_STEP));
            unfollowed
                .extend(self.erase_round(peer::Erase { ids, ..look.clone() }, &mut found).await?);
        }
        found.containers.retain(|it| !found.messages.contains(it));
        Ok(found)
    }
}

#[tonic::async_trait]
impl TrackingService for Api {
    async fn track(&self, request: Request<v1::TrackRequest>) -> Answer<v1::TrackResponse> {
        let (caller, request) = open(request);
        caller.expect_filter(&request.application)?;
        let (size, applications) = (request.page_size, caller.applications());
        let parts = self.call_all(peer::Track { request: Some(request), applications }).await?;
        let (pages, rests): (Vec<_>, Vec<_>) = parts
            .into_iter()
            .map(|it| (it.page.unwrap_or_default(), it.rest.unwrap_or_default()))
            .unzip();
        let ((mut items, next_page_token), mut seen) =
            (merge_pages::<v1::Tracked>(pages, size)?, HashSet::new());
        items.retain(|it| seen.insert((it.id.clone(), it.place.clone())));
        items.iter_mut().for_each(|it| caller.redact(&mut it.detail));
        self.find_undelivered(
            &caller,
            items.iter_mut().map(|it| (&*it.id, &mut it.undelivered)).collect(),
        )
        .await?;
        answer(v1::TrackResponse {
            items,
            next_page_token,
            incomplete: rests.iter().any(|it| it.incomplete),
            dropped_until: latest(rests.iter().map(|it| it.dropped_until)),
        })
    }

    async fn erase(&self, request: Request<v1::EraseRequest>) -> Answer<v1::EraseResponse> {
        let (caller, v1::EraseRequest { value, application, dry_run }) = open(request);
        caller.expect_filter(&application)?;
        let value = given(value.trim().into())
            .ok_or_else(|| Refusal::bad_request("give the value to erase"))?;
        let applications = given(application).map_or_else(|| caller.applications(), |it| vec![it]);
        let found = self.find_erasable(value, &applications).await?;
        // With part of it gone, the value would no longer lead to the rest.
        if !found.in_hand.is_empty() {
            let left = found.in_hand.into_iter().take(LEFT_SHOWN_MAX).collect();
            return answer(v1::EraseResponse { left, ..Default::default() });
        }
        let (messages, instances) = (found.messages.len() as u64, found.instances.len() as u64);
        if !dry_run {
            // The value is what must not be kept, so the audit has only the counts.
            let subject = format!("messages: {messages}, instances: {instances}");
            let application =
                if let [only] = &applications[..] { only.clone() } else { String::new() };
            self.call(
                |_| 0,
                caller.sign(peer::Note { action: "erase".into(), subject, application }),
            )
            .await?;
            // The newest goes first. What was made from a message is newer than that, so after an
            // interruption the value still leads to all that is left.
            let (round, unused) =
                (peer::Erase { applications, ..Default::default() }, &mut Findings::default());
            for some in Vec::from_iter(found.containers.iter().cloned()).chunks(IDS_PER_STEP) {
                self.erase_round(peer::Erase { containers: some.into(), ..round.clone() }, unused)
                    .await?;
            }
            for some in Vec::from_iter(found.messages.union(&found.instances).cloned())
                .rchunks(IDS_PER_STEP)
            {
                self.erase_round(peer::Erase { ids: some.into(), ..round.clone() }, unused).await?;
            }
        }
        let shared = found.shared.difference(&found.instances);
        let shared = shared
            .map(|it| format!("{} has taken other messages too", InstanceId::from(id_bits(it))));
        let left = shared.take(LEFT_SHOWN_MAX).collect();
        answer(v1::EraseResponse {
            messages,
            instances,
            containers: found.containers.len() as u64,
            left,
        })
    }

    async fn get_tracking_status(
        &self,
        request: Request<v1::GetTrackingStatusRequest>,
    ) -> Answer<v1::GetTrackingStatusResponse> {
        let parts = self.call_all(request.into_inner()).await?;
        answer(v1::GetTrackingStatusResponse {
            bytes: parts.iter().map(|it| it.bytes).sum(),
            budget: parts.iter().map(|it| it.budget).fold(0, u64::saturating_add),
            dropped_until: latest(parts.iter().map(|it| it.dropped_until)),
        })
    }
}
