//! The mails that `servers/smtp.py` has had from one domain.

use std::net::SocketAddr;

use serde_json::Value;

use super::{LOGIN, USER, loopback, path, unique_name};
use crate::files_in;

pub struct Mailbox {
    pub domain: String,
    /// Of the server that takes STARTTLS.
    pub address: SocketAddr,
}

impl Default for Mailbox {
    fn default() -> Self {
        Self {
            domain: format!("{}.example", unique_name().replace('_', "-")),
            address: loopback(22009),
        }
    }
}

impl Mailbox {
    /// A port's options up to its `sender`, as they are written between braces.
    pub fn options(&self) -> String {
        self.options_at("smtp", self.address)
    }

    /// The same, with TLS from the start of the connection.
    pub fn smtps_options(&self) -> String {
        self.options_at("smtps", loopback(22010))
    }

    pub fn options_at(&self, scheme: &str, address: SocketAddr) -> String {
        format!(
            "send: smtp, url: '{scheme}://{USER}@{address}', {LOGIN}, sender: 'Shop <shop@{}>'",
            self.domain
        )
    }

    /// Oldest first.
    pub fn mails(&self) -> Vec<Value> {
        let read = |file| serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        files_in(&path("mail").join(&self.domain)).into_iter().map(read).collect()
    }
}
