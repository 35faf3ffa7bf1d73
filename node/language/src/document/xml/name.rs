//! The names of elements and attributes, and the namespaces in scope where they are written.

use roxmltree::{NS_XML_URI, NS_XMLNS_URI, Node};

use super::nil::XSI;
use super::scan::{StartTag, is_declaration};
use crate::Name;
use crate::document::{Namespaces, WriteError, excerpt};

/// A valid name. The prefix and the URI are empty where there is none.
pub(super) struct Qualified<'a> {
    pub(super) prefix: Name,
    pub(super) local: &'a str,
    pub(super) uri: Name,
}

impl<'a> Qualified<'a> {
    pub(super) fn new(prefix: Name, local: &'a str, uri: Name) -> Result<Self, WriteError> {
        let invalid = |part: &str| {
            WriteError::Document(format!("{:?} is not a valid XML name", excerpt(part)))
        };
        if !prefix.is_empty() && !is_name(&prefix) {
            return Err(invalid(&prefix));
        }
        if !is_name(local) {
            return Err(invalid(local));
        }
        // No prefix can stand for "no namespace".
        Ok(Self { prefix: if uri.is_empty() { "".into() } else { prefix }, local, uri })
    }

    pub(super) fn is_xsi_type(&self) -> bool {
        self.local == "type" && &*self.uri == XSI
    }

    pub(super) fn of(element: Node<'a, 'a>) -> Self {
        let prefix = StartTag::of(element).name.split_once(':').map_or("", |(prefix, _)| prefix);
        let name = element.tag_name();
        let uri = name.namespace().unwrap_or_default();
        Self { prefix: prefix.into(), local: name.name(), uri: uri.into() }
    }
}

/// Why XML does not let `prefix` stand for `uri`. An empty prefix is the default namespace.
pub(crate) fn reserved_binding(prefix: &str, uri: &str) -> Option<String> {
    if prefix == "xmlns" || uri == NS_XMLNS_URI {
        Some(format!("XML keeps the prefix xmlns and the namespace {NS_XMLNS_URI} for itself"))
    } else {
        ((prefix == "xml") != (uri == NS_XML_URI)).then(|| {
            format!("the prefix xml and the namespace {NS_XML_URI} go only with each other")
        })
    }
}

pub(crate) fn is_name(name: &str) -> bool {
    !name.is_empty() && name_length(name) == name.len()
}

/// The bytes of the `NCName` that `text` starts with.
pub(super) fn name_length(text: &str) -> usize {
    let starts = |c| {
        matches!(c, 'A'..='Z' | 'a'..='z' | '_' | '\u{C0}'..='\u{D6}' | '\u{D8}'..='\u{F6}'
            | '\u{F8}'..='\u{2FF}' | '\u{370}'..='\u{37D}' | '\u{37F}'..='\u{1FFF}'
            | '\u{200C}'..='\u{200D}' | '\u{2070}'..='\u{218F}' | '\u{2C00}'..='\u{2FEF}'
            | '\u{3001}'..='\u{D7FF}' | '\u{F900}'..='\u{FDCF}' | '\u{FDF0}'..='\u{FFFD}'
            | '\u{10000}'..='\u{EFFFF}')
    };
    let continues = |c| {
        matches!(c, '-' | '.' | '0'..='9' | '\u{B7}' | '\u{300}'..='\u{36F}'
            | '\u{203F}'..='\u{2040}')
    };
    let end = text.find(|c| !starts(c) && !continues(c));
    if text.starts_with(starts) { end.unwrap_or(text.len()) } else { 0 }
}

/// The prefixes that mean something at one place in a document.
pub(super) struct InScope<'a> {
    /// Innermost last.
    pub(super) bindings: Vec<(Name, Name)>,
    /// The application's `namespaces`.
    prefixes: &'a Namespaces,
    /// The namespace of keys with no prefix, if that is not the default one in scope.
    pub(super) unprefixed: Option<Name>,
}

