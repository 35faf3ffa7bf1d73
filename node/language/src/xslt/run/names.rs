//! Names that a stylesheet computes.

use ahash::HashSet;
use roxmltree::NS_XML_URI;
use typed_arena::Arena;

use super::{Context, Run, fail};
use crate::EvalError;
use crate::document::excerpt;
use crate::document::xpath::{BYTES_PER_UNIT, Environment, Expr, Held, Kind, Outcome, Text};
use crate::xslt::program::{ComputedName, check_name, undeclared};
use crate::xslt::tree::QName;

impl<'a> Run<'a> {
    /// That of an `xsl:element` or an `xsl:attribute`.
    pub(super) fn computed_name(
        &mut self,
        computed: &'a ComputedName,
        kind: Kind,
        context: Context<'a>,
    ) -> Outcome<QName<'a>> {
        let written = self.lasting(&computed.name, context)?.trim_ascii();
        check_name(written).map_err(EvalError::new)?;
        let name = QName::new(written, "");
        let uri = match (&computed.namespace, name.prefix()) {
            _ if kind == Kind::Attribute && written == "xmlns" => {
                return fail("an attribute cannot be named xmlns");
            }
            (Some(pieces), _) => self.lasting(pieces, context)?,
            (None, "") if kind == Kind::Attribute => "",
            (None, "") => computed.site.uri("").unwrap_or_default(),
            (None, "xml") => NS_XML_URI,
            (None, prefix) => {
                computed.site.uri(prefix).ok_or_else(|| EvalError::new(undeclared(prefix)))?
            }
        };
        // XML keeps two prefixes for itself, and gives none to no namespace.
        let written = match (name.prefix(), uri) {
            ("xml", NS_XML_URI) => written,
            (_, NS_XML_URI) => self.keep_string(&format!("xml:{}", name.local())),
            ("xml" | "xmlns", _) | (_, "") => name.local(),
            _ => written,
        };
        Ok(QName::new(written, uri))
    }

    /// That of an `xsl:processing-instruction`.
    pub(super) fn target(&mut self, pieces: &'a [Expr], context: Context<'a>) -> Outcome<&'a str> {
        let target = self.lasting(pieces, context)?.trim_ascii();
        if check_name(target).is_err() || target.contains(':') {
            return fail(format!("a processing instruction cannot be named {:?}", excerpt(target)));
        }
        Ok(target)
    }

    pub(super) fn write_attribute(&mut self, name: QName<'a>, value: &str) -> Outcome<()> {
        self.reserve(value.len())?;
        let Self { output, strings, known_strings, kept, .. } = self;
        let keep = |written: &str| intern(written, strings, known_strings, kept);
        let compared = output.attribute(name, value, keep).map_err(EvalError::new)?;
        self.spend(compared + value.len() / BYTES_PER_UNIT)
    }

    pub(super) fn keep_string(&mut self, text: &str) -> &'a str {
        intern(text, self.strings, &mut self.known_strings, &mut self.kept)
    }

    /// The text of a value template, for as long as the run lasts.
    fn lasting(&mut self, pieces: &'a [Expr], context: Context<'a>) -> Outcome<&'a str> {
        Ok(match self.joined(pieces, context)? {
            Text::Borrowed(text) => text,
            computed => self.keep_string(&computed),
        })
    }
}

fn intern<'a>(
    text: &str,
    strings: &'a Arena<u8>,
    known: &mut HashSet<&'a str>,
    kept: &mut Held,
) -> &'a str {
    known.get(text).copied().unwrap_or_else(|| {
        let text = &*strings.alloc_str(text);
        kept.add(text.len() + 2 * size_of::<&str>());
        known.insert(text);
        text
    })
}
