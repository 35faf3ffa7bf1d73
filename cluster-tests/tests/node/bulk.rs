//! Actions on many, and what they report.

use cluster_tests::{Answer, Partner, Site, eventually};
use fermata_client::v1::{ActRequest, Action, Job, JobState, StartJobRequest};
use futures::StreamExt;
use serde_json::json;

use crate::{assert_holds, listed, lists, node_with, publish, site, text, until_idle};

fn two_ports(partner: &Partner) -> String {
    let options = "send: http, retry: { count: 0 }";
    format!(
        "application: app
messages: {{ Job: {{ format: json }} }}
ports:
  in: {{ receive: api }}
  bank: {{ {options}, url: '{}', filter: 'true' }}
  mail: {{ {options}, url: 'http://127.0.0.1:9', filter: has(message.body.mail) }}",
        partner.url()
    )
}

async fn run_job(site: &Site, action: Action, cause: &str) -> Job {
    let act = ActRequest { action: action.into(), cause: cause.into(), ..Default::default() };
    let id =
        site.client().start_job(StartJobRequest { act: Some(act), until: None }).await.unwrap().id;
    let ended = async || {
        site.client()
            .list_jobs()
            .await
            .unwrap()
            .into_iter()
            .find(|it| it.id == id && it.state() != JobState::Running)
    };
    eventually("the job's end", ended).await
}

#[tokio::test]
async fn a_refusal_and_an_outage_at_one_port_are_two_causes() {
    let (site, partner) = (site(), Partner::start().await);
    let _node = node_with(&site, &two_ports(&partner), "--partitions 3").await;
    partner.script(r#"{"bad":1}"#, [Answer::Status(400)]);
    partner.script("{}", [Answer::Status(503); 3]);
    for body in [r#"{"bad":1}"#, "{}", "{}", "{}"] {
        publish(&site, "app/in", body).await;
    }
    lists::<4>(&site, "messages --state suspended").await;
    let causes = listed(&site, "causes");
    let groups = Vec::from_iter(causes.iter().map(|it| json!([it["kind"], it["messages"]])));
    assert_eq!(json!(groups), json!([["answered 503", 3], ["answered 400", 1]]));

    assert_eq!(run_job(&site, Action::Terminate, text(&causes[1], "id")).await.done, 1);
    let job = run_job(&site, Action::Resume, text(&causes[0], "id")).await;
    assert_eq!((job.done + job.pending, job.suspended), (3, 0));
    until_idle(&site).await;
    assert_eq!((partner.requests_with("{}").len(), listed(&site, "messages").len()), (6, 0));
}

#[tokio::test]
async fn a_copy_that_gets_through_is_not_reported_for_one_that_does_not() {
    let (site, partner) = (site(), Partner::start().await);
    let _node = node_with(&site, &two_ports(&partner), "--partitions 3").await;
    partner.script(r#"{"mail":1}"#, [Answer::Status(400)]);
    publish(&site, "app/in", r#"{"mail":1}"#).await;
    lists::<2>(&site, "messages --state suspended").await;
    let bank = listed(&site, "causes")
        .into_iter()
        .find(|it| it["place"] == "port app/bank" && it["messages"] == 1)
        .unwrap();
    let job = run_job(&site, Action::Resume, text(&bank, "id")).await;
    assert_eq!((job.done + job.pending, job.suspended), (1, 0));
}

#[tokio::test]
async fn a_job_takes_each_member_once_and_counts_those_that_are_suspended_again() {
    const COUNT: u64 = 1_200;
    let definition = "application: app
messages: { Job: { format: json } }
ports: { in: { receive: api } }
orchestrations:
  job: { steps: [{ receive: Job, as: it }, { log: '${1 / it.body.by}' }] }";
    let site = site();
    let _node = node_with(&site, definition, "--partitions 3").await;
    let publications =
        futures::stream::iter(0..COUNT).map(|_| publish(&site, "app/in", r#"{"by": 0}"#));
    publications.buffer_unordered(32).count().await;
    until_idle(&site).await;
    let cause = site.client().list_causes("").await.unwrap().remove(0);
    let job = run_job(&site, Action::Resume, &cause.id).await;
    assert_eq!(
        (job.state(), job.total, job.done, job.suspended),
        (JobState::Finished, COUNT, 0, COUNT)
    );
    assert_holds(&job.reason, "ExpressionError");
    assert_eq!(run_job(&site, Action::Terminate, &cause.id).await.done, COUNT);
    assert_eq!(site.client().list_causes("").await.unwrap(), []);
}
