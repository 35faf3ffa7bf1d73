//! `--env`, overrides that reach into a map, and `deploy --dry-run`.

use cluster_tests::Site;
use serde_json::{Value, json};

use crate::{assert_holds, listed, publish, site};

const SHOP: &str = "
application: shop
settings:
  host: dev.example
  url: https://${settings.host}/orders
  limits: { max: 1, min: 0 }
  version: '1'
messages: { Order: { format: json } }
ports:
  in: { receive: api }
  erp: { send: http, url: '${settings.url}', filter: true }
";

fn shop() -> Site {
    let site = site();
    site.write("shop/app.yaml", SHOP);
    site.write(
        "shop/environments/prod.yaml",
        "\u{FEFF}host: prod.example\r\nlimits: { max: 5 }\r\nversion: 1.10\r\n",
    );
    site.write("shop/environments/test.yml", "settings: { host: test.example }");
    site
}

/// The version, the environment, and the settings `url` and `limits`.
fn deploy(site: &Site, flags: &str) -> Value {
    let it = &listed(site, &format!("deploy shop {flags}"))[0];
    let setting =
        |name| serde_json::from_str::<Value>(it["settings"][name].as_str().unwrap()).unwrap();
    json!([it["version"], it["environment"], setting("url"), setting("limits")])
}

#[tokio::test]
async fn the_environment_and_overrides_inside_a_map_last() {
    let site = shop();
    let node = site.start("node").await;
    let url = "https://prod.example/orders";
    assert_eq!(deploy(&site, "--env prod"), json!([1, "prod", url, { "max": 5, "min": 0 }]));
    assert_eq!(listed(&site, "apps")[0]["settings"]["version"], r#""1.10""#);
    assert_eq!(
        deploy(&site, "--set limits.min=2"),
        json!([2, "prod", url, { "max": 5, "min": 2 }])
    );
    node.kill();
    let _node = site.start("node").await;
    site.write("shop/environments/test.yml", "settings: { host: other.example }");
    assert_eq!(deploy(&site, ""), json!([2, "prod", url, { "max": 5, "min": 2 }]));
    assert_eq!(deploy(&site, "--env test")[2], "https://other.example/orders");
    assert_eq!(deploy(&site, r#"--set limits={"max":9}"#)[3], json!({ "max": 9 }));

    std::fs::remove_file(site.path("shop/environments/test.yml")).unwrap();
    assert_holds(&site.fails("deploy shop"), "The environment test still applies");
    let plain = deploy(&site, "--no-env --unset limits");
    assert_eq!(plain, json!([5, null, "https://dev.example/orders", { "max": 1, "min": 0 }]));
}

#[test]
fn a_mistake_is_named_with_its_place() {
    let site = shop();
    assert_holds(&site.fails("check shop --env prd"), "expected prod or test");
    assert_holds(&site.fails("check shop --set limits.mxa=1"), "did you mean \"max\"?");
    assert_holds(
        &site.fails("check shop --set limits.max=many"),
        "\"limits.max\" must be a whole number",
    );
    site.write("shop/environments/prod.yaml", "hots: a\nlimits: { max: [] }");
    let errors = site.fails("check shop --env prod");
    for part in
        ["environments/prod.yaml:1:1", "did you mean \"host\"?", "environments/prod.yaml:2:16"]
    {
        assert_holds(&errors, part);
    }
}

#[tokio::test]
async fn a_dry_run_tells_what_would_change_and_changes_nothing() {
    let site = shop();
    let _node = site.start("node").await;
    assert_holds(
        &site.succeeds("deploy shop --dry-run"),
        "would deploy shop as version 1\n  adds the message type Order",
    );
    assert!(listed(&site, "apps").is_empty());
    site.succeeds("deploy shop");
    assert_eq!(site.succeeds("deploy shop --dry-run"), "shop would stay at version 1\n");
    let preview = site.succeeds("deploy shop --dry-run --env test");
    assert_holds(
        &preview,
        "changes the port erp from https://dev.example/orders to https://test.example/orders",
    );
    assert_holds(&preview, r#"changes the setting host from "dev.example" to "test.example""#);

    site.succeeds("port stop shop/erp");
    publish(&site, "shop/in", "{}").await;
    site.write("shop/app.yaml", SHOP.replace("erp:", "crm:"));
    assert_holds(&site.fails("deploy shop --dry-run"), "removes the port erp");
    assert_eq!(listed(&site, "apps")[0]["version"], 1);
}
