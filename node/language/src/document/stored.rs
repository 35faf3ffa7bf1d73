//! Options that are too large to compare or to hash for each message, such as a whole layout.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// They are stored as JSON, so the names of their fields never change, and a new field has a default.
pub(crate) struct Stored<T> {
    options: T,
    json: String,
    digest: blake3::Hash,
}

impl<T: Serialize + DeserializeOwned> Stored<T> {
    pub(crate) fn new(options: &T) -> Result<Self, String> {
        let json = serde_json::to_string(options).map_err(|error| error.to_string())?;
        Self::load(&json).ok_or_else(|| "its records are nested too deeply".into())
    }

    pub(crate) fn load(json: &str) -> Option<Self> {
        let options = serde_json::from_str(json).ok()?;
        Some(Self { options, json: json.into(), digest: blake3::hash(json.as_bytes()) })
    }

    pub(crate) fn json(&self) -> &str {
        &self.json
    }
}

/// Keeps what is not set out of the stored form.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.options
    }
}

impl<T> PartialEq for Stored<T> {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl<T> Eq for Stored<T> {}

impl<T> Hash for Stored<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl<T> fmt::Debug for Stored<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stored({})", self.digest)
    }
}

/// What has been worked out from options, and so takes no part in comparing them.
#[derive(Default, derive_more::Deref)]
pub(crate) struct Derived<T>(pub(crate) T);

impl<T> PartialEq for Derived<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Derived<T> {}

impl<T> Hash for Derived<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl<T> fmt::Debug for Derived<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
