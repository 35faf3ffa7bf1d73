//! Bounds on what one instance or message may cost, and on what is kept.

use jiff::SignedDuration;

#[derive(Clone, Debug)]
pub struct Limits {
    pub language: fermata_language::Limits,
    /// The size of an instance's variables. Messages' bodies are stored apart, and do not count.
    pub state_bytes: usize,
    /// What one turn may write before it commits and goes on.
    pub turn_bytes: usize,
    /// Steps after which an instance lets others run.
    pub steps_per_turn: u64,
    /// Steps without waiting after which an instance is suspended.
    pub steps_without_waiting: u64,
    /// How many messages may cause one another with no wait on a timer or port.
    pub chain: u32,
    /// How many of an instance's first events are kept, and how many of its latest.
    pub history_events: u64,
    pub keep_finished: SignedDuration,
    pub keep_idempotency_keys: SignedDuration,
    pub keep_audit: SignedDuration,
    /// Where no `track` says otherwise.
    pub keep_tracked: SignedDuration,
    /// How long a trouble must last, or be over, before an alert tells of that.
    pub alert_delay: SignedDuration,
    /// The least time between two alerts that a trouble is there.
    pub alert_interval: SignedDuration,
    /// The share of messages that start a trace unless they come with one. `None` makes no spans.
    pub traced_share: Option<f64>,
    /// The cache of loaded instances. When it is full, the one that has been idle longest is
    /// evicted.
    pub actor_cache_bytes: usize,
    /// The cache of parsed bodies, apart from large ones.
    pub body_cache_bytes: usize,
    /// The bodies of all attempts in flight. Each port may have one attempt whatever its size.
    pub delivery_bytes: usize,
    /// Above this many queued messages, batches and loops keep pace with fast ports.
    pub unpaced_queue: u64,
    /// New messages are refused above this many instances that wait for a turn, or unconfirmed
    /// signals to one partition.
    pub backlog: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            language: fermata_language::Limits::default(),
            state_bytes: 64 << 20,
            turn_bytes: 64 << 20,
            steps_per_turn: 10_000,
            steps_without_waiting: 10_000_000,
            chain: 1_000,
            history_events: 1_000,
            keep_finished: SignedDuration::from_hours(7 * 24),
            keep_idempotency_keys: SignedDuration::from_hours(24),
            keep_audit: SignedDuration::from_hours(90 * 24),
            keep_tracked: SignedDuration::from_hours(7 * 24),
            alert_delay: SignedDuration::from_secs(30),
            alert_interval: SignedDuration::from_mins(15),
            traced_share: None,
            actor_cache_bytes: 32 << 20,
            body_cache_bytes: 32 << 20,
            delivery_bytes: 128 << 20,
            unpaced_queue: 1_024,
            backlog: 100_000,
        }
    }
}
