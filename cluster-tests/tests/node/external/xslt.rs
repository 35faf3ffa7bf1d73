//! `fermata map` gives the same bytes as `xsltproc`, on the stylesheets of the language's tests.

use std::fs;
use std::path::Path;
use std::process::Command;

use cluster_tests::files_in;

use crate::site;

#[test]
fn maps_agree_with_xsltproc() {
    let cases =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../node/language/tests/documents/stylesheets");
    let (site, mut names) = (site(), Vec::new());
    for folder in ["", "parts", "codes"] {
        for file in files_in(&cases.join(folder)).into_iter().filter(|it| it.is_file()) {
            let name = file.strip_prefix(&cases).unwrap().to_str().unwrap().to_owned();
            site.write(&name, fs::read(&file).unwrap());
            names.push(name);
        }
    }
    names.retain(|name| name.ends_with(".xsl") && !name.contains('/'));
    assert!(names.len() > 20, "{names:?}");
    for name in names {
        site.write(
            "app.yaml",
            format!(
                "{{ application: a, messages: {{ In: {{ format: xml }}, Out: {{ format: bytes }} }}, \
                 maps: {{ m: {{ type: Out, xslt: {name}, documents: codes }} }} }}"
            ),
        );
        let mut xsltproc = Command::new("xsltproc");
        xsltproc.args(["--nonet", &name, "source.xml"]).current_dir(site.path(""));
        let [ours, theirs] =
            [site.fermata("map . m source.xml --type In"), xsltproc].map(|mut command| {
                let output = command.output().unwrap();
                assert!(
                    output.status.success(),
                    "{name}: {}",
                    String::from_utf8_lossy(&output.stderr)
                );
                output.stdout.escape_ascii().to_string()
            });
        assert_eq!(ours, theirs, "{name}");
    }
}
