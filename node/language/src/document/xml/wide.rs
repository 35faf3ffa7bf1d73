//! An index of the children of elements that have many, such as an invoice of 90,000 lines.
//!
//! Without it, a loop over the lines that also reads the invoice's number would pass every line
//! each time.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use roxmltree::Node;

use super::{Xml, child_elements};
use crate::{EvalError, allowance};

/// By the element's number in its tree.
#[derive(Default)]
pub(crate) struct WideIndex(Mutex<HashMap<u32, HashMap<Box<str>, Namesakes>>>);

/// An element's children that have one local name.
#[derive(Clone, Default)]
pub(crate) struct Namesakes {
    pub(crate) ordinals: Arc<[u32]>,
    pub(crate) are_in_one_namespace: bool,
}

impl WideIndex {
    /// Up to this many child nodes, passing them all takes no longer than a look in the index.
    pub(crate) const NARROW_MAX: usize = 128;

    /// `children` has the number, the namespace and the local name of each. It is read only the first
    /// time.
    pub(crate) fn namesakes<'a>(
        &self,
        element: u32,
        local_name: &str,
        children: impl Iterator<Item = (u32, (&'a str, &'a str))>,
    ) -> Result<Namesakes, EvalError> {
        let find = |all: &HashMap<_, Namesakes>| all.get(local_name).cloned().unwrap_or_default();
        if let Some(all) = self.0.lock().get(&element) {
            return Ok(find(all));
        }
        let mut groups = HashMap::new();
        for (number, (uri, name)) in children {
            allowance::spend(2)?;
            let (ordinals, namespace, is_shared) =
                groups.entry(name).or_insert_with(|| (Vec::new(), uri, true));
            ordinals.push(number);
            *is_shared &= *namespace == uri;
        }
        let entry = |(name, (ordinals, _, are_in_one_namespace)): (&str, (Vec<_>, _, _))| {
            (name.into(), Namesakes { ordinals: ordinals.into(), are_in_one_namespace })
        };
        let all = groups.into_iter().map(entry).collect();
        Ok(find(self.0.lock().entry(element).or_insert(all)))
    }
}

impl Xml {
    pub(crate) fn is_wide(&self, element: Node<'_, '_>) -> bool {
        element.descendants().len() > WideIndex::NARROW_MAX
            && element.children().nth(WideIndex::NARROW_MAX).is_some()
    }

    pub(crate) fn namesakes(
        &self,
        element: Node<'_, '_>,
        local_name: &str,
    ) -> Result<Namesakes, EvalError> {
        let children = child_elements(element).map(|child| {
            let name = child.tag_name();
            (self.ordinal(child), (name.namespace().unwrap_or_default(), name.name()))
        });
        self.wide.namesakes(self.ordinal(element), local_name, children)
    }
}
