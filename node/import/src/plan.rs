//! What each application is made from.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::IndexMap;

use crate::artifact::Kind;
use crate::bindings::BindingFile;
use crate::names::{Names, dotted};
use crate::solution::{self, Group, Solution, folder_of, nearness, stem};
use crate::xml::Element;

/// The root of a binding file or a policy is well within this many bytes of its start.
const HEAD_BYTES: u64 = 32 << 10;

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) name: String,
    pub(crate) group: Group,
    /// The one that counts where they differ comes first.
    pub(crate) bindings: Vec<BindingFile>,

    pub(crate) policies: Vec<(PathBuf, Rc<Element>)>,
}

/// Whether the first element of a file starts with this text.
fn starts_with(path: &Path, tag: &str) -> bool {
    let head = solution::head(path, HEAD_BYTES);
    let outside_comments = head.split("-->").map(|it| it.split("<!--").next().unwrap_or(it));
    outside_comments
        .flat_map(|it| it.split('<').skip(1))
        .find(|it| it.starts_with(char::is_alphabetic))
        .is_some_and(|it| it.starts_with(tag))
}

/// `chosen` is the binding file that the user has named.
pub(crate) fn plans(solution: &Solution, chosen: Option<BindingFile>) -> Vec<Plan> {
    let mut plans = Vec::from_iter(
        solution.groups().into_iter().map(|group| Plan { group, ..Plan::default() }),
    );
    let is_near = |path: &&PathBuf| path.starts_with(solution.scope());
    let candidates = Vec::from_iter(solution.files_of("xml").filter(is_near));
    add_bindings(&mut plans, solution, &candidates, chosen);
    add_policies(&mut plans, solution, &candidates);
    let mut names = Names::default();
    names.take(&["REPORT.md"]);
    plans.iter_mut().for_each(|it| it.finish(&mut names));
    plans
}

fn add_bindings(
    plans: &mut Vec<Plan>,
    solution: &Solution,
    candidates: &[&PathBuf],
    chosen: Option<BindingFile>,
) {
    let has_chosen = chosen.is_some();
    let found = candidates
        .iter()
        .filter(|it| !has_chosen && !solution.is_one_artifact() && starts_with(it, "BindingInfo"));
    let found = found.map(|path| ((*path).clone(), BindingFile::read(solution, path)));
    for (path, file) in chosen.map(|it| (it.path.clone(), Ok(it))).into_iter().chain(found) {
        let assemblies = file.as_ref().map(BindingFile::assemblies).unwrap_or_default();
        let is_named =
            |plan: &Plan| plan.group.assemblies.iter().any(|it| assemblies.contains(&&**it));
        let mut owners = owners(plans, solution, &path, is_named);
        if owners.is_empty() && has_chosen {
            owners.extend(0..plans.len());
        }
        if owners.is_empty() && (solution.source.is_dir() || has_chosen) {
            let group =
                Group { name: stem(&path), home: folder_of(&path).into(), ..Group::default() };
            plans.push(Plan { group, ..Plan::default() });
            owners.push(plans.len() - 1);
        }
        for owner in owners {
            match &file {
                Ok(file) => plans[owner].bindings.push(file.clone()),
                Err(gap) => plans[owner].group.flaws.push((Kind::Port, path.clone(), gap.clone())),
            }
        }
    }
}

fn add_policies(plans: &mut [Plan], solution: &Solution, candidates: &[&PathBuf]) {
    for &path in candidates.iter().filter(|it| starts_with(it, "brl")) {
        let is_of_orchestrations =
            |plan: &Plan| plan.group.files.iter().any(|it| solution::has_extension(it, "odx"));
        for owner in owners(plans, solution, path, |_| false) {
            if !solution.is_one_artifact() || is_of_orchestrations(&plans[owner]) {
                match solution.xml(path) {
                    Ok(root) => plans[owner].policies.push((path.clone(), root)),
                    Err(gap) => plans[owner].group.flaws.push((Kind::Policy, path.clone(), gap)),
                }
            }
        }
    }
}

impl Plan {
    /// Puts its bindings in order, and gives it its name.
    fn finish(&mut self, names: &mut Names) {
        // A file with placeholders is a template for the others.
        let has_placeholders = |it: &BindingFile| {
            it.root.descendants().iter().any(|it| it.name == "Address" && it.text.contains("${"))
        };
        self.bindings.sort_by_key(|it| {
            (
                has_placeholders(it),
                std::cmp::Reverse(it.send_ports().len() + it.receive_ports().len()),
            )
        });
        let mut named = IndexMap::<&str, usize>::new();
        self.bindings
            .iter()
            .flat_map(BindingFile::applications)
            .for_each(|it| *named.entry(it).or_default() += 1);
        let name = named.iter().rev().max_by_key(|it| it.1).map_or(&*self.group.name, |it| it.0);
        let (name, folder) = (dotted(name), dotted(&solution::file_name(&self.group.home)));
        self.name = names.take(&[&name, &format!("{name}-{folder}")]);
    }
}

/// The applications that a file belongs to: the nearest of those that it names, or else of those that
/// it is inside or above.
fn owners(
    plans: &[Plan],
    solution: &Solution,
    path: &Path,
    is_named: impl Fn(&Plan) -> bool,
) -> Vec<usize> {
    let is_beside = |plan: &Plan| {
        path.starts_with(&plan.group.home) || plan.group.home.starts_with(folder_of(path))
    };
    let names_any = plans.iter().any(&is_named);
    let fits = |index: &usize| {
        if names_any {
            is_named(&plans[*index])
        } else {
            is_beside(&plans[*index])
                || plans.len() == 1 && !solution::has_extension(&solution.source, "btproj")
        }
    };
    let closeness = |index: &usize| {
        let home = &plans[*index].group.home;
        (nearness(home, path), path.starts_with(home))
    };
    let best = (0..plans.len()).filter(fits).map(|it| closeness(&it)).max();
    (0..plans.len()).filter(|it| fits(it) && Some(closeness(it)) == best).collect()
}
