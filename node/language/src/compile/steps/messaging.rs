//! `receive` and `send`.

use indexmap::IndexSet;

use super::control::BRANCH_STEPS;
use super::flow::Holds;
use super::{NAME, Steps, Verb};
use crate::compile::fields::Fields;
use crate::compile::grammar::{Grammar, Key, NAMES, Shape, optional, required};
use crate::compile::subscriptions::FROM;
use crate::compile::yaml::Node;
use crate::{Action, Name, Receive, Selector, SendStep, Template};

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
    grammar: Grammar {
        noun: "a `receive` step",
        keys: &[
            &RECEIVING,
            &[optional("timeout", Shape::Duration, "how long to wait, or until when")],
        ],
    },
    compile: receive,
};

pub(super) static RECEIVE_BRANCH: Verb = Verb {
    grammar: Grammar { noun: "a `receive` branch", keys: &[&RECEIVING, &[BRANCH_STEPS]] },
    compile: receive,
};

pub(super) static SEND: Verb = Verb {
    grammar: Grammar {
        noun: "a `send` step",
        keys: &[&[
            required("send", Shape::Expression, "the message to publish"),
            optional("port", Shape::Text, "the one send port that gets it"),
            INITIALIZE,
            NAME,
        ]],
    },
    compile: send,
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
            report
                .warning(
                    key,
                    "this timeout has no effect: no instance exists until the message comes",
                )
                .help("remove it");
        }
    } else {
        if fields.lacks("follow") && fields.strays.is_empty() && steps.has_received {
            report
                .error(&fields.span, "a `receive` after the first step must `follow` a correlation")
                .help("add `follow`, naming a correlation that an earlier step initializes");
        }
        for (name, span) in fields.names("follow") {
            if steps.correlations.expect(name, span, report) {
                steps.flow.follow(name, span);
                follow.insert(name.clone());
            }
        }
    }
    if !follow.is_empty() && !fields.is_damaged("filter") {
        steps.compiler.note_follower(&steps.orchestration, &selector, &fields.span);
    }
    steps.has_received = true;
    Some(Action::Receive(Receive {
        selector,
        variable: steps.target(fields, holds),
        activates,
        initialize: initialize(steps, fields),
        follow: follow.into_iter().collect(),
        timeout: timeout.filter(|_| !activates),
    }))
}

fn selector(steps: &mut Steps<'_, '_>, fields: &Fields) -> (Selector, Holds) {
    let compiler = &mut *steps.compiler;
    let senders = compiler.senders(fields);
    let types = fields
        .names("receive")
        .flat_map(|(name, span)| compiler.type_patterns(name, span, &senders));
    let types: Vec<_> = types.collect::<IndexSet<_>>().into_iter().collect();
    let foreign = compiler.note_foreign(&types);
    let port = fields.names("port").next().map(|(name, span)| {
        if foreign {
            compiler.check_name("a port", name, span);
        } else {
            compiler.expect_receive_port(name, span);
        }
        name.clone()
    });
    let filter = fields.get("filter").and_then(|node| compiler.filter(node, foreign));
    (Selector { types, port, filter }, if foreign { Holds::AnyMessage } else { Holds::OwnMessage })
}

fn initialize(steps: &mut Steps<'_, '_>, fields: &Fields) -> Vec<Name> {
    let mut correlations = IndexSet::new();
    let mut is_unclear = fields.is_damaged("initialize");
    for (name, span) in fields.names("initialize") {
        is_unclear |= !steps.correlations.expect(name, span, &mut steps.compiler.report);
        steps.flow.initialize(name);
        correlations.insert(name.clone());
    }
    if is_unclear {
        steps.flow.initialize_unknown();
    }
    correlations.into_iter().collect()
}

fn send(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    let message = fields.get("send").and_then(|node| steps.expression(node));
    let port = fields.get("port").and_then(|node| send_port(steps, node));
    let initialize = initialize(steps, fields);
    Some(Action::Send(SendStep { message: message?, port, initialize }))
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
