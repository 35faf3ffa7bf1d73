//! Subscriptions.

use std::path::Path;
use std::rc::Rc;

use super::{Port, Ports};
use crate::bindings::inner_xml;
use crate::code::{Cel, Type};
use crate::draft::{Draft, XmlType};
use crate::gap::{Cause, Outcome, gap};
use crate::xml::{Element, is_yes};

#[derive(Clone, PartialEq)]
pub(crate) struct Clause {
    /// Its .NET name.
    pub(crate) property: String,
    /// One of CEL's, or `exists`.
    pub(crate) operator: &'static str,
    pub(crate) value: String,
}

/// It matches if all the clauses of any of its groups hold.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Filter(pub(crate) Vec<Vec<Clause>>);

const PORT_NAME: &str = "BTS.ReceivePortName";
const MESSAGE_TYPE: &str = "BTS.MessageType";

impl Filter {
    /// Of a send port, or of a group of them.
    pub(super) fn of_port(port: &Element) -> Self {
        let operators = ["==", "<", "<=", ">", ">=", "!=", "exists"];
        let clause = |it: &Rc<Element>| Clause {
            property: it.get("Property").into(),
            operator: it
                .get("Operator")
                .parse()
                .ok()
                .and_then(|it: usize| operators.get(it))
                .copied()
                .unwrap_or("?"),
            value: it.get("Value").into(),
        };
        let filter = inner_xml(port, "Filter").unwrap_or_default();
        Self(
            filter
                .all("Group")
                .map(|it| Vec::from_iter(it.children.iter().map(clause)))
                .filter(|it| !it.is_empty())
                .collect(),
        )
    }

    pub(crate) fn tests(&self, property: &str) -> bool {
        self.0.iter().flatten().any(|it| it.property == property)
    }

    /// The message types that it may take from a receive port. `None` is any.
    pub(super) fn takes_from(&self, port: &Port) -> Vec<Option<&str>> {
        let rules_out = |it: &Clause| {
            it.property.starts_with("ErrorReport.")
                || it.property == PORT_NAME
                    && it.operator == "=="
                    && !it.value.eq_ignore_ascii_case(port.original())
        };
        let groups = self.0.iter().filter(|it| !it.iter().any(rules_out));
        groups
            .map(|it| {
                it.iter()
                    .find(|it| it.property == MESSAGE_TYPE && it.operator == "==")
                    .map(|it| &*it.value)
            })
            .collect()
    }

    /// The groups that may match what an orchestration sends. That has only its type's properties
    /// promoted, and those in `promoted`. The clauses that its type settles are left out.
    pub(crate) fn for_sent(
        &self,
        xml: &XmlType,
        promoted: &[String],
        draft: &mut Draft,
        from: &Path,
    ) -> Self {
        let mut groups = self.0.clone();
        groups.retain_mut(|group| {
            let is_settled = |it: &Clause| {
                it.property == MESSAGE_TYPE && it.operator == "==" && it.value == xml.message_type()
            };
            group.retain(|it| !is_settled(it));
            let mut is_promoted = |name: &str| {
                promoted.iter().any(|it| it == name)
                    || draft
                        .property(name, from)
                        .is_ok_and(|own| xml.promoted.iter().any(|it| it.0 == own.name))
            };
            group.iter().all(|it| it.property != MESSAGE_TYPE && is_promoted(&it.property))
        });
        Self(groups)
    }

    /// Over the message `subject`. In a step, a property that is absent must not be read.
    pub(crate) fn condition(
        &self,
        subject: &str,
        ports: &Ports,
        draft: &mut Draft,
        from: &Path,
    ) -> Outcome<Cel> {
        let mut any = Cel::bool(false);
        for group in &self.0 {
            let mut all = Cel::bool(true);
            let mentions = |name| group.iter().any(|it| it.property.starts_with(name));
            if mentions("ErrorReport.") && !mentions("ErrorReport.ErrorType") {
                all = Cel::atom(format!("{subject}.type"), Type::String)
                    .compare("==", &Cel::string("FailedMessage"));
            }
            for clause in group {
                all = all.and(&clause.condition(subject, ports, draft, from)?);
            }
            any = any.or(&all);
        }
        Ok(any)
    }
}

