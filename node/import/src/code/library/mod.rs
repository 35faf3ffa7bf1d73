//! The methods of a map become the application's `functions`.
//!
//! A function has no state. So one that reads a field of its map is given that as an argument, and
//! each field that it changes gets a function for its new value.

mod run;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use self::run::{Goal, Run, assigned_in};
use super::syntax::{Expr, Method, Script, Statement};
use super::{Cel, Functions, Type, unsupported};
use crate::gap::Outcome;
use crate::names::{identifier, mentions};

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

/// A field of the map's that changes, and holds a string, a number or a flag.
#[derive(Clone)]
pub(crate) struct Kept {
    pub(crate) name: String,
    pub(crate) kind: Type,
    /// Its first value, as text.
    pub(crate) first: String,
}

/// It takes its parameters, then its fields, and then its ambients. So does each of its updates.
pub(crate) struct Function {
    /// `None` if its result is a constant.
    pub(crate) name: Option<String>,
    pub(crate) result: Cel,
    pub(crate) parameters: Vec<Type>,
    pub(crate) fields: Vec<Kept>,
    pub(crate) ambients: BTreeSet<Ambient>,
    /// Each field that it changes, with the function that gives the new value.
    pub(crate) updates: Vec<(Kept, String)>,
}

/// A method's name, and those of its arguments that are known.
type Use = (String, Vec<Option<String>>);

/// The code of one map, all of which shares its fields.
pub(crate) struct Library {
    script: Script,
    /// `None` while it is being translated.
    done: HashMap<Use, Option<Rc<Function>>>,
}

/// A stylesheet gives text as it is in XML, and any number as a float's shortest digits.
fn given(name: &str, kind: &Type, is_whole: bool) -> Outcome<Cel> {
    let value = Cel::atom(name, kind.clone());
    match kind {
        Type::String => Ok(value.xml_text()),
        Type::Int if is_whole => Ok(value.read_as(kind)),
        Type::Int => value.typed(Type::Decimal).converted("Int64"),
        Type::Double => Ok(value.typed(Type::Decimal).into_double()),
        Type::Decimal if is_whole => Ok(value.read_as(kind)),
        Type::Bool | Type::Decimal | Type::Date | Type::Char => Ok(value),
        other => unsupported(format!("a parameter of the type {other}")),
    }
}

fn declares(statements: &[Statement], name: &str) -> bool {
    statements.iter().any(|statement| match statement {
        Statement::If(_, then, otherwise) => declares(then, name) || declares(otherwise, name),
        other => matches!(other, Statement::Declare(_, own, _) if own == name),
    })
}

