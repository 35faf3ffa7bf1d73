//! How often each of the target's records and fields is written, in the order of its schema.

use super::compiler::Compiler;
use super::file::Input;
use super::functoids::{self as kinds, is_logical};
use super::loops::Scope;
use super::output::{self, Item, under_conditions, value_of, xsl};
use super::values::Needs;
use crate::gap::{Gap, Outcome};
use crate::schema::{NodeId, Tree};
use crate::xml::is_yes;

impl Compiler<'_, '_, '_> {
    /// A gap stops the map where the node would have been written.
    pub(super) fn node(&mut self, node: NodeId, scope: &Scope) -> Vec<Item> {
        self.runs(node, scope).unwrap_or_else(|gap| {
            let functoid = self.failed.take().unwrap_or_default();
            self.code.findings.leave(&gap, functoid.line.max(1));
            let original =
                String::from_iter(functoid.at("ScripterCode/Script").iter().map(|it| &*it.text));
            output::stop(
                &Gap { detail: format!("{}: {}", self.file.target[node].name, gap.detail), ..gap },
                &original,
            )
        })
    }

    fn inputs(&self, node: NodeId, scope: &Scope) -> Vec<Input> {
        self.file
            .links_to(node)
            .iter()
            .filter(|it| !self.file.is_of_other_run(it, scope))
            .cloned()
            .collect()
    }

    fn looped(&mut self, loops: &[NodeId], scope: &Scope, content: Vec<Item>) -> Vec<Item> {
        let mut content = content;
        for (index, node) in loops.iter().enumerate().rev() {
            if !content.is_empty() {
                let path = self.path(*node, &scope.within(&loops[..index]));
                let own = &self.file.source[*node];
                self.groups.extend(own.repeating_group.map(|it| (path.clone(), (own.parent, it))));
                content = vec![xsl("for-each", &[("select", &path)], content)];
            }
        }
        content
    }

    /// With PreserveSequenceOrder, loops over the members of one repeating group become one loop.
    pub(super) fn in_source_order(&self, items: Vec<Item>) -> Vec<Item> {
        let group = |item: &Item| match item {
            Item::Tag(name, attributes, _) if name == "xsl:for-each" => {
                self.groups.get(&attributes[0].1)
            }
            _ => None,
        };
        let is_wanted = is_yes(self.file.root.get("PreserveSequenceOrder"));
        let merge = |run: &[Item]| {
            let loops = run.iter().filter_map(|it| {
                if let Item::Tag(_, path, content) = it {
                    Some((&*path[0].1, content))
                } else {
                    None
                }
            });
            let own = |(path, content): (&str, &Vec<Item>)| {
                xsl(
                    "if",
                    &[("test", &format!("self::{}", path.rsplit('/').next().unwrap_or(path)))],
                    content.clone(),
                )
            };
            let paths = Vec::from_iter(loops.clone().map(|it| it.0)).join(" | ");
            xsl("for-each", &[("select", &paths)], loops.map(own).collect())
        };
        let runs = items.chunk_by(|a, b| is_wanted && group(a).is_some() && group(a) == group(b));
        runs.map(|run| if let [only] = run { only.clone() } else { merge(run) }).collect()
    }

    /// The node, once for each input of its Looping functoid or each row of its table.
    fn runs(&mut self, node: NodeId, scope: &Scope) -> Outcome<Vec<Item>> {
        let file = self.file;
        let drivers = Vec::from_iter(file.links_to(node).iter().filter(|it| file.is_driver(it)));
        let mut items = Vec::new();
        let Some(first) = drivers.first().and_then(|it| file.functoid(it)) else {
            return self.implied(node, scope);
        };
        if first.kind == kinds::LOOPING {
            let sources = Vec::from_iter(first.inputs.iter().flat_map(|it| file.followed(it)));
            // Only the first Looping functoid counts, and the others' conditions go with them.
            let ignored = Vec::from_iter(drivers[1..].iter().flat_map(|it| file.followed(it)));
            for source in &sources {
                let loops = file.loops_over(*source, scope);
                let is_apart = |it: &&NodeId| {
                    !file.source.is_within(*source, **it) && !file.source.is_within(**it, *source)
                };
                let mut inner = scope.within(&loops);
                inner.other_runs.retain(|it| is_apart(&it));
                inner.other_runs.extend(sources.iter().filter(is_apart));
                inner.ignored = ignored.iter().filter(is_apart).copied().collect();
                let content = self.copies(node, &inner, true)?;
                items.extend(self.looped(&loops, scope, content));
            }
            return Ok(items);
        }
        for (input, table) in drivers.into_iter().filter_map(|it| Some((it, file.functoid(it)?))) {
            let source = table.inputs.iter().find_map(|it| file.followed(it).pop_first());
            let loops = source.map(|it| file.loops_over(it, scope)).unwrap_or_default();
            let is_gated =
                table.element.child("TableLoopingData").is_some_and(|it| is_yes(it.get("Gated")));
            let mut content = Vec::new();
            for row in 0..table.element.at("TableLoopingData/Row").len() {
                let (mut inner, mut needs) = (scope.within(&loops), Needs::default());
                inner.rows.push((input.clone(), row));
                if let Some(gate) = self.cell(input, row, 1).filter(|_| is_gated) {
                    let gate = self.value(&gate, &inner, &mut needs)?;
                    needs.conditions.push(gate.text);
                }
                let copies = self.copies(node, &inner, true)?;
                content.extend(
                    [needs.variables, under_conditions(&needs.conditions, copies)].concat(),
                );
            }
            items.extend(self.looped(&loops, scope, content));
        }
        Ok(items)
    }

    pub(super) fn written_children(&self, node: NodeId) -> Vec<NodeId> {
        let mut children = Vec::from(self.file.target.known_children(node));
        children.retain(|it| self.file.written.contains(it));
        children.sort_by_key(|it| !self.file.target[*it].is_attribute);
        children
    }

    /// A record that has no loop of its own goes inside the loops that its fields' links follow.
    fn implied(&mut self, node: NodeId, scope: &Scope) -> Outcome<Vec<Item>> {
        let file = self.file;
        let own = self.inputs(node, scope);
        let own = Vec::from_iter(
            own.iter().flat_map(|it| file.followed(it)).map(|it| file.loops_to(it, scope)),
        );
        let of_link = |input: &Input| {
            let followed = file.followed(input).into_iter().map(|source| {
                let mut loops = file.loops_to(source, scope);
                loops.pop_if(|it| {
                    *it == source && !file.source[source].is_record && !own.is_empty()
                });
                loops
            });
            // A flattening keeps its loops to itself, from the first that repeats.
            let flattened = file.flattened(input).into_iter().map(|it| {
                Vec::from_iter(
                    file.loops_to(it, scope)
                        .into_iter()
                        .take_while(|it| !file.source[*it].is_repeating),
                )
            });
            Vec::from_iter(followed.chain(flattened))
        };
        let mut paths = Vec::new();
        // A field that repeats has its loops around itself.
        let is_plain = |it: &NodeId| !file.target[*it].is_record && !file.target[*it].is_repeating;
        for field in self.written_children(node).into_iter().filter(is_plain) {
            let inputs = self.inputs(field, scope);
            if inputs.iter().any(|it| file.is_driver(it)) {
                continue;
            }
            // Of several links whose paths part, the first counts.
            let all = Vec::from_iter(inputs.iter().flat_map(of_link));
            let first = inputs.iter().map(of_link).find(|it| !it.is_empty()).unwrap_or_default();
            paths.extend(if file.shared_loops(all.clone()).is_empty() { first } else { all });
        }
        if paths.is_empty() || node == Tree::ROOT {
            return self.copies(node, scope, false);
        }
        let loops = file.leading_loops([own, paths].concat());
        let content = self.copies(node, &scope.within(&loops), false)?;
        Ok(self.looped(&loops, scope, content))
    }

    /// The node once for each value that is linked to it, under its conditions.
    fn copies(&mut self, node: NodeId, scope: &Scope, is_driven: bool) -> Outcome<Vec<Item>> {
        let file = self.file;
        let mut inputs = self.inputs(node, scope);
        inputs.retain(|it| !file.is_driver(it) && file.kind(it) != kinds::ASSERT);
        let (mut tests, values): (Vec<_>, Vec<_>) =
            inputs.iter().partition(|it| is_logical(file.kind(it)));
        let is_ignored =
            |node: &NodeId| scope.ignored.iter().any(|it| file.source.is_within(*node, *it));
        tests.retain(|it| !is_driven || !file.followed(it).iter().any(is_ignored));
        let is_field = self.written_children(node).is_empty();
        if is_field
            && values.is_empty()
            && !file.constants.contains_key(&node)
            && !(is_driven && file.target[node].is_record)
            && tests.is_empty()
            && node != Tree::ROOT
        {
            return Ok(Vec::new());
        }
        // A field is repeated for each of its links, and a record has all their texts.
        let has_one_copy = values.is_empty()
            || !is_field
                && values
                    .iter()
                    .all(|it| matches!(it, Input::Node(it) if !file.source[*it].is_record));
        let copies = if has_one_copy { vec![&values[..]] } else { values.chunks(1).collect() };
        let tests =
            if tests.is_empty() { vec![None] } else { tests.into_iter().map(Some).collect() };
        let mut items = Vec::new();
        for (test, values) in
            tests.iter().flat_map(|test| copies.iter().map(move |values| (*test, *values)))
        {
            let value = values.first().copied();
            let loops = if is_driven || node == Tree::ROOT {
                Vec::new()
            } else {
                self.own_loops(node, test, value, scope)
            };
            let (inner, mut needs) = (scope.within(&loops), Needs::default());
            if let Some(test) = test {
                let holds = self.value(test, &inner, &mut needs)?;
                needs.conditions.push(holds.is_true());
            }
            let mut written = self.written(node, value, &inner, &mut needs)?;
            if let [Item::Tag(_, _, content)] = &mut written[..] {
                for value in values.iter().skip(1) {
                    content.push(value_of(&self.value(value, &inner, &mut needs)?.text));
                }
            }
            let content = [needs.variables, under_conditions(&needs.conditions, written)].concat();
            items.extend(self.looped(&loops, scope, content));
        }
        Ok(items)
    }

    /// The loops that go around the node itself, and not around its record.
    fn own_loops(
        &self,
        node: NodeId,
        test: Option<&Input>,
        value: Option<&Input>,
        scope: &Scope,
    ) -> Vec<NodeId> {
        let file = self.file;
        let mut sources = Vec::from_iter(test.into_iter().flat_map(|it| file.followed(it)));
        if let Some(value) = value {
            let own = &file.target[node];
            if own.is_record || own.is_repeating || file.kind(value) == kinds::MASS_COPY {
                sources.extend(file.followed(value));
            }
            sources.extend(file.flattened(value));
        }
        sources.extend(test.into_iter().chain(value).flat_map(|it| file.cumulative_scopes(it)));
        file.shared_loops(sources.into_iter().map(|it| file.loops_to(it, scope)))
    }
}
