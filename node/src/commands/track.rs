//! `fermata track`.

use std::collections::HashSet;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use fermata_client::v1::{self, TrackRequest};
use fermata_client::{Client, Listing};
use fermata_language::parse_duration;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde_json::{Value, json};

use super::instances::{undelivered_to_json, with_undelivered};
use super::list::{List, gist};
use crate::connection::Connection;
use crate::output::{Output, clock_time, non_empty, report, rfc3339};

#[derive(clap::Args)]
pub(crate) struct Track {
    /// A property's or a correlation's value, a file's name, an id, or the last six or more
    /// characters of one [default: everything]
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,

    #[command(flatten)]
    filter: Filter,

    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub(super) struct Filter {
    /// Only those of this application
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    app: Option<String>,

    /// Only those at this port
    #[arg(long, value_name = "[APP/]NAME", value_parser = NonEmptyStringValueParser::new())]
    pub(super) port: Option<String>,

    /// Only from this time on: 2030-01-31, 2030-01-31T08:00 (both UTC), with an offset, or 2h ago
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment(text, civil::Time::MIN))]
    since: Option<Timestamp>,

    /// Only up to this time, or the end of this day
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment(text, civil::Time::MAX))]
    until: Option<Timestamp>,
}

/// A date alone stands for `time` on that day.
fn moment(text: &str, time: civil::Time) -> Result<Timestamp, String> {
    let text = text.trim();
    let ago = || {
        Timestamp::now().checked_sub(parse_duration(text.trim_end_matches("ago").trim()).ok()?).ok()
    };
    let in_utc = || {
        let read = text.parse::<civil::DateTime>().ok()?;
        let is_date = !text.contains(['T', 't', ' ']);
        TimeZone::UTC.to_timestamp(if is_date { read.date().to_datetime(time) } else { read }).ok()
    };
    let found = text.parse().ok().or_else(in_utc).or_else(ago);
    found.ok_or_else(|| {
        "write 2030-01-31, 2030-01-31T08:00, 2030-01-31T08:00+01:00, or a duration such as 2h"
            .into()
    })
}

impl Filter {
    pub(super) fn request(&self, value: Option<String>) -> TrackRequest {
        let time = |it: Timestamp| prost_types::Timestamp {
            seconds: it.as_second(),
            nanos: it.subsec_nanosecond(),
        };
        let (application, port) = split_port(self.app.clone(), self.port.clone());
        TrackRequest {
            value: value.unwrap_or_default(),
            application,
            port,
            since: self.since.map(time),
            until: self.until.map(time),
            ..Default::default()
        }
    }
}

/// The application and the port that `--app` and `--port [APP/]NAME` name.
pub(super) fn split_port(application: Option<String>, port: Option<String>) -> (String, String) {
    let port = port.unwrap_or_default();
    let (own, name) = port.split_once('/').unwrap_or(("", &port));
    (application.unwrap_or(own.into()), name.into())
}

/// Every row once. It tells the user what the search could not see.
pub(super) fn search(client: &Client, request: TrackRequest) -> Listing<v1::Tracked> {
    let (since, has_value) = (request.since.map_or(0, |it| it.seconds), !request.value.is_empty());
    let (mut is_first, mut instances) = (true, HashSet::new());
    let rows = move |mut page: v1::TrackResponse| {
        if std::mem::take(&mut is_first) {
            if page.dropped_until.is_some_and(|it| it.seconds >= since) {
                let until = clock_time(page.dropped_until);
                report::remark(&format!(
                    "for want of disk, trails from up to {until} have been dropped"
                ));
            }
            if page.incomplete {
                report::remark(
                    "there is too much untracked work in hand to search; `fermata messages` lists it",
                );
            }
        }
        // An instance is found by each of its messages that has the value.
        page.items.retain(|it| {
            !has_value || !it.id.starts_with("inst_") || instances.insert(it.id.clone())
        });
        stream::iter(page.items).map(Ok)
    };
    client.track(request).map_ok(rows).try_flatten().boxed()
}

impl Track {
    pub(super) async fn execute(self, output: &mut Output) -> Result<()> {
        let Filter { app, port, since, until } = &self.filter;
        let is_narrowed = app.is_some() || port.is_some() || since.or(*until).is_some();
        let rows = search(&self.connection.client()?, self.filter.request(self.value));
        let list = List {
            headings: ["AT", "ID", "APPLICATION", "TYPE", "STATE", "PLACE", "DETAIL"],
            to_row,
            to_json,
            when_empty: match is_narrowed {
                true => "nothing was found within these flags",
                false => {
                    "nothing was found: no tracked work has that whole value, or an id that ends so; bodies are not searched, so `promote` what you look for"
                }
            },
        };
        list.print(rows, self.connection.json, output).await
    }
}

fn to_row(row: &v1::Tracked) -> [String; 7] {
    [
        clock_time(row.at),
        row.id.clone(),
        row.application.clone(),
        non_empty(&row.r#type).unwrap_or("-").into(),
        row.state.clone(),
        row.place.clone(),
        gist(&with_undelivered(&row.detail, &row.undelivered)),
    ]
}

fn to_json(row: &v1::Tracked) -> Value {
    json!({
        "id": row.id,
        "application": row.application,
        "type": non_empty(&row.r#type),
        "place": row.place,
        "state": row.state,
        "at": rfc3339(row.at),
        "detail": non_empty(&row.detail),
        "undelivered": undelivered_to_json(&row.undelivered),
    })
}
