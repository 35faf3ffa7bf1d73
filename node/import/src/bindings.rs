//! Binding files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::gap::Outcome;
use crate::names::without_assembly;
use crate::solution::{Solution, unreadable};
use crate::xml::{Element, is_yes};

#[derive(Clone)]
pub(crate) struct BindingFile {
    pub(crate) path: PathBuf,
    pub(crate) root: Rc<Element>,
}

impl BindingFile {
    pub(crate) fn read(solution: &Solution, path: &Path) -> Outcome<Self> {
        let root = solution.xml(path)?;
        if root.name != "BindingInfo" {
            return Err(unreadable(path, &format!("its root is {}, not BindingInfo", root.name)));
        }
        Ok(Self { path: path.into(), root })
    }

    pub(crate) fn send_ports(&self) -> Vec<&Rc<Element>> {
        self.root.at("SendPortCollection/SendPort")
    }

    pub(crate) fn receive_ports(&self) -> Vec<&Rc<Element>> {
        self.root.at("ReceivePortCollection/ReceivePort")
    }

    pub(crate) fn services(&self) -> Vec<&Rc<Element>> {
        self.root.at("ModuleRefCollection/ModuleRef/Services/Service")
    }

    /// The applications that it names, other than the one that BizTalk comes with.
    pub(crate) fn applications(&self) -> Vec<&str> {
        let modules = self.root.at("ModuleRefCollection/ModuleRef").into_iter();
        let of_modules = modules
            .filter_map(|it| it.get("Name").strip_prefix("[Application:")?.strip_suffix(']'));
        let of_ports = [self.send_ports(), self.receive_ports()]
            .concat()
            .into_iter()
            .map(|it| it.text_of("ApplicationName"));
        of_modules
            .chain(of_ports)
            .filter(|it| !["", "BizTalk Application 1"].contains(it) && !it.contains("${"))
            .collect()
    }

    /// The assemblies that it names.
    pub(crate) fn assemblies(&self) -> Vec<&str> {
        let elements = self.root.descendants().into_iter();
        let name = |it: &'_ Rc<Element>| it.name == "ModuleRef";
        let each = elements.filter_map(|it| match name(it) {
            true => it.attribute("Name"),
            false => it
                .attribute("AssemblyQualifiedName")
                .or(it.attribute("FullyQualifiedName"))?
                .split(',')
                .nth(1),
        });
        each.map(without_assembly).collect()
    }
}

/// The XML in an element, whether it is escaped or not.
pub(crate) fn inner_xml(parent: &Element, name: &str) -> Option<Rc<Element>> {
    let element = parent.child(name)?;
    element.children.first().cloned().or_else(|| Element::embedded(&element.text))
}

/// An adapter with its settings.
#[derive(Clone)]
pub(crate) struct Transport {
    pub(crate) adapter: String,
    pub(crate) address: String,
    /// By their names in lower case.
    options: HashMap<String, Rc<Element>>,
    /// The times of day from and to which it works.
    pub(crate) window: Option<(String, String)>,
}

impl Transport {
    /// Of a receive location, or of a send port's primary or secondary transport.
    pub(crate) fn read(element: &Element) -> Option<Self> {
        let prefix = if element.name == "ReceiveLocation" { "ReceiveLocation" } else { "" };
        let own = |name: &str| format!("{prefix}{name}");
        let data = inner_xml(element, &own("TransportTypeData")).unwrap_or_default();
        let config = inner_xml(&data, "AdapterConfig").unwrap_or_default();
        let options = data
            .children
            .iter()
            .chain(&config.children)
            .map(|it| (it.name.to_lowercase(), it.clone()));
        let time = |name| Some(element.text_of(&own(name)).split_once('T')?.1.get(..5)?.to_owned());
        Some(Self {
            adapter: element.child(&own("TransportType"))?.attribute("Name")?.into(),
            address: element.text_of("Address").into(),
            options: options.collect(),
            window: time("FromTime")
                .zip(time("ToTime"))
                .filter(|_| is_yes(element.text_of(&own("ServiceWindowEnabled")))),
        })
    }

    /// The first of these options that has a value, or else empty text.
    pub(crate) fn any(&self, names: &[&str]) -> &str {
        let values = names
            .iter()
            .filter_map(|it| self.options.get(&it.to_lowercase()))
            .map(|it| it.text.trim());
        values.into_iter().find(|it| !it.is_empty()).unwrap_or_default()
    }

    pub(crate) fn get(&self, name: &str) -> &str {
        self.any(&[name])
    }

    /// An option that is XML itself.
    pub(crate) fn xml(&self, name: &str) -> Option<Rc<Element>> {
        let option = self.options.get(&name.to_lowercase())?;
        option.children.first().cloned().or_else(|| Element::embedded(&option.text))
    }
}
