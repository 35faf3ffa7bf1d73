use std::fs::File;
use std::io;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::sandbox::{Exits, JOBS, Node, Sandbox, assert_holds};

fn node_with_jobs(sandbox: &Sandbox) -> Node<'_> {
    sandbox.write("jobs.yaml", JOBS);
    let node = Node::start(sandbox);
    assert_eq!(node.fermata("deploy jobs.yaml").exits(0).stdout, "deployed jobs as version 1\n");
    node
}

/// An instance books, and then divides by the order's `parts`. Turns queue for one key.
const SHOP: &str = "
application: shop
messages:
  Order: { format: json, when: has(body.parts) }
  Note: { format: json, when: has(body.note) }
  Turn: { format: json, when: has(body.waits), promote: { Key: body.key } }
ports:
  desk: { receive: api }
  ask: { receive: api, type: Note, two_way: true }
  undone: { send: discard }
orchestrations:
  share:
    steps:
      - { receive: Order, as: order }
      - scope: long_running
        steps: [{ set: { parts: '${order.body.parts}' } }]
        compensation: [{ send: order, port: undone }]
      - set: { share: '${12 / parts}' }
  answer:
    steps:
      - { receive: Note, filter: message.body.note > 0, as: note }
      - if: note.properties.Port == 'ask'
        then: [{ reply: note, to: note, status: '${note.body.note}' }]
  queue:
    correlations: { key: [Key] }
    steps:
      - { receive: Turn, as: turn }
      - { initialize: key, with: { Key: only } }
      - if: turn.body.waits
        then: [{ delay: 7d }]
";

/// A node with [`SHOP`], to whose desk each of `bodies` has been published.
fn shop_with<'a>(sandbox: &'a Sandbox, bodies: &[&str]) -> Node<'a> {
    sandbox.write("shop.yaml", SHOP);
    let node = Node::start(sandbox);
    node.fermata("deploy shop.yaml").exits(0);
    for body in bodies {
        sandbox.write("body.json", body);
        node.fermata("publish shop/desk body.json").exits(0);
    }
    node
}

/// Asks until the list has exactly `N` objects, and returns their ids.
fn ids<const N: usize>(node: &Node, list: &str) -> [String; N] {
    let ask = |_| node.fermata(list).arg("--json").exits(0).objects().try_into().ok();
    let objects: [Value; N] = (0..1_000).find_map(ask).expect(list);
    objects.map(|object| id(&object).to_owned())
}

fn id(object: &Value) -> &str {
    object["id"].as_str().unwrap()
}

#[test]
fn a_node_stops_cleanly_and_keeps_what_was_deployed() {
    let sandbox = Sandbox::new();
    assert_eq!(node_with_jobs(&sandbox).stop(Signal::TERM), Some(0));

    let node = Node::start(&sandbox);
    let status = node.first_of("status");
    assert_eq!(status["state"], "running");
    assert_eq!(status["next_attempt_at"], Value::Null);
    assert_eq!(status["partitions"][0]["leader"], status["node"]);
    assert_eq!(node.first_of("deploy jobs.yaml")["changed"], false);
    assert_eq!(node.first_of("apps")["version"], 1);
    assert_eq!(node.stop(Signal::INT), Some(0));
}

