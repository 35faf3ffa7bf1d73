//! Choosing and calling templates.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Context, Run, Value, fail};
use crate::Name;
use crate::document::xpath::{Environment, Kind, Node as _, Outcome};
use crate::xslt::program::{Parameter, Template};
use crate::xslt::tree::Node;

type Argument<'a> = (&'a Name, Value<'a>);

impl<'a> Run<'a> {
    pub(super) fn arguments(
        &mut self,
        given: &'a [Parameter],
        context: Context<'a>,
    ) -> Outcome<Vec<Argument<'a>>> {
        given.iter().map(|it| Ok((&it.name, self.parameter(it, context)?))).collect()
    }

    fn parameter(&mut self, parameter: &'a Parameter, context: Context<'a>) -> Outcome<Value<'a>> {
        let value = self.bind(&parameter.value, context);
        self.blame(parameter.place, value)
    }

    /// Applies the best rule for the context node, among those of some precedences.
    pub(super) fn apply_templates(
        &mut self,
        context: Context<'a>,
        mode: usize,
        arguments: &[Argument<'a>],
        precedences: Range<usize>,
    ) -> Outcome<()> {
        let program = self.program;
        for rule in program.modes[mode].candidates(context.node) {
            if precedences.contains(&rule.precedence)
                && self.matches_alternative(&rule.pattern, context.node)?
            {
                let template = &program.templates[rule.template];
                return self.in_frame(|run| {
                    run.frame.rule = Some((template, mode));
                    run.template_body(template, arguments, context)
                });
            }
        }
        self.built_in_rule(context.node, mode, arguments)
    }

    pub(super) fn apply_to_each(
        &mut self,
        nodes: &[Node<'a>],
        mode: usize,
        arguments: &[Argument<'a>],
    ) -> Outcome<()> {
        self.spend(nodes.len())?;
        nodes.iter().zip(1..).try_for_each(|(&node, position)| {
            let context = Context { node, position, size: nodes.len() };
            self.apply_templates(context, mode, arguments, 0..usize::MAX)
        })
    }

    /// It hands its arguments on, as in libxslt and in later versions of XSLT.
    fn built_in_rule(
        &mut self,
        node: Node<'a>,
        mode: usize,
        arguments: &[Argument<'a>],
    ) -> Outcome<()> {
        match node.kind() {
            Kind::Root | Kind::Element => {
                let children: super::NodeSet<'a> = node.children().collect();
                self.in_frame(|run| run.apply_to_each(&children, mode, arguments))
            }
            Kind::Text => self.copy_of(node),
            Kind::Attribute => self.write_text(node.value(), true),
            _ => Ok(()),
        }
    }

    pub(super) fn apply_imports(
        &mut self,
        given: &'a [Parameter],
        context: Context<'a>,
    ) -> Outcome<()> {
        let Some((template, mode)) = self.frame.rule else {
            return fail("xsl:apply-imports must be in a template that has matched");
        };
        let arguments = self.arguments(given, context)?;
        self.apply_templates(context, mode, &arguments, template.imports.clone())
    }

    pub(super) fn call_template(
        &mut self,
        template: usize,
        given: &'a [Parameter],
        context: Context<'a>,
    ) -> Outcome<()> {
        let (template, arguments) =
            (&self.program.templates[template], self.arguments(given, context)?);
        self.in_frame(|run| run.template_body(template, &arguments, context))
    }

    /// Calls a `func:function`.
    pub(super) fn call_function(
        &mut self,
        function: &'a Template,
        values: SmallVec<[Value<'a>; 4]>,
        context: Context<'a>,
    ) -> Outcome<Value<'a>> {
        let arguments = Vec::from_iter(function.parameters.iter().map(|it| &it.name).zip(values));
        let outer = self.result.take();
        let made = self
            .fragment(|run| run.in_frame(|run| run.template_body(function, &arguments, context)))?;
        if !made.is_plain_text() || !made.into_text().trim_ascii().is_empty() {
            return fail("a func:function may not make nodes; put them in its func:result");
        }
        Ok(std::mem::replace(&mut self.result, outer).unwrap_or(Value::Text("".into())))
    }

    fn template_body(
        &mut self,
        template: &'a Template,
        arguments: &[Argument<'a>],
        context: Context<'a>,
    ) -> Outcome<()> {
        for parameter in &template.parameters {
            let value = match arguments.iter().rfind(|it| *it.0 == parameter.name) {
                Some((_, value)) => value.clone(),
                None => self.parameter(parameter, context)?,
            };
            self.locals.push(value);
        }
        self.block(&template.body, context)
    }
}
