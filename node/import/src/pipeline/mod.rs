//! Pipelines. Nothing is left of one but what it adds to the ports and the steps that use it.

mod assembly;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::artifact::{Difference, Kind};
use crate::draft::{Draft, Layout, XmlType};
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::names::{last_part, plain, without_assembly};
use crate::xml::{Element, is_yes};

/// What a pipeline reads, or writes.
#[derive(Clone)]
pub(crate) enum Codec {
    /// The bytes pass as they are.
    None,
    /// Empty lists stand for whichever schema fits.
    Xml {
        envelopes: Vec<Rc<XmlType>>,
        documents: Vec<Rc<XmlType>>,
        takes_any: bool,
    },
    /// An assembler may leave the body to the message's type.
    Flat {
        header: Option<Rc<XmlType>>,
        body: Option<Rc<XmlType>>,
        trailer: Option<Rc<XmlType>>,
    },
    Json(Rc<XmlType>),
    Edi,
}

#[derive(Clone)]
pub(crate) struct Pipeline {
    pub(crate) codec: Codec,
    pub(crate) validates: bool,
    /// A bad message of a batch is suspended alone.
    pub(crate) is_recoverable: bool,
}

struct Component {
    /// The last part of its name, if it is one of BizTalk's own.
    name: String,
    properties: HashMap<String, String>,
}

impl Component {
    fn named(name: &str) -> Self {
        let is_stock = name.starts_with("Microsoft.BizTalk.Component.")
            || name.starts_with("Microsoft.BizTalk.Edi.Pipelines.");
        let name =
            if is_stock { last_part(without_assembly(name)) } else { without_assembly(name) };
        Self { name: name.into(), properties: HashMap::new() }
    }

    fn get(&self, property: &str) -> &str {
        self.properties.get(property).map_or("", |it| it.trim())
    }

    /// The types that a property lists.
    fn types(&self, draft: &mut Draft, property: &str, from: &Path) -> Outcome<Vec<Rc<XmlType>>> {
        let names = self.get(property).split('|').filter(|it| !it.trim().is_empty());
        names.map(|it| draft.type_named(it, from)).collect()
    }
}

fn components_of(file: &Element) -> Vec<Component> {
    let component = |element: &Rc<Element>| {
        let properties = element.at("Properties/Property").into_iter();
        let properties =
            properties.map(|it| (it.get("Name").into(), it.text_of("Value").into())).collect();
        Component { properties, ..Component::named(element.text_of("Name")) }
    };
    file.at("Stages/Stage/Components/Component").into_iter().map(component).collect()
}

/// Reports on a pipeline of the solution's. Gives it if it receives.
pub(crate) fn import(draft: &mut Draft, path: &Path) -> Option<Pipeline> {
    let artifact =
        draft.record(Kind::Pipeline, path, &plain(last_part(&draft.solution.type_name(path))));
    let read = draft.solution.xml(path).and_then(|file| {
        let receives = file.get("PolicyFilePath").to_lowercase().contains("receive");
        Pipeline::of(draft, &components_of(&file), path).map(|it| (it, receives))
    });
    let artifact = &mut draft.artifacts[artifact];
    let (pipeline, receives) = read.inspect_err(|gap| artifact.leave(gap, 1)).ok()?;
    artifact.remark("It is part of each port and step that uses it.");
    if !receives && matches!(pipeline.codec, Codec::Flat { .. }) {
        artifact.differs(Difference::FlatValues);
    }
    receives.then_some(pipeline)
}

impl Pipeline {
    /// `overrides` is what a port has changed in it.
    pub(crate) fn named(
        draft: &mut Draft,
        name: &str,
        overrides: Option<&Element>,
        from: &Path,
    ) -> Outcome<Self> {
        let stock = |name: &str| vec![Component { name: name.into(), properties: HashMap::new() }];
        let (mut components, from): (_, PathBuf) = match without_assembly(name)
            .trim_start_matches("Microsoft.BizTalk.")
            .trim_start_matches("DefaultPipelines.")
        {
            "" | "PassThruReceive" | "PassThruTransmit" => (Vec::new(), from.into()),
            "XMLReceive" => (stock("XmlDasmComp"), from.into()),
            "XMLTransmit" => (stock("XmlAsmComp"), from.into()),
            "Edi.DefaultPipelines.EdiReceive" => (stock("EdiDisassembler"), from.into()),
            "Edi.DefaultPipelines.EdiSend" => (stock("EdiAssembler"), from.into()),
            _ => {
                let missing = || {
                    Gap::new(
                        Cause::Missing,
                        format!("the pipeline {} is not found", without_assembly(name)),
                    )
                };
                let path = draft.solution.find(name, "btp", from).ok_or_else(missing)?;
                (components_of(&*draft.solution.xml(&path)?), path)
            }
        };
        for changed in overrides.iter().flat_map(|it| it.at("Stages/Stage/Components/Component")) {
            let name = Component::named(changed.get("Name")).name;
            let values = changed.at("Properties").into_iter().flat_map(|it| &it.children);
            if let Some(component) = components.iter_mut().find(|it| it.name == name) {
                component.properties.extend(values.map(|it| (it.name.clone(), it.text.clone())));
            }
        }
        Self::of(draft, &components, &from)
    }

