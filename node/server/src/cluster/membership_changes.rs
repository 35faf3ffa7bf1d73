//! Changes to the membership. The first partition's leader makes them, and keeps it beside the engine's
//! rows.

use std::time::Duration;

use bytes::Bytes;
use fermata_storage::{Change, FORMAT_LEVEL};
use prost::Message;

use super::call_stream::innermost_source;
use super::links::Link;
use super::{Cluster, Leader};
use crate::peer::Membership;
use crate::refusal::Refusal;

const MEMBERSHIP_KEY: Bytes = Bytes::from_static(b"\0roster");
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const PROBE_PAUSE: Duration = Duration::from_millis(100);

impl Leader {
    /// Returns the revision that has the change, once that has committed.
    pub(crate) async fn update_membership(
        &self,
        change: impl FnOnce(&mut Membership) -> Result<(), Refusal> + Send + 'static,
    ) -> Result<u64, Refusal> {
        let (rows, known) =
            (self.leadership.clone(), self.cluster.membership().unwrap_or_default());
        let update = move |_: &mut _| {
            let stored = rows.get(&MEMBERSHIP_KEY).map_err(|_| Refusal::interrupted())?;
            // A founding membership is never stored, and a recovery leaves its predecessor's behind.
            let stored = stored.and_then(|bytes| Membership::decode(bytes).ok());
            let before =
                stored.filter(|it| it.cluster == known.cluster).unwrap_or_else(|| (*known).clone());
            let mut membership = before.clone();
            change(&mut membership)?;
            if membership != before {
                membership.revision += 1;
                rows.write([(MEMBERSHIP_KEY, Change::Put(membership.encode_to_vec().into()))]);
            }
            Ok::<_, Refusal>(membership)
        };
        let membership = self.call(update).await??;
        let revision = membership.revision;
        let mut newest_membership = self.cluster.newest_membership.write();
        *newest_membership =
            newest_membership.take().into_iter().chain([membership]).max_by_key(|it| it.revision);
        self.cluster.wake();
        Ok(revision)
    }

    /// Makes the changes that need no operator.
    pub(crate) async fn maintain_membership(&self, known: &Membership) {
        let (view, config) = (self.cluster.view(), &self.cluster.config);
        let mut membership = known.clone();
        for (name, report) in &view.reports {
            if report.cluster() == Some(known.cluster) && known.name_of(report.node_id).is_none() {
                membership.rejoin(name, report.node_id);
            }
        }
        let is_current = view.membership.as_ref().is_some_and(|it| it.revision == known.revision);
        if is_current && view.partitions.iter().all(|partition| partition.is_settled) {
            membership.members.retain(|_, member| !member.is_leaving);
        }
        // A node that began alone learns its name and address when it is first given peers.
        if let ([(name, member)], true) = (&Vec::from_iter(known.members.clone())[..], is_current) {
            let address =
                config.cluster.address_of(&config.name).or(config.cluster.peer_listen.clone());
            let address = address.unwrap_or_else(|| member.address.clone());
            membership.members =
                [(config.name.clone(), crate::peer::Member { address, ..member.clone() })].into();
            let placements = membership.groups.iter_mut().flat_map(|group| &mut group.placements);
            placements
                .filter(|placement| placement.member == *name)
                .for_each(|placement| placement.member = config.name.clone());
        }
        let supported = |name| view.reports.get(name).map_or(0, |report| report.format_level);
        membership.format_level =
            known.format_level.max(known.members.keys().map(supported).min().unwrap_or(0));
        if membership != *known {
            let replace = move |stored: &mut Membership| {
                if stored.revision == membership.revision {
                    *stored = membership;
                }
                Ok(())
            };
            self.update_membership(replace).await.ok();
        }
    }
}

impl Cluster {
    /// Refuses what an older release could not read, while a member may still run one.
    pub(crate) fn expect_upgraded(&self) -> Result<(), Refusal> {
        let view = self.view();
        let membership = view.membership.iter().filter(|it| it.format_level < FORMAT_LEVEL);
        let others =
            membership.flat_map(|it| &it.members).filter(|(_, it)| it.node_id != self.node_id);
        let is_older =
            |name: &&str| view.reports.get(*name).is_none_or(|it| it.format_level < FORMAT_LEVEL);
        let names = Vec::from_iter(others.map(|(name, _)| name.as_str()).filter(is_older));
        if names.is_empty() {
            return Ok(());
        }
        Err(Refusal::conflict(format!(
            "this must wait until every member runs the new release; upgrade or remove {} first",
            names.join(", ")
        )))
    }

    /// Makes sure that a node can join, and returns its id.
    pub(crate) async fn check_candidate(&self, name: &str, address: &str) -> Result<u64, Refusal> {
        let refuse = Refusal::conflict;
        if self.peer_listen().is_none() {
            let advice = "restart it with --name and --peer-listen first";
            return Err(refuse(format!(
                "this node runs alone, and no other can reach it; {advice}"
            )));
        }
        let link = Link::new(address, &self.security.calling_peers)
            .map_err(|_| Refusal::bad_request(format!("{address:?} is not HOST:PORT")))?;
        // A node that was started a moment ago may not listen yet.
        let mut why = "no answer".to_owned();
        let report = async {
            loop {
                match async { link.reports(None).await?.message().await }.await {
                    Ok(Some(report)) => return report,
                    Ok(None) => {}
                    Err(status) => why = innermost_source(&status),
                }
                tokio::time::sleep(PROBE_PAUSE).await;
            }
        };
        let Ok(report) = tokio::time::timeout(PROBE_TIMEOUT, report).await else {
            return Err(refuse(format!(
                "cannot reach {name} at {address} ({why}); start it first, and give its \
                 --peer-listen address"
            )));
        };
        let membership = self.membership().unwrap_or_default();
        let why = if report.name != name {
            format!("is named {:?}", report.name)
        } else if report.cluster().is_some_and(|cluster| cluster != membership.cluster) {
            "belongs to another cluster; start it with an empty --data folder, and these nodes as \
             --peers"
                .into()
        } else if report.format_level < membership.format_level {
            "runs a release that is too old for this cluster".into()
        } else {
            return Ok(report.node_id);
        };
        Err(refuse(format!("the node at {address} {why}")))
    }
}
