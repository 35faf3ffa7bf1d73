//! What is inside a template.

use roxmltree::NS_XML_URI;

use super::{
    Compiled, Compiler, Element, children_named, name_of, required, unknown, xsl_name, yes_or_no,
};
use crate::document::xpath::Expr;
use crate::document::{Xml, excerpt};
use crate::xslt::EXSLT_FUNCTIONS;
use crate::xslt::program::{
    Action, Binding, Block, ComputedName, Instruction, Level, Numbering, Parameter, Sort,
};

impl<'s> Compiler<'s> {
    pub(super) fn content(&mut self, parent: Element<'s>) -> Block {
        self.block(parent.children())
    }

    /// Without the children of one name, which the caller has dealt with.
    pub(super) fn content_without(&mut self, parent: Element<'s>, name: &str) -> Block {
        self.block(parent.children().filter(|child| xsl_name(*child) != Some(name)))
    }

    pub(super) fn block(&mut self, nodes: impl Iterator<Item = Element<'s>>) -> Block {
        let (outer, mut block) = (self.locals.len(), Vec::new());
        for node in nodes {
            let action = match node.text() {
                Some(text) if node.is_text() && is_significant(node) => Ok(text_action(text, true)),
                _ if node.is_element() && xsl_name(node) != Some("fallback") => {
                    self.instruction(node)
                }
                _ => continue,
            };
            let action = action.unwrap_or_else(|message| {
                self.error(node, &message);
                Action::Failure(message)
            });
            block.push(Instruction { action, place: self.place(node) });
        }
        self.locals.truncate(outer);
        block
    }

    fn instruction(&mut self, element: Element<'s>) -> Compiled<Action> {
        let Some(name) = xsl_name(element) else {
            return if element.has_tag_name((EXSLT_FUNCTIONS, "result")) {
                self.result(element)
            } else if super::literals::is_extension(element) {
                self.fallback(element)
            } else {
                self.literal(element)
            };
        };
        let is_escaped =
            || Ok::<_, String>(yes_or_no(element, "disable-output-escaping")? != Some(true));
        let sets = element.attribute("use-attribute-sets");
        Ok(match name {
            "text" if element.first_element_child().is_some() => {
                return Err("xsl:text holds only text".into());
            }
            "text" => {
                let texts = element.children().filter(Element::is_text).filter_map(|it| it.text());
                text_action(&String::from_iter(texts), is_escaped()?)
            }
            "value-of" => Action::Text {
                value: self.required_expression(element, "select")?,
                is_escaped: is_escaped()?,
            },
            "element" => {
                let (name, sets) =
                    (self.computed_name(element)?, self.attribute_sets(element, sets)?);
                let mut content = self.content(element);
                if !sets.is_empty() {
                    let action = Action::UseAttributeSets(sets);
                    content.insert(0, Instruction { action, place: self.place(element) });
                }
                Action::Element(name, content)
            }
            "attribute" => Action::Attribute(self.computed_name(element)?, self.content(element)),
            "comment" => Action::Comment(self.content(element)),
            "processing-instruction" => Action::ProcessingInstruction(
                self.pieces(element, required(element, "name")?)?,
                self.content(element),
            ),
            "copy" => Action::Copy(self.attribute_sets(element, sets)?, self.content(element)),
            "copy-of" => Action::CopyOf(self.required_expression(element, "select")?),
            "number" => Action::Number(self.numbering(element)?.into()),
            "apply-templates" => Action::ApplyTemplates {
                select: self.expression(element, element.attribute("select").unwrap_or("node()")),
                mode: self.mode(element)?,
                sorts: self.sorts(element)?,
                arguments: self.arguments(element),
            },
            "apply-imports" => Action::ApplyImports(self.arguments(element)),
            "call-template" => self.call_template(element)?,
            "for-each" => {
                let select = self.required_expression(element, "select")?;
                Action::ForEach(select, self.sorts(element)?, self.content_without(element, "sort"))
            }
            "if" => Action::Choose(vec![self.branch(element)?], Vec::new()),
            "choose" => self.choose(element)?,
            "variable" => {
                let (name, value) = (name_of(element)?, self.binding(element));
                self.locals.push(name.into());
                Action::Variable(value)
            }
            "message" => {
                let terminates = yes_or_no(element, "terminate")? == Some(true);
                Action::Message { content: self.content(element), terminates }
            }
            "param" | "with-param" | "sort" | "when" | "otherwise" | "template" => {
                return Err(format!("xsl:{name} cannot be here"));
            }
            _ => self.fallback(element)?,
        })
    }

    /// What takes the place of an instruction that is not known.
    fn fallback(&mut self, element: Element<'s>) -> Compiled<Action> {
        let name = Xml::written_name(element);
        if children_named(element, "fallback").next().is_some() {
            let content = children_named(element, "fallback").flat_map(|it| it.children());
            return Ok(Action::Choose(Vec::new(), self.block(Vec::from_iter(content).into_iter())));
        }
        let message = format!("{} is not an instruction of XSLT 1.0", excerpt(name));
        if self.declared.optional.contains(name) {
            Ok(Action::Failure(message))
        } else {
            Err(message)
        }
    }

