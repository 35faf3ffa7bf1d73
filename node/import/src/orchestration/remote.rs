//! A call of the solution's own code is a request to the worker.
//!
//! An object is held as the text that the worker has serialized it to, and goes with each call.

use std::rc::Rc;

use super::translator::Translator;
use crate::code::{self, Argument, Cel, Class, Expr, Host, Method, Type};
use crate::draft::WORKER_PORT;
use crate::gap::{Cause, Outcome, gap};
use crate::names::last_part;
use crate::yaml::{Mapping, Yaml};

/// The worker takes empty text for an object that its default constructor has yet to make.
pub(super) fn new_object(kind: Type) -> Cel {
    Cel::atom("''", kind)
}

fn sent(value: Cel) -> Cel {
    match value.kind {
        Type::Document | Type::Node => Cel::call("xml.encode", &[&value], Type::String),
        Type::Dynamic => value.read_as(&Type::String),
        Type::Exception => value.then(".message", Type::String),
        _ => value,
    }
}

/// `None` for a type that cannot travel.
fn received(value: &Cel, kind: Type) -> Option<Cel> {
    Some(match kind {
        Type::Document | Type::Node => Cel::call("xml", &[value], kind),
        Type::Int | Type::Decimal | Type::Double | Type::Date => value.read_as(&kind),
        Type::Span => Cel::call("duration", &[value], kind),
        Type::String => value.clone().typed(kind).nullable(),
        Type::Nodes | Type::Regex | Type::Exception | Type::Array(_) => return None,
        _ => value.clone().typed(kind),
    })
}

fn dotnet_name(kind: &Type) -> String {
    match kind {
        Type::Int => "Int32".into(),
        Type::Bool => "Boolean".into(),
        Type::Dynamic => "String".into(),
        other => last_part(&other.to_string()).into(),
    }
}

fn is_framework(class: &str) -> bool {
    ["System.", "Microsoft.XLANGs.", "Microsoft.BizTalk."].iter().any(|it| class.starts_with(it))
}

