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

/// Up to this many child nodes, passing them all takes no longer than a look in the index.
const NARROW_MAX: usize = 128;

/// By the element's ordinal.
#[derive(Default)]
pub(super) struct Index(Mutex<HashMap<u32, Arc<ByName>>>);

type ByName = HashMap<Box<str>, Namesakes>;

/// An element's children that have one local name.
#[derive(Clone, Default)]
pub(crate) struct Namesakes {
    pub(crate) ordinals: Arc<[u32]>,
    pub(crate) are_in_one_namespace: bool,
}

impl Xml {
    /// `None` unless the element is wide.
    pub(crate) fn indexed_children(
        &self,
        element: Node<'_, '_>,
        local_name: &str,
    ) -> Result<Option<Namesakes>, EvalError> {
        if element.descendants().len() <= NARROW_MAX || element.children().nth(NARROW_MAX).is_none()
        {
            return Ok(None);
        }
        let ordinal = self.ordinal(element);
        let known = self.wide.0.lock().get(&ordinal).cloned();
        let index = match known {
            Some(index) => index,
            None => {
                let index = Arc::new(self.index(element)?);
                self.wide.0.lock().insert(ordinal, index.clone());
                index
            }
        };
        Ok(Some(index.get(local_name).cloned().unwrap_or_default()))
    }

    fn index(&self, element: Node<'_, '_>) -> Result<ByName, EvalError> {
        let mut groups = HashMap::new();
        for child in child_elements(element) {
            allowance::spend(2)?;
            let name = child.tag_name();
            let (ordinals, namespace, is_shared) =
                groups.entry(name.name()).or_insert_with(|| (Vec::new(), name.namespace(), true));
            ordinals.push(self.ordinal(child));
            *is_shared &= *namespace == name.namespace();
        }
        let entry = |(name, (ordinals, _, are_in_one_namespace)): (&str, (Vec<_>, _, _))| {
            (name.into(), Namesakes { ordinals: ordinals.into(), are_in_one_namespace })
        };
        Ok(groups.into_iter().map(entry).collect())
    }
}
