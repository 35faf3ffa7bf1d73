//! A JSON Schema for editors, from the same tables that the compiler checks against.

use serde_json::{Map, Value, json};

use super::grammar::{Grammar, Key, Shape};
use super::ports::transport::Transports;
use super::steps::{TRIGGERS, VERBS, Verb};
use super::{APPLICATION, tests};

/// The schema of an application's files, or of its `*.test.yaml`.
pub fn json_schema(transports: Transports, of_tests: bool) -> String {
    let mut schema = mapping(if of_tests { &tests::SUITE } else { &APPLICATION }, transports);
    if !of_tests {
        let any_of = |verbs: &[&Verb]| {
            one_of(Vec::from_iter(verbs.iter().map(|verb| verb.grammar())).iter(), transports)
        };
        // An application may be spread over files, of which only one need name it.
        schema["required"] = json!([]);
        let backup = one_of(transports.iter().filter_map(|it| it.backup()), transports);
        schema["definitions"] =
            json!({ "step": any_of(VERBS), "branch": any_of(TRIGGERS), "backup": backup });
    }
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = if of_tests { "Fermata tests" } else { "A Fermata application" }.into();
    format!("{schema:#}\n")
}

fn one_of<'a>(grammars: impl Iterator<Item = &'a Grammar>, transports: Transports) -> Value {
    json!({ "anyOf": grammars.map(|it| mapping(it, transports)).collect::<Value>() })
}

fn mapping(grammar: &Grammar, transports: Transports) -> Value {
    let property = |key: &Key| {
        let mut schema = shape(&key.shape, transports);
        schema["description"] = key.doc.into();
        (key.name.to_owned(), schema)
    };
    let required: Vec<_> = grammar.keys().filter(|key| key.required).map(|key| key.name).collect();
    json!({
        "type": if required.is_empty() { json!(["object", "null"]) } else { json!("object") },
        "properties": grammar.keys().map(property).collect::<Map<_, _>>(),
        "required": required,
        "additionalProperties": false,
    })
}

fn shape(of: &Shape, transports: Transports) -> Value {
    let or_computed =
        |schema| json!({ "anyOf": [schema, { "type": "string", "pattern": "\\$\\{" }] });
    match of {
        Shape::Name | Shape::Text | Shape::Expression | Shape::Duration => {
            json!({ "type": ["string", "number", "boolean"] })
        }
        Shape::Count => or_computed(json!({ "type": "integer", "minimum": 0 })),
        Shape::Number => or_computed(json!({ "type": "number" })),
        Shape::Flag => or_computed(json!({ "type": "boolean" })),
        Shape::Choice(choices) => or_computed(json!({ "enum": choices })),
        Shape::Scalar => json!({ "type": ["string", "number", "boolean", "null"] }),
        Shape::Any => json!({}),
        Shape::OneOrMore(item) => {
            json!({ "anyOf": [shape(item, transports), { "type": "array", "items": shape(item, transports), "minItems": 1 }] })
        }
        Shape::List(item) => json!({ "type": ["array", "null"], "items": shape(item, transports) }),
        Shape::Named(item) => {
            json!({ "type": ["object", "null"], "additionalProperties": shape(item, transports) })
        }
        Shape::NamesOr(item) => {
            json!({ "type": ["object", "array"], "additionalProperties": { "anyOf": [{ "type": "null" }, shape(item, transports)] } })
        }
        Shape::Mapping(grammar) => mapping(grammar, transports),
        Shape::Abbreviable(it) => {
            json!({ "anyOf": [shape(&it.first().shape, transports), mapping(it, transports)] })
        }
        Shape::FlagOr(grammar) => {
            json!({ "anyOf": [shape(&Shape::Flag, transports), mapping(grammar, transports)] })
        }
        Shape::ChoiceOr(choices, it) => {
            json!({ "anyOf": [{ "enum": choices }, mapping(it, transports)] })
        }
        Shape::OneOf(grammars) => one_of(grammars.iter().copied(), transports),
        Shape::Port => one_of(transports.iter().map(|it| it.grammar()), transports),
        Shape::Backup => json!({ "$ref": "#/definitions/backup" }),
        Shape::Step => json!({ "$ref": "#/definitions/step" }),
        Shape::Branch => json!({ "$ref": "#/definitions/branch" }),
    }
}
