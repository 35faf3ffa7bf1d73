//! One compiled version of an application.

use std::collections::BTreeSet;

use fermata_language::{Application, Source, setting_path};
use jiff::Timestamp;

use super::time::{self, Millis};

#[derive(Debug)]
pub struct Version {
    /// Counts from 1.
    pub number: u32,
    pub deployed_at: Timestamp,
    /// The version's instances may put `ReceivedAt` in the messages that they send: one of its
    /// files names it. A false positive does little harm.
    pub(crate) reads_arrival_time: bool,
    pub application: Application,
    /// The settings that `--set` has changed, whole or in part.
    pub overridden: Vec<String>,
    pub environment: Option<String>,
}

impl Version {
    pub(crate) fn new(number: u32, at: Millis, source: &Source, application: Application) -> Self {
        let mut files = source.files.values();
        let declared = Vec::from_iter(application.settings.iter().map(|(name, _)| name.clone()));
        let overridden = source.settings.keys().filter_map(|name| setting_path(name, &declared));
        let overridden = BTreeSet::from_iter(overridden.map(|(setting, _)| setting.to_owned()));
        Self {
            number,
            deployed_at: time::timestamp(at),
            reads_arrival_time: files.any(|it| memchr::memmem::find(it, b"ReceivedAt").is_some()),
            application,
            overridden: overridden.into_iter().collect(),
            environment: source.environment.clone(),
        }
    }
}
