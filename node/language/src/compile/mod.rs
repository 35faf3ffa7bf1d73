//! YAML to a checked [`Application`].
//!
//! Invariants:
//! - One pass reports every error. A part that fails gives `None` or a default, only ever after an
//!   error has been reported, and the compiler carries on; the result is then thrown away.
//! - One mistake makes one error. A check stays silent about what an earlier error has hidden.
//! - An error is certain. What only might be wrong is a warning, or is left to run time.
//! - The result depends on the [`Source`], the transports and the [`Limits`] alone.

mod calls;
mod diagnostics;
mod differences;
mod environments;
mod expressions;
mod faults;
mod fields;
mod filters;
mod formats;
mod functions;
mod grammar;
mod headers;
mod layouts;
mod maps;
mod merge;
mod messages;
mod names;
mod options;
mod orchestrations;
mod paths;
mod policies;
mod ports;
mod properties;
mod report;
mod schema;
mod schemas;
mod settings;
mod source;
mod span;
mod steps;
mod subscriptions;
mod tables;
mod tests;
mod track;
mod yaml;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use bytes::Bytes;
use indexmap::{IndexMap, IndexSet};

pub use diagnostics::{Diagnostic, Diagnostics, Severity};
pub use differences::differences;
pub use ports::transport;
pub use schema::json_schema;
pub use settings::{read_value, setting_path};
pub use source::{Source, SourceError};

use self::calls::Calls;
use self::faults::Faults;
use self::fields::Fields;
use self::filters::Filter;
use self::grammar::{Grammar, Shape, optional, required};
use self::names::{Declared, may_be_incomplete};
use self::ports::Port;
use self::ports::transport::Transports;
use self::properties::Properties;
use self::report::Report;
use self::subscriptions::Follower;
use crate::document::ParsedXsd;
use crate::expression::Definitions;
use crate::{Application, Limits, Map, MessageMap, MessageType, Name, Policy, Schema};

static APPLICATION: Grammar = Grammar {
    noun: "an application",
    keys: &[&[
        required("application", Shape::Name, "the application's name"),
        optional(
            "settings",
            Shape::Named(&Shape::Any),
            "what differs between environments, with its defaults",
        ),
        optional("namespaces", Shape::Named(&Shape::Text), "XML namespace URIs, by prefix"),
        optional(
            "messages",
            Shape::Named(&Shape::Mapping(&messages::MESSAGE_TYPE)),
            "message types, by name",
        ),
        optional("ports", Shape::Named(&Shape::Port), "where messages enter and leave, by name"),
        optional(
            "orchestrations",
            Shape::Named(&Shape::Mapping(&orchestrations::ORCHESTRATION)),
            "processes that messages start, by name",
        ),
        optional(
            "maps",
            Shape::Named(&Shape::Mapping(&maps::MAP)),
            "ways to make one message from another, by name",
        ),
        optional(
            "policies",
            Shape::Named(&Shape::Mapping(&policies::POLICY)),
            "sets of rules, by name",
        ),
        optional(
            "functions",
            Shape::Named(&Shape::Mapping(&functions::FUNCTION)),
            "expressions with parameters, by name",
        ),
        optional(
            "tables",
            Shape::Named(&Shape::Mapping(&tables::TABLE)),
            "CSV files in which expressions look rows up, by name",
        ),
        track::TRACK,
    ]],
};

