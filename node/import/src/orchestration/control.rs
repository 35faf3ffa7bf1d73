//! The shapes that order other shapes.

use super::model::Shape;
use super::symbols::is_list;
use super::translator::Translator;
use crate::code::{self, Cel, Expr, Type};
use crate::gap::{Cause, Outcome, gap};
use crate::yaml::{Mapping, Yaml};

/// A list of steps cannot be empty.
pub(super) fn or_nothing(steps: Vec<Yaml>) -> Vec<Yaml> {
    if steps.is_empty() { vec![Mapping::of("delay", "0s").into()] } else { steps }
}

impl Translator<'_, '_, '_> {
    /// The first step must be the receive that starts an instance, so one inside scopes is moved out.
    pub(super) fn activation(&mut self, body: &[Shape]) -> Vec<Yaml> {
        let (mut first, depth) = (body.first().cloned(), self.symbols.depth());
        while let Some(scope) = first.as_ref().filter(|it| it.kind() == "Scope") {
            first = scope.statements().first().cloned();
        }
        let Some(receive) = first
            .filter(|it| it.is("Activate") && self.symbols.get(it.get("MessageName")).is_some())
        else {
            return Vec::new();
        };
        let steps = self.activating(&receive);
        self.symbols.return_to(depth);
        self.hoisted = Some(receive.id().into());
        steps
    }

    pub(super) fn block(&mut self, shapes: &[Shape]) -> Vec<Yaml> {
        let (mut steps, mut rest) = (Vec::new(), shapes.iter().peekable());
        while let Some(shape) = rest.next() {
            if self.hoisted.as_deref() == Some(shape.id()) {
                continue;
            }
            let listen = rest.next_if(|next| self.is_timed_request(shape, next));
            steps.extend(match listen {
                Some(listen) => self.steps_of(listen, |it| it.timed_request(shape, listen)),
                None if shape.activates() => self.activating(shape),
                None => self.steps_of(shape, |it| it.shape(shape)),
            });
            if shape.kind() == "Terminate" {
                break;
            }
        }
        steps
    }

    pub(super) fn shape(&mut self, shape: &Shape) -> Outcome<()> {
        match shape.kind() {
            "Receive" => self.receive(shape),
            "Send" => self.send(shape),
            "Construct" => shape.statements().iter().try_for_each(|it| self.shape(it)),
            "Transform" => self.transform(shape),
            "MessageAssignment" | "VariableAssignment" => self.code(shape),
            "Decision" => self.decide(&shape.all("DecisionBranch")),
            "While" => self.repeat(shape),
            "Listen" => self.listen(shape),
            "Parallel" => self.parallel(shape),
            "Delay" => self.delay(shape).map(|time| self.wait(Mapping::of("delay", time))),
            "Scope" => self.scope(shape),
            "Throw" => self.throw_shape(shape),
            "Compensate" => self.compensate(shape),
            "Call" | "Exec" => self.invoke(shape),
            "CallRules" => self.rules(shape),
            "Suspend" => self.reason(shape).map(|reason| self.wait(Mapping::of("suspend", reason))),
            "Terminate" => {
                self.reason(shape).map(|reason| self.push(Mapping::of("terminate", reason)))
            }
            other => gap(Cause::Shape, format!("the shape {other} has no equivalent")),
        }
    }

    pub(super) fn value(&mut self, text: &str) -> Outcome<Cel> {
        code::translate(&code::expression(text)?, self)
    }

    fn reason(&mut self, shape: &Shape) -> Outcome<Yaml> {
        match shape.get("ErrorMessage").trim() {
            "" => Ok(Yaml::literal(shape.name())),
            text => Ok(self.value(text)?.formatted(None)?.yaml()),
        }
    }

    pub(super) fn delay(&mut self, shape: &Shape) -> Outcome<Yaml> {
        self.value(shape.get("Timeout")).map(|it| it.duration_yaml())
    }

    /// One that has no translation stops the instance, and the branches are kept.
    fn condition(&mut self, shape: &Shape) -> Cel {
        let (text, line) =
            (shape.get("Expression"), std::mem::replace(&mut self.line, shape.line()));
        let test = code::expression(text).and_then(|it| self.test(&it)).unwrap_or_else(|gap| {
            self.leave(&gap, text);
            Cel::call("fail", &[&Cel::string(&gap.reason())], Type::Bool)
        });
        self.line = line;
        test
    }

    fn decide(&mut self, branches: &[Shape]) -> Outcome<()> {
        let (mut tested, mut otherwise) = (Vec::new(), Vec::new());
        for (index, branch) in branches.iter().enumerate() {
            if branch.get("Expression").trim().is_empty() {
                otherwise = self.block(&branch.statements());
                break;
            }
            let mut test = Cel::null();
            if index == 0 {
                test = self.condition(branch);
            } else if !self.nested(|it| test = it.condition(branch)).is_empty() {
                // The steps that it needs first may run only if no earlier branch is taken.
                otherwise = self.nested(|it| drop(it.decide(&branches[index..])));
                break;
            }
            tested.push((branch.name(), test, self.block(&branch.statements())));
        }
        match tested.pop() {
            Some((_, test, then)) if tested.is_empty() => self.branch(&test, then, otherwise),
            last => {
                let each = |(name, test, steps): (&str, Cel, _)| {
                    Mapping::of("name", Yaml::literal(name))
                        .with("when", test.text)
                        .with("steps", or_nothing(steps))
                };
                let branches = Yaml::list(tested.into_iter().chain(last).map(each));
                self.push(Mapping::of("decide", branches).with_any("else", otherwise));
            }
        }
        Ok(())
    }

    pub(super) fn branch(&mut self, test: &Cel, then: Vec<Yaml>, otherwise: Vec<Yaml>) {
        match (then.is_empty(), otherwise.is_empty()) {
            (true, true) => {}
            (true, false) => {
                self.push(Mapping::of("if", test.negated().text).with("then", otherwise))
            }
            (false, _) => self
                .push(Mapping::of("if", &test.text).with("then", then).with_any("else", otherwise)),
        }
    }

    fn repeat(&mut self, shape: &Shape) -> Outcome<()> {
        if let Ok(Expr::Call(callee, _)) = code::expression(shape.get("Expression"))
            && let Expr::Member(owner, method) = &*callee
            && let Some(list) = self
                .symbols
                .variable(owner)
                .filter(|it| is_list(&it.class) && method == "MoveNext")
                .cloned()
        {
            let item = self.symbols.shared(&format!("{}_current", list.name));
            let steps = or_nothing(self.block(&shape.statements()));
            self.push(Mapping::of("for_each", list.name).with("as", item).with("steps", steps));
            return Ok(());
        }
        let (test, mut steps) = (self.condition(shape), self.block(&shape.statements()));
        // Whatever steps the test needs first, it needs before each round.
        steps.extend(self.nested(|it| drop(it.condition(shape))));
        self.push(Mapping::of("while", test.text).with("steps", or_nothing(steps)));
        Ok(())
    }

    fn parallel(&mut self, shape: &Shape) -> Outcome<()> {
        let branches = Vec::from_iter(
            shape.all("ParallelBranch").iter().map(|it| self.block(&it.statements())),
        );
        let branches = Vec::from_iter(
            branches.into_iter().filter(|it| !it.is_empty()).map(|it| Mapping::of("steps", it)),
        );
        if !branches.is_empty() {
            self.push(Mapping::of("parallel", Yaml::list(branches)));
        }
        Ok(())
    }

    fn listen(&mut self, shape: &Shape) -> Outcome<()> {
        let mut branches = Vec::new();
        for branch in shape.all("ListenBranch") {
            let statements = branch.statements();
            let Some((first, rest)) = statements.split_first() else { continue };
            let wait = match first.kind() {
                "Delay" => Mapping::of("delay", self.delay(first)?),
                _ => self.subscription(first)?,
            };
            let mut steps = if first.kind() == "Delay" {
                Vec::new()
            } else {
                self.steps_of(&branch, |it| it.unpack(first))
            };
            steps.extend(self.block(rest));
            branches.push(wait.with_any("steps", steps));
        }
        self.wait(Mapping::of("listen", Yaml::list(branches)));
        Ok(())
    }
}
