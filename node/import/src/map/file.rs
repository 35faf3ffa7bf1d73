//! What a `.btm` holds: two trees, functoids, and the links between them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::IndexMap;

use crate::draft::{Draft, XmlType};
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::schema::{NodeId, Schema, SchemaSet, Tree};
use crate::xml::{Element, is_yes};
use crate::xpath;

/// The namespace of the root that holds a map's several sources or targets.
const WRAPPER: &str = "http://schemas.microsoft.com/BizTalk/2003/aggschema";

pub(super) struct Side {
    pub(super) tree: Tree,
    /// One for each message.
    pub(super) types: Vec<Rc<XmlType>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Input {
    Node(NodeId),
    /// The name of a source node, in place of its value.
    Name(NodeId),
    /// By its id.
    Functoid(String),
    Constant(String),
}

pub(super) struct Functoid {
    /// What BizTalk calls its FID.
    pub(super) kind: u32,
    pub(super) inputs: Vec<Input>,
    pub(super) element: Rc<Element>,
    /// The GUID of each input, by which a table's cells name it.
    pub(super) guids: Vec<String>,
}

pub(super) struct MapFile {
    pub(super) path: PathBuf,
    pub(super) root: Rc<Element>,
    pub(super) source: Tree,
    pub(super) target: Tree,
    pub(super) functoids: IndexMap<String, Functoid>,
    /// What is linked to each node of the target.
    pub(super) links: BTreeMap<NodeId, Vec<Input>>,
    /// What is written where nothing is linked.
    pub(super) constants: BTreeMap<NodeId, String>,
    /// The nodes of the target that have either, or hold one that has.
    pub(super) written: BTreeSet<NodeId>,
    /// What keeps the map as a whole from being right, and its line.
    pub(super) gaps: Vec<(Gap, usize)>,
}

fn link_steps(path: &str) -> Option<Vec<xpath::Step>> {
    let mut steps = xpath::steps(path)?;
    let is_group = |name: &str| {
        ["<Schema>", "<Sequence>", "<Choice>", "<All>", "<Group:", "<AttrGroup:"]
            .iter()
            .any(|it| name.starts_with(it))
    };
    let last = steps.pop()?;
    steps.retain(|it| !is_group(&it.name));
    steps.push(last);
    Some(steps)
}

impl Side {
    /// `side` is `SrcTree` or `TrgTree`.
    pub(super) fn read(draft: &mut Draft, map: &Element, side: &str, path: &Path) -> Outcome<Self> {
        let Some(element) = map.child(side) else {
            return gap(Cause::Unreadable, "it is not a map");
        };
        let schema = match (element.child("schema"), element.child("Reference")) {
            (Some(inline), _) => Schema { path: path.into(), root: inline.clone() },
            (_, Some(reference)) => Schema::find(draft.solution, reference.get("Location"), path)?,
            _ => return gap(Cause::Missing, "it has no schema for its source or its target"),
        };
        let end = if side == "SrcTree" { "LinkFrom" } else { "LinkTo" };
        let mut links = map.at("Pages/Page/Links/Link").into_iter();
        let linked =
            links.find_map(|it| link_steps(it.get(end)).filter(|_| it.get(end).starts_with('/')));
        let named = element.attribute("RootNode_Name").filter(|it| !it.is_empty());
        let root = linked
            .as_ref()
            .map(|it| &*it[0].name)
            .or(named)
            .or(schema.roots().first().copied())
            .unwrap_or_default();
        let set = SchemaSet::of(draft.solution, &schema);
        if let Some(missing) = set.gaps.first() {
            return Err(missing.clone());
        }
        let Some(mut tree) = Tree::new(set, root) else {
            return gap(Cause::Missing, format!("its schema has no element {root}"));
        };
        let mut types = Vec::new();
        if schema.namespace() != WRAPPER {
            types.push(draft.xml_type(&schema, root)?);
        }
        for part in if types.is_empty() { tree.children(Tree::ROOT) } else { Vec::new() } {
            let Some(&message) = tree.children(part).first() else { continue };
            types.push(draft.xml_type(tree.schema_of(message), &tree[message].name)?);
        }
        if types.is_empty() {
            return gap(Cause::Missing, "it has no message for its source or its target");
        }
        Ok(Self { tree, types })
    }
}

impl MapFile {
    pub(super) fn read(root: &Rc<Element>, [source, target]: [Side; 2], path: &Path) -> Self {
        let (functoids, links, constants, written, gaps) = Default::default();
        let (source, target) = (source.tree, target.tree);
        let mut file = Self {
            path: path.into(),
            root: root.clone(),
            source,
            target,
            functoids,
            links,
            constants,
            written,
            gaps,
        };
        let mut inputs = HashMap::new();
        for link in root.at("Pages/Page/Links/Link") {
            match file.link(link) {
                Ok(input) => _ = inputs.insert(link.get("LinkID"), input),
                Err(gap) => file.gaps.push((gap, link.line)),
            }
        }
        for element in root.at("Pages/Page/Functoids/Functoid") {
            let parameters = element.at("Input-Parameters/Parameter");
            let input = |it: &&Rc<Element>| match it.get("Type").eq_ignore_ascii_case("link") {
                true => {
                    inputs.get(it.get("Value")).cloned().unwrap_or(Input::Constant(String::new()))
                }
                false => Input::Constant(it.get("Value").into()),
            };
            let functoid = Functoid {
                kind: element.get("Functoid-FID").parse().unwrap_or_default(),
                inputs: parameters.iter().map(input).collect(),
                guids: parameters.iter().map(|it| it.get("Guid").to_lowercase()).collect(),
                element: element.clone(),
            };
            file.functoids.insert(element.get("FunctoidID").into(), functoid);
        }
        file.read_constants();
        // Whether a node may have children decides how its text is written.
        file.links.keys().for_each(|it| drop(file.target.children(*it)));
        let nodes = file.links.keys().chain(file.constants.keys());
        file.written = nodes.flat_map(|it| file.target.lineage(*it)).collect();
        file
    }

