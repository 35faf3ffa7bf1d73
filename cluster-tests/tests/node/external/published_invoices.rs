//! `examples/invoices` on invoices that others have published.

use std::fs;
use std::path::PathBuf;

use cluster_tests::invoices::Outbox;
use cluster_tests::{Site, example, files_in};
use serde_json::{Value, json};

use super::messages;
use crate::site;

fn run(site: &Site, files: &[PathBuf]) -> Option<i32> {
    let mut command = site.fermata("run --until-idle");
    command.arg(example("invoices")).args(files).output().unwrap().status.code()
}

#[test]
fn as_arguments() {
    let site = site();
    assert_eq!(run(&site, &files_in(&messages("ubl"))), Some(0));
    check(&site);
}

#[test]
fn dropped_into_the_inbox_beside_credit_notes() {
    let site = site();
    let drop_in = |folder| {
        for path in files_in(&messages(folder)) {
            let name = path.file_name().unwrap().to_str().unwrap();
            site.write(&format!("inbox/{name}"), fs::read(&path).unwrap());
        }
    };
    drop_in("ubl-credit-notes");
    drop_in("ubl");
    assert_eq!(run(&site, &[]), Some(1), "the credit notes are suspended");
    check(&site);
}

fn check(site: &Site) {
    let mut expected: Vec<Value> =
        serde_json::from_slice(&fs::read(messages("expected-ubl.json")).unwrap()).unwrap();
    assert_eq!(expected.len(), 16);
    let text = |invoice: &Value, field: &str| invoice[field].as_str().unwrap().to_owned();
    expected.sort_by_key(|invoice| (text(invoice, "year"), text(invoice, "file")));
    let mut outbox = Outbox::default();
    outbox.collect(site);

    let stamp = |invoice: &Value| format!("Invoice_{}_", text(invoice, "year"));
    let entries = expected.iter().map(|invoice| {
        json!({
            "reference": stamp(invoice) + &text(invoice, "id"),
            "currency": invoice["currency"],
            "payable": text(invoice, "payable").parse::<Value>().unwrap(),
            "lines": invoice["lines"],
        })
    });
    assert_eq!(outbox.entries().cloned().collect::<Vec<_>>(), entries.collect::<Vec<_>>());
    expected.dedup_by_key(|invoice| text(invoice, "year"));
    assert_eq!(outbox.batches.len(), expected.len(), "one batch for each year");

    // Without its stamp, each file is an original again, byte for byte.
    let unstamp = |bytes: &Vec<u8>| {
        let is_stamp = |it: &[u8]| it.starts_with(b">Invoice_") && it.ends_with(b"_");
        let at = bytes.windows(">Invoice_2000_".len()).position(is_stamp).unwrap();
        [&bytes[..=at], &bytes[at + ">Invoice_2000_".len()..]].concat()
    };
    let mut found: Vec<_> = outbox.stamped.iter().map(unstamp).collect();
    let mut originals: Vec<_> = files_in(&messages("ubl")).iter().flat_map(fs::read).collect();
    found.sort();
    originals.sort();
    assert!(found == originals, "a stamped invoice differs in more than its stamp");
}
