//! Rule policies over XML facts.
//!
//! BizTalk's engine tests every rule before it fires one, and tests again only after an Update. A
//! policy here tests a rule whenever what it reads has changed. So where a rule without Update sets
//! what another tests, the tests read a second fact, which stays as it was.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use indexmap::IndexMap;

use crate::artifact::{Difference, Kind};
use crate::code::{Cel, Type, binary, comparison};
use crate::draft::{Draft, child};
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::names::{Names, identifier, last_part, plain};
use crate::xml::{Element, is_yes};
use crate::xpath;
use crate::yaml::{Mapping, Yaml};

pub(crate) struct Policy {
    pub(crate) original: String,
    pub(crate) name: String,
    /// `None` if it is left to do.
    pub(crate) facts: Option<Vec<Fact>>,
}

#[derive(Clone)]
pub(crate) struct Fact {
    pub(crate) name: String,
    /// The .NET name of its schema.
    pub(crate) document_type: String,
    pub(crate) is_changed: bool,
    /// The name of the copy that the tests read, if they need one.
    pub(crate) at_start: Option<String>,
}

/// Of each policy in some files, the newest version.
pub(crate) fn import(draft: &mut Draft, files: &[(&Path, Rc<Element>)]) -> Vec<Policy> {
    let version = |set: &Element| {
        ["major", "minor"]
            .map(|it| set.child("version").and_then(|version| version.get(it).parse::<u32>().ok()))
    };
    let mut sets = Vec::from_iter(
        files.iter().flat_map(|(path, root)| root.all("ruleset").map(move |it| (*path, it))),
    );
    sets.sort_by_key(|it| version(it.1));
    let newest = IndexMap::<_, _>::from_iter(sets.into_iter().map(|it| (it.1.get("name"), it)));
    let (mut policies, mut names) = (Vec::new(), Names::default());
    for (original, (path, set)) in newest {
        let name = names.take(&[&plain(original)]);
        let (artifact, tag) = (draft.record(Kind::Policy, path, &name), format!("policy {name}"));
        let mut rules = Rules {
            set,
            draft,
            facts: Vec::new(),
            line: set.line,
            touched: Touched::default(),
            item: None,
        };
        let translated = rules.draft.accepted(&tag).and_then(|()| rules.translate());
        let Rules { facts, line, .. } = rules;
        let definition = match &translated {
            Ok(definition) => Yaml::from(definition.clone()).tagged(tag),
            Err(gap) => {
                draft.artifacts[artifact].leave(gap, line);
                let stop = Mapping::of("when", format!("fail({})", Cel::string(&gap.reason())))
                    .with("halt", true);
                let originals = Vec::from_iter(
                    set.all("rule").map(|it| format!("the rule {}", it.get("name"))),
                );
                Yaml::from(
                    Mapping::of("facts", Yaml::list(["document"])).with("rules", vec![stop.into()]),
                )
                .commented(gap.to_do(&originals.join("\n")))
            }
        };
        if set.descendants().iter().any(|it| it.name == "update") {
            draft.artifacts[artifact].differs(Difference::RuleUpdates);
        }
        draft.policies.set(&name, definition);
        policies.push(Policy {
            original: original.into(),
            name,
            facts: translated.ok().map(|_| facts),
        });
    }
    policies
}

/// The fields that rules use, each as a fact's name and a path.
#[derive(Default)]
struct Touched {
    tested: BTreeSet<(String, String)>,
    /// By the actions of each rule.
    read: Vec<BTreeSet<(String, String)>>,
    /// By each rule that has no Update.
    set_quietly: Vec<BTreeSet<(String, String)>>,
}

struct Rules<'r, 'a> {
    set: &'r Element,
    draft: &'r mut Draft<'a>,
    facts: Vec<Fact>,
    line: usize,
    touched: Touched,
    /// The repeating record that the present rule goes through.
    item: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Test,
    Read,
    Set,
}

fn unsupported<T>(element: &Element) -> Outcome<T> {
    gap(Cause::Rule, format!("a rule has a {}, which has no equivalent", element.name))
}

