//! Walks an XPath's tree.

use std::cmp::Ordering;

use super::functions::Call;
use super::node::Node;
use super::number::Number;
use super::object::{NodeList, NodeSet, Object, put_in_order};
use super::operators::apply;
use super::text::Text;
use super::tree::{Axis, Expr, Start, Step, Test, Variable};
use super::{Namesakes, Outcome, shortcuts};
use crate::EvalError;

/// Text costs more here than in an expression, since the cost limit also bounds its memory.
pub(crate) const BYTES_PER_UNIT: usize = 16;

/// How many nodes a step may gather, beyond twice those known to differ, before it drops repeats.
const REPEATS_MAX: usize = 1 << 16;

/// What an XPath is evaluated in.
pub(crate) trait Environment<'a>: Sized {
    type Node: Node<'a>;
    type Number: Number;

    /// Charges for work that has been done, and fails once the limit is passed.
    fn spend(&mut self, units: usize) -> Outcome<()>;

    fn variable(&mut self, variable: &'a Variable) -> Outcome<ObjectIn<'a, Self>>;

    /// Fails if there is no room for a new string of that many bytes.
    fn reserve(&mut self, _bytes: usize) -> Outcome<()> {
        Ok(())
    }

    /// Whether it is an element whose children are in an index.
    fn is_wide(&self, _parent: Self::Node) -> bool {
        false
    }

    fn namesakes(&self, _parent: Self::Node, _local_name: &str) -> Outcome<Namesakes> {
        unreachable!("no element is wide")
    }

    /// One of those, by its ordinal.
    fn child(&self, _parent: Self::Node, _ordinal: u32) -> Self::Node {
        unreachable!("no element is wide")
    }

    /// Calls the function of an [`Expr::Extension`].
    fn extension(_call: &mut Call<'a, '_, Self>, _number: usize) -> Outcome<ObjectIn<'a, Self>> {
        unreachable!("the parser has refused the call")
    }

    /// A root node for an [`Object::Fragment`] that holds nothing but `text`.
    fn fragment_root(&mut self, _text: &str) -> Outcome<Self::Node> {
        unreachable!("only XSLT makes fragments")
    }
}

pub(super) type ObjectIn<'a, E> =
    Object<'a, <E as Environment<'a>>::Node, <E as Environment<'a>>::Number>;

#[derive(Clone, Copy)]
pub(crate) struct Context<N> {
    pub(crate) node: N,
    /// From 1.
    pub(crate) position: usize,
    pub(crate) size: usize,
}

impl<N> From<N> for Context<N> {
    fn from(node: N) -> Self {
        Self { node, position: 1, size: 1 }
    }
}

impl<'a, E: Environment<'a>> Evaluator<'a> for E {}

