use std::sync::Arc;

use super::Call;
use crate::partition::Leader;
use crate::peer;
use crate::refusal::Refusal;

impl Call for peer::Ship {
    type Answer = u64;

    async fn run(self, leader: &Arc<Leader>) -> Result<u64, Refusal> {
        Ok(leader.call(|engine| engine.receive(self.signals)).await??)
    }
}

impl Call for peer::Rest {
    type Answer = peer::Rested;

    async fn run(self, leader: &Arc<Leader>) -> Result<peer::Rested, Refusal> {
        Ok(peer::Rested { mark: leader.command(|engine| Ok(engine.rest())).await? })
    }
}

impl Call for peer::ChangeRoster {
    /// The revision that has the change.
    type Answer = u64;

    async fn run(self, leader: &Arc<Leader>) -> Result<u64, Refusal> {
        let Self { name, address } = self;
        let Some(address) = address else {
            return leader.amend_roster(move |roster| roster.remove(&name)).await;
        };
        let node_id = leader.cluster.interview(&name, &address).await?;
        let member = peer::Member { node_id, address, is_leaving: false, is_added: true };
        leader.amend_roster(move |roster| roster.add(name, member)).await
    }
}
