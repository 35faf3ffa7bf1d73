//! The name under which a file port writes a message.
//!
//! Invariant: whatever a message holds, the name stays inside the port's folder, and is not hidden.

use fermata_language::{Application, Limits, Message, Secrets, Template};

/// File systems allow 255. The rest is room for what settles a clash.
const NAME_BYTES_MAX: usize = 220;
const EXTENSION_BYTES_MAX: usize = 16;

/// A relative path. Only a `/` that the definition itself has in `name` makes a subfolder.
pub(super) fn file_name(
    name: Option<&Template>,
    application: &Application,
    message: &Message,
    limits: &Limits,
) -> Result<String, String> {
    let Some(template) = name else {
        return Ok(format!("{}.{}", message.id(), message.body().format().extension()));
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
