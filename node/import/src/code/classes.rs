//! The classes of the solution's C# projects.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::lexer::{Language, Token, Tokens};
use super::{Script, csharp};
use crate::gap::{Cause, Outcome, gap};
use crate::names::{last_part, mentions};
use crate::solution::{self, Solution, file_name, folder_of, nearest};

/// The parts of the .NET Framework that today's .NET lacks, or has only on Windows or in a package.
const NOT_PORTABLE: [&str; 12] = [
    "System.Data.Linq",
    "System.Data.Odbc",
    "System.Data.OleDb",
    "System.Data.OracleClient",
    "System.Data.SqlClient",
    "System.EnterpriseServices",
    "System.Management",
    "System.Messaging",
    "System.Runtime.Remoting",
    "System.ServiceModel",
    "System.Web.",
    "System.Windows",
];
const NOT_PORTABLE_CLASSES: [&str; 12] = [
    "BinaryFormatter",
    "ConfigurationSection",
    "ConfigurationSettings",
    "ConnectionStrings",
    "GetSection",
    "XmlConfigurator",
    "Registry",
    "GetPropertyValue",
    "SetPropertyValue",
    "AddPart",
    "LoadFrom",
    "XmlQName",
];

/// What the worker has too. Of the first, it has only the reading of a message.
const PROVIDED: [&str; 2] = ["Microsoft.XLANGs.BaseTypes", "Microsoft.VisualBasic"];

pub(crate) struct Class {
    /// With its namespace.
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    /// The first type after its colon.
    pub(crate) base: Option<String>,
    /// It has the attribute `Serializable`.
    pub(crate) is_serializable: bool,
    pub(crate) members: Script,
    pub(crate) text: String,
}

struct File {
    words: BTreeSet<String>,
    /// The namespaces that it uses, and the long names in it.
    dotted: BTreeSet<String>,
    usings: Vec<String>,
    /// One of its strings has bytes that are not text.
    is_garbled: bool,
}

#[derive(Default)]
pub(crate) struct Classes {
    all: Vec<Rc<Class>>,
    files: HashMap<PathBuf, File>,
    projects: Vec<PathBuf>,
}

/// A namespace or a type, up to its opening brace.
struct Declaration {
    name: String,
    is_type: bool,
    base: Option<String>,
    is_serializable: bool,
}

impl Class {
    /// Whether the worker would lose some of an object's state between two calls.
    pub(crate) fn hides_state(&self) -> bool {
        let is_hidden =
            |it: &str| !["public", "static", "const"].iter().any(|word| mentions(it, word));
        !self.is_serializable
            && self.members.fields.iter().any(|it| is_hidden(&self.text[it.range.clone()]))
    }
}

impl File {
    fn of(text: &str) -> Self {
        let mut tokens = Tokens::of(text, Language::CSharp);
        let (mut dotted, mut usings) = (BTreeSet::new(), Vec::new());
        while !tokens.is_at_end() {
            let is_using = tokens.take("using");
            match tokens.dotted() {
                Ok(name) if is_using && tokens.has(0, ";") => usings.push(name),
                Ok(name) => _ = dotted.insert(name),
                Err(_) => _ = tokens.advance(),
            }
        }
        let words = dotted.iter().flat_map(|it| it.split('.')).map(String::from).collect();
        let is_garbled =
            super::string_literals(text).any(|it| it.contains(char::REPLACEMENT_CHARACTER));
        Self { words, dotted, usings, is_garbled }
    }

    /// Something that it needs, and that the worker would not have.
    fn lack(&self, classes: &Classes) -> Option<&str> {
        let starts = |name: &str, all: &[&str]| all.iter().any(|it| name.starts_with(it));
        let is_own = |name: &str| classes.all.iter().any(|it| it.name.starts_with(name));
        let has_class = |name: &str| {
            classes.all.iter().any(|it| it.name.rsplit_once('.').is_some_and(|it| it.0 == name))
        };
        let is_foreign = |name: &&String| {
            !starts(name, &["System"])
                && !starts(name, &PROVIDED)
                && *name != "log4net"
                && !has_class(name)
        };
        let is_microsofts = |name: &&String| {
            name.starts_with("Microsoft.")
                && !starts(name, &PROVIDED)
                && !classes.all.iter().any(|it| name.starts_with(&it.name))
        };
        let found = (self.usings.iter().find(is_foreign))
            .or(self.dotted.iter().find(|it| is_microsofts(it) && !is_own(it)))
            .or(self.usings.iter().chain(&self.dotted).find(|it| starts(it, &NOT_PORTABLE)))
            .or(self.words.iter().find(|it| NOT_PORTABLE_CLASSES.contains(&it.as_str())));
        found.map(|it| &**it)
    }
}

