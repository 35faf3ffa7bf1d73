//! The stages of a port's `decode` and `encode`.

use crate::{SecretText, Template};

/// One step of a port's `decode` or `encode`.
#[derive(Clone, Debug)]
pub enum Stage {
    Gzip,
    /// `name` is that of the entry that is written.
    Zip {
        name: Option<Template>,
    },
    Base64,
    Pgp(Box<Pgp>),
}

#[derive(Clone, Debug)]
pub struct Pgp {
    /// Ours to decrypt with, or the partner's to encrypt for.
    pub key: Option<SecretText>,
    /// The partner's to verify with, or ours to sign with.
    pub signer: Option<SecretText>,
    /// Of the one that is ours.
    pub passphrase: Option<SecretText>,
    pub is_armored: bool,
}
