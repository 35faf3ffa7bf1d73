//! A stylesheet's top-level elements. Their names are gathered first, and then each is compiled.

use ahash::HashMap;

use super::modules::Declaration;
use super::{Compiled, Compiler, Element, children_named, expand, name_of, required, xsl_name};
use crate::document::excerpt;
use crate::document::xpath::{Expr, Number, Start};
use crate::xslt::EXSLT_FUNCTIONS;
use crate::xslt::pattern::{Pattern, priority_of};
use crate::xslt::program::{Action, Global, Instruction, Key, Template, undeclared};
use crate::xslt::rules::Rule;

/// What a top-level element is called here. Any other than XSLT's and EXSLT's is the user's data.
fn kind<'s>(element: Element<'s>) -> &'s str {
    match xsl_name(element) {
        _ if element.parent_element().is_none() => "template",
        None if element.has_tag_name((EXSLT_FUNCTIONS, "function")) => "func:function",
        name => name.unwrap_or("data:"),
    }
}

impl<'s> Compiler<'s> {
    pub(super) fn declarations(&mut self, all: &[Declaration<'s>]) {
        let mut templates = 0;
        self.each(all, |compiler, it| compiler.declare(it, &mut templates));
        let functions = self.declared.functions.iter();
        self.program.functions = functions.map(|(name, it)| (name.clone(), it.0)).collect();

        let mut globals = Vec::from_iter(self.declared.globals.values().copied());
        globals.sort_by_key(|it| it.0);
        for (_, Declaration { element, file, .. }) in globals {
            self.file = file;
            self.global(element);
        }
        self.each(all, Self::define);
        self.spaces(all);
    }

    fn each(
        &mut self,
        all: &[Declaration<'s>],
        mut act: impl FnMut(&mut Self, Declaration<'s>) -> Compiled<()>,
    ) {
        for declaration in all {
            self.file = declaration.file;
            let result = act(self, *declaration);
            self.checked(declaration.element, result);
        }
    }

    /// `templates` counts them as [`Self::define`] will add them.
    fn declare(&mut self, declaration: Declaration<'s>, templates: &mut usize) -> Compiled<()> {
        let (element, declared) = (declaration.element, &mut self.declared);
        match kind(element) {
            kind @ ("template" | "func:function") => {
                *templates += 1;
                let is_named = xsl_name(element).is_some() && element.has_attribute("name");
                match kind {
                    "func:function" => claim(&mut declared.functions, *templates - 1, declaration)?,
                    _ if is_named => claim(&mut declared.templates, *templates - 1, declaration)?,
                    _ => {}
                }
            }
            "variable" | "param" => {
                let known = declared.globals.get(&name_of(element)?);
                let index = known.map_or(declared.globals.len(), |it| it.0);
                claim(&mut declared.globals, index, declaration)?;
            }
            "attribute-set" => {
                let next = declared.attribute_sets.len();
                declared.attribute_sets.entry(name_of(element)?).or_insert(next);
                self.program.attribute_sets.resize_with(declared.attribute_sets.len(), Vec::new);
            }
            "key" => _ = self.program.keys.entry(name_of(element)?).or_default(),
            "decimal-format" => self.decimal_format(element)?,
            "namespace-alias" => {
                let from = aliased(element, "stylesheet-prefix")?;
                declared.aliases.insert(from, aliased(element, "result-prefix")?);
            }
            _ => {}
        }
        Ok(())
    }

    fn define(&mut self, declaration: Declaration<'s>) -> Compiled<()> {
        let element = declaration.element;
        match kind(element) {
            "template" => {
                self.template(declaration);
                self.rule(declaration)?;
            }
            "func:function" => self.template(declaration),
            "attribute-set" => {
                let action = Action::UseAttributeSets(
                    self.attribute_sets(element, element.attribute("use-attribute-sets"))?,
                );
                let mut block = vec![Instruction { action, place: self.place(element) }];
                block.extend(self.block(children_named(element, "attribute")));
                self.program.attribute_sets[self.declared.attribute_sets[&name_of(element)?]]
                    .extend(block);
            }
            "key" => {
                let pattern = self.pattern(element, required(element, "match")?)?;
                let key = Key { pattern, value: self.required_expression(element, "use")? };
                self.program.keys.entry(name_of(element)?).or_default().push(key);
            }
            "output" => self.output(element)?,
            "strip-space" | "preserve-space" => {}
            "variable" | "param" | "decimal-format" | "namespace-alias" | "data:" => {}
            other => {
                return Err(format!(
                    "xsl:{} cannot be at the top level of XSLT 1.0",
                    excerpt(other)
                ));
            }
        }
        Ok(())
    }

    fn global(&mut self, element: Element<'s>) {
        let name = self.intern(element.attribute("name").unwrap_or_default().trim());
        let parameter = (kind(element) == "param").then(|| name.clone());
        let global =
            Global { name, parameter, value: self.binding(element), place: self.place(element) };
        self.program.globals.push(global);
    }

    fn template(&mut self, Declaration { element, precedence, first_import, .. }: Declaration<'s>) {
        let mut parameters = Vec::new();
        let body = if element.parent_element().is_none() {
            self.block([element].into_iter())
        } else {
            for child in children_named(element, "param") {
                let parameter = self.parameter(child);
                self.locals.extend(parameter.as_ref().map(|it| it.name.clone()));
                parameters.extend(parameter);
            }
            self.content_without(element, "param")
        };
        self.locals.clear();
        self.program.templates.push(Template {
            parameters,
            body,
            imports: first_import..precedence,
        });
    }

    /// The rules of the template that was added last.
    fn rule(&mut self, Declaration { element, precedence, .. }: Declaration<'s>) -> Compiled<()> {
        let (pattern, mode, priority) = if element.parent_element().is_none() {
            (Pattern::new(Expr::Path(Start::Root, Vec::new())).expect("`/` is one"), 0, None)
        } else if element.has_attribute("name") && !element.has_attribute("match") {
            return Ok(());
        } else {
            let priority = element
                .attribute("priority")
                .map(|it| <f64 as Number>::parse(it.trim().trim_start_matches('+')));
            if priority.is_some_and(f64::is_nan) {
                return Err("`priority` is not a number".into());
            }
            (self.pattern(element, required(element, "match")?)?, self.mode(element)?, priority)
        };
        let template = self.program.templates.len() - 1;
        self.rules[mode].extend(pattern.0.into_iter().map(|pattern| {
            let priority = priority.unwrap_or_else(|| pattern.default_priority());
            Rule { pattern, precedence, priority, template }
        }));
        Ok(())
    }

    /// `xsl:strip-space` and `xsl:preserve-space`, which are ranked as templates are.
    fn spaces(&mut self, all: &[Declaration<'s>]) {
        let mut ranked = Vec::new();
        self.each(all, |compiler, Declaration { element, precedence, .. }| {
            let verb @ ("strip-space" | "preserve-space") = kind(element) else { return Ok(()) };
            for name in required(element, "elements")?.split_ascii_whitespace() {
                let step =
                    compiler.pattern(element, name)?.0.pop().and_then(|mut it| it.steps.pop());
                ranked.extend(step.map(|it| (precedence, it.step.test, verb == "strip-space")));
            }
            Ok(())
        });
        ranked.sort_by(|a, b| a.0.cmp(&b.0).then(priority_of(&a.1).total_cmp(&priority_of(&b.1))));
        self.program.spaces = ranked.into_iter().map(|(_, test, strips)| (test, strips)).collect();
    }

    /// The indexes of those in a list of names.
    pub(super) fn attribute_sets(
        &self,
        element: Element<'s>,
        names: Option<&str>,
    ) -> Compiled<Vec<usize>> {
        let sets = &self.declared.attribute_sets;
        let index = |name| {
            let found = sets.get(&expand(element, name)?).copied();
            found.ok_or_else(|| {
                super::unknown("attribute set", name, sets.keys().map(String::as_str))
            })
        };
        names.unwrap_or_default().split_ascii_whitespace().map(index).collect()
    }
}

/// Gives a declaration its name, in place of any of a lower precedence.
fn claim<'s>(
    names: &mut HashMap<String, (usize, Declaration<'s>)>,
    index: usize,
    declaration: Declaration<'s>,
) -> Compiled<()> {
    let element = declaration.element;
    match names.insert(name_of(element)?, (index, declaration)) {
        Some((_, other))
            if other.precedence == declaration.precedence && other.element != element =>
        {
            Err(format!("{} is declared twice", excerpt(required(element, "name")?)))
        }
        _ => Ok(()),
    }
}

/// The URI of the prefix in an attribute of `xsl:namespace-alias`.
fn aliased<'s>(element: Element<'s>, attribute: &str) -> Compiled<&'s str> {
    match required(element, attribute)?.trim() {
        "#default" => Ok(element.default_namespace().unwrap_or_default()),
        prefix => element.lookup_namespace_uri(Some(prefix)).ok_or_else(|| undeclared(prefix)),
    }
}
