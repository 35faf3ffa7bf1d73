//! One node, as a process, with real sockets and a real disk.

mod access;
mod alerts;
mod bulk;
mod causes;
mod connections;
mod convoy;
mod documents;
mod edi;
mod environments;
mod examples;
#[cfg(feature = "external")]
mod external;
mod failing_ports;
mod file_archives;
mod file_ports;
mod http;
mod http_logins;
mod http_ports;
mod http_workers;
mod large_batches;
mod limited_tokens;
mod overrides;
mod own_files;
mod partners;
mod recovery;
mod repairs;
mod runaways;
mod slow_files;
mod stages;
mod stored_formats;
mod telemetry;
mod tracking;
mod two_way;
mod unfinished_files;
mod upgrades;
mod versions;
mod workers;
mod xslt;

use cluster_tests::{Node, PATIENCE, Site, eventually, files_in};
use fermata_client::v1::PublishRequest;
use serde_json::Value;

fn site() -> Site {
    Site::new(cluster_tests::fermata_binary(), env!("CARGO_TARGET_TMPDIR"))
}

/// A node with `definition` deployed.
async fn node_with(site: &Site, definition: &str, flags: &str) -> Node {
    site.write("app.yaml", definition);
    let node = site.start(&format!("node {flags}")).await;
    site.succeeds("deploy app.yaml");
    node
}

/// The objects that a command prints with `--json`.
fn listed(site: &Site, command: &str) -> Vec<Value> {
    let lines = site.succeeds(&format!("{command} --json"));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Waits until a command lists exactly `N` objects.
async fn lists<const N: usize>(site: &Site, command: &str) -> [Value; N] {
    let what = format!("`{command}` to list {N}");
    eventually(&what, async || listed(site, command).try_into().ok()).await
}

#[track_caller]
fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_else(|| panic!("no {field} in {object}"))
}

#[track_caller]
fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

/// `port` is `APP/PORT`.
fn publication(port: &str, body: &str) -> PublishRequest {
    let (application, port) = port.split_once('/').unwrap();
    let (application, port, body) = (application.into(), port.into(), body.to_owned().into());
    PublishRequest { application, port, body, ..PublishRequest::default() }
}

/// Returns the message's id.
async fn publish(site: &Site, port: &str, body: &str) -> String {
    site.client().publish(publication(port, body)).await.unwrap().id
}

async fn until_idle(site: &Site) {
    let client = site.client();
    let idle = tokio::time::timeout(PATIENCE, client.await_idle()).await;
    idle.expect("the node becomes idle").unwrap();
}

/// What the files in a send port's folder hold, sorted.
fn delivered(site: &Site, folder: &str) -> Vec<String> {
    let paths = files_in(&site.path(folder)).into_iter();
    let whole = paths.filter(|it| !it.file_name().unwrap().as_encoded_bytes().starts_with(b"."));
    let mut contents: Vec<_> = whole.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    contents.sort();
    contents
}

/// Whether any file that the node has written holds this text. Small rows are stored as they are.
fn is_stored(site: &Site, text: &str) -> bool {
    fn holds(path: &std::path::Path, text: &[u8]) -> bool {
        match std::fs::read_dir(path) {
            Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), text)),
            Err(_) => {
                std::fs::read(path).is_ok_and(|it| it.windows(text.len()).any(|it| it == text))
            }
        }
    }
    holds(&site.path("fermata-data"), text.as_bytes()) || site.log().contains(text)
}