    /// Gives what it starts at.
    fn link(&mut self, link: &Element) -> Outcome<Input> {
        let (from, to) = (link.get("LinkFrom"), link.get("LinkTo"));
        let input = match from.starts_with('/').then(|| node(&mut self.source, from)).transpose()? {
            Some(node) if link.get("Compiler-Copy-Directive") == "CopyName" => Input::Name(node),
            Some(node) => Input::Node(node),
            None => Input::Functoid(from.into()),
        };
        let directives =
            [("Compiler-Directive", "Flatten"), ("Compiler-Copy-Directive", "CopyName")];
        for (name, known) in directives {
            if !["", "None", known].contains(&link.get(name)) {
                return gap(
                    Cause::MapFeature,
                    format!("a link has the directive {}", link.get(name)),
                );
            }
        }
        if to.starts_with('/') {
            self.links.entry(node(&mut self.target, to)?).or_default().push(input.clone());
        }
        Ok(input)
    }

    fn read_constants(&mut self) {
        let policy = self.root.attribute("GenerateDefaultFixedNodes").unwrap_or("Yes");
        let only_required = policy.eq_ignore_ascii_case("RequiredDefaults");
        let defaults =
            if is_yes(policy) || only_required { self.target.defaults() } else { Some(Vec::new()) };
        if defaults.is_none() {
            self.gaps.push((
                Gap::new(Cause::MapFeature, "its target has too many nodes with defaults"),
                1,
            ));
        }
        for node in defaults.unwrap_or_default() {
            if !(only_required
                && self.target.lineage(node).iter().any(|it| self.target[*it].is_optional))
            {
                self.constants.extend(self.target[node].default.clone().map(|it| (node, it)));
            }
        }
        // One whose node has left the schema is ignored.
        for value in self.root.at("TreeValues/ConstantValues/Value") {
            let text = Some(value.get("value")).filter(|it| *it != "<empty>").unwrap_or_default();
            self.constants
                .extend(node(&mut self.target, value.get("Query")).map(|it| (it, text.into())));
        }
    }

    pub(super) fn functoid(&self, input: &Input) -> Option<&Functoid> {
        let Input::Functoid(id) = input else { return None };
        self.functoids.get(id)
    }

    /// That of its functoid, or 0.
    pub(super) fn kind(&self, input: &Input) -> u32 {
        self.functoid(input).map_or(0, |it| it.kind)
    }

    pub(super) fn links_to(&self, node: NodeId) -> &[Input] {
        self.links.get(&node).map_or(&[], |it| it)
    }
}

fn node(tree: &mut Tree, path: &str) -> Outcome<NodeId> {
    let steps = link_steps(path).unwrap_or_default();
    let shown = String::from_iter(steps.iter().map(|it| format!("/{}", it.name)));
    match steps
        .split_first()
        .filter(|it| it.0.name == tree[Tree::ROOT].name)
        .and_then(|it| tree.find(Tree::ROOT, it.1))
    {
        Some(node) => Ok(node),
        None if shown.contains('<') => {
            gap(Cause::MapFeature, format!("a link has {shown} as its end"))
        }
        None => {
            gap(Cause::Missing, format!("a link has {shown} as its end, which its schema lacks"))
        }
    }
}
