//! What a batch of 1 GiB in one file costs.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use cluster_tests::batches::{BATCHES, numbers};

const COUNT: usize = 1 << 20;
const LENGTH: usize = 1 << 10;

/// The node is killed twice on the way.
pub(crate) async fn batches() {
    for batch in BATCHES {
        let site = crate::site();
        let mut file = BufWriter::new(File::create(site.path("batch")).unwrap());
        batch.write(COUNT, LENGTH, &mut file).and_then(|()| file.flush()).unwrap();
        drop(file);
        site.write("app.yaml", batch.application("receive: file, folder: in"));
        let mut node = site.start("node").await;
        site.succeeds("deploy app.yaml");
        fs::create_dir_all(site.path("in")).unwrap();
        fs::rename(site.path("batch"), site.path("in/batch")).unwrap();
        let (started, mut peak) = (Instant::now(), 0.0_f64);
        for least in [COUNT / 3, COUNT * 2 / 3] {
            while numbers(&site).len() < least {
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
            peak = peak.max(node.memory("VmHWM"));
            node.kill();
            node = site.start("node").await;
        }
        site.client().await_idle().await.unwrap();
        assert!(numbers(&site).into_iter().eq(1..=COUNT));
        let peak = peak.max(node.memory("VmHWM"));
        println!("{}: {:.0?}, {peak:.0} MiB at most", batch.name, started.elapsed());
    }
}
