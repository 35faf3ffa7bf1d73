//! Follows one instance, across lost connections.

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tonic::{Response, Status, Streaming};

use crate::client::Repeat;
use crate::v1::instance_service_client::InstanceServiceClient;
use crate::v1::{GetInstanceResponse, InstanceState, WatchInstanceRequest, WatchInstanceResponse};
use crate::{Client, Error};

struct Watch {
    client: Client,
    request: WatchInstanceRequest,
    changes: Option<Streaming<WatchInstanceResponse>>,
    last_yielded: Option<GetInstanceResponse>,
}

impl Client {
    /// An instance as it is now, and again whenever it has changed, until it has completed or been
    /// terminated. Changes that come close together arrive as one.
    ///
    /// It connects again by itself, with the client's [patience](Self::with_patience) each time,
    /// and ends after an error.
    pub fn watch_instance(
        &self,
        id: &str,
    ) -> BoxStream<'static, Result<GetInstanceResponse, Error>> {
        let request = WatchInstanceRequest { id: id.to_owned() };
        let watch = Watch { client: self.clone(), request, changes: None, last_yielded: None };
        stream::try_unfold(watch, |mut watch| async move {
            Ok(watch.next().await?.map(|current| (current, watch)))
        })
        .boxed()
    }
}

impl Watch {
    async fn next(&mut self) -> Result<Option<GetInstanceResponse>, Error> {
        let state = self.last_yielded.as_ref().and_then(|it| Some(it.instance.as_ref()?.state()));
        if matches!(state, Some(InstanceState::Completed | InstanceState::Terminated)) {
            return Ok(None);
        }
        loop {
            let current = self.receive().await?.current;
            // A new connection starts with the current state, which may have been yielded.
            if current != self.last_yielded {
                self.last_yielded.clone_from(&current);
                return Ok(current);
            }
        }
    }

    async fn receive(&mut self) -> Result<WatchInstanceResponse, Error> {
        if let Some(changes) = &mut self.changes
            && let Ok(Some(change)) = changes.message().await
        {
            return Ok(change);
        }
        let open = |channel, request: tonic::Request<WatchInstanceRequest>| async move {
            let mut service =
                InstanceServiceClient::new(channel).max_decoding_message_size(usize::MAX);
            let mut changes = service.watch_instance(request).await?.into_inner();
            let first = changes.message().await?;
            let first = first.ok_or_else(|| Status::unavailable("the watch ended at once"))?;
            Ok(Response::new((first, changes)))
        };
        let (first, changes) = self.client.call(Repeat::Safe, self.request.clone(), open).await?;
        self.changes = Some(changes);
        Ok(first)
    }
}
