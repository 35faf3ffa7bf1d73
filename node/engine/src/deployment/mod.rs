//! Deploys applications, and keeps the catalog in step with their rows.
//!
//! Invariant: a version never changes. The catalog holds each application's newest version, and
//! every older one that an instance in any partition may run on.

pub(crate) mod changes;
pub(crate) mod hold;
mod overrides;
pub(crate) mod restore;
pub(crate) mod rollout;
pub(crate) mod stranding;

use std::sync::Arc;

use fermata_language::Name;

pub use self::overrides::{Inheritance, KeptOverrides};
pub use self::stranding::PendingWork;
use crate::model::subscriptions::Subscriptions;
use crate::ports::schedules;
use crate::state::{Row, State, Table, versions};
use crate::{Catalog, Effect, Notice, PortId, Version};

/// Rebuilds the catalog from the rows. `compiled` is a new version that need not be compiled again.
pub(crate) fn rebuild_catalog(state: &mut State, compiled: Option<Arc<Version>>) {
    let (before, mut catalog) = (state.catalog.clone(), Catalog::default());
    for stored in versions::applications(state) {
        catalog.is_held |= stored.is_held();
        let name = Name::from(stored.name);
        let mut get = |number| {
            let mut known = before.versions(&name).iter().chain(before.upcoming(&name));
            let is_it = |it: &&Arc<Version>| (&it.application.name, it.number) == (&name, number);
            let known = compiled.as_ref().filter(is_it).or_else(|| known.find(is_it)).cloned();
            known.or_else(|| load_or_report(state, &name, number))
        };
        catalog.upcoming.extend(stored.upcoming.and_then(&mut get).map(|it| (name.clone(), it)));
        if let Some(newest) = stored.is_deployed.then(|| get(stored.newest)).flatten() {
            let older = stored.draining.into_keys().filter(|number| *number < stored.newest);
            catalog.versions.insert(name.clone(), older.filter_map(get).chain([newest]).collect());
        }
    }
    let newest_first = catalog.versions.values().flat_map(|all| all.iter().rev().zip(0..));
    let versions = newest_first.map(|(version, age)| (version, age == 0));
    let versions = versions.chain(catalog.upcoming.values().map(|version| (version, false)));
    catalog.subscriptions = Subscriptions::new(versions, &state.limits.language);
    for (key, ()) in state.rows.all(&Row::new(Table::StoppedPort)) {
        catalog.stopped.extend(PortId::in_key(&key));
    }
    let has_track = catalog.applications().any(|it| it.application.tracks().next().is_some());
    state.catalog = Arc::new(Catalog { has_track, ..catalog });
    state.dispatcher.check_all(&state.catalog);
    schedules::reconcile(state);
    state.emit(Effect::Catalog(state.catalog.clone()));
}

fn load_or_report(state: &mut State, application: &Name, version: u32) -> Option<Arc<Version>> {
    let loaded = versions::load(state, application, version);
    let notice =
        |reason| Notice::VersionUnreadable { application: application.clone(), version, reason };
    loaded.map_err(|reason| state.notice(notice(reason))).ok()
}
