//! A map's inline code in one language. It is compiled as one class, so its fields are shared.

use std::collections::HashSet;

use crate::code::{self, Classes, Library, Method, Script};
use crate::gap::{Cause, Outcome, gap};
use crate::names::mentions;

/// What a script may use without naming it.
const NAMESPACES: [&str; 8] = [
    "System",
    "System.Collections",
    "System.Text",
    "System.Text.RegularExpressions",
    "System.Xml",
    "System.Xml.XPath",
    "System.Xml.Xsl",
    "Microsoft.VisualBasic",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    CSharp,
    VisualBasic,
    JScript,
}

impl Language {
    pub(super) fn named(name: &str) -> Option<Self> {
        match &*name.to_lowercase() {
            "csharp" | "c#" | "cs" => Some(Self::CSharp),
            "vbnet" | "vb" | "visualbasic" | "vbs" | "vbscript" => Some(Self::VisualBasic),
            "jscript" | "javascript" | "js" => Some(Self::JScript),
            _ => None,
        }
    }

    /// The prefix that BizTalk gives its scripts, and their namespace.
    pub(super) fn prefix(self) -> (&'static str, String) {
        let prefix = ["userCSharp", "userVB", "userJScript"][self as usize];
        (prefix, format!("{}{prefix}", super::prefixes::BIZTALK))
    }

    pub(super) fn parse(self, text: &str) -> Script {
        match self {
            Self::CSharp => code::csharp_script(text),
            Self::VisualBasic => code::visual_basic_script(text),
            Self::JScript => Script::default(),
        }
    }
}

pub(super) struct Scripts {
    pub(super) language: Language,
    pub(super) usings: Vec<String>,
    parts: Vec<(String, Script)>,
    library: Option<Library>,
}

impl Scripts {
    pub(super) fn new(language: Language) -> Self {
        Self { language, usings: Vec::new(), parts: Vec::new(), library: None }
    }

    pub(super) fn add(&mut self, text: &str) {
        if self.parts.iter().all(|it| it.0 != text) {
            self.parts.push((text.into(), self.language.parse(text)));
        }
    }

    pub(super) fn has(&self, method: &str) -> bool {
        self.parts.iter().flat_map(|it| &it.1.methods).any(|it| it.name == method)
    }

    /// Whether it has the helper that BizTalk's compiler adds for its functoids.
    pub(super) fn is_compiled(&self) -> bool {
        self.parts.iter().any(|it| it.0.contains("public bool IsNumeric(string val, ref double d)"))
    }

    pub(super) fn depends_on_culture(&self) -> bool {
        let words =
            ["DateTime", "Convert", "Parse", "TryParse", "double", "decimal", "Double", "Decimal"];
        self.parts.iter().any(|(text, _)| words.iter().any(|it| mentions(text, it)))
    }

    pub(super) fn library(&mut self) -> Outcome<&mut Library> {
        if self.language == Language::JScript {
            return gap(Cause::Code, "JScript has no translation");
        }
        Ok(self
            .library
            .get_or_insert_with(|| Library::of(self.parts.iter().map(|it| it.1.clone()))))
    }

    /// The path and the text of the worker's file for it.
    pub(super) fn source(&self, class: &str) -> Outcome<(String, String)> {
        let signature = |it: &Method| {
            let types = it
                .parameters
                .iter()
                .map(|it| format!("{}{}", code::Type::named(&it.type_name), it.is_output));
            format!("{}({})", it.name, Vec::from_iter(types).join(","))
        };
        let (mut seen, mut members) = (HashSet::new(), String::new());
        for (text, script) in &self.parts {
            // Several functoids may have the same method, of which BizTalk takes the first.
            let methods = script.methods.iter().map(|it| (&it.range, signature(it)));
            let mut all = Vec::from_iter(
                methods.chain(script.fields.iter().map(|it| (&it.range, it.name.clone()))),
            );
            all.sort_by_key(|it| it.0.start);
            let mut text = text.clone();
            let marked = Vec::from_iter(
                all.into_iter().map(|it| (it.0, it.1.ends_with(')'), seen.insert(it.1))),
            );
            for (range, is_method, is_first) in marked.into_iter().rev() {
                if !is_first {
                    text.replace_range(range.clone(), "");
                } else if is_method && self.language == Language::CSharp {
                    // BizTalk let a stylesheet call a method that is not public.
                    let own =
                        text[range.clone()].trim_start().trim_start_matches("private ").to_owned();
                    let head = own.split('(').next().unwrap_or_default();
                    if !["public", "private", "protected", "internal"]
                        .iter()
                        .any(|it| mentions(head, it))
                    {
                        text.replace_range(range.clone(), &format!("public {own}"));
                    }
                }
            }
            members += &format!("{}\n\n", text.trim());
        }
        let namespaces = NAMESPACES.into_iter().chain(self.usings.iter().map(|it| &**it));
        match self.language {
            Language::CSharp => {
                let usings = String::from_iter(namespaces.map(|it| format!("using {it};\n")));
                Classes::check_script(&format!("{usings}{members}"))?;
                let class_text = format!("public class {class}\n{{\n{}\n}}\n", members.trim());
                Ok((
                    format!("Maps/{class}.cs"),
                    format!("#nullable disable\n\n{usings}\nnamespace Scripts;\n\n{class_text}"),
                ))
            }
            Language::VisualBasic => {
                let imports = String::from_iter(namespaces.map(|it| format!("Imports {it}\n")));
                Ok((
                    format!("Basic/{class}.vb"),
                    format!("{imports}\nPublic Class {class}\n{}\nEnd Class\n", members.trim()),
                ))
            }
            Language::JScript => gap(Cause::Code, "JScript has no translation"),
        }
    }
}
