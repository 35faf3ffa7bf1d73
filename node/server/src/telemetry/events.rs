//! Puts the engine's notices in the log.
//!
//! Users' text goes only into string fields, which both formats quote and escape.

use std::time::{Duration, Instant};

use fermata_engine::{AuditEntry, Notice};
use tracing::{Level, enabled, error, info, warn};

use super::discreet;

pub(super) const TARGET: &str = module_path!();

/// A flood of messages must not become a flood of lines. History and `fermata messages` lose none.
const LINES_PER_WINDOW_MAX: u32 = 1_000;
const WINDOW: Duration = Duration::from_secs(1);

/// Progress and trouble are limited apart, so that neither crowds out the other.
#[derive(Default)]
pub(crate) struct EventLogger {
    progress: RateLimit,
    trouble: RateLimit,
}

impl EventLogger {
    pub(crate) fn tell(&mut self, notice: &Notice) {
        let is_told = match notice {
            Notice::Received { .. }
            | Notice::Started { .. }
            | Notice::Consumed { .. }
            | Notice::Delivered { .. }
            | Notice::Completed { .. } => enabled!(Level::INFO) && self.progress.take(),
            Notice::Logged { .. } => self.progress.take(),
            Notice::Audited(_) => true,
            _ => self.trouble.take(),
        };
        if is_told {
            write(notice);
        }
    }
}

fn write(notice: &Notice) {
    match notice {
        Notice::Received { message, type_name, port, file } => {
            info!(id = %message, r#type = %type_name, %port, file = file.as_deref(), "received");
        }
        Notice::Started { instance, application, orchestration } => {
            let orchestration = format_args!("{application}/{orchestration}");
            info!(%instance, %orchestration, "started");
        }
        Notice::Consumed { instance, message } => info!(id = %message, %instance, "consumed"),
        Notice::Delivered { message, port, detail } => {
            info!(id = %message, %port, to = detail, "delivered");
        }
        Notice::Completed { instance } => info!(%instance, "completed"),
        Notice::Logged { instance, text } => info!(target: "fermata", %instance, text, "log"),
        Notice::Terminated { instance, reason } => {
            info!(target: "fermata", %instance, reason = discreet(reason), "terminated");
        }
        Notice::DeliveryRetried { message, port, failures, reason } => {
            let reason = discreet(reason);
            warn!(id = %message, %port, failures, reason, "delivery failed, and will be retried");
        }
        Notice::FailureRouted { message, routed_as, reason } => {
            warn!(id = %message, %routed_as, reason = discreet(reason), "failed, and was routed");
        }
        Notice::Discarded { message, reason } => {
            warn!(id = %message, reason = discreet(reason), "discarded")
        }
        Notice::MessageSuspended { message, file, reason } => {
            let (file, reason) = (file.as_deref(), discreet(reason));
            warn!(id = %message, file, reason, "message suspended");
        }
        Notice::InstanceSuspended { instance, reason } => {
            warn!(%instance, reason = discreet(reason), "instance suspended");
        }
        Notice::Audited(AuditEntry { by, action, subject, .. }) => {
            let by = Some(by).filter(|name| !name.is_empty());
            info!(target: "fermata", event = "audit", by, action, subject, "an operator acted");
        }
        Notice::TrackingDropped { until } => {
            warn!(event = "tracking_dropped", %until, "tracking is over its disk budget, and has dropped its oldest part");
        }
        Notice::VersionUnreadable { application, version, reason } => {
            error!(%application, version, reason, "a deployed version does not compile");
        }
    }
}

#[derive(Default)]
pub(super) struct RateLimit {
    since: Option<Instant>,
    lines: u32,
}

impl RateLimit {
    pub(super) fn take(&mut self) -> bool {
        if self.since.is_none_or(|since| since.elapsed() >= WINDOW) {
            *self = Self { since: Some(Instant::now()), lines: 0 };
        }
        self.lines = self.lines.saturating_add(1);
        if self.lines == LINES_PER_WINDOW_MAX + 1 {
            warn!("too much is happening to log it all; the rest of this second is left out");
        }
        self.lines <= LINES_PER_WINDOW_MAX
    }
}