pub(crate) trait Evaluator<'a>: Environment<'a> {
    fn evaluate(
        &mut self,
        expr: &'a Expr,
        context: Context<Self::Node>,
    ) -> Outcome<ObjectIn<'a, Self>> {
        self.spend(1)?;
        match expr {
            Expr::Literal(text) => Ok(Object::Text((**text).into())),
            Expr::Number(numeral) => {
                let number = Self::Number::literal(numeral);
                self.spend(number.cost()).map(|()| Object::Number(number))
            }
            Expr::Variable(variable) => self.variable(variable),
            Expr::Call(function, arguments) => {
                Call { environment: self, context, arguments }.core(*function)
            }
            Expr::Extension(number, arguments) => {
                Self::extension(&mut Call { environment: self, context, arguments }, *number)
            }
            Expr::Signed(is_negated, operand) => {
                let operand = self.evaluate(operand, context)?;
                let number = self.number(&operand)?;
                Ok(Object::Number(if *is_negated { number.negated() } else { number }))
            }
            Expr::Chain(first, rest) => {
                let mut left = self.evaluate(first, context)?;
                for (operator, right) in rest {
                    left = apply(self, left, *operator, right, context)?;
                }
                Ok(left)
            }
            Expr::Union(paths) => self.union(paths, context).map(Object::Nodes),
            Expr::Path(start, steps) => self.path(start, steps, context).map(Object::Nodes),
        }
    }

    /// Evaluates what must give nodes.
    fn select(
        &mut self,
        expr: &'a Expr,
        context: Context<Self::Node>,
    ) -> Outcome<NodeSet<Self::Node>> {
        let object = self.evaluate(expr, context)?;
        self.nodes(object)
    }

    /// Evaluates, and converts to a string.
    fn string(&mut self, expr: &'a Expr, context: Context<Self::Node>) -> Outcome<Text<'a>> {
        let object = self.evaluate(expr, context)?;
        self.text(&object)
    }

    fn union(
        &mut self,
        paths: &'a [Expr],
        context: Context<Self::Node>,
    ) -> Outcome<NodeSet<Self::Node>> {
        let (mut all, mut distinct) = (NodeList::new(), 0);
        for path in paths {
            all.extend_from_slice(&self.select(path, context)?);
            drop_repeats(&mut all, &mut distinct);
        }
        Ok(NodeSet::sorted(all))
    }

    fn path(
        &mut self,
        start: &'a Start,
        steps: &'a [Step],
        context: Context<Self::Node>,
    ) -> Outcome<NodeSet<Self::Node>> {
        let mut nodes = match start {
            Start::Root => NodeSet::One(context.node.root()),
            Start::Context => NodeSet::One(context.node),
            Start::Filter(set, predicates) => {
                let set = self.select(set, context)?;
                self.filter(set, predicates)?
            }
        };
        let mut steps = steps.iter().peekable();
        while let Some(step) = steps.next() {
            // `//name` needs no set of all the nodes.
            let is_plain_child = |it: &&Step| it.axis == Axis::Child && it.predicates.is_empty();
            let (axis, step) = match steps.next_if(|it| step.is_any_depth() && is_plain_child(it)) {
                Some(child) => (Axis::Descendant, child),
                None => (step.axis, step),
            };
            let (mut next, mut distinct) = (NodeList::new(), 0);
            self.spend(nodes.len().max(1))?;
            for node in nodes.iter() {
                self.step(*node, axis, &step.test, &step.predicates, &mut next)?;
                drop_repeats(&mut next, &mut distinct);
            }
            nodes = NodeSet::sorted(next);
        }
        Ok(nodes)
    }

    /// Adds what a step selects from one node to `found`, in document order.
    fn step(
        &mut self,
        from: Self::Node,
        axis: Axis,
        test: &Test,
        predicates: &'a [Expr],
        found: &mut NodeList<Self::Node>,
    ) -> Outcome<()> {
        if axis == Axis::Child
            && let Some((children, mut predicates)) =
                shortcuts::indexed_children(self, from, test, predicates)?
        {
            let mut children = &children[..];
            if let [first, rest @ ..] = predicates
                && let Some(range) = shortcuts::kept_range(self, first, from, children.len())?
            {
                (children, predicates) = (&children[range], rest);
            }
            self.spend(children.len())?;
            let children = children.iter().map(|it| self.child(from, *it)).collect();
            found.extend_from_slice(&self.filter(children, predicates)?);
            return Ok(());
        }
        // The walk stops at a constant position. Otherwise `preceding-sibling::Line[1]` of every
        // line would take quadratic time.
        let needed = match predicates.first() {
            Some(Expr::Number(position)) => position.float as usize,
            _ => usize::MAX,
        };
        let (start, mut visited) = (found.len(), 0);
        from.walk(axis, |node| {
            visited += 1;
            if node.passes(test, axis) {
                found.push(node);
            }
            found.len() - start < needed
        });
        self.spend(visited)?;
        if !predicates.is_empty() {
            let kept = self.filter(found.drain(start..).collect(), predicates)?;
            found.extend_from_slice(&kept);
        }
        if axis.is_reverse() {
            found[start..].reverse();
        }
        Ok(())
    }

    fn filter(
        &mut self,
        mut nodes: NodeSet<Self::Node>,
        predicates: &'a [Expr],
    ) -> Outcome<NodeSet<Self::Node>> {
        for predicate in predicates {
            let (size, mut kept) = (nodes.len(), NodeList::new());
            self.spend(1)?;
            if let Some(first) = nodes.first()
                && let Some(range) = shortcuts::kept_range(self, predicate, *first, size)?
            {
                self.spend(range.len())?;
                nodes = nodes[range].iter().copied().collect();
                continue;
            }
            for (&node, position) in nodes.iter().zip(1..) {
                let holds = match self.evaluate(predicate, Context { node, position, size })? {
                    Object::Number(number) => is_at(&number, position),
                    other => other.to_bool(),
                };
                if holds {
                    kept.push(node);
                }
            }
            nodes = kept.into();
        }
        Ok(nodes)
    }

    fn nodes(&mut self, object: ObjectIn<'a, Self>) -> Outcome<NodeSet<Self::Node>> {
        let found = match object {
            Object::Nodes(nodes) => return Ok(nodes),
            Object::Fragment(_, Some(root)) => return Ok(NodeSet::One(root)),
            Object::Fragment(text, None) => return self.fragment_root(&text).map(NodeSet::One),
            Object::Bool(_) => "a boolean",
            Object::Number(_) => "a number",
            Object::Text(_) => "a string",
        };
        Err(EvalError::new(format!("the XPath has {found} where it needs nodes")))
    }

    fn number(&mut self, object: &ObjectIn<'a, Self>) -> Outcome<Self::Number> {
        let number = match object {
            Object::Number(number) => number.clone(),
            Object::Bool(bool) => Number::count(usize::from(*bool)),
            _ => Number::parse(&self.text(object)?),
        };
        self.spend(number.cost()).map(|()| number)
    }

    fn text(&mut self, object: &ObjectIn<'a, Self>) -> Outcome<Text<'a>> {
        match object {
            Object::Nodes(nodes) => nodes.first().map_or(Ok("".into()), |it| self.text_of(*it)),
            Object::Bool(bool) => Ok(if *bool { "true" } else { "false" }.into()),
            Object::Number(number) => Ok(number.to_text().into()),
            Object::Text(text) | Object::Fragment(text, _) => {
                self.spend(text.len() / BYTES_PER_UNIT).map(|()| text.clone())
            }
        }
    }

    /// A node's string-value.
    fn text_of(&mut self, node: Self::Node) -> Outcome<Text<'a>> {
        let (text, visited) = node.string_value();
        self.spend(visited + text.len() / BYTES_PER_UNIT).map(|()| text)
    }
}

pub(super) fn is_at<M: Number>(number: &M, position: usize) -> bool {
    number.compare(&Number::count(position)) == Some(Ordering::Equal)
}

/// Keeps the memory of a path such as `//a/following::*` linear. `distinct` is how many nodes were
/// left the last time.
fn drop_repeats<'a, N: Node<'a>>(nodes: &mut NodeList<N>, distinct: &mut usize) {
    if nodes.len() > 2 * *distinct + REPEATS_MAX {
        put_in_order(nodes);
        *distinct = nodes.len();
    }
}
