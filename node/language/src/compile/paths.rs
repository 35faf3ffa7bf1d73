//! Finds paths that a message cannot have, by the schema of its type.
//!
//! Every read is noted as it is compiled. Whoever knows what a variable holds there says so
//! afterwards, and the reads that nobody has claimed are not checked.

use super::Compiler;
use super::expressions::Use;
use super::span::Span;
use crate::document::{Misstep, Step};
use crate::{EditKey, Name, TypePattern};

pub(super) struct Path {
    used: Use,
    origin: Option<Origin>,
}

/// What a variable holds: a message of one of these types, or what these fields lead to in one.
#[derive(Clone, PartialEq)]
pub(super) struct Origin {
    pub(super) types: Vec<Name>,
    pub(super) fields: Vec<Name>,
}

impl Origin {
    pub(super) fn message(types: impl IntoIterator<Item = Name>) -> Self {
        Self { types: types.into_iter().collect(), fields: Vec::new() }
    }
}

impl Compiler<'_> {
    pub(super) fn note_path(&mut self, used: &Use) {
        if used.read.selections.iter().any(|it| !it.is_empty()) {
            self.paths.push(Path { used: used.clone(), origin: None });
        }
    }

    /// Says that, in the reads from `start` on, `variable` is a message of one of `types` or, if it
    /// is `body`, the body of one.
    pub(super) fn attribute_paths(&mut self, start: usize, variable: &str, types: &[Name]) {
        let fields = Vec::from_iter((variable == "body").then(|| Name::from("body")));
        let origin = Origin { types: types.into(), fields };
        self.attribute_each(start, |name| (name == variable).then(|| origin.clone()));
    }

    pub(super) fn attribute_each(&mut self, start: usize, origin: impl Fn(&str) -> Option<Origin>) {
        for path in self.paths[start..].iter_mut().filter(|it| it.origin.is_none()) {
            path.origin = origin(&path.used.read.variable);
        }
    }

    /// The types that these patterns name. Empty if one is another application's, or `*`.
    pub(super) fn own_type_names(&self, patterns: &[TypePattern]) -> Vec<Name> {
        let own = |it: &TypePattern| {
            it.name.clone().filter(|_| it.application.as_ref() == Some(&self.name))
        };
        patterns.iter().map(own).collect::<Option<_>>().unwrap_or_default()
    }

    pub(super) fn check_paths(&mut self) {
        for Path { used, origin } in std::mem::take(&mut self.paths) {
            let Some(Origin { types, fields: before }) = origin else { continue };
            for selected in &used.read.selections {
                let fields = [&before[..], selected].concat();
                let Some((_, inside)) = fields.split_first().filter(|it| &**it.0 == "body") else {
                    continue;
                };
                // One that lies before the variable has been reported where that was assigned.
                if let Some(misstep) =
                    self.misstep(&types, inside).filter(|it| it.index + 1 >= before.len())
                {
                    self.report_misstep(
                        &used.span_of(&inside[misstep.index]),
                        &types,
                        inside,
                        misstep,
                    );
                }
            }
        }
    }

    pub(super) fn check_edit_key(&mut self, type_name: &Name, key: &EditKey, span: &Span) {
        let EditKey::Path(path) = key else { return };
        let fields = path
            .steps()
            .into_iter()
            .filter_map(|it| if let Step::Key(key) = it { Some(key) } else { None });
        let (fields, types) = (Vec::from_iter(fields), std::slice::from_ref(type_name));
        if let Some(misstep) = self.misstep(types, &fields) {
            self.report_misstep(span, types, &fields, misstep);
        }
    }

    /// `None` if any of the types may have these fields in its body.
    fn misstep(&self, types: &[Name], fields: &[Name]) -> Option<Misstep> {
        let each = types.iter().map(|name| self.types.get(name)?.shape.as_ref()?.misstep(fields));
        each.collect::<Option<Vec<_>>>()?.into_iter().max_by_key(|it| it.index)
    }

    fn report_misstep(&mut self, span: &Span, types: &[Name], fields: &[Name], misstep: Misstep) {
        let path = fields[..=misstep.index].join(".");
        let message = format!("the schema of {} has no {path}", types.join(" or "));
        self.report.warning(span, message).maybe_help(misstep.advice);
    }
}
