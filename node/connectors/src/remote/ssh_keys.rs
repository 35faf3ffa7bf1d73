//! SSH keys, in the forms that partners and their tools hand out.

use russh::keys::{
    Algorithm, Error, HashAlg, PrivateKey, PublicKey, decode_secret_key, parse_public_key_base64,
};

use crate::pem;

/// The length of `SHA256:` and a digest in Base64.
const FINGERPRINT_BYTES: usize = 50;

/// A fingerprint, with the algorithm of a key that is given whole.
type HostKey = (String, Option<Algorithm>);

/// `None` if a line is no key.
pub(super) fn host_keys(text: &str) -> Option<Vec<HostKey>> {
    let (mut keys, mut wrapped) = (Vec::new(), None);
    for line in text.trim_start_matches('\u{FEFF}').lines().map(str::trim) {
        // The form of RFC 4716 wraps a key over several lines, after headers that are not Base64.
        match &mut wrapped {
            None if line.contains("BEGIN SSH2 PUBLIC KEY") => wrapped = Some(String::new()),
            None if line.is_empty() || line.starts_with('#') => {}
            None => keys.push(host_key(line)?),
            Some(_) if line.contains("END SSH2") => keys.push(host_key(&wrapped.take()?)?),
            Some(_) if line.contains([' ', ':', '"']) => {}
            Some(key) => key.push_str(line),
        }
    }
    wrapped.is_none().then_some(keys)
}

/// Reads a line of `ssh-keyscan`, of a `.pub` file, of `ssh-keygen -l`, or of `ssh`'s question.
fn host_key(line: &str) -> Option<HostKey> {
    let key = line.split_whitespace().find_map(|it| parse_public_key_base64(it).ok());
    key.map(|it| (fingerprint(&it), Some(it.algorithm()))).or_else(|| {
        let mut words = line.split_whitespace().map(|it| it.trim_end_matches(['=', '.']));
        words
            .find(|it| it.starts_with("SHA256:") && it.len() == FINGERPRINT_BYTES)
            .map(|it| (it.into(), None))
    })
}

pub(super) fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

pub(super) fn private_key(
    text: &str,
    passphrase: Option<&str>,
) -> Result<PrivateKey, &'static str> {
    let text =
        text.find("PuTTY-User-Key-File").map_or_else(|| pem::tidy(text), |at| text[at..].into());
    // The library refuses a passphrase that a key does not need.
    let key = decode_secret_key(&text, passphrase)
        .or_else(|error| decode_secret_key(&text, None).map_err(|_| error));
    match key {
        Ok(key) if key.algorithm() != Algorithm::Dsa => Ok(key),
        Ok(_) => Err("`private_key` is a DSA key, which is not safe; make one with `ssh-keygen`"),
        Err(Error::KeyIsEncrypted) => Err("`private_key` needs its `passphrase`"),
        Err(_) if text.contains("DEK-Info") => Err(
            "`private_key` has another `passphrase`, or an old cipher, which `ssh-keygen -p` renews",
        ),
        Err(_) => Err("cannot read `private_key`; it must be a whole private key file, \
                       not the .pub, with its `passphrase`"),
    }
}
