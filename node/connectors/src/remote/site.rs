//! A folder on a server, and the choice between SFTP and FTP to reach it.

use fermata_engine::Failure;
use fermata_language::{Limits, Secrets};

use super::files::{Connection, find_folder};
use super::ssh::{Ssh, SshLogin};
use super::{ftp, sftp};
use crate::net::{Login, Server};

/// A folder on a server.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Site {
    pub(super) server: Server,
    /// Absent for FTP.
    pub(super) ssh: Option<Ssh>,
}

/// A site, with the port's secrets for it.
pub(super) struct Visit<'a> {
    site: &'a Site,
    pub(super) login: Login,
    ssh: Option<SshLogin<'a>>,
}

impl Site {
    pub(super) fn visit(
        &self,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<Visit<'_>, Failure> {
        let ssh = self
            .ssh
            .as_ref()
            .map(|it| it.reveal(secrets, limits))
            .transpose()
            .map_err(Failure::permanent)?;
        Ok(Visit { site: self, login: self.server.login(secrets, limits)?, ssh })
    }
}

impl Visit<'_> {
    pub(super) async fn connect(&self) -> Result<Connection, Failure> {
        let (server, login) = (&self.site.server, &self.login);
        let connect = async {
            let mut files = match &self.ssh {
                Some(ssh) => sftp::connect(login, ssh).await?,
                None => ftp::connect(login, server.scheme).await?,
            };
            let folder = find_folder(&mut *files, &server.path, self.ssh.is_none())
                .await
                .map_err(|it| it.text)?;
            Ok(Connection { files, folder })
        };
        login.attempt(connect).await
    }
}
