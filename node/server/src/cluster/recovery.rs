//! Makes a survivor's data the start of a new cluster, when the majority is gone for good.

use std::path::Path;

use fermata_storage::{DataFolder, ReplicaId};

use crate::NodeError;
use crate::peer::{Group, Membership, Placement, Saved};

/// What a recovery would do. It holds the data folder's lock.
pub struct Recovery {
    folder: DataFolder,
    membership: Membership,
    /// For each partition.
    replica_ids: Vec<Option<ReplicaId>>,
    pub name: String,
    /// The members that are given up.
    pub dropped: Vec<String>,
}

/// Looks at a data folder that no node is using, and changes nothing yet.
pub fn recover(data: &Path) -> Result<Recovery, NodeError> {
    let unfit =
        |why: &str| NodeError::Setup(format!("cannot recover from {}: {why}", data.display()));
    if !data.join("cluster").exists() {
        return Err(unfit("it is not the data folder of a cluster's member"));
    }
    let folder = DataFolder::open(data)?;
    let membership =
        folder.cluster::<Saved>()?.and_then(|saved| saved.membership).unwrap_or_default();
    let name = membership
        .name_of(folder.node_id())
        .ok_or_else(|| unfit("its node had not joined the cluster"))?
        .clone();
    let (held, own) = (folder.replicas()?, membership.replicas_of(folder.node_id()));
    // Of two replicas of one partition, the one that was moving away has more of the data.
    let replica_id = |partition| {
        held.iter()
            .filter(|it| it.partition == partition)
            .min_by_key(|it| own.contains(it))
            .copied()
    };
    let replica_ids: Vec<_> = (0..membership.partitions()).map(replica_id).collect();
    if replica_ids.first().is_none_or(Option::is_none) {
        return Err(unfit(
            "it has no replica of partition 0, which holds the applications; use another survivor",
        ));
    }
    let dropped = membership.members.keys().filter(|it| **it != name).cloned().collect();
    Ok(Recovery { folder, membership, replica_ids, name, dropped })
}

impl Recovery {
    /// The partitions of which the folder has no replica, and which would start empty.
    pub fn missing(&self) -> Vec<usize> {
        (0..self.replica_ids.len())
            .filter(|partition| self.replica_ids[*partition].is_none())
            .collect()
    }

    /// It can be run again if it is cut short.
    pub async fn run(self) -> Result<(), NodeError> {
        let Self { folder, mut membership, replica_ids, name, .. } = self;
        for replica_id in replica_ids.iter().flatten() {
            folder.check_new_cluster(*replica_id, super::storage_options()).await?;
        }
        membership.members.retain(|other, _| *other == name);
        membership.members.values_mut().for_each(|member| member.is_leaving = false);
        // The old members stop when they hear of this, if they come back after all.
        membership.predecessors.push(membership.cluster);
        (membership.cluster, membership.epoch, membership.revision) =
            (rand::random(), membership.epoch + 1, 1);
        let group = |held: &Option<ReplicaId>| {
            let id = held.map_or_else(rand::random, |it| it.id);
            Group { placements: vec![Placement { id, member: name.clone() }] }
        };
        membership.groups = replica_ids.iter().map(group).collect();
        let taken = replica_ids.iter().flatten().map(|it| (it.partition, it.id)).collect();
        folder.save_cluster(&Saved { membership: Some(membership), taken })?;
        for replica_id in folder.replicas()? {
            if replica_ids.contains(&Some(replica_id)) {
                folder.force_new_cluster(replica_id, super::storage_options()).await?
            } else {
                folder.remove_replica(replica_id)?
            }
        }
        Ok(())
    }
}
