//! Finds, for the steps of one version, the same steps in another.
//!
//! Invariant: two steps match only if the steps around them do, and only for what they are called
//! or what they say. Their positions merely tell apart steps that are alike in both respects.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::{Action, Application, Block, Step, StepId};

/// Steps that change nothing by themselves, and are labelled with an expression that a correction
/// is likely to change.
const REWORDABLE: [&str; 7] = ["decide", "delay", "for_each", "log", "suspend", "throw", "while"];

pub struct StepMatching<'a> {
    old: &'a Application,
    new: &'a Application,
    lists: Vec<ListPair<'a>>,
    /// For each old step in `lists`: its list, and its index there.
    places: HashMap<StepId, (usize, usize)>,
}

/// A list of steps in both versions.
struct ListPair<'a> {
    old: Vec<&'a Step>,
    new: Vec<&'a Step>,
    /// For each old step, the index of its match.
    matches: Vec<Option<usize>>,
}

impl Application {
    /// Matches the steps of an orchestration, and of all that it calls, with those of `new`.
    pub fn match_steps<'a>(&'a self, orchestration: &str, new: &'a Self) -> StepMatching<'a> {
        let mut matching =
            StepMatching { old: self, new, lists: Vec::new(), places: HashMap::new() };
        for old in self.with_callees(orchestration) {
            if let Some(new) = new.orchestrations.get(&old.name) {
                matching.add(Some(old.first()), Some(new.first()));
            }
        }
        matching
    }

    /// The steps of a list, without those inside them.
    pub fn steps_of(&self, first: Block) -> impl Iterator<Item = &Step> {
        std::iter::successors(first.map(|id| self.step(id)), |it| Some(self.step(it.next?)))
    }

    fn steps_under(&self, first: Block) -> Vec<&Step> {
        let inside =
            |step: &Step| step.branches().into_iter().flat_map(|it| self.steps_under(it.1));
        self.steps_of(first).flat_map(|step| std::iter::once(step).chain(inside(step))).collect()
    }
}

impl<'a> StepMatching<'a> {
    /// The new version's step for an old one.
    pub fn get(&self, old: StepId) -> Option<&'a Step> {
        let (list, index) = self.place(old)?;
        Some(list.new[list.matches[index]?])
    }

    /// An old step that was on one side of this one in their list, and is now on the other.
    pub fn moved_across(&self, old: StepId) -> Option<&'a Step> {
        let (list, own) = self.place(old)?;
        let new_own = list.matches[own]?;
        let has_crossed = |index: &usize| {
            list.old[*index].verb != "log"
                && list.matches[*index].is_some_and(|new| (*index < own) != (new < new_own))
        };
        let beside = (0..list.old.len()).find(has_crossed).map(|index| list.old[index]);
        beside.or_else(|| self.moved_between_lists(old, list.new[new_own].id))
    }

    /// The same for a step that has gone into or out of another, and so has no match.
    fn moved_between_lists(&self, old: StepId, new: StepId) -> Option<&'a Step> {
        let was = &self.old.orchestration_of(old).steps;
        let matched =
            HashSet::<_>::from_iter(was.iter().filter_map(|it| Some(self.get(it.id)?.id)));
        let added =
            self.new.orchestration_of(new).steps.iter().filter(|it| !matched.contains(&it.id));
        let added = HashSet::<_>::from_iter(added.map(|it| (it.verb, it.fingerprint, it.id < new)));
        was.iter().filter(|it| has_effect(it) && self.get(it.id).is_none()).find(|it| {
            let is_on = |side| added.contains(&(it.verb, it.fingerprint, side));
            !is_on(it.id < old) && is_on(it.id > old)
        })
    }

    /// Whether anything that these old steps do has a match. Scopes with no name all look alike, so
    /// only that shows one to be the same.
    pub fn shares_a_step(&self, old: Block) -> bool {
        let mut own = self.old.steps_under(old);
        own.retain(|it| has_effect(it));
        own.is_empty() || own.iter().any(|it| self.get(it.id).is_some())
    }

    /// The new version's steps that come before this one's match in their list, each with whether
    /// the old version lacks it.
    pub fn before(&self, old: StepId) -> Vec<(&'a Step, bool)> {
        let Some((list, own)) = self.place(old) else { return Vec::new() };
        let known = HashSet::<_>::from_iter(list.matches.iter().flatten());
        let earlier = 0..list.matches[own].unwrap_or(0);
        earlier.map(|index| (list.new[index], !known.contains(&index))).collect()
    }

    /// The first step of the new version's list for the list that an old step is in.
    pub fn list_of(&self, old: StepId) -> Block {
        Some(self.place(old)?.0.new.first()?.id)
    }

    fn place(&self, old: StepId) -> Option<(&ListPair<'a>, usize)> {
        self.places.get(&old).map(|(list, index)| (&self.lists[*list], *index))
    }

    fn add(&mut self, old: Block, new: Block) {
        let (old, new) = (Vec::from_iter(self.old.steps_of(old)), self.new.steps_of(new).collect());
        let mut list = ListPair { matches: vec![None; old.len()], old, new };
        list.pair_by(|it, _| Some((it.verb, &it.label, it.fingerprint)));
        list.pair_by(|it, _| Some((it.verb, &it.label)));
        list.pair_by(|it, _| Some((it.verb, it.fingerprint)));
        list.pair_by(|it, is_new| {
            let first = it.branches().into_iter().find_map(|(_, first)| first)?;
            Some((it.verb, &(if is_new { self.new } else { self.old }).step(first).label))
        });
        list.pair_gaps();
        let pairs = list.matches.iter().zip(&list.old);
        let pairs = Vec::from_iter(pairs.filter_map(|(new, old)| Some((*old, list.new[(*new)?]))));
        let places = list.old.iter().zip(0..).map(|(it, index)| (it.id, (self.lists.len(), index)));
        self.places.extend(places);
        self.lists.push(list);
        pairs.into_iter().for_each(|(old, new)| self.add_branches(old, new));
    }

    fn add_branches(&mut self, old: &Step, new: &Step) {
        fn branches<'a>(of: &'a Application, step: &Step) -> Vec<Branch<'a>> {
            let branch = |(title, first)| {
                let content =
                    of.steps_under(first).into_iter().map(|it| (&*it.label, it.fingerprint));
                Branch {
                    title,
                    first,
                    steps: of.steps_of(first).collect(),
                    content: content.collect(),
                }
            };
            step.branches().into_iter().map(branch).collect()
        }
        let is_scope = matches!(old.action, Action::Scope(_));
        let (mut old, mut new) = (branches(self.old, old), branches(self.new, new));
        let tests: [fn(&Branch<'_>, &Branch<'_>) -> bool; 4] = [
            |a, b| a.title == b.title && a.content == b.content,
            |a, b| a.title == b.title && a.title != "branch",
            |a, b| a.labels().take(1).eq(b.labels().take(1)),
            |a, b| a.labels().any(|label| b.labels().any(|it| it == label)),
        ];
        for (round, test) in tests.into_iter().enumerate() {
            // A scope's steps, its handlers and its compensation never stand for one another.
            let fits = |a: &Branch<'_>, b: &Branch<'_>| {
                test(a, b) && (!is_scope || a.title.split(' ').next() == b.title.split(' ').next())
            };
            let mut index = 0;
            while let Some(own) = old.get(index) {
                let found = Vec::from_iter((0..new.len()).filter(|it| fits(own, &new[*it])));
                let is_only = |other| old.iter().filter(|it| fits(it, &new[other])).count() == 1;
                match found[..] {
                    // Branches that say the same can stand for one another.
                    [other, ..] if round == 0 || (found.len() == 1 && is_only(other)) => {
                        self.add(old.remove(index).first, new.remove(other).first)
                    }
                    _ => index += 1,
                }
            }
        }
    }
}

