//! A request's body takes room as it arrives, so one that is promised and never sent takes little.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures::StreamExt;
use parking_lot::Mutex;

use super::Api;
use crate::admission::Room;
use crate::refusal::Refusal;

/// Beyond the idle timeout, a body gets this long for each byte that has come: 8 KB a second.
const TIME_PER_BYTE: Duration = Duration::from_micros(125);

/// The room is held until the request is answered.
pub(super) async fn meter(State(api): State<Api>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    let (body, _room) = metered(api, body);
    next.run(Request::from_parts(parts, body)).await
}

/// The room is held until both of these are dropped. Reading fails with a [`Refusal`] inside a
/// status, which both protocols can find.
pub(super) fn metered(api: Api, body: Body) -> (Body, Arc<Mutex<Option<Room>>>) {
    let held = Arc::new(Mutex::new(None::<Room>));
    let (room, started) = (held.clone(), Instant::now());
    let chunks = futures::stream::try_unfold(
        (body.into_data_stream(), 0_usize),
        move |(mut chunks, total)| {
            let (cluster, room) = (api.cluster.clone(), room.clone());
            async move {
                let idle = cluster.config.security.idle_timeout;
                let left = (idle + TIME_PER_BYTE * total as u32).saturating_sub(started.elapsed());
                let chunk = tokio::time::timeout(idle.min(left), chunks.next()).await;
                let chunk = chunk.map_err(|_| {
                    Refusal::bad_request("the body came too slowly (--idle-timeout)")
                })?;
                let chunk = (chunk.transpose()).map_err(|error| {
                    Refusal::bad_request(format!("cannot read the body: {error}"))
                })?;
                let total = total + chunk.as_ref().map_or(0, |chunk| chunk.len());
                match &mut *room.lock() {
                    Some(room) => cluster.admission.bodies.grow(room, total)?,
                    none => *none = Some(cluster.admission.bodies.take(total)?),
                }
                Ok::<_, tonic::Status>(chunk.map(|chunk| (chunk, (chunks, total))))
            }
        },
    );
    (Body::from_stream(chunks), held)
}
