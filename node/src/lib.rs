//! The `fermata` command line.
//!
//! Invariants: results go to standard output, and all else to standard error. The exit status is 0
//! when done, 1 after a failure, and 2 for wrong usage. Commands reach a node only through the SDK.
//!
//! Layers, lowest first:
//! 1. `output`, `signals`
//! 2. `application`, `connection`, `input`
//! 3. `config_file`
//! 4. `commands`
//! 5. `arguments`

mod application;
mod arguments;
mod commands;
mod config_file;
mod connection;
mod input;
mod output;
mod signals;

use std::process::ExitCode;
use std::{panic, thread};

use anyhow::Context;
use fermata_language::Limits;

use crate::commands::Command;
use crate::output::report;

/// Messages are made on one thread and freed on another, which the system's allocator does slowly.
/// This one also hands out first what was freed last, and so is still in the processor's cache.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Does what the process's arguments say.
pub fn main() -> ExitCode {
    // Where huge pages are the default, each thread's first allocations would take megabytes.
    #[cfg(target_os = "linux")]
    rustix::thread::disable_transparent_huge_pages(true).ok();
    let command = arguments::parse().unwrap_or_else(|error| error.exit());
    // Checking an application recurses, and the platform decides the main thread's stack.
    let thread = thread::Builder::new().name("command".into()).stack_size(Limits::STACK_BYTES);
    thread
        .spawn(|| execute(command))
        .context("cannot start a thread")
        .and_then(|thread| thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
        .unwrap_or_else(|error| {
            report::failure(&error);
            ExitCode::FAILURE
        })
}

fn execute(command: Command) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(Limits::STACK_BYTES)
        .build()
        .context("cannot start the runtime")?;
    let status = runtime.block_on(command.execute());
    // Dropping the runtime would wait for a read of standard input that may never end.
    runtime.shutdown_background();
    status
}
