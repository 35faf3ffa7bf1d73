//! One address of a mail.
//!
//! Invariant: whatever the text, it gives one recipient or an error.

use fermata_language::excerpt;
use mail_builder::headers::address::Address;

/// The most that SMTP carries.
const ADDRESS_BYTES_MAX: usize = 254;

pub(super) struct Mailbox {
    name: Option<String>,
    /// In ASCII.
    pub(super) address: String,
}

impl Mailbox {
    /// Reads `ann@example.com` or `Ann Lee <ann@example.com>`.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let invalid = || format!("{:?} is not one mail address in ASCII", excerpt(text));
        let named = text.trim().strip_suffix('>').and_then(|it| it.rsplit_once('<'));
        let (name, address) = named.unwrap_or(("", text));
        let (local, domain) = address.trim().rsplit_once('@').ok_or_else(invalid)?;
        let domain = url::Host::parse(domain).map_err(|_| invalid())?.to_string();
        let is_dotted = |text: &str, others: &str| {
            let is_allowed = |it: char| it.is_ascii_alphanumeric() || others.contains(it);
            text.split('.').all(|part| !part.is_empty() && part.chars().all(is_allowed))
        };
        let address = format!("{local}@{domain}");
        // A name with an address in it is more likely a list.
        let is_valid = is_dotted(local, "!#$%&'*+-/=?^_`{|}~")
            && is_dotted(&domain, "-_")
            && address.len() <= ADDRESS_BYTES_MAX
            && !(name.contains('@') && name.contains([',', ';', '>', '\r', '\n']));
        let name = Some(one_line(name.trim().trim_matches('"'))).filter(|it| !it.is_empty());
        is_valid.then_some(Self { name, address }).ok_or_else(invalid)
    }

    pub(super) fn domain(&self) -> &str {
        self.address.rsplit('@').next().unwrap_or_default()
    }

    pub(super) fn header(&self) -> Address<'_> {
        Address::new_address(self.name.as_deref(), &*self.address)
    }
}

/// Text for a header, which cannot start another.
pub(super) fn one_line(text: &str) -> String {
    let is_break = |it: char| it.is_control() || matches!(it, '\u{2028}' | '\u{2029}');
    Vec::from_iter(text.split(is_break).filter(|it| !it.is_empty())).join(" ")
}
