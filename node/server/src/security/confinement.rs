//! What a token that is limited to applications may deploy.
//!
//! Invariant: such an application reaches no other's messages or policies, and only the secrets and
//! folders that the token lists.

use std::path::{Component, Path, PathBuf};

use fermata_language::{Application, Need};

use crate::peer::Confinement;
use crate::refusal::Refusal;

/// The names along a folder's path, unless it could leave `--files`.
pub(super) fn folder_names(folder: &str) -> Option<Vec<&std::ffi::OsStr>> {
    let parts = Path::new(folder).components().filter(|it| *it != Component::CurDir);
    let name = |it| if let Component::Normal(name) = it { Some(name) } else { None };
    parts.map(name).collect::<Option<_>>().filter(|_| !folder.is_empty())
}

impl Confinement {
    pub(crate) fn expect_application(&self, name: &str) -> Result<(), Refusal> {
        if self.has_application(name) { Ok(()) } else { Err(self.refusal()) }
    }

    fn has_application(&self, name: &str) -> bool {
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
        for (place, need) in application.needs() {
            if let Some((deed, list)) = self.objection(&need, root) {
                let holder = &self.holder;
                return Err(Refusal::forbidden(format!(
                    "{place} {deed}, which is beyond the `{list}` of the token of {holder}; \
                     change that, or have the token's `{list}` widened in the --tokens file"
                )));
            }
        }
        Ok(())
    }

    /// What is done that the token does not allow, and the token's list that would allow it.
    fn objection(&self, need: &Need, root: &Path) -> Option<(String, &'static str)> {
        Some(match need {
            Need::Messages(Some(name)) | Need::Policy(name) if self.has_application(name) => {
                return None;
            }
            Need::Secret(Some(name)) if self.secrets.iter().any(|it| *it == **name) => return None,
            Need::Folder(folder) if self.has_folder(folder, root) => return None,
            Need::Messages(Some(name)) => (format!("takes the messages of {name}"), "applications"),
            Need::Messages(None) => ("takes every application's messages".into(), "applications"),
            Need::Policy(name) => (format!("runs a policy of {name}"), "applications"),
            Need::Secret(Some(name)) => (format!("reads the secret {name:?}"), "secrets"),
            Need::Secret(None) => ("reads a secret whose name is computed".into(), "secrets"),
            Need::Folder(folder) => (format!("uses the folder {folder:?}"), "folders"),
        })
    }

    /// A link may lead from one of the token's folders to another, but not out of them.
    fn has_folder(&self, folder: &str, root: &Path) -> bool {
        let real = |folder: &str| {
            Some(follow_links(&root.join(PathBuf::from_iter(folder_names(folder)?))))
        };
        let mut allowed = self.folders.iter().filter_map(|it| real(it));
        real(folder).is_some_and(|folder| allowed.any(|it| folder.starts_with(it)))
    }
}

/// Where a path leads, as far as it exists.
fn follow_links(path: &Path) -> PathBuf {
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(real).unwrap_or_else(|| path.to_owned())
}
