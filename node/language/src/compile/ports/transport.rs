//! What a transport gives the compiler, and what it gets to read its options with.
//!
//! The compiler knows no transport by name: it is handed a list of [`Transport`]s. The options that
//! all ports share are its own, and a transport's grammar includes them as [`RECEIVING`], or as
//! [`SENDING`], [`ATTEMPTS`] and perhaps [`REPLY`].

use jiff::SignedDuration;

pub use super::keys::{ATTEMPTS, RECEIVING, REPLY, SENDING};
use crate::compile::Compiler;
use crate::compile::expressions::{Place, Uses};
use crate::compile::fields::Fields;
pub use crate::compile::grammar::{Grammar, Key, Shape, optional, required};
pub use crate::compile::report::Reported;
use crate::compile::span::Span;
use crate::compile::yaml::Node;
use crate::{
    Dispatch, Folder, FolderAccess, Guarantee, Intake, Name, ReceiveEndpoint, Resources,
    SecretText, SendEndpoint, Template,
};

pub type Transports = &'static [&'static Transport];

/// The first key of each grammar is `receive` or `send`, whose one choice is the transport's name.
/// `compile` gives `None` only after an error has been reported.
pub enum Transport {
    Receive {
        grammar: Grammar,
        compile: fn(Options<'_, '_>) -> Option<ReceiveEndpoint>,
    },
    Send {
        grammar: Grammar,
        /// For when it is another port's `backup`.
        backup: Grammar,
        compile: fn(Options<'_, '_>) -> Option<SendEndpoint>,
    },
}

/// An option that is evaluated for each message.
#[derive(Clone, Copy)]
pub struct PerMessage {
    /// What errors call it, with its article: "a file's name".
    pub noun: &'static str,
    /// False if its text is stored or logged.
    pub may_read_secrets: bool,
}

/// The options of one port. Each method gives `None` if its key is absent, or if it has reported an
/// error at the key's line. Values may read `settings`.
pub struct Options<'a, 'c> {
    compiler: &'a mut Compiler<'c>,
    fields: &'a Fields,
    port: &'a Name,
    transport: &'static str,
    resources: Resources,
}

impl<'a, 'c> Options<'a, 'c> {
    pub(super) fn new(
        compiler: &'a mut Compiler<'c>,
        port: &'a Name,
        grammar: &Grammar,
        fields: &'a Fields,
    ) -> Self {
        Self {
            compiler,
            fields,
            port,
            transport: name_of(grammar),
            resources: Resources::default(),
        }
    }

    pub fn receiver(self, address: String, intake: Intake) -> ReceiveEndpoint {
        ReceiveEndpoint { transport: self.transport, address, intake, resources: self.resources }
    }

    pub fn sender(self, address: String, guarantee: Guarantee, dispatch: Dispatch) -> SendEndpoint {
        let Self { transport, resources, .. } = self;
        SendEndpoint { transport, address, guarantee, dispatch, resources }
    }

    /// The names of the application and of the port.
    pub fn names(&self) -> (&str, &str) {
        (&self.compiler.name, self.port)
    }

    /// The key is absent, and not because of an error.
    pub fn lacks(&self, key: &str) -> bool {
        self.fields.lacks(key)
    }

    pub fn text(&mut self, key: &str) -> Option<Name> {
        self.compiler.text_of(self.fields, key)
    }

    /// Of a key that takes one value or a list.
    pub fn texts(&mut self, key: &str) -> Vec<Name> {
        self.fields.items(key).iter().filter_map(|node| self.compiler.text(node)).collect()
    }

