//! The formats whose layout comes from nested keys, or from one of BizTalk's schemas.

mod annotated;
mod edi;
mod records;

use std::sync::Arc;

pub(super) use self::edi::SEPARATORS;
pub(super) use self::records::RECORD;
use super::Compiler;
use super::fields::Fields;
use super::yaml::Node;
use crate::document::edi::syntax::Standard;
use crate::document::flat::FlatCodec;
use crate::document::{Declarations, FormatInfo, encoding_option};
use crate::{Bundle, Format, Name, Schema};

impl Compiler<'_> {
    /// A type's format, and any schema that its documents have yet to be checked against.
    pub(super) fn layout(
        &mut self,
        name: &Name,
        info: &FormatInfo,
        fields: &Fields,
    ) -> Option<(Format, Option<Arc<Schema>>)> {
        let encoding = fields.key("encoding").map(|_| self.format_options(fields, encoding_option));
        let (format, schema) = match info.name {
            "x12" => (self.edi(name, Standard::X12, encoding, fields)?, None),
            "edifact" => (self.edi(name, Standard::Edifact, encoding, fields)?, None),
            _ if fields.key("records").is_some() => {
                self.forbid_beside(
                    "records",
                    &["schema", "header_schema", "trailer_schema", "repeat", "validate"],
                    fields,
                );
                (FlatCodec::format(&self.records(name, encoding, fields)?), None)
            }
            _ if fields.lacks("schema") => {
                self.report
                    .error(&fields.span, "a flat file needs `records` or `schema`")
                    .help("describe its lines under `records`, or name its BizTalk schema");
                return None;
            }
            _ => {
                self.forbid_beside("schema", &["any_order", "trimmed", "line_end"], fields);
                let (layout, schema) = self.annotated(encoding, fields)?;
                (FlatCodec::format(&layout), schema)
            }
        };
        format.map(|it| (it, schema)).map_err(|why| _ = self.report.error(&fields.span, why)).ok()
    }

    fn forbid_beside(&mut self, key: &str, others: &[&str], fields: &Fields) {
        for (other, span) in others.iter().filter_map(|it| Some((it, fields.key(it)?))) {
            self.report
                .error(span, format!("`{other}` does not go with `{key}`"))
                .help("remove one of them");
        }
    }

    /// What the XSD under `key` declares, from its `root` if one is given.
    fn declarations(
        &mut self,
        key: &str,
        root: Option<&str>,
        fields: &Fields,
    ) -> Option<(Bundle, Declarations)> {
        let (path, span) = fields.names(key).next()?;
        let declared = self.schema_files(fields, key, &Format::Xml)?.and_then(|bundle| {
            let declared = Declarations::read(&bundle, root)
                .map_err(|why| format!("cannot use {path}: {why}"))?;
            Ok((bundle, declared))
        });
        declared.map_err(|why| _ = self.report.error(span, why)).ok()
    }

    fn character(&mut self, node: &Node) -> Option<char> {
        let text = self.text(node)?;
        text.parse().ok().or_else(|| self.mismatch(node, "one character", &text.into()))
    }
}
