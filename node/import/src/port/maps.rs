//! The maps and the pipelines of a port.

use std::rc::Rc;

use super::adapters::sql;
use super::{Conversion, Port};
use crate::artifact::Standing;
use crate::bindings::{Transport, inner_xml};
use crate::draft::{Draft, ImportedMap, XmlType};
use crate::gap::{Cause, Outcome, gap};
use crate::map;
use crate::pipeline::Pipeline;
use crate::xml::Element;

impl Port {
    /// The one that an element such as `ReceivePipeline` names, in the port or in one of its locations.
    pub(super) fn pipeline(
        &self,
        holder: &Element,
        name: &str,
        draft: &mut Draft,
    ) -> Outcome<Pipeline> {
        let data =
            if name == "ReceivePipeline" { "ReceivePipelineData" } else { "SendPipelineData" };
        let name = holder.child(name).map_or("", |it| it.get("Name"));
        Pipeline::named(draft, name, inner_xml(holder, data).as_deref(), &self.path)
    }

    fn listed_maps(&self, list: &str, draft: &mut Draft) -> Outcome<Vec<Rc<ImportedMap>>> {
        let names =
            self.element.at(&format!("{list}/Transform")).into_iter().map(|it| it.get("FullName"));
        names.map(|name| map::named(draft, name, &self.path)).collect()
    }

    /// BizTalk applies one map at most. In this order, none takes what an earlier one has made.
    pub(super) fn maps(&self, draft: &mut Draft) -> Outcome<Vec<Rc<ImportedMap>>> {
        let (mut waiting, mut ordered) = (self.listed_maps("Transforms", draft)?, Vec::new());
        if let Some(map) = waiting.iter().find(|it| it.is_of_worker) {
            return gap(
                Cause::Shape,
                format!("the worker runs the map {}, which only a step can ask it to", map.name),
            );
        }
        while !waiting.is_empty() {
            let feeds = |map: &Rc<ImportedMap>| {
                waiting
                    .iter()
                    .any(|it| !Rc::ptr_eq(it, map) && Rc::ptr_eq(&it.sources[0], &map.targets[0]))
            };
            let Some(next) = waiting.iter().position(|it| !feeds(it)) else {
                return gap(
                    Cause::Shape,
                    "its maps lead in a circle, so a list of them would undo itself",
                );
            };
            ordered.push(waiting.remove(next));
        }
        Ok(ordered)
    }

    /// Whether what it sends depends on a message's type.
    pub(crate) fn depends_on_type(&self, draft: &mut Draft) -> bool {
        !self.element.at("Transforms/Transform").is_empty()
            || self
                .pipeline(&self.element, "TransmitPipeline", draft)
                .is_ok_and(|it| !it.is_plain())
    }

    /// Notes the maps that are left to do. They stop a message by themselves.
    pub(super) fn note_unfinished(
        maps: &[Rc<ImportedMap>],
        artifact: usize,
        line: usize,
        draft: &mut Draft,
    ) {
        for map in maps {
            if draft.artifacts[map.artifact].standing == Standing::Manual {
                let gap = crate::gap::Gap::new(
                    Cause::Dependency,
                    format!("the map {} is left to do", map.name),
                );
                draft.artifacts[artifact].leave(&gap, line);
            }
        }
    }

    /// The maps of its replies or its responses.
    pub(super) fn return_maps(&self, draft: &mut Draft) -> Outcome<Vec<Rc<ImportedMap>>> {
        self.listed_maps(
            if self.is_sending { "InboundTransforms" } else { "OutboundTransforms" },
            draft,
        )
    }

    /// What makes a response into the message that an orchestration expects, if anything must.
    pub(crate) fn response_conversions(
        &self,
        expected: &Rc<XmlType>,
        draft: &mut Draft,
    ) -> Outcome<Vec<Conversion>> {
        let map =
            self.return_maps(draft)?.into_iter().find(|it| Rc::ptr_eq(&it.targets[0], expected));
        let arrived = map.as_ref().map_or(expected, |it| &it.sources[0]);
        let transport = self.element.child("PrimaryTransport").and_then(|it| Transport::read(it));
        let of_rows =
            transport.filter(sql::is_sql).map(|_| sql::response(arrived, draft)).transpose()?;
        let mapped = map.as_ref().map(|it| Conversion {
            map: it.name.clone(),
            from: arrived.name.clone(),
            to: expected.name.clone(),
        });
        Ok(of_rows.into_iter().chain(mapped).collect())
    }

    /// What makes an orchestration's reply into the message that leaves, if anything must.
    pub(crate) fn reply_conversion(
        &self,
        reply: &Rc<XmlType>,
        draft: &mut Draft,
    ) -> Outcome<Option<Conversion>> {
        let map = self.return_maps(draft)?.into_iter().find(|it| Rc::ptr_eq(&it.sources[0], reply));
        Ok(map.map(|it| Conversion {
            map: it.name.clone(),
            from: reply.name.clone(),
            to: it.targets[0].name.clone(),
        }))
    }

    /// Fails for what a two-way port does on the way back, and no step does for it.
    pub(super) fn check_way_back(&self, holder: &Element, draft: &mut Draft) -> Outcome<()> {
        if !self.is_two_way() {
            Ok(())
        } else if !self
            .pipeline(
                holder,
                if self.is_sending { "ReceivePipeline" } else { "SendPipeline" },
                draft,
            )?
            .is_plain()
        {
            gap(Cause::Component, "the pipeline of its way back does more than pass XML")
        } else if self.usage.types.is_empty() && !self.return_maps(draft)?.is_empty() {
            gap(Cause::Shape, "it maps what comes back, which only an orchestration can do here")
        } else {
            Ok(())
        }
    }
}
