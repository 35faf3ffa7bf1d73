//! `fermata import`, on solutions that are written here.

mod code;
mod files;
mod maps;
mod orchestrations;
mod ports;
mod solutions;

use std::fs;

use serde_json::Value;

use self::files::project;
use crate::sandbox::{Exits, Sandbox};

/// The solution `Shop`, and what an import has made of it in `out/Shop`.
struct Imported {
    sandbox: Sandbox,
    artifacts: Vec<Value>,
}

impl Imported {
    /// One project has all the files. The application must pass `check`.
    #[track_caller]
    fn of(files: &[(&str, String)]) -> Self {
        let sandbox = Sandbox::new();
        files.iter().for_each(|(name, text)| sandbox.write(&format!("Shop/{name}"), text));
        sandbox.write("Shop/Shop.btproj", project("Shop", files.iter().map(|it| it.0)));
        let artifacts = sandbox.fermata("import Shop --out out --json").exits(0).objects();
        sandbox.fermata("check out/Shop").exits(0);
        Self { sandbox, artifacts }
    }

    #[track_caller]
    fn artifact(&self, kind: &str, name: &str) -> &Value {
        let found = self.artifacts.iter().find(|it| it["kind"] == kind && it["name"] == name);
        found.unwrap_or_else(|| panic!("no {kind} {name} in {:#?}", self.artifacts))
    }

    #[track_caller]
    fn all_native(self) -> Self {
        let others = Vec::from_iter(self.artifacts.iter().filter(|it| it["result"] != "native"));
        assert!(others.is_empty(), "{others:#?}");
        self
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.sandbox.path(&format!("out/Shop/{path}"))).unwrap()
    }

    /// `steps` are those of one test.
    #[track_caller]
    fn passes(&self, steps: &str) {
        let steps = steps.trim_start_matches('\n').replace('\n', "\n    ");
        self.sandbox.write("out/Shop/own.test.yaml", format!("tests:\n  it:\n    {steps}\n"));
        let run = self.sandbox.fermata("test out/Shop").output().unwrap();
        let yaml =
            fs::read_dir(self.sandbox.path("out/Shop")).unwrap().map(|it| it.unwrap().path());
        let yaml = yaml.filter(|it| it.extension().is_some_and(|it| it == "yaml"));
        let said = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
        assert!(
            run.status.success(),
            "{}\n{said}",
            String::from_iter(yaml.flat_map(fs::read_to_string))
        );
    }
}
