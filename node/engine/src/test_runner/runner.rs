//! Does what each step of a test says.

use std::collections::BTreeMap;

use bytes::Bytes;
use fermata_language::{
    Application, Arrival, Content, Entry, Map, MessageId, Name, Payload, Piece, Refusal, Request,
    Stage, Test, TestAction, TestStep, Value,
};
use jiff::SignedDuration;

use super::harness::{Harness, scripted_secrets};
use super::{Fixtures, pattern};
use crate::{
    Idempotency, Input, InstanceId, InstanceState, Limits, MessageState, PortId, Publication,
    Repair, Resumed,
};

pub(super) struct Runner<'a> {
    harness: Harness,
    fixtures: &'a dyn Fixtures,
    /// The application under test, whose ports need no prefix.
    application: Name,
}

enum Target {
    Instance(InstanceId),
    Message(MessageId, Name),
}

fn text(error: impl ToString) -> String {
    error.to_string()
}

impl<'a> Runner<'a> {
    pub(super) fn new(fixtures: &'a dyn Fixtures, drops_caches: bool) -> Self {
        let mut limits = Limits::default();
        limits.language.clock = Some(fixtures.clock());
        let mut harness = Harness::new(fixtures.transports(), limits);
        harness.drops_caches = drops_caches;
        Self { harness, fixtures, application: "".into() }
    }

    /// Deploys the application under test, unless the test starts by doing so itself.
    pub(super) fn begin(&mut self, test: &Test) -> Result<(), String> {
        match test.steps.first().map(|(_, step)| &step.action) {
            Some(TestAction::Deploy { path, .. }) if &**path == "." => Ok(()),
            _ => self.deploy(".", &BTreeMap::new(), &[], None),
        }
    }

    pub(super) fn run(&mut self, step: &TestStep) -> Result<(), String> {
        match (self.act(&step.action), &step.refused) {
            (Err(reason), Some(part)) if reason.contains(&**part) => {}
            (Err(reason), Some(part)) => {
                return Err(format!("expected a refusal with {part:?}, but it was: {reason}"));
            }
            (Ok(()), Some(part)) => {
                return Err(format!("expected a refusal with {part:?}, but there was none"));
            }
            (result, None) => result?,
        }
        self.harness.advance(SignedDuration::ZERO)
    }

    fn act(&mut self, action: &TestAction) -> Result<(), String> {
        match action {
            TestAction::Deploy { path, settings, unset, environment } => {
                self.deploy(path, settings, unset, environment.as_deref())
            }
            TestAction::Undeploy(name) => self.harness.engine.undeploy(name).map_err(text),
            TestAction::Publish {
                port,
                content,
                type_name,
                key,
                properties,
                request,
                is_verified,
            } => {
                let port = self.port(port);
                let (mut arrival, file) = self.arrival(&port, content, type_name.as_ref())?;
                arrival.key.clone_from(key);
                let arrival = self.serve(&port, arrival, request, *is_verified)?;
                self.publish(port, arrival, file, properties)
            }
            TestAction::Answer { port, answers } => {
                let (name, is_backup) =
                    port.strip_suffix(".backup").map_or((&**port, false), |it| (it, true));
                let port = self.port(name);
                self.harness.engine.catalog().send_port(&port).map_err(text)?;
                self.harness.script(port, is_backup, answers.clone());
                Ok(())
            }
            TestAction::Advance(duration) => self.harness.advance(*duration),
            TestAction::Restart => {
                self.harness.restart();
                Ok(())
            }
            TestAction::Resume { target, variables, skip, upgrade, content } => {
                let given = |(name, value): (&Name, &Value)| {
                    (name.to_string(), Input::Value(value.clone()))
                };
                let repair = Repair {
                    variables: variables.iter().map(given).collect(),
                    skip: *skip,
                    upgrade: *upgrade,
                };
                self.targets(target, &[true])?
                    .into_iter()
                    .try_for_each(|it| self.resume(it, &repair, content.as_ref()))
            }
            TestAction::Upgrade(target) => {
                let is_wanted = |it: &crate::InstanceView| {
                    !it.state.has_ended() && (&**target == "all" || *it.orchestration == **target)
                };
                let ids = Vec::from_iter(
                    self.harness.instances().into_iter().filter(is_wanted).map(|it| it.id),
                );
                if ids.is_empty() {
                    return Err(format!("{target:?} names no instance that has not ended"));
                }
                ids.into_iter().try_for_each(|id| {
                    self.harness.engine.upgrade_instance(id).map(drop).map_err(text)
                })
            }
            TestAction::Suspend(target) => {
                self.targets(target, &[false])?.into_iter().try_for_each(|it| match it {
                    Target::Instance(id) => self.harness.engine.suspend_instance(id).map_err(text),
                    Target::Message(id, _) => self.harness.engine.suspend_message(id).map_err(text),
                })
            }
            TestAction::Terminate { target, compensate } => {
                self.targets(target, &[true, false])?.into_iter().try_for_each(|it| match it {
                    Target::Instance(id) => {
                        self.harness.engine.terminate_instance(id, *compensate).map_err(text)
                    }
                    Target::Message(id, _) => {
                        self.harness.engine.terminate_message(id, None).map_err(text)
                    }
                })
            }
            TestAction::Stop(port) | TestAction::Start(port) => {
                let (port, is_stopped) = (self.port(port), matches!(action, TestAction::Stop(_)));
                self.harness.engine.set_port_stopped(&port, is_stopped).map_err(text)
            }
            TestAction::Expect(expected) => {
                pattern::check(&self.harness, &self.application, expected)
            }
        }
    }

