//! The stage `pgp`: OpenPGP messages, binary or armored.

use fermata_language::{Limits, Pgp, Refusal, SecretText, Secrets};
use pgp::composed::{
    ArmorOptions, DecryptionOptions, Deserializable, Encryption, Message, MessageBuilder,
    SignedPublicKey, SignedSecretKey, TheRing, VerificationResult,
};
use pgp::crypto::hash::HashAlgorithm;
use pgp::crypto::sym::SymmetricKeyAlgorithm;
use pgp::packet::{KeyFlags, Signature, SignatureType};
use pgp::types::{KeyDetails, Password, SigningKey, VerifyingKey};
use rand_core::OsRng;

use super::{read_within, too_large, undecodable};

/// A message is compressed once, inside or outside its signature.
const COMPRESSIONS_MAX: usize = 2;

/// The options, with their secrets read.
struct Keys {
    key: Option<String>,
    signer: Option<String>,
    passphrase: Password,
}

impl Keys {
    fn reveal(options: &Pgp, secrets: &mut Secrets<'_>, limits: &Limits) -> Result<Self, String> {
        let mut reveal = |text: &Option<SecretText>| {
            text.as_ref().map(|it| it.reveal(secrets, limits)).transpose()
        };
        let passphrase = reveal(&options.passphrase)?.unwrap_or_default().as_str().into();
        Ok(Self { key: reveal(&options.key)?, signer: reveal(&options.signer)?, passphrase })
    }
}

/// All the keys of one or more armored blocks. The library's errors could quote a private key.
fn read_keys<K: Deserializable>(
    text: &str,
    (option, kind): (&str, &str),
) -> Result<Vec<K>, String> {
    let blocks = text.split_inclusive("KEY BLOCK-----").collect::<Vec<_>>();
    let blocks = Vec::from_iter(blocks.chunks_exact(2).map(<[&str]>::concat));
    let read = |block: &String| {
        K::from_string_many(block.trim_start()).and_then(|it| it.0.collect::<Result<Vec<_>, _>>())
    };
    let keys = blocks
        .iter()
        .map(read)
        .collect::<Result<Vec<_>, _>>()
        .map(|it| Vec::from_iter(it.into_iter().flatten()));
    let flag = if kind == "private" { "--export-secret-keys" } else { "--export" };
    keys.ok()
        .filter(|it| !it.is_empty())
        .ok_or_else(|| format!("`{option}` is not a {kind} key as `gpg --armor {flag}` writes it"))
}

/// Whether the latest of a key's own signatures gives it a use, and it is neither revoked nor expired.
fn is_for<'a>(
    usage: fn(&KeyFlags) -> bool,
    key: &dyn KeyDetails,
    signatures: impl Iterator<Item = &'a Signature> + Clone,
) -> bool {
    let is_revocation = |it: &Signature| {
        matches!(it.typ(), Some(SignatureType::KeyRevocation | SignatureType::SubkeyRevocation))
    };
    let latest = signatures
        .clone()
        .filter(|it| it.key_flags() != KeyFlags::default())
        .max_by_key(|it| it.created());
    let age = jiff::Timestamp::now().as_second() - i64::from(key.created_at().as_secs());
    let has_expired = latest
        .and_then(|it| it.key_expiration_time()?.as_secs())
        .is_some_and(|it| (1..=age).contains(&i64::from(it)));
    // Old keys state no uses.
    latest.is_none_or(|it| usage(&it.key_flags()))
        && !has_expired
        && !signatures.into_iter().any(is_revocation)
}

/// Those of a primary key.
fn own_signatures(key: &SignedPublicKey) -> impl Iterator<Item = &Signature> + Clone {
    let details = &key.details;
    details
        .users
        .iter()
        .flat_map(|it| &it.signatures)
        .chain(&details.direct_signatures)
        .chain(&details.revocation_signatures)
}

/// The parts of a key that have a use, newest first: subkeys by their indexes, and `None` for the
/// primary key.
fn usable(key: &SignedPublicKey, usage: fn(&KeyFlags) -> bool) -> Vec<Option<usize>> {
    if !is_for(|_| true, &key.primary_key, own_signatures(key)) {
        return Vec::new();
    }
    let subkeys = key.public_subkeys.iter().enumerate().rev();
    let subkeys = subkeys.filter(|(_, it)| {
        it.verify_bindings(&key.primary_key).is_ok() && is_for(usage, &it.key, it.signatures.iter())
    });
    subkeys
        .map(|it| Some(it.0))
        .chain(is_for(usage, &key.primary_key, own_signatures(key)).then_some(None))
        .collect()
}

pub(super) fn open(
    options: &Pgp,
    bytes: &[u8],
    limit: usize,
    secrets: &mut Secrets<'_>,
    limits: &Limits,
) -> Result<Vec<u8>, Refusal> {
    let keys = Keys::reveal(options, secrets, limits).map_err(|why| undecodable("pgp", why))?;
    decrypt_and_verify(&keys, bytes, limit)
        .map_err(|why| undecodable("pgp", why))?
        .ok_or_else(|| too_large("pgp", limit))
}

