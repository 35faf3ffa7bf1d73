//! A test to start from, for each message in the solution that a port of the application takes.

use std::collections::HashSet;
use std::path::Path;

use bytes::Bytes;
use fermata_language::{Application, Limits, ReceivePort, Source};

use crate::gap::without_passwords;
use crate::names::{Names, dotted};
use crate::solution::{self, Solution, file_name, folder_of};
use crate::yaml::{Mapping, Written, Yaml};

const SAMPLE_BYTES_MAX: u64 = 256 << 10;
const TESTS_MAX: usize = 10;

/// Each trial of a test compiles the application. No sample is begun once this much has been compiled.
const COMPILED_BYTES_MAX: usize = 4 << 20;

const HEADING: &str =
    "The solution's own sample messages. Add what each port must get, under `sent`.";

/// Only tests that pass are kept.
pub(crate) fn add_tests(
    application: &Application,
    source: &mut Source,
    solution: &Solution,
    home: &Path,
    passes: &dyn Fn(&Source, &str) -> bool,
) {
    let is_small = |path: &Path| path.metadata().is_ok_and(|it| it.len() < SAMPLE_BYTES_MAX);
    let is_near = |path: &Path| {
        path.starts_with(home)
            || home.starts_with(folder_of(path)) && path.starts_with(solution.scope())
    };
    let paths =
        ["xml", "txt", "csv", "json", "edi"].into_iter().flat_map(|it| solution.files_of(it));
    let paths =
        paths.filter(|it| !application.receive_ports.is_empty() && is_near(it) && is_small(it));
    let size = source.files.values().map(Bytes::len).sum::<usize>();
    let (mut tests, mut names, mut seen, mut compiled) =
        (Mapping::default(), Names::default(), HashSet::new(), 0);
    for path in paths {
        if compiled > COMPILED_BYTES_MAX || tests.0.len() == TESTS_MAX {
            break;
        }
        let bytes = Bytes::from(solution::bytes(path).unwrap_or_default());
        let Some(port) = port_for(application, &bytes, solution.xml(path).is_ok()) else {
            continue;
        };
        if has_password(path) || !seen.insert(bytes.clone()) {
            continue;
        }
        let name = names.take(&[&dotted(&file_name(path))]);
        let (title, file) =
            (format!("{name} gets through {}", port.name), format!("samples/{name}"));
        source.files.insert(file.clone(), bytes);
        let test = |instances: Option<Yaml>| {
            let publish = Mapping::of("publish", &*port.name).with("file", &file);
            let mut expected = Mapping::of("messages", Yaml::List(Vec::new()));
            instances.into_iter().for_each(|it| expected.set("instances", it));
            Mapping::of(&title, Yaml::list([publish, Mapping::of("expect", expected)]))
        };
        let mut holds = |test: &Mapping| {
            compiled += size;
            passes(source, &Written::of("", &Mapping::of("tests", test.clone())).text())
        };
        let found = match Some(test(None)).filter(&mut holds) {
            Some(_) if !application.orchestrations.is_empty() => {
                outcomes().map(Some).map(test).find(holds)
            }
            routed => routed,
        };
        match found {
            Some(test) => tests = tests.and(test),
            None => _ = source.files.remove(&file),
        }
    }
    if !tests.is_empty() {
        let text = Written::of(HEADING, &Mapping::of("tests", tests)).text();
        source.files.insert("samples.test.yaml".into(), text.into());
    }
}

/// The instances that a sample may leave, the likeliest first.
fn outcomes() -> impl Iterator<Item = Yaml> {
    let all = [("completed", 1), ("", 0), ("waiting", 1), ("completed", 2), ("waiting", 2)];
    all.into_iter().map(|(state, count)| Yaml::list(vec![Mapping::of("state", state); count]))
}

/// A port that takes anything does not make a file a sample, and nor does a lenient flat-file schema if it is XML.
fn port_for<'a>(
    application: &'a Application,
    bytes: &Bytes,
    is_xml: bool,
) -> Option<&'a ReceivePort> {
    let limits = Limits::default();
    let port = application
        .receive_ports
        .values()
        .find(|it| application.admit(it, bytes.clone(), None, &limits).is_ok())?;
    let types = application.types.values();
    let mut described =
        types.filter(|it| if is_xml { it.root.is_some() } else { it.format.name() == "flat" });
    let fits =
        |name| application.admit_as(std::slice::from_ref(name), bytes.clone(), &limits).is_ok();
    described.any(|it| fits(&it.name)).then_some(port)
}

fn has_password(path: &Path) -> bool {
    solution::text(path).is_ok_and(|it| without_passwords(&it) != it || it.contains("<BindingInfo"))
}
