//! An application's flow as a Mermaid chart.

use fermata_language::{Action, Application, Block, COMPENSATION, Orchestration, Step};

/// The start node and the label of an edge whose end is not yet known.
type Exit = (String, String);

pub(super) fn chart(application: &Application) -> Vec<String> {
    let mut chart =
        Chart { application, lines: vec!["flowchart TD".into()], crossings: Vec::new() };
    for (index, port) in application.receive_ports.values().enumerate() {
        let transport = port.endpoint.transport;
        chart
            .lines
            .push(format!("  in{index}[/{}/]", quoted(&format!("{} ({transport})", port.name))));
        let types = port
            .split
            .as_ref()
            .map_or(port.types.join(", "), |it| format!("each {}", it.item_types.join(", ")));
        chart.cross(&format!("in{index}"), &types, "box");
    }
    chart.lines.push("  box[(\"message box\")]".into());
    for (index, port) in application.send_ports.values().enumerate() {
        let label = format!("{} ({})", port.name, port.primary.endpoint.transport);
        chart.lines.push(format!("  out{index}[/{}/]", quoted(&label)));
        if let Some(selector) = &port.subscription {
            chart.cross("box", &application.wanted(selector), &format!("out{index}"));
        }
    }
    for (index, orchestration) in application.orchestrations.values().enumerate() {
        chart.lines.push(format!("  subgraph o{index}[{}]", quoted(&orchestration.name)));
        let exits = chart.block(orchestration, Some(orchestration.first()), Vec::new());
        chart.lines.push(format!("    e{index}((\"end\"))"));
        chart.join(exits, &format!("e{index}"));
        chart.lines.push("  end".into());
    }
    [chart.lines, chart.crossings].concat()
}

struct Chart<'a> {
    application: &'a Application,
    lines: Vec<String>,
    /// Edges that cross an orchestration's border. They are written last, since Mermaid puts a node
    /// into the subgraph that first names it.
    crossings: Vec<String>,
}

impl Chart<'_> {
    fn block(
        &mut self,
        orchestration: &Orchestration,
        mut next: Block,
        mut exits: Vec<Exit>,
    ) -> Vec<Exit> {
        while let Some(step) = next.map(|id| &orchestration[id]) {
            exits = self.step(orchestration, step, exits);
            next = step.next;
        }
        exits
    }

    fn step(
        &mut self,
        orchestration: &Orchestration,
        step: &Step,
        entries: Vec<Exit>,
    ) -> Vec<Exit> {
        let (node, branches) = (format!("s{}", step.id.0), step.branches());
        let (open, close) = if branches.is_empty() { ("[", "]") } else { ("{{", "}}") };
        self.lines.push(format!("    {node}{open}{}{close}", quoted(&step.label)));
        self.join(entries, &node);
        self.cross_from(step, &node);

        let mut exits = Vec::new();
        for (title, block) in &branches {
            let label = if title == "branch" { String::new() } else { title.clone() };
            let ends = self.block(orchestration, *block, vec![(node.clone(), label)]);
            exits.extend(ends.into_iter().filter(|_| title != COMPENSATION));
        }
        match step.action {
            Action::While(_) | Action::ForEach(_) => {
                self.join(exits, &node);
                vec![(node, "done".into())]
            }
            Action::Throw(_) | Action::Terminate(_) | Action::Return(_) => Vec::new(),
            _ if branches.is_empty() => vec![(node, String::new())],
            _ => exits,
        }
    }

    fn cross_from(&mut self, step: &Step, node: &str) {
        let application = self.application;
        match &step.action {
            Action::Receive(it) => self.cross("box", &application.wanted(&it.selector), node),
            Action::Send(it) if it.port.is_none() => self.cross(node, "", "box"),
            Action::Send(_) | Action::Construct(_) => {
                let port = step.fixed_port();
                if let Some(index) = port.and_then(|it| application.send_ports.get_index_of(&it)) {
                    self.cross(node, "", &format!("out{index}"));
                }
            }
            Action::Call(it) | Action::Start(it) if it.application.is_none() => {
                self.cross(
                    node,
                    "",
                    &format!("s{}", application.orchestrations[&it.orchestration].first().0),
                );
            }
            _ => {}
        }
    }

    fn join(&mut self, exits: Vec<Exit>, to: &str) {
        self.lines.extend(
            exits.iter().map(|(from, label)| format!("    {}", edge(from, "-->", label, to))),
        );
    }

    fn cross(&mut self, from: &str, label: &str, to: &str) {
        self.crossings.push(format!("  {}", edge(from, "-.->", label, to)));
    }
}

fn edge(from: &str, arrow: &str, label: &str, to: &str) -> String {
    if label.is_empty() {
        format!("{from} {arrow} {to}")
    } else {
        format!("{from} {arrow}|{}| {to}", quoted(label))
    }
}

/// Whatever Mermaid or HTML could take for markup becomes a character code.
fn quoted(text: &str) -> String {
    // Markdown reads `1. ` and `- ` as a list, but only before the first word.
    let first_word = text.find(char::is_alphabetic).unwrap_or(text.len());
    let escape = |(index, it): (usize, char)| match it {
        '.' | ',' | '(' | ')' | '-' | '=' | '\'' if index > first_word => it.to_string(),
        _ if it == ' ' || it.is_alphanumeric() => it.to_string(),
        _ => format!("#{};", u32::from(it)),
    };
    format!("\"{}\"", text.char_indices().map(escape).collect::<String>())
}
