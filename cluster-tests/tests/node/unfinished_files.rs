//! Files that their writers have not finished, or go on with after a port has taken them.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use cluster_tests::{Site, eventually, files_in};
use serde_json::Value;

use crate::{assert_holds, delivered, listed, lists, node_with, site, text, until_idle};

/// Copies each file to `out`.
fn relay(format: &str, options: &str) -> String {
    format!(
        "application: relay
messages: {{ Note: {{ format: {format} }} }}
ports:
  in: {{ receive: file, folder: in, {options} }}
  out: {{ send: file, folder: out, filter: 'true' }}"
    )
}

fn append(path: PathBuf, part: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    file.write_all(part.as_bytes()).unwrap();
}

async fn delivers(site: &Site, expected: &[&str]) {
    let what = format!("{expected:?} to be delivered");
    eventually(&what, async || (delivered(site, "out") == expected).then_some(())).await;
}

/// Where the port keeps a file that it has taken. Writing there is what a writer on another machine
/// does, who still has the file open.
fn kept(site: &Site, name: &str) -> PathBuf {
    let claims = files_in(&site.path(".fermata-taken"));
    claims.iter().map(|claim| claim.join(name)).find(|path| path.exists()).unwrap()
}

async fn grown(site: &Site) -> (Value, String) {
    let is_grown = |it: &Value| text(it, "reason").starts_with("FileGrew");
    let find = async || listed(site, "messages --state suspended").into_iter().rfind(is_grown);
    let message = eventually("a file to have grown", find).await;
    let body = site.succeeds(&format!("message --body {}", text(&message, "id")));
    (message, body)
}

#[tokio::test]
async fn a_temporary_name_is_taken_only_if_the_pattern_names_it() {
    let temporary =
        "a.tmp b.csv.FilePart c.PART d.crdownload ~$e.csv f.csv.tmp.4711 g.csv~ h.partial";
    for (pattern, expected) in [
        ("*", &["i.csv", "j.txt", "tmp.parts"][..]),
        ("*.*", &["i.csv", "j.txt", "tmp.parts"]),
        ("*.t*", &["j.txt"]),
        ("*.{csv,TMP}", &["a.tmp", "i.csv"]),
        ("~$*", &["~$e.csv"]),
    ] {
        let site = site();
        for name in temporary.split(' ').chain(["i.csv", "j.txt", "tmp.parts"]) {
            site.write(&format!("in/{name}"), name);
        }
        site.write("app.yaml", relay("text", &format!("settle: 10ms, pattern: '{pattern}'")));
        site.succeeds("run app.yaml --until-idle");
        assert_eq!(delivered(&site, "out"), expected, "{pattern}");
    }
}

#[tokio::test]
async fn a_folder_is_published_without_its_temporary_files() {
    let site = site();
    for name in ["a.txt", "b.txt.part", "c.tmp"] {
        site.write(&format!("samples/{name}"), name);
    }
    site.write("app.yaml", relay("text", ""));
    site.succeeds("run app.yaml samples samples/c.tmp --until-idle");
    assert_eq!(delivered(&site, "out"), ["a.txt", "c.tmp"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_open_file_waits_for_its_writer_and_holds_up_no_other() {
    let site = site();
    // Only `/proc` shows the first writer. Only inotify shows the second, whose descriptor is in a
    // socket's queue.
    fs::create_dir(site.path("in")).unwrap();
    let mut early = File::create(site.path("in/early")).unwrap();
    early.write_all(b"12").unwrap();
    let _node = node_with(&site, &relay("text", "settle: 10ms"), "").await;
    site.write("in/first", "a");
    delivers(&site, &["a"]).await;
    let hidden = {
        use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
        let (sender, queue) = std::os::unix::net::UnixStream::pair().unwrap();
        let mut file = File::create(site.path("in/hidden")).unwrap();
        file.write_all(b"b").unwrap();
        let mut space = [std::mem::MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (mut control, files) =
            (SendAncillaryBuffer::new(&mut space), [std::os::fd::AsFd::as_fd(&file)]);
        assert!(control.push(SendAncillaryMessage::ScmRights(&files)));
        sendmsg(&sender, &[std::io::IoSlice::new(b".")], &mut control, SendFlags::empty()).unwrap();
        queue
    };
    site.write("in/later", "c");
    let _reader = File::open(site.path("in/later"));

    let [cause] = lists(&site, "causes").await;
    assert_holds(text(&cause, "reason"), "FileOpen: in/early has been open for writing");
    assert_eq!(delivered(&site, "out"), ["a", "c"]);
    early.write_all(b"500.00").unwrap();
    drop((early, hidden));
    delivers(&site, &["12500.00", "a", "b", "c"]).await;
    lists::<0>(&site, "causes").await;
}

#[tokio::test]
async fn by_default_a_writer_may_close_a_file_and_pause() {
    let site = site();
    let _node = node_with(&site, &relay("text", ""), "").await;
    append(site.path("in/a"), "12");
    // The pause is what is tested.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    append(site.path("in/a"), "500.00");
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), ["12500.00"]);
}

#[tokio::test]
async fn an_empty_file_waits_longer_and_holds_up_no_other() {
    let site = site();
    site.write("in/a", "");
    site.write("in/b", "b");
    let _node = node_with(&site, &relay("text", "settle: 3s"), "").await;
    delivers(&site, &["b"]).await;
    append(site.path("in/a"), "a");
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), ["a", "b"]);
}

