//! An engine with a clock that is moved by hand, and send ports that follow a script.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fermata_language::transport::Transports;
use fermata_language::{
    Application, Bindings, Map, Message, MessageId, Payload, ScriptedAnswer, Secrets, Value,
    envelope,
};
use jiff::{SignedDuration, Timestamp};

use crate::{
    Delivery, DeliveryId, Effect, Engine, Failure, FailureKind, Limits, MemoryStore, Notice,
    Outcome, PortId, Publication, Published, Rejection, Reply, Share,
};

/// 2030-01-01T00:00:00Z
const START: Timestamp = Timestamp::constant(1_893_456_000, 0);
/// Work that goes on for this many rounds at one instant must be looping through a port.
const ROUNDS_AT_ONCE_MAX: usize = 100_000;

/// What has left the engine, in order.
pub enum Observed {
    Attempt {
        port: PortId,
        is_backup: bool,
        message: Message,
        to: String,
        details: Map,
        key: String,
        at: SignedDuration,
        is_delivered: bool,
    },
    Reply(MessageId, Reply),
    Notice(Notice),
}

pub struct Harness {
    pub engine: Engine,
    pub observed: Vec<Observed>,
    /// Drop the cached instances after each turn.
    pub drops_caches: bool,
    pub transports: Transports,
    store: Arc<MemoryStore>,
    limits: Limits,
    now: Timestamp,
    restarts: u8,
    /// For a port or its backup, the answers to come. The last one is repeated.
    scripts: BTreeMap<(PortId, bool), VecDeque<ScriptedAnswer>>,
    /// The attempts in flight, by their end time and their index in `observed`.
    in_flight: BTreeMap<(Timestamp, usize), (DeliveryId, Outcome)>,
    /// What waits outside a polling port until its window opens, in order.
    outside: Vec<(Timestamp, Publication)>,
    alerts_due: Option<Timestamp>,
}

pub(super) fn scripted_secrets() -> Secrets<'static> {
    Secrets::new(&|name| Some(format!("secret-{name}")))
}

fn open(
    store: &Arc<MemoryStore>,
    transports: Transports,
    limits: &Limits,
    (seed, now): (u8, Timestamp),
) -> Engine {
    let mut engine =
        Engine::open(store.clone(), transports, limits.clone(), Share::WHOLE, [seed; 32]);
    engine.set_format_level(u32::MAX);
    engine.advance(now);
    engine
}

impl Harness {
    pub fn new(transports: Transports, limits: Limits) -> Self {
        // A pause would last until the test moves time on.
        let limits = Limits { unpaced_queue: u64::MAX, ..limits };
        let store = Arc::new(MemoryStore::default());
        let engine = open(&store, transports, &limits, (0, START));
        let (scripts, in_flight) = Default::default();
        Self {
            engine,
            observed: Vec::new(),
            drops_caches: false,
            transports,
            store,
            limits,
            now: START,
            restarts: 0,
            scripts,
            in_flight,
            outside: Vec::new(),
            alerts_due: None,
        }
    }

    pub fn limits(&self) -> &fermata_language::Limits {
        &self.limits.language
    }

    pub fn store(&self) -> &MemoryStore {
        &self.store
    }

    pub fn script(&mut self, port: PortId, is_backup: bool, answers: Vec<ScriptedAnswer>) {
        self.scripts.insert((port, is_backup), answers.into());
    }

    pub(super) fn publish(&mut self, publication: Publication) -> Result<(), String> {
        if let Some((_, opens)) = self.engine.port_wait(&publication.port) {
            self.outside.push((opens, publication));
            return Ok(());
        }
        let Published { id, reply, .. } =
            self.engine.publish(publication).map_err(|it| it.to_string())?;
        self.observed.extend(reply.map(|reply| Observed::Reply(id, reply)));
        Ok(())
    }

    /// Reopens the engine, which loses all that is in memory or in flight.
    pub fn restart(&mut self) {
        self.seal();
        self.restarts = self.restarts.wrapping_add(1);
        self.in_flight.clear();
        self.engine = open(&self.store, self.transports, &self.limits, (self.restarts, self.now));
    }

