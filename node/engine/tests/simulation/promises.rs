//! What must be true of every schedule, once the cluster has come to rest.

use std::collections::{BTreeMap, BTreeSet};

use fermata_engine::{Count, InstanceId, Notice, Reply};
use fermata_language::MessageId;
use jiff::Timestamp;

use crate::cluster::{SKEW_MAX, START};
use crate::history::{History, Sent, number_in};
use crate::world::World;

/// The clock, applications, versions, counters, channels, when tracking began, and salts.
const LASTING_TABLES: [u8; 7] = [1, 2, 3, 4, 25, 45, 50];

/// What has become of one message.
#[derive(Debug, Default)]
struct Fate {
    received: u32,
    /// Each consumer, with the index of its notice.
    consumed: Vec<(usize, InstanceId)>,
    delivered: u32,
    discarded: u32,
    /// The message has left its mailbox, and went to the end if it came back.
    was_suspended: bool,
}

struct Fates(BTreeMap<MessageId, Fate>);

impl Fates {
    fn of(history: &History) -> Self {
        let mut all: BTreeMap<_, _> =
            history.sent.iter().map(|it| (it.id(), Fate::default())).collect();
        for (place, (_, notice)) in history.notices.iter().enumerate() {
            match notice {
                Notice::Received { message, .. } => all.entry(*message).or_default().received += 1,
                Notice::Consumed { message, instance } => {
                    all.entry(*message).or_default().consumed.push((place, *instance));
                }
                Notice::Delivered { message, .. } => {
                    all.entry(*message).or_default().delivered += 1;
                }
                Notice::Discarded { message, .. } => {
                    all.entry(*message).or_default().discarded += 1;
                }
                Notice::MessageSuspended { message, .. } => {
                    all.entry(*message).or_default().was_suspended = true;
                }
                _ => {}
            }
        }
        Self(all)
    }

    fn get(&self, sent: &Sent) -> &Fate {
        &self.0[&sent.id()]
    }
}

/// The promises that hold for any application in which a message has one subscriber.
pub(crate) fn check_messages(world: &World) {
    let fates = Fates::of(&world.history);
    each_message_has_one_fate(world, &fates);
    mailboxes_keep_order(&world.history, &fates);
    ordered_queues_keep_order(&world.history);
    idempotency_keys_are_stable(&world.history);
}

/// The promises that depend on what the instances of `app.yaml` log.
pub(crate) fn check_instances(world: &World) {
    let (history, fates) = (&world.history, Fates::of(&world.history));
    let stuck = world.instances();
    assert!(stuck.is_empty(), "these never end: {stuck:#?}");
    keys_have_one_holder(history);
    early_messages_beat_deadlines(history, &fates);
    old_instances_keep_their_subscriptions(history);
    answers_reach_who_asked(history, &fates);
}

fn each_message_has_one_fate(world: &World, fates: &Fates) {
    let (sent, stored) = (&world.history.sent, world.messages());
    let received: u32 = fates.0.values().map(|it| it.received).sum();
    assert_eq!(received as usize, sent.len(), "a retry has made a second message");
    for (n, sent) in sent.iter().enumerate() {
        let (fate, stored) = (fates.get(sent), stored.iter().filter(|it| it.id == sent.id()));
        // An attempt that is in flight may succeed, however often its message is terminated.
        let ended = match sent.type_name {
            "Entry" => fate.delivered.max(fate.discarded.min(1)),
            _ => fate.delivered + fate.discarded,
        };
        let count = fate.consumed.len() + ended as usize + stored.count();
        assert_eq!(count, 1, "message {n} has {count} fates: {fate:?}, {sent:?}");
    }
    for (id, fate) in &fates.0 {
        // If that attempt was awaited, its instance sends the message again when it is resumed.
        assert!(fate.delivered <= 1 + fate.discarded, "{id} is delivered twice");
    }
}

fn mailboxes_keep_order(history: &History, fates: &Fates) {
    let mut latest = BTreeMap::new();
    for (n, sent) in history.sent.iter().enumerate().filter(|(_, it)| it.type_name != "Order") {
        let fate = fates.get(sent);
        if let Some((place, _)) = fate.consumed.first().filter(|_| !fate.was_suspended) {
            // A step takes the oldest message that it wants, and may want only some.
            let edition = matches!(sent.type_name, "Event" | "Question").then_some(sent.edition);
            let stream = (sent.publisher, sent.key, sent.type_name, edition);
            if let Some((earlier, before)) = latest.insert(stream, (n, place)) {
                assert!(before < place, "message {n} overtakes {earlier} in a mailbox");
            }
        }
    }
}

fn ordered_queues_keep_order(history: &History) {
    let (mut sequences, mut latest) = (BTreeMap::new(), BTreeMap::new());
    for attempt in &history.attempts {
        let Some((queue, sequence)) = &attempt.place else { continue };
        let now = (*sequence, attempt.message);
        if let Some(before) = sequences.insert(queue, now) {
            assert!(before == now || before.0 < now.0, "{queue:?} goes from {before:?} to {now:?}");
        }
        if let Some(n) = history.sent.iter().position(|it| it.id() == attempt.message)
            && let Some(before) = latest.insert((queue, history.sent[n].publisher), n)
        {
            assert!(before <= n, "message {before} overtakes {n} in {queue:?}");
        }
    }
}

fn idempotency_keys_are_stable(history: &History) {
    let (mut keys, mut messages) = (BTreeMap::new(), BTreeMap::new());
    for attempt in &history.attempts {
        let (id, key) = (attempt.message, &attempt.idempotency_key);
        assert_eq!(*keys.entry(id).or_insert(key), key, "{id} is sent under two keys");
        assert_eq!(*messages.entry(key).or_insert(id), id, "two messages are sent under {key}");
    }
}

