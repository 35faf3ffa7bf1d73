//! `receive`, `initialize`, `send`, `request` and `reply`.

use indexmap::IndexSet;

use super::control::BRANCH_STEPS;
use super::flow::Holds;
use super::{NAME, Steps, Verb};
use crate::compile::Compiler;
use crate::compile::fields::Fields;
use crate::compile::grammar::{Key, NAMES, Shape, optional, required};
use crate::compile::names::Declared;
use crate::compile::paths::Origin;
use crate::compile::subscriptions::FROM;
use crate::compile::yaml::Node;
use crate::{Action, Awaits, Initialize, Name, Receive, Reply, Selector, SendStep, Template};

const INITIALIZE: Key =
    optional("initialize", NAMES, "correlations whose key the message's properties claim");

static RECEIVING: [Key; 8] = [
    required("receive", NAMES, "the type of message to take, a list of types, or '*'"),
    optional("as", Shape::Name, "the variable that gets the message"),
    optional("port", Shape::Name, "the receive port that the message must have come in by"),
    optional("filter", Shape::Expression, "a test that `message` must pass"),
    FROM,
    INITIALIZE,
    optional("follow", NAMES, "correlations whose key the message must have"),
    NAME,
];

pub(super) static RECEIVE: Verb = Verb {
    noun: "a `receive` step",
    keys: &[&RECEIVING, &[optional("timeout", Shape::Duration, "how long to wait, or until when")]],
    compile: receive,
};

pub(super) static RECEIVE_BRANCH: Verb =
    Verb { noun: "a `receive` branch", keys: &[&RECEIVING, &[BRANCH_STEPS]], compile: receive };

pub(super) static SEND: Verb = Verb {
    noun: "a `send` step",
    keys: &[&[
        required("send", Shape::Expression, "the message to publish"),
        optional("port", Shape::Text, "the one send port that gets it"),
        INITIALIZE,
        optional("await", Shape::Choice(&["delivery"]), "wait until it has been delivered"),
        NAME,
    ]],
    compile: send,
};

pub(super) static REQUEST: Verb = Verb {
    noun: "a `request` step",
    keys: &[&[
        required("request", Shape::Expression, "the message to send"),
        optional("port", Shape::Text, "the send port that gets it, if not one that subscribes"),
        optional("as", Shape::Name, "the variable that gets the response"),
        INITIALIZE,
        NAME,
    ]],
    compile: request,
};

pub(super) static REPLY: Verb = Verb {
    noun: "a `reply` step",
    keys: &[&[
        required("reply", Shape::Expression, "the message to answer with"),
        optional("to", Shape::Expression, "the two-way message, unless only one has been received"),
        optional("status", Shape::Count, "the HTTP status; by default, 200"),
        optional("headers", Shape::Named(&Shape::Scalar), "HTTP headers, by name"),
        NAME,
    ]],
    compile: reply,
};

pub(super) static INITIALIZE_STEP: Verb = Verb {
    noun: "an `initialize` step",
    keys: &[&[
        required("initialize", Shape::Name, "the correlation whose key to claim"),
        required("with", Shape::Named(&Shape::Scalar), "a value for each of its properties"),
        NAME,
    ]],
    compile: initialize_step,
};

fn receive(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    let (selector, holds) = selector(steps, fields);
    let timeout = fields.get("timeout").and_then(|node| steps.deadline(node));
    let activates = steps.activating;
    let mut follow = IndexSet::new();
    let report = &mut steps.compiler.report;
    if activates {
        if let Some(key) = fields.key("follow") {
            report
                .error(key, "the first step starts an instance, so there is no key to follow yet")
                .help("did you mean `initialize`?");
        }
        if let Some(key) = fields.key("timeout") {
            let message = "this timeout has no effect: no instance exists until the message comes";
            report.warning(key, message).help("remove it");
        }
    } else {
        if fields.surely_lacks("follow") && steps.has_received {
            let message = "this `receive` starts no instance, so it must `follow` a correlation";
            report
                .error(&fields.span, message)
                .help("add `follow`, naming a correlation that an earlier step initializes");
        }
        for (name, span) in fields.names("follow") {
            if steps.correlation_names.expect(name, span, report) {
                steps.flow.follow(name, span);
                follow.insert(name.clone());
            }
        }
    }
    if !follow.is_empty() && !fields.is_damaged("filter") {
        steps.compiler.note_follower(&steps.orchestration, &selector, &fields.span);
    }
    steps.has_received = true;
    steps.received.extend(fields.get("as").cloned());
    let initialize = initialize(steps, fields);
    follow.iter().chain(&initialize).for_each(|name| note_unpromoted(steps, fields, name));
    let origin = Origin::message(steps.compiler.own_type_names(&selector.types));
    Some(Action::Receive(Receive {
        selector,
        variable: steps.target_from(fields, holds, Some(origin)),
        activates,
        is_in_convoy: activates && steps.is_in_convoy,
        initialize,
        follow: follow.into_iter().collect(),
        timeout: timeout.filter(|_| !activates),
    }))
}

