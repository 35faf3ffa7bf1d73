//! `message.http`: a request or a response, as expressions read it.
//!
//! Invariant: credentials and cookies are left out, so they are never stored.

use fermata_language::{Map, Name, Secrets, Value};
use reqwest::header::HeaderMap;
use url::{Url, form_urlencoded};

use crate::header::{parameter, split_outside_quotes};

/// A name with one of these in it, whatever its punctuation, is taken for a credential's.
const CREDENTIAL_MARKS: [&str; 20] = [
    "authorization",
    "authentication",
    "cookie",
    "apikey",
    "accesskey",
    "authkey",
    "subscriptionkey",
    "functionskey",
    "secret",
    "passw",
    "passphrase",
    "sessionid",
    "oidc",
    "accesstoken",
    "authtoken",
    "refreshtoken",
    "credential",
    "signature",
    "hmac",
    "jwt",
];
/// Any other token is a credential too.
const PAGING_MARKS: [&str; 6] = ["page", "next", "continuation", "cursor", "skip", "delta"];
/// These only look like a mark, as in `secretary` and `tokenized`.
const OTHER_WORDS: [&str; 3] = ["secretar", "tokeniz", "tokenis"];

pub(super) fn is_credential(name: &str, own: &[&str]) -> bool {
    let letters = name.to_ascii_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "");
    let letters = OTHER_WORDS.iter().fold(letters, |letters, word| letters.replace(word, "-"));
    let has = |marks: &[&str]| marks.iter().any(|mark| letters.contains(mark));
    has(&CREDENTIAL_MARKS)
        || (letters.contains("token") && !has(&PAGING_MARKS))
        || matches!(&*letters, "auth" | "xauth" | "sig" | "pwd" | "pass")
        || own.iter().any(|it| it.eq_ignore_ascii_case(name))
}

pub fn header_list(headers: &HeaderMap) -> Vec<(Name, Name)> {
    let text = |(name, value): (&reqwest::header::HeaderName, &reqwest::header::HeaderValue)| {
        (name.as_str().into(), String::from_utf8_lossy(value.as_bytes()).into())
    };
    headers.iter().map(text).collect()
}

/// By their names in lower case. A repeated header's values are joined by commas, as HTTP allows.
/// `credentials` are the names under which the port itself has any.
fn headers(all: &[(Name, Name)], credentials: &[&str]) -> Map {
    let mut headers = Map::default();
    for (name, value) in all.iter().filter(|(name, _)| !is_credential(name, credentials)) {
        let name = name.to_ascii_lowercase();
        let joined = match headers.get(&name).and_then(|it| it.to_text().ok()) {
            Some(earlier) => format!("{earlier}, {value}").into(),
            None => value.clone(),
        };
        headers.insert(name.into(), Value::text(joined));
    }
    headers.into_caseless()
}

/// The same for a request. A header such as `Referer`, or one from a proxy, may repeat a URL's query.
pub(super) fn request_headers(all: &[(Name, Name)], credentials: &[&str]) -> Map {
    let masked = |pair: &str| match form_urlencoded::parse(pair.as_bytes()).next() {
        Some((name, value)) if !value.is_empty() && is_credential(&name, credentials) => {
            format!("{}=***", pair.split('=').next().unwrap_or_default())
        }
        _ => pair.into(),
    };
    let all = all.iter().map(|(name, value)| match value.split_once('?') {
        Some((url, query)) => {
            let query = Vec::from_iter(query.split('&').map(masked)).join("&");
            (name.clone(), format!("{url}?{query}").into())
        }
        None => (name.clone(), value.clone()),
    });
    headers(&Vec::from_iter(all), credentials)
}

/// A parameter that is repeated is a list.
pub(super) fn query(query: &str, credentials: &[&str]) -> Map {
    let mut lists = Vec::<(Name, Vec<Value>)>::new();
    let mut pairs = Vec::from_iter(form_urlencoded::parse(query.as_bytes()));
    pairs.retain(|(name, _)| !is_credential(name, credentials));
    pairs.sort_by(|one, other| one.0.cmp(&other.0));
    for (name, value) in pairs {
        match lists.last_mut().filter(|(last, _)| **last == *name) {
            Some((_, values)) => values.push(Value::text(value)),
            None => lists.push((name.into(), vec![Value::text(value)])),
        }
    }
    let value = |values: Vec<Value>| match <[Value; 1]>::try_from(values) {
        Ok([only]) => only,
        Err(several) => Value::List(several.into_iter().collect()),
    };
    lists.into_iter().map(|(name, values)| (name, value(values))).collect()
}

/// The context of the response to a request for `url`. A partner may repeat a secret in a header.
pub(super) fn of_response(
    url: &Url,
    status: u16,
    all: &[(Name, Name)],
    secrets: &Secrets<'_>,
) -> Map {
    let link_headers = all.iter().filter(|(name, _)| name.eq_ignore_ascii_case("link"));
    let mut targets = Map::default();
    for (relation, mut target) in link_headers.flat_map(|(_, value)| links(value, url)) {
        _ = (target.set_username(""), target.set_password(None));
        if targets.get(&relation).is_none() {
            targets.insert(relation.into(), secrets.hide_whole(target.as_str()).into());
        }
    }
    let hidden = all.iter().map(|(name, value)| (name.clone(), secrets.hide_whole(value).into()));
    let http = [
        ("status".into(), Value::Int(status.into())),
        ("headers".into(), headers(&Vec::from_iter(hidden), &[]).into()),
        ("links".into(), targets.into()),
    ];
    Map::from_iter([("http".into(), Map::from_iter(http).into())])
}

/// The relations in a `Link` header, each with its absolute target. See RFC 8288.
fn links(mut header: &str, base: &Url) -> Vec<(String, Url)> {
    let mut links = Vec::new();
    while let Some((target, rest)) = header.split_once('<').and_then(|it| it.1.split_once('>')) {
        let parameters = split_outside_quotes(rest, ',').next().unwrap_or_default();
        let relations = parameter(parameters, "rel").unwrap_or_default().split_whitespace();
        let target = base.join(target.trim()).ok();
        links.extend(relations.filter_map(|it| Some((it.to_ascii_lowercase(), target.clone()?))));
        header = &rest[parameters.len()..];
    }
    links
}
