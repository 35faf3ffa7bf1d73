//! A receive location becomes a port.

use std::rc::Rc;

use super::{Port, Ports, endpoint, stop};
use crate::artifact::Kind;
use crate::code::Cel;
use crate::draft::{Draft, ImportedMap, XmlType, child};
use crate::gap::{Cause, Outcome, gap};
use crate::pipeline::{Codec, Pipeline, items_of};
use crate::xml::{Element, is_yes};
use crate::yaml::{Mapping, Yaml};

pub(super) fn write(ports: &Ports, index: usize, location: usize, draft: &mut Draft) {
    let port = &ports.all[index];
    let (name, line) = (
        &port.names[location],
        port.locations().get(location).map_or(port.element.line, |it| it.line),
    );
    let artifact = draft.record(Kind::Port, &port.path, name);
    let tag = format!("port {name}");
    let before = draft.settings.clone();
    let translated =
        draft.accepted(&tag).and_then(|()| translate(ports, port, location, artifact, draft));
    let definition = match translated {
        Ok(definition) => Yaml::from(definition).tagged(tag),
        Err(gap) => {
            draft.settings = before;
            draft.artifacts[artifact].leave(&gap, line);
            let definition = Mapping::of("receive", "api")
                .with_any("two_way", port.is_two_way().then_some(true));
            let definition =
                definition.with("type", draft.any_bytes()).with("map", stop(draft, name, &gap));
            let address = port.locations().get(location).map_or("", |it| it.text_of("Address"));
            Yaml::from(definition).commented(gap.to_do(address))
        }
    };
    draft.ports.set(name, definition);
}

fn translate(
    ports: &Ports,
    port: &Port,
    location: usize,
    artifact: usize,
    draft: &mut Draft,
) -> Outcome<Mapping> {
    let Some(element) = port.locations().get(location).copied() else {
        // Publishing through the API is all that it can take.
        return Ok(Mapping::of("receive", "api").with("type", draft.any_bytes()));
    };
    let locate = |it: &Element| {
        let all = it.at("ReceiveLocations/ReceiveLocation");
        all.iter()
            .find(|it| it.get("Name") == element.get("Name"))
            .or(all.get(location))
            .copied()
            .cloned()
    };
    let (options, rows) = endpoint::options(port, &port.names[location], &locate, artifact, draft)?;
    endpoint::compare_environments(port, artifact, draft);
    port.check_way_back(element, draft)?;
    let (pipeline, maps) = (port.pipeline(element, "ReceivePipeline", draft)?, port.maps(draft)?);
    Port::note_unfinished(&maps, artifact, element.line, draft);
    let names = Vec::from_iter(maps.iter().map(|it| it.name.clone()));
    let reading = match (rows, &pipeline.codec) {
        (Some(map), _) => Mapping::of("map", Yaml::names([map].into_iter().chain(names))),
        // SOAP is XML, whatever the pipeline.
        (None, Codec::None) if options.get("soap").is_some() => {
            Mapping::of("type", draft.any_xml())
        }
        (None, Codec::None) => Mapping::of("type", draft.any_bytes()),
        (None, _) => Reading { port, pipeline: &pipeline, maps: names }
            .options(wanted(ports, port, &maps, draft), draft)?,
    };
    if element.text_of("Enable") == "false" {
        draft.artifacts[artifact]
            .remark("It is disabled in the bindings. If it is to stay so, remove it or stop it.");
    }
    let routes = is_yes(port.element.text_of("RouteFailedMessage"));
    Ok(options.and(reading).with_any("on_failure", routes.then_some("route")))
}

/// The types that something would take from the port. BizTalk would recognise the others, only to
/// suspend them.
fn wanted(ports: &Ports, port: &Port, maps: &[Rc<ImportedMap>], draft: &Draft) -> Vec<Rc<XmlType>> {
    let mut wanted = Vec::from_iter(
        maps.iter()
            .map(|it| it.sources[0].clone())
            .chain(port.usage.types.iter().flatten().cloned()),
    );
    let mut is_open = port.usage.types.iter().any(Option::is_none);
    let of_ports =
        (0..ports.all.len()).map(|it| (None, ports.filter_of(it))).filter(|it| !it.1.0.is_empty());
    for (xml, filter) in ports.direct.iter().cloned().chain(of_ports) {
        let named = if filter.0.is_empty() { vec![None] } else { filter.takes_from(port) };
        match xml {
            Some(xml) => wanted.extend(named.first().map(|_| xml)),
            None => {
                is_open |= named.contains(&None);
                wanted.extend(
                    draft
                        .xml_types()
                        .filter(|it| named.contains(&Some(&it.message_type())))
                        .cloned(),
                );
            }
        }
    }
    if is_open || wanted.is_empty() {
        wanted.extend(draft.xml_types().cloned());
    }
    wanted
}

