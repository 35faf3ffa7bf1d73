//! What has become of each schema, map, orchestration, pipeline, port and policy.

use std::collections::BTreeSet;

use crate::gap::{Cause, Gap, without_passwords};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Schema,
    Map,
    Orchestration,
    Pipeline,
    Port,
    Policy,
}

impl Kind {
    pub(crate) const ALL: [Self; 6] =
        [Self::Schema, Self::Map, Self::Orchestration, Self::Pipeline, Self::Port, Self::Policy];

    pub fn name(self) -> &'static str {
        ["schema", "map", "orchestration", "pipeline", "port", "policy"][self as usize]
    }

    pub fn heading(self) -> &'static str {
        ["Schemas", "Maps", "Orchestrations", "Pipelines", "Ports", "Policies"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// A node runs all of it.
    Native,
    /// It needs the application's .NET worker.
    Worker,
    /// Some of it is left to do.
    Manual,
}

impl Standing {
    pub fn name(self) -> &'static str {
        ["native", "worker", "manual"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Artifact {
    /// Its file, from the solution's folder.
    pub source: String,
    pub kind: Kind,
    /// In its application.
    pub name: String,
    pub standing: Standing,
    pub(crate) to_do: Vec<ToDo>,
    pub(crate) remarks: Vec<String>,
    pub(crate) differences: BTreeSet<Difference>,
}

#[derive(Clone, Debug)]
pub(crate) struct ToDo {
    pub(crate) cause: Cause,
    pub(crate) detail: String,
    /// In its source.
    pub(crate) line: usize,
}

impl Artifact {
    pub(crate) fn new(kind: Kind, source: String, name: &str) -> Self {
        let (to_do, remarks, differences) = Default::default();
        Self {
            source,
            kind,
            name: name.into(),
            standing: Standing::Native,
            to_do,
            remarks,
            differences,
        }
    }

    pub(crate) fn leave(&mut self, gap: &Gap, line: usize) {
        self.standing = Standing::Manual;
        if !self.to_do.iter().any(|it| it.detail == gap.detail && it.line == line) {
            self.to_do.push(ToDo { cause: gap.cause, detail: gap.detail.clone(), line });
        }
    }

    pub(crate) fn needs_worker(&mut self, why: &str) {
        self.standing = self.standing.max(Standing::Worker);
        self.remark(why);
    }

    pub(crate) fn remark(&mut self, remark: &str) {
        let remark = without_passwords(remark);
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    pub(crate) fn differs(&mut self, difference: Difference) {
        self.differences.insert(difference);
    }

    /// What is left to do, what else there is to know, and how it behaves otherwise on purpose.
    pub fn notes(&self) -> Vec<String> {
        let to_do = self
            .to_do
            .iter()
            .map(|it| format!("line {}: {}. {}", it.line, it.detail, it.cause.advice()));
        let differences = self.differences.iter().map(|it| it.text().into());
        to_do.chain(self.remarks.iter().cloned()).chain(differences).collect()
    }
}

/// Where an application behaves otherwise than BizTalk, on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Difference {
    Zombies,
    OneHolder,
    Uncaught,
    FaultClasses,
    NotAtomic,
    Properties,
    NamedPort,
    Request,
    Clock,
    Culture,
    NewerDotnet,
    FileName,
    FileClash,
    FlatValues,
    Tls,
    RuleUpdates,
    LetterCase,
    RowByRow,
    ErrorReport,
}

impl Difference {
    pub(crate) fn text(self) -> &'static str {
        match self {
            Self::Zombies => {
                "There are no zombies: a message that its instance does not take starts the next one, or is held."
            }
            Self::OneHolder => {
                "One instance holds a correlation's key at a time, and another with the same key waits for it."
            }
            Self::Uncaught => {
                "A fault that nothing catches suspends the instance at its step, and compensates nothing."
            }
            Self::FaultClasses => {
                "Faults have no classes: a handler for one such as FormatException takes any fault of an expression."
            }
            Self::NotAtomic => {
                "An atomic scope that waits is long-running, so its variables are not rolled back."
            }
            Self::Properties => {
                "A constructed message has the properties of its source, and a filter sees every property, promoted or not."
            }
            Self::NamedPort => "What is sent to a bound port starts no orchestration.",
            Self::Request => {
                "A request and its response are one step, so the shapes between them do not run meanwhile."
            }
            Self::Clock => "The present is in UTC, and not in the server's time zone.",
            Self::Culture => {
                "Code reads and writes numbers and dates as on a server set to en-US and UTC. A whole number that overflows does not wrap around, and a double that is infinite or no number is a fault."
            }
            Self::NewerDotnet => {
                "The worker runs on today's .NET, which may print a double with 17 digits where BizTalk printed 15, and goes through a Hashtable in another order."
            }
            Self::FileName => "ReceivedFileName is the file's name, without its folder.",
            Self::FileClash => {
                "A file whose name is taken gets a suffix, where BizTalk would retry and suspend."
            }
            Self::FlatValues => {
                "A value that is too long for its positional field is a fault, and is never cut."
            }
            Self::Tls => {
                "The connection must have TLS. Give the port `tls: false` if its server has none."
            }
            Self::LetterCase => {
                "Filters and correlations compare text with its letter case, which SQL Server may have ignored."
            }
            Self::RowByRow => {
                "Each row of a poll is a message, and a row that the last poll had is not taken again."
            }
            Self::ErrorReport => {
                "A failed message has Fermata's code and description, and its port's name as its location."
            }
            Self::RuleUpdates => "Update wakes only the rules that read a field which has changed.",
        }
    }
}
