//! `fermata explain`.

mod mermaid;

use anyhow::Result;
use fermata_language::{
    Action, Application, Awaits, Block, Limits, Name, Orchestration, ScopeKind, Selector, SendStep,
    Step, Template,
};

use crate::application::ApplicationPath;
use crate::output::{Output, Table};

#[derive(clap::Args)]
pub(crate) struct Explain {
    #[command(flatten)]
    application: ApplicationPath,

    /// Draw the flow as a Mermaid chart
    #[arg(long)]
    mermaid: bool,
}

impl Explain {
    pub(super) fn execute(self, output: &mut Output) -> Result<()> {
        let (application, _) = self.application.compile(&Limits::default())?;
        if self.mermaid {
            return mermaid::chart(&application).iter().try_for_each(|line| output.line(line));
        }
        output.line(&format!("Application {}", application.name))?;
        output.section("Subscriptions", subscriptions(&application))?;
        for orchestration in application.orchestrations.values() {
            let mut outline = Outline {
                orchestration,
                table: Table::indented(2),
                is_at_point: false,
                is_atomic: false,
            };
            outline.block(Some(orchestration.first()), 0);
            let note =
                if outline.is_at_point { "counts as one with the point before" } else { POINT };
            outline.table.row(["", "end", note]);
            output.section(&format!("Orchestration {}", orchestration.name), outline.table)?;
        }
        output.line("")?;
        output.line("All the persistence points between two waits share one commit.")
    }
}

fn subscriptions(application: &Application) -> Table<3> {
    let mut table = Table::indented(2);
    for orchestration in application.orchestrations.values() {
        for (step, receive) in orchestration.receives() {
            let key = receive
                .mailbox()
                .map(|name| format!("{name} ({})", orchestration.correlations[name].by.join(", ")));
            let effect = match key {
                Some(key) if receive.activates => {
                    format!("starts an instance, or joins the mailbox of {key}")
                }
                Some(key) => format!("joins the mailbox of {key}"),
                None => "starts an instance".into(),
            };
            let subscriber = format!("{} ({})", orchestration.name, orchestration[step].location);
            table.row([subscriber, wanted(application, &receive.selector), effect]);
        }
    }
    for port in application.send_ports.values() {
        if let Some(selector) = &port.subscription {
            let effect = format!("is sent by {}", port.primary.transport.name());
            table.row([format!("port {}", port.name), wanted(application, selector), effect]);
        }
    }
    table
}

/// `Order by port orders where message.body.total > 100`
fn wanted(application: &Application, selector: &Selector) -> String {
    let types = selector.types.iter().map(|pattern| {
        match (pattern.application.as_ref() == Some(&application.name), &pattern.name) {
            (true, Some(name)) => name.to_string(),
            (true, None) => "any message".into(),
            (false, _) => pattern.to_string(),
        }
    });
    let port = selector.port.as_ref().map(|port| format!(" by port {port}"));
    let filter = selector.filter.as_ref().map(|filter| format!(" where {}", filter.source()));
    types.collect::<Vec<_>>().join(" or ") + &port.unwrap_or_default() + &filter.unwrap_or_default()
}

const POINT: &str = "persistence point";
const COMPENSATION: &str = "compensation";

/// The port that a step sends to, unless that is computed.
fn fixed_port(action: &Action) -> Option<Name> {
    match action {
        Action::Send(SendStep { port: Some(Template::Constant(port)), .. }) => port.to_text().ok(),
        _ => None,
    }
}

fn label(step: &Step) -> String {
    let port = fixed_port(&step.action).map(|port| format!(" to {port}"));
    format!("{}{}", step.label, port.unwrap_or_default())
}

