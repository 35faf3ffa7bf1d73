//! The real binary, used as a person or a script uses it.

mod check;
mod client;
mod config;
mod docs;
mod examples;
mod import;
mod new;
mod run;
mod sandbox;
mod usage;