fn note_unpromoted(steps: &mut Steps<'_, '_>, fields: &Fields, correlation: &Name) {
    let Compiler { types, properties, .. } = &mut *steps.compiler;
    for property in steps.correlations.get(correlation).into_iter().flat_map(|it| &it.by) {
        for (name, span) in fields.names("receive") {
            if types.get(name).is_some_and(|it| it.promote.iter().all(|it| it.0 != *property)) {
                properties.unpromoted.push((name.clone(), property.clone(), span.clone()));
            }
        }
    }
}

fn selector(steps: &mut Steps<'_, '_>, fields: &Fields) -> (Selector, Holds) {
    let compiler = &mut *steps.compiler;
    let senders = compiler.senders(fields);
    let types = fields
        .names("receive")
        .flat_map(|(name, span)| compiler.type_patterns(name, span, &senders));
    let types: Vec<_> = types.collect::<IndexSet<_>>().into_iter().collect();
    let (selector, foreign) = compiler.selector(types, fields);
    let port = fields.names("port").next().map(|(name, span)| {
        if foreign {
            compiler.check_name("a port", name, span);
        } else {
            compiler.expect_receive_port(name, span);
        }
        name.clone()
    });
    (Selector { port, ..selector }, if foreign { Holds::AnyMessage } else { Holds::OwnMessage })
}

fn initialize(steps: &mut Steps<'_, '_>, fields: &Fields) -> Vec<Name> {
    let mut correlations = IndexSet::new();
    let mut is_unclear = fields.is_damaged("initialize");
    for (name, span) in fields.names("initialize") {
        is_unclear |= !steps.correlation_names.expect(name, span, &mut steps.compiler.report);
        steps.flow.initialize(name);
        correlations.insert(name.clone());
    }
    if is_unclear {
        steps.flow.initialize_unknown();
    }
    correlations.into_iter().collect()
}

fn initialize_step(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    let properties = steps.values(fields, "with");
    let correlation = steps.correlations.get(initialize(steps, fields).first()?)?;
    let mut declared = Declared::new("property", "correlations");
    correlation.by.iter().for_each(|name| declared.insert(name));
    if fields.get("with").is_some() {
        steps.expect_all(fields, "with", &declared);
    }
    Some(Action::Initialize(Initialize { correlation: correlation.name.clone(), properties }))
}

fn send(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    let awaits =
        steps.compiler.choice(fields, "await").map_or(Awaits::Nothing, |_| Awaits::Delivery);
    sending(steps, fields, "send").map(|send| Action::Send(SendStep { awaits, ..send }))
}

fn request(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    let send = sending(steps, fields, "request");
    let types = fields.names("port").next().and_then(|(port, _)| steps.compiler.replies.get(port));
    let variable =
        steps.target_from(fields, Holds::OwnMessage, types.cloned().map(Origin::message));
    if let Some(Template::Constant(port)) = &send.as_ref()?.port
        && let Some((port, key)) = port.to_text().ok().zip(fields.key("as"))
        && steps.compiler.silent_ports.contains(&port)
    {
        let message =
            format!("the port \"{port}\" has no `reply`, so there is no response to keep");
        steps
            .compiler
            .report
            .error(key, message)
            .help("give the port `reply`: the type of its response");
    }
    Some(Action::Send(SendStep { awaits: Awaits::Response(variable), ..send? }))
}

fn sending(steps: &mut Steps<'_, '_>, fields: &Fields, verb: &str) -> Option<SendStep> {
    let message = fields.get(verb).and_then(|node| steps.expression(node));
    let port = fields.get("port").and_then(|node| send_port(steps, node));
    let initialize = initialize(steps, fields);
    Some(SendStep { message: message?, port, initialize, awaits: Awaits::Nothing })
}

fn reply(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    let message = fields.get("reply").and_then(|node| steps.expression(node));
    let only = if let [only] = &steps.received[..] { Some(only.clone()) } else { None };
    if only.is_none() && fields.surely_lacks("to") {
        let error = steps.compiler.report.error(&fields.span, "this `reply` needs `to`");
        error.help("add `to`: the variable that holds the two-way message");
    }
    let to = fields.get("to").or(only.as_ref()).and_then(|node| steps.expression(node));
    let status = fields.get("status").and_then(|node| match steps.template(node)? {
        constant @ Template::Constant(_) => steps.compiler.status(node).map(|_| constant),
        computed => Some(computed),
    });
    steps.compiler.check_header_names(fields);
    let headers = steps.values(fields, "headers");
    Some(Action::Reply(Reply { message: message?, to: to?, status, headers }))
}

/// A port that the step names is checked now, and one that it computes when it runs.
fn send_port(steps: &mut Steps<'_, '_>, node: &Node) -> Option<Template> {
    let mut name = node.text()?.clone();
    if name.contains("${") {
        let template = steps.template(node)?;
        match steps.fold(&template, node).and_then(|value| value.to_text().ok()) {
            Some(folded) => name = folded,
            None => return Some(template),
        }
    }
    steps.compiler.expect_send_port(&name, &node.span);
    Some(Template::Constant(name.into()))
}
