//! An application's `receive: http` ports, as an OpenAPI 3.1 document.

use fermata_language::{Application, Bundle, Format, MessageType, ReceivePort};
use reqwest::StatusCode;
use serde_json::{Map, Value, json};

use super::verify::Verify;
use super::{HttpPort, PREFIX, ports};

pub fn openapi(application: &Application) -> Value {
    let mut document = json!({
        "openapi": "3.1.0",
        "info": { "title": &*application.name, "version": "1" },
        "paths": {},
        "components": { "schemas": {}, "securitySchemes": {} },
    });
    for (port, http) in ports(application) {
        let operation = operation(application, port, http, &mut document["components"]);
        let path = format!("{PREFIX}{}{}", application.name, http.path);
        document["paths"][path][http.method.to_lowercase()] = operation;
    }
    document
}

fn operation(
    application: &Application,
    port: &ReceivePort,
    http: &HttpPort,
    components: &mut Value,
) -> Value {
    let parameter = |name: &str| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } });
    let mut operation = json!({
        "operationId": &*port.name,
        "parameters": http.path.names().map(|it| parameter(it)).collect::<Value>(),
        "security": [],
        "responses": {},
    });
    if let Some((name, scheme)) = security(port, http) {
        operation["security"] = json!([{ &name: [] }]);
        components["securitySchemes"][name] = scheme;
    }
    let mut content = |types: Vec<&MessageType>| match &http.soap {
        Some(soap) => {
            json!({ soap.version.media_type(): { "schema": { "description": "A SOAP envelope. See ?wsdl." } } })
        }
        None => content(types, &mut components["schemas"]),
    };
    if !matches!(http.method, "GET" | "DELETE") {
        let types = port.types.iter().map(|name| &application.types[name]);
        operation["requestBody"] = json!({ "content": content(types.collect()) });
    }
    let responses = &mut operation["responses"];
    let replies = Vec::from_iter(port.types.iter().flat_map(|it| application.replies_to(port, it)));
    if !port.is_two_way {
        responses["202"] = json!({ "description": "The message is durable" });
    } else if replies.is_empty() {
        responses["200"] = json!({ "description": "The reply" });
    }
    for (status, _) in replies.iter().filter(|_| port.is_two_way) {
        let types = replies.iter().filter(|it| it.0 == *status).map(|it| it.1).collect();
        let reason = StatusCode::from_u16(*status).ok().and_then(|it| it.canonical_reason());
        responses[status.to_string()] =
            json!({ "description": reason.unwrap_or("The reply"), "content": content(types) });
    }
    responses["default"] = match &http.soap {
        Some(_) => json!({ "description": "A SOAP fault" }),
        None => json!({
            "description": "A refusal, as RFC 9457 has it",
            "content": { "application/problem+json": { "schema": { "type": "object" } } },
        }),
    };
    operation
}

/// A scheme's name, and its definition.
fn security(port: &ReceivePort, http: &HttpPort) -> Option<(String, Value)> {
    let Some(verify) = &http.verify else {
        return Some(("token".into(), json!({ "type": "http", "scheme": "bearer" })));
    };
    let key = |place: &str| json!({ "type": "apiKey", "in": place, "name": verify.place() });
    let scheme = match verify {
        Verify::Basic(_) => json!({ "type": "http", "scheme": "basic" }),
        Verify::ApiKey { is_in_query, .. } => key(if *is_in_query { "query" } else { "header" }),
        Verify::Hmac(_) => {
            let mut scheme = key("header");
            scheme["description"] = "An HMAC of the request's body".into();
            scheme
        }
        Verify::UsernameToken(..) => return None,
    };
    Some((component_name(&format!("{}-verify", port.name)), scheme))
}

/// By media type, with the types' definitions added to `schemas`.
fn content(types: Vec<&MessageType>, schemas: &mut Value) -> Value {
    let mut by_media = Map::new();
    for message_type in types {
        let name = component_name(&message_type.name);
        schemas[&name] = schema(message_type, schemas);
        let media_type = message_type.format.content_type(b"");
        let media_type = media_type.split(';').next().unwrap_or_default();
        let reference = json!({ "$ref": format!("#/components/schemas/{name}") });
        let known = &mut by_media.entry(media_type).or_insert(json!({}))["schema"];
        *known = match known.take() {
            other if other.is_null() || other == reference => reference,
            other => json!({ "anyOf": [other, reference] }),
        };
    }
    by_media.into()
}

/// Each file of a JSON Schema becomes a component of its own.
fn schema(message_type: &MessageType, schemas: &mut Value) -> Value {
    let bundle = message_type.schema.as_ref().map(|it| it.files());
    match (&message_type.format, bundle) {
        (Format::Json, Some(bundle)) => {
            for (path, file) in &bundle.files {
                let mut schema = serde_json::from_slice(file).unwrap_or(json!({}));
                if let Value::Object(keywords) = &mut schema {
                    keywords.retain(|key, _| key != "$id" && key != "$schema");
                }
                point_at_components(&mut schema, path);
                schemas[component_name(path)] = schema;
            }
            json!({ "$ref": format!("#/components/schemas/{}", component_name(&bundle.main)) })
        }
        (Format::Json, None) => json!({}),
        (Format::Xml, _) => {
            let mut xml =
                json!({ "name": &**message_type.root.as_ref().unwrap_or(&message_type.name) });
            if let Some(namespace) = &message_type.namespace {
                xml["namespace"] = (**namespace).into();
            }
            json!({ "type": "object", "xml": xml })
        }
        _ => json!({ "type": "string" }),
    }
}

fn point_at_components(schema: &mut Value, path: &str) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|it| point_at_components(it, path)),
        Value::Object(keywords) => {
            keywords.values_mut().for_each(|it| point_at_components(it, path));
            if let Some(Value::String(reference)) = keywords.get_mut("$ref")
                && let Some(file) = Bundle::resolve(path, reference)
            {
                let pointer = reference.split_once('#').map_or("", |it| it.1);
                *reference = format!("#/components/schemas/{}{pointer}", component_name(&file));
            }
        }
        _ => {}
    }
}

fn component_name(name: &str) -> String {
    name.replace(|it: char| !it.is_ascii_alphanumeric() && !".-_".contains(it), "_")
}
