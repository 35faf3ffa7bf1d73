//! A send port.

use std::rc::Rc;

use super::receive::{distinct, others};
use super::{Port, Ports, endpoint, stop};
use crate::artifact::{Difference, Kind};
use crate::bindings::Transport;
use crate::draft::{Draft, ImportedMap, XmlType};
use crate::gap::Outcome;
use crate::pipeline::{Codec, Pipeline};
use crate::xml::{Element, is_yes};
use crate::yaml::{Mapping, Yaml};

pub(super) fn write(ports: &Ports, index: usize, draft: &mut Draft) {
    let port = &ports.all[index];
    let (name, line) = (&port.names[0], port.element.line);
    // An orchestration sets a dynamic port's transport, and has a port made for it.
    if port.is_dynamic() && ports.filter_of(index).0.is_empty() {
        return;
    }
    let artifact = draft.record(Kind::Port, &port.path, name);
    let (tag, filter_tag) = (format!("port {name}"), format!("filter {name}"));
    let (filter, mut comment) = (ports.filter_of(index), String::new());
    let condition = draft
        .accepted(&filter_tag)
        .and_then(|()| filter.condition("message", ports, draft, &port.path));
    let subscription = match condition {
        Ok(_) if filter.0.is_empty() => None,
        Ok(condition) => Some(Yaml::from(condition.text).tagged(filter_tag)),
        Err(gap) => {
            draft.artifacts[artifact].leave(&gap, line);
            let clauses = filter.0.iter().map(|it| {
                Vec::from_iter(
                    it.iter().map(|it| format!("{} {} {}", it.property, it.operator, it.value)),
                )
                .join(" and ")
            });
            comment = format!(
                "It has no filter yet. {}\n",
                gap.to_do(&Vec::from_iter(clauses).join("\nor "))
            );
            None
        }
    };
    if filter
        .0
        .iter()
        .flatten()
        .any(|it| !it.property.starts_with("BTS.") && !it.property.starts_with("ErrorReport."))
    {
        draft.artifacts[artifact].differs(Difference::LetterCase);
    }
    let before = draft.settings.clone();
    let definition = match draft
        .accepted(&tag)
        .and_then(|()| translate(ports, port, subscription.clone(), artifact, draft))
    {
        Ok(definition) => Yaml::from(definition).tagged(tag),
        Err(gap) => {
            draft.settings = before;
            draft.artifacts[artifact].leave(&gap, line);
            comment += &gap.to_do(
                port.element.child("PrimaryTransport").map_or("", |it| it.text_of("Address")),
            );
            let transport = match port.is_two_way() {
                true => Mapping::of("send", "http")
                    .with("url", "https://to-do.invalid/")
                    .with("reply", replies(ports, port, draft)),
                false => Mapping::of("send", "file").with("folder", format!("out/{name}")),
            };
            transport.with_any("filter", subscription).with("map", stop(draft, name, &gap)).into()
        }
    };
    draft.ports.set(name, definition.commented(comment));
}

fn replies(ports: &Ports, port: &Port, draft: &mut Draft) -> Yaml {
    // A response that no orchestration waits for is published, and needs the types that subscriptions name.
    let filters = Vec::from_iter((0..ports.all.len()).map(|it| ports.filter_of(it)));
    let is_named = |xml: &&Rc<XmlType>| {
        filters.iter().any(|it| it.takes_from(port).contains(&Some(&xml.message_type())))
    };
    let of_orchestrations = ports.direct.iter().filter_map(|it| it.0.clone());
    let named = distinct(draft.xml_types().filter(is_named).cloned().chain(of_orchestrations));
    let is_parsed = port
        .element
        .child("ReceivePipeline")
        .is_some_and(|it| !it.get("Name").ends_with("PassThruReceive"));
    if port.usage.replies.is_empty() && is_parsed && !named.is_empty() {
        let others = others(draft, &named, &port.names[0]);
        return Yaml::list(named.iter().map(|it| &it.name).chain([&others]));
    }
    let any = draft.xml_types().all(|it| !port.usage.replies.contains(&it.name))
        && port.usage.replies.len() != 1;
    if any || port.usage.replies.is_empty() {
        draft.any_xml().into()
    } else {
        Yaml::names(&port.usage.replies)
    }
}

