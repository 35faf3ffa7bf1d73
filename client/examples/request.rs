//! Asks a two-way port of `examples/bench`, and prints the reply. Start the example `worker` first.

use std::time::Duration;

use anyhow::Context;
use fermata_client::Client;
use fermata_client::v1::PublishRequest;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let request = PublishRequest {
        application: "bench".into(),
        port: "relay".into(),
        body: r#"{"id": "b", "hops": 0}"#.into(),
        reply_timeout: Some(Duration::from_secs(10).try_into()?),
        ..Default::default()
    };
    let response = Client::new(["127.0.0.1:7700"])?.publish(request).await?;
    let reply = response.reply.context("the port is not two-way")?;
    println!("{} {}", reply.status, String::from_utf8_lossy(&reply.body));
    Ok(())
}
