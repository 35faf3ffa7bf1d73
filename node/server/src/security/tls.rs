//! TLS settings from PEM files: a certificate chain, its key, and perhaps authorities.

use std::sync::Arc;

use tokio_rustls::rustls::crypto::{self, CryptoProvider};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{ClientConfig, Error, RootCertStore, ServerConfig};

/// With authorities, it takes only clients that have a certificate from one of them.
pub(super) fn server(files: &[Vec<u8>]) -> Result<ServerConfig, String> {
    let clients = match files.get(2) {
        Some(pem) => {
            WebPkiClientVerifier::builder_with_provider(Arc::new(authorities(pem)?), ring())
                .build()
                .map_err(|error| error.to_string())?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let mut config = ServerConfig::builder_with_provider(ring())
        .with_safe_default_protocol_versions()
        .map_err(explain)?
        .with_client_cert_verifier(clients)
        .with_single_cert(certificates(&files[0], "certificate")?, key(&files[1])?)
        .map_err(explain)?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

pub(super) fn client(files: &[Vec<u8>]) -> Result<ClientConfig, String> {
    let mut config = ClientConfig::builder_with_provider(ring())
        .with_safe_default_protocol_versions()
        .map_err(explain)?
        .with_root_certificates(authorities(&files[2])?)
        .with_client_auth_cert(certificates(&files[0], "certificate")?, key(&files[1])?)
        .map_err(explain)?;
    config.alpn_protocols = vec![b"h2".into()];
    Ok(config)
}

#[expect(
    deprecated,
    reason = "it lacks post-quantum key exchange, but builds with a C compiler alone"
)]
fn ring() -> Arc<CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

/// As text, whichever way an editor has saved it.
fn text(file: &[u8]) -> Vec<u8> {
    fermata_connectors::pem::tidy(&encoding_rs::UTF_8.decode(file).0).into()
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&text(pem)).collect();
    let all = all.ok().filter(|all| !all.is_empty());
    all.ok_or_else(|| {
        format!("the {what} file has no -----BEGIN CERTIFICATE----- that can be read")
    })
}

fn key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, String> {
    PrivateKeyDer::from_pem_slice(&text(pem))
        .map_err(|_| "the key file has no private key in PEM, without a passphrase".into())
}

fn authorities(pem: &[u8]) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    certificates(pem, "authority's")?
        .into_iter()
        .try_for_each(|it| roots.add(it))
        .map_err(explain)?;
    Ok(roots)
}

fn explain(error: Error) -> String {
    match error {
        Error::InconsistentKeys(_) => "the key is not that of the certificate".into(),
        error => error.to_string(),
    }
}