#[test]
fn publish_goes_on_after_a_refusal_and_is_safe_to_repeat() {
    let sandbox = Sandbox::new();
    let node = node_with_jobs(&sandbox);
    sandbox.write("a/note.json", r#"{"note": 1}"#);
    sandbox.write("empty.json", "");
    sandbox.write("b/note.json", r#"{"note": 2}"#);
    let publish = "publish jobs/desk a/note.json empty.json b/note.json --id day-1 --json";

    let first = node.fermata(publish).exits(1);
    assert_holds(&first.stderr, "empty.json was refused: Malformed");
    let (first, again) = (first.objects(), node.fermata(publish).exits(1).objects());
    for (index, file) in ["a/note.json", "b/note.json"].into_iter().enumerate() {
        let id = id(&first[index]);
        assert_eq!(first[index], json!({ "id": id, "file": file, "duplicate": false }));
        assert_eq!(again[index], json!({ "id": id, "file": file, "duplicate": true }));
    }
    let listed = node.fermata("messages --json").exits(0).objects();
    assert_eq!(listed.iter().map(id).collect::<Vec<_>>(), [id(&first[0]), id(&first[1])]);
    assert_eq!(listed[0]["properties"]["FileName"], "note.json");
}

#[test]
fn a_closed_pipe_is_no_failure_and_stops_no_publishing() {
    let sandbox = Sandbox::new();
    let node = node_with_jobs(&sandbox);
    sandbox.write("note.json", r#"{"note": 1}"#);
    for arguments in ["publish jobs/desk note.json note.json note.json", "messages"] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        assert_eq!(node.fermata(arguments).stdout(writer).exits(0).stderr, "");
    }
    assert_eq!(node.first_of("apps")["messages"]["received"], 3);
}

#[test]
fn a_suspended_message_is_shown_resumed_and_discarded() {
    let sandbox = Sandbox::new();
    let node = node_with_jobs(&sandbox);
    let body = "\u{feff}{ \"note\": 1.50 }\r\n";
    sandbox.write("note.json", body);
    let stdin = File::open(sandbox.path("note.json")).unwrap();
    node.fermata("publish jobs/desk -").stdin(stdin).exits(0);

    let message = node.first_of("messages --app jobs --state suspended");
    let id = id(&message);
    assert_eq!((&message["type"], &message["state"]), (&json!("Note"), &json!("suspended")));
    assert!(message["reason"].as_str().unwrap().starts_with("NoSubscriber"));
    assert_eq!(node.fermata("message --body").arg(id).exits(0).stdout, body);
    assert_holds(&node.fermata("message").arg(id).exits(0).stdout, "NoSubscriber");
    let again = format!("resumed {id}, which was suspended again: NoSubscriber");
    assert_holds(&node.fermata("resume").arg(id).exits(0).stdout, &again);

    let done = node.fermata("terminate nonsense").arg(id).exits(1);
    assert_holds(&done.stderr, "cannot terminate nonsense");
    assert_eq!(done.stdout, format!("terminated {id}\n"));
    assert_eq!(node.fermata("messages").exits(0).stdout, "");
}

#[test]
fn instances_are_found_shown_and_steered() {
    let sandbox = Sandbox::new();
    let node = node_with_jobs(&sandbox);
    sandbox.write("sized.json", r#"{"job": "a\u001b[2J", "size": 1.50}"#);
    sandbox.write("unsized.json", r#"{"job": "b"}"#);
    node.fermata("publish jobs/desk sized.json unsized.json").exits(0);

    let waiting = node.first_of("instances --state waiting");
    let shown = node.first_of(&format!("instance {}", id(&waiting)));
    assert_eq!(shown["reason"], Value::Null);
    assert_eq!(shown["variables"]["sizes"].to_string(), "[1.50]");
    assert_eq!(shown["waits"][0]["step"]["location"], "jobs.yaml:16");
    assert!(shown["started_at"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    for arguments in ["instances", &format!("instance {}", id(&waiting))] {
        let text = node.fermata(arguments).exits(0).stdout;
        assert_holds(&text, r"a\u{1b}[2J");
        assert!(!text.contains('\x1b'));
    }

    let suspended = node.first_of("instances --app jobs --key b --state suspended");
    let done = node.fermata("resume").args([id(&waiting), id(&suspended)]).exits(1);
    let again = format!("resumed {}, which was suspended again: ExpressionError", id(&suspended));
    assert_holds(&done.stdout, &again);
    assert_holds(&done.stderr, &format!("cannot resume {}", id(&waiting)));
    node.fermata("terminate").arg(id(&waiting)).exits(0);
    assert_eq!(id(&node.first_of("instances --state terminated")), id(&waiting));
}

const INDIVISIBLE: &str = r#"{"parts": 0}"#;

#[test]
fn a_suspended_instance_takes_no_message_until_it_is_resumed() {
    let sandbox = Sandbox::new();
    let node = node_with_jobs(&sandbox);
    sandbox.write("job.json", r#"{"job": "a", "size": 1}"#);
    node.fermata("publish jobs/desk job.json").exits(0);
    let [id] = ids(&node, "instances --state waiting");
    assert_eq!(node.fermata("suspend").arg(&id).exits(0).stdout, format!("suspended {id}\n"));
    assert_holds(&node.fermata("suspend").arg(&id).exits(1).stderr, "is suspended");

    node.fermata("publish jobs/desk job.json").exits(0);
    assert_eq!(node.first_of("messages")["state"], "held");
    assert_eq!(node.fermata("resume").arg(&id).exits(0).stdout, format!("resumed {id}\n"));
    assert_eq!(ids(&node, "instances --state completed"), [id]);
}

#[test]
fn resume_repairs_an_instance_with_set_or_skip() {
    let sandbox = Sandbox::new();
    let node = shop_with(&sandbox, &[INDIVISIBLE; 2]);
    let [repaired, skipped] = ids(&node, "instances --state suspended");
    let refused = node.fermata("resume --set prats=4").arg(&repaired).exits(1);
    assert_holds(&refused.stderr, "did you mean \"parts\"?");
    node.fermata("resume --set parts=4").arg(&repaired).exits(0);
    node.fermata("resume --skip").arg(&skipped).exits(0);
    let shares = ids::<2>(&node, "instances --state completed")
        .map(|id| node.first_of(&format!("instance {id}"))["variables"]["share"].clone());
    assert_eq!(shares, [json!(3), Value::Null]);
}

#[test]
fn resume_repairs_a_message_with_another_body() {
    let sandbox = Sandbox::new();
    let node = shop_with(&sandbox, &[r#"{"note": 0}"#]);
    let [id] = ids(&node, "messages --state suspended");
    assert_holds(&node.fermata("resume --skip").arg(&id).exits(1).stderr, "use --body");
    sandbox.write("better.json", "{");
    let resume = format!("resume {id} --body better.json");
    assert_holds(&node.fermata(&resume).exits(1).stderr, "line 1");
    sandbox.write("better.json", r#"{"note": 1}"#);
    assert_eq!(node.fermata(&resume).exits(0).stdout, format!("resumed {id}\n"));
    assert_eq!(node.first_of("instances --state completed")["orchestration"], "answer");
    assert_eq!(node.fermata("messages").exits(0).stdout, "");
}

#[test]
fn terminate_compensates_only_when_asked_and_ports_shows_the_queue() {
    let sandbox = Sandbox::new();
    let node = shop_with(&sandbox, &[INDIVISIBLE; 2]);
    assert_eq!(node.fermata("port stop shop/undone").exits(0).stdout, "stopped shop/undone\n");
    assert_holds(&node.fermata("port stop shop/undon").exits(1).stderr, "did you mean");
    let [undone, dropped] = ids(&node, "instances --state suspended");
    node.fermata("terminate --compensate").arg(&undone).exits(0);
    node.fermata("terminate").arg(&dropped).exits(0);
    assert_eq!(ids(&node, "instances --state terminated"), [undone, dropped]);

    let table = node.fermata("ports --app shop").exits(0).stdout;
    let row: Vec<_> = table.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(row, ["shop/undone", "send", "discard", "stopped", "1", "0"], "{table}");
    node.fermata("port start shop/undone").exits(0);
    assert_eq!(ids(&node, "messages"), [""; 0]);
}

#[test]
fn all_is_narrowed_by_application_and_reason_and_is_safe_to_repeat() {
    let sandbox = Sandbox::new();
    let node = shop_with(&sandbox, &[INDIVISIBLE, r#"{"note": 0}"#, r#"{"waits": true}"#]);
    let [faulted] = ids(&node, "instances --state suspended");
    let [waiting] = ids(&node, "instances --state waiting");
    let [message] = ids(&node, "messages");
    let affected = |command: &str| -> Vec<String> {
        let is_suspended_again = command == "resume";
        let done = node.fermata(command).args(["--all", "--json"]).exits(is_suspended_again.into());
        done.objects().iter().map(|it| id(it).to_owned()).collect()
    };
    assert_eq!(affected("suspend --app shop"), [&*waiting]);
    assert_eq!(affected("suspend --app shop"), [""; 0]);
    assert_eq!(affected("resume --reason operator"), [&*waiting]);
    assert_eq!(affected("resume"), [&*message, &*faulted]);
    assert_eq!(affected("terminate --reason NoSubscriber"), [message]);
    assert_eq!(affected("resume --set parts=1"), [faulted]);
    assert_eq!(affected("terminate"), [""; 0]);
    assert_holds(&node.fermata("resume --all --app shpo").exits(1).stderr, "shpo");
}

#[test]
fn all_passes_over_an_instance_that_has_ended_since_it_was_listed() {
    let sandbox = Sandbox::new();
    let node = shop_with(&sandbox, &[r#"{"waits": true}"#, r#"{"waits": false}"#]);
    let [holder, next] = ids(&node, "instances --state waiting");
    let done = node.fermata("terminate --all --live").exits(0);
    assert_holds(&done.stdout, &holder);
    assert_holds(&done.stderr, ", 0 failed");
    assert_eq!(ids(&node, "instances --state completed"), [next]);
}

#[test]
fn undeploy_is_refused_while_there_is_work_in_hand() {
    let sandbox = Sandbox::new();
    let node = shop_with(&sandbox, &[INDIVISIBLE]);
    let [id] = ids(&node, "instances --state suspended");
    assert_holds(&node.fermata("undeploy shop").exits(1).stderr, "1 live instance of share");
    node.fermata("terminate").arg(id).exits(0);
    assert_eq!(node.fermata("undeploy shop").exits(0).stdout, "undeployed shop\n");
    assert_eq!(node.fermata("apps").exits(0).stdout, "");
    for command in ["undeploy shop", "publish shop/desk body.json"] {
        assert_holds(&node.fermata(command).exits(1).stderr, "shop");
    }
}

#[test]
fn publish_prints_the_reply_and_fails_if_it_is_an_error_or_missing() {
    let sandbox = Sandbox::new();
    let node = shop_with(&sandbox, &[]);
    for note in [0, 200, 409] {
        sandbox.write(&format!("{note}.json"), format!(r#"{{"note":{note}}}"#));
    }
    assert_eq!(node.fermata("publish shop/ask 200.json").exits(0).stdout, r#"{"note":200}"#);
    assert_eq!(node.first_of("publish shop/ask 200.json")["reply"], json!({ "note": 200 }));
    let done = node.fermata("publish shop/ask 409.json 0.json 200.json").exits(1);
    assert_eq!(done.stdout, "{\"note\":409}\n{\"note\":200}\n");
    assert_holds(&done.stderr, "the reply to 409.json has the status 409");
    assert_holds(&done.stderr, "0.json got no reply");
}
