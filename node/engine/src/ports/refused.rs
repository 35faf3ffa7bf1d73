//! Reads again what a port once refused, by the port's current definition.
//!
//! Reading may take long and run XSLT, so the engine leaves it to its host, as with a new message.

use std::sync::Arc;

use bytes::Bytes;
use fermata_language::{Admitted, Limits, Name};

use super::intake;
use crate::message_box::{copies, suspension};
use crate::model::message::file_name;
use crate::model::records::{CopyRef, MessageCopy, Provenance, suspended::Resume};
use crate::state::State;
use crate::{Catalog, PortId, Rejection};

pub struct Unread {
    copy: CopyRef,
    port: PortId,
    catalog: Arc<Catalog>,
    bytes: Bytes,
    file: Option<Name>,
    /// An operator has supplied the bytes, and gets an error if they cannot be read.
    is_replaced: bool,
}

/// The result of reading again, for [`Engine::readmit`](crate::Engine::readmit).
pub struct Reread {
    unread: Unread,
    admitted: Result<Admitted, String>,
}

impl Unread {
    pub(crate) fn new(
        state: &State,
        copy: &MessageCopy,
        port: &str,
        body: Option<&Bytes>,
    ) -> Result<Self, Rejection> {
        let message = copy.to_routed(state).message;
        let own = || message.body().document().map(|it| it.bytes().clone());
        Ok(Self {
            copy: copy.reference(),
            port: PortId::new(copy.owner.as_str(), port),
            catalog: state.catalog.clone(),
            bytes: body.cloned().map_or_else(own, Ok)?,
            file: file_name(&message),
            is_replaced: body.is_some(),
        })
    }

    pub fn read(self, limits: &Limits) -> Reread {
        let Self { port, catalog, bytes, file, .. } = &self;
        let admitted = match (catalog.receive_port(port), catalog.send_port(port)) {
            (Ok((application, it)), _) => application
                .admit(it, bytes.clone(), file.as_ref(), limits)
                .map_err(|refusal| refusal.to_string()),
            (_, Ok((version, it))) => {
                (version.application.admit_as(&it.reply, bytes.clone(), limits))
                    .map(|draft| draft.arrived(&port.port, None).into())
                    .map_err(|refusal| refusal.to_string())
            }
            (Err(gone), _) => Err(format!("Unrecognised: {gone}")),
        };
        Reread { unread: self, admitted }
    }
}

/// Publishes what was read again. Returns the reason if the message is suspended again at once.
pub(crate) fn readmit(state: &mut State, reread: Reread) -> Result<Option<String>, Rejection> {
    let Reread { unread: Unread { copy, port, is_replaced, bytes, .. }, admitted } = reread;
    let id = copy.message;
    let copy = copies::get(state, &copy)
        .ok_or_else(|| Rejection::Conflict(format!("{} is not suspended", id.message())))?;
    match admitted {
        Ok(mut admitted) => {
            let refused = copy.to_routed(state).message;
            admitted.draft = admitted.draft.with_carried(refused.properties());
            copies::remove(state, &copy);
            let lineage = copy.provenance.lineage.unwrap_or(id).derive(&[b"reread", &bytes]);
            let provenance = Provenance { lineage: Some(lineage), ..copy.provenance };
            intake::accept(state, port, id, admitted, None, copy.trace, provenance)?;
        }
        Err(reason) if is_replaced => return Err(Rejection::Invalid(reason)),
        Err(reason) => {
            suspension::suspend_copy(state, copy, reason, Resume::RefusedBy(port.port.to_string()));
        }
    }
    Ok(suspension::reason(state, id.message()))
}