    fn result(&mut self, element: Element<'s>) -> Compiled<Action> {
        match element.ancestors().any(|it| it.has_tag_name((EXSLT_FUNCTIONS, "function"))) {
            true => Ok(Action::Result(self.binding(element))),
            false => Err("func:result must be inside func:function".into()),
        }
    }

    fn choose(&mut self, element: Element<'s>) -> Compiled<Action> {
        let (mut branches, mut otherwise) = (Vec::new(), None);
        for child in element.children().filter(Element::is_element) {
            match xsl_name(child) {
                Some("when") => branches.push(self.branch(child)?),
                Some("otherwise") if otherwise.is_none() => otherwise = Some(self.content(child)),
                _ => return Err("xsl:choose holds only xsl:when, and one xsl:otherwise".into()),
            }
        }
        Ok(Action::Choose(branches, otherwise.unwrap_or_default()))
    }

    fn branch(&mut self, element: Element<'s>) -> Compiled<(Expr, Block)> {
        Ok((self.required_expression(element, "test")?, self.content(element)))
    }

    fn call_template(&mut self, element: Element<'s>) -> Compiled<Action> {
        let (name, templates) = (required(element, "name")?, &self.declared.templates);
        let Some(&(template, declaration)) = templates.get(&name_of(element)?) else {
            return Err(unknown("template", name, templates.keys().map(String::as_str)));
        };
        let known = Vec::from_iter(children_named(declaration.element, "param").flat_map(name_of));
        // XSLT 1.0 ignores such an argument, so it is no error.
        for argument in children_named(element, "with-param") {
            if let Some(given) = name_of(argument).ok().filter(|it| !known.contains(it)) {
                let message = unknown("parameter", &given, known.iter().map(String::as_str));
                self.warning(argument, &format!("in the template {}, {message}", excerpt(name)));
            }
        }
        Ok(Action::CallTemplate(template, self.arguments(element)))
    }

    fn arguments(&mut self, element: Element<'s>) -> Vec<Parameter> {
        children_named(element, "with-param").filter_map(|it| self.parameter(it)).collect()
    }

    pub(super) fn parameter(&mut self, element: Element<'s>) -> Option<Parameter> {
        let name = self.checked(element, name_of(element))?;
        Some(Parameter {
            name: self.intern(&name),
            value: self.binding(element),
            place: self.place(element),
        })
    }

    pub(super) fn binding(&mut self, element: Element<'s>) -> Binding {
        let content = self.content(element);
        match element.attribute("select") {
            Some(select) => {
                if !content.is_empty() {
                    self.warning(element, "this has a `select`, so its content is ignored");
                }
                Binding::Select(self.expression(element, select))
            }
            None if content.is_empty() => Binding::Select(Expr::Literal("".into())),
            None => Binding::Content(content),
        }
    }

    fn computed_name(&mut self, element: Element<'s>) -> Compiled<Box<ComputedName>> {
        let namespace =
            element.attribute("namespace").map(|it| self.pieces(element, it)).transpose()?;
        let name = self.pieces(element, required(element, "name")?)?;
        Ok(ComputedName { name, namespace, site: self.site(element) }.into())
    }

    fn sorts(&mut self, parent: Element<'s>) -> Compiled<Vec<Sort>> {
        let sort = |element: Element<'s>| {
            Ok(Sort {
                select: self.expression(element, element.attribute("select").unwrap_or(".")),
                data_type: self.pieces_in(element, "data-type")?,
                order: self.pieces_in(element, "order")?,
                case_order: self.pieces_in(element, "case-order")?,
                language: self.pieces_in(element, "lang")?,
            })
        };
        children_named(parent, "sort").map(sort).collect()
    }

    fn numbering(&mut self, element: Element<'s>) -> Compiled<Numbering> {
        let mut pattern =
            |name| element.attribute(name).map(|it| self.pattern(element, it)).transpose();
        Ok(Numbering {
            count: pattern("count")?,
            from: pattern("from")?,
            value: element.attribute("value").map(|it| self.expression(element, it)),
            level: match element.attribute("level").map(str::trim) {
                None | Some("single") => Level::Single,
                Some("multiple") => Level::Multiple,
                Some("any") => Level::Any,
                Some(other) => {
                    return Err(format!(
                        "`level` is single, multiple or any, not {:?}",
                        excerpt(other)
                    ));
                }
            },
            format: self.pieces_in(element, "format")?,
            grouping_separator: self.pieces_in(element, "grouping-separator")?,
            grouping_size: self.pieces_in(element, "grouping-size")?,
        })
    }
}

fn text_action(text: &str, is_escaped: bool) -> Action {
    Action::Text { value: Expr::Literal(text.into()), is_escaped }
}

/// Whether a text node is more than the stylesheet's layout.
fn is_significant(text: Element<'_>) -> bool {
    let space = || text.ancestors().find_map(|it| it.attribute((NS_XML_URI, "space")));
    text.text().is_some_and(|it| !it.trim_ascii().is_empty()) || space() == Some("preserve")
}
