//! The node's secrets: files in `--secrets`, and variables. Each is read again at each use.

use std::path::{Path, PathBuf};

use fermata_language::Secrets;

type LookUp = dyn Fn(&str) -> Option<String> + Send + Sync;

pub(crate) struct SecretStore(Box<LookUp>);

impl SecretStore {
    pub(crate) fn new(folder: Option<PathBuf>) -> Self {
        Self(Box::new(move |name| {
            let filed = folder
                .as_deref()
                .and_then(|folder| read(folder, name))
                .filter(|it| !it.trim().is_empty());
            // One that came from a file often ends in a line break. A header would drop that, and a
            // partner's echo of the rest would then not be recognised and hidden.
            Some(
                filed
                    .or_else(|| std::env::var(format!("FERMATA_SECRET_{name}")).ok())?
                    .trim()
                    .into(),
            )
        }))
    }

    /// For one attempt, poll or request.
    pub(crate) fn reader(&self) -> Secrets<'_> {
        Secrets::new(&*self.0)
    }

    /// Those of `names` that the node does not have.
    pub(crate) fn missing(&self, mut names: Vec<String>) -> Vec<String> {
        names.retain(|name| self.0(name).is_none());
        names
    }
}

/// A name may come from a message, so it cannot lead out of the folder.
fn read(folder: &Path, name: &str) -> Option<String> {
    let is_plain = !name.starts_with('.') && !name.contains(['/', '\\']);
    let path = Some(folder.join(name)).filter(|path| is_plain && path.is_file())?;
    Some(encoding_rs::UTF_8.decode(&std::fs::read(path).ok()?).0.into_owned())
}
