//! `amqp` ports.

use cluster_tests::servers::Queue;
use serde_json::json;

use super::{JSON, fails_with, node_for, until};
use crate::{delivered, node_with, publish, site, until_idle};

#[tokio::test]
async fn properties_travel_both_ways_and_what_is_sent_is_durable() {
    let (site, from, to) =
        (site(), Queue::new(json!({})), Queue::new(json!({ "x-queue-type": "quorum" })));
    let application = format!(
        "application: app
messages: {{ Job: {{ format: json, promote: {{ Total: body.total }} }} }}
ports:
  in: {{ {} }}
  out: {{ {}, filter: message.properties.Rank > 6, correlation_id: '${{message.properties.AmqpMessageId}}' }}",
        from.options("receive"),
        to.options("send")
    );
    let _node = node_with(&site, &application, "").await;
    let headers = json!({ "Rank": 7, "Region": "Å", "Urgent": true, "Port": "forged" });
    from.publish(r#"{"total": 1.10}"#, json!({ "message_id": "m1", "headers": headers }));
    until_idle(&site).await;
    let [sent] = &to.take()[..] else { panic!("{}", site.succeeds("messages")) };
    let properties = &sent["properties"];
    assert_eq!(sent["payload"], r#"{"total": 1.10}"#);
    assert_eq!(
        properties["headers"],
        json!({ "Rank": 7, "Region": "Å", "Urgent": true, "Total": "1.10" })
    );
    assert_eq!(
        (&properties["delivery_mode"], &properties["correlation_id"]),
        (&json!(2), &json!("m1"))
    );
    assert_eq!(properties["content_type"], "application/json");
}

#[tokio::test]
async fn a_port_may_name_the_content_type_and_a_null_field_is_left_out() {
    let queue = Queue::new(json!({}));
    let fields = "content_type: text/x-job, correlation_id: '${message.properties.?FileName}'";
    let (site, _node) = node_for(JSON, &format!("{}, {fields}", queue.options("send"))).await;
    crate::publish(&site, "app/in", "1").await;
    until_idle(&site).await;
    let properties = &queue.take()[0]["properties"];
    assert_eq!(properties["content_type"], "text/x-job");
    assert_eq!(properties["correlation_id"], json!(null));
}

#[tokio::test]
async fn a_message_that_comes_again_counts_once_but_one_that_shares_its_id_is_not_lost() {
    let queue = Queue::new(json!({}));
    let (site, _node) = node_for(JSON, &queue.options("receive")).await;
    for (id, body) in [("a", "1"), ("a", "1"), ("a", "2"), ("b", "1")] {
        queue.publish(body, json!({ "message_id": id }));
    }
    (0..2).for_each(|_| queue.publish("3", json!({})));
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), ["1", "1", "2", "3", "3"]);
    assert_eq!(queue.count(), 0);
}

#[tokio::test]
async fn a_message_over_the_limit_stays_in_its_queue_and_the_others_pass() {
    let (site, queue) = (site(), Queue::new(json!({})));
    let _node = node_with(
        &site,
        &super::application(JSON, &queue.options("receive")),
        "--max-message 4KiB",
    )
    .await;
    queue.publish(&"1".repeat(5_000), json!({}));
    queue.publish("2", json!({}));
    fails_with(&site, "MessageStuck").await;
    until("the other", || delivered(&site, "out") == ["2"] && queue.count() == 1).await;
}

#[tokio::test]
async fn the_charset_of_a_message_comes_before_its_xml_declaration() {
    let queue = Queue::new(json!({}));
    let (site, _node) = node_for(
        "Row: { format: xml, root: a, when: body.n == 'Müller' }",
        &queue.options("receive"),
    )
    .await;
    let body = r#"<?xml version="1.0" encoding="ISO-8859-1"?><a><n>Müller</n></a>"#;
    queue.publish(body, json!({ "content_type": "text/xml; charset=UTF-8" }));
    until_idle(&site).await;
    assert_eq!(cluster_tests::files_in(&site.path("out")).len(), 1);
}

#[tokio::test]
async fn large_messages_behind_a_small_one_all_come() {
    let queue = Queue::new(json!({}));
    let large = format!("\"{}\"", "x".repeat(2 << 20));
    queue.publish("1", json!({}));
    (0..24).for_each(|_| queue.publish(&large, json!({})));
    let (site, _node) = node_for(JSON, &queue.options("receive")).await;
    until("the queue to empty", || queue.count() == 0).await;
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out").len(), 25);
}

#[tokio::test]
async fn a_full_queue_is_waited_for() {
    let queue = Queue::new(json!({ "x-max-length": 1, "x-overflow": "reject-publish" }));
    queue.publish("1", json!({}));
    let (site, _node) = node_for(
        JSON,
        &format!("{}, retry: {{ count: 1000, interval: 50ms }}", queue.options("send")),
    )
    .await;
    publish(&site, "app/in", "2").await;
    fails_with(&site, "rejected").await;
    assert_eq!(queue.take()[0]["payload"], "1");
    until("the port to send", || site.succeeds("messages --json").is_empty()).await;
}
