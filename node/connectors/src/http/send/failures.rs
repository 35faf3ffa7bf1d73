//! What a request that has failed tells: its cause, and how long to wait.

use std::error::Error;
use std::io;

use jiff::{SignedDuration, Timestamp};
use reqwest::Response;
use reqwest::header::RETRY_AFTER;

/// The innermost cause, which says most. It has no URL in it, but one from TLS names the host.
pub(super) fn cause(error: reqwest::Error, has_secret_host: bool) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    let is_from_system = |it: &&(dyn Error + 'static)| {
        it.downcast_ref::<io::Error>().is_some_and(|it| it.raw_os_error().is_some())
    };
    let cause = causes.last().filter(|it| !has_secret_host || is_from_system(it));
    cause
        .map_or_else(|| "the name lookup, TLS or the connection failed".into(), ToString::to_string)
}

/// The header holds seconds, or a date.
pub(super) fn retry_after(response: &Response) -> Option<SignedDuration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let date = || Timestamp::try_from(httpdate::parse_http_date(text).ok()?).ok();
    text.parse()
        .ok()
        .map(SignedDuration::from_secs)
        .or_else(|| Some(Timestamp::now().duration_until(date()?)))
}