/// What the parts of a definition need to know about each other.
struct Compiler<'a> {
    limits: &'a Limits,
    /// Empty unless an application is being compiled.
    transports: Transports,
    /// Empty for tests, which have no schemas.
    files: BTreeMap<String, Bytes>,
    report: Report,
    name: Name,
    /// Lacks any setting whose value has an error.
    settings: Map,
    /// The maps in settings that are empty by default, and so take any key.
    open_maps: Vec<Map>,
    definitions: Definitions,
    /// By their paths, whether they are for XML, and whether they validate. Types often share one.
    schemas: HashMap<(Vec<Name>, bool, bool), Option<Arc<Schema>>>,
    /// By their paths.
    parsed_xsds: HashMap<Vec<Name>, Option<ParsedXsd>>,
    paths: Vec<paths::Path>,
    setting_names: Declared,
    type_names: Declared,
    receive_port_names: Declared,
    send_port_names: Declared,
    map_names: Declared,
    policy_names: Declared,
    orchestration_names: Declared,
    /// These three leave out definitions that have errors.
    types: IndexMap<Name, MessageType>,
    maps: IndexMap<Name, MessageMap>,
    policies: IndexMap<Name, Policy>,
    /// The send ports that certainly have no `reply`.
    silent_ports: IndexSet<Name>,
    /// The send ports that `acknowledge` names, which may be defined further down.
    acknowledging_ports: Vec<(Name, span::Span)>,
    /// The port of each map that a worker does, with the type that it makes.
    worker_maps: Vec<(Name, span::Span, Name)>,
    /// The types with which each send port answers.
    replies: HashMap<Name, Vec<Name>>,
    /// The ports that take requests, by their routes.
    routes: HashMap<String, Name>,
    /// Pairs of types that have already been reported as impossible to tell apart.
    indistinct_types: IndexSet<(Name, Name)>,
    /// How many steps the orchestrations so far have.
    step_count: u32,
    calls: Calls,
    faults: Faults,
    properties: Properties,
    followers: Vec<Follower>,
    filters: Vec<Filter>,
}

impl Application {
    /// The application and its warnings, or else every error and warning.
    pub fn compile(
        source: &Source,
        transports: Transports,
        limits: &Limits,
    ) -> Result<(Self, Diagnostics), Diagnostics> {
        Compiler { transports, ..Compiler::new(limits) }.compile(source)
    }

    /// Compiles a version that has been deployed, perhaps by a release with fewer checks.
    pub fn compile_deployed(
        source: &Source,
        transports: Transports,
        limits: &Limits,
    ) -> Result<Self, Diagnostics> {
        // It passed the limits when it was deployed, and must not fail if they are lower now.
        let limits = Limits {
            application_bytes: usize::MAX,
            nesting: Limits::NESTING_MAX,
            ..limits.clone()
        };
        let mut compiler = Compiler { transports, ..Compiler::new(&limits) };
        compiler.report.is_deployed = true;
        compiler.compile(source).map(|(application, _warnings)| application)
    }
}

impl Source {
    /// The application's name and the names of its settings, which no override can change. The
    /// definition may still have errors.
    pub fn declarations(&self, limits: &Limits) -> Option<(Name, Vec<Name>)> {
        let mut compiler = Compiler::new(limits);
        let definition = self.definition(limits, &mut compiler.report);
        let root = compiler.fields(&definition, &APPLICATION);
        let (name, _) = root.names("application").next()?;
        let settings = root.entries("settings").map(|it| it.name.clone()).collect();
        (!may_be_incomplete(&root, "settings")).then(|| (name.clone(), settings))
    }
}

impl<'a> Compiler<'a> {
    fn new(limits: &'a Limits) -> Self {
        Self {
            limits,
            transports: &[],
            files: BTreeMap::new(),
            open_maps: Vec::new(),
            definitions: Definitions::default(),
            schemas: HashMap::new(),
            parsed_xsds: HashMap::new(),
            paths: Vec::new(),
            report: Report::default(),
            name: "".into(),
            settings: Map::default(),
            setting_names: Declared::new("setting", "settings"),
            type_names: Declared::new("message type", "messages"),
            receive_port_names: Declared::new("receive port", "ports"),
            send_port_names: Declared::new("send port", "ports"),
            map_names: Declared::new("map", "maps"),
            policy_names: Declared::new("policy", "policies"),
            orchestration_names: Declared::new("orchestration", "orchestrations"),
            types: IndexMap::new(),
            maps: IndexMap::new(),
            policies: IndexMap::new(),
            silent_ports: IndexSet::new(),
            acknowledging_ports: Vec::new(),
            worker_maps: Vec::new(),
            replies: HashMap::new(),
            routes: HashMap::new(),
            indistinct_types: IndexSet::new(),
            step_count: 0,
            calls: Calls::default(),
            faults: Faults::default(),
            properties: Properties::default(),
            followers: Vec::new(),
            filters: Vec::new(),
        }
    }

