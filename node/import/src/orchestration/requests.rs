//! Requests, their responses, and replies.

use super::control::or_nothing;
use super::model::Shape;
use super::routes::Route;
use super::symbols::{Content, LogicalPort, Part};
use super::translator::Translator;
use crate::artifact::Difference;
use crate::code::{Cel, Type};
use crate::gap::{Cause, Outcome, gap};
use crate::port::Conversion;
use crate::yaml::{Mapping, Yaml};

#[derive(Clone)]
pub(super) struct Request {
    /// It has no `as` yet.
    pub(super) step: Mapping,
    /// The index of its port, if that is known.
    pub(super) destination: Option<usize>,
}

impl Translator<'_, '_, '_> {
    /// The shapes that follow one in the file.
    fn after(&self, shape: &Shape) -> impl Iterator<Item = Shape> {
        self.service.shape.descendants().into_iter().skip_while(|it| it.id() != shape.id()).skip(1)
    }

    /// The receive that takes the response to a send.
    fn response_to(&self, send: &Shape) -> Option<Shape> {
        let is_same = |it: &Shape, name| it.get(name) == send.get(name);
        self.after(send).find(|it| {
            it.kind() == "Receive" && is_same(it, "PortName") && is_same(it, "OperationName")
        })
    }

    /// The ids of the scopes around a shape that have handlers.
    fn guards_of(&self, shape: &Shape) -> Vec<String> {
        let guards = |it: &Shape| {
            it.child("Catch").is_some() && it.descendants().iter().any(|it| it.id() == shape.id())
        };
        self.service
            .shape
            .descendants()
            .into_iter()
            .filter(guards)
            .map(|it| it.id().into())
            .collect()
    }

    /// BizTalk raises a request's failure at its receive. Where that has other handlers than the send, the
    /// request is made there.
    pub(super) fn request(
        &mut self,
        mut request: Request,
        message: &str,
        send: &Shape,
    ) -> Outcome<()> {
        let Some(receive) = self.response_to(send) else {
            self.wait(request.step);
            return Ok(());
        };
        let acts = |it: &Shape| ["Send", "Call", "Exec", "VariableAssignment"].contains(&it.kind());
        if self.after(send).take_while(|it| it.id() != receive.id()).any(|it| acts(&it)) {
            self.findings().differs(Difference::Request);
        }
        if self.guards_of(send) == self.guards_of(&receive) {
            return self.exchange(request, &receive);
        }
        let held = self.symbols.shared(&format!("{}_request", send.get("PortName")));
        self.set(&held, format!("${{{message}}}"));
        request.step.set("request", held);
        self.deferred.insert(receive.id().into(), request);
        Ok(())
    }

    pub(super) fn exchange(
        &mut self,
        Request { step, destination }: Request,
        receive: &Shape,
    ) -> Outcome<()> {
        let response = self.carried(receive)?;
        if self.symbols.message(receive.get("MessageName"))?.parts.len() > 1 {
            return gap(Cause::Shape, "its response has several parts");
        }
        let (mut arrives_as, mut conversions) = (self.type_of(&response)?, Vec::new());
        if let Some(index) = destination {
            if let Content::Xml(xml) = &response.content {
                conversions = self.ports.all[index].response_conversions(xml, self.draft)?;
                arrives_as = conversions.first().map_or(arrives_as, |it| it.from.clone());
            }
            self.ports.all[index].usage.replies.insert(arrives_as);
        }
        self.wait(step.with("as", &response.variable));
        if destination.is_none() && response.xml().is_some() {
            let type_name = self.type_of(&response)?;
            self.push(
                Mapping::of("construct", type_name)
                    .with("as", &response.variable)
                    .with("from", &response.variable),
            );
        }
        conversions.iter().for_each(|it| self.convert(it, &response.variable, &response.variable));
        Ok(())
    }

    fn convert(&mut self, conversion: &Conversion, from: &str, to: &str) {
        self.push(
            Mapping::of("construct", &conversion.to)
                .with("as", to)
                .with("from", from)
                .with("map", &conversion.map),
        );
    }

    pub(super) fn reply(
        &mut self,
        shape: &Shape,
        port: &LogicalPort,
        part: &Part,
        route: &Route,
    ) -> Outcome<()> {
        let key = (port.variable.clone(), shape.get("OperationName").to_owned());
        let Some((_, request)) = self.symbols.requests.iter().rfind(|it| it.0 == key).cloned()
        else {
            return gap(Cause::Shape, "it replies to a request that it has not received itself");
        };
        let mut message = part.variable.clone();
        if let (Route::Bound(bound), Some(xml)) = (route, part.xml())
            && let Some(conversion) = self.ports.all[bound[0]].reply_conversion(xml, self.draft)?
        {
            message = self.symbols.shared("outgoing");
            self.convert(&conversion, &part.variable, &message);
        }
        let is_fault = shape.get("OperationMessageName") != "Response";
        let reply = Mapping::of("reply", message)
            .with("to", &request)
            .with_any("status", is_fault.then_some(500));
        self.sends += 1;
        let asked_by = Cel::atom(format!("{request}.properties.ReplyTo"), Type::String);
        let is_asked_directly = self.services.all.iter().any(|it| {
            it.0.shape.all("PortDeclaration").iter().any(|it| {
                it.get("PortModifier") == "Uses"
                    && it.direct_binding().is_some()
                    && it.get("Type") == port.shape.get("Type")
            })
        });
        if matches!(route, Route::Bound(_))
            || matches!(route, Route::MessageBox) && !is_asked_directly
        {
            self.push(reply);
            return Ok(());
        } else if is_fault {
            return gap(Cause::Shape, "it answers another orchestration with a fault");
        }
        let publish = |it: &mut Self| {
            let message = it.stamped(
                part,
                Mapping::of("ReplyFor", asked_by.yaml()).with("ReplyTo", Yaml::null()),
                true,
            );
            it.push(Mapping::of("send", message));
        };
        match route {
            Route::MessageBox => {
                let steps = self.nested(publish);
                self.branch(&Cel::call("has", &[&asked_by], Type::Bool), steps, vec![reply.into()]);
            }
            _ => publish(self),
        }
        Ok(())
    }

    /// The branches of a Listen for a response and for a delay, if it has just those.
    fn timed_branches(&self, send: &Shape, listen: &Shape) -> Option<[Vec<Shape>; 2]> {
        let mut branches = Vec::from_iter(listen.all("ListenBranch").iter().map(Shape::statements));
        branches.sort_by_key(|it| it.first().is_some_and(|it| it.kind() == "Delay"));
        let [answered, late]: [Vec<Shape>; 2] = branches.try_into().ok()?;
        (late.first()?.kind() == "Delay" && self.response_to(send)?.id() == answered.first()?.id())
            .then_some([answered, late])
    }

    pub(super) fn is_timed_request(&mut self, send: &Shape, next: &Shape) -> bool {
        send.kind() == "Send"
            && self.timed_branches(send, next).is_some()
            && self
                .symbols
                .port(send.get("PortName"))
                .and_then(|it| self.takes_response(&it))
                .unwrap_or(false)
    }

    /// A request, and a Listen that gives its response a time limit.
    pub(super) fn timed_request(&mut self, send: &Shape, listen: &Shape) -> Outcome<()> {
        let Some([answered, late]) = self.timed_branches(send, listen) else { return Ok(()) };
        let (is_late, timeout) = (self.symbols.shared("timed_out"), self.delay(&late[0])?);
        let request = self.steps_of(send, |it| it.send(send));
        let handler = Mapping::of("fault", "Timeout")
            .with("steps", vec![Mapping::of("set", Mapping::of(&is_late, true)).into()]);
        self.set(&is_late, false);
        self.push(
            Mapping::of("scope", "none")
                .with("timeout", timeout)
                .with("steps", or_nothing(request))
                .with("catch", vec![handler.into()]),
        );
        let (late, answered) = (self.block(&late[1..]), self.block(&answered));
        self.branch(&Cel::atom(is_late, Type::Bool), late, answered);
        Ok(())
    }
}
