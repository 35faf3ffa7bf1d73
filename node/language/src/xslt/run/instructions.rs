//! Carries out the instructions of a template.

use super::{Context, Run, Value, fail};
use crate::EvalError;
use crate::document::excerpt;
use crate::document::xpath::{
    BYTES_PER_UNIT, Environment, Evaluator, Expr, Kind, Node as _, Outcome,
};
use crate::xslt::program::{
    Action, Binding, Block, ComputedName, Instruction, Literal, Parameter, Sort,
};
use crate::xslt::tree::Node;

impl<'a> Run<'a> {
    pub(super) fn block(&mut self, block: &'a [Instruction], context: Context<'a>) -> Outcome<()> {
        let outer = self.locals.len();
        self.with_stack(|run| {
            for Instruction { action, place } in block {
                let outcome = run.act(action, context);
                run.blame(*place, outcome)?;
            }
            Ok(())
        })?;
        self.locals.truncate(outer);
        Ok(())
    }

    /// Every level of a recursion passes through here, so each arm's work is in a function of its
    /// own and this one's stack frame stays small.
    fn act(&mut self, action: &'a Action, context: Context<'a>) -> Outcome<()> {
        self.spend(1)?;
        match action {
            Action::Text { value, is_escaped } => self.value_of(value, *is_escaped, context),
            Action::Literal(literal) => self.literal(literal, context),
            Action::Element(name, content) => self.element(name, content, context),
            Action::Attribute(name, content) => self.attribute(name, content, context),
            Action::UseAttributeSets(sets) => self.use_attribute_sets(sets, context),
            Action::Comment(content) => self.comment(content, context),
            Action::ProcessingInstruction(name, content) => {
                self.instruction(name, content, context)
            }
            Action::Copy(sets, content) => self.copy(sets, content, context),
            Action::CopyOf(select) => self.copy_value(select, context),
            Action::Number(numbering) => self.write_number(numbering, context),
            Action::ApplyTemplates { select, mode, sorts, arguments } => {
                self.apply_to_selected(select, *mode, sorts, arguments, context)
            }
            Action::ApplyImports(arguments) => self.apply_imports(arguments, context),
            Action::CallTemplate(template, arguments) => {
                self.call_template(*template, arguments, context)
            }
            Action::ForEach(select, sorts, content) => {
                self.for_each(select, sorts, content, context)
            }
            Action::Choose(branches, otherwise) => self.choose(branches, otherwise, context),
            Action::Variable(binding) => self.bind(binding, context).map(|it| self.locals.push(it)),
            Action::Message { content, terminates } => self.message(content, *terminates, context),
            Action::Result(binding) => self.function_result(binding, context),
            Action::Failure(message) => fail(message),
        }
    }

    fn value_of(&mut self, value: &'a Expr, is_escaped: bool, context: Context<'a>) -> Outcome<()> {
        let text = self.text_value(value, context)?;
        self.write_text(&text, is_escaped)
    }

    pub(super) fn write_text(&mut self, text: &str, is_escaped: bool) -> Outcome<()> {
        self.reserve(text.len())?;
        self.output.text(text, is_escaped);
        self.spend(text.len() / BYTES_PER_UNIT)
    }

    fn literal(&mut self, literal: &'a Literal, context: Context<'a>) -> Outcome<()> {
        self.spend(literal.namespaces.len())?;
        self.output.start_element(
            literal.name.get(),
            literal.namespaces.iter().map(|it| (&*it.0, &*it.1)),
        );
        self.use_attribute_sets(&literal.attribute_sets, context)?;
        for (name, pieces) in &literal.attributes {
            let value = self.joined(pieces, context)?;
            self.write_attribute(name.get(), &value)?;
        }
        self.rest_of_element(&literal.content, context)
    }

    fn element(
        &mut self,
        name: &'a ComputedName,
        content: &'a Block,
        context: Context<'a>,
    ) -> Outcome<()> {
        let name = self.computed_name(name, Kind::Element, context)?;
        self.output.start_element(name, []);
        self.rest_of_element(content, context)
    }

    fn rest_of_element(&mut self, content: &'a Block, context: Context<'a>) -> Outcome<()> {
        self.block(content, context).map(|()| self.output.end_element())
    }

    fn attribute(
        &mut self,
        name: &'a ComputedName,
        content: &'a Block,
        context: Context<'a>,
    ) -> Outcome<()> {
        let name = self.computed_name(name, Kind::Attribute, context)?;
        let value = self.text_content(content, context)?;
        self.write_attribute(name, &value)
    }

