//! `construct`, `set` and `log`.

use super::flow::Holds;
use super::{NAME, Steps, Verb};
use crate::compile::Compiler;
use crate::compile::fields::Fields;
use crate::compile::grammar::{Shape, optional, required};
use crate::compile::yaml::Entry;
use crate::{Action, Construct, EditKey, Name, Template};

pub(super) static CONSTRUCT: Verb = Verb {
    noun: "a `construct` step",
    keys: &[&[
        required("construct", Shape::Name, "the type of the new message"),
        required("as", Shape::Name, "the variable that gets the new message"),
        optional(
            "from",
            Shape::OneOrMore(&Shape::Expression),
            "a message to copy, or what `map` is applied to",
        ),
        optional("map", Shape::Name, "a map that makes the body"),
        optional("with", Shape::Named(&Shape::Scalar), "values for an XSLT map's parameters"),
        optional("body", Shape::Any, "the body; for XML, the content of the root"),
        optional("edit", Shape::Named(&Shape::Any), "values to set in the body, by path"),
        optional("properties", Shape::Named(&Shape::Scalar), "properties to set, by name"),
        NAME,
    ]],
    compile: construct,
};

pub(super) static SET: Verb = Verb {
    noun: "a `set` step",
    keys: &[&[
        required("set", Shape::Named(&Shape::Any), "values by variable, assigned in order"),
        NAME,
    ]],
    compile: set,
};

pub(super) static LOG: Verb = Verb {
    noun: "a `log` step",
    keys: &[&[required("log", Shape::Any, "what to write to the instance's history"), NAME]],
    compile: log,
};

fn construct(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    let compiler = &mut *steps.compiler;
    let type_name = fields.names("construct").next().map(|(written, span)| {
        let own = written.strip_prefix(&*compiler.name).and_then(|rest| rest.strip_prefix('.'));
        let name = own.unwrap_or(written);
        compiler.type_names.expect(name, span, &mut compiler.report);
        compiler.properties.note_constructed(&name.into());
        Name::from(name)
    });
    let map = compiler.map_name(fields);
    check_sources(compiler, fields, type_name.as_ref(), map.as_ref());
    compiler.check_with(map.as_ref(), fields);
    compiler.properties.incomplete |= fields.is_damaged("properties");

    let from = fields.items("from").iter().filter_map(|node| steps.expression(node)).collect();
    let body = fields.get("body").and_then(|node| steps.template(node));
    if let Some((type_name, body)) = type_name.as_ref().zip(body.as_ref()) {
        steps.compiler.check_columns(type_name, body, fields);
    }
    let with = steps.values(fields, "with");
    let edit = fields.entries("edit").filter_map(|entry| edit(steps, entry)).collect();
    steps.compiler.properties.given.extend(fields.entries("properties").map(|it| it.name.clone()));
    let properties = steps.values(fields, "properties");
    let Some(variable) = steps.target(fields, Holds::OwnMessage) else {
        steps.lose_track();
        return None;
    };
    Some(Action::Construct(Construct {
        type_name: type_name?,
        variable,
        from,
        body,
        map,
        with,
        edit,
        properties,
    }))
}

fn check_sources(
    compiler: &mut Compiler<'_>,
    fields: &Fields,
    type_name: Option<&Name>,
    map: Option<&Name>,
) {
    let made = map.and_then(|map| compiler.maps.get(map)).map(|map| &map.type_name);
    let (problem, help) = if !fields.strays.is_empty() {
        return;
    } else if fields.lacks("from") && fields.key("map").is_some() {
        ("a `map` needs `from`".into(), "name the message that it is applied to")
    } else if fields.lacks("body") && fields.lacks("from") {
        (
            "a `construct` step needs `body` or `from`".into(),
            "give the new message a `body`, or copy one with `from`",
        )
    } else if fields.key("body").and(fields.key("map")).is_some() {
        (
            "both `body` and `map` make the body".into(),
            "remove one; `edit` can change what a map has made",
        )
    } else if fields.lacks("map") && fields.items("from").len() > 1 {
        (
            "only a `map` can take several messages".into(),
            "name one, or write a `body` that reads them",
        )
    } else if let Some((made, wanted)) = made.zip(type_name).filter(|(made, wanted)| made != wanted)
    {
        (format!("the map makes a {made}, not a {wanted}"), "construct the map's type")
    } else {
        return;
    };
    compiler.report.error(&fields.span, problem).help(help);
}

fn edit(steps: &mut Steps<'_, '_>, entry: &Entry) -> Option<(EditKey, Template)> {
    steps.compiler.edit_key(entry).zip(steps.template(&entry.value))
}

impl Compiler<'_> {
    pub(in crate::compile) fn edit_key(&mut self, entry: &Entry) -> Option<EditKey> {
        let key = EditKey::parse(&entry.name, &self.namespaces, self.limits);
        let help = "a path looks like Order.Line[0].Price, Order.@id or /*/Line[1]/Price";
        key.map_err(|error| _ = self.report.error(&entry.key, error).help(help)).ok()
    }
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
