use cluster_tests::{eventually, seeded};
use rand::distr::{Alphanumeric, SampleString};

use super::{found, row, shop};
use crate::{assert_holds, listed, lists, publish, text, until_idle};

#[tokio::test]
async fn track_says_what_is_kept_and_for_how_long() {
    let (site, _partner, _node) = shop("").await;
    let card = publish(&site, "shop/in", r#"{"card": 1}"#).await;
    let ping = publish(&site, "shop/in", r#"{"ping": 1}"#).await;
    let brief = publish(&site, "shop/in", r#"{"brief": 1}"#).await;
    until_idle(&site).await;
    lists::<1>(&site, "track 1").await;
    assert_eq!(found(&site, "1"), ["Card delivered"]);
    for command in ["message --body", "message --received", "message --sent", "resend"] {
        assert_holds(&site.fails(&format!("{command} {card}")), "bodies: false");
    }
    let note = publish(&site, "shop/in", r#"{"note": 2}"#).await;
    until_idle(&site).await;
    assert_eq!(site.succeeds(&format!("message {note} --received")), r#"{"note": 2}"#);
    for id in [ping, brief] {
        assert_holds(&site.fails(&format!("message {id}")), "no longer tracked");
    }
}

#[tokio::test]
async fn work_in_hand_is_found_with_tracking_off() {
    let (site, _partner, _node) = shop("--keep-tracked 0s").await;
    site.succeeds("port stop shop/notes");
    publish(&site, "shop/in", r#"{"note": 1}"#).await;
    assert_eq!(found(&site, "1"), ["Note queued"]);
    site.succeeds("port start shop/notes");
    until_idle(&site).await;
    assert_eq!(found(&site, "1"), [""; 0]);
}

#[tokio::test]
async fn over_its_budget_tracking_drops_the_oldest_and_says_so() {
    let ((site, _partner, _node), mut random) = (shop("--max-tracked 600KiB").await, seeded());
    for note in 0..60 {
        let padding = Alphanumeric.sample_string(&mut random, 40_000);
        publish(&site, "shop/in", &format!(r#"{{"note": {note}, "padding": "{padding}"}}"#)).await;
    }
    until_idle(&site).await;
    let is_within = |it: &serde_json::Value| it["bytes"].as_u64().is_some_and(|it| it <= 600 << 10);
    let status =
        async || Some(listed(&site, "status").remove(0)["tracking"].take()).filter(is_within);
    assert!(eventually("tracking to fit its budget", status).await["dropped_until"].is_string());
    assert_eq!([found(&site, "0").len(), found(&site, "59").len()], [0, 1]);
    let remarks = site.fermata("track 0").output().unwrap().stderr;
    assert_holds(&String::from_utf8_lossy(&remarks), "for want of disk");
    assert_holds(&site.log(), "dropped");
}

#[tokio::test]
async fn erasing_takes_what_was_made_from_a_value_and_nothing_else() {
    let (site, _partner, node) = shop("").await;
    for body in [r#"{"order": "ann"}"#, r#"{"order": "bob"}"#, r#"{"stray": "ann"}"#] {
        publish(&site, "shop/in", body).await;
    }
    let sheet = publish(&site, "shop/sheets", "Id\nann\nbob\n").await;
    until_idle(&site).await;
    let (before, shipment) =
        ([found(&site, "ann"), found(&site, "bob")], row(&site, "ann", "Shipment"));

    assert_holds(&site.fails("erase ann --dry-run"), "is still at the message box");
    assert_eq!(found(&site, "ann"), before[0]);
    site.succeeds("terminate --all");
    let erased = listed(&site, "erase ann").remove(0);
    assert_eq!(["messages", "instances", "containers"].map(|it| erased[it].clone()), [4, 1, 1]);
    node.kill();
    let _node = site.start("node").await;

    assert_eq!([found(&site, "ann"), found(&site, "bob")], [Vec::new(), before[1].clone()]);
    assert_eq!(listed(&site, "instances").len(), 1);
    site.fails(&format!("message {} --body", text(&shipment, "id")));
    site.fails(&format!("message {sheet} --body"));
    assert_eq!(
        site.succeeds(&format!("message {} --body", text(&row(&site, "bob", "Row"), "id"))),
        r#"{"Id":"bob"}"#
    );
    let audit = site.succeeds("audit");
    assert!(audit.contains("erase") && !audit.contains("ann"), "{audit}");
}

#[tokio::test]
async fn nothing_is_erased_while_work_is_in_hand() {
    let (site, _partner, _node) = shop("").await;
    site.succeeds("port stop shop/notes");
    publish(&site, "shop/in", r#"{"note": "ann"}"#).await;
    for _ in 0..2 {
        assert_holds(&site.fails("erase ann"), "is still at port shop/notes");
        assert_eq!(found(&site, "ann"), ["Note queued"]);
    }
}

#[tokio::test]
async fn what_one_application_erases_or_resends_leaves_another_alone() {
    let (site, _partner, _node) = shop("").await;
    site.write(
        "b.yaml",
        "application: b\nports: { bin: { send: discard, from: shop, filter: 'true' } }",
    );
    site.succeeds("deploy b.yaml");
    publish(&site, "shop/sheets", "Id\nann\n").await;
    until_idle(&site).await;
    let id = text(&row(&site, "ann", "Row"), "id").to_owned();
    assert_eq!(listed(&site, "resend --all --port shop/bin --dry-run").len(), 1);
    site.succeeds("erase ann --app b");
    assert_eq!(site.succeeds(&format!("message {id} --sent")), r#"{"Id":"ann"}"#);
}

#[tokio::test]
async fn erasing_one_set_takes_the_bytes_that_it_came_in_from_its_siblings() {
    let (site, _partner, _node) = shop("").await;
    site.write(
        "edi.yaml",
        "application: edi
messages: { Claim: { format: x12, set: '850', promote: { Who: body.BEG.BEG03 } } }
ports: { in: { receive: api }, out: { send: discard, filter: 'true' } }",
    );
    site.succeeds("deploy edi.yaml");
    let interchange = "ISA*00*          *00*          *ZZ*A              *ZZ*B              *300101*0000*U*00401*000000001*0*P*>~\
        GS*PO*A*B*20300101*0000*1*X*004010~ST*850*0001~BEG*00*NE*ann~SE*3*0001~\
        ST*850*0002~BEG*00*NE*bob~SE*3*0002~GE*2*1~IEA*1*000000001~";
    publish(&site, "edi/in", interchange).await;
    until_idle(&site).await;
    let bob = text(&row(&site, "bob", "Claim"), "id").to_owned();
    assert_eq!(site.succeeds(&format!("message {bob} --received")), interchange);
    site.succeeds("erase ann");
    assert_holds(&site.fails(&format!("message {bob} --received")), "erased");
    assert_holds(&site.succeeds(&format!("message {bob} --body")), "bob");
}