impl Library {
    pub(crate) fn of(scripts: impl IntoIterator<Item = Script>) -> Self {
        let mut all = Script::default();
        for script in scripts {
            all.methods.extend(script.methods);
            all.fields.extend(script.fields);
            all.assigned.extend(script.assigned);
            all.tests_for_null |= script.tests_for_null;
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

    fn kept(&self) -> impl Iterator<Item = Kept> {
        self.script
            .fields
            .iter()
            .filter(|it| it.is_plain && self.script.assigned.contains(&it.name))
            .filter_map(|field| {
                let kind = Type::named(&field.type_name);
                let first = match (&field.value, &kind) {
                    // Its null would pass for empty text.
                    (None, Type::String) if self.script.tests_for_null => return None,
                    (None, _) => kind.zero(),
                    (Some(Expr::Literal(literal)), _) if literal.kind != Type::Null => {
                        literal.clone()
                    }
                    (Some(Expr::Member(_, member)), Type::String) if member == "Empty" => {
                        kind.zero()
                    }
                    _ => return None,
                };
                let first = first.constant.or(Some(first.text).filter(|it| !it.contains('(')))?;
                let is_simple = kind.is_number() || matches!(kind, Type::String | Type::Bool);
                is_simple.then(|| Kept { name: field.name.clone(), kind, first })
            })
    }

    /// `known` has an item for each argument: its value, if the function may count on that.
    pub(crate) fn function(
        &mut self,
        name: &str,
        known: &[Option<String>],
        functions: &mut Functions,
    ) -> Outcome<Rc<Function>> {
        let key = (name.to_owned(), known.to_vec());
        match self.done.get(&key) {
            Some(Some(function)) => return Ok(function.clone()),
            Some(None) => return unsupported(format!("{name}, which calls itself,")),
            None => self.done.insert(key.clone(), None),
        };
        let function = self.translate(name, known, functions).map(Rc::new);
        match &function {
            Ok(function) => self.done.insert(key, Some(function.clone())),
            Err(_) => self.done.remove(&key),
        };
        function
    }

    fn translate(
        &mut self,
        name: &str,
        known: &[Option<String>],
        functions: &mut Functions,
    ) -> Outcome<Function> {
        let Some(method) = self.method(name, known.len()).cloned() else {
            return unsupported(format!("{name} with {} arguments", known.len()));
        };
        let types =
            |it: &Method| Vec::from_iter(it.parameters.iter().map(|it| Type::named(&it.type_name)));
        let parameters = types(&method);
        let is_overload = |it: &Method| {
            it.name == name && it.parameters.len() == known.len() && types(it) != parameters
        };
        if method.parameters.iter().any(|it| it.is_output)
            || self.script.methods.iter().any(is_overload)
        {
            return unsupported(format!("{name}, which has outputs or overloads,"));
        }
        let body = method.body.clone().or_else(unsupported)?;
        let is_hidden = |name: &str| {
            declares(&body, name) || method.parameters.iter().any(|it| it.name == name)
        };
        let kept = Vec::from_iter(self.kept().filter(|it| !is_hidden(&it.name)));
        let (variables, names, ambients) = Default::default();
        let mut run = Run { library: self, functions, variables, names, ambients, statements: 0 };
        let (mut declared, mut fields) = (Vec::new(), Vec::new());
        for ((parameter, kind), known) in method.parameters.iter().zip(&parameters).zip(known) {
            declared.push(run.names.take(&[&identifier(&parameter.name)]));
            let value = match known.as_ref().filter(|_| *kind == Type::String) {
                Some(text) => Cel::string(text),
                None => given(&declared[declared.len() - 1], kind, false)?,
            };
            run.variables.insert(parameter.name.clone(), value);
        }
        for field in kept {
            if !run.variables.contains_key(&field.name) {
                let name = run.names.take(&[&identifier(&field.name)]);
                run.variables.insert(field.name.clone(), given(&name, &field.kind, true)?);
                fields.push((field, name));
            }
        }

        let (mut assigned, statements) = (BTreeSet::new(), Vec::from_iter(&body));
        let result = run.block(&statements, &Goal::Result(Type::named(&method.result)))?;
        assigned_in(&body, &mut assigned);
        let mut updates = Vec::new();
        for (field, _) in fields.iter().filter(|it| assigned.contains(&it.0.name)) {
            match run.block(&statements, &Goal::Variable(field.name.clone()))? {
                value if value.may_be_null => {
                    return unsupported(format!("a null in {}", field.name));
                }
                value => updates.push((field.clone(), value.text)),
            }
        }
        let ambients = run.ambients;
        fields.retain(|(_, name)| {
            updates.iter().map(|it| &it.1).chain([&result.text]).any(|it| mentions(it, name))
        });
        declared.extend(
            fields.iter().map(|it| it.1.clone()).chain(ambients.iter().map(|it| it.name().into())),
        );
        let name = result
            .constant
            .is_none()
            .then(|| functions.add(&method.name, declared.clone(), result.text.clone()));
        for (field, function) in &mut updates {
            *function = match &name {
                Some(name) if *function == result.text => name.clone(),
                _ => functions.add(
                    &format!("{}_{}", method.name, field.name),
                    declared.clone(),
                    function.clone(),
                ),
            };
        }
        Ok(Function {
            name,
            result,
            parameters,
            fields: fields.into_iter().map(|it| it.0).collect(),
            ambients,
            updates,
        })
    }
}
