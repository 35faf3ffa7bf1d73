//! The translation of one orchestration.

use std::collections::HashMap;

use super::Services;
use super::constructs::Construct;
use super::model::{Declared, Shape};
use super::requests::Request;
use super::symbols::{Symbol, Symbols};
use crate::artifact::{Artifact, Difference, Kind};
use crate::draft::Draft;
use crate::gap::{Gap, Outcome};
use crate::names::{Names, mentions};
use crate::policy::Policy;
use crate::port::Ports;
use crate::yaml::{Mapping, Written, Yaml};

/// What the checker says of a step that follows a `terminate`.
const UNREACHABLE: &str = "this step is unreachable";

pub(super) struct Translator<'t, 'c, 'a> {
    pub(super) service: &'t Declared,
    pub(super) name: &'t str,
    pub(super) services: &'t mut Services<'c>,
    pub(super) ports: &'t mut Ports,
    pub(super) policies: &'t [Policy],
    pub(super) draft: &'t mut Draft<'a>,
    artifact: usize,
    pub(super) symbols: Symbols,
    pub(super) correlations: Mapping,
    /// The steps of the shape in hand, each with its comment.
    pub(super) steps: Vec<(Mapping, String)>,
    /// A message to which the next statements may add edits.
    pub(super) pending: Option<Construct>,
    pub(super) line: usize,
    /// The activating receive, once it has been moved out of its scopes.
    pub(super) hoisted: Option<String>,
    /// The names of scopes, by those of their transactions.
    pub(super) transactions: HashMap<String, String>,
    pub(super) scope_names: Names,
    /// The transactions and the caught faults that the shape in hand is in, innermost last.
    pub(super) enclosing: Vec<String>,
    pub(super) caught: Vec<String>,
    /// The handlers of each scope that it is in, innermost last.
    pub(super) guards: Vec<Vec<Shape>>,
    /// The requests that are made where their responses are received, by the ids of those receives.
    pub(super) deferred: HashMap<String, Request>,
    /// How many steps so far wait, and how many let a message out.
    pub(super) waits: usize,
    pub(super) sends: usize,
    /// The number of sends at the time of the latest wait.
    pub(super) sends_at_wait: usize,
}

pub(super) fn translate(
    service: &Declared,
    name: &str,
    services: &mut Services,
    ports: &mut Ports,
    policies: &[Policy],
    draft: &mut Draft,
) {
    let artifact = draft.record(Kind::Orchestration, &service.path, name);
    if draft.solution.is_unlisted(&service.path) {
        draft.artifacts[artifact]
            .remark("Its project does not list it. Remove it if BizTalk does not run it.");
    }
    let heading = format!("{}, from {}.", service.full_name, draft.artifacts[artifact].source);
    let (symbols, correlations, steps, transactions, scope_names, enclosing, caught) =
        Default::default();
    let mut translator = Translator {
        service,
        name,
        services,
        ports,
        policies,
        draft,
        artifact,
        symbols,
        correlations,
        steps,
        transactions,
        scope_names,
        enclosing,
        caught,
        guards: Vec::new(),
        deferred: HashMap::new(),
        pending: None,
        line: service.shape.line(),
        hoisted: None,
        waits: 0,
        sends: 0,
        sends_at_wait: 0,
    };
    let definition = translator.definition();
    draft.orchestrations.push((name.into(), heading, definition));
}

