//! What partners see of work that a restore or a recovery has done again.

use std::collections::{BTreeMap, BTreeSet};

use cluster_tests::{Answer, Cluster, Partner};

use crate::*;

const APP: &str = include_str!("restores.yaml");
const FLAGS: &str = "--partitions 3";

struct Story {
    cluster: Cluster,
    partner: Partner,
    /// It has the backup.
    kept: Site,
    /// How many of the partner's requests have been looked at.
    seen: usize,
}

impl Story {
    async fn begin(flags: &str) -> Self {
        let mut cluster = unstarted(1, 1, &format!("{FLAGS} {flags}")).await;
        cluster.found().await;
        let partner = Partner::start().await;
        cluster.sites[0].write("app.yaml", APP);
        cluster.sites[0].succeeds(&format!("deploy app.yaml --set partner={}", partner.url()));
        Self { cluster, partner, kept: site(), seen: 0 }
    }

    fn site(&self) -> &Site {
        &self.cluster.sites[0]
    }

    async fn publish(&self, body: Value) {
        publish(&self.cluster.client(), body).await;
    }

    fn back_up(&self) {
        self.site().succeeds(&format!("backup {}", self.kept.path("backup").display()));
    }

    /// Returns what the command says.
    async fn restore(&mut self) -> String {
        self.cluster.wipe(0);
        self.cluster.found().await;
        self.site().succeeds(&format!("restore {}", self.kept.path("backup").display()))
    }

    /// Waits until the work is done, and returns the new requests by their idempotency keys.
    async fn sent(&mut self) -> BTreeMap<String, (String, String)> {
        until_idle(&self.cluster.client()).await;
        let requests = self.partner.requests().split_off(self.seen);
        self.seen += requests.len();
        let by_key: BTreeMap<_, _> = (requests.iter())
            .map(|it| (it.header("idempotency-key").into(), (it.target.clone(), it.body.clone())))
            .collect();
        assert_eq!(by_key.len(), requests.len(), "deliveries share a key: {requests:#?}");
        by_key
    }

    async fn counts(&self, command: &str, count: usize) -> Vec<Value> {
        let found = async || Some(listed(self.site(), command)).filter(|it| it.len() == count);
        eventually(&format!("{count} of {command}"), found).await
    }
}

fn bodies(sent: BTreeMap<String, (String, String)>) -> Vec<String> {
    let mut bodies: Vec<_> = sent.into_values().map(|(_, body)| body).collect();
    bodies.sort();
    bodies
}

