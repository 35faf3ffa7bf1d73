//! The documents that a run reads, and the indexes that `key()` makes of them.

use ahash::HashMap;

use super::{NodeSet, Run, Value, fail};
use crate::document::excerpt;
use crate::document::xpath::{Environment, Evaluator, Node as _, NodeList, Outcome, Text};
use crate::xslt::Sources;
use crate::xslt::library::FileId;
use crate::xslt::program::Key;
use crate::xslt::tree::{Node, Reader};
use crate::{Body, EvalError};

pub(super) type KeyIndex<'a> = HashMap<Text<'a>, NodeSet<'a>>;

impl<'a> Run<'a> {
    pub(super) fn read_source(&mut self) -> Outcome<Node<'a>> {
        let reader = Reader::new(&self.program.spaces);
        let tree = match &self.input.sources {
            Sources::One(xml) => reader.one(xml),
            Sources::Several(parts) => {
                reader.wrapped(parts.iter().enumerate().map(|(index, xml)| {
                    (self.keep_string(&format!("InputMessagePart_{index}")), *xml)
                }))
            }
        };
        let root = self.keep_tree(tree)?;
        Ok(*self.source.insert(root))
    }

    /// The root of a message's body that a parameter is given.
    pub(super) fn read_body(&mut self, body: &Body) -> Outcome<Node<'a>> {
        let document = &*self.bodies.alloc(body.document()?);
        self.keep_tree(Reader::new(&self.program.spaces).one(document.xml()?))
    }

    /// The root of one of the application's files, which is the same node each time.
    pub(in crate::xslt) fn document(&mut self, base: FileId, reference: &str) -> Outcome<Node<'a>> {
        if reference.contains('#') {
            return fail("document() reads whole files; select the part with a path after it");
        }
        let file = self.library.resolve(base, reference).map_err(|cause| {
            EvalError::new(format!("{cause}; if it is one, list it in the map's `documents`"))
        })?;
        if let Some(root) = self.documents.get(&file) {
            return Ok(*root);
        }
        let mut tree =
            Reader::new(&self.program.spaces).one(self.library.xml(file).map_err(EvalError::new)?);
        tree.file = Some(file);
        let root = self.keep_tree(tree)?;
        self.documents.insert(file, root);
        Ok(root)
    }

    /// The nodes in the document of `near` whose key of that expanded name has `value`.
    pub(in crate::xslt) fn keyed(
        &mut self,
        name: &str,
        value: &str,
        near: Node<'a>,
    ) -> Outcome<NodeSet<'a>> {
        let Some((name, definitions)) = self.program.keys.get_key_value(name) else {
            return fail(format!("there is no key named {}", excerpt(name)));
        };
        let id = (name.as_str(), near.tree.number);
        if !self.keys.contains_key(&id) {
            self.keys.insert(id, None);
            let index = self.in_frame(|run| run.index(definitions, near.root()))?;
            self.keys.insert(id, Some(index));
        }
        match &self.keys[&id] {
            Some(index) => Ok(index.get(value).cloned().unwrap_or(NodeSet::Empty)),
            None => fail(format!("the key {name} depends on itself")),
        }
    }

    fn index(&mut self, definitions: &'a [Key], root: Node<'a>) -> Outcome<KeyIndex<'a>> {
        let mut index = HashMap::<Text<'a>, NodeList<Node<'a>>>::default();
        let all = [root].into_iter().chain(root.descendants());
        for node in all.flat_map(|node| [node].into_iter().chain(node.attributes())) {
            for Key { pattern, value } in definitions {
                if !self.matches(pattern, node)? {
                    continue;
                }
                let mut add = |run: &mut Self, text| {
                    let nodes = index.entry(text).or_default();
                    if nodes.last().is_none_or(|last| last.id() != node.id()) {
                        nodes.push(node);
                        run.kept.add(size_of::<(Text<'_>, NodeSet<'_>)>());
                    }
                    run.spend(1)
                };
                match self.value(value, node.into())? {
                    Value::Nodes(nodes) => {
                        nodes.iter().try_for_each(|it| add(self, it.value().into()))?
                    }
                    other => self.text(&other).and_then(|text| add(self, text))?,
                }
            }
        }
        Ok(index.into_iter().map(|(text, nodes)| (text, nodes.into())).collect())
    }
}