impl Translator<'_, '_, '_> {
    fn definition(&mut self) -> Yaml {
        let (shape, parameters) = (&self.service.shape, self.service.parameters());
        let names = Vec::from_iter(parameters.iter().map(|it| (self.declare(it), it)));
        let inputs = names
            .iter()
            .filter(|it| it.1.get("ParamDirection") != "Out")
            .flat_map(|it| it.0.clone());
        let (inputs, outputs) = (Vec::from_iter(inputs), super::calls::outputs(&names));
        let body = shape.child("ServiceBody").map(|it| it.statements()).unwrap_or_default();
        let activates = shape.descendants().iter().any(|it| it.is("Activate"));
        let called = Mapping::of("parameters", Yaml::Scalar(format!("[{}]", inputs.join(", "))));
        let tag = format!("orchestration {}", self.name);
        if let Err(gap) = self.draft.accepted(&tag) {
            return called.with("steps", vec![self.stop(&gap, "")]).into();
        }

        let declared = self.declare_all(shape);
        let mut steps = self.activation(&body);
        let start = steps.len();
        steps.extend(self.initial_steps(&declared));
        steps.extend(self.whole(&body, start == 0 && activates));
        if let Some(result) = outputs {
            steps.push(Yaml::from(Mapping::of("return", result)).tagged(self.tag("return")));
            if self.draft.accepted(&self.tag("return")).is_err() {
                steps.pop();
            }
        }
        if steps.is_empty() {
            steps.push(Mapping::of("return", Yaml::null()).into());
        }
        self.findings().differs(Difference::Uncaught);
        let own = [
            declared,
            parameters.into_iter().filter(|it| it.get("ParamDirection") == "Out").collect(),
        ]
        .concat();
        let variables = self.first_values(&own, &steps);
        let head = if activates { Mapping::default() } else { called };
        let definition = head
            .with_any("variables", variables)
            .with_any("correlations", self.correlations.clone());
        Yaml::from(definition.with("steps", steps)).tagged(tag)
    }

    /// Those of the declared variables that the steps use. A message needs none, unless the step that
    /// would make it is left to do.
    pub(super) fn first_values(&mut self, declared: &[Shape], steps: &[Yaml]) -> Mapping {
        let text = Written::of("", &Mapping::of("steps", steps.to_vec())).text();
        let code = String::from_iter(
            text.lines().filter(|it| !it.trim_start().starts_with('#')).flat_map(|it| [it, "\n"]),
        );
        let mut values = Mapping::default();
        for shape in declared {
            match self.symbols.get(shape.name()) {
                Some(Symbol::Variable(variable)) => {
                    values.set(&variable.name, variable.first.yaml())
                }
                Some(Symbol::Message(message)) if text.contains("not imported") => {
                    message.parts.iter().for_each(|it| values.set(&it.variable, Yaml::null()));
                }
                _ => {}
            }
        }
        values.0.retain(|it| mentions(&code, &it.0));
        values
    }

    pub(super) fn findings(&mut self) -> &mut Artifact {
        &mut self.draft.artifacts[self.artifact]
    }

    pub(super) fn tag(&self, id: &str) -> String {
        format!("step {} {id}", self.name)
    }

    pub(super) fn push(&mut self, step: Mapping) {
        self.finish_construct();
        let sets = |it: &Mapping| match &it.0[..] {
            [(verb, Yaml::Map(values))] if verb == "set" => Some(values.clone()),
            _ => None,
        };
        match (self.steps.last().and_then(|it| sets(&it.0)), sets(&step)) {
            (Some(earlier), Some(later))
                if later.0.iter().all(|it| earlier.get(&it.0).is_none()) =>
            {
                self.steps.last_mut().expect("it has one").0.set("set", earlier.and(later));
            }
            _ => self.steps.push((step, String::new())),
        }
    }

    pub(super) fn set(&mut self, name: &str, value: impl Into<Yaml>) {
        self.push(Mapping::of("set", Mapping::of(name, value)));
    }

    /// Counts a step that an atomic scope cannot have.
    pub(super) fn wait(&mut self, step: Mapping) {
        (self.waits, self.sends_at_wait) = (self.waits + 1, self.sends);
        self.push(step);
    }

    /// Has the instance suspend here.
    pub(super) fn leave(&mut self, gap: &Gap, original: &str) {
        let line = self.line;
        self.findings().leave(gap, line);
        self.wait(Mapping::of("suspend", Yaml::literal(&gap.reason())));
        self.steps.last_mut().expect("it has one").1 = gap.to_do(original);
    }

    pub(super) fn stop(&mut self, gap: &Gap, original: &str) -> Yaml {
        self.nested(|it| it.leave(gap, original)).remove(0)
    }

    /// The steps that `act` adds, apart from those of the shape in hand.
    pub(super) fn nested(&mut self, act: impl FnOnce(&mut Self)) -> Vec<Yaml> {
        self.named("", act)
    }

    fn named(&mut self, name: &str, act: impl FnOnce(&mut Self)) -> Vec<Yaml> {
        self.finish_construct();
        let outer = std::mem::take(&mut self.steps);
        act(self);
        self.finish_construct();
        let finish = |(mut step, comment): (Mapping, String)| {
            if !name.is_empty() && step.get("name").is_none() {
                step.0.insert(0, ("name".into(), Yaml::literal(name)));
            }
            Yaml::from(step).commented(comment)
        };
        std::mem::replace(&mut self.steps, outer).into_iter().map(finish).collect()
    }

    /// The steps of one shape, which `act` adds. If it fails, there is a `suspend` in their place.
    pub(super) fn steps_of(
        &mut self,
        shape: &Shape,
        act: impl FnOnce(&mut Self) -> Outcome<()>,
    ) -> Vec<Yaml> {
        let (tag, line) = (self.tag(&format!("{} {}", shape.id(), shape.line())), self.line);
        let accepted = self.draft.accepted(&tag);
        if accepted.as_ref().is_err_and(|it| it.detail.contains(UNREACHABLE)) {
            return Vec::new();
        }
        self.line = shape.line();
        let is_refused = accepted.is_err();
        let steps = self.named(shape.name(), |it| {
            if let Err(gap) = accepted.and_then(|()| act(it)) {
                (it.pending, it.line) = (None, shape.line());
                it.steps.clear();
                it.leave(&gap, &original(shape));
            }
        });
        self.line = line;
        steps.into_iter().map(|it| if is_refused { it } else { it.tagged(&tag) }).collect()
    }
}

/// What a shape says, for whoever is to write it anew.
fn original(shape: &Shape) -> String {
    let told = [
        "Expression",
        "PortName",
        "ServiceLinkName",
        "MessageName",
        "Invokee",
        "PolicyName",
        "ClassName",
        "Timeout",
        "ErrorMessage",
    ];
    let each = |it: &Shape| {
        let values = told.iter().map(|name| it.get(name)).filter(|it| !it.is_empty());
        let values = Vec::from_iter(values).join(" ");
        (!values.is_empty()).then(|| format!("{} {}: {values}\n", it.kind(), it.name()))
    };
    [vec![shape.clone()], shape.descendants()].concat().iter().filter_map(each).collect()
}
