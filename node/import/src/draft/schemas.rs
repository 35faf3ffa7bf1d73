//! Copies schemas into the application, with references that hold there.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use fermata_language::envelope;

use super::Draft;
use crate::artifact::Kind;
use crate::gap::Outcome;
use crate::names::{Names, dotted};
use crate::schema::Schema;
use crate::solution::{self, stem};
use crate::xml;

/// A larger schema is copied as UTF-8, which takes half of the application's room.
const UNCHANGED_BYTES_MAX: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Schemas {
    /// The name of each one's copy, and its artifact.
    copies: HashMap<PathBuf, (String, usize)>,
    names: Names,
}

impl Draft<'_> {
    /// Makes a message type of each of a schema's roots.
    pub(crate) fn import_schema(&mut self, path: &Path) {
        match Schema::read(self.solution, path) {
            Ok(schema) if schema.is_of_properties() => {
                let artifact = self.record(Kind::Schema, path, &dotted(&stem(path)));
                self.artifacts[artifact]
                    .remark("Its properties are promoted by the types that use them.");
            }
            Ok(schema) => {
                let artifact = self.copy_schema(&schema).1;
                let types = Vec::from_iter(
                    schema.roots().into_iter().flat_map(|it| self.xml_type(&schema, it)),
                );
                if let Some(first) = types.first() {
                    self.artifacts[artifact].name = first.name.clone();
                }
                if schema.is_flat() && !types.is_empty() {
                    self.flat_type(&super::Layout::of(&types[0]));
                }
            }
            Err(gap) => {
                let artifact = self.record(Kind::Schema, path, &dotted(&stem(path)));
                self.artifacts[artifact].leave(&gap, 1);
            }
        }
    }

    /// Gives the copy's path in the application, and the schema's artifact.
    pub(super) fn copy_schema(&mut self, schema: &Schema) -> (String, usize) {
        if !self.schemas.copies.contains_key(&schema.path) {
            let name = self.schemas.names.take(&[&dotted(&stem(&schema.path))]);
            let artifact = self.record(Kind::Schema, &schema.path, &name);
            self.schemas.copies.insert(schema.path.clone(), (format!("{name}.xsd"), artifact));
            match self
                .accepted(&format!("file schemas/{name}.xsd"))
                .and_then(|()| self.relocated(schema, artifact))
            {
                Ok(bytes) => _ = self.files.insert(format!("schemas/{name}.xsd"), bytes.into()),
                Err(gap) => self.artifacts[artifact].leave(&gap, 1),
            }
        }
        let (name, artifact) = &self.schemas.copies[&schema.path];
        (format!("schemas/{name}"), *artifact)
    }

    /// Its bytes, unchanged unless it is large or a reference must change.
    fn relocated(&mut self, schema: &Schema, artifact: usize) -> Outcome<Vec<u8>> {
        let mut moved = HashMap::new();
        for reference in schema.references() {
            let old = reference.get("schemaLocation");
            match Schema::find(self.solution, old, &schema.path) {
                Ok(other) => {
                    let new = self.copy_schema(&other).0.replace("schemas/", "");
                    if old.trim_start_matches(['.', '\\', '/']) != new || old.starts_with("..") {
                        moved.insert(old, new);
                    }
                }
                Err(gap) => self.artifacts[artifact].leave(&gap, reference.line),
            }
        }
        let bytes = solution::bytes(&schema.path)?;
        let document = xml::document(bytes.clone())
            .ok()
            .filter(|_| !moved.is_empty() || bytes.len() > UNCHANGED_BYTES_MAX);
        let Some(root) = document.as_ref().and_then(envelope::root) else { return Ok(bytes) };
        let locations = root.children().filter_map(|it| it.attribute_node("schemaLocation"));
        let changes =
            locations.filter_map(|it| Some((it.range_value(), moved.get(it.value())?.clone())));
        Ok(xml::edited(root, changes.collect()).into())
    }
}
