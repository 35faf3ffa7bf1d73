//! .NET's classes of exceptions, as types of faults.
//!
//! A fault's type is the name of its class. Types have no hierarchy, so a handler lists all that it takes.

use std::collections::BTreeSet;

use super::model::Shape;
use super::translator::Translator;
use crate::names::{identifier, last_part};

/// The class that every exception has.
const ANY: &str = "System.Exception";

/// The framework's classes whose base is not `SystemException`, by how their names start.
const BASES: [(&str, &str); 10] = [
    ("Application", "Exception"),
    ("System", "Exception"),
    ("ArgumentNull", "ArgumentException"),
    ("ArgumentOutOfRange", "ArgumentException"),
    ("DivideByZero", "ArithmeticException"),
    ("Overflow", "ArithmeticException"),
    ("FileNotFound", "IOException"),
    ("DirectoryNotFound", "IOException"),
    ("Web", "InvalidOperationException"),
    ("ObjectDisposed", "InvalidOperationException"),
];

/// What the framework throws where an expression fails here.
const OF_COMPUTATIONS: [&str; 10] = [
    "Argument",
    "Arithmetic",
    "DivideByZero",
    "Format",
    "InvalidCast",
    "NullReference",
    "Overflow",
    "Xml",
    "XPath",
    "MissingProperty",
];

/// No chain of base classes is longer, unless it is a circle.
const BASES_MAX: usize = 16;

pub(super) fn takes_any(class: &str) -> bool {
    ["General Exception", "Exception"].contains(&last_part(class))
}

/// Those of the engine's own faults that a handler of a class takes.
pub(super) fn built_in_faults(class: &str) -> &'static [&'static str] {
    let is_frameworks = class.starts_with("System.") || class.starts_with("Microsoft.XLANGs.");
    match last_part(class) {
        "DeliveryFailureException" => &["DeliveryFailed", "DeliveryInDoubt"],
        "SoapException" => &["SoapFault", "DeliveryFailed"],
        "TimeoutException" => &["Timeout"],
        "XLANGPipelineManagerException" | "TransformationFailureException" => &["InvalidMessage"],
        "XLANGsException" => {
            &["DeliveryFailed", "DeliveryInDoubt", "SoapFault", "InvalidMessage", "Timeout"]
        }
        "SystemException" => &["ExpressionError", "SoapFault"],
        "PolicyExecutionException" | "RuleEngineRuntimeException" => &["RuleError"],
        name if is_frameworks && OF_COMPUTATIONS.iter().any(|it| name.starts_with(it)) => {
            &["ExpressionError"]
        }
        _ => &[],
    }
}

pub(super) fn fault_name(class: &str) -> String {
    match last_part(class) {
        "RetryTransactionException" => "RetryTransaction".into(),
        name => identifier(name),
    }
}

fn classes_of(catches: &[Shape]) -> impl Iterator<Item = &str> {
    let untyped = catches.iter().filter(|it| it.kind() == "Catch" && !it.is("IsFaultMessage"));
    untyped.map(|it| it.get("ExceptionType"))
}

impl Translator<'_, '_, '_> {
    fn base_of(&self, class: &str) -> Option<String> {
        if let Some(own) = self.draft.classes().find(class, &self.service.path) {
            return own.base.clone();
        }
        let name = last_part(class);
        let known = BASES.iter().find(|it| name.strip_suffix("Exception") == Some(it.0));
        let is_systems = name != "Exception" && (class.starts_with("System.") || name == class);
        known.map(|it| it.1).or(is_systems.then_some("SystemException")).map(String::from)
    }

    fn derives(&self, class: &str, base: &str) -> bool {
        let lineage = std::iter::successors(Some(class.to_owned()), |it| self.base_of(it));
        lineage.take(BASES_MAX).any(|it| last_part(&it) == last_part(base))
    }

    /// The types of fault that a handler of a class takes.
    pub(super) fn faults_of(&self, class: &str) -> Vec<String> {
        let shapes =
            Vec::from_iter(self.services.all.iter().flat_map(|it| it.0.shape.descendants()));
        // What an orchestration throws is in a variable, or is named by its code.
        let declared =
            shapes.iter().filter(|it| it.kind() == "VariableDeclaration").map(|it| it.get("Type"));
        let made = shapes.iter().flat_map(|it| it.get("Expression").split("new ").skip(1));
        let made = made.filter_map(|it| Some(it.split_once('(')?.0.trim()));
        let of_worker = classes_of(&shapes)
            .filter(|it| self.draft.worker.reply.is_some() && !it.starts_with("Microsoft."));
        let thrown = declared
            .chain(made)
            .chain(of_worker)
            .filter(|it| it.ends_with("Exception") && self.derives(it, class));
        let own = BTreeSet::from_iter(thrown.map(fault_name));
        built_in_faults(class).iter().map(|it| (*it).into()).chain(own).collect()
    }

    /// The classes that a handler would take from the step in hand, in the order of the handlers.
    pub(super) fn caught_classes(&self) -> Vec<String> {
        let calls_it =
            |it: &Shape| it.kind() == "Call" && it.get("Invokee") == self.service.full_name;
        let callers = self.services.all.iter().map(|it| it.0.shape.descendants());
        let callers = Vec::from_iter(callers.filter(|it| it.iter().any(calls_it)));
        let all = self.guards.iter().rev().chain(&callers).flat_map(|it| classes_of(it));
        let (mut classes, mut wants_all) = (Vec::new(), false);
        for class in all {
            // Otherwise such a handler would take the exception for a failure of the worker's port.
            wants_all |= takes_any(class) || built_in_faults(class).contains(&"DeliveryFailed");
            if !takes_any(class)
                && !class.starts_with("Microsoft.")
                && !classes.iter().any(|it| it == class)
            {
                classes.push(class.to_owned());
            }
        }
        classes.extend(wants_all.then(|| ANY.into()));
        classes
    }
}
