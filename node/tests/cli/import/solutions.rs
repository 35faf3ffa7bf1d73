//! Whole solutions, and the folders that are written.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::Imported;
use super::files::{map, node, project, schema};
use crate::sandbox::{Exits, Sandbox, assert_holds};

/// The manual's sample, as `Orders` in a sandbox.
fn with_sample() -> Sandbox {
    let (sandbox, sample) =
        (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("import/sample"));
    std::os::unix::fs::symlink(sample, sandbox.path("Orders")).unwrap();
    sandbox
}

#[test]
fn the_manuals_sample_runs_as_it_is() {
    let sandbox = with_sample();
    assert_holds(
        &sandbox.fermata("import Orders/Orders.sln").exits(0).stdout,
        "fermata run imported/Orders",
    );
    assert_holds(&sandbox.fermata("test imported/Orders").exits(0).stdout, "1 passed");
    sandbox
        .fermata("run imported/Orders imported/Orders/samples/order.xml --files trial --until-idle")
        .exits(0);
    let invoice =
        fs::read_dir(sandbox.path("trial/out/Invoices")).unwrap().next().unwrap().unwrap();
    assert_holds(&fs::read_to_string(invoice.path()).unwrap(), "<Total>38.5</Total>");
}

#[test]
fn a_second_import_gives_the_same_bytes_and_spares_changes() {
    let sandbox = with_sample();
    let digests = |out: &str| {
        fs::read_to_string(sandbox.path(&format!("{out}/Orders/.fermata-import"))).unwrap()
    };
    ["a", "b", "a"]
        .iter()
        .for_each(|out| drop(sandbox.fermata(&format!("import Orders --out {out}")).exits(0)));
    assert_eq!(digests("a"), digests("b"));

    for left in ["worker/obj/built", "fermata-data/cluster", "out/Invoices/a.xml", ".DS_Store"] {
        sandbox.write(&format!("a/Orders/{left}"), "");
    }
    sandbox.fermata("import Orders --out a").exits(0);
    for (out, changed) in [
        ("a", "a/Orders/ports.yaml"),
        ("b", "b/Orders/notes.txt"),
        ("c", "c/Orders/app.yaml"),
        ("d", "d/REPORT.md"),
    ] {
        sandbox.write(changed, "mine");
        assert_holds(
            &sandbox.fermata(&format!("import Orders --out {out}")).exits(1).stderr,
            changed,
        );
        assert_eq!(fs::read_to_string(sandbox.path(changed)).unwrap(), "mine");
    }
}

