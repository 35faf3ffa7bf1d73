//! A folder that OpenSSH and vsftpd serve, and that a test reaches on the disk.

use std::fs::{self, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::PathBuf;

use super::{LOGIN, USER, loopback, path, unique_name};
use crate::files_in;

const USER_ID: u32 = 22000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Sftp,
    Ftp,
    /// With TLS from the start of the connection.
    Ftps,
}

pub struct RemoteFolder {
    pub path: PathBuf,
    pub address: SocketAddr,
    protocol: Protocol,
}

impl RemoteFolder {
    pub fn new(protocol: Protocol) -> Self {
        let path = path("home").join(unique_name());
        fs::create_dir(&path).unwrap();
        chown(&path, Some(USER_ID), None).unwrap();
        Self { path, address: loopback(22003 + protocol as u16), protocol }
    }

    /// A port's options, as they are written between braces. `direction` is `receive` or `send`.
    pub fn options(&self, direction: &str) -> String {
        self.options_at(direction, self.address)
    }

    pub fn options_at(&self, direction: &str, address: SocketAddr) -> String {
        let rest = format!("://{USER}@{address}{}'", self.path.display());
        match self.protocol {
            Protocol::Sftp => {
                let key = fs::read_to_string(path("host_ed25519.pub")).unwrap();
                format!(
                    "{direction}: sftp, url: 'sftp{rest}, private_key: \"${{secret('KEY')}}\", host_key: '{}'",
                    key.trim()
                )
            }
            Protocol::Ftp => format!("{direction}: ftp, url: 'ftp{rest}, {LOGIN}"),
            Protocol::Ftps => format!("{direction}: ftp, url: 'ftps{rest}, {LOGIN}"),
        }
    }

    /// The file appears whole.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let draft = self.path.with_extension("draft");
        fs::write(&draft, contents).unwrap();
        chown(&draft, Some(USER_ID), None).unwrap();
        fs::rename(draft, self.path.join(name)).unwrap();
    }

    /// Of all that it holds, in order.
    pub fn names(&self) -> Vec<String> {
        files_in(&self.path)
            .iter()
            .map(|it| it.file_name().unwrap().to_str().unwrap().into())
            .collect()
    }

    pub fn set_writable(&self, is_writable: bool) {
        fs::set_permissions(
            &self.path,
            Permissions::from_mode(if is_writable { 0o755 } else { 0o555 }),
        )
        .unwrap();
    }
}
