//! `construct`.

use super::flow::Holds;
use super::{NAME, Steps, Verb};
use crate::compile::Compiler;
use crate::compile::expressions::Place;
use crate::compile::fields::Fields;
use crate::compile::grammar::{NAMES, Shape, optional, required};
use crate::compile::paths::Origin;
use crate::compile::yaml::Entry;
use crate::{
    Action, Awaits, Construct, EditKey, Expression, MapRule, Name, SendStep, Split, Template,
};

pub(super) static CONSTRUCT: Verb = Verb {
    noun: "a `construct` step",
    keys: &[&[
        required("construct", NAMES, "the type of the new message, or of each that `map` makes"),
        required("as", NAMES, "the variable that gets the new message, or one for each"),
        optional(
            "from",
            Shape::OneOrMore(&Shape::Expression),
            "a message to copy, messages to assemble, or what `map` or `split` is applied to",
        ),
        optional("map", Shape::Name, "a map that makes the body"),
        optional("with", Shape::Named(&Shape::Scalar), "values for that map's parameters"),
        optional("body", Shape::Any, "the body; for XML, the content of the root"),
        optional(
            "split",
            Shape::Expression,
            "items in the `body` of `from`, for a list of a message each",
        ),
        optional("allow_empty", Shape::Flag, "true if `split` may select nothing in any batch"),
        optional("edit", Shape::Named(&Shape::Any), "values to set in the body, by path"),
        optional("properties", Shape::Named(&Shape::Scalar), "properties to set, by name"),
        NAME,
    ]],
    compile: construct,
};

fn construct(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    let compiler = &mut *steps.compiler;
    let types = Vec::from_iter(fields.names("construct").map(|(written, span)| {
        let own = written.strip_prefix(&*compiler.name).and_then(|rest| rest.strip_prefix('.'));
        let name = own.unwrap_or(written);
        compiler.type_names.expect(name, span, &mut compiler.report);
        compiler.properties.note_constructed(&name.into());
        Name::from(name)
    }));
    let map = compiler.map_name(fields);
    check_sources(compiler, fields, &types, map.as_ref());
    compiler.check_with(map.as_ref(), fields);
    compiler.properties.incomplete |= fields.is_damaged("properties");

    let from =
        Vec::from_iter(fields.items("from").iter().filter_map(|node| steps.expression(node)));
    let body = fields.get("body").and_then(|node| steps.template(node));
    if let Some((type_name, body)) = types.first().zip(body.as_ref()) {
        steps.compiler.check_columns(type_name, body, fields);
    }
    let split = types.first().and_then(|item_type| split(steps, fields, item_type, from.first()));
    let with = steps.values(fields, "with");
    let edit =
        fields.entries("edit").filter_map(|entry| edit(steps, entry, types.first())).collect();
    steps.compiler.properties.given.extend(fields.entries("properties").map(|it| it.name.clone()));
    let properties = steps.values(fields, "properties");

    let variables = Vec::from_iter(fields.names("as"));
    if variables.len() != types.len() || types.is_empty() {
        steps.lose_track();
        return None;
    }
    for ((variable, span), type_name) in variables.iter().zip(&types) {
        match fields.key("split") {
            Some(_) => steps.assign(variable, span, Holds::Anything, None),
            None => steps.assign(
                variable,
                span,
                Holds::OwnMessage,
                Some(Origin::message([type_name.clone()])),
            ),
        }
    }
    let worker = match map.as_ref().and_then(|it| steps.compiler.maps.get(it)).map(|it| &it.rule) {
        Some(MapRule::Worker { port, .. }) => Some(SendStep {
            message: from.first()?.clone(),
            port: Some(Template::Constant(port.clone().into())),
            initialize: Vec::new(),
            awaits: Awaits::Response(Some(variables[0].0.clone())),
        }),
        _ => None,
    };
    let outputs = types.into_iter().zip(variables.into_iter().map(|it| it.0.clone())).collect();
    Some(Action::Construct(Construct {
        outputs,
        from,
        body,
        map,
        with,
        worker,
        split: split.map(Into::into),
        edit,
        properties,
    }))
}

fn split(
    steps: &mut Steps<'_, '_>,
    fields: &Fields,
    item_type: &Name,
    from: Option<&Expression>,
) -> Option<Split> {
    let start = steps.compiler.paths.len();
    let items = steps.compiler.over_body(fields.get("split")?, Place::Split)?;
    let batch =
        from.and_then(|it| steps.flow.origin(it.source())).filter(|it| it.fields.is_empty());
    steps.compiler.attribute_paths(start, "body", &batch.map(|it| it.types).unwrap_or_default());
    let allows_empty = steps.compiler.flag(fields, "allow_empty");
    let (item_types, item_maps) = (vec![item_type.clone()], Vec::new());
    Some(Split { items, item_types, item_maps, is_recoverable: false, allows_empty })
}

fn check_sources(compiler: &mut Compiler<'_>, fields: &Fields, types: &[Name], map: Option<&Name>) {
    let made =
        map.and_then(|map| compiler.maps.get(map)).map(|map| Vec::from_iter(map.types().cloned()));
    let beside_split = ["body", "map", "edit"]
        .into_iter()
        .find(|it| fields.key(it).is_some() && fields.key("split").is_some());
    let (problem, help) = if !fields.strays.is_empty() {
        return;
    } else if let Some(key) =
        ["map", "split"].into_iter().find(|it| fields.lacks("from") && fields.key(it).is_some())
    {
        (format!("a `{key}` needs `from`"), "name the message that it is applied to")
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
    } else if let Some(key) = beside_split {
        (
            format!("`split` does not go with `{key}`"),
            "split first, and then go through the items with `for_each`",
        )
    } else if fields.key("split").is_some() && fields.items("from").len() > 1 {
        ("`split` takes one message".into(), "name the batch under `from`")
    } else if fields.key("allow_empty").is_some() && fields.lacks("split") {
        ("`allow_empty` needs `split`".into(), "remove it")
    } else if let Some(made) = made.filter(|made| made != types && !types.is_empty()) {
        (
            format!("the map makes a {}, not a {}", made.join(" and a "), types.join(" and a ")),
            "construct the map's type",
        )
    } else if types.len() > 1 && fields.lacks("map") {
        ("only a `map` makes several messages".into(), "write a step for each")
    } else if types.len() > 1 && fields.key("edit").is_some() {
        ("`edit` changes one message".into(), "edit each in a step of its own")
    } else if fields.get("as").and(fields.get("construct")).is_some()
        && fields.items("as").len() != fields.items("construct").len()
    {
        ("`as` needs a variable for each type".into(), "list them in the same order")
    } else {
        return;
    };
    compiler.report.error(&fields.span, problem).help(help);
}

fn edit(
    steps: &mut Steps<'_, '_>,
    entry: &Entry,
    type_name: Option<&Name>,
) -> Option<(EditKey, Template)> {
    let key = steps.compiler.edit_key(entry);
    if let Some((type_name, key)) = type_name.zip(key.as_ref()) {
        steps.compiler.check_edit_key(type_name, key, &entry.key);
    }
    key.zip(steps.template(&entry.value))
}

impl Compiler<'_> {
    pub(in crate::compile) fn edit_key(&mut self, entry: &Entry) -> Option<EditKey> {
        let key = EditKey::parse(&entry.name, &self.definitions.namespaces, self.limits);
        let help = "a path looks like Order.Line[0].Price, Order.@id or /*/Line[1]/Price";
        key.map_err(|error| _ = self.report.error(&entry.key, error).help(help)).ok()
    }
}
