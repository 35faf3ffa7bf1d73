//! Follows `xsl:include` and `xsl:import`, to one list of all that a stylesheet declares.

use super::{Compiled, Compiler, Element, required, xsl_name};
use crate::document::excerpt;
use crate::xslt::library::FileId;

/// How deep files may include and import each other.
const DEPTH_MAX: usize = 64;
/// A file counts each time that it is included, up to this many times the size of an application.
const REPEATS_MAX: usize = 2;

/// A top-level element, or the root of a stylesheet that is just a literal result element.
#[derive(Clone, Copy)]
pub(super) struct Declaration<'s> {
    pub(super) element: Element<'s>,
    pub(super) file: FileId,
    /// A higher one wins.
    pub(super) precedence: usize,
    /// The lowest precedence of what its stylesheet imports.
    pub(super) first_import: usize,
}

#[derive(Default)]
struct Loaded<'s> {
    /// By precedence, then in the order that they are written.
    declarations: Vec<Declaration<'s>>,
    /// The next precedence.
    precedence: usize,
    /// The files that have led to the current one.
    trail: Vec<FileId>,
    bytes: usize,
}

impl<'s> Compiler<'s> {
    pub(super) fn load(&mut self, root: Element<'s>) -> Vec<Declaration<'s>> {
        let mut loaded = Loaded::default();
        self.import(self.file, root, &mut loaded);
        loaded.declarations
    }

    fn import(&mut self, file: FileId, root: Element<'s>, loaded: &mut Loaded<'s>) {
        let (first_import, mut own) = (loaded.precedence, Vec::new());
        self.include(file, root, &mut own, loaded);
        let precedence = loaded.precedence;
        let own = own.into_iter().map(|(file, element)| Declaration {
            element,
            file,
            precedence,
            first_import,
        });
        loaded.declarations.extend(own);
        loaded.precedence += 1;
    }

    fn include(
        &mut self,
        file: FileId,
        root: Element<'s>,
        own: &mut Vec<(FileId, Element<'s>)>,
        loaded: &mut Loaded<'s>,
    ) {
        self.file = file;
        if !self.screen(root) {
            return;
        } else if xsl_name(root).is_none() {
            return own.push((file, root));
        }
        loaded.trail.push(file);
        for element in root.children().filter(Element::is_element) {
            let Some(verb @ ("import" | "include")) = xsl_name(element) else {
                own.push((file, element));
                continue;
            };
            self.file = file;
            let target = self.target(element, loaded);
            match self.checked(element, target) {
                Some((file, root)) if verb == "import" => self.import(file, root, loaded),
                Some((file, root)) => self.include(file, root, own, loaded),
                None => {}
            }
        }
        loaded.trail.pop();
    }

    fn target(
        &self,
        element: Element<'s>,
        loaded: &mut Loaded<'s>,
    ) -> Compiled<(FileId, Element<'s>)> {
        let href = required(element, "href")?;
        let file = self.library.resolve(self.file, href)?;
        loaded.bytes += self.library.size(file);
        if loaded.trail.contains(&file) {
            Err(format!("{} includes or imports itself", excerpt(href)))
        } else if loaded.trail.len() == DEPTH_MAX {
            Err(format!("files include or import each other over {DEPTH_MAX} deep"))
        } else if loaded.bytes > self.limits.application_bytes.saturating_mul(REPEATS_MAX) {
            Err("the same files are included or imported too many times".into())
        } else {
            Ok((file, self.library.xml(file)?.node(0)))
        }
    }
}
