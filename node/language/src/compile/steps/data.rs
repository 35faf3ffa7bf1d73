//! `set` and `log`.

use super::flow::Holds;
use super::{NAME, Steps, Verb};
use crate::compile::fields::Fields;
use crate::compile::grammar::{Shape, required};
use crate::compile::yaml::{Entry, Kind, Node};
use crate::{Action, Assigned, Assignment, Name, Template};

pub(super) static SET: Verb = Verb {
    noun: "a `set` step",
    keys: &[&[
        required(
            "set",
            Shape::Named(&Shape::Any),
            "values by variable, or by `message.properties.Name`, assigned in order",
        ),
        NAME,
    ]],
    compile: set,
};

pub(super) static LOG: Verb = Verb {
    noun: "a `log` step",
    keys: &[&[required("log", Shape::Any, "what to write to the instance's history"), NAME]],
    compile: log,
};

fn set(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    if fields.is_damaged("set") {
        steps.lose_track();
    }
    Some(Action::Set(fields.entries("set").filter_map(|entry| assignment(steps, entry)).collect()))
}

fn assignment(steps: &mut Steps<'_, '_>, entry: &Entry) -> Option<Assignment> {
    let Some((variable, rest)) = entry.name.split_once('.') else {
        let (variable, value) = steps.assignments([entry].into_iter()).pop()?;
        return Some(Assignment { variable, part: Assigned::Variable, value });
    };
    let (variable, value) = (Name::from(variable), steps.template(&entry.value));
    let properties = &mut steps.compiler.properties;
    let part = match (rest, rest.strip_prefix("properties.")) {
        ("properties", _) => {
            match &value {
                Some(Template::Map(entries)) => {
                    properties.given.extend(entries.iter().map(|it| it.0.clone()))
                }
                Some(Template::Expression(it)) if it.source().ends_with(".properties") => {}
                _ => properties.incomplete = true,
            }
            Assigned::Properties
        }
        (_, Some(name)) if !name.is_empty() => {
            properties.given.insert(name.into());
            Assigned::Property(name.into())
        }
        _ => {
            let help = match rest.split('.').next() {
                Some("body") => {
                    "to change a body, `construct` a message with `from` and `edit`".into()
                }
                _ => format!(
                    "set a whole variable, or a message's property as in `{variable}.properties.Name`"
                ),
            };
            steps
                .compiler
                .report
                .error(&entry.key, format!("\"{}\" cannot be set", entry.name))
                .help(help);
            steps.flow.assign(&variable, Holds::Anything, None);
            return None;
        }
    };
    let kind = Kind::Scalar { text: variable.clone(), value: variable.clone().into() };
    steps.expression(&Node { span: entry.key.clone(), kind })?;
    Some(Assignment { variable, part, value: value? })
}

fn log(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    steps.template(fields.get("log")?).map(Action::Log)
}
