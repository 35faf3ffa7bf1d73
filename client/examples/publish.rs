//! Starts a job of `examples/bench`, which then waits. A second run publishes nothing.

use fermata_client::Client;
use fermata_client::v1::PublishRequest;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let request = PublishRequest {
        application: "bench".into(),
        port: "start".into(),
        body: r#"{"id": "a", "hops": 0}"#.into(),
        idempotency_key: "job-a".into(),
        ..Default::default()
    };
    let receipt = Client::new(["127.0.0.1:7700"])?.publish(request).await?;
    println!("{} is durable; published before: {}", receipt.id, receipt.duplicate);
    Ok(())
}
