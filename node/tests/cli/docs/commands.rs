//! The manual's commands.
//!
//! | A block of | Is |
//! |---|---|
//! | `console` | run, beside its page's YAML files. What it shows of the output must match, with `…` for any text |
//! | `sh` | run by `cluster-tests/tests/node/external/manual.rs`, since it needs a cluster or other programs. Here the argument parser must take each `fermata` command in it |

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use super::page::Page;
use crate::examples::repository;
use crate::sandbox::{Exits, Node, Sandbox};

/// Where the manual's node listens. Ours is on a port of the system's choosing.
const ADDRESS: &str = "127.0.0.1:7700";
/// How long a command that starts with a `sleep` may take to show its output.
const PATIENCE: Duration = Duration::from_secs(120);

fn matches(shown: &str, output: &str) -> bool {
    let Some((start, shown)) = shown.split_once('…') else { return shown == output };
    let Some(rest) = output.strip_prefix(start) else { return false };
    (0..=rest.len()).any(|skipped| rest.get(skipped..).is_some_and(|it| matches(shown, it)))
}

fn run(sandbox: &Sandbox, address: &str, line: &str, shown: &str) {
    // The manual sleeps, where a test must wait for the outcome.
    let (line, patience) = match line.strip_prefix("sleep ") {
        Some(rest) => (rest.split_once("; ").unwrap().1, PATIENCE),
        None => (line, Duration::ZERO),
    };
    let programs = Path::new(env!("CARGO_BIN_EXE_fermata")).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &line.replace(ADDRESS, address)]).current_dir(sandbox.path("")).env_clear();
    shell.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
    shell.env("FERMATA_SERVER", address).env("FERMATA_LISTEN", "127.0.0.1:0");
    let started = Instant::now();
    loop {
        let done = shell.output().unwrap();
        let output = String::from_utf8_lossy(&done.stdout);
        if done.status.success() && (shown.is_empty() || matches(shown.trim(), output.trim())) {
            return;
        }
        assert!(started.elapsed() < patience, "`{line}` should print {shown:?}: {done:?}");
        thread::sleep(Duration::from_millis(100));
    }
}

#[test]
fn every_console_block_prints_what_it_shows() {
    for page in Page::all() {
        let sandbox = Sandbox::new();
        for folder in ["examples", "node"] {
            symlink(repository(folder), sandbox.path(folder)).unwrap();
        }
        let (mut _node, mut address) = (None, "127.0.0.1:0".to_owned());
        for block in page.blocks() {
            if let ("yaml", Some(path)) = (block.language.as_str(), block.path()) {
                sandbox.write(path, block.text.replace(ADDRESS, &address));
            }
            if block.language != "console" {
                continue;
            }
            // A failure shows this last.
            println!("{}:{}", page.name, block.line);
            for command in format!("\n{}", block.text).split("\n$ ").skip(1) {
                let (line, shown) = command.split_once('\n').unwrap_or((command, ""));
                if line.starts_with("fermata run ") && !line.contains("--until-idle") {
                    let node = Node::start_as(&sandbox, &line["fermata ".len()..]);
                    node.first_of("apps");
                    address = node.fermata("").get_args().last().unwrap().display().to_string();
                    _node = Some(node);
                } else {
                    run(&sandbox, &address, line, shown);
                }
            }
        }
    }
}

/// The arguments of each `fermata` command in a line of shell.
fn commands_in(line: &str) -> Vec<Vec<String>> {
    // The variables that stand where the parser checks a value.
    let line = line.replace("$peers", "n1=127.0.0.1:7801").replace("$pod", "n1").replace("$n", "1");
    let words = shlex::split(&line.replace("cargo run -- ", "fermata ")).expect(&line);
    let commands =
        words.split(|it| ["|", "&", "&&", ">", "<", "--", "xargs"].contains(&it.as_str()));
    let arguments = commands.filter_map(|it| it.split_first().filter(|it| it.0 == "fermata"));
    arguments.map(|it| it.1.to_vec()).collect()
}

#[test]
fn the_parser_takes_every_other_command() {
    let (sandbox, mut count) = (Sandbox::new(), 0);
    for page in Page::all() {
        for block in page.blocks().iter().filter(|it| it.language == "sh") {
            println!("{}:{}", page.name, block.line);
            for arguments in block.text.replace("\\\n", "").lines().flat_map(commands_in) {
                // The parser comes to `--help` after the other arguments, and then nothing runs.
                sandbox.fermata("").args(arguments).arg("--help").exits(0);
                count += 1;
            }
        }
    }
    assert!(count > 0, "no command was found");
}
