//! Workers that poll over HTTP. The .NET SDK's tests take them through a failover.

use cluster_tests::{Site, eventually};
use serde_json::{Value, json};

use crate::{assert_holds, listed, node_with, publish, site, text};

pub(crate) const SHOP: &str = "
application: shop
settings: { lease: 1h }
messages:
  Order: { format: json, promote: { Id: body.id } }
ports:
  in: { receive: api }
  ask: { receive: api, two_way: true }
  pricing: { send: worker, filter: \"message.properties.Port != 'pricing'\", reply: Order, timeout: '${settings.lease}', retry: { count: 2, interval: 10ms } }
  quotes: { send: discard, filter: \"message.properties.Port == 'pricing'\" }
";

async fn post(site: &Site, path: &str, body: &str) -> (u16, Value) {
    let request = reqwest::Client::new().post(site.url(&format!("/workers/shop/{path}")));
    let response = request.body(body.to_owned()).send().await.unwrap();
    (
        response.status().as_u16(),
        serde_json::from_slice(&response.bytes().await.unwrap()).unwrap_or_default(),
    )
}

async fn fetch(site: &Site) -> Value {
    post(site, "pricing/fetch?wait=60", "").await.1["tasks"][0].take()
}

async fn settle(site: &Site, task: &Value, verb: &str, body: &str) -> u16 {
    post(site, &format!("pricing/{}/{verb}", text(task, "id")), body).await.0
}

#[tokio::test]
async fn a_task_has_one_result_and_a_lease_that_runs_out() {
    let site = site();
    let _node = node_with(&site, SHOP, "").await;
    assert_eq!(post(&site, "pricing/fetch?wait=0", "").await, (200, json!({ "tasks": [] })));
    let (first, id) = tokio::join!(fetch(&site), publish(&site, "shop/in", r#"{"id": "å"}"#));
    assert_eq!((text(&first, "message_id"), text(&first, "body")), (&*id, r#"{"id": "å"}"#));
    assert_eq!(
        [&first["properties"]["Id"], &first["attempt"], &first["lease"]],
        [&json!("å"), &json!(1), &json!(3600.0)]
    );
    assert_eq!(settle(&site, &first, "fail", "busy").await, 400);

    site.succeeds("deploy app.yaml --set lease=100ms");
    assert_eq!(settle(&site, &first, "fail", r#"{"reason": "busy"}"#).await, 204);
    assert_eq!(settle(&site, &first, "complete", "{}").await, 409);
    let (second, third) = (fetch(&site).await, fetch(&site).await);
    assert_eq!(
        (&third["attempt"], &third["idempotency_key"]),
        (&json!(3), &first["idempotency_key"])
    );
    assert_eq!(settle(&site, &second, "extend", "").await, 409);
    let is_suspended = |it: &Value| it["state"] == "suspended";
    let message = eventually("the last lease's end", async || {
        listed(&site, "messages").into_iter().find(is_suspended)
    })
    .await;
    assert_holds(text(&message, "reason"), "lease ran out");
}

#[tokio::test]
async fn a_wrong_call_is_refused_with_its_cause() {
    let site = site();
    let _node = node_with(&site, SHOP, "").await;
    for (path, status, cause) in [
        ("nowhere/fetch", 404, "nowhere"),
        ("quotes/fetch", 409, "worker"),
        ("pricing/fetch?max=0", 400, "?max"),
        ("pricing/fetch?wait=soon", 400, "?wait"),
        ("pricing/null/complete", 400, "task_"),
        ("pricing/task_7_0/complete", 409, "has ended"),
    ] {
        let (found, problem) = post(&site, path, "").await;
        assert_eq!(found, status, "{path}: {problem}");
        assert_holds(text(&problem, "detail"), cause);
    }
}

#[tokio::test]
async fn a_response_is_read_by_its_charset() {
    let site = site();
    let _node = node_with(&site, SHOP, "").await;
    let http = reqwest::Client::new();
    let answer = async {
        let path = format!("/workers/shop/pricing/{}/complete", text(&fetch(&site).await, "id"));
        let request = http
            .post(site.url(&path))
            .header("content-type", "application/json; charset=iso-8859-1");
        request.body(&b"{\"id\":\"\xf8\"}"[..]).send().await.unwrap()
    };
    let (reply, _) = tokio::join!(http.post(site.url("/ports/shop/ask")).body("{}").send(), answer);
    assert_eq!(reply.unwrap().text().await.unwrap(), r#"{"id":"ø"}"#);
}
