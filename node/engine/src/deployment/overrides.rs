//! The overrides of an application's settings, which last from one deployment to the next.
//!
//! Invariant: only `unset` ends an override. An override whose setting is gone is kept unused, so
//! that it applies again if the setting returns, as it does in a rollback.

use std::collections::BTreeMap;

use fermata_language::{Name, Source};

use crate::Rejection;

/// The overrides that a deployment inherits from the application's earlier ones.
#[derive(Default)]
pub struct Inheritance {
    pub(crate) overrides: BTreeMap<String, String>,
    /// The settings of the latest version.
    pub(crate) settings: Vec<Name>,
}

/// The overrides that a deployment has inherited, and not unset.
#[derive(Default)]
pub struct KeptOverrides {
    /// Those in use are kept too, since a version can be withdrawn before it is activated.
    pub(crate) all: BTreeMap<String, String>,
    /// The names of those that the new version has no setting for.
    pub unused: Vec<String>,
}

impl Inheritance {
    /// Adds to `source` the earlier overrides that it neither replaces nor unsets. `declared` are
    /// the names of its settings, from [`Source::declarations`].
    pub fn apply(
        mut self,
        source: &mut Source,
        declared: &[Name],
        unset: &[String],
    ) -> Result<KeptOverrides, Rejection> {
        let is_declared = |name: &str| declared.iter().any(|it| &**it == name);
        for name in unset {
            if source.settings.contains_key(name) {
                return Err(Rejection::Invalid(format!("{name:?} is both set and unset")));
            }
            if !is_declared(name) && !self.overrides.contains_key(name) {
                let known = self.overrides.keys().map(String::as_str);
                let unknown = Rejection::unknown("setting or override", name, known);
                return Err(Rejection::Invalid(format!("cannot unset it: {unknown}")));
            }
        }
        self.overrides.retain(|name, _| !unset.contains(name));
        let (used, unused): (BTreeMap<_, _>, _) =
            self.overrides.clone().into_iter().partition(|(name, _)| is_declared(name));
        for (name, value) in used {
            source.settings.entry(name).or_insert(value);
        }

        // A setting that has only been renamed must not fall back to its default.
        let removed = self.settings.iter().find(|name| unused.contains_key(&***name));
        let is_new =
            |name: &&Name| !self.settings.contains(name) && !source.settings.contains_key(&***name);
        match removed.zip(declared.iter().find(is_new)) {
            None => Ok(KeptOverrides { all: self.overrides, unused: unused.into_keys().collect() }),
            Some((removed, added)) => Err(Rejection::Invalid(format!(
                "this version drops the setting {removed}, which is overridden, and adds {added}, \
                 which is not; if that is its new name, give --set {added}=VALUE, and otherwise \
                 --unset {removed}"
            ))),
        }
    }
}
