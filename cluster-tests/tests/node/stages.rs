//! `decode` and `encode`. `external/stages.rs` checks them against other programs.

use std::fs;
use std::io::Write;

use cluster_tests::files_in;
use flate2::{Compression, write::GzEncoder};

use crate::{assert_holds, delivered, lists, node_with, publish, site, text, until_idle};

const LOOP: &str = "application: stages
messages: { Note: { format: json } }
ports:
  in: { receive: api }
  packed:
    { send: file, folder: packed, filter: message.properties.Port == 'in', encode: [{ zip: { name: '${message.body.name}' } }, gzip, base64] }
  back: { receive: file, folder: packed, settle: 10ms, decode: [base64, gzip, zip] }
  gzip: { receive: file, folder: gzip, settle: 10ms, decode: gzip }
  out: { send: file, folder: out, filter: message.properties.Port != 'in', name: '${message.properties.FileName}' }";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn what_one_port_encodes_another_decodes() {
    let site = site();
    let _node = node_with(&site, LOOP, "").await;
    let note = r#"{"name":"Å b.json"}"#;
    publish(&site, "stages/in", note).await;
    let arrived =
        async || files_in(&site.path("out")).into_iter().find(|it| it.ends_with("Å b.json"));
    let path = cluster_tests::eventually("the note to come back", arrived).await;
    assert_eq!(fs::read_to_string(path).unwrap(), note);
}

#[tokio::test]
async fn what_cannot_be_unpacked_is_suspended_as_it_came_and_what_cannot_be_read_as_it_was_unpacked()
 {
    let site = site();
    let node = node_with(&site, LOOP, "--max-message 16MiB").await;
    let (good, bomb) = (gzip(b"{}"), gzip(&[0; 1 << 20]).repeat(4_000));
    let files = [&good, &good[..good.len() - 3], &bomb, &gzip(b"{")];
    for (index, bytes) in files.iter().enumerate() {
        site.write(&format!("gzip/{index}.json.GZ"), bytes);
        until_idle(&site).await;
    }
    assert_eq!(files_in(&site.path("out")), [site.path("out/0.json")]);
    let suspended: [_; 3] = lists(&site, "messages --state suspended").await;
    let expected = [("Undecodable", files[1]), ("TooLarge", &bomb), ("Malformed", b"{")];
    for (message, (code, bytes)) in suspended.iter().zip(expected) {
        assert_holds(text(message, "reason"), code);
        let body = site.fermata(&format!("message --body {}", text(message, "id"))).output();
        assert!(body.unwrap().stdout == bytes);
    }
    assert!(!cfg!(target_os = "linux") || node.memory("VmHWM") < 400.0);

    for (message, bytes) in [(&suspended[0], gzip(b"[1]")), (&suspended[2], b"[2]".into())] {
        site.write("mended", bytes);
        site.succeeds(&format!("resume {} --body mended", text(message, "id")));
    }
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), ["[1]", "[2]", "{}"]);
}
