//! Moving instances to a corrected version, from the command line. `behaviour/upgrades` has what fits.

use serde_json::json;

use crate::{assert_holds, delivered, listed, lists, node_with, publish, site, text, until_idle};

fn billing(total: &str, steps: &str) -> String {
    format!(
        "application: app
messages:
  Order: {{ format: json, when: has(body.order), promote: {{ Id: body.order }} }}
  Go: {{ format: json, when: has(body.go), promote: {{ Id: body.go }} }}
  Bill: {{ format: json }}
maps:
  bill: {{ from: Order, type: Bill, body: '${{{total}}}' }}
ports:
  in: {{ receive: api, type: [Order, Go] }}
  out: {{ send: file, folder: out }}
orchestrations:
  bill:
    correlations: {{ id: [Id] }}
    steps:
      - {{ receive: Order, as: order, initialize: id }}
      {steps}
      - {{ construct: Bill, as: bill, map: bill, from: order }}
      - {{ send: bill, port: out }}"
    )
}

#[tokio::test]
async fn suspended_instances_go_on_with_a_corrected_map() {
    let site = site();
    let _node = node_with(&site, &billing("source.body.ordr", ""), "--partitions 3").await;
    for order in 100..120 {
        publish(&site, "app/in", &json!({ "order": order }).to_string()).await;
    }
    lists::<20>(&site, "instances --state suspended").await;
    site.write("app.yaml", billing("source.body.order", "- log: a step before it"));
    site.succeeds("deploy app.yaml");

    let errors = site.fails("resume --all");
    assert_holds(&errors, "0 resumed, 20 suspended again, 0 failed");
    assert_holds(&errors, "--upgrade");
    assert_eq!(listed(&site, "resume --all --upgrade --dry-run").len(), 20);
    assert!(
        listed(&site, "instances --state suspended")
            .iter()
            .map(|it| &it["version"])
            .eq([1; 20].iter())
    );

    let resumed = listed(&site, "resume --all --upgrade");
    assert!(resumed.iter().all(|it| it["new_version"] == 2 && it["reason"].is_null()));
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), Vec::from_iter((100..120).map(|it| it.to_string())));
    assert_holds(
        &site.succeeds(&format!("instance {}", text(&resumed[0], "id"))),
        "from version 1 to 2",
    );
}

#[tokio::test]
async fn a_waiting_instance_is_moved_only_if_it_fits() {
    let (site, wait) = (site(), "- { name: wait, receive: Go, follow: id }");
    let node = node_with(&site, &billing("1", wait), "").await;
    publish(&site, "app/in", r#"{"order": 1}"#).await;
    let [instance] = lists(&site, "instances --state waiting").await;
    let id = text(&instance, "id");
    site.write("app.yaml", billing("2", "- delay: 1d"));
    site.succeeds("deploy app.yaml");
    for command in
        [format!("upgrade {id}"), "upgrade --all".into(), "upgrade --all --dry-run".into()]
    {
        assert_holds(&site.fails(&command), "does not fit version 2: it needs the step \"wait\"");
    }
    assert_eq!(listed(&site, "instances"), std::slice::from_ref(&instance));

    site.write("app.yaml", billing("3", wait));
    site.succeeds("deploy app.yaml");
    assert_holds(&site.succeeds("upgrade --all --dry-run"), "would upgrade");
    assert_eq!(site.succeeds("upgrade --all"), format!("upgraded {id} from version 1 to 3\n"));
    assert_eq!(site.succeeds("upgrade --all"), "");
    node.kill();
    let _node = site.start("node").await;
    publish(&site, "app/in", r#"{"go": 1}"#).await;
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), ["3"]);
    assert_eq!(listed(&site, "audit").iter().filter(|it| it["action"] == "upgrade").count(), 1);
}
