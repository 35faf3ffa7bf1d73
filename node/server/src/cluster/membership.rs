//! Changes to the roster. The first partition's leader makes them, and keeps it beside the engine's
//! rows.

use std::time::Duration;

use bytes::Bytes;
use fermata_storage::Change;
use prost::Message;

use super::Cluster;
use super::links::{Link, cause};
use crate::partition::Leader;
use crate::peer::Roster;
use crate::refusal::Refusal;

const ROSTER_KEY: Bytes = Bytes::from_static(b"\0roster");
const INTERVIEW_TIMEOUT: Duration = Duration::from_secs(5);

impl Leader {
    /// Returns the revision that has the change, once that has committed.
    pub(crate) async fn amend_roster(
        &self,
        change: impl FnOnce(&mut Roster) -> Result<(), Refusal> + Send + 'static,
    ) -> Result<u64, Refusal> {
        let (rows, known) = (self.leadership.clone(), self.cluster.roster().unwrap_or_default());
        let amend = move |_: &mut _| {
            let stored = rows.get(&ROSTER_KEY).map_err(|_| Refusal::interrupted())?;
            // A founding roster is never stored, and a recovery leaves its predecessor's behind.
            let stored = stored.and_then(|bytes| Roster::decode(bytes).ok());
            let before =
                stored.filter(|it| it.cluster == known.cluster).unwrap_or_else(|| (*known).clone());
            let mut roster = before.clone();
            change(&mut roster)?;
            if roster != before {
                roster.revision += 1;
                rows.write([(ROSTER_KEY, Change::Put(roster.encode_to_vec().into()))]);
            }
            Ok::<_, Refusal>(roster)
        };
        let roster = self.call(amend).await??;
        let revision = roster.revision;
        let mut amended = self.cluster.amended.write();
        *amended = amended.take().into_iter().chain([roster]).max_by_key(|it| it.revision);
        self.cluster.stir();
        Ok(revision)
    }

    /// Makes the changes that need no operator.
    pub(crate) async fn tend_roster(&self, known: &Roster) {
        let (view, config) = (self.cluster.view(), &self.cluster.config);
        let mut roster = known.clone();
        for (name, report) in &view.reports {
            if report.cluster() == Some(known.cluster) && known.name_of(report.node_id).is_none() {
                roster.rejoin(name, report.node_id);
            }
        }
        let is_current = view.roster.as_ref().is_some_and(|it| it.revision == known.revision);
        if is_current && view.partitions.iter().all(|partition| partition.is_settled) {
            roster.members.retain(|_, member| !member.is_leaving);
        }
        // A node that began alone learns its name and address when it is first given peers.
        if let ([(name, member)], true) = (&Vec::from_iter(known.members.clone())[..], is_current) {
            let address =
                config.cluster.address_of(&config.name).or(config.cluster.peer_listen.clone());
            let address = address.unwrap_or_else(|| member.address.clone());
            roster.members =
                [(config.name.clone(), crate::peer::Member { address, ..member.clone() })].into();
            let seats = roster.groups.iter_mut().flat_map(|group| &mut group.seats);
            seats
                .filter(|seat| seat.member == *name)
                .for_each(|seat| seat.member = config.name.clone());
        }
        let supported = |name| view.reports.get(name).map_or(0, |report| report.format_level);
        roster.format_level =
            known.format_level.max(known.members.keys().map(supported).min().unwrap_or(0));
        if roster != *known {
            let replace = move |stored: &mut Roster| {
                if stored.revision == roster.revision {
                    *stored = roster;
                }
                Ok(())
            };
            self.amend_roster(replace).await.ok();
        }
    }
}

impl Cluster {
    /// Makes sure that a node can join, and returns its id.
    pub(crate) async fn interview(&self, name: &str, address: &str) -> Result<u64, Refusal> {
        let refuse = Refusal::conflict;
        if self.peer_listen().is_none() {
            let advice = "restart it with --name and --peer-listen first";
            return Err(refuse(format!(
                "this node runs alone, and no other can reach it; {advice}"
            )));
        }
        let link = Link::new(address, &self.security.calling_peers)
            .map_err(|_| Refusal::bad_request(format!("{address:?} is not HOST:PORT")))?;
        let report = async { link.reports(None).await?.message().await };
        let report = match tokio::time::timeout(INTERVIEW_TIMEOUT, report).await {
            Ok(Ok(Some(report))) => report,
            failed => {
                let why =
                    failed.ok().and_then(Result::err).map_or("no answer".into(), |it| cause(&it));
                return Err(refuse(format!(
                    "cannot reach {name} at {address} ({why}); start it first, and give its \
                     --peer-listen address"
                )));
            }
        };
        let roster = self.roster().unwrap_or_default();
        let why = if report.name != name {
            format!("is named {:?}", report.name)
        } else if report.cluster().is_some_and(|cluster| cluster != roster.cluster) {
            "belongs to another cluster; start it with an empty --data folder, and these nodes as \
             --peers"
                .into()
        } else if report.format_level < roster.format_level {
            "runs a release that is too old for this cluster".into()
        } else {
            return Ok(report.node_id);
        };
        Err(refuse(format!("the node at {address} {why}")))
    }
}
