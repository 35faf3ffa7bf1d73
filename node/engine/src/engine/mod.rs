//! The commands that a partition takes, and the work that it does by itself.

mod audit;
mod deployments;
mod holders;
mod inbox;
mod ports;
mod recovery;
mod tracking;

use std::sync::Arc;

use bytes::Bytes;
use fermata_language::transport::Transports;
use fermata_language::{Application, MessageId, Source};
use jiff::Timestamp;

pub use self::audit::Subject;
use crate::deployment::{changes, hold, restore, rollout};
use crate::instance::{Actors, Record, status};
use crate::message_box::{copies, mailbox, outbound};
use crate::model::records::Status;
use crate::model::rejection::contain;
use crate::model::{Id, records, time};
use crate::operator::{instances, messages, upgrade};
use crate::ports::{batches, dispatch, envelopes, intake, refused, schedules, settle, staged};
use crate::state::{Row, State, Table, Timer, blobs, salts};
use crate::turn::lifecycle;
use crate::{
    Catalog, CauseId, Chunk, Computed, Count, DeliveryId, Effect, Fence, InstanceId, Limits,
    Outcome, PortId, Publication, Published, Rejection, Repair, Repaired, Reread, Resumed, Share,
    Store, Upgraded, deployment, exchange, steps,
};

pub struct Engine {
    pub(crate) state: State,
    actors: Actors,
    /// Each command is rolled back, whatever comes of it.
    is_dry_run: bool,
}

impl Engine {
    /// Carries on from the rows in `store`. Ids and `uuid()` draw on `seed`.
    pub fn open(
        store: Arc<dyn Store>,
        transports: Transports,
        limits: Limits,
        share: Share,
        seed: [u8; 32],
    ) -> Self {
        let actors = Actors::new(&limits);
        let mut state = State::open(store, transports, limits, share, seed);
        salts::open(&mut state);
        deployment::rebuild_catalog(&mut state, None);
        batches::recover(&mut state);
        let clock: Option<records::Clock> = state.rows.get(&Row::new(Table::Clock));
        if share.partition == 0 && clock.is_some_and(|clock| clock.epoch < share.epoch) {
            hold::end_everywhere(&mut state);
            rollout::resend(&mut state);
        }
        state.commit();
        let mut engine = Self { state, actors, is_dry_run: false };
        // A hold belongs to a deployment, which ended when the last leader stopped.
        if share.partition == 0 {
            engine.end_hold();
        }
        engine
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.state.catalog
    }

    pub fn now(&self) -> Timestamp {
        time::timestamp(self.state.now)
    }

    /// Lets it store rows in a newer format, which every member of the cluster reads. It starts at 1.
    pub fn set_format_level(&mut self, level: u32) {
        self.state.format_level = level;
    }

    /// Moves engine time forward. It never goes back.
    pub fn advance(&mut self, now: Timestamp) {
        self.state.now = self.state.now.max(now.as_millisecond());
    }

    /// In the first partition: makes `application`, compiled from `source`, the newest version, as
    /// soon as [`Self::fence`] is passed. Returns false if it already was.
    pub fn deploy(&mut self, source: Source, application: Application) -> Result<bool, Rejection> {
        self.transact(|state, _| changes::deploy(state, source, application))
    }

    /// In the first partition: removes an application, unless it still has work.
    pub fn undeploy(&mut self, application: &str) -> Result<(), Rejection> {
        self.transact(|state, _| changes::undeploy(state, application))
    }

    /// In the first partition: stops or starts a port. A stopped receive port takes nothing, and a
    /// stopped send port keeps queueing.
    pub fn set_port_stopped(&mut self, port: &PortId, is_stopped: bool) -> Result<(), Rejection> {
        self.transact(|state, _| changes::set_port_stopped(state, port, is_stopped))
    }

    /// The signals that this partition has sent so far and that are not yet confirmed.
    pub fn fence(&self) -> Fence {
        exchange::fence(&self.state)
    }

    /// Ends the [`Effect::Ship`] to a partition, with what [`Self::receive`] has returned there.
    pub fn confirm(&mut self, partition: u32, cursor: u64) -> Result<(), Rejection> {
        self.transact(|state, _| {
            exchange::confirm(state, partition, cursor);
            rollout::activate_prepared(state);
            Ok(())
        })
    }

