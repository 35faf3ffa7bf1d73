//! Makes a TLS client of a port's keys, and takes certificates as `openssl` makes them by default.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore,
    SignatureScheme,
};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};

use super::TlsKeys;

impl TlsKeys {
    /// The system's authorities count if there is no `ca`, or if it `trusts_system` too.
    pub(crate) fn client_config(&self, trusts_system: bool) -> Result<ClientConfig, &'static str> {
        #[expect(deprecated, reason = "it builds with a C compiler alone")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let own = self.ca.as_deref().map(certificates).unwrap_or_default();
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(own.clone());
        if trusts_system || self.ca.is_none() {
            authorities.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let usual =
            WebPkiServerVerifier::builder_with_provider(authorities.into(), provider.clone())
                .build();
        let usual =
            usual.map_err(|_| "cannot use `tls`: no authority is trusted; give one in `ca`")?;
        let config = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .expect("the provider has them")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { usual, own }));
        let Some(identity) = &self.identity else { return Ok(config.with_no_client_auth()) };
        let key = PrivateKeyDer::from_pem_slice(identity.as_bytes()).ok();
        let key = key.and_then(|it| provider.key_provider.load_private_key(it).ok());
        let key =
            key.ok_or("`tls.key` is none of RSA with 2048 bits or more, P-256, P-384 and Ed25519")?;
        let identity = CertifiedKey::new(certificates(identity), key);
        // Any other error is of a certificate that the library cannot read, such as one of X.509
        // version 1. That is for the server to judge.
        if matches!(
            identity.keys_match(),
            Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch))
        ) {
            return Err("`tls.key` is not the private key of the first certificate in `tls.cert`");
        }
        Ok(config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))))
    }
}

fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect()
}

/// Also takes a server that shows one of the port's `own` authorities itself, as a self-signed one does.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    own: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.usual.verify_server_cert(shown, chain, name, ocsp, now) {
            // Its dates have been checked by then, and its name has not.
            Err(Error::InvalidCertificate(CertificateError::Other(why)))
                if why.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) =>
            {
                if !self.own.iter().any(|it| it == shown) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&ParsedCertificate::try_from(shown)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, shown, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, shown, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
