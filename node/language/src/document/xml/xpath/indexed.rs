//! The environment of `xpath()`, in which `Line[90000]` is found without passing the lines before it.

use super::exact::Exact;
use super::point::Point;
use super::{Environment, Host, Namesakes, Object, Outcome, Variable};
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

    fn is_wide(&self, parent: Point<'a>) -> bool {
        parent.node().is_some_and(|it| it.is_element() && self.xml.is_wide(it))
    }

    fn namesakes(&self, parent: Point<'a>, local_name: &str) -> Outcome<Namesakes> {
        self.xml.namesakes(parent.owner, local_name)
    }

    fn child(&self, _parent: Point<'a>, ordinal: u32) -> Point<'a> {
        self.xml.node(ordinal).into()
    }
}
