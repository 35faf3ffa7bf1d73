//! What a SOAP port makes of replies and refusals. Any other port passes them on as they are.

use bytes::Bytes;
use fermata_language::envelope::{self, escape};
use fermata_language::{Document, Format, Limits, Payload};
use reqwest::StatusCode;

use super::HttpPort;
use crate::header::charset_in;
use crate::http::soap::{Version, child, text_of};

pub struct Answer {
    pub status: u16,
    pub content_type: String,
    pub body: Bytes,
}

impl HttpPort {
    /// For a message that has been published, and needs no reply.
    pub fn acknowledge(&self, usual: Answer) -> Answer {
        if self.soap.is_some() { Answer { body: Bytes::new(), ..usual } } else { usual }
    }

    /// At a SOAP port, a reply with a status of 400 or more is the detail of a fault, unless it is a
    /// `Fault` itself.
    pub fn reply(&self, reply: Answer, limits: &Limits) -> Answer {
        let Some(version) = self.soap.as_ref().map(|it| it.version) else { return reply };
        let charset = charset_in(&reply.content_type).map(String::from);
        let payload = Payload { bytes: reply.body.clone(), charset, context: None };
        let document = Document::received(Format::Xml, &payload, limits).ok();
        let root = document.as_ref().and_then(envelope::root);
        let wrapped = |status, body: &str| Answer {
            status,
            content_type: version.content_type(),
            body: version.wrap("", body.as_bytes()).into(),
        };
        let code = if reply.status < 500 { "Client" } else { "Server" };
        let usual = StatusCode::from_u16(reply.status).ok().and_then(|it| it.canonical_reason());
        let usual = usual.unwrap_or("The request failed");
        match root {
            Some(root) if root.has_tag_name((version.namespace(), "Fault")) => {
                wrapped(500, envelope::source(root))
            }
            Some(root) if reply.status < 400 => wrapped(reply.status, envelope::source(root)),
            Some(root) => {
                let own =
                    ["message", "Message"].into_iter().find_map(|it| child(root, it)).map(text_of);
                fault(version, code, own.as_deref().unwrap_or(usual), envelope::source(root))
            }
            None if reply.body.is_empty() && reply.status < 400 => reply,
            None if reply.body.is_empty() => fault(version, code, usual, ""),
            None if reply.status >= 400 => fault(version, code, &payload.to_text_lossy(), ""),
            None => {
                fault(version, "Server", "the reply is not XML, so no envelope can carry it", "")
            }
        }
    }

    /// `None` unless the port has a way of its own to refuse.
    pub fn refuse(&self, status: u16, code: &str, message: &str) -> Option<Answer> {
        let version = self.soap.as_ref()?.version;
        let detail = format!("<code xmlns=\"urn:fermata\">{}</code>", escape(code));
        let answer = match code {
            // Every version of SOAP can read this fault in 1.1.
            "VersionMismatch" => fault(Version::V11, code, message, ""),
            "MustUnderstand" => fault(version, code, message, ""),
            _ if status < 500 && status != 429 => fault(version, "Client", message, &detail),
            _ => fault(version, "Server", message, &detail),
        };
        // These tell an HTTP client to log in, or to try again.
        Some(if matches!(status, 401 | 403 | 405 | 429 | 503) {
            Answer { status, ..answer }
        } else {
            answer
        })
    }
}

fn fault(version: Version, code: &str, message: &str, detail: &str) -> Answer {
    let status = if (version, code) == (Version::V12, "Client") { 400 } else { 500 };
    Answer {
        status,
        content_type: version.content_type(),
        body: version.fault(code, message, detail).into(),
    }
}
