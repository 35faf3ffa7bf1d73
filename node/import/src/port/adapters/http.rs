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

fn has_secret(query: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(key|sig|code|token|password|pwd|secret)=[^{&]").expect("it is valid")
    });
    SECRET.is_match(query)
}

/// `path` is what a send port adds to its address.
fn base(request: &Request, path: &str) -> Outcome<Endpoint> {
    let (address, mut endpoint) = (&request.transport.address, Endpoint::of(request, "http"));
    let transport = request.transport;
    if !transport.any(&["Certificate", "ClientCertificate"]).is_empty() {
        return gap(
            Cause::Adapter,
            "it has a client certificate from Windows' store; give the port `tls`",
        );
    } else if !transport.any(&["ProxyName", "ProxyAddress"]).is_empty()
        && !["None", "Default"].contains(&transport.get("ProxyToUse"))
        && !["0", "false"].contains(&transport.get("UseProxy"))
    {
        endpoint.remarks.push(
            "It has a proxy of its own. Give the port `proxy`, unless that is the node's.".into(),
        );
    }
    endpoint.options = endpoint.options.with_any("timeout", timeout(request));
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
        let (mut real, mut harmless, mut suffix) =
            (&**address, placeholder("https"), path.to_owned());
        if !path.is_empty() && !query.is_empty() {
            return gap(Cause::Adapter, "its address has a query, and its operation has a URL");
        } else if has_secret(query) {
            (real, suffix) = (url, format!("?{}", endpoint.secret(request, "query")));
        } else if !path.is_empty() && !path.starts_with('?') {
            (real, suffix) =
                (url.trim_end_matches('/'), format!("/{}", path.trim_start_matches('/')));
            harmless.pop();
        }
        endpoint.address("url", &harmless, real).suffix = suffix;
    }
    Ok(endpoint)
}

/// How long a send port waits for an answer, if its bindings say.
fn timeout(request: &Request) -> Option<String> {
    let text = request.transport.any(&["RequestTimeout", "SendTimeout"]);
    let seconds = text
        .split(':')
        .try_fold(0, |sum: u64, it| Some(sum * 60 + u64::from(it.parse::<u16>().ok()?)))?;
    (request.port.is_sending && seconds > 0).then(|| format!("{seconds}s"))
}

/// `scheme` is as an adapter names it.
fn authenticate(request: &Request, scheme: &str, endpoint: &mut Endpoint) -> Outcome<()> {
    match scheme {
        "" | "None" | "Anonymous" => {}
        "Basic" if request.port.is_sending => {
            let login = Mapping::of("password", endpoint.secret(request, "password"));
            endpoint.options.set("auth", Mapping::of("basic", login));
            endpoint.address("auth.basic.username", "nobody", request.transport.get("UserName"));
        }
        _ => return gap(Cause::Adapter, format!("its login by {scheme} has no equivalent")),
    }
    Ok(())
}

pub(super) fn plain(request: &Request) -> Outcome<Endpoint> {
    let mut endpoint = base(request, "")?;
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
    let (transport, mut endpoint) = (request.transport, base(request, "")?);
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
        if request.port.usage.operations.is_empty() && operations(request, "StaticAction").len() > 1
        {
            endpoint.remarks.push(
                "It chooses its action by the property Operation, which its messages must have."
                    .into(),
            );
        }
    }
    let [mode, of_transport, of_message] = security(request);
    match (&*mode, &*of_message) {
        ("" | "None", _) => {}
        ("Transport" | "TransportCredentialOnly", _) => {
            authenticate(request, &of_transport, &mut endpoint)?
        }
        ("TransportWithMessageCredential", "UserName" | "") if request.port.is_sending => {
            endpoint.address("soap.username_token.username", "nobody", transport.get("UserName"));
            let token = Mapping::of("password", endpoint.secret(request, "password"));
            soap.set("username_token", token.with("timestamp", true));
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
    let transport = request.transport;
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

    let variables = transport.xml("VariablePropertyMapping").unwrap_or_default();
    if !request.port.is_sending && (!path.is_empty() || !variables.children.is_empty()) {
        return gap(
            Cause::Adapter,
            "it promotes parts of its URL; promote them from message.http.path",
        );
    }
    let property =
        |found: &Captures| match variables.children.iter().find(|it| it.get("Name") == &found[1]) {
            Some(it) => format!(
                "${{message.properties.{}}}",
                draft.own_property(it.get("PropertyNamespace"), it.get("PropertyName"))
            ),
            None => found[0].into(),
        };
    let (mut secrets, path) = (Endpoint::default(), path.replace("${", "$${"));
    let pieces = path.split_inclusive(['?', '&']).map(|piece| match piece.split_once('=') {
        Some((name, _)) if has_secret(piece) => {
            format!(
                "{name}={}{}",
                secrets.secret(request, name),
                if piece.ends_with('&') { "&" } else { "" }
            )
        }
        _ => piece.into(),
    });
    let path = VARIABLE.replace_all(&String::from_iter(pieces), property).into_owned();
    let mut endpoint = base(request, &path)?;
    endpoint.remarks.extend(secrets.remarks);
    let [mode, credentials, _] = security(request);
    authenticate(
        request,
        if mode.starts_with("Transport") { &credentials } else { "" },
        &mut endpoint,
    )?;
    if !["", "POST"].contains(&&*method) {
        endpoint.options.set("method", method);
    }
    if !request.port.is_sending {
        return Ok(endpoint);
    }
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
