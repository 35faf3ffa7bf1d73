//! Methods that are functions of their arguments become the application's `functions`.
//!
//! A body is run on expressions in place of values. An `if` becomes a choice, and a variable a
//! `cel.bind`, under a new name at each assignment.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use indexmap::IndexMap;

use super::syntax::{Expr, Method, Script, Statement};
use super::{Cel, Host, Type, appended, operators, translate, unsupported, with_outputs_assigned};
use crate::gap::Outcome;
use crate::names::{Names, identifier};
use crate::yaml::{Mapping, Yaml};

/// What follows an `if` that may return is written out for each branch. This bounds the growth.
const STATEMENTS_MAX: usize = 2000;

/// What a function cannot get by itself, and so is given after its own arguments.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ambient {
    /// The present, as text.
    Now,
    NewGuid,
}

impl Ambient {
    fn name(self) -> &'static str {
        if self == Self::Now { "present" } else { "new_guid" }
    }
}

pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) parameters: Vec<Type>,
    pub(crate) ambients: BTreeSet<Ambient>,
    result: Cel,
}

impl Function {
    pub(crate) fn result(&self) -> &Type {
        &self.result.kind
    }
}

/// An application's functions. Maps that have the same code share one.
#[derive(Clone, Default)]
pub(crate) struct Functions {
    /// By the method's name, the parameters and the expression.
    names: IndexMap<(String, Vec<String>, String), String>,
}

impl Functions {
    fn add(&mut self, method: &str, parameters: Vec<String>, result: String) -> String {
        let mut taken = Names::default();
        let mut name = identifier(method);
        if fermata_language::is_built_in(&name) {
            name += "_";
        }
        self.names.values().for_each(|it| drop(taken.take(&[it])));
        self.names
            .entry((method.into(), parameters, result))
            .or_insert_with(|| taken.take(&[&name]))
            .clone()
    }

    /// In the order in which they were added.
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.names.values()
    }

    pub(crate) fn yaml(&self) -> Mapping {
        let entry = |((_, parameters, result), name): (&(_, Vec<String>, String), &String)| {
            let function = Mapping::of("parameters", Yaml::list(parameters)).with("return", result);
            (name.clone(), Yaml::from(function).tagged(format!("function {name}")))
        };
        Mapping(self.names.iter().map(entry).collect())
    }
}

/// The code of one map, all of which shares its fields.
pub(crate) struct Library {
    script: Script,
    /// By a method's name and its number of parameters. `None` while it is being translated.
    done: HashMap<(String, usize), Option<Rc<Function>>>,
}

impl Library {
    pub(crate) fn of(scripts: impl IntoIterator<Item = Script>) -> Self {
        let mut all = Script::default();
        for script in scripts {
            all.methods.extend(script.methods);
            all.fields.extend(script.fields);
            all.assigned.extend(script.assigned);
        }
        Self { script: all, done: HashMap::new() }
    }

    /// Of several that are alike, BizTalk compiles the first.
    fn method(&self, name: &str, count: usize) -> Option<&Method> {
        let fits =
            |it: &&Method| it.parameters.len() == count && it.name.eq_ignore_ascii_case(name);
        let mut methods = self.script.methods.iter().filter(fits);
        methods.clone().find(|it| it.name == name).or_else(|| methods.next())
    }

    pub(crate) fn function(
        &mut self,
        name: &str,
        count: usize,
        functions: &mut Functions,
    ) -> Outcome<Rc<Function>> {
        let key = (name.to_owned(), count);
        match self.done.get(&key) {
            Some(Some(function)) => return Ok(function.clone()),
            Some(None) => return unsupported(format!("{name}, which calls itself,")),
            None => self.done.insert(key.clone(), None),
        };
        let function = self.translate(name, count, functions).map(Rc::new);
        match &function {
            Ok(function) => self.done.insert(key, Some(function.clone())),
            Err(_) => self.done.remove(&key),
        };
        function
    }

    fn translate(
        &mut self,
        name: &str,
        count: usize,
        functions: &mut Functions,
    ) -> Outcome<Function> {
        let Some(method) = self.method(name, count).cloned() else {
            return unsupported(format!("{name} with {count} arguments"));
        };
        let types =
            |it: &Method| Vec::from_iter(it.parameters.iter().map(|it| Type::named(&it.type_name)));
        let (parameters, result) = (types(&method), Type::named(&method.result));
        let is_overload = |it: &Method| {
            it.name == name && it.parameters.len() == count && types(it) != parameters
        };
        if method.parameters.iter().any(|it| it.is_output)
            || self.script.methods.iter().any(is_overload)
        {
            return unsupported(format!("{name}, which has outputs or overloads,"));
        }
        let body = method.body.clone().or_else(unsupported)?;
        let (variables, names, ambients) = Default::default();
        let mut run = Run { library: self, functions, variables, names, ambients, statements: 0 };
        let mut declared = Vec::new();
        for (parameter, kind) in method.parameters.iter().zip(&parameters) {
            let name = run.names.take(&[&identifier(&parameter.name)]);
            // A stylesheet gives text as it is in XML, and any number as a float's shortest digits.
            let value = Cel::atom(&*name, kind.clone());
            let value = match kind {
                Type::String => value.xml_text(),
                Type::Int | Type::Double => {
                    value.typed(Type::Decimal).converted(&parameter.type_name)?
                }
                Type::Bool | Type::Decimal | Type::Date | Type::Char => value,
                other => return unsupported(format!("a parameter of the type {other}")),
            };
            run.variables.insert(parameter.name.clone(), value);
            declared.push(name);
        }
        let result = run.block(&Vec::from_iter(&body), &Goal::Result(result))?;
        let ambients = run.ambients;
        declared.extend(ambients.iter().map(|it| it.name().into()));
        let name = functions.add(&method.name, declared, result.text.clone());
        Ok(Function { name, parameters, ambients, result })
    }
}

/// What a run of some statements is to give.
enum Goal {
    /// What they return, as this type.
    Result(Type),
    /// What this variable holds after them.
    Variable(String),
}

struct Run<'a> {
    library: &'a mut Library,
    functions: &'a mut Functions,
    variables: HashMap<String, Cel>,
    names: Names,
    ambients: BTreeSet<Ambient>,
    statements: usize,
}

fn leaves(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| match statement {
        Statement::If(_, then, otherwise) => leaves(then) || leaves(otherwise),
        other => matches!(other, Statement::Return(_) | Statement::Throw(_) | Statement::Break),
    })
}

fn assigned_in(statements: &[Statement], names: &mut BTreeSet<String>) {
    for statement in statements {
        assigned_in(&implied(statement), names);
        match statement {
            Statement::Assign(target, _) => names.extend(target.dotted()),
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
    /// Leaves the variables as they were.
    fn block(&mut self, statements: &[&Statement], goal: &Goal) -> Outcome<Cel> {
        let (before, mut bindings) = (self.variables.clone(), Vec::new());
        let result = self.run(statements, goal, &mut bindings);
        self.variables = before;
        Ok(bindings.iter().rev().fold(result?, |result, (name, value)| value.bound(name, &result)))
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
        let name = target.dotted().unwrap_or_default();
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
                if !is_changed && !matches!(kind, Type::Other(_)) =>
            {
                translate(value, self).and_then(|it| it.assigned_to(&kind))
            }
            _ => unsupported(format!("code that keeps state in {name}")),
        })
    }

    fn call(&mut self, name: &str, arguments: &[super::Argument]) -> Outcome<Cel> {
        let function = self.library.function(name, arguments.len(), self.functions)?;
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
        let call = Cel::call(&function.name, &Vec::from_iter(&values), Type::Null);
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
