//! `REPORT.md`, for whoever plans the move.

use std::collections::BTreeMap;
use std::fmt::Write;

use bytes::Bytes;

use crate::artifact::{Artifact, Kind, Standing};
use crate::gap::Cause;

/// How many artifacts there are of each kind that has any: native, for the worker, and manual.
pub fn counts<'a>(
    artifacts: impl Iterator<Item = &'a Artifact> + Clone,
) -> Vec<(Kind, [usize; 3])> {
    let count = |kind, standing| {
        artifacts.clone().filter(|it| (it.kind, it.standing) == (kind, standing)).count()
    };
    let row = |kind| {
        (kind, [Standing::Native, Standing::Worker, Standing::Manual].map(|it| count(kind, it)))
    };
    Kind::ALL.into_iter().map(row).filter(|it| it.1 != [0; 3]).collect()
}

/// The causes of what is left to do, commonest first, each with how many artifacts it holds up.
pub fn causes<'a>(artifacts: impl Iterator<Item = &'a Artifact>) -> Vec<(Cause, usize)> {
    let mut counts = BTreeMap::<Cause, usize>::new();
    for artifact in artifacts {
        let own = std::collections::BTreeSet::from_iter(artifact.to_do.iter().map(|it| it.cause));
        own.into_iter().for_each(|it| *counts.entry(it).or_default() += 1);
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|it| std::cmp::Reverse(it.1));
    counts
}

/// The solution's text stays text in Markdown.
fn escape(text: &str) -> String {
    let each = |it: char| match it {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '#' | '~' => format!("\\{it}"),
        _ if it.is_control() => " ".into(),
        _ => it.to_string(),
    };
    text.chars().map(each).collect()
}

fn table(text: &mut String, title: &str, headings: &[&str], rows: Vec<Vec<String>>) {
    if !rows.is_empty() {
        let _ = write!(
            text,
            "\n## {title}\n\n| {} |\n|{}\n",
            headings.join(" | "),
            "---|".repeat(headings.len())
        );
        rows.iter().for_each(|row| *text += &format!("| {} |\n", row.join(" | ")));
    }
}

fn overview<'a>(text: &mut String, artifacts: impl Iterator<Item = &'a Artifact> + Clone) {
    let row = |(kind, counts): (Kind, [usize; 3])| {
        [kind.heading().into()].into_iter().chain(counts.map(|it| it.to_string())).collect()
    };
    table(
        text,
        "How much runs",
        &["", "Native", "With the worker", "Manual"],
        counts(artifacts.clone()).into_iter().map(row).collect(),
    );
    *text += "\nWhat is native runs on a node as it is. What is manual has a `TODO` comment in the application, and suspends what reaches it.\n";
    let row = |(cause, count): (Cause, usize)| {
        vec![cause.title().into(), count.to_string(), cause.advice().into()]
    };
    table(
        text,
        "The commonest causes",
        &["Cause", "Artifacts", "What to do"],
        causes(artifacts).into_iter().map(row).collect(),
    );
}

fn details<'a>(text: &mut String, artifacts: impl Iterator<Item = &'a Artifact> + Clone) {
    let named = |it: &Artifact| format!("{} {}", it.kind.name(), escape(&it.name));
    let to_do = artifacts.clone().flat_map(|artifact| {
        artifact.to_do.iter().map(move |it| {
            vec![
                named(artifact),
                format!("{}:{}", escape(&artifact.source), it.line),
                escape(&it.detail),
            ]
        })
    });
    table(text, "Left to do", &["What", "Where", "Why"], to_do.collect());
    let mut differences = BTreeMap::<_, Vec<_>>::new();
    for artifact in artifacts.clone() {
        artifact
            .differences
            .iter()
            .for_each(|it| differences.entry(*it).or_default().push(escape(&artifact.name)));
    }
    let rows = differences
        .into_iter()
        .map(|(difference, names)| vec![difference.text().into(), names.join(", ")]);
    table(text, "Where it differs on purpose", &["Difference", "In"], rows.collect());
}

pub(crate) fn of_application(
    name: &str,
    artifacts: &[Artifact],
    files: &BTreeMap<String, Bytes>,
) -> String {
    let mut text = format!("# {}\n\nIn this folder:\n\n```sh\nfermata check .\n", escape(name));
    let environment =
        files.keys().find_map(|it| it.strip_prefix("environments/")?.strip_suffix(".yaml"));
    let commands = [
        files.contains_key("samples.test.yaml").then(|| "fermata test .".into()),
        Some("fermata run . --files /tmp/trial   # only folders under --files are used".into()),
        files
            .contains_key("worker/Worker.csproj")
            .then(|| "dotnet run --project worker        # beside it".into()),
        environment.map(|it| format!("fermata deploy . --env {it}   # with the real addresses")),
    ];
    text.extend(commands.into_iter().flatten().map(|it: String| it + "\n"));
    text += "```\n";
    overview(&mut text, artifacts.iter());
    details(&mut text, artifacts.iter());
    let row = |it: &Artifact| {
        vec![
            it.kind.name().into(),
            escape(&it.name),
            it.standing.name().into(),
            escape(&it.source),
            escape(&it.remarks.join(" ")),
        ]
    };
    table(
        &mut text,
        "Every artifact",
        &["Kind", "Name", "Result", "Source", "Notes"],
        artifacts.iter().map(row).collect(),
    );
    text
}

/// Each application comes with its name.
pub(crate) fn of_solution(applications: &[(&str, &[Artifact])]) -> String {
    let (mut text, all) =
        ("# The move from BizTalk\n".to_owned(), applications.iter().flat_map(|it| it.1));
    overview(&mut text, all.clone());
    let row = |(name, artifacts): &(&str, &[Artifact])| {
        let manual = artifacts.iter().filter(|it| it.standing == Standing::Manual).count();
        vec![
            format!("[{}]({name}/REPORT.md)", escape(name)),
            artifacts.len().to_string(),
            manual.to_string(),
        ]
    };
    table(
        &mut text,
        "Applications",
        &["Application", "Artifacts", "Manual"],
        applications.iter().map(row).collect(),
    );
    details(&mut text, all);
    text
}
