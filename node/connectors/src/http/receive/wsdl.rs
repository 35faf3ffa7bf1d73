//! A SOAP port's WSDL 1.1, in the document/literal style, with an operation for each of its types.
//!
//! The types' own schemas are in it. The files that they include or import are served as `?xsd=PATH`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bytes::Bytes;
use fermata_language::envelope::{self, escape};
use fermata_language::{Application, Bundle, Document, Format, MessageType, ReceivePort, Request};
use url::form_urlencoded;

use super::{Answer, HttpPort, path_and_query};
use crate::http::soap::Version;

/// A request's type, and its reply's if that is known.
type Operation<'a> = (&'a MessageType, Option<&'a MessageType>);

/// The parameter `wsdl` or `xsd`, which may come after an API key.
fn asked_for(request: &Request) -> Option<(Cow<'_, str>, Cow<'_, str>)> {
    form_urlencoded::parse(path_and_query(request).1.as_bytes())
        .find(|(name, _)| ["wsdl", "xsd"].iter().any(|it| name.eq_ignore_ascii_case(it)))
}

impl HttpPort {
    /// Whether a request asks for the port's WSDL, or for a schema of it.
    pub fn is_describing(&self, request: &Request) -> bool {
        self.soap.is_some() && &*request.method == "GET" && asked_for(request).is_some()
    }

    /// `url` is where the caller reaches the port. `None` for a schema that the WSDL does not use.
    pub fn describe(
        &self,
        (application, port): (&Application, &ReceivePort),
        request: &Request,
        url: &str,
    ) -> Option<Answer> {
        let is_xml = |it: &&MessageType| it.format == Format::Xml;
        let operation = |request: &'_ MessageType| {
            let replies = application.replies_to(port, &request.name).into_iter();
            replies
                .filter(|(status, _)| *status < 300)
                .map(|(_, it)| it)
                .find(is_xml)
                .filter(|_| port.is_two_way)
        };
        let requests = port.types.iter().map(|name| &application.types[name]).filter(is_xml);
        let operations = Vec::from_iter(requests.map(|it| (it, operation(it))));
        let text = match asked_for(request) {
            Some((name, path)) if name.eq_ignore_ascii_case("xsd") => {
                schema(&path, bundles(&operations).find_map(|it| it.files.get(&*path))?, url)
            }
            _ => self.wsdl(&application.name, port, &operations, url)?,
        };
        let body = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{text}\n").into();
        Some(Answer { status: 200, content_type: Version::V11.content_type(), body })
    }

    fn wsdl(
        &self,
        application: &str,
        port: &ReceivePort,
        operations: &[Operation<'_>],
        url: &str,
    ) -> Option<String> {
        let soap = self.soap.as_ref()?;
        let (mut messages, mut port_type, mut binding) = <(String, String, String)>::default();
        for (index, (request, reply)) in operations.iter().enumerate() {
            let root = element(request).1;
            let is_taken = operations[..index].iter().any(|it| element(it.0).1 == root);
            let name = escape(if is_taken { &request.name } else { root });
            let action = escape(soap.action.as_deref().unwrap_or(root));
            port_type += &format!("    <wsdl:operation name=\"{name}\">\n");
            binding += &format!(
                "    <wsdl:operation name=\"{name}\">\n      <soap:operation soapAction=\"{action}\"/>\n"
            );
            let directions = [("input", "In", Some(*request)), ("output", "Out", *reply)];
            for (direction, suffix, of) in &directions[..if port.is_two_way { 2 } else { 1 }] {
                messages += &format!(
                    "  <wsdl:message name=\"{name}{suffix}\">{}</wsdl:message>\n",
                    of.map(part).unwrap_or_default()
                );
                port_type += &format!("      <wsdl:{direction} message=\"tns:{name}{suffix}\"/>\n");
                binding += &format!(
                    "      <wsdl:{direction}><soap:body use=\"literal\"/></wsdl:{direction}>\n"
                );
            }
            port_type += "    </wsdl:operation>\n";
            binding += "    </wsdl:operation>\n";
        }
        let (name, types, url) = (escape(&port.name), types(operations, url), escape(url));
        let namespace = escape(&format!("urn:fermata:{application}:{}", port.name));
        let version = if soap.version == Version::V11 { "soap" } else { "soap12" };
        Some(format!(
            r#"<wsdl:definitions xmlns:wsdl="http://schemas.xmlsoap.org/wsdl/" xmlns:soap="http://schemas.xmlsoap.org/wsdl/{version}/" xmlns:tns="{namespace}" targetNamespace="{namespace}">
  <wsdl:types>
{types}  </wsdl:types>
{messages}  <wsdl:portType name="{name}">
{port_type}  </wsdl:portType>
  <wsdl:binding name="{name}Binding" type="tns:{name}">
    <soap:binding style="document" transport="http://schemas.xmlsoap.org/soap/http"/>
{binding}  </wsdl:binding>
  <wsdl:service name="{name}">
    <wsdl:port name="{name}Port" binding="tns:{name}Binding"><soap:address location="{url}"/></wsdl:port>
  </wsdl:service>
</wsdl:definitions>"#
        ))
    }
}

