//! The shape of a JSON Schema. An array has the shape of its items.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::json::parse;
use crate::Bundle;
use crate::document::shape::{ANYTHING, Child, Content, DOCUMENT, Shape};

/// How many `$ref`s and `items` are followed in a row.
const HOPS_MAX: usize = 32;

impl Shape {
    pub(crate) fn of_json_schema(bundle: &Bundle) -> Option<Self> {
        let main = parse(&bundle.files[&bundle.main]).ok()?;
        let (mut shape, mut indexes) = (Self::new(), HashMap::new());
        let mut unread = vec![(DOCUMENT, "", &main)];
        while let Some((parent, name, schema)) = unread.pop() {
            let content = closed_properties(&main, schema).map_or(ANYTHING, |properties| {
                *indexes.entry(std::ptr::from_ref(properties)).or_insert_with(|| {
                    let index = shape.contents.len();
                    shape.contents.push(Content::default());
                    unread.extend(properties.iter().map(|(name, it)| (index, &**name, it)));
                    index
                })
            });
            let child = Child { namespace: None, content, is_required: false, rank: 0 };
            shape.contents[parent].children.insert(name.into(), child);
        }
        Some(shape)
    }
}

/// `None` unless it is of an object that may have no others.
fn closed_properties<'a>(
    main: &'a Json,
    mut schema: &'a Json,
) -> Option<&'a serde_json::Map<String, Json>> {
    for _ in 0..HOPS_MAX {
        schema = match (schema["$ref"].as_str(), schema.get("items")) {
            (Some(target), _) => main.pointer(target.strip_prefix('#')?)?,
            (_, Some(items)) if schema.get("prefixItems").is_none() => items,
            _ => {
                let is_closed = schema["additionalProperties"] == false
                    && schema.get("patternProperties").is_none();
                return schema["properties"].as_object().filter(|_| is_closed);
            }
        };
    }
    None
}
