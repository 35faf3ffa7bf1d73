//! `if`, `decide`, `while`, `for_each`, `listen`, `parallel` and `delay`.

use std::num::NonZeroU32;

use super::flow::{Fact, Holds};
use super::{NAME, Steps, TRIGGERS, Verb};
use crate::compile::fields::Fields;
use crate::compile::grammar::{Grammar, Key, STEPS, Shape, optional, required};
use crate::{Action, Block, Decide, ForEach, StepId, Template, While};

pub(super) const BRANCH_STEPS: Key = optional("steps", STEPS, "what to do if this branch is taken");
const BRANCH_NAME: Key = optional("name", Shape::Text, "what the branch is for, to the reader");
const ELSE: Key = optional("else", STEPS, "what to do otherwise");
const DELAYING: [Key; 2] =
    [required("delay", Shape::Duration, "how long to wait, or until when"), NAME];

pub(super) static IF: Verb = Verb {
    noun: "an `if` step",
    keys: &[&[
        required("if", Shape::Expression, "the condition"),
        optional("then", STEPS, "what to do if it holds"),
        ELSE,
        NAME,
    ]],
    compile: if_then,
};

pub(super) static DECIDE: Verb = Verb {
    noun: "a `decide` step",
    keys: &[&[
        required(
            "decide",
            Shape::List(&Shape::Mapping(&CASE)),
            "branches; the first that holds is taken",
        ),
        ELSE,
        NAME,
    ]],
    compile: decide,
};

static CASE: Grammar = Grammar {
    noun: "a `decide` branch",
    keys: &[&[required("when", Shape::Expression, "the condition"), BRANCH_STEPS, BRANCH_NAME]],
};

pub(super) static WHILE: Verb = Verb {
    noun: "a `while` step",
    keys: &[&[
        required("while", Shape::Expression, "the condition, tested before each round"),
        required("steps", STEPS, "what to repeat"),
        NAME,
    ]],
    compile: repeat,
};

pub(super) static LISTEN: Verb = Verb {
    noun: "a `listen` step",
    keys: &[&[
        required("listen", Shape::List(&Shape::Branch), "branches; the first to be ready is taken"),
        NAME,
    ]],
    compile: listen,
};

pub(super) static FOR_EACH: Verb = Verb {
    noun: "a `for_each` step",
    keys: &[&[
        required("for_each", Shape::Any, "a list"),
        optional("as", Shape::Name, "the variable that gets each item"),
        required("steps", STEPS, "what to do for each"),
        optional(
            "concurrency",
            Shape::Count,
            "how many items may be in hand at once; by default, 1",
        ),
        NAME,
    ]],
    compile: for_each,
};

pub(super) static PARALLEL: Verb = Verb {
    noun: "a `parallel` step",
    keys: &[&[
        required(
            "parallel",
            Shape::List(&Shape::Mapping(&PARALLEL_BRANCH)),
            "branches, all of which run",
        ),
        NAME,
    ]],
    compile: parallel,
};

static PARALLEL_BRANCH: Grammar = Grammar {
    noun: "a `parallel` branch",
    keys: &[&[required("steps", STEPS, "what the branch does"), BRANCH_NAME]],
};

pub(super) static DELAY: Verb = Verb { noun: "a `delay` step", keys: &[&DELAYING], compile: delay };

pub(super) static DELAY_BRANCH: Verb =
    Verb { noun: "a `delay` branch", keys: &[&DELAYING, &[BRANCH_STEPS]], compile: delay };

/// Compiles one of several alternatives. What it assigns goes to `facts`, and is hidden from the
/// other branches.
fn branch(steps: &mut Steps<'_, '_>, fields: &Fields, key: &str, facts: &mut Vec<Fact>) -> Block {
    let start = steps.flow.mark();
    let block = steps.conditional(fields, key);
    facts.extend(steps.flow.end_branch(start));
    block
}

fn if_then(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    if fields.lacks("then") && fields.surely_lacks("else") {
        steps
            .compiler
            .report
            .error(&fields.span, "an `if` step needs `then`")
            .help("add `then`: what to do if the condition holds");
    }
    let condition = fields.get("if").and_then(|node| steps.expression(node));
    let mut facts = Vec::new();
    let then = branch(steps, fields, "then", &mut facts);
    let otherwise = branch(steps, fields, "else", &mut facts);
    steps.flow.join(facts);
    Some(Action::Decide(Decide { branches: vec![(condition?, then)], otherwise }))
}

