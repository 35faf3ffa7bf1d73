//! One node, as a process, with real sockets and a real disk.

mod convoy;
#[cfg(feature = "external")]
mod external;
mod file_ports;
mod http;
mod recovery;

use cluster_tests::{Node, Site};

fn site() -> Site {
    Site::new(env!("CARGO_BIN_EXE_fermata-under-test"), env!("CARGO_TARGET_TMPDIR"))
}

/// A node with `definition` deployed.
async fn node_with(site: &Site, definition: &str, flags: &str) -> Node {
    site.write("app.yaml", definition);
    let node = site.start(&format!("node {flags}")).await;
    site.succeeds("deploy app.yaml");
    node
}

/// The objects that a command prints with `--json`.
fn listed(site: &Site, command: &str) -> Vec<serde_json::Value> {
    let lines = site.succeeds(&format!("{command} --json"));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
