//! The figures of `docs/performance.md`. Name the benchmarks to run; the default is `speed`. Linux
//! only.

mod connectors;
mod convoy;
mod documents;
mod failover;
mod growth;
mod large;
mod load;
mod neighbours;
mod parsers;
mod rig;
mod tracking;
mod workflows;
mod xslt;

use std::path::Path;
use std::time::Duration;

use cluster_tests::Site;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

fn site() -> Site {
    Site::new(cluster_tests::fermata_binary(), env!("CARGO_TARGET_TMPDIR"))
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

const ALL: &str = "documents neighbours growth speed costs waiting subscriptions timers overload retention endurance failover saturation batch parsers flat csv xml x12 edifact records idle xslt sql amqp tracking search bulk";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut names: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    if names.is_empty() {
        names.push("speed".into());
    }
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let mut names = names.into_iter().peekable();
    while let Some(name) = names.next() {
        let mut argument = || names.next_if(|it| !ALL.split(' ').any(|name| name == it));
        match name.as_str() {
            "documents" => {
                let folder = argument().unwrap_or("../shared/messages/ubl".into());
                let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
                documents::beside_lxml(&workspace.join(folder)).await
            }
            "neighbours" => neighbours::latency().await,
            "growth" => growth::ratios(&argument().unwrap_or_default()).await,
            "speed" => workflows::speed().await,
            "costs" => workflows::costs().await,
            "waiting" => workflows::waiting().await,
            "subscriptions" => workflows::subscriptions().await,
            "timers" => workflows::timers().await,
            "overload" => workflows::overload().await,
            "retention" => {
                workflows::endurance(
                    "--keep-finished 10s --keep-keys 10s --keep-tracked 10s",
                    Duration::from_secs(10),
                    12,
                )
                .await
            }
            "endurance" => workflows::endurance("", Duration::from_secs(60), 10).await,
            "failover" => failover::gaps().await,
            "saturation" => failover::saturation().await,
            "batch" => convoy::batches().await,
            "parsers" => parsers::speed(),
            "flat" | "csv" | "xml" | "x12" | "edifact" => large::format(&name).await,
            "records" => large::records().await,
            "idle" => convoy::idle().await,
            "xslt" => xslt::beside_lxml(),
            "tracking" => tracking::cost().await,
            "search" => tracking::search().await,
            "bulk" => tracking::bulk().await,
            "sql" => connectors::sql().await,
            "amqp" => connectors::amqp().await,
            _ => panic!("the benchmarks are: {ALL}"),
        }
    }
}
