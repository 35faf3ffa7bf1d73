//! A map's calls of code: of the application's functions on a node, and of the code itself in the
//! worker.

use std::collections::BTreeMap;
use std::path::Path;

use super::functoids::{self, METHODS, Sort, XPath};
use super::scripts::{Language, Scripts};
use crate::artifact::{Artifact, Difference, Kind};
use crate::code::{Ambient, Function, Type, unsupported};
use crate::draft::{Draft, Extension};
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::xpath;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Runner {
    Node,
    Worker,
}

pub(super) struct Code<'d, 'a> {
    pub(super) draft: &'d mut Draft<'a>,
    pub(super) runner: Runner,
    pub(super) path: &'d Path,
    name: &'d str,
    /// By the namespace through which a stylesheet calls them.
    pub(super) scripts: BTreeMap<String, Scripts>,
    /// Classes of other assemblies, by the same.
    pub(super) classes: BTreeMap<String, String>,
    pub(super) findings: Artifact,
    /// The first thing that a node cannot run, and that the worker may.
    pub(super) obstacle: Option<Gap>,
}

impl<'d, 'a> Code<'d, 'a> {
    pub(super) fn new(
        draft: &'d mut Draft<'a>,
        runner: Runner,
        path: &'d Path,
        name: &'d str,
    ) -> Self {
        let findings = Artifact::new(Kind::Map, String::new(), name);
        Self {
            draft,
            runner,
            path,
            name,
            scripts: BTreeMap::new(),
            classes: BTreeMap::new(),
            findings,
            obstacle: None,
        }
    }

    pub(super) fn is_callable(&self, namespace: &str) -> bool {
        self.scripts.contains_key(namespace) || self.classes.contains_key(namespace)
    }

    /// A call of `prefix:method`, where the prefix stands for `namespace`.
    pub(super) fn call(
        &mut self,
        (prefix, namespace): (&str, &str),
        method: &str,
        arguments: &[XPath],
    ) -> Outcome<XPath> {
        let is_own = self.scripts.get(namespace).is_some_and(|it| it.has(method));
        let standard = METHODS
            .iter()
            .find(|it| it.0 == method)
            .filter(|_| !self.classes.contains_key(namespace));
        // A stylesheet that BizTalk has written holds the code of its functoids.
        let is_copied = self.scripts.get(namespace).is_some_and(Scripts::is_compiled);
        if let Some(standard) = standard
            .filter(|_| !is_own || is_copied)
            .and_then(|it| functoids::apply(it.1, arguments))
        {
            return Ok(standard);
        }
        if self.runner == Runner::Node {
            return self
                .function(namespace, method, arguments)
                .inspect_err(|gap| _ = self.obstacle.get_or_insert(gap.clone()));
        }
        match self.scripts.get(namespace) {
            Some(scripts) if scripts.language == Language::JScript => {
                gap(Cause::Code, "JScript has no translation")
            }
            Some(_) if !is_own => gap(Cause::Missing, format!("no script has a method {method}")),
            _ => {
                let arguments = Vec::from_iter(arguments.iter().map(|it| &*it.text));
                Ok(XPath::new(format!("{prefix}:{method}({})", arguments.join(", ")), Sort::Nodes))
            }
        }
    }

    fn function(&mut self, namespace: &str, method: &str, arguments: &[XPath]) -> Outcome<XPath> {
        let Some(scripts) = self.scripts.get_mut(namespace) else {
            let class = self.classes.get(namespace).map_or(namespace, |it| it);
            return gap(Cause::Assembly, format!("it calls {class}.{method}"));
        };
        let (library, functions) = (scripts.library()?, &mut self.draft.functions);
        // A pattern or a format may have a translation only where it is known.
        let known =
            Vec::from_iter(arguments.iter().map(|it| {
                if let Sort::Constant(text) = &it.sort { Some(text.clone()) } else { None }
            }));
        let function = library.function(method, &vec![None; arguments.len()], functions);
        let function =
            function.or_else(|gap| library.function(method, &known, functions).or(Err(gap)))?;
        if scripts.depends_on_culture() {
            self.findings.differs(Difference::Culture);
        }
        invocation(&function, arguments)
    }