/// The lists of steps inside a step, each with what leads to it.
fn branches(step: &Step) -> Vec<(String, Block)> {
    match &step.action {
        Action::Decide(it) => {
            let cases =
                it.branches.iter().map(|(when, steps)| (format!("when {}", when.source()), *steps));
            cases.chain([("else".into(), it.otherwise)]).collect()
        }
        Action::While(it) => vec![(String::new(), it.steps)],
        Action::ForEach(it) => vec![(String::new(), it.steps)],
        Action::Listen(it) | Action::Parallel(it) => {
            it.iter().map(|first| ("branch".into(), Some(*first))).collect()
        }
        Action::Scope(it) => {
            let handlers = it
                .handlers
                .iter()
                .map(|it| (format!("catch {}", it.faults.join(", ")).trim().into(), it.steps));
            let compensation = it.compensation.iter().map(|it| (COMPENSATION.into(), it.steps));
            [(String::new(), it.steps)].into_iter().chain(handlers).chain(compensation).collect()
        }
        _ => Vec::new(),
    }
}

struct Outline<'a> {
    orchestration: &'a Orchestration,
    table: Table<3>,
    /// No step or join has come since the last persistence point.
    is_at_point: bool,
    is_atomic: bool,
}

impl Outline<'_> {
    fn block(&mut self, mut next: Block, depth: usize) {
        while let Some(step) = next.map(|id| &self.orchestration[id]) {
            let note = self.note(&step.action);
            self.row(&step.location.to_string(), depth, &label(step), note);
            self.inside(step, depth);
            next = step.next;
        }
    }

    fn inside(&mut self, step: &Step, depth: usize) {
        let kind = if let Action::Scope(scope) = &step.action { Some(scope.kind) } else { None };
        let (mut all_end_at_points, branches) = (true, branches(step));
        let was_at_point = self.is_at_point;
        for (title, block) in
            branches.iter().filter(|(title, block)| block.is_some() || title.is_empty())
        {
            let was_atomic = self.is_atomic;
            self.is_at_point = was_at_point;
            if title.is_empty() {
                self.is_atomic |= kind == Some(ScopeKind::Atomic);
            } else {
                // It runs later, by itself.
                if title == COMPENSATION {
                    (self.is_atomic, self.is_at_point) = (false, false);
                }
                self.row("", depth + 1, title, "");
            }
            self.block(*block, depth + if title.is_empty() { 1 } else { 2 });
            self.is_atomic = was_atomic;
            all_end_at_points &= self.is_at_point;
        }
        match &step.action {
            Action::Scope(scope) if scope.kind != ScopeKind::None && !self.is_atomic => {
                self.is_at_point = true;
                self.row("", depth, "end of the scope", POINT);
            }
            Action::Parallel(_) => {
                self.is_at_point = false;
                self.row("", depth, "join", "");
            }
            Action::While(_) => self.is_at_point = false,
            _ if branches.is_empty() => {}
            _ => {
                self.is_at_point =
                    all_end_at_points && branches.iter().all(|(_, block)| block.is_some())
            }
        }
    }

    fn note(&mut self, action: &Action) -> &'static str {
        let was_at_point = std::mem::take(&mut self.is_at_point);
        match action {
            Action::Send(_) | Action::Reply(_) | Action::Start(_) if self.is_atomic => {
                "held until the scope ends"
            }
            Action::Send(send) if send.awaits != Awaits::Nothing => "persistence point, then waits",
            Action::Send(_) | Action::Reply(_) | Action::Start(_) => {
                self.is_at_point = true;
                POINT
            }
            Action::Suspend(_) => POINT,
            Action::Receive(receive) if !receive.can_wait() => "activates",
            Action::Receive(_) | Action::Delay(_) if was_at_point => {
                "may wait, which counts as one with the point before"
            }
            Action::Receive(_) | Action::Delay(_) | Action::Initialize(_) => {
                "persistence point if it has to wait"
            }
            Action::Listen(_) | Action::Parallel(_) | Action::Scope(_) => {
                self.is_at_point = was_at_point;
                ""
            }
            _ => "",
        }
    }

    fn row(&mut self, location: &str, depth: usize, label: &str, note: &str) {
        self.table.row([location, &format!("{}{label}", "  ".repeat(depth)), note]);
    }
}
