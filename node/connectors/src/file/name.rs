//! The name under which a file port writes a message.
//!
//! Invariant: whatever a message holds, the name stays inside the port's folder, and is not hidden.

use std::path::{Path, PathBuf};

use fermata_language::{Application, Limits, Message, Secrets, Template};

/// File systems allow 255. The rest is room for what settles a clash.
const NAME_BYTES_MAX: usize = 220;
const EXTENSION_BYTES_MAX: usize = 16;

/// A relative path. Only a `/` that the definition itself has in `name` makes a subfolder.
pub(crate) fn file_name(
    name: Option<&Template>,
    application: &Application,
    message: &Message,
    limits: &Limits,
) -> Result<String, String> {
    let Some(template) = name else {
        return Ok(message.default_file_name());
    };
    let mut path = String::new();
    application.render(message, &mut Secrets::new(&|_| None), limits, |renderer| {
        renderer.pieces(template, |part, text, _| match part {
            Template::Constant(_) => path.push_str(text),
            _ => path.push_str(&text.replace('/', "_")),
        })
    })?;
    Ok(path.split('/').map(harmless).collect::<Vec<_>>().join("/"))
}

/// Such as `order-SUFFIX.xml`, for when a name is taken.
pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{suffix}"));
    name.extend(path.extension().into_iter().flat_map(|it| [".".as_ref(), it]));
    path.with_file_name(name)
}

/// Also replaces what Windows forbids, since the folder is often a share.
fn harmless(name: &str) -> String {
    let mut name = name.replace(|it: char| it.is_control() || r#"\:*?"<>|"#.contains(it), "_");
    if name.is_empty() || name.starts_with('.') {
        name.insert(0, '_');
    }
    if name.len() > NAME_BYTES_MAX {
        let dot = name.rfind('.').filter(|dot| name.len() - dot <= EXTENSION_BYTES_MAX);
        let extension = name.split_off(dot.unwrap_or(name.len()));
        name.truncate(name.floor_char_boundary(NAME_BYTES_MAX - extension.len()));
        name += &extension;
    }
    name
}
