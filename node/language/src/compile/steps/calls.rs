//! `call`, `start`, `rules`, and the steps that end or suspend an instance.

use super::flow::Holds;
use super::{NAME, Steps, Verb};
use crate::compile::fields::Fields;
use crate::compile::grammar::{Key, Shape, optional, required};
use crate::compile::names::Declared;
use crate::{Action, Invocation, Name, Rules, Template, Value};

const WITH: Key = optional("with", Shape::Named(&Shape::Any), "a value for each of its parameters");

pub(super) static CALL: Verb = Verb {
    noun: "a `call` step",
    keys: &[&[
        required(
            "call",
            Shape::Name,
            "an orchestration, or other-app.orchestration, to run and wait for",
        ),
        WITH,
        optional("as", Shape::Name, "the variable that gets what it returns"),
        NAME,
    ]],
    compile: |steps, fields| {
        // The callee may complete scopes that can be compensated.
        steps.compensable += 1;
        let call = invocation(steps, fields, "call")?;
        if call.application.is_some() {
            steps.compiler.faults.note_thrown(None);
        } else if steps.is_atomic {
            steps.compiler.calls.note_atomic(&call.orchestration, &fields.span);
        }
        Some(Action::Call(call))
    },
};

pub(super) static START: Verb = Verb {
    noun: "a `start` step",
    keys: &[&[
        required(
            "start",
            Shape::Name,
            "an orchestration, or other-app.orchestration, to run as an instance of its own",
        ),
        WITH,
        optional("as", Shape::Name, "the variable that gets that instance's id"),
        NAME,
    ]],
    compile: |steps, fields| invocation(steps, fields, "start").map(Action::Start),
};

pub(super) static RULES: Verb = Verb {
    noun: "a `rules` step",
    keys: &[&[
        required("rules", Shape::Name, "a policy, or other-app.policy"),
        required("facts", Shape::Named(&Shape::Any), "a value for each of its facts"),
        optional("as", Shape::Name, "the variable that gets every fact afterwards"),
        optional("version", Shape::Count, "a version of its application; by default, the newest"),
        NAME,
    ]],
    compile: rules,
};

pub(super) static RETURN: Verb = Verb {
    noun: "a `return` step",
    keys: &[&[
        required("return", Shape::Any, "ends the orchestration, with this value for its caller"),
        NAME,
    ]],
    compile: |steps, fields| steps.template(fields.get("return")?).map(Action::Return),
};

pub(super) static SUSPEND: Verb = Verb {
    noun: "a `suspend` step",
    keys: &[&[required("suspend", Shape::Scalar, "why the instance waits for an operator"), NAME]],
    compile: |steps, fields| steps.template(fields.get("suspend")?).map(Action::Suspend),
};

pub(super) static TERMINATE: Verb = Verb {
    noun: "a `terminate` step",
    keys: &[&[required("terminate", Shape::Scalar, "why the instance ends here"), NAME]],
    compile: |steps, fields| steps.template(fields.get("terminate")?).map(Action::Terminate),
};

fn invocation(steps: &mut Steps<'_, '_>, fields: &Fields, verb: &str) -> Option<Invocation> {
    let arguments = steps.values(fields, "with");
    let variable = steps.target(fields, Holds::Anything);
    let (name, span) = fields.names(verb).next()?;
    let compiler = &mut *steps.compiler;
    // The names of orchestrations and applications may have dots of their own.
    let own = name.strip_prefix(&*compiler.name).and_then(|it| it.strip_prefix('.'));
    let name = &match name.rsplit_once('.').filter(|_| !compiler.orchestration_names.contains(name))
    {
        Some((_, last))
            if let Some(own) =
                own.filter(|it| *it == last || compiler.orchestration_names.contains(it)) =>
        {
            own.into()
        }
        Some((application, orchestration)) => {
            compiler.check_name("an application", application, span);
            compiler.check_name("an orchestration", orchestration, span);
            // What it is given, or returns, may have any properties.
            compiler.properties.foreign = true;
            let (application, orchestration) = (Some(application.into()), orchestration.into());
            return Some(Invocation { application, orchestration, arguments, variable });
        }
        None => name.clone(),
    };
    compiler.orchestration_names.expect(name, span, &mut compiler.report).then_some(())?;
    match compiler.calls.parameters(name) {
        Some(parameters) => steps.expect_all(fields, "with", &parameters),
        None => {
            compiler
                .report
                .error(span, format!("a message activates \"{name}\", so no step can {verb} it"))
                .help("give it `parameters`, which may be an empty list, or send it a message");
        }
    }
    Some(Invocation { application: None, orchestration: name.clone(), arguments, variable })
}

fn rules(steps: &mut Steps<'_, '_>, fields: &Fields) -> Option<Action> {
    let facts = steps.values(fields, "facts");
    let version = fields.get("version").and_then(|node| match steps.template(node)? {
        Template::Constant(_) => {
            steps.compiler.count(node, 1).map(|it| Template::Constant(Value::Int(it.into())))
        }
        computed => Some(computed),
    });
    let variable = steps.target(fields, Holds::Anything);
    let (written, span) = fields.names("rules").next()?;
    let compiler = &mut *steps.compiler;
    let (application, policy) = written.rsplit_once('.').unwrap_or((&compiler.name, written));
    let (application, policy) = (Name::from(application), Name::from(policy));
    if application != compiler.name || fields.key("version").is_some() {
        compiler.check_name("an application", &application, span);
    } else if compiler.policy_names.expect(&policy, span, &mut compiler.report)
        && !fields.lacks("facts")
    {
        let mut declared = Declared::new("fact", "facts");
        compiler.policies[&policy].facts.iter().for_each(|fact| declared.insert(fact));
        declared.incomplete = declared.len() == 0;
        steps.expect_all(fields, "facts", &declared);
    }
    Some(Action::Rules(Rules { application, policy, facts, variable, version }))
}
