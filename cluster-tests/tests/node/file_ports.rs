//! The `file` transport, in both directions.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use cluster_tests::invoices::{self, Invoice, Outbox};
use cluster_tests::{Site, files_in};
use serde_json::json;

use crate::http::post;
use crate::{listed, node_with, site, until_idle};

/// Copies each JSON file to `out`, under the name that it holds.
fn relay(options: &str) -> String {
    format!(
        "application: relay
messages: {{ Note: {{ format: json }} }}
ports:
  in: {{ receive: file, folder: in, pattern: '*.json', settle: 10ms }}
  out: {{ send: file, folder: out, filter: 'true', name: '${{message.body.name}}', {options} }}"
    )
}

async fn send(site: &Site, name: &str, number: usize) -> String {
    let body = json!({ "name": name, "number": number }).to_string();
    site.write(&format!("in/{number}.JSON"), &body);
    site.client().await_idle().await.unwrap();
    body
}

fn written(site: &Site) -> BTreeMap<String, String> {
    let file = |path: std::path::PathBuf| {
        (path.file_name().unwrap().to_str().unwrap().into(), fs::read_to_string(path).unwrap())
    };
    files_in(&site.path("out")).into_iter().map(file).collect()
}

#[tokio::test]
async fn a_bad_file_is_suspended_with_its_bytes_and_the_rest_go_on() {
    let site = site();
    let definition =
        invoices::definition().replace("10s", "10ms").replace("closing: 1s", "closing: 0s");
    let good = [1, 2].map(|number| Invoice { year: 2024, number });
    let bad = [
        ("2.xml", "<CreditNote/>", "Unrecognised"),
        ("3.xml", "\u{feff}<Invoice>\r\n<ID>", "Malformed"),
        ("4.xml", "", "Malformed"),
    ];
    site.write("inbox/1.xml", good[0].xml());
    bad.iter().for_each(|(name, body, _)| site.write(&format!("inbox/{name}"), body));
    site.write("inbox/5.xml", good[1].xml());
    let _node = node_with(&site, &definition, "").await;
    site.client().await_idle().await.unwrap();

    let mut outbox = Outbox::default();
    outbox.collect(&site);
    outbox.assert_holds(&good);
    assert!(files_in(&site.path("inbox")).is_empty());
    let suspended = listed(&site, "messages --state suspended");
    assert_eq!(suspended.len(), bad.len());
    for (message, (name, body, code)) in suspended.iter().zip(bad) {
        assert_eq!(message["properties"]["FileName"], name);
        assert!(message["reason"].as_str().unwrap().starts_with(code), "{message}");
        assert_eq!(
            site.succeeds(&format!("message --body {}", message["id"].as_str().unwrap())),
            body
        );
    }
}

#[tokio::test]
async fn files_are_taken_oldest_first_whatever_their_names() {
    let site = site();
    let invoices = [0, 1, 2].map(|number| Invoice { year: 2024, number });
    for (invoice, name) in invoices.iter().zip(["inbox/b.xml", "inbox/c.xml", "inbox/a.xml"]) {
        site.write(name, invoice.xml());
        let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(invoice.number.into());
        File::open(site.path(name)).unwrap().set_modified(modified).unwrap();
    }
    site.write("app.yaml", invoices::definition());
    site.succeeds("run app.yaml --set window=10ms --set closing=0s --until-idle");
    let mut outbox = Outbox::default();
    outbox.collect(&site);
    outbox.assert_holds(&invoices);
}

#[tokio::test]
async fn a_file_over_the_limit_is_kept_aside_and_others_are_left_alone() {
    let site = site();
    let _node = node_with(&site, &relay(""), "--max-message 1KiB").await;
    for name in ["in/note.txt", "in/.hidden.json", "in/folder.json/inner.json"] {
        site.write(name, "{}");
    }
    let body = send(&site, &"x".repeat(2_000), 1).await;
    let reason = listed(&site, "messages").remove(0)["reason"].as_str().unwrap().to_owned();
    assert!(reason.starts_with("TooLarge"), "{reason}");
    assert_eq!(fs::read_to_string(reason.split_once("it is now ").unwrap().1).unwrap(), body);
    assert_eq!(files_in(&site.path("in")).len(), 4);
}

