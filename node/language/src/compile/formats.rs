//! A message type's `format`. Each format lists and reads its own options.

use super::fields::Fields;
use super::grammar::{Key, Shape, optional, required};
use super::report::either;
use super::{Compiler, layouts};
use crate::document::{
    FORMAT_HELP, FORMAT_NAMES, FORMATS, FormatInfo, FormatOption, OptionShape, Options,
};
use crate::{Name, Template};

pub(super) const FORMAT: Key = required("format", Shape::Choice(FORMAT_NAMES), FORMAT_HELP);

/// The options of all formats, each once.
pub(super) static OPTIONS: [Key; distinct_options().1] = {
    let (options, mut index) = (distinct_options().0, 0);
    let mut keys = [FORMAT; distinct_options().1];
    while let Some(option) = options[index] {
        let shape = match option.shape {
            OptionShape::Text => Shape::Text,
            OptionShape::Texts => Shape::OneOrMore(&Shape::Text),
            OptionShape::Flag => Shape::Flag,
            OptionShape::Choice(choices) => Shape::Choice(choices),
            OptionShape::NamedLists => Shape::Named(&Shape::List(&Shape::Name)),
            OptionShape::Records => Shape::Named(&Shape::Mapping(&layouts::RECORD)),
            OptionShape::Separators => Shape::Mapping(&layouts::SEPARATORS),
        };
        keys[index] = optional(option.name, shape, option.help);
        index += 1;
    }
    keys
};

/// The options, followed by `None`s, and their number. Grammars are statics, so this runs at compile
/// time, where there are no iterators or vectors. Too many options would fail the build.
const fn distinct_options() -> ([Option<&'static FormatOption>; 256], usize) {
    let (mut found, mut count) = ([None::<&FormatOption>; 256], 0);
    let mut formats = FORMATS;
    while let [format, other_formats @ ..] = formats {
        let mut options = format.options;
        while let [option, other_options @ ..] = options {
            let mut index = 0;
            while matches!(found[index], Some(it) if !it.name.eq_ignore_ascii_case(option.name)) {
                index += 1;
            }
            if index == count {
                found[index] = Some(option);
                count += 1;
            }
            options = other_options;
        }
        formats = other_formats;
    }
    (found, count)
}

impl Compiler<'_> {
    pub(super) fn format(&mut self, fields: &Fields) -> Option<&'static FormatInfo> {
        let info = FormatInfo::named(self.choice(fields, "format")?)?;
        let mut only_for = |key: &str, help: &str, has_key: &dyn Fn(&FormatInfo) -> bool| {
            if let Some(span) = fields.key(key).filter(|_| !has_key(info)) {
                let names =
                    Vec::from_iter(FORMATS.iter().filter(|it| has_key(it)).map(|it| it.name));
                let message = format!("`{key}` is only for the format {}", either(&names));
                self.report.error(span, message).help(help);
            }
        };
        for FormatOption { name, elsewhere, .. } in FORMATS.iter().flat_map(|it| it.options) {
            only_for(name, elsewhere, &|it| it.options.iter().any(|own| own.name == *name));
        }
        only_for("schema", "test other bodies with `when`", &|it| it.structure.has_parts());
        Some(info)
    }

    pub(super) fn format_options<T>(
        &mut self,
        fields: &Fields,
        read: impl FnOnce(&mut dyn Options) -> T,
    ) -> T {
        read(&mut TypeOptions { compiler: self, fields })
    }

    /// Finds a misspelt column in the `body` of a table, if its keys are written out.
    pub(super) fn check_columns(&mut self, type_name: &Name, body: &Template, fields: &Fields) {
        if let Some(codec) = self.types.get(type_name).map(|it| it.format.codec())
            && let Some(Err(error)) = body.row_outlines().map(|rows| codec.check_keys(rows))
            && let Some(node) = fields.get("body")
        {
            self.report.deploy_error(&node.span, error.to_string());
        }
    }
}

struct TypeOptions<'c, 'a> {
    compiler: &'c mut Compiler<'a>,
    fields: &'c Fields,
}

impl Options for TypeOptions<'_, '_> {
    fn text(&mut self, key: &str, index: usize) -> Option<Name> {
        self.compiler.text(self.fields.items(key).get(index)?)
    }

    fn count(&self, key: &str) -> usize {
        self.fields.items(key).len()
    }

    fn flag(&mut self, key: &str) -> Option<bool> {
        self.fields.get(key).map(|_| self.compiler.flag(self.fields, key))
    }

    fn choice(&mut self, key: &str) -> Option<&'static str> {
        self.compiler.choice(self.fields, key)
    }

    fn lacks(&self, key: &str) -> bool {
        self.fields.lacks(key)
    }

    fn error(&mut self, key: &str, index: Option<usize>, message: &str, help: &str) {
        let value = index.and_then(|index| self.fields.items(key).get(index));
        let span = value.map(|it| &it.span).or(self.fields.key(key)).unwrap_or(&self.fields.span);
        self.compiler.report.error(span, message).help(help);
    }
}
