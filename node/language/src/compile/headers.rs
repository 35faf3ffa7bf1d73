//! The names of HTTP headers that a definition sets.

use super::Compiler;
use super::fields::Fields;

/// These say where a message ends.
const FRAMING: [&str; 4] = ["Content-Length", "Transfer-Encoding", "Connection", "Upgrade"];

pub fn is_header_name(name: &str) -> bool {
    let is_token = |it: char| it.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(it);
    !name.is_empty() && name.chars().all(is_token)
}

impl Compiler<'_> {
    /// Checks the names under `headers`.
    pub(super) fn check_header_names(&mut self, fields: &Fields) {
        for (name, span) in fields.entries("headers").map(|it| (&it.name, &it.key)) {
            if !is_header_name(name) {
                self.report
                    .error(span, format!("\"{name}\" cannot be the name of a header"))
                    .help("use letters, digits and `-`, such as X-Order-Id");
            } else if FRAMING.iter().any(|it| it.eq_ignore_ascii_case(name)) {
                self.report
                    .error(span, format!("the port sets {name} by itself"))
                    .help("take it out; a wrong one could cut the message short");
            }
        }
    }
}
