//! The Rust SDK for Fermata.
