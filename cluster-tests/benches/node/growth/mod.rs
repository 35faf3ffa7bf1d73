//! Whether ten times the input takes ten times the time and the memory.

mod cases;

use std::time::{Duration, Instant};

use cluster_tests::Site;
use cluster_tests::invoices::counts;
use fermata_client::v1::{Counts, PublishRequest};
use tokio::time::sleep;

use self::cases::Case;

const RATIO_MAX: f64 = 13.0;
/// The time is the best of these, and the memory that of the first.
const RUNS: usize = 3;
/// A node's memory varies by this many MiB, whatever it is given.
const NOISE: f64 = 1.0;

/// Runs the cases whose names have `part` in them.
pub(crate) async fn ratios(part: &str) {
    let (keys, mut over) = (pgp_keys(), Vec::new());
    for case in cases::all().into_iter().filter(|it| it.name.contains(part)) {
        let (small, large) =
            (run(&case, case.count / 10, &keys).await, run(&case, case.count, &keys).await);
        let (time, memory) =
            (large.0.div_duration_f64(small.0), large.1.max(NOISE) / small.1.max(NOISE));
        println!(
            "{:44} time {time:4.1} ({:4.0} ms)   memory {memory:4.1} ({:3.0} MiB)",
            case.name,
            large.0.as_secs_f64() * 1e3,
            large.1
        );
        if time.max(memory) > RATIO_MAX {
            over.push(case.name);
        }
    }
    assert!(over.is_empty(), "these grow more than {RATIO_MAX} times: {over:?}");
}

/// From the publication until all is done, and how many MiB the node has grown by at most.
async fn run(case: &Case, count: usize, keys: &Site) -> (Duration, f64) {
    let site = crate::site();
    site.write("app/app.yaml", &case.application);
    site.write("app/invoice.xsd", include_str!("invoice.xsd"));
    site.write("app/booking.xsl", include_str!("booking.xsl"));
    let node = site.start(&format!("node --secrets {}", keys.path("secrets").display())).await;
    site.succeeds("deploy app");
    let (client, input, before) = (site.client(), (case.input)(count), node.memory("VmRSS"));
    let (mut best, mut peak) = (Duration::MAX, None);
    for run in 1..=RUNS {
        let (application, port, body) = ("growth".into(), "in".into(), input.clone().into());
        let started = Instant::now();
        let request = PublishRequest { application, port, body, ..Default::default() };
        client.publish(request).await.unwrap_or_else(|error| panic!("{}: {error}", case.name));
        while !is_done(counts(&client).await, (run * (case.deliveries)(count)) as u64, &site) {
            sleep(Duration::from_millis(1).max(started.elapsed() / 50)).await;
        }
        best = best.min(started.elapsed());
        peak.get_or_insert_with(|| node.memory("VmHWM") - before);
    }
    (best, peak.unwrap())
}

fn is_done(counts: Counts, deliveries: u64, site: &Site) -> bool {
    let stuck =
        counts.instances_suspended + counts.messages_suspended + counts.instances_terminated;
    assert_eq!(stuck, 0, "{}", site.log());
    let busy = counts.instances_running + counts.instances_waiting + counts.messages_queued;
    busy == 0 && counts.messages_delivered >= deliveries
}

/// A site whose folder `secrets` has a pair of keys. It needs `gpg`.
fn pgp_keys() -> Site {
    let (site, home) = (crate::site(), tempfile::tempdir().unwrap());
    let script = "mkdir secrets
        gpg --batch --passphrase '' --quick-generate-key us@example.org future-default default
        gpg --armor --export-secret-keys > secrets/PRIVATE
        gpg --armor --export > secrets/PUBLIC";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-ec", script]).env("GNUPGHOME", home.path()).current_dir(site.path(""));
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    site
}
