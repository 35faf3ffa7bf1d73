//! Single sign-on: bearer tokens that an OpenID Connect provider has signed.
//!
//! Invariant: a token is remembered only once its signature, issuer, audience and end have been
//! checked. What its holder may do is looked up at each request, in the file as it is then.

mod flow;
mod settings;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use jiff::Timestamp;
use openidconnect::core::{
    CoreIdToken, CoreIdTokenVerifier, CoreJwsSigningAlgorithm as Algorithm, CoreProviderMetadata,
};
use openidconnect::{ClaimsVerificationError, ClientId, JsonWebTokenType, Nonce};
use parking_lot::Mutex;
use serde_json::Value;

use self::settings::Settings;
use super::{Caller, Reloading, Role};
use crate::NodeError;
use crate::refusal::{Kind, Refusal};

/// The provider's keys are fetched again after this long, so that one which it has withdrawn signs
/// in nobody new.
const KEYS_KEPT: Duration = Duration::from_secs(600);
/// A token with an unknown key has them fetched sooner, but no more often than this.
const FETCH_INTERVAL: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const CLOCK_SKEW_SECONDS: i64 = 300;
const PEOPLE_KEPT: usize = 10_000;
/// None with a shared key, which every holder of the client's secret could sign with.
const ALGORITHMS: [Algorithm; 9] = [
    Algorithm::RsaSsaPkcs1V15Sha256,
    Algorithm::RsaSsaPkcs1V15Sha384,
    Algorithm::RsaSsaPkcs1V15Sha512,
    Algorithm::RsaSsaPssSha256,
    Algorithm::RsaSsaPssSha384,
    Algorithm::RsaSsaPssSha512,
    Algorithm::EcdsaP256Sha256,
    Algorithm::EcdsaP384Sha384,
    Algorithm::EdDsa,
];

pub(crate) struct SignOn {
    settings: Arc<Reloading<Settings>>,
    discovery: Mutex<Option<Discovery>>,
    /// Held while the provider is asked. Those whom the known keys serve do not wait for it.
    asking: tokio::sync::Mutex<()>,
    /// By the hash of their token.
    people: Mutex<HashMap<blake3::Hash, Person>>,
}

/// The latest attempt to ask the provider about itself.
#[derive(Clone)]
struct Discovery {
    at: Instant,
    settings: Arc<Settings>,
    /// While the provider cannot be reached, it is as it last was.
    provider: Result<Arc<Provider>, Refusal>,
}

struct Provider {
    settings: Arc<Settings>,
    http: reqwest::Client,
    metadata: CoreProviderMetadata,
}

struct Person {
    /// The settings that their token was checked with.
    settings: Arc<Settings>,
    name: String,
    groups: Vec<String>,
    /// In seconds.
    expires_at: i64,
}

fn refused(why: String) -> Refusal {
    Refusal::new(Kind::Unauthenticated, why)
}

