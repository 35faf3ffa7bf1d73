//! A port that does not work shows in `ports`, `causes` and the metrics, until it is mended.

use std::fs;

use cluster_tests::{Answer, Partner, Site, eventually};

use crate::{assert_holds, listed, lists, node_with, publish, site, text, until_idle};

fn application(port: &str) -> String {
    format!(
        "application: app
messages: {{ Job: {{ format: json }} }}
ports:
  api: {{ receive: api }}
  it: {{ {port} }}"
    )
}

async fn is_failing_in_metrics(site: &Site) -> bool {
    let metrics = reqwest::get(site.url("/metrics")).await.unwrap().text().await.unwrap();
    let mut lines = metrics.lines().filter(|line| line.starts_with("fermata_port_failing{"));
    lines.any(|line| line.ends_with(r#"port="it"} 1"#))
}

/// Waits until the port fails, with one cause.
async fn fails(site: &Site, code: &str, reason: &str) {
    let find = async || listed(site, "causes").into_iter().find(|it| it["code"] == code);
    assert_eq!(eventually(code, find).await["place"], "port app/it");
    let port = listed(site, "ports").into_iter().find(|it| it["name"] == "it").unwrap();
    assert_eq!((text(&port, "state"), port["failing"].as_bool()), ("started", Some(true)));
    assert_holds(text(&port, "last_failure"), reason);
    assert_holds(&site.succeeds("ports"), " failing ");
    assert!(is_failing_in_metrics(site).await);
}

async fn is_mended(site: &Site) {
    lists::<0>(site, "causes").await;
    let ports = listed(site, "ports");
    assert!(ports.iter().all(|it| it["failing"] == false && it["last_failure"].is_null()));
    assert!(!is_failing_in_metrics(site).await);
}

#[tokio::test]
async fn a_folder_that_cannot_be_read() {
    let site = site();
    site.write("in", "not a folder");
    let port = application("receive: file, folder: in");
    let node = node_with(&site, &port, "--partitions 3").await;
    fails(&site, "FolderFailed", "in is not a folder").await;
    node.kill();
    let _node = site.start("node").await;
    fails(&site, "FolderFailed", "in is not a folder").await;
    fs::remove_file(site.path("in")).unwrap();
    is_mended(&site).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_that_cannot_be_claimed() {
    let site = site();
    // The file's path is as long as the system allows, so that in a work folder it is too long.
    let room = 4_090 - 250 - site.path("").canonicalize().unwrap().as_os_str().len();
    let folder = &"folder/".repeat(room)[..room - 1];
    let folder = format!("{folder}x");
    let stuck = format!("{folder}/{}", "a".repeat(250));
    site.write(&stuck, "1");
    site.write(&format!("{folder}/b"), "2");
    let ports = application(&format!("receive: file, folder: {folder}, settle: 10ms"))
        + "\n  out: { send: file, folder: out, filter: 'true' }";
    let _node = node_with(&site, &ports, "").await;
    fails(&site, "FileStuck", "cannot move").await;
    assert_holds(&site.client().await_idle().await.unwrap_err().to_string(), "cannot move");
    assert_eq!(crate::delivered(&site, "out"), ["2"]);
    fs::rename(site.path(&stuck), site.path(&format!("{folder}/a"))).unwrap();
    is_mended(&site).await;
}

#[tokio::test]
async fn a_partner_that_is_down_also_after_a_restart() {
    for (retry, code) in
        [("count: 1, interval: 1h", "DeliveryFailing"), ("count: 0", "DeliveryFailed")]
    {
        let (site, partner) = (site(), Partner::start().await);
        let url = partner.url();
        let port = format!("send: http, url: '{url}', filter: 'true', retry: {{ {retry} }}");
        let node = node_with(&site, &application(&port), "--partitions 3").await;
        partner.script("1", [Answer::Status(503)]);
        let id = publish(&site, "app/api", "1").await;
        fails(&site, code, "503").await;
        node.kill();
        let _node = site.start("node").await;
        fails(&site, code, "503").await;
        assert_eq!(listed(&site, "causes").len(), 1);
        if code == "DeliveryFailing" {
            site.succeeds(&format!("suspend {id}"));
        }
        site.succeeds(&format!("resume {id}"));
        until_idle(&site).await;
        is_mended(&site).await;
    }
}

#[tokio::test]
async fn a_partner_that_is_down_behind_a_backup() {
    let (site, partner) = (site(), Partner::start().await);
    let options = "filter: 'true', retry: { count: 0 }, backup: { send: discard }";
    let port = format!("send: http, url: '{}', {options}", partner.url());
    let _node = node_with(&site, &application(&port), "").await;
    partner.script("1", [Answer::Status(503)]);
    publish(&site, "app/api", "1").await;
    until_idle(&site).await;
    fails(&site, "DeliveryFailing", "503").await;
    publish(&site, "app/api", "2").await;
    is_mended(&site).await;
}

#[tokio::test]
async fn work_with_no_worker() {
    let site = site();
    let _node = node_with(&site, &application("send: worker, filter: 'true'"), "").await;
    is_mended(&site).await;
    let id = publish(&site, "app/api", "1").await;
    fails(&site, "NoWorker", "no worker is connected").await;
    site.succeeds(&format!("terminate {id}"));
    is_mended(&site).await;
}

#[tokio::test]
async fn a_schedule_that_cannot_make_its_message() {
    let site = site();
    let definition = |when: &str| {
        let port = "receive: schedule, cron: '* * * * * *', type: Job, on_failure: route";
        application(port).replace("json", &format!("json, when: '{when}'"))
            + "\n  jobs: { send: discard, filter: 'true' }
  failures: { send: discard, filter: \"message.type == 'FailedMessage'\" }"
    };
    let _node = node_with(&site, &definition("has(body.order)"), "").await;
    fails(&site, "Unrecognised", "Unrecognised: ").await;
    site.write("app.yaml", definition("has(body.due)"));
    site.succeeds("deploy app.yaml");
    is_mended(&site).await;
}

#[tokio::test]
async fn a_stored_version_that_no_longer_compiles() {
    let site = site();
    let port = "receive: file, folder: 'in${size(range(500).map(n, n))}'";
    let node = node_with(&site, &application(port), "").await;
    node.kill();
    let _node = site.start("node --max-cost 20").await;
    let [cause] = lists(&site, "causes --app app").await;
    assert_holds(text(&cause, "reason"), "VersionUnreadable: version 1 ");
    assert_holds(&site.fails("ports --app app"), "application app: VersionUnreadable");
    let metrics = reqwest::get(site.url("/metrics")).await.unwrap().text().await.unwrap();
    assert_holds(&metrics, r#"version_unreadable{application="app",partition="0",version="1"} 1"#);
    site.write("app.yaml", application("receive: api"));
    site.succeeds("deploy app.yaml");
    is_mended(&site).await;
}
