//! Pipelines that an orchestration runs, and the lists of messages that they take and give.

use super::symbols::{Content, Part, Variable, is_list};
use super::translator::Translator;
use crate::code::{Argument, Expr, unsupported};
use crate::draft::child;
use crate::gap::{Cause, Outcome, gap};
use crate::pipeline::{Codec, Pipeline, items_of};
use crate::yaml::{Mapping, Yaml};

impl Translator<'_, '_, '_> {
    fn list(&self, expression: &Expr) -> Option<Variable> {
        self.symbols.variable(expression).filter(|it| is_list(&it.class)).cloned()
    }

    /// The message that a loop over a list is at.
    fn item_of(&mut self, list: &Variable) -> Part {
        let content = list.items.clone().map_or(Content::Any, Content::Xml);
        Part {
            name: String::new(),
            variable: self.symbols.shared(&format!("{}_current", list.name)),
            content,
        }
    }

    /// What `list.Current` names.
    pub(super) fn current_item(&mut self, expression: &Expr) -> Option<Part> {
        let Expr::Member(owner, _) = expression else { return None };
        self.list(owner).map(|it| self.item_of(&it))
    }

    fn pipeline(&mut self, argument: &Argument) -> Outcome<Pipeline> {
        let Expr::TypeOf(name) = &argument.value else {
            return unsupported("a pipeline that is chosen while it runs");
        };
        Pipeline::named(self.draft, name, None, &self.service.path)
    }

    /// `None` if the call has nothing to do with pipelines.
    pub(super) fn use_pipeline(
        &mut self,
        callee: &Expr,
        arguments: &[Argument],
    ) -> Option<Outcome<()>> {
        let Expr::Member(owner, method) = callee else { return None };
        let last = self.symbols.part(&arguments.last()?.value)?;
        Some(match (&**method, self.list(owner), arguments) {
            ("Add", Some(list), _) => {
                last.xml().into_iter().for_each(|xml| self.symbols.note_items(&list.name, xml));
                self.set(&list.name, format!("${{{} + [{}]}}", list.name, last.variable));
                Ok(())
            }
            ("GetCurrent", Some(list), _) => {
                let item = self.item_of(&list);
                self.copy(&last, &item)
            }
            ("ExecuteSendPipeline", _, [pipeline, list, _]) => {
                let list = self.list(&list.value)?;
                self.assemble(pipeline, &list, &last)
            }
            _ => return None,
        })
    }

    fn assemble(&mut self, pipeline: &Argument, list: &Variable, output: &Part) -> Outcome<()> {
        let (pipeline, name) = (self.pipeline(pipeline)?, &list.name);
        let bodies = (&*format!("{name}.map(it, it.body)"), true);
        let assembly = list
            .items
            .as_ref()
            .map(|xml| pipeline.assemble(self.draft, xml, bodies, &format!("{name}[0]")));
        let Some(assembly) = assembly.transpose()?.flatten() else {
            return gap(
                Cause::Component,
                "the pipeline has no envelope, or its messages have no type",
            );
        };
        self.begin(&output.variable, assembly.type_name, Mapping::of("body", assembly.body), None);
        Ok(())
    }

    pub(super) fn assign_list(&mut self, list: &Variable, value: &Expr) -> Outcome<()> {
        let (callee, arguments) = match value {
            Expr::Call(callee, arguments) => (callee, arguments),
            _ => {
                self.set(&list.name, Yaml::List(Vec::new()));
                return Ok(());
            }
        };
        match (&**callee, &arguments[..]) {
            (Expr::Member(owner, _), []) if let Some(other) = self.list(owner) => {
                other.items.iter().for_each(|xml| self.symbols.note_items(&list.name, xml));
                self.set(&list.name, format!("${{{}}}", other.name));
                Ok(())
            }
            (_, [pipeline, message]) if let Some(message) = self.symbols.part(&message.value) => {
                self.disassemble(pipeline, &message, list)
            }
            _ => unsupported("that list of messages"),
        }
    }

    fn disassemble(&mut self, pipeline: &Argument, message: &Part, list: &Variable) -> Outcome<()> {
        let pipeline = self.pipeline(pipeline)?;
        let envelope = message.xml().filter(|it| it.schema.body_xpath(&it.root).is_some());
        let (whole, items, xml) = match &pipeline.codec {
            Codec::Flat { .. } => {
                let layout = pipeline.layout(true)?;
                (self.draft.flat_type(&layout), child("body", &layout.body.root), Some(layout.body))
            }
            Codec::Xml { envelopes, documents, .. }
                if let Some(envelope) = envelopes
                    .first()
                    .or(envelope)
                    .filter(|_| envelopes.len() < 2 && !pipeline.validates) =>
            {
                let only = documents.first().filter(|_| documents.len() == 1);
                (
                    envelope.name.clone(),
                    items_of(std::slice::from_ref(envelope), false),
                    only.cloned(),
                )
            }
            _ => {
                return gap(
                    Cause::Component,
                    "the pipeline takes apart neither a flat file nor one envelope",
                );
            }
        };
        let (batch, item_type) = (
            self.symbols.shared("batch"),
            xml.as_ref().map_or_else(|| self.draft.any_xml(), |it| it.name.clone()),
        );
        xml.iter().for_each(|xml| self.symbols.note_items(&list.name, xml));
        self.push(
            Mapping::of("construct", self.draft.usable(whole)?)
                .with("as", &batch)
                .with("from", &message.variable),
        );
        self.push(
            Mapping::of("construct", item_type)
                .with("as", &list.name)
                .with("from", batch)
                .with("split", items)
                .with("allow_empty", true),
        );
        Ok(())
    }
}
