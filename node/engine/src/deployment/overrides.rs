//! An application's environment and the overrides of its settings, which last from one deployment to the next.
//!
//! Invariant: only `unset` ends an override. An override whose setting is gone is kept unused, so
//! that it applies again if the setting returns, as it does in a rollback.

use std::collections::BTreeMap;

use fermata_language::{Name, Source, setting_path};

use crate::Rejection;

/// The overrides that a deployment inherits from the application's earlier ones.
#[derive(Default)]
pub struct Inheritance {
    pub(crate) overrides: BTreeMap<String, String>,
    pub(crate) environment: Option<String>,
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
    /// the names of its settings, from [`Source::declarations`]. A source with no environment gets
    /// the earlier one, and an empty name ends that.
    pub fn apply(
        mut self,
        source: &mut Source,
        declared: &[Name],
        unset: &[String],
    ) -> Result<KeptOverrides, Rejection> {
        let environment = source.environment.take().or(self.environment);
        source.environment = environment.filter(|name| !name.is_empty());
        source.drop_other_environments();

        let is_declared = |name: &str| setting_path(name, declared).is_some();
        for name in unset {
            if source.settings.contains_key(name) {
                return Err(Rejection::Invalid(format!("{name:?} is both set and unset")));
            }
            let is_known = self.overrides.keys().any(|it| it == name || is_within(it, name));
            if !is_known && !declared.iter().any(|it| **it == **name) {
                let known = self.overrides.keys().map(String::as_str);
                let unknown = Rejection::unknown("setting or override", name, known);
                return Err(Rejection::Invalid(format!("cannot unset it: {unknown}")));
            }
        }
        // Setting or unsetting a map also ends the overrides that reach into it.
        let whole = || unset.iter().chain(source.settings.keys());
        self.overrides
            .retain(|name, _| !unset.contains(name) && !whole().any(|it| is_within(name, it)));
        let (used, unused): (BTreeMap<_, _>, _) =
            self.overrides.clone().into_iter().partition(|(name, _)| is_declared(name));
        for (name, value) in used {
            source.settings.entry(name).or_insert(value);
        }

        // A setting that has only been renamed must not fall back to its default.
        let removed = self.settings.iter().find(|name| has_override(&unused, name));
        let is_new =
            |name: &&Name| !self.settings.contains(name) && !has_override(&source.settings, name);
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

/// Whether `name` is that of a key in `map`, as `limits.max` is in `limits`.
fn is_within(name: &str, map: &str) -> bool {
    name.strip_prefix(map).is_some_and(|rest| rest.starts_with('.'))
}

fn has_override(overrides: &BTreeMap<String, String>, setting: &str) -> bool {
    overrides.keys().any(|name| name == setting || is_within(name, setting))
}
