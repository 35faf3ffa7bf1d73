//! What is done to the cluster. Each fault ends with every node up and every link whole.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use cluster_tests::{Cluster, Node, Partner, eventually};
use fermata_client::v1::Partition;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rustix::process::Signal;
use tokio::time::sleep;

use crate::{disk, workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fault {
    KillLeader,
    KillFollower,
    KillAll,
    Freeze,
    Split,
    OneWaySplit,
    WipedDisk,
    FullDisk,
    PowerCut,
    PowerCutOfAll,
    RollingRestart,
    Redeploy,
}

/// `count` faults, in rounds that have each kind once.
pub(crate) fn schedule(count: Option<usize>, random: &mut StdRng) -> Vec<Fault> {
    use Fault::*;
    let mut round = [
        KillLeader,
        KillFollower,
        KillAll,
        Freeze,
        Split,
        OneWaySplit,
        WipedDisk,
        FullDisk,
        PowerCut,
        PowerCutOfAll,
        RollingRestart,
        Redeploy,
    ];
    let count = count.unwrap_or(round.len());
    let rounds = std::iter::repeat_with(|| {
        round.shuffle(random);
        round
    });
    rounds.flatten().take(count).collect()
}

pub(crate) struct Saboteur<'a> {
    pub(crate) cluster: Cluster,
    pub(crate) torn_logs: u64,
    partner: &'a Partner,
    random: StdRng,
    shim: PathBuf,
    edition: u32,
}

impl<'a> Saboteur<'a> {
    /// Founds the cluster, and deploys the application.
    pub(crate) async fn new(cluster: Cluster, partner: &'a Partner, random: StdRng) -> Self {
        let shim = disk::compile_shim(&cluster.sites[0]);
        let mut saboteur = Self { cluster, torn_logs: 0, partner, random, shim, edition: 0 };
        saboteur.start_those_down().await;
        saboteur.cluster.settled().await;
        saboteur.deploy().await;
        saboteur
    }

    pub(crate) async fn inject(&mut self, fault: Fault) {
        // Every fault draws the same numbers, so a seed's schedule does not depend on who leads.
        let lasts = Duration::from_millis(self.random.random_range(500..2000));
        let mut all = Vec::from_iter(0..self.cluster.sites.len());
        all.shuffle(&mut self.random);
        let side_size = self.random.random_range(1..=all.len() / 2);
        let is_deaf: bool = self.random.random();
        let (leader, replicas) = self.pick_partition().await;
        let follower = *all.iter().find(|it| **it != leader && replicas.contains(it)).unwrap();
        all.sort_by_key(|index| *index != leader);
        let (side, rest) = all.split_at(side_size);
        println!("  {fault:?} for {lasts:?}: leader n{leader}, follower n{follower}, {side:?}");

        match fault {
            Fault::KillLeader => self.kill(&[leader], lasts).await,
            Fault::KillFollower => self.kill(&[follower], lasts).await,
            Fault::KillAll => self.kill(&all, lasts / 4).await,
            Fault::Freeze => {
                self.node(leader).signal(Signal::STOP);
                sleep(lasts + Duration::from_secs(1)).await;
                self.node(leader).signal(Signal::CONT);
            }
            Fault::Split => self.split(side, rest, [false, false], lasts).await,
            Fault::OneWaySplit => self.split(side, rest, [is_deaf, !is_deaf], lasts).await,
            Fault::WipedDisk => self.wipe(leader).await,
            Fault::FullDisk => self.fill_disk(leader).await,
            Fault::PowerCut => self.cut_power(&[leader]).await,
            Fault::PowerCutOfAll => self.cut_power(&all).await,
            Fault::RollingRestart => {
                for index in all {
                    let status = self.cluster.nodes[index].take().unwrap().stop().await;
                    assert!(status.success(), "n{index} ended with {status} after SIGTERM");
                    self.start_those_down().await;
                }
            }
            Fault::Redeploy => self.deploy().await,
        }
        self.start_those_down().await;
    }

