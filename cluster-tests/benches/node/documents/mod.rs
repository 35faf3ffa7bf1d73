//! The real job: UBL invoices go from a folder, through their XSD, a promotion and an XSLT map, to
//! another folder. Beside the node runs what a user would write instead, `peer.py`. `$PYTHON`, or
//! else `python3`, must have `lxml`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use cluster_tests::invoices::counts;
use cluster_tests::{Site, files_in};
use tokio::time::sleep;

use crate::median;

const ROUNDS: usize = 5;
/// Each invoice is copied until there are about this many.
const FILES: usize = 8_000;

/// What has been written, by the file's name.
type Outputs = BTreeMap<OsString, String>;

/// `invoices` has the XSDs of UBL 2.1 beside it, in `../xsd/ubl-2.1`.
pub(crate) async fn beside_lxml(invoices: &Path) {
    assert!(
        invoices.is_dir(),
        "there is no folder {}; name one after `documents`",
        invoices.display()
    );
    let (mut ratios, mut count) = ([Vec::new(), Vec::new()], 0);
    for _ in 0..ROUNDS {
        let (own, cpu, outputs) = fermata(&prepare(invoices, &mut count), count).await;
        print!("{count} invoices: {:.0} a second, {cpu:.2?} of CPU each", count as f64 / own);
        for (mode, ratios) in ["synced", "unsynced"].into_iter().zip(&mut ratios) {
            let (seconds, theirs) = lxml(&prepare(invoices, &mut count), mode);
            assert!(!outputs.is_empty() && outputs == theirs, "the two do not do the same work");
            print!("; lxml, {mode}: {:.0}", count as f64 / seconds);
            ratios.push(seconds / own);
        }
        println!("; {} refused by all", count - outputs.len());
    }
    let [synced, unsynced] = ratios.map(median);
    println!(
        "{synced:.2} times lxml that syncs each file, and {unsynced:.2} times lxml that syncs nothing"
    );
}

/// A site with the application in `app`, and `count` invoices in `waiting`.
fn prepare(invoices: &Path, count: &mut usize) -> Site {
    let site = crate::site();
    site.write("app/app.yaml", include_str!("app.yaml"));
    site.write("app/booking.xsl", include_str!("../xslt/booking.xsl"));
    for part in ["common", "maindoc"] {
        for path in files_in(&invoices.join("../xsd/ubl-2.1").join(part)) {
            let name = path.file_name().unwrap().display();
            site.write(&format!("app/xsd/{part}/{name}"), fs::read(&path).unwrap());
        }
    }
    let originals = Vec::from_iter(files_in(invoices).iter().map(|it| fs::read(it).unwrap()));
    *count = FILES.next_multiple_of(originals.len());
    fs::create_dir(site.path("waiting")).unwrap();
    for (number, original) in originals.iter().cycle().take(*count).enumerate() {
        // Each differs, or tracking would store the copies of a large one only once.
        let copy = [original, format!("<!-- {number} -->").as_bytes()].concat();
        fs::write(site.path(&format!("waiting/{number:05}.xml")), copy).unwrap();
    }
    rustix::fs::sync();
    site
}

/// The seconds from when it takes the first file, which is after `settle`, until it has delivered
/// the last. With its CPU for each invoice, and its outputs.
async fn fermata(site: &Site, count: usize) -> (f64, Duration, Outputs) {
    let (node, client) = (site.start("node").await, site.client());
    fs::rename(site.path("waiting"), site.path("in")).unwrap();
    site.succeeds("deploy app");
    while site.path("in/00000.xml").exists() {
        sleep(Duration::from_millis(1)).await;
    }
    let (started, cpu) = (Instant::now(), node.cpu_time());
    while let done = counts(&client).await
        && done.messages_delivered + done.messages_suspended < count as u64
    {
        sleep(Duration::from_millis(20)).await;
    }
    let (seconds, cpu) = (started.elapsed().as_secs_f64(), node.cpu_time() - cpu);
    (seconds, cpu / count as u32, outputs(site))
}

fn lxml(site: &Site, mode: &str) -> (f64, Outputs) {
    let peer = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/node/documents/peer.py");
    let mut python = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()));
    python.arg(peer).args(["app", "waiting", "out"].map(|it| site.path(it))).arg(mode);
    let output = python.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (String::from_utf8(output.stdout).unwrap().trim().parse().unwrap(), outputs(site))
}

fn outputs(site: &Site) -> Outputs {
    let read = |path: PathBuf| {
        (path.file_name().unwrap().into(), fs::read_to_string(&path).unwrap().trim().into())
    };
    files_in(&site.path("out")).into_iter().map(read).collect()
}