fn decide(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    expect_branches(steps, fields, "decide");
    let (mut branches, mut facts) = (Vec::new(), Vec::new());
    for node in fields.items("decide") {
        let case = steps.compiler.fields(node, &CASE);
        steps.allow_for_errors(&case);
        let condition = case.get("when").and_then(|node| steps.expression(node));
        let block = branch(steps, &case, "steps", &mut facts);
        branches.extend(condition.zip(Some(block)));
    }
    let otherwise = branch(steps, fields, "else", &mut facts);
    steps.flow.join(facts);
    Some(Action::Decide(Decide { branches, otherwise }))
}

fn repeat(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    let start = steps.flow.mark();
    let condition = fields.get("while").and_then(|node| steps.expression(node));
    let block = steps.conditional(fields, "steps");
    steps.flow.end_loop(start);
    Some(Action::While(While { condition: condition?, steps: block }))
}

fn listen(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    expect_branches(steps, fields, "listen");
    let activating = steps.activating;
    let (mut branches, mut facts) = (Vec::new(), Vec::new());
    for node in fields.items("listen") {
        let start = steps.flow.mark();
        steps.activating = activating;
        let (trigger, branch) = steps.step(node, TRIGGERS);
        let block = branch.and_then(|branch| steps.block(&branch, "steps"));
        steps.link(trigger, block);
        branches.push(trigger);
        facts.extend(steps.flow.end_branch(start));
    }
    steps.flow.join(facts);
    Some(Action::Listen(branches))
}

fn for_each(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    let items = fields.get("for_each").and_then(|node| match node.text() {
        Some(_) => steps.expression(node).map(Template::Expression),
        None => steps.template(node),
    });
    let concurrency = fields.get("concurrency").and_then(|node| steps.compiler.count(node, 1));
    let start = steps.flow.mark();
    let origin =
        if let Some(Template::Expression(it)) = &items { steps.flow.origin_of(it) } else { None };
    let variable = steps.target_from(fields, Holds::Anything, origin);
    let block = steps.conditional(fields, "steps");
    // An iteration's variables end with it. Only the facts that stand for earlier errors are kept.
    let facts = steps.flow.end_branch(start).into_iter();
    steps.flow.join(facts.filter(|fact| *fact == Fact::Anything).collect());
    let concurrency = NonZeroU32::new(concurrency.unwrap_or(1))?;
    Some(Action::ForEach(ForEach { items: items?, variable, concurrency, steps: block }))
}

fn parallel(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    expect_branches(steps, fields, "parallel");
    let (activating, start) = (steps.activating, steps.flow.mark());
    let mut branches = Vec::new();
    for node in fields.items("parallel") {
        let branch = steps.compiler.fields(node, &PARALLEL_BRANCH);
        steps.allow_for_errors(&branch);
        (steps.activating, steps.is_in_convoy) = (activating, fields.items("parallel").len() > 1);
        branches.extend(steps.block(&branch, "steps"));
        if std::mem::take(&mut steps.activating) && branch.get("steps").is_some() {
            steps
                .compiler
                .report
                .error(&branch.span, "each branch of the first step must start with a `receive`");
        }
    }
    // Branches interleave, so each may see what any other does.
    steps.flow.end_loop(start);
    if activating {
        check_convoy(steps, fields, &branches);
    }
    Some(Action::Parallel(branches))
}

/// Whichever message comes first starts the instance, and the rest must find it by one key.
fn check_convoy(steps: &mut Steps<'_, '_>, fields: &Fields, branches: &[StepId]) {
    let mailbox = |id: &StepId| match &steps.table[steps.index(*id)].step.as_ref()?.action {
        Action::Receive(receive) => Some(receive.initialize.first()),
        _ => None,
    };
    let mailboxes: Vec<_> = branches.iter().filter_map(mailbox).collect();
    if mailboxes.windows(2).any(|pair| pair[0].is_none() || pair[0] != pair[1]) {
        steps
            .compiler
            .report
            .error(&fields.span, "these branches' messages cannot find each other's instance")
            .help("have each first `receive` `initialize` the same correlation");
    }
}

fn expect_branches(steps: &mut Steps<'_, '_>, fields: &Fields, verb: &str) {
    match fields.get(verb) {
        None => steps.lose_steps(),
        Some(list) if list.items().is_empty() => {
            let message = format!("a `{verb}` step needs at least one branch");
            steps.compiler.report.error(&list.span, message).help("add one, or remove the step");
        }
        Some(_) => {}
    }
}

fn delay(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    steps.deadline(fields.get("delay")?).map(Action::Delay)
}
