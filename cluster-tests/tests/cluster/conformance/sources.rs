//! The scenarios of a receive transport. Each item must be published exactly once.

use std::ops::Range;

use cluster_tests::eventually;
use serde_json::json;

use super::rig::{APPLICATION, Fault, PORT, Rig};
use crate::until_idle;

/// The system that a receive port takes its items from.
pub(super) trait SourcePartner: Sized {
    async fn start(rig: &Rig) -> Self;
    /// Of the port, as they are written between braces.
    fn options(&self) -> String;
    async fn offer(&mut self, bodies: &[String]);
    /// How many items the port has not acknowledged.
    async fn waiting(&self) -> usize;
    async fn set_away(&mut self, is_away: bool);

    /// A server keeps a frozen node's locks or messages for a minute or more. This ends the wait.
    fn give_up_on_frozen_node(&self) {}
}

async fn start<P: SourcePartner>(fault: Option<Fault>) -> (Rig, P) {
    let rig = Rig::start(fault).await;
    let partner = P::start(&rig).await;
    rig.deploy(&partner.options(), "out: { send: file, folder: published, filter: 'true' }");
    (rig, partner)
}

async fn offer(partner: &mut impl SourcePartner, numbers: Range<u64>) {
    partner.offer(&Vec::from_iter(numbers.map(|n| json!({ "n": n }).to_string()))).await;
}

fn published(rig: &Rig) -> Vec<u64> {
    super::fixtures::numbers_in(&rig.site().path("files/published"))
}

async fn assert_published(rig: &Rig, partner: &impl SourcePartner, count: u64) {
    eventually("the port to acknowledge", async || (partner.waiting().await == 0).then_some(()))
        .await;
    until_idle(&rig.client()).await;
    assert_eq!(published(rig), Vec::from_iter(0..count));
}

pub(super) async fn fault_at_each_point<P: SourcePartner>(fault: Fault) {
    let (mut rig, mut partner) = start::<P>(Some(fault)).await;
    let (folder, mut count) = (rig.site().path("files/published"), 0);
    for point in ["fetched", "committed", "acknowledged"] {
        rig.arm(point);
        offer(&mut partner, count..count + 5).await;
        count += 5;
        rig.strike(
            fault,
            || partner.give_up_on_frozen_node(),
            || super::fixtures::numbers_in(&folder).len() as u64 >= count,
        )
        .await;
        assert_published(&rig, &partner, count).await;
    }
    assert_eq!(rig.suspended(), 0);
}

pub(super) async fn partner_away<P: SourcePartner>() {
    let (rig, mut partner) = start::<P>(None).await;
    offer(&mut partner, 0..3).await;
    assert_published(&rig, &partner, 3).await;
    partner.set_away(true).await;
    rig.until_port("the port to show its failure", |it| it.failing).await;
    partner.set_away(false).await;
    offer(&mut partner, 3..6).await;
    rig.until_port("the failure to clear", |it| !it.failing).await;
    assert_published(&rig, &partner, 6).await;
}

pub(super) async fn bad_item<P: SourcePartner>() {
    let (rig, mut partner) = start::<P>(None).await;
    offer(&mut partner, 0..3).await;
    partner.offer(&["{ not JSON".into()]).await;
    offer(&mut partner, 3..6).await;
    assert_published(&rig, &partner, 6).await;
    assert_eq!(rig.suspended(), 1);
}

pub(super) async fn stopped_port<P: SourcePartner>() {
    let (rig, mut partner) = start::<P>(None).await;
    rig.client().stop_port(APPLICATION, PORT).await.unwrap();
    offer(&mut partner, 0..3).await;
    until_idle(&rig.client()).await;
    assert_eq!((partner.waiting().await, published(&rig).len()), (3, 0));
    rig.client().start_port(APPLICATION, PORT).await.unwrap();
    assert_published(&rig, &partner, 3).await;
}
