//! The manual's worker in shell.

use std::process::Command;

use cluster_tests::Node;

use crate::http_workers::SHOP;
use crate::{assert_holds, node_with, site};

#[tokio::test]
async fn the_manuals_worker_answers_and_fails() {
    let site = site();
    let _node = node_with(&site, SHOP, "").await;
    let manual = include_str!("../../../../docs/workers.md");
    let script = manual.split("```").find_map(|it| it.strip_prefix("sh\n")).unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &script.replace("127.0.0.1:7700", &site.address.to_string())]);
    let _worker = Node::start(&site, shell).await;
    let ask = async |order: &'static str| {
        let request = reqwest::Client::new().post(site.url("/ports/shop/ask")).body(order);
        request.send().await.unwrap().text().await.unwrap()
    };
    assert_eq!(ask(r#"{"quantity": 2}"#).await, r#"{"total":50}"#);
    assert_holds(&ask("{}").await, "it has no quantity");
}