    /// Refuses the new messages that need a partition, until its next confirmation.
    pub fn cut_off(&mut self, partition: u32) {
        self.state.shipping.cut_off.insert(partition);
    }

    /// Sets how many of a port's deliveries its workers can handle at once. It starts at 0.
    pub fn set_worker_room(&mut self, port: &PortId, room: usize) {
        self.state.dispatcher.set_worker_room(port, room);
    }

    /// Starts no more attempts to deliver, so that those in flight can end before the leader
    /// changes. Returns how many those are.
    pub fn drain(&mut self) -> usize {
        self.state.dispatcher.is_draining = true;
        self.attempts()
    }

    /// How many attempts to deliver are in flight.
    pub fn attempts(&self) -> usize {
        self.state.dispatcher.attempts()
    }

    pub fn publish(&mut self, publication: Publication) -> Result<Published, Rejection> {
        self.transact(|state, _| intake::publish(state, publication))
    }

    /// Whether any batch of a port that came no later than `last` still has items to publish.
    pub fn is_splitting(&self, port: &PortId, last: MessageId) -> bool {
        batches::is_splitting(&self.state, port, last)
    }

    /// Stores part of a very large body, so that the command which brings the whole has little left to
    /// write. With one in each batch, no commit takes long. Returns false if it needed no writing.
    pub fn write_ahead(&mut self, chunk: Chunk) -> bool {
        self.transact(|state, _| Ok(blobs::write_ahead(state, chunk))).unwrap_or(false)
    }

    /// Reports the result of an [`Effect::Compute`], and wakes the instance.
    pub fn computed(&mut self, instance: InstanceId, result: Computed) {
        self.state.computations.finish(instance, result);
        self.state.ready.unpark(instance);
    }

    /// Records where an attempt has prepared its delivery, if anywhere. `NotFound` if the delivery
    /// has been withdrawn.
    pub fn mark_staged(
        &mut self,
        delivery: &DeliveryId,
        place: Option<String>,
    ) -> Result<(), Rejection> {
        self.transact(|state, _| staged::mark_staged(state, delivery, place))
    }

    /// Where the delivery with this [token](DeliveryId::token) is staged, if it exists and is
    /// staged.
    pub fn staged(&self, token: &str) -> Option<String> {
        self.copy_of(token)?.delivery()?.staged.clone()
    }

    /// Whether the delivery with this [token](DeliveryId::token) may yet be attempted.
    pub fn is_pending(&self, token: &str) -> bool {
        self.copy_of(token).is_some()
    }

    fn copy_of(&self, token: &str) -> Option<records::MessageCopy> {
        let (message, copy) = token.split_once('-')?;
        let copy = records::CopyRef { message: Id::parse(message)?, copy: Id::parse(copy)? };
        copies::get(&self.state, &copy)
    }

    /// Ends the attempt that an [`Effect::Deliver`] began.
    pub fn settle(&mut self, delivery: &DeliveryId, outcome: Outcome) -> Result<(), Rejection> {
        self.transact(|state, _| settle::settle(state, delivery, outcome))
    }

    /// Routes or delivers a suspended message again, with another `body` if one is given. With a
    /// `cause`, only its copies that are suspended for that.
    pub fn resume_message(
        &mut self,
        id: MessageId,
        body: Option<&Bytes>,
        cause: Option<CauseId>,
    ) -> Result<Resumed, Rejection> {
        self.transact(|state, _| messages::resume(state, id, body, cause))
    }

    /// Finishes resuming a message that a port had refused. Returns the reason if it is suspended
    /// again.
    pub fn readmit(&mut self, reread: Reread) -> Result<Option<String>, Rejection> {
        self.transact(|state, _| refused::readmit(state, reread))
    }

    pub fn suspend_message(&mut self, id: MessageId) -> Result<(), Rejection> {
        self.transact(|state, _| messages::suspend_by_operator(state, id))
    }

    pub fn terminate_message(
        &mut self,
        id: MessageId,
        cause: Option<CauseId>,
    ) -> Result<(), Rejection> {
        self.transact(|state, _| messages::terminate(state, id, cause))
    }

