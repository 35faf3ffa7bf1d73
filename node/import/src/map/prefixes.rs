//! A stylesheet's prefixes. BizTalk gives `s0`, `s1` and so on to the source's namespaces, and `ns0`
//! and so on to the target's. Inline XSLT uses them undeclared, in an order that the map does not
//! record, so each is told by the names that follow it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::file::MapFile;
use crate::gap::{Cause, Outcome, gap};
use crate::schema::{Node, Tree};

/// How the namespaces of scripts and of assemblies start. Their prefixes follow.
pub(super) const BIZTALK: &str = "http://schemas.microsoft.com/BizTalk/2003/";
pub(super) const MSXSL: &str = "urn:schemas-microsoft-com:xslt";

pub(super) const FIXED: [(&str, &str); 6] = [
    ("bt", "urn:fermata:functoids"),
    ("fn", "urn:fermata:functions"),
    ("msxsl", MSXSL),
    ("var", "http://schemas.microsoft.com/BizTalk/2003/var"),
    ("xs", "http://www.w3.org/2001/XMLSchema"),
    ("xsi", "http://www.w3.org/2001/XMLSchema-instance"),
];

#[derive(Default)]
pub(super) struct Prefixes {
    /// The namespace of each.
    pub(super) all: BTreeMap<String, String>,
    /// Those that the result needs.
    pub(super) of_result: BTreeSet<String>,
}

/// In the order of their schemas, each with how many of `names` it declares.
fn candidates(tree: &Tree, names: &BTreeSet<&str>) -> Vec<(String, usize)> {
    let mut found = indexmap::IndexMap::<String, BTreeSet<String>>::new();
    for schema in tree.set.schemas().filter(|it| !it.namespace().is_empty()) {
        let is_qualified = ["elementFormDefault", "attributeFormDefault"]
            .iter()
            .any(|it| schema.root.get(it) == "qualified");
        let inner = schema
            .root
            .descendants()
            .into_iter()
            .filter(|it| is_qualified || it.get("form") == "qualified");
        let declared = schema
            .root
            .children
            .iter()
            .chain(inner)
            .map(|it| it.get("name"))
            .filter(|it| names.contains(it));
        found.entry(schema.namespace().into()).or_default().extend(declared.map(String::from));
    }
    found.into_iter().map(|(namespace, names)| (namespace, names.len())).collect()
}

impl Prefixes {
    /// Declares those that the map's inline XSLT uses.
    pub(super) fn infer(&mut self, file: &MapFile, xslt: &str) -> Outcome<()> {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\b((?:s|ns)[0-9]+):([\w.-]+|\*)").expect("it is valid"));
        let mut used = BTreeMap::<&str, BTreeSet<&str>>::new();
        for (_, [prefix, name]) in NAME.captures_iter(xslt).map(|it| it.extract()) {
            used.entry(prefix).or_default().insert(name);
        }
        for (prefix, names) in used {
            let is_of_target = prefix.starts_with("ns");
            let mut all =
                candidates(if is_of_target { &file.target } else { &file.source }, &names);
            if is_of_target {
                // A namespace that both sides have gets only the target's prefix.
                let of_source = candidates(&file.source, &names);
                all.iter_mut().for_each(|it| {
                    it.1 = it
                        .1
                        .max(of_source.iter().find(|other| other.0 == it.0).map_or(0, |it| it.1))
                });
                self.of_result.insert(prefix.into());
            }
            let (best, first) = (all.iter().map(|it| it.1).max(), all.first().cloned());
            all.retain(|it| Some(it.1) == best);
            match (&all[..], first) {
                ([(only, _)], _) => self.all.insert(prefix.into(), only.clone()),
                ([_, ..], Some(first)) if prefix == "ns0" && all[0] == first => {
                    self.all.insert(prefix.into(), first.0)
                }
                _ if xslt.contains(&format!("xmlns:{prefix}")) => None,
                _ => {
                    return gap(
                        Cause::MapFeature,
                        format!(
                            "its inline XSLT has the prefix {prefix}, which may stand for several namespaces"
                        ),
                    );
                }
            };
        }
        Ok(())
    }

    pub(super) fn name(&mut self, node: &Node, is_of_result: bool) -> String {
        match &*node.namespace {
            "" => return node.name.clone(),
            "http://www.w3.org/XML/1998/namespace" => return format!("xml:{}", node.name),
            _ => {}
        }
        let stem = if is_of_result { "ns" } else { "s" };
        let fits = |it: &(&String, &String)| {
            *it.1 == node.namespace && (!is_of_result || it.0.starts_with(stem))
        };
        let free = || (0..).map(|it| format!("{stem}{it}")).find(|it| !self.all.contains_key(it));
        let prefix =
            self.all.iter().find(fits).map(|it| it.0.clone()).or_else(free).unwrap_or_default();
        self.all.insert(prefix.clone(), node.namespace.clone());
        if is_of_result {
            self.of_result.insert(prefix.clone());
        }
        format!("{prefix}:{}", node.name)
    }
}
