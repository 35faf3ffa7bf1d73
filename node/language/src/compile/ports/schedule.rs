//! The `schedule` transport.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::RECEIVING;
use crate::compile::Compiler;
use crate::compile::fields::Fields;
use crate::compile::grammar::{Grammar, Shape, optional, required};
use crate::{Format, MapRule, ReceivePort, Schedule};

pub(super) static SCHEDULE: Grammar = Grammar {
    noun: "a schedule port",
    keys: &[
        &[
            required(
                "receive",
                Shape::Choice(&["schedule"]),
                "publishes a message at each due time",
            ),
            required("cron", Shape::Text, "when it is due, such as \"30 2 * * MON-FRI\""),
            optional("zone", Shape::Text, "a time zone such as Europe/Oslo; by default, UTC"),
        ],
        &RECEIVING,
    ],
};

const FIELDS_HELP: &str =
    "its fields are [second] minute hour day month weekday, as in \"30 2 * * *\"";

impl Compiler<'_> {
    pub(super) fn schedule(&mut self, fields: &Fields) -> Option<Box<Schedule>> {
        let zone = fields.get("zone").and_then(|node| {
            let name = self.text(node)?;
            Schedule::zone(&name).or_else(|| {
                self.report
                    .error(&node.span, format!("there is no time zone \"{name}\""))
                    .help("write an IANA name, such as Europe/Oslo, America/New_York or UTC");
                None
            })
        });
        let node = fields.get("cron")?;
        let cron = self.text(node)?;
        let refuse = |cause| {
            self.report
                .error(&node.span, format!("invalid cron expression: {cause}"))
                .help(FIELDS_HELP);
        };
        let schedule = Schedule::new(&cron, zone.unwrap_or(TimeZone::UTC)).map_err(refuse).ok()?;
        if let Some(readings) = Schedule::ambiguous_weekday(&cron) {
            let (quartz, cron) = (readings.quartz, readings.cron);
            let message =
                format!("the weekday is ambiguous: it is {quartz} to Quartz, and {cron} to cron");
            self.report
                .deploy_error(&node.span, message)
                .help(format!("write {quartz} or {cron} in its place"));
        } else if schedule.next_after(Timestamp::UNIX_EPOCH).is_none() {
            self.report
                .deploy_error(&node.span, "invalid cron expression: no such day ever comes")
                .help(FIELDS_HELP);
        }
        Some(Box::new(schedule))
    }

    pub(super) fn check_scheduled(&mut self, port: &ReceivePort, fields: &Fields) {
        if port.types.len() > 1 {
            self.report
                .error(fields.key("type").unwrap_or(&fields.span), "a schedule publishes one type")
                .help("name it under `type`");
        }
        let message_type = port.types.first().and_then(|name| self.types.get(name));
        if message_type.is_some_and(|it| it.format == Format::Xml && it.root.is_none()) {
            self.report
                .error(
                    fields.key("type").unwrap_or(&fields.span),
                    "a schedule cannot build this type",
                )
                .help("give the type a `root`");
        }
        let map = port.map.as_ref().and_then(|map| self.maps.get(map));
        if let Some((MapRule::Xslt(_), span)) = map.map(|it| &it.rule).zip(fields.key("map")) {
            self.report
                .error(span, "a schedule's map cannot be XSLT")
                .help("give the map a `body`, or apply it in a `construct` step");
        }
    }
}
