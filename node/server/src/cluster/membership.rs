//! The membership: who belongs to the cluster, and where the replicas should be.
//!
//! Invariants: a member has at most one placement in a group. A placement's id is never given out again once
//! the placement has left the membership.

use std::collections::{BTreeMap, BTreeSet};

use fermata_storage::FORMAT_LEVEL;

use crate::peer::{Group, Member, Membership, Placement};
use crate::refusal::{Kind, Refusal};

impl Membership {
    pub(crate) fn found(members: BTreeMap<String, Member>, partitions: u32, replicas: u32) -> Self {
        let groups = vec![Group::default(); partitions as usize];
        let (cluster, format_level) = (rand::random(), FORMAT_LEVEL);
        let mut membership = Self {
            cluster,
            revision: 1,
            format_level,
            replicas,
            members,
            groups,
            ..Self::default()
        };
        membership.place();
        for placement in membership.groups.iter_mut().flat_map(|group| &mut group.placements) {
            placement.id = membership.members[&placement.member].node_id;
        }
        membership
    }

    pub(crate) fn partitions(&self) -> u32 {
        self.groups.len() as u32
    }

    pub(crate) fn voters(&self, partition: u32) -> BTreeSet<u64> {
        self.groups[partition as usize].placements.iter().map(|placement| placement.id).collect()
    }

    /// A node's name and placements go with its id, so one that has lost its disk has neither.
    pub(crate) fn name_of(&self, node_id: u64) -> Option<&String> {
        self.members.iter().find(|(_, it)| it.node_id == node_id).map(|(name, _)| name)
    }

    pub(crate) fn replicas_of(&self, node_id: u64) -> BTreeSet<fermata_storage::ReplicaId> {
        let name = self.name_of(node_id);
        let own = self.groups.iter().zip(0..).filter_map(|(group, partition)| {
            let placement =
                group.placements.iter().find(|placement| Some(&placement.member) == name)?;
            Some(fermata_storage::ReplicaId { partition, id: placement.id })
        });
        own.collect()
    }

    pub(crate) fn add(&mut self, name: String, member: Member) -> Result<(), Refusal> {
        let known = self.members.get(&name);
        if let Some(other) =
            known.filter(|it| it.address != member.address && it.node_id != member.node_id)
        {
            let message =
                format!("there is a member named {name} at {}; remove it first", other.address);
            return Err(Refusal::conflict(message));
        }
        self.rejoin(&name, member.node_id);
        self.members.insert(name, member);
        self.place();
        Ok(())
    }

    pub(crate) fn remove(&mut self, name: &str) -> Result<(), Refusal> {
        if !self.members.iter().any(|(other, it)| other != name && !it.is_leaving) {
            let message = format!("{name} is the last member, which cannot be removed");
            return Err(Refusal::conflict(message));
        }
        let names = Vec::from_iter(self.members.keys().cloned()).join(", ");
        let member = self.members.get_mut(name).ok_or_else(|| {
            Refusal::new(Kind::NotFound, format!("there is no member {name:?}, only {names}"))
        })?;
        member.is_leaving = true;
        self.place();
        Ok(())
    }

    /// If a member has another disk now, it gets new placements in place of those it had.
    pub(crate) fn rejoin(&mut self, name: &str, node_id: u64) {
        if let Some(member) = self.members.get_mut(name).filter(|it| it.node_id != node_id) {
            member.node_id = node_id;
            let placements = self.groups.iter_mut().flat_map(|group| &mut group.placements);
            placements
                .filter(|placement| placement.member == name)
                .for_each(|placement| placement.id = rand::random());
        }
    }

    /// Spreads the placements, and then the leads, evenly over the members. It moves as few as it can.
    fn place(&mut self) {
        let staying = self.members.iter().filter(|(_, member)| !member.is_leaving);
        let names: Vec<_> = staying.map(|(name, _)| name.clone()).collect();
        let placement = |member: &String| Placement { id: rand::random(), member: member.clone() };
        for group in &mut self.groups {
            group.placements.retain(|placement| names.contains(&placement.member));
        }
        for index in 0..self.groups.len() {
            while self.groups[index].placements.len() < names.len().min(self.replicas as usize) {
                let free = names.iter().filter(|name| !self.groups[index].has(name));
                let idlest = free.min_by_key(|name| self.load(name)).expect("there are more names");
                self.groups[index].placements.push(placement(idlest));
            }
        }
        while let Some(idlest) = names.iter().min_by_key(|name| self.load(name))
            && let Some(busiest) = names.iter().max_by_key(|name| self.load(name))
            && self.load(busiest) > self.load(idlest) + 1
            && let Some(group) =
                self.groups.iter_mut().find(|it| it.has(busiest) && !it.has(idlest))
        {
            group.placements.retain(|placement| placement.member != *busiest);
            group.placements.push(placement(idlest));
        }
        while let Some((index, place)) = self.better_lead() {
            self.groups[index].placements.swap(0, place);
        }
    }

    fn load(&self, name: &str) -> usize {
        self.groups.iter().filter(|group| group.has(name)).count()
    }

    /// A group whose lead should move, and the index of the replica on a less busy member.
    fn better_lead(&self) -> Option<(usize, usize)> {
        let leads = |placement: &Placement| {
            self.groups.iter().filter(|it| it.placements[0].member == placement.member).count()
        };
        self.groups.iter().enumerate().find_map(|(index, Group { placements })| {
            let (place, idlest) =
                placements.iter().enumerate().min_by_key(|(_, placement)| leads(placement))?;
            (leads(idlest) + 1 < leads(&placements[0])).then_some((index, place))
        })
    }
}

impl Group {
    fn has(&self, name: &str) -> bool {
        self.placements.iter().any(|placement| placement.member == name)
    }
}
