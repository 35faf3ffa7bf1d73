//! A partition that this node leads, and the calls that can be made to one.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use fermata_engine::{Engine, Fence, Rejection, Subject};
use prost::Message;

use super::Cluster;
use super::extensions::Extensions;
use crate::partition::PartitionHandle;
use crate::peer::CallRequest;
use crate::refusal::Refusal;

/// A request that runs on the node that leads a partition. [`Cluster::call`] takes it there.
pub(crate) trait Call: Into<CallRequest> + Clone + Send + Sync + 'static {
    type Answer: Message + Default + 'static;

    /// Whether it may run again when the leader has changed in the middle of it.
    fn is_repeatable(&self) -> bool {
        true
    }

    /// The call for another attempt, with the time spent so far taken off any timeout in it.
    fn after(self, _: Duration) -> Self {
        self
    }

    fn run(
        self,
        leader: &Arc<Leader>,
    ) -> impl Future<Output = Result<Self::Answer, Refusal>> + Send;
}

/// A partition that this node leads, for one term of leadership.
pub(crate) struct Leader {
    pub(crate) cluster: Arc<Cluster>,
    handle: PartitionHandle,
    extensions: Extensions,
}

impl Deref for Leader {
    type Target = PartitionHandle;

    fn deref(&self) -> &PartitionHandle {
        &self.handle
    }
}

impl Leader {
    pub(crate) fn new(cluster: Arc<Cluster>, handle: PartitionHandle) -> Self {
        Self { cluster, handle, extensions: Extensions::default() }
    }

    /// What a feature keeps for as long as this leadership lasts, such as a pool of workers.
    pub(crate) fn state<T: Default + Send + Sync + 'static>(&self) -> &T {
        self.extensions.get()
    }

    /// Like [`PartitionHandle::call`], for an operator's command, of which only so many may wait.
    pub(crate) async fn command<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Engine) -> Result<T, Rejection> + Send + 'static,
    ) -> Result<T, Refusal> {
        // The place stays taken until the commit, even if the caller has gone away.
        let (room, restoring) = (self.cluster.admission.commands.take(0)?, self.restoring.clone());
        let run =
            move |engine: &mut Engine| (restoring.expect_not().map(|()| command(engine)), room);
        let (result, _room) = self.call(run).await?;
        Ok(result??)
    }

    /// The same, and records it in the audit.
    pub(crate) async fn act<T: Send + 'static>(
        &self,
        by: String,
        action: &'static str,
        subject: Subject,
        command: impl FnOnce(&mut Engine) -> Result<T, Rejection> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.command(move |engine| engine.audited(by, action, subject, command)).await
    }

    /// The same or, in a dry run, finds out what that would give.
    pub(crate) async fn act_or_try<T: Send + 'static>(
        &self,
        is_dry_run: bool,
        by: String,
        action: &'static str,
        subject: Subject,
        command: impl FnOnce(&mut Engine) -> Result<T, Rejection> + Send + 'static,
    ) -> Result<T, Refusal> {
        match is_dry_run {
            true => self.command(move |engine| engine.dry_run(command)).await,
            false => self.act(by, action, subject, command).await,
        }
    }

    /// Runs an operator's command, and then waits until the other partitions have taken what it has
    /// told them.
    pub(crate) async fn spread<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Engine) -> Result<T, Rejection> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (result, fence): (T, Fence) =
            self.command(|engine| Ok((command(engine)?, engine.fence()))).await?;
        self.pass(&fence).await.map(|()| result)
    }
}
