//! Reads a port's options, for its transport or for one of its stages.

use std::mem::take;

use bytes::Bytes;
use jiff::SignedDuration;

use crate::compile::Compiler;
use crate::compile::expressions::{Place, Uses};
use crate::compile::fields::Fields;
#[cfg(doc)]
use crate::compile::grammar::Shape;
use crate::compile::report::{Reported, either};
use crate::compile::span::Span;
use crate::compile::yaml::{Entry, Node};
use crate::{
    Bundle, Dispatch, EditKey, Folder, FolderAccess, Guarantee, Intake, MessageType, Name,
    Namespaces, ReceiveEndpoint, Resources, SecretText, SendEndpoint, Template, Value,
};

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
        transport: &'static str,
        fields: &'a Fields,
    ) -> Self {
        Self { compiler, fields, port, transport, resources: Resources::default() }
    }

    pub(super) fn into_resources(self) -> Resources {
        self.resources
    }

    pub fn receiver(self, address: String, intake: Intake) -> ReceiveEndpoint {
        ReceiveEndpoint { transport: self.transport, address, intake, resources: self.resources }
    }

    pub fn sender(self, address: String, guarantee: Guarantee, dispatch: Dispatch) -> SendEndpoint {
        let Self { transport, resources, .. } = self;
        SendEndpoint { transport, address, guarantee, dispatch, has_one_sender: false, resources }
    }

    /// The names of the application and of the port.
    pub fn names(&self) -> (&str, &str) {
        (&self.compiler.name, self.port)
    }

    /// The key is absent, and not because of an error.
    pub fn lacks(&self, key: &str) -> bool {
        self.fields.lacks(key)
    }

    /// Reads the options of the mapping under `key`. `None` if something else is written there.
    pub fn within<T>(
        &mut self,
        key: &str,
        read: impl FnOnce(&mut Options<'_, 'c>) -> Option<T>,
    ) -> Option<T> {
        let node = self.fields.get(key).filter(|it| it.mapping().is_some() || it.is_null())?;
        let fields = self.compiler.fields(node, self.fields.grammar(key)?);
        let (port, transport, resources) = (self.port, self.transport, take(&mut self.resources));
        let mut inner =
            Options { compiler: self.compiler, fields: &fields, port, transport, resources };
        let result = read(&mut inner);
        self.resources = inner.resources;
        result
    }

    /// The key is written, whatever became of its value.
    pub fn has(&self, key: &str) -> bool {
        self.fields.key(key).is_some()
    }

    pub fn is_mapping(&self, key: &str) -> bool {
        self.fields.get(key).is_some_and(|it| it.mapping().is_some())
    }

    /// Reports it unless exactly one of `keys` is written.
    pub fn expect_one_of(&mut self, keys: &[&str]) {
        match Vec::from_iter(keys.iter().filter(|key| self.has(key)))[..] {
            [] if keys.iter().all(|key| self.fields.surely_lacks(key)) => {
                self.error(keys[0], format!("expected one of {}", either(keys)));
            }
            [first, second, ..] => {
                _ = self.error(second, format!("write `{first}` or `{second}`, not both"))
            }
            _ => {}
        }
    }

    pub fn flag(&mut self, key: &str) -> bool {
        self.compiler.flag(self.fields, key)
    }

    /// Reads a [`Shape::FlagOr`], for which `true` is the default of `T`.
    pub fn flag_or<T: Default>(
        &mut self,
        key: &str,
        read: impl FnOnce(&mut Options<'_, 'c>) -> Option<T>,
    ) -> Option<T> {
        match self.fields.get(key)?.mapping() {
            Some(_) => self.within(key, read),
            None => self.flag(key).then(T::default),
        }
    }

    pub fn text(&mut self, key: &str) -> Option<Name> {
        self.compiler.text_of(self.fields, key)
    }

    /// Of a key that takes one value or a list.
    pub fn texts(&mut self, key: &str) -> Vec<Name> {
        self.fields.items(key).iter().flat_map(|node| self.compiler.texts(node)).collect()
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

    /// The same, for a key that takes one value or a list. A setting may be the list, but no message.
    pub fn template_list(&mut self, key: &str, kind: PerMessage) -> Vec<Template> {
        let mut templates = Vec::new();
        for node in self.fields.items(key) {
            let Some(template) = self.per_message(node, kind) else { continue };
            match self.compiler.fold(&template, node) {
                Some(Value::List(list)) => {
                    templates.extend(list.iter().cloned().map(Template::Constant));
                }
                _ => templates.push(template),
            }
        }
        templates
    }

    /// The entries of a [`Shape::Named`] that may also read `item`.
    pub fn item_templates(&mut self, key: &str, kind: PerMessage) -> Vec<(Name, Template)> {
        let entries = self.fields.entries(key);
        let entry = |it: &Entry| Some((it.name.clone(), self.reading(&it.value, kind, "item")?));
        entries.filter_map(entry).collect()
    }

    /// A [`Shape::Expression`] over `message`.
    pub fn expression(&mut self, key: &str, noun: &'static str) -> Option<Template> {
        let place = Place::Endpoint { noun, may_read_secrets: false };
        self.compiler.on_message(self.fields.get(key)?, place, false).map(Template::Expression)
    }

    /// The entries of a [`Shape::Named`] of plain text.
    pub fn named_texts(&mut self, key: &str) -> Vec<(Name, Name)> {
        let entries = self.fields.entries(key);
        entries.filter_map(|it| Some((it.name.clone(), self.compiler.text(&it.value)?))).collect()
    }

    /// The names in a [`Shape::Named`], whatever became of their values.
    pub fn entry_names(&self, key: &str) -> Vec<Name> {
        self.fields.entries(key).map(|it| it.name.clone()).collect()
    }

    /// Its messages come with properties whose names only the sender knows.
    pub fn carries_properties(&mut self) {
        self.compiler.properties.foreign = true;
    }

    /// The entries of `headers`, whose names are checked.
    pub fn headers(&mut self, kind: PerMessage) -> Vec<(Name, Template)> {
        self.compiler.check_header_names(self.fields);
        self.templates("headers", kind)
    }

    /// The entries of `edit`, which are as those of a `construct` step.
    pub fn edits(&mut self, kind: PerMessage) -> Vec<(EditKey, Template)> {
        let entries = self.fields.entries("edit");
        entries
            .filter_map(|it| self.compiler.edit_key(it).zip(self.per_message(&it.value, kind)))
            .collect()
    }

    /// A file of the application. [`Source::read`](crate::Source::read) must know to bring it.
    pub fn file(&mut self, key: &str) -> Option<Bytes> {
        let written = self.text(key)?;
        let found = Bundle::path_inside(&written).and_then(|path| {
            let file = Bundle::find(&self.compiler.files, &path).cloned();
            file.ok_or_else(|| format!("the application has no file {path}"))
        });
        found.map_err(|why| _ = self.error(key, why)).ok()
    }

    /// Whether the key's text calls `secret()`.
    pub fn reads_secret(&self, key: &str) -> bool {
        self.parsed(key).is_some_and(|it| it.impure_calls().contains(&"secret"))
    }

    pub fn reads_message(&self, key: &str) -> bool {
        self.parsed(key).is_some_and(|it| it.reads().iter().any(|it| &*it.variable == "message"))
    }

    fn parsed(&self, key: &str) -> Option<Template> {
        Template::parse(self.fields.get(key)?.text()?, self.compiler.limits).ok()
    }

    /// The types that are named under `key`.
    pub fn types(&self, key: &str) -> impl Iterator<Item = &MessageType> {
        self.fields.names(key).filter_map(|(name, _)| self.compiler.types.get(name))
    }

    /// All of the application's types.
    pub fn all_types(&self) -> impl Iterator<Item = &MessageType> {
        self.compiler.types.values()
    }

    pub fn namespaces(&self) -> &Namespaces {
        &self.compiler.definitions.namespaces
    }

    /// The text of a part of the template under `key`, if the settings alone decide it.
    pub fn constant(&mut self, key: &str, part: &Template) -> Option<Name> {
        self.compiler.fold(part, self.fields.get(key)?)?.to_text().ok()
    }

    pub fn error(&mut self, key: &str, message: impl AsRef<str>) -> Reported<'_> {
        self.compiler.report.error(span_of(self.fields, key), message)
    }

    pub fn warning(&mut self, key: &str, message: impl AsRef<str>) -> Reported<'_> {
        self.compiler.report.warning(span_of(self.fields, key), message)
    }

    /// An error that stops a deployment, but not a version that is already stored. The endpoint
    /// must still be compiled.
    pub fn deploy_error(&mut self, key: &str, message: impl AsRef<str>) -> Reported<'_> {
        self.compiler.report.deploy_error(span_of(self.fields, key), message)
    }

    fn per_message(&mut self, node: &Node, kind: PerMessage) -> Option<Template> {
        self.reading(node, kind, "")
    }

    /// `own` names a variable that the transport offers beside `message`.
    fn reading(&mut self, node: &Node, kind: PerMessage, own: &str) -> Option<Template> {
        let PerMessage { noun, may_read_secrets } = kind;
        let place = Place::Endpoint { noun, may_read_secrets };
        let template = self.compiler.over_message(node, place, own)?;
        Some(self.note_secrets(template))
    }

    fn note_secrets(&mut self, template: Template) -> Template {
        let Compiler { settings, limits, .. } = &*self.compiler;
        template.visit(&mut |it| self.resources.secrets.extend(it.secrets(settings, limits)));
        template
    }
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