/// What an element holds, apart from its link to a vocabulary.
fn operands(element: &Element) -> Vec<&Rc<Element>> {
    element.children.iter().filter(|it| it.name != "vocabularylink").collect()
}

impl Rules<'_, '_> {
    fn translate(&mut self) -> Outcome<Mapping> {
        let mut rules = self.rules()?;
        let Touched { tested, read, set_quietly } = std::mem::take(&mut self.touched);
        for (index, read) in read.iter().enumerate() {
            let others = set_quietly.iter().enumerate().filter(|it| it.0 != index);
            if let Some((_, field)) = others.flat_map(|it| it.1.intersection(read)).next() {
                return gap(
                    Cause::Rule,
                    format!("an action reads {field}, which another rule sets"),
                );
            }
        }
        for (name, _) in set_quietly.iter().flat_map(|it| it.intersection(&tested)) {
            self.facts
                .iter_mut()
                .filter(|it| it.name == *name)
                .for_each(|it| it.at_start = Some(format!("{name}_at_start")));
        }
        if self.facts.iter().any(|it| it.at_start.is_some()) {
            rules = self.rules()?;
        }
        let names = self.facts.iter().flat_map(|it| [&it.name].into_iter().chain(&it.at_start));
        Ok(Mapping::of("facts", Yaml::list(names)).with("rules", rules))
    }

    fn rules(&mut self) -> Outcome<Vec<Yaml>> {
        self.set
            .all("rule")
            .filter(|it| it.attribute("active").is_none_or(is_yes))
            .map(|it| self.rule(it))
            .collect()
    }

    fn rule(&mut self, rule: &Element) -> Outcome<Yaml> {
        (self.line, self.item) = (rule.line, None);
        self.touched.read.push(BTreeSet::new());
        let mut set_quietly = BTreeSet::new();
        let condition = rule.at("if").into_iter().flat_map(|it| operands(it)).next();
        let condition = condition.map(|it| self.value(it, Use::Test)).transpose()?;
        let actions = Vec::from_iter(rule.at("then").into_iter().flat_map(|it| operands(it)));
        let (mut changes, updates) =
            (Mapping::default(), actions.iter().any(|it| it.name == "update"));
        for action in actions.iter().filter(|it| !["update", "halt"].contains(&&*it.name)) {
            let member = action.child("xmldocumentmember");
            let Some((member, argument)) =
                member.and_then(|it| Some((it, *operands(it.child("argument")?).first()?)))
            else {
                return unsupported(
                    operands(action)
                        .first()
                        .filter(|_| action.name == "function")
                        .unwrap_or(action),
                );
            };
            let (value, (path, field)) =
                (self.value(argument, Use::Read)?, self.field(member, Use::Set)?);
            if !updates {
                set_quietly.insert(field);
            }
            changes.set(&path, value.written_as("").yaml());
        }
        self.touched.set_quietly.push(set_quietly);
        let priority = rule.get("priority").parse::<i64>().ok().filter(|it| *it != 0);
        let rule =
            Mapping::of("name", Yaml::literal(rule.get("name"))).with_any("priority", priority);
        let rule = rule
            .with_any("for_each", self.item.clone())
            .with_any("as", self.item.as_ref().map(|_| "item"));
        let halts = actions.iter().any(|it| it.name == "halt");
        Ok(rule
            .with_any("when", condition.map(|it| it.text))
            .with_any("set", changes)
            .with_any("halt", halts.then_some(true))
            .into())
    }

