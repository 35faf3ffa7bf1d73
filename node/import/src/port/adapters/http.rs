//! HTTP, WCF-WebHttp, and SOAP over HTTP.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Address, Endpoint, Request, placeholder};
use crate::code::Cel;
use crate::draft::Draft;
use crate::gap::{Cause, Outcome, gap};
use crate::yaml::{Mapping, Yaml};

/// The address of a dynamic port.
pub(crate) const DYNAMIC: &str = "dynamic";

fn base(request: &Request) -> Outcome<Endpoint> {
    let (address, mut endpoint) = (&request.transport.address, Endpoint::of(request, "http"));
    if !request.port.is_sending {
        let path = address
            .split_once("://")
            .map_or(&**address, |it| it.1.split_once('/').map_or("", |it| it.1));
        let segments = path.split(['/', '?']).filter(|it| !it.is_empty()).map(crate::names::dotted);
        let path = String::from_iter(segments.map(|it| format!("/{it}")));
        endpoint.remarks.push(format!("Its callers must use /in/APPLICATION{path} on a node."));
        endpoint.options =
            endpoint.options.with_any("path", Some(path).filter(|it| !it.is_empty()));
        endpoint.options =
            endpoint.options.with_any("two_way", request.port.is_two_way().then_some(true));
    } else if address == DYNAMIC {
        endpoint.options.set("url", "${message.properties.Address}");
        let real = Some(Yaml::list(request.port.usage.hosts.iter().map(|it| Yaml::literal(it))))
            .filter(|_| !request.port.usage.hosts.is_empty());
        endpoint.addresses.push(Address {
            key: "hosts",
            harmless: Yaml::list(["placeholder.invalid"]),
            real,
            suffix: String::new(),
        });
        endpoint.remarks.push("It calls only the hosts that its setting lists.".into());
    } else {
        let (url, query) = address.split_once('?').unwrap_or((address, ""));
        let is_secret = ["key=", "sig=", "code=", "token=", "password=", "pwd="]
            .iter()
            .any(|it| query.to_lowercase().contains(it));
        let suffix = if is_secret {
            format!("?{}", endpoint.secret(request, "query"))
        } else {
            String::new()
        };
        endpoint
            .address("url", &placeholder("https"), if is_secret { url } else { address })
            .suffix = suffix;
    }
    Ok(endpoint)
}

/// `scheme` is as an adapter names it.
fn authenticate(request: &Request, scheme: &str, endpoint: &mut Endpoint) -> Outcome<()> {
    let user = Yaml::literal(request.transport.get("UserName"));
    let key = if request.port.is_sending { "auth" } else { "verify" };
    match scheme {
        "" | "None" | "Anonymous" => {}
        "Basic" if request.port.is_sending => {
            let login = Mapping::of("username", user)
                .with("password", endpoint.secret(request, "password"));
            endpoint.options.set(key, Mapping::of("basic", login));
        }
        _ => return gap(Cause::Adapter, format!("its login by {scheme} has no equivalent")),
    }
    Ok(())
}

pub(super) fn plain(request: &Request) -> Outcome<Endpoint> {
    let mut endpoint = base(request)?;
    authenticate(request, request.transport.get("AuthenticationScheme"), &mut endpoint)?;
    if request.port.is_sending && !request.transport.address.is_empty() {
        let content_type = Some(request.transport.get("ContentType"))
            .filter(|it| !it.is_empty())
            .unwrap_or("text/xml");
        endpoint.options.set("headers", Mapping::of("Content-Type", Yaml::literal(content_type)));
    }
    Ok(endpoint)
}

/// The mode of its security, and its credentials for the transport and for the message.
fn security(request: &Request) -> [String; 3] {
    let transport = request.transport;
    let binding = transport.xml("BindingConfiguration").unwrap_or_default();
    let of_binding = |path: &str, name| binding.at(path).first().map(|it| it.get(name).to_owned());
    let default = if transport.get("BindingType") == "wsHttpBinding" {
        "Message"
    } else {
        transport.get("SecurityMode")
    };
    [
        of_binding("security", "mode").unwrap_or(default.into()),
        of_binding("security/transport", "clientCredentialType")
            .unwrap_or(transport.get("TransportClientCredentialType").into()),
        of_binding("security/message", "clientCredentialType")
            .unwrap_or(transport.get("MessageClientCredentialType").into()),
    ]
}

