//! `*.test.yaml`.

use super::expressions::Place;
use super::fields::Fields;
use super::grammar::{Grammar, Key, Shape, optional, required};
use super::yaml::{Entry, Kind, Node};
use super::{Compiler, Diagnostics, Source};
use crate::{
    Content, Limits, Location, Map, Name, Request, ScriptedAnswer, Test, TestAction, TestStep,
    Value,
};

pub(super) static SUITE: Grammar = Grammar {
    noun: "a test file",
    keys: &[&[required(
        "tests",
        Shape::Named(&Shape::List(&TEST_STEP)),
        "each test's steps, by its name",
    )]],
};

static TEST_STEP: Shape = Shape::OneOf(&TEST_STEPS);

const REFUSED: Key =
    optional("refused", Shape::Text, "part of the reason for which it must be refused");
const BODY: Key = optional("body", Shape::Any, "the document, as a string or as a structure");
const FILE: Key = optional("file", Shape::Text, "the document's path, from this file");
const HEADERS: Key = optional("headers", Shape::Named(&Shape::Text), "its HTTP headers, by name");
const TARGET: &str = "an orchestration for its instances, a type for its messages, or all";

macro_rules! test_step {
    ($verb:literal, $shape:expr, $doc:expr $(, $option:expr)* $(,)?) => {
        &Grammar {
            noun: concat!("`", $verb, "`"),
            keys: &[&[required($verb, $shape, $doc) $(, $option)*]],
        }
    };
}

static TEST_STEPS: [&Grammar; 13] = [
    test_step!(
        "deploy",
        Shape::Text,
        "an application's path from this file, where . is the one under test",
        optional("set", Shape::Named(&Shape::Any), "overrides of its settings"),
        optional("env", Shape::Text, "the environment whose settings it gets"),
        optional("unset", super::grammar::NAMES, "settings whose earlier overrides end"),
        REFUSED,
    ),
    test_step!("undeploy", Shape::Name, "an application", REFUSED),
    test_step!(
        "publish",
        Shape::Text,
        "a receive port",
        BODY,
        FILE,
        optional(
            "type",
            Shape::Name,
            "the type to write a structure as; by default, the port's first"
        ),
        optional("key", Shape::Text, "an idempotency key"),
        optional("properties", Shape::Named(&Shape::Scalar), "what a broker delivers with it"),
        optional("method", Shape::Text, "a request's method; by default, the port's"),
        optional("path", Shape::Text, "its path and query, such as /orders/7?page=2"),
        HEADERS,
        optional("verify", Shape::Flag, "check its credentials, as a node does; by default, false"),
        REFUSED,
    ),
    test_step!(
        "answer",
        Shape::Text,
        "a send port, or PORT.backup",
        required(
            "with",
            Shape::OneOrMore(&Shape::Mapping(&ANSWER)),
            "an answer for each attempt; the last is repeated"
        ),
    ),
    test_step!("advance", Shape::Duration, "how far to move the clock"),
    test_step!("restart", Shape::Flag, "loses what is in memory and in flight, as a crash does"),
    test_step!(
        "resume",
        Shape::Text,
        TARGET,
        optional("set", Shape::Named(&Shape::Any), "new values of an instance's variables"),
        optional("skip", Shape::Flag, "go on after the failed step"),
        optional("upgrade", Shape::Flag, "go on from the same step of the newest version"),
        BODY,
        FILE,
        REFUSED,
    ),
    test_step!(
        "upgrade",
        Shape::Text,
        "an orchestration, or all, whose instances move to the newest version",
        REFUSED
    ),
    test_step!("suspend", Shape::Text, TARGET, REFUSED),
    test_step!(
        "terminate",
        Shape::Text,
        TARGET,
        optional("compensate", Shape::Flag, "undo the completed scopes first"),
        REFUSED,
    ),
    test_step!("stop", Shape::Text, "a port"),
    test_step!("start", Shape::Text, "a port"),
    test_step!("expect", Shape::Mapping(&EXPECT), "what must hold by now"),
];

