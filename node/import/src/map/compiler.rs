//! The stylesheet of a map that has links.

use std::collections::HashMap;
use std::rc::Rc;

use super::calls::{Code, Runner};
use super::file::{Functoid, MapFile};
use super::loops::Scope;
use super::output::{self, Item, XSLT, xsl};
use super::prefixes::{BIZTALK, FIXED, Prefixes};
use super::scripts::{Language, Scripts};
use crate::gap::{Cause, Gap, Outcome};
use crate::names::Names;
use crate::schema::{NodeId, Tree};
use crate::solution::file_name;
use crate::xml::{Element, is_yes};

pub(super) struct Compiler<'c, 'd, 'a> {
    pub(super) code: &'c mut Code<'d, 'a>,
    pub(super) file: &'c MapFile,
    pub(super) prefixes: Prefixes,
    pub(super) variables: Names,
    /// Variables and templates that stand at the top of the stylesheet.
    pub(super) globals: Vec<Item>,
    /// The repeating group that each loop's node is in, by the loop's path.
    pub(super) groups: HashMap<String, (Option<NodeId>, usize)>,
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
    pub(super) fn declarations(&self) -> Vec<(String, String)> {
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
}
