//! The file of `--oidc`.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use openidconnect::IssuerUrl;
use serde::Deserialize;

use crate::security::tokens::Grant;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    pub(super) issuer: IssuerUrl,
    pub(super) client_id: String,
    pub(super) client_secret: Option<String>,
    /// Beside `client_id`, those that a token may be for.
    #[serde(default)]
    pub(super) audiences: Vec<String>,
    #[serde(default = "default_scopes")]
    pub(super) scopes: Vec<String>,
    pub(super) name_claim: Option<String>,
    #[serde(default = "default_groups_claim")]
    pub(super) groups_claim: String,
    /// The provider's authorities, if the system does not trust them.
    pub(super) ca: Option<PathBuf>,
    pub(super) groups: BTreeMap<String, Grant>,
}

fn default_scopes() -> Vec<String> {
    vec!["profile".into(), "email".into()]
}

fn default_groups_claim() -> String {
    "groups".into()
}

impl Settings {
    pub(super) fn read(files: &[Vec<u8>]) -> Result<Self, String> {
        // A parser's own words could quote the secret.
        let shape = "it has `issuer`, `client_id` and `groups`, and may have `client_secret`, \
                     `audiences`, `scopes`, `name_claim`, `groups_claim` and `ca`; each group is \
                     NAME: {roles: […], applications: […]}";
        let text = encoding_rs::UTF_8.decode(&files[0]).0;
        let settings: Self = serde_saphyr::from_str(&text).map_err(|error| {
            format!(
                "line {} is not as expected; {shape}",
                error.location().map_or(1, |at| at.line())
            )
        })?;
        let url = settings.issuer.url();
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_local =
            host == "localhost" || host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback());
        if url.scheme() != "https" && !is_local {
            return Err(
                "`issuer` must start with https://, since its keys decide who may sign on".into()
            );
        }
        if settings.groups.is_empty() || settings.groups.values().any(|it| it.token.is_some()) {
            return Err(format!("its groups are not as expected; {shape}"));
        }
        settings.groups.iter().try_for_each(|(name, grant)| grant.check(name))?;
        Ok(settings)
    }
}
