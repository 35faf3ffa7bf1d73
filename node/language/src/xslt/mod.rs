//! XSLT 1.0, with EXSLT.
//!
//! [`compile`] turns a stylesheet's files into a [`program`], once. [`run`] copies a source into a
//! [`tree`], and runs the program to build another, which [`output`] writes. To add a function, add
//! a row to a table in [`functions`].
//!
//! Invariants: a run reaches nothing but its sources and the application's own files. It ends within
//! its limits of time, memory and depth, whatever the stack of the thread that it is on.
//!
//! These modules follow a recursive grammar, so they may import each other.

mod compile;
mod functions;
mod library;
mod output;
mod pattern;
mod program;
mod references;
mod rules;
mod run;
mod tree;

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use jiff::Timestamp;

use self::library::Library;
use self::program::Program;
pub(crate) use self::references::{Reference, references};
use crate::document::{Payload, Xml};
use crate::expression::Definitions;
use crate::{Limits, Map};

const XSLT: &str = "http://www.w3.org/1999/XSL/Transform";
const MSXSL: &str = "urn:schemas-microsoft-com:xslt";
const EXSLT_FUNCTIONS: &str = "http://exslt.org/functions";
/// The namespace of the `Root` in which BizTalk wraps the sources of a map that has several.
pub(crate) const WRAPPER: &str = "http://schemas.microsoft.com/BizTalk/2003/aggschema";
/// The namespace of the application's `functions`.
const APPLICATION_FUNCTIONS: &str = "urn:fermata:functions";

/// A compiled stylesheet, which any number of threads may apply at once.
pub struct Stylesheet {
    library: Library,
    program: Program,
}

/// Something that `check` says of a stylesheet.
pub(crate) struct Problem {
    /// It starts with the file and the line.
    pub(crate) message: String,
    pub(crate) is_error: bool,
}

pub(crate) enum Sources<'a> {
    One(&'a Xml),
    /// They are wrapped as BizTalk wraps them.
    Several(Vec<&'a Xml>),
}

/// All that the result of a run depends on, besides the stylesheet.
pub(crate) struct Input<'a> {
    pub(crate) sources: Sources<'a>,
    /// By the names of the stylesheet's `xsl:param`s.
    pub(crate) parameters: &'a Map,
    /// What EXSLT's dates take for the present.
    pub(crate) now: Timestamp,
    /// What `math:random()` follows from.
    pub(crate) seed: u128,
}

impl Stylesheet {
    /// Compiles the one at `path` among an application's `files`. It fails only if that cannot be
    /// read. Any other mistake is a problem, and fails a run that comes to it.
    pub(crate) fn compile(
        path: &str,
        files: &BTreeMap<String, Bytes>,
        definitions: &Definitions,
        limits: &Limits,
    ) -> Result<(Self, Vec<Problem>), String> {
        let library = Library::new(files, limits);
        let (program, problems) =
            compile::compile(&library, library.main(path)?, definitions, limits)?;
        Ok((Self { library, program }, problems))
    }

    /// The names of its top-level `xsl:param`s.
    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.program.globals.iter().filter_map(|global| global.parameter.as_deref())
    }

    /// It blocks for up to [`Limits::xslt_time`].
    pub(crate) fn apply(&self, input: &Input<'_>, limits: &Limits) -> Result<Payload, String> {
        run::run(self, input, limits)
    }
}

impl fmt::Debug for Stylesheet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stylesheet({} templates)", self.program.templates.len())
    }
}
