//! An operator's actions, on the unfinished work of `examples/bench`. It ends by discarding that.

use fermata_client::Client;
use fermata_client::v1::{
    InstanceState, ListInstancesRequest, ListMessagesRequest, MessageState, ResumeInstanceRequest,
};
use futures::TryStreamExt;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = Client::new(["127.0.0.1:7700"])?;
    println!("the node is {:?}", client.get_status().await?.state());
    client.stop_port("bench", "step").await?;

    let (application, state) = ("bench".into(), MessageState::Queued.into());
    let mut queued =
        client.list_messages(ListMessagesRequest { application, state, ..Default::default() });
    while let Some(message) = queued.try_next().await? {
        client.suspend_message(&message.id).await?;
        // A new body here would replace the message's.
        client.resume_message(&message.id, None).await?;
        client.terminate_message(&message.id).await?;
        println!("terminated {}", message.id);
    }

    let (application, state) = ("bench".into(), InstanceState::Waiting.into());
    let mut waiting =
        client.list_instances(ListInstancesRequest { application, state, ..Default::default() });
    while let Some(instance) = waiting.try_next().await? {
        client.suspend_instance(&instance.id).await?;
        // `variables` and `skip` would repair it.
        let resume = ResumeInstanceRequest { id: instance.id.clone(), ..Default::default() };
        client.resume_instance(resume).await?;
        client.terminate_instance(&instance.id, false).await?;
        println!("terminated {}", instance.id);
    }

    Ok(client.start_port("bench", "step").await?)
}