    /// As the key's [`Shape::Choice`] spells it.
    pub fn choice(&mut self, key: &str) -> Option<&'static str> {
        self.compiler.choice(self.fields, key)
    }

    pub fn duration(&mut self, key: &str) -> Option<SignedDuration> {
        self.compiler.duration(self.fields.get(key)?)
    }

    /// A path inside the node's `--files`. Limited tokens and the node's own files are checked
    /// against it, and against what `access` says is done there.
    pub fn folder(&mut self, key: &str, access: FolderAccess) -> Option<String> {
        let written = self.text(key)?;
        let refuse = |problem| {
            self.error(key, format!("the folder \"{written}\" {problem}"))
                .help("write a path inside the node's --files folder, such as outbox/orders");
        };
        let path = normalize(&written).map_err(refuse).ok()?;
        self.resources.folders.push(Folder { path: path.clone(), access });
        Some(path)
    }

    /// Text that may read secrets, which is evaluated on the node that uses it.
    pub fn secret_text(&mut self, key: &str) -> Option<SecretText> {
        let (node, mut uses) = (self.fields.get(key)?, Uses::default());
        let template = self.compiler.template(node, &mut uses);
        self.compiler.confine(uses, Place::Credential);
        let (template, settings) = (self.note_secrets(template?), self.compiler.settings.clone());
        Some(SecretText { written: node.text()?.clone(), template, settings })
    }

    /// Text that may read `message`. [`Application::render`](crate::Application::render) evaluates it.
    pub fn template(&mut self, key: &str, kind: PerMessage) -> Option<Template> {
        self.per_message(self.fields.get(key)?, kind)
    }

    /// The same, for each entry of a [`Shape::Named`].
    pub fn templates(&mut self, key: &str, kind: PerMessage) -> Vec<(Name, Template)> {
        let entries = self.fields.entries(key);
        entries
            .filter_map(|it| Some((it.name.clone(), self.per_message(&it.value, kind)?)))
            .collect()
    }

    /// The text of a part of the template under `key`, if the settings alone decide it.
    pub fn constant(&mut self, key: &str, part: &Template) -> Option<Name> {
        self.compiler.fold(part, self.fields.get(key)?)?.to_text().ok()
    }

    /// Reports each name of a [`Shape::Named`] for which `check` gives an error and its help.
    pub fn check_names(
        &mut self,
        key: &str,
        check: impl Fn(&str) -> Option<(String, &'static str)>,
    ) {
        for entry in self.fields.entries(key) {
            if let Some((message, help)) = check(&entry.name) {
                self.compiler.report.error(&entry.key, message).help(help);
            }
        }
    }

    pub fn error(&mut self, key: &str, message: impl AsRef<str>) -> Reported<'_> {
        self.compiler.report.error(span_of(self.fields, key), message)
    }

    /// An error that stops a deployment, but not a version that is already stored. The endpoint
    /// must still be compiled.
    pub fn deploy_error(&mut self, key: &str, message: impl AsRef<str>) -> Reported<'_> {
        self.compiler.report.deploy_error(span_of(self.fields, key), message)
    }

    fn per_message(&mut self, node: &Node, kind: PerMessage) -> Option<Template> {
        let PerMessage { noun, may_read_secrets } = kind;
        let template =
            self.compiler.over_message(node, Place::Endpoint { noun, may_read_secrets })?;
        Some(self.note_secrets(template))
    }

    fn note_secrets(&mut self, template: Template) -> Template {
        let Compiler { settings, limits, .. } = &*self.compiler;
        template.visit(&mut |it| self.resources.secrets.extend(it.secrets(settings, limits)));
        template
    }
}

impl Transport {
    pub(crate) fn grammar(&self) -> &Grammar {
        let (Self::Receive { grammar, .. } | Self::Send { grammar, .. }) = self;
        grammar
    }

    pub(crate) fn backup(&self) -> Option<&Grammar> {
        if let Self::Send { backup, .. } = self { Some(backup) } else { None }
    }
}

pub(super) fn name_of(grammar: &Grammar) -> &'static str {
    grammar.first().shape.choices()[0]
}

fn span_of<'a>(fields: &'a Fields, key: &str) -> &'a Span {
    fields.get(key).map_or(&fields.span, |node| &node.span)
}

/// Both kinds of slash separate, so that a definition means the same on every system.
fn normalize(folder: &str) -> Result<String, &'static str> {
    let has_drive = matches!(folder.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    if folder.is_empty() {
        return Err("is empty");
    } else if folder.starts_with(['/', '\\']) || has_drive {
        return Err("is absolute");
    } else if folder.contains(char::is_control) {
        return Err("has a control character");
    }
    let mut parts = Vec::new();
    for part in folder.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop().ok_or("climbs out with `..`")?,
            _ => parts.push(part),
        }
    }
    Ok(if parts.is_empty() { ".".into() } else { parts.join("/") })
}
