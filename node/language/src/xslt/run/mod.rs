//! One run of a stylesheet.

mod budget;
mod documents;
mod instructions;
mod matching;
mod named;
mod names;
mod numbering;
mod numerals;
mod sorting;
mod templates;
mod variables;

use ahash::{HashMap, HashSet};
use typed_arena::Arena;

use self::budget::Budget;
use self::documents::KeyIndex;
use self::variables::GlobalState;
use super::library::{FileId, Library, Place};
use super::program::{Callee, Program, Template};
use super::tree::{Builder, Node, NodeId, Tree};
use super::{Input, Stylesheet};
use crate::document::Payload;
use crate::document::xpath::{self, Environment, Held, Namesakes, Object, Outcome, Variable};
use crate::{Document, EvalError, Limits};

pub(super) type Value<'a> = Object<'a, Node<'a>, f64>;
pub(super) type NodeSet<'a> = xpath::NodeSet<Node<'a>>;
pub(super) type Context<'a> = xpath::Context<Node<'a>>;
pub(super) type Call<'a, 'r> = xpath::Call<'a, 'r, Run<'a>>;

pub(super) struct Run<'a> {
    pub(super) program: &'a Program,
    pub(super) library: &'a Library,
    pub(super) input: &'a Input<'a>,
    budget: Budget<'a>,

    /// Trees and computed names last until the run ends, so that a node is just a reference.
    trees: &'a Arena<Tree<'a>>,
    strings: &'a Arena<u8>,
    bodies: &'a Arena<Document>,
    known_strings: HashSet<&'a str>,
    /// The memory of those, and of the caches below.
    kept: Held,

    /// The root of the source, once that has been read.
    source: Option<Node<'a>>,
    /// The result, or the innermost fragment that is being made.
    output: Builder<'a>,
    is_in_fragment: bool,
    globals: Vec<GlobalState<'a>>,
    /// The variables of all the templates in progress.
    locals: Vec<Value<'a>>,
    frame: Frame<'a>,
    /// What `func:result` has given, in the innermost function.
    result: Option<Value<'a>>,

    documents: HashMap<FileId, Node<'a>>,
    /// By name and tree. `None` while one is being built.
    keys: HashMap<(&'a str, u32), Option<KeyIndex<'a>>>,
    /// What a positional step of a pattern selects, by its address and the parent.
    selections: HashMap<(usize, NodeId), NodeSet<'a>>,
    /// The node that an `xsl:number` has counted last and its number, by its address and the level.
    counted: HashMap<(usize, usize), (Node<'a>, usize)>,

    /// What `bt:keep()` has stored, by name.
    pub(super) fields: HashMap<String, String>,
    /// How often it has drawn random bytes.
    draws: u64,
    /// The last `xsl:message`, which often says why the next one ends the run.
    last_message: Option<String>,
    /// The innermost instruction that an error has come from.
    failed_at: Option<Place>,
}

/// What belongs to the innermost template.
#[derive(Clone, Copy, Default)]
struct Frame<'a> {
    /// Where its variables start in [`Run::locals`].
    base: usize,
    /// What `current()` gives.
    current: Option<Node<'a>>,
    /// The template that matched and the mode, for `xsl:apply-imports`.
    rule: Option<(&'a Template, usize)>,
    depth: usize,
}

pub(super) fn run(
    stylesheet: &Stylesheet,
    input: &Input<'_>,
    limits: &Limits,
) -> Result<Payload, String> {
    let Stylesheet { library, program } = stylesheet;
    let (strings, bodies) = (Arena::with_capacity(0), Arena::with_capacity(0));
    let trees = Arena::new();
    let mut run = Run {
        program,
        library,
        input,
        budget: Budget::new(limits),
        trees: &trees,
        strings: &strings,
        bodies: &bodies,
        known_strings: HashSet::default(),
        kept: Held::new(0),
        source: None,
        output: Builder::new(),
        is_in_fragment: false,
        globals: program.globals.iter().map(|_| GlobalState::Unevaluated).collect(),
        locals: Vec::new(),
        frame: Frame::default(),
        result: None,
        documents: HashMap::default(),
        keys: HashMap::default(),
        selections: HashMap::default(),
        counted: HashMap::default(),
        fields: HashMap::default(),
        draws: 0,
        last_message: None,
        failed_at: None,
    };
    match run.start() {
        Ok(root) => program.output.write(root, limits.message_bytes),
        Err(error) => {
            let earlier = run.last_message.map(|it| format!(" (after the message {it:?})"));
            let message = format!("{error}{}", earlier.unwrap_or_default());
            Err(run.failed_at.map_or_else(|| message.clone(), |at| library.describe(at, &message)))
        }
    }
}

pub(super) fn fail<T>(message: impl Into<String>) -> Outcome<T> {
    Err(EvalError::new(message))
}

impl<'a> Run<'a> {
    /// Up to 32 random bytes, which follow from the seed and from how often it has drawn.
    pub(super) fn draw<const N: usize>(&mut self) -> [u8; N] {
        self.draws += 1;
        let input = [&self.input.seed.to_be_bytes()[..], &self.draws.to_be_bytes()].concat();
        *blake3::hash(&input).as_bytes().first_chunk().expect("it has 32 bytes")
    }

    /// Gives the root of the result.
    fn start(&mut self) -> Outcome<Node<'a>> {
        let source = self.read_source()?;
        // One that nothing reads may still end the run, with `xsl:message`.
        (0..self.globals.len()).try_for_each(|index| self.global(index).map(drop))?;
        self.apply_templates(source.into(), 0, &[], 0..usize::MAX)?;
        let result = std::mem::replace(&mut self.output, Builder::new()).finish();
        Ok(self.trees.alloc(result).root())
    }

    pub(super) fn current(&self) -> Node<'a> {
        self.frame.current.expect("it is set before any XPath is evaluated")
    }

    /// Gives the root of a tree that will last as long as the run.
    pub(super) fn keep_tree(&mut self, mut tree: Tree<'a>) -> Outcome<Node<'a>> {
        self.reserve(tree.memory())?;
        self.kept.add(tree.memory());
        tree.number = self.trees.len() as u32;
        Ok(self.trees.alloc(tree).root())
    }

    /// Notes where an error has come from, unless something inside that has.
    fn blame<T>(&mut self, place: Place, outcome: Outcome<T>) -> Outcome<T> {
        if outcome.is_err() {
            self.failed_at.get_or_insert(place);
        }
        outcome
    }
}

