//! BizTalk's files, from short descriptions of them.

use std::fmt::Write;

pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;").replace('\n', "&#10;")
}

pub(super) fn project<'a>(name: &str, files: impl Iterator<Item = &'a str>) -> String {
    let item = |file: &str| {
        let (stem, extension) = file.rsplit_once('.')?;
        let kinds = [("xsd", "Schema"), ("btm", "Map"), ("btp", "Pipeline"), ("odx", "XLang")];
        let kind = kinds.iter().find(|it| it.0 == extension)?.1;
        Some(format!(
            "<{kind} Include=\"{file}\"><TypeName>{stem}</TypeName><Namespace>{name}</Namespace></{kind}>"
        ))
    };
    let items = String::from_iter(files.filter_map(item));
    format!(
        "<Project><PropertyGroup><AssemblyName>{name}</AssemblyName></PropertyGroup><ItemGroup>{items}</ItemGroup></Project>"
    )
}

/// A schema in the namespace `urn:ROOT`, from an outline such as `Order{@id Total:int Note? Line*{Sku}}`.
/// `~` makes an element nillable, and `=text` gives it a default.
pub(super) fn schema(outline: &str) -> String {
    annotated_schema(outline, "", "")
}

/// With BizTalk's notes on the whole schema, and on its root.
pub(super) fn annotated_schema(outline: &str, of_schema: &str, of_root: &str) -> String {
    let spaced = outline.replace('{', " { ").replace('}', " } ");
    let mut words = spaced.split_whitespace().peekable();
    let note = |text| format!("<xs:annotation><xs:appinfo>{text}</xs:appinfo></xs:annotation>");
    let root = declaration(&mut words).replacen('>', &format!(">{}", note(of_root)), 1);
    format!(
        r#"<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:b="http://schemas.microsoft.com/BizTalk/2003"
          xmlns:p="urn:properties" targetNamespace="urn:{}">{}{root}</xs:schema>"#,
        outline.split('{').next().unwrap(),
        note(of_schema)
    )
}

fn declaration<'a>(words: &mut std::iter::Peekable<impl Iterator<Item = &'a str>>) -> String {
    let word = words.next().unwrap();
    let (word, default) = word.split_once('=').unwrap_or((word, ""));
    let (word, simple_type) = word.split_once(':').unwrap_or((word, "string"));
    let kind = if word.starts_with('@') { "attribute" } else { "element" };
    let mut tag = format!("xs:{kind} name=\"{}\"", word.trim_matches(['@', '?', '*', '~']));
    for (mark, attribute) in [
        ('?', "minOccurs=\"0\""),
        ('*', "minOccurs=\"0\" maxOccurs=\"unbounded\""),
        ('~', "nillable=\"true\""),
    ] {
        tag += &if word.contains(mark) { format!(" {attribute}") } else { String::new() };
    }
    if !default.is_empty() {
        write!(tag, " default=\"{default}\"").unwrap();
    }
    if words.next_if_eq(&"{").is_none() {
        return format!("<{tag} type=\"xs:{simple_type}\"/>");
    }
    let mut children = Vec::new();
    while words.next_if_eq(&"}").is_none() {
        children.push(declaration(words));
    }
    let (attributes, elements): (Vec<_>, Vec<_>) =
        children.into_iter().partition(|it| it.starts_with("<xs:attribute"));
    format!(
        "<{tag}><xs:complexType><xs:sequence>{}</xs:sequence>{}</xs:complexType></xs:element>",
        elements.concat(),
        attributes.concat()
    )
}

/// `Order/@id` as BizTalk writes it.
pub(super) fn xpath(path: &str) -> String {
    let step = |it: &str| match it.strip_prefix('@') {
        Some(name) => format!("/@*[local-name()='{name}']"),
        None => format!("/*[local-name()='{it}']"),
    };
    path.split('/').map(step).collect()
}

/// A schema that promotes each of these fields as the property with its name.
pub(super) fn promoting(outline: &str, fields: &[&str]) -> String {
    let each = |it: &&str| {
        format!(
            "<b:property name=\"p:{}\" xpath=\"{}\"/>",
            it.rsplit('/').next().unwrap(),
            xpath(it)
        )
    };
    annotated_schema(
        outline,
        "",
        &format!("<b:properties>{}</b:properties>", String::from_iter(fields.iter().map(each))),
    )
}

