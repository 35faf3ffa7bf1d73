//! Connects to a broker, and attaches links to an address there.

use std::fmt;
use std::time::Duration;

use fe2o3_amqp::connection::ConnectionHandle;
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::types::definitions::SenderSettleMode;
use fe2o3_amqp::types::messaging::{Source, Target};
use fe2o3_amqp::types::primitives::{Array, Symbol};
use fe2o3_amqp::{Connection, Receiver, Sender, Session};
use fermata_engine::Failure;
use tokio::time::timeout;

use crate::net::{CHECK_URL, Login, Server, explain};

/// A broker that is silent for this long is taken to be gone. It sends empty frames meanwhile.
const IDLE_MILLIS: u32 = 60_000;
const FRAME_BYTES_MAX: u32 = 32 << 10;
/// That a session holds, and a receiving link as many again. Then the broker has to wait.
const FRAMES_MAX: usize = 512;
const CLOSE_MAX: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Broker {
    pub(super) server: Server,
    pub(super) address: String,
}

/// A link, on a connection of its own.
pub(super) struct Attached<L> {
    pub(super) link: L,
    pub(super) session: SessionHandle<()>,
    connection: ConnectionHandle<()>,
}

impl Broker {
    /// It has no credit yet, so the broker sends it nothing.
    pub(super) async fn receiver(&self, login: &Login) -> Result<Attached<Receiver>, Failure> {
        let attach = async {
            let (connection, mut session) = self.open(login).await?;
            let mut link = Receiver::builder()
                .name(unique_name())
                .source(Source {
                    capabilities: self.capabilities(),
                    ..Source::from(&*self.address)
                })
                .sender_settle_mode(SenderSettleMode::Unsettled)
                .credit_mode(CreditMode::Manual)
                .auto_accept(false);
            link.buffer_size = FRAMES_MAX;
            let link = link.attach(&mut session).await.map_err(|it| self.refused(&it))?;
            Ok(Attached { link, session, connection })
        };
        login.attempt(attach).await
    }

    pub(super) async fn sender(&self, login: &Login) -> Result<Attached<Sender>, Failure> {
        let attach = async {
            let (connection, mut session) = self.open(login).await?;
            let link = Sender::builder()
                .name(unique_name())
                .target(Target {
                    capabilities: self.capabilities(),
                    ..Target::from(&*self.address)
                })
                .sender_settle_mode(SenderSettleMode::Unsettled);
            let link = link.attach(&mut session).await.map_err(|it| self.refused(&it))?;
            Ok(Attached { link, session, connection })
        };
        login.attempt(attach).await
    }

    /// Unless a link says that a plain name is a queue, Artemis makes a missing one a topic, and drops
    /// what it accepts there. On Service Bus such a name may be a topic.
    fn capabilities(&self) -> Option<Array<Symbol>> {
        let is_queue =
            !self.address.contains(['/', ':']) && !self.server.host.contains(".servicebus.");
        is_queue.then(|| vec![Symbol::from("queue")].into())
    }

    async fn open(
        &self,
        login: &Login,
    ) -> Result<(ConnectionHandle<()>, SessionHandle<()>), String> {
        let stream = login.secure(login.tcp().await?).await?;
        let profile = match &login.password {
            Some(password) => {
                SaslProfile::Plain { username: login.user.clone(), password: password.clone() }
            }
            None => SaslProfile::Anonymous,
        };
        // RabbitMQ reads its virtual host from this field.
        let hostname = match self.server.path.strip_prefix('/').filter(|it| !it.is_empty()) {
            Some(virtual_host) => format!("vhost:{virtual_host}"),
            None => login.host.clone(),
        };
        let connection = Connection::builder()
            .container_id(unique_name())
            .hostname(&*hostname)
            .max_frame_size(FRAME_BYTES_MAX)
            .idle_time_out(IDLE_MILLIS)
            .sasl_profile(profile);
        let mut connection =
            connection.open_with_stream(stream).await.map_err(|error| match error {
                fe2o3_amqp::connection::OpenError::SaslError { .. } => {
                    "the login was refused".into()
                }
                fe2o3_amqp::connection::OpenError::Io(error) => format!("{error}; {CHECK_URL}"),
                error => describe(&error),
            })?;
        let session = Session::builder()
            .buffer_size(FRAMES_MAX)
            .begin(&mut connection)
            .await
            .map_err(|it| describe(&it))?;
        Ok((connection, session))
    }

    fn refused(&self, error: &(dyn std::error::Error + 'static)) -> String {
        format!("the broker refuses the address {}: {}", self.address, describe(error))
    }
}

impl<L> Attached<L> {
    /// Lets what has been settled reach the broker first.
    pub(super) async fn close(mut self) {
        let close = async {
            self.session.end().await.ok();
            self.connection.close().await.ok();
        };
        timeout(CLOSE_MAX, close).await.ok();
    }
}

impl fmt::Display for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.server.address, self.address)
    }
}

fn unique_name() -> String {
    format!("fermata-{}", ulid::Ulid::new())
}

/// The library prints a broker's error as a structure, of which only the description is for people.
pub(super) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let whole = format!("{error:?}");
    let described =
        whole.split_once("description: Some(\"").and_then(|(_, it)| it.split_once("\"), info"));
    described.map_or_else(|| explain(error), |(text, _)| text.replace("\\\"", "\""))
}
