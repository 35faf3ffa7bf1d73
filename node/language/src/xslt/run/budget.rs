//! A run's limits on time, memory, output and depth.

use std::time::Instant;

use bytesize::ByteSize;

use super::{Frame, Run, fail};
use crate::document::xpath::{Environment, Held, Outcome};
use crate::xslt::output::{Method, too_large};
use crate::{Limits, format_duration};

/// How deep templates and functions may call each other.
const DEPTH_MAX: usize = 10_000;
/// A run's memory, as a multiple of the limit on a message: a tree takes many times its text.
const MEMORY_PER_BYTE: usize = 64;
const MEMORY_MIN: usize = 1 << 30;
/// A tree counts its text in 32 bits.
const MEMORY_MAX: usize = u32::MAX as usize;
/// The work between two looks at the clock: some tens of microseconds.
const UNITS_PER_CHECK: usize = 4096;
/// The stack that the deepest XPath needs, in a build that is not optimised.
const STACK_MARGIN: usize = 3 << 20;
/// What is added to the stack when less than that is left.
const STACK_SEGMENT: usize = 16 << 20;

pub(super) struct Budget<'a> {
    limits: &'a Limits,
    started: Option<Instant>,
    memory: usize,
    unchecked_units: usize,
}

impl<'a> Budget<'a> {
    pub(super) fn new(limits: &'a Limits) -> Self {
        let memory =
            limits.message_bytes.saturating_mul(MEMORY_PER_BYTE).clamp(MEMORY_MIN, MEMORY_MAX);
        Self {
            limits,
            started: limits.clock.map(|clock| (clock.instant)()),
            memory,
            unchecked_units: 0,
        }
    }

    #[inline]
    pub(super) fn is_check_due(&mut self, units: usize) -> bool {
        self.unchecked_units += units;
        self.unchecked_units >= UNITS_PER_CHECK
    }

    /// Fails unless there is room for `more` bytes than are held.
    pub(super) fn check_memory(&self, more: usize) -> Outcome<()> {
        if Held::total().saturating_add(more) > self.memory {
            let most = ByteSize(self.memory as u64);
            return fail(format!(
                "it needs over {most} of memory, a limit that follows from --max-message"
            ));
        }
        Ok(())
    }

    fn check_time(&self) -> Outcome<()> {
        let (limit, clock) = (self.limits.xslt_time, self.limits.clock);
        if clock
            .zip(self.started)
            .is_some_and(|(clock, started)| (clock.instant)() - started > limit)
        {
            let limit = format_duration(limit.try_into().unwrap_or_default());
            return fail(format!("it took over {limit} (--max-xslt-time)"));
        }
        Ok(())
    }
}

impl<'a> Run<'a> {
    #[cold]
    pub(super) fn check_limits(&mut self) -> Outcome<()> {
        self.budget.unchecked_units = 0;
        let ((text, markup), limit) =
            (self.output.written_bytes(), self.budget.limits.message_bytes);
        let has_markup = self.program.output.method != Some(Method::Text);
        if !self.is_in_fragment && text + if has_markup { markup } else { 0 } > limit {
            return fail(too_large(limit));
        }
        self.budget.check_time()?;
        self.reserve(0)
    }

    /// Does work that may recurse, on a stack that is sure to hold the next step of it.
    pub(super) fn with_stack<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        if stacker::remaining_stack().is_some_and(|left| left >= STACK_MARGIN) {
            return work(self);
        }
        let _segment = Held::new(STACK_SEGMENT);
        // Making one costs about as much as the work between two checks.
        self.spend(UNITS_PER_CHECK)?;
        stacker::grow(STACK_SEGMENT, || work(self))
    }

    /// Does work that has variables of its own, and sees none of its caller's.
    pub(super) fn in_frame<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let (outer, base) = (self.frame, self.locals.len());
        if outer.depth == DEPTH_MAX {
            return fail(format!(
                "templates call each other over {DEPTH_MAX} deep; does a recursion lack its end?"
            ));
        }
        self.frame = Frame { base, depth: outer.depth + 1, ..outer };
        let outcome = self.with_stack(work);
        self.locals.truncate(base);
        self.frame = outer;
        outcome
    }
}
