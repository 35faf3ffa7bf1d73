//! Hashes and signatures. Each takes text as UTF-8 and a message as its exact bytes, and gives bytes.

use hmac::digest::KeyInit;
use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256, Sha384, Sha512};

use super::conversions::bytes;
use super::{Call, Function, Outcome, function};
use crate::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    function("sha256", 1..=1, "sha256(data)", |call| {
        Ok(Value::Bytes(Sha256::digest(bytes(call, 0)?).to_vec().into()))
    }),
    function("hmac", 2..=3, "hmac(key, data) or hmac(key, data, 'sha512')", hmac),
];

fn hmac(call: &mut Call) -> Outcome {
    fn sign<M: Mac + KeyInit>(key: &[u8], data: &[u8]) -> Vec<u8> {
        let mac = <M as Mac>::new_from_slice(key).expect("a key may have any length");
        mac.chain_update(data).finalize().into_bytes().to_vec()
    }
    let (key, data) = (bytes(call, 0)?, bytes(call, 1)?);
    let hash = call.optional(2, Call::string)?.unwrap_or("sha256".into());
    let sign = match &*hash.to_ascii_lowercase().replace('-', "") {
        "sha1" => sign::<Hmac<sha1::Sha1>>,
        "sha256" => sign::<Hmac<Sha256>>,
        "sha384" => sign::<Hmac<Sha384>>,
        "sha512" => sign::<Hmac<Sha512>>,
        _ => return Err(Value::from(hash).mismatch("'sha1', 'sha256', 'sha384' or 'sha512'")),
    };
    Ok(Value::Bytes(sign(&key, &data).into()))
}
