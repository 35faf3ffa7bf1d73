//! Real Fermata processes under faults, and benchmarks.