    fn port(&self, name: &str) -> PortId {
        let (application, port) = name.split_once('/').unwrap_or((&self.application, name));
        PortId::new(application, port)
    }

    fn deploy(
        &mut self,
        path: &str,
        settings: &BTreeMap<String, String>,
        unset: &[String],
        environment: Option<&str>,
    ) -> Result<(), String> {
        let mut source = self.fixtures.application(path)?;
        source.environment = environment.map(String::from).or(source.environment);
        source.settings.retain(|name, _| !unset.contains(name));
        source.settings.extend(settings.clone());
        let (engine, limits) = (&self.harness.engine, self.harness.limits());
        let kept = match source.declarations(limits) {
            Some((name, declared)) => {
                engine.inheritance(&name).apply(&mut source, &declared, unset).map_err(text)?
            }
            // The source is invalid, which the compiler will report.
            None => Default::default(),
        };
        let (application, _warnings) =
            Application::compile(&source, self.harness.transports, self.harness.limits())
                .map_err(text)?;
        if path == "." {
            self.application = application.name.clone();
        }
        let name = application.name.clone();
        self.harness.engine.deploy(source, application).map_err(text)?;
        self.harness.engine.keep_overrides(&name, kept);
        Ok(())
    }

    fn payload(
        &self,
        content: &Content,
        application: &str,
        type_name: Option<&Name>,
    ) -> Result<Payload, String> {
        let application =
            &self.harness.engine.catalog().newest(application).map_err(text)?.application;
        match (content, type_name.filter(|name| !name.is_empty())) {
            (Content::File(path), _) => self.fixtures.file(path).map(Payload::from),
            (Content::Inline(value @ Value::String(_)), _) | (Content::Inline(value), None) => {
                Ok(Payload::text(&value.to_text().map_err(text)?))
            }
            (Content::Inline(value), Some(name)) => {
                let document = application.document(name, value, self.harness.limits());
                Ok(document.map_err(text)?.bytes().clone().into())
            }
        }
    }

    /// The body that an operator would give to a suspended message of this type.
    fn new_body(&self, content: &Content, type_name: &Name) -> Result<Bytes, String> {
        let payload = self.payload(content, &self.application, Some(type_name))?;
        let version = self.harness.engine.catalog().newest(&self.application).map_err(text)?;
        Ok(version.application.unlabelled(std::slice::from_ref(type_name), &payload))
    }

    /// What is to be published, and the name of its file.
    fn arrival(
        &self,
        port: &PortId,
        content: &Content,
        type_name: Option<&Name>,
    ) -> Result<(Arrival, Option<Name>), String> {
        let (_, definition) = self.harness.engine.catalog().receive_port(port).map_err(text)?;
        let payload =
            self.payload(content, &port.application, type_name.or(definition.types.first()))?;
        let file = match content {
            Content::File(path) => path.rsplit('/').next().map(Name::from),
            Content::Inline(_) => None,
        };
        Ok((Arrival { payload, ..Arrival::default() }, file))
    }