impl Translator<'_, '_, '_> {
    /// `None` if the expression uses no code but the framework's. With `assigned`, it is a property
    /// that is set.
    pub(super) fn remote(
        &mut self,
        expression: &Expr,
        assigned: Option<&Expr>,
    ) -> Option<Outcome<Cel>> {
        let assigned =
            Vec::from_iter(assigned.map(|it| Argument { value: it.clone(), is_output: false }));
        let (owner, member, arguments) = match expression {
            Expr::Call(callee, arguments) if let Expr::Member(owner, member) = &**callee => {
                (Some(&**owner), &**member, arguments)
            }
            Expr::Member(owner, member) => (Some(&**owner), &**member, &assigned),
            Expr::New(class, arguments) => (None, &**class, arguments),
            _ => return None,
        };
        let variable = owner.and_then(|it| self.symbols.variable(it)).cloned();
        let class = match (owner, &variable) {
            (None, _) => member.to_owned(),
            (_, Some(variable)) => variable.class.clone(),
            (Some(owner), None) => {
                owner.dotted().filter(|it| !self.has(it.split('.').next().unwrap_or(it)))?
            }
        };
        if is_framework(&class) || !matches!(Type::named(&class), Type::Other(_)) {
            return None;
        }
        let Some(found) = self.draft.classes().find(&class, &self.service.path) else {
            let is_call = !matches!(expression, Expr::Member(..)) || variable.is_some();
            return is_call.then(|| {
                gap(Cause::Assembly, format!("the source of {class} is not in the solution"))
            });
        };
        let is_object = variable.is_some() || owner.is_none();
        Some(match owner {
            _ if is_object && found.hides_state() => gap(
                Cause::Assembly,
                format!(
                    "{class} must be marked [Serializable], since its objects travel with each call"
                ),
            ),
            None if arguments.is_empty() => Ok(new_object(Type::Other(class))),
            None => self.ask(&found, "new", None, arguments),
            Some(_) => self.ask(&found, member, variable.map(|it| it.name), arguments),
        })
    }

    /// The type of a member's value, and whether the worker needs the types of the arguments to call it.
    fn signature(&self, class: &Class, member: &str, values: &[Cel]) -> Outcome<(Type, bool)> {
        let methods = class.members.methods.iter();
        let methods = Vec::from_iter(
            methods.filter(|it| it.name == member && it.parameters.len() == values.len()),
        );
        let kinds = |it: &Method| {
            Vec::from_iter(it.parameters.iter().map(|it| self.kind_of(&it.type_name, class)))
        };
        let misfits =
            |it: &&&Method| kinds(it).iter().zip(values).filter(|it| *it.0 != it.1.kind).count();
        let field = class.members.fields.iter().find(|it| it.name == member);
        match (methods.iter().min_by_key(misfits), field) {
            _ if member == "new" => Ok((Type::Other(class.name.clone()), true)),
            (Some(method), _) => {
                let is_open = method
                    .parameters
                    .iter()
                    .any(|it| it.type_name.to_lowercase().ends_with("object"));
                Ok((self.kind_of(&method.result, class), is_open || methods.len() > 1))
            }
            (None, Some(field)) => Ok((self.kind_of(&field.type_name, class), false)),
            _ => gap(Cause::Assembly, format!("{} has no member {member} of its own", class.name)),
        }
    }

    /// A class of the solution's gets its whole name, as a variable has it.
    fn kind_of(&self, name: &str, from: &Class) -> Type {
        match Type::named(name) {
            Type::Other(name) if name == "XmlNode" || name == "XmlElement" => Type::Node,
            Type::Other(name) => Type::Other(
                self.draft.classes().find(&name, &from.path).map_or(name, |it| it.name.clone()),
            ),
            kind => kind,
        }
    }

    fn ask(
        &mut self,
        class: &Rc<Class>,
        member: &str,
        target: Option<String>,
        arguments: &[Argument],
    ) -> Outcome<Cel> {
        let values = arguments
            .iter()
            .map(|it| code::translate(&it.value, self))
            .collect::<Outcome<Vec<_>>>()?;
        let (result, needs_types) = self.signature(class, member, &values)?;
        let answer = self.symbols.shared(&format!(
            "{}_{member}_{}",
            last_part(&class.name),
            self.steps.len() + 1
        ));
        let part = |path: &str| Cel::atom(format!("{answer}.body.{path}"), Type::Dynamic);
        let Some(value) = received(&part("result"), result.clone()) else {
            return gap(
                Cause::Assembly,
                format!("{member} gives a {result}, which cannot come back from the worker"),
            );
        };
        self.draft.compile_in_worker(class)?;
        self.findings().needs_worker(&format!("The worker runs {}.", class.name));
        let json = self.draft.plain_type("DotnetCall", Mapping::of("format", "json"));
        self.draft.worker.reply = Some(json.clone());
        let caught = self.caught_classes();
        let call = Mapping::of("class", &class.name)
            .with("member", member)
            .with_any("target", target.as_ref().map(|it| format!("${{{it}}}")))
            .with_any("arguments", Yaml::list(values.iter().map(|it| sent(it.clone()).yaml())))
            .with_any(
                "types",
                Yaml::list(values.iter().filter(|_| needs_types).map(|it| dotnet_name(&it.kind))),
            )
            .with_any("caught", Yaml::list(&caught));
        let request = self.symbols.shared("call");
        self.push(Mapping::of("construct", json).with("as", &request).with("body", call));
        self.wait(Mapping::of("request", request).with("port", WORKER_PORT).with("as", &answer));
        if !caught.is_empty() {
            let thrown = part("exception");
            let throw = Mapping::of("throw", thrown.yaml());
            self.branch(&Cel::call("has", &[&thrown], Type::Bool), vec![throw.into()], Vec::new());
        }
        // A class with no fields has no state to keep.
        if let Some(target) = target.filter(|_| !class.members.fields.is_empty()) {
            self.set(&target, part("target").yaml());
        }
        for (index, (argument, value)) in arguments.iter().zip(values).enumerate() {
            let may_change =
                argument.is_output || matches!(value.kind, Type::Document | Type::Other(_));
            let variable = self.symbols.variable(&argument.value).filter(|_| may_change).cloned();
            if let Some((variable, changed)) =
                variable.zip(received(&part(&format!("arguments[{index}]")), value.kind))
            {
                self.set(&variable.name, self.held_by(&variable, changed)?.yaml());
            }
        }
        Ok(value)
    }
}
