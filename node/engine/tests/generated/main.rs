//! Generated applications under generated schedules.
//!
//! `SEED=n` runs one and prints its application, and `SEEDS=n` runs more than usual.

mod body_reads;
mod ingest;
mod program;

use std::collections::BTreeMap;

use fermata_connectors::TRANSPORTS;
use fermata_engine::test_runner::{Harness, Observed};
use fermata_engine::{InstanceState, Limits, Notice, PortId, Publication, Repair, Store};
use fermata_language::{Application, MessageId, ScriptedAnswer, Source, Template, Value};
use jiff::SignedDuration;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const SEEDS: u64 = 60;
const MOVES: u32 = 40;

struct Run {
    harness: Harness,
    random: StdRng,
    /// The messages that were published, by their `n`.
    published: BTreeMap<u32, MessageId>,
}

#[test]
fn what_is_in_memory_never_matters_and_every_message_is_accounted_for() {
    let [only, count] = ["SEED", "SEEDS"].map(|it| std::env::var(it).ok()?.parse::<u64>().ok());
    for seed in only.map_or(0..count.unwrap_or(SEEDS), |seed| seed..seed + 1) {
        println!("SEED={seed}");
        let text = program::application(&mut StdRng::seed_from_u64(seed));
        only.inspect(|_| println!("{text}"));
        let [steady, forgetful] = [false, true].map(|forgets| Run::play(seed, &text, forgets));
        assert_eq!(steady.outcome(), forgetful.outcome());
        forgetful.account_for_messages();
        forgetful.leave_nothing_behind();
    }
}

impl Run {
    fn play(seed: u64, text: &str, forgets: bool) -> Self {
        // Short turns put a commit between any two steps.
        let limits = Limits { steps_per_turn: 1 + seed % 3 * 4, ..Limits::default() };
        let files = [("app.yaml".into(), text.to_owned().into())].into();
        let source = Source { files, ..Source::default() };
        let (application, _) = Application::compile(&source, TRANSPORTS, &limits.language)
            .unwrap_or_else(|it| panic!("{it}"));
        let mut harness = Harness::new(TRANSPORTS, limits);
        harness.drops_caches = forgets;
        harness.engine.deploy(source, application).unwrap();
        let random = StdRng::seed_from_u64(seed);
        let mut run = Self { harness, random, published: BTreeMap::new() };
        run.script("partner");
        run.script("ordered");
        for n in 0..MOVES {
            run.make_move(n);
            let pause = SignedDuration::from_millis(run.random.random_range(0..4) * 700);
            run.harness.advance(pause).unwrap();
            // A restart would repeat an attempt in flight, and so change the outcome.
            let is_busy = |port| {
                run.harness.engine.send_port_activity(&PortId::new("app", port)).in_flight > 0
            };
            if forgets && !is_busy("partner") && !is_busy("ordered") {
                run.harness.restart();
            }
        }
        run.harness.advance(SignedDuration::from_hours(1)).unwrap();
        run
    }

    fn script(&mut self, port: &str) {
        let answers = (0..50).map(|_| ScriptedAnswer {
            status: Some([200, 200, 200, 200, 400, 503][self.random.random_range(0..6)]),
            body: Some(Template::Constant(Value::from("{}"))),
            after: SignedDuration::from_secs(self.random.random_range(0..3)),
            ..ScriptedAnswer::default()
        });
        self.harness.script(PortId::new("app", port), false, answers.collect());
    }

    fn make_move(&mut self, n: u32) {
        let mut live = self.harness.instances();
        live.retain(|it| matches!(it.state, InstanceState::Waiting | InstanceState::Suspended));
        let chosen = live.get(self.random.random_range(0..live.len().max(1)));
        let engine = &mut self.harness.engine;
        match (self.random.random_range(0..10), chosen) {
            (0..3, Some(it)) if it.state == InstanceState::Suspended => {
                drop(engine.resume_instance(it.id, &Repair::default()).unwrap());
            }
            (0, Some(it)) => engine.suspend_instance(it.id).unwrap(),
            // This is refused if the instance is already compensating.
            (3, Some(it)) => drop(engine.terminate_instance(it.id, self.random.random())),
            _ => self.publish(n),
        }
    }

    fn publish(&mut self, n: u32) {
        let kind = ["A", "A", "B", "C"][self.random.random_range(0..4)];
        let body = format!(r#"{{"t":"{kind}","k":{},"n":{n}}}"#, self.random.random_range(0..3));
        let (port, catalog) = (PortId::new("app", "in"), self.harness.engine.catalog().clone());
        let (application, definition) = catalog.receive_port(&port).unwrap();
        let admitted = application.admit(definition, body.into(), None, self.harness.limits());
        let publication = Publication {
            port,
            received: admitted.unwrap().into(),
            idempotency: None,
            trace: None,
        };
        self.published.insert(n, self.harness.engine.publish(publication).unwrap().id);
    }

    /// All that can be seen from outside, but for ids, which have a random part.
    fn outcome(&self) -> Vec<String> {
        let seen = self.harness.observed.iter().filter_map(|seen| match seen {
            Observed::Attempt { port, message, at, is_delivered, .. } => {
                let body = message.body().content().unwrap().preview(200);
                Some(format!("{port} {body} {at} {is_delivered}"))
            }
            Observed::Notice(Notice::Logged { text, .. }) => Some(text.clone()),
            _ => None,
        });
        let instances = self.harness.instances().into_iter().map(|it| {
            assert!(!it.reason.contains("InternalError"), "{}", it.reason);
            format!("{:?} {} {} {}", it.state, it.reason, it.persistence_points, it.updated_at)
        });
        let messages =
            self.harness.messages().into_iter().map(|it| format!("{:?} {}", it.state, it.place));
        seen.chain(instances).chain(messages).collect()
    }

    fn account_for_messages(&self) {
        let mut fates = BTreeMap::<MessageId, u32>::new();
        let consumed = self.harness.observed.iter().filter_map(|seen| match seen {
            Observed::Notice(Notice::Consumed { message, .. }) => Some(*message),
            _ => None,
        });
        for id in consumed.chain(self.harness.messages().iter().map(|it| it.id)) {
            *fates.entry(id).or_default() += 1;
        }
        for (n, id) in &self.published {
            assert_eq!(fates.get(id), Some(&1), "message {n}");
        }
    }

    /// Once all work has been terminated and has expired, only the application's rows and the
    /// partition's own are left.
    fn leave_nothing_behind(mut self) {
        loop {
            let messages = self.harness.messages();
            for message in &messages {
                self.harness.engine.terminate_message(message.id, None).ok();
            }
            let instances = self.harness.instances().into_iter();
            let ended = instances.map(|it| self.harness.engine.terminate_instance(it.id, false));
            if ended.flatten().count() == 0 && messages.is_empty() {
                break;
            }
        }
        self.harness.advance(SignedDuration::from_hours(8 * 24)).unwrap();
        let rows = self.harness.store().scan(&[0], &[u8::MAX], usize::MAX);
        assert_eq!(rows.iter().map(|(key, _)| key[0]).collect::<Vec<_>>(), [1, 2, 3, 4, 45, 50]);
    }
}