    /// Does all that falls due within `duration`, each thing at its own time.
    pub fn advance(&mut self, duration: SignedDuration) -> Result<(), String> {
        let end = self.now.saturating_add(duration).unwrap_or(Timestamp::MAX);
        loop {
            self.settle()?;
            let next = self.next_event();
            if self.now == end {
                return Ok(());
            }
            self.now = next.map_or(end, |next| next.clamp(self.now, end));
            self.engine.advance(self.now);
        }
    }

    fn next_event(&self) -> Option<Timestamp> {
        let openings = self.outside.iter().map(|(at, _)| *at);
        let ends = self.in_flight.keys().map(|(at, _)| *at).take(1);
        ends.chain(openings).chain(self.engine.next_due()).chain(self.alerts_due).min()
    }

    /// Does all that is due now.
    fn settle(&mut self) -> Result<(), String> {
        for (_, publication) in Vec::from_iter(self.outside.extract_if(.., |it| it.0 <= self.now)) {
            self.publish(publication)?;
        }
        for _ in 0..ROUNDS_AT_ONCE_MAX {
            while let Some(attempt) =
                self.in_flight.first_entry().filter(|it| it.key().0 <= self.now)
            {
                let ((_, index), (id, outcome)) = attempt.remove_entry();
                if let Observed::Attempt { is_delivered, .. } = &mut self.observed[index] {
                    *is_delivered = matches!(outcome, Outcome::Delivered { .. });
                }
                self.engine.settle(&id, outcome).map_err(|it| it.to_string())?;
            }
            while self.engine.work() {
                if self.drops_caches {
                    self.engine.drop_caches();
                }
            }
            self.seal();
            self.review_alerts().map_err(|it| it.to_string())?;
            let next = self.next_event();
            if next.is_none_or(|next| next > self.now) {
                return Ok(());
            }
        }
        Err("the work never comes to rest: does a loop go through a port that answers at once?"
            .into())
    }

    fn review_alerts(&mut self) -> Result<(), Rejection> {
        self.alerts_due = None;
        if self.engine.catalog().wants_alerts() {
            self.alerts_due = self.engine.review_alerts(vec![self.engine.troubles(|_| None)?])?;
            self.seal();
        }
        Ok(())
    }

    fn seal(&mut self) {
        while self.act_on_effects() {}
    }

    /// Returns whether that has led to more.
    fn act_on_effects(&mut self) -> bool {
        let mut has_more = false;
        for effect in self.engine.seal() {
            match effect {
                Effect::Deliver(delivery) if delivery.awaits_envelope() => {
                    has_more |= self
                        .engine
                        .settle(&delivery.id, delivery.address(&self.limits.language))
                        .is_ok();
                }
                Effect::Deliver(delivery) => self.attempt(&delivery),
                Effect::Reply(message, reply) => {
                    self.observed.push(Observed::Reply(message, reply))
                }
                Effect::Notice(notice) => self.observed.push(Observed::Notice(notice)),
                Effect::Compute(instance, it) => self.engine.computed(instance, it.run()),
                Effect::Span(_) => unreachable!("no spans are made"),
                Effect::Unstage(_) => unreachable!("no file is written"),
                Effect::Ship(_) => unreachable!("there is one partition"),
                Effect::Catalog(catalog) => {
                    for port in catalog.send_ports() {
                        self.engine.set_worker_room(&port, usize::MAX);
                    }
                    self.seal();
                }
            }
        }
        has_more
    }

