//! The programs that tests and benchmarks run.
//!
//! Cargo builds for a test only the binaries of the test's own package. So the harness asks Cargo
//! for these, and gets the very files that `cargo build` makes: none is linked a second time.

use std::env;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

/// The path of `fermata`, up to date. `$FERMATA_BINARY` names another, to compare two builds.
pub fn fermata_binary() -> &'static str {
    static PATH: LazyLock<String> =
        LazyLock::new(|| env::var("FERMATA_BINARY").unwrap_or_else(|_| build("--bin", "fermata")));
    &PATH
}

/// The path of the SDK's example `bench-worker`, up to date.
pub fn bench_worker() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| build("--example", "bench-worker"));
    &PATH
}

fn build(kind: &str, name: &str) -> String {
    let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", "--quiet", "--profile", profile, kind, name]);
    cargo.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit());
    // Cargo sets these for a test. Build scripts watch some of them, and would all run again.
    for (variable, _) in env::vars_os() {
        let is_of_test =
            |it: &str| it.starts_with("CARGO_PKG_") || it.starts_with("CARGO_MANIFEST_");
        if variable.to_str().is_some_and(is_of_test) {
            cargo.env_remove(variable);
        }
    }
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(output.status.success(), "cannot build {name}");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let mut paths = messages.filter_map(|it| it.unwrap()["executable"].as_str().map(String::from));
    paths.next().expect("Cargo names what it has built")
}
