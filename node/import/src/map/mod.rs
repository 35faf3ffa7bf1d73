//! Maps become XSLT. A node runs it if all of its code has a translation, and otherwise the worker.

mod calls;
mod compiler;
mod content;
mod custom;
mod custom_functoids;
mod file;
mod functoids;
mod inline;
mod loops;
mod output;
mod prefixes;
mod records;
mod scripts;
mod values;

use std::path::Path;
use std::rc::Rc;

use self::calls::{Code, Runner};
use self::file::{MapFile, Side};
use crate::artifact::{Artifact, Difference, Kind};
use crate::draft::{Draft, ImportedMap, WORKER_PORT, XmlType};
use crate::gap::{Cause, Gap, Outcome};
use crate::names::{last_part, plain};
use crate::xml::Element;
use crate::yaml::{Mapping, Yaml};

/// The map with a .NET name.
pub(crate) fn named(draft: &mut Draft, name: &str, from: &Path) -> Outcome<Rc<ImportedMap>> {
    let missing = || Gap::new(Cause::Missing, format!("the map {name} is not found"));
    let path = draft.solution.find(name, "btm", from).ok_or_else(missing)?;
    import(draft, &path)
}

/// It fails if not even the map's types are known.
pub(crate) fn import(draft: &mut Draft, path: &Path) -> Outcome<Rc<ImportedMap>> {
    if let Some(known) = draft.imported_maps.get(path) {
        return known.clone();
    }
    let full_name = draft.solution.type_name(path);
    let name = draft.map_names.take(&[&plain(last_part(&full_name)), &plain(&full_name)]);
    let artifact = draft.record(Kind::Map, path, &name);
    let imported = translate(draft, path, &name, artifact).map(Rc::new).map_err(|gap| {
        draft.artifacts[artifact].leave(&gap, 1);
        let any = draft.any_xml();
        define(draft, &name, Mapping::of("type", any), Some(output::stopping(&gap)));
        Gap::new(Cause::Dependency, format!("the map {name} is left to do"))
    });
    draft.imported_maps.insert(path.into(), imported.clone());
    imported
}

/// With no stylesheet, the worker does it.
fn define(draft: &mut Draft, name: &str, types: Mapping, stylesheet: Option<String>) {
    let (path, tag) = (format!("maps/{name}.xsl"), format!("map {name}"));
    let definition = match stylesheet {
        Some(text) => {
            draft.files.insert(path.clone(), text.into());
            draft.file_tags.insert(path.clone(), tag.clone());
            types.with("xslt", path)
        }
        None => types.with("worker", WORKER_PORT),
    };
    draft.maps.set(name, Yaml::from(definition).tagged(tag));
}

fn translate(draft: &mut Draft, path: &Path, name: &str, artifact: usize) -> Outcome<ImportedMap> {
    let root = draft.solution.xml(path)?;
    let sides =
        [Side::read(draft, &root, "SrcTree", path)?, Side::read(draft, &root, "TrgTree", path)?];
    let [sources, targets] = [&sides[0], &sides[1]].map(|it| it.types.clone());
    let names = |types: &[Rc<XmlType>]| Yaml::names(types.iter().map(|it| &it.name));
    let types = Mapping::default()
        .with_any("from", (sources.len() == 1).then(|| names(&sources)))
        .with("type", names(&targets));

    let file = MapFile::read(&root, sides, path);
    let before = (draft.functions.clone(), draft.worker.clone());
    let mut attempt = compile(draft, &root, &file, name, Runner::Node);
    if let Some(obstacle) = attempt.obstacle.clone() {
        let native = std::mem::replace(&mut draft.functions, before.0.clone());
        let by_worker = compile(draft, &root, &file, name, Runner::Worker);
        if by_worker.findings.to_do.is_empty() {
            attempt = by_worker;
            attempt.findings.needs_worker(&format!("The worker runs it: {}.", obstacle.detail));
        } else {
            // A node stops where the worker would have been needed, and for the worker's reason.
            (draft.functions, draft.worker) = (native, before.1);
            attempt.findings.to_do = by_worker.findings.to_do;
            attempt.runner = Runner::Node;
        }
    }
    let refusal = draft.accepted(&format!("map {name}")).and_then(|()| {
        let new = draft.functions.names().skip(before.0.names().count());
        Vec::from_iter(new).into_iter().try_for_each(|it| draft.accepted(&format!("function {it}")))
    });
    if let Err(gap) = refusal {
        draft.functions = before.0;
        draft.files.insert(format!("maps/{name}.refused.xsl"), attempt.stylesheet.into());
        attempt.stylesheet = output::stopping(&gap);
        attempt.findings.leave(&gap, 1);
        attempt.runner = Runner::Node;
    }
    let Attempt { stylesheet, findings, runner, .. } = attempt;
    let Artifact { source, name: own, .. } = draft.artifacts[artifact].clone();
    draft.artifacts[artifact] = Artifact { source, name: own, ..findings };
    let is_of_worker = runner == Runner::Worker;
    define(draft, name, types, Some(stylesheet).filter(|_| !is_of_worker));
    Ok(ImportedMap { name: name.into(), sources, targets, artifact, is_of_worker })
}

struct Attempt {
    stylesheet: String,
    findings: Artifact,
    runner: Runner,
    /// The first thing that a node cannot run, and that the worker may.
    obstacle: Option<Gap>,
}

fn compile(
    draft: &mut Draft,
    root: &Element,
    file: &MapFile,
    name: &str,
    runner: Runner,
) -> Attempt {
    let mut code = Code::new(draft, runner, &file.path, name);
    let stylesheet = match root.child("CustomXSLT").filter(|it| !it.get("XsltPath").is_empty()) {
        Some(custom) => custom::stylesheet(&mut code, custom),
        None => Ok(compiler::stylesheet(&mut code, file)),
    };
    let stylesheet =
        stylesheet.and_then(|it| code.finish(&it).map(|()| it)).unwrap_or_else(|gap| {
            code.findings.leave(&gap, 1);
            output::stopping(&gap)
        });
    if stylesheet.contains("bt:now(") {
        code.findings.differs(Difference::Clock);
    }
    Attempt { stylesheet, findings: code.findings, runner, obstacle: code.obstacle }
}
