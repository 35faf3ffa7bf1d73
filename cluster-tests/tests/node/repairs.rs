//! Finding what an instance holds, and edits that two operators make.

use std::process::Command;

use cluster_tests::Site;
use serde_json::{Value, json};

use crate::{assert_holds, listed, lists, node_with, publish, site, text, until_idle};

const DESK: &str = r#"application: desk
messages:
  Order: { format: json, when: has(body.order), promote: { Id: body.order } }
  Line: { format: json, when: has(body.line), promote: { Id: body.line } }
  Stray: { format: json, when: has(body.stray) }
  Bill: { format: xml, root: Bill }
ports:
  in: { receive: api, type: [Order, Line, Stray] }
  out: { send: file, folder: out }
orchestrations:
  bill:
    variables: { lines: [] }
    correlations: { id: [Id] }
    steps:
      - { receive: Order, as: order, initialize: id }
      - while: size(lines) < order.body.lines
        steps:
          - { receive: Line, as: line, follow: id }
          - set: { lines: "${lines + [{'of': line}]}" }
      - set: { n: "${order.body.n}", note: "${order.body.note}" }
      - { construct: Bill, as: bill, body: { Total: "${n * 2}" } }
      - { send: bill, port: out }
"#;

fn order(lines: usize, note: &str) -> String {
    format!("\u{feff}{}\r\n", json!({ "order": 1, "lines": lines, "n": "four", "note": note }))
}

async fn suspended(site: &Site) -> (String, Value) {
    let [instance] = lists(site, "instances --state suspended").await;
    let id = text(&instance, "id").to_owned();
    let shown = listed(site, &format!("instance {id}")).remove(0);
    (id, shown)
}

#[tokio::test]
async fn a_message_is_found_wherever_an_instance_holds_it_until_that_ends() {
    let site = site();
    let node = node_with(&site, DESK, "--partitions 3 --keep-tracked 0s").await;
    let (note, mut messages) = ("å".repeat(70_000), Vec::new());
    let lines = (0..40).map(|number| json!({ "line": 1, "number": number }).to_string());
    for body in std::iter::once(order(40, &note)).chain(lines) {
        messages.push((publish(&site, "desk/in", &body).await, body));
    }
    let (id, shown) = suspended(&site).await;
    node.kill();
    let _node = site.start("node --keep-tracked 0s").await;
    for (message, body) in &messages {
        assert_eq!(site.client().get_message(message, true).await.unwrap().body, body);
    }
    let (order, body) = &messages[0];
    let found = listed(&site, &format!("message {order}")).remove(0);
    assert_eq!((text(&found, "state"), text(&found, "instance")), ("in_instance", &*id));

    let omitted = shown["omitted"].as_array().unwrap();
    let part = json!({ "variable": "order", "part": "body", "size": body.len(), "message": order });
    assert!(omitted.contains(&part), "{omitted:?}");
    assert!(omitted.iter().any(|it| it["variable"] == "note" && it["part"] == "value"));
    assert_eq!(shown["message_count"], 41);
    assert_holds(&site.succeeds(&format!("instance {id}")), "--variable note` prints it all");
    let variables = site.client().get_instance(&id).await.unwrap().variables;
    assert!(variables.iter().any(|it| it.text_omitted && it.message_id == *order));
    let whole = |name| site.succeeds(&format!("instance {id} --variable {name}"));
    assert_eq!((whole("note"), whole("order")), (format!("\"{note}\"\n"), body.clone()));

    site.write("cut", text(&shown["variables"], "note"));
    assert_holds(&site.fails(&format!("resume {id} --set-file note=cut")), "as it was cut");
    site.write("lines", whole("lines"));
    site.succeeds(&format!("resume {id} --set-file lines=lines"));
    assert_eq!(suspended(&site).await.1["message_count"], 41);

    site.succeeds(&format!("terminate {id}"));
    for (message, _) in [&messages[0], &messages[1]] {
        assert_holds(&site.fails(&format!("message {message}")), "NotFound");
    }
}

#[tokio::test]
async fn the_instances_of_an_earlier_release_show_their_messages_too() {
    let site = site();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/node/formats/1.tar.gz");
    let tar = Command::new("tar").args(["-xzf", archive]).current_dir(site.path("")).status();
    assert!(tar.unwrap().success());
    let _node = site.start("node").await;
    for instance in lists::<4>(&site, "instances --state waiting").await {
        let shown = listed(&site, &format!("instance {}", text(&instance, "id"))).remove(0);
        let body = site.succeeds(&format!("message {} --body", text(&shown["messages"][0], "id")));
        assert_holds(&body, "Id;Amount");
    }
}

#[tokio::test]
async fn a_limited_token_finds_only_what_its_own_instances_hold() {
    let mut site = site();
    let token = |name, more| {
        format!("{name}: {{ token: {name}-0123456789abcdef, roles: [admin]{more} }}\n")
    };
    let tokens =
        [("all", ""), ("own", ", applications: [desk]"), ("other", ", applications: [hr]")];
    site.write("tokens.yaml", String::from_iter(tokens.map(|(name, more)| token(name, more))));
    site.token = Some("all-0123456789abcdef".into());
    let _node = node_with(&site, DESK, "--tokens tokens.yaml").await;
    let command = format!("message {} --body", publish(&site, "desk/in", &order(0, "")).await);
    suspended(&site).await;
    site.token = Some("own-0123456789abcdef".into());
    assert_eq!(site.succeeds(&command), order(0, ""));
    site.token = Some("other-0123456789abcdef".into());
    assert_holds(&site.fails(&command), "NotFound");
}

#[tokio::test]
async fn a_repair_says_what_it_set_and_is_refused_after_another() {
    let site = site();
    let _node = node_with(&site, DESK, "").await;
    publish(&site, "desk/in", &order(0, "00123")).await;
    let (id, shown) = suspended(&site).await;
    let resume = format!("resume {id} --revision {}", text(&shown, "revision"));
    let told = site.succeeds(&format!("{resume} --set n=+47 --set note=124"));
    assert_holds(&told, "set n = \"+47\" (string)\n  set note = \"124\" (string)");
    assert_holds(&site.fails(&format!("{resume} --set n=4")), "Conflict");

    let bill = b"<?xml version='1.0' encoding='ISO-8859-1'?><Bill>\xc5</Bill>";
    site.write("bill.xml", bill);
    site.succeeds(&format!("resume {id} --skip --set-file bill=bill.xml"));
    until_idle(&site).await;
    assert_eq!(std::fs::read(&cluster_tests::files_in(&site.path("out"))[0]).unwrap(), bill);
}

#[tokio::test]
async fn an_edit_of_a_message_is_refused_after_another_that_was_suspended_again() {
    let site = site();
    let _node = node_with(&site, DESK, "--partitions 2").await;
    let id = publish(&site, "desk/in", r#"{"stray": 0}"#).await;
    let revision = || text(&listed(&site, &format!("message {id}"))[0], "revision").to_owned();
    let edit = |number: u32, revision: &str| {
        site.write("body", json!({ "stray": number }).to_string());
        format!("resume {id} --body body --revision {revision}")
    };
    let seen = revision();
    assert_holds(&site.succeeds(&edit(1, &seen)), "suspended again: NoSubscriber");
    assert_holds(&site.fails(&edit(2, &seen)), "has changed since you read it");
    assert_eq!(site.succeeds(&format!("message {id} --body")), r#"{"stray":1}"#);
    site.succeeds(&edit(2, &revision()));
    assert_eq!(site.succeeds(&format!("message {id} --body")), r#"{"stray":2}"#);
}
