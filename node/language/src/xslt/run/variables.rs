//! The values of XPaths, value templates, variables and parameters.

use smallvec::SmallVec;

use super::{Context, NodeSet, Run, Value, fail};
use crate::document::xpath::{Environment, Evaluator, Expr, Held, Number, Outcome, Text};
use crate::xslt::program::{Action, Binding, Instruction};
use crate::xslt::tree::{Builder, Tree};
use crate::{NodeItems, Nodes, Structure};

/// Globals are evaluated in order, but one that is read before its turn is evaluated then.
pub(super) enum GlobalState<'a> {
    Unevaluated,
    Evaluating,
    Known(Value<'a>),
}

impl<'a> Run<'a> {
    /// Evaluates a whole XPath, for which the context node is also the current one.
    pub(super) fn value(&mut self, expr: &'a Expr, context: Context<'a>) -> Outcome<Value<'a>> {
        self.frame.current = Some(context.node);
        self.evaluate(expr, context)
    }

    pub(super) fn text_value(&mut self, expr: &'a Expr, context: Context<'a>) -> Outcome<Text<'a>> {
        self.frame.current = Some(context.node);
        self.string(expr, context)
    }

    pub(super) fn nodes_value(
        &mut self,
        expr: &'a Expr,
        context: Context<'a>,
    ) -> Outcome<NodeSet<'a>> {
        self.frame.current = Some(context.node);
        self.select(expr, context)
    }

    pub(super) fn joined(&mut self, pieces: &'a [Expr], context: Context<'a>) -> Outcome<Text<'a>> {
        match pieces {
            [] => Ok(Text::default()),
            [only] => self.text_value(only, context),
            _ => {
                let texts = pieces.iter().map(|piece| self.text_value(piece, context));
                let texts: SmallVec<[_; 4]> = texts.collect::<Outcome<_>>()?;
                self.reserve(texts.iter().map(|it| it.len()).sum())?;
                Ok(texts.concat().into())
            }
        }
    }

    pub(super) fn bind(
        &mut self,
        binding: &'a Binding,
        context: Context<'a>,
    ) -> Outcome<Value<'a>> {
        let block = match binding {
            Binding::Select(expr) => return self.value(expr, context),
            Binding::Content(block) if is_one_text(block) => {
                return Ok(Value::Fragment(self.text_content(block, context)?, None));
            }
            Binding::Content(block) => block,
        };
        let fragment = self.fragment(|run| run.block(block, context))?;
        if fragment.is_plain_text() {
            return Ok(Value::Fragment(fragment.into_text().into(), None));
        }
        let root = self.keep_tree(fragment)?;
        Ok(Value::Fragment(root.value().into(), Some(root)))
    }

    /// The text that a block makes, as for an attribute.
    pub(super) fn text_content(
        &mut self,
        block: &'a [Instruction],
        context: Context<'a>,
    ) -> Outcome<Text<'a>> {
        match block {
            [Instruction { action: Action::Text { value, .. }, place }] => {
                let text = self.text_value(value, context);
                self.blame(*place, text)
            }
            _ => Ok(self.fragment(|run| run.block(block, context))?.into_text().into()),
        }
    }

    /// What `work` adds to the output, as a tree of its own.
    pub(super) fn fragment(
        &mut self,
        work: impl FnOnce(&mut Self) -> Outcome<()>,
    ) -> Outcome<Tree<'a>> {
        let outer = std::mem::replace(&mut self.output, Builder::new());
        let _outer_memory = Held::new(outer.memory());
        let was_in_fragment = std::mem::replace(&mut self.is_in_fragment, true);
        let outcome = work(self);
        self.is_in_fragment = was_in_fragment;
        let inner = std::mem::replace(&mut self.output, outer);
        outcome.map(|()| inner.finish())
    }

    pub(super) fn global(&mut self, index: usize) -> Outcome<Value<'a>> {
        let global = &self.program.globals[index];
        match &self.globals[index] {
            GlobalState::Known(value) => return Ok(value.clone()),
            GlobalState::Evaluating => return fail(format!("${} depends on itself", global.name)),
            GlobalState::Unevaluated => self.globals[index] = GlobalState::Evaluating,
        }
        let given = global.parameter.as_ref().and_then(|name| self.input.parameters.get(name));
        let root = self.source.expect("the source is read first");
        let value = match given.filter(|value| !matches!(value, crate::Value::Null)) {
            Some(value) => self.given(&global.name, value),
            None => self.in_frame(|run| run.bind(&global.value, root.into())),
        };
        let value = self.blame(global.place, value)?;
        self.globals[index] = GlobalState::Known(value.clone());
        Ok(value)
    }

    /// A value of `with`, as XPath sees it.
    fn given(&mut self, name: &str, value: &'a crate::Value) -> Outcome<Value<'a>> {
        use crate::Value as Given;
        Ok(match value {
            Given::Message(message) if message.body().format().structure() == Structure::Tree => {
                Value::Nodes(NodeSet::One(self.read_body(message.body())?))
            }
            Given::Nodes(Nodes { items: NodeItems::Elements { body, ordinals }, .. }) => {
                Value::Nodes(self.read_body(body)?.elements_at(ordinals))
            }
            Given::Message(_) | Given::List(_) | Given::Map(_) => {
                let kind = value.type_name();
                return fail(format!(
                    "the parameter {name} takes a single value or XML, not a {kind}"
                ));
            }
            _ => single(value)?,
        })
    }
}

/// A single value of an expression, as XPath sees it.
pub(super) fn single<'a>(value: &crate::Value) -> Outcome<Value<'a>> {
    if let crate::Value::Bool(bool) = value {
        return Ok(Value::Bool(*bool));
    }
    let text = value.to_text()?;
    // A number that a float would change, such as a long id, is passed as its digits.
    let number = Some(<f64 as Number>::parse(&text)).filter(|_| value.is_number());
    Ok(match number.filter(|it| is_same_number(&it.to_text(), &text)) {
        Some(number) => Value::Number(number),
        None => Value::Text(text.to_string().into()),
    })
}

fn is_one_text(block: &[Instruction]) -> bool {
    matches!(block, [Instruction { action: Action::Text { is_escaped: true, .. }, .. }])
}

fn is_same_number(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|it| it.parse::<crate::Decimal>().ok());
    a.zip(b).is_some_and(|(a, b)| a.cmp(&b).is_eq())
}