/// The instance that this notice reports as ended, or as having logged these words.
fn said(notice: &Notice) -> Option<(InstanceId, Vec<&str>)> {
    match notice {
        Notice::Logged { instance, text } => Some((*instance, text.split(' ').collect())),
        Notice::Completed { instance } | Notice::Terminated { instance, .. } => {
            Some((*instance, vec!["ends"]))
        }
        _ => None,
    }
}

fn keys_have_one_holder(history: &History) {
    let mut holders = BTreeMap::new();
    for (instance, words) in history.notices.iter().filter_map(|(_, it)| said(it)) {
        match words[..] {
            ["holds", correlation, key, _] => {
                let other = holders.insert((correlation, key), instance);
                assert_eq!(other, None, "{instance} holds {correlation} {key} too");
            }
            ["leaves", ..] | ["ends"] => holders.retain(|_, holder| *holder != instance),
            _ => {}
        }
    }
}

fn early_messages_beat_deadlines(history: &History, fates: &Fates) {
    for (place, (_, notice)) in history.notices.iter().enumerate() {
        let Some((instance, words)) = said(notice) else { continue };
        let ["missed", correlation, key, edition, due, ref only @ ..] = words[..] else { continue };
        let due = due.parse::<Timestamp>().unwrap().as_millisecond() - START;
        let types = match (correlation, only) {
            ("batch", _) => &["Item"][..],
            (_, []) => &["Event", "Question"],
            _ => only,
        };
        let is_wanted = |it: &Sent| {
            types.contains(&it.type_name)
                && key.parse() == Ok(it.key)
                && (edition == "any" || edition.parse() == Ok(it.edition))
        };
        for (n, sent) in history.sent.iter().enumerate().filter(|(_, it)| is_wanted(it)) {
            let fate = fates.get(sent);
            let is_early = sent.acknowledged.is_some_and(|(at, _)| at + SKEW_MAX < due);
            let was_gone = fate.was_suspended
                || fate.discarded > 0
                || fate.consumed.iter().any(|(at, _)| *at < place);
            assert!(!is_early || was_gone, "{instance} misses message {n} at {due}: {sent:?}");
        }
    }
}

fn old_instances_keep_their_subscriptions(history: &History) {
    let (mut live, mut seen) = (BTreeMap::new(), BTreeSet::new());
    for (now, notice) in &history.notices {
        if let Some((instance, words)) = said(notice) {
            match words[..] {
                ["holds", "case", _, edition] => drop(live.insert(instance, (edition, *now))),
                ["ends"] => drop(live.remove(&instance)),
                _ => {}
            }
        }
        if let Notice::MessageSuspended { message, reason, .. } = notice
            && seen.insert(message)
            && reason.starts_with("NoSubscriber")
            && let Some(sent) = history.sent.iter().find(|it| it.id() == *message)
        {
            for (instance, (edition, since)) in &live {
                let was_waiting = edition.parse() == Ok(sent.edition) && *since < sent.began_at;
                assert!(!was_waiting, "{instance} has lost its subscription to {sent:?}");
            }
        }
    }
}

fn answers_reach_who_asked(history: &History, fates: &Fates) {
    let mut completed = BTreeSet::new();
    for (_, notice) in &history.notices {
        if let Notice::Completed { instance } = notice {
            completed.insert(instance);
        }
        if let Some((instance, words)) = said(notice)
            && let ["echoed", asked, answered] = words[..]
        {
            assert_eq!(asked, answered, "{instance} has got another's response");
        }
    }
    let answer_in = |reply: &Reply| match reply {
        Reply::Answered { body, .. } => Some(number_in(body, "n") as usize),
        Reply::Stalled(_) => None,
    };
    for (n, sent) in history.sent.iter().enumerate().filter(|(_, it)| it.type_name == "Question") {
        for (partition, _, reply) in history.replies.iter().filter(|it| it.1 == sent.id()) {
            assert_eq!(*partition, sent.partition, "nobody waits there for the reply to {n}");
            assert!(answer_in(reply).is_none_or(|it| it == n), "message {n} gets {reply:?}");
        }
        let recalled = sent.recalled.as_ref();
        let recalled = recalled.unwrap_or_else(|| panic!("the caller of {n} waits for ever"));
        if fates.get(sent).consumed.iter().any(|(_, by)| completed.contains(by)) {
            assert_eq!(answer_in(recalled), Some(n), "message {n} gets {recalled:?}");
        }
    }
}

/// Once all work has ended and expired, only the application's newest version is left.
pub(crate) fn check_leftovers(world: &World) {
    let newest = world.cluster.engines().next().unwrap().catalog().newest("app").unwrap().number;
    for (partition, engine) in world.cluster.engines().enumerate() {
        let versions = Vec::from_iter(engine.catalog().versions("app").iter().map(|it| it.number));
        assert_eq!(versions, [newest], "the versions in partition {partition}");
        assert!(engine.idle_marker().is_some(), "partition {partition} is not at rest");
        let counts = engine.counts("app");
        for count in [
            Count::InstancesWaiting,
            Count::InstancesSuspended,
            Count::MessagesHeld,
            Count::MessagesSuspended,
        ] {
            assert_eq!(counts[count], 0, "{count:?} in partition {partition}");
        }
        engine.check_change("app", None, &[engine.pending_work("app")]).unwrap();
    }
    for (partition, store) in world.cluster.stores().enumerate() {
        let mut rows = store.scan(&[0], &[u8::MAX], usize::MAX);
        rows.retain(|(key, _)| !LASTING_TABLES.contains(&key[0]));
        let tables = Vec::from_iter(rows.iter().map(|(key, _)| key[0]));
        assert!(rows.is_empty(), "partition {partition} has rows left in tables {tables:?}");
    }
}
