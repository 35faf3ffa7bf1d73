//! Makes a message from a body that an operator gives, as the step that was to make it would have.

use bytes::Bytes;
use fermata_language::{
    Action, Application, Awaits, Bindings, Body, Construct, Document, Draft, Name, Receive, Scope,
    SendStep, Step, Template, Value,
};

use crate::model::time;
use crate::state::State;
use crate::{Input, PortId};

/// A step that gives a variable a message.
pub(super) struct Producer<'a> {
    pub(super) step: &'a Step,
    /// What that step calls it.
    variable: Name,
    /// The step is in an orchestration that has not been called, so its variables have no values.
    is_in_callee: bool,
}

/// The steps that give `name` a message when `step` runs.
pub(super) fn producers<'a>(
    application: &'a Application,
    step: &'a Step,
    name: &str,
) -> Vec<Producer<'a>> {
    match &step.action {
        Action::Call(call)
            if call.variable.as_deref() == Some(name) && call.application.is_none() =>
        {
            let steps = &application.orchestrations[&call.orchestration].steps;
            let mut producers = Vec::new();
            for step in steps {
                let Action::Return(value) = &step.action else { continue };
                let Template::Expression(value) = value else { return Vec::new() };
                let returned = value.source().trim_matches(['$', '{', '}', ' ']);
                let own = steps.iter().filter(|it| makes(it, returned));
                let before = producers.len();
                producers.extend(own.map(|step| Producer {
                    step,
                    variable: returned.into(),
                    is_in_callee: true,
                }));
                if producers.len() == before {
                    return Vec::new();
                }
            }
            producers
        }
        _ => Vec::from_iter(makes(step, name).then_some(Producer {
            step,
            variable: name.into(),
            is_in_callee: false,
        })),
    }
}

fn makes(step: &Step, name: &str) -> bool {
    match &step.action {
        Action::Construct(it) => it.type_of(name).is_some(),
        Action::Receive(Receive { variable: Some(variable), .. })
        | Action::Send(SendStep { awaits: Awaits::Response(Some(variable)), .. }) => {
            **variable == *name
        }
        _ => false,
    }
}

pub(super) struct Supplier<'a> {
    pub(super) state: &'a State,
    pub(super) application: &'a Application,
    pub(super) scope: &'a dyn Scope,
    pub(super) input: &'a Input,
}

/// A message that has no id yet.
pub(super) struct Supplied {
    pub(super) application: Name,
    pub(super) draft: Draft,
    /// Describes the properties that the step would have set, and that the message lacks.
    pub(super) lacks: Vec<String>,
}

impl Supplier<'_> {
    pub(super) fn supply(&self, producers: &[Producer<'_>]) -> Result<Supplied, String> {
        first_success(producers.iter().map(|producer| {
            let scope = if producer.is_in_callee { &Bindings(&[]) } else { self.scope };
            match &producer.step.action {
                Action::Construct(step) => self.construct(step, &producer.variable, scope),
                Action::Receive(step) => self.receive(step),
                Action::Send(step) => self.response(step, scope),
                _ => unreachable!("no other step makes a message"),
            }
        }))
    }

    fn construct(
        &self,
        step: &Construct,
        variable: &Name,
        scope: &dyn Scope,
    ) -> Result<Supplied, String> {
        let (application, limits) = (self.application, &self.state.limits.language);
        let type_name = step.type_of(variable).expect("the step makes it");
        let format = application.types[type_name].format.clone();
        let document = Document::read(format, self.bytes(application, type_name)?, limits)
            .map_err(|error| format!("it is no {type_name}: {error}"))?;
        let mut lacks = Vec::new();
        let source = step.from.first().filter(|from| match from.evaluate(scope, limits) {
            Ok(Value::Message(_) | Value::List(_)) => true,
            _ => {
                lacks.push(format!("the properties of `{}`, which is no message", from.source()));
                false
            }
        });
        let mut properties = Vec::new();
        for (name, template) in &step.properties {
            match template.evaluate(scope, limits).and_then(|value| value.single()) {
                Ok(Value::List(_) | Value::Map(_) | Value::Message(_)) => {
                    lacks.push(format!("the property {name}, which is no single value"));
                }
                Ok(value) => properties.push((name.clone(), Template::Constant(value))),
                Err(error) => lacks.push(format!("the property {name}: {error}")),
            }
        }
        let known = Construct {
            outputs: vec![(type_name.clone(), variable.clone())],
            from: source.into_iter().cloned().collect(),
            properties,
            ..Construct::default()
        };
        let draft = application.construct(&known, Some(Body::new(document)), scope, limits);
        let draft = draft.map_err(|fault| fault.message)?.remove(0);
        Ok(Supplied { application: application.name.clone(), draft, lacks })
    }

    fn receive(&self, step: &Receive) -> Result<Supplied, String> {
        let others = self.state.catalog.applications().map(|it| &it.application);
        let others = others.filter(|it| it.name != self.application.name);
        let types = std::iter::once(self.application).chain(others).flat_map(|application| {
            let taken = |name: &&Name| step.selector.takes_type(&application.name, name);
            application.types.keys().filter(taken).map(move |name| (application, name))
        });
        first_success(types.map(|(it, name)| self.admit(it, name, step.selector.port.as_ref())))
    }

    /// Makes a response. If the step's port cannot be evaluated, any port that has a `reply` will
    /// do.
    fn response(&self, step: &SendStep, scope: &dyn Scope) -> Result<Supplied, String> {
        let (catalog, own) = (&self.state.catalog, &self.application.name);
        let named = step.port.as_ref().and_then(|port| {
            let name = port.evaluate(scope, &self.state.limits.language).ok()?.to_text().ok()?;
            catalog.send_port(&PortId::new(own.clone(), name)).ok().map(|(_, port)| &port.name)
        });
        let application = &catalog.newest(own).map_err(|it| it.to_string())?.application;
        let ports =
            application.send_ports.values().filter(|it| named.is_none_or(|name| *name == it.name));
        let types = ports.flat_map(|port| &port.reply);
        first_success(types.map(|name| self.admit(application, name, named)))
    }

    fn admit(
        &self,
        application: &Application,
        type_name: &Name,
        port: Option<&Name>,
    ) -> Result<Supplied, String> {
        let (bytes, limits) = (self.bytes(application, type_name)?, &self.state.limits.language);
        let admitted = application.admit_as(std::slice::from_ref(type_name), bytes, limits);
        let mut draft = admitted.map_err(|refusal| refusal.to_string())?;
        draft.properties.insert("ReceivedAt".into(), time::timestamp(self.state.now).into());
        let draft = port.into_iter().fold(draft, |draft, port| draft.arrived(port, None));
        Ok(Supplied { application: application.name.clone(), draft, lacks: Vec::new() })
    }

    fn bytes(&self, application: &Application, type_name: &str) -> Result<Bytes, String> {
        let empty = Document::stored(application.types[type_name].format.clone(), Bytes::new());
        self.input.body(&empty, application, type_name, &self.state.limits.language)
    }
}

fn first_success(
    tries: impl Iterator<Item = Result<Supplied, String>>,
) -> Result<Supplied, String> {
    let mut reasons = Vec::new();
    for result in tries {
        match result {
            Ok(supplied) => return Ok(supplied),
            Err(reason) if !reasons.contains(&reason) => reasons.push(reason),
            Err(_) => {}
        }
    }
    if reasons.is_empty() {
        return Err("its step names no message type".into());
    }
    Err(reasons.join("; "))
}
