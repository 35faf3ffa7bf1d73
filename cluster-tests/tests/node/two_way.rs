//! Two-way ports, over HTTP and through the SDK.

use std::time::Duration;

use cluster_tests::{Answer, PATIENCE, Partner, Site, eventually};
use fermata_client::v1::{PublishRequest, PublishResponse};
use fermata_client::{Code, Error};
use futures::future::join_all;

use crate::http::post;
use crate::{assert_holds, listed, lists, node_with, publication, publish, site, text};

/// A reply holds a fresh `uuid()`, so two are equal only if one was kept.
const DESK: &str = "
application: desk
messages:
  Question: { format: json, promote: { Id: body.id } }
  Go: { format: json, promote: { Id: body.id } }
  Answer: { format: json }
ports:
  ask: { receive: api, type: Question, two_way: true }
  go: { receive: api, type: Go }
orchestrations:
  answer:
    correlations: { id: [Id] }
    steps:
      - { receive: Question, as: question, initialize: id }
      - decide:
          - { when: question.body.id == 'slow', steps: [{ receive: Go, follow: id }] }
          - { when: question.body.id == 'stuck', steps: [{ suspend: ask a person }] }
          - { when: question.body.id == 'rude', steps: [{ terminate: no comment }] }
      - { construct: Answer, as: answer, body: { to: '${question.body.id}', token: '${uuid()}' } }
      - reply: answer
        to: question
";
const ASK: &str = "/ports/desk/ask";
const QUICK: &str = r#"{"id": "quick"}"#;
const SLOW: &str = r#"{"id": "slow"}"#;
const STUCK: &str = r#"{"id": "stuck"}"#;

async fn ask(
    site: &Site,
    key: &str,
    body: &str,
    timeout: Duration,
) -> Result<PublishResponse, Error> {
    let (idempotency_key, reply_timeout) = (key.into(), timeout.try_into().ok());
    let request =
        PublishRequest { idempotency_key, reply_timeout, ..publication("desk/ask", body) };
    site.client().publish(request).await
}

#[tokio::test]
async fn a_key_gets_its_first_reply_even_after_a_kill() {
    let site = site();
    let node = node_with(&site, DESK, "").await;
    let first = post(&site, ASK, "k", QUICK).await;
    assert_eq!((first.0, text(&first.1, "to")), (200, "quick"));
    assert_eq!(post(&site, ASK, "k", QUICK).await, first);
    assert_ne!(post(&site, ASK, "", QUICK).await, first);
    node.kill();

    let _node = site.start("node").await;
    assert_eq!(post(&site, ASK, "k", QUICK).await, first);
    assert_eq!(post(&site, ASK, "k", SLOW).await.0, 422);
    let again = ask(&site, "k", QUICK, Duration::ZERO).await.unwrap();
    let reply = again.reply.unwrap();
    assert_eq!(
        (again.duplicate, reply.status, &*reply.content_type),
        (true, 200, "application/json")
    );
    assert_eq!(serde_json::from_slice(&reply.body).ok(), Some(first.1));
    let refusal = ask(&site, "k", SLOW, Duration::ZERO).await.unwrap_err();
    assert_eq!(refusal.status(), Some(Code::AlreadyExists));
    assert_eq!(listed(&site, "instances").len(), 2);
}

#[tokio::test]
async fn after_a_timeout_the_same_key_waits_for_the_reply() {
    let site = site();
    let _node = node_with(&site, DESK, "").await;
    let (status, problem) = post(&site, &format!("{ASK}?timeout=10ms"), "k", SLOW).await;
    assert_eq!((status, text(&problem, "code")), (504, "ReplyTimeout"));
    assert_eq!(post(&site, &format!("{ASK}?timeout=soon"), "k", SLOW).await.0, 400);

    let release = async {
        let refusal = ask(&site, "k", SLOW, Duration::from_millis(200)).await.unwrap_err();
        assert_eq!(refusal.status(), Some(Code::DeadlineExceeded));
        publish(&site, "desk/go", SLOW).await
    };
    let (one, two, _) =
        tokio::join!(post(&site, ASK, "k", SLOW), post(&site, ASK, "k", SLOW), release);
    assert_eq!((one.0, text(&one.1, "to")), (200, "slow"));
    assert_eq!(one, two);
    assert_eq!(listed(&site, "instances").len(), 1);
}