    pub(crate) fn assert_all_alive(&mut self) {
        for (index, node) in self.cluster.nodes.iter_mut().enumerate() {
            assert!(!node.as_mut().is_some_and(Node::has_ended), "n{index} has exited unasked");
        }
    }

    fn node(&mut self, index: usize) -> &mut Node {
        self.cluster.nodes[index].as_mut().unwrap()
    }

    /// Some partition's leader and replicas.
    async fn pick_partition(&mut self) -> (usize, Vec<usize>) {
        let id = *Vec::from_iter(0..self.cluster.sites.len()).choose(&mut self.random).unwrap();
        let index = |name: &String| name[1..].parse::<usize>().unwrap();
        eventually("a leader", async || {
            self.assert_all_alive();
            let status = self.cluster.status(id).await?;
            let Partition { leader, replicas, .. } = status.partitions.get(id)?;
            Some((index(leader.as_ref()?), replicas.iter().map(index).collect()))
        })
        .await
    }

    async fn start_those_down(&mut self) {
        for index in 0..self.cluster.nodes.len() {
            if self.cluster.nodes[index].is_none() {
                let mut command = self.cluster.command(index);
                command.env("LD_PRELOAD", &self.shim);
                self.cluster.start_as(index, command).await;
            }
        }
    }

    async fn deploy(&mut self) {
        self.edition += 1;
        workload::deploy(&self.cluster.client(), self.partner, self.edition).await;
    }

    async fn kill(&mut self, victims: &[usize], lasts: Duration) {
        self.assert_all_alive();
        victims.iter().for_each(|index| self.node(*index).signal(Signal::KILL));
        victims.iter().for_each(|index| self.cluster.kill(*index));
        sleep(lasts).await;
    }

    /// `open` says whether bytes pass from `side` to `rest`, and from `rest` to `side`.
    async fn split(&self, side: &[usize], rest: &[usize], open: [bool; 2], lasts: Duration) {
        let set = |[out, back]: [bool; 2]| {
            for (near, far) in side.iter().flat_map(|near| rest.iter().map(move |it| (near, it))) {
                self.cluster.proxy(*near, *far).set_open(out, back);
                self.cluster.proxy(*far, *near).set_open(back, out);
            }
        };
        set(open);
        sleep(lasts + Duration::from_secs(1)).await;
        set([true, true]);
    }

    /// Returns once the node has its replicas back, since no quorum can survive every loss.
    async fn wipe(&mut self, index: usize) {
        let status = eventually("a status", async || self.cluster.status(index).await).await;
        self.cluster.wipe(index);
        fs::remove_file(self.cluster.sites[index].path(disk::JOURNAL)).unwrap();
        self.start_those_down().await;
        for index in 0..self.cluster.nodes.len() {
            eventually("the wiped node to rejoin", async || {
                self.cluster.status(index).await.filter(|now| now.revision > status.revision)
            })
            .await;
        }
        self.cluster.settled().await;
    }

    /// A node that cannot write its log must stop.
    async fn fill_disk(&mut self, index: usize) {
        self.cluster.sites[index].write(disk::FULL, "");
        let node = self.node(index);
        eventually("a full disk to stop the node", async || node.has_ended().then_some(())).await;
        self.cluster.kill(index);
        fs::remove_file(self.cluster.sites[index].path(disk::FULL)).unwrap();
    }

    /// Syncs hang for a while first, so that a reply that wrongly skips the sync has time to leave.
    async fn cut_power(&mut self, victims: &[usize]) {
        victims.iter().for_each(|index| self.cluster.sites[*index].write(disk::STALLED, ""));
        sleep(Duration::from_millis(300)).await;
        self.kill(victims, Duration::ZERO).await;
        for site in victims.iter().map(|index| &self.cluster.sites[*index]) {
            self.torn_logs += disk::forget_unsynced(site);
            fs::remove_file(site.path(disk::STALLED)).unwrap();
        }
    }
}