impl<'a> Environment<'a> for Run<'a> {
    type Node = Node<'a>;
    type Number = f64;

    #[inline]
    fn spend(&mut self, units: usize) -> Outcome<()> {
        if self.budget.is_check_due(units) { self.check_limits() } else { Ok(()) }
    }

    fn reserve(&mut self, bytes: usize) -> Outcome<()> {
        self.budget.check_memory(bytes.saturating_add(self.output.memory()))
    }

    fn variable(&mut self, variable: &'a Variable) -> Outcome<Value<'a>> {
        match variable {
            Variable::Local(index) => Ok(self.locals[self.frame.base + index].clone()),
            Variable::Global(index) => self.global(*index),
            Variable::Named(name) => {
                fail(format!("there is no variable or parameter named {name}"))
            }
        }
    }

    fn extension(call: &mut Call<'a, '_>, number: usize) -> Outcome<Value<'a>> {
        let program = call.environment.program;
        match &program.calls[number] {
            Callee::BuiltIn(function, site) => (function.body)(call, site),
            Callee::Defined(template) => {
                let arguments = (0..call.arguments.len()).map(|index| call.object(index));
                let arguments = arguments.collect::<Outcome<_>>()?;
                call.environment.call_function(
                    &program.templates[*template],
                    arguments,
                    call.context,
                )
            }
            Callee::Named(function) => named::call(call, function),
            Callee::Failure(message) => fail(message),
        }
    }

    fn is_wide(&self, parent: Node<'a>) -> bool {
        parent.is_wide()
    }

    fn namesakes(&self, parent: Node<'a>, local_name: &str) -> Outcome<Namesakes> {
        parent.namesakes(local_name)
    }

    fn child(&self, parent: Node<'a>, ordinal: u32) -> Node<'a> {
        parent.at(ordinal)
    }

    fn fragment_root(&mut self, text: &str) -> Outcome<Node<'a>> {
        let mut fragment = Builder::new();
        fragment.text(text, true);
        self.keep_tree(fragment.finish())
    }
}
