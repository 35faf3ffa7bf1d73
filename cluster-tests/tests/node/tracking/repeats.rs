use std::collections::HashSet;

use super::{found, row, shop};
use crate::{assert_holds, delivered, listed, publish, text, until_idle};

#[tokio::test]
async fn a_resent_message_has_the_same_bytes_and_a_new_key() {
    let (site, partner, _node) = shop("").await;
    for order in 1..=3 {
        publish(&site, "shop/in", &format!(r#"{{"order": {order}}}"#)).await;
        until_idle(&site).await;
    }
    let id = text(&row(&site, "2", "Shipment"), "id").to_owned();
    site.succeeds(&format!("resend {id} --dry-run"));
    let repeat = listed(&site, &format!("resend {id}")).remove(0);
    assert_holds(
        &site.succeeds(&format!("message {}", text(&repeat, "new_id"))),
        &format!("as a repeat of {id}"),
    );
    assert_eq!(listed(&site, "resend --all --port carrier --since 1h").len(), 3);
    until_idle(&site).await;

    let requests = partner.requests();
    let bodies = Vec::from_iter(requests.iter().map(|it| &*it.body));
    assert_eq!(bodies, [1, 2, 3, 2, 1, 2, 3].map(|it| format!(r#"{{"ship":{it}}}"#)));
    assert_eq!(
        HashSet::<_>::from_iter(requests.iter().map(|it| it.header("idempotency-key"))).len(),
        7
    );
    assert_eq!(listed(&site, "audit").iter().filter(|it| it["action"] == "resend").count(), 4);

    assert_holds(
        &site.fails(&format!("resend {}", text(&row(&site, "2", "Order"), "id"))),
        "no delivery",
    );
    for unsafe_selection in ["resend --all", "resend --port carrier"] {
        assert_eq!(site.fermata(unsafe_selection).output().unwrap().status.code(), Some(2));
    }
}

#[tokio::test]
async fn a_republished_message_passes_its_port_as_that_is_now() {
    let (site, partner, _node) = shop("").await;
    let order = publish(&site, "shop/in", r#"{"order": 1}"#).await;
    site.write("packed/a.b64", "eyJub3RlIjogOX0=");
    publish(&site, "shop/sheets", "Id\nr1\nr2\n").await;
    until_idle(&site).await;
    site.write(
        "app.yaml",
        include_str!("shop.yaml")
            .replace("ship: \"${source.body", "mended: 1, ship: \"${source.body"),
    );
    site.succeeds("deploy app.yaml");

    site.succeeds(&format!("resend --republish {order}"));
    site.succeeds("resend --republish --all --port packed");
    site.succeeds("resend --republish --all --key r2");
    until_idle(&site).await;
    assert_eq!(partner.requests().len(), 2);
    assert_eq!(delivered(&site, "notes"), [r#"{"mended":1,"ship":9}"#, r#"{"ship":9}"#]);
    assert_eq!([found(&site, "r1").len(), found(&site, "r2").len()], [1, 2]);
    assert_eq!(listed(&site, "audit").iter().filter(|it| it["action"] == "republish").count(), 3);
}

#[tokio::test]
async fn a_mended_refusal_keeps_the_bytes_that_were_received() {
    let (site, _partner, _node) = shop("").await;
    site.write("packed/a.b64", "!");
    let [refused] = crate::lists(&site, "messages --state suspended").await;
    site.write("mended", "eyJub3RlIjogOX0=");
    site.succeeds(&format!("resume {} --body mended", text(&refused, "id")));
    assert_eq!(site.succeeds(&format!("message {} --received", text(&refused, "id"))), "!");
}

#[tokio::test]
async fn the_answer_to_a_resent_request_is_not_published() {
    let (site, partner, _node) = shop("").await;
    let asking = include_str!("shop.yaml").replace("send: shipment", "request: shipment");
    site.write(
        "app.yaml",
        asking
            .replace("ordered: true", "reply: Text")
            .replace("  Sheet:", "  Text: { format: text }\n  Sheet:"),
    );
    site.succeeds("deploy app.yaml");
    publish(&site, "shop/in", r#"{"order": 1}"#).await;
    until_idle(&site).await;
    site.succeeds("resend --all --port carrier");
    until_idle(&site).await;
    assert_eq!([partner.requests().len(), listed(&site, "messages").len()], [2, 0]);
}
