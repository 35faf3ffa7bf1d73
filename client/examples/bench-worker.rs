//! Serves `examples/bench`: answers each job with the same document, its `hops` one higher.

use std::collections::BTreeMap;

use bytes::Bytes;
use clap::Parser;
use fermata_client::{Client, Failure, Task};
use serde_json::value::{RawValue, to_raw_value};

#[derive(Parser)]
struct Flags {
    /// The nodes; any one will do
    #[arg(
        long,
        value_name = "ADDR[,ADDR…]",
        value_delimiter = ',',
        default_value = "127.0.0.1:7700"
    )]
    server: Vec<String>,
}

async fn hop(task: Task) -> Result<Bytes, Failure> {
    let mut job: BTreeMap<String, &RawValue> =
        serde_json::from_slice(&task.body).map_err(Failure::permanent)?;
    let hops = job.get("hops").and_then(|hops| hops.get().parse::<u64>().ok());
    let hops = to_raw_value(&(hops.ok_or_else(|| Failure::permanent("the job has no hops"))? + 1))?;
    job.insert("hops".into(), &hops);
    Ok(serde_json::to_vec(&job)?.into())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let client = Client::new(Flags::parse().server)?;
    Ok(client.worker("bench", "step").with_concurrency(256).run(hop).await?)
}
