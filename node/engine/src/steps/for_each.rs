//! The `for_each` step. Each item gets an iteration with locals of its own.

use fermata_language::{ForEach, Map, Value};

use super::parallel::run_branches;
use crate::instance::{Frame, Locals, Progress};
use crate::model::records::locals::Owner;
use crate::turn::{Flow, Halt, Turn};

pub(super) fn run(turn: &mut Turn<'_>, each: &ForEach, frame: &mut Frame) -> Flow {
    if matches!(frame.progress, Progress::Ready) {
        let items = match turn.compute(frame.step, &each.items, |it, inputs| inputs.evaluate(it))? {
            selection @ Value::Nodes(_) => selection,
            other => other.items()?.into(),
        };
        frame.progress = Progress::Iterating { items, next: 0 };
        turn.mark_step_run();
    }
    if each.concurrency.get() == 1 {
        return iterate(turn, each, frame);
    }
    turn.in_time_order(|turn| iterate(turn, each, frame))?;
    // Iterations that ran side by side have a join, as the branches of a `parallel` do.
    turn.mark_step_run();
    Ok(())
}

fn iterate(turn: &mut Turn<'_>, each: &ForEach, frame: &mut Frame) -> Flow {
    let Frame { step, progress: Progress::Iterating { items, next }, inner, .. } = frame else {
        unreachable!("a for_each iterates")
    };
    run_branches(turn, inner, 0)?;
    while inner.len() < each.concurrency.get() as usize
        && let Some(item) = items.item(*next)
    {
        turn.spend_step()?;
        turn.mark_step_run();
        *next += 1;
        let variables: Map =
            each.variable.iter().map(|name| (name.clone(), item.clone())).collect();
        inner.push(Frame::layer(*step, Locals::new(Owner::Iteration, variables), each.steps));
        run_branches(turn, inner, inner.len() - 1)?;
    }
    if inner.is_empty() { Ok(()) } else { Err(Halt::Wait) }
}
