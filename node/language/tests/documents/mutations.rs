//! Damages the inputs that fuzzing starts from.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::hostile::exercise;
use crate::seeded;

fn seeds() -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds").read_dir().unwrap();
    let mut seeds: Vec<_> = folder.map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect();
    seeds.sort();
    seeds
}

#[test]
fn each_seed_is_accepted_by_some_parser() {
    seeds().iter().for_each(|seed| assert!(exercise(seed) > 0, "{}", seed.escape_ascii()));
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn no_damage_makes_a_parser_panic(
        mut bytes in select(seeds()),
        slips in prop::collection::vec((any::<Index>(), 0..4_usize, "[ -/:-@\\[\\]\r\n\té😀1]{0,2}"), 1..4),
    ) {
        for (at, length, slip) in slips {
            let start = at.index(bytes.len() + 1);
            bytes.splice(start..bytes.len().min(start + length), slip.bytes());
        }
        exercise(&bytes);
    }
}
