//! The connections that a send port keeps between its deliveries.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use fermata_engine::Failure;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};

/// A connection that has not been used for this long is closed.
const IDLE_MAX: Duration = Duration::from_secs(20);
/// One that has been idle for longer is tried first, so that a restart of the server fails no attempt.
const TRUSTED_FOR: Duration = Duration::from_millis(100);
const PING_MAX: Duration = Duration::from_secs(2);

#[async_trait]
pub(crate) trait Reusable: Send + 'static {
    /// Asks the server.
    async fn is_alive(&mut self) -> bool;

    async fn is_alive_in_time(&mut self) -> bool {
        timeout(PING_MAX, self.is_alive()).await.unwrap_or(false)
    }
}

pub(crate) struct Pool<C> {
    idle: Arc<Mutex<Idle<C>>>,
    turns: Semaphore,
}

struct Idle<C> {
    /// With when each was last used, oldest first.
    connections: Vec<(C, Instant)>,
    has_reaper: bool,
}

/// The right to use one connection. Dropping it closes the connection, unless that has been
/// [kept](Self::keep), so an attempt that fails or is cancelled leaves nothing half done behind.
pub(crate) struct Turn<'a, C> {
    pool: &'a Pool<C>,
    connection: Option<C>,
    _permit: SemaphorePermit<'a>,
}

impl<C: Reusable> Pool<C> {
    pub(crate) fn new(size: usize) -> Self {
        let idle = Idle { connections: Vec::new(), has_reaper: false };
        Self { idle: Arc::new(idle.into()), turns: Semaphore::new(size) }
    }

    /// The wait is no part of an attempt's `timeout`, since that bounds those who are ahead.
    pub(crate) async fn turn(&self) -> Turn<'_, C> {
        let _permit = self.turns.acquire().await.expect("it is never closed");
        Turn { pool: self, connection: None, _permit }
    }
}

impl<C: Reusable> Turn<'_, C> {
    /// Takes an idle connection, or else opens one.
    pub(crate) async fn connect(
        &mut self,
        open: impl Future<Output = Result<C, Failure>>,
    ) -> Result<(), Failure> {
        let latest = self.pool.idle.lock().connections.pop();
        if let Some((mut connection, used)) = latest {
            if used.elapsed() < TRUSTED_FOR || connection.is_alive_in_time().await {
                self.connection = Some(connection);
                return Ok(());
            }
            self.pool.idle.lock().connections.clear();
        }
        self.connection = Some(open.await?);
        Ok(())
    }

    pub(crate) fn keep(&mut self) {
        let mut idle = self.pool.idle.lock();
        idle.connections.extend(self.connection.take().map(|it| (it, Instant::now())));
        if !std::mem::replace(&mut idle.has_reaper, true) {
            tokio::spawn(reap(Arc::downgrade(&self.pool.idle)));
        }
    }
}

async fn reap<C>(idle: Weak<Mutex<Idle<C>>>) {
    loop {
        sleep(IDLE_MAX / 2).await;
        let Some(idle) = idle.upgrade() else { return };
        let mut idle = idle.lock();
        idle.connections.retain(|(_, used)| used.elapsed() < IDLE_MAX);
        if idle.connections.is_empty() {
            return idle.has_reaper = false;
        }
    }
}

impl<C> Deref for Turn<'_, C> {
    type Target = C;

    fn deref(&self) -> &C {
        self.connection.as_ref().expect("it has connected")
    }
}

impl<C> DerefMut for Turn<'_, C> {
    fn deref_mut(&mut self) -> &mut C {
        self.connection.as_mut().expect("it has connected")
    }
}

impl<C> fmt::Debug for Pool<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pool")
    }
}
