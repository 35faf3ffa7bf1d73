//! `xsl:output` and `xsl:decimal-format`. Each sets only what it names, over those before it.

use super::{Compiled, Compiler, Element, expand, split, yes_or_no};
use crate::document::{Charset, excerpt};
use crate::xslt::output::Method;

impl<'s> Compiler<'s> {
    pub(super) fn output(&mut self, element: Element<'s>) -> Compiled<()> {
        let output = &mut self.program.output;
        for (name, setting) in [
            ("version", &mut output.version),
            ("doctype-public", &mut output.doctype_public),
            ("doctype-system", &mut output.doctype_system),
            ("media-type", &mut output.media_type),
        ] {
            *setting = element.attribute(name).map(String::from).or(setting.take());
        }
        for name in
            element.attribute("cdata-section-elements").unwrap_or_default().split_ascii_whitespace()
        {
            let (uri, local) = split(element, name)?;
            let default = element.default_namespace().filter(|_| name == local);
            output.cdata_elements.push((default.unwrap_or(uri).into(), local.into()));
        }
        output.method = match element.attribute("method").map(str::trim) {
            None => output.method,
            Some("xml") => Some(Method::Xml),
            Some("html") => Some(Method::Html),
            Some("text") => Some(Method::Text),
            Some(other) => {
                return Err(format!("`method` is xml, html or text, not {:?}", excerpt(other)));
            }
        };
        output.indents = yes_or_no(element, "indent")?.or(output.indents);
        output.standalone = yes_or_no(element, "standalone")?.or(output.standalone);
        output.omits_declaration =
            yes_or_no(element, "omit-xml-declaration")?.unwrap_or(output.omits_declaration);
        if let Some(label) = element.attribute("encoding").map(str::trim) {
            let unknown =
                || format!("the encoding {:?} is not supported; use UTF-8", excerpt(label));
            output.encoding = Some((label.into(), Charset::named(label).ok_or_else(unknown)?));
        }
        Ok(())
    }

    pub(super) fn decimal_format(&mut self, element: Element<'s>) -> Compiled<()> {
        let name = element.attribute("name").map(|name| expand(element, name)).transpose()?;
        let format = self.program.decimal_formats.entry(name.unwrap_or_default()).or_default();
        for (name, word) in [("infinity", &mut format.infinity), ("NaN", &mut format.nan)] {
            if let Some(text) = element.attribute(name) {
                *word = text.to_owned().into();
            }
        }
        for (name, sign) in [
            ("decimal-separator", &mut format.decimal_separator),
            ("grouping-separator", &mut format.grouping_separator),
            ("minus-sign", &mut format.minus_sign),
            ("percent", &mut format.percent),
            ("per-mille", &mut format.per_mille),
            ("zero-digit", &mut format.zero_digit),
            ("digit", &mut format.digit),
            ("pattern-separator", &mut format.pattern_separator),
        ] {
            if let Some(text) = element.attribute(name) {
                *sign = text.parse().map_err(|_| format!("`{name}` must be one character"))?;
            }
        }
        Ok(())
    }
}
