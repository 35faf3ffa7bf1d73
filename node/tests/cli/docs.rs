//! The manual's YAML passes `fermata check` without a warning, and its tests pass.
//!
//! | A `yaml` block that | Is |
//! |---|---|
//! | starts with `# FOLDER/FILE.yaml` | that file, beside the page's earlier files in the folder |
//! | has `application` | a whole application |
//! | is a list | steps that follow [`FIRST_STEPS`] |
//! | is any other mapping | sections, to which [`BACKDROP`] adds the names that they lack |

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sandbox::{Exits, Sandbox};

const BACKDROP: &str = "
messages:
  Order: { format: json, promote: { OrderId: body.id, Customer: body.customer } }
  Approval: { format: json, promote: { OrderId: body.order } }
  Receipt: { format: json }
  Invoice: { format: xml, root: Invoice }
maps:
  to-receipt: { type: Receipt, body: {} }
ports:
  bank: { send: http, url: 'https://bank.example', reply: Receipt }
  stock: { send: discard }
  release: { send: discard }
";

const FIRST_STEPS: &str = "\
orchestrations:
  fragment:
    correlations: { by_order: [OrderId] }
    steps:
      - { receive: Order, as: order, initialize: by_order }
      - { construct: Invoice, as: invoice, body: {} }
";

struct Block {
    line: usize,
    text: String,
}

impl Block {
    /// The folder and the file that its first line names.
    fn path(&self) -> Option<(&str, &str)> {
        let path = self.text.lines().next()?.strip_prefix("# ")?;
        path.split_once('/').filter(|_| path.ends_with(".yaml"))
    }
}

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    docs.chain([root.join("README.md")]).collect()
}

fn yaml_blocks(page: &str) -> Vec<Block> {
    let (mut lines, mut blocks) = (page.lines().zip(1..), Vec::new());
    while let Some((_, line)) = lines.find(|(text, _)| text.trim() == "```yaml") {
        let inside = lines.by_ref().take_while(|(text, _)| text.trim() != "```");
        blocks.push(Block { line, text: inside.flat_map(|(text, _)| [text, "\n"]).collect() });
    }
    blocks
}

/// Makes a whole application of a block that names no file. The block goes in as it is written.
fn complete(sandbox: &Sandbox, folder: &str, text: &str) {
    let own: Value = serde_saphyr::from_str(text).expect(text);
    let text = match own {
        Value::Array(_) => {
            text.lines().fold(FIRST_STEPS.to_owned(), |all, line| all + "      " + line + "\n")
        }
        _ => text.to_owned(),
    };
    sandbox.write(&format!("{folder}/block.yaml"), text);
    if own.get("application").is_none() {
        let mut backdrop: Value = serde_saphyr::from_str(BACKDROP).unwrap();
        for (section, entries) in backdrop.as_object_mut().unwrap() {
            entries.as_object_mut().unwrap().retain(|name, _| own[section].get(name).is_none());
        }
        backdrop["application"] = "manual".into();
        sandbox.write(&format!("{folder}/backdrop.yaml"), backdrop.to_string());
    }
}

#[test]
fn every_yaml_block_is_valid_and_every_test_passes() {
    let mut suites = 0;
    for page in pages() {
        let sandbox = Sandbox::new();
        for block in yaml_blocks(&fs::read_to_string(&page).unwrap()) {
            // A failure shows this last.
            println!("{}:{}", page.display(), block.line);
            let own_folder = format!("line-{}", block.line);
            let (folder, file) = block.path().unwrap_or((&own_folder, ""));
            match file {
                "" => complete(&sandbox, folder, &block.text),
                _ => sandbox.write(&format!("{folder}/{file}"), &block.text),
            }
            let is_suite = file.ends_with(".test.yaml");
            suites += usize::from(is_suite);
            let command = if is_suite { "test" } else { "check" };
            let warnings = sandbox.fermata(command).arg(folder).exits(0).stderr;
            assert!(warnings.is_empty(), "{warnings}");
        }
    }
    assert!(suites > 0, "the tutorial's tests were not found");
}