    /// Resumes a suspended instance, and gives it a turn at once.
    pub fn resume_instance(
        &mut self,
        id: InstanceId,
        repair: &Repair,
    ) -> Result<Repaired, Rejection> {
        let repaired = self.transact(|state, _| instances::resume(state, id, repair))?;
        if self.is_dry_run {
            return Ok(repaired);
        }
        self.give_turn(id);
        let again = contain(|| Record::get(&self.state, id)).ok();
        let again = again.filter(|it| it.status() == Status::Suspended);
        Ok(Repaired { reason: again.map(|it| it.reason.clone()), ..repaired })
    }

    /// Moves an instance to the newest version.
    pub fn upgrade_instance(&mut self, id: InstanceId) -> Result<Upgraded, Rejection> {
        self.transact(|state, actors| upgrade::upgrade(state, actors, id))
    }

    pub fn has_newest_version(&self, id: InstanceId) -> Result<bool, Rejection> {
        let record = crate::instance::Record::get(&self.state, id)?;
        Ok(record.version >= self.state.catalog.newest(&record.application)?.number)
    }

    /// Finds out what an upgrade, a resume of an instance or a repeat would give, and changes
    /// nothing.
    pub fn dry_run<T>(&mut self, command: impl FnOnce(&mut Self) -> T) -> T {
        self.is_dry_run = true;
        let result = command(self);
        self.is_dry_run = false;
        result
    }

    pub fn suspend_instance(&mut self, id: InstanceId) -> Result<(), Rejection> {
        self.transact(|state, actors| instances::suspend(state, actors, id))
    }

    /// Ends an instance. With `compensate`, it first undoes its completed scopes, which may take a
    /// while.
    pub fn terminate_instance(
        &mut self,
        id: InstanceId,
        compensate: bool,
    ) -> Result<(), Rejection> {
        self.transact(|state, actors| instances::terminate(state, actors, id, compensate))
    }

    /// Fires one due timer, publishes one item of a batch, and gives one instance a turn. Returns
    /// false if there was nothing to do.
    ///
    /// Alternating like this means that a burst of timers or items neither fills memory with ready
    /// instances nor keeps new messages waiting.
    pub fn work(&mut self) -> bool {
        self.state.bodies.tidy(self.state.now);
        let is_paced = self.state.dispatcher.check_due(self.state.now);
        let fired = is_paced
            | self.sweep()
            | self.fire_timer()
            | self.run_producers()
            | self.state.tidy_journal();
        let Some(id) = self.state.ready.pop(&mut self.state.rows) else { return fired };
        self.give_turn(id);
        true
    }

    /// When [`Self::work`] may next have something to do, if no command comes first.
    pub fn next_due(&self) -> Option<Timestamp> {
        let due = if self.has_work() { Some(self.state.now) } else { self.state.timers.next_due() };
        let State { dispatcher, journal, bodies, .. } = &self.state;
        let others = [
            dispatcher.next_check(None),
            journal.next_due(),
            bodies.next_due(),
            self.state.paused_until(),
        ];
        others.into_iter().chain([due]).flatten().min().map(time::timestamp)
    }

    /// `None` while an instance is running or delayed, or a delivery or a signal is pending.
    /// Otherwise a number that is the same only if nothing has happened in between.
    pub fn idle_marker(&self) -> Option<u64> {
        let state = &self.state;
        let busy = [Count::InstancesRunning, Count::InstancesDelayed, Count::MessagesQueued];
        let is_idle = !self.has_work() && busy.iter().all(|it| state.counters.total(*it) == 0);
        (is_idle && self.fence().is_empty())
            .then(|| exchange::sent_marker(state).wrapping_add(state.ids.last().bits() as u64))
    }

    /// Ends the batch. The effects must wait until all that has been written has committed.
    pub fn seal(&mut self) -> Vec<Effect> {
        rollout::report_drained(&mut self.state);
        restore::update_pauses(&mut self.state);
        dispatch::dispatch(&mut self.state);
        exchange::ship(&mut self.state);
        self.state.seal()
    }

    /// Drops the caches, so that what follows is read from the rows.
    pub(crate) fn drop_caches(&mut self) {
        self.actors = Actors::new(&self.state.limits);
        self.state.copy_cache.clear();
        self.state.cursors.clear();
    }

