//! Nodes with one application, that can be held at a point of a port's work and then harmed.

use std::fs;

use cluster_tests::{Cluster, Site, eventually};
use fermata_client::Client;
use fermata_client::v1::Port;
use rustix::process::Signal;

use crate::{listed, unstarted, until_idle};

pub(super) const APPLICATION: &str = "shop";
/// The port that has the transport under test.
pub(super) const PORT: &str = "tested";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    /// The only node is killed, and starts again.
    Kill,
    /// One node of three freezes until the others have done its work, and then goes on from where
    /// it was.
    Depose,
}

pub(super) struct Rig {
    cluster: Cluster,
}

impl Rig {
    /// Starts as many nodes as `fault` needs.
    pub(super) async fn start(fault: Option<Fault>) -> Self {
        let nodes = if fault == Some(Fault::Depose) { 3 } else { 1 };
        let mut rig = Self { cluster: unstarted(nodes, nodes, "--partitions 1").await };
        for index in 0..nodes {
            rig.start_node(index).await;
        }
        rig.cluster.settled().await;
        rig
    }

    async fn start_node(&mut self, index: usize) {
        let mut command = self.cluster.command(index);
        command.env("FERMATA_PAUSE_POINTS", self.site().path("points"));
        self.cluster.start_as(index, command).await;
    }

    /// Its folder `files` is every node's `--files`.
    pub(super) fn site(&self) -> &Site {
        &self.cluster.sites[0]
    }

    pub(super) fn client(&self) -> Client {
        self.cluster.client()
    }

    /// One for each node.
    pub(super) fn clients(&self) -> Vec<Client> {
        self.cluster.sites.iter().map(Site::client).collect()
    }

    /// The application has the tested port with these `options`, and one `other` port.
    pub(super) fn deploy(&self, options: &str, other: &str) {
        let definition = format!(
            "application: {APPLICATION}
messages: {{ Item: {{ format: json }} }}
ports:
  {PORT}: {{ {options} }}
  {other}"
        );
        self.site().write("app.yaml", definition);
        self.site().succeeds("deploy app.yaml --patience 2m");
    }

    /// Has the next node that reaches `point` wait there.
    pub(super) fn arm(&self, point: &str) {
        self.site().write(&format!("points/{point}"), "");
    }

    /// Harms the node that waits at the armed point. Returns when the cluster is whole and idle.
    pub(super) async fn strike(
        &mut self,
        fault: Fault,
        on_freeze: impl Fn(),
        is_done: impl Fn() -> bool,
    ) {
        let marker = |index| self.site().path(&format!("points/paused-n{index}"));
        let find = async || (0..self.cluster.nodes.len()).find(|index| marker(*index).exists());
        let paused = eventually("a node to reach the point", find).await;
        let marker = marker(paused);
        if fault == Fault::Kill {
            self.cluster.kill(paused);
            fs::remove_file(marker).unwrap();
            self.start_node(paused).await;
        } else {
            let signal = |index: usize, it| self.cluster.nodes[index].as_ref().unwrap().signal(it);
            let (leader, other) = (self.leader((paused + 1) % 3).await, (paused + 1) % 3);
            // A poller need not be the leader. Then the lead moves first, while the poller waits.
            if leader != paused {
                signal(leader, Signal::STOP);
                self.until_led_by_another(3 - leader - paused, leader).await;
                signal(leader, Signal::CONT);
            }
            signal(paused, Signal::STOP);
            on_freeze();
            self.until_led_by_another(other, paused).await;
            eventually("the others to do the work", async || is_done().then_some(())).await;
            fs::remove_file(marker).unwrap();
            signal(paused, Signal::CONT);
        }
        self.cluster.settled().await;
        eventually("the work to be done", async || is_done().then_some(())).await;
        for site in &self.cluster.sites {
            until_idle(&site.client()).await;
        }
    }

    /// As the node `asked` sees it.
    async fn leader(&self, asked: usize) -> usize {
        let leader = async || self.cluster.status(asked).await?.partitions.pop()?.leader;
        eventually("a leader", leader).await[1..].parse().unwrap()
    }

    async fn until_led_by_another(&self, asked: usize, deposed: usize) {
        let has_moved = async || (self.leader(asked).await != deposed).then_some(());
        eventually("another leader", has_moved).await;
    }

    pub(super) async fn until_port(&self, what: &str, holds: impl Fn(&Port) -> bool) {
        let client = self.client();
        eventually(what, async || {
            let ports = client.list_applications().await.unwrap().pop()?.ports;
            ports.into_iter().find(|it| it.name == PORT && holds(it))
        })
        .await;
    }

    pub(super) fn suspended(&self) -> usize {
        listed(self.site(), "messages --state suspended").len()
    }
}
