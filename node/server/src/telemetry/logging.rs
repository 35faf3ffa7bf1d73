//! The log, on standard error.

use std::io::{self, IsTerminal};
use std::sync::atomic::Ordering::Relaxed;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::events;
use super::reasons::IS_PRIVATE;
use crate::LogFormat;

/// With `narrate`, the log also tells what becomes of each message and instance. What goes wrong
/// with one, and what a `log` step says, is always told.
pub fn init_logging(format: LogFormat, narrate: bool) {
    IS_PRIVATE.store(narrate && io::stderr().is_terminal(), Relaxed);
    let story = if narrate { Level::INFO } else { Level::WARN };
    let filter =
        Targets::new().with_target("fermata", Level::INFO).with_target(events::TARGET, story);
    let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    let layer = match format {
        LogFormat::Text => {
            let has_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
            layer.with_ansi(has_colour).boxed()
        }
        LogFormat::Json => {
            layer.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed()
        }
    };
    tracing_subscriber::registry().with(layer).with(filter).init();
    // A panic in a turn is contained, and must not break a JSON log.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(target: "fermata", panic = panic.to_string(), "internal error");
    }));
}
