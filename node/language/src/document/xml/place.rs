//! Finds the place that the key of an `edit` names, and makes the elements that lead there.

use std::ops::Range;

use roxmltree::Node;

use super::Xml;
use super::edit::{Edited, Editor};
use super::write::unwrap_message;
use super::xpath::{Host, NewName, Target, XPath};
use crate::document::encoding::Charset;
use crate::document::output::Splice;
use crate::document::path::Step;
use crate::document::{Edit, EditKey, EditPath, WriteError};
use crate::{EvalError, Limits, Map, Scope, Value};

enum Change {
    Done(Splice),
    /// It makes an empty element on the way to the place.
    Parent(Splice),
}

pub(in crate::document) fn edit(edit: &Edit<'_>, charset: Charset) -> Edited {
    let (original, value) = (edit.document.xml()?, &unwrap_message(edit.value)?);
    // The document with its new parents, and what they replace. All later changes are within them.
    let mut grown = None::<(Xml, Range<usize>)>;
    loop {
        let xml = grown.as_ref().map_or(original, |it| &it.0);
        let Edit { form, prefixes, limits, .. } = *edit;
        let editor = Editor {
            text: xml.node(0).document().input_text(),
            charset,
            value,
            form,
            prefixes,
            limits,
        };
        let change = match edit.key {
            EditKey::Path(path) => by_path(&editor, xml.node(0), path)?,
            EditKey::XPath(path) => by_xpath(&editor, xml, path, edit.scope)?,
        };
        let applied = |it: &Splice| {
            [&xml.source()[..it.range.start], &it.utf8, &xml.source()[it.range.end..]].concat()
        };
        match (change, grown.as_ref().map(|it| it.1.clone())) {
            (Change::Done(splice), None) => return Ok(splice),
            (Change::Done(splice), Some(range)) => {
                let (text, after) = (applied(&splice), original.source().len() - range.end);
                return Ok(Splice { utf8: text[range.start..text.len() - after].into(), range });
            }
            (Change::Parent(_), _) if value.items().is_ok_and(|items| items.is_empty()) => {
                return Ok(Splice { range: 0..0, utf8: Vec::new() });
            }
            (Change::Parent(splice), range) => {
                let next =
                    Xml::parse(applied(&splice).into(), limits.nesting.min(Limits::NESTING_MAX))?;
                grown = Some((next, range.unwrap_or(splice.range)));
            }
        }
    }
}

/// Has `create` make the edit's own element if it `is_last`, or else an empty one.
fn created<'a>(
    editor: &Editor<'a>,
    is_last: bool,
    create: impl FnOnce(&Editor<'_>) -> Edited,
) -> Result<Change, WriteError> {
    match is_last {
        true => create(editor).map(Change::Done),
        false => {
            create(&Editor { value: &Value::Map(Map::default()), ..*editor }).map(Change::Parent)
        }
    }
}

fn by_xpath<'a>(
    editor: &Editor<'a>,
    xml: &'a Xml,
    path: &'a XPath,
    scope: &dyn Scope,
) -> Result<Change, WriteError> {
    let (limit, mut spent) = (editor.limits.expression_cost, 0);
    let spend = &mut |units| {
        spent += units as u64;
        let message = || format!("the XPath needs more work than the cost limit of {limit}");
        if spent > limit { Err(EvalError::new(message())) } else { Ok(()) }
    };
    let target = path.target(xml, Host { variable: &|name| scope.variable(name), spend });
    scope.charge(spent);
    Ok(Change::Done(match target? {
        Target::Element(element) => editor.set_element(element)?,
        Target::Text(element) => editor.set_text(element)?,
        Target::Attribute(element, attribute) => editor.replace_attribute(element, &attribute)?,
        Target::NewElement { parent, name: NewName { uri, local }, namesake, is_last } => {
            return created(editor, is_last, |editor| {
                let name = match uri {
                    Some(uri) => editor.scope(parent).in_namespace(&uri, &local, false)?,
                    None => editor.like_its_siblings(parent, &local, namesake)?,
                };
                editor.create(parent, &name, namesake)
            });
        }
        Target::NewAttribute { element, name: NewName { uri, local } } => {
            let name =
                editor.scope(element).in_namespace(&uri.unwrap_or_default(), &local, true)?;
            editor.add_attribute(element, &name)?
        }
    }))
}

fn by_path<'a>(
    editor: &Editor<'a>,
    mut element: Node<'a, 'a>,
    path: &EditPath,
) -> Result<Change, WriteError> {
    let fail = |message| Err(WriteError::Document(message));
    let mut taken = 0;
    while let Some(step) = path.step(taken) {
        let Step::Key(key) = step else {
            return fail(format!("{} is one element, and takes no index", path.describe(taken)));
        };
        taken += 1;
        if key.starts_with(['@', '#']) && path.step(taken).is_some() {
            return fail(format!("{} is text, with nothing in it", path.describe(taken)));
        } else if let Some(name) = key.strip_prefix('@') {
            return editor.set_attribute(element, name).map(Change::Done);
        } else if &**key == "#text" {
            return editor.set_text(element).map(Change::Done);
        }

        let matches = editor.children(element, key)?;
        let (named, count) = (taken, matches.len());
        let index = match path.step(taken) {
            Some(Step::Index(index)) => {
                taken += 1;
                *index
            }
            _ if count > 1 => {
                let path = path.describe(named);
                return fail(format!(
                    "{path} matches {count} elements; choose one, as in `{key}[0]`"
                ));
            }
            _ => 0,
        };
        let is_last = path.step(taken).is_none();
        element = match matches.get(index) {
            Some(child) => *child,
            None if index > count => {
                let (whole, named) = (path.describe(taken), path.describe(named));
                return fail(format!("there is no {whole}; {named} matches only {count}"));
            }
            None if !is_last
                && taken == named
                && named == 1
                && **key == *element.tag_name().name() =>
            {
                return fail(format!(
                    "a path starts inside the root, so drop `{key}.`; to make a {key} there, write `{key}[0]`"
                ));
            }
            None => {
                let namesake = matches.last().copied();
                return created(editor, is_last, |editor| {
                    let name = match key.contains(':') {
                        true => editor.scope(element).element(key)?,
                        false => editor.like_its_siblings(element, key, namesake)?,
                    };
                    editor.create(element, &name, namesake)
                });
            }
        };
    }
    editor.set_element(element).map(Change::Done)
}
