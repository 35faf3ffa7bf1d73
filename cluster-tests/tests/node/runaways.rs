//! An orchestration that loops without end harms only itself.

use cluster_tests::{Site, eventually};

use crate::{assert_holds, delivered, listed, lists, node_with, publish, site, text, until_idle};

const RUNAWAYS: &str = "
application: wild
messages:
  Note: { format: json }
  Echo: { format: json }
ports:
  notes: { receive: api, type: Note }
  loops: { receive: api, type: Note }
  echoes: { receive: api, type: Echo }
  out: { send: file, folder: out }
orchestrations:
  serve:
    steps:
      - { receive: Note, port: notes, as: note }
      - { send: note, port: out }
  spin:
    variables: { turns: 0 }
    steps:
      - { receive: Note, port: loops }
      - while: turns >= 0
        steps:
          - set: { turns: '${turns + 1}' }
  echo:
    steps:
      - { receive: Echo, as: echo }
      - { construct: Echo, as: again, body: '${echo.body + 1}' }
      - { send: again }
";

async fn serves_a_note(site: &Site, count: usize) {
    publish(site, "wild/notes", "{}").await;
    eventually("the note", async || (delivered(site, "out").len() == count).then_some(())).await;
}

#[tokio::test]
async fn others_are_served_for_as_long_as_runaways_run() {
    let site = site();
    // These limits are out of reach, so the runaways are still going at each step of the test.
    let flags = "--max-steps 1000000000000 --max-chain 4000000000";
    let node = node_with(&site, RUNAWAYS, flags).await;
    publish(&site, "wild/loops", "0").await;
    publish(&site, "wild/echoes", "0").await;
    serves_a_note(&site, 1).await;
    assert!(node.stop().await.success());

    let _node = site.start(&format!("node {flags}")).await;
    serves_a_note(&site, 2).await;
    let running = listed(&site, "instances --state running");
    let spinner = running.iter().find(|it| it["orchestration"] == "spin").unwrap();
    site.succeeds(&format!("terminate {}", text(spinner, "id")));
    assert_eq!(lists::<1>(&site, "instances --state terminated").await[0]["id"], spinner["id"]);
}

#[tokio::test]
async fn a_runaway_is_suspended_at_its_limit() {
    let site = site();
    let _node = node_with(&site, RUNAWAYS, "--max-steps 50000 --max-chain 50").await;
    publish(&site, "wild/loops", "0").await;
    publish(&site, "wild/echoes", "0").await;
    until_idle(&site).await;
    let suspended =
        ["instances", "messages"].map(|it| listed(&site, &format!("{it} --state suspended")));
    let [spinner, echo] = &suspended.concat()[..] else { panic!("{suspended:?}") };
    assert_holds(text(spinner, "reason"), "--max-steps");
    assert_holds(text(echo, "reason"), "--max-chain");
    serves_a_note(&site, 1).await;
}
