//! A new version, while instances of the old one are parked.

use serde_json::json;

use crate::{delivered, listed, lists, node_with, publish, site, until_idle};

const HEAD: &str = "
application: shop
messages:
  Order: { format: json, when: has(body.order), promote: { Id: body.order } }
  Payment: { format: json, when: has(body.paid), promote: { Id: body.paid } }
  Line: { format: json }
ports:
  in: { receive: api, type: [Order, Payment] }
  out: { send: file, folder: out }
orchestrations:
  sell:
    correlations: { id: [Id] }
    steps:
      - { receive: Order, as: order, initialize: id }
";
const PAY: &str = "      - { receive: Payment, follow: id }\n";
const SHIP: &str = "      - { construct: Line, as: line, body: '${order.body.order} on VERSION' }
      - { send: line, port: out }
";

#[tokio::test]
async fn parked_instances_finish_on_their_own_version_and_have_no_twin() {
    let site = site();
    let node = node_with(&site, &[HEAD, PAY, SHIP].concat().replace("VERSION", "1"), "").await;
    publish(&site, "shop/in", r#"{"order": "a"}"#).await;
    publish(&site, "shop/in", r#"{"order": "b"}"#).await;
    lists::<2>(&site, "instances --state waiting").await;
    site.write("app.yaml", [HEAD, SHIP, PAY].concat().replace("VERSION", "2"));
    site.succeeds("deploy app.yaml");
    publish(&site, "shop/in", r#"{"paid": "a"}"#).await;
    node.kill();

    let _node = site.start("node").await;
    // The second order under this key must wait for the instance on version 1 to end.
    publish(&site, "shop/in", r#"{"order": "b"}"#).await;
    until_idle(&site).await;
    assert_eq!(listed(&site, "instances").len(), 2);
    publish(&site, "shop/in", r#"{"paid": "b"}"#).await;
    until_idle(&site).await;
    let instances = lists::<3>(&site, "instances").await;
    assert_eq!(
        instances.map(|it| json!([it["version"], it["state"]])),
        [json!([1, "completed"]), json!([1, "completed"]), json!([2, "waiting"])]
    );
    assert_eq!(delivered(&site, "out"), [r#""a on 1""#, r#""b on 1""#, r#""b on 2""#]);
}
