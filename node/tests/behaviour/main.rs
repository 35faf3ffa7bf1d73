//! The engine's behaviour, as applications with their `*.test.yaml`: a folder for each topic.

use std::path::Path;
use std::process::Command;

#[test]
fn every_case_passes() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/behaviour").read_dir().unwrap();
    let topics: Vec<_> = cases.map(|it| it.unwrap().path()).filter(|it| it.is_dir()).collect();
    assert!(!topics.is_empty());
    for topic in topics {
        let done = Command::new(env!("CARGO_BIN_EXE_fermata")).arg("test").arg(&topic).output();
        let done = done.unwrap();
        let [results, remarks] = [&done.stdout, &done.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(done.status.success(), "{}:\n{results}{remarks}", topic.display());
    }
}
