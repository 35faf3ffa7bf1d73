//! Files that are over the limit on a message, and are taken in parts.

use cluster_tests::batches::{BATCHES, numbers};
use cluster_tests::{eventually, files_in};

use crate::{assert_holds, delivered, listed, lists, node_with, site, text, until_idle};

const FOLDER: &str = "receive: file, folder: in";
const LIMIT: &str = "--max-message 512KiB";
/// Each file then has about 12 parts.
const COUNT: usize = 150;
const LENGTH: usize = 20_000;

#[tokio::test]
async fn each_item_is_published_once_and_in_order_across_kills() {
    for batch in BATCHES {
        let site = site();
        let mut node = node_with(&site, &batch.application(FOLDER), LIMIT).await;
        site.write("in/batch", batch.file(COUNT, LENGTH));
        for least in [1, 30, 90] {
            eventually("more items", async || (numbers(&site).len() >= least).then_some(())).await;
            node.kill();
            node = site.start(&format!("node {LIMIT}")).await;
        }
        until_idle(&site).await;
        assert_eq!(numbers(&site), Vec::from_iter(1..=COUNT), "{}", batch.name);
        assert!(listed(&site, "messages").is_empty() && files_in(&site.path("in")).is_empty());
        match (batch.name, &delivered(&site, "acks")[..]) {
            ("x12", [only]) => assert_holds(only, "~AK9*A*150*150*150~"),
            ("edifact", [only]) => assert_holds(only, "'UCM+150+INVOIC:D:96A:UN+7'"),
            (name, all) => assert!(all.is_empty() && !["x12", "edifact"].contains(&name)),
        }
    }
}

#[tokio::test]
async fn a_file_that_is_cut_short_publishes_nothing_and_is_kept() {
    for batch in BATCHES {
        let site = site();
        let _node = node_with(&site, &batch.application(FOLDER), LIMIT).await;
        let file = batch.file(COUNT, LENGTH);
        let cut = &file[..file.len() - LENGTH / 2];
        site.write("in/batch", cut);
        let [message] = lists(&site, "messages --state suspended").await;
        let reason = text(&message, "reason");
        assert_holds(reason, if batch.name == "xml" { "near byte" } else { "Malformed: line " });
        assert!(std::fs::read(reason.split_once("it is now ").unwrap().1).unwrap() == cut);
        assert!(numbers(&site).is_empty());
    }
}

#[tokio::test]
async fn items_know_their_place_and_what_the_trailer_says() {
    let (site, flat) = (site(), &BATCHES[0]);
    let definition = flat.application(&format!("{FOLDER}, keep: true")).replace(
        "source.body.Number",
        "int(source.properties.Count) + source.properties.BatchSize + source.properties.BatchIndex",
    );
    let _node = node_with(&site, &definition, LIMIT).await;
    site.write("in/batch", flat.file(COUNT, LENGTH));
    until_idle(&site).await;
    assert_eq!(numbers(&site), Vec::from_iter(2 * COUNT..3 * COUNT));
    assert_eq!(files_in(&site.path("in")), [site.path("in/batch")]);
}

#[tokio::test]
async fn a_split_that_needs_all_items_and_an_item_over_the_limit_are_refused() {
    let (site, flat) = (site(), &BATCHES[0]);
    let cases = [
        (
            "'body.Item.filter(it, size(body.Item) > 0)'",
            flat.file(COUNT, LENGTH),
            "reads all the items at once",
        ),
        ("body.Item", flat.file(2, 600_000), "limit"),
    ];
    let _node = site.start(&format!("node {LIMIT}")).await;
    for (split, file, reason) in cases {
        site.write("app.yaml", flat.application(FOLDER).replace("body.Item", split));
        site.succeeds("deploy app.yaml");
        site.write("in/batch", file);
        let [message] = lists(&site, "messages --state suspended").await;
        assert_holds(text(&message, "reason"), reason);
        site.succeeds(&format!("terminate {}", text(&message, "id")));
    }
    assert!(numbers(&site).is_empty());
}

#[tokio::test]
async fn a_large_interchange_that_comes_again_is_rejected_once_and_no_part_is_resumed_by_mistake() {
    let (site, x12) = (site(), &BATCHES[3]);
    let _node = node_with(&site, &x12.application(FOLDER), LIMIT).await;
    for name in ["in/first", "in/again"] {
        site.write(name, x12.file(40, LENGTH));
        until_idle(&site).await;
    }
    site.fermata("resume --all").output().unwrap();
    until_idle(&site).await;
    assert_eq!(numbers(&site), Vec::from_iter(1..=40));
    let acknowledgements = delivered(&site, "acks").concat();
    assert_eq!(["~AK9*", "*R*025~"].map(|it| acknowledgements.matches(it).count()), [1, 1]);
}