pub(super) fn soap(request: &Request, version: &str) -> Outcome<Endpoint> {
    let (transport, mut endpoint) = (request.transport, base(request)?);
    let behaviours = ["EndpointBehaviorConfiguration", "ServiceBehaviorConfiguration"]
        .into_iter()
        .filter_map(|it| transport.xml(it));
    let is_harmless = |name: &str| ["serviceMetadata", "serviceDebug"].contains(&name);
    if let Some(behaviour) =
        behaviours.flat_map(|it| it.children.clone()).find(|it| !is_harmless(&it.name))
    {
        return gap(
            Cause::Adapter,
            format!("WCF's behaviour {} has no equivalent", behaviour.name),
        );
    }
    for (option, usual) in [
        ("InboundBodyLocation", "UseBodyElement"),
        ("OutboundBodyLocation", "UseBodyElement"),
        ("MessageEncoding", "Text"),
    ] {
        if !["", usual].contains(&transport.get(option)) {
            return gap(
                Cause::Adapter,
                format!("{option} is {}, which has no equivalent", transport.get(option)),
            );
        }
    }
    let mut soap = Mapping::of("version", version);
    if request.port.is_sending {
        soap = soap.with_any("action", action(request));
    }
    let [mode, of_transport, of_message] = security(request);
    match (&*mode, &*of_message) {
        ("" | "None", _) => {}
        ("Transport" | "TransportCredentialOnly", _) => {
            authenticate(request, &of_transport, &mut endpoint)?
        }
        ("TransportWithMessageCredential", "UserName" | "") if request.port.is_sending => {
            let token = Mapping::of("username", Yaml::literal(transport.get("UserName")));
            soap.set(
                "username_token",
                token
                    .with("password", endpoint.secret(request, "password"))
                    .with("timestamp", true),
            );
        }
        _ => return gap(Cause::Adapter, format!("WCF's security mode {mode} has no equivalent")),
    }
    endpoint.options.set("soap", soap);
    Ok(endpoint)
}

/// The operations that it maps and that orchestrations use, or all if they use none.
pub(super) fn operations(request: &Request, option: &str) -> Vec<std::rc::Rc<crate::xml::Element>> {
    let mut all = request.transport.xml(option).unwrap_or_default().children.clone();
    let used = &request.port.usage.operations;
    if all.iter().any(|it| used.contains(it.get("Name"))) {
        all.retain(|it| used.contains(it.get("Name")));
    }
    all
}

fn action(request: &Request) -> Option<Yaml> {
    if request.transport.get("StaticAction").is_empty()
        && request.port.usage.properties.contains("Action")
    {
        return Some("${message.properties.Action}".into());
    }
    match &operations(request, "StaticAction")[..] {
        [] => Some(request.transport.get("StaticAction"))
            .filter(|it| !it.is_empty() && !it.starts_with('<'))
            .map(Yaml::literal),
        [only] => Some(Yaml::literal(only.get("Action"))),
        several => {
            let each = several.iter().map(|it| {
                format!("  {}: {},\n", Cel::string(it.get("Name")), Cel::string(it.get("Action")))
            });
            Some(
                format!("${{{{\n{}}}[message.properties.Operation]}}", String::from_iter(each))
                    .into(),
            )
        }
    }
}

pub(super) fn rest(request: &Request, draft: &mut Draft) -> Outcome<Endpoint> {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{(\w+)\}").expect("it is valid"));
    let (transport, mut endpoint) = (request.transport, base(request)?);
    let [mode, credentials, _] = security(request);
    authenticate(
        request,
        if mode.starts_with("Transport") { &credentials } else { "" },
        &mut endpoint,
    )?;
    let (method, path) = match &operations(request, "HttpMethodAndUrl")[..] {
        [] => (transport.get("HttpMethodAndUrl").to_uppercase(), String::new()),
        [only] => (only.get("Method").to_uppercase(), only.get("Url").to_owned()),
        _ => {
            return gap(
                Cause::Adapter,
                "it has several methods or URLs, each of which needs a port",
            );
        }
    };
    if !["", "POST"].contains(&&*method) {
        endpoint.options.set("method", method);
    }
    let variables = transport.xml("VariablePropertyMapping").unwrap_or_default();
    if !request.port.is_sending {
        return match path.is_empty() && variables.children.is_empty() {
            true => Ok(endpoint),
            false => gap(
                Cause::Adapter,
                "it promotes parts of its URL; promote them from message.http.path",
            ),
        };
    }
    let property =
        |found: &Captures| match variables.children.iter().find(|it| it.get("Name") == &found[1]) {
            Some(it) => format!(
                "${{message.properties.{}}}",
                draft.own_property(it.get("PropertyNamespace"), it.get("PropertyName"))
            ),
            None => found[0].into(),
        };
    let path = VARIABLE.replace_all(&path.replace("${", "$${"), property).into_owned();
    endpoint
        .addresses
        .iter_mut()
        .filter(|it| it.suffix.is_empty())
        .for_each(|it| it.suffix = path.clone());
    let mut headers = Mapping::default();
    for (name, value) in transport.get("HttpHeaders").lines().filter_map(|it| it.split_once(':')) {
        let is_public = ["accept", "content-", "user-agent", "cache-"]
            .iter()
            .any(|it| name.trim().to_lowercase().starts_with(it));
        headers.set(
            name.trim(),
            if is_public {
                Yaml::literal(value.trim())
            } else {
                endpoint.secret(request, name).into()
            },
        );
    }
    endpoint.options = endpoint.options.with_any("headers", headers);
    Ok(endpoint)
}
