//! What an assembler makes of messages.

use std::rc::Rc;

use super::{Codec, Pipeline};
use crate::code::Cel;
use crate::draft::{Draft, Layout, XmlType};
use crate::gap::{Cause, Outcome, gap};
use crate::schema::{NodeId, Tree};
use crate::xpath;
use crate::yaml::{Mapping, Yaml};

/// A header or an envelope is never nested deeper.
const DEPTH_MAX: usize = 16;

/// The type and the `body` of what leaves.
pub(crate) struct Assembly {
    pub(crate) type_name: String,
    pub(crate) body: Yaml,
}

impl Pipeline {
    /// `bodies` is an expression for one body of `xml`, or if `are_several` for a list of them. `first`
    /// is one for the message whose properties are demoted. `None` if they leave as they are.
    pub(crate) fn assemble(
        &self,
        draft: &mut Draft,
        xml: &Rc<XmlType>,
        (bodies, are_several): (&str, bool),
        first: &str,
    ) -> Outcome<Option<Assembly>> {
        let content = Yaml::from(format!("${{{bodies}}}"));
        let (type_name, body) = match &self.codec {
            Codec::Flat { header, body, trailer } if body.is_some() || xml.schema.is_flat() => {
                let body = body.as_ref().unwrap_or(xml).clone();
                let (header, trailer) = (header.clone(), trailer.clone());
                let layout = Layout {
                    header,
                    body,
                    trailer,
                    repeats: are_several,
                    validates: self.validates,
                };
                let part = |it: &Option<Rc<XmlType>>| {
                    Mapping(
                        it.iter()
                            .map(|it| (it.root.clone(), filled(draft, it, first, None).into()))
                            .collect(),
                    )
                };
                let parts = part(&layout.header)
                    .with(&layout.body.root, content.clone())
                    .and(part(&layout.trailer));
                let is_batch = are_several || parts.0.len() > 1;
                let type_name = draft.flat_type(&layout);
                (draft.usable(type_name)?, if is_batch { parts.into() } else { content })
            }
            Codec::Xml { envelopes, .. } if !envelopes.is_empty() => {
                let [envelope] = &envelopes[..] else {
                    return gap(Cause::Component, "the XML assembler nests envelopes");
                };
                let message = Mapping::of(&xml.root, content);
                (envelope.name.clone(), filled(draft, envelope, first, Some(message)).into())
            }
            _ if self.validates && !are_several => {
                let type_name = draft.validated_type(xml);
                (draft.usable(type_name)?, content)
            }
            _ => return Ok(None),
        };
        Ok(Some(Assembly { type_name, body }))
    }
}

/// The content of a header, a trailer or an envelope: its defaults, and the message's properties in
/// the fields that promote them.
fn filled(draft: &Draft, xml: &XmlType, message: &str, mut messages: Option<Mapping>) -> Mapping {
    let content = xml.with_tree(draft.solution, |tree| {
        let steps = xml.schema.body_xpath(&xml.root).and_then(xpath::steps).unwrap_or_default();
        let holder = tree.find(Tree::ROOT, steps.get(1..).unwrap_or_default())?;
        let demoted = xml
            .promoted
            .iter()
            .filter_map(|(name, field)| Some((field.node(tree)?, &**name)))
            .collect();
        Some(Filler { tree, holder, demoted, message }.record(Tree::ROOT, &mut messages))
    });
    content.unwrap_or_default()
}

struct Filler<'a> {
    tree: &'a mut Tree,
    /// The element that holds an envelope's messages.
    holder: NodeId,
    demoted: Vec<(NodeId, &'a str)>,
    message: &'a str,
}

impl Filler<'_> {
    fn record(&mut self, node: NodeId, messages: &mut Option<Mapping>) -> Mapping {
        let mut content = Mapping::default();
        let holds_messages = node == self.holder && messages.is_some();
        for child in self.tree.children(node) {
            let own = &self.tree[child];
            let (key, default) = (
                format!("{}{}", if own.is_attribute { "@" } else { "" }, own.name),
                own.default.clone(),
            );
            let is_needed = !own.is_optional
                || self.tree.is_within(self.holder, child)
                || default.is_some()
                || self.demoted.iter().any(|it| self.tree.is_within(it.0, child));
            if !is_needed
                || holds_messages && !own.is_attribute
                || self.tree.lineage(child).len() > DEPTH_MAX
            {
                continue;
            }
            let default = default.unwrap_or_default();
            let value = match self.demoted.iter().find(|it| it.0 == child) {
                Some((_, name)) => format!(
                    "${{{}.properties.?{name}.orValue({})}}",
                    self.message,
                    Cel::string(&default)
                )
                .into(),
                None if own.is_record || child == self.holder => {
                    self.record(child, messages).into()
                }
                None => Yaml::literal(&default),
            };
            content.set(&key, value);
        }
        if holds_messages { content.and(messages.take().unwrap_or_default()) } else { content }
    }
}
