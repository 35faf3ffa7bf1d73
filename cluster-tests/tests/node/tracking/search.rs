use cluster_tests::{Answer, eventually};
use serde_json::json;

use super::{found, row, shop};
use crate::{assert_holds, listed, lists, publish, text, until_idle};

#[tokio::test]
async fn delivered_stuck_terminated_and_unknown_all_look_different() {
    let (site, _partner, node) = shop("").await;
    publish(&site, "shop/in", r#"{"order": "A-1"}"#).await;
    let stray = publish(&site, "shop/in", r#"{"stray": 3}"#).await;
    until_idle(&site).await;
    assert_eq!(found(&site, "3"), ["Stray suspended"]);
    site.succeeds(&format!("terminate {stray}"));
    site.succeeds("port stop shop/carrier");
    publish(&site, "shop/in", r#"{"order": 2}"#).await;
    let [first] = lists(&site, "messages --state queued").await;
    publish(&site, "shop/in", r#"{"order": 4}"#).await;
    lists::<2>(&site, "messages --state queued --port shop/carrier").await;
    node.kill();
    let _node = site.start("node").await;

    assert_eq!(found(&site, "a-1"), ["Order consumed", "Shipment delivered", "sell completed"]);
    assert_eq!(found(&site, "2"), ["Order consumed", "Shipment queued", "sell completed"]);
    assert_eq!(found(&site, "3"), ["Stray terminated"]);
    assert_eq!(found(&site, "5"), [""; 0]);
    let queued = row(&site, "4", "Shipment");
    assert_eq!(queued["place"], "port shop/carrier");
    assert_eq!(
        queued["detail"],
        format!("port shop/carrier is stopped; behind {}", text(&first, "id"))
    );
    let sender = row(&site, "2", "sell");
    assert_eq!(sender["undelivered"][0]["detail"], "port shop/carrier is stopped");
    assert_holds(&site.succeeds("instances"), "port shop/carrier is stopped");
    assert_holds(
        &site.succeeds(&format!("instance {}", text(&sender, "id"))),
        "port shop/carrier is stopped",
    );

    for id in [text(&sender, "id"), &stray] {
        for value in [id, &id[id.len() - 8..], &id.to_uppercase()] {
            assert!(
                listed(&site, &format!("track {value}")).iter().any(|it| it["id"] == id),
                "{value}"
            );
        }
    }
}

#[tokio::test]
async fn a_list_is_newest_first_and_narrowed_by_place_and_time() {
    let (site, _partner, _node) = shop("").await;
    let mut ids = Vec::new();
    for _ in 0..250 {
        ids.push(publish(&site, "shop/in", r#"{"card": 7}"#).await);
    }
    until_idle(&site).await;
    let between = listed(&site, "track 7").remove(0);
    let later = text(&between, "at").parse::<jiff::Timestamp>().unwrap()
        + std::time::Duration::from_millis(1);
    eventually("a later moment", async || (jiff::Timestamp::now() > later).then_some(())).await;
    ids.push(publish(&site, "shop/in", r#"{"note": 7}"#).await);
    until_idle(&site).await;

    let rows = listed(&site, "track 7");
    assert!(rows.is_sorted_by(|a, b| text(a, "at") >= text(b, "at")));
    let mut listed_ids = Vec::from_iter(rows.iter().map(|it| text(it, "id")));
    listed_ids.sort_unstable();
    ids.sort_unstable();
    assert_eq!(listed_ids, ids);
    let today = &later.to_string()[..10];
    for (filter, count) in [
        ("--port notes".to_owned(), 1),
        ("7 --port shop/bin".into(), 250),
        ("7 --port in --app shop".into(), 251),
        ("7 --port carrier".into(), 0),
        (format!("7 --since {later}"), 1),
        (format!("--until {}", text(&between, "at")), 250),
        (format!("7 --since 1h --until {today}"), 251),
        ("7 --until 1h".into(), 0),
    ] {
        assert_eq!(found(&site, &filter).len(), count, "{filter}");
    }
    assert_holds(&site.fails("track 7 --app shp"), "shop");
}

#[tokio::test]
async fn the_bytes_are_kept_as_they_came_and_went() {
    let (site, partner, _node) = shop("").await;
    site.write("packed/Note-9.b64", "eyJub3RlIjogOX0=");
    partner
        .script(r#"{"ship":8}"#, [Answer::WithBody(503, "busy"), Answer::WithBody(201, "thanks")]);
    publish(&site, "shop/in", r#"{"order": 8}"#).await;
    until_idle(&site).await;

    let note = row(&site, "note-9.b64", "Note");
    let bytes = |id: &str, flag| site.succeeds(&format!("message {id} {flag}"));
    let all = ["--received", "--body", "--sent"].map(|flag| bytes(text(&note, "id"), flag));
    assert_eq!(all, ["eyJub3RlIjogOX0=", r#"{"note": 9}"#, r#"{"ship":9}"#]);

    let shipment = row(&site, "8", "Shipment");
    let id = text(&shipment, "id");
    assert_eq!([bytes(id, "--sent"), bytes(id, "--answer")], [r#"{"ship":8}"#, "thanks"]);
    let trail = listed(&site, &format!("message {id}")).remove(0)["trail"].take();
    let hops = trail.as_array().unwrap().iter().map(|it| json!([it["kind"], it["status"]]));
    assert_eq!(
        json!(Vec::from_iter(hops)),
        json!([["queued", null], ["attempted", 503], ["delivered", 201]])
    );
    assert_holds(&site.fails(&format!("message {id} --received")), "no bytes for --received");
}

#[tokio::test]
async fn a_limited_token_finds_and_repeats_nothing_of_other_applications() {
    let mut site = crate::site();
    site.write(
        "tokens.yaml",
        "all: { token: all-0123456789abcdef, roles: [admin] }
hr: { token: hr-0123456789abcdef, roles: [admin], applications: [hr] }",
    );
    site.token = Some("all-0123456789abcdef".into());
    let _node = crate::node_with(&site, include_str!("shop.yaml"), "--tokens tokens.yaml").await;
    let id = publish(&site, "shop/in", r#"{"note": 1}"#).await;
    until_idle(&site).await;
    let all = site.token.replace("hr-0123456789abcdef".into());
    assert_eq!([found(&site, "1"), found(&site, &id), found(&site, "")], [[""; 0]; 3]);
    for command in ["message", "message --body", "message --sent", "resend", "resend --republish"] {
        site.fails(&format!("{command} {id}"));
    }
    assert_eq!(listed(&site, "erase 1")[0]["messages"], 0);
    site.token = all;
    assert_eq!(found(&site, "1"), ["Note delivered"]);
}
