use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::sandbox::{Exits, JOBS, Sandbox, assert_holds, invoices, json_lines};

fn run_samples(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.fermata("run --until-idle --set window=300ms --set closing=10ms");
    command.arg(invoices()).arg(invoices().join("samples"));
    command
}

/// The text of each file, in order of name.
fn texts(folder: &Path) -> Vec<String> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

#[test]
fn the_samples_are_stamped_and_batched() {
    let sandbox = Sandbox::new();
    let done = run_samples(&sandbox).exits(0);
    assert_holds(&done.stdout, "5 received");
    assert_holds(&done.stderr, "port inbox watches");
    assert_holds(&done.stderr, "2025-11-quillwort.xml as msg_");

    let stamp = |sample: &String| {
        let year = &sample.split_once("<cbc:IssueDate>").unwrap().1[..4];
        sample.replacen("<cbc:ID>", &format!("<cbc:ID>Invoice_{year}_"), 1)
    };
    let mut expected: Vec<_> = texts(&invoices().join("samples")).iter().map(stamp).collect();
    let mut stamped = texts(&sandbox.path("outbox/invoices"));
    expected.sort();
    stamped.sort();
    assert_eq!(stamped, expected);

    // Where a batch ends depends on the machine's speed, but the entries and their order do not.
    let batches = texts(&sandbox.path("outbox/batches"));
    let batches = batches.iter().map(|text| serde_json::from_str::<Value>(text).unwrap());
    let entries: Vec<_> = batches
        .flat_map(|batch| batch["invoices"].as_array().unwrap().clone())
        .map(|entry| format!("{} {} {}", entry["reference"], entry["payable"], entry["lines"]))
        .collect();
    assert_eq!(
        entries,
        [
            r#""Invoice_2025_QP-2025-0417" 1898.49 2"#,
            r#""Invoice_2025_70412" 55500.00 1"#,
            r#""Invoice_2025_RE-25-1093" 2982.14 3"#,
            r#""Invoice_2026_QP-2026-0009" 580.80 1"#,
            r#""Invoice_2026_RE-26-0141" 6199.90 2"#,
        ]
    );
}

#[test]
fn a_summary_counts_its_own_run_alone() {
    let sandbox = Sandbox::new();
    run_samples(&sandbox).exits(0);
    assert_holds(&run_samples(&sandbox).exits(0).stdout, " 5 received");
}

#[test]
fn refused_and_suspended_work_is_listed_and_fails_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.yaml", JOBS);
    sandbox.write("in/1.json", "{");
    sandbox.write("in/2.json", r#"{"note": 1}"#);
    sandbox.write("in/3.json", r#"{"job": "a"}"#);
    let done = sandbox.fermata("run jobs.yaml in --until-idle --log json").exits(1);
    for part in ["in/1.json", "Malformed", "NoSubscriber", "fermata message msg_"] {
        assert_holds(&done.stdout, part);
    }
    assert_holds(&done.stdout, "ExpressionError");
    assert_holds(&done.stdout, "fermata instance inst_");
    assert!(json_lines(&done.stderr).iter().all(Value::is_object));

    // They stay suspended, so they fail a later run too.
    assert_holds(&sandbox.fermata("run jobs.yaml --until-idle").exits(1).stdout, "NoSubscriber");
}

#[test]
fn mistakes_are_found_before_the_data_folder_is_made() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.yaml", JOBS);
    sandbox.write("broken.yaml", JOBS.replace("as: job", "ass: job"));
    for (arguments, hint) in [
        ("broken.yaml", "broken.yaml:12:"),
        ("jobs.yaml missing.json", "cannot read missing.json"),
        ("jobs.yaml --port dsek", r#"did you mean "desk"?"#),
    ] {
        let run = format!("run {arguments} --until-idle");
        assert_holds(&sandbox.fermata(&run).exits(1).stderr, hint);
        let log = json_lines(&sandbox.fermata(&run).args(["--log", "json"]).exits(1).stderr);
        assert_holds(log[0]["message"].as_str().unwrap(), hint);
        assert!(!sandbox.path("fermata-data").exists());
    }
}
