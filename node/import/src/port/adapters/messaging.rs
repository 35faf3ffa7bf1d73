//! MSMQ, SB-Messaging and SMTP.

use super::http::DYNAMIC;
use super::{Endpoint, Request, placeholder};
use crate::artifact::Difference;
use crate::gap::{Cause, Outcome, gap};
use crate::xml::is_yes;
use crate::yaml::Yaml;

pub(super) fn queue(request: &Request) -> Outcome<Endpoint> {
    let (transport, mut endpoint) = (request.transport, Endpoint::of(request, "amqp"));
    if is_yes(transport.get("IsSessionful")) {
        return gap(Cause::Adapter, "it receives from a queue that requires sessions");
    }
    let (url, address, user) = match transport
        .address
        .strip_prefix("sb://")
        .and_then(|it| it.split_once('/'))
    {
        Some((host, path)) => {
            (format!("amqps://{host}"), path.to_owned(), transport.get("SharedAccessKeyName"))
        }
        None => {
            endpoint.remarks.push("MSMQ has no AMQP. Put the URL of the broker that replaces it into the environment.".into());
            (
                String::new(),
                format!(
                    "/queues/{}",
                    transport.address.rsplit(['\\', '/']).next().unwrap_or_default()
                ),
                "",
            )
        }
    };
    endpoint.address("url", placeholder("amqps").trim_end_matches('/'), &url);
    endpoint.address("address", "placeholder", &address);
    endpoint.login(request, user);
    let fields = [
        ("subject", "AmqpSubject"),
        ("correlation_id", "AmqpCorrelationId"),
        ("content_type", "ContentTypeToSend"),
    ];
    for (key, property) in
        fields.into_iter().filter(|it| request.port.usage.properties.contains(it.1))
    {
        endpoint.options.set(key, format!("${{message.properties.?{property}}}"));
    }
    Ok(endpoint)
}

pub(super) fn mail(request: &Request) -> Outcome<Endpoint> {
    let (transport, mut endpoint) = (request.transport, Endpoint::of(request, "smtp"));
    if let Some(option) =
        ["EmailBodyFile", "Attachments"].into_iter().find(|it| !transport.get(it).is_empty())
    {
        return gap(Cause::Adapter, format!("the option {option} names a file on the server"));
    }
    let host = transport.get("SMTPHost");
    endpoint.address(
        "url",
        placeholder("smtp").trim_end_matches('/'),
        &if host.is_empty() { String::new() } else { format!("smtp://{host}") },
    );
    endpoint.login(request, transport.get("UserName"));
    if request.port.usage.properties.contains("MailFrom") && transport.get("From").is_empty() {
        endpoint.options.set("sender", "${message.properties.MailFrom}");
    } else {
        endpoint.address("sender", "nobody@placeholder.invalid", transport.get("From"));
    }
    if host.is_empty() || transport.get("From").is_empty() {
        endpoint.remarks.push("Its server and its sender are those of BizTalk's handler. Put them into the environment.".into());
    }
    endpoint.differences.push(Difference::Tls);
    let is_dynamic = transport.address == DYNAMIC;
    for (key, real) in
        [("to", transport.address.trim_start_matches("mailto:")), ("cc", transport.get("CC"))]
    {
        let people = Vec::from_iter(
            real.split([';', ',']).map(str::trim).filter(|it| !it.is_empty()).map(Yaml::literal),
        );
        if !is_dynamic && !people.is_empty() {
            let address = endpoint.address(key, "", "");
            (address.harmless, address.real) = (
                Yaml::list(["nobody@placeholder.invalid"]),
                Some(people.into()).filter(|_| !real.contains("${")),
            );
            if real.contains("${") {
                endpoint.remarks.push(format!(
                    "Its {key} is {real}, with a placeholder. Put the value into the environment."
                ));
            }
        }
    }
    let text = |name| Some(transport.get(name)).filter(|it| !it.is_empty()).map(Yaml::literal);
    let set = |property: &str| {
        request
            .port
            .usage
            .properties
            .contains(property)
            .then(|| Yaml::from(format!("${{message.properties.?{property}}}")))
    };
    let attaches = ["1", "2"].contains(&transport.get("MessagePartsAttachments"));
    endpoint.options = endpoint
        .options
        .with_any("to", is_dynamic.then_some("${message.properties.Address}"))
        .with_any("cc", set("MailCc").filter(|_| is_dynamic))
        .with_any("subject", text("Subject").or(set("MailSubject")))
        .with_any("text", text("EmailBodyText").or(set("MailText")))
        .with_any("attach", attaches.then_some("body.xml"));
    Ok(endpoint)
}
