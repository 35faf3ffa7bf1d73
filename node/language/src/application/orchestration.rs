//! Orchestrations as flat tables of steps.
//!
//! Invariant: a [`StepId`] is a step's place in the order of the application's source, so compiling
//! the same source always gives the same ids. Stored instances point at them.

use std::ops::Index;

use indexmap::{IndexMap, IndexSet};
use jiff::SignedDuration;

use super::step::{Action, Receive, Step, StepId};
use crate::{Name, Template};

#[derive(Debug)]
pub struct Orchestration {
    pub name: Name,
    /// Present if it is called or started, and absent if a message activates it.
    pub parameters: Option<Vec<Name>>,
    /// Initial values, evaluated in order when an instance starts.
    pub variables: Vec<(Name, Template)>,
    /// Every variable that it can have.
    pub variable_names: IndexSet<Name>,
    pub correlations: IndexMap<Name, Correlation>,
    /// Every step at any depth, in the order of their ids. Never empty.
    pub steps: Vec<Step>,
    /// It has a `reply`, or calls or starts an orchestration that does.
    pub replies: bool,
}

impl Index<StepId> for Orchestration {
    type Output = Step;

    fn index(&self, id: StepId) -> &Step {
        &self.steps[(id.0 - self.first().0) as usize]
    }
}

impl Orchestration {
    pub fn first(&self) -> StepId {
        self.steps[0].id
    }

    /// Every `receive`, in the order of the source.
    pub fn receives(&self) -> impl Iterator<Item = (StepId, &Receive)> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Receive(receive) => Some((step.id, receive)),
            _ => None,
        })
    }
}

#[derive(Debug)]
pub struct Correlation {
    pub name: Name,
    /// The properties whose values make a key.
    pub by: Vec<Name>,
    /// How long a message waits under a key that has no holder.
    pub hold: SignedDuration,
    pub unclaimed: Unclaimed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unclaimed {
    Suspend,
    Route,
    Discard,
}
