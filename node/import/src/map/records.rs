//! Writes the target's records and fields, in the order of its schema.

use std::collections::HashMap;
use std::rc::Rc;

use super::calls::{Code, Runner};
use super::file::{Functoid, Input, MapFile};
use super::functoids::{self as kinds, Sort, is_logical};
use super::inline::calls_under;
use super::loops::Scope;
use super::output::{self, Item, XSLT, under_conditions, value_of, xsl};
use super::prefixes::{BIZTALK, FIXED, Prefixes};
use super::scripts::{Language, Scripts};
use super::values::Needs;
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::names::Names;
use crate::schema::{NodeId, Tree};
use crate::solution::file_name;
use crate::xml::{self, Element, is_yes};

pub(super) struct Compiler<'c, 'd, 'a> {
    pub(super) code: &'c mut Code<'d, 'a>,
    pub(super) file: &'c MapFile,
    pub(super) prefixes: Prefixes,
    pub(super) variables: Names,
    /// Variables and templates that stand at the top of the stylesheet.
    pub(super) globals: Vec<Item>,
    /// The repeating group that each loop's node is in, by the loop's path.
    groups: HashMap<String, (Option<NodeId>, usize)>,
    /// The functoid that the latest gap is in.
    pub(super) failed: Option<Rc<Element>>,
}

pub(super) fn stylesheet(code: &mut Code, file: &MapFile) -> String {
    let (prefixes, variables, globals, groups, failed) = Default::default();
    Compiler { code, file, prefixes, variables, globals, groups, failed }.stylesheet()
}

