//! The roster: who belongs to the cluster, and where the replicas should be.
//!
//! Invariants: a member has at most one seat in a group. A seat's id is never given out again once
//! the seat has left the roster.

use std::collections::{BTreeMap, BTreeSet};

use fermata_storage::FORMAT_LEVEL;

use crate::peer::{Group, Member, Roster, Seat};
use crate::refusal::{Kind, Refusal};

impl Roster {
    pub(super) fn found(members: BTreeMap<String, Member>, partitions: u32, replicas: u32) -> Self {
        let groups = vec![Group::default(); partitions as usize];
        let (cluster, format_level) = (rand::random(), FORMAT_LEVEL);
        let mut roster = Self {
            cluster,
            revision: 1,
            format_level,
            replicas,
            members,
            groups,
            ..Self::default()
        };
        roster.place();
        for seat in roster.groups.iter_mut().flat_map(|group| &mut group.seats) {
            seat.id = roster.members[&seat.member].node_id;
        }
        roster
    }

    pub(crate) fn partitions(&self) -> u32 {
        self.groups.len() as u32
    }

    pub(crate) fn voters(&self, partition: u32) -> BTreeSet<u64> {
        self.groups[partition as usize].seats.iter().map(|seat| seat.id).collect()
    }

    /// A node's name and seats go with its id, so one that has lost its disk has neither.
    pub(super) fn name_of(&self, node_id: u64) -> Option<&String> {
        self.members.iter().find(|(_, it)| it.node_id == node_id).map(|(name, _)| name)
    }

    pub(super) fn seats_of(&self, node_id: u64) -> BTreeSet<fermata_storage::Seat> {
        let name = self.name_of(node_id);
        let own = self.groups.iter().zip(0..).filter_map(|(group, partition)| {
            let seat = group.seats.iter().find(|seat| Some(&seat.member) == name)?;
            Some(fermata_storage::Seat { partition, id: seat.id })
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
            Refusal::new(
                Kind::NotFound,
                "NotFound",
                format!("there is no member {name:?}, only {names}"),
            )
        })?;
        member.is_leaving = true;
        self.place();
        Ok(())
    }

    /// If a member has another disk now, it gets new seats in place of those it had.
    pub(super) fn rejoin(&mut self, name: &str, node_id: u64) {
        if let Some(member) = self.members.get_mut(name).filter(|it| it.node_id != node_id) {
            member.node_id = node_id;
            let seats = self.groups.iter_mut().flat_map(|group| &mut group.seats);
            seats.filter(|seat| seat.member == name).for_each(|seat| seat.id = rand::random());
        }
    }

    /// Spreads the seats, and then the leads, evenly over the members. It moves as few as it can.
    fn place(&mut self) {
        let staying = self.members.iter().filter(|(_, member)| !member.is_leaving);
        let names: Vec<_> = staying.map(|(name, _)| name.clone()).collect();
        let seat = |member: &String| Seat { id: rand::random(), member: member.clone() };
        for group in &mut self.groups {
            group.seats.retain(|seat| names.contains(&seat.member));
        }
        for index in 0..self.groups.len() {
            while self.groups[index].seats.len() < names.len().min(self.replicas as usize) {
                let free = names.iter().filter(|name| !self.groups[index].has(name));
                let idlest = free.min_by_key(|name| self.load(name)).expect("there are more names");
                self.groups[index].seats.push(seat(idlest));
            }
        }
        while let Some(idlest) = names.iter().min_by_key(|name| self.load(name))
            && let Some(busiest) = names.iter().max_by_key(|name| self.load(name))
            && self.load(busiest) > self.load(idlest) + 1
            && let Some(group) =
                self.groups.iter_mut().find(|it| it.has(busiest) && !it.has(idlest))
        {
            group.seats.retain(|seat| seat.member != *busiest);
            group.seats.push(seat(idlest));
        }
        while let Some((index, place)) = self.better_lead() {
            self.groups[index].seats.swap(0, place);
        }
    }

    fn load(&self, name: &str) -> usize {
        self.groups.iter().filter(|group| group.has(name)).count()
    }

    /// A group, and the place of a seat in it whose member leads much less than the first's does.
    fn better_lead(&self) -> Option<(usize, usize)> {
        let leads =
            |seat: &Seat| self.groups.iter().filter(|it| it.seats[0].member == seat.member).count();
        self.groups.iter().enumerate().find_map(|(index, Group { seats })| {
            let (place, idlest) = seats.iter().enumerate().min_by_key(|(_, seat)| leads(seat))?;
            (leads(idlest) + 1 < leads(&seats[0])).then_some((index, place))
        })
    }
}

impl Group {
    fn has(&self, name: &str) -> bool {
        self.seats.iter().any(|seat| seat.member == name)
    }
}
