//! EXSLT's `sets`.

use ahash::HashSet;

use super::{Function, function};
use crate::document::xpath::{Environment, Outcome};
use crate::xslt::program::Site;
use crate::xslt::run::{Call, NodeSet, Value};
use crate::xslt::tree::Node;

pub(super) const FUNCTIONS: &[Function] = &[
    function("difference", 2..=2, |it, _| shared(it, false).map(Value::Nodes)),
    function("intersection", 2..=2, |it, _| shared(it, true).map(Value::Nodes)),
    function("has-same-node", 2..=2, |it, _| Ok(Value::Bool(!shared(it, true)?.is_empty()))),
    function("distinct", 1..=1, distinct),
    function("leading", 2..=2, |it, _| beside(it, false).map(Value::Nodes)),
    function("trailing", 2..=2, |it, _| beside(it, true).map(Value::Nodes)),
];

fn place_in(nodes: &[Node<'_>], node: &Node<'_>) -> Option<usize> {
    nodes.binary_search_by_key(&node.id(), |it| it.id()).ok()
}

fn both<'a>(call: &mut Call<'a, '_>) -> Outcome<(NodeSet<'a>, NodeSet<'a>)> {
    let (first, second) = (call.nodes(0)?, call.nodes(1)?);
    call.environment.spend(first.len()).map(|()| (first, second))
}

/// The nodes of the first set that are in the second, or that are not.
fn shared<'a>(call: &mut Call<'a, '_>, is_in: bool) -> Outcome<NodeSet<'a>> {
    let (first, second) = both(call)?;
    Ok(first.iter().filter(|node| place_in(&second, node).is_some() == is_in).copied().collect())
}

/// The nodes of the first set that are before or after the first node of the second.
fn beside<'a>(call: &mut Call<'a, '_>, is_after: bool) -> Outcome<NodeSet<'a>> {
    let (first, second) = both(call)?;
    let Some(mark) = second.first() else { return Ok(first) };
    let side =
        place_in(&first, mark).map(|at| if is_after { &first[at + 1..] } else { &first[..at] });
    Ok(side.unwrap_or_default().iter().copied().collect())
}

fn distinct<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    let (nodes, mut seen) = (call.nodes(0)?, HashSet::default());
    call.environment.spend(nodes.len())?;
    Ok(Value::Nodes(nodes.iter().filter(|node| seen.insert(node.value())).copied().collect()))
}