/// Of types that have the same root, the first.
pub(super) fn distinct(types: impl IntoIterator<Item = Rc<XmlType>>) -> Vec<Rc<XmlType>> {
    let mut seen = std::collections::HashSet::new();
    types.into_iter().filter(|it| seen.insert(it.message_type())).collect()
}

struct Reading<'a> {
    port: &'a Port,
    pipeline: &'a Pipeline,
    maps: Vec<String>,
}

impl Reading<'_> {
    fn options(&self, wanted: Vec<Rc<XmlType>>, draft: &mut Draft) -> Outcome<Mapping> {
        let is_two_way = self.port.is_two_way();
        let (mut types, mut conversions) = (Vec::new(), Vec::new());
        // Has a type that only this port knows made into the XML that it stands for.
        let mut convert = |draft: &mut Draft, from: String, xml: &XmlType, body: &str| {
            let map = Mapping::of("from", &from)
                .with("type", &xml.name)
                .with("body", format!("${{{body}}}"));
            conversions.push(draft.helper_map(&format!("{from}_to_{}", xml.name), map)?);
            draft.usable(from)
        };
        let mut split = None;
        match &self.pipeline.codec {
            Codec::Flat { .. } => {
                let layout = self.pipeline.layout(!is_two_way)?;
                let (file, body) = (draft.flat_type(&layout), child("body", &layout.body.root));
                match (is_two_way, layout.header.is_some() || layout.trailer.is_some()) {
                    (true, true) => {
                        types.push(convert(draft, file, &layout.body, &format!("source.{body}"))?)
                    }
                    (true, false) => types.push(convert(draft, file, &layout.body, "source.body")?),
                    (false, _) => {
                        split = Some((body, vec![layout.body.name.clone()]));
                        types.push(draft.usable(file)?);
                    }
                }
            }
            Codec::Json(xml) => {
                let json = draft.any_json();
                types.push(convert(draft, json, xml, "source.body")?);
            }
            Codec::Edi => {
                for xml in distinct(draft.xml_types().cloned().collect::<Vec<_>>()) {
                    if let Some(format) = xml.schema.edi_format() {
                        let edi = draft.edi_type(&xml, format);
                        types.push(convert(draft, edi, &xml, "source.body")?);
                    }
                }
                if types.is_empty() {
                    return gap(Cause::Missing, "the solution has no EDI schema for it to receive");
                }
            }
            Codec::Xml { envelopes, documents, takes_any } => {
                let is_envelope = |it: &Rc<XmlType>| it.schema.body_xpath(&it.root).is_some();
                let all = Vec::from_iter(
                    draft.xml_types().filter(|it| is_envelope(it) && documents.is_empty()).cloned(),
                );
                let envelopes =
                    if envelopes.is_empty() { distinct(all) } else { envelopes.clone() };
                let mut documents =
                    distinct(if documents.is_empty() { wanted } else { documents.clone() });
                documents.retain(|it| !is_envelope(it));
                for xml in &documents {
                    types.push(match self.pipeline.validates {
                        true => {
                            let validated = draft.validated_type(xml);
                            convert(draft, validated, xml, "source.body")?
                        }
                        false => xml.name.clone(),
                    });
                }
                if !envelopes.is_empty() && !is_two_way {
                    // An envelope inside another is refused, and not passed on whole.
                    let items = if types.is_empty() {
                        vec![others(draft, &envelopes, &self.port.names[0])]
                    } else {
                        types.clone()
                    };
                    types.extend(envelopes.iter().map(|it| it.name.clone()));
                    split = Some((items_of(&envelopes, true), items));
                } else if types.is_empty() {
                    types.push(draft.any_xml());
                } else if *takes_any {
                    types.push(others(draft, &documents, &self.port.names[0]));
                }
            }
            Codec::None => {}
        }
        let (options, maps) = (
            Mapping::of("type", Yaml::names(types)),
            Yaml::names(conversions.iter().chain(&self.maps)),
        );
        Ok(match split {
            None => options.with_any("map", maps),
            Some((items, item_types)) => options
                .with("split", items)
                .with("item_type", Yaml::names(item_types))
                .with_any("item_map", maps)
                .with_any(
                    "allow_empty",
                    matches!(self.pipeline.codec, Codec::Xml { .. }).then_some(true),
                )
                .with_any("recoverable", self.pipeline.is_recoverable.then_some(true)),
        })
    }
}

/// A type for any XML that is none of these.
pub(super) fn others(draft: &mut Draft, known: &[Rc<XmlType>], port: &str) -> String {
    let names =
        Vec::from_iter(known.iter().map(|it| format!("{}#{}", it.schema.namespace(), it.root)));
    let own = Cel::atom(
        r##"xpath(body, "concat(namespace-uri(.), '#', local-name(.))")"##,
        crate::code::Type::String,
    );
    let definition =
        Mapping::of("format", "xml").with("when", super::one_of(&own, "!=", &names).text);
    draft.plain_type(&crate::names::plain(&format!("{port}_OtherXml")), definition)
}
