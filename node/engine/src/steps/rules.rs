//! The `rules` step. Its policy is looked up each time it runs.

use std::sync::Arc;

use fermata_language::{Fault, Rules, StepId};

use crate::Version;
use crate::model::Content;
use crate::model::records::event::Kind;
use crate::state::versions;
use crate::turn::{Flow, Turn};

pub(super) fn run(turn: &mut Turn<'_>, step: StepId, rules: &Rules) -> Flow {
    let Rules { application, policy, .. } = rules;
    let version = version(turn, rules)?;
    let Some(version) = version.filter(|it| it.application.policies.contains_key(policy)) else {
        let which =
            if rules.version.is_some() { "that version of the policy" } else { "the policy" };
        let why = format!("{which} {application}.{policy} is not deployed");
        return Err(Fault::new("RuleError", why).into());
    };
    // A newer version may be deployed before the result is taken.
    let (verdict, facts, number) = turn.compute(step, rules, move |rules, inputs| {
        let owner = &version.application;
        let (facts, policy) = (inputs.evaluate_all(&rules.facts)?, &owner.policies[&rules.policy]);
        let verdict = policy.run(facts.clone(), &owner.settings, inputs.scope, inputs.limits)?;
        Ok((verdict, facts, version.number))
    })?;
    if let Some(variable) = &rules.variable {
        let decided = verdict.facts.into();
        // Another version of the policy may decide otherwise if this work is repeated after a
        // restore.
        let changes = Content::of_changes(&facts.into(), &decided);
        turn.assign(variable, decided)?;
        turn.absorb(changes);
    }
    let fired = verdict.fired.iter().map(|(rule, times)| match times {
        1 => rule.to_string(),
        _ => format!("{rule} ×{times}"),
    });
    let fired = if verdict.fired.is_empty() {
        "nothing".into()
    } else {
        fired.collect::<Vec<_>>().join(", ")
    };
    let detail = format!("{application}.{policy} version {number} fired {fired}");
    turn.note(Kind::Rules, step, detail);
    Ok(())
}

fn version(turn: &mut Turn<'_>, rules: &Rules) -> Result<Option<Arc<Version>>, Fault> {
    let Some(number) = &rules.version else {
        return Ok(turn.state.catalog.newest(&rules.application).ok().cloned());
    };
    let number = turn.evaluate(number)?.to_int()?.try_into().ok();
    Ok(number.and_then(|number| versions::find_deployed(turn.state, &rules.application, number)))
}
