//! Several partitions' engines under generated schedules: signals that are delayed, repeated and
//! lost, leaders that change, clocks that disagree, deployments, and operators.
//!
//! `SEED=n` runs one and prints what happens in it, and `SEEDS=n` runs more than usual.

mod agenda;
mod blobs;
mod cluster;
mod formats;
mod history;
mod pacing;
#[path = "../generated/program.rs"]
mod program;
mod promises;
mod scenarios;
mod store;
mod world;

use std::cell::Cell;
use std::panic::{self, RefUnwindSafe};
use std::sync::Once;

use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::world::{Workload, World};

thread_local! {
    /// The engine catches its panics, and some leave no other trace.
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

#[test]
fn fixed_application_keeps_the_promises() {
    for_each_seed("fixed", 40, |seed, is_traced| {
        let text = include_str!("app.yaml").to_owned();
        let types = &["Item", "Item", "Order", "Event", "Event", "Question", "Entry"];
        let mut world = World::new(seed, Workload { text, types }, is_traced);
        world.weather_storm();
        promises::check_messages(&world);
        world.resume_all();
        world.publish_again();
        promises::check_messages(&world);
        promises::check_instances(&world);
        world.terminate_all();
        promises::check_leftovers(&world);
    });
}

#[test]
fn generated_applications_keep_the_promises() {
    for_each_seed("generated", 20, |seed, is_traced| {
        let text = program::application(&mut StdRng::seed_from_u64(seed));
        if is_traced {
            println!("{text}");
        }
        let types = &["A", "A", "B", "C"];
        let mut world = World::new(seed, Workload { text, types }, is_traced);
        world.weather_storm();
        promises::check_messages(&world);
        world.terminate_all();
        promises::check_leftovers(&world);
    });
}

fn for_each_seed(test: &str, usual: u64, run: impl Fn(u64, bool) + RefUnwindSafe) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            HAS_PANICKED.set(true);
            report(panic);
        }));
    });
    let [only, count] = ["SEED", "SEEDS"].map(|it| std::env::var(it).ok()?.parse::<u64>().ok());
    for seed in only.map_or(0..count.unwrap_or(usual), |seed| seed..seed + 1) {
        let result = panic::catch_unwind(|| run(seed, only.is_some()));
        assert!(
            result.is_ok() && !HAS_PANICKED.get(),
            "seed {seed} fails; to see it again:\n    \
             SEED={seed} cargo test -p fermata-engine --test simulation {test}"
        );
    }
}