fn message_types<'a>(
    operations: &[Operation<'a>],
) -> impl Iterator<Item = &'a MessageType> + Clone {
    operations.iter().flat_map(|(request, reply)| [Some(*request), *reply]).flatten()
}

fn bundles<'a>(operations: &[Operation<'a>]) -> impl Iterator<Item = &'a Bundle> + Clone {
    message_types(operations).filter_map(|it| Some(it.schema.as_ref()?.files()))
}

/// The namespace and the name of a type's root. What the type leaves open, its schema decides.
fn element(message_type: &MessageType) -> (String, &str) {
    let of_schema = || {
        let bundle = message_type.schema.as_ref()?.files();
        let document = Document::stored(Format::Xml, bundle.files[&bundle.main].clone());
        envelope::root(&document)?.attribute("targetNamespace").map(String::from)
    };
    let namespace = message_type.namespace.as_deref().map(String::from).or_else(of_schema);
    (namespace.unwrap_or_default(), message_type.root.as_ref().unwrap_or(&message_type.name))
}

fn part(message_type: &MessageType) -> String {
    let (namespace, root) = element(message_type);
    let (namespace, root) = (escape(&namespace), escape(root));
    match namespace.is_empty() {
        true => format!("<wsdl:part name=\"parameters\" element=\"{root}\"/>"),
        false => {
            format!("<wsdl:part name=\"parameters\" element=\"m:{root}\" xmlns:m=\"{namespace}\"/>")
        }
    }
}

fn types(operations: &[Operation<'_>], url: &str) -> String {
    let mut schemas = BTreeMap::new();
    for bundle in bundles(operations) {
        // Named twice, a schema would define everything twice. Of two that name each other, one stays.
        let names = |one: &Bundle, other: &Bundle| {
            one.main != other.main && one.files.contains_key(&other.main)
        };
        let covers = |other: &Bundle| {
            names(other, bundle) && (!names(bundle, other) || other.main < bundle.main)
        };
        if !bundles(operations).any(covers) {
            schemas.insert(&bundle.main, schema(&bundle.main, &bundle.files[&bundle.main], url));
        }
    }
    let mut open = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (namespace, root) in message_types(operations).filter(|it| it.schema.is_none()).map(element)
    {
        let anything = "<xs:complexType><xs:sequence><xs:any minOccurs=\"0\" maxOccurs=\"unbounded\" \
                        processContents=\"lax\"/></xs:sequence><xs:anyAttribute processContents=\"lax\"/></xs:complexType>";
        let declaration = format!("<xs:element name=\"{}\">{anything}</xs:element>", escape(root));
        open.entry(namespace).or_default().insert(root, declaration);
    }
    let open = open.into_iter().map(|(namespace, elements)| {
        let target = if namespace.is_empty() { namespace } else { format!(" targetNamespace=\"{}\"", escape(&namespace)) };
        let elements = String::from_iter(elements.into_values());
        format!("<xs:schema xmlns:xs=\"http://www.w3.org/2001/XMLSchema\"{target}>{elements}</xs:schema>")
    });
    schemas.into_values().chain(open).map(|it| it + "\n").collect()
}

/// The root of the schema at `path`, with each file that it names at its URL.
fn schema(path: &str, file: &Bytes, url: &str) -> String {
    let document = Document::stored(Format::Xml, file.clone());
    let Some(root) = envelope::root(&document) else { return String::new() };
    let (text, mut copied, mut written) =
        (root.document().input_text(), root.range().start, String::new());
    for location in root.children().filter_map(|it| it.attribute_node("schemaLocation")) {
        let Some(target) = Bundle::resolve(path, location.value()) else { continue };
        let target = String::from_iter(form_urlencoded::byte_serialize(target.as_bytes()));
        written += &text[copied..location.range().start];
        written += &format!("schemaLocation=\"{}?xsd={target}\"", escape(url));
        copied = location.range().end;
    }
    written + &text[copied..root.range().end]
}
