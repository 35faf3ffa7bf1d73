//! The examples, as they are shipped.

use std::fs;

use cluster_tests::{Answer, Partner, Site, example, files_in};
use serde_json::{Value, json};

use crate::{assert_holds, delivered, listed, lists, publish, site, text, until_idle};

fn deploy(site: &Site, name: &str, flags: &str) {
    site.write("app.yaml", fs::read(example(name).join("app.yaml")).unwrap());
    site.succeeds(&format!("deploy app.yaml {flags}"));
}

#[tokio::test]
async fn retry_suspends_and_then_resumes_the_same_instances_after_a_kill() {
    let (site, partner) = (site(), Partner::start().await);
    let node = site.start("node").await;
    deploy(&site, "retry", &format!("--set partner={}", partner.url()));
    let orders = [r#"{"order":1}"#, r#"{"order":2}"#];
    for (port, order) in ["retry/orders", "retry/orders-by-hand"].into_iter().zip(orders) {
        partner.script(order, [Answer::Status(503); 3]);
        publish(&site, port, order).await;
    }
    until_idle(&site).await;
    let suspended: [_; 2] = lists(&site, "instances --state suspended").await;
    for instance in &suspended {
        assert_holds(text(instance, "reason"), "503 (3 attempts)");
    }
    assert_eq!(partner.requests().len(), 6);
    assert_eq!(delivered(&site, "failures"), orders);
    for path in files_in(&site.path("failures")) {
        assert_holds(path.to_str().unwrap(), "DeliveryFailed-msg_");
    }
    assert_eq!(listed(&site, "messages"), [Value::Null; 0]);
    node.kill();

    let _node = site.start("node").await;
    site.succeeds("resume --all");
    until_idle(&site).await;
    let completed: [_; 2] = lists(&site, "instances --state completed").await;
    assert_eq!(completed.map(|it| it["id"].clone()), suspended.map(|it| it["id"].clone()));
    assert_eq!(delivered(&site, "receipts"), orders);
    // `resume` repeats the one request, whereas the loop makes a new one.
    let [resumed, by_hand] = orders.map(|order| {
        let requests = partner.requests_with(order);
        let first = requests[0].header("idempotency-key");
        requests.iter().map(|it| it.header("idempotency-key") == first).collect::<Vec<_>>()
    });
    assert_eq!((resumed, by_hand), (vec![true; 4], vec![true, true, true, false]));
}

#[tokio::test]
async fn retry_counts_a_refused_connection_as_an_attempt() {
    // A site's address is reserved, and nothing listens there until it has a node.
    let (site, vacant) = (site(), site());
    let _node = site.start("node").await;
    deploy(&site, "retry", &format!("--set partner={}", vacant.url("")));
    publish(&site, "retry/orders", "{}").await;
    let [instance] = lists(&site, "instances --state suspended").await;
    for part in ["DeliveryFailed", "refused", "(3 attempts)"] {
        assert_holds(text(&instance, "reason"), part);
    }
}

#[tokio::test]
async fn rules_prices_suspended_orders_once_the_policy_is_deployed() {
    let site = site();
    let _node = site.start("node").await;
    deploy(&site, "rules/orders", "--set pause=1ms");
    for (id, total) in ["50", "1000", "9000.10"].into_iter().enumerate() {
        publish(&site, "orders/orders", &format!(r#"{{"id":{id},"total":{total}}}"#)).await;
    }
    let [first, ..] = lists::<3>(&site, "instances --state suspended").await;
    let retries = || {
        let shown = listed(&site, &format!("instance {}", text(&first, "id"))).remove(0);
        let history = shown["history"].as_array().unwrap();
        history.iter().filter(|event| text(event, "kind").starts_with("retr")).count()
    };
    assert_eq!(retries(), 21);
    site.succeeds(&format!("resume {}", text(&first, "id")));
    until_idle(&site).await;
    assert_eq!(retries(), 42);

    deploy(&site, "rules/pricing", "");
    site.succeeds("resume --all");
    until_idle(&site).await;
    let priced = delivered(&site, "priced").into_iter().map(|order| {
        let order: Value = serde_json::from_str(&order).unwrap();
        format!("{} {}", order["due"], order["review"])
    });
    assert_eq!(priced.collect::<Vec<_>>(), ["50.00 false", "900.00 false", "8100.09 true"]);
}

#[tokio::test]
async fn persistence_reports_three_two_and_one_points_in_one_commit() {
    let site = site();
    let _node = site.start("node").await;
    deploy(&site, "persistence", "");
    publish(&site, "persistence/notes", "{}").await;
    until_idle(&site).await;
    let figures = listed(&site, "instances --state completed").into_iter().map(|it| {
        (text(&it, "orchestration").to_owned(), json!([it["persistence_points"], it["commits"]]))
    });
    let expected =
        json!({ "in-parallel": [3, 1], "in-sequence": [2, 1], "in-atomic-scope": [1, 1] });
    assert_eq!(figures.collect::<Value>(), expected);
    assert_eq!([delivered(&site, "first"), delivered(&site, "second")], [["{}"; 3]; 2]);
}
