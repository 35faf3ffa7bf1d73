//! Runs XSLT in `xsltproc`: a child process can be given limits, and its crash takes no node down.
//!
//! The compiler has refused all in a stylesheet that could read a file.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::{fs, thread};

use bytes::Bytes;
use bytesize::ByteSize;
use fermata_language::{Application, Bundle, Limits, MapRule};

use crate::config::show;

const PROGRAM: &str = "xsltproc";
const GUARDS: [&str; 4] = ["--nonet", "--nowrite", "--nomkdir", "--novalid"];
/// Our own limits take the place of its 10 MB for one text.
const NO_SIZE_LIMITS: &str = "--huge";
/// How much is kept of the end of what it says went wrong.
const COMPLAINT_BYTES_MAX: usize = 1_000;
/// Its memory, as a multiple of the limit on a message: a tree takes many times its text.
#[cfg(target_os = "linux")]
const MEMORY_PER_BYTE: u64 = 64;

/// An [`Xslt`](fermata_language::Xslt).
pub fn transform(stylesheet: &Bundle, source: Bytes, limits: &Limits) -> Result<Bytes, String> {
    run(stylesheet, Some(source), limits)
}

/// Whether this machine can run all of an application's XSLT maps.
pub fn check_stylesheets(application: &Application, limits: &Limits) -> Result<(), String> {
    application.maps.iter().try_for_each(|(name, map)| match &map.rule {
        MapRule::Xslt(stylesheet) => run(stylesheet, None, limits)
            .map(drop)
            .map_err(|cause| format!("cannot use the map {name}: {cause}")),
        MapRule::Body(_) => Ok(()),
    })
}

/// With no `source`, it only compiles the stylesheet.
fn run(stylesheet: &Bundle, source: Option<Bytes>, limits: &Limits) -> Result<Bytes, String> {
    let folder = unpack(stylesheet)
        .map_err(|error| format!("cannot write the stylesheet to a temporary folder: {error}"))?;
    let main = Path::new(".").join(&stylesheet.main);
    let spawned = Command::new(PROGRAM)
        .args(GUARDS)
        .arg(NO_SIZE_LIMITS)
        .args([main.as_os_str()].into_iter().chain(source.as_ref().map(|_| OsStr::new("-"))))
        .current_dir(&folder)
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| name == "PATH"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let child = spawned.map_err(|error| match error.kind() {
        ErrorKind::NotFound => format!(
            "XSLT needs the program {PROGRAM}, which is not on the PATH; install it, as with \
             `apt install xsltproc`"
        ),
        _ => format!("cannot start {PROGRAM}: {error}"),
    })?;
    confine(&child, limits);
    converse(child, &source.unwrap_or_default(), limits)
}

fn unpack(stylesheet: &Bundle) -> io::Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("fermata-xslt-").tempdir()?;
    for (name, text) in &stylesheet.files {
        let path = folder.path().join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, text)?;
    }
    Ok(folder)
}

/// It waits for its source, so this comes in time. The limit on CPU ends it if the node is killed.
#[cfg(target_os = "linux")]
fn confine(child: &Child, limits: &Limits) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let memory = (limits.message_bytes as u64 * MEMORY_PER_BYTE).max(1 << 30);
    let seconds = limits.xslt_time.as_secs() + 2;
    for (resource, most) in [(Resource::As, memory), (Resource::Cpu, seconds), (Resource::Core, 0)]
    {
        let limit = Rlimit { current: Some(most), maximum: Some(most) };
        prlimit(Some(Pid::from_child(child)), resource, limit).ok();
    }
}

#[cfg(not(target_os = "linux"))]
fn confine(_: &Child, _: &Limits) {}

fn converse(mut child: Child, source: &[u8], limits: &Limits) -> Result<Bytes, String> {
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, stdout), mut stderr) = pipes.expect("all three are piped");
    let limit = limits.message_bytes as u64;
    thread::scope(|scope| {
        let (done, output) = mpsc::channel();
        scope.spawn(move || {
            // It reads all of its source before it writes, and says why itself if it does not.
            stdin.write_all(source).ok();
            drop(stdin);
            done.send(read(stdout, limit + 1)).ok();
        });
        let complaint = scope.spawn(move || {
            let (mut end, mut more) = (Vec::new(), vec![0]);
            while !more.is_empty() {
                more = read(&mut stderr, COMPLAINT_BYTES_MAX as u64);
                end.extend(&more);
                end.drain(..end.len().saturating_sub(COMPLAINT_BYTES_MAX));
            }
            Vec::from_iter(String::from_utf8_lossy(&end).split_whitespace()).join(" ")
        });
        let output = match output.recv_timeout(limits.xslt_time) {
            Ok(output) if output.len() as u64 <= limit => Ok(output),
            Ok(_) => Err(format!("it gives over {} (--max-message)", ByteSize(limit))),
            Err(_) => Err(format!("it took over {} (--max-xslt-time)", show(limits.xslt_time))),
        };
        if output.is_err() {
            child.kill().ok();
        }
        let status = child.wait().map_err(|error| format!("cannot wait for {PROGRAM}: {error}"))?;
        match (output?, complaint.join().unwrap_or_default()) {
            // It passes over an instruction that it does not know, and still succeeds.
            (_, complaint) if source.is_empty() && complaint.contains("compilation error") => {
                Err(complaint)
            }
            (output, _) if status.success() => Ok(output.into()),
            (_, complaint) if complaint.is_empty() => Err(format!("{PROGRAM} ended with {status}")),
            (_, complaint) => Err(complaint),
        }
    })
}

/// A pipe fails only when its process has, which its status then shows.
fn read(pipe: impl Read, bytes_max: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    pipe.take(bytes_max).read_to_end(&mut bytes).ok();
    bytes
}
