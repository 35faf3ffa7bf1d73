//! Serves `examples/bench`: answers each job with the same document, its `hops` one higher.

use bytes::Bytes;
use clap::Parser;
use fermata_client::{Client, Failure, Task};
use serde_json::Value;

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
    let mut job: Value = serde_json::from_slice(&task.body).map_err(Failure::permanent)?;
    let hops = job["hops"].as_u64().ok_or_else(|| Failure::permanent("the job has no hops"))?;
    job["hops"] = (hops + 1).into();
    Ok(serde_json::to_vec(&job)?.into())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let client = Client::new(Flags::parse().server)?;
    Ok(client.worker("bench", "step").with_concurrency(256).run(hop).await?)
}
