//! A cluster of real processes under load and faults, checked against the promises.
//!
//! `FAULTS` (by default, one of each kind), `NODES` (3) and `SEED` (1) choose the run, and `BINARY`
//! another build of `fermata`. A seed repeats the faults, but not how the processes interleave.

#![cfg(target_os = "linux")]

mod disk;
mod faults;
mod promises;
mod workload;

use std::collections::BTreeMap;
use std::env;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use cluster_tests::{Cluster, PATIENCE, Partner, Site, seeded};

use crate::faults::Saboteur;
use crate::promises::Verdict;
use crate::workload::Workload;

fn number(variable: &str) -> Option<usize> {
    let text = env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a number")))
}

#[tokio::test(flavor = "multi_thread")]
async fn faults_lose_double_and_reorder_nothing() {
    let (nodes, mut random) = (number("NODES").unwrap_or(3), seeded());
    assert!(nodes >= 3, "a cluster needs three nodes to survive a wiped disk");
    let schedule = faults::schedule(number("FAULTS"), &mut random);
    println!("with NODES={nodes} FAULTS={}", schedule.len());

    let binary = env::var("BINARY").unwrap_or_else(|_| cluster_tests::fermata_binary().into());
    let sites = (0..nodes).map(|_| Site::new(&binary, env!("CARGO_TARGET_TMPDIR"))).collect();
    let cluster = Cluster::new(sites, nodes, &format!("--partitions {nodes}")).await;
    std::fs::create_dir(cluster.sites[0].path("files")).unwrap();
    let partner = Partner::start().await;
    let mut saboteur = Saboteur::new(cluster, &partner, random).await;
    let mut workload = Workload::start(&saboteur.cluster);

    let (started, mut injected) = (Instant::now(), BTreeMap::<_, usize>::new());
    for (index, fault) in schedule.into_iter().enumerate() {
        workload.advances(|| saboteur.assert_all_alive()).await;
        if workload.has_failed() {
            break;
        }
        print!("{:4} {:6.1?}", index + 1, started.elapsed());
        saboteur.inject(fault).await;
        workload.collect_files();
        *injected.entry(fault).or_default() += 1;
    }
    workload.finish().await;

    let (client, mut verdict) = (saboteur.cluster.client(), Verdict::default());
    let idle = tokio::time::timeout(PATIENCE, client.await_idle()).await;
    if !matches!(idle, Ok(Ok(()))) {
        verdict.broken.push(format!("the cluster did not become idle: {idle:?}"));
    }
    workload.collect_files();
    saboteur.assert_all_alive();
    let counts = client.list_applications().await.unwrap().remove(0).counts.unwrap();
    let requests = partner.requests();
    verdict.check_history(&workload, &requests);
    verdict.check_nothing_is_left(&counts);
    verdict.check_logs(&saboteur.cluster.sites);

    let streams = &workload.streams;
    let replies: usize = streams.iter().map(|it| it.replies.lock().len()).sum();
    let numbered: u64 = streams.iter().map(|it| it.acknowledged.load(Relaxed)).sum();
    // Each request with a reply was accompanied by one event.
    let messages = numbered + replies as u64;
    println!(
        "{} faults in {:.0?}: {injected:?}",
        injected.values().sum::<usize>(),
        started.elapsed()
    );
    println!(
        "{messages} messages, {replies} replies, {} instances, {} files, {} HTTP deliveries and {} \
         repeats; power cuts took records from {} logs",
        counts.instances_completed,
        workload.filed.len(),
        requests.len() - verdict.repeats,
        verdict.repeats,
        saboteur.torn_logs,
    );
    assert!(verdict.broken.is_empty(), "promises are broken:\n{}", verdict.broken.join("\n"));
}
