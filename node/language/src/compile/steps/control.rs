//! `if`, `decide`, `while`, `listen` and `delay`.

use super::flow::Fact;
use super::{NAME, Steps, TRIGGERS, Verb};
use crate::compile::fields::Fields;
use crate::compile::grammar::{Grammar, Key, STEPS, Shape, optional, required};
use crate::{Action, Block, Decide, While};

pub(super) const BRANCH_STEPS: Key = optional("steps", STEPS, "what to do if this branch is taken");
const ELSE: Key = optional("else", STEPS, "what to do otherwise");
const DELAYING: [Key; 2] =
    [required("delay", Shape::Duration, "how long to wait, or until when"), NAME];

pub(super) static IF: Verb = Verb {
    grammar: Grammar {
        noun: "an `if` step",
        keys: &[&[
            required("if", Shape::Expression, "the condition"),
            optional("then", STEPS, "what to do if it holds"),
            ELSE,
            NAME,
        ]],
    },
    compile: if_then,
};

pub(super) static DECIDE: Verb = Verb {
    grammar: Grammar {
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
    },
    compile: decide,
};

static CASE: Grammar = Grammar {
    noun: "a `decide` branch",
    keys: &[&[
        required("when", Shape::Expression, "the condition"),
        BRANCH_STEPS,
        optional("name", Shape::Text, "what the branch is for, to the reader"),
    ]],
};

pub(super) static WHILE: Verb = Verb {
    grammar: Grammar {
        noun: "a `while` step",
        keys: &[&[
            required("while", Shape::Expression, "the condition, tested before each round"),
            required("steps", STEPS, "what to repeat"),
            NAME,
        ]],
    },
    compile: repeat,
};

pub(super) static LISTEN: Verb = Verb {
    grammar: Grammar {
        noun: "a `listen` step",
        keys: &[&[
            required(
                "listen",
                Shape::List(&Shape::Branch),
                "branches; the first to be ready is taken",
            ),
            NAME,
        ]],
    },
    compile: listen,
};

pub(super) static DELAY: Verb =
    Verb { grammar: Grammar { noun: "a `delay` step", keys: &[&DELAYING] }, compile: delay };

pub(super) static DELAY_BRANCH: Verb = Verb {
    grammar: Grammar { noun: "a `delay` branch", keys: &[&DELAYING, &[BRANCH_STEPS]] },
    compile: delay,
};

fn conditional(steps: &mut Steps<'_, '_>, fields: &Fields, key: &str) -> Block {
    steps.conditions += 1;
    let block = steps.block(fields, key);
    steps.conditions -= 1;
    block
}

/// One of several alternatives. What it assigns goes to `facts`, out of the others' sight.
fn branch(steps: &mut Steps<'_, '_>, fields: &Fields, key: &str, facts: &mut Vec<Fact>) -> Block {
    let start = steps.flow.mark();
    let block = conditional(steps, fields, key);
    facts.extend(steps.flow.end_branch(start));
    block
}

fn if_then(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    if fields.lacks("then") && fields.lacks("else") && fields.strays.is_empty() {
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
        steps.excuse(&case);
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
    let block = conditional(steps, fields, "steps");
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
