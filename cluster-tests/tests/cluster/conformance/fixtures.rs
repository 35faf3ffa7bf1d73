//! The partner of each transport.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use cluster_tests::{Answer, Partner, Proxy, files_in};
use fermata_client::{Client, Failure, Task};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::JoinSet;

use super::rig::{APPLICATION, PORT, Rig};
use super::sinks::SinkPartner;
use super::sources::SourcePartner;

pub(super) fn number(body: &[u8]) -> Option<u64> {
    serde_json::from_slice::<Value>(body).ok()?["n"].as_u64()
}

/// Of the finished files in a folder, sorted.
pub(super) fn numbers_in(folder: &Path) -> Vec<u64> {
    let paths = files_in(folder).into_iter();
    let whole = paths.filter(|it| !it.file_name().unwrap().as_encoded_bytes().starts_with(b"."));
    let mut numbers = Vec::from_iter(whole.map(|it| number(&fs::read(it).unwrap()).unwrap()));
    numbers.sort_unstable();
    numbers
}

/// Of the documents that have been appended to a file, which must all be whole but the last.
pub(super) fn numbers_appended_to(path: &Path) -> Vec<u64> {
    let bytes = fs::read(path).unwrap_or_default();
    let documents = serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>();
    documents.map_while(Result::ok).map(|it| it["n"].as_u64().unwrap()).collect()
}

/// A name to append to, which a bad message does not get.
pub(super) const APPENDING: &str = "exists: append, name: 'all-${int(message.body.n) * 0}'";

/// A link to a folder, which is away while it leads to a plain file.
struct Share(PathBuf);

impl Share {
    fn new(rig: &Rig) -> Self {
        let share = Self(rig.site().path("files/share"));
        fs::create_dir_all(share.0.with_extension("up")).unwrap();
        fs::write(share.0.with_extension("down"), "").unwrap();
        share.set_away(false);
        share
    }

    fn set_away(&self, is_away: bool) {
        let (target, link) =
            (if is_away { "share.down" } else { "share.up" }, self.0.with_extension("new"));
        std::os::unix::fs::symlink(target, &link).unwrap();
        fs::rename(link, &self.0).unwrap();
    }
}

pub(super) struct Inbox {
    share: Share,
    offered: u32,
}

impl SourcePartner for Inbox {
    async fn start(rig: &Rig) -> Self {
        Self { share: Share::new(rig), offered: 0 }
    }

    fn options(&self) -> String {
        "receive: file, folder: share, settle: 20ms".into()
    }

    async fn offer(&mut self, bodies: &[String]) {
        for body in bodies {
            self.offered += 1;
            let draft = self.share.0.with_extension("draft");
            fs::write(&draft, body).unwrap();
            fs::rename(draft, self.share.0.join(format!("{}.json", self.offered))).unwrap();
        }
    }

    async fn waiting(&self) -> usize {
        files_in(&self.share.0).len()
    }

    async fn set_away(&mut self, is_away: bool) {
        self.share.set_away(is_away);
    }
}

/// An inbox whose files stay where they are.
pub(super) struct KeptInbox {
    inbox: Inbox,
    published: PathBuf,
    bad: usize,
}

impl SourcePartner for KeptInbox {
    async fn start(rig: &Rig) -> Self {
        Self {
            inbox: Inbox::start(rig).await,
            published: rig.site().path("files/published"),
            bad: 0,
        }
    }

    fn options(&self) -> String {
        self.inbox.options() + ", keep: true"
    }

    async fn offer(&mut self, bodies: &[String]) {
        self.bad += bodies.iter().filter(|it| number(it.as_bytes()).is_none()).count();
        self.inbox.offer(bodies).await;
    }

    async fn waiting(&self) -> usize {
        self.inbox.waiting().await - self.bad - numbers_in(&self.published).len()
    }

    async fn set_away(&mut self, is_away: bool) {
        self.inbox.set_away(is_away).await;
    }
}

