//! Reads what comes back from a delivery into its outcome.

use bytes::Bytes;
use fermata_language::{Draft, Limits, Name, Payload, Refusal, Secrets};

use super::outcome::{BODY_BYTES_KEPT, Response, Unreadable};
use super::packing;
use crate::{Answer, Delivery, Outcome};

/// UTF-16 takes twice the bytes of the text that a fault keeps. The rest lets a secret that crosses
/// the end of that text be found whole.
const BYTES_QUOTED_MAX: usize = 2 * BODY_BYTES_KEPT + 1024;

impl Delivery {
    /// The outcome when a worker succeeds with this response, which may be empty.
    pub fn delivered(&self, detail: String, payload: Payload, limits: &Limits) -> Outcome {
        let answer = Answer { status: None, bytes: payload.bytes.clone() };
        let response = (!self.port().reply.is_empty() && !payload.bytes.is_empty()).then(|| {
            self.admit(&payload, limits).map_or_else(
                |refusal| self.unreadable(None, &payload, refusal, &Secrets::new(&|_| None)),
                Response::Read,
            )
        });
        Outcome::Delivered { detail, response, answer }
    }

    /// The outcome when an HTTP server answers. `damage` says why its body could not be unpacked.
    pub fn answered(
        &self,
        detail: String,
        status: u16,
        body: &Payload,
        damage: Option<Refusal>,
        secrets: &Secrets<'_>,
        limits: &Limits,
    ) -> Outcome {
        if !(200..300).contains(&status) {
            let text = damage.map_or_else(|| start_of(body), |it| format!("({})", it.message));
            return Outcome::Failed(self.refused(status, &secrets.hide(&text)));
        }
        let response = (!self.port().reply.is_empty()).then(|| {
            let is_empty = body.bytes.is_empty() && damage.is_none();
            match damage.map_or_else(|| self.admit(body, limits), Err) {
                admitted if is_empty => Response::Empty { status, draft: admitted.ok() },
                Ok(draft) => Response::Read(draft),
                Err(refusal) => self.unreadable(Some(status), body, refusal, secrets),
            }
        });
        let bytes = match &response {
            Some(Response::Read(_)) => body.bytes.clone(),
            _ => without_secrets(body, secrets),
        };
        Outcome::Delivered { detail, response, answer: Answer { status: Some(status), bytes } }
    }

    pub(crate) fn reply_types(&self) -> &[Name] {
        self.version.application.reply_types(self.port(), &self.message)
    }

    fn admit(&self, body: &Payload, limits: &Limits) -> Result<Draft, Refusal> {
        let port = self.port();
        let draft = self.version.application.admit_payload_as(self.reply_types(), body, limits)?;
        packing::prepare(&draft.body);
        Ok(draft.arrived(&port.name, None))
    }

    fn unreadable(
        &self,
        status: Option<u16>,
        body: &Payload,
        refusal: Refusal,
        secrets: &Secrets<'_>,
    ) -> Response {
        let start = start_of(body);
        let text = secrets.hide(&start);
        // A refusal quotes the body in pieces that may be too small to find a secret in.
        let reason = match refusal.position {
            Some((line, column)) if text != start => format!(
                "{}: line {line}, column {column}: the cause is not quoted, as the response \
                 repeats a secret",
                refusal.code
            ),
            _ => format!("{}: {}", refusal.code, secrets.hide(&refusal.message)),
        };
        let bytes = self.version.application.unlabelled(self.reply_types(), body);
        Response::Unreadable(Unreadable { bytes, reason, status, text })
    }
}

/// The start of an answer that becomes no message. A partner may repeat what it was sent.
fn without_secrets(body: &Payload, secrets: &Secrets<'_>) -> Bytes {
    let start = start_of(body);
    match secrets.hide(&start) {
        hidden if hidden != start => {
            hidden[..hidden.floor_char_boundary(BODY_BYTES_KEPT)].to_owned().into()
        }
        _ => body.bytes.slice(..body.bytes.len().min(BODY_BYTES_KEPT)),
    }
}

fn start_of(body: &Payload) -> String {
    let bytes = body.bytes.slice(..body.bytes.len().min(BYTES_QUOTED_MAX));
    Payload { bytes, ..body.clone() }.to_text_lossy()
}
