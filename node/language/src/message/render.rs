//! Evaluates the options of a transport that read the message or a secret.
//!
//! Invariant: no error quotes text that was made from a secret.

use std::cell::{Cell, RefCell};

use crate::document::{Edit, Form, excerpt};
use crate::expression::Repeatable;
use crate::{
    Application, Bindings, Document, EditKey, Limits, Message, Name, Namespaces, Scope, SecretText,
    Secrets, Template, Value,
};

/// Turns templates into text, for one attempt.
pub struct Renderer<'a, 's> {
    variables: &'a dyn Scope,
    limits: &'a Limits,
    secrets: RefCell<&'a mut Secrets<'s>>,
    /// Whether the expression that is being evaluated has read a secret.
    has_read: Cell<bool>,
    /// The name of a secret that it has asked for, and the node does not have.
    lacks: Cell<Option<String>>,
}

impl Application {
    /// Each attempt to send a message gets the same results, also from `now()` and `uuid()`.
    pub fn render<T>(
        &self,
        message: &Message,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
        work: impl FnOnce(&Renderer<'_, '_>) -> T,
    ) -> T {
        let variables = self.message_variables(message);
        work(&Renderer::new(&Repeatable::new(&variables, message.id()), secrets, limits))
    }
}

impl SecretText {
    pub fn reveal(&self, secrets: &mut Secrets<'_>, limits: &Limits) -> Result<String, String> {
        let variables = [("settings", Value::Map(self.settings.clone()))];
        Renderer::new(&Bindings(&variables), secrets, limits).text(&self.template)
    }
}

impl<'a, 's> Renderer<'a, 's> {
    fn new(variables: &'a dyn Scope, secrets: &'a mut Secrets<'s>, limits: &'a Limits) -> Self {
        let (has_read, lacks) = Default::default();
        Self { variables, limits, secrets: RefCell::new(secrets), has_read, lacks }
    }

    pub fn text(&self, template: &Template) -> Result<String, String> {
        let mut text = String::new();
        self.pieces(template, |_, piece, _| text += piece).map(|()| text)
    }

    /// For an option that reads secrets but no message.
    pub fn with_secrets<T>(&self, read: impl FnOnce(&mut Secrets<'s>, &Limits) -> T) -> T {
        read(&mut self.secrets.borrow_mut(), self.limits)
    }

    /// A template that may be a list or a map.
    pub fn value(&self, template: &Template) -> Result<Value, String> {
        let entry = |(key, it): &(Name, Template)| Ok::<_, String>((key.clone(), self.value(it)?));
        match template {
            Template::Map(entries) => {
                entries.iter().map(entry).collect::<Result<_, _>>().map(Value::Map)
            }
            Template::List(items) => {
                items.iter().map(|it| self.value(it)).collect::<Result<_, _>>().map(Value::List)
            }
            _ if template.impure_calls().contains(&"secret") => {
                self.text(template).map(Value::from)
            }
            _ => template.evaluate(self, self.limits).map_err(|error| error.to_string()),
        }
    }

    /// The same, for one that may also read `item`.
    pub fn value_for(&self, item: &Value, template: &Template) -> Result<Value, String> {
        let scope = WithItem { outer: self.variables, item };
        self.with_secrets(|secrets, limits| Renderer::new(&scope, secrets, limits).value(template))
    }

    /// A copy of `document` with the `edit` of a port applied.
    pub fn edit(
        &self,
        mut document: Document,
        edits: &[(EditKey, Template)],
        prefixes: &Namespaces,
    ) -> Result<Document, String> {
        for (key, template) in edits {
            let value =
                &self.value(template).map_err(|why| format!("cannot edit `{key}`: {why}"))?;
            let (scope, limits) = (self.variables, self.limits);
            let edit = Edit {
                document: &document,
                key,
                value,
                scope,
                form: Form::default(),
                prefixes,
                limits,
            };
            let edited =
                Document::edit(&edit).map_err(|it| self.secrets.borrow().hide(&it.to_string()));
            document = edited.map_err(|why| format!("cannot edit `{key}`: {why}"))?;
        }
        Ok(document)
    }

    /// Hands `take` each part of a template, its text, and whether that was made from a secret.
    pub fn pieces(
        &self,
        template: &Template,
        mut take: impl FnMut(&Template, &str, bool),
    ) -> Result<(), String> {
        let mut done = 0;
        let evaluated = template.pieces(self, self.limits, |part, piece| {
            let is_secret = self.has_read.take();
            if is_secret {
                self.secrets.borrow_mut().remember(piece);
            }
            self.lacks.take();
            done += 1;
            take(part, piece, is_secret);
        });
        evaluated.map_err(|error| {
            let source = match template.parts().get(done) {
                _ if !self.has_read.get() => return error.to_string(),
                Some(Template::Expression(expression)) => expression.source(),
                _ => "",
            };
            let why = match self.lacks.take().filter(|name| source.contains(name)) {
                Some(name) => {
                    format!(
                        "the node has no variable FERMATA_SECRET_{name}, and no such text file in \
                         --secrets; set it and resume"
                    )
                }
                None => {
                    "it fails, and the cause could show a secret; try it in `fermata test`".into()
                }
            };
            format!("in `{}`: {why}", excerpt(source))
        })
    }
}

impl Scope for Renderer<'_, '_> {
    fn variable(&self, name: &str) -> Option<Value> {
        self.variables.variable(name)
    }

    fn now(&self) -> Option<jiff::Timestamp> {
        self.variables.now()
    }

    fn random(&self) -> Option<u128> {
        self.variables.random()
    }

    fn secret(&self, name: &str) -> Option<String> {
        let secret = self.secrets.borrow_mut().read(name);
        match &secret {
            Some(_) => self.has_read.set(true),
            None => self.lacks.set(Some(name.into())),
        }
        secret
    }
}

struct WithItem<'a> {
    outer: &'a dyn Scope,
    item: &'a Value,
}

impl Scope for WithItem<'_> {
    fn variable(&self, name: &str) -> Option<Value> {
        if name == "item" { Some(self.item.clone()) } else { self.outer.variable(name) }
    }

    fn now(&self) -> Option<jiff::Timestamp> {
        self.outer.now()
    }

    fn random(&self) -> Option<u128> {
        self.outer.random()
    }
}