#[tokio::test]
async fn the_sdk_goes_on_waiting_across_a_stop_and_a_kill() {
    let site = site();
    let node = node_with(&site, DESK, "").await;
    let client = site.client();
    let asking = tokio::spawn(async move { client.publish(publication("desk/ask", SLOW)).await });
    lists::<1>(&site, "instances --state waiting").await;
    assert!(node.stop().await.success());
    site.start("node").await.kill();

    let _node = site.start("node").await;
    publish(&site, "desk/go", SLOW).await;
    let reply = asking.await.unwrap().unwrap().reply.unwrap();
    assert_holds(&String::from_utf8_lossy(&reply.body), "slow");
    assert_eq!(listed(&site, "instances").len(), 1);
}

#[tokio::test]
async fn an_instance_that_halts_is_named_and_can_still_reply_after_resume() {
    let site = site();
    let _node = node_with(&site, DESK, "").await;
    for (state, body) in [("terminated", r#"{"id": "rude"}"#), ("suspended", STUCK)] {
        let (status, problem) = post(&site, ASK, state, body).await;
        let [instance] = lists(&site, &format!("instances --state {state}")).await;
        assert_eq!(status, 502);
        assert_holds(text(&problem, "detail"), text(&instance, "id"));
        let refusal = ask(&site, state, body, Duration::from_secs(60)).await.unwrap_err();
        assert_eq!(refusal.status(), Some(Code::Aborted));
        assert_holds(&refusal.to_string(), text(&instance, "id"));
    }
    site.succeeds("resume --all");
    let (status, reply) = post(&site, ASK, "suspended", STUCK).await;
    assert_eq!((status, text(&reply, "to")), (200, "stuck"));
}

#[tokio::test]
async fn a_send_ports_response_answers_the_caller() {
    let (site, partner) = (site(), Partner::start().await);
    let definition = "
application: desk
messages:
  Note: { format: json }
ports:
  ask: { receive: api, two_way: true }
  out: { send: http, url: 'URL', filter: true, reply: Note }
";
    let _node = node_with(&site, &definition.replace("URL", &partner.url()), "").await;
    partner.script("1", [Answer::Status(400), Answer::WithBody(200, "2")]);
    let (status, problem) = post(&site, ASK, "k", "1").await;
    assert_eq!(status, 502);
    assert_holds(text(&problem, "detail"), "DeliveryFailed");
    site.succeeds("resume --all");
    assert_eq!(post(&site, ASK, "k", "1").await, (200, 2.into()));
}

#[tokio::test]
async fn callers_up_to_the_limit_are_published_however_long_they_wait() {
    const CALLERS: u64 = 100;
    let site = site();
    let _node = node_with(&site, DESK, &format!("--max-callers {CALLERS}")).await;
    let wait = async |key: u64| ask(&site, &key.to_string(), SLOW, PATIENCE).await.unwrap();
    let overload = async {
        let (client, is_all) = (site.client(), |received: &u64| *received == CALLERS);
        let counts = async || client.list_applications().await.unwrap().remove(0).counts.unwrap();
        eventually("all callers", async || Some(counts().await.messages_received).filter(is_all))
            .await;
        let refused = reqwest::Client::new().post(site.url(ASK)).body(QUICK).send().await.unwrap();
        assert_eq!(refused.status(), 429);
        assert!(refused.headers().contains_key("retry-after"));
        assert_holds(&refused.text().await.unwrap(), "--max-callers");
        for _ in 0..CALLERS {
            publish(&site, "desk/go", SLOW).await;
        }
    };
    let (answers, ()) = tokio::join!(join_all((0..CALLERS).map(wait)), overload);
    assert!(answers.into_iter().all(|it| it.reply.unwrap().status == 200));
    assert_eq!(post(&site, ASK, "", QUICK).await.0, 200);
}
