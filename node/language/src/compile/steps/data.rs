//! `construct`, `set` and `log`.

use super::flow::Holds;
use super::{NAME, Steps, Verb};
use crate::compile::fields::Fields;
use crate::compile::grammar::{Grammar, Shape, optional, required};
use crate::compile::yaml::Entry;
use crate::{Action, Construct, EditPath, Template};

pub(super) static CONSTRUCT: Verb = Verb {
    grammar: Grammar {
        noun: "a `construct` step",
        keys: &[&[
            required("construct", Shape::Name, "the type of the new message"),
            required("as", Shape::Name, "the variable that gets the new message"),
            optional("from", Shape::Expression, "a message whose body and properties are copied"),
            optional("body", Shape::Any, "the body; for XML, the content of the root"),
            optional("edit", Shape::Named(&Shape::Any), "values to set in the body, by path"),
            optional("properties", Shape::Named(&Shape::Scalar), "properties to set, by name"),
            NAME,
        ]],
    },
    compile: construct,
};

pub(super) static SET: Verb = Verb {
    grammar: Grammar {
        noun: "a `set` step",
        keys: &[&[
            required("set", Shape::Named(&Shape::Any), "values by variable, assigned in order"),
            NAME,
        ]],
    },
    compile: set,
};

pub(super) static LOG: Verb = Verb {
    grammar: Grammar {
        noun: "a `log` step",
        keys: &[&[required("log", Shape::Any, "what to write to the instance's history"), NAME]],
    },
    compile: log,
};

fn construct(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    let compiler = &mut *steps.compiler;
    let type_name = fields.names("construct").next().map(|(written, span)| {
        let own = written.strip_prefix(&*compiler.name).and_then(|rest| rest.strip_prefix('.'));
        let name = own.unwrap_or(written);
        compiler.type_names.expect(name, span, &mut compiler.report);
        name.into()
    });
    if fields.lacks("body") && fields.lacks("from") && fields.strays.is_empty() {
        compiler
            .report
            .error(&fields.span, "a `construct` step needs `body` or `from`")
            .help("give the new message a `body`, or copy one with `from`");
    }
    compiler.properties.incomplete |= fields.is_damaged("properties");

    let from = fields.get("from").and_then(|node| steps.expression(node));
    let body = fields.get("body").and_then(|node| steps.template(node));
    let edit = fields.entries("edit").filter_map(|entry| edit(steps, entry)).collect();
    let properties = fields.entries("properties").filter_map(|entry| {
        steps.compiler.properties.note_given(&entry.name);
        Some((entry.name.clone(), steps.template(&entry.value)?))
    });
    let properties = properties.collect();
    let Some(variable) = steps.target(fields, Holds::OwnMessage) else {
        steps.lose_track();
        return None;
    };
    Some(Action::Construct(Construct {
        type_name: type_name?,
        variable,
        from,
        body,
        edit,
        properties,
    }))
}

fn edit(steps: &mut Steps<'_, '_>, entry: &Entry) -> Option<(EditPath, Template)> {
    let path = EditPath::parse(&entry.name).inspect_err(|error| {
        steps
            .compiler
            .report
            .error(&entry.key, error)
            .help("a path looks like Order.Line[0].Price or Order.@id");
    });
    path.ok().zip(steps.template(&entry.value))
}

fn set(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    if fields.is_damaged("set") {
        steps.lose_track();
    }
    Some(Action::Set(steps.assignments(fields.entries("set"))))
}

fn log(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    steps.template(fields.get("log")?).map(Action::Log)
}
