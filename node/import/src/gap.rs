//! Why something cannot be carried over, and what its owner can do about that.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Unreadable,
    Missing,
    Code,
    Assembly,
    CustomFunctoid,
    DatabaseFunctoid,
    MapFeature,
    Shape,
    Property,
    Component,
    Adapter,
    Rule,
    /// What it uses is itself left to do.
    Dependency,
    /// `fermata check` has refused what was made of it.
    Refused,
}

impl Cause {
    pub fn title(self) -> &'static str {
        self.texts().0
    }

    pub fn advice(self) -> &'static str {
        self.texts().1
    }

    fn texts(self) -> (&'static str, &'static str) {
        match self {
            Self::Unreadable => ("A file cannot be read", "Mend the file, and import again."),
            Self::Missing => (
                "A reference leads outside the solution",
                "Put what it names into the solution's folder, and import again.",
            ),
            Self::Code => {
                ("Code has no translation", "Write it as an expression, or move it into a worker.")
            }
            Self::Assembly => (
                "An assembly cannot run in the worker",
                "Add its source to the solution and import again, or port it to the worker.",
            ),
            Self::CustomFunctoid => (
                "A custom functoid is used",
                "Write what it does in XSLT, or as one of the application's functions.",
            ),
            Self::DatabaseFunctoid => (
                "A map reads a database",
                "Use one of the application's tables, or look it up with an sql port first.",
            ),
            Self::MapFeature => (
                "A map has a construct whose result is not certain",
                "Take that part from the XSLT that Validate Map writes in Visual Studio.",
            ),
            Self::Shape => (
                "A shape has no exact equivalent",
                "Write it as steps; the manual's guide to a move lists the nearest.",
            ),
            Self::Property => (
                "A context property has no equivalent",
                "Use an option of the port, or a property that the application sets.",
            ),
            Self::Component => (
                "A pipeline component has no equivalent",
                "Use a format or a stage that does the same, or a worker.",
            ),
            Self::Adapter => (
                "An adapter, or one of its settings, has no equivalent",
                "Choose the nearest transport and its options, or write a worker.",
            ),
            Self::Rule => ("A rule has no exact equivalent", "Write it as a policy's rule."),
            Self::Dependency => {
                ("It uses something that is left to do", "Finish that, and then remove this stop.")
            }
            Self::Refused => (
                "Fermata's checks refuse the translation",
                "Write it so that `fermata check` passes.",
            ),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Gap {
    pub(crate) cause: Cause,
    pub(crate) detail: String,
}

pub(crate) type Outcome<T> = Result<T, Gap>;

impl Gap {
    pub(crate) fn new(cause: Cause, detail: impl AsRef<str>) -> Self {
        Self { cause, detail: without_passwords(detail.as_ref()) }
    }

    /// For a comment that stands where the translation would.
    pub(crate) fn to_do(&self, original: &str) -> String {
        let mut comment = format!("TODO: {}.\n{}", self.detail, self.cause.advice());
        if !original.trim().is_empty() {
            comment += "\nThe original:";
            for line in without_passwords(original).lines().filter(|it| !it.trim().is_empty()) {
                comment += &format!("\n  {}", line.trim_end());
            }
        }
        comment
    }

    /// For whoever finds a message that has come to this place.
    pub(crate) fn reason(&self) -> String {
        format!("not imported: {}", self.detail)
    }
}

pub(crate) fn gap<T>(cause: Cause, detail: impl AsRef<str>) -> Outcome<T> {
    Err(Gap::new(cause, detail))
}

/// Hides those of connection strings, of URLs, and of assignments to something named as one.
pub(crate) fn without_passwords(text: &str) -> String {
    static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"(?:(?:password|pwd|secret|accesskey|apikey|token)\w*|[?&](?:code|sig|[\w-]*key))\)?\s*=\s*";
        Regex::new(&format!(
            r#"(?i)({name}@?")[^"]+|({name})[^;"&\s=][^;"&\n]*|(://[^/:@\s]+:)[^/@\s]+(@)"#
        ))
        .expect("it is valid")
    });
    PASSWORD.replace_all(text, "$1$2$3***$4").into_owned()
}
