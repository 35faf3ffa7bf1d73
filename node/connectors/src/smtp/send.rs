//! Hands a mail to a server. It goes to all of its recipients, or to none.

use std::net::IpAddr;
use std::time::Duration;

use async_trait::async_trait;
use fermata_engine::{Failure, FailureKind, Outcome};
use fermata_language::{Application, Limits, Map, Message, Secrets, Target};
use mail_send::smtp::AssertReply;
use mail_send::smtp::message::Parameters;
use mail_send::{Credentials, Error, SmtpClient};

use super::mail::{Mail, MailTemplate};
use crate::blocking::sized;
use crate::net::{Login, Pool, Reusable, Security, Server, Stream, explain};
use crate::probe::Probe;
use crate::sink::{Deadline, Host, Outgoing, Sink, before_sending, outcome};

/// The port's own `timeout` comes first.
const NO_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

type Client = SmtpClient<Box<dyn Stream>>;

#[derive(Debug)]
pub(super) struct SmtpSink {
    pub(super) server: Server,
    pub(super) mail: MailTemplate,
    pub(super) pool: Pool<Client>,
}

#[async_trait]
impl Sink for SmtpSink {
    async fn send(&self, batch: &[Outgoing], host: &dyn Host) -> Vec<Outcome> {
        let [outgoing] = batch else { unreachable!("its `batch_max` is 1") };
        host.take_over_timeout();
        let mut secrets = host.secrets();
        vec![outcome(self.attempt(outgoing, &mut secrets, host.limits()).await, &secrets)]
    }

    async fn probe(&self, probe: &mut Probe<'_>) -> Result<String, String> {
        let login = self.server.login(&mut probe.secrets, probe.limits).map_err(|it| it.reason)?;
        login.attempt(self.connect(&login)).await.map_err(|it| it.reason)?.quit().await.ok();
        Ok(login.describe())
    }
}

impl Target for SmtpSink {
    fn destination(
        &self,
        application: &Application,
        message: &Message,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<String, String> {
        let mail = self.render(application, message, secrets, limits)?;
        Ok(Vec::from_iter(mail.to.into_iter().map(|it| it.address)).join(", "))
    }

    fn details(
        &self,
        application: &Application,
        message: &Message,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<Map, String> {
        Ok(self.render(application, message, secrets, limits)?.details())
    }
}

impl SmtpSink {
    fn render(
        &self,
        application: &Application,
        message: &Message,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<Mail, String> {
        application.render(message, secrets, limits, |it| self.mail.render(message, it))
    }

    async fn attempt(
        &self,
        Outgoing { delivery, message }: &Outgoing,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<String, Failure> {
        let mut client = self.pool.turn().await;
        let render = || self.render(&delivery.version.application, message, secrets, limits);
        let mail = sized(delivery.size(), render).map_err(Failure::permanent)?;
        let bytes = sized(delivery.size(), || mail.to_bytes(&delivery.idempotency_key()));
        let (login, deadline) = (self.server.login(secrets, limits)?, Deadline::start(delivery));
        let prepare = async {
            client.connect(login.attempt(self.connect(&login))).await?;
            let (none, sender) = (Parameters::default(), &mail.sender.address);
            let refused = |whom: &str, error| failure(whom, error, FailureKind::Transient);
            client
                .mail_from(sender, &none)
                .await
                .map_err(|it| refused(&format!("the sender {sender}"), it))?;
            for recipient in mail.recipients() {
                client.rcpt_to(recipient, &none).await.map_err(|it| refused(recipient, it))?;
            }
            Ok(())
        };
        before_sending(deadline, prepare).await?;
        // The library adds the last line break itself.
        let sent =
            deadline.limit(client.data(bytes.strip_suffix(b"\r\n").unwrap_or(&bytes))).await?;
        sent.map_err(|error| failure("the mail", error, FailureKind::Unknown))?;
        client.keep();
        Ok(self.server.address.clone())
    }

    async fn connect(&self, login: &Login) -> Result<Client, String> {
        let stream = login.tcp().await?;
        let own_name = match stream.local_addr().map_err(|it| it.to_string())?.ip() {
            IpAddr::V4(address) => format!("[{address}]"),
            IpAddr::V6(address) => format!("[IPv6:{address}]"),
        };
        let greeting = |read: mail_send::Result<_>| {
            read.and_then(AssertReply::assert_positive_completion).map_err(describe)
        };
        let starts_with_tls = self.server.scheme.security == Security::Tls;
        let mut plain = SmtpClient { stream, timeout: NO_TIMEOUT };
        if !starts_with_tls {
            greeting(plain.read().await)?;
            if login.tls.is_some() {
                plain.ehlo(&own_name).await.map_err(describe)?;
                let answer = plain.cmd("STARTTLS\r\n").await.map_err(describe)?;
                answer.assert_positive_completion().map_err(|_| Login::lacks_tls())?;
            }
        }
        let mut client =
            SmtpClient { stream: login.secure(plain.stream).await?, timeout: NO_TIMEOUT };
        if starts_with_tls {
            greeting(client.read().await)?;
        }
        let offered = client.ehlo(&own_name).await.map_err(describe)?;
        if let Some(password) = &login.password {
            let credentials = Credentials::new(&*login.user, password);
            client
                .authenticate(credentials, offered)
                .await
                .map_err(|it| login.quote(&describe(it)))?;
        }
        Ok(client)
    }
}

#[async_trait]
impl Reusable for Client {
    async fn is_alive(&mut self) -> bool {
        self.noop().await.is_ok()
    }
}

/// `if_lost` is its kind if the server has not answered.
fn failure(what: &str, error: Error, if_lost: FailureKind) -> Failure {
    let kind = match &error {
        Error::UnexpectedReply(reply) if reply.code >= 500 => FailureKind::Permanent,
        Error::UnexpectedReply(_) => FailureKind::Transient,
        _ => if_lost,
    };
    Failure::new(kind, format!("the server has not taken {what}: {}", describe(error)))
}

fn describe(error: Error) -> String {
    match error {
        Error::UnexpectedReply(reply) => format!("the answer was {} {}", reply.code, reply.message),
        Error::AuthenticationFailed(reply) => {
            format!("the login was refused: {} {}", reply.code, reply.message)
        }
        Error::UnsupportedAuthMechanism => {
            "the server offers no login by PLAIN or LOGIN; it may need `tls`, or no `password`"
                .into()
        }
        Error::UnparseableReply => {
            "the server has closed the connection, or does not speak SMTP".into()
        }
        error => explain(&error),
    }
}
