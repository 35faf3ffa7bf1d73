//! What a token that is limited to applications may deploy.
//!
//! Invariant: such an application reaches no other's messages, policies or orchestrations, and only the secrets and
//! folders that the token lists.

use std::path::{Component, Path};

use fermata_connectors::own_files::{fixed_subfolder, follow_links};
use fermata_language::{Application, Need};

use crate::peer::Confinement;
use crate::refusal::Refusal;

/// Whether a path, as it is written, stays inside `--files`.
pub(super) fn is_inside_root(folder: &str) -> bool {
    let mut parts = Path::new(folder).components();
    !folder.is_empty() && parts.all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
}

impl Confinement {
    pub(crate) fn expect_application(&self, name: &str) -> Result<(), Refusal> {
        if self.has_application(name) { Ok(()) } else { Err(self.refusal()) }
    }

    pub(super) fn has_application(&self, name: &str) -> bool {
        self.applications.iter().any(|it| it == name)
    }

    pub(super) fn refusal(&self) -> Refusal {
        let (name, own) = (&self.holder, self.applications.join(", "));
        Refusal::forbidden(format!("the token of {name} is limited to the applications {own}"))
    }

    pub(crate) fn expect_within(
        &self,
        application: &Application,
        root: &Path,
    ) -> Result<(), Refusal> {
        self.expect_application(&application.name)?;
        // A subfolder in a port's `name` may be a link too.
        let subfolders = application.resources().flat_map(|(port, resources)| {
            let folders = resources.folders.iter().filter_map(fixed_subfolder);
            folders.map(move |folder| (format!("the port {port}"), Need::Folder(folder)))
        });
        for (place, need) in application.needs().into_iter().chain(subfolders) {
            if let Some((what, list)) = self.violation(&need, root) {
                let holder = &self.holder;
                return Err(Refusal::forbidden(format!(
                    "{place} {what}, which is beyond the `{list}` of the token of {holder}; \
                     change that, or have the token's `{list}` widened in the --tokens file"
                )));
            }
        }
        Ok(())
    }

    /// What is done that the token does not allow, and the token's list that would allow it.
    fn violation(&self, need: &Need, root: &Path) -> Option<(String, &'static str)> {
        Some(match need {
            Need::Messages(Some(name)) | Need::Policy(name) | Need::Orchestration(name)
                if self.has_application(name) =>
            {
                return None;
            }
            Need::Secret(Some(name)) if self.secrets.iter().any(|it| *it == **name) => return None,
            Need::Folder(folder) if self.has_folder(folder, root) => return None,
            Need::Messages(Some(name)) => (format!("takes the messages of {name}"), "applications"),
            Need::Messages(None) => ("takes every application's messages".into(), "applications"),
            Need::Policy(name) => (format!("runs a policy of {name}"), "applications"),
            Need::Orchestration(name) => {
                (format!("runs an orchestration of {name}"), "applications")
            }
            Need::Secret(Some(name)) => (format!("reads the secret {name:?}"), "secrets"),
            Need::Secret(None) => ("reads a secret whose name is computed".into(), "secrets"),
            Need::Folder(folder) => (format!("uses the folder {folder:?}"), "folders"),
        })
    }

    /// A link may lead from one of the token's folders to another, but not out of them.
    fn has_folder(&self, folder: &str, root: &Path) -> bool {
        let real = |folder: &str| follow_links(root, Path::new(folder)).ok();
        let mut allowed = self.folders.iter().filter_map(|it| real(it));
        real(folder).is_some_and(|folder| allowed.any(|it| folder.starts_with(it)))
    }
}