#[tokio::test(flavor = "multi_thread")]
async fn every_port_is_stopped_until_it_is_started() {
    let mut story = Story::begin("").await;
    story.site().succeeds("port stop shop/out");
    story.publish(json!({ "note": 1 })).await;
    story.back_up();
    let said = story.restore().await;
    assert_holds(&said, "fermata port start --all");
    assert_holds(&said, "stopped before the backup: shop/out\n");

    story.cluster.kill(0);
    story.cluster.found().await;
    let site = story.site();
    let ports = listed(site, "ports");
    assert!(ports.iter().all(|port| port["state"] == "stopped"), "{ports:?}");
    for key in 0..12 {
        let refused = post(site, "in", &key.to_string(), json!({ "note": 2 })).await;
        assert_unavailable(refused, "PortStopped").await;
    }
    assert_holds(&site.fails("port start --all --app shp"), "no application");
    assert_fails(site, "port start", 2, "APP/PORT");
    assert_eq!(listed(site, "port start --all --app shop").len(), ports.len());
    assert_holds(&site.succeeds("port start --all"), "already started");
    let starts = listed(site, "audit").into_iter().filter(|it| it["action"] == "start");
    assert_eq!(starts.count(), ports.len());
    assert_eq!(bodies(story.sent().await), [r#"{"note":1}"#]);

    // A restore stops them once, and not at each start of the node.
    story.cluster.kill(0);
    story.cluster.found().await;
    assert_eq!(listed(story.site(), "port stop --all").len(), ports.len());
}

#[tokio::test(flavor = "multi_thread")]
async fn work_that_is_done_again_has_the_same_keys() {
    async fn work(story: &mut Story) -> BTreeMap<String, (String, String)> {
        // Each is refused, and so is the failed message that stands for it.
        story.partner.script(r#""bad""#, [Answer::Status(400); 8]);
        let site = story.site();
        post(site, "in", "order", json!({ "order": 3 })).await.error_for_status().unwrap();
        post(site, "in", "note", json!({ "note": 1 })).await.error_for_status().unwrap();
        let notes = json!({ "notes": [{ "note": 1 }, { "note": 1 }] });
        post(site, "bulk", "notes", notes).await.error_for_status().unwrap();
        publish_each(&story.cluster.client(), "go", 0..4).await;
        story.sent().await
    }
    let sequences = |story: &Story| {
        let requests = story.partner.requests().into_iter().filter(|it| it.target == "/lane");
        Vec::from_iter(requests.map(|it| it.header("fermata-sequence").parse::<u64>().unwrap()))
    };
    let mut story = Story::begin("").await;
    publish_each(&story.cluster.client(), "order", 0..3).await;
    story.back_up();
    let first = work(&mut story).await;
    assert_eq!(first.len(), 4 * 24 + 3);

    story.restore().await;
    story.site().succeeds("port start --all");
    assert_eq!(work(&mut story).await, first);
    let sequences = sequences(&story);
    assert!(sequences.is_sorted_by(|a, b| a < b) && sequences[7] < 1 << 53, "{sequences:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_is_used_again_only_for_the_same_delivery() {
    async fn keys(story: &mut Story, amount: u32) -> BTreeSet<String> {
        story.publish(json!({ "go": 1, "amount": amount })).await;
        story.sent().await.into_keys().collect()
    }
    let mut story = Story::begin("").await;
    story.publish(json!({ "stamp": 1 })).await;
    story.back_up();
    let first = keys(&mut story, 100).await;
    assert_eq!(first.len(), 3);

    // Two of the bodies differ, by an id and by the time.
    story.restore().await;
    story.site().succeeds("port start --all");
    assert_eq!(keys(&mut story, 100).await, first);

    story.restore().await;
    story.site().succeeds("port start --all");
    let other = keys(&mut story, 200).await;
    assert!(other.len() == 3 && other.is_disjoint(&first));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_time_at_which_a_message_is_published_again_does_not_change_a_key() {
    async fn keys(story: &mut Story) -> Vec<String> {
        story.publish(json!({ "go": 1 })).await;
        story.sent().await.into_keys().collect()
    }
    let mut story = Story::begin("").await;
    let plain = r#"plain: "${go.body}""#;
    story.site().write("app.yaml", APP.replace(plain, r#"at: "${go.properties.ReceivedAt}""#));
    story.site().succeeds("deploy app.yaml");
    story.publish(json!({ "stamp": 1 })).await;
    story.back_up();
    let first = keys(&mut story).await;
    assert_holds(&format!("{:?}", story.partner.requests()), r#"{\"at\":"#);
    story.restore().await;
    story.site().succeeds("port start --all");
    assert_eq!(keys(&mut story).await, first);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_publishers_key_that_has_expired_makes_another_delivery() {
    let mut story = Story::begin("--keep-keys 100ms").await;
    eventually("the key to be taken again", async || {
        post(story.site(), "in", "daily", json!({ "note": 1 })).await.error_for_status().unwrap();
        (story.partner.requests().len() > 1).then_some(())
    })
    .await;
    assert!(story.sent().await.len() > 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_an_at_most_once_port_may_have_sent_is_in_doubt() {
    let mut story = Story::begin("").await;
    story.partner.script(r#"{"pay":"suspended"}"#, [Answer::Status(400)]);
    story.partner.script(r#"{"pay":"retrying"}"#, [Answer::Status(503)]);
    story.publish(json!({ "pay": "suspended" })).await;
    story.publish(json!({ "pay": "retrying" })).await;
    story.seen = story.partner.receives(2).await.len();
    story.counts("messages --state suspended", 1).await;
    story.site().succeeds("port stop shop/bank");
    story.publish(json!({ "pay": "queued" })).await;
    story.publish(json!({ "bill": 1 })).await;
    story.back_up();

    story.restore().await;
    let in_doubt = |it: &Value| it["reason"].as_str().unwrap().starts_with("DeliveryInDoubt");
    let messages = eventually("three doubts", async || {
        let messages = listed(story.site(), "messages --state suspended");
        (messages.iter().filter(|it| in_doubt(it)).count() == 3).then_some(messages)
    })
    .await;
    story.site().succeeds("port start --all");
    story.publish(json!({ "pay": "new" })).await;
    story.publish(json!({ "bill": 2 })).await;
    publish_each(&story.cluster.client(), "go", 1..3).await;
    assert_eq!(bodies(story.sent().await), [r#"{"bill":2}"#, r#"{"pay":"new"}"#]);
    assert_eq!(messages.len(), 3);
    for work in story.counts("messages --state suspended", 4).await {
        assert!(in_doubt(&work));
        story.site().succeeds(&format!("resume {}", work["id"].as_str().unwrap()));
    }
    let resumed =
        [r#"{"bill":1}"#, r#"{"pay":"queued"}"#, r#"{"pay":"retrying"}"#, r#"{"pay":"suspended"}"#];
    assert_eq!(bodies(story.sent().await), resumed);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_payment_that_is_published_again_before_going_live_is_in_doubt() {
    let mut story = Story::begin("").await;
    let gate = "application: gate\nmessages: { Payment: { format: json } }\n\
                ports: { in: { receive: api } }";
    story.site().write("gate.yaml", gate);
    story.site().succeeds("deploy gate.yaml");
    let from_both = "    delivery: at_most_once\n    from: '*'\n";
    story.site().write("app.yaml", APP.replace("    delivery: at_most_once\n", from_both));
    story.site().succeeds("deploy app.yaml");
    story.publish(json!({ "bill": 9 })).await;
    story.back_up();
    post(story.site(), "in", "a", json!({ "pay": 1 })).await.error_for_status().unwrap();
    assert_eq!(story.sent().await.len(), 1);

    story.restore().await;
    let site = story.site();
    site.succeeds("port start shop/in");
    site.succeeds("port start gate/in");
    post(site, "in", "a", json!({ "pay": 1 })).await.error_for_status().unwrap();
    let through_gate = HTTP.post(site.url("/ports/gate/in")).body(r#"{"pay":2}"#);
    through_gate.send().await.unwrap().error_for_status().unwrap();
    // Its instance pays only after the ports have been started.
    story.publish(json!({ "bill": 1 })).await;
    story.counts("messages --state suspended", 2).await;
    site.succeeds("port start --all");
    story.publish(json!({ "pay": "new" })).await;
    story.publish(json!({ "go": 1 })).await;
    assert_eq!(bodies(story.sent().await), [r#"{"pay":"new"}"#]);
    story.counts("messages --state suspended", 3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_handler_hears_of_a_doubt_until_an_operator_has_decided() {
    let mut story = Story::begin("").await;
    story.site().succeeds("port stop shop/bank");
    story.publish(json!({ "refund": 1 })).await;
    story.counts("instances --state waiting", 1).await;
    story.back_up();
    for (command, outcome) in [("resume", r#"{"refund":1}"#), ("terminate", r#""DeliveryInDoubt""#)]
    {
        story.restore().await;
        let doubts = story.counts("messages --state suspended", 1).await;
        assert_holds(&story.site().succeeds("causes"), "DeliveryInDoubt");
        story.site().succeeds("port start --all");
        assert!(story.sent().await.is_empty());
        story.site().succeeds(&format!("{command} {}", doubts[0]["id"].as_str().unwrap()));
        assert_eq!(bodies(story.sent().await), [outcome]);
        story.counts("instances --state completed", 1).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_loop_leaves_doubt_when_it_takes_a_new_message() {
    let mut story = Story::begin("").await;
    story.publish(json!({ "ledger": 1 })).await;
    story.back_up();
    story.restore().await;
    story.site().succeeds("port start shop/in");
    story.publish(json!({ "go": 1, "again": true })).await;
    story.site().succeeds("port start --all");
    story.publish(json!({ "go": 1, "last": true })).await;
    let sent = bodies(story.sent().await);
    assert!(sent.len() == 1 && sent[0].contains("last"), "{sent:?}");
    // The other is what follows the loop.
    story.counts("messages --state suspended", 2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn another_message_leads_to_other_keys_and_uuids() {
    async fn take(story: &mut Story, payment: &str) -> BTreeMap<String, (String, String)> {
        story.restore().await;
        story.site().succeeds("port start --all");
        story.publish(json!({ "go": 1, "payment": payment })).await;
        story.sent().await
    }
    let mut story = Story::begin("").await;
    story.publish(json!({ "account": 1 })).await;
    story.back_up();
    let first = take(&mut story, "A").await;
    assert_eq!(take(&mut story, "A").await, first);
    let other = take(&mut story, "B").await;
    assert!(other.len() == 3 && other.keys().all(|key| !first.contains_key(key)));
    let mut common = bodies(other);
    common.retain(|body| first.values().any(|(_, it)| it == body));
    assert_eq!(common, [r#"{"amount":100}"#]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_follows_a_verdict_and_arguments_but_not_a_name_like_an_id() {
    /// The key and the body of what each of the partner's paths gets.
    async fn quote(
        story: &mut Story,
        price: u32,
        echo: &'static str,
    ) -> BTreeMap<String, [String; 2]> {
        story.restore().await;
        story.site().write("app.yaml", APP);
        story.site().succeeds(&format!("deploy app.yaml --set price={price}"));
        story.site().succeeds("port start --all");
        story.partner.script(QUOTE, [Answer::WithBody(200, echo)]);
        story.publish(json!({ "go": 1 })).await;
        story.sent().await.into_iter().map(|(key, (path, body))| (path, [key, body])).collect()
    }
    const QUOTE: &str = r#"{"msg_type":"quote","inst_name":"x"}"#;
    let mut story = Story::begin("").await;
    story.publish(json!({ "quote": 1 })).await;
    story.back_up();
    let first = quote(&mut story, 20, "1").await;
    assert_eq!(quote(&mut story, 20, "1").await["/lane"][0], first["/lane"][0]);
    assert_ne!(quote(&mut story, 30, "1").await["/lane"][0], first["/lane"][0]);
    let other = quote(&mut story, 20, "2").await;
    assert_eq!(other["/out"], first["/out"]);
    assert_ne!(other["/echoes"][1], first["/echoes"][1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_recovery_stops_no_port_but_leaves_the_same_doubt() {
    let mut story = Story::begin("").await;
    story.publish(json!({ "bill": 1 })).await;
    story.cluster.kill(0);
    story.site().succeeds("cluster recover --yes");
    story.cluster.found().await;
    story.publish(json!({ "bill": 2 })).await;
    publish_each(&story.cluster.client(), "go", 1..3).await;
    assert_eq!(bodies(story.sent().await), [r#"{"bill":2}"#]);
    assert_holds(&story.site().succeeds("causes"), "DeliveryInDoubt");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wait_for_a_message_does_not_run_out_while_none_can_come() {
    let mut story = Story::begin("").await;
    publish_each(&story.cluster.client(), "offer", 1..3).await;
    story.back_up();
    story.restore().await;
    story.counts("instances --state completed", 1).await;
    story.site().succeeds("port start shop/in");
    story.publish(json!({ "go": 1 })).await;
    story.counts("instances --state completed", 2).await;
    story.counts("instances --state waiting", 1).await;
    story.site().succeeds("port start --all");
    assert_eq!(bodies(story.sent().await), [r#""lapsed 2""#, r#""taken 1""#]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_schedule_that_fell_due_before_its_port_was_started_fires_once() {
    let mut story = Story::begin("").await;
    let due = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(5);
    let (cron, url) = (due.strftime("%-S %-M %-H * * *"), story.partner.url());
    let definition = format!(
        "application: nightly\nmessages: {{ Tick: {{ format: json }} }}\nports:\n  \
         tick: {{ receive: schedule, cron: '{cron}', type: Tick }}\n  \
         out: {{ send: http, url: '{url}', filter: \"message.type == 'Tick'\" }}\n"
    );
    story.site().write("nightly.yaml", definition);
    story.site().succeeds("deploy nightly.yaml");
    story.back_up();
    story.partner.receives(1).await;
    let first = story.sent().await;
    story.restore().await;
    story.site().succeeds("port start --all");
    assert_eq!(story.sent().await, first);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_is_still_there_is_not_written_under_a_second_name() {
    let mut story = Story::begin("").await;
    story.publish(json!({ "file": 0 })).await;
    story.sent().await;
    story.site().succeeds("port stop shop/files");
    std::fs::remove_file(story.site().path("files/out/report.json")).unwrap();
    for _ in 0..3 {
        story.publish(json!({ "file": 1 })).await;
    }
    story.back_up();
    story.site().succeeds("port start shop/files");
    story.sent().await;
    assert_eq!(delivered(story.site(), "out").len(), 3);
    story.restore().await;
    story.site().succeeds("port start --all");
    story.sent().await;
    assert_eq!(delivered(story.site(), "out").len(), 3);
}
