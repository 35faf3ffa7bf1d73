//! A map whose XSLT is a file of its own.

use std::path::{Path, PathBuf};

use fermata_language::envelope;

use super::calls::{Code, Runner};
use super::inline::calls_under;
use super::output::XSLT;
use super::prefixes::{FIXED, MSXSL};
use super::scripts::{Language, Scripts};
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::names::dotted;
use crate::solution::{self, file_name, unreadable};
use crate::xml::{self, Element};

/// Stylesheets that include each other.
const DEPTH_MAX: usize = 8;

fn find(code: &Code, name: &str) -> Outcome<PathBuf> {
    let missing = || Gap::new(Cause::Missing, format!("the file {name} is not found"));
    let extension =
        ["xml", "xsl"].into_iter().find(|it| name.to_lowercase().ends_with(it)).unwrap_or("xslt");
    code.draft.solution.find(name, extension, code.path).ok_or_else(missing)
}

/// Notes the classes that the map's XSLT may call. `custom` is its `CustomXSLT`.
pub(super) fn extension_objects(code: &mut Code, custom: &Element) -> Outcome<()> {
    let Some(name) = custom.attribute("ExtObjXmlPath").filter(|it| !it.is_empty()) else {
        return Ok(());
    };
    for object in code.draft.solution.xml(&find(code, name)?)?.all("ExtensionObject") {
        code.classes.insert(object.get("Namespace").into(), object.get("ClassName").into());
    }
    Ok(())
}

pub(super) fn stylesheet(code: &mut Code, custom: &Element) -> Outcome<String> {
    extension_objects(code, custom)?;
    let path = find(code, custom.get("XsltPath"))?;
    copy(code, &path, 0)
}

fn copy(code: &mut Code, path: &Path, depth: usize) -> Outcome<String> {
    if depth == DEPTH_MAX {
        return Err(unreadable(path, "stylesheets include each other in a circle"));
    }
    let document = xml::document(solution::bytes(path)?).map_err(|why| unreadable(path, &why))?;
    let root = envelope::root(&document).filter(|it| it.tag_name().namespace() == Some(XSLT));
    let Some((root, first)) = root.and_then(|it| Some((it, it.first_child()?))) else {
        return Err(unreadable(path, "it is not a stylesheet"));
    };
    let mut changes = Vec::new();
    for script in root.children().filter(|it| it.has_tag_name((MSXSL, "script"))) {
        let namespace =
            script.lookup_namespace_uri(script.attribute("implements-prefix")).unwrap_or_default();
        let language = Language::named(script.attribute("language").unwrap_or_default())
            .unwrap_or(Language::JScript);
        let scripts =
            code.scripts.entry(namespace.into()).or_insert_with(|| Scripts::new(language));
        scripts
            .usings
            .extend(script.children().filter_map(|it| it.attribute("namespace")).map(String::from));
        scripts.add(&String::from_iter(
            script.children().filter(|it| it.is_text()).filter_map(|it| it.text()),
        ));
        changes.push((script.range(), String::new()));
    }
    for other in root
        .children()
        .filter(|it| it.has_tag_name((XSLT, "include")) || it.has_tag_name((XSLT, "import")))
    {
        let Some(reference) = other.attribute_node("href") else { continue };
        let Some(found) = solution::find_path(solution::folder_of(path), reference.value()) else {
            return gap(
                Cause::Missing,
                format!("the stylesheet {} is not found", reference.value()),
            );
        };
        let (name, text) = (
            format!("{}/{}", code.findings.name, dotted(&file_name(&found))),
            copy(code, &found, depth + 1)?,
        );
        changes.push((
            reference.range_value(),
            if depth == 0 { name.clone() } else { dotted(&file_name(&found)) },
        ));
        match code.runner {
            Runner::Node => _ = code.draft.files.insert(format!("maps/{name}"), text.into()),
            Runner::Worker => code.draft.worker.add_file(format!("Maps/{name}"), text),
        }
    }
    if code.runner == Runner::Node
        && root.descendants().flat_map(|it| it.attributes()).any(|it| calls_microsofts(it.value()))
    {
        code.obstacle
            .get_or_insert(Gap::new(Cause::Code, "it calls functions that only .NET's XSLT has"));
    }
    let calls = calls_under(code, root)?;
    let own = FIXED.iter().filter(|(prefix, _)| ["bt", "fn"].contains(prefix));
    let own = Vec::from_iter(
        own.filter(|(prefix, _)| calls.iter().any(|it| it.1.contains(&format!("{prefix}:")))),
    );
    if let Some((prefix, _)) =
        own.iter().find(|(prefix, _)| root.lookup_namespace_uri(Some(prefix)).is_some())
    {
        return Err(code
            .obstacle
            .insert(Gap::new(Cause::MapFeature, format!("its XSLT has the prefix {prefix} itself")))
            .clone());
    }
    let mut declarations = String::from_iter(
        own.iter().map(|(prefix, namespace)| format!(" xmlns:{prefix}=\"{namespace}\"")),
    );
    let excluded = String::from_iter(own.iter().map(|it| format!("{} ", it.0)));
    match root.attribute_node("exclude-result-prefixes").map(|it| it.range_value().start) {
        Some(start) => changes.push((start..start, excluded)),
        None if !own.is_empty() => {
            declarations += &format!(" exclude-result-prefixes=\"{}\"", excluded.trim())
        }
        None => {}
    }
    let end_of_tag = first.range().start - 1;
    changes.push((end_of_tag..end_of_tag, declarations));
    if depth == 0 && !root.children().any(|it| it.has_tag_name((XSLT, "strip-space"))) {
        // BizTalk drops it before a stylesheet sees the message.
        let (at, prefix) =
            (root.last_child().map_or(0, |it| it.range().end), root.lookup_prefix(XSLT));
        changes.push((
            at..at,
            format!(
                "  <{}strip-space elements=\"*\"/>\n",
                prefix.map_or_else(String::new, |it| format!("{it}:"))
            ),
        ));
    }
    Ok(xml::edited(root, [changes, calls].concat()))
}

pub(super) fn calls_microsofts(xpath: &str) -> bool {
    ["format-date", "format-time", "utc", "number", "string-compare"]
        .iter()
        .any(|it| xpath.contains(&format!("msxsl:{it}(")))
}
