//! Runs `cases/`: each file or folder is a definition or a `*.test.yaml`, and the `.snap` beside it
//! is what `check` or `test` prints. A line `# --set name=value` gives an override. To renew the
//! snapshots, run with `INSTA_UPDATE=always` and read the diff.

use std::path::{Path, PathBuf};

use fermata_connectors::TRANSPORTS;
use fermata_language::{Application, Limits, Source, Test};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

fn cases() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/check/cases");
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut cases: Vec<_> =
        paths.filter(|path| path.extension().is_none_or(|it| it == "yaml")).collect();
    cases.sort();
    cases
}

fn is_test_file(case: &Path) -> bool {
    case.to_str().unwrap().ends_with(".test.yaml")
}

fn definitions() -> Vec<PathBuf> {
    cases().into_iter().filter(|case| !is_test_file(case)).collect()
}

fn read(case: &Path) -> Source {
    let mut source = Source::read(case, &Limits::default()).unwrap();
    for text in source.files.values().map(|bytes| String::from_utf8_lossy(bytes)) {
        let overrides = text.lines().filter_map(|it| it.strip_prefix("# --set ")?.split_once('='));
        source.settings.extend(overrides.map(|(name, value)| (name.into(), value.into())));
    }
    source
}

fn check(case: &Path) -> String {
    let limits = Limits::default();
    let warnings = if is_test_file(case) {
        let name = case.file_name().unwrap().to_str().unwrap();
        Test::compile(name, &std::fs::read(case).unwrap(), &limits).map(|_| String::new())
    } else {
        Application::compile(&read(case), TRANSPORTS, &limits)
            .map(|(_, warnings)| warnings.to_string())
    };
    match warnings {
        Ok(warnings) => format!("accepted\n\n{warnings}"),
        Err(errors) => format!("refused\n\n{errors}"),
    }
}

#[test]
fn each_case_gives_its_diagnostics() {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("cases");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let _bound = settings.bind_to_scope();
    for case in cases() {
        insta::assert_snapshot!(case.file_stem().unwrap().to_str().unwrap(), check(&case));
    }
}

const SLIPS: &[&str] = &[
    "", " ", "\n", "\t", "\r", ": ", "- ", "${", "}", "{", "[", "]", ", ", "'", "\"", "!", "&a ",
    "*a", "<<: ", "#", "|", ">", "?", ".", "\\", "é", "😀", "\u{feff}", "\n---\n", "null",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_mangled_case_is_refused_with_a_place_or_compiled_whole(
        case in select(definitions()),
        slips in prop::collection::vec((any::<Index>(), 0..6_usize, select(SLIPS)), 1..4),
    ) {
        let mut source = read(&case);
        let bytes = source.files.values_mut().next().unwrap();
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        for (at, length, slip) in slips {
            let start = text.floor_char_boundary(at.index(text.len() + 1));
            text.replace_range(start..text.ceil_char_boundary(start + length), slip);
        }
        *bytes = text.into();
        match Application::compile(&source, TRANSPORTS, &Limits::default()) {
            Ok((application, _)) => {
                for orchestration in application.orchestrations.values() {
                    let activates = orchestration.receives().next().is_some_and(|(_, it)| it.activates);
                    prop_assert_eq!(activates, orchestration.parameters.is_none());
                    prop_assert!(orchestration.receives().all(|(_, it)| it.activates == it.follow.is_empty()));
                }
            }
            Err(errors) => {
                let rendered = errors.render(false);
                for error in errors.iter() {
                    let place = format!("{}:{}:", error.file, error.line);
                    prop_assert!(rendered.contains(&place), "{place} is not in\n{rendered}");
                }
            }
        }
    }
}
