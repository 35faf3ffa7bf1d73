//! A user's name and password, which several options take.

use fermata_language::transport::{Grammar, Key, Options, Shape, required};
use fermata_language::{Limits, SecretText, Secrets};

pub(super) static KEYS: [Key; 2] = [
    required("username", Shape::Text, "the user's name"),
    required("password", Shape::Text, "its password, such as ${secret('NAME')}"),
];

pub(super) static LOGIN: Grammar = Grammar { noun: "a login", keys: &[&KEYS] };

#[derive(Debug)]
pub(super) struct Login {
    username: SecretText,
    password: SecretText,
}

impl Login {
    pub(super) fn compile(options: &mut Options<'_, '_>) -> Option<Self> {
        let (username, password) =
            (options.secret_text("username"), options.secret_text("password"));
        Some(Self { username: username?, password: password? })
    }

    pub(super) fn reveal(
        &self,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<(String, String), String> {
        Ok((self.username.reveal(secrets, limits)?, self.password.reveal(secrets, limits)?))
    }
}