fn retry(transport: Option<&Rc<Element>>) -> Mapping {
    let number = |name, default| {
        transport.and_then(|it| it.text_of(name).parse::<i64>().ok()).unwrap_or(default)
    };
    let interval = Some(number("RetryInterval", 5))
        .filter(|it| *it > 0)
        .map_or("1s".into(), |it| format!("{it}m"));
    Mapping::of("count", number("RetryCount", 3)).with("interval", interval)
}

fn translate(
    ports: &Ports,
    port: &Port,
    filter: Option<Yaml>,
    artifact: usize,
    draft: &mut Draft,
) -> Outcome<Mapping> {
    let (name, element) = (&port.names[0], &port.element);
    let (options, _) = endpoint::options(
        port,
        name,
        &|it| it.child("PrimaryTransport").cloned(),
        artifact,
        draft,
    )?;
    let secondary = element
        .child("SecondaryTransport")
        .filter(|it| Transport::read(it).is_some_and(|it| !it.address.is_empty()));
    let backup = |_| {
        endpoint::options(
            port,
            &format!("{name}_backup"),
            &|it| it.child("SecondaryTransport").cloned(),
            artifact,
            draft,
        )
    };
    let backup = secondary.map(backup).transpose()?.map(|it| it.0.with("retry", retry(secondary)));
    endpoint::compare_environments(port, artifact, draft);
    port.check_way_back(element, draft)?;
    let (pipeline, maps) = (port.pipeline(element, "TransmitPipeline", draft)?, port.maps(draft)?);
    Port::note_unfinished(&maps, artifact, element.line, draft);
    let mut names = Vec::from_iter(maps.iter().map(|it| it.name.clone()));
    for xml in leaving(port, filter.is_some(), &pipeline, &maps, draft) {
        if let Some(assembly) = pipeline.assemble(draft, &xml, ("source.body", false), "source")? {
            let map = Mapping::of("from", &xml.name)
                .with("type", &assembly.type_name)
                .with("body", assembly.body);
            names.push(draft.helper_map(&format!("{}_to_{}", xml.name, assembly.type_name), map)?);
        }
    }
    let primary = element.child("PrimaryTransport");
    let is_ordered = is_yes(element.text_of("OrderedDelivery"))
        || primary.is_some_and(|it| is_yes(it.text_of("OrderedDelivery")));
    Ok(options
        .with_any("reply", port.is_two_way().then(|| replies(ports, port, draft)))
        .with_any("filter", filter)
        .with_any("map", Yaml::names(names))
        .with("retry", retry(primary))
        .with_any("backup", backup)
        .with_any("ordered", is_ordered.then_some(true))
        .with_any("on_failure", is_yes(element.text_of("RouteFailedMessage")).then_some("route")))
}

/// The types that may come to the port's pipeline.
fn leaving(
    port: &Port,
    has_filter: bool,
    pipeline: &Pipeline,
    maps: &[Rc<ImportedMap>],
    draft: &Draft,
) -> Vec<Rc<XmlType>> {
    let is_open = has_filter || port.usage.types.iter().any(Option::is_none);
    let is_named = |xml: &Rc<XmlType>| match &pipeline.codec {
        Codec::Flat { body: Some(body), .. } => body.message_type() == xml.message_type(),
        Codec::Xml { documents, .. } if !documents.is_empty() => {
            documents.iter().any(|it| it.message_type() == xml.message_type())
        }
        _ => is_open && xml.schema.body_xpath(&xml.root).is_none(),
    };
    let is_sent = |xml: &Rc<XmlType>| {
        let known = port.usage.types.iter().flatten().chain(maps.iter().map(|it| &it.targets[0]));
        known.into_iter().any(|it| Rc::ptr_eq(it, xml))
    };
    let is_mapped = |xml: &Rc<XmlType>| {
        maps.iter().any(|it| Rc::ptr_eq(&it.sources[0], xml))
            && !maps.iter().any(|it| Rc::ptr_eq(&it.targets[0], xml))
    };
    draft
        .xml_types()
        .filter(|it| (is_named(it) || is_sent(it)) && !is_mapped(it))
        .cloned()
        .collect()
}
