//! Failures, diagnostics and remarks, on standard error.
//!
//! Invariant: once a JSON log is on, every line is JSON, so these go through the log.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::AnsiColor;
use fermata_language::Diagnostics;
use fermata_server::LogFormat;

use super::printable;

static LOG_IS_JSON: AtomicBool = AtomicBool::new(false);

/// With `logs_events`, the log also tells what becomes of each message and instance.
pub(crate) fn start_log(format: LogFormat, logs_events: bool) {
    LOG_IS_JSON.store(matches!(format, LogFormat::Json), Relaxed);
    fermata_server::init_logging(format, logs_events);
}

pub(crate) fn failure(error: &anyhow::Error) {
    if let Some(found) = error.downcast_ref() {
        return diagnostics(found);
    }
    if LOG_IS_JSON.load(Relaxed) {
        return tracing::error!("{error:#}");
    }
    let red = if has_colour() { AnsiColor::Red.on_default().bold() } else { Default::default() };
    let lines: Vec<_> = format!("{error:#}").lines().map(printable).collect();
    write(&format!("{red}error:{red:#} {}", lines.join("\n  ")));
}

pub(crate) fn diagnostics(found: &Diagnostics) {
    if !LOG_IS_JSON.load(Relaxed) {
        write(found.render(has_colour()).trim_end());
    } else if found.error_count() > 0 {
        tracing::error!("{found}");
    } else {
        tracing::warn!("{found}");
    }
}

/// For the person at the terminal, and no part of a client command's result.
pub(crate) fn remark(text: &str) {
    write(&printable(text));
}

fn has_colour() -> bool {
    AutoStream::choice(&io::stderr()) != ColorChoice::Never
}

fn write(text: &str) {
    // There is nowhere left to report that standard error is closed.
    let _ = writeln!(io::stderr(), "{text}");
}
