//! Settings. Their defaults are harmless, and each environment has the real addresses.

use std::collections::BTreeMap;

use crate::names::{Names, identifier};
use crate::yaml::{Mapping, Written, Yaml};

#[derive(Clone, Default)]
pub(crate) struct Settings {
    defaults: Mapping,
    names: Names,
    keys: BTreeMap<String, String>,
    environments: BTreeMap<String, Mapping>,
}

impl Settings {
    /// Gives its name.
    pub(crate) fn add(&mut self, wish: &str, default: impl Into<Yaml>) -> String {
        let name = self.names.take(&[&identifier(wish)]);
        self.defaults.set(&name, default);
        name
    }

    /// The name of one that code reads by a key. It has no value until its owner gives it one.
    pub(crate) fn shared(&mut self, key: &str) -> String {
        if !self.keys.contains_key(key) {
            let name = self.add(key, "");
            self.keys.insert(key.into(), name);
        }
        self.keys[key].clone()
    }

    pub(crate) fn set(&mut self, environment: &str, name: &str, value: Yaml) {
        self.environments.entry(environment.into()).or_default().set(name, value);
    }

    pub(super) fn defaults(&self) -> Option<Yaml> {
        let comment = "These defaults reach nothing but this machine's folders.\n\
                       The real addresses are in environments/, and apply only with --env.";
        (!self.defaults.is_empty()).then(|| Yaml::from(self.defaults.clone()).commented(comment))
    }

    pub(crate) fn environments(&self) -> impl Iterator<Item = (&str, String)> {
        self.environments.iter().map(|(name, values)| {
            let heading =
                format!("Applies with --env {name}. Folders are inside the node's --files.");
            (&**name, Written::of(&heading, &Mapping::of("settings", values.clone())).text())
        })
    }
}