fn has_effect(step: &Step) -> bool {
    step.verb != "log" && step.branches().is_empty()
}

struct Branch<'a> {
    title: String,
    first: Block,
    steps: Vec<&'a Step>,
    /// What its steps, at any depth, are called and say.
    content: Vec<(&'a str, u64)>,
}

impl Branch<'_> {
    fn labels(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().map(|it| &*it.label)
    }
}

impl<'a> ListPair<'a> {
    /// Pairs the steps that are left, where only one on each side has a key. `key` is told whether
    /// a step is of the new version.
    fn pair_by<K: Eq + Hash>(&mut self, key: impl Fn(&'a Step, bool) -> Option<K>) {
        let taken = HashSet::<_>::from_iter(self.matches.iter().flatten().copied());
        let old = (0..self.old.len()).filter(|it| self.matches[*it].is_none());
        let new = (0..self.new.len()).filter(|it| !taken.contains(it));
        let mut groups = HashMap::<K, [Vec<usize>; 2]>::new();
        for (side, index) in old.map(|it| (0, it)).chain(new.map(|it| (1, it))) {
            if let Some(key) = key([&self.old, &self.new][side][index], side == 1) {
                groups.entry(key).or_default()[side].push(index);
            }
        }
        for [old, new] in groups.into_values() {
            if let ([old], [new]) = (&old[..], &new[..]) {
                self.matches[*old] = Some(*new);
            }
        }
    }

    /// Pairs the steps that are left between the same two neighbours, where both versions have the
    /// same run of them.
    fn pair_gaps(&mut self) {
        let taken = HashSet::<_>::from_iter(self.matches.iter().flatten().copied());
        let (mut old_start, mut new_start) = (0, 0);
        while old_start <= self.old.len() {
            let is_paired = |it: &usize| self.matches[*it].is_some();
            let old_end = (old_start..self.old.len()).find(is_paired).unwrap_or(self.old.len());
            let new_end = self.matches.get(old_end).copied().flatten().unwrap_or(self.new.len());
            if !(new_start..new_end).any(|it| taken.contains(&it)) {
                self.pair_gap((old_start..old_end).collect(), (new_start..new_end).collect());
            }
            (old_start, new_start) = (old_end + 1, new_end + 1);
        }
    }

    fn pair_gap(&mut self, mut old: Vec<usize>, mut new: Vec<usize>) {
        let kind = |it: &'a Step| match !it.is_named && REWORDABLE.contains(&it.verb) {
            true => (it.verb, ""),
            false => (it.verb, &*it.label),
        };
        let old_kinds = HashSet::<_>::from_iter(old.iter().map(|it| kind(self.old[*it])));
        let new_kinds = HashSet::<_>::from_iter(new.iter().map(|it| kind(self.new[*it])));
        old.retain(|it| new_kinds.contains(&kind(self.old[*it])));
        new.retain(|it| old_kinds.contains(&kind(self.new[*it])));
        if old.iter().map(|it| kind(self.old[*it])).eq(new.iter().map(|it| kind(self.new[*it]))) {
            old.into_iter().zip(new).for_each(|(old, new)| self.matches[old] = Some(new));
        }
    }
}
