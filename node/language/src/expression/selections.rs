//! The fields that a path selects, so that `check` can hold them against a schema.

use super::tree::{Kind, MacroKind, Step, StepKind};
use crate::Name;

/// Those of the path itself, and those that its macros select from their items.
pub(super) fn all(steps: &[Step]) -> Vec<Vec<Name>> {
    let mut found = Vec::new();
    add(Vec::new(), steps, &mut found);
    found
}

/// `None` if a step computes something new.
pub(super) fn whole(steps: &[Step]) -> Option<Vec<Name>> {
    let field = |step: &Step| {
        if let StepKind::Field(name) = &step.kind { Some(name.clone()) } else { None }
    };
    steps.iter().all(selects).then(|| steps.iter().filter_map(field).collect())
}

/// Whether its result is part of what it is applied to.
fn selects(step: &Step) -> bool {
    use MacroKind::{Filter, MaxBy, MinBy, SortBy};
    match &step.kind {
        StepKind::Field(_) => true,
        StepKind::Index(index) => index.constant().is_some_and(|it| it.is_number()),
        StepKind::Method(call) => matches!(call.function.name, "first" | "last"),
        StepKind::Macro(it) => matches!(it.kind, Filter | SortBy | MinBy | MaxBy),
        StepKind::Unwrap(_) => false,
    }
}

fn add(mut fields: Vec<Name>, steps: &[Step], found: &mut Vec<Vec<Name>>) {
    for step in steps {
        match &step.kind {
            StepKind::Field(name) => fields.push(name.clone()),
            StepKind::Macro(call) => {
                for node in call.condition.iter().chain([&call.body]) {
                    node.visit(&mut |node| {
                        if let Kind::Path(base, inner) = &node.kind
                            && matches!(base.kind, Kind::Local(slot) if slot == call.slot)
                        {
                            add(fields.clone(), inner, found);
                        }
                    });
                }
            }
            _ => {}
        }
        if !selects(step) {
            break;
        }
    }
    found.push(fields);
}
