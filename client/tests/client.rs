//! The client against a scripted node.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fermata_client::v1::message_service_server::{MessageService, MessageServiceServer};
use fermata_client::{Client, Code, Error, v1};
use futures::TryStreamExt;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpSocket};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

type Answer<T> = Result<Response<T>, Status>;

/// Fails with each of `failures` in turn, then succeeds.
#[derive(Default)]
struct Node {
    failures: Mutex<VecDeque<Status>>,
    /// The idempotency key or id of each call, and its `authorization`.
    calls: Mutex<Vec<(String, Option<String>)>>,
}

impl Node {
    async fn start(failures: impl IntoIterator<Item = Status>) -> (Arc<Self>, String) {
        let failures = Mutex::new(failures.into_iter().collect());
        let node = Arc::new(Self { failures, ..Self::default() });
        let (listener, address) = listen().await;
        let service = MessageServiceServer::from_arc(node.clone());
        tokio::spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));
        (node, address)
    }

    fn take<T>(&self, request: &Request<T>, subject: &str) -> Result<(), Status> {
        let authorization = request.metadata().get("authorization");
        let authorization = authorization.map(|value| value.to_str().unwrap().to_owned());
        self.calls.lock().unwrap().push((subject.to_owned(), authorization));
        self.failures.lock().unwrap().pop_front().map_or(Ok(()), Err)
    }

    fn subjects(&self) -> Vec<String> {
        self.calls.lock().unwrap().iter().map(|(subject, _)| subject.clone()).collect()
    }
}

#[tonic::async_trait]
impl MessageService for Node {
    async fn publish(&self, request: Request<v1::PublishRequest>) -> Answer<v1::PublishResponse> {
        let key = &request.get_ref().idempotency_key;
        let duplicate = self.subjects().contains(key);
        self.take(&request, key)?;
        Ok(Response::new(v1::PublishResponse { id: "msg_1".into(), duplicate, reply: None }))
    }

    async fn list_messages(
        &self,
        request: Request<v1::ListMessagesRequest>,
    ) -> Answer<v1::ListMessagesResponse> {
        let v1::ListMessagesRequest { application, page_token, .. } = request.into_inner();
        let (ids, next): (&[&str], _) = match page_token.as_str() {
            "" => (&["a", "b"], "empty"),
            "empty" => (&[], "last"),
            _ => (&["c"], ""),
        };
        let message = |id| v1::Message { id: format!("{application}/{id}"), ..Default::default() };
        let messages = ids.iter().map(message).collect();
        Ok(Response::new(v1::ListMessagesResponse {
            messages,
            next_page_token: next.into(),
            ..Default::default()
        }))
    }

    async fn get_message(
        &self,
        _: Request<v1::GetMessageRequest>,
    ) -> Answer<v1::GetMessageResponse> {
        Ok(Response::new(v1::GetMessageResponse {
            body: vec![0; 5 << 20].into(),
            ..Default::default()
        }))
    }

    async fn get_trail(&self, _: Request<v1::GetTrailRequest>) -> Answer<v1::GetTrailResponse> {
        Ok(Response::new(Default::default()))
    }

    async fn resume_message(
        &self,
        request: Request<v1::ResumeMessageRequest>,
    ) -> Answer<v1::ResumeMessageResponse> {
        self.take(&request, &request.get_ref().id).map(|()| Response::new(Default::default()))
    }

    async fn suspend_message(
        &self,
        request: Request<v1::SuspendMessageRequest>,
    ) -> Answer<v1::SuspendMessageResponse> {
        self.take(&request, &request.get_ref().id).map(|()| Response::new(Default::default()))
    }

