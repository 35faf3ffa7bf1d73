//! What is outside the cluster: publishers, the partner at each port, operators and faults.

use bytes::Bytes;
use fermata_connectors::TRANSPORTS;
use fermata_engine::{
    Delivery, DeliveryId, Idempotency, InstanceId, InstanceQuery, InstanceState, InstanceView,
    MessageQuery, MessageState, MessageView, Notice, Outcome, Paging, PortId, Publication,
    Rejection, Repair,
};
use fermata_language::{Application, MessageId, Source};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::agenda::{Agenda, Millis};
use crate::cluster::{Cluster, Leader, Output};
use crate::history::{Attempt, History, Sent, number_in};

const PUBLISHERS: usize = 4;
/// Few keys, so that instances contend for them.
const KEYS: u32 = 3;
/// For each message of a publisher, how long faults and operators go on.
const STORM_PER_MESSAGE: Millis = 600;
/// How long a publisher waits for an acknowledgement before it asks again.
const PATIENCE: Millis = 400;
/// Longer than any work goes on by itself.
const QUIET: Millis = 600_000;
/// Longer than anything is kept.
const RETENTION: Millis = 8 * 24 * 3_600_000;
const ROUNDS_MAX: usize = 100;

/// An application, and what it is sent.
pub(crate) struct Workload {
    pub(crate) text: String,
    /// A type that is named twice is sent twice as often.
    pub(crate) types: &'static [&'static str],
}

enum Event {
    Begin { publisher: usize },
    Publish { n: usize },
    Settle(Leader, DeliveryId, Box<Outcome>),
    ChangeLeader,
    Deploy,
    Operate,
    Resume(InstanceId),
    Command(u32, Command, MessageId),
}

#[derive(Clone, Copy)]
enum Command {
    Suspend,
    Resume,
    Terminate,
}

pub(crate) struct World {
    pub(crate) cluster: Cluster,
    pub(crate) history: History,
    workload: Workload,
    random: StdRng,
    agenda: Agenda<Event>,
    /// How many messages each publisher sends. A short schedule that fails is easier to read.
    length: usize,
    /// Counts the deployments, each of which has a new edition.
    edition: u32,
    /// The key and edition of the instance that last logged that it holds a key.
    awaited: (u32, u32),
    /// The chance that an attempt to deliver fails.
    failing: f64,
}