impl Compiler<'_, '_, '_> {
    fn stylesheet(mut self) -> String {
        let file = self.file;
        let mut gaps = file.gaps.clone();
        gaps.extend(self.gather_scripts().err().map(|gap| (gap, 1)));
        let mut body = Vec::new();
        for (gap, line) in &gaps {
            self.code.findings.leave(gap, *line);
            body.extend(output::stop(gap, ""));
        }
        body.extend(self.node(Tree::ROOT, &Scope::default()));
        // One that is linked to nothing may still hold what others use.
        for functoid in file.functoids.values() {
            let is_shared =
                self.script_of(functoid).is_some_and(|it| it.get("Language") == "XsltCallTemplate");
            if is_shared && let Err(gap) = self.inline_xslt(Some(functoid), None) {
                self.code.findings.leave(&gap, functoid.element.line);
                body.splice(0..0, output::stop(&gap, ""));
            }
        }
        let root = self.path_with(Tree::ROOT, None, &[]);
        let method = Some(file.root.get("method"))
            .filter(|it| !it.is_empty())
            .unwrap_or("xml")
            .to_lowercase();
        let omits = if is_yes(file.root.attribute("OmitXmlDeclaration").unwrap_or("yes")) {
            "yes"
        } else {
            "no"
        };
        let mut content = vec![
            xsl("output", &[("method", &method), ("omit-xml-declaration", omits)], Vec::new()),
            xsl("strip-space", &[("elements", "*")], Vec::new()),
        ];
        if is_yes(file.root.get("CopyPIs")) {
            body.insert(0, xsl("copy-of", &[("select", "/processing-instruction()")], Vec::new()));
        }
        content.push(xsl("template", &[("match", &root)], body));
        content.append(&mut self.globals);

        let text = output::text(&content);
        let used = Vec::from_iter(
            self.declarations().into_iter().filter(|it| text.contains(&format!("{}:", it.0))),
        );
        let excluded = used
            .iter()
            .map(|it| &*it.0)
            .filter(|it| *it != "xsi" && !self.prefixes.of_result.contains(*it));
        let excluded = Vec::from_iter(excluded).join(" ");
        let mut attributes =
            vec![("version".to_owned(), "1.0".to_owned()), ("xmlns:xsl".into(), XSLT.into())];
        attributes.extend(
            used.into_iter().map(|(prefix, namespace)| (format!("xmlns:{prefix}"), namespace)),
        );
        attributes.extend(
            Some(("exclude-result-prefixes".into(), excluded)).filter(|it| !it.1.is_empty()),
        );
        let origin = Item::Comment(format!("Imported from {}.", file_name(&file.path)));
        output::text(&[origin, Item::Tag("xsl:stylesheet".into(), attributes, content)])
    }

    /// Every prefix that the stylesheet may use, with its namespace.
    fn declarations(&self) -> Vec<(String, String)> {
        let of_code = self
            .code
            .scripts
            .keys()
            .chain(self.code.classes.keys())
            .filter(|it| it.starts_with(BIZTALK));
        let of_code =
            of_code.map(|it| (it.rsplit('/').next().unwrap_or_default().to_owned(), it.clone()));
        let fixed =
            FIXED.iter().map(|(prefix, namespace)| ((*prefix).to_owned(), (*namespace).to_owned()));
        self.prefixes.all.clone().into_iter().chain(fixed).chain(of_code).collect()
    }

    /// Of a functoid's scripts, the one that the map prefers.
    pub(super) fn script_of<'f>(&self, functoid: &'f Functoid) -> Option<&'f Rc<Element>> {
        let order = self.file.root.child("ScriptTypePrecedence");
        let rank = |it: &&Rc<Element>| {
            order.and_then(|order| {
                order.children.iter().position(|kind| kind.name == it.get("Language"))
            })
        };
        functoid.element.at("ScripterCode/Script").into_iter().min_by_key(rank)
    }

    fn gather_scripts(&mut self) -> Outcome<()> {
        let (prefix, mut xslt) = (Language::CSharp.prefix().1, String::new());
        self.file
            .root
            .all("CustomXSLT")
            .try_for_each(|it| super::custom::extension_objects(self.code, it))?;
        let mut scripts = Scripts::new(Language::CSharp);
        for functoid in self
            .file
            .functoids
            .values()
            .filter(|it| it.element.attribute("Functoid-CLSID").is_some())
        {
            let script = super::custom_functoids::script(
                self.code.draft.classes(),
                functoid.kind,
                &self.file.path,
            );
            script.iter().for_each(|it| scripts.add(it));
        }
        self.code.scripts.insert(prefix, scripts);
        for script in
            Vec::from_iter(self.file.functoids.values().filter_map(|it| self.script_of(it)))
        {
            match (script.get("Language"), Language::named(script.get("Language"))) {
                (_, Some(language)) => {
                    self.code
                        .scripts
                        .entry(language.prefix().1)
                        .or_insert_with(|| Scripts::new(language))
                        .add(&script.text);
                }
                ("ExternalAssembly", _) => _ = self.assembly(script.get("Class")),
                _ => xslt += &script.text,
            }
        }
        if self.code.runner == Runner::Node && super::custom::calls_microsofts(&xslt) {
            self.code.obstacle =
                Some(Gap::new(Cause::Code, "it calls functions that only .NET's XSLT has"));
        }
        self.prefixes.infer(self.file, &xslt)
    }

    /// A gap stops the map where the node would have been written.
    fn node(&mut self, node: NodeId, scope: &Scope) -> Vec<Item> {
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
    fn in_source_order(&self, items: Vec<Item>) -> Vec<Item> {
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

    fn written_children(&self, node: NodeId) -> Vec<NodeId> {
        let mut children = Vec::from(self.file.target.known_children(node));
        children.retain(|it| self.file.written.contains(it));
        children.sort_by_key(|it| !self.file.target[*it].is_attribute);
        children
    }

    /// A record that has no loop of its own goes inside the loops that its fields' links follow.
    fn implied(&mut self, node: NodeId, scope: &Scope) -> Outcome<Vec<Item>> {
        let file = self.file;
        let mut paths = Vec::new();
        // A field that repeats has its loops around itself.
        let is_plain = |it: &NodeId| !file.target[*it].is_record && !file.target[*it].is_repeating;
        for field in self.written_children(node).into_iter().filter(is_plain) {
            let inputs = self.inputs(field, scope);
            if inputs.iter().any(|it| file.is_driver(it)) {
                continue;
            }
            let of_link = |input: &Input| {
                let each = file.followed(input).into_iter().map(|source| {
                    let mut loops = file.loops_to(source, scope);
                    loops.pop_if(|it| *it == source && !file.source[source].is_record);
                    loops
                });
                Vec::from_iter(each)
            };
            // Of several links whose paths part, the first counts.
            let own = Vec::from_iter(inputs.iter().flat_map(of_link));
            let first = inputs.iter().map(of_link).find(|it| !it.is_empty()).unwrap_or_default();
            paths.extend(if file.shared_loops(own.clone()).is_empty() { first } else { own });
        }
        if paths.is_empty() || node == Tree::ROOT {
            return self.copies(node, scope, false);
        }
        let own = self
            .inputs(node, scope)
            .iter()
            .flat_map(|it| file.followed(it))
            .map(|it| file.loops_to(it, scope))
            .collect::<Vec<_>>();
        let loops = file.shared_loops(paths.into_iter().chain(own));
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
            && !is_driven
            && tests.is_empty()
            && node != Tree::ROOT
        {
            return Ok(Vec::new());
        }
        let values =
            if values.is_empty() { vec![None] } else { values.into_iter().map(Some).collect() };
        let tests =
            if tests.is_empty() { vec![None] } else { tests.into_iter().map(Some).collect() };
        let mut items = Vec::new();
        for (test, value) in
            tests.iter().flat_map(|test| values.iter().map(move |value| (*test, *value)))
        {
            let loops = if is_driven || node == Tree::ROOT {
                Vec::new()
            } else {
                self.own_loops(node, test, value, scope)
            };
            let (inner, mut needs) =
                (Scope { is_driven, ..scope.within(&loops) }, Needs::default());
            if let Some(test) = test {
                let holds = self.value(test, &inner, &mut needs)?;
                needs.conditions.push(holds.is_true());
            }
            let written = self.written(node, value, &inner, &mut needs)?;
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
        let mut sources = Vec::from_iter(test.into_iter().flat_map(|it| file.cumulated(it)));
        if let Some(value) = value {
            let own = &file.target[node];
            let is_whole =
                own.is_record || own.is_repeating || file.kind(value) == kinds::MASS_COPY;
            let repeats_itself = |it: &NodeId| {
                let source = &file.source[*it];
                source.is_repeating
                    && !file.is_open(*it, scope)
                    && !(scope.is_driven && source.repeating_group.is_some())
            };
            sources.extend(
                file.followed(value).into_iter().filter(|it| is_whole || repeats_itself(it)),
            );
            sources.extend(file.flattened(value));
        }
        sources.extend(test.into_iter().chain(value).flat_map(|it| file.cumulative_scopes(it)));
        file.shared_loops(sources.into_iter().map(|it| file.loops_to(it, scope)))
    }

    fn written(
        &mut self,
        node: NodeId,
        value: Option<&Input>,
        scope: &Scope,
        needs: &mut Needs,
    ) -> Outcome<Vec<Item>> {
        let file = self.file;
        let functoid = value.and_then(|it| file.functoid(it));
        let nil = |content| xsl("attribute", &[("name", "xsi:nil")], vec![content]);
        let (mut before, mut after) = (Vec::new(), Vec::new());
        match (value, functoid.map(|it| (it.kind, &it.inputs[..]))) {
            (None, _) => after.extend(
                file.constants.get(&node).filter(|it| !it.is_empty()).cloned().map(Item::Text),
            ),
            (_, Some((kinds::SCRIPTING, _)))
                if let Some(xslt) = self.inline_xslt(functoid, Some((scope, needs)))? =>
            {
                return Ok(xslt);
            }
            (_, Some((kinds::MASS_COPY, [Input::Node(source), ..]))) => {
                let path = format!("{}/", self.path(*source, scope));
                let path = path.trim_start_matches("./");
                before.push(xsl(
                    "copy-of",
                    &[("select", &format!("{path}@* | {path}*"))],
                    Vec::new(),
                ));
            }
            (_, Some((kinds::NIL_VALUE, inputs))) => {
                let conditions = self.values(inputs, scope, needs)?;
                needs.conditions.extend(conditions.iter().map(kinds::XPath::is_true));
                before.push(nil(Item::Text("true".into())));
            }
            (Some(value), _) => {
                if let Input::Node(source) = value {
                    let (path, own) = (self.path(*source, scope), &file.source[*source]);
                    if (own.is_optional || own.is_alternative) && !file.is_open(*source, scope) {
                        needs.conditions.push(path.clone());
                    }
                    if own.is_nillable && file.target[node].is_nillable {
                        before = under_conditions(
                            &[format!("{path}/@xsi:nil = 'true'")],
                            vec![nil(Item::Text("true".into()))],
                        );
                    }
                }
                let value = self.value(value, scope, needs)?;
                after.extend(match value.sort {
                    Sort::Constant(text) => {
                        Some(Item::Text(text)).filter(|it| *it != Item::Text(String::new()))
                    }
                    _ => Some(value_of(&value.text)),
                });
            }
        }
        let children = Vec::from_iter(
            self.written_children(node).into_iter().flat_map(|it| self.node(it, scope)),
        );
        let (content, name) = (
            [before, self.in_source_order(children), after].concat(),
            self.prefixes.name(&file.target[node], true),
        );
        Ok(vec![match file.target[node].is_attribute {
            true => xsl("attribute", &[("name", &name)], content),
            false => Item::Tag(name, Vec::new(), content),
        }])
    }

    /// `None` if the functoid's script is code. XSLT writes the node itself. With no `place`, its
    /// templates are only declared.
    fn inline_xslt(
        &mut self,
        functoid: Option<&Functoid>,
        place: Option<(&Scope, &mut Needs)>,
    ) -> Outcome<Option<Vec<Item>>> {
        let script = functoid
            .and_then(|it| self.script_of(it))
            .filter(|it| it.get("Language").starts_with("Xslt"));
        let Some((functoid, script)) = functoid.zip(script) else { return Ok(None) };
        let arguments =
            place.map(|(scope, needs)| self.values(&functoid.inputs, scope, needs)).transpose()?;
        self.failed = Some(functoid.element.clone());
        let declare = |(prefix, namespace): (String, String)| {
            format!(" xmlns:{prefix}=\"{}\"", xml::escape(&namespace))
        };
        let start = format!(
            "<inline xmlns:xsl=\"{XSLT}\"{}>",
            String::from_iter(self.declarations().into_iter().map(declare))
        );
        let wrapped = format!("{start}{}</inline>", script.text);
        let document = xml::document(wrapped)
            .or_else(|why| gap(Cause::Unreadable, format!("its inline XSLT is not XML: {why}")))?;
        let Some(root) = fermata_language::envelope::root(&document) else { return Ok(None) };
        let mut changes = calls_under(self.code, root)?;
        if script.get("Language") != "Xslt" {
            // BizTalk drops what stands between templates.
            changes.extend(
                root.children().filter(|it| it.is_text()).map(|it| (it.range(), "\n".into())),
            );
        }
        let edited = xml::edited(root, changes);
        let text = Item::Verbatim(
            edited[start.len()..edited.len() - "</inline>".len()].replace("\r\n", "\n"),
        );
        self.failed = None;
        if script.get("Language") == "Xslt" {
            return Ok(Some(vec![text]));
        }
        let template = root
            .children()
            .find(|it| it.has_tag_name((XSLT, "template")) && it.has_attribute("name"));
        let name = template.and_then(|it| it.attribute("name")).unwrap_or(&script.text);
        // Of several templates with one name, BizTalk takes the first.
        if !self.variables.is_taken(&format!("template {name}")) {
            self.variables.take(&[&format!("template {name}")]);
            self.globals.push(text);
        }
        let Some((template, arguments)) = template.zip(arguments) else {
            return Ok(Some(Vec::new()));
        };
        let parameters = template
            .children()
            .filter(|it| it.has_tag_name((XSLT, "param")))
            .filter_map(|it| it.attribute("name"));
        let with = |(name, value): (&str, kinds::XPath)| {
            xsl("with-param", &[("name", name), ("select", &value.string())], Vec::new())
        };
        Ok(Some(vec![xsl(
            "call-template",
            &[("name", name)],
            parameters.zip(arguments).map(with).collect(),
        )]))
    }
}
