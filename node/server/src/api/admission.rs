//! Bounds what the requests in flight may hold. Past it they are refused as an overload.
//!
//! A body takes room as it arrives, so one that is promised and never sent takes none.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Api, ApiError, Kind};

const BODIES_KIB_MAX: usize = 256 << 10;
/// What any body counts as, which bounds their number.
const BODY_KIB_MIN: usize = 64;
/// Operators and two-way callers have room of their own, so that neither locks the others out.
const COMMANDS_MAX: usize = 1_024;
const CALLERS_MAX: usize = 65_536;
const SILENCE_MAX: Duration = Duration::from_secs(30);

pub(super) struct Admission {
    bodies: Arc<Semaphore>,
    commands: Arc<Semaphore>,
    callers: Arc<Semaphore>,
}

/// What a request's body has taken. It is given back when the last clone goes.
#[derive(Clone)]
pub(super) struct Room(Arc<Mutex<Option<OwnedSemaphorePermit>>>);

impl Admission {
    pub(super) fn new() -> Self {
        let [bodies, commands, callers] =
            [BODIES_KIB_MAX, COMMANDS_MAX, CALLERS_MAX].map(|it| Arc::new(Semaphore::new(it)));
        Self { bodies, commands, callers }
    }

    pub(super) fn command(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        take(&self.commands, 1)
    }

    pub(super) fn caller(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        take(&self.callers, 1)
    }

    fn grow(&self, room: &Room, bytes: usize) -> Result<(), ApiError> {
        let mut held = room.0.lock();
        let wanted = (bytes >> 10).clamp(BODY_KIB_MIN, BODIES_KIB_MAX);
        match &mut *held {
            Some(held) if held.num_permits() >= wanted => {}
            Some(held) => held.merge(take(&self.bodies, wanted - held.num_permits())?),
            None => *held = Some(take(&self.bodies, wanted)?),
        }
        Ok(())
    }
}

impl Room {
    /// Gives it back at once.
    pub(super) fn vacate(&self) {
        self.0.lock().take();
    }
}

fn take(from: &Arc<Semaphore>, count: usize) -> Result<OwnedSemaphorePermit, ApiError> {
    let taken = from.clone().try_acquire_many_owned(count as u32);
    taken.map_err(|_| {
        ApiError::new(Kind::Overloaded, "Overloaded", "the node has too much to do; try again")
    })
}

/// Gives a request a [`Room`] that grows as its body is read. Reading fails with an [`ApiError`]
/// inside a status, which both protocols can find.
pub(super) async fn meter(State(api): State<Arc<Api>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let room = Room(Arc::default());
    parts.extensions.insert(room.clone());
    let chunks =
        futures::stream::try_unfold((body.into_data_stream(), 0), move |(mut chunks, total)| {
            let (api, room) = (api.clone(), room.clone());
            async move {
                let chunk = tokio::time::timeout(SILENCE_MAX, chunks.next()).await;
                let chunk = chunk
                    .map_err(|_| ApiError::bad_request("the rest of the body did not come"))?;
                let chunk = chunk.transpose().map_err(|error| {
                    ApiError::bad_request(format!("cannot read the body: {error}"))
                })?;
                let total = total + chunk.as_ref().map_or(0, |chunk| chunk.len());
                api.admission.grow(&room, total)?;
                Ok::<_, tonic::Status>(chunk.map(|chunk| (chunk, (chunks, total))))
            }
        });
    next.run(Request::from_parts(parts, Body::from_stream(chunks))).await
}
