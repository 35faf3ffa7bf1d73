//! SOAP 1.1 and 1.2: envelopes, faults, and what WS-Security's UsernameToken needs.

use base64::prelude::{BASE64_STANDARD, Engine};
use fermata_language::envelope::{self, Node, escape};
use fermata_language::transport::{Key, Options, Shape, optional};
use fermata_language::{Document, Format, Limits, Map, Payload, Refusal, Value};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

pub(super) const WSS: &str = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss";
pub(super) const VERSION: Key =
    optional("version", Shape::Choice(&["1.1", "1.2"]), "by default, 1.1");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Version {
    #[default]
    V11,
    V12,
}

impl Version {
    pub(super) fn compile(options: &mut Options<'_, '_>) -> Self {
        if options.choice("version") == Some("1.2") { Self::V12 } else { Self::V11 }
    }

    pub(super) fn name(self) -> &'static str {
        if self == Self::V11 { "1.1" } else { "1.2" }
    }

    pub(super) fn namespace(self) -> &'static str {
        match self {
            Self::V11 => "http://schemas.xmlsoap.org/soap/envelope/",
            Self::V12 => "http://www.w3.org/2003/05/soap-envelope",
        }
    }

    pub(super) fn media_type(self) -> &'static str {
        if self == Self::V11 { "text/xml" } else { "application/soap+xml" }
    }

    pub(super) fn content_type(self) -> String {
        format!("{}; charset=utf-8", self.media_type())
    }

    /// An envelope in UTF-8, in which the prefix `soap` is this version's.
    pub(super) fn wrap(self, headers: &str, body: &[u8]) -> Vec<u8> {
        let mut start = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<soap:Envelope xmlns:soap=\"{}\">",
            self.namespace()
        );
        if !headers.is_empty() {
            start += &format!("<soap:Header>{headers}</soap:Header>");
        }
        [start.as_bytes(), b"<soap:Body>", body, b"</soap:Body></soap:Envelope>"].concat()
    }

    /// An envelope with a fault. `code` is as SOAP 1.1 spells it, and `detail` is XML.
    pub(super) fn fault(self, code: &str, message: &str, detail: &str) -> Vec<u8> {
        let message = escape(message);
        let within = |name: &str| match detail.is_empty() {
            true => String::new(),
            false => format!("<{name}>{detail}</{name}>"),
        };
        let fault = if self == Self::V11 {
            format!(
                "<faultcode>soap:{code}</faultcode><faultstring>{message}</faultstring>{}",
                within("detail")
            )
        } else {
            let code = match code {
                "Client" => "Sender",
                "Server" => "Receiver",
                other => other,
            };
            format!(
                "<soap:Code><soap:Value>soap:{code}</soap:Value></soap:Code><soap:Reason>\
                 <soap:Text xml:lang=\"en\">{message}</soap:Text></soap:Reason>{}",
                within("soap:Detail")
            )
        };
        self.wrap("", format!("<soap:Fault>{fault}</soap:Fault>").as_bytes())
    }
}

/// Reports the types under `key` that an envelope cannot carry.
pub(super) fn check_types(options: &mut Options<'_, '_>, key: &str) {
    let other = options.types(key).find(|it| it.format != Format::Xml);
    if let Some(name) = other.map(|it| it.name.clone()) {
        options
            .error(key, format!("SOAP carries XML, and {name} is not"))
            .help("give the type `format: xml`");
    }
}

/// A message's body as it goes into an envelope.
pub(super) fn root_of(document: &Document) -> Result<Node<'_, '_>, String> {
    envelope::root(document)
        .ok_or_else(|| format!("SOAP carries XML, and the message is {}", document.format()))
}

pub(super) struct Envelope {
    document: Document,
    pub(super) version: Version,
}

/// The parts of a fault, with no prefix in its codes.
pub(super) struct Fault {
    pub(super) code: String,
    pub(super) subcode: String,
    pub(super) message: String,
    /// The element, as XML.
    pub(super) detail: String,
}

impl Envelope {
    /// Takes either version.
    pub(super) fn read(payload: &Payload, limits: &Limits) -> Result<Self, Refusal> {
        let document = Document::received(Format::Xml, payload, limits)
            .map_err(|it| Refusal::at("Malformed", &it))?;
        let root = envelope::root(&document).expect("it is XML");
        let is_it = |it: &Version| root.has_tag_name((it.namespace(), "Envelope"));
        let Some(version) = [Version::V11, Version::V12].into_iter().find(is_it) else {
            let name = root.tag_name().name();
            let code = if name == "Envelope" { "VersionMismatch" } else { "Malformed" };
            let name = fermata_language::excerpt(name);
            return Err(Refusal::new(
                code,
                format!("the root is {name}, and not the Envelope of SOAP 1.1 or 1.2"),
            ));
        };
        let envelope = Self { document, version };
        match envelope.part("Body").is_some() {
            true => Ok(envelope),
            false => Err(Refusal::new("Malformed", "the SOAP envelope has no Body")),
        }
    }

