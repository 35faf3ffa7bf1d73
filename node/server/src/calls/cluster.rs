use std::sync::Arc;

use super::{Action, Call};
use crate::backup::Snapshots;
use crate::cluster::Leader;
use crate::peer;
use crate::refusal::Refusal;

impl Call for peer::Ship {
    type Answer = u64;

    async fn run(self, leader: &Arc<Leader>) -> Result<u64, Refusal> {
        leader.restoring.expect_not()?;
        let _open = leader.state::<Snapshots>().intake().await;
        Ok(leader.control(|engine| engine.receive(self.signals)).await??)
    }
}

impl Call for peer::Rest {
    type Answer = peer::Rested;

    async fn run(self, leader: &Arc<Leader>) -> Result<peer::Rested, Refusal> {
        Ok(peer::Rested { mark: leader.command(|engine| Ok(engine.idle_marker())).await? })
    }
}

impl Action for peer::ChangeMembership {
    /// The revision that has the change.
    type Answer = u64;

    const IS_REPEATABLE: bool = true;

    async fn run(self, by: String, leader: &Arc<Leader>) -> Result<u64, Refusal> {
        let (action, name) =
            (if self.address.is_some() { "add" } else { "remove" }, self.name.clone());
        let revision = match self.address {
            None => leader.update_membership(move |it| it.remove(&name)).await?,
            Some(address) => {
                let node_id = leader.cluster.check_candidate(&name, &address).await?;
                let member = peer::Member { node_id, address, is_leaving: false, is_added: true };
                leader.update_membership(move |it| it.add(name, member)).await?
            }
        };
        let note = peer::Note { action: action.into(), subject: self.name, ..Default::default() };
        note.run(by, leader).await.map(|()| revision)
    }
}
