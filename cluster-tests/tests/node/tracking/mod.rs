//! What is tracked: finding it, reading it, repeating it, and being rid of it.

mod keeping;
mod repeats;
mod search;

use cluster_tests::{Node, Partner, Site};
use serde_json::Value;

use crate::{listed, site, text};

async fn shop(flags: &str) -> (Site, Partner, Node) {
    let (site, partner) = (site(), Partner::start().await);
    site.write("app.yaml", include_str!("shop.yaml"));
    let node = site.start(&format!("node --partitions 3 {flags}")).await;
    site.succeeds(&format!("deploy app.yaml --set partner={}", partner.url()));
    (site, partner, node)
}

/// What `track` finds, each as `TYPE state`, sorted.
fn found(site: &Site, arguments: &str) -> Vec<String> {
    let rows = listed(site, &format!("track {arguments}"));
    let mut found =
        Vec::from_iter(rows.iter().map(|it| format!("{} {}", text(it, "type"), text(it, "state"))));
    found.sort();
    found
}

#[track_caller]
fn row(site: &Site, value: &str, type_name: &str) -> Value {
    let rows = listed(site, &format!("track {value}"));
    rows.iter().find(|it| it["type"] == type_name).unwrap_or_else(|| panic!("{rows:?}")).clone()
}
