//! Invoices for `examples/invoices`, and what it makes of them.

use std::collections::BTreeMap;
use std::fs;

use fermata_client::Client;
use fermata_client::v1::{Counts, PublishRequest};
use serde_json::Value;

use crate::{Site, example, files_in};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Invoice {
    pub year: u32,
    pub number: u32,
}

impl Invoice {
    pub fn xml(self) -> String {
        self.with_id(&self.number.to_string())
    }

    pub fn stamped(self) -> String {
        self.with_id(&self.reference())
    }

    pub fn reference(self) -> String {
        format!("Invoice_{}_{}", self.year, self.number)
    }

    pub async fn publish(self, client: &Client, port: &str) {
        let request = PublishRequest {
            application: "invoices".into(),
            port: port.into(),
            body: self.xml().into(),
            ..PublishRequest::default()
        };
        client.publish(request).await.unwrap();
    }

    fn with_id(self, id: &str) -> String {
        let Self { year, number } = self;
        format!(
            "<Invoice><ID>{id}</ID><IssueDate>{year}-03-01</IssueDate><LegalMonetaryTotal>\
             <PayableAmount currencyID=\"EUR\">{number}.50</PayableAmount></LegalMonetaryTotal>\
             <InvoiceLine/></Invoice>"
        )
    }
}

/// An invoice of about 117 bytes for each line. The lines are numbered from 0, and each amount is 2.
pub fn with_lines(count: usize) -> String {
    let line = |n| {
        format!(
            "  <Line><No>{n}</No><Sku>SKU-{n:07}</Sku><Name>Hexagon bolt, zinc plated, {:03}</Name><Amount>2</Amount></Line>\n",
            n * 37 % 1_000
        )
    };
    format!("<Invoice>\n  <ID>1</ID>\n{}</Invoice>\n", String::from_iter((0..count).map(line)))
}

/// The example's definition.
pub fn definition() -> String {
    fs::read_to_string(example("invoices/app.yaml")).unwrap()
}

pub async fn counts(client: &Client) -> Counts {
    client.list_applications().await.unwrap().remove(0).counts.unwrap()
}

/// The files that the test has removed from the outbox, as a downstream system would.
#[derive(Default)]
pub struct Outbox {
    pub stamped: Vec<Vec<u8>>,
    /// By file name, which sorts a year's batches in the order in which they closed.
    pub batches: BTreeMap<String, Value>,
}

impl Outbox {
    pub fn collect(&mut self, site: &Site) {
        for kind in ["invoices", "batches"] {
            for path in files_in(&site.path("outbox").join(kind)) {
                let name = path.file_name().unwrap().to_str().unwrap().to_owned();
                if name.starts_with('.') {
                    continue;
                }
                // Renaming first means that a second delivery under this name cannot be missed.
                fs::rename(&path, site.path(".taken")).unwrap();
                let bytes = fs::read(site.path(".taken")).unwrap();
                if kind == "invoices" {
                    self.stamped.push(bytes);
                } else {
                    let batch = serde_json::from_slice(&bytes).unwrap();
                    assert!(self.batches.insert(name, batch).is_none(), "{path:?} came twice");
                }
            }
        }
    }

    /// The entries of all batches, by year and then in order.
    pub fn entries(&self) -> impl Iterator<Item = &Value> {
        self.batches.values().flat_map(|batch| batch["invoices"].as_array().unwrap())
    }

    /// Each of `invoices` is stamped once, and batched once and in order within its year.
    #[track_caller]
    pub fn assert_holds(&self, invoices: &[Invoice]) {
        let mut invoices = invoices.to_vec();
        invoices.sort_by_key(|invoice| invoice.year);
        let batched = self.entries().map(|entry| entry["reference"].as_str().unwrap().to_owned());
        assert_same(batched.collect(), invoices.iter().map(|it| it.reference()).collect());

        let stamped = self.stamped.iter().map(|it| String::from_utf8_lossy(it).into_owned());
        let mut stamped: Vec<_> = stamped.collect();
        let mut expected: Vec<_> = invoices.iter().map(|it| it.stamped()).collect();
        stamped.sort();
        expected.sort();
        assert_same(stamped, expected);
    }
}

/// Shows the first difference, and not thousands of lines.
#[track_caller]
fn assert_same(found: Vec<String>, expected: Vec<String>) {
    for index in 0..found.len().max(expected.len()) {
        assert_eq!(found.get(index), expected.get(index), "at {index} of {}", expected.len());
    }
}
