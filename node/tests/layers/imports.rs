//! Finds the paths in Rust source, with each group of a `use` spelt out.

/// The names along a path, such as `["crate", "state", "Row"]`.
pub(crate) type Import = Vec<String>;

pub(crate) fn imports(source: &str) -> Vec<Import> {
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let mut spaced = code.collect::<Vec<_>>().join("\n").replace("::", " \u{1} ");
    for mark in "{}(),;<>&[]*!.:=|".chars() {
        spaced = spaced.replace(mark, &format!(" {mark} "));
    }
    let (mut words, mut found) = (spaced.split_whitespace().peekable(), Vec::new());
    while words.peek().is_some() {
        read(&mut words, Vec::new(), &mut found);
    }
    found.retain(|path| path.len() > 1);
    found
}

/// Reads one path, which continues `path`.
fn read<'a>(
    words: &mut std::iter::Peekable<impl Iterator<Item = &'a str>>,
    mut path: Import,
    found: &mut Vec<Import>,
) {
    while let Some(word) = words.next() {
        if word == "{" && !path.is_empty() {
            while words.peek().is_some() && words.next_if_eq(&"}").is_none() {
                if words.next_if_eq(&",").is_none() {
                    read(words, path.clone(), found);
                }
            }
            return;
        }
        path.push(word.into());
        if words.next_if_eq(&"\u{1}").is_none() {
            break;
        }
    }
    found.push(path);
}
