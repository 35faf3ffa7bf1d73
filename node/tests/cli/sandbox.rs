//! A temporary folder in which to run `fermata`.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, iter, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

/// A job's instance faults if it has no `size`. Nothing subscribes to a note.
pub(crate) const JOBS: &str = "\
application: jobs
messages:
  Job: { format: json, when: has(body.job), promote: { Name: body.job } }
  Note: { format: json, when: has(body.note) }
ports:
  desk: { receive: api }
orchestrations:
  work:
    correlations: { name: [Name] }
    steps:
      - receive: Job
        as: job
        initialize: name
      - set:
          sizes: ${[job.body.size]}
      - receive: Job
        follow: name
";

pub(crate) fn invoices() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/invoices")
}

pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// `arguments` are split at spaces. A node listens on a port of the system's choosing.
    pub(crate) fn fermata(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fermata"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command.env_clear().env("FERMATA_LISTEN", "127.0.0.1:0");
        command
    }
}

pub(crate) struct Finished {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Finished {
    pub(crate) fn objects(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }
}

pub(crate) fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[track_caller]
pub(crate) fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

pub(crate) trait Exits {
    /// Runs it to its end, which must come with `status`.
    #[track_caller]
    fn exits(&mut self, status: i32) -> Finished;
}

impl Exits for Command {
    fn exits(&mut self, status: i32) -> Finished {
        let output = self.output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{self:?}\n{stdout}\n{stderr}");
        Finished { stdout, stderr }
    }
}

/// A running `fermata node`, which is killed if the test does not stop it.
pub(crate) struct Node<'a> {
    sandbox: &'a Sandbox,
    process: Child,
    address: String,
    log: mpsc::Receiver<String>,
}

impl<'a> Node<'a> {
    pub(crate) fn start(sandbox: &'a Sandbox) -> Self {
        Self::start_as(sandbox, "node")
    }

    pub(crate) fn start_as(sandbox: &'a Sandbox, command: &str) -> Self {
        let mut command = sandbox.fermata(&format!("{command} --log json"));
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, log)) = (process.stderr.take().unwrap(), mpsc::channel());
        thread::spawn(move || {
            BufReader::new(lines).lines().try_for_each(|it| sender.send(it.unwrap()))
        });
        let mut node = Self { sandbox, process, address: String::new(), log };
        node.address = node.logs("listening")["address"].as_str().unwrap().to_owned();
        node
    }

    /// Waits for the next line of its log whose message holds `part`.
    pub(crate) fn logs(&self, part: &str) -> Value {
        let next = || self.log.recv_timeout(Duration::from_secs(120)).expect(part);
        let mut lines = iter::repeat_with(|| json_lines(&next()).remove(0));
        lines.find(|line| line["message"].as_str().unwrap().contains(part)).unwrap()
    }

    /// A client command for this node.
    pub(crate) fn fermata(&self, arguments: &str) -> Command {
        let mut command = self.sandbox.fermata(arguments);
        command.args(["--server", &self.address]);
        command
    }

    /// Asks until the list has something in it.
    pub(crate) fn first_of(&self, list: &str) -> Value {
        let first = || self.fermata(list).arg("--json").exits(0).objects().into_iter().next();
        (0..1_000).find_map(|_| first()).unwrap_or_else(|| panic!("`{list}` stays empty"))
    }

    pub(crate) fn stop(mut self, signal: Signal) -> Option<i32> {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
        self.process.wait().unwrap().code()
    }
}

impl Drop for Node<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
