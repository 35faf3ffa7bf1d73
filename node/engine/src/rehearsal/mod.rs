//! Plays an application's tests on the real engine, in virtual time.

mod pattern;
mod player;
mod stage;

use std::fmt;

use bytes::Bytes;
use fermata_language::{Location, Source, Test, Xslt};

use self::player::Player;
pub use self::stage::{Seen, Stage};

/// What a test needs from outside. It names files by their path from its own.
pub trait Props {
    /// `.` is the application under test.
    fn application(&self, path: &str) -> Result<Source, String>;
    fn file(&self, path: &str) -> Result<Bytes, String>;
    fn xslt(&self) -> Xslt;
}

/// Why a test has failed.
#[derive(Debug)]
pub struct Flop {
    /// Of the step that failed.
    pub location: Option<Location>,
    pub message: String,
}

impl fmt::Display for Flop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.iter().try_for_each(|location| write!(f, "{location}: "))?;
        f.write_str(&self.message)
    }
}

/// With `is_forgetful`, every instance is read back from its rows for each turn, which must not
/// change any outcome.
pub fn play(test: &Test, props: &dyn Props, is_forgetful: bool) -> Result<(), Flop> {
    let mut player = Player::new(props, is_forgetful);
    player.begin(test).map_err(|message| Flop { location: None, message })?;
    test.cues.iter().try_for_each(|(location, cue)| {
        player.play(cue).map_err(|message| Flop { location: Some(location.clone()), message })
    })
}
