//! The statements of Expression and Message Assignment shapes.

use super::model::Shape;
use super::symbols::{Content, Part, Symbol, Variable};
use super::translator::Translator;
use crate::code::{self, Cel, Expr, Statement, Type, unsupported};
use crate::gap::{Cause, Outcome, gap};
use crate::names::last_part;
use crate::yaml::{Mapping, Yaml};

/// Whether a statement only makes the document that the next one loads.
fn prepares(statement: &Statement, next: &Statement) -> bool {
    matches!((statement, next), (Statement::Assign(Expr::Name(name), Expr::New(..)), Statement::Evaluate(Expr::Call(callee, _)))
        if callee.dotted() == Some(format!("{name}.LoadXml")))
}

impl Translator<'_, '_, '_> {
    pub(super) fn code(&mut self, shape: &Shape) -> Outcome<()> {
        self.line = shape.line();
        let statements = code::statements(shape.get("Expression"))?;
        for (index, (statement, text)) in statements.iter().enumerate() {
            if statements.get(index + 1).is_some_and(|next| prepares(statement, &next.0)) {
                continue;
            }
            if let Err(gap) = self.statement(statement) {
                self.leave(&gap, text);
            }
        }
        Ok(())
    }

    /// A condition, after the steps that give its outputs their values.
    pub(super) fn test(&mut self, condition: &Expr) -> Outcome<Cel> {
        self.assign_outputs(condition)?;
        code::translate(condition, self)?.assigned_to(&Type::Bool)
    }

    /// Gives whether it has any.
    fn assign_outputs(&mut self, expression: &Expr) -> Outcome<bool> {
        let assignments = code::with_outputs_assigned(expression);
        for assignment in &assignments {
            if let Statement::Assign(target, value) = assignment {
                self.assign(target, value)?;
            }
        }
        Ok(!assignments.is_empty())
    }

    fn statement(&mut self, statement: &Statement) -> Outcome<()> {
        match statement {
            Statement::Assign(target, value) => {
                self.assign_outputs(value).and_then(|_| self.assign(target, value))
            }
            Statement::Evaluate(call) if self.assign_outputs(call)? => Ok(()),
            Statement::Evaluate(call) => self.evaluate(call),
            Statement::If(condition, then, otherwise) => {
                let (test, mut failure) = (self.test(condition)?, Ok(()));
                let [then, otherwise] = [then, otherwise].map(|branch| {
                    self.nested(|it| {
                        failure = failure.clone().and_then(|()| {
                            branch.iter().try_for_each(|statement| it.statement(statement))
                        })
                    })
                });
                failure.map(|()| self.branch(&test, then, otherwise))
            }
            Statement::Throw(exception) => self.throw(exception.as_ref()),
            Statement::Transform(outputs, map, inputs)
                if let Some(chosen) = self.symbols.variable(map).cloned() =>
            {
                self.apply_chosen_map(&chosen.name, inputs, outputs)
            }
            Statement::Transform(outputs, map, inputs) => {
                self.apply_map(&map.dotted().unwrap_or_default(), inputs, outputs)
            }
            Statement::Declare(..) | Statement::Return(_) | Statement::Break => {
                unsupported("a statement that XLANG lacks")
            }
        }
    }

    /// A call that is made for its effect.
    fn evaluate(&mut self, call: &Expr) -> Outcome<()> {
        let Expr::Call(callee, arguments) = call else {
            return code::translate(call, self).map(drop);
        };
        if let Some(done) =
            self.log(callee, arguments).or_else(|| self.use_pipeline(callee, arguments))
        {
            return done;
        }
        if let Expr::Member(owner, method) = &**callee
            && let ("LoadXml", [text]) = (&**method, &arguments[..])
        {
            let text = code::translate(&text.value, self)?.assigned_to(&Type::String)?;
            return self.assign(owner, &Expr::Literal(Cel::call("xml", &[&text], Type::Document)));
        }
        match code::appended(call) {
            Some(Statement::Assign(target, value))
                if self
                    .symbols
                    .variable(&target)
                    .is_some_and(|it| it.first.kind == Type::Builder) =>
            {
                self.assign(&target, &value)
            }
            _ => {
                let waits = self.waits;
                let value = code::translate(call, self)?;
                // Unless the worker has made it, it is there to fail on a bad value.
                if self.waits == waits && value.text.contains('(') {
                    let unused = self.symbols.shared("unused");
                    self.set(&unused, value.yaml());
                }
                Ok(())
            }
        }
    }

    pub(super) fn assign(&mut self, target: &Expr, value: &Expr) -> Outcome<()> {
        if let Some(variable) = self.symbols.variable(target).cloned() {
            return self.assign_variable(&variable, value);
        } else if let Some(part) = self.symbols.part(target) {
            return self.assign_message(target, &part, value);
        } else if let Some((part, field)) = self.field(target).transpose()? {
            let value = code::translate(value, self)?.assigned_to(&field.kind())?;
            return self.edit(&part, &field.key(), &value.written_as(&field.simple_type));
        }
        match target {
            Expr::Call(callee, arguments) => match (callee.dotted().as_deref(), &arguments[..]) {
                (Some("xpath"), [node, path]) => self.assign_at(&node.value, &path.value, value),
                (_, [property]) => self.assign_property(callee, &property.value, value),
                _ => unsupported("that assignment"),
            },
            Expr::Member(owner, member) => match self.symbols.variable(owner).cloned() {
                Some(Variable { name, first, .. })
                    if first.kind == Type::Exception && member == "DelayFor" =>
                {
                    code::translate(value, self).map(|delay| {
                        self.set(&name, format!("${{{name} + {{'delay_for': {delay}}}}}"))
                    })
                }
                _ => self
                    .remote(target, Some(value))
                    .unwrap_or_else(|| unsupported(format!("an assignment to {member}")))
                    .map(drop),
            },
            _ => unsupported("that assignment"),
        }
    }

    fn assign_message(&mut self, target: &Expr, part: &Part, value: &Expr) -> Outcome<()> {
        if let (Expr::Name(to), Expr::Name(from)) = (target, value)
            && let (Ok(to), Ok(from)) = (self.symbols.message(to), self.symbols.message(from))
        {
            return to
                .parts
                .iter()
                .zip(&from.parts)
                .rev()
                .try_for_each(|(to, from)| self.copy(to, from));
        }
        match self.symbols.part(value).or_else(|| self.current_item(value)) {
            Some(source) => self.copy(part, &source),
            None => self.construct(part, value),
        }
    }

    /// `xpath(node, path) = value`.
    fn assign_at(&mut self, node: &Expr, path: &Expr, value: &Expr) -> Outcome<()> {
        let Some(path) = code::translate(path, self)?.constant else {
            return unsupported("an assignment to an XPath that is computed");
        };
        let value = code::translate(value, self)?;
        let value =
            if value.kind == Type::Bool { value.formatted(None)? } else { value.written_as("") };
        if !path.starts_with('/') || matches!(value.kind, Type::Document | Type::Node | Type::Nodes)
        {
            return unsupported("an assignment of XML, or to a relative XPath,");
        } else if let Some(part) = self.symbols.part(node) {
            return self.edit(&part, &path, &value);
        }
        let Some(Variable { name, .. }) = self.symbols.variable(node).cloned() else {
            return unsupported("that assignment");
        };
        let (edited, any) = (self.symbols.shared("edited"), self.draft.any_xml());
        self.begin(&edited, any, Mapping::of("body", format!("${{{name}}}")), None);
        self.edit(
            &Part { name: String::new(), variable: edited.clone(), content: Content::Any },
            &path,
            &value,
        )?;
        self.set(&name, format!("${{{edited}.body}}"));
        Ok(())
    }

    /// `owner(property) = value`, for a message or a port.
    fn assign_property(&mut self, owner: &Expr, property: &Expr, value: &Expr) -> Outcome<()> {
        let name = property.dotted().unwrap_or_default();
        if let Some(part) = self.symbols.part(owner) {
            return match value {
                Expr::Call(source, _)
                    if matches!(property, Expr::AllProperties)
                        && let Some(source) = self.symbols.part(source) =>
                {
                    self.copy_properties(&part, &source);
                    Ok(())
                }
                _ => self.set_property(&part, &name, value.clone()),
            };
        }
        let Some(Symbol::Port(port)) = owner.dotted().and_then(|it| self.symbols.get(&it)).cloned()
        else {
            return gap(Cause::Shape, format!("it sets {name} of a role link"));
        };
        let value = code::translate(value, self)?;
        let start = value.pieces.first().unwrap_or(&value).constant.clone().unwrap_or_default();
        let is_file = start.to_lowercase().starts_with("file://")
            || start.starts_with(r"\\")
            || start.get(1..3) == Some(r":\");
        let address = match last_part(&name) {
            "Address" if is_file && value.constant.is_some() => {
                format!("file://{}", start.trim_start_matches("file://"))
            }
            "Address" if is_file => {
                let folder = &start[..start.rfind(['\\', '/']).map_or(0, |it| it + 1)];
                let name = value.without_start(folder);
                if name
                    .pieces
                    .iter()
                    .chain([&name])
                    .filter_map(|it| it.constant.as_ref())
                    .any(|it| it.contains(['\\', '/', '%']))
                {
                    return gap(
                        Cause::Adapter,
                        "it computes a file's folder, or a name that has macros",
                    );
                }
                self.set(&port.variable, name.yaml());
                format!("file://{}%Address%", folder.trim_start_matches("file://"))
            }
            "Address" => {
                let address = if start.starts_with("mailto:") {
                    value.without_start("mailto:")
                } else {
                    value
                };
                self.set(&port.variable, address.yaml());
                start
            }
            "TransportType" if ["FILE", "HTTP", "SMTP", "WCF-BasicHttp"].contains(&&*start) => {
                self.symbols.transports.push((port.variable, start));
                return Ok(());
            }
            _ => return gap(Cause::Adapter, format!("it sets {name} of a port to {}", value.text)),
        };
        self.symbols.addresses.push((port.variable, address));
        Ok(())
    }

    /// A map that is chosen while the orchestration runs is one of those whose names it has written out.
    fn apply_chosen_map(
        &mut self,
        variable: &str,
        inputs: &[Expr],
        outputs: &[Expr],
    ) -> Outcome<()> {
        let names = self.symbols.types.iter().filter(|it| it.0 == variable).map(|it| it.1.clone());
        let mut branches = Vec::new();
        for name in std::collections::BTreeSet::from_iter(names) {
            let mut applied = Ok(());
            let steps = self.nested(|it| applied = it.apply_map(&name, inputs, outputs));
            applied?;
            branches.push(
                Mapping::of("when", format!("{variable} == {}", Cel::string(&name)))
                    .with("steps", steps),
            );
        }
        if branches.is_empty() {
            return gap(Cause::Shape, "it computes the name of a map; write a branch for each map");
        }
        let otherwise =
            Mapping::of("throw", "ExpressionError").with("message", "no map has been chosen");
        self.push(Mapping::of("decide", Yaml::list(branches)).with("else", vec![otherwise.into()]));
        Ok(())
    }
}
