//! The kinds of fault, and which of them come together.

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fault {
    KillLeader,
    KillFollower,
    KillGateway,
    KillAll,
    KillWorker,
    Freeze,
    Split,
    OneWaySplit,
    WipedDisk,
    FullDisk,
    SlowDisk,
    PowerCut,
    PowerCutOfAll,
    ClockJump,
    ClockJumpOfAll,
    RollingRestart,
    Redeploy,
    UpgradeInstances,
    ChangeMembership,
    Backup,
    RestartServer(&'static str),
}

/// `count` faults, in rounds of two or three that overlap. Every kind comes once before any comes
/// again, and no round has one twice. `$KINDS` keeps to some, as in `KillAll,Backup`.
pub(crate) fn rounds(
    count: Option<usize>,
    servers: &[&'static str],
    random: &mut StdRng,
) -> Vec<Vec<Fault>> {
    use Fault::*;
    let mut kinds = vec![
        KillLeader,
        KillFollower,
        KillGateway,
        KillAll,
        KillWorker,
        Freeze,
        Split,
        OneWaySplit,
        WipedDisk,
        FullDisk,
        SlowDisk,
        PowerCut,
        PowerCutOfAll,
        ClockJump,
        ClockJumpOfAll,
        RollingRestart,
        Redeploy,
        UpgradeInstances,
        ChangeMembership,
        Backup,
    ];
    kinds.extend(servers.iter().copied().map(RestartServer));
    if let Ok(only) = std::env::var("KINDS") {
        kinds.retain(|kind| only.split(',').any(|it| format!("{kind:?}").starts_with(it)));
        assert!(!kinds.is_empty(), "KINDS names no fault");
    }
    let (mut left, mut rounds) = (count.unwrap_or(kinds.len()), Vec::new());
    while left > 0 {
        kinds.shuffle(random);
        let mut rest = &kinds[..left.min(kinds.len())];
        left -= rest.len();
        while !rest.is_empty() {
            let size = match rest.len() {
                few @ ..=3 => few,
                4 => 2,
                _ => random.random_range(2..=3),
            };
            rounds.push(rest.split_off(..size).unwrap().to_vec());
        }
    }
    rounds
}
