//! What the console asks of the API, in JSON: causes, trails, activity and outlines.

use cluster_tests::{Answer, Partner, Site};
use serde_json::{Value, json};

use crate::{assert_holds, listed, lists, node_with, publish, site, text, until_idle};

async fn post(site: &Site, method: &str, body: String) -> (u16, Value) {
    let request = reqwest::Client::new().post(site.url(&format!("/fermata.v1.{method}")));
    let response = request.body(body).send().await.unwrap();
    (response.status().as_u16(), serde_json::from_str(&response.text().await.unwrap()).unwrap())
}

fn two_partners(partner: &Partner) -> String {
    let options = format!("send: http, url: '{}', filter: 'true'", partner.url());
    format!(
        "application: app
messages: {{ Job: {{ format: json }} }}
ports:
  in: {{ receive: api }}
  bank: {{ {options}, retry: {{ count: 0 }} }}
  mail: {{ {options}, retry: {{ count: 0 }} }}"
    )
}

#[tokio::test]
async fn an_action_on_a_cause_leaves_the_other_copies_of_a_message_alone() {
    let (site, partner) = (site(), Partner::start().await);
    let node = node_with(&site, &two_partners(&partner), "--partitions 3").await;
    partner.script("{}", [Answer::Status(400); 2]);
    let id = publish(&site, "app/in", "{}").await;
    lists::<2>(&site, "messages --state suspended").await;
    node.kill();
    let _node = site.start("node").await;

    let mut causes = site.client().list_causes("app").await.unwrap();
    causes.sort_by(|a, b| a.place.cmp(&b.place));
    let seen = causes.iter().map(|it| (&*it.code, &*it.place, it.messages, &it.oldest));
    let expected = ["port app/bank", "port app/mail"].map(|it| ("DeliveryFailed", it, 1, &id));
    assert_eq!(Vec::from_iter(seen), expected);

    let [bank, mail] = [0, 1].map(|it| json!({ "id": id, "cause": causes[it].id }).to_string());
    assert_eq!(post(&site, "MessageService/TerminateMessage", mail.clone()).await.0, 200);
    assert_eq!(post(&site, "MessageService/TerminateMessage", mail.clone()).await.0, 409);
    assert_eq!(post(&site, "MessageService/ResumeMessage", mail).await.0, 409);
    assert_eq!(text(&listed(&site, "messages")[0], "place"), "port app/bank");
    assert_eq!(post(&site, "MessageService/ResumeMessage", bank).await.0, 200);
    until_idle(&site).await;

    let mut trail = site.client().get_trail(&id).await.unwrap();
    trail.retain(|hop| !matches!(&*hop.kind, "received" | "queued" | "attempted"));
    let kinds = Vec::from_iter(trail.iter().map(|hop| &*hop.kind));
    assert_eq!(kinds, ["suspended", "suspended", "discarded", "resumed", "delivered"]);
    assert_eq!(trail[4].detail, "by port app/bank");
    assert_eq!(site.client().list_causes("").await.unwrap(), []);
}

#[tokio::test]
async fn an_instance_that_has_moved_on_is_not_terminated_for_its_old_cause() {
    let definition = "application: app
messages: { Job: { format: json } }
ports: { in: { receive: api } }
orchestrations:
  job: { steps: [{ receive: Job }, { name: first, suspend: look }, { name: second, suspend: look }] }";
    let site = site();
    let _node = node_with(&site, definition, "--partitions 3").await;
    for _ in 0..6 {
        publish(&site, "app/in", "{}").await;
    }
    lists::<6>(&site, "instances --state suspended").await;
    let cause = site.client().list_causes("").await.unwrap().remove(0);
    site.succeeds(&format!("resume {}", cause.oldest));

    let request = json!({ "id": cause.oldest, "cause": cause.id }).to_string();
    assert_eq!(post(&site, "InstanceService/TerminateInstance", request).await.0, 409);
    let groups =
        listed(&site, "causes").into_iter().map(|it| json!([it["subject"], it["instances"]]));
    assert_eq!(
        groups.collect::<Value>(),
        json!([["first, app.yaml:5", 5], ["second, app.yaml:5", 1]])
    );

    let samples = site.client().get_activity("app").await.unwrap();
    assert_eq!(samples.last().unwrap().counts.unwrap().messages_received, 6);
}

#[tokio::test]
async fn a_call_in_json_is_refused_with_a_problem_document() {
    let (site, partner) = (site(), Partner::start().await);
    let _node = node_with(&site, &two_partners(&partner), "").await;
    for (method, body, status, detail) in [
        ("ApplicationService/GetOutline", r#"{"application": "ap"}"#, 404, "app"),
        ("ApplicationService/GetOutline", r#"{"application": "app", "version": 9}"#, 404, "9"),
        ("ApplicationService/GetOutline", r#"{"aplication": "app"}"#, 400, "aplication"),
        ("ClusterService/GetStatus", "{} {}", 400, "trailing"),
        ("ClusterService/Backup", "{}", 400, "is a stream"),
        ("MessageService/ListMessages", r#"{"cause": "x"}"#, 400, "cause_"),
        (
            "MessageService/Publish",
            r#"{"application": "app", "port": "in", "body": "ew=="}"#,
            400,
            "line 1",
        ),
    ] {
        let (actual, problem) = post(&site, method, body.into()).await;
        assert_eq!(actual, status, "{method} {body}");
        assert_holds(text(&problem, "detail"), detail);
    }
}

#[tokio::test]
async fn a_refused_document_shows_at_its_port_and_in_the_log() {
    let (site, partner) = (site(), Partner::start().await);
    let _node = node_with(&site, &two_partners(&partner), "").await;
    site.client().publish(crate::publication("app/in", "{")).await.unwrap_err();
    assert_holds(text(&listed(&site, "ports")[0], "last_failure"), "Malformed: ");
    assert_holds(&site.log(), "refused a document");
}
