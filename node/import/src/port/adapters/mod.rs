//! BizTalk's adapters as transports.
//!
//! Invariants: no password is copied, and an address is in no option but as a setting.

mod files;
mod http;
mod messaging;
pub(super) mod sql;

pub(crate) use self::http::DYNAMIC;
use super::Port;
use crate::artifact::Difference;
use crate::bindings::Transport;
use crate::draft::Draft;
use crate::gap::{Cause, Outcome, gap, without_passwords};
use crate::names::{identifier, last_part};
use crate::yaml::{Mapping, Yaml};

pub(super) struct Request<'a> {
    pub(super) transport: &'a Transport,
    pub(super) port: &'a Port,
    /// What its settings and secrets are called after.
    pub(super) name: &'a str,
}

/// An option whose value is a setting.
pub(super) struct Address {
    /// With dots, if it is inside another option.
    pub(super) key: &'static str,
    /// Its default.
    pub(super) harmless: Yaml,
    pub(super) real: Option<Yaml>,
    /// What follows the setting in the option.
    pub(super) suffix: String,
}

#[derive(Default)]
pub(super) struct Endpoint {
    pub(super) options: Mapping,
    pub(super) addresses: Vec<Address>,
    pub(super) remarks: Vec<String>,
    pub(super) differences: Vec<Difference>,
    /// The map that makes a message of each row that it polls.
    pub(super) rows: Option<String>,
}

impl Endpoint {
    fn of(request: &Request, transport: &str) -> Self {
        Self {
            options: Mapping::of(
                if request.port.is_sending { "send" } else { "receive" },
                transport,
            ),
            ..Self::default()
        }
    }

    /// `real` is empty if it is not known.
    fn address(&mut self, key: &'static str, harmless: &str, real: &str) -> &mut Address {
        let hidden = without_passwords(real);
        let is_whole = hidden == real && !real.contains("${");
        if !is_whole {
            self.remarks.push(format!("Its {} is {hidden}, with a password or a placeholder. Put the value into the environment.", last_part(key)));
        }
        let real = (is_whole && !real.is_empty()).then(|| Yaml::literal(real));
        self.addresses.push(Address {
            key,
            harmless: harmless.into(),
            real,
            suffix: String::new(),
        });
        self.addresses.last_mut().expect("it has one")
    }

    /// An expression for one of the port's secrets.
    fn secret(&mut self, request: &Request, purpose: &str) -> String {
        let name = identifier(&format!("{}_{purpose}", request.name)).to_uppercase();
        self.remarks.push(format!("Give the node the secret {name}."));
        format!("${{secret('{name}')}}")
    }

    /// Its `username` and `password`, if it has a user.
    fn login(&mut self, request: &Request, user: &str) {
        if !user.is_empty() {
            self.address("username", "nobody", user);
            let password = self.secret(request, "password");
            self.options.set("password", password);
        }
    }
}

/// A name that can never be found.
fn placeholder(scheme: &str) -> String {
    format!("{scheme}://placeholder.invalid/")
}

pub(super) fn endpoint(request: &Request, draft: &mut Draft) -> Outcome<Endpoint> {
    let transport = request.transport;
    if crate::xml::is_yes(transport.get("UseSSO"))
        || !transport.any(&["SSOAffiliateApplication", "AffiliateApplicationName"]).is_empty()
    {
        return gap(Cause::Adapter, "it takes its login from single sign-on");
    }
    let binding = transport.get("BindingType");
    match (&*transport.adapter.to_uppercase(), binding) {
        _ if sql::is_sql(transport) => sql::endpoint(request, draft),
        ("FILE", _) => files::local(request),
        ("FTP" | "SFTP", _) => files::remote(request),
        ("API", _) => Ok(Endpoint {
            options: Mapping::of("receive", "api").with("two_way", true),
            ..Endpoint::default()
        }),
        ("HTTP", _) => http::plain(request),
        ("WCF-WEBHTTP", _) => http::rest(request, draft),
        ("WCF-BASICHTTP", _) | (_, "basicHttpBinding") => http::soap(request, "1.1"),
        ("WCF-WSHTTP", _) | (_, "wsHttpBinding") if !request.port.is_sending => {
            http::soap(request, "1.2")
        }
        ("MSMQ" | "SB-MESSAGING", _) => messaging::queue(request),
        ("SMTP", _) => messaging::mail(request),
        ("NULLADAPTER" | "NULL", _) if request.port.is_sending => {
            Ok(Endpoint::of(request, "discard"))
        }
        (_, "") => {
            gap(Cause::Adapter, format!("the adapter {} has no equivalent", transport.adapter))
        }
        _ => gap(Cause::Adapter, format!("WCF's {binding} has no equivalent")),
    }
}

/// How often it polls, from a count and a unit such as `Minutes`.
fn interval(count: &str, unit: &str) -> Option<String> {
    let unit = unit.chars().next().map_or('s', |it| it.to_ascii_lowercase());
    count
        .parse::<u32>()
        .ok()
        .filter(|it| *it > 0 && "smhd".contains(unit))
        .map(|count| format!("{count}{unit}"))
}
