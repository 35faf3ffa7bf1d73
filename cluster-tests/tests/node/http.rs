//! The HTTP routes.

mod content;

use cluster_tests::Site;
use cluster_tests::invoices::{self, Invoice};
use serde_json::Value;

use crate::{listed, node_with, site};

pub(crate) async fn post(site: &Site, path: &str, key: &str, body: &str) -> (u16, Value) {
    let request = reqwest::Client::new().post(site.url(path)).header("Idempotency-Key", key);
    let response = request.body(body.to_owned()).send().await.unwrap();
    let status = response.status();
    let expected =
        if status.is_success() { "application/json" } else { "application/problem+json" };
    assert_eq!(response.headers()["content-type"], expected);
    (status.as_u16(), serde_json::from_str(&response.text().await.unwrap()).unwrap())
}

const INBOX: &str = "/ports/invoices/inbox";

#[tokio::test]
async fn a_key_gets_its_first_answer_even_after_a_kill() {
    let site = site();
    let node = node_with(&site, &invoices::definition(), "").await;
    let [one, two] = [1, 2].map(|number| Invoice { year: 2024, number }.xml());
    let first = post(&site, INBOX, "k", &one).await;
    assert_eq!(first.0, 202);
    node.kill();

    let _node = site.start("node").await;
    assert_eq!(post(&site, INBOX, "k", &one).await, first);
    assert_eq!(post(&site, INBOX, "k", &two).await.0, 422);
    assert_ne!(post(&site, INBOX, "", &two).await, post(&site, INBOX, "", &two).await);
    assert_eq!(invoices::counts(&site.client()).await.messages_received, 3);
}

#[tokio::test]
async fn a_bad_request_is_refused_with_its_cause_and_leaves_nothing() {
    let site = site();
    let _node = node_with(&site, &invoices::definition(), "--max-message 1KiB").await;
    for (path, body, status, code, cause) in [
        (INBOX, "<CreditNote/>", 400, "Unrecognised", "the root is CreditNote, not Invoice"),
        (INBOX, "<Invoice>\n <ID></Invoice>", 400, "Malformed", "line 2, column 6"),
        (INBOX, "", 400, "Malformed", "empty"),
        (INBOX, &" ".repeat(1025), 413, "TooLarge", "--max-message"),
        ("/ports/invoices/inbx", "<a/>", 404, "NotFound", "did you mean \"inbox\"?"),
        ("/ports/invoices", "<a/>", 404, "NotFound", "POST /ports/APP/PORT"),
        ("/healthz", "", 405, "WrongMethod", "does not take POST"),
    ] {
        let (found, problem) = post(&site, path, "", body).await;
        assert_eq!((found, problem["code"].as_str()), (status, Some(code)), "{problem}");
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
    assert_eq!(listed(&site, "messages"), [Value::Null; 0]);
    assert_eq!(invoices::counts(&site.client()).await.messages_received, 0);
}

#[tokio::test]
async fn health_and_metrics_are_served() {
    let site = site();
    let _node = node_with(&site, &invoices::definition(), "").await;
    Invoice { year: 2024, number: 1 }.publish(&site.client(), "inbox").await;
    let received = "fermata_messages_received_total{application=\"invoices\",partition=\"0\"} 1\n";
    for (path, part) in [("/healthz", "ok"), ("/readyz", "ok"), ("/metrics", received)] {
        let response = reqwest::get(site.url(path)).await.unwrap().error_for_status().unwrap();
        assert!(response.text().await.unwrap().contains(part), "{path}");
    }
}