/// Each is a name and a type.
pub(super) fn property_schema(properties: &[(&str, &str)]) -> String {
    let each = properties
        .iter()
        .map(|(name, kind)| format!("<xs:element name=\"{name}\" type=\"xs:{kind}\"/>"));
    format!(
        r#"<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" targetNamespace="urn:properties"><xs:annotation>
        <xs:appinfo><schemaInfo schema_type="property"/></xs:appinfo></xs:annotation>{}</xs:schema>"#,
        String::from_iter(each)
    )
}

/// What a link starts at.
#[derive(Clone)]
pub(super) enum From {
    /// By its path from the root.
    Node(String),
    Constant(String),
    /// A FID, inputs, and more of its XML.
    Functoid(u32, Vec<From>, String),
}

pub(super) fn node(path: &str) -> From {
    From::Node(path.into())
}

pub(super) fn constant(text: &str) -> From {
    From::Constant(text.into())
}

pub(super) fn functoid<const N: usize>(fid: u32, inputs: [From; N]) -> From {
    From::Functoid(fid, inputs.into(), String::new())
}

pub(super) fn script(language: &str, code: &str, inputs: impl Into<Vec<From>>) -> From {
    From::Functoid(
        260,
        inputs.into(),
        format!(
            "<ScripterCode><Script Language=\"{language}\">{}</Script></ScripterCode>",
            escape(code)
        ),
    )
}

#[derive(Default)]
struct Page {
    links: Vec<String>,
    functoids: Vec<String>,
}

impl Page {
    /// Gives the link's id. Functoids that are alike are one.
    fn link(&mut self, source: &str, from: &From, to: &str) -> usize {
        let start = match from {
            From::Node(path) => escape(&xpath(&format!("<Schema>/{source}/{path}"))),
            From::Constant(_) => return self.link(source, &functoid(107, [from.clone()]), to),
            From::Functoid(fid, inputs, more) => {
                let parameters = inputs.iter().enumerate().map(|(index, input)| match input {
                    From::Constant(text) => format!(
                        "<Parameter Type=\"constant\" Value=\"{}\" Guid=\"{index}\"/>",
                        escape(text)
                    ),
                    _ => format!(
                        "<Parameter Type=\"link\" Value=\"{}\" Guid=\"{index}\"/>",
                        self.link(source, input, "0")
                    ),
                });
                let functoid = format!(
                    "Functoid-FID=\"{fid}\"><Input-Parameters>{}</Input-Parameters>{more}",
                    String::from_iter(parameters)
                );
                index_in(&mut self.functoids, functoid).to_string()
            }
        };
        index_in(&mut self.links, format!("LinkFrom=\"{start}\" LinkTo=\"{to}\""))
    }
}

fn index_in(list: &mut Vec<String>, item: String) -> usize {
    if !list.contains(&item) {
        list.push(item.clone());
    }
    list.iter().position(|it| *it == item).unwrap() + 1
}

/// A map between the roots of `Shop.SOURCE` and `Shop.TARGET`. Each link has a path from the target's.
pub(super) fn map(source: &str, target: &str, links: &[(&str, From)]) -> String {
    let mut page = Page::default();
    for (path, from) in links {
        page.link(source, from, &escape(&xpath(&format!("<Schema>/{target}/{path}"))));
    }
    let links =
        page.links.iter().zip(1..).map(|(link, id)| format!("<Link LinkID=\"{id}\" {link}/>\n"));
    let functoids = page
        .functoids
        .iter()
        .zip(1..)
        .map(|(it, id)| format!("<Functoid FunctoidID=\"{id}\" {it}</Functoid>\n"));
    format!(
        r#"<mapsource OmitXmlDeclaration="Yes"><SrcTree><Reference Location="Shop.{source}"/></SrcTree><TrgTree><Reference Location=".\{}.XSD"/></TrgTree><Pages><Page><Links>
{}</Links><Functoids>{}</Functoids></Page></Pages></mapsource>"#,
        target.to_lowercase(),
        String::from_iter(links),
        String::from_iter(functoids)
    )
}

