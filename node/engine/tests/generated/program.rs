//! Makes up an application from a seed.
//!
//! Each message from outside has one subscriber, which logs its `n` when it takes it.

use rand::Rng;
use rand::rngs::StdRng;

const HEAD: &str = r#"
application: app
messages:
  A: { format: json, when: "body.t == 'A'", promote: { K: body.k } }
  B: { format: json, when: "body.t == 'B'", promote: { K: body.k } }
  C: { format: json, when: "body.t == 'C'", promote: { K: body.k } }
  Out: { format: json, when: "false" }
  Answer: { format: json }
ports:
  in: { receive: api, type: [A, B, C] }
  out: { send: discard }
  ordered: { send: http, url: "http://127.0.0.1:9/", ordered: { by: message.body.k }, retry: { count: 1 } }
  partner: { send: http, url: "http://127.0.0.1:9/", reply: Answer, retry: { count: 1 } }
orchestrations:
"#;

#[derive(Clone, Copy, Default)]
struct Place {
    depth: u32,
    is_atomic: bool,
    is_handler: bool,
    is_callee: bool,
}

struct Writer<'a> {
    random: &'a mut StdRng,
    names: u32,
}

pub(crate) fn application(random: &mut StdRng) -> String {
    let mut writer = Writer { random, names: 0 };
    let main = writer.steps(Place::default());
    let callee = writer.steps(Place { depth: 2, is_callee: true, ..Place::default() });
    let variables = "variables: { count: 0, list: [] }";
    format!(
        r#"{HEAD}
  main:
    {variables}
    correlations: {{ key: {{ by: [K], hold: 20s }}, other: {{ by: [K], hold: 20s }} }}
    steps:
      - {{ receive: A, initialize: key, as: m }}
      - log: took ${{m.body.n}}
      - {{ scope: long_running, steps: {main} }}
  callee:
    parameters: [m]
    {variables}
    steps: {callee}
"#
    )
}

impl Writer<'_> {
    fn steps(&mut self, place: Place) -> String {
        let inner = Place { depth: place.depth + 1, ..place };
        let count = self.random.random_range(1..=4);
        format!("[{}]", (0..count).map(|_| self.step(inner)).collect::<Vec<_>>().join(", "))
    }

    fn seconds(&mut self) -> String {
        format!("{}s", self.random.random_range(1..8))
    }

    fn step(&mut self, place: Place) -> String {
        self.names += 1;
        let name = self.names;
        let make = format!(
            "{{ construct: Out, as: v{name}, body: {{ k: '${{m.body.k}}', from: '${{m.body.n}}', \
             step: {name}, count: '${{count}}' }} }}"
        );
        let took = format!("{{ log: 'took ${{v{name}.body.n}}' }}");
        let (waits, correlates) = (!place.is_atomic, !place.is_atomic && !place.is_callee);
        match self.random.random_range(0..if place.depth > 3 { 12 } else { 20 }) {
            // The list outgrows what an instance keeps in its own row.
            0 => {
                "{ set: { count: '${count + 1}', list: \"${list + ['x'.padLeft(900)]}\" } }".into()
            }
            1 => format!("{make}, {{ send: v{name}, port: out }}"),
            2 => format!("{make}, {{ send: v{name}, port: ordered }}"),
            3 if waits => format!("{make}, {{ request: v{name}, port: partner, as: r{name} }}"),
            4 if waits => format!("{make}, {{ send: v{name}, port: ordered, await: delivery }}"),
            5 if waits => format!("{{ delay: {} }}", self.seconds()),
            6 if correlates => {
                let timeout = self.seconds();
                format!(
                    "{{ receive: [A, B], follow: key, as: v{name}, timeout: {timeout} }}, {took}"
                )
            }
            7 if correlates => format!(
                "{{ initialize: other, with: {{ K: '${{(m.body.k + count) % 3}}' }} }}, \
                 {{ receive: C, follow: other, as: v{name}, timeout: 5s }}, {took}"
            ),
            8 => {
                let fault = ["Broken", "RetryTransaction"][self.random.random_range(0..2)];
                format!("{{ if: '(count + m.body.n) % 3 == 0', then: [{{ throw: {fault} }}] }}")
            }
            9 if place.is_handler && waits => "{ compensate: all }".into(),
            10 if correlates => "{ call: callee, with: { m: '${m}' } }".into(),
            11 if !place.is_callee => "{ start: callee, with: { m: '${m}' } }".into(),
            12 => {
                let (first, second) = (self.steps(place), self.steps(place));
                format!("{{ parallel: [{{ steps: {first} }}, {{ steps: {second} }}] }}")
            }
            13 => {
                let (concurrency, steps) = (self.random.random_range(1..3), self.steps(place));
                format!("{{ for_each: '[1, 2]', concurrency: {concurrency}, steps: {steps} }}")
            }
            14 if correlates => {
                let (delay, steps) = (self.seconds(), self.steps(place));
                format!(
                    "{{ listen: [{{ receive: B, follow: key, as: v{name}, steps: [{took}] }}, \
                     {{ delay: {delay}, steps: {steps} }}] }}"
                )
            }
            15.. if waits => self.scope(place),
            _ => format!("{{ log: 'step {name}: ${{count}} ${{size(list)}}' }}"),
        }
    }

    fn scope(&mut self, place: Place) -> String {
        let kind = ["none", "atomic", "long_running"][self.random.random_range(0..3)];
        let steps = self.steps(Place { is_atomic: kind == "atomic", is_handler: false, ..place });
        let handler = Place { is_handler: true, depth: place.depth + 1, ..place };
        let mut text = format!("{{ scope: {kind}, steps: {steps}");
        if self.random.random_bool(0.6) {
            text += &format!(", catch: [{{ steps: {} }}]", self.steps(handler));
        }
        if kind != "none" && self.random.random_bool(0.6) {
            text += &format!(", compensation: {}", self.steps(handler));
        }
        if kind != "atomic" && self.random.random_bool(0.3) {
            text += &format!(", timeout: {}", self.seconds());
        }
        if self.random.random_bool(0.3) {
            text += ", retry: { count: 1 }";
        }
        text + " }"
    }
}
