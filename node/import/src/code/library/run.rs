//! Runs a method's body on expressions in place of values. An `if` becomes a choice, and a variable a
//! `cel.bind`, under a new name at each assignment.

use std::collections::{BTreeSet, HashMap};

use super::{Ambient, Library};
use crate::code::syntax::{Argument, Expr, Statement};
use crate::code::{
    Cel, Functions, Host, Type, appended, operators, translate, unsupported, with_outputs_assigned,
};
use crate::gap::Outcome;
use crate::names::{Names, identifier, mentions};

/// What follows an `if` that may return is written out for each branch. This bounds the growth.
const STATEMENTS_MAX: usize = 2000;

/// What a run of some statements is to give.
pub(super) enum Goal {
    /// What they return, as this type.
    Result(Type),
    /// What this variable holds when they end or return.
    Variable(String),
}

pub(super) struct Run<'a> {
    pub(super) library: &'a mut Library,
    pub(super) functions: &'a mut Functions,
    pub(super) variables: HashMap<String, Cel>,
    pub(super) names: Names,
    pub(super) ambients: BTreeSet<Ambient>,
    pub(super) statements: usize,
}

fn leaves(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| match statement {
        Statement::If(_, then, otherwise) => leaves(then) || leaves(otherwise),
        other => matches!(other, Statement::Return(_) | Statement::Throw(_) | Statement::Break),
    })
}

pub(super) fn assigned_in(statements: &[Statement], names: &mut BTreeSet<String>) {
    for statement in statements {
        assigned_in(&implied(statement), names);
        match statement {
            Statement::Assign(Expr::Name(name), _) => _ = names.insert(name.clone()),
            Statement::If(_, then, otherwise) => {
                [then, otherwise].into_iter().for_each(|it| assigned_in(it, names))
            }
            _ => {}
        }
    }
}

/// The assignments that are hidden in a statement.
fn implied(statement: &Statement) -> Vec<Statement> {
    match statement {
        Statement::Evaluate(value) if let Some(assignment) = appended(value) => vec![assignment],
        // This is such an assignment itself.
        Statement::Assign(_, Expr::Conditional(_, _, zero))
            if matches!(**zero, Expr::Literal(_)) && is_implied(statement) =>
        {
            Vec::new()
        }
        Statement::Evaluate(value)
        | Statement::Assign(_, value)
        | Statement::Declare(_, _, Some(value))
        | Statement::If(value, ..)
        | Statement::Return(Some(value)) => with_outputs_assigned(value),
        _ => Vec::new(),
    }
}

fn is_implied(statement: &Statement) -> bool {
    let Statement::Assign(target, value) = statement else { return false };
    let is_same = |it: &Statement| matches!(it, Statement::Assign(other, _) if other.dotted() == target.dotted());
    with_outputs_assigned(value).iter().any(is_same)
}