    fn attempt(&mut self, delivery: &Delivery) {
        let (port, is_backup) = (delivery.id.port().clone(), delivery.id.is_on_backup());
        let script = self.scripts.entry((port.clone(), is_backup)).or_default();
        let answer = if script.len() > 1 { script.pop_front() } else { script.front().cloned() }
            .unwrap_or_default();
        let prepared =
            delivery.outgoing(self.limits()).and_then(|it| Ok((self.address(delivery, &it)?, it)));
        let ((to, details), message) = match prepared {
            Ok(prepared) => prepared,
            Err(failure) => {
                return drop(self.engine.settle(&delivery.id, Outcome::Failed(failure)));
            }
        };
        let timeout = delivery.transport().timeout;
        let outcome = match self.outcome(delivery, &message, &to, &answer) {
            _ if answer.after > timeout => Outcome::Failed(Failure::timed_out(timeout)),
            outcome => outcome.unwrap_or_else(Outcome::Failed),
        };
        let end = self.now.saturating_add(answer.after.min(timeout)).unwrap_or(Timestamp::MAX);
        self.in_flight.insert((end, self.observed.len()), (delivery.id.clone(), outcome));
        let (key, at) = (delivery.idempotency_key(), self.now.duration_since(START));
        let attempt = Observed::Attempt {
            port,
            is_backup,
            message,
            to,
            details,
            key,
            at,
            is_delivered: false,
        };
        self.observed.push(attempt);
    }

    /// The file's name or the URL, and the transport's other options, worked out as a node would.
    fn address(&self, delivery: &Delivery, message: &Message) -> Result<(String, Map), Failure> {
        let Some(target) = delivery.transport().endpoint.target() else {
            return Ok(Default::default());
        };
        let (application, limits) = (&delivery.version.application, self.limits());
        let to = target.destination(application, message, &mut scripted_secrets(), limits);
        let details = target.details(application, message, &mut scripted_secrets(), limits);
        to.and_then(|to| Ok((to, details?))).map_err(Failure::permanent)
    }

    fn outcome(
        &self,
        delivery: &Delivery,
        message: &Message,
        to: &str,
        answer: &ScriptedAnswer,
    ) -> Result<Outcome, Failure> {
        if let Some(reason) = &answer.failure {
            return Err(Failure::new(FailureKind::Transient, reason));
        }
        if let Some(reason) = &answer.refusal {
            return Err(Failure::permanent(reason));
        }
        let application = &delivery.version.application;
        if let Some(fault) = &answer.fault {
            return Err(self
                .soap_fault(application, fault)
                .with_status(answer.status.or(Some(500))));
        }
        let body = answer.body.as_ref().map(|body| {
            let value =
                body.evaluate(&Bindings(&application.message_variables(message)), self.limits())?;
            let type_name =
                delivery.reply_types().first().filter(|_| answer.status.is_none_or(|it| it < 300));
            Ok::<_, fermata_language::Fault>(match (&value, type_name) {
                (Value::String(_), _) | (_, None) => Payload::text(&value.to_text()?),
                (_, Some(name)) => {
                    application.document(name, &value, self.limits())?.bytes().clone().into()
                }
            })
        });
        let body = body
            .transpose()
            .map_err(|it| Failure::permanent(format!("the test's answer fails: {it}")))?;
        let (mut body, limits) = (body.unwrap_or_default(), self.limits());
        let target = delivery.transport().endpoint.target();
        Ok(match answer.status.or(target.and_then(|it| it.success_status())) {
            Some(status) => {
                if let Some(target) = target {
                    target.script_response(to, (status, &answer.headers), &mut body, limits);
                }
                let secrets = Secrets::new(&|_| None);
                delivery.answered(String::new(), status, &body, None, &secrets, limits)
            }
            None => delivery.delivered(String::new(), body, limits),
        })
    }

    fn soap_fault(&self, application: &Application, fault: &Map) -> Failure {
        let text = |key| fault.get(key).and_then(|it| it.to_text().ok());
        let (code, message) =
            (text("code").unwrap_or("Server".into()), text("message").unwrap_or_default());
        let content = fault.get("detail").cloned().unwrap_or("".into());
        let detail =
            envelope::element((None, "detail"), &content, &application.namespaces, self.limits());
        match detail {
            Ok(detail) => Failure::soap_fault((&code, ""), &message, &detail),
            Err(why) => Failure::permanent(format!("the test's answer fails: {why}")),
        }
    }
}