    /// Gives the worker the stylesheet and its code, if it is the worker that runs them.
    pub(super) fn finish(&mut self, stylesheet: &str) -> Outcome<()> {
        if self.runner == Runner::Node {
            return Ok(());
        }
        let mut extensions = Vec::new();
        let is_called = |namespace: &&String| stylesheet.contains(&crate::xml::escape(namespace));
        for (namespace, name) in self.classes.iter().filter(|it| is_called(&it.0)) {
            let missing = || {
                Gap::new(Cause::Assembly, format!("the source of {name} is not in the solution"))
            };
            let class = self.draft.classes().find(name, self.path).ok_or_else(missing)?;
            self.draft.compile_in_worker(&class)?;
            extensions.push(Extension { namespace: namespace.clone(), class: class.name.clone() });
        }
        for (namespace, scripts) in self.scripts.iter().filter(|it| is_called(&it.0)) {
            let number = if extensions.is_empty() {
                String::new()
            } else {
                (extensions.len() + 1).to_string()
            };
            let class = format!("{}Script{number}", crate::names::identifier(self.name));
            let (path, text) = scripts.source(&class)?;
            if ["double", "Double", "ToDouble", "CDbl", "float", "Math", "Hashtable"]
                .iter()
                .any(|it| crate::names::mentions(&text, it))
            {
                self.findings.differs(Difference::NewerDotnet);
            }
            self.draft.worker.add_file(path, text);
            extensions.push(Extension {
                namespace: namespace.clone(),
                class: format!("Scripts.{class}"),
            });
        }
        self.findings.differs(Difference::Culture);
        self.draft.worker.add_map(self.name, stylesheet.into(), &extensions);
        Ok(())
    }
}

/// `bt:keep` gives its first argument, after it has stored the fields' new values for `bt:kept`.
fn invocation(function: &Function, arguments: &[XPath]) -> Outcome<XPath> {
    let mut values = Vec::new();
    for (argument, kind) in arguments.iter().zip(&function.parameters) {
        values.push(match kind {
            Type::String => argument.string(),
            Type::Bool => format!("boolean({})", argument.text),
            kind if kind.is_number() => format!("number({})", argument.text),
            other => return unsupported(format!("a parameter of the type {other}")),
        });
    }
    if !function.updates.is_empty() && values.iter().any(|it| it.contains("bt:keep(")) {
        return unsupported("a script that keeps state, and is fed by another,");
    }
    values.extend(function.fields.iter().map(|field| {
        let value =
            format!("bt:kept({}, {})", xpath::literal(&field.name), xpath::literal(&field.first));
        if field.kind == Type::Bool { format!("{value} = 'true'") } else { value }
    }));
    values.extend(
        function
            .ambients
            .iter()
            .map(|it| if *it == Ambient::Now { "bt:now('o')" } else { "bt:guid()" }.into()),
    );
    let call = |name: &str| format!("fn:{name}({})", values.join(", "));
    let result = match (function.name.as_deref().map(call), &function.result.kind) {
        (None, _) => XPath::constant(function.result.constant.as_deref().unwrap_or_default()),
        (Some(call), Type::String | Type::Null | Type::Builder) => XPath::new(call, Sort::Text),
        (Some(call), Type::Bool) => XPath::new(call, Sort::Bool),
        (Some(call), kind) if kind.is_number() => {
            XPath::new(format!("number({call})"), Sort::Number)
        }
        (_, other) => return unsupported(format!("a result of the type {other}")),
    };
    if function.updates.is_empty() {
        return Ok(result);
    }
    let updates = function
        .updates
        .iter()
        .map(|(field, name)| format!(", {}, {}", xpath::literal(&field.name), call(name)));
    let sort = if function.name.is_some() { result.sort } else { Sort::Text };
    Ok(XPath::new(format!("bt:keep({}{})", result.text, String::from_iter(updates)), sort))
}
