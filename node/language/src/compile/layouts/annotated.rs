//! A flat file that BizTalk's schemas describe.

use std::sync::Arc;

use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::compile::Compiler;
use crate::compile::fields::Fields;
use crate::document::Declarations;
use crate::document::flat::Schemas;
use crate::document::flat::layout::Layout;
use crate::{Bundle, Format, Name, Schema, envelope};

/// The root around a header, bodies and a trailer.
const WRAPPER: &str = "File";
/// What errors call the schema of that root.
const WRAPPER_SCHEMA: &str = "its schemas";

impl Compiler<'_> {
    pub(super) fn annotated(
        &mut self,
        encoding: Option<Name>,
        fields: &Fields,
    ) -> Option<(Layout, Option<Arc<Schema>>)> {
        let root = self.text_of(fields, "root");
        let body = self.declarations("schema", root.as_deref(), fields);
        let [header, trailer] =
            ["header_schema", "trailer_schema"].map(|key| match fields.key(key) {
                Some(_) => self.declarations(key, None, fields).map(Some),
                None => Some(None),
            });
        let (header, body, trailer) = (header?, body?, trailer?);
        let is_wrapped = self.flag(fields, "repeat") || header.is_some() || trailer.is_some();
        let schemas = Schemas {
            header: header.as_ref().map(|it| &it.1),
            body: &body.1,
            trailer: trailer.as_ref().map(|it| &it.1),
            wrapper: is_wrapped.then_some(WRAPPER),
            keeps_extra_delimiters: self.choice(fields, "extra_delimiters") == Some("keep"),
        };
        let span = &fields.get("schema")?.span;
        let layout = Layout::annotated(&schemas, encoding.as_deref());
        let layout = layout
            .map_err(|why| _ = self.report.error(span, format!("cannot use the schema: {why}")))
            .ok()?;
        let all = Vec::from_iter(header.iter().chain([&body]).chain(&trailer));
        // One that leaves out empty fields would break its own XSD.
        let has_holes = all.iter().any(|it| it.1.notes.is("suppress_empty_nodes", "true"));
        let validates = self.validates(fields) && !(has_holes && fields.lacks("validate"));
        // Reading a file checks its structure, which leaves only values to an XSD.
        if !validates || all.iter().all(|it| !it.1.root.constrains_values()) {
            return Some((layout, None));
        } else if !is_wrapped {
            return Some((layout, self.schema(fields, &Format::Xml)));
        }
        let wrapper = Bytes::from(wrapper_schema(&all));
        let read = |path: &str| {
            if path == WRAPPER_SCHEMA {
                Some(wrapper.clone())
            } else {
                Bundle::find(&self.files, path).cloned()
            }
        };
        let imported = all.iter().flat_map(|it| &it.0.others).map(|it| &**it);
        let schema = Schema::compile(
            &Vec::from_iter([WRAPPER_SCHEMA].into_iter().chain(imported)),
            &Format::Xml,
            read,
            self.limits,
        );
        Some((layout, Some(schema.map_err(|why| _ = self.report.error(span, why)).ok()?.into())))
    }
}

fn wrapper_schema(schemas: &[&(Bundle, Declarations)]) -> String {
    let reference = |(bundle, declared): &&(Bundle, Declarations)| {
        let location =
            utf8_percent_encode(&bundle.main, NON_ALPHANUMERIC).to_string().replace("%2F", "/");
        match &*declared.root.namespace {
            "" => format!(r#"<include schemaLocation="{location}"/>"#),
            uri => format!(
                r#"<import namespace="{}" schemaLocation="{location}"/>"#,
                envelope::escape(uri)
            ),
        }
    };
    format!(
        r#"<schema xmlns="http://www.w3.org/2001/XMLSchema">{}<element name="{WRAPPER}"><complexType><sequence>
        <any processContents="lax" minOccurs="0" maxOccurs="unbounded"/></sequence></complexType></element></schema>"#,
        String::from_iter(schemas.iter().map(reference))
    )
}
