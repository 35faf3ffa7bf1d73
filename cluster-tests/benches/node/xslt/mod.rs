//! The CPU that an XSLT map takes over an invoice of 10 KB, beside libxslt's in `lxml`. Both parse
//! the invoice, apply a stylesheet that is compiled already, and write the result. Fermata also
//! parses the result, as a node does. `$PYTHON`, or else `python3`, must have `lxml`.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use bytes::Bytes;
// For its allocator.
use fermata as _;
use fermata_language::{Application, Clock, Limits, Source};

const ROUNDS: u32 = 5;
const RUNS: u32 = 2_000;

pub(crate) fn beside_lxml() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/node/xslt");
    let clock = Clock { instant: Instant::now, now: jiff::Timestamp::now };
    let limits = Limits { clock: Some(clock), ..Limits::default() };
    let (application, _) =
        Application::compile(&Source::read(&folder, &limits).unwrap(), &[], &limits).unwrap();
    let (site, invoice) = (crate::site(), Bytes::from(invoice()));
    site.write("invoice.xml", &invoice);
    for map in application.maps.keys() {
        let run = || {
            let source =
                application.trial_source(invoice.clone(), Some("Invoice"), &limits).unwrap();
            application.try_map(map, vec![source], &[], &limits).unwrap().remove(0).document
        };
        let round = |_| {
            let before = cpu_time();
            (0..RUNS).for_each(|_| drop(black_box(run())));
            (cpu_time() - before) / RUNS
        };
        let ours = (0..ROUNDS).map(round).min().unwrap();
        let (theirs, result) = lxml(&folder, map, &site.path("invoice.xml"));
        assert_eq!(result.trim(), run().text().unwrap().trim(), "the two do not do the same work");
        println!(
            "{map}, over {} bytes: {ours:.0?} of CPU, and {theirs:.0?} in lxml",
            invoice.len()
        );
    }
}

/// The time of one run, and its result.
fn lxml(folder: &Path, map: &str, invoice: &Path) -> (Duration, String) {
    let output = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()))
        .args([folder.join("peer.py"), folder.join(format!("{map}.xsl")), invoice.into()])
        .args([ROUNDS.to_string(), RUNS.to_string()])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let output = String::from_utf8(output.stdout).unwrap();
    let (nanoseconds, result) = output.split_once('\n').unwrap();
    (Duration::from_nanos(nanoseconds.parse().unwrap()), result.into())
}

/// That of this thread.
fn cpu_time() -> Duration {
    let statistics = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    Duration::from_nanos(statistics.split(' ').next().unwrap().parse().unwrap())
}

fn invoice() -> String {
    let line = |n: u32| {
        format!(
            r#"  <cac:InvoiceLine>
    <cbc:ID>{n}</cbc:ID>
    <cbc:InvoicedQuantity unitCode="EA">{quantity}</cbc:InvoicedQuantity>
    <cbc:LineExtensionAmount currencyID="EUR">{amount}.50</cbc:LineExtensionAmount>
    <cac:Item>
      <cbc:Name>Article  number {n}</cbc:Name>
      <cac:ClassifiedTaxCategory>
        <cbc:ID>S</cbc:ID>
        <cbc:Percent>{percent}</cbc:Percent>
      </cac:ClassifiedTaxCategory>
    </cac:Item>
    <cac:Price>
      <cbc:PriceAmount currencyID="EUR">{n}.25</cbc:PriceAmount>
    </cac:Price>
  </cac:InvoiceLine>
"#,
            quantity = n % 7 + 1,
            amount = n * 37 % 500,
            percent = [6, 12, 25][n as usize % 3],
        )
    };
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<Invoice xmlns="urn:oasis:names:specification:ubl:schema:xsd:Invoice-2" xmlns:cac="urn:oasis:names:specification:ubl:schema:xsd:CommonAggregateComponents-2" xmlns:cbc="urn:oasis:names:specification:ubl:schema:xsd:CommonBasicComponents-2">
  <cbc:ID>INV-1001</cbc:ID>
  <cbc:IssueDate>2026-05-17</cbc:IssueDate>
  <cac:AccountingSupplierParty>
    <cac:Party><cac:PartyName><cbc:Name>Bolts &amp; Nails</cbc:Name></cac:PartyName></cac:Party>
  </cac:AccountingSupplierParty>
{}</Invoice>
"#,
        String::from_iter((1..=19).map(line))
    )
}
