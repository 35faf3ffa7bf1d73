//! The two-way callers that wait at a partition.

use std::collections::HashMap;
use std::sync::Arc;

use fermata_engine::Reply;
use fermata_language::MessageId;
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Several may wait for one message, under one idempotency key.
#[derive(Default)]
pub(crate) struct Callers(Mutex<HashMap<MessageId, Vec<oneshot::Sender<Reply>>>>);

/// Dropping it stops waiting.
pub(crate) struct Waiting {
    callers: Arc<Callers>,
    message: MessageId,
    reply: oneshot::Receiver<Reply>,
}

impl Callers {
    /// To be called on the partition's thread, so that no reply can come first.
    pub(crate) fn wait_for(self: &Arc<Self>, message: MessageId) -> Waiting {
        let (sender, reply) = oneshot::channel();
        self.0.lock().entry(message).or_default().push(sender);
        Waiting { callers: self.clone(), message, reply }
    }

    /// Fails every waiting caller, because the engine has stopped. They will ask the next leader.
    pub(crate) fn dismiss(&self) {
        self.0.lock().clear();
    }

    pub(crate) fn tell(&self, message: MessageId, reply: &Reply) {
        for caller in self.0.lock().remove(&message).unwrap_or_default() {
            caller.send(reply.clone()).ok();
        }
    }
}

impl Waiting {
    pub(crate) async fn reply(&mut self) -> Option<Reply> {
        (&mut self.reply).await.ok()
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.reply.close();
        let mut callers = self.callers.0.lock();
        if let Some(waiting) = callers.get_mut(&self.message) {
            waiting.retain(|caller| !caller.is_closed());
            if waiting.is_empty() {
                callers.remove(&self.message);
            }
        }
    }
}