    fn compile(mut self, source: &Source) -> Result<(Application, Diagnostics), Diagnostics> {
        self.files = source.files.clone();
        let definition = source.definition(self.limits, &mut self.report);
        let root = self.fields(&definition, &APPLICATION);
        let application = self.application(&root, source);
        self.check_filters(&application);
        self.finish(application)
    }

    fn finish<T>(self, result: T) -> Result<(T, Diagnostics), Diagnostics> {
        let diagnostics = self.report.finish();
        if diagnostics.error_count() == 0 { Ok((result, diagnostics)) } else { Err(diagnostics) }
    }

    /// Each section is compiled after those whose names it uses.
    fn application(&mut self, root: &Fields, source: &Source) -> Application {
        if let Some((name, span)) = root.names("application").next() {
            self.check_name("an application", name, span);
            self.name = name.clone();
        }
        self.setting_names.declare_section(root);
        let environment = self.environment(source);
        self.settings(root, &environment, &source.settings);
        self.definitions.namespaces = self.namespaces(root).into();
        self.definitions.tables =
            root.entries("tables").map(|it| (it.name.clone(), self.table(it))).collect();
        self.functions(root);

        self.type_names.declare_section(root);
        self.properties.incomplete =
            self.type_names.incomplete || may_be_incomplete(root, "orchestrations");
        let types = root.entries("messages").filter_map(|it| self.message_type(it));
        self.types = types.map(|it| (it.name.clone(), it)).collect();

        self.map_names.declare_section(root);
        self.maps =
            root.entries("maps").filter_map(|it| Some((it.name.clone(), self.map(it)?))).collect();
        self.policy_names.declare_section(root);
        self.policies =
            root.entries("policies").map(|it| (it.name.clone(), self.policy(it))).collect();

        self.receive_port_names.incomplete = may_be_incomplete(root, "ports");
        self.send_port_names.incomplete = self.receive_port_names.incomplete;
        let (mut receive_ports, mut send_ports) = (IndexMap::new(), IndexMap::new());
        for port in root.entries("ports").filter_map(|entry| self.port(entry)) {
            match port {
                Port::Receive(port) => _ = receive_ports.insert(port.name.clone(), *port),
                Port::Send(port) => _ = send_ports.insert(port.name.clone(), *port),
            }
        }

        for (name, span) in std::mem::take(&mut self.acknowledging_ports) {
            self.expect_send_port(&name, &span);
        }

        self.connect_worker_maps(&mut send_ports);
        self.replies = send_ports.values().map(|it| (it.name.clone(), it.reply.clone())).collect();

        self.orchestration_names.declare_section(root);
        root.entries("orchestrations").for_each(|entry| self.calls.declare(entry));
        let orchestrations = root.entries("orchestrations").filter_map(|it| self.orchestration(it));
        let mut orchestrations = orchestrations.map(|it| (it.name.clone(), it)).collect();
        self.calls.resolve(&mut orchestrations, &mut self.report);
        self.check_paths();
        self.faults.check(&mut self.report);
        self.properties.check(&mut self.report);
        Application {
            name: self.name.clone(),
            settings: self.settings.clone(),
            namespaces: self.definitions.namespaces.clone(),
            types: std::mem::take(&mut self.types),
            maps: std::mem::take(&mut self.maps),
            policies: std::mem::take(&mut self.policies),
            track: self.track(root),
            receive_ports,
            send_ports,
            orchestrations,
        }
    }
}
