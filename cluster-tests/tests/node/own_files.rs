//! No port reaches a node's data, keys, tokens or configuration.

use std::fs;
use std::os::unix::fs::symlink;

use cluster_tests::{Site, files_in};

use crate::{assert_holds, delivered, lists, node_with, publish, site, text, until_idle};

const TOKENS: &str = "root: { token: 0123456789abcdef0123, roles: [admin] }";
const CONFIG: &str = "tokens: keys/tokens.yaml";

fn application(ports: &str) -> String {
    format!(
        "application: app
messages: {{ Note: {{ format: json }} }}
ports:
  api: {{ receive: api }}
  {ports}"
    )
}

/// Its tokens are in `secrets`, by the link `keys`.
fn guarded_site() -> Site {
    let mut site = site();
    site.token = Some("0123456789abcdef0123".into());
    site.write("secrets/tokens.yaml", TOKENS);
    symlink("secrets", site.path("keys")).unwrap();
    site.write("etc/node.yaml", CONFIG);
    site
}

#[tokio::test]
async fn a_deployment_that_can_reach_them_is_refused() {
    let (site, neighbour) = (guarded_site(), site());
    let _node = site.start("node --config etc/node.yaml").await;
    let _other = neighbour.start(&format!("node --data {}", site.path("data2").display())).await;
    until_idle(&neighbour).await;
    symlink("fermata-data/partitions", site.path("link")).unwrap();
    let overwrite = "send: file, filter: 'true', exists: overwrite";
    for (port, what) in [
        ("receive: file, folder: fermata-data", "data folder"),
        ("receive: file, folder: './x/../fermata-data\\partitions/0/log'", "data folder"),
        ("receive: file, folder: link/new", "data folder"),
        ("receive: file, folder: data2/partitions", "data folder"),
        ("receive: file, folder: .", "data folder"),
        ("receive: file, folder: .fermata-taken/x", "work folder"),
        ("receive: file, folder: secrets, pattern: '*.YAML'", "--tokens"),
        ("receive: file, folder: etc", "--config"),
        (&format!("{overwrite}, folder: link"), "data folder"),
        (&format!("{overwrite}, folder: ., name: 'data2/${{message.id}}'"), "data folder"),
        (&format!("{overwrite}, folder: ., name: '${{message.body.a}}/node'"), "data folder"),
        (&format!("{overwrite}, folder: ., name: keys"), "--tokens"),
        (&format!("{overwrite}, folder: keys, name: '${{message.body.a}}.yaml'"), "--tokens"),
        (
            &format!("{overwrite}, folder: out, backup: {{ send: file, folder: link }}"),
            "data folder",
        ),
    ] {
        site.write("app.yaml", application(&format!("bad: {{ {port} }}")));
        let error = site.fails("deploy app.yaml");
        assert_holds(&error, "the port bad ");
        assert_holds(&error, what);
    }
    for port in [
        "receive: file, folder: ., pattern: '*.xml'",
        "receive: file, folder: fermata-data-in",
        &format!("{overwrite}, folder: etc, name: '${{message.body.a}}.json'"),
    ] {
        site.write("app.yaml", application(&format!("good: {{ {port} }}")));
        site.succeeds("deploy app.yaml");
    }
}

#[tokio::test]
async fn a_link_that_is_made_after_the_deployment_leads_nowhere() {
    let site = guarded_site();
    let ports = "in: { receive: file, folder: in/box, settle: 10ms }
  out: { send: file, folder: out, filter: 'true', exists: overwrite, name: '${message.body.a}/${message.body.b}' }";
    let _node = node_with(&site, &application(ports), "--config etc/node.yaml").await;
    let point_inbox_at = |folder: &str| {
        symlink(site.path(folder), site.path("in/draft")).unwrap();
        // The port makes its folder again whenever it is missing.
        while fs::rename(site.path("in/draft"), site.path("in/box")).is_err() {
            fs::remove_dir(site.path("in/box")).ok();
        }
    };
    until_idle(&site).await;
    point_inbox_at("fermata-data/partitions/0/log");
    let [cause] = lists(&site, "causes").await;
    assert_holds(text(&cause, "reason"), "fermata-data is a node's data folder");
    assert!(!files_in(&site.path("fermata-data/partitions/0/log")).is_empty());

    point_inbox_at("secrets");
    lists::<0>(&site, "causes").await;
    site.write("secrets/note", r#"{"a": "notes", "b": "1"}"#);
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out/notes").len(), 1);

    let identity = fs::read(site.path("fermata-data/node")).unwrap();
    for (folder, name) in [("fermata-data", "node"), ("keys", "tokens.yaml"), ("etc", "node.yaml")]
    {
        symlink(site.path(folder), site.path(&format!("out/{folder}"))).unwrap();
        publish(&site, "app/api", &format!(r#"{{"a": "{folder}", "b": "{name}"}}"#)).await;
    }
    for message in lists::<3>(&site, "messages --state suspended").await {
        assert_holds(text(&message, "reason"), "no port may write there");
    }
    assert_eq!(fs::read(site.path("fermata-data/node")).unwrap(), identity);
    assert_eq!([delivered(&site, "secrets"), delivered(&site, "etc")], [[TOKENS], [CONFIG]]);
}

#[tokio::test]
async fn run_keeps_its_ports_off_the_application() {
    let site = site();
    site.write("app.yaml", application("in: { receive: file, folder: ., pattern: '*.yaml' }"));
    assert_holds(&site.fails("run app.yaml --until-idle"), "the application's own files");
}

#[tokio::test]
async fn ports_work_beside_the_data_in_one_folder() {
    let site = site();
    let ports = "in: { receive: file, folder: in, settle: 10ms }
  out: { send: file, folder: out, filter: 'true' }";
    let _node = node_with(&site, &application(ports), "--data all --files all").await;
    site.write("all/in/a", "1");
    until_idle(&site).await;
    assert_eq!(delivered(&site, "all/out"), ["1"]);
    site.write("app.yaml", application("in: { receive: file, folder: partitions/0 }"));
    assert_holds(&site.fails("deploy app.yaml"), "data folder");
}