    fn value(&mut self, element: &Element, purpose: Use) -> Outcome<Cel> {
        let inner = operands(element);
        let mut values =
            || inner.iter().map(|it| self.value(it, purpose)).collect::<Outcome<Vec<_>>>();
        let folded = |operator, values: Vec<Cel>| {
            let mut values = values.into_iter();
            let first = values
                .next()
                .ok_or_else(|| Gap::new(Cause::Unreadable, "a rule lacks an operand"))?;
            values.try_fold(first, |left, right| binary(operator, left, right))
        };
        match &*element.name {
            "lhs" | "rhs" | "constant" | "function" | "predicate" | "and" => {
                folded("&&", values()?)
            }
            "or" => folded("||", values()?),
            "not" => Ok(folded("&&", values()?)?.negated()),
            "add" => folded("+", values()?),
            "subtract" => folded("-", values()?),
            "multiply" => folded("*", values()?),
            "divide" => folded("/", values()?),
            "remainder" => folded("%", values()?),
            "compare" => folded(comparison(element.get("operator")).unwrap_or("=="), values()?),
            "string" => Ok(Cel::string(&element.text)),
            "boolean" => Ok(Cel::bool(is_yes(&element.text))),
            "xmldocumentmember" => {
                let (path, field) = self.field(element, purpose)?;
                if purpose == Use::Test {
                    self.touched.tested.insert(field)
                } else {
                    self.touched.read.last_mut().expect("a rule has begun").insert(field)
                };
                let kind = Type::named(element.get("type"));
                let is_known =
                    kind.is_number() || matches!(kind, Type::String | Type::Bool | Type::Date);
                if is_known {
                    Ok(Cel::atom(path, Type::Dynamic).read_as(&kind))
                } else {
                    unsupported(element)
                }
            }
            name => {
                match (Type::named(name), serde_json::from_str::<serde_json::Number>(&element.text))
                {
                    (Type::Double, Ok(number)) => {
                        Ok(Cel::atom(number.to_string(), Type::Decimal).into_double())
                    }
                    (kind, Ok(number)) if kind.is_number() => {
                        Ok(Cel::atom(number.to_string(), kind))
                    }
                    _ => unsupported(element),
                }
            }
        }
    }

    /// Its path in a rule, and what tells it from other fields.
    fn field(&mut self, member: &Element, purpose: Use) -> Outcome<(String, (String, String))> {
        let binding = self
            .set
            .at("bindings/xmldocument")
            .into_iter()
            .find(|it| it.get("ref") == member.get("xmldocumentref"));
        let steps = binding
            .and_then(|it| xpath::steps(it.text_of("selector")))
            .zip(xpath::steps(member.text_of("field")));
        let Some((binding, (selector, field))) = binding.zip(steps).filter(|it| !it.1.0.is_empty())
        else {
            return gap(
                Cause::Rule,
                format!(
                    "the XPath of {} is more than a row of names",
                    member.text_of("fieldalias")
                ),
            );
        };
        let document_type = binding.get("doctype");
        let name = identifier(last_part(document_type));
        if self.facts.iter().all(|it| it.name != name) {
            self.facts.push(Fact {
                name: name.clone(),
                document_type: document_type.into(),
                is_changed: false,
                at_start: None,
            });
        }
        let fact = self.facts.iter_mut().find(|it| it.name == name).expect("it has been added");
        fact.is_changed |= purpose == Use::Set;
        let start = fact.at_start.clone().filter(|_| purpose == Use::Test);

        let solution = self.draft.solution;
        let Some(xml) = self.draft.xml_types().find(|it| it.root == selector[0].name) else {
            return gap(Cause::Missing, format!("the schema {document_type} is not found"));
        };
        let repeats = |length: &usize| {
            xml.with_tree(solution, |tree| {
                tree.find(crate::schema::Tree::ROOT, &selector[1..*length])
                    .map(|it| tree[it].is_repeating)
            }) == Some(true)
        };
        let path = |start: &str, steps: &[xpath::Step]| {
            steps.iter().fold(start.to_owned(), |path, step| {
                child(&path, &format!("{}{}", if step.is_attribute { "@" } else { "" }, step.name))
            })
        };
        let whole = [&selector[1..], &field].concat();
        let own = match &Vec::from_iter((2..=selector.len()).filter(repeats))[..] {
            [] => path(start.as_ref().unwrap_or(&name), &whole),
            [length]
                if start.is_none()
                    && *self.item.get_or_insert(path(&name, &selector[1..*length]))
                        == path(&name, &selector[1..*length]) =>
            {
                path("item", &whole[length - 1..])
            }
            _ => {
                return gap(
                    Cause::Rule,
                    "a rule goes through several repeating records, or tests what another sets in one",
                );
            }
        };
        Ok((own, (name.clone(), path(&name, &whole))))
    }
}
