//! Batches, schedules, exact numbers and large bodies, across a restart.

use std::time::Duration;

use cluster_tests::{eventually, files_in, noise};
use jiff::Timestamp;
use serde_json::Value;

use crate::*;

#[tokio::test]
async fn a_batch_that_a_kill_interrupts_publishes_each_item_once_and_in_order() {
    const ROWS: usize = 3_000;
    let definition = "application: split
messages: { Rows: { format: csv }, Row: { format: json } }
ports:
  in: { receive: file, folder: in, settle: 10ms, split: body, item_type: Row }
  out: { send: file, folder: out }
orchestrations:
  gather:
    correlations: { batch: [BatchId] }
    steps:
      - { receive: Row, as: row, initialize: batch }
      - set: { all: '${[int(row.body.n)]}' }
      - while: size(all) < row.properties.BatchSize
        steps: [{ receive: Row, as: row, follow: batch }, set: { all: '${all + [int(row.body.n)]}' }]
      - { construct: Row, as: list, body: '${all}' }
      - { send: list, port: out }";
    let site = site();
    let node = node_with(&site, definition, "").await;
    site.write("in/rows.csv", (0..ROWS).fold("n".to_owned(), |all, n| format!("{all}\n{n}")));
    lists::<1>(&site, "instances").await;
    node.kill();

    let _node = site.start("node").await;
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), [Value::from_iter(0..ROWS).to_string()]);
    assert_eq!((listed(&site, "messages").len(), listed(&site, "instances").len()), (0, 1));
}

#[tokio::test]
async fn after_downtime_a_schedule_is_due_once() {
    let definition = "application: clock
messages: { Tick: { format: json } }
ports:
  clock: { receive: schedule, cron: '* * * * * *' }
  out: { send: file, folder: out, filter: 'true' }";
    let site = site();
    let times = || {
        let due = |it: String| text(&it.parse().unwrap(), "due").parse::<Timestamp>().unwrap();
        Vec::from_iter(delivered(&site, "out").into_iter().map(due))
    };
    let node = node_with(&site, definition, "").await;
    eventually("a tick", async || times().pop()).await;
    node.kill();
    let down = Timestamp::now();
    let up = down + Duration::from_secs(3);
    eventually("three due times to pass", async || (Timestamp::now() > up).then_some(())).await;

    let _node = site.start("node").await;
    eventually("a later tick", async || times().pop().filter(|last| *last > up)).await;
    until_idle(&site).await;
    let missed = times().into_iter().filter(|due| (down..=up).contains(due)).count();
    assert!(missed <= 1, "{:?}", times());
}

#[tokio::test]
async fn numbers_keep_every_digit_through_an_edit_a_restart_and_the_command_line() {
    const NUMBERS: &str = "[100.00,9007199254740993,123456789012345678901234567890123]";
    let definition = "application: exact
messages: { Note: { format: json } }
ports:
  in: { receive: api }
  out: { send: file, folder: out }
orchestrations:
  keep:
    steps:
      - { receive: Note, as: note }
      - set: { numbers: '${note.body.old}' }
      - suspend: wait
      - { construct: Note, as: note, from: note, edit: { new: '${numbers}' } }
      - { send: note, port: out }";
    let site = site();
    let node = node_with(&site, definition, "").await;
    publish(&site, "exact/in", &format!(r#"{{"old":{NUMBERS}}}"#)).await;
    let [instance] = lists(&site, "instances --state suspended").await;
    node.kill();

    let (_node, id) = (site.start("node").await, text(&instance, "id"));
    assert_holds(&site.succeeds(&format!("instance {id} --json")), NUMBERS);
    assert_holds(&site.succeeds(&format!("instance {id}")).replace(' ', ""), NUMBERS);
    site.succeeds(&format!("resume {id} --set numbers={NUMBERS}"));
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), [format!(r#"{{"old":{NUMBERS},"new":{NUMBERS}}}"#)]);
}

#[test]
fn the_payments_example_reports_on_each_of_its_samples() {
    let (site, example) = (site(), cluster_tests::example("payments"));
    site.succeeds(&format!("run {0} {0}/samples --until-idle", example.display()));
    let folders = ["sepa", "foreign", "review", "rejected", "reports"];
    assert_eq!(
        folders.map(|it| files_in(&site.path(&format!("outbox/{it}"))).len()),
        [2, 2, 1, 1, 2]
    );
    let report = &delivered(&site, "outbox/reports")[0];
    assert_holds(
        report,
        "\u{FEFF}Item,Reference,Amount,Currency,Outcome\r\n1,P-1,100.00,EUR,accepted\r\n",
    );
    assert_holds(report, "#/properties/amount/pattern");
}

#[tokio::test]
async fn a_large_attachment_is_edited_delivered_and_tracked_whole_across_a_kill() {
    let definition = "application: scans
messages: { Scan: { format: xml, root: Scan } }
maps: { wrap: { type: Scan, body: { Id: 3, Seen: '${source.body.Seen}', Data: '${source.body.Data}' } } }
ports:
  in: { receive: api }
  folder: { receive: file, folder: in, settle: 10ms }
  out: { send: file, folder: out, map: wrap }
orchestrations:
  edit:
    steps:
      - { receive: Scan, as: scan }
      - { construct: Scan, as: edited, from: scan, edit: { Seen: 'yes' } }
      - suspend: wait
      - { send: edited, port: out }";
    let data = noise(2 << 20);
    let scan =
        |id, seen| format!("<Scan><Id>{id}</Id><Seen>{seen}</Seen><Data>{data}</Data></Scan>");
    let site = site();
    let node = node_with(&site, definition, "").await;
    let id = publish(&site, "scans/in", &scan(1, "no")).await;
    site.write("in/scan.xml", scan(2, "no"));
    lists::<2>(&site, "instances --state suspended").await;
    node.kill();

    let _node = site.start("node").await;
    site.succeeds("resume --all");
    until_idle(&site).await;
    let [file, other] = delivered(&site, "out").try_into().unwrap();
    assert!(file == other && file.contains(&data) && file.contains("<Seen>yes</Seen>"));
    assert!(site.succeeds(&format!("message {id} --received")) == scan(1, "no"));
    let rows = listed(&site, "track --port scans/out");
    let sent = rows.iter().find(|it| it["state"] == "delivered").unwrap();
    assert!(site.succeeds(&format!("message {} --sent", text(sent, "id"))) == file);
}