#[tokio::test]
async fn a_file_that_grows_after_it_was_taken_is_suspended_whole_even_across_a_crash() {
    let site = site();
    let node = node_with(&site, &relay("text", "settle: 10ms"), "").await;
    site.write("in/a.txt", "12");
    site.write("in/b.txt", "same");
    until_idle(&site).await;
    File::open(kept(&site, "b.txt")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    append(kept(&site, "a.txt"), "500");
    let (message, body) = grown(&site).await;
    assert_eq!((&*body, text(&message["properties"], "FileName")), ("12500", "a.txt"));
    assert_holds(text(&message, "reason"), "Its first 2 bytes were published as msg_");
    assert_holds(&site.fails(&format!("resume {}", text(&message, "id"))), "--body");
    site.succeeds(&format!("terminate {}", text(&message, "id")));

    until_idle(&site).await;
    node.kill();
    append(kept(&site, "a.txt"), ".00");
    let _node = site.start("node").await;
    let (message, body) = grown(&site).await;
    assert_eq!(body, "12500.00");
    assert_holds(text(&message, "reason"), "Its first 2 bytes were published as msg_");
    site.write("rest", "12488.00");
    site.succeeds(&format!("resume {} --body rest", text(&message, "id")));
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), ["12", "12488.00", "same"]);
    assert_eq!(listed(&site, "messages").len(), 0);
}

#[tokio::test]
async fn the_rest_of_a_file_is_told_from_a_new_file_of_the_same_name() {
    let declared = "csv, columns: [Name, Amount]";
    for (format, first, second, is_rest) in [
        (declared, "Name,Amount\nAda,12", "500.00\nBo,1\n", true),
        (declared, "Name,Amount\nAda,12", "Name,Amount\nBo,1\n", false),
        ("csv", "Name,Amount\nAda,12", "500.00", true),
        ("csv", "Name,Amount\nAda,12\n", "Bo,1\nCy,2\n", true),
        ("csv", "Name,Amount\nAda,12\n", "amount,name\n1,Bo\n", false),
        ("csv", "Name,Amount\nAda,12\n", "Name,Amount\n", false),
        ("text", "pay 12", "500.00\n", true),
        ("text", "pay 12\n", "pay 12\n", false),
        ("json", "1", "2", false),
    ] {
        let site = site();
        let _node = node_with(&site, &relay(format, "settle: 50ms"), "").await;
        for part in [first, second] {
            append(site.path("in/a"), part);
            until_idle(&site).await;
        }
        assert_eq!(delivered(&site, "out").len(), if is_rest { 1 } else { 2 }, "{second:?}");
        if is_rest {
            assert_eq!(grown(&site).await.1, [first, second].concat());
        }
    }
}

#[tokio::test]
async fn a_file_whose_first_part_was_refused_is_resumed_whole() {
    let site = site();
    let _node = node_with(&site, &relay("json", "settle: 50ms"), "").await;
    for part in [r#"{"amount": 12"#, "500}"] {
        append(site.path("in/a.json"), part);
        until_idle(&site).await;
    }
    let (message, _) = grown(&site).await;
    assert_holds(text(&message, "reason"), "bytes were refused as msg_");
    site.succeeds(&format!("resume {}", text(&message, "id")));
    delivers(&site, &[r#"{"amount": 12500}"#]).await;
}

#[tokio::test]
async fn a_file_that_was_taken_long_ago_is_deleted() {
    let site = site();
    let node = node_with(&site, &relay("text", "settle: 10ms"), "").await;
    site.write("in/a", "a");
    until_idle(&site).await;
    node.kill();
    // A claim's name ends with a ULID, which starts with its time.
    let claim = files_in(&site.path(".fermata-taken")).remove(0);
    let (prefix, _) = claim.to_str().unwrap().rsplit_once('-').unwrap();
    fs::rename(&claim, format!("{prefix}-{}", "0".repeat(26))).unwrap();
    let _node = site.start("node").await;
    let is_gone = async || files_in(&site.path(".fermata-taken")).is_empty().then_some(());
    eventually("the file to be deleted", is_gone).await;
    assert_eq!(listed(&site, "messages").len(), 0);
}