    async fn terminate_message(
        &self,
        request: Request<v1::TerminateMessageRequest>,
    ) -> Answer<v1::TerminateMessageResponse> {
        self.take(&request, &request.get_ref().id).map(|()| Response::new(Default::default()))
    }
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

/// An address that refuses connections for as long as the socket is kept.
fn closed() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

/// An address that takes a connection, reads from it, and hangs up.
async fn hanging_up() -> String {
    let (listener, address) = listen().await;
    tokio::spawn(async move {
        while let Ok((mut connection, _)) = listener.accept().await {
            connection.read_u8().await.unwrap();
        }
    });
    address
}

#[tokio::test]
async fn publish_retries_under_one_key_of_its_own() {
    let failures = [Status::unavailable("no quorum"), Status::resource_exhausted("overloaded")];
    let (node, address) = Node::start(failures).await;
    let client = Client::new([address]).unwrap();
    assert!(!client.publish(Default::default()).await.unwrap().duplicate);
    client.publish(Default::default()).await.unwrap();

    let keys = node.subjects();
    assert!(!keys[0].is_empty());
    assert_eq!(
        keys.iter().map(|key| *key == keys[0]).collect::<Vec<_>>(),
        [true, true, true, false]
    );
}

#[tokio::test]
async fn the_callers_key_and_token_reach_the_node() {
    let (node, address) = Node::start([]).await;
    let client = Client::new([format!("http://{address}/")]).unwrap().with_token("s3").unwrap();
    let request = v1::PublishRequest { idempotency_key: "k".into(), ..Default::default() };
    assert!(!client.publish(request.clone()).await.unwrap().duplicate);
    assert!(client.publish(request).await.unwrap().duplicate);
    assert_eq!(node.calls.lock().unwrap()[0], ("k".into(), Some("Bearer s3".into())));
    assert!(!format!("{client:?}").contains("s3"));
}

#[tokio::test]
async fn a_safe_call_tries_every_address_even_without_patience() {
    let (_socket, closed) = closed();
    let (node, address) = Node::start([]).await;
    let client = Client::new([closed, hanging_up().await, address]).unwrap();
    client.with_patience(Duration::ZERO).publish(Default::default()).await.unwrap();
    assert_eq!(node.subjects().len(), 1);
}

#[tokio::test]
async fn an_unsafe_call_moves_on_only_if_it_was_never_sent() {
    let (_socket, closed) = closed();
    let (node, address) = Node::start([Status::unavailable("no quorum")]).await;
    let client = Client::new([&closed, &address]).unwrap();
    assert_eq!(
        client.resume_message("a", None).await.unwrap_err().status(),
        Some(Code::Unavailable)
    );

    let client = Client::new([hanging_up().await, address]).unwrap();
    let error = client.terminate_message("b").await.unwrap_err();
    assert!(matches!(error, Error::ConnectionLost { .. }), "{error:?}");
    assert_eq!(node.subjects(), ["a"]);
}

#[tokio::test]
async fn a_refusal_is_final_and_carries_its_code() {
    let mut refusal = Status::invalid_argument("line 3: unclosed tag");
    refusal.metadata_mut().insert("fermata-code", "Malformed".parse().unwrap());
    let (_, address) = Node::start([refusal]).await;
    let error = Client::new([address]).unwrap().publish(Default::default()).await.unwrap_err();
    assert_eq!((error.code(), error.status()), (Some("Malformed"), Some(Code::InvalidArgument)));
    assert_eq!(error.to_string(), "Malformed: line 3: unclosed tag");
}

#[tokio::test]
async fn running_out_of_patience_reports_the_most_telling_failure() {
    let (_socket, closed) = closed();
    let client = Client::new([&closed]).unwrap().with_patience(Duration::MAX);
    let error = client.with_first_contact_patience(Duration::ZERO).get_status().await.unwrap_err();
    let expected = format!("cannot reach a node at {closed}; is `fermata node` running?");
    assert!(error.to_string().starts_with(&expected), "{error}");

    let (_, address) = Node::start([Status::unavailable("no quorum")]).await;
    let client = Client::new([address, closed]).unwrap().with_patience(Duration::ZERO);
    assert_eq!(client.publish(Default::default()).await.unwrap_err().to_string(), "no quorum");
}

#[tokio::test]
async fn a_list_goes_on_past_an_empty_page() {
    let (_, address) = Node::start([]).await;
    let request = v1::ListMessagesRequest { application: "app".into(), ..Default::default() };
    let messages = Client::new([address]).unwrap().list_messages(request);
    let ids: Vec<_> = messages.map_ok(|message| message.id).try_collect().await.unwrap();
    assert_eq!(ids, ["app/a", "app/b", "app/c"]);
}

#[tokio::test]
async fn an_answer_may_be_larger_than_the_grpc_default() {
    let (_, address) = Node::start([]).await;
    let message = Client::new([address]).unwrap().get_message("msg_1", true).await.unwrap();
    assert_eq!(message.body.len(), 5 << 20);
}

#[test]
fn bad_addresses_and_tokens_are_refused_without_a_runtime() {
    for address in ["", "node", ":7700", "node:http", "node:70000", "ftp://node:1", "a:1/b"] {
        assert!(matches!(Client::new([address]), Err(Error::InvalidAddress(_))), "{address}");
    }
    assert!(Client::new([""; 0]).is_err());
    let client = Client::new(["[::1]:7700"]).unwrap();
    assert!(matches!(client.with_token("a\nb"), Err(Error::InvalidToken)));
}