#[tokio::test]
async fn a_name_from_a_message_stays_inside_the_folder() {
    let site = site();
    let _node = node_with(&site, &relay(""), "").await;
    let long = ("é".repeat(300) + ".json", "é".repeat(107) + ".json");
    let names =
        [("../up", "_.._up"), ("..", "_.."), ("/a\\b\n", "_a_b_"), ("", "_"), (&long.0, &long.1)];
    let mut expected = BTreeMap::new();
    for (number, (name, harmless)) in names.into_iter().enumerate() {
        expected.insert(harmless.to_owned(), send(&site, name, number).await);
    }
    assert_eq!(written(&site), expected);
}

#[tokio::test]
async fn a_clash_of_names_is_settled_as_the_port_says() {
    let site = site();
    let _node = node_with(&site, &relay("exists: overwrite"), "").await;
    send(&site, "a.json", 1).await;
    let second = send(&site, "a.json", 2).await;
    assert_eq!(written(&site), BTreeMap::from([("a.json".into(), second.clone())]));

    site.write("app.yaml", relay("exists: fail"));
    site.succeeds("deploy app.yaml");
    let third = send(&site, "a.json", 3).await;
    let message = listed(&site, "messages --state suspended").remove(0);
    assert!(message["reason"].as_str().unwrap().starts_with("DeliveryFailed"), "{message}");
    assert_eq!(written(&site).len(), 1);

    site.write("app.yaml", relay(""));
    site.succeeds("deploy app.yaml");
    site.succeeds(&format!("resume {}", message["id"].as_str().unwrap()));
    site.client().await_idle().await.unwrap();
    assert_eq!(written(&site).into_values().collect::<Vec<_>>(), [third, second]);
}

#[tokio::test]
async fn a_stopped_receive_port_takes_neither_files_nor_calls() {
    let site = site();
    let _node = node_with(&site, &relay(""), "").await;
    site.succeeds("port stop relay/in");
    until_idle(&site).await;
    let body = send(&site, "a", 1).await;
    let (status, problem) = post(&site, "/ports/relay/in", "", &body).await;
    assert_eq!((status, &problem["code"]), (503, &json!("PortStopped")));
    assert_eq!((files_in(&site.path("in")).len(), written(&site).len()), (1, 0));

    site.succeeds("port start relay/in");
    until_idle(&site).await;
    assert_eq!(written(&site), [("a".to_owned(), body)].into());
}

#[tokio::test]
async fn a_file_that_is_written_in_two_halves_is_taken_once_and_whole() {
    let site = site();
    let _node = node_with(&site, &relay("").replace("10ms", "3s"), "").await;
    site.write("in/1.json", r#"{"name": "a","#);
    // Long enough for the port to have seen the first half.
    tokio::time::sleep(Duration::from_millis(600)).await;
    let mut file = File::options().append(true).open(site.path("in/1.json")).unwrap();
    std::io::Write::write_all(&mut file, br#" "n": 1}"#).unwrap();
    drop(file);
    until_idle(&site).await;
    assert_eq!(written(&site), [("a".into(), r#"{"name": "a", "n": 1}"#.into())].into());
    assert_eq!(listed(&site, "messages").len(), 0);
}

#[tokio::test]
async fn messages_with_one_name_overwrite_nothing() {
    let site = site();
    let _node = node_with(&site, &relay(""), "").await;
    let bodies =
        Vec::from_iter((100..300).map(|n| json!({ "name": "a.json", "n": n }).to_string()));
    futures::future::join_all(bodies.iter().map(|it| crate::publish(&site, "relay/in", it))).await;
    until_idle(&site).await;
    assert_eq!(crate::delivered(&site, "out"), bodies);
}
