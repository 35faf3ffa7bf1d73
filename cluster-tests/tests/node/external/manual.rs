//! The manual's `sh` blocks, run as they are written.
//!
//! `manual/PAGE.sh` sets the scene for a page's blocks, runs them, and checks what they have done.
//! It has a network, processes and mounts of its own, so the manual's addresses and paths are free.

use std::fs;
use std::path::Path;

use cluster_tests::files_in;

use crate::site;

/// Their blocks build or test Fermata itself, or need Kubernetes or SQL Server. `shell_worker.rs`
/// runs the one of `workers`.
const WITHOUT_SCENE: [&str; 6] =
    ["architecture", "guarantees", "operations", "sdks", "servers", "workers"];

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fence = format!("{language}\n");
    page.split("```").filter_map(|it| it.strip_prefix(&fence)).collect()
}

fn play(scenes: &Path, name: &str, page: &str) {
    let site = site();
    for language in ["sh", "yml"] {
        for (block, number) in blocks(page, language).into_iter().zip(1..) {
            site.write(&format!("block-{number}.{language}"), block);
        }
    }
    let unshare = "timeout 120 unshare --net --mount --pid --mount-proc --kill-child bash";
    let stage = scenes.join("stage.sh");
    let wrapper = Vec::from_iter(unshare.split(' ').chain([stage.to_str().unwrap(), name]));
    let mut scene = site.under(&wrapper, "");
    let output = scene.env_remove("FERMATA_LISTEN").env_remove("FERMATA_SERVER").output().unwrap();
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));

    let ran = fs::read_to_string(site.path("ran")).unwrap();
    for line in blocks(page, "sh").into_iter().flat_map(str::lines) {
        assert!(ran.lines().any(|it| it == line), "the scene of {name} does not run `{line}`");
    }
}

#[test]
fn every_shell_block_does_what_its_page_says() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut played = 0;
    for path in files_in(&tests.join("../docs")) {
        let name = path.file_name().unwrap().to_str().unwrap().strip_suffix(".md");
        let Some(name) = name.filter(|it| !WITHOUT_SCENE.contains(it)) else { continue };
        let page = fs::read_to_string(&path).unwrap();
        if !blocks(&page, "sh").is_empty() {
            play(&tests.join("tests/node/external/manual"), name, &page);
            played += 1;
        }
    }
    assert!(played > 0, "no block was found");
}