impl Classes {
    pub(crate) fn of(solution: &Solution) -> Self {
        let mut classes =
            Self { projects: solution.files_of("csproj").cloned().collect(), ..Self::default() };
        // A build writes `Order.xsd.cs` and the like.
        let is_written = |it: &&PathBuf| {
            [".xsd.", ".btm.", ".btp.", ".odx."].iter().all(|mark| !file_name(it).contains(mark))
        };
        for path in solution.files_of("cs").filter(is_written) {
            let text = solution::text(path).unwrap_or_default();
            classes.scan(path, &text);
            classes.files.insert(path.clone(), File::of(&text));
        }
        classes
    }

    fn scan(&mut self, path: &Path, text: &str) {
        let mut tokens = Tokens::of(text, Language::CSharp);
        // For each open brace, what it declares and where it is.
        let (mut open, mut declared) = (Vec::<(Option<Declaration>, usize)>::new(), None);
        let mut is_serializable = false;
        while !tokens.is_at_end() {
            let offset = tokens.offset();
            if tokens.take_any(&["Serializable", "SerializableAttribute"]).is_some() {
                is_serializable = true;
                continue;
            } else if let Some(kind) =
                tokens.take_any(&["namespace", "class", "struct", "enum", "interface"])
            {
                declared = declared.or(tokens.dotted().ok().map(|name| Declaration {
                    name,
                    is_type: kind != "namespace",
                    base: tokens.take(":").then(|| tokens.dotted().ok()).flatten(),
                    is_serializable: std::mem::take(&mut is_serializable),
                }));
                continue;
            }
            match tokens.advance() {
                Token::Symbol("{") => open.push((declared.take(), offset + 1)),
                Token::Symbol("}")
                    if let Some((Some(own @ Declaration { is_type: true, .. }), start)) =
                        open.pop() =>
                {
                    let outer = open
                        .iter()
                        .filter_map(|it| it.0.as_ref())
                        .map(|it| format!("{}.", it.name));
                    let text = text[start..offset].to_owned();
                    self.all.push(Rc::new(Class {
                        name: String::from_iter(outer) + &own.name,
                        path: path.into(),
                        base: own.base,
                        is_serializable: own.is_serializable,
                        members: csharp::script(&text),
                        text,
                    }));
                }
                _ => {}
            }
        }
    }

    pub(crate) fn all(&self) -> &[Rc<Class>] {
        &self.all
    }

    /// An orchestration leaves out the namespace that it is in itself.
    pub(crate) fn find(&self, name: &str, from: &Path) -> Option<Rc<Class>> {
        let with = |test: &dyn Fn(&str) -> bool| {
            nearest(self.all.iter().filter(|it| test(&it.name)), from, |it| &it.path)
        };
        with(&|it| it == name).or_else(|| with(&|it| it.ends_with(&format!(".{name}")))).cloned()
    }

    /// The files that the worker must compile to have a class.
    pub(crate) fn sources(&self, class: &Class) -> Outcome<BTreeSet<PathBuf>> {
        let holders = self.projects.iter().filter(|it| class.path.starts_with(folder_of(it)));
        let project = folder_of(nearest(holders, &class.path, |it| it).unwrap_or(&class.path));
        let (mut found, mut waiting) = (BTreeSet::new(), vec![&class.path]);
        while let Some(path) = waiting.pop() {
            let file = &self.files[path];
            if let Some(lack) = file.lack(self) {
                let detail = format!("{} needs {lack}, which the worker does not have", class.name);
                return gap(Cause::Assembly, detail);
            } else if file.is_garbled {
                return Err(solution::unreadable(
                    path,
                    "it is neither UTF-8 nor UTF-16; save it as UTF-8",
                ));
            } else if !found.insert(path.clone()) {
                continue;
            }
            for other in self.all.iter().filter(|it| file.words.contains(last_part(&it.name))) {
                let is_imported = file
                    .usings
                    .iter()
                    .any(|it| other.name == format!("{it}.{}", last_part(&other.name)));
                let is_named =
                    is_imported || file.dotted.iter().any(|it| it.starts_with(&other.name));
                let is_nearest =
                    || self.find(&other.name, path).is_some_and(|it| it.path == other.path);
                if other.path.starts_with(project) || is_named && is_nearest() {
                    waiting.push(&other.path);
                }
            }
        }
        Ok(found)
    }

    /// Whether the worker can compile a map's script.
    pub(crate) fn check_script(text: &str) -> Outcome<()> {
        match File::of(text).lack(&Self::default()) {
            Some(lack) => {
                gap(Cause::Code, format!("a script needs {lack}, which the worker does not have"))
            }
            None => Ok(()),
        }
    }
}