#[test]
fn one_map_brings_its_schemas_from_other_projects_in_any_encoding() {
    let sandbox = Sandbox::new();
    let wide = |text: String| {
        Vec::from_iter(
            format!("\u{feff}<?xml version=\"1.0\" encoding=\"utf-8\"?>\r\n{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        )
    };
    let import =
        r#"<xs:import namespace="urn:Common" schemaLocation="Shop.Common"/><xs:annotation>"#;
    sandbox.write("All/All.sln", "Project(\"{}\") = \"Maps\", \"maps\\Maps.btproj\", \"{}\"\r\n");
    sandbox.write(
        "All/Types/Types.btproj",
        project("Shop", ["In.xsd", "Common.xsd", "Unused.xsd"].into_iter()),
    );
    sandbox.write(
        "All/Types/In.xsd",
        wide(schema("In{Straße}").replacen("<xs:annotation>", import, 1)),
    );
    ["Common", "Unused"].iter().for_each(|it| {
        sandbox.write(&format!("All/Types/{it}.xsd"), schema(&format!("{it}{{Id}}")))
    });
    sandbox.write("All/Maps/Maps.btproj", project("Maps", ["M.btm", "Out.xsd"].into_iter()));
    sandbox.write(
        "All/Maps/Out.xsd",
        format!("<?xml version=\"1.0\" encoding=\"utf-16\"?>{}", schema("Out{Street}")),
    );
    sandbox.write("All/Maps/M.btm", wide(map("In", "Out", &[("Street", node("Straße"))])));

    let artifacts = sandbox.fermata("import All/Maps/M.btm --json").exits(0).objects();
    let expected = json!({"source": "Maps/M.btm", "kind": "map", "application": "All", "name": "M", "result": "native", "notes": []});
    assert_eq!((artifacts.len(), artifacts.last()), (4, Some(&expected)));
    sandbox.write("in.xml", "<n:In xmlns:n='urn:In'><Straße>Å</Straße></n:In>");
    assert_holds(
        &sandbox.fermata("map imported/All M in.xml").exits(0).stdout,
        "<Street>Å</Street>",
    );
}

#[test]
fn files_that_cannot_be_read_are_reported_and_the_rest_goes_on() {
    let shop = Imported::of(&[
        ("In.xsd", schema("In{Id}")),
        ("Cut.xsd", "<xs:schema".into()),
        ("Wrong.xsd", "<Wrong/>".into()),
        ("Empty.btm", String::new()),
        ("Lost.btm", map("In", "Gone", &[])),
        ("Text.odx", "module Shop {}".into()),
        ("Live.xml", "<BindingInfo><a></BindingInfo>".into()),
    ]);
    let results = Vec::from_iter(
        shop.artifacts
            .iter()
            .map(|it| format!("{} {}", it["source"], it["result"]).replace('"', "")),
    );
    let expected = [
        "Cut.xsd manual",
        "In.xsd native",
        "Wrong.xsd manual",
        "Empty.btm manual",
        "Lost.btm manual",
        "Text.odx manual",
        "Live.xml manual",
    ];
    assert_eq!(results, expected);
    assert_holds(&shop.read("REPORT.md"), "| A file cannot be read | 5 |");
}

#[test]
fn a_project_decides_what_is_imported_and_what_is_missing() {
    let sandbox = Sandbox::new();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("import/sample");
    assert!(
        Command::new("cp").arg("-R").arg(sample).arg(sandbox.path("s")).status().unwrap().success()
    );
    let path = |name: &str| sandbox.path(&format!("s/{name}"));
    fs::copy(path("Orders/Process.odx"), path("Orders/Copy of Process.odx")).unwrap();
    fs::remove_file(path("Orders/OrderToReminder.btm")).unwrap();
    let bindings = fs::read_to_string(path("Production.xml")).unwrap();
    sandbox.write(
        "s/Production.xml",
        bindings.replacen("<BindingInfo", "<!-- <Deployed> --><BindingInfo", 1),
    );
    sandbox.write("s/Policy.xml", "<brl><ruleset></brl>");
    let results =
        |source: &str| {
            let artifacts = sandbox.fermata(&format!("import {source} --json")).exits(0).objects();
            String::from_iter(artifacts.iter().map(|it| {
                format!("{} {} {}\n", it["kind"], it["name"], it["result"]).replace('"', "")
            }))
        };
    let listed = results("s/Orders.sln");
    for line in [
        "map OrderToReminder manual",
        "orchestration Bill native",
        "port Overdue native",
        "policy Policy manual",
    ] {
        assert_holds(&listed, line);
    }
    assert_eq!(listed.matches("orchestration").count(), 2, "{listed}");
    assert_holds(&results("s"), "orchestration Copy_of_Process manual");
}

#[test]
fn schemas_that_do_not_fit_into_an_application_are_left_to_do() {
    let large = |name: &str| schema(&format!("{name}{{Id}}")) + &" ".repeat(9 << 20);
    let shop = Imported::of(&[
        ("A.xsd", large("A")),
        ("B.xsd", large("B")),
        ("Größe.xsd", schema("C{Id}")),
    ]);
    assert_eq!(shop.artifact("schema", "Grosse")["result"], "native");
    assert_holds(&shop.artifact("schema", "B")["notes"].to_string(), "over 16 MiB");
}

#[test]
fn what_is_no_solution_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("notes/a.txt", "");
    for (source, reason) in [
        ("notes", "has no schemas, maps"),
        ("notes/a.txt", "is not a folder, a .sln"),
        ("gone", "cannot read gone"),
    ] {
        assert_holds(&sandbox.fermata(&format!("import {source}")).exits(1).stderr, reason);
    }
    assert!(!sandbox.path("imported").exists());
}
