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
    assert_holds(&node.fermata("resume").arg(id).exits(1).stderr, "suspended again: NoSubscriber");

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
    assert_eq!(done.stdout, format!("resumed {}\n", id(&suspended)));
    node.fermata("terminate").arg(id(&waiting)).exits(0);
    assert_eq!(id(&node.first_of("instances --state terminated")), id(&waiting));
}