    fn of(draft: &mut Draft, components: &[Component], from: &Path) -> Outcome<Self> {
        let mut pipeline = Self { codec: Codec::None, validates: false, is_recoverable: false };
        for component in components {
            let has = |property| !["", "0", "false"].contains(&component.get(property));
            let lacks = |what: &str| gap(Cause::Component, format!("{} {what}", component.name));
            pipeline.validates |= has("ValidateDocument") || has("ValidateDocumentStructure");
            pipeline.is_recoverable |= is_yes(component.get("RecoverableInterchangeProcessing"));
            if has("TargetCodePage") && component.get("TargetCodePage") != "65001" {
                return lacks(&format!("writes the code page {}", component.get("TargetCodePage")));
            } else if has("XmlAsmProcessingInstructions") {
                return lacks("adds processing instructions");
            }
            let mut types = |property| component.types(draft, property, from);
            let codec = match &*component.name {
                "XmlDasmComp" | "XmlAsmComp" => Codec::Xml {
                    envelopes: [types("EnvelopeSpecNames")?, types("EnvelopeDocSpecNames")?]
                        .concat(),
                    documents: types("DocumentSpecNames")?,
                    takes_any: has("AllowUnrecognizedMessage"),
                },
                "FFDasmComp" | "FFAsmComp" => Codec::Flat {
                    header: types("HeaderSpecName")?.pop(),
                    body: types("DocumentSpecName")?.pop(),
                    trailer: types("TrailerSpecName")?.pop(),
                },
                "JsonDecoder" => {
                    let is_it = |it: &&Rc<XmlType>| {
                        it.root == component.get("RootNode")
                            && it.schema.namespace() == component.get("RootNodeNamespace")
                    };
                    let Some(xml) = draft.xml_types().find(is_it) else {
                        return lacks("names a root that no schema has");
                    };
                    Codec::Json(xml.clone())
                }
                "EdiDisassembler" => Codec::Edi,
                "EdiAssembler" => {
                    return lacks(
                        "takes its envelope from an agreement; give the port an `envelope`",
                    );
                }
                "XmlValidator" => {
                    pipeline.validates = true;
                    continue;
                }
                "PartyRes" | "BatchMarkerPipelineComponent" => continue,
                _ => return lacks("has no equivalent"),
            };
            pipeline.codec = match (pipeline.codec, codec) {
                (Codec::None, codec) | (codec @ Codec::Json(_), Codec::Xml { .. }) => codec,
                _ => return lacks("is one of several that may take a message apart"),
            };
        }
        Ok(pipeline)
    }

    /// Whether XML passes it unchanged.
    pub(crate) fn is_plain(&self) -> bool {
        !self.validates && matches!(&self.codec, Codec::None)
            || matches!(&self.codec, Codec::Xml { envelopes, .. } if envelopes.is_empty() && !self.validates)
    }

    /// What a flat-file disassembler reads. One that `repeats` takes any number of bodies.
    pub(crate) fn layout(&self, repeats: bool) -> Outcome<Layout> {
        let Codec::Flat { header, body: Some(body), trailer } = self.codec.clone() else {
            return gap(Cause::Component, "the flat-file disassembler has no schema");
        };
        Ok(Layout { header, body, trailer, repeats, validates: self.validates })
    }
}

/// An expression for the messages in `body`, which is one of some envelopes or else a message itself.
pub(crate) fn items_of(envelopes: &[Rc<XmlType>], may_be_bare: bool) -> String {
    let mut paths = Vec::from_iter(
        envelopes.iter().map(|it| format!("{}/*", it.schema.body_xpath(&it.root).unwrap_or("/*"))),
    );
    if may_be_bare {
        let is_it = |it: &Rc<XmlType>| format!("local-name() = '{}'", it.root);
        paths
            .push(format!("/*[not({})]", Vec::from_iter(envelopes.iter().map(is_it)).join(" or ")));
    }
    format!("xpath(body, {})", crate::code::Cel::string(&paths.join(" | ")))
}
