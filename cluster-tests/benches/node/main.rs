//! The figures of `docs/performance.md`. Name some benchmarks to run only those. Linux only.

mod convoy;
mod failover;

use cluster_tests::Site;

fn site() -> Site {
    Site::new(env!("CARGO_BIN_EXE_fermata-under-test"), env!("CARGO_TARGET_TMPDIR"))
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let names: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let wants = |name: &str| names.is_empty() || names.iter().any(|it| it == name);
    if wants("idle") {
        convoy::idle().await;
    }
    if wants("batch") {
        convoy::batches().await;
    }
    if wants("failover") {
        failover::gaps().await;
    }
    if wants("saturation") {
        failover::saturation().await;
    }
}
