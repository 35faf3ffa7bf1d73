//! Checks what came out against what was acknowledged, once the cluster is idle.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;

use cluster_tests::{Request, Site};
use fermata_client::v1::Counts;
use serde_json::Value;

use crate::workload::{Kind, Stream, Workload};

#[derive(Default)]
pub(crate) struct Verdict {
    pub(crate) broken: Vec<String>,
    /// Deliveries that were repeated under the same idempotency key, which is allowed.
    pub(crate) repeats: usize,
}

struct Delivery {
    body: Value,
    sequence: Option<u64>,
}

impl Verdict {
    pub(crate) fn check_history(&mut self, workload: &Workload, requests: &[Request]) {
        let deliveries = self.without_repeats(requests);
        for stream in &workload.streams {
            let Stream { name, kind, .. } = &**stream;
            self.broken.extend(stream.error.lock().iter().map(|it| format!("{name} stopped {it}")));
            let own = Vec::from_iter(deliveries.iter().filter(|it| it.body["stream"] == **name));
            let bodies = Vec::from_iter(own.iter().map(|it| &it.body));
            self.each_once(stream, "the partner", &bodies);
            if *kind != Kind::Alarms {
                self.in_order(name, "number", &numbers(&bodies));
            }
            if matches!(kind, Kind::Convoy | Kind::FileConvoy | Kind::Entries) {
                let sequence = own.iter().map(|it| it.sequence.expect("the port is ordered"));
                self.in_order(name, "Fermata-Sequence", &Vec::from_iter(sequence));
            }
            match kind {
                Kind::Convoy | Kind::FileConvoy => {
                    let filed = workload.filed.iter().filter(|it| it["stream"] == **name);
                    self.each_once(stream, "the outbox", &Vec::from_iter(filed));
                }
                Kind::Questions => {
                    let replies = stream.replies.lock();
                    let wrong = (0..replies.len()).find(|at| {
                        replies[*at]["numbers"][0] != *at || bodies.get(*at) != Some(&&replies[*at])
                    });
                    let tell = |at| format!("{name}: question {at} got {}", replies[at]);
                    self.broken.extend(wrong.map(tell));
                }
                Kind::Alarms => {
                    let early = bodies.iter().find(|it| it["early"] != false);
                    self.broken.extend(early.map(|it| format!("a timer fired early: {it}")));
                }
                Kind::Entries => {}
            }
        }
    }

    pub(crate) fn check_nothing_is_left(&mut self, counts: &Counts) {
        let left = [
            (counts.instances_running + counts.instances_waiting, "instances are live"),
            (counts.instances_suspended, "instances are suspended"),
            (counts.instances_terminated, "instances were terminated"),
            (counts.messages_held + counts.messages_queued, "messages still wait"),
            (counts.messages_suspended, "messages are suspended"),
        ];
        let left = left.into_iter().filter(|(count, _)| *count > 0);
        self.broken.extend(left.map(|(count, what)| format!("{count} {what}")));
    }

    pub(crate) fn check_logs(&mut self, sites: &[Site]) {
        for (index, log) in sites.iter().map(Site::log).enumerate() {
            let line = log.lines().find(|line| line.contains("internal error"));
            self.broken.extend(line.map(|line| format!("n{index} logged {line}")));
        }
    }

    /// The first request under each idempotency key, in order of arrival.
    fn without_repeats(&mut self, requests: &[Request]) -> Vec<Delivery> {
        let sequence =
            |it: &Request| it.headers.get("fermata-sequence")?.to_str().ok()?.parse().ok();
        let (mut firsts, mut deliveries) = (HashMap::<_, &Request>::new(), Vec::new());
        for request in requests {
            let key = request.header("idempotency-key");
            if let Some(first) = firsts.get(key) {
                self.repeats += 1;
                let [first, again] = [first, request].map(|it| (&it.body, sequence(it)));
                if first != again {
                    self.broken.push(format!("{key} was used for {first:?} and for {again:?}"));
                }
            } else {
                firsts.insert(key, request);
                let body = serde_json::from_str(&request.body).unwrap();
                deliveries.push(Delivery { body, sequence: sequence(request) });
            }
        }
        deliveries
    }

    fn each_once(&mut self, stream: &Stream, place: &str, bodies: &[&Value]) {
        let acknowledged = 0..stream.acknowledged.load(Relaxed);
        let mut times = BTreeMap::from_iter(acknowledged.map(|number| (number, 0)));
        numbers(bodies).into_iter().for_each(|number| *times.entry(number).or_default() += 1);
        for (what, range) in [("lost", 0..1), ("doubled", 2..u32::MAX)] {
            let found = Vec::from_iter(times.keys().filter(|it| range.contains(&times[it])));
            if let Some(first) = found.first() {
                let (name, count) = (&stream.name, found.len());
                self.broken
                    .push(format!("{name}: {count} {what} at {place}, the first is {first}"));
            }
        }
    }

    fn in_order(&mut self, name: &str, what: &str, values: &[u64]) {
        if let Some([before, after]) = values.windows(2).find(|pair| pair[0] >= pair[1]) {
            self.broken.push(format!("{name}: {what} {after} came after {before}"));
        }
    }
}

fn numbers(bodies: &[&Value]) -> Vec<u64> {
    let lists = bodies.iter().flat_map(|body| body["numbers"].as_array().unwrap());
    lists.map(|number| number.as_u64().unwrap()).collect()
}
