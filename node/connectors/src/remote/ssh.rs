//! `host_key` and `private_key`, and the SSH connection that they make.
//!
//! Invariant: no password or signature goes to a server before it has shown one of the port's keys.

use std::net::Shutdown;
use std::sync::Arc;
use std::time::Duration;

use fermata_language::transport::{Key, Options, Shape, optional, required};
use fermata_language::{Limits, SecretText, Secrets};
use parking_lot::Mutex;
use russh::client::{
    self, Config, GexParams, Handle, KeyboardInteractiveAuthResponse as Challenge,
};
use russh::keys::{Algorithm, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate};
use russh::{Error, MethodKind, Preferred, cipher, kex};
use socket2::{SockRef, Socket};

use super::ssh_keys::{fingerprint, host_keys, private_key};
use crate::net::{Login, explain};

const PROMPTS_MAX: usize = 4;

pub(super) static SSH: [Key; 3] = [
    required(
        "host_key",
        Shape::OneOrMore(&Shape::Text),
        "the server's public key or its SHA256 fingerprint, or a list of them",
    ),
    optional(
        "private_key",
        Shape::Text,
        "the user's key in the form of OpenSSH, PEM or PuTTY, as ${secret('NAME')}",
    ),
    optional("passphrase", Shape::Text, "the passphrase of `private_key`, as ${secret('NAME')}"),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Ssh {
    fingerprints: Vec<String>,
    /// Of the host keys that are given whole.
    algorithms: Vec<Algorithm>,
    private_key: Option<SecretText>,
    passphrase: Option<SecretText>,
}

pub(super) struct SshLogin<'a> {
    ssh: &'a Ssh,
    private_key: Option<String>,
    passphrase: Option<String>,
}

impl Ssh {
    pub(super) fn compile(options: &mut Options<'_, '_>) -> Self {
        let (mut fingerprints, mut algorithms) = (Vec::new(), Vec::new());
        for text in options.texts("host_key") {
            let keys = host_keys(&text);
            if keys.as_ref().is_none_or(Vec::is_empty) {
                options
                    .error("host_key", "this is no public key, and no SHA256 fingerprint")
                    .help("ask the partner for it; it looks like \"ssh-ed25519 AAAA…\", or SHA256: and 43 characters");
            }
            for (fingerprint, algorithm) in keys.into_iter().flatten() {
                fingerprints.push(fingerprint);
                algorithms.extend(algorithm);
            }
        }
        if options.has("private_key") && !options.reads_secret("private_key") {
            options
                .error("private_key", "a private key is never stored with the application")
                .help("write private_key: \"${secret('NAME')}\", and give the nodes that secret");
        } else if options.lacks("private_key") && options.lacks("password") {
            options.error("url", "the port needs a `password` or a `private_key`");
        }
        let (private_key, passphrase) =
            (options.secret_text("private_key"), options.secret_text("passphrase"));
        Self { fingerprints, algorithms, private_key, passphrase }
    }

    pub(super) fn reveal(
        &self,
        secrets: &Secrets<'_>,
        limits: &Limits,
    ) -> Result<SshLogin<'_>, String> {
        let secrets = &mut secrets.apart();
        let mut reveal = |key: &str, text: &Option<SecretText>| {
            text.as_ref()
                .map(|it| it.reveal(secrets, limits))
                .transpose()
                .map_err(|why| format!("cannot make `{key}`: {why}"))
        };
        Ok(SshLogin {
            ssh: self,
            private_key: reveal("private_key", &self.private_key)?,
            passphrase: reveal("passphrase", &self.passphrase)?,
        })
    }
}

/// One RSA key goes by several algorithms.
fn is_same_kind(one: &Algorithm, other: &Algorithm) -> bool {
    one == other || matches!((one, other), (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }))
}

pub(super) struct Verifier {
    fingerprints: Vec<String>,
    refused: Arc<Mutex<Option<PublicKey>>>,
}

impl client::Handler for Verifier {
    type Error = Error;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, Error> {
        let PublicKeyOrCertificate::PublicKey { key, .. } = shown else { return Ok(false) };
        let is_known = self.fingerprints.contains(&fingerprint(key));
        *self.refused.lock() = (!is_known).then(|| key.clone());
        Ok(is_known)
    }
}

/// A connection, which ends when this is dropped.
pub(super) struct Session {
    pub(super) handle: Handle<Verifier>,
    _hangup: Hangup,
}

/// The library's task owns the connection, and keeps it for as long as the server stalls in a key
/// exchange or takes no data, even when nobody waits for it. So the socket is shut down under it.
struct Hangup(Socket);

