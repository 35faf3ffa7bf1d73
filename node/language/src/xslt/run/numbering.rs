//! Which numbers `xsl:number` gives a node.

use std::iter::successors;

use super::numerals::{self, Grouping};
use super::{Context, Run};
use crate::document::xpath::{Environment, Evaluator, Node as _, Number, Outcome};
use crate::xslt::pattern::Pattern;
use crate::xslt::program::{Level, Numbering};
use crate::xslt::tree::Node;

impl<'a> Run<'a> {
    pub(super) fn write_number(
        &mut self,
        numbering: &'a Numbering,
        context: Context<'a>,
    ) -> Outcome<()> {
        let numbers = match &numbering.value {
            Some(value) => {
                let value = self.value(value, context)?;
                vec![Number::round(&self.number(&value)?)?]
            }
            None => self.place_of(numbering, context.node)?,
        };
        let format = self.joined(&numbering.format, context)?;
        let separator = self.joined(&numbering.grouping_separator, context)?;
        let size =
            <f64 as Number>::parse(&self.joined(&numbering.grouping_size, context)?) as usize;
        self.reserve(numbers.len() * format.len())?;
        let grouping = separator.chars().next().map(|separator| Grouping { separator, size });
        self.write_text(&numerals::format(&numbers, &format, grouping), true)
    }

    fn place_of(&mut self, numbering: &'a Numbering, node: Node<'a>) -> Outcome<Vec<f64>> {
        if numbering.level == Level::Any {
            let count = self.count(numbering, node, 0, [node].into_iter().chain(node.earlier()))?;
            return Ok(vec![count as f64]);
        }
        let mut counted = Vec::new();
        for ancestor in node.lineage() {
            if self.is_counted(numbering, node, ancestor)? {
                counted.push(ancestor);
            }
            let is_done = numbering.level == Level::Single && !counted.is_empty();
            if is_done || self.is_start(numbering, ancestor)? {
                break;
            }
        }
        let place = |(level, ancestor): (usize, Node<'a>)| {
            let siblings = successors(Some(ancestor), |it| it.previous_sibling());
            Ok(self.count(numbering, node, level, siblings)? as f64)
        };
        counted.into_iter().rev().enumerate().map(place).collect()
    }

    /// How many of `nodes`, which go backwards, count. It stops at the node that was numbered last,
    /// so that numbering them all in order takes linear time.
    fn count(
        &mut self,
        numbering: &'a Numbering,
        like: Node<'a>,
        level: usize,
        nodes: impl Iterator<Item = Node<'a>>,
    ) -> Outcome<usize> {
        let key = (std::ptr::from_ref(numbering).addr(), level);
        let is_constant =
            [&numbering.count, &numbering.from].into_iter().flatten().all(Pattern::is_constant);
        let known = self.counted.get(&key).copied().filter(|_| is_constant);
        let (mut count, mut nearest) = (0, None);
        for node in nodes {
            if self.is_counted(numbering, like, node)? {
                nearest.get_or_insert(node);
                if let Some((_, number)) = known.filter(|it| it.0.id() == node.id()) {
                    count += number;
                    break;
                }
                count += 1;
            }
            if numbering.level == Level::Any && self.is_start(numbering, node)? {
                break;
            }
        }
        self.counted.extend(nearest.map(|node| (key, (node, count))));
        Ok(count)
    }

    /// With no `count`, those nodes count that are `like` the one that is numbered.
    fn is_counted(
        &mut self,
        numbering: &'a Numbering,
        like: Node<'a>,
        node: Node<'a>,
    ) -> Outcome<bool> {
        self.spend(1)?;
        match &numbering.count {
            Some(pattern) => self.matches(pattern, node),
            None => Ok(node.kind() == like.kind() && node.expanded_name() == like.expanded_name()),
        }
    }

    fn is_start(&mut self, numbering: &'a Numbering, node: Node<'a>) -> Outcome<bool> {
        numbering.from.as_ref().map_or(Ok(false), |from| self.matches(from, node))
    }
}
