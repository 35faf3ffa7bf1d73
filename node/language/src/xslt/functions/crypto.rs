//! The `crypto` functions that libxslt has. All of them are broken as cryptography, and are here for
//! the checksums that partners ask for. Bytes are written in hexadecimal.

use md5::Digest;
use rc4::{KeyInit, Rc4, StreamCipher, consts::U128};

use super::{Function, function, text};
use crate::document::xpath::Outcome;
use crate::xslt::run::{Call, Value, fail};

pub(super) const FUNCTIONS: &[Function] = &[
    function("md4", 1..=1, |it, _| digest::<md4::Md4>(it)),
    function("md5", 1..=1, |it, _| digest::<md5::Md5>(it)),
    function("sha1", 1..=1, |it, _| digest::<sha1::Sha1>(it)),
    function("rc4_encrypt", 2..=2, |it, _| {
        text(hex::encode(rc4(&it.text(0)?, it.text(1)?.as_bytes().into())?))
    }),
    function("rc4_decrypt", 2..=2, |it, _| {
        let plain = rc4(&it.text(0)?, hex::decode(&*it.text(1)?).unwrap_or_default())?;
        String::from_utf8(plain)
            .map_or_else(|_| fail("rc4_decrypt() gives no text; is the key right?"), text)
    }),
];

/// That of an empty string is empty.
fn digest<'a, D: Digest>(call: &mut Call<'a, '_>) -> Outcome<Value<'a>> {
    let plain = call.text(0)?;
    if plain.is_empty() { text("") } else { text(hex::encode(D::digest(&*plain))) }
}

/// The key is filled with zeros to 128 bytes.
fn rc4(key: &str, mut bytes: Vec<u8>) -> Outcome<Vec<u8>> {
    let mut padded = rc4::Key::<U128>::default();
    match padded.get_mut(..key.len()) {
        Some(start) if !key.is_empty() => start.copy_from_slice(key.as_bytes()),
        _ => return fail("an RC4 key has 1 to 128 bytes"),
    }
    Rc4::new(&padded).apply_keystream(&mut bytes);
    Ok(bytes)
}