    /// Has a port that takes requests read one with this body and key.
    fn serve(
        &self,
        port: &PortId,
        given: Arrival,
        request: &Request,
        is_verified: bool,
    ) -> Result<Arrival, String> {
        let engine = &self.harness.engine;
        let (application, definition) = engine.catalog().receive_port(port).map_err(text)?;
        let Some(service) = definition.endpoint.service() else {
            let is_plain = request.method.is_empty()
                && request.target.is_empty()
                && request.headers.is_empty();
            return match is_plain && !is_verified {
                true => Ok(given),
                false => Err(format!("{port} has no `method`, `path`, `headers` or `verify`")),
            };
        };
        let mut request = Request { body: given.payload, ..request.clone() };
        request.headers.extend(given.key.map(|key| ("Idempotency-Key".into(), key)));
        let mut secrets = scripted_secrets();
        let verify = is_verified.then(|| (&mut secrets, engine.now()));
        service.script((application, definition), request, verify, self.harness.limits())
    }

    fn publish(
        &mut self,
        port: PortId,
        arrival: Arrival,
        file: Option<Name>,
        properties: &Map,
    ) -> Result<(), String> {
        let catalog = self.harness.engine.catalog().clone();
        let (application, definition) = catalog.receive_port(&port).map_err(text)?;
        let Arrival { payload, key, subject, is_key_an_id } = arrival;
        let idempotency = key.map(|key| {
            Idempotency::new(&port, key.as_bytes(), &payload.bytes)
                .of_subject(&subject)
                .of_event(is_key_an_id)
        });
        let received = application.receive(
            definition,
            &payload,
            file.as_ref(),
            &as_it_is,
            self.harness.limits(),
        );
        let mut received = received.for_caller(definition).map_err(text)?;
        for piece in &mut received.pieces {
            if let Piece::Message(admitted) = piece {
                admitted.draft = admitted.draft.clone().with_carried(properties);
            }
        }
        self.harness.publish(Publication { port, received, idempotency, trace: None })
    }

    fn resume(
        &mut self,
        target: Target,
        repair: &Repair,
        content: Option<&Content>,
    ) -> Result<(), String> {
        match target {
            Target::Instance(id) => {
                self.harness.engine.resume_instance(id, repair).map_err(text)?;
            }
            Target::Message(id, type_name) => {
                let body = content.map(|it| self.new_body(it, &type_name)).transpose()?;
                let resumed = self.harness.engine.resume_message(id, body.as_ref(), None);
                if let Resumed::Unread(unread) = resumed.map_err(text)? {
                    let reread = unread.read(&as_it_is, self.harness.limits());
                    self.harness.engine.readmit(reread).map_err(text)?;
                }
            }
        }
        Ok(())
    }

    /// The instances and messages that `name` matches. Each of `choices` says whether to look for
    /// suspended ones, and the first choice that finds any wins.
    fn targets(&self, name: &str, choices: &[bool]) -> Result<Vec<Target>, String> {
        let (instances, mut messages) = (self.harness.instances(), self.harness.messages());
        messages.retain(|it| name == "all" || it.type_name == name);
        let with = |is_suspended: &bool| {
            let instances = instances.iter().filter(|it| {
                let is_live = matches!(it.state, InstanceState::Running | InstanceState::Waiting);
                (name == "all" || it.orchestration == name)
                    && if *is_suspended { it.state == InstanceState::Suspended } else { is_live }
            });
            let messages =
                messages.iter().filter(|it| (it.state == MessageState::Suspended) == *is_suspended);
            let messages: BTreeMap<_, _> =
                messages.map(|it| (it.id, Name::from(it.type_name.as_str()))).collect();
            let messages =
                messages.into_iter().map(|(id, type_name)| Target::Message(id, type_name));
            instances.map(|it| Target::Instance(it.id)).chain(messages).collect::<Vec<_>>()
        };
        let found = choices.iter().map(with).find(|targets| !targets.is_empty());
        found.ok_or_else(|| {
            format!("{name:?} names no instance or message that this can be done to")
        })
    }
}

/// A test gives a document as it is inside the port's `decode`.
fn as_it_is(_: &Stage, entry: &Entry, _: usize) -> Result<Vec<Entry>, Refusal> {
    Ok(vec![entry.clone()])
}
