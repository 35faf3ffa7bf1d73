//! Nodes with `examples/bench` and its worker, and what is measured on them.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::net::SocketAddr;
use std::process::Command;
use std::time::{Duration, Instant};

use cluster_tests::{Cluster, Node, example};
use tokio::time::sleep;

use crate::load::{Samples, Workload, drive};

const WARM_UP: Duration = Duration::from_secs(2);
pub(crate) const WINDOW: Duration = Duration::from_secs(6);

pub(crate) struct Rig {
    pub(crate) cluster: Cluster,
    worker: Node,
}

pub(crate) struct Figures {
    pub(crate) per_second: f64,
    p50: Duration,
    p99: Duration,
    /// Of the nodes and the worker, for each workflow.
    cpu: Duration,
    /// Of the nodes, in MiB, since they started.
    peak: f64,
    overloads: u64,
    pub(crate) costs: Costs,
}

/// What the nodes alone have spent.
#[derive(Clone, Copy)]
pub(crate) struct Costs {
    pub(crate) cpu: Duration,
    /// The part of that on the engines' threads.
    pub(crate) engine: Duration,
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { per_second, p50, p99, cpu, peak, overloads, .. } = self;
        write!(
            f,
            "{per_second:.0}/s, p50 {p50:.2?}, p99 {p99:.2?}, {cpu:.0?} of CPU each, {peak:.0} MiB at most"
        )?;
        if *overloads > 0 { write!(f, ", {overloads} answers of 429") } else { Ok(()) }
    }
}

impl Rig {
    pub(crate) async fn start(nodes: usize, flags: &str) -> Self {
        let mut cluster =
            Cluster::new((0..nodes).map(|_| crate::site()).collect(), nodes, flags).await;
        cluster.connect_directly();
        cluster.found().await;
        cluster.sites[0].succeeds(&format!("deploy {}", example("bench").display()));
        let servers: Vec<_> = cluster.sites.iter().map(|site| site.address.to_string()).collect();
        let mut worker = Command::new(cluster_tests::bench_worker());
        worker.args(["--server", &servers.join(",")]);
        Self { worker: Node::start(&cluster.sites[0], worker).await, cluster }
    }

    pub(crate) fn addresses(&self) -> Vec<SocketAddr> {
        self.cluster.sites.iter().map(|site| site.address).collect()
    }

    pub(crate) fn memory(&self, figure: &str) -> f64 {
        self.cluster.nodes.iter().flatten().map(|node| node.memory(figure)).sum()
    }

    fn cpu_time(&self) -> Duration {
        self.cluster.nodes.iter().flatten().chain([&self.worker]).map(Node::cpu_time).sum()
    }

    fn costs(&self) -> Costs {
        let nodes = || self.cluster.nodes.iter().flatten();
        Costs {
            cpu: nodes().map(Node::cpu_time).sum(),
            engine: nodes().map(Node::engine_time).sum(),
        }
    }

    /// For each of `count` workflows.
    fn costs_since(&self, before: Costs, count: usize) -> Costs {
        let now = self.costs();
        Costs {
            cpu: (now.cpu - before.cpu) / count as u32,
            engine: (now.engine - before.engine) / count as u32,
        }
    }

    pub(crate) async fn measure(&self, workload: Workload, callers: usize) -> Figures {
        self.measure_over(workload, callers, WINDOW, 1, |_| ()).await
    }

    /// Measures consecutive windows of one run, reports each, and returns the last.
    pub(crate) async fn measure_over(
        &self,
        workload: Workload,
        callers: usize,
        window: Duration,
        windows: usize,
        tell: impl Fn(&Figures),
    ) -> Figures {
        let (samples, goes_on, nodes) =
            (RefCell::new(Samples::default()), Cell::new(true), self.addresses());
        let watch = async {
            cluster_tests::eventually("the first workflow", async || {
                samples.borrow().latencies.first().copied()
            })
            .await;
            sleep(WARM_UP).await;
            let mut last = None;
            for _ in 0..windows {
                samples.take();
                let (started, cpu, costs) = (Instant::now(), self.cpu_time(), self.costs());
                sleep(window).await;
                let Samples { mut latencies, overloads } = samples.take();
                let (count, cpu) = (latencies.len(), self.cpu_time() - cpu);
                let costs = self.costs_since(costs, count);
                let per_second = count as f64 / started.elapsed().as_secs_f64();
                latencies.sort_unstable();
                let (p50, p99, peak) =
                    (latencies[count / 2], latencies[count * 99 / 100], self.memory("VmHWM"));
                tell(last.insert(Figures {
                    per_second,
                    p50,
                    p99,
                    cpu: cpu / count as u32,
                    peak,
                    overloads,
                    costs,
                }));
            }
            goes_on.set(false);
            last.unwrap()
        };
        tokio::join!(watch, drive(&nodes, workload, callers, &samples, || goes_on.get())).0
    }
}
