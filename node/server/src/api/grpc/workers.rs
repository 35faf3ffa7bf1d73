use fermata_proto::v1;
use fermata_proto::v1::worker_service_server::WorkerService;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::time::timeout;
use tonic::{Request, Status, Streaming};

use super::{Answer, answer, open};
use crate::api::{Api, guard};
use crate::cluster::links::until_error;
use crate::ports::Session;
use crate::security::{Caller, Role};

#[tonic::async_trait]
impl WorkerService for Api {
    type WorkStream = BoxStream<'static, Result<v1::WorkResponse, Status>>;

    async fn work(&self, request: Request<Streaming<v1::WorkRequest>>) -> Answer<Self::WorkStream> {
        let (token, (caller, mut requests)) =
            (guard::token(request.metadata().as_ref()), open(request));
        let first = timeout(self.cluster.config.security.idle_timeout, requests.message()).await;
        let first = first.unwrap_or(Ok(None))?.unwrap_or_default();
        caller.expect(&first.application)?;
        let application = first.application.clone();
        let may_work = move |it: &Caller| it.sees(&application);
        let revoked = Box::pin(self.clone().revocation(token, Role::Worker, may_work));
        let rest = until_error(requests).take_until(revoked);
        let mut responses = Session::start(self.cluster.clone(), first, rest).await?;
        answer(stream::poll_fn(move |context| responses.poll_recv(context)).err_into().boxed())
    }
}
