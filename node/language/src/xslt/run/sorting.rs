//! `xsl:sort`.

use std::cmp::Ordering;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::{Context, NodeSet, Run, fail};
use crate::document::excerpt;
use crate::document::xpath::{Evaluator, Expr, Held, Outcome, Text};
use crate::xslt::program::Sort;
use crate::xslt::tree::Node;

/// The keys of one `xsl:sort`, for each node.
struct Column<'a> {
    keys: Keys<'a>,
    is_descending: bool,
    _memory: Held,
}

enum Keys<'a> {
    Numbers(Vec<f64>),
    /// They are compared by code point.
    Texts(Vec<Text<'a>>),
}

impl<'a> Run<'a> {
    pub(super) fn select_sorted(
        &mut self,
        select: &'a Expr,
        sorts: &'a [Sort],
        context: Context<'a>,
    ) -> Outcome<NodeSet<'a>> {
        let nodes = self.nodes_value(select, context)?;
        if sorts.is_empty() || nodes.len() < 2 {
            return Ok(nodes);
        }
        let columns = sorts.iter().map(|sort| self.column(sort, &nodes, context));
        let columns = columns.collect::<Outcome<Vec<_>>>()?;
        let mut order = Vec::from_iter(0..nodes.len());
        order.sort_by(|a, b| {
            let mut orders = columns.iter().map(|column| column.compare(*a, *b));
            orders.find(|it| it.is_ne()).unwrap_or(Ordering::Equal)
        });
        Ok(order.into_iter().map(|index| nodes[index]).collect())
    }

    fn column(
        &mut self,
        sort: &'a Sort,
        nodes: &[Node<'a>],
        outer: Context<'a>,
    ) -> Outcome<Column<'a>> {
        let is_descending =
            self.choice("order", &sort.order, ["ascending", "descending"], outer)?;
        let is_numeric = self.choice("data-type", &sort.data_type, ["text", "number"], outer)?;
        let is_upper_first =
            self.choice("case-order", &sort.case_order, ["lower-first", "upper-first"], outer)?;
        let is_alphabetic = !sort.language.is_empty() || !sort.case_order.is_empty();
        let _memory = Held::new(nodes.len() * size_of::<Text<'_>>());
        let contexts = nodes.iter().zip(1..).map(|(&node, position)| Context {
            node,
            position,
            size: nodes.len(),
        });
        let keys = if is_numeric {
            let number =
                |context| self.value(&sort.select, context).and_then(|it| self.number(&it));
            Keys::Numbers(contexts.map(number).collect::<Outcome<_>>()?)
        } else {
            let text = |context| {
                let text = self.text_value(&sort.select, context)?;
                Ok(if is_alphabetic { alphabetic_key(&text, is_upper_first).into() } else { text })
            };
            Keys::Texts(contexts.map(text).collect::<Outcome<_>>()?)
        };
        Ok(Column { keys, is_descending, _memory })
    }

    /// Whether an attribute has the second of its two values. The first is the default.
    fn choice(
        &mut self,
        attribute: &str,
        pieces: &'a [Expr],
        [first, second]: [&str; 2],
        context: Context<'a>,
    ) -> Outcome<bool> {
        match self.joined(pieces, context)?.trim_ascii() {
            value if value.is_empty() || value == first || value == second => Ok(value == second),
            other => {
                fail(format!("`{attribute}` is {first} or {second}, not {:?}", excerpt(other)))
            }
        }
    }
}

impl Column<'_> {
    fn compare(&self, a: usize, b: usize) -> Ordering {
        let order = match &self.keys {
            Keys::Texts(texts) => str::cmp(&texts[a], &texts[b]),
            // NaN comes before every number.
            Keys::Numbers(numbers) => {
                let (a, b) = (numbers[a], numbers[b]);
                a.partial_cmp(&b).unwrap_or_else(|| b.is_nan().cmp(&a.is_nan()))
            }
        };
        if self.is_descending { order.reverse() } else { order }
    }
}

/// Sorts as a dictionary does: by letters, then by accents, then by case.
fn alphabetic_key(text: &str, is_upper_first: bool) -> String {
    let lower = || text.nfd().flat_map(char::to_lowercase);
    let cases = text.chars().map(|it| if it.is_uppercase() == is_upper_first { '0' } else { '1' });
    let letters = lower().filter(|it| !is_combining_mark(*it));
    letters.chain(['\0']).chain(lower()).chain(['\0']).chain(cases).collect()
}
