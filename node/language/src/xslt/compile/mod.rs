//! From a stylesheet's files to a [`Program`].
//!
//! Invariant: compiling goes on after a mistake, and puts in its place something that fails when it
//! is run. So `check` reports them all, and a version that an earlier release accepted still runs
//! the parts that worked.

mod declarations;
mod expressions;
mod formats;
mod instructions;
mod literals;
mod modules;
mod refusals;

use ahash::{HashMap, HashSet};

use self::modules::Declaration;
use super::library::{FileId, Library, Place};
use super::program::{Program, Site, expanded, resolve};
use super::rules::{Rule, Rules};
use super::{Problem, XSLT};
use crate::document::excerpt;
use crate::expression::Definitions;
use crate::{Limits, Name, did_you_mean};

/// A node of a stylesheet.
type Element<'s> = roxmltree::Node<'s, 's>;
/// The error says what is wrong with the element at hand.
type Compiled<T> = Result<T, String>;

/// More errors, or more warnings, would only hide the first.
const PROBLEMS_MAX: usize = 20;

struct Compiler<'s> {
    library: &'s Library,
    limits: &'s Limits,
    program: Program,
    problems: Vec<Problem>,
    /// The file that is being compiled.
    file: FileId,
    declared: Declared<'s>,
    /// By mode.
    rules: Vec<Vec<Rule>>,
    /// The expanded names of the variables in scope, in the order that they are bound.
    locals: Vec<Name>,
    /// Each name and URI is stored once.
    strings: HashSet<Name>,
}

/// What may be used before the place that declares it. The keys are expanded names.
#[derive(Default)]
struct Declared<'s> {
    globals: HashMap<String, (usize, Declaration<'s>)>,
    templates: HashMap<String, (usize, Declaration<'s>)>,
    functions: HashMap<String, (usize, Declaration<'s>)>,
    attribute_sets: HashMap<String, usize>,
    modes: HashMap<String, usize>,
    /// From a URI in the stylesheet to that in the result.
    aliases: HashMap<&'s str, &'s str>,
    /// The names, as written, that `function-available()` or `element-available()` is asked about.
    /// A stylesheet may use those though they are missing.
    optional: HashSet<&'s str>,
}

pub(super) fn compile(
    library: &Library,
    main: FileId,
    definitions: &Definitions,
    limits: &Limits,
) -> Result<(Program, Vec<Problem>), String> {
    let root = library.xml(main)?.node(0);
    let mut compiler = Compiler {
        library,
        limits,
        program: Program { named_functions: definitions.functions.clone(), ..Program::default() },
        problems: Vec::new(),
        file: main,
        declared: Declared::default(),
        rules: vec![Vec::new()],
        locals: Vec::new(),
        strings: HashSet::default(),
    };
    let declarations = compiler.load(root);
    compiler.declarations(&declarations);
    compiler.program.modes = compiler.rules.into_iter().map(Rules::new).collect();
    Ok((compiler.program, compiler.problems))
}

impl<'s> Compiler<'s> {
    fn place(&self, node: Element<'_>) -> Place {
        Place(self.file, node.id())
    }

    fn error(&mut self, node: Element<'_>, message: &str) {
        self.report(node, message, true);
    }

    fn warning(&mut self, node: Element<'_>, message: &str) {
        self.report(node, message, false);
    }

    fn report(&mut self, node: Element<'_>, message: &str, is_error: bool) {
        if self.problems.iter().filter(|it| it.is_error == is_error).count() < PROBLEMS_MAX {
            let message = self.library.describe(self.place(node), message);
            if self.problems.iter().all(|it| it.message != message) {
                self.problems.push(Problem { message, is_error });
            }
        }
    }

    /// Reports the error, if there is one.
    fn checked<T>(&mut self, node: Element<'_>, result: Compiled<T>) -> Option<T> {
        result.map_err(|message| self.error(node, &message)).ok()
    }

    fn intern(&mut self, text: &str) -> Name {
        self.strings.get(text).cloned().unwrap_or_else(|| {
            let name = Name::from(text);
            self.strings.insert(name.clone());
            name
        })
    }

    fn site(&mut self, element: Element<'s>) -> Site {
        let all = element.namespaces();
        let namespaces =
            all.map(|it| (self.intern(it.name().unwrap_or_default()), self.intern(it.uri())));
        Site { namespaces: namespaces.collect(), file: self.file }
    }

    fn mode(&mut self, element: Element<'s>) -> Compiled<usize> {
        let Some(mode) = element.attribute("mode") else { return Ok(0) };
        let next = self.rules.len();
        let mode = *self.declared.modes.entry(expand(element, mode)?).or_insert(next);
        self.rules.resize_with(next.max(mode + 1), Vec::new);
        Ok(mode)
    }
}

/// Its local name, if it is an element of XSLT.
fn xsl_name<'s>(node: Element<'s>) -> Option<&'s str> {
    (node.tag_name().namespace() == Some(XSLT)).then(|| node.tag_name().name())
}

fn children_named<'s>(parent: Element<'s>, name: &str) -> impl Iterator<Item = Element<'s>> {
    parent.children().filter(move |child| xsl_name(*child) == Some(name))
}

fn required<'s>(element: Element<'s>, attribute: &str) -> Compiled<&'s str> {
    let name = excerpt(crate::document::Xml::written_name(element));
    element.attribute(attribute).ok_or_else(|| format!("{name} needs `{attribute}`"))
}

fn yes_or_no(element: Element<'_>, attribute: &str) -> Compiled<Option<bool>> {
    match element.attribute(attribute).map(str::trim) {
        None => Ok(None),
        Some("yes") => Ok(Some(true)),
        Some("no") => Ok(Some(false)),
        Some(other) => Err(format!("`{attribute}` is yes or no, not {:?}", excerpt(other))),
    }
}

/// The URI and the local part of a name that is written on `element`.
fn split<'s, 'n>(element: Element<'s>, name: &'n str) -> Compiled<(&'s str, &'n str)> {
    resolve(name.trim(), |prefix| element.lookup_namespace_uri(Some(prefix)))
}

fn expand(element: Element<'_>, name: &str) -> Compiled<String> {
    split(element, name).map(expanded)
}

/// The expanded name in its `name`.
fn name_of(element: Element<'_>) -> Compiled<String> {
    expand(element, required(element, "name")?)
}

/// Says that there is no `what` of that `name`, and which of those `known` may be meant.
fn unknown<'k>(what: &str, name: &str, known: impl Iterator<Item = &'k str>) -> String {
    let mut known = Vec::from_iter(known);
    known.sort_unstable();
    let hint = did_you_mean(name, known).map(|near| format!("; did you mean {near}?"));
    format!("there is no {what} named {}{}", excerpt(name), hint.unwrap_or_default())
}