impl<'a> InScope<'a> {
    /// Within `element`, or outside any.
    pub(super) fn new(element: Option<Node<'_, '_>>, prefixes: &'a Namespaces) -> Self {
        let declared = element.iter().flat_map(|element| element.namespaces());
        let declared = declared.map(|n| (n.name().unwrap_or_default(), n.uri()));
        let all = [("", ""), ("xml", NS_XML_URI)].into_iter().chain(declared);
        let bindings = all.map(|(prefix, uri)| (prefix.into(), uri.into())).collect();
        Self { bindings, prefixes, unprefixed: None }
    }

    pub(super) fn uri(&self, prefix: &str) -> Option<&Name> {
        self.bindings.iter().rfind(|(bound, _)| **bound == *prefix).map(|(_, uri)| uri)
    }

    /// The element that a key such as `ID` or `cbc:ID` names.
    pub(super) fn element<'k>(&self, key: &'k str) -> Result<Qualified<'k>, WriteError> {
        match key.split_once(':') {
            Some((prefix, local)) => self.prefixed(prefix, local),
            None if let Some(uri) = &self.unprefixed
                && self.bindings.iter().any(|(prefix, _)| self.uri(prefix) == Some(uri)) =>
            {
                self.in_namespace(uri, key, false)
            }
            None => {
                let uri = self.unprefixed.as_ref().or(self.uri(""));
                Qualified::new("".into(), key, uri.cloned().unwrap_or_default())
            }
        }
    }

    /// The attribute that a key names, given without its `@`.
    pub(super) fn attribute<'k>(&self, key: &'k str) -> Result<Qualified<'k>, WriteError> {
        if is_declaration(key) {
            let message = "a namespace is not an attribute; give its prefix in `namespaces`";
            return Err(WriteError::Document(message.to_owned()));
        }
        match key.split_once(':') {
            Some((prefix, local)) => self.prefixed(prefix, local),
            None => Qualified::new("".into(), key, "".into()),
        }
    }

    /// A name in the namespace `uri`, with the document's prefix for it, or else the application's,
    /// or else a new one.
    pub(super) fn in_namespace<'k>(
        &self,
        uri: &Name,
        local: &'k str,
        is_attribute: bool,
    ) -> Result<Qualified<'k>, WriteError> {
        let is_default = uri.is_empty() || (!is_attribute && self.uri("") == Some(uri));
        let own = self.prefixes.iter().find(|(_, known)| *known == uri);
        let prefix = match own {
            _ if is_default => "".into(),
            Some((prefix, _)) => self.spelling(prefix, uri),
            None => self.spelling("ns0", uri),
        };
        Qualified::new(prefix, local, uri.clone())
    }

    pub(super) fn xsi_nil(&self) -> Result<Qualified<'static>, WriteError> {
        let uri = Name::from(XSI);
        Qualified::new(self.spelling("xsi", &uri), "nil", uri)
    }

    /// Resolves `prefix` by the application's `namespaces`, and writes the name with the document's
    /// own prefix for that namespace.
    fn prefixed<'k>(&self, prefix: &str, local: &'k str) -> Result<Qualified<'k>, WriteError> {
        let uri = self.prefixes.get(prefix).or_else(|| self.uri(prefix));
        let Some(uri) = uri.filter(|_| !prefix.is_empty()) else {
            return Err(WriteError::Document(format!(
                "the prefix {:?} is not in the application's `namespaces`",
                excerpt(prefix)
            )));
        };
        Qualified::new(self.spelling(prefix, uri), local, uri.clone())
    }

    fn spelling(&self, wanted: &str, uri: &Name) -> Name {
        let known = self.bindings.iter().filter(|(_, bound)| bound == uri);
        let mut spellings = [wanted].into_iter().chain(known.map(|(prefix, _)| &**prefix));
        match spellings.find(|p| !p.is_empty() && self.uri(p) == Some(uri)) {
            Some(spelling) => spelling.into(),
            None => self.unused(wanted),
        }
    }

    /// Rebinding a prefix would change the meaning of names that are already there.
    fn unused(&self, wanted: &str) -> Name {
        let mut prefix = wanted.to_owned();
        while self.uri(&prefix).is_some() {
            prefix.push('_');
        }
        prefix.into()
    }
}
