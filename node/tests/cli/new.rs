//! A newcomer's first minutes: `new`, `run --watch` and completions.

use std::fs;
use std::process::Command;

use crate::sandbox::{Exits, Node, Sandbox, assert_holds};

#[test]
fn a_new_application_passes_its_tests_and_runs() {
    let sandbox = Sandbox::new();
    assert_holds(&sandbox.fermata("new apps/shop").exits(0).stdout, "fermata test apps/shop");
    assert_eq!(sandbox.fermata("check apps/shop").exits(0).stderr, "");
    sandbox.fermata("test apps/shop").exits(0);
    sandbox.fermata("run apps/shop apps/shop/samples --until-idle").exits(0);
    assert_holds(&fs::read_to_string(sandbox.path("outbox/A1.json")).unwrap(), "metronome");

    assert_holds(&sandbox.fermata("new apps/shop").exits(1).stderr, "is not empty");
    assert_holds(&sandbox.fermata("new a+b").exits(1).stderr, "--name");
    assert!(!sandbox.path("a+b").exists());
    sandbox.fermata("new a+b --name null").exits(0);
    assert_holds(&sandbox.fermata("check a+b").exits(0).stdout, "null is valid");
}

#[test]
fn watching_deploys_what_is_saved_and_outlives_a_mistake() {
    let sandbox = Sandbox::new();
    sandbox.fermata("new shop").exits(0);
    let node = Node::start_as(&sandbox, "run shop --watch");
    node.logs("watching for changes");
    let definition = fs::read_to_string(sandbox.path("shop/app.yaml")).unwrap();

    sandbox.write("shop/app.yaml", definition.replace("as: order", "ass: order"));
    node.logs("shop/app.yaml:27:");
    node.logs("goes on running");
    assert_eq!(node.first_of("apps")["version"], 1);

    sandbox.write("shop/app.yaml", definition.replace("3d", "4d"));
    node.logs("deployed");
    assert_eq!(node.first_of("apps")["version"], 2);
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = Sandbox::new().fermata("completions bash").exits(0).stdout;
    let complete = "COMP_WORDS=(fermata run --wat); COMP_CWORD=2; _fermata fermata --wat run";
    let mut bash = Command::new("bash");
    let sandbox = Sandbox::new();
    sandbox.write("try.sh", format!("{script}\n{complete}; echo ${{COMPREPLY[@]}}"));
    assert_eq!(bash.arg(sandbox.path("try.sh")).exits(0).stdout, "--watch\n");
}

#[test]
fn a_workers_project_comes_with_an_application_that_passes_its_tests() {
    let sandbox = Sandbox::new();
    for (language, program) in [("dotnet", "Program.cs"), ("python", "worker.py")] {
        sandbox.fermata(&format!("new {language} --name shop --worker {language}")).exits(0);
        assert_eq!(sandbox.fermata(&format!("check {language}")).exits(0).stderr, "");
        sandbox.fermata(&format!("test {language}")).exits(0);
        let program = fs::read_to_string(sandbox.path(&format!("{language}/{program}")));
        assert_holds(&program.unwrap(), r#"orker("shop", "pricing")"#);
    }
}
