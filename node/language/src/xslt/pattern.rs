//! Patterns: the XPaths that are matched against a node, from their last step to their first.

use crate::document::xpath::{Axis, Expr, Function, Start, Step, Test, Variable};

/// A node matches if it matches any alternative.
pub(super) struct Pattern(pub(super) Vec<Alternative>);

pub(super) struct Alternative {
    pub(super) anchor: Anchor,
    pub(super) steps: Vec<PatternStep>,
}

/// Where the first step starts.
pub(super) enum Anchor {
    Anywhere,
    Root,
    /// At a node of a call to `id()` or `key()`.
    Among(Expr),
}

pub(super) struct PatternStep {
    pub(super) step: Step,
    /// Whether a predicate may depend on a node's place among its siblings.
    pub(super) is_positional: bool,
    /// Whether it says the same of a node throughout a run.
    pub(super) is_constant: bool,
}

/// Matching recurses once for each.
const STEPS_MAX: usize = 256;

impl Pattern {
    /// `None` if `expr` is an XPath, but no pattern.
    pub(super) fn new(expr: Expr) -> Option<Self> {
        let paths = if let Expr::Union(paths) = expr { paths } else { vec![expr] };
        paths.into_iter().map(Alternative::new).collect::<Option<_>>().map(Self)
    }

    pub(super) fn is_constant(&self) -> bool {
        self.0.iter().all(|it| {
            !matches!(&it.anchor, Anchor::Among(call) if varies(call))
                && it.steps.iter().all(|step| step.is_constant)
        })
    }
}

impl Alternative {
    fn new(expr: Expr) -> Option<Self> {
        let among = |call| {
            matches!(call, Expr::Call(Function::Id, _) | Expr::Extension(..))
                .then(|| Anchor::Among(call))
        };
        let (anchor, steps) = match expr {
            Expr::Path(Start::Context, steps) => (Anchor::Anywhere, steps),
            Expr::Path(Start::Root, steps) => (Anchor::Root, steps),
            Expr::Path(Start::Filter(call, its), steps) if its.is_empty() => (among(*call)?, steps),
            call => (among(call)?, Vec::new()),
        };
        let goes_down = |it: &Step| matches!(it.axis, Axis::Child | Axis::Attribute);
        let is_valid = steps.iter().all(|it| goes_down(it) || it.is_any_depth())
            && steps.last().is_none_or(goes_down)
            && steps.len() <= STEPS_MAX;
        is_valid.then(|| Self { anchor, steps: steps.into_iter().map(PatternStep::new).collect() })
    }

    pub(super) fn default_priority(&self) -> f64 {
        match (&self.anchor, &self.steps[..]) {
            (Anchor::Anywhere, [only]) if only.step.predicates.is_empty() => {
                priority_of(&only.step.test)
            }
            _ => 0.5,
        }
    }
}

impl PatternStep {
    fn new(step: Step) -> Self {
        let asks_place =
            |it: &Expr| matches!(it, Expr::Call(Function::Position | Function::Last, _));
        let is_positional =
            step.predicates.iter().any(|it| it.may_be_number() || it.any(false, &asks_place));
        Self { is_positional, is_constant: !step.predicates.iter().any(varies), step }
    }
}

pub(super) fn priority_of(test: &Test) -> f64 {
    match test {
        Test::Name { local: Some(_), .. } | Test::Instruction(Some(_)) => 0.0,
        Test::Name { uri: Some(_), .. } => -0.25,
        _ => -0.5,
    }
}

/// Whether it reads a local variable, or may call `current()`, which has no arguments.
fn varies(expr: &Expr) -> bool {
    expr.any(true, &|it| match it {
        Expr::Extension(_, arguments) => arguments.is_empty(),
        other => matches!(other, Expr::Variable(Variable::Local(_))),
    })
}
