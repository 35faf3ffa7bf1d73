//! What logging in at a partner and at a server of tokens have in common.

use base64::prelude::{BASE64_STANDARD, Engine};
use fermata_engine::Failure;
use fermata_language::Secrets;

/// The value of `Authorization`. It is remembered, since an answer may repeat it.
pub(super) fn basic(username: &str, password: &str, secrets: &mut Secrets<'_>) -> String {
    let encoded = BASE64_STANDARD.encode(format!("{username}:{password}"));
    secrets.remember(&encoded);
    format!("Basic {encoded}")
}

pub(super) fn unmade(why: String) -> Failure {
    Failure::permanent(format!("cannot make the port's `auth`: {why}"))
}
