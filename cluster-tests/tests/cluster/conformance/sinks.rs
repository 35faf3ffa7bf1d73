//! The scenarios of a send transport. Each message must arrive, as often as its guarantee allows.

use std::collections::BTreeSet;

use serde_json::json;

use super::rig::{APPLICATION, Fault, PORT, Rig};
use crate::{publish, publish_each};

/// The system that a send port delivers to. It refuses, for good, a message whose `n` is no number.
pub(super) trait SinkPartner: Sized {
    /// Otherwise a message may arrive again, with the same idempotency key.
    const IS_EXACTLY_ONCE: bool;
    /// Its transport commits a mark in the middle of an attempt.
    const STAGES: bool;
    /// For one attempt. It must be short if the partner is silent while it is away.
    const TIMEOUT: &str = "30s";

    async fn start(rig: &Rig) -> Self;
    /// Of the port, as they are written between braces.
    fn options(&self) -> String;
    /// The number of each message that it has taken, and its idempotency key if it gets one.
    fn received(&self) -> Vec<(u64, String)>;
    async fn set_away(&mut self, is_away: bool);

    /// A server keeps a frozen node's locks or messages for a minute or more. This ends the wait.
    fn give_up_on_frozen_node(&self) {}
}

async fn start<P: SinkPartner>(fault: Option<Fault>) -> (Rig, P) {
    let rig = Rig::start(fault).await;
    let partner = P::start(&rig).await;
    let shared = format!(
        "filter: 'true', timeout: {}, retry: {{ count: 10000, interval: 50ms }}",
        P::TIMEOUT
    );
    rig.deploy(&format!("{}, {shared}", partner.options()), "in: { receive: api }");
    (rig, partner)
}

async fn assert_received<P: SinkPartner>(rig: &Rig, partner: &P, count: u64) {
    rig.until_port("the queue to empty", |it| it.queued == 0).await;
    let mut received = partner.received();
    received.sort();
    if !P::IS_EXACTLY_ONCE {
        received.dedup();
    }
    assert_eq!(Vec::from_iter(received.iter().map(|it| it.0)), Vec::from_iter(0..count));
}

pub(super) async fn fault_at_each_point<P: SinkPartner>(fault: Fault) {
    let (mut rig, partner) = start::<P>(Some(fault)).await;
    let (client, mut count) = (rig.client(), 0);
    for point in
        ["dispatched", "staged", "sent"].into_iter().filter(|it| *it != "staged" || P::STAGES)
    {
        // They are let out together, so that the fault meets a batch.
        client.stop_port(APPLICATION, PORT).await.unwrap();
        publish_each(&client, "n", count..count + 5).await;
        count += 5;
        rig.arm(point);
        // The node may reach the point before it has answered.
        let starter = client.clone();
        let started = tokio::spawn(async move { starter.start_port(APPLICATION, PORT).await });
        let distinct = || BTreeSet::from_iter(partner.received().into_iter().map(|it| it.0)).len();
        rig.strike(fault, || partner.give_up_on_frozen_node(), || distinct() as u64 >= count).await;
        started.await.unwrap().unwrap();
        assert_received(&rig, &partner, count).await;
    }
    assert_eq!(rig.suspended(), 0);
}

pub(super) async fn partner_away<P: SinkPartner>() {
    let (rig, mut partner) = start::<P>(None).await;
    partner.set_away(true).await;
    publish_each(&rig.client(), "n", 0..5).await;
    rig.until_port("the port to show its failure", |it| it.failing).await;
    partner.set_away(false).await;
    assert_received(&rig, &partner, 5).await;
    rig.until_port("the failure to clear", |it| !it.failing && it.suspended == 0).await;
}

pub(super) async fn bad_item<P: SinkPartner>() {
    let (rig, partner) = start::<P>(None).await;
    let client = rig.client();
    client.stop_port(APPLICATION, PORT).await.unwrap();
    publish_each(&client, "n", 0..3).await;
    publish(&client, json!({ "n": "bad" })).await;
    publish_each(&client, "n", 3..6).await;
    client.start_port(APPLICATION, PORT).await.unwrap();
    assert_received(&rig, &partner, 6).await;
    assert_eq!(rig.suspended(), 1);
}

pub(super) async fn stopped_port<P: SinkPartner>() {
    let (rig, partner) = start::<P>(None).await;
    let client = rig.client();
    client.stop_port(APPLICATION, PORT).await.unwrap();
    publish_each(&client, "n", 0..3).await;
    rig.until_port("the messages to wait", |it| (it.queued, it.in_flight) == (3, 0)).await;
    assert_eq!(partner.received(), []);
    client.start_port(APPLICATION, PORT).await.unwrap();
    assert_received(&rig, &partner, 3).await;
}
