//! Makes a survivor's data the start of a new cluster, when the majority is gone for good.

use std::path::Path;

use fermata_storage::{DataFolder, Seat};

use crate::NodeError;
use crate::peer::{self, Group, Roster, Saved};

/// What a recovery would do. It holds the data folder's lock.
pub struct Recovery {
    folder: DataFolder,
    roster: Roster,
    /// For each partition.
    seats: Vec<Option<Seat>>,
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
    let roster = folder.cluster::<Saved>()?.and_then(|saved| saved.roster).unwrap_or_default();
    let name = roster
        .name_of(folder.node_id())
        .ok_or_else(|| unfit("its node had not joined the cluster"))?
        .clone();
    let (held, own) = (folder.seats()?, roster.seats_of(folder.node_id()));
    // A seat that was being given up has been filled for longer than one that was being taken.
    let seat = |partition| {
        held.iter()
            .filter(|it| it.partition == partition)
            .min_by_key(|it| own.contains(it))
            .copied()
    };
    let seats: Vec<_> = (0..roster.partitions()).map(seat).collect();
    if seats.first().is_none_or(Option::is_none) {
        return Err(unfit(
            "it has no replica of partition 0, which holds the applications; use another survivor",
        ));
    }
    let dropped = roster.members.keys().filter(|it| **it != name).cloned().collect();
    Ok(Recovery { folder, roster, seats, name, dropped })
}

impl Recovery {
    /// The partitions of which the folder has no replica, and which would start empty.
    pub fn missing(&self) -> Vec<usize> {
        (0..self.seats.len()).filter(|partition| self.seats[*partition].is_none()).collect()
    }

    /// It can be run again if it is cut short.
    pub async fn run(self) -> Result<(), NodeError> {
        let Self { folder, mut roster, seats, name, .. } = self;
        for seat in seats.iter().flatten() {
            folder.check_secession(*seat, super::storage_options()).await?;
        }
        roster.members.retain(|other, _| *other == name);
        roster.members.values_mut().for_each(|member| member.is_leaving = false);
        // The old members stop when they hear of this, if they come back after all.
        roster.predecessors.push(roster.cluster);
        (roster.cluster, roster.era, roster.revision) = (rand::random(), roster.era + 1, 1);
        let seat = |id| peer::Seat { id, member: name.clone() };
        let group = |held: &Option<Seat>| Group {
            seats: vec![seat(held.map_or_else(rand::random, |it| it.id))],
        };
        roster.groups = seats.iter().map(group).collect();
        let taken = seats.iter().flatten().map(|seat| (seat.partition, seat.id)).collect();
        folder.save_cluster(&Saved { roster: Some(roster), taken })?;
        for seat in folder.seats()? {
            if seats.contains(&Some(seat)) {
                folder.secede(seat, super::storage_options()).await?
            } else {
                folder.vacate(seat)?
            }
        }
        Ok(())
    }
}
