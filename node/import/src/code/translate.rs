//! Translates an expression.

use super::syntax::{Argument, Expr, Statement};
use super::{Cel, Host, Type, members, operators, statics, unsupported};
use crate::gap::Outcome;

pub(crate) fn translate(expression: &Expr, host: &mut dyn Host) -> Outcome<Cel> {
    if let Some(own) = host.own(expression) {
        return own;
    }
    match expression {
        Expr::Literal(literal) => Ok(literal.clone()),
        Expr::Name(name) => unsupported(format!("the name {name}")),
        Expr::Member(owner, name) => member(owner, name, &[], host),
        Expr::Call(callee, arguments) => match &**callee {
            Expr::Member(owner, name) => member(owner, name, arguments, host),
            other => unsupported(format!("{}()", other.dotted().unwrap_or_default())),
        },
        Expr::New(class, arguments) => statics::construct(class, &values(arguments, host)?),
        Expr::Index(list, index) => {
            members::index(&translate(list, host)?, &translate(index, host)?)
        }
        Expr::Array(items) => {
            let items = items.iter().map(|it| translate(it, host)).collect::<Outcome<Vec<_>>>()?;
            let kind = Type::Array(items.first().map_or(Type::String, |it| it.kind.clone()).into());
            Ok(Cel { pieces: Vec::new(), constant: characters(&items), ..Cel::list(&items, kind) })
        }
        Expr::Unary(operator, value) => operators::unary(operator, translate(value, host)?),
        Expr::Binary(operator, left, right) => {
            operators::binary(operator, translate(left, host)?, translate(right, host)?)
        }
        Expr::Conditional(condition, then, otherwise) => {
            let condition = translate(condition, host)?.assigned_to(&Type::Bool)?;
            let (then, otherwise) =
                operators::unified(translate(then, host)?, translate(otherwise, host)?)?;
            Ok(condition.choose(&then, &otherwise))
        }
        Expr::Cast(class, value) => translate(value, host)?.cast(&Type::named(class)),
        Expr::TypeOf(name) => unsupported(format!("typeof({name})")),
        Expr::AllProperties => unsupported("*"),
    }
}

/// Those of an array of `char`s that is written out.
fn characters(items: &[Cel]) -> Option<String> {
    items.iter().map(|it| it.constant.as_deref().filter(|_| it.kind == Type::Char)).collect()
}

/// An output has been assigned beforehand, by [`with_outputs_assigned`].
fn values(arguments: &[Argument], host: &mut dyn Host) -> Outcome<Vec<Cel>> {
    arguments.iter().filter(|it| !it.is_output).map(|it| translate(&it.value, host)).collect()
}

fn member(owner: &Expr, name: &str, arguments: &[Argument], host: &mut dyn Host) -> Outcome<Cel> {
    let class = owner.dotted().filter(|it| !host.has(it.split('.').next().unwrap_or(it)));
    let mut arguments = values(arguments, host)?;
    let is_invariant =
        arguments.iter().any(|it| it.kind == Type::Option && it.text.starts_with("invariant"));
    // The culture of the server is taken for en-US, which reads and writes much as these do.
    arguments.retain(|it| !(it.kind == Type::Option && statics::is_usual_culture(it)));
    let owner = match class {
        Some(class) if statics::is_class(&class) => {
            return statics::member(&class, name, &arguments, host);
        }
        Some(class) => {
            translate(owner, host).or_else(|_| unsupported(format!("{class}.{name}")))?
        }
        None => translate(owner, host)?,
    };
    if is_invariant && name == "ToString" {
        let format =
            arguments.first().map_or(Some("G"), |it| it.constant.as_deref()).unwrap_or_default();
        match (&owner.kind, format) {
            (Type::Date, "G") => arguments = vec![Cel::string("MM/dd/yyyy HH:mm:ss")],
            (Type::Date, "d") => arguments = vec![Cel::string("MM/dd/yyyy")],
            (Type::Date, "T") => arguments = vec![Cel::string("HH:mm:ss")],
            (Type::Date, "t") => arguments = vec![Cel::string("HH:mm")],
            (Type::Date, "D" | "f" | "F" | "g" | "U" | "y" | "Y") => {
                return unsupported(format!("the invariant format {format}"));
            }
            (kind, _) if kind.is_number() && format.starts_with(['C', 'c', 'P', 'p']) => {
                return unsupported(format!("the invariant format {format}"));
            }
            _ => {}
        }
    }
    members::member(&owner, name, &arguments)
}

/// The assignments that the `TryParse`s in an expression make to their outputs.
pub(crate) fn with_outputs_assigned(expression: &Expr) -> Vec<Statement> {
    match expression {
        Expr::Unary(_, inner) => with_outputs_assigned(inner),
        // The right side runs only if the left has not settled the result.
        Expr::Binary(operator @ ("&&" | "||"), left, right) => {
            let guarded = with_outputs_assigned(right).into_iter().filter_map(|it| {
                let Statement::Assign(target, value) = it else { return None };
                let (then, otherwise) = if *operator == "&&" {
                    (value, target.clone())
                } else {
                    (target.clone(), value)
                };
                Some(Statement::Assign(
                    target,
                    Expr::Conditional(left.clone(), then.into(), otherwise.into()),
                ))
            });
            with_outputs_assigned(left).into_iter().chain(guarded).collect()
        }
        Expr::Binary(_, left, right) => {
            [with_outputs_assigned(left), with_outputs_assigned(right)].concat()
        }
        Expr::Conditional(condition, ..) => with_outputs_assigned(condition),
        Expr::Call(callee, arguments) => {
            let (Expr::Member(class, name), Some((output, inputs))) =
                (&**callee, arguments.split_last())
            else {
                return Vec::new();
            };
            let Some(parse) = name.strip_prefix("Try").filter(|it| it.starts_with("Parse")) else {
                return Vec::new();
            };
            let parsed =
                Expr::Call(Expr::Member(class.clone(), parse.into()).into(), inputs.into());
            let zero = Expr::Literal(Type::named(&class.dotted().unwrap_or_default()).zero());
            let value = Expr::Conditional(expression.clone().into(), parsed.into(), zero.into());
            vec![Statement::Assign(output.value.clone(), value)]
        }
        _ => Vec::new(),
    }
}

/// `builder.Append(a).Append(b)` as an assignment to `builder`.
pub(crate) fn appended(expression: &Expr) -> Option<Statement> {
    let mut builder = expression;
    while let Expr::Call(callee, _) = builder
        && let Expr::Member(owner, method) = &**callee
        && method.starts_with("Append")
    {
        builder = owner;
    }
    matches!(builder, Expr::Name(_)).then(|| Statement::Assign(builder.clone(), expression.clone()))
}