static ANSWER: Grammar = Grammar {
    noun: "an answer",
    keys: &[&[
        optional(
            "body",
            Shape::Any,
            "the response, as a string or a structure of the port's `reply` type; it may \
             read `message`",
        ),
        optional("status", Shape::Count, "an HTTP status; by default, 200"),
        HEADERS,
        optional("fault", Shape::Mapping(&FAULT), "a SOAP fault"),
        optional(
            "fail",
            Shape::Text,
            "why the attempt does not get through, as with a refused connection",
        ),
        optional(
            "refuse",
            Shape::Text,
            "why the partner refuses it for good, as with a broken constraint or a 550",
        ),
        optional(
            "after",
            Shape::Duration,
            "how long the answer takes; past the port's `timeout`, it times out; by default, 0s",
        ),
    ]],
};

static FAULT: Grammar = Grammar {
    noun: "a SOAP fault",
    keys: &[&[
        optional("code", Shape::Text, "such as Client; by default, Server"),
        optional("message", Shape::Text, "the fault's string, or its reason"),
        optional("detail", Shape::Any, "text, or the structure of the elements in it"),
    ]],
};

static EXPECT: Grammar = Grammar {
    noun: "`expect`",
    keys: &[&[
        optional("sent", Shape::Named(&Shape::Any), "by send port, the messages delivered"),
        optional("attempts", Shape::Named(&Shape::Any), "by send port, every attempt"),
        optional("replies", Shape::Any, "what two-way callers were told"),
        optional("instances", Shape::Any, "every instance, or those of each orchestration"),
        optional("messages", Shape::Any, "the messages that are held, queued or suspended"),
        optional("log", Shape::Any, "what `log` steps have written"),
    ]],
};

impl Test {
    /// The tests in a file, or else every error in it.
    pub fn compile(name: &str, bytes: &[u8], limits: &Limits) -> Result<Vec<Self>, Diagnostics> {
        let files = [(name.to_owned(), bytes.to_vec().into())].into();
        let mut compiler = Compiler::new(limits);
        let file = Source { files, ..Source::default() }.definition(limits, &mut compiler.report);
        let root = compiler.fields(&file, &SUITE);
        let tests = root.entries("tests").map(|entry| compiler.test(entry)).collect();
        compiler.finish(tests).map(|(tests, _warnings)| tests)
    }
}