/// `None` if it holds more than the `limit`.
fn decrypt_and_verify(keys: &Keys, bytes: &[u8], limit: usize) -> Result<Option<Vec<u8>>, String> {
    let damaged = |error: &dyn std::fmt::Display| {
        format!(
            "it is no OpenPGP message, or is damaged: {}",
            fermata_language::excerpt(&error.to_string())
        )
    };
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    // The library would read only the first.
    if bytes.first().is_some_and(u8::is_ascii)
        && memchr::memmem::find_iter(bytes, b"-----BEGIN PGP MESSAGE").nth(1).is_some()
    {
        return Err("it holds several armored messages; send each by itself".into());
    }
    let (mut message, _) = Message::from_reader(bytes).map_err(|it| damaged(&it))?;
    match (&keys.key, message.is_encrypted()) {
        (Some(text), true) => {
            let own: Vec<SignedSecretKey> = read_keys(text, ("key", "private"))?;
            let decrypt_options = DecryptionOptions::new().enable_gnupg_aead();
            let ring = TheRing {
                secret_keys: own.iter().collect(),
                key_passwords: vec![&keys.passphrase],
                decrypt_options,
                ..TheRing::default()
            };
            message = match message.decrypt_the_ring(ring, true) {
                Ok((plain, _)) => plain,
                Err(pgp::errors::Error::MissingKey) => {
                    return Err(
                        "it is encrypted for another key than `key`, or `passphrase` is wrong"
                            .into(),
                    );
                }
                Err(error) => return Err(damaged(&error)),
            };
        }
        (Some(_), false) => return Err("it is not encrypted, and the port has a `key`".into()),
        (None, true) => return Err("it is encrypted; give the port our private `key`".into()),
        (None, false) => {}
    }
    for _ in 0..COMPRESSIONS_MAX {
        message = message.decompress().map_err(|it| damaged(&it))?;
    }
    if message.literal_data_header().ok().flatten().is_none() {
        return Err(
            "it is packed or encrypted more than once; give the port a stage for each time".into(),
        );
    }
    let Some(plain) = read_within(&mut message, limit).map_err(|it| damaged(&it))? else {
        return Ok(None);
    };
    let Some(text) = &keys.signer else { return Ok(Some(plain)) };
    let partners: Vec<SignedPublicKey> = read_keys(text, ("verify", "public"))?;
    let signers = Vec::from_iter(partners.iter().flat_map(|key| {
        usable(key, KeyFlags::sign).into_iter().map(move |it| {
            it.map_or(&key.primary_key as &dyn VerifyingKey, |it| &key.public_subkeys[it].key)
        })
    }));
    let results = message.verify_nested(&signers).map_err(|it| damaged(&it))?;
    match results.iter().any(|it| matches!(it, VerificationResult::Valid(_))) {
        true => Ok(Some(plain)),
        false if !message.is_signed() => Err("it is not signed, and the port has `verify`".into()),
        false if signers.is_empty() => {
            Err("the key in `verify` has expired, is revoked, or is not for signing".into())
        }
        false => Err("it is not signed with the key in `verify`, or has been changed since".into()),
    }
}

pub(super) fn seal(
    options: &Pgp,
    bytes: &bytes::Bytes,
    secrets: &mut Secrets<'_>,
    limits: &Limits,
) -> Result<Vec<u8>, String> {
    let keys = Keys::reveal(options, secrets, limits)?;
    let builder = MessageBuilder::from_bytes("", bytes.clone());
    let Some(text) = &keys.key else { return finish(builder, &keys, options.is_armored) };
    // Every implementation reads this form.
    let mut builder = builder.seipd_v1(OsRng, SymmetricKeyAlgorithm::AES256);
    for key in read_keys::<SignedPublicKey>(text, ("key", "public"))? {
        let encrypts = |flags: &KeyFlags| flags.encrypt_comms() || flags.encrypt_storage();
        match usable(&key, encrypts).first().ok_or("`key` has expired, is revoked, or is not for encrypting; ask the partner for a new one")? {
            Some(index) => builder.encrypt_to_key(OsRng, &key.public_subkeys[*index]),
            None => builder.encrypt_to_key(OsRng, &key.primary_key),
        }
        .map_err(|error| format!("cannot encrypt for `key`: {error}"))?;
    }
    finish(builder, &keys, options.is_armored)
}

fn finish<R: std::io::Read>(
    builder: MessageBuilder<'_, R, impl Encryption>,
    keys: &Keys,
    is_armored: bool,
) -> Result<Vec<u8>, String> {
    let own: Vec<SignedSecretKey> = keys
        .signer
        .as_ref()
        .map(|it| read_keys(it, ("sign", "private")))
        .transpose()?
        .unwrap_or_default();
    let mut builder = builder;
    for key in &own {
        let public = key.to_public_key();
        let chosen = *usable(&public, KeyFlags::sign)
            .first()
            .ok_or("`sign` has expired, is revoked, or is not for signing")?;
        let subkey = chosen.and_then(|index| {
            key.secret_subkeys
                .iter()
                .find(|it| it.key.fingerprint() == public.public_subkeys[index].key.fingerprint())
        });
        let signer = subkey.map_or(&key.primary_key as &dyn SigningKey, |it| &it.key);
        let hash = if signer.hash_alg().digest_size() > HashAlgorithm::Sha256.digest_size() {
            signer.hash_alg()
        } else {
            HashAlgorithm::Sha256
        };
        builder.sign(signer, Password::from(&**keys.passphrase.read()), hash);
    }
    let sealed = match is_armored {
        true => builder.to_armored_string(OsRng, ArmorOptions::default()).map(String::into_bytes),
        false => builder.to_vec(OsRng),
    };
    sealed.map_err(|error| format!("cannot sign or encrypt it: {error}; is `passphrase` right?"))
}
