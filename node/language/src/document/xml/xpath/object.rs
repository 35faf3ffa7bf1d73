//! XPath's four types, and the one that XSLT adds. A clone of any of them allocates nothing.

use std::ops::Deref;
use std::rc::Rc;

use smallvec::SmallVec;

use super::memory::Held;
use super::node::Node;
use super::number::Number;
use super::text::Text;

#[derive(Clone)]
pub(crate) enum Object<'a, N, M> {
    Nodes(NodeSet<N>),
    Bool(bool),
    Number(M),
    Text(Text<'a>),
    /// A result tree fragment: its string-value, and its root unless it holds nothing but text.
    Fragment(Text<'a>, Option<N>),
}

impl<N, M: Number> Object<'_, N, M> {
    pub(crate) fn to_bool(&self) -> bool {
        match self {
            Self::Nodes(nodes) => !nodes.is_empty(),
            Self::Bool(bool) => *bool,
            Self::Number(number) => number.to_bool(),
            Self::Text(text) => !text.is_empty(),
            Self::Fragment(..) => true,
        }
    }
}

/// Nodes that are being gathered.
pub(crate) type NodeList<N> = SmallVec<[N; 4]>;

/// In document order and each once, except as `xsl:sort` leaves them.
#[derive(Clone)]
pub(crate) enum NodeSet<N> {
    Empty,
    One(N),
    Many(Rc<(NodeList<N>, Held)>),
}

impl<'a, N: Node<'a>> NodeSet<N> {
    pub(crate) fn sorted(mut nodes: NodeList<N>) -> Self {
        put_in_order(&mut nodes);
        nodes.into()
    }
}

pub(super) fn put_in_order<'a, N: Node<'a>>(nodes: &mut NodeList<N>) {
    if !nodes.is_sorted_by(|a, b| a.order() < b.order()) {
        nodes.sort_by_key(|node| node.order());
        nodes.dedup_by_key(|node| node.order());
    }
}

impl<N: Copy> From<NodeList<N>> for NodeSet<N> {
    fn from(nodes: NodeList<N>) -> Self {
        match nodes[..] {
            [] => Self::Empty,
            [only] => Self::One(only),
            _ => {
                let held = Held::new(nodes.capacity() * size_of::<N>());
                Self::Many(Rc::new((nodes, held)))
            }
        }
    }
}

impl<N: Copy> FromIterator<N> for NodeSet<N> {
    fn from_iter<I: IntoIterator<Item = N>>(nodes: I) -> Self {
        NodeList::from_iter(nodes).into()
    }
}

impl<N> Deref for NodeSet<N> {
    type Target = [N];

    fn deref(&self) -> &[N] {
        match self {
            Self::Empty => &[],
            Self::One(only) => std::slice::from_ref(only),
            Self::Many(nodes) => &nodes.0,
        }
    }
}
