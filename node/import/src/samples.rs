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

/// Each is a run of the engine.
const TRIALS_MAX: usize = 40;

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
    let files =
        ["xml", "txt", "csv", "json", "edi"].into_iter().flat_map(|it| solution.files_of(it));
    let is_near = |path: &Path| {
        path.starts_with(home)
            || home.starts_with(folder_of(path)) && path.starts_with(solution.scope())
    };
    let files =
        files.filter(|it| !application.receive_ports.is_empty() && is_near(it) && is_small(it));
    // A port that takes anything would take a binding file too, and so would a lenient flat-file schema.
    let described = |is_xml: bool| {
        let types = application.types.values();
        Vec::from_iter(
            types
                .filter(|it| if it.format.name() == "flat" { !is_xml } else { it.root.is_some() })
                .map(|it| it.name.clone()),
        )
    };
    let has_password = |path: &Path| {
        solution::text(path)
            .is_ok_and(|it| without_passwords(&it) != it || it.contains("<BindingInfo"))
    };
    let (mut tests, mut names, mut seen, mut trials) =
        (Mapping::default(), Names::default(), HashSet::new(), 0);
    for (path, bytes) in
        files.filter_map(|path| Some((path, Bytes::from(solution::bytes(path).ok()?))))
    {
        let limits = Limits::default();
        let is_message = || {
            let types = described(solution.xml(path).is_ok());
            types.chunks(1).any(|it| application.admit_as(it, bytes.clone(), &limits).is_ok())
                && !has_password(path)
        };
        let takes = |port: &&ReceivePort| {
            application.admit(port, bytes.clone(), None, &limits).is_ok() && is_message()
        };
        let Some(port) = application.receive_ports.values().find(takes) else { continue };
        if trials == TRIALS_MAX || tests.0.len() == TESTS_MAX {
            break;
        } else if !seen.insert(bytes.clone()) {
            continue;
        }
        trials += 1;
        let file = format!("samples/{}", names.take(&[&dotted(&file_name(path))]));
        source.files.insert(file.clone(), bytes);
        let (title, publish) = (
            format!("{} gets through {}", &file["samples/".len()..], port.name),
            Mapping::of("publish", &*port.name).with("file", &file),
        );
        let test = |instances: Option<Yaml>| {
            let expected =
                Mapping::of("messages", Yaml::List(Vec::new())).with_any("instances", instances);
            Mapping::of(
                &title,
                vec![publish.clone().into(), Mapping::of("expect", expected).into()],
            )
        };
        let states = ["completed", "waiting"].into_iter().flat_map(|state| {
            (1..=2).map(move |count| Yaml::list(vec![Mapping::of("state", state); count]))
        });
        let expectations = states.map(Some).chain([Some(Yaml::Scalar("[]".into()))]);
        let text = |test: &Mapping| Written::of("", &Mapping::of("tests", test.clone())).text();
        match expectations.map(test).find(|it| passes(source, &text(it))) {
            Some(test) => tests = tests.and(test),
            None => _ = source.files.remove(&file),
        }
    }
    if !tests.is_empty() {
        source.files.insert(
            "samples.test.yaml".into(),
            Written::of(HEADING, &Mapping::of("tests", tests)).text().into(),
        );
    }
}
