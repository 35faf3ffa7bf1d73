//! A message type's `schema` and `validate`.

use std::sync::Arc;

use super::Compiler;
use super::fields::Fields;
use crate::document::{ParsedXsd, Shape};
use crate::{Bundle, Format, Name, Schema, Structure};

impl Compiler<'_> {
    pub(super) fn schema(&mut self, fields: &Fields, format: &Format) -> Option<Arc<Schema>> {
        if let Some(span) = fields.key("validate").filter(|_| fields.lacks("schema")) {
            self.report
                .error(span, "`validate` needs a `schema`")
                .help("remove it, or name the schema");
        }
        let (span, validates) = (&fields.get("schema")?.span, self.validates(fields));
        let paths = Vec::from_iter(fields.names("schema").map(|(path, _)| path.clone()));
        let key = (paths.clone(), format.structure() == Structure::Tree, validates);
        let compile = || {
            let (paths, read) =
                (borrowed(&paths)?, |path: &str| Bundle::find(&self.files, path).cloned());
            let schema = match validates {
                true => Schema::compile(&paths, format, read, self.limits),
                false => Schema::gather(&paths, format, read, self.limits).map(Schema::unchecked),
            };
            schema.map(Arc::new).map_err(|cause| _ = self.report.error(span, cause)).ok()
        };
        self.schemas.entry(key).or_insert_with(compile).clone()
    }

    /// True unless the key says otherwise.
    pub(super) fn validates(&mut self, fields: &Fields) -> bool {
        fields.get("validate").is_none() || self.flag(fields, "validate")
    }

    /// The files under `key`, with all that they refer to.
    pub(super) fn schema_files(
        &self,
        fields: &Fields,
        key: &str,
        format: &Format,
    ) -> Option<Result<Bundle, String>> {
        let paths = Vec::from_iter(fields.names(key).map(|(path, _)| path.clone()));
        let read = |path: &str| Bundle::find(&self.files, path).cloned();
        Some(Schema::gather(&borrowed(&paths)?, format, read, self.limits))
    }

    /// What is wrong with the schema is reported where that is compiled.
    pub(super) fn shape(
        &mut self,
        fields: &Fields,
        format: &Format,
        (root, namespace): (Option<&str>, Option<&str>),
    ) -> Option<Shape> {
        // Such a flat file has a root of its own around those of its schemas.
        let is_wrapped =
            ["repeat", "header_schema", "trailer_schema"].iter().any(|it| fields.key(it).is_some());
        let files = |it: &Self| it.schema_files(fields, "schema", format)?.ok();
        match format.structure() {
            _ if is_wrapped => None,
            Structure::Tree => {
                let paths = Vec::from_iter(fields.names("schema").map(|(path, _)| path.clone()));
                if !self.parsed_xsds.contains_key(&paths) {
                    self.parsed_xsds.insert(paths.clone(), files(self).and_then(ParsedXsd::of));
                }
                Shape::of_xsd(self.parsed_xsds[&paths].as_ref()?, root, namespace)
            }
            _ => Shape::of_json_schema(&files(self)?).filter(|_| *format == Format::Json),
        }
    }
}

/// `None` if there are none.
fn borrowed(paths: &[Name]) -> Option<Vec<&str>> {
    (!paths.is_empty()).then(|| paths.iter().map(|it| &**it).collect())
}
