//! The transports whose partner is a real server. A proxy in between takes it away.

use cluster_tests::Proxy;
use cluster_tests::servers::{Database, Dialect, Mailbox, Protocol, Queue, RemoteFolder};
use parking_lot::Mutex;
use serde_json::json;

use super::fixtures::{APPENDING, number, numbers_appended_to, numbers_in};
use super::rig::Rig;
use super::sinks::SinkPartner;
use super::sources::SourcePartner;

conforms!(postgres_source: sources, Table<0>);
conforms!(postgres_claiming_source: sources, Table<0, true>);
conforms!(postgres_sink: sinks, Table<0>);
conforms!(postgres_staging_sink: sinks, Ledger);
conforms!(mariadb_source: sources, Table<1>);
conforms!(mariadb_claiming_source: sources, Table<1, true>);
conforms!(mariadb_sink: sinks, Table<1>);
conforms!(#[ignore = "needs $FERMATA_SQL_SERVER"] sql_server_source: sources, Table<2>);
conforms!(#[ignore = "needs $FERMATA_SQL_SERVER"] sql_server_claiming_source: sources, Table<2, true>);
conforms!(#[ignore = "needs $FERMATA_SQL_SERVER"] sql_server_sink: sinks, Table<2>);
conforms!(sftp_source: sources, Folder<0>);
conforms!(sftp_sink: sinks, Folder<0>);
conforms!(sftp_appending_sink: sinks, Folder<0, true>);
conforms!(ftp_source: sources, Folder<1>);
conforms!(ftp_sink: sinks, Folder<1>);
conforms!(ftp_appending_sink: sinks, Folder<1, true>);
conforms!(amqp_source: sources, Broker);
conforms!(amqp_sink: sinks, Broker);
conforms!(smtp_sink: sinks, MailServer);

const DIALECTS: [Dialect; 3] = [Dialect::Postgres, Dialect::MariaDb, Dialect::SqlServer];
const PROTOCOLS: [Protocol; 2] = [Protocol::Sftp, Protocol::Ftp];

/// If it `CLAIMS`, the query deletes the rows that it returns, and there is no `after`.
struct Table<const DIALECT: usize, const CLAIMS: bool = false> {
    network: Proxy,
    database: Database,
    offered: usize,
}

impl<const DIALECT: usize, const CLAIMS: bool> Table<DIALECT, CLAIMS> {
    async fn with(columns: &str) -> Self {
        let database = Database::new(DIALECTS[DIALECT]);
        database.run(&format!("CREATE TABLE items ({columns})"));
        Self { network: Proxy::start(database.address).await, database, offered: 0 }
    }
}

impl<const DIALECT: usize, const CLAIMS: bool> SourcePartner for Table<DIALECT, CLAIMS> {
    async fn start(_: &Rig) -> Self {
        Self::with("id int PRIMARY KEY, body varchar(99), taken int").await
    }

    fn options(&self) -> String {
        const RETURNING: &str = "query: 'DELETE FROM items RETURNING id, body'";
        let statements = match CLAIMS {
            true => self.database.pick([
                RETURNING,
                RETURNING,
                "query: 'DELETE FROM items OUTPUT deleted.id, deleted.body'",
            ]),
            false => {
                "query: 'SELECT id, body FROM items WHERE taken = 0 ORDER BY id', after: 'UPDATE items SET taken = 1 WHERE id = :id'"
            }
        };
        format!(
            "receive: sql, {}, every: 50ms, {statements}, key: id, body: body",
            self.database.options_at(self.network.address)
        )
    }

    /// In one statement, since a second would wait for the locks of a node that is held up.
    async fn offer(&mut self, bodies: &[String]) {
        let rows =
            bodies.iter().zip(self.offered..).map(|(body, id)| format!("({id}, '{body}', 0)"));
        self.database.run(&format!("INSERT INTO items VALUES {}", Vec::from_iter(rows).join(", ")));
        self.offered += bodies.len();
    }

    fn give_up_on_frozen_node(&self) {
        if CLAIMS {
            self.network.set_down(false);
        }
    }

    async fn waiting(&self) -> usize {
        self.database.count("items WHERE taken = 0")
    }

    async fn set_away(&mut self, is_away: bool) {
        self.network.set_down(is_away);
    }
}

impl<const DIALECT: usize> SinkPartner for Table<DIALECT> {
    const IS_EXACTLY_ONCE: bool = true;
    const STAGES: bool = false;

    /// The table has no key, so it would take a row twice.
    async fn start(_: &Rig) -> Self {
        Self::with("n int").await
    }

    fn options(&self) -> String {
        let statement =
            "statement: 'INSERT INTO items VALUES (:n)', parameters: { n: '${message.body.n}' }";
        format!("send: sql, {}, {statement}", self.database.options_at(self.network.address))
    }

    fn received(&self) -> Vec<(u64, String)> {
        self.database
            .run("SELECT n FROM items")
            .iter()
            .map(|n| (n.parse().unwrap(), String::new()))
            .collect()
    }

    async fn set_away(&mut self, is_away: bool) {
        self.network.set_down(is_away);
    }
}

/// A port whose failures are routed commits a mark while its transaction is open.
struct Ledger(Table<0>);

impl SinkPartner for Ledger {
    const IS_EXACTLY_ONCE: bool = true;
    const STAGES: bool = true;

    async fn start(rig: &Rig) -> Self {
        Self(<Table<0> as SinkPartner>::start(rig).await)
    }

    fn options(&self) -> String {
        SinkPartner::options(&self.0) + ", on_failure: route"
    }

    fn received(&self) -> Vec<(u64, String)> {
        self.0.received()
    }

    fn give_up_on_frozen_node(&self) {
        self.0.network.set_down(false);
    }

    async fn set_away(&mut self, is_away: bool) {
        self.0.network.set_down(is_away);
    }
}

struct Folder<const PROTOCOL: usize, const APPENDS: bool = false> {
    folder: RemoteFolder,
    network: Proxy,
    offered: u32,
}

impl<const PROTOCOL: usize, const APPENDS: bool> Folder<PROTOCOL, APPENDS> {
    async fn new() -> Self {
        let folder = RemoteFolder::new(PROTOCOLS[PROTOCOL]);
        Self { network: Proxy::start(folder.address).await, folder, offered: 0 }
    }
}

impl<const PROTOCOL: usize> SourcePartner for Folder<PROTOCOL> {
    async fn start(_: &Rig) -> Self {
        Self::new().await
    }

    fn options(&self) -> String {
        self.folder.options_at("receive", self.network.address) + ", every: 50ms, settle: 20ms"
    }

    async fn offer(&mut self, bodies: &[String]) {
        for body in bodies {
            self.offered += 1;
            self.folder.write(&format!("{}.json", self.offered), body);
        }
    }

    async fn waiting(&self) -> usize {
        self.folder.names().len()
    }

    async fn set_away(&mut self, is_away: bool) {
        self.network.set_down(is_away);
    }
}

impl<const PROTOCOL: usize, const APPENDS: bool> SinkPartner for Folder<PROTOCOL, APPENDS> {
    const IS_EXACTLY_ONCE: bool = true;
    const STAGES: bool = true;

    async fn start(_: &Rig) -> Self {
        Self::new().await
    }

    fn options(&self) -> String {
        let name = if APPENDS { APPENDING } else { "name: '${int(message.body.n)}.json'" };
        format!("{}, {name}", self.folder.options_at("send", self.network.address))
    }

    fn received(&self) -> Vec<(u64, String)> {
        let path = &self.folder.path;
        let numbers =
            if APPENDS { numbers_appended_to(&path.join("all-0")) } else { numbers_in(path) };
        numbers.into_iter().map(|n| (n, String::new())).collect()
    }

    async fn set_away(&mut self, is_away: bool) {
        self.network.set_down(is_away);
    }
}

struct Broker {
    queue: Queue,
    network: Proxy,
    offered: u32,
    received: Mutex<Vec<(u64, String)>>,
}

impl Broker {
    async fn new() -> Self {
        let queue = Queue::new(json!({}));
        Self {
            network: Proxy::start(queue.address).await,
            queue,
            offered: 0,
            received: Mutex::default(),
        }
    }
}

impl SourcePartner for Broker {
    async fn start(_: &Rig) -> Self {
        Self::new().await
    }

    fn options(&self) -> String {
        self.queue.options_at("receive", self.network.address)
    }

    async fn offer(&mut self, bodies: &[String]) {
        for body in bodies {
            self.offered += 1;
            self.queue.publish(body, json!({ "message_id": self.offered.to_string() }));
        }
    }

    async fn waiting(&self) -> usize {
        self.queue.count()
    }

    fn give_up_on_frozen_node(&self) {
        self.network.set_down(false);
    }

    async fn set_away(&mut self, is_away: bool) {
        self.network.set_down(is_away);
    }
}

impl SinkPartner for Broker {
    const IS_EXACTLY_ONCE: bool = false;
    const STAGES: bool = false;

    async fn start(_: &Rig) -> Self {
        Self::new().await
    }

    fn options(&self) -> String {
        self.queue.options_at("send", self.network.address) + ", subject: '${int(message.body.n)}'"
    }

    fn received(&self) -> Vec<(u64, String)> {
        let mut received = self.received.lock();
        for message in self.queue.take() {
            let n = number(message["payload"].as_str().unwrap().as_bytes());
            received
                .push((n.unwrap(), message["properties"]["message_id"].as_str().unwrap().into()));
        }
        received.clone()
    }

    async fn set_away(&mut self, is_away: bool) {
        self.network.set_down(is_away);
    }
}

struct MailServer {
    mailbox: Mailbox,
    network: Proxy,
}

impl SinkPartner for MailServer {
    const IS_EXACTLY_ONCE: bool = false;
    const STAGES: bool = false;

    async fn start(_: &Rig) -> Self {
        let mailbox = Mailbox::default();
        Self { network: Proxy::start(mailbox.address).await, mailbox }
    }

    fn options(&self) -> String {
        self.mailbox.options_at("smtp", self.network.address)
            + ", to: '${message.body.n}@example.com'"
    }

    fn received(&self) -> Vec<(u64, String)> {
        let read = |mail: serde_json::Value| {
            (
                number(mail["plain"].as_str().unwrap().as_bytes()).unwrap(),
                mail["headers"]["Message-ID"].as_str().unwrap().into(),
            )
        };
        self.mailbox.mails().into_iter().map(read).collect()
    }

    async fn set_away(&mut self, is_away: bool) {
        self.network.set_down(is_away);
    }
}
