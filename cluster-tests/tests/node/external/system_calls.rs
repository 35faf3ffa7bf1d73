//! What `strace` sees of the order in which a node writes and syncs.

use std::collections::HashMap;
use std::fs;

use cluster_tests::invoices::{self, Invoice};
use cluster_tests::{Node, eventually, noise};

use crate::http::post;
use crate::{publish, site};

const REQUESTS: u32 = 20;

/// A system call, with the lines of the trace at which it began and returned.
struct Call {
    text: String,
    began: usize,
    returned: usize,
}

fn calls(trace: &str) -> Vec<Call> {
    let (mut calls, mut unfinished) = (Vec::new(), HashMap::new());
    for (number, line) in trace.lines().enumerate() {
        let Some((thread, text)) = line.split_once(' ') else { continue };
        if text.ends_with("<unfinished ...>") {
            unfinished.insert(thread, (number, text));
        } else {
            let (began, start) = unfinished.remove(thread).unwrap_or((number, ""));
            calls.push(Call {
                text: format!("{start}{text}").trim().into(),
                began,
                returned: number,
            });
        }
    }
    calls
}

#[tokio::test]
async fn an_acknowledgement_follows_a_sync_of_the_log_that_holds_its_message() {
    let site = site();
    site.write("app.yaml", invoices::definition());
    // With -D the node is the child, and so is what gets killed.
    let traced = "trace=write,writev,pwrite64,sendto,sendmsg,fsync,fdatasync";
    let strace = ["strace", "-D", "-f", "-y", "-s", "65536", "-e", traced, "-o", "trace"];
    let _node = Node::start(&site, site.under(&strace, "node")).await;
    site.succeeds("deploy app.yaml");

    for number in 0..REQUESTS {
        let invoice = Invoice { year: 2024, number };
        let (_, answer) = post(&site, "/ports/invoices/inbox", "", &invoice.xml()).await;
        let is_answer = |it: &&Call| {
            it.text.contains("202 Accepted") && it.text.contains(answer["id"].as_str().unwrap())
        };
        let calls = eventually("the answer to be traced", async || {
            let calls = calls(&String::from_utf8_lossy(&fs::read(site.path("trace")).unwrap()));
            calls.iter().any(|it| is_answer(&it)).then_some(calls)
        })
        .await;

        let answered = calls.iter().find(is_answer).unwrap();
        let mut on_log = calls.iter().filter(|it| it.text.contains("/partitions/0/log/"));
        let written = on_log.find(|it| it.text.contains(&format!("<ID>{number}</ID>"))).unwrap();
        let file = written.text.split(['(', '>']).nth(1).unwrap();
        let is_sync =
            |it: &Call| it.text.contains(&format!("sync({file}>")) && it.text.ends_with("= 0");
        assert!(
            on_log.any(|it| is_sync(it)
                && written.returned < it.began
                && it.returned < answered.began),
            "no sync of {file} between lines {} and {}",
            written.returned,
            answered.began
        );
    }
}

#[tokio::test]
async fn the_archive_names_a_value_file_durably_before_a_version_refers_to_it() {
    let site = site();
    site.write(
        "app.yaml",
        "application: kept\nmessages: { Note: { format: text } }\nports: { in: { receive: api } }\n",
    );
    let traced = "trace=openat,fsync,rename,renameat,renameat2";
    let strace = ["strace", "-D", "-f", "-y", "-e", traced, "-o", "trace"];
    let _node = Node::start(&site, site.under(&strace, "node")).await;
    site.succeeds("deploy app.yaml");
    // Nothing subscribes to it, so it stays, and is large enough to be flushed.
    publish(&site, "kept/in", &noise(4 << 20)).await;

    let (created, synced, published) = eventually("a flush to be traced", async || {
        let calls = calls(&String::from_utf8_lossy(&fs::read(site.path("trace")).unwrap()));
        let first = |after: usize, parts: [&str; 2]| {
            let mut later = calls.iter().filter(|it| it.began > after);
            later.find(|it| parts.iter().all(|part| it.text.contains(part)))
        };
        let created = first(0, ["/archive/blobs/", "O_CREAT"])?.returned;
        let published = first(created, ["rename", "/archive/current"])?.began;
        Some((created, first(created, ["fsync(", "/archive/blobs>"])?.returned, published))
    })
    .await;
    assert!(synced < published, "no sync between lines {created} and {published}");
}

/// sled is left out, since it is rebuilt after a power cut.
#[tokio::test]
async fn the_name_of_every_new_folder_is_synced_before_the_node_works() {
    let site = site();
    site.write("app.yaml", "application: app");
    let strace = ["strace", "-D", "-f", "-y", "-e", "trace=mkdir,mkdirat,fsync", "-o", "trace"];
    let _node = Node::start(&site, site.under(&strace, "node")).await;
    site.succeeds("deploy app.yaml");

    let calls = calls(&fs::read_to_string(site.path("trace")).unwrap());
    let made = calls.iter().filter(|it| it.text.starts_with("mkdir") && it.text.ends_with("= 0"));
    let mut folders = Vec::from_iter(made.map(|it| (it.text.split('"').nth(1).unwrap(), it)));
    folders.retain(|(path, _)| path.contains("/fermata-data/") && !path.contains("/sled"));
    assert!(folders.iter().any(|(path, _)| path.ends_with("/archive/blobs")));
    for (path, made) in folders {
        let parent = format!("<{}>", path.rsplit_once('/').unwrap().0);
        let is_sync = |it: &Call| it.text.starts_with("fsync(") && it.text.contains(&parent);
        assert!(calls.iter().any(|it| is_sync(it) && it.began > made.returned), "{path}");
    }
}
