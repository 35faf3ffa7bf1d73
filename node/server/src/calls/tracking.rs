use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use fermata_engine::{Among, Engine, Erasure, HopView, TrackQuery, TrackedView};
use fermata_proto::v1;

use super::pages::{pack, paging};
use super::{Call, given, period, timestamp, undelivered};
use crate::cluster::Leader;
use crate::peer;
use crate::refusal::Refusal;

pub(super) fn among(asked: v1::TrackedAmong) -> Among {
    match asked {
        v1::TrackedAmong::Unspecified => Among::All,
        v1::TrackedAmong::Delivered => Among::Delivered,
        v1::TrackedAmong::Received => Among::Received,
    }
}

impl Call for peer::Track {
    type Answer = peer::TrackedPage;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let request = self.request.unwrap_or_default();
        let paging = paging(request.page_size, &request.page_token, true)?;
        let query = TrackQuery {
            among: among(request.among()),
            value: given(request.value.trim().into()),
            application: given(request.application),
            port: given(request.port),
            period: period(request.since, request.until)?,
            visible: self.applications,
        };
        let track = move |it: &mut Engine| Ok((it.track(&query, &paging)?, it.tracking_status()));
        let ((page, incomplete), status) = leader.command(track).await?;
        let dropped_until = status.dropped_until.and_then(timestamp);
        let rest = v1::TrackResponse { incomplete, dropped_until, ..Default::default() };
        Ok(peer::TrackedPage { page: Some(pack(page, tracked)), rest: Some(rest) })
    }
}

fn tracked(view: TrackedView) -> v1::Tracked {
    v1::Tracked {
        id: view.id,
        application: view.application,
        r#type: view.type_name,
        place: view.place,
        state: view.state,
        at: timestamp(view.at),
        detail: view.detail,
        owner: view.owner,
        port: view.port,
        undelivered: undelivered(view.sent),
    }
}

impl Call for v1::GetTrailRequest {
    type Answer = v1::GetTrailResponse;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let (hops, truncated) =
            leader.command(move |it| it.trail(&self.id, self.with_related)).await?;
        Ok(v1::GetTrailResponse { hops: hops.into_iter().map(hop).collect(), truncated })
    }
}

fn hop(view: HopView) -> v1::Hop {
    let attachments = view.attachments.into_iter().map(|it| v1::Attachment {
        name: it.name.into(),
        size: it.size,
        reference: it.reference.unwrap_or_default(),
    });
    v1::Hop {
        at: timestamp(view.at),
        kind: view.kind,
        application: view.application,
        detail: view.detail,
        subject: view.subject,
        r#type: view.type_name,
        port: view.port,
        related: view.related,
        relation: view.relation,
        sender: view.sender,
        address: view.address,
        status: view.status,
        attachments: attachments.collect(),
    }
}

impl Call for v1::GetTrackingStatusRequest {
    type Answer = v1::GetTrackingStatusResponse;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let status = leader.command(|engine| Ok(engine.tracking_status())).await?;
        let dropped_until = status.dropped_until.and_then(timestamp);
        Ok(v1::GetTrackingStatusResponse {
            bytes: status.bytes,
            budget: status.budget,
            dropped_until,
        })
    }
}

pub(crate) fn id_bits(id: &Bytes) -> u128 {
    id.first_chunk().map_or(0, |it| u128::from_be_bytes(*it))
}

fn id_bytes(bits: u128) -> Bytes {
    bits.to_be_bytes().to_vec().into()
}

impl Call for peer::Erase {
    type Answer = peer::Erased;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let erasure = Erasure {
            value: self.value,
            ids: self.ids.iter().map(id_bits).collect(),
            containers: self.containers.iter().map(id_bits).collect(),
            applications: self.applications,
            from: (id_bits(&self.segment), self.block),
            is_dry_run: self.is_dry_run,
        };
        let erased = leader.command(move |engine| engine.erase(&erasure)).await?;
        let ids = |all: BTreeSet<u128>| all.into_iter().map(id_bytes).collect();
        Ok(peer::Erased {
            messages: ids(erased.messages),
            instances: ids(erased.instances),
            containers: ids(erased.containers),
            shared: ids(erased.shared),
            in_hand: erased.in_hand.into_iter().collect(),
            segment: erased.next.map(|it| id_bytes(it.0)),
            block: erased.next.map_or(0, |it| it.1),
        })
    }
}