    fn use_attribute_sets(&mut self, sets: &[usize], context: Context<'a>) -> Outcome<()> {
        let all = &self.program.attribute_sets;
        sets.iter().try_for_each(|set| self.in_frame(|run| run.block(&all[*set], context)))
    }

    /// A space is put in wherever the text would end the comment.
    fn comment(&mut self, content: &'a Block, context: Context<'a>) -> Outcome<()> {
        let mut text =
            self.text_content(content, context)?.replace("--", "- -").replace("--", "- -");
        text.extend(text.ends_with('-').then_some(' '));
        self.output.note(Kind::Comment, "", &text);
        Ok(())
    }

    fn instruction(
        &mut self,
        name: &'a [Expr],
        content: &'a Block,
        context: Context<'a>,
    ) -> Outcome<()> {
        let target = self.target(name, context)?;
        let text = self.text_content(content, context)?.replace("?>", "? >");
        self.output.note(Kind::Instruction, target, &text);
        Ok(())
    }

    fn copy(&mut self, sets: &[usize], content: &'a Block, context: Context<'a>) -> Outcome<()> {
        match context.node.kind() {
            Kind::Root => self.block(content, context),
            Kind::Element => {
                self.output.start_element(context.node.name(), context.node.bindings());
                self.use_attribute_sets(sets, context)?;
                self.rest_of_element(content, context)
            }
            _ => self.copy_of(context.node),
        }
    }

    fn copy_value(&mut self, select: &'a Expr, context: Context<'a>) -> Outcome<()> {
        match self.value(select, context)? {
            Value::Nodes(nodes) => nodes.iter().try_for_each(|node| self.copy_of(*node)),
            Value::Fragment(_, Some(root)) => self.copy_of(root),
            other => {
                let text = self.text(&other)?;
                self.write_text(&text, true)
            }
        }
    }

    pub(super) fn copy_of(&mut self, node: Node<'a>) -> Outcome<()> {
        let name = node.name();
        match node.kind() {
            Kind::Attribute => self.write_attribute(name, node.value()),
            Kind::Namespace => {
                self.output.namespace(name.written, name.uri).map_err(EvalError::new)
            }
            _ => {
                self.output.copy(node);
                self.reserve(0)?;
                self.spend(node.size() + node.value().len() / BYTES_PER_UNIT)
            }
        }
    }

    fn apply_to_selected(
        &mut self,
        select: &'a Expr,
        mode: usize,
        sorts: &'a [Sort],
        arguments: &'a [Parameter],
        context: Context<'a>,
    ) -> Outcome<()> {
        let nodes = self.select_sorted(select, sorts, context)?;
        let arguments = self.arguments(arguments, context)?;
        self.apply_to_each(&nodes, mode, &arguments)
    }

    fn for_each(
        &mut self,
        select: &'a Expr,
        sorts: &'a [Sort],
        content: &'a Block,
        context: Context<'a>,
    ) -> Outcome<()> {
        let nodes = self.select_sorted(select, sorts, context)?;
        self.spend(nodes.len())?;
        nodes.iter().zip(1..).try_for_each(|(&node, position)| {
            self.block(content, Context { node, position, size: nodes.len() })
        })
    }

    fn choose(
        &mut self,
        branches: &'a [(Expr, Block)],
        otherwise: &'a Block,
        context: Context<'a>,
    ) -> Outcome<()> {
        for (test, content) in branches {
            if self.value(test, context)?.to_bool() {
                return self.block(content, context);
            }
        }
        self.block(otherwise, context)
    }

    fn message(
        &mut self,
        content: &'a Block,
        terminates: bool,
        context: Context<'a>,
    ) -> Outcome<()> {
        /// The length of what is kept of a message.
        const CHARACTERS_MAX: usize = 1_000;
        let text = self.text_content(content, context)?;
        let words = text.split_ascii_whitespace().flat_map(|word| [" ", word]).skip(1);
        let text = String::from_iter(words.flat_map(str::chars).take(CHARACTERS_MAX));
        match (terminates, text.is_empty()) {
            (true, true) => fail("xsl:message has ended the map"),
            (true, false) => fail(text),
            (false, _) => {
                self.last_message = Some(excerpt(&text).into_owned());
                Ok(())
            }
        }
    }

    fn function_result(&mut self, binding: &'a Binding, context: Context<'a>) -> Outcome<()> {
        let value = self.bind(binding, context)?;
        self.result.replace(value).map_or(Ok(()), |_| fail("the function has a result already"))
    }
}
