//! Stands in for `base2histogram`, with the part of its interface that openraft and raft-log use.
//!
//! Both keep statistics that cannot be turned off and that Fermata does not read. On first use the
//! published crate (0.2.3 and 0.2.4) fills tables for all 16 of its precisions: 25 MiB, half of
//! what an idle node may take. Once a release builds only the table in use, delete this crate and
//! the workspace's `[patch]`.

use std::fmt;
use std::marker::PhantomData;

/// Counts values by their number of bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Histogram<T = ()> {
    counts: [u64; 65],
    label: PhantomData<T>,
}

/// Each percentile is rounded up to just below a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PercentileStats {
    pub samples: u64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub p99_9: u64,
}

impl fmt::Display for PercentileStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl<T> Default for Histogram<T> {
    fn default() -> Self {
        Self { counts: [0; 65], label: PhantomData }
    }
}

impl<T> Histogram<T> {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn record(&mut self, value: u64) {
        self.record_n(value, 1);
    }

    pub fn record_n(&mut self, value: u64, times: u64) {
        self.counts[(u64::BITS - value.leading_zeros()) as usize] += times;
    }

    pub fn percentile_stats(&self) -> PercentileStats {
        let samples: u64 = self.counts.iter().sum();
        let [p50, p90, p99, p99_9] = [500, 900, 990, 999].map(|per_thousand| {
            let mut wanted = samples.saturating_mul(per_thousand).div_ceil(1000);
            let bits = self.counts.iter().position(|&count| {
                wanted = wanted.saturating_sub(count);
                wanted == 0
            });
            bits.map_or(u64::MAX, |bits| ((1u128 << bits) - 1) as u64)
        });
        PercentileStats { samples, p50, p90, p99, p99_9 }
    }
}

/// openraft names this type always, but draws it only under its `runtime-stats` feature.
#[derive(Debug, Default)]
pub struct AsciiChart;

impl AsciiChart {
    pub fn new() -> Self {
        Self
    }

    pub fn add(self, _name: &str, _series: Histogram) -> Self {
        self
    }
}

#[test]
fn percentiles_round_up_to_a_power_of_two() {
    let mut histogram = Histogram::<()>::new();
    histogram.record_n(5, 95);
    histogram.record_n(100, 4);
    histogram.record(u64::MAX);
    let expected = PercentileStats { samples: 100, p50: 7, p90: 7, p99: 127, p99_9: u64::MAX };
    assert_eq!(histogram.percentile_stats(), expected);
}
