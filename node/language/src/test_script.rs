//! What a `*.test.yaml` holds: tests that the engine runs in virtual time.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use crate::{Location, Map, Name, Request, Template, Value};

#[derive(Debug)]
pub struct Test {
    pub name: Name,
    pub steps: Vec<(Location, TestStep)>,
}

/// One step of a test.
#[derive(Debug)]
pub struct TestStep {
    pub action: TestAction,
    /// It must be refused, for a reason that holds this text.
    pub refused: Option<Name>,
}

#[derive(Debug)]
pub enum TestAction {
    /// `path` is from the test's file.
    Deploy {
        path: Name,
        settings: BTreeMap<String, String>,
        unset: Vec<String>,
        environment: Option<Name>,
    },
    Undeploy(Name),
    Publish {
        port: Name,
        content: Content,
        type_name: Option<Name>,
        key: Option<Name>,
        /// What a broker would deliver with it.
        properties: Map,
        /// For a port that takes requests. Its body is left empty.
        request: Request,
        /// Whether the request must pass the port's `verify`.
        is_verified: bool,
    },
    /// One answer for each attempt from now on. The last is repeated.
    Answer {
        port: Name,
        answers: Vec<ScriptedAnswer>,
    },
    Advance(SignedDuration),
    Restart,
    Resume {
        target: Name,
        variables: Map,
        skip: bool,
        upgrade: bool,
        content: Option<Content>,
    },
    Upgrade(Name),
    Suspend(Name),
    Terminate {
        target: Name,
        compensate: bool,
    },
    Stop(Name),
    Start(Name),
    /// A pattern for what has been seen.
    Expect(Map),
}

#[derive(Clone, Debug)]
pub enum Content {
    /// A string is the document itself, and anything else its structure.
    Inline(Value),
    File(Name),
}

#[derive(Clone, Debug, Default)]
pub struct ScriptedAnswer {
    pub status: Option<u16>,
    /// Over `message`.
    pub body: Option<Template>,
    pub headers: Vec<(Name, Name)>,
    /// A SOAP fault: its `code`, `message` and `detail`.
    pub fault: Option<Map>,
    /// The attempt does not get through, for this reason.
    pub failure: Option<Name>,
    /// The partner refuses the message for good, for this reason.
    pub refusal: Option<Name>,
    /// How long the answer takes.
    pub after: SignedDuration,
}
