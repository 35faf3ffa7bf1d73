//! A feed at its partition's leader: it joins the pool, and its requests settle its attempts.

use std::collections::HashMap;
use std::sync::Arc;

use fermata_engine::{Outcome, PortId};
use fermata_language::SendEndpoint;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use tokio::sync::mpsc;

use super::pool::{Feed, Lease, Pool, late, settle, unknown, with_outcome};
use super::{ALL_TASKS, BATCH_BYTES_MAX};
use crate::cluster::Leader;
use crate::peer::{FeedRequest, FeedResponse};
use crate::refusal::Refusal;

/// Keeps a feed in the pool. Dropping it fails the feed's unfinished attempts.
struct Registration {
    leader: Arc<Leader>,
    port: PortId,
    id: u64,
}

impl Leader {
    /// Serves one session until its requests end, or this node no longer leads.
    pub(crate) fn feed(
        self: &Arc<Self>,
        first: FeedRequest,
        rest: impl Stream<Item = FeedRequest> + Send + 'static,
    ) -> Result<BoxStream<'static, FeedResponse>, Refusal> {
        self.restoring.expect_not()?;
        let (port, catalog) =
            (PortId::new(&*first.application, &*first.port), self.catalog.borrow().clone());
        let definition = catalog.send_port(&port)?.1;
        if !definition.endpoints().any(SendEndpoint::is_pulled) {
            return Err(Refusal::conflict(format!("the port {port} does not have `send: worker`")));
        }
        let (tasks, mut handed) = mpsc::unbounded_channel();
        let registration = {
            let ports = &mut *self.state::<Pool>().0.lock();
            ports.last_id += 1;
            let feed = Feed { room: 0, tasks, attempts: HashMap::new() };
            ports.feeds.entry(port.clone()).or_default().insert(ports.last_id, feed);
            Registration { leader: self.clone(), port, id: ports.last_id }
        };
        let requests = stream::iter([first]).chain(rest);
        self.spawn(requests.for_each(move |request| {
            registration.on_request(request);
            std::future::ready(())
        }));
        let batches = stream::poll_fn(move |context| {
            handed.poll_recv(context).map(|first| {
                let (mut bytes, mut tasks) = (first.as_ref()?.body.len(), Vec::from_iter(first));
                while bytes < BATCH_BYTES_MAX
                    && let Ok(task) = handed.try_recv()
                {
                    bytes += task.body.len();
                    tasks.push(task);
                }
                Some(FeedResponse { tasks, refusal: None })
            })
        });
        Ok(stream::iter([FeedResponse::default()]).chain(batches).boxed())
    }
}

impl Registration {
    fn on_request(
        &self,
        FeedRequest { room, results, declined, expired, leased, .. }: FeedRequest,
    ) {
        let (leader, mut outcomes, mut answered) = (&self.leader, Vec::new(), Vec::new());
        {
            let ports = &mut *leader.state::<Pool>().0.lock();
            let feeds = ports.feeds.get_mut(&self.port).expect("it is in the pool");
            let feed = feeds.get_mut(&self.id).expect("it is in the pool");
            let (share, is_last) = (feed.share(), declined.contains(&ALL_TASKS));
            for terms in &leased {
                let Some(attempt) = feed.attempts.remove(&terms.id) else { continue };
                let lease = Lease::start(leader, &self.port, terms, attempt);
                ports.leases.entry(self.port.clone()).or_default().insert(terms.ticket, lease);
            }
            let mut end = |id| feed.attempts.remove(&id).map(|(delivery, _permit)| delivery);
            let declined = declined.into_iter().filter_map(&mut end);
            outcomes.extend(declined.map(|it| (it, Outcome::Declined)));
            outcomes.extend(expired.into_iter().filter_map(&mut end).map(|it| (it, late())));
            answered.extend(results.into_iter().filter_map(|it| Some((end(it.id)?, it))));
            if is_last {
                outcomes.extend(feed.attempts.drain().map(|(_, (it, _))| (it, Outcome::Declined)));
            }
            feed.room = room as usize;
            if feed.share() != share || !leased.is_empty() {
                ports.tell_room(leader, &self.port);
            }
        }
        let answered = answered
            .into_iter()
            .map(|(delivery, result)| with_outcome(leader, delivery, result, None));
        settle(leader, outcomes.into_iter().chain(answered));
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut ports = self.leader.state::<Pool>().0.lock();
        let feeds = ports.feeds.get_mut(&self.port).expect("it is in the pool");
        let attempts =
            feeds.remove(&self.id).into_iter().flat_map(|feed| feed.attempts.into_values());
        ports.tell_room(&self.leader, &self.port);
        let lost = || unknown("the worker went away before it answered");
        settle(&self.leader, attempts.map(|(it, _)| (it, lost())));
    }
}
