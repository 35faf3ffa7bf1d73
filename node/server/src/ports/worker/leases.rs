//! The tasks of workers that poll. Their partition's leader holds them, so that a result can come
//! through any node.
//!
//! Invariant: a lease ends once, by its result or by its time. It is in memory alone, and after a
//! failover its attempt has failed like any other that was under way.

use std::sync::Arc;
use std::time::Duration;

use fermata_engine::{Delivery, PortId};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::LEASE_MAX;
use super::pool::{Lease, Pool, late, settle, with_outcome};
use crate::admission::Room;
use crate::cluster::{Call, Leader};
use crate::peer::{SettleTask, TaskLease};
use crate::refusal::Refusal;

impl Lease {
    /// The caller puts it in the pool, whose lock it holds.
    pub(super) fn start(
        leader: &Arc<Leader>,
        port: &PortId,
        terms: &TaskLease,
        (delivery, permit): (Delivery, Room),
    ) -> Self {
        let (ended, until) = (CancellationToken::new(), after(terms.length_ms));
        let timer = ended.clone().run_until_cancelled_owned(expire(
            leader.clone(),
            port.clone(),
            terms.ticket,
            until,
        ));
        leader.spawn(async { _ = timer.await });
        Self { delivery, until, _permit: permit, _timer: ended.drop_guard() }
    }
}

fn after(milliseconds: u64) -> Instant {
    Instant::now() + Duration::from_millis(milliseconds).min(LEASE_MAX)
}

async fn expire(leader: Arc<Leader>, port: PortId, ticket: u64, mut until: Instant) {
    loop {
        sleep_until(until).await;
        let mut ports = leader.state::<Pool>().0.lock();
        let Some(leases) = ports.leases.get_mut(&port) else { return };
        if let Some(extended) = leases.get(&ticket).map(|it| it.until).filter(|it| *it > until) {
            until = extended;
            continue;
        }
        let expired = leases.remove(&ticket);
        ports.tell_room(&leader, &port);
        return settle(&leader, expired.map(|it| (it.delivery, late())));
    }
}

impl Call for SettleTask {
    type Answer = ();

    async fn run(self, leader: &Arc<Leader>) -> Result<(), Refusal> {
        let port = PortId::new(self.application, self.port);
        let gone = || {
            Refusal::conflict("this task has ended: it has had its result, or has lost its lease and is retried as its port says")
                .with_code("TaskEnded")
        };
        let (lease, result) = {
            let mut ports = leader.state::<Pool>().0.lock();
            let leases = ports.leases.get_mut(&port).ok_or_else(gone)?;
            let Some(result) = self.result else {
                let lease = leases.get_mut(&self.ticket).ok_or_else(gone)?;
                let own = lease.delivery.transport().timeout.as_millis() as u64;
                lease.until = lease.until.max(after(self.lease_ms.unwrap_or(own)));
                return Ok(());
            };
            let lease = leases.remove(&self.ticket).ok_or_else(gone)?;
            ports.tell_room(leader, &port);
            (lease, result)
        };
        settle(leader, [with_outcome(leader, lease.delivery, result, self.charset)]);
        // Commands commit in order, so the result is durable once this one is.
        leader.command(|_| Ok(())).await
    }
}
