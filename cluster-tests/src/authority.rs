//! A certificate authority for one test.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::Site;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut own = CertificateParams::default();
        own.distinguished_name.push(DnType::CommonName, name);
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap())
    }

    /// Writes `NAME.crt` and `NAME.key` for a `host` that is its own authority, as `openssl req -x509` does.
    pub fn sign_itself(site: &Site, name: &str, host: &str, last_year: i32) {
        let (key, mut own) =
            (KeyPair::generate().unwrap(), CertificateParams::new([host.into()]).unwrap());
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        own.not_after = rcgen::date_time_ymd(last_year, 12, 31);
        site.write(&format!("{name}.crt"), own.self_signed(&key).unwrap().pem());
        site.write(&format!("{name}.key"), key.serialize_pem());
    }

    /// Writes `NAME.crt` for loopback, `NAME.key`, and its own certificate as `NAME.ca`.
    pub fn issue(&self, site: &Site, name: &str) {
        let (key, subject) =
            (KeyPair::generate().unwrap(), CertificateParams::new(["127.0.0.1".into()]));
        let certificate = subject.unwrap().signed_by(&key, &self.0).unwrap();
        site.write(&format!("{name}.crt"), certificate.pem());
        site.write(&format!("{name}.key"), key.serialize_pem());
        site.write(&format!("{name}.ca"), self.0.pem());
    }
}
