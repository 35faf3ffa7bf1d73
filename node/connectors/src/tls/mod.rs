//! A port's `tls`: the authority that it trusts, and the certificate that it shows.

mod config;

use base64::prelude::{BASE64_STANDARD, Engine};
use fermata_language::transport::{Grammar, Options, Shape, optional};
use fermata_language::{Limits, SecretText, Secrets};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};

use crate::pem::tidy;

pub(crate) static TLS: Grammar = Grammar {
    noun: "`tls`",
    keys: &[&[
        optional(
            "ca",
            Shape::Text,
            "the only authorities to trust, or a self-signed certificate: a file in the \
             application, or a secret",
        ),
        optional(
            "cert",
            Shape::Text,
            "the client's certificate chain: a file in the application, or a secret",
        ),
        optional(
            "key",
            Shape::Text,
            "its private key in PEM and with no passphrase, as ${secret('NAME')}",
        ),
    ]],
};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tls {
    ca: Option<Certificates>,
    identity: Option<(Certificates, SecretText)>,
}

/// In PEM.
#[derive(Clone)]
pub(crate) struct TlsKeys {
    pub(crate) ca: Option<String>,
    /// The certificate chain, and then its key.
    pub(crate) identity: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
enum Certificates {
    Pem(String),
    Secret(SecretText),
}

impl Tls {
    pub(crate) fn compile(options: &mut Options<'_, '_>) -> Option<Self> {
        for (key, other) in [("cert", "key"), ("key", "cert")] {
            if options.has(key) && options.lacks(other) {
                options.error(key, format!("`{key}` needs `{other}`"));
            }
        }
        if options.has("key") && !options.reads_secret("key") {
            options
                .error("key", "a private key is never stored with the application")
                .help("write key: \"${secret('NAME')}\", and give the nodes that secret");
        }
        let identity = Certificates::compile(options, "cert").zip(options.secret_text("key"));
        Some(Self { ca: Certificates::compile(options, "ca"), identity })
    }

    pub(crate) fn reveal(&self, secrets: &Secrets<'_>, limits: &Limits) -> Result<TlsKeys, String> {
        let secrets = &mut secrets.apart();
        let ca = self.ca.as_ref().map(|it| it.reveal("ca", secrets, limits)).transpose()?;
        let Some((chain, key)) = &self.identity else { return Ok(TlsKeys { ca, identity: None }) };
        let key =
            key.reveal(secrets, limits).map_err(|why| format!("cannot make `tls.key`: {why}"))?;
        let key = tidy(&key);
        if PrivateKeyDer::from_pem_slice(key.as_bytes()).is_err() {
            return Err("`tls.key` is not a private key in PEM, without a passphrase; `openssl pkey` writes one".into());
        }
        Ok(TlsKeys {
            ca,
            identity: Some(format!("{}\n{key}\n", chain.reveal("cert", secrets, limits)?)),
        })
    }
}

impl Certificates {
    fn compile(options: &mut Options<'_, '_>, key: &str) -> Option<Self> {
        if options.reads_secret(key) {
            return options.secret_text(key).map(Self::Secret);
        }
        let file = options.file(key)?;
        // Windows exports a certificate in DER, which is a long sequence that starts with another.
        let pem = match matches!(file[..], [0x30, 0x82, _, _, 0x30, 0x81 | 0x82, ..]) {
            true => format!(
                "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
                BASE64_STANDARD.encode(file)
            ),
            false => tidy(&encoding_rs::UTF_8.decode(&file).0),
        };
        if !has_certificates(&pem) {
            options
                .error(key, "this file holds no certificate in PEM or DER")
                .help("from a .pfx or .p12 file, `openssl pkcs12 -nokeys` writes one");
        }
        Some(Self::Pem(pem))
    }

    fn reveal(
        &self,
        key: &str,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<String, String> {
        let pem = match self {
            Self::Pem(pem) => return Ok(pem.clone()),
            Self::Secret(secret) => secret.reveal(secrets, limits),
        };
        let pem = tidy(&pem.map_err(|why| format!("cannot make `tls.{key}`: {why}"))?);
        has_certificates(&pem)
            .then_some(pem)
            .ok_or_else(|| format!("`tls.{key}` holds no certificate in PEM"))
    }
}

fn has_certificates(pem: &str) -> bool {
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    certificates.is_ok_and(|it| !it.is_empty())
}
