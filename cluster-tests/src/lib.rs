//! A harness that runs real `fermata` processes. It panics where a test would.

mod authority;
pub mod batches;
mod cluster;
mod collector;
pub mod edi;
pub mod invoices;
mod node;
mod partner;
mod programs;
mod proxy;
pub mod servers;
mod site;

use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::StdRng;

pub use self::authority::Authority;
pub use self::cluster::Cluster;
pub use self::collector::{Collector, Refusal};
pub use self::node::Node;
pub use self::partner::{Answer, Partner, Request};
pub use self::programs::{bench_worker, fermata_binary};
pub use self::proxy::Proxy;
pub use self::site::{Site, example, files_in};

/// Only a hang takes this long, even on a machine that is very busy.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Asks until there is an answer.
pub async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = ask().await {
            return answer;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Random numbers from `$SEED`, or else from a fixed seed. A failing test shows which.
pub fn seeded() -> StdRng {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().expect("SEED is a number"));
    println!("to run this schedule again, set SEED={seed}");
    StdRng::seed_from_u64(seed)
}

/// Text that compresses to no less than three quarters of its length.
pub fn noise(length: usize) -> String {
    Alphanumeric.sample_string(&mut seeded(), length)
}