    fn part(&self, name: &str) -> Option<Node<'_, '_>> {
        let mut parts = envelope::root(&self.document)?.children();
        parts.find(|it| it.has_tag_name((self.version.namespace(), name)))
    }

    pub(super) fn headers(&self) -> impl Iterator<Item = Node<'_, '_>> {
        self.part("Header").into_iter().flat_map(|it| it.children()).filter(Node::is_element)
    }

    /// What is in its body, which is empty if nothing is. Its headers become `message.soap.headers`,
    /// beside the rest of the `context`.
    pub(super) fn open(&self, mut context: Map, limits: &Limits) -> Result<Payload, Refusal> {
        let body = self.part("Body").into_iter().flat_map(|it| it.children());
        let bytes = match Vec::from_iter(body.filter(Node::is_element))[..] {
            [] => Vec::new(),
            [only] => {
                envelope::detach(only, limits).map_err(|why| Refusal::new("TooLarge", why))?
            }
            ref several => {
                let message =
                    format!("the SOAP Body has {} elements, and a message is one", several.len());
                return Err(Refusal::new("InvalidMessage", message));
            }
        };
        let header =
            self.part("Header").filter(|it| envelope::source(*it).len() <= HEADER_BYTES_MAX);
        if header.is_none() && self.part("Header").is_some() {
            let message = format!("the SOAP Header is over the limit of {HEADER_BYTES_MAX} bytes");
            return Err(Refusal::new("TooLarge", message));
        }
        let headers = match header.map(envelope::content) {
            Some(Value::Map(headers)) => without_credentials(&headers),
            _ => Map::default(),
        };
        context.insert("soap".into(), Map::from_iter([("headers".into(), headers.into())]).into());
        Ok(Payload { bytes: bytes.into(), charset: None, context: Some(context) })
    }

    pub(super) fn fault(&self, limits: &Limits) -> Option<Fault> {
        let fault = self.part("Body")?.first_element_child()?;
        fault.has_tag_name((self.version.namespace(), "Fault")).then_some(())?;
        let text = |path: &[&str]| {
            path.iter()
                .try_fold(fault, |parent, name| child(parent, name))
                .map(text_of)
                .unwrap_or_default()
        };
        let local = |name: String| name.rsplit(':').next().unwrap_or_default().to_owned();
        let (code, message, detail) = match self.version {
            Version::V11 => (text(&["faultcode"]), text(&["faultstring"]), "detail"),
            Version::V12 => (text(&["Code", "Value"]), text(&["Reason", "Text"]), "Detail"),
        };
        let detail = child(fault, detail).and_then(|it| envelope::detach(it, limits).ok());
        Some(Fault {
            code: local(code),
            subcode: local(text(&["Code", "Subcode", "Value"])),
            message,
            detail: detail.map_or("<detail/>".into(), |it| String::from_utf8_lossy(&it).into()),
        })
    }
}

/// Its headers are stored with each copy of the message. This leaves room for a signed SAML token.
const HEADER_BYTES_MAX: usize = 1 << 20;

fn without_credentials(elements: &Map) -> Map {
    fn clean(value: &Value) -> Value {
        match value {
            Value::Map(inner) => without_credentials(inner).into(),
            Value::List(items) => Value::List(items.iter().map(clean).collect()),
            other => other.clone(),
        }
    }
    let is_kept = |key: &str| {
        let name = key.rsplit([':', '}']).next().unwrap_or(key);
        name != "Security" && !super::context::is_credential(name, &[])
    };
    elements
        .iter()
        .filter(|it| is_kept(it.0))
        .map(|(key, value)| (key.clone(), clean(value)))
        .collect()
}

/// In any namespace, since servers differ in which parts of a fault they qualify.
pub(super) fn child<'a>(parent: Node<'a, 'a>, name: &str) -> Option<Node<'a, 'a>> {
    parent.children().find(|it| it.is_element() && it.tag_name().name() == name)
}

pub(super) fn text_of(element: Node<'_, '_>) -> String {
    let texts = element.descendants().filter(Node::is_text).filter_map(|it| it.text());
    String::from_iter(texts).trim().into()
}

/// A UsernameToken's `PasswordDigest`.
pub(super) fn password_digest(nonce: &[u8], created: &str, password: &str) -> String {
    let signed = [nonce, created.as_bytes(), password.as_bytes()].concat();
    BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &signed))
}
