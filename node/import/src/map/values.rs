//! The value of a link, as XPath.

use super::compiler::Compiler;
use super::custom_functoids;
use super::file::{Functoid, Input};
use super::functoids::{self as kinds, CUMULATIVE, Sort, XPath};
use super::loops::{CHAIN_MAX, Scope};
use super::output::{Item, under_conditions, value_of, xsl};
use super::scripts::Language;
use crate::gap::{Cause, Outcome, gap};
use crate::schema::{Node, NodeId};

/// An expression that functoids share is written out for each. This bounds the growth.
const LENGTH_MAX: usize = 100_000;

/// The String Constant of the BizTalk Mapper Extensions UtilityPack, which gives its one input.
const STRING_CONSTANT: (&str, u32) = ("693f49a3-91f7-4b30-9512-c0a350656495", 10000);

/// What a value needs besides its expression.
#[derive(Default)]
pub(super) struct Needs {
    /// Its node is written only if these hold.
    pub(super) conditions: Vec<String>,
    pub(super) variables: Vec<Item>,
    depth: usize,
}

impl Compiler<'_, '_, '_> {
    /// From the scope's context. `predicates` go on the nodes that they are given with.
    pub(super) fn path_with(
        &mut self,
        node: NodeId,
        from: Option<NodeId>,
        predicates: &[(NodeId, String)],
    ) -> String {
        let tree = &self.file.source;
        let (to, here) = (tree.lineage(node), from.map(|it| tree.lineage(it)).unwrap_or_default());
        let is_shared =
            |(a, b): &(&NodeId, &NodeId)| a == b && predicates.iter().all(|it| it.0 != **a);
        let shared = to.iter().zip(&here).take_while(is_shared).count();
        let mut steps = vec!["..".to_owned(); here.len() - shared];
        for id in &to[shared..] {
            let predicate = predicates
                .iter()
                .find(|it| it.0 == *id && !it.1.is_empty())
                .map(|it| format!("[{}]", it.1));
            let mark = if tree[*id].is_attribute { "@" } else { "" };
            steps.push(format!(
                "{mark}{}{}",
                self.prefixes.name(&tree[*id], false),
                predicate.unwrap_or_default()
            ));
        }
        match from {
            None => format!("/{}", steps.join("/")),
            Some(_) if steps.is_empty() => ".".into(),
            Some(_) => steps.join("/"),
        }
    }

    pub(super) fn path(&mut self, node: NodeId, scope: &Scope) -> String {
        self.path_with(node, Some(scope.context()), &[])
    }

    /// The node's own text, and that of the first such node that has any.
    fn text_at(&self, node: NodeId, path: String, scope: &Scope) -> XPath {
        let tree = &self.file.source;
        let is_one = self.file.loops_to(node, scope).iter().all(|it| !tree[*it].is_repeating);
        let is_plain = tree[node].is_attribute || is_one && !tree[node].is_record;
        XPath::new(
            if is_plain { path } else { format!("{path}/text()").trim_start_matches("./").into() },
            Sort::Nodes,
        )
    }

    pub(super) fn value(
        &mut self,
        input: &Input,
        scope: &Scope,
        needs: &mut Needs,
    ) -> Outcome<XPath> {
        let functoid = match input {
            Input::Constant(text) => return Ok(XPath::constant(text)),
            Input::Name(node) => return Ok(XPath::constant(&self.file.source[*node].name)),
            Input::Node(node) => {
                let path = self.path(*node, scope);
                return Ok(self.text_at(*node, path, scope));
            }
            Input::Functoid(_) => self.file.functoid(input),
        };
        let Some(functoid) = functoid.filter(|_| needs.depth < CHAIN_MAX) else {
            return gap(Cause::Unreadable, "a link starts at no functoid, or leads in a circle");
        };
        needs.depth += 1;
        let value = self
            .apply(functoid, scope, needs)
            .inspect_err(|_| _ = self.failed.get_or_insert(functoid.element.clone()))?;
        needs.depth -= 1;
        if value.text.len() > LENGTH_MAX {
            return gap(Cause::MapFeature, "its functoids make too long an expression");
        }
        Ok(value)
    }

    pub(super) fn values(
        &mut self,
        inputs: &[Input],
        scope: &Scope,
        needs: &mut Needs,
    ) -> Outcome<Vec<XPath>> {
        inputs.iter().map(|it| self.value(it, scope, needs)).collect()
    }

    fn apply(&mut self, functoid: &Functoid, scope: &Scope, needs: &mut Needs) -> Outcome<XPath> {
        let class = functoid.element.get("Functoid-CLSID").trim_matches(['{', '}']).to_lowercase();
        Ok(match (functoid.kind, &functoid.inputs[..]) {
            (kind, [text]) if (&*class, kind) == STRING_CONSTANT => {
                self.value(text, scope, needs)?
            }
            (kind, _) if kinds::DATABASE.contains(&kind) => {
                return gap(Cause::DatabaseFunctoid, "a functoid looks a value up in a database");
            }
            (kind, inputs) if !class.is_empty() => {
                let script =
                    custom_functoids::script(self.code.draft.classes(), kind, &self.file.path)?;
                let values = self.values(inputs, scope, needs)?;
                self.call_first(
                    Language::CSharp,
                    &script,
                    &Vec::from_iter(values.iter().map(XPath::as_text)),
                )?
            }
            (kinds::VALUE_MAPPING | kinds::FLATTENING, [condition, value]) => {
                let condition = self.value(condition, scope, needs)?.is_true();
                if !needs.conditions.contains(&condition) {
                    needs.conditions.push(condition);
                }
                self.value(value, scope, needs)?
            }
            (kinds::EXISTENCE, [Input::Node(node)]) => {
                XPath::new(format!("boolean({})", self.path(*node, scope)), Sort::Bool)
            }
            (kinds::IS_NIL, [Input::Node(node)]) => XPath::new(
                format!("string({}/@xsi:nil) = 'true'", self.path(*node, scope)),
                Sort::Bool,
            ),
            (kinds::RECORD_COUNT, [Input::Node(node)]) => {
                XPath::new(format!("count({})", self.path_with(*node, None, &[])), Sort::Number)
            }
            (kinds::ITERATION, [Input::Node(node)]) => self.iteration(*node, scope),
            (kinds::INDEX, [Input::Node(node), indexes @ ..]) => {
                let mut predicates = Vec::new();
                for (counted, index) in self.file.indexed(&functoid.inputs).into_iter().zip(indexes)
                {
                    let index = self.value(index, scope, needs)?;
                    predicates.push((
                        counted,
                        match &index.sort {
                            Sort::Constant(_) => index.number(),
                            _ => format!(
                                "number({})",
                                self.variable(
                                    "index",
                                    &[("select", &index.text)],
                                    Vec::new(),
                                    needs
                                )
                            ),
                        },
                    ));
                }
                let path = self.path_with(*node, Some(scope.context()), &predicates);
                self.text_at(*node, path, scope)
            }
            (kinds::TABLE_EXTRACTOR, [table, Input::Constant(column)]) => {
                let row = scope.rows.iter().rfind(|it| it.0 == *table).map(|it| it.1);
                let cell = row
                    .zip(column.trim().parse::<usize>().ok())
                    .and_then(|(row, column)| self.cell(table, row, column));
                let Some(cell) = cell else {
                    return gap(Cause::MapFeature, "a Table Extractor is outside its table's loop");
                };
                self.value(&cell, scope, needs)?
            }
            (kind, [value, ..]) if CUMULATIVE.contains(&kind) => {
                self.cumulative(functoid, value, scope, needs)?
            }
            (kinds::SCRIPTING, inputs) => {
                let values = self.values(inputs, scope, needs)?;
                self.script(functoid, &values)?
            }
            (kind, inputs) => match kinds::apply(kind, &self.values(inputs, scope, needs)?) {
                Some(value) => value,
                None => {
                    return gap(
                        Cause::MapFeature,
                        format!(
                            "the functoid {kind} is used with {} inputs, or as a value",
                            inputs.len()
                        ),
                    );
                }
            },
        })
    }

    /// The number of the round that the loop over a node is in.
    fn iteration(&mut self, node: NodeId, scope: &Scope) -> XPath {
        let tree = &self.file.source;
        let looped = tree.lineage(node).into_iter().rfind(|it| tree[*it].is_repeating);
        match looped.filter(|it| *it != scope.context() && self.file.is_open(*it, scope)) {
            Some(outer) => {
                let (path, name) =
                    (self.path(outer, scope), self.prefixes.name(&tree[outer], false));
                XPath::new(format!("(count({path}/preceding-sibling::{name}) + 1)"), Sort::Number)
            }
            None => XPath::new("position()", Sort::Number),
        }
    }

    /// Gives a reference to it.
    fn variable(
        &mut self,
        stem: &str,
        attributes: &[(&str, &str)],
        content: Vec<Item>,
        needs: &mut Needs,
    ) -> String {
        let name = self.variables.take(&[stem]);
        needs.variables.push(xsl("variable", &[&[("name", &*name)], attributes].concat(), content));
        format!("${name}")
    }

    /// What a table has in a row, from 0, and a column, from 1.
    pub(super) fn cell(&self, table: &Input, row: usize, column: usize) -> Option<Input> {
        let table = self.file.functoid(table)?;
        let row = *table.element.at("TableLoopingData/Row").get(row)?;
        let guid =
            row.children.get(column.checked_sub(1)?).map(|it| it.get("Value").to_lowercase());
        let input = table
            .guids
            .iter()
            .position(|it| Some(it) == guid.as_ref())
            .map(|it| table.inputs[it].clone());
        Some(input.unwrap_or(Input::Constant(String::new())))
    }

    fn cumulative(
        &mut self,
        functoid: &Functoid,
        value: &Input,
        scope: &Scope,
        needs: &mut Needs,
    ) -> Outcome<XPath> {
        let function = ["sum", "average", "min", "max", "joined"]
            [(functoid.kind - CUMULATIVE.start()) as usize];
        let within = self.file.cumulative_scope(&functoid.inputs);
        let outer = Scope { loops: Vec::from_iter(within), ..scope.clone() };
        let nodes = self.file.cumulated(value);
        let loops = self.file.shared_loops(nodes.iter().map(|it| self.file.loops_to(*it, &outer)));
        // BizTalk goes through all the nodes anew, even those whose loop is open.
        let again = Vec::from_iter(
            loops.first().filter(|_| within.is_some()).map(|it| (*it, String::new())),
        );
        let from = within.map(|_| scope.context());
        let is_text = functoid.kind == kinds::CUMULATIVE_CONCATENATE;
        // An average also counts each record that lacks the field.
        let is_field = |it: &Node| {
            let counts_records = function == "average" && it.is_optional && !it.is_repeating;
            !it.is_record && !counts_records
        };
        let (mut own, mut total) =
            (Needs { depth: needs.depth, ..Needs::default() }, Needs::default());
        let result = match value {
            Input::Node(node) if !is_text && is_field(&self.file.source[*node]) => {
                let call = format!("bt:{function}({})", self.path_with(*node, from, &again));
                match scope.loops.is_empty() || within.is_some() {
                    true => XPath::new(call, Sort::Text),
                    false => XPath::new(
                        self.variable(function, &[("select", &call)], Vec::new(), &mut total),
                        Sort::Text,
                    ),
                }
            }
            _ => {
                let inner = if loops.is_empty() { scope.clone() } else { outer.within(&loops) };
                let mut each = vec![value_of(&self.value(value, &inner, &mut own)?.text)];
                if !is_text {
                    each = vec![Item::Tag("item".into(), Vec::new(), each)];
                }
                let mut content = [own.variables, under_conditions(&own.conditions, each)].concat();
                if let Some(last) = loops.last() {
                    content = vec![xsl(
                        "for-each",
                        &[("select", &self.path_with(*last, from, &again))],
                        content,
                    )];
                }
                match is_text {
                    true => {
                        XPath::new(self.variable(function, &[], content, &mut total), Sort::Nodes)
                    }
                    false => {
                        let items = self.variable("items", &[], content, &mut total);
                        XPath::new(
                            format!("bt:{function}(msxsl:node-set({items})/item)"),
                            Sort::Text,
                        )
                    }
                }
            }
        };
        // A total of the whole message is worked out once, and not in each round of a loop.
        let is_global = within.is_none() && !loops.is_empty() && !scope.loops.is_empty();
        if is_global { &mut self.globals } else { &mut needs.variables }
            .append(&mut total.variables);
        Ok(result)
    }

    fn script(&mut self, functoid: &Functoid, values: &[XPath]) -> Outcome<XPath> {
        let values = Vec::from_iter(values.iter().map(XPath::as_text));
        let Some(script) = self.script_of(functoid) else {
            return gap(Cause::Missing, "a Scripting functoid has no script");
        };
        if script.get("Language") == "ExternalAssembly" {
            let (prefix, namespace) = self.assembly(script.get("Class"));
            return self.code.call((&prefix, &namespace), script.get("Function"), &values);
        }
        let Some(language) = Language::named(script.get("Language")) else {
            return gap(Cause::MapFeature, "inline XSLT is the input of a functoid");
        };
        self.call_first(language, &script.text, &values)
    }

    /// A functoid calls the first method of its script that takes its inputs.
    pub(super) fn call_first(
        &mut self,
        language: Language,
        script: &str,
        values: &[XPath],
    ) -> Outcome<XPath> {
        let methods = language.parse(script).methods;
        let method =
            methods.iter().find(|it| it.parameters.len() == values.len()).or(methods.first());
        let (prefix, namespace) = language.prefix();
        match method {
            None if language == Language::JScript => gap(Cause::Code, "JScript has no translation"),
            // It only declares fields.
            None => Ok(XPath::constant("")),
            Some(method) if method.parameters.len() < values.len() => gap(
                Cause::Unreadable,
                format!("{} has fewer parameters than its functoid has inputs", method.name),
            ),
            Some(method) => {
                let mut values = values.to_vec();
                values.resize(method.parameters.len(), XPath::constant(""));
                self.code.call((prefix, &namespace), &method.name, &values)
            }
        }
    }

    /// The prefix and the namespace for a class of another assembly.
    pub(super) fn assembly(&mut self, class: &str) -> (String, String) {
        let fits = |it: &String| self.code.classes.get(it).is_none_or(|it| it == class);
        let namespace = (0..)
            .map(|it| format!("{}ScriptNS{it}", super::prefixes::BIZTALK))
            .find(fits)
            .unwrap_or_default();
        self.code.classes.insert(namespace.clone(), class.into());
        (namespace.rsplit('/').next().unwrap_or_default().into(), namespace)
    }
}
