//! The `suspend` and `terminate` steps.

use fermata_language::{Fault, Template};

use crate::instance::Progress;
use crate::turn::{Flow, Halt, Turn};

pub(super) fn suspend(turn: &mut Turn<'_>, reason: &Template, progress: &mut Progress) -> Flow {
    let fault = Fault::new("Suspended", turn.text(reason)?);
    *progress = Progress::Done;
    Err(Halt::suspend(fault))
}

pub(super) fn terminate(turn: &mut Turn<'_>, reason: &Template) -> Flow {
    let reason = Fault::new("Terminated", turn.text(reason)?).to_string();
    turn.mark_step_run();
    Err(Halt::Terminate(reason))
}