/// An element of an `.odx`. Its kind may be followed by its name, which is also its id.
pub(super) fn shape(kind: &str, properties: &[(&str, &str)], children: &[String]) -> String {
    let (kind, name) = kind.split_once(' ').unwrap_or((kind, ""));
    let role = properties.iter().find(|it| it.0 == "ParentLink").map_or("", |it| it.1);
    let each = |(name, value): &(&str, &str)| {
        format!("<om:Property Name=\"{name}\" Value=\"{}\"/>", escape(value))
    };
    let properties = String::from_iter(properties.iter().chain([&("Name", name)]).map(each));
    format!(
        "<om:Element Type=\"{kind}\" OID=\"{name}\" ParentLink=\"{role}\">{properties}\n{}</om:Element>",
        children.concat()
    )
}

/// An `.odx` with these types and orchestrations.
pub(super) fn module(children: &[String]) -> String {
    let namespace = "http://schemas.microsoft.com/BizTalk/2003/DesignerData";
    format!(
        "#if __DESIGNER_DATA\n<om:MetaModel xmlns:om=\"{namespace}\">{}</om:MetaModel>\n#endif\n",
        shape("Module Shop", &[], children)
    )
}

/// An adapter's `CustomProps`, as the text of a binding file's element.
pub(super) fn options(all: &[(&str, &str)]) -> String {
    let each =
        all.iter().map(|(name, value)| format!("<{name} vt=\"8\">{}</{name}>", escape(value)));
    escape(&format!("<CustomProps>{}</CustomProps>", String::from_iter(each)))
}

/// `more` is XML for the port.
pub(super) fn receive_port(
    name: &str,
    (adapter, address, options): (&str, &str, &str),
    pipeline: &str,
    more: &str,
) -> String {
    format!(
        r#"<ReceivePortCollection><ReceivePort Name="{name}"><ReceiveLocations><ReceiveLocation Name="{name}_1"><Address>{address}</Address>
        <ReceiveLocationTransportType Name="{adapter}"/><ReceiveLocationTransportTypeData>{options}</ReceiveLocationTransportTypeData>
        <ReceivePipeline Name="{pipeline}"/></ReceiveLocation></ReceiveLocations>{more}</ReceivePort></ReceivePortCollection>"#
    )
}

pub(super) fn send_port(
    name: &str,
    (adapter, address, options): (&str, &str, &str),
    pipeline: &str,
    more: &str,
) -> String {
    format!(
        r#"<SendPortCollection><SendPort Name="{name}"><TransmitPipeline Name="{pipeline}"/><PrimaryTransport><Address>{address}</Address>
        <TransportType Name="{adapter}"/><TransportTypeData>{options}</TransportTypeData><RetryCount>2</RetryCount>
        <RetryInterval>7</RetryInterval></PrimaryTransport>{more}</SendPort></SendPortCollection>"#
    )
}

/// A send port's filter. Each clause is a property, the number of an operator, and a value.
pub(super) fn filter(groups: &[&[(&str, u8, &str)]]) -> String {
    let clause = |(property, operator, value): &(&str, u8, &str)| {
        format!("<Statement Property=\"{property}\" Operator=\"{operator}\" Value=\"{value}\"/>")
    };
    let groups = groups
        .iter()
        .map(|it| format!("<Group>{}</Group>", String::from_iter(it.iter().map(clause))));
    format!(
        "<Filter>{}</Filter>",
        escape(&format!("<Filter>{}</Filter>", String::from_iter(groups)))
    )
}

pub(super) fn bindings(ports: &[String]) -> String {
    format!("<BindingInfo>{}</BindingInfo>", ports.concat())
}

/// With one component, of BizTalk's own unless its name has a dot.
pub(super) fn pipeline(policy: &str, component: &str, properties: &[(&str, &str)]) -> String {
    let each = properties.iter().map(|(name, value)| {
        format!("<Property Name=\"{name}\"><Value>{value}</Value></Property>")
    });
    let namespace = if component.contains('.') { "" } else { "Microsoft.BizTalk.Component." };
    format!(
        r#"<Document PolicyFilePath="BTS{policy}Policy.xml"><Stages><Stage><Components><Component><Name>{namespace}{component}</Name>
        <Properties>{}</Properties></Component></Components></Stage></Stages></Document>"#,
        String::from_iter(each)
    )
}
