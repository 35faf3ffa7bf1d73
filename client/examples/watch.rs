//! Follows the instance that the example `publish` has started, until it ends.

use anyhow::Context;
use fermata_client::Client;
use fermata_client::v1::ListInstancesRequest;
use futures::TryStreamExt;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = Client::new(["127.0.0.1:7700"])?;
    let by_key =
        ListInstancesRequest { application: "bench".into(), key: "a".into(), ..Default::default() };
    let instance = client.list_instances(by_key).try_next().await?.context("there is no job a")?;
    let mut changes = client.watch_instance(&instance.id);
    while let Some(current) = changes.try_next().await? {
        let waits: Vec<_> = current.waits.iter().map(|wait| &wait.description).collect();
        println!("{:?} {waits:?}", current.instance.unwrap_or_default().state());
    }
    Ok(())
}