impl World {
    pub(crate) fn new(seed: u64, workload: Workload, is_traced: bool) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        Self {
            cluster: Cluster::new(random.random()),
            history: History::new(is_traced),
            workload,
            length: [2, 3, 5, 10][random.random_range(0..4)],
            failing: [0.0, 0.2, 0.5][random.random_range(0..3)],
            random,
            agenda: Agenda::new(),
            edition: 0,
            awaited: (0, 1),
        }
    }

    /// Publishes every message under faults, and then lets the cluster come to rest.
    pub(crate) fn weather_storm(&mut self) {
        let storm = self.storm();
        self.deploy();
        for publisher in 0..PUBLISHERS {
            self.within(300, Event::Begin { publisher });
        }
        for _ in 0..self.random.random_range(0..=self.length) {
            self.within(storm, Event::ChangeLeader);
        }
        for _ in 0..self.random.random_range(0..3) {
            self.within(storm / 2, Event::Deploy);
        }
        for _ in 0..self.length * [0, 1, 5][self.random.random_range(0..3)] {
            self.within(storm, Event::Operate);
        }
        self.run_for(storm);
        self.cluster.heal();
        // A change of leader may have taken the first deployment with it.
        self.deploy_if_none();
        self.run_for(QUIET);
        self.failing = 0.0;
        self.set_stopped(false);
        self.run_for(QUIET);
        assert_eq!(self.history.sent.len(), PUBLISHERS * self.length, "a publisher is stuck");
    }

    /// Resumes the suspended instances and deliveries, until there are none.
    pub(crate) fn resume_all(&mut self) {
        self.repeat("resuming", |world| {
            let (mut messages, mut instances) = (world.messages(), world.instances());
            messages.retain(|it| it.state == MessageState::Suspended);
            messages.retain(|it| it.place.starts_with("port"));
            instances.retain(|it| it.state == InstanceState::Suspended);
            messages.iter().for_each(|it| world.tell_all(Command::Resume, it.id));
            instances.iter().for_each(|it| world.resume(it.id));
            messages.len() + instances.len()
        });
    }

    /// Has every publisher send again, as one would that had got no acknowledgement.
    pub(crate) fn publish_again(&mut self) {
        (0..self.history.sent.len()).for_each(|n| self.publish(n));
        self.run_for(QUIET);
    }

    /// Terminates all work, and waits for what it leaves to expire.
    pub(crate) fn terminate_all(&mut self) {
        self.repeat("terminating", |world| {
            let (messages, instances) = (world.messages(), world.instances());
            messages.iter().for_each(|it| world.tell_all(Command::Terminate, it.id));
            instances.iter().for_each(|it| world.terminate(it, false));
            messages.len() + instances.len()
        });
        self.run_for(RETENTION);
    }

    pub(crate) fn messages(&self) -> Vec<MessageView> {
        let (query, paging) = (MessageQuery::default(), everything());
        self.cluster.engines().flat_map(|it| items(it.messages(&query, &paging))).collect()
    }

    /// The instances that have not ended.
    pub(crate) fn instances(&self) -> Vec<InstanceView> {
        let (query, paging) = (InstanceQuery::default(), everything());
        let all = self.cluster.engines().flat_map(|it| items(it.instances(&query, &paging)));
        all.filter(|it| !matches!(it.state, InstanceState::Completed | InstanceState::Terminated))
            .collect()
    }

    fn storm(&self) -> Millis {
        STORM_PER_MESSAGE * self.length as Millis
    }

    /// Repeats `round`, which returns how much it has found to do.
    fn repeat(&mut self, what: &str, round: impl Fn(&mut Self) -> usize) {
        for _ in 0..ROUNDS_MAX {
            if round(self) == 0 {
                return;
            }
            self.run_for(QUIET);
        }
        panic!("{what} never ends: {:#?} {:#?}", self.instances(), self.messages());
    }

    fn within(&mut self, span: Millis, event: Event) {
        self.agenda.add(self.cluster.now + self.random.random_range(0..span), event);
    }

    fn run_for(&mut self, span: Millis) {
        let end = self.cluster.now + span;
        loop {
            let until = self.agenda.next_at().map_or(end, |at| at.min(end));
            if let Some((leader, output)) = self.cluster.next_output(until) {
                self.observe(leader, output);
            } else if let Some((_, event)) = self.agenda.pop(end) {
                self.handle(event);
            } else {
                return;
            }
        }
    }

    fn observe(&mut self, leader: Leader, output: Output) {
        let now = self.cluster.now;
        match output {
            Output::Notice(notice) => {
                if let Notice::Logged { text, .. } = &notice
                    && let ["holds", "case", key, edition] = text.split(' ').collect::<Vec<_>>()[..]
                {
                    self.awaited = (key.parse().unwrap(), edition.parse().unwrap());
                }
                if let Notice::InstanceSuspended { instance, .. } = notice
                    && now < self.storm()
                    && self.random.random()
                {
                    self.within(300, Event::Resume(instance));
                }
                self.history.notice(now, leader, notice);
            }
            Output::Deliver(delivery) => self.attempt(leader, &delivery),
            Output::Reply(message, reply) => self.history.reply(leader, message, reply),
            Output::Acknowledged(n, published) => {
                let publisher = self.history.sent[n].publisher;
                if self.history.acknowledge(now, n, published) {
                    let pause = [1, 100, 700][self.random.random_range(0..3)];
                    self.within(pause, Event::Begin { publisher });
                }
            }
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Begin { publisher } => self.begin(publisher),
            Event::Publish { n } if self.history.sent[n].acknowledged.is_none() => {
                self.publish(n);
                self.agenda.add(self.cluster.now + PATIENCE, Event::Publish { n });
            }
            Event::Settle(leader, id, outcome) if self.cluster.is_leading(leader) => {
                self.cluster.engine(leader.partition).settle(&id, *outcome).unwrap();
            }
            Event::Publish { .. } | Event::Settle(..) => {}
            Event::ChangeLeader => {
                let partition = self.random.random_range(0..self.cluster.partitions());
                self.history.trace(self.cluster.now, format_args!("p{partition} changes leader"));
                self.cluster.change_leader(partition);
            }
            Event::Deploy => self.deploy(),
            Event::Operate => self.operate(),
            Event::Resume(instance) => self.resume(instance),
            Event::Command(partition, command, id) => {
                let engine = self.cluster.engine(partition);
                match command {
                    Command::Suspend => tolerate(engine.suspend_message(id)),
                    Command::Resume => tolerate(engine.resume_message(id, None, None)),
                    Command::Terminate => tolerate(engine.terminate_message(id, None)),
                }
            }
        }
    }

    fn begin(&mut self, publisher: usize) {
        let sent = &mut self.history.sent;
        if sent.iter().filter(|it| it.publisher == publisher).count() == self.length {
            return;
        }
        let type_name = *self.workload.types.choose(&mut self.random).unwrap();
        let (key, edition) = match self.random.random_bool(0.4) {
            true => self.awaited,
            false => (self.random.random_range(0..KEYS), self.edition),
        };
        let (n, began_at) = (sent.len(), self.cluster.now);
        let port = PortId::new("app", if type_name == "Question" { "desk" } else { "in" });
        let partition = Idempotency::partition(&port, &n.to_be_bytes(), self.cluster.partitions());
        let (acknowledged, recalled) = (None, None);
        sent.push(Sent {
            publisher,
            type_name,
            key,
            edition,
            port,
            partition,
            began_at,
            acknowledged,
            recalled,
        });
        self.handle(Event::Publish { n });
    }

    fn publish(&mut self, n: usize) {
        let Sent { type_name, key, edition, port, partition, .. } = &self.history.sent[n];
        let body = format!(r#"{{"t":"{type_name}","k":{key},"n":{n},"edition":{edition}}}"#);
        let idempotency = Some(Idempotency::new(port, &n.to_be_bytes(), body.as_bytes()));
        // The node that takes the call need not be the one that leads its partition.
        let reader = self.random.random_range(0..self.cluster.partitions());
        let catalog = self.cluster.engines().nth(reader as usize).unwrap().catalog().clone();
        let Ok((application, definition)) = catalog.receive_port(port) else { return };
        let limits = &self.cluster.limits.language;
        let admitted = application.admit(definition, body.into(), None, limits).unwrap();
        let publication =
            Publication { port: port.clone(), received: admitted.into(), idempotency, trace: None };
        self.cluster.publish(*partition, n, publication);
    }

    /// The partner answers with what it is sent.
    fn attempt(&mut self, leader: Leader, delivery: &Delivery) {
        let limits = &self.cluster.limits.language;
        let message = delivery.outgoing(limits).unwrap();
        let body: Bytes = message.body().document().unwrap().bytes().clone();
        let port = delivery.id.port().port.to_string();
        self.history.attempts.push(Attempt {
            message: message.id(),
            idempotency_key: delivery.idempotency_key(),
            place: delivery.sequence.map(|sequence| ((port, number_in(&body, "k")), sequence)),
        });
        let outcome = match self.random.random_bool(self.failing) {
            true => {
                let status = [400, 503, 503, 504][self.random.random_range(0..4)];
                Outcome::Failed(delivery.refused(status, ""))
            }
            false => delivery.delivered(String::new(), body.into(), limits),
        };
        let took = [5, 100, 700][self.random.random_range(0..3)];
        self.within(took, Event::Settle(leader, delivery.id.clone(), outcome.into()));
    }

    fn deploy_if_none(&mut self) {
        let catalog = self.cluster.engine(0).catalog();
        if catalog.newest("app").is_err() && catalog.upcoming("app").is_none() {
            self.deploy();
        }
    }

    fn deploy(&mut self) {
        self.edition += 1;
        let edition = format!("edition: {}", self.edition);
        let text = format!("{}\n# {edition}", self.workload.text.replace("edition: 1", &edition));
        let files = [("app.yaml".into(), text.into())].into();
        let source = Source { files, ..Source::default() };
        let (application, _) =
            Application::compile(&source, TRANSPORTS, &self.cluster.limits.language)
                .unwrap_or_else(|errors| panic!("{errors}"));
        self.cluster.engines().for_each(|it| {
            it.check_change("app", Some(&application), &[it.pending_work("app")]).unwrap()
        });
        self.history.trace(self.cluster.now, format_args!("deploying {edition}"));
        // A deployment is refused while the previous one is being rolled out.
        tolerate(self.cluster.engine(0).deploy(source, application));
    }

    fn operate(&mut self) {
        match self.random.random_range(0..10) {
            0 => {
                let is_stopped = self.random.random();
                self.set_stopped(is_stopped);
            }
            1..4 => self.operate_on_instance(),
            _ => {
                let messages = self.messages();
                let Some(message) = messages.choose(&mut self.random) else { return };
                let command = match (self.random.random_range(0..4), message.state) {
                    (0, _) => Command::Terminate,
                    (_, MessageState::Suspended) => Command::Resume,
                    _ => Command::Suspend,
                };
                self.tell_all(command, message.id);
            }
        }
    }

    fn operate_on_instance(&mut self) {
        let mut instances = self.instances();
        // An instance that has yet to run would drop its first message without logging it.
        instances.retain(|it| it.state != InstanceState::Running);
        let Some(instance) = instances.choose(&mut self.random) else { return };
        match (self.random.random_range(0..6), instance.state) {
            (choice @ 0..2, _) => self.terminate(instance, choice == 0),
            (_, InstanceState::Suspended) => self.resume(instance.id),
            _ => {
                let home = instance.id.partition(self.cluster.partitions());
                self.cluster.engine(home).suspend_instance(instance.id).unwrap();
            }
        }
    }

    fn resume(&mut self, instance: InstanceId) {
        let home = instance.partition(self.cluster.partitions());
        tolerate(self.cluster.engine(home).resume_instance(instance, &Repair::default()));
    }

    fn terminate(&mut self, instance: &InstanceView, compensate: bool) {
        let home = instance.id.partition(self.cluster.partitions());
        tolerate(self.cluster.engine(home).terminate_instance(instance.id, compensate));
    }

    /// The partitions get the command at different times.
    fn tell_all(&mut self, command: Command, message: MessageId) {
        for partition in 0..self.cluster.partitions() {
            self.within(60, Event::Command(partition, command, message));
        }
    }

    fn set_stopped(&mut self, is_stopped: bool) {
        let port = PortId::new("app", "ordered");
        tolerate(self.cluster.engine(0).set_port_stopped(&port, is_stopped));
    }
}

fn everything() -> Paging {
    Paging { from: Vec::new(), size: usize::MAX, is_newest_first: false }
}

fn items<T>(page: Result<fermata_engine::Page<T>, Rejection>) -> impl Iterator<Item = T> + use<T> {
    let page = page.unwrap();
    assert!(page.next.is_none(), "there is too much work for one page");
    page.items.into_iter().map(|(_, item)| item)
}

/// Accepts a rejection, since the work may have moved on since the operator looked.
fn tolerate<T>(result: Result<T, Rejection>) {
    match result {
        Ok(_) | Err(Rejection::NotFound(_) | Rejection::Conflict(_)) => {}
        Err(rejection) => panic!("an operator is refused: {rejection}"),
    }
}