impl Compiler<'_> {
    fn test(&mut self, entry: &Entry) -> Test {
        let steps = entry.value.items();
        if steps.is_empty() && !matches!(entry.value.kind, Kind::Broken) {
            self.report
                .error(&entry.key, "this test has no steps, so it cannot fail")
                .help("`publish` a message, and `expect` what follows");
        }
        let steps = steps.iter().filter_map(|node| self.test_step(node)).collect();
        Test { name: entry.name.clone(), steps }
    }

    fn test_step(&mut self, node: &Node) -> Option<(Location, TestStep)> {
        let grammar = TEST_STEPS[self.verb(node, TEST_STEPS.iter().map(|it| it.first().name))?];
        let (verb, fields) = (grammar.first().name, self.fields(node, grammar));
        let refused = self.text_of(&fields, "refused");
        let subject = fields.get(verb)?;
        let action = match verb {
            "advance" => TestAction::Advance(self.duration(subject)?),
            "restart" => {
                let value = self.constant(subject)?;
                if value != Value::Bool(true) {
                    return self.mismatch(subject, "true", &value);
                }
                TestAction::Restart
            }
            "expect" => {
                let expected = self.fields(subject, &EXPECT);
                if subject.entries().next().is_none() && !expected.incomplete {
                    self.report
                        .error(&fields.span, "this `expect` is empty, so it cannot fail")
                        .help("say what must hold, such as `instances: [{ state: completed }]`");
                }
                let part =
                    |key: &Key| Some((key.name.into(), self.constant(expected.get(key.name)?)?));
                TestAction::Expect(EXPECT.keys().filter_map(part).collect())
            }
            _ => self.named_test_step(verb, &fields)?,
        };
        Some((fields.span.location(), TestStep { action, refused }))
    }

    fn named_test_step(&mut self, verb: &str, fields: &Fields) -> Option<TestAction> {
        let name = self.text_of(fields, verb)?;
        let set = self.constants(fields, "set");
        self.forbid_both(fields, "body", "file");
        let file = self.text_of(fields, "file").map(Content::File);
        let content = file.or_else(|| self.constant(fields.get("body")?).map(Content::Inline));
        Some(match verb {
            "deploy" => {
                let text = |(name, value): (&Name, &Value)| {
                    Some((name.to_string(), value.to_text().ok()?.to_string()))
                };
                let unset = fields.names("unset").map(|(name, _)| name.to_string()).collect();
                TestAction::Deploy {
                    path: name,
                    settings: set.iter().filter_map(text).collect(),
                    unset,
                    environment: self.text_of(fields, "env"),
                }
            }
            "undeploy" => TestAction::Undeploy(name),
            "publish" => {
                let is_request =
                    ["method", "path", "headers"].iter().any(|it| fields.key(it).is_some());
                if fields.lacks("body") && fields.surely_lacks("file") && !is_request {
                    self.report.error(&fields.span, "`publish` needs `body` or `file`");
                }
                let [type_name, key, method, path] =
                    ["type", "key", "method", "path"].map(|key| self.text_of(fields, key));
                let request = Request {
                    method: method.unwrap_or_default(),
                    target: path.unwrap_or_default(),
                    headers: self.scripted_headers(fields),
                    ..Request::default()
                };
                let content = content.or_else(|| is_request.then(|| Content::Inline("".into())))?;
                let is_verified = self.flag(fields, "verify");
                let (port, properties) = (name, self.constants(fields, "properties"));
                TestAction::Publish {
                    port,
                    content,
                    type_name,
                    key,
                    properties,
                    request,
                    is_verified,
                }
            }
            "answer" => {
                let answers = fields.items("with").iter().map(|node| self.answer(node)).collect();
                TestAction::Answer { port: name, answers }
            }
            "resume" => {
                let (skip, upgrade) = (self.flag(fields, "skip"), self.flag(fields, "upgrade"));
                TestAction::Resume { target: name, variables: set, skip, upgrade, content }
            }
            "upgrade" => TestAction::Upgrade(name),
            "suspend" => TestAction::Suspend(name),
            "terminate" => {
                TestAction::Terminate { target: name, compensate: self.flag(fields, "compensate") }
            }
            "stop" => TestAction::Stop(name),
            _ => TestAction::Start(name),
        })
    }

    fn constants(&mut self, fields: &Fields, key: &str) -> Map {
        let entries = fields.entries(key);
        entries.filter_map(|it| Some((it.name.clone(), self.constant(&it.value)?))).collect()
    }

    fn forbid_both(&mut self, fields: &Fields, first: &str, second: &str) {
        if let Some(span) = fields.key(first).and(fields.key(second)) {
            self.report.error(span, format!("write `{first}` or `{second}`, not both"));
        }
    }

    fn scripted_headers(&mut self, fields: &Fields) -> Vec<(Name, Name)> {
        fields
            .entries("headers")
            .filter_map(|it| Some((it.name.clone(), self.text(&it.value)?)))
            .collect()
    }

    fn answer(&mut self, node: &Node) -> ScriptedAnswer {
        let fields = self.fields(node, &ANSWER);
        self.forbid_both(&fields, "fail", "status");
        self.forbid_both(&fields, "fail", "body");
        self.forbid_both(&fields, "fail", "fault");
        self.forbid_both(&fields, "fault", "body");
        for other in ["fail", "status", "body", "fault"] {
            self.forbid_both(&fields, "refuse", other);
        }
        let fault = fields.get("fault").map(|node| {
            let fault = self.fields(node, &FAULT);
            let part = |key: &Key| Some((key.name.into(), self.constant(fault.get(key.name)?)?));
            FAULT.keys().filter_map(part).collect()
        });
        let body = fields.get("body").and_then(|node| self.template_at(node, Place::Answer));
        ScriptedAnswer {
            status: fields.get("status").and_then(|node| self.status(node)),
            body,
            fault,
            headers: self.scripted_headers(&fields),
            failure: self.text_of(&fields, "fail"),
            refusal: self.text_of(&fields, "refuse"),
            after: fields.get("after").and_then(|node| self.duration(node)).unwrap_or_default(),
        }
    }
}
