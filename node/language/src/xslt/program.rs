//! A stylesheet as it is run. Names have become indexes, wherever they are not computed.

use std::ops::Range;

use std::sync::Arc;

use ahash::HashMap;

use super::functions::{DecimalFormat, Function};
use super::library::{FileId, Place};
use super::output::Output;
use super::pattern::Pattern;
use super::rules::Rules;
use super::tree::QName;
use crate::Name;
use crate::document::excerpt;
use crate::document::xpath::{Expr, Test, qualified_length};
use crate::expression::NamedFunction;

#[derive(Default)]
pub(super) struct Program {
    /// Those of `xsl:template`, then those of `func:function`.
    pub(super) templates: Vec<Template>,
    /// By mode, of which the default is the first.
    pub(super) modes: Vec<Rules>,
    pub(super) globals: Vec<Global>,
    pub(super) attribute_sets: Vec<Block>,
    /// By [`expanded`] name.
    pub(super) keys: HashMap<String, Vec<Key>>,
    /// By expanded name, which is empty for the default.
    pub(super) decimal_formats: HashMap<String, DecimalFormat>,
    /// The template of each `func:function`, by expanded name.
    pub(super) functions: HashMap<String, usize>,
    /// The application's.
    pub(super) named_functions: indexmap::IndexMap<crate::Name, Arc<NamedFunction>>,
    /// By the number in an [`Expr::Extension`].
    pub(super) calls: Vec<Callee>,
    /// The elements of `xsl:strip-space` (true) and `xsl:preserve-space`. The last that fits wins.
    pub(super) spaces: Vec<(Test, bool)>,
    pub(super) output: Output,
}

pub(super) struct Template {
    pub(super) parameters: Vec<Parameter>,
    pub(super) body: Block,
    /// The precedences of what its stylesheet imports.
    pub(super) imports: Range<usize>,
}

/// An `xsl:param` with its default, or an `xsl:with-param`.
pub(super) struct Parameter {
    pub(super) name: Name,
    pub(super) value: Binding,
    pub(super) place: Place,
}

pub(super) struct Global {
    pub(super) name: Name,
    /// What `with` calls it, if it is an `xsl:param`.
    pub(super) parameter: Option<Name>,
    pub(super) value: Binding,
    pub(super) place: Place,
}

pub(super) enum Binding {
    Select(Expr),
    Content(Block),
}

pub(super) struct Key {
    pub(super) pattern: Pattern,
    pub(super) value: Expr,
}

pub(super) enum Callee {
    BuiltIn(&'static Function, Site),
    /// A `func:function`, by its template.
    Defined(usize),
    Named(Arc<NamedFunction>),
    /// What could not be compiled, and why.
    Failure(String),
}

/// What a name or a path that is computed at some place in a stylesheet is relative to.
pub(super) struct Site {
    pub(super) file: FileId,
    /// Each prefix with its URI. The default namespace has an empty prefix.
    pub(super) namespaces: Vec<(Name, Name)>,
}

impl Site {
    pub(super) fn uri(&self, prefix: &str) -> Option<&str> {
        self.namespaces.iter().find(|it| *it.0 == *prefix).map(|it| &*it.1)
    }

    /// The URI and the local part of a name. With no prefix it is in no namespace.
    pub(super) fn resolve<'n>(&self, name: &'n str) -> Result<(&str, &'n str), String> {
        resolve(name, |prefix| self.uri(prefix))
    }
}

pub(super) fn resolve<'n, 'u>(
    name: &'n str,
    uri_of: impl FnOnce(&str) -> Option<&'u str>,
) -> Result<(&'u str, &'n str), String> {
    check_name(name)?;
    match name.split_once(':') {
        None => Ok(("", name)),
        Some(("xml", local)) => Ok((roxmltree::NS_XML_URI, local)),
        Some((prefix, local)) => Ok((uri_of(prefix).ok_or_else(|| undeclared(prefix))?, local)),
    }
}

pub(super) fn check_name(name: &str) -> Result<(), String> {
    match name.is_empty() || qualified_length(name) < name.len() {
        true => Err(format!("{:?} is not a valid XML name", excerpt(name))),
        false => Ok(()),
    }
}

pub(super) fn undeclared(prefix: &str) -> String {
    format!("the prefix {0} is not declared; add xmlns:{0}", excerpt(prefix))
}

/// One string for a URI and a local name, whatever the prefix.
pub(super) fn expanded((uri, local): (&str, &str)) -> String {
    if uri.is_empty() { local.into() } else { format!("{{{uri}}}{local}") }
}

pub(super) type Block = Vec<Instruction>;

pub(super) struct Instruction {
    pub(super) action: Action,
    pub(super) place: Place,
}

/// A value template: the pieces that its text is joined from.
pub(super) type Pieces = Vec<Expr>;

pub(super) enum Action {
    /// `xsl:value-of`, or plain text.
    Text {
        value: Expr,
        is_escaped: bool,
    },
    Literal(Box<Literal>),
    Element(Box<ComputedName>, Block),
    Attribute(Box<ComputedName>, Block),
    UseAttributeSets(Vec<usize>),
    Comment(Block),
    ProcessingInstruction(Pieces, Block),
    /// With the attribute sets for an element.
    Copy(Vec<usize>, Block),
    CopyOf(Expr),
    Number(Box<Numbering>),
    ApplyTemplates {
        select: Expr,
        mode: usize,
        sorts: Vec<Sort>,
        arguments: Vec<Parameter>,
    },
    ApplyImports(Vec<Parameter>),
    CallTemplate(usize, Vec<Parameter>),
    ForEach(Expr, Vec<Sort>, Block),
    /// The first block whose test holds, or else the last. Also `xsl:if`, and `xsl:fallback`.
    Choose(Vec<(Expr, Block)>, Block),
    /// It takes the next place among the variables in scope.
    Variable(Binding),
    Message {
        content: Block,
        terminates: bool,
    },
    /// `func:result`.
    Result(Binding),
    /// What could not be compiled, and why.
    Failure(String),
}

/// A literal result element.
pub(super) struct Literal {
    pub(super) name: FixedName,
    pub(super) namespaces: Vec<(Name, Name)>,
    pub(super) attribute_sets: Vec<usize>,
    pub(super) attributes: Vec<(FixedName, Pieces)>,
    pub(super) content: Block,
}

pub(super) struct FixedName {
    pub(super) written: Name,
    pub(super) uri: Name,
}

impl FixedName {
    pub(super) fn get(&self) -> QName<'_> {
        QName::new(&self.written, &self.uri)
    }
}

pub(super) struct ComputedName {
    pub(super) name: Pieces,
    pub(super) namespace: Option<Pieces>,
    pub(super) site: Site,
}

/// An attribute that is left out has no pieces.
pub(super) struct Sort {
    pub(super) select: Expr,
    pub(super) data_type: Pieces,
    pub(super) order: Pieces,
    pub(super) case_order: Pieces,
    pub(super) language: Pieces,
}

pub(super) struct Numbering {
    pub(super) value: Option<Expr>,
    pub(super) level: Level,
    pub(super) count: Option<Pattern>,
    pub(super) from: Option<Pattern>,
    pub(super) format: Pieces,
    pub(super) grouping_separator: Pieces,
    pub(super) grouping_size: Pieces,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Level {
    Single,
    Multiple,
    Any,
}
