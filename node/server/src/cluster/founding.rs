//! How a cluster comes to be, and whether a node's flags fit the one that it has.
//!
//! Invariant: a cluster is founded by one node, the first by name, and only while every node in
//! `--peers` answers that it is empty. So wiped nodes cannot found a second one beside a survivor.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fermata_storage::{DataFolder, ReplicaId};
use tracing::warn;

use super::Cluster;
use crate::peer::{Member, Membership, Report, Saved};
use crate::{Config, NodeError};

/// How long an empty node waits before it founds a cluster. Members that were added later are not in
/// `--peers`, but they call every founder several times within this time.
const LISTEN_FIRST: Duration = Duration::from_millis(500);

pub(crate) fn check(
    config: &Config,
    folder: Option<&DataFolder>,
    saved: &Saved,
) -> Result<(), NodeError> {
    let (name, flags) = (&config.name, &config.cluster);
    let refuse = |why: String| Err(NodeError::Setup(why));
    if flags.peers.iter().cloned().collect::<BTreeMap<_, _>>().len() < flags.peers.len() {
        return refuse("--peers names a node twice".into());
    }
    if flags.gateway && flags.peers.is_empty() {
        return refuse("a --gateway needs --peers".into());
    }
    let Some(folder) = folder else { return Ok(()) };
    let Some(membership) = &saved.membership else {
        if !flags.peers.is_empty() && flags.address_of(name).or(flags.peer_listen.clone()).is_none()
        {
            return refuse(format!(
                "--peers does not name this node, {name:?}; give it a --name from the list or, to \
                 add it to a cluster later, --peer-listen"
            ));
        }
        return Ok(());
    };
    let own_name = membership.name_of(folder.node_id());
    if let Some(own) = own_name.filter(|own| *own != name && membership.members.len() > 1) {
        let path = folder.path().display();
        return refuse(format!("{path} belongs to the node {own}; start it with --name {own}"));
    }
    // An empty replica in its place would vote as if it had promised nothing.
    let mut taken = saved.taken.iter().map(|(&partition, &id)| ReplicaId { partition, id });
    let own = membership.replicas_of(folder.node_id());
    if let Some(path) = taken.find_map(|it| {
        Some(folder.replica_path(it)).filter(|path| own.contains(&it) && !path.exists())
    }) {
        return refuse(format!(
            "{} is missing; restore it or, if other nodes have the data, empty the whole data \
             folder to rejoin them",
            path.display()
        ));
    }
    if flags.partitions.is_some_and(|count| count != membership.partitions()) {
        warn!(
            "--partitions is fixed at creation, and this cluster has {}",
            membership.partitions()
        );
    }
    Ok(())
}

/// The membership of a new cluster, if this node is to found one now. The error says what it waits for.
pub(crate) fn found(
    cluster: &Cluster,
    reports: &BTreeMap<String, Arc<Report>>,
    started: Instant,
) -> Result<Membership, String> {
    let (name, flags) = (&cluster.config.name, &cluster.config.cluster);
    let mut peers: BTreeMap<_, _> = flags.peers.iter().cloned().collect();
    if peers.is_empty() {
        peers.insert(name.clone(), flags.peer_listen.clone().unwrap_or_default());
    }
    if flags.gateway || !peers.contains_key(name) {
        return Err("waiting for a node in --peers that belongs to a cluster".into());
    }
    let (mut members, mut absent) = (BTreeMap::new(), Vec::new());
    for (peer, address) in peers {
        let node_id = match reports.get(&peer) {
            _ if peer == *name => cluster.node_id,
            Some(report) if report.founding_flags == flags.founding_flags() => report.node_id,
            Some(report) => {
                return Err(format!(
                    "cannot found a cluster: {peer} has {}, but this node has {}",
                    report.founding_flags,
                    flags.founding_flags()
                ));
            }
            None => {
                absent.push(peer);
                continue;
            }
        };
        members.insert(peer, Member { node_id, address, ..Member::default() });
    }
    match members.keys().next() {
        _ if !absent.is_empty() => {
            Err(format!("waiting for {} to found or join a cluster", absent.join(", ")))
        }
        Some(first) if first != name => Err(format!("waiting for {first} to found the cluster")),
        _ if cluster.peer_listen().is_some() && started.elapsed() < LISTEN_FIRST => {
            Err("listening for a cluster that this node may belong to".into())
        }
        _ => Ok(Membership::found(members, flags.partitions(), flags.replicas)),
    }
}

/// What the log should say of a node's place in a membership.
pub(crate) fn describe_place(cluster: &Cluster, membership: &Membership) -> Option<String> {
    let (name, names) =
        (&cluster.config.name, Vec::from_iter(membership.members.keys().cloned()).join(", "));
    Some(match (membership.name_of(cluster.node_id), cluster.peer_listen()) {
        (_, None) if cluster.config.cluster.gateway => format!("serving as a gateway to {names}"),
        (_, None) => return None,
        (Some(_), _) => format!("a member of the cluster of {names}"),
        (None, _) if membership.members.contains_key(name) => {
            format!("rejoining as {name}, whose data is gone")
        }
        (None, Some(address)) => {
            format!(
                "not a member of the cluster of {names}; `fermata cluster add {name}={address}` \
                 makes it one"
            )
        }
    })
}
