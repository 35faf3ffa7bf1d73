//! Overrides of settings, from one deployment to the next.

use cluster_tests::Site;
use serde_json::{Value, json};

use crate::{assert_holds, listed, site};

fn write(site: &Site, settings: &str) {
    let ports = "ports: { erp: { send: http, url: '${settings.url}' } }";
    let ports = if settings.contains("{ url") { ports } else { "" };
    site.write("app.yaml", format!("application: shop\nsettings: {settings}\n{ports}"));
}

fn deploy(site: &Site, flags: &str) -> Value {
    listed(site, &format!("deploy app.yaml {flags}")).remove(0)
}

const DEFAULTS: &str = "{ url: 'http://127.0.0.1:9/test', limit: 1 }";
const LIVE: &str = "--set url=http://127.0.0.1:9/live";

#[tokio::test]
async fn an_override_lasts_until_it_is_unset() {
    let site = site();
    let node = site.start("node").await;
    write(&site, DEFAULTS);
    deploy(&site, LIVE);
    assert_eq!(deploy(&site, "")["changed"], false);
    let second = deploy(&site, "--set limit=2");
    assert_eq!(second["changed_settings"], json!(["limit"]));
    assert_eq!(second["overridden"], json!(["limit", "url"]));
    site.succeeds("undeploy shop");
    node.kill();

    let _node = site.start("node").await;
    // Without its override, this default is an error.
    write(&site, "{ url: '', limit: 1 }");
    assert_eq!(deploy(&site, "")["ports"][0]["address"], "http://127.0.0.1:9/live");
    write(&site, DEFAULTS);
    assert_holds(&site.fails("deploy app.yaml --unset ulr"), r#"did you mean "url"?"#);
    assert_holds(&site.fails(&format!("deploy app.yaml --unset url {LIVE}")), "both set and unset");
    let last = deploy(&site, "--unset url");
    assert_eq!(last["ports"][0]["address"], "http://127.0.0.1:9/test");
    assert_eq!(
        (&last["changed_settings"], &last["settings"]["limit"]),
        (&json!(["url"]), &json!("2"))
    );
}

#[tokio::test]
async fn an_override_is_not_lost_with_its_setting() {
    let site = site();
    let _node = site.start("node").await;
    write(&site, DEFAULTS);
    deploy(&site, &format!("{LIVE} --set limit=2"));

    write(&site, "{ erp_url: 'http://127.0.0.1:9/test', limit: 1 }");
    assert_holds(&site.fails("deploy app.yaml"), "--set erp_url=VALUE");
    write(&site, "{ limit: true }");
    assert_holds(&site.fails("deploy app.yaml"), "--unset NAME");
    write(&site, "{ limit: 1 }");
    assert_eq!(deploy(&site, "")["unused_overrides"], json!(["url"]));
    write(&site, DEFAULTS);
    assert_eq!(deploy(&site, "")["ports"][0]["address"], "http://127.0.0.1:9/live");
}
