//! Bearer tokens, and what their holders may do.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;

use crate::refusal::Refusal;

/// A shorter one could be guessed.
const TOKEN_CHARS_MIN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Publisher,
    Worker,
    /// Reads the metrics alone.
    Monitor,
    Viewer,
    Operator,
    Admin,
}

impl Role {
    pub(crate) const ALL: [Self; 6] =
        [Self::Publisher, Self::Worker, Self::Monitor, Self::Viewer, Self::Operator, Self::Admin];

    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn includes(self, other: Self) -> bool {
        match self {
            Self::Admin => true,
            Self::Operator => !matches!(other, Self::Admin | Self::Worker),
            Self::Viewer => matches!(other, Self::Viewer | Self::Monitor),
            _ => self == other,
        }
    }
}

pub(crate) struct Caller {
    /// Empty if the node has no tokens.
    pub(crate) name: String,
    roles: Vec<Role>,
    /// Those that it is limited to, if any.
    pub(crate) applications: Option<Vec<String>>,
}

impl Caller {
    pub(crate) fn admin(name: &str) -> Arc<Self> {
        Arc::new(Self { name: name.into(), roles: vec![Role::Admin], applications: None })
    }

    pub(crate) fn has(&self, role: Role) -> bool {
        self.roles.iter().any(|own| own.includes(role))
    }

    pub(crate) fn sees(&self, application: &str) -> bool {
        self.applications.as_ref().is_none_or(|own| own.iter().any(|it| it == application))
    }

    pub(crate) fn expect(&self, application: &str) -> Result<(), Refusal> {
        if self.sees(application) { Ok(()) } else { Err(self.is_limited()) }
    }

    /// For the application that a list is narrowed to, which may be none.
    pub(crate) fn expect_filter(&self, application: &str) -> Result<(), Refusal> {
        if application.is_empty() { Ok(()) } else { self.expect(application) }
    }

    pub(crate) fn is_limited(&self) -> Refusal {
        let (name, own) = (&self.name, self.applications.clone().unwrap_or_default().join(", "));
        Refusal::forbidden(format!("the token of {name} is limited to the applications {own}"))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    token: String,
    roles: Vec<Role>,
    applications: Option<Vec<String>>,
}

/// By the token's hash, so that the time of a look-up says nothing of any token.
pub(crate) struct Tokens(HashMap<blake3::Hash, Arc<Caller>>);

impl Tokens {
    pub(super) fn read(files: &[Vec<u8>]) -> Result<Self, String> {
        // A parser's own words could quote a token.
        let shape = "each entry is NAME: {token: …, roles: […], applications: […]}, and the roles \
                     are publisher, worker, monitor, viewer, operator and admin";
        let text = encoding_rs::UTF_8.decode(&files[0]).0;
        let entries: BTreeMap<String, Entry> = serde_saphyr::from_str(&text).map_err(|error| {
            let line = error.location().map_or(1, |at| at.line());
            format!("line {line} is not as expected; {shape}")
        })?;
        let mut tokens = HashMap::new();
        for (name, Entry { token, roles, applications }) in entries {
            let token = token.trim();
            if token.len() < TOKEN_CHARS_MIN || !token.bytes().all(|it| it.is_ascii_graphic()) {
                return Err(format!(
                    "the token of {name} must be at least {TOKEN_CHARS_MIN} ASCII characters with \
                     no space; `openssl rand -hex 24` makes one"
                ));
            }
            if applications.as_ref().is_some_and(Vec::is_empty) {
                return Err(format!(
                    "{name} has no applications; name some, or leave the key out for all"
                ));
            }
            let caller = Arc::new(Caller { name: name.clone(), roles, applications });
            if let Some(other) = tokens.insert(blake3::hash(token.as_bytes()), caller) {
                return Err(format!("{} and {name} have the same token", other.name));
            }
        }
        if tokens.is_empty() { Err(format!("it is empty; {shape}")) } else { Ok(Self(tokens)) }
    }

    pub(crate) fn holder(&self, token: blake3::Hash) -> Option<Arc<Caller>> {
        self.0.get(&token).cloned()
    }
}