fn unreachable(error: &(dyn std::error::Error + 'static)) -> Refusal {
    let causes = Vec::from_iter(
        std::iter::successors(Some(error), |&it| it.source()).map(ToString::to_string),
    );
    Refusal::new(
        Kind::Unavailable,
        format!("cannot use the provider of --oidc: {}", causes.join(": ")),
    )
}

impl SignOn {
    /// It asks the provider nothing yet, so that a node starts while that is away.
    pub(super) fn open(path: &Option<PathBuf>) -> Result<Option<Self>, NodeError> {
        let settings = Reloading::open(&[("--oidc", path)], Settings::read)?;
        Ok(settings.map(|settings| Self {
            settings,
            discovery: Default::default(),
            asking: Default::default(),
            people: Default::default(),
        }))
    }

    /// The holder of a token that has been [verified](Self::verify), and has not expired.
    pub(crate) fn holder(
        &self,
        token: blake3::Hash,
        role: Option<Role>,
    ) -> Option<Result<Arc<Caller>, Refusal>> {
        let (settings, people) = (self.settings.current(), self.people.lock());
        let is_valid = |it: &&Person| {
            Timestamp::now().as_second() < it.expires_at
                && it.settings.trusts_the_same_as(&settings)
        };
        let Person { name, groups, .. } = people.get(&token).filter(is_valid)?;
        let grants = Vec::from_iter(groups.iter().filter_map(|it| settings.groups.get(it)));
        Some(match grants.is_empty() {
            false => Ok(Caller::with(name, &grants, role)),
            true => Err(Refusal::forbidden(format!(
                "{name} has no role: the claim `{}` of their token names no group of --oidc",
                settings.groups_claim
            ))),
        })
    }

    pub(crate) async fn verify(&self, token: &str) -> Result<(), Refusal> {
        self.verify_with(token, None).await
    }

    async fn verify_with(&self, token: &str, nonce: Option<&Nonce>) -> Result<(), Refusal> {
        let parsed: CoreIdToken =
            token.parse().map_err(|_| refused("this token is not known".into()))?;
        let mut provider = self.provider(false).await?;
        let mut expiry = provider.check(&parsed, nonce);
        if matches!(expiry, Err(ClaimsVerificationError::SignatureVerification(_))) {
            provider = self.provider(true).await?;
            expiry = provider.check(&parsed, nonce);
        }
        let expires_at =
            expiry.map_err(|error| refused(format!("this token is not accepted: {error}")))?;
        let payload = token.split('.').nth(1).and_then(|it| BASE64_URL_SAFE_NO_PAD.decode(it).ok());
        let claims: Value =
            payload.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
        if claims["nbf"]
            .as_i64()
            .is_some_and(|it| it > Timestamp::now().as_second() + CLOCK_SKEW_SECONDS)
        {
            return Err(refused("this token is not accepted: it is not valid yet".into()));
        }
        let claim = |name: &str| {
            claims.get(name).or_else(|| claims.pointer(&format!("/{}", name.replace('.', "/"))))
        };
        let settings = provider.settings.clone();
        let names = settings.name_claim.as_deref().into_iter().chain([
            "preferred_username",
            "email",
            "sub",
        ]);
        let name = names.filter_map(claim).find_map(Value::as_str).unwrap_or_default().into();
        let groups = claim(&settings.groups_claim)
            .map_or(&[][..], |it| it.as_array().map_or(std::slice::from_ref(it), |it| it));
        let groups = groups.iter().filter_map(Value::as_str).map(Into::into).collect();
        let mut people = self.people.lock();
        if people.len() >= PEOPLE_KEPT {
            people.retain(|_, it| Timestamp::now().as_second() < it.expires_at);
        }
        if people.len() >= PEOPLE_KEPT {
            people.clear();
        }
        people
            .insert(blake3::hash(token.as_bytes()), Person { settings, name, groups, expires_at });
        Ok(())
    }

    async fn provider(&self, wants_new_keys: bool) -> Result<Arc<Provider>, Refusal> {
        let settings = self.settings.current();
        let known =
            || self.discovery.lock().clone().filter(|it| Arc::ptr_eq(&it.settings, &settings));
        let is_fresh = |it: &Discovery| {
            let is_lacking = wants_new_keys || it.provider.is_err();
            it.at.elapsed() < if is_lacking { FETCH_INTERVAL } else { KEYS_KEPT }
        };
        if let Some(known) = known().filter(is_fresh) {
            return known.provider;
        }
        let _asking = self.asking.lock().await;
        if let Some(known) = known().filter(is_fresh) {
            return known.provider;
        }
        let found = Provider::discover(settings.clone()).await.map(Arc::new);
        let found = found.inspect_err(|it| tracing::warn!(event = "provider_failed", "{it}"));
        let provider =
            found.or_else(|refusal| known().and_then(|it| it.provider.ok()).ok_or(refusal));
        self.discovery
            .lock()
            .insert(Discovery { at: Instant::now(), settings, provider })
            .provider
            .clone()
    }
}

impl Settings {
    fn trusts_the_same_as(&self, other: &Self) -> bool {
        (&self.issuer, &self.client_id, &self.audiences, &self.groups_claim)
            == (&other.issuer, &other.client_id, &other.audiences, &other.groups_claim)
    }
}

impl Provider {
    async fn discover(settings: Arc<Settings>) -> Result<Self, Refusal> {
        let mut http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(FETCH_TIMEOUT);
        if let Some(path) = &settings.ca {
            let pem = tokio::fs::read(path).await.map_err(|it| {
                unreachable(&std::io::Error::other(format!("{}: {it}", path.display())))
            })?;
            let authorities =
                reqwest::Certificate::from_pem_bundle(&pem).map_err(|it| unreachable(&it))?;
            http = authorities.into_iter().fold(http, reqwest::ClientBuilder::add_root_certificate);
        }
        let http = http.build().map_err(|it| unreachable(&it))?;
        let metadata = CoreProviderMetadata::discover_async(settings.issuer.clone(), &http).await;
        Ok(Self { metadata: metadata.map_err(|it| unreachable(&it))?, settings, http })
    }

    /// Returns when a token ends, in seconds. It is an ID token, or an access token that is a JWT.
    fn check(
        &self,
        token: &CoreIdToken,
        nonce: Option<&Nonce>,
    ) -> Result<i64, ClaimsVerificationError> {
        let Settings { issuer, client_id, audiences, .. } = &*self.settings;
        let types = ["JWT", "at+jwt"].map(|it| JsonWebTokenType::new(it.into()).normalize());
        let verifier = CoreIdTokenVerifier::new_public_client(
            ClientId::new(client_id.clone()),
            issuer.clone(),
            self.metadata.jwks().clone(),
        )
        .require_audience_match(false)
        .set_allowed_algs(ALGORITHMS)
        .set_allowed_jose_types(types.into_iter().flatten());
        let claims = match nonce {
            Some(nonce) => token.claims(&verifier, nonce)?,
            None => token.claims(&verifier, |_: Option<&Nonce>| Ok(()))?,
        };
        if !claims.audiences().iter().any(|it| **it == *client_id || audiences.contains(it)) {
            return Err(ClaimsVerificationError::InvalidAudience(
                "it is not for the `client_id` or the `audiences` of --oidc".into(),
            ));
        }
        Ok(claims.expiration().timestamp())
    }
}
