//! Several nodes, each of which reaches each other through a proxy that can be cut.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use fermata_client::Client;
use fermata_client::v1::{GetStatusResponse, MemberState, NodeState};

use crate::site::{Reserved, reserve_address};
use crate::{Node, PATIENCE, Proxy, Site, eventually};

/// Node `i` is named `n{i}`. All share the folder `files` of the first site.
pub struct Cluster {
    /// `None` for a node that is down.
    pub nodes: Vec<Option<Node>>,
    pub sites: Vec<Site>,
    peers: Vec<Reserved>,
    /// By who connects, and to whom.
    proxies: BTreeMap<(usize, usize), Proxy>,
    founders: usize,
    flags: String,
}

impl Cluster {
    /// The first `founders` sites are each node's `--peers`. Nothing is started.
    pub async fn new(sites: Vec<Site>, founders: usize, flags: &str) -> Self {
        let peers: Vec<_> = sites.iter().map(|_| reserve_address()).collect();
        let mut proxies = BTreeMap::new();
        for from in 0..sites.len() {
            for to in (0..founders).filter(|to| *to != from) {
                proxies.insert((from, to), Proxy::start(peers[to].0).await);
            }
        }
        let nodes = sites.iter().map(|_| None).collect();
        Self { nodes, sites, peers, proxies, founders, flags: flags.into() }
    }

    /// Leaves the proxies out, before any node has started.
    pub fn connect_directly(&mut self) {
        self.proxies.clear();
    }

    /// Starts the founders, and waits until they have settled.
    pub async fn found(&mut self) {
        for index in 0..self.founders {
            self.start(index).await;
        }
        self.settled().await;
    }

    pub fn peer_address(&self, index: usize) -> SocketAddr {
        self.peers[index].0
    }

    pub fn command(&self, index: usize) -> Command {
        let address =
            |to| self.proxies.get(&(index, to)).map_or(self.peer_address(to), |it| it.address);
        let peers: Vec<_> = (0..self.founders).map(|to| format!("n{to}={}", address(to))).collect();
        let (own, peers, flags) = (self.peer_address(index), peers.join(","), &self.flags);
        let arguments =
            format!("node --log json --name n{index} --peer-listen {own} --peers {peers} {flags}");
        let mut command = self.sites[index].fermata(&arguments);
        command.env("FERMATA_FILES", self.sites[0].path("files"));
        command
    }

    pub async fn start(&mut self, index: usize) {
        self.start_as(index, self.command(index)).await;
    }

    pub async fn start_as(&mut self, index: usize, command: Command) {
        self.nodes[index] = Some(Node::start(&self.sites[index], command).await);
    }

    pub fn kill(&mut self, index: usize) {
        self.nodes[index] = None;
    }

    /// Kills a node, and empties its data folder.
    pub fn wipe(&mut self, index: usize) {
        self.kill(index);
        std::fs::remove_dir_all(self.sites[index].path("fermata-data")).unwrap();
    }

    /// The proxy through which node `from` connects to the founder `to`.
    pub fn proxy(&self, from: usize, to: usize) -> &Proxy {
        &self.proxies[&(from, to)]
    }

    /// It fails over among all the nodes.
    pub fn client(&self) -> Client {
        Client::new(self.sites.iter().map(|site| site.address.to_string()))
            .unwrap()
            .with_patience(PATIENCE)
    }

    pub async fn status(&self, index: usize) -> Option<GetStatusResponse> {
        self.sites[index].client().with_patience(Duration::ZERO).get_status().await.ok()
    }

    /// Waits until every node that is up runs, and sees every member up and every partition where
    /// the membership places it.
    pub async fn settled(&self) {
        for index in (0..self.nodes.len()).filter(|index| self.nodes[*index].is_some()) {
            let is_settled = |status: &GetStatusResponse| {
                status.state() == NodeState::Running
                    && status.members.iter().all(|member| member.state() == MemberState::Up)
                    && status
                        .partitions
                        .iter()
                        .all(|it| it.settled && it.leader.as_ref() == it.replicas.first())
            };
            eventually("the cluster to settle", async || {
                self.status(index).await.filter(is_settled)
            })
            .await;
        }
    }
}
