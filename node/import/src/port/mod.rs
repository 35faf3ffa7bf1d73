//! Ports. They are named first, so that orchestrations can use them, and written last, when it is
//! known what passes through each.

mod adapters;
mod endpoint;
mod filter;
mod maps;
mod receive;
mod send;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub(crate) use self::adapters::DYNAMIC;
pub(crate) use self::filter::{Clause, Filter, one_of};
use crate::bindings::BindingFile;
use crate::draft::{Draft, WORKER_PORT, XmlType};
use crate::gap::Gap;
use crate::names::{Names, dotted};
use crate::solution::stem;
use crate::xml::{Element, escape, is_yes};
use crate::yaml::{Mapping, Yaml};

/// A map that stands between a two-way port and the orchestration, on the way back.
pub(crate) struct Conversion {
    pub(crate) map: String,
    pub(crate) from: String,
    pub(crate) to: String,
}

/// One of BizTalk's receive or send ports.
pub(crate) struct Port {
    /// In the application. A receive port has one for each of its locations.
    pub(crate) names: Vec<String>,
    pub(crate) is_sending: bool,
    /// The file that defines it.
    path: PathBuf,
    element: Rc<Element>,
    /// As each environment has it.
    environments: Vec<(String, Rc<Element>)>,
    pub(crate) usage: Usage,
}

/// What orchestrations do with a port.
#[derive(Default)]
pub(crate) struct Usage {
    /// What they send to it or take from it. `None` is any message.
    pub(crate) types: Vec<Option<Rc<XmlType>>>,
    pub(crate) operations: BTreeSet<String>,
    /// The types of the responses that they expect.
    pub(crate) replies: BTreeSet<String>,
    /// The hosts that they give a dynamic port.
    pub(crate) hosts: BTreeSet<String>,
    /// The properties that they set for a transport, such as `MailSubject`.
    pub(crate) properties: BTreeSet<String>,
}

#[derive(Default)]
pub(crate) struct Ports {
    pub(crate) all: Vec<Port>,
    names: Names,
    /// The ports that an orchestration's logical port is bound to, by the names of the two.
    bound: HashMap<(String, String), Vec<usize>>,
    /// The filters of send port groups, with their members.
    group_filters: Vec<(Filter, Vec<usize>)>,
    /// What orchestrations take from the message box.
    pub(crate) direct: Vec<(Option<Rc<XmlType>>, Filter)>,
}

/// A port that no binding file has.
pub(crate) struct Unbound<'a> {
    pub(crate) is_sending: bool,
    pub(crate) is_two_way: bool,
    pub(crate) adapter: &'a str,
    /// Empty if it has none.
    pub(crate) address: &'a str,
    pub(crate) pipeline: &'a str,
    /// For a send port, the receive port whose messages it takes.
    pub(crate) feeder: Option<&'a str>,
}

impl Port {
    pub(crate) fn original(&self) -> &str {
        self.element.get("Name")
    }

    pub(crate) fn is_two_way(&self) -> bool {
        is_yes(self.element.get("IsTwoWay"))
    }

    pub(crate) fn is_dynamic(&self) -> bool {
        self.element.get("IsStatic") == "false"
    }

    pub(crate) fn is_of_mail(&self) -> bool {
        self.element.at("PrimaryTransport/TransportType").iter().any(|it| it.get("Name") == "SMTP")
    }

    fn locations(&self) -> Vec<&Rc<Element>> {
        self.element.at("ReceiveLocations/ReceiveLocation")
    }

    /// Whether what it receives is bytes that have not been parsed.
    pub(crate) fn passes_through(&self) -> bool {
        let pipeline = |it: &&Rc<Element>| {
            it.child("ReceivePipeline")
                .is_some_and(|it| it.get("Name").ends_with("PassThruReceive"))
        };
        !self.is_sending && self.locations().iter().any(pipeline)
    }
}

impl Ports {
    /// Where files differ, the first one counts.
    pub(crate) fn of(files: &[BindingFile]) -> Self {
        let (mut ports, mut environments) = (Self::default(), Names::default());
        ports.names.take(&[WORKER_PORT]);
        for file in files {
            let environment = environments.take(&[&dotted(&stem(&file.path))]);
            for element in [file.receive_ports(), file.send_ports()].concat() {
                let known = ports.find(element.get("Name"), element.name == "SendPort");
                let index =
                    known.unwrap_or_else(|| ports.add(&[element.get("Name")], element, &file.path));
                ports.all[index].environments.push((environment.clone(), element.clone()));
            }
            let mut groups = HashMap::new();
            for group in file.root.at("DistributionListCollection/DistributionList") {
                let members = group
                    .at("SendPorts/SendPortRef")
                    .into_iter()
                    .filter_map(|it| ports.find(it.get("Name"), true));
                let (members, filter) = (Vec::from_iter(members), Filter::of_port(group));
                groups.insert(group.get("Name"), members.clone());
                if !ports.group_filters.iter().any(|it| it.0 == filter && it.1 == members) {
                    ports.group_filters.push((filter, members));
                }
            }
            for (service, port) in file
                .services()
                .into_iter()
                .flat_map(|it| it.at("Ports/Port").into_iter().map(move |port| (it, port)))
            {
                let named = |name| port.child(name).map_or("", |it| it.get("Name"));
                let single = ports
                    .find(named("SendPortRef"), true)
                    .or(ports.find(named("ReceivePortRef"), false));
                if let Some(bound) =
                    single.map(|it| vec![it]).or(groups.get(named("DistributionListRef")).cloned())
                {
                    ports
                        .bound
                        .entry((service.get("Name").into(), port.get("Name").into()))
                        .or_insert(bound);
                }
            }
        }
        ports
    }

