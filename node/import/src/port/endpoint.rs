//! A transport's options, with its addresses as settings.

use std::rc::Rc;

use super::Port;
use super::adapters::{self, Request};
use crate::bindings::Transport;
use crate::draft::Draft;
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::names::last_part;
use crate::xml::Element;
use crate::yaml::{Mapping, Yaml};

/// Finds the element of one transport in that of its port.
pub(super) type Locate<'a> = &'a dyn Fn(&Element) -> Option<Rc<Element>>;

/// `name` is what its settings and secrets are called after.
pub(super) fn options(
    port: &Port,
    name: &str,
    locate: Locate,
    artifact: usize,
    draft: &mut Draft,
) -> Outcome<(Mapping, Option<String>)> {
    let Some(transport) = locate(&port.element).and_then(|it| Transport::read(&it)) else {
        return gap(Cause::Adapter, "it has no transport");
    };
    let endpoint = adapters::endpoint(&Request { transport: &transport, port, name }, draft)?;
    let mut options = endpoint.options.clone();
    for address in &endpoint.addresses {
        let setting = draft
            .settings
            .add(&format!("{name}_{}", last_part(address.key)), address.harmless.clone());
        let value = format!("${{settings.{setting}}}{}", address.suffix);
        insert(&mut options, address.key, value.into());
        for (environment, element) in &port.environments {
            let own = locate(element)
                .and_then(|it| Transport::read(&it))
                .filter(|it| it.adapter == transport.adapter);
            let own = own.and_then(|transport| {
                adapters::endpoint(&Request { transport: &transport, port, name }, draft).ok()
            });
            own.iter()
                .flat_map(|it| &it.remarks)
                .for_each(|it| draft.artifacts[artifact].remark(it));
            match own.as_ref().and_then(|it| it.addresses.iter().find(|it| it.key == address.key)) {
                Some(own) => own
                    .real
                    .iter()
                    .for_each(|it| draft.settings.set(environment, &setting, it.clone())),
                None => {
                    let gap = Gap::new(
                        Cause::Adapter,
                        format!(
                            "the environment {environment} has another transport, so the default address applies there"
                        ),
                    );
                    draft.artifacts[artifact].leave(&gap, port.element.line);
                }
            }
        }
    }
    let artifact = &mut draft.artifacts[artifact];
    endpoint.remarks.iter().for_each(|it| artifact.remark(it));
    endpoint.differences.iter().for_each(|it| artifact.differs(*it));

    if let Some((from, to)) = transport
        .window
        .clone()
        .filter(|_| locate(&port.element).is_none_or(|it| it.name != "SecondaryTransport"))
    {
        artifact.remark("Its window is in UTC. Give it the server's time zone as `zone`.");
        options.set("window", Yaml::from(Mapping::of("from", from).with("to", to)));
    }
    Ok((options, endpoint.rows))
}

/// `path` is a key, or several joined by dots. Its value goes after the port's address.
fn insert(options: &mut Mapping, path: &str, value: Yaml) {
    match path.split_once('.') {
        Some((key, rest)) => {
            let mut inner = if let Some(Yaml::Map(inner)) = options.get(key) {
                inner.clone()
            } else {
                Mapping::default()
            };
            insert(&mut inner, rest, value);
            options.set(key, inner);
        }
        None => {
            let is_first =
                |it: &&(String, Yaml)| ["send", "receive", "url", "folder"].contains(&&*it.0);
            options.0.insert(options.0.iter().take_while(is_first).count(), (path.into(), value));
        }
    }
}

/// Notes each environment in which more differs than an address.
pub(super) fn compare_environments(port: &Port, artifact: usize, draft: &mut Draft) {
    let shape = |element: &Element| {
        let all = element.descendants().into_iter();
        let named = all.filter(|it| {
            it.name == "Transform" || it.name.ends_with("Pipeline") || it.name == "ReceiveLocation"
        });
        (
            Vec::from_iter(named.map(|it| format!("{}{}", it.get("FullName"), it.get("Name")))),
            super::Filter::of_port(element),
        )
    };
    let retries = |element: &Element| {
        element
            .child("PrimaryTransport")
            .map(|it| ["RetryCount", "RetryInterval"].map(|name| it.text_of(name).to_owned()))
    };
    for (environment, _) in
        port.environments.iter().filter(|it| retries(&it.1) != retries(&port.element))
    {
        draft.artifacts[artifact].remark(&format!(
            "It retries otherwise in the bindings {environment}, which is not imported."
        ));
    }
    for (environment, _) in
        port.environments.iter().filter(|it| shape(&it.1) != shape(&port.element))
    {
        let detail = format!(
            "the environment {environment} has other filters, maps, pipelines or locations, and only its addresses are imported"
        );
        draft.artifacts[artifact].leave(&Gap::new(Cause::Adapter, detail), port.element.line);
    }
}
