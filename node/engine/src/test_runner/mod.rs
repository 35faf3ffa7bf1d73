//! Runs an application's tests on the real engine, in virtual time.

mod harness;
mod pattern;
mod runner;

use std::fmt;

use bytes::Bytes;
use fermata_language::transport::Transports;
use fermata_language::{Clock, Location, Source, Test};

pub use self::harness::{Harness, Observed};
use self::runner::Runner;

/// The applications and files that a test uses. Paths are relative to the test's file.
pub trait Fixtures {
    /// `.` is the application under test.
    fn application(&self, path: &str) -> Result<Source, String>;
    fn file(&self, path: &str) -> Result<Bytes, String>;
    fn transports(&self) -> Transports;
    /// The real one, which limits the time of XSLT maps.
    fn clock(&self) -> Clock;
}

/// Why a test has failed.
#[derive(Debug)]
pub struct TestFailure {
    /// The location of the step that failed.
    pub location: Option<Location>,
    pub message: String,
}

impl fmt::Display for TestFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.iter().try_for_each(|location| write!(f, "{location}: "))?;
        f.write_str(&self.message)
    }
}

/// Runs a test. With `drops_caches`, every instance is read back from its rows for each turn, which
/// must not change any outcome.
pub fn run(test: &Test, fixtures: &dyn Fixtures, drops_caches: bool) -> Result<(), TestFailure> {
    let mut runner = Runner::new(fixtures, drops_caches);
    runner.begin(test).map_err(|message| TestFailure { location: None, message })?;
    test.steps.iter().try_for_each(|(location, step)| {
        runner
            .run(step)
            .map_err(|message| TestFailure { location: Some(location.clone()), message })
    })
}