impl Drop for Hangup {
    fn drop(&mut self) {
        self.0.shutdown(Shutdown::Both).ok();
    }
}

fn config(host_keys: &[Algorithm]) -> Config {
    let mut config = Config::default();
    config.preferred.key = host_keys.to_vec().into();
    // A group of the server's own choice may be slow or too small, so it comes last.
    let exchanges = config.preferred.kex.to_mut();
    exchanges.retain(|it| *it != kex::DH_GEX_SHA256);
    exchanges.extend([
        kex::ECDH_SHA2_NISTP256,
        kex::ECDH_SHA2_NISTP384,
        kex::ECDH_SHA2_NISTP521,
        kex::DH_G16_SHA512,
        kex::DH_GEX_SHA256,
    ]);
    // By default the library refuses 2,048 bits here, though it takes the fixed group of that size.
    config.gex = GexParams::new(2048, 3072, 8192).expect("the sizes are in order");
    config.preferred.cipher.to_mut().push(cipher::AES_128_GCM);
    config.keepalive_interval = Some(Duration::from_secs(30));
    config
}

impl SshLogin<'_> {
    pub(super) async fn connect(&self, login: &Login) -> Result<Session, String> {
        let mut session = self.verify(login).await?;
        match self.log_in(&mut session.handle, login).await? {
            true => Ok(session),
            false => Err(format!("the login of {} was refused", login.user)),
        }
    }

    /// A server shows one of its keys to each connection. A fingerprint does not say which kind it
    /// is of, so each kind is asked for in turn.
    async fn verify(&self, login: &Login) -> Result<Session, String> {
        let Ssh { fingerprints, algorithms: known, .. } = self.ssh;
        let (mut algorithms, mut shown) = (Preferred::DEFAULT.key.to_vec(), Vec::new());
        let is_known = |it: &Algorithm| known.iter().any(|known| is_same_kind(known, it));
        let may_match = |it: &Algorithm| is_known(it) || known.len() < fingerprints.len();
        algorithms.sort_by_key(|it| !is_known(it));
        while shown.is_empty() || algorithms.iter().any(may_match) {
            let stream = login.tcp().await?;
            let _hangup = Hangup(SockRef::from(&stream).try_clone().map_err(|it| explain(&it))?);
            let refused = Arc::new(Mutex::new(None));
            let verifier =
                Verifier { fingerprints: fingerprints.clone(), refused: refused.clone() };
            let error =
                match client::connect_stream(config(&algorithms).into(), stream, verifier).await {
                    Ok(handle) => return Ok(Session { handle, _hangup }),
                    Err(error) => error,
                };
            let Some(key) = refused.lock().take() else {
                if shown.is_empty() {
                    return Err(explain(&error));
                }
                break;
            };
            algorithms.retain(|it| !is_same_kind(it, &key.algorithm()));
            shown.push(format!("{} ({})", fingerprint(&key), key.algorithm()));
        }
        Err(format!(
            "the server's host key is {}, which is not the port's `host_key`; ask the partner whether it has changed",
            shown.join(" or ")
        ))
    }

    /// A server may want both the key and the password.
    async fn log_in(&self, session: &mut Handle<Verifier>, login: &Login) -> Result<bool, String> {
        let (user, failed) = (&login.user, |error: Error| explain(&error));
        if let Some(text) = &self.private_key {
            let passphrase = self.passphrase.as_deref();
            let key = tokio::task::block_in_place(|| private_key(text, passphrase))?;
            let hash = match key.algorithm() {
                Algorithm::Rsa { .. } => {
                    session.best_supported_rsa_hash().await.map_err(failed)?.flatten()
                }
                _ => None,
            };
            let key = PrivateKeyWithHashAlg::new(key.into(), hash);
            if session.authenticate_publickey(user, key).await.map_err(failed)?.success() {
                return Ok(true);
            }
        }
        let Some(password) = &login.password else { return Ok(false) };
        match session.authenticate_password(user, password).await.map_err(failed)? {
            client::AuthResult::Success => return Ok(true),
            client::AuthResult::Failure { remaining_methods, .. }
                if remaining_methods.contains(&MethodKind::KeyboardInteractive) => {}
            client::AuthResult::Failure { .. } => return Ok(false),
        }
        let mut challenge =
            session.authenticate_keyboard_interactive_start(user, None).await.map_err(failed)?;
        for _ in 0..PROMPTS_MAX {
            let Challenge::InfoRequest { prompts, .. } = &challenge else { break };
            let answers = vec![password.clone(); prompts.len()];
            challenge =
                session.authenticate_keyboard_interactive_respond(answers).await.map_err(failed)?;
        }
        Ok(matches!(challenge, Challenge::Success))
    }
}