pub(super) struct Journal(Share);

impl SinkPartner for Journal {
    const IS_EXACTLY_ONCE: bool = true;
    const STAGES: bool = true;

    async fn start(rig: &Rig) -> Self {
        Self(Share::new(rig))
    }

    fn options(&self) -> String {
        format!("send: file, folder: share, {APPENDING}")
    }

    fn received(&self) -> Vec<(u64, String)> {
        numbers_appended_to(&self.0.0.join("all-0"))
            .into_iter()
            .map(|n| (n, String::new()))
            .collect()
    }

    async fn set_away(&mut self, is_away: bool) {
        self.0.set_away(is_away);
    }
}

pub(super) struct Outbox(Share);

impl SinkPartner for Outbox {
    const IS_EXACTLY_ONCE: bool = true;
    const STAGES: bool = true;

    async fn start(rig: &Rig) -> Self {
        Self(Share::new(rig))
    }

    fn options(&self) -> String {
        // A second copy would get a name of its own, and a bad message gets none.
        "send: file, folder: share, name: '${int(message.body.n)}.json'".into()
    }

    fn received(&self) -> Vec<(u64, String)> {
        numbers_in(&self.0.0).into_iter().map(|n| (n, String::new())).collect()
    }

    async fn set_away(&mut self, is_away: bool) {
        self.0.set_away(is_away);
    }
}

pub(super) struct HttpServer {
    server: Partner,
    network: Proxy,
}

impl SinkPartner for HttpServer {
    const TIMEOUT: &str = "1s";
    const IS_EXACTLY_ONCE: bool = false;
    const STAGES: bool = false;

    async fn start(_: &Rig) -> Self {
        let server = Partner::start().await;
        server.script(r#"{"n":"bad"}"#, [Answer::Status(400)]);
        Self { network: Proxy::start(server.address).await, server }
    }

    fn options(&self) -> String {
        format!("send: http, url: 'http://{}'", self.network.address)
    }

    fn received(&self) -> Vec<(u64, String)> {
        let requests = self.server.requests().into_iter();
        requests
            .filter_map(|it| Some((number(&it.bytes)?, it.header("idempotency-key").into())))
            .collect()
    }

    async fn set_away(&mut self, is_away: bool) {
        self.network.set_open(!is_away, !is_away);
    }
}

/// One worker at each node, so that some go on while a node is frozen.
pub(super) struct Worker {
    clients: Vec<Client>,
    received: Arc<Mutex<Vec<(u64, String)>>>,
    running: JoinSet<()>,
}

impl SinkPartner for Worker {
    const TIMEOUT: &str = "1s";
    const IS_EXACTLY_ONCE: bool = false;
    const STAGES: bool = false;

    async fn start(rig: &Rig) -> Self {
        let mut worker =
            Self { clients: rig.clients(), received: Arc::default(), running: JoinSet::new() };
        worker.set_away(false).await;
        worker
    }

    fn options(&self) -> String {
        "send: worker".into()
    }

    fn received(&self) -> Vec<(u64, String)> {
        self.received.lock().clone()
    }

    async fn set_away(&mut self, is_away: bool) {
        self.running.shutdown().await;
        for client in self.clients.iter().filter(|_| !is_away) {
            let (client, received) = (client.clone(), self.received.clone());
            let handle = move |task: Task| {
                let n = number(&task.body).ok_or_else(|| Failure::permanent("it has no number"));
                let noted = n.map(|n| received.lock().push((n, task.idempotency_key.clone())));
                std::future::ready(noted.map(|()| Bytes::new()))
            };
            self.running.spawn(async move {
                // It is refused until the port has been deployed.
                while client.worker(APPLICATION, PORT).run(handle.clone()).await.is_err() {
                    tokio::time::sleep(std::time::Duration::from_millis(20)).await;
                }
            });
        }
    }
}
