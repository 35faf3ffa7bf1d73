//! The XML of a solution's files, as trees that are easy to keep and to search.

use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;
use fermata_language::{Document, Format, Limits, envelope};

#[derive(Debug, Default)]
pub(crate) struct Element {
    /// Its local name.
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) attributes: Vec<(String, String)>,
    pub(crate) children: Vec<Rc<Element>>,
    /// The text that is directly in it.
    pub(crate) text: String,
    pub(crate) line: usize,
    /// The prefixes in scope, and their namespaces. That of the default namespace is empty.
    pub(crate) prefixes: Rc<Vec<(String, String)>>,
}

/// Decodes and checks XML as a port does.
pub(crate) fn document(bytes: impl Into<Bytes>) -> Result<Document, String> {
    let limits = Limits { message_bytes: usize::MAX, ..Limits::default() };
    Document::read(Format::Xml, bytes.into(), &limits).map_err(|error| error.to_string())
}

impl Element {
    pub(crate) fn parse(bytes: impl Into<Bytes>) -> Result<Rc<Self>, String> {
        let document = document(bytes)?;
        let root = envelope::root(&document).ok_or("it is not XML")?;
        Ok(Self::of(root, &Rc::default(), &mut (0, 1)))
    }

    /// XML that was the text of another element.
    pub(crate) fn embedded(text: &str) -> Option<Rc<Self>> {
        Self::parse(text.trim().to_owned()).ok()
    }

    /// `place` is an offset in the text that is not after the node, and its line.
    fn of(
        node: roxmltree::Node,
        outer: &Rc<Vec<(String, String)>>,
        place: &mut (usize, usize),
    ) -> Rc<Self> {
        let passed = &node.document().input_text()[place.0..node.range().start];
        *place = (node.range().start, place.1 + passed.matches('\n').count());
        let line = place.1;
        let own = || node.namespaces().map(|it| (it.name().unwrap_or_default(), it.uri()));
        let prefixes = match own().eq(outer.iter().map(|(prefix, uri)| (&**prefix, &**uri))) {
            true => outer.clone(),
            false => Rc::new(own().map(|(prefix, uri)| (prefix.into(), uri.into())).collect()),
        };
        let elements = node.children().filter(|it| it.is_element());
        Rc::new(Self {
            name: node.tag_name().name().into(),
            namespace: node.tag_name().namespace().unwrap_or_default().into(),
            attributes: node.attributes().map(|it| (it.name().into(), it.value().into())).collect(),
            children: elements.map(|it| Self::of(it, &prefixes, place)).collect(),
            text: node.children().filter(|it| it.is_text()).filter_map(|it| it.text()).collect(),
            line,
            prefixes,
        })
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| &*it.1)
    }

    /// An attribute's value, which is empty if it is missing.
    pub(crate) fn get(&self, name: &str) -> &str {
        self.attribute(name).unwrap_or_default()
    }

    pub(crate) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Rc<Self>> {
        self.children.iter().filter(move |it| it.name.eq_ignore_ascii_case(name))
    }

    pub(crate) fn child(&self, name: &str) -> Option<&Rc<Self>> {
        self.children.iter().find(|it| it.name.eq_ignore_ascii_case(name))
    }

    /// The elements at the end of a path of names, such as `Pages/Page`.
    pub(crate) fn at(&self, path: &str) -> Vec<&Rc<Self>> {
        let (name, rest) = path.split_once('/').unwrap_or((path, ""));
        let named = self.children.iter().filter(|it| it.name.eq_ignore_ascii_case(name));
        if rest.is_empty() { named.collect() } else { named.flat_map(|it| it.at(rest)).collect() }
    }

    /// A child's trimmed text, which is empty if it is missing.
    pub(crate) fn text_of(&self, name: &str) -> &str {
        self.child(name).map_or("", |it| it.text.trim())
    }

    /// Every element inside it, in the document's order.
    pub(crate) fn descendants(&self) -> Vec<&Rc<Self>> {
        let (mut found, mut rest) = (Vec::new(), Vec::from_iter(self.children.iter().rev()));
        while let Some(next) = rest.pop() {
            found.push(next);
            rest.extend(next.children.iter().rev());
        }
        found
    }

    /// The namespace and the local name of a name such as `xs:string`.
    pub(crate) fn resolve<'a>(&'a self, name: &'a str) -> (&'a str, &'a str) {
        let (prefix, local) = name.trim().split_once(':').unwrap_or(("", name.trim()));
        (self.prefixes.iter().find(|it| it.0 == prefix).map_or("", |it| &it.1), local)
    }
}

/// BizTalk's files spell it in several ways.
pub(crate) fn is_yes(text: &str) -> bool {
    ["yes", "true", "1", "-1"].iter().any(|it| it.eq_ignore_ascii_case(text.trim()))
}

/// As text, or as an attribute's value in double quotes.
pub(crate) fn escape(text: &str) -> String {
    let is_forbidden = |it: char| it < ' ' && !"\t\n\r".contains(it);
    let text = text
        .replace(is_forbidden, " ")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('"', "&quot;");
    text.replace("]]>", "]]&gt;")
        .replace('\n', "&#10;")
        .replace('\r', "&#13;")
        .replace('\t', "&#9;")
}

/// The text of a document from its root on, with some ranges of it replaced.
pub(crate) fn edited(root: roxmltree::Node, mut changes: Vec<(Range<usize>, String)>) -> String {
    changes.sort_by_key(|it| it.0.start);
    let (whole, mut text, mut at) =
        (root.document().input_text(), String::new(), root.range().start);
    for (range, new) in changes {
        if range.start >= at {
            text.extend([&whole[at..range.start], &new]);
            at = range.end;
        }
    }
    text + &whole[at..]
}
