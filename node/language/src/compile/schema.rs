//! A JSON Schema for editors, from the same tables that the compiler checks against.

use serde_json::{Map, Value, json};

use super::grammar::{Grammar, Key, Shape};
use super::steps::{TRIGGERS, VERBS, Verb};
use super::{APPLICATION, tests};

/// The schema of an application's files, or of its `*.test.yaml`.
pub fn json_schema(of_tests: bool) -> String {
    let mut schema = mapping(if of_tests { &tests::SUITE } else { &APPLICATION });
    if !of_tests {
        let any_of = |verbs: &[&Verb]| one_of(verbs.iter().map(|verb| &verb.grammar));
        // An application may be spread over files, of which only one need name it.
        schema["required"] = json!([]);
        schema["definitions"] = json!({ "step": any_of(VERBS), "branch": any_of(TRIGGERS) });
    }
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = if of_tests { "Fermata tests" } else { "A Fermata application" }.into();
    format!("{schema:#}\n")
}

fn one_of<'a>(grammars: impl Iterator<Item = &'a Grammar>) -> Value {
    json!({ "anyOf": grammars.map(mapping).collect::<Value>() })
}

fn mapping(grammar: &Grammar) -> Value {
    let property = |key: &Key| {
        let mut schema = shape(&key.shape);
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

fn shape(of: &Shape) -> Value {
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
            json!({ "anyOf": [shape(item), { "type": "array", "items": shape(item), "minItems": 1 }] })
        }
        Shape::List(item) => json!({ "type": ["array", "null"], "items": shape(item) }),
        Shape::Named(item) => {
            json!({ "type": ["object", "null"], "additionalProperties": shape(item) })
        }
        Shape::Mapping(grammar) => mapping(grammar),
        Shape::Abbreviable(it) => json!({ "anyOf": [shape(&it.first().shape), mapping(it)] }),
        Shape::FlagOr(grammar) => json!({ "anyOf": [shape(&Shape::Flag), mapping(grammar)] }),
        Shape::OneOf(grammars) => one_of(grammars.iter().copied()),
        Shape::Step => json!({ "$ref": "#/definitions/step" }),
        Shape::Branch => json!({ "$ref": "#/definitions/branch" }),
    }
}
