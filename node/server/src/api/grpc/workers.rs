use std::future::ready;

use fermata_proto::v1;
use fermata_proto::v1::worker_service_server::WorkerService;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tonic::{Request, Status, Streaming};

use super::{Answer, answer};
use crate::adapters::Session;
use crate::api::Api;

#[tonic::async_trait]
impl WorkerService for Api {
    type WorkStream = BoxStream<'static, Result<v1::WorkResponse, Status>>;

    async fn work(&self, request: Request<Streaming<v1::WorkRequest>>) -> Answer<Self::WorkStream> {
        let mut requests = request.into_inner();
        let first = requests.message().await?.unwrap_or_default();
        let rest = requests.scan((), |(), request| ready(request.ok()));
        let mut responses = Session::start(self.cluster.clone(), first, rest).await?;
        answer(stream::poll_fn(move |context| responses.poll_recv(context)).err_into().boxed())
    }
}
