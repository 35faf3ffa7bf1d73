//! Reads again what a port once refused, by the port's current definition.
//!
//! Reading may take long and run XSLT, so the engine leaves it to its host, as with a new message.

use std::sync::Arc;

use bytes::Bytes;
use fermata_language::{Entry, Limits, Received, Unpack, Unwrapped};

use super::pieces::{self, Arrival};
use crate::message_box::{copies, suspension};
use crate::model::message::file_name;
use crate::model::records::{CopyRef, MessageCopy, Provenance, Suspended, suspended::Resume};
use crate::state::State;
use crate::{Catalog, PortId, Rejection};

pub struct Unread {
    copy: CopyRef,
    port: PortId,
    catalog: Arc<Catalog>,
    entry: Entry,
    /// An operator has supplied the bytes, and gets an error if they cannot be read.
    is_replaced: bool,
    was_duplicate: bool,
    unwrapped: Unwrapped,
}

/// The result of reading again, for [`Engine::readmit`](crate::Engine::readmit).
pub struct Reread {
    unread: Unread,
    received: Result<Received, String>,
}

impl Unread {
    pub(crate) fn new(
        state: &State,
        (copy, suspended): (&MessageCopy, &Suspended),
        port: &str,
        body: Option<&Bytes>,
    ) -> Result<Self, Rejection> {
        let message = copy.to_routed(state).message;
        let own = || message.body().document().map(|it| it.bytes().clone());
        let text = |name| message.properties().get(name)?.to_text().ok();
        let was_duplicate = suspended.reason.starts_with("Duplicate:");
        // A part of a large interchange would not be noticed a second time.
        if was_duplicate && body.is_none() && suspended.sets() > 0 {
            return Err(Rejection::Conflict(suspended.reason.clone()));
        }
        Ok(Self {
            copy: copy.reference(),
            port: PortId::new(copy.owner.as_str(), port),
            catalog: state.catalog.clone(),
            entry: Entry {
                name: file_name(&message),
                path: text("EntryName"),
                archive: text("ArchiveName"),
                bytes: body.cloned().map_or_else(own, Ok)?,
            },
            is_replaced: body.is_some(),
            was_duplicate,
            unwrapped: Unwrapped { stages: suspended.stages(), sets: suspended.sets() },
        })
    }

    pub fn read(self, unpack: Unpack<'_>, limits: &Limits) -> Reread {
        let Self { port, catalog, entry, unwrapped, .. } = &self;
        let bytes = &entry.bytes;
        let received = match (catalog.receive_port(port), catalog.send_port(port)) {
            (Ok((application, it)), _) => Ok(application.receive_again(
                it,
                (entry, &bytes.clone().into()),
                (unpack, *unwrapped),
                limits,
            )),
            (_, Ok((version, it))) => {
                (version.application.admit_as(&it.reply, bytes.clone(), limits))
                    .map(|draft| draft.arrived(&port.port, None).into())
                    .map_err(|refusal| refusal.to_string())
            }
            (Err(gone), _) => Err(format!("Unrecognised: {gone}")),
        };
        Reread { unread: self, received }
    }
}

/// Publishes what was read again. Returns the reason if the message is suspended again at once.
pub(crate) fn readmit(state: &mut State, reread: Reread) -> Result<Option<String>, Rejection> {
    let Reread {
        unread: Unread { copy, port, is_replaced, was_duplicate, unwrapped, entry, .. },
        received,
    } = reread;
    let id = copy.message;
    let copy = copies::get(state, &copy)
        .ok_or_else(|| Rejection::Conflict(format!("{} is not suspended", id.message())))?;
    let received =
        received.map(|it| pieces::check_duplicates(state, &port, it, was_duplicate && is_replaced));
    // What has come further this time is suspended anew, with its bytes as they are by then.
    let again = match &received {
        Ok(received) => received
            .refused()
            .filter(|it| is_replaced || it.unwrapped == unwrapped)
            .map(|it| pieces::suspension_of(&port, it)),
        Err(reason) => Some(Suspended {
            reason: reason.clone(),
            resume: Some(Resume::RefusedBy(port.port.to_string())),
            ..Suspended::default()
        }),
    };
    match (again, received) {
        (Some(how), _) if is_replaced => return Err(Rejection::Invalid(how.reason)),
        (Some(how), _) => suspension::suspend_copy_as(state, copy, how),
        (None, received) => {
            let (refused, received) =
                (copy.to_routed(state).message, received.map_err(Rejection::Invalid)?);
            copies::remove(state, &copy);
            let lineage = copy.provenance.lineage.unwrap_or(id).derive(&[b"reread", &entry.bytes]);
            let provenance = Provenance { lineage: Some(lineage), ..copy.provenance };
            let arrival = Arrival {
                port: &port,
                id,
                caller: None,
                trace: copy.trace,
                provenance,
                carried: refused.properties(),
                repeats: None,
                is_reread: true,
            };
            pieces::take(state, arrival, received)?;
        }
    }
    Ok(suspension::reason(state, id.message(), &[]))
}