    fn find(&self, original: &str, is_sending: bool) -> Option<usize> {
        self.all.iter().position(|it| {
            it.is_sending == is_sending && it.original().eq_ignore_ascii_case(original)
        })
    }

    fn add(&mut self, wishes: &[&str], element: &Rc<Element>, path: &Path) -> usize {
        let is_sending = element.name == "SendPort";
        let mut wishes = Vec::from_iter(wishes.iter().map(|it| dotted(it)));
        wishes.push(format!("{}-{}", wishes[0], if is_sending { "send" } else { "receive" }));
        let name = self.names.take(&Vec::from_iter(wishes.iter().map(|it| &**it)));
        let (environments, usage) = Default::default();
        let mut port = Port {
            names: vec![name.clone()],
            is_sending,
            path: path.into(),
            element: element.clone(),
            environments,
            usage,
        };
        let others = Vec::from_iter(
            port.locations().iter().skip(1).map(|it| format!("{name}.{}", dotted(it.get("Name")))),
        );
        port.names.extend(others.iter().map(|it| self.names.take(&[it])));
        self.all.push(port);
        self.all.len() - 1
    }

    pub(crate) fn bound(&self, service: &str, port: &str) -> Option<Vec<usize>> {
        self.bound.get(&(service.into(), port.into())).cloned()
    }

    pub(crate) fn bind(&mut self, service: &str, port: &str, index: usize) {
        self.bound.insert((service.into(), port.into()), vec![index]);
    }

    /// Adds a port as a binding file would have it.
    pub(crate) fn add_unbound(&mut self, wishes: &[&str], port: &Unbound, path: &Path) -> usize {
        let [name, address, adapter, pipeline] =
            [wishes[0], port.address, port.adapter, port.pipeline].map(escape);
        let filter = port.feeder.map(|it| format!(r#"<Filter><Filter><Group><Statement Property="BTS.ReceivePortName" Operator="0" Value="{}"/></Group></Filter></Filter>"#, escape(it)));
        let start = format!(r#"Name="{name}" IsTwoWay="{}""#, port.is_two_way);
        let text = match port.is_sending {
            true => format!(
                r#"<SendPort {start}><TransmitPipeline Name="{pipeline}"/>{}<PrimaryTransport>
                <Address>{address}</Address><TransportType Name="{adapter}"/></PrimaryTransport></SendPort>"#,
                filter.unwrap_or_default()
            ),
            false => format!(
                r#"<ReceivePort {start}><ReceiveLocations><ReceiveLocation><Address>{address}</Address>
                <ReceiveLocationTransportType Name="{adapter}"/><ReceivePipeline Name="{pipeline}"/>
                </ReceiveLocation></ReceiveLocations></ReceivePort>"#
            ),
        };
        let element = Element::embedded(&text).unwrap_or_default();
        let index = self.add(wishes, &element, path);
        if !address.is_empty() {
            self.all[index].environments.push(("designer".into(), element));
        }
        index
    }

    /// Its own, and those of its groups.
    pub(crate) fn filter_of(&self, index: usize) -> Filter {
        let of_groups =
            self.group_filters.iter().filter(|it| it.1.contains(&index)).map(|it| it.0.0.clone());
        let own = Filter::of_port(&self.all[index].element).0;
        Filter(of_groups.fold(own, |all, more| [all, more].concat()))
    }

    /// Whether messages may leave by a subscription that tests this property.
    pub(crate) fn routes_by(&self, property: &str) -> bool {
        (0..self.all.len()).any(|it| self.filter_of(it).tests(property))
    }

    pub(crate) fn write(&self, draft: &mut Draft) {
        for (index, port) in self.all.iter().enumerate().filter(|it| !it.1.is_sending) {
            (0..port.names.len()).for_each(|location| receive::write(self, index, location, draft));
        }
        for index in (0..self.all.len()).filter(|it| self.all[*it].is_sending) {
            send::write(self, index, draft);
        }
    }
}

/// A map that fails whatever it is given, and so has its port suspend the message.
fn stop(draft: &mut Draft, port: &str, gap: &Gap) -> String {
    let body = format!("${{fail({})}}", crate::code::Cel::string(&gap.reason()));
    let (name, any) = (
        draft.map_names.take(&[&crate::names::plain(&format!("{port}_to_do"))]),
        draft.any_bytes(),
    );
    draft.maps.set(
        &name,
        Yaml::from(Mapping::of("type", any).with("body", body)).commented(format!(
            "Suspends whatever comes to the port {port}, until that is finished."
        )),
    );
    name
}