impl Clause {
    fn condition(
        &self,
        subject: &str,
        ports: &Ports,
        draft: &mut Draft,
        from: &Path,
    ) -> Outcome<Cel> {
        let Self { property: name, operator, value } = self;
        let names_of = |is_sending| {
            ports
                .find(value, is_sending)
                .map_or_else(|| vec![value.clone()], |it| ports.all[it].names.clone())
        };
        let types = Vec::from_iter(
            draft.xml_types().filter(|it| it.message_type() == *value).map(|it| it.name.clone()),
        );
        let path = |path: &str| Cel::atom(format!("{subject}.{path}"), Type::String);
        match (&**name, *operator) {
            (MESSAGE_TYPE | "ErrorReport.MessageType", "==" | "!=") if types.is_empty() => {
                return gap(Cause::Missing, format!("no schema has the message type {value}"));
            }
            (MESSAGE_TYPE, "==" | "!=") => return Ok(one_of(&path("type"), operator, &types)),
            ("ErrorReport.MessageType", "==" | "!=") => {
                return Ok(one_of(&path("properties.FailedType"), operator, &types));
            }
            (
                "ErrorReport.FailureCode"
                | "ErrorReport.Description"
                | "ErrorReport.InboundTransportLocation"
                | "ErrorReport.OutboundTransportLocation",
                operator,
            ) if operator != "exists" => {
                return gap(Cause::Property, format!("{name} has other values here"));
            }
            (_, "?") => {
                return gap(
                    Cause::Unreadable,
                    format!("the filter on {name} has no known operator"),
                );
            }
            _ => {}
        }
        let property = draft.property(name, from)?;
        let read = property.of(subject);
        let exists = Cel::call("has", &[&read], Type::Bool);
        let test = match (&**name, *operator, &property.kind) {
            (_, "exists", _) => return Ok(exists),
            (PORT_NAME | "ErrorReport.ReceivePortName", "==" | "!=", _) => {
                one_of(&read, operator, &names_of(false))
            }
            ("ErrorReport.SendPortName", "==" | "!=", _) => {
                one_of(&read, operator, &names_of(true))
            }
            (.., Type::Bool) => read.compare(operator, &Cel::bool(is_yes(value))),
            (.., kind) if kind.is_number() => match serde_json::from_str::<serde_json::Number>(
                value.trim().trim_end_matches(['m', 'M', 'L']),
            ) {
                Ok(number) => read.compare(operator, &Cel::atom(number.to_string(), Type::Decimal)),
                Err(_) => {
                    return gap(
                        Cause::Property,
                        format!("{name} is compared with {value}, which is no number"),
                    );
                }
            },
            (.., Type::Date) => read.compare(
                operator,
                &Cel::call(
                    "dotnet.parse",
                    &[&Cel::string(value), &Cel::string("DateTime")],
                    Type::Date,
                ),
            ),
            _ => read.compare(operator, &Cel::string(value)),
        };
        Ok(if subject == "message" { test } else { exists.and(&test) })
    }
}

impl Ports {
    /// The name that a receive port had in BizTalk, from the one that it has here.
    pub(crate) fn original_name(&self, name: &Cel) -> Cel {
        let receiving = self.all.iter().filter(|it| !it.is_sending);
        let pairs =
            receiving.flat_map(|port| port.names.iter().map(move |it| (it, port.original())));
        let renamed = pairs
            .filter(|it| it.0 != it.1)
            .map(|it| format!("{}: {}", Cel::string(it.0), Cel::string(it.1)));
        match Vec::from_iter(renamed).join(", ") {
            none if none.is_empty() => name.clone(),
            entries => Cel::atom(format!("{{{entries}}}[?{name}].orValue({name})"), Type::String),
        }
    }
}

/// Whether a value is, or is not, one of some names.
pub(crate) fn one_of(value: &Cel, operator: &str, names: &[String]) -> Cel {
    match &Vec::from_iter(names.iter().map(|it| Cel::string(it)))[..] {
        [only] => value.compare(operator, only),
        names if operator == "==" => value.compare("in", &Cel::list(names, Type::Null)),
        names => value.compare("in", &Cel::list(names, Type::Null)).negated(),
    }
}
