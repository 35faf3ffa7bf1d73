//! The environment of `xpath()`, in which `Line[90000]` is found without passing the lines before it.

use std::sync::Arc;

use super::evaluate::Candidates;
use super::exact::Exact;
use super::point::Point;
use super::{Environment, Expr, Host, NewName, Object, Outcome, Test, Variable};
use crate::document::Xml;

pub(super) struct Indexed<'a, 'h> {
    pub(super) xml: &'a Xml,
    pub(super) host: Host<'h>,
}

impl<'a> Environment<'a> for Indexed<'a, '_> {
    type Node = Point<'a>;
    type Number = Exact;

    fn spend(&mut self, units: usize) -> Outcome<()> {
        (self.host.spend)(units)
    }

    fn variable(&mut self, variable: &'a Variable) -> Outcome<Object<'a, Point<'a>, Exact>> {
        Environment::variable(&mut self.host, variable)
    }

    fn indexed_children(
        &mut self,
        parent: Point<'a>,
        test: &Test,
        predicates: &'a [Expr],
    ) -> Outcome<Option<Candidates<'a>>> {
        let Some(parent) = parent.node().filter(|it| it.is_element()) else { return Ok(None) };
        let (name, rest) = match (test, predicates) {
            (Test::Name { uri, local: Some(local) }, all) => {
                (NewName { uri: uri.clone(), local: local.clone() }, all)
            }
            // As BizTalk writes every step.
            (Test::Name { uri: None, local: None }, [first, rest @ ..])
                if let Some(name) = NewName::tested_by(first) =>
            {
                (name, rest)
            }
            _ => return Ok(None),
        };
        let Some(found) = self.xml.indexed_children(parent, &name.local)? else { return Ok(None) };
        Ok(match (name.uri, found.ordinals.first()) {
            (Some(_), Some(_)) if !found.are_in_one_namespace => None,
            (Some(uri), Some(first)) if *uri != *self.xml.namespace(*first).unwrap_or_default() => {
                Some((Arc::default(), rest))
            }
            _ => Some((found.ordinals, rest)),
        })
    }

    fn element(&self, ordinal: u32) -> Point<'a> {
        self.xml.node(ordinal).into()
    }
}
