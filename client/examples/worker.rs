//! Serves the port `step` of `examples/bench`. After Ctrl-C it finishes the tasks that it has.

use std::time::Duration;

use bytes::Bytes;
use fermata_client::{Client, Failure, Task};
use serde_json::Value;

async fn hop(task: Task) -> Result<Bytes, Failure> {
    println!("{}, attempt {}", task.idempotency_key, task.attempt);
    // For work that may outlast the port's `timeout`.
    task.extend(Duration::from_secs(300));
    let mut job: Value = serde_json::from_slice(&task.body).map_err(Failure::permanent)?;
    job["hops"] = (job["hops"].as_u64().unwrap_or(0) + 1).into();
    // Any error that `?` converts is retried.
    Ok(serde_json::to_vec(&job)?.into())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let worker = Client::new(["127.0.0.1:7700"])?.worker("bench", "step").with_concurrency(8);
    Ok(worker.run_until(hop, async { drop(tokio::signal::ctrl_c().await) }).await?)
}
