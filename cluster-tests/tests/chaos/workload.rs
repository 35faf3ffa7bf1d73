//! Publishers that each send the numbers from 0 on, one after another, and the outbox's reader.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use cluster_tests::{Cluster, PATIENCE, Partner, eventually, files_in};
use fermata_client::Client;
use fermata_client::v1::PublishRequest;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

/// Between a publisher's messages. It leaves a debug build on two cores time to catch up.
const PACE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Convoy,
    FileConvoy,
    Questions,
    Alarms,
    Entries,
}

pub(crate) struct Stream {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    /// The numbers below this have been acknowledged.
    pub(crate) acknowledged: AtomicU64,
    pub(crate) replies: Mutex<Vec<Value>>,
    /// What stopped it early. The SDK should ride out every fault.
    pub(crate) error: Mutex<Option<String>>,
    client: Client,
    files: PathBuf,
}

pub(crate) struct Workload {
    pub(crate) streams: Vec<Arc<Stream>>,
    /// What has been taken out of the file port's folder.
    pub(crate) filed: Vec<Value>,
    files: PathBuf,
    is_ending: Arc<AtomicBool>,
    publishers: Vec<JoinHandle<()>>,
}

pub(crate) async fn deploy(client: &Client, partner: &Partner, edition: u32) {
    let text = include_str!("app.yaml").replace("PARTNER", &partner.address.to_string());
    let (files, settings) =
        (("app.yaml".into(), text.into()), ("edition".into(), edition.to_string()));
    let deployed = timeout(PATIENCE, client.deploy([files].into(), [settings].into())).await;
    deployed.expect("the deployment ends").unwrap();
}

impl Workload {
    pub(crate) fn start(cluster: &Cluster) -> Self {
        use Kind::*;
        let (files, is_ending) = (cluster.sites[0].path("files"), Arc::<AtomicBool>::default());
        fs::create_dir_all(files.join("inbox")).unwrap();
        let mut addresses = Vec::from_iter(cluster.sites.iter().map(|it| it.address.to_string()));
        let kinds = [(Convoy, 3), (FileConvoy, 1), (Questions, 3), (Alarms, 2), (Entries, 3)];
        let (mut streams, mut publishers) = (Vec::new(), Vec::new());
        for (kind, index) in kinds.into_iter().flat_map(|(it, n)| (0..n).map(move |n| (it, n))) {
            addresses.rotate_left(1);
            let client = Client::new(&addresses).unwrap().with_patience(PATIENCE);
            let (name, files) = (format!("{kind:?}-{index}"), files.clone());
            let (acknowledged, replies, error) = Default::default();
            let stream =
                Arc::new(Stream { name, kind, acknowledged, replies, error, client, files });
            publishers.push(tokio::spawn(stream.clone().run(is_ending.clone())));
            streams.push(stream);
        }
        Self { streams, filed: Vec::new(), files, is_ending, publishers }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.streams.iter().any(|stream| stream.error.lock().is_some())
    }

    /// Waits until every publisher has got further, so that the next fault meets work in flight.
    pub(crate) async fn advances(&self, mut meanwhile: impl FnMut()) {
        let before = Vec::from_iter(self.streams.iter().map(|it| it.acknowledged.load(Relaxed)));
        for (stream, before) in self.streams.iter().zip(before) {
            eventually(&format!("{} to go on", stream.name), async || {
                meanwhile();
                (stream.acknowledged.load(Relaxed) > before || self.has_failed()).then_some(())
            })
            .await;
        }
    }

    /// Takes files away as their reader would, so that one which is written again is seen again.
    pub(crate) fn collect_files(&mut self) {
        for path in files_in(&self.files.join("outbox")) {
            if !path.file_name().unwrap().as_encoded_bytes().starts_with(b".") {
                let taken = self.files.join("taken");
                fs::rename(path, &taken).unwrap();
                self.filed.push(serde_json::from_slice(&fs::read(taken).unwrap()).unwrap());
            }
        }
    }

    pub(crate) async fn finish(&mut self) {
        self.is_ending.store(true, Relaxed);
        for publisher in self.publishers.drain(..) {
            publisher.await.unwrap();
        }
    }
}

impl Stream {
    async fn run(self: Arc<Self>, is_ending: Arc<AtomicBool>) {
        for number in 0.. {
            let is_last = is_ending.load(Relaxed);
            if let Err(error) = self.send(number, is_last).await {
                *self.error.lock() = Some(format!("at {number}: {error}"));
                return;
            }
            self.acknowledged.store(number + 1, Relaxed);
            if is_last {
                return;
            }
            sleep(PACE).await;
        }
    }

    async fn send(&self, number: u64, is_last: bool) -> Result<(), String> {
        match self.kind {
            Kind::Convoy => self.publish("in", "Item", number).await.map(drop),
            Kind::Alarms => self.publish("in", "Alarm", number).await.map(drop),
            Kind::Entries => self.publish("in", "Entry", number).await.map(drop),
            Kind::FileConvoy => {
                let (draft, name) = (self.files.join("draft"), format!("inbox/{number:09}.json"));
                fs::write(&draft, self.body("Item", number)).unwrap();
                fs::rename(draft, self.files.join(name)).map_err(|error| error.to_string())
            }
            Kind::Questions => {
                // Events are one ahead, so each holder of the key ends with one in the mailbox.
                if number == 0 {
                    self.publish("in", "Event", 0).await?;
                }
                if !is_last {
                    self.publish("in", "Event", number + 1).await?;
                }
                let reply = self.publish("desk", "Question", number).await?;
                self.replies.lock().push(reply);

                // An old question, asked again under its key, must get its first reply.
                let old = number / 2;
                let again = self.publish("desk", "Question", old).await?;
                let first = self.replies.lock()[old as usize].clone();
                (again == first).then_some(()).ok_or(format!("{first} has become {again}"))
            }
        }
    }

    fn body(&self, kind: &str, number: u64) -> String {
        json!({ "type": kind, "stream": self.name, "numbers": [number] }).to_string()
    }

    /// Returns the reply, or null.
    async fn publish(&self, port: &str, kind: &str, number: u64) -> Result<Value, String> {
        let request = PublishRequest {
            application: "chaos".into(),
            port: port.into(),
            body: self.body(kind, number).into(),
            idempotency_key: format!("{}-{kind}-{number}", self.name),
            ..PublishRequest::default()
        };
        let response = timeout(PATIENCE, self.client.publish(request)).await;
        let response = response.map_err(|_| format!("the {kind} got no answer"))?;
        let reply = response.map_err(|error| format!("the {kind} failed: {error}"))?.reply;
        Ok(reply.map_or(Value::Null, |reply| serde_json::from_slice(&reply.body).unwrap()))
    }
}