    /// Whether [`Self::work`] has anything to do, apart from timers.
    fn has_work(&self) -> bool {
        let State { ready, batches, pacing, rewind, .. } = &self.state;
        let has_producers = !batches.is_empty() || !pacing.paused.is_empty();
        !ready.is_empty()
            || rewind.needs_sweep()
            || has_producers && self.state.paused_until().is_none()
    }

    fn give_turn(&mut self, id: InstanceId) {
        if let Err(error) =
            self.transact(|state, actors| lifecycle::take_turn(state, actors, id, steps::run_inner))
        {
            // The cursors may have passed messages that the rollback has put back in their
            // mailboxes.
            self.state.cursors.clear();
            // If even this fails, the instance stays as it was stored, where an operator sees it.
            let _ = self.transact(|state, _| status::suspend_as_stored(state, id, &error));
        }
        let state = &mut self.state;
        let sends = std::mem::take(&mut state.pacing.sends);
        state.computations.discard(id);
        if state.computations.is_running(id) {
            state.ready.park(id, &mut state.rows);
        } else if sends > 0 && state.ready.is_queued(id) {
            state.pacing.count_made(sends);
            if state.paused_until().is_some() {
                state.ready.park(id, &mut state.rows);
                state.pacing.paused.push(id);
            }
        }
    }

    /// Unless they are to pause: wakes the loops that have, and publishes one item of a batch.
    fn run_producers(&mut self) -> bool {
        let state = &mut self.state;
        if state.batches.is_empty() && state.pacing.paused.is_empty()
            || state.paused_until().is_some()
        {
            return false;
        }
        state.pacing.paused.drain(..).for_each(|id| state.ready.unpark(id));
        let Some(port) = batches::next_port(state) else { return false };
        state.pacing.count_made(1);
        if let Err(cause) = self.transact(|state, _| batches::advance(state, &port)) {
            self.transact_or_skip(|state| batches::abandon(state, &port, &cause));
        }
        true
    }

    fn fire_timer(&mut self) -> bool {
        let Some(timer) = self.state.pop_timer() else { return false };
        self.transact_or_skip(|state| match timer {
            Timer::Instance(id) => state.ready.wake(id),
            Timer::Hold(key) => mailbox::end_hold(state, key),
            Timer::Schedule(port) => schedules::fire(state, port),
            Timer::Gathering(id) => envelopes::close(state, id),
            Timer::Retry(copy) => outbound::retry(state, &copy),
            Timer::Expiry(_, expiry) => purge(state, expiry),
        });
        true
    }

    /// Runs background work that only a bug can make fail. Its panic has then been logged, and the
    /// other work must go on.
    pub(crate) fn transact_or_skip(&mut self, run: impl FnOnce(&mut State)) {
        let _ = self.transact(|state, _| {
            run(state);
            Ok(())
        });
    }

    /// Runs a command or a turn whole or not at all, even if it panics.
    fn transact<T>(
        &mut self,
        run: impl FnOnce(&mut State, &mut Actors) -> Result<T, Rejection>,
    ) -> Result<T, Rejection> {
        let result = contain(|| run(&mut self.state, &mut self.actors));
        match result {
            Ok(_) if !self.is_dry_run => self.state.commit(),
            _ => self.state.rollback(),
        }
        result
    }
}

/// Removes what has been kept for long enough.
fn purge(state: &mut State, expiry: records::Expiry) {
    let records::Expiry { idempotency_records, instances, audit, hops, sent_sets, blobs } = expiry;
    blobs.into_iter().for_each(|it| blobs::delete_if_unclaimed(&mut state.rows, it));
    sent_sets.into_iter().for_each(|it| state.rows.delete(Row::new(Table::SentSets).id(it)));
    idempotency_records.into_iter().for_each(|it| intake::purge_idempotency_record(state, it));
    instances.into_iter().for_each(|it| status::purge(state, it));
    audit.into_iter().for_each(|it| state.rows.delete(Row::new(Table::Audit).id(it)));
    hops.iter().for_each(|it| state.rows.delete(it.row(Table::Journal)));
}
