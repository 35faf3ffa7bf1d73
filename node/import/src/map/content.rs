//! What one copy of a record or a field holds.

use super::compiler::Compiler;
use super::file::{Functoid, Input};
use super::functoids::{self as kinds, Sort};
use super::inline::calls_under;
use super::loops::Scope;
use super::output::{Item, XSLT, under_conditions, value_of, xsl};
use super::values::Needs;
use crate::gap::{Cause, Outcome, gap};
use crate::schema::NodeId;
use crate::xml;

impl Compiler<'_, '_, '_> {
    pub(super) fn written(
        &mut self,
        node: NodeId,
        value: Option<&Input>,
        scope: &Scope,
        needs: &mut Needs,
    ) -> Outcome<Vec<Item>> {
        let file = self.file;
        let functoid = value.and_then(|it| file.functoid(it));
        let nil = |content| xsl("attribute", &[("name", "xsi:nil")], vec![content]);
        let has_children = !self.written_children(node).is_empty();

        let (mut before, mut after) = (Vec::new(), Vec::new());
        match (value, functoid.map(|it| (it.kind, &it.inputs[..]))) {
            (None, _) => after.extend(
                file.constants.get(&node).filter(|it| !it.is_empty()).cloned().map(Item::Text),
            ),
            (_, Some((kinds::SCRIPTING, _)))
                if let Some(xslt) = self.inline_xslt(functoid, Some((scope, needs)))? =>
            {
                return Ok(xslt);
            }
            (_, Some((kinds::MASS_COPY, [Input::Node(source), ..]))) => {
                let path = format!("{}/", self.path(*source, scope));
                let path = path.trim_start_matches("./");
                before.push(xsl(
                    "copy-of",
                    &[("select", &format!("{path}@* | {path}*"))],
                    Vec::new(),
                ));
            }
            (_, Some((kinds::NIL_VALUE, inputs))) => {
                let conditions = self.values(inputs, scope, needs)?;
                let conditions = Vec::from_iter(conditions.iter().map(kinds::XPath::is_true));
                before.push(nil(Item::Text("true".into())));
                if has_children {
                    before = under_conditions(&conditions, before);
                } else {
                    needs.conditions.extend(conditions);
                }
            }
            (Some(value), _) => {
                let outer = needs.conditions.len();
                if let Input::Node(source) = value {
                    let (path, own) = (self.path(*source, scope), &file.source[*source]);
                    if (own.is_optional || own.is_alternative) && !file.is_open(*source, scope) {
                        needs.conditions.push(path.clone());
                    }
                    if own.is_nillable
                        && file.target[node].is_nillable
                        && !(has_children && own.is_record)
                    {
                        before = under_conditions(
                            &[format!("{path}/@xsi:nil = 'true'")],
                            vec![nil(Item::Text("true".into()))],
                        );
                    }
                }

                let value = self.value(value, scope, needs)?;
                after.extend(match value.sort {
                    Sort::Constant(text) => {
                        Some(Item::Text(text)).filter(|it| *it != Item::Text(String::new()))
                    }
                    _ => Some(value_of(&value.text)),
                });
                // A record is written anyway, and only its text depends on its link.
                if !file.target.known_children(node).is_empty() {
                    after = under_conditions(&needs.conditions.split_off(outer), after);
                }
            }
        }

        let is_copy = functoid.is_some_and(|it| it.kind == kinds::MASS_COPY);
        let mut children = self.written_children(node);
        children.retain(|child| {
            !is_copy || file.links.keys().any(|it| file.target.is_within(*it, *child))
        });
        let children = Vec::from_iter(children.into_iter().flat_map(|it| self.node(it, scope)));
        let (content, name) = (
            [before, self.in_source_order(children), after].concat(),
            self.prefixes.name(&file.target[node], true),
        );
        Ok(vec![match file.target[node].is_attribute {
            true => xsl("attribute", &[("name", &name)], content),
            false => Item::Tag(name, Vec::new(), content),
        }])
    }

    /// `None` if the functoid's script is code. XSLT writes the node itself. With no `place`, its
    /// templates are only declared.
    pub(super) fn inline_xslt(
        &mut self,
        functoid: Option<&Functoid>,
        place: Option<(&Scope, &mut Needs)>,
    ) -> Outcome<Option<Vec<Item>>> {
        let script = functoid
            .and_then(|it| self.script_of(it))
            .filter(|it| it.get("Language").starts_with("Xslt"));
        let Some((functoid, script)) = functoid.zip(script) else { return Ok(None) };
        let arguments =
            place.map(|(scope, needs)| self.values(&functoid.inputs, scope, needs)).transpose()?;
        self.failed = Some(functoid.element.clone());
        let declare = |(prefix, namespace): (String, String)| {
            format!(" xmlns:{prefix}=\"{}\"", xml::escape(&namespace))
        };
        let start = format!(
            "<inline xmlns:xsl=\"{XSLT}\"{}>",
            String::from_iter(self.declarations().into_iter().map(declare))
        );
        let wrapped = format!("{start}{}</inline>", script.text);
        let document = xml::document(wrapped)
            .or_else(|why| gap(Cause::Unreadable, format!("its inline XSLT is not XML: {why}")))?;
        let Some(root) = fermata_language::envelope::root(&document) else { return Ok(None) };
        let mut changes = calls_under(self.code, root)?;
        if script.get("Language") != "Xslt" {
            // BizTalk drops what stands between templates.
            changes.extend(
                root.children().filter(|it| it.is_text()).map(|it| (it.range(), "\n".into())),
            );
        }
        let edited = xml::edited(root, changes);
        let text = Item::Verbatim(
            edited[start.len()..edited.len() - "</inline>".len()].replace("\r\n", "\n"),
        );
        self.failed = None;
        if script.get("Language") == "Xslt" {
            return Ok(Some(vec![text]));
        }
        let template = root
            .children()
            .find(|it| it.has_tag_name((XSLT, "template")) && it.has_attribute("name"));
        let name = template.and_then(|it| it.attribute("name")).unwrap_or(&script.text);
        // Of several templates with one name, BizTalk takes the first.
        if !self.variables.is_taken(&format!("template {name}")) {
            self.variables.take(&[&format!("template {name}")]);
            self.globals.push(text);
        }
        let Some((template, arguments)) = template.zip(arguments) else {
            return Ok(Some(Vec::new()));
        };
        let parameters = template
            .children()
            .filter(|it| it.has_tag_name((XSLT, "param")))
            .filter_map(|it| it.attribute("name"));
        let with = |(name, value): (&str, kinds::XPath)| {
            xsl("with-param", &[("name", name), ("select", &value.string())], Vec::new())
        };
        Ok(Some(vec![xsl(
            "call-template",
            &[("name", name)],
            parameters.zip(arguments).map(with).collect(),
        )]))
    }
}