impl Run<'_> {
    /// Leaves the variables and their names as they were.
    pub(super) fn block(&mut self, statements: &[&Statement], goal: &Goal) -> Outcome<Cel> {
        let (before, mut bindings) = ((self.variables.clone(), self.names.clone()), Vec::new());
        let mut result = self.run(statements, goal, &mut bindings);
        (self.variables, self.names) = before;
        for (name, value) in bindings.iter().rev() {
            // A value that nothing reads stays if it may fail, as its method then would.
            let may_fail = matches!(goal, Goal::Result(_))
                && value.text.replace("int(", "").contains(['(', '[', '/', '%']);
            result = result.map(|it| {
                if may_fail || mentions(&it.text, name) { value.bound(name, &it) } else { it }
            });
        }
        result
    }

    fn run(
        &mut self,
        statements: &[&Statement],
        goal: &Goal,
        bindings: &mut Vec<(String, Cel)>,
    ) -> Outcome<Cel> {
        for (index, statement) in statements.iter().enumerate() {
            self.statements += 1;
            if self.statements > STATEMENTS_MAX {
                return unsupported("a method with so many branches");
            }
            let hidden = implied(statement);
            for assignment in &hidden {
                let Statement::Assign(target, value) = assignment else { continue };
                self.assign(target, value, bindings)?;
            }
            match (statement, goal) {
                (Statement::Evaluate(_), _) if !hidden.is_empty() => {}
                (Statement::Declare(type_name, name, value), _) => {
                    let kind = match value {
                        Some(value) if type_name == "var" => translate(value, self)?.kind,
                        _ => Type::named(type_name),
                    };
                    self.variables.insert(name.clone(), kind.zero());
                    value
                        .iter()
                        .try_for_each(|it| self.assign(&Expr::Name(name.clone()), it, bindings))?;
                }
                (Statement::Assign(target, value), _) => self.assign(target, value, bindings)?,
                (Statement::If(condition, then, otherwise), _) => {
                    let mut condition = translate(condition, self)?.assigned_to(&Type::Bool)?;
                    let rest = &statements[index + 1..];
                    if leaves(then) || leaves(otherwise) || matches!(rest, [Statement::Return(_)]) {
                        return self.either(&condition, [then, otherwise], rest, goal);
                    }
                    let mut changed = BTreeSet::new();
                    assigned_in(std::slice::from_ref(statement), &mut changed);
                    changed.retain(|it| self.variables.contains_key(it));
                    // Even so, the branches must be known to do nothing else.
                    self.either(
                        &condition,
                        [then, otherwise],
                        &[],
                        &Goal::Variable(String::new()),
                    )?;
                    if changed.len() > 1 {
                        condition = self.bind("holds", condition, bindings);
                    }
                    let mut values = Vec::new();
                    for name in changed {
                        let value = self.either(
                            &condition,
                            [then, otherwise],
                            &[],
                            &Goal::Variable(name.clone()),
                        )?;
                        values.push((name.clone(), self.bind(&name, value, bindings)));
                    }
                    self.variables.extend(values);
                }
                (Statement::Return(_) | Statement::Throw(_), Goal::Variable(_))
                | (Statement::Return(None), _) => break,
                (Statement::Return(Some(value)), Goal::Result(kind)) => {
                    let value = translate(value, self)?;
                    return if matches!(kind, Type::Other(_)) {
                        Ok(value)
                    } else {
                        value.assigned_to(kind)
                    };
                }
                (Statement::Throw(Some(Expr::New(_, arguments))), Goal::Result(kind))
                    if !arguments.is_empty() =>
                {
                    return Ok(Cel::call(
                        "fail",
                        &[&translate(&arguments[0].value, self)?],
                        kind.clone(),
                    ));
                }
                (Statement::Evaluate(value), _) => {
                    return translate(value, self)
                        .and(unsupported("a call that is made for its effect"));
                }
                _ => return unsupported("a jump out of the middle of a block"),
            }
        }
        match goal {
            Goal::Variable(name) => Ok(self.variables.get(name).cloned().unwrap_or_else(Cel::null)),
            Goal::Result(Type::Other(name)) if name == "void" => Ok(Cel::string("")),
            Goal::Result(_) => unsupported("a method that may end with no result"),
        }
    }

    fn either(
        &mut self,
        condition: &Cel,
        branches: [&Vec<Statement>; 2],
        rest: &[&Statement],
        goal: &Goal,
    ) -> Outcome<Cel> {
        let [then, otherwise] = branches
            .map(|it| self.block(&Vec::from_iter(it.iter().chain(rest.iter().copied())), goal));
        let (then, otherwise) = operators::unified(then?, otherwise?)?;
        Ok(if then.text == otherwise.text { then } else { condition.choose(&then, &otherwise) })
    }

    fn assign(
        &mut self,
        target: &Expr,
        value: &Expr,
        bindings: &mut Vec<(String, Cel)>,
    ) -> Outcome<()> {
        let Expr::Name(name) = target.clone() else {
            return unsupported("an assignment to an item or a member");
        };
        let Some(kind) = self.variables.get(&name).map(|it| it.kind.clone()) else {
            return unsupported(format!("code that keeps state in {name}"));
        };
        let value = translate(value, self)?;
        let value = if matches!(kind, Type::Other(_)) && value.kind == Type::Option {
            value
        } else {
            value.assigned_to(&kind)?
        };
        let value = self.bind(&name, value, bindings);
        self.variables.insert(name, value);
        Ok(())
    }

    /// A name or a literal needs no name of its own.
    fn bind(&mut self, wish: &str, value: Cel, bindings: &mut Vec<(String, Cel)>) -> Cel {
        let is_word = value.text.chars().all(|it| it.is_alphanumeric() || "_.-".contains(it));
        if is_word || value.constant.is_some() {
            return value;
        }
        let name = self.names.take(&[&identifier(wish)]);
        bindings.push((name.clone(), value.clone()));
        value.held_in(&name)
    }

    fn field(&mut self, name: &str) -> Option<Outcome<Cel>> {
        let script = &self.library.script;
        let field = script.fields.iter().find(|it| it.name == name)?.clone();
        let kind = Type::named(&field.type_name);
        let is_changed = script.assigned.iter().any(|it| it == name) || kind == Type::Builder;
        Some(match &field.value {
            Some(value @ (Expr::Literal(_) | Expr::New(..)))
                if field.is_plain && !is_changed && !matches!(kind, Type::Other(_)) =>
            {
                translate(value, self).and_then(|it| it.assigned_to(&kind))
            }
            _ => unsupported(format!("code that keeps state in {name}")),
        })
    }

    fn call(&mut self, name: &str, arguments: &[Argument]) -> Outcome<Cel> {
        let function = self.library.function(name, &vec![None; arguments.len()], self.functions)?;
        if !function.fields.is_empty() || !function.updates.is_empty() {
            return unsupported(format!("a call of {name}, which keeps state,"));
        }
        let mut values = Vec::new();
        for (argument, kind) in arguments.iter().zip(&function.parameters) {
            match translate(&argument.value, self)?.assigned_to(kind)? {
                value if value.may_be_null => return unsupported("an argument that may be null"),
                value => values.push(value),
            }
        }
        for ambient in &function.ambients {
            values.push(self.ambient(*ambient)?);
        }
        let Some(name) = &function.name else { return Ok(function.result.clone()) };
        let call = Cel::call(name, &Vec::from_iter(&values), Type::Null);
        Ok(Cel { constant: None, ..function.result.held_in(&call.text) })
    }

    fn ambient(&mut self, ambient: Ambient) -> Outcome<Cel> {
        if !self.ambients.insert(ambient) && ambient == Ambient::NewGuid {
            return unsupported("a method that makes several GUIDs");
        }
        Ok(Cel::atom(ambient.name(), Type::Guid).xml_text())
    }
}

impl Host for Run<'_> {
    fn own(&mut self, expression: &Expr) -> Option<Outcome<Cel>> {
        match expression {
            Expr::Name(name) => {
                self.variables.get(name).cloned().map(Ok).or_else(|| self.field(name))
            }
            Expr::Call(callee, arguments) if let Expr::Name(name) = &**callee => {
                Some(self.call(name, arguments))
            }
            _ => None,
        }
    }

    fn now(&mut self) -> Outcome<Cel> {
        Ok(self.ambient(Ambient::Now)?.read_as(&Type::Date))
    }

    fn new_guid(&mut self) -> Outcome<Cel> {
        self.ambient(Ambient::NewGuid)
    }

    fn has(&self, name: &str) -> bool {
        self.variables.contains_key(name)
            || self.library.script.fields.iter().any(|it| it.name == name)
    }
}
