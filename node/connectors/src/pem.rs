//! Certificates and keys in PEM, as they are after people have handled them.

/// The blocks of `text` in the strict form that the libraries read. They may have been indented,
/// pasted on one line, or joined with no line break between them, where a library would skip one.
pub fn tidy(text: &str) -> String {
    let (text, mut pem) = (text.replace("\\r", "").replace("\\n", "\n"), String::new());
    for block in text.split("-----BEGIN ").skip(1) {
        let (label, rest) = block.split_once("-----").unwrap_or((block, ""));
        let body = rest.split_once("-----END ").map(|it| it.0);
        pem += &format!("-----BEGIN {label}-----\n");
        for line in body.unwrap_or(rest).lines().map(str::trim) {
            // A header, such as the cipher of an old key, has spaces of its own.
            let is_header = line.contains(':');
            let pieces = line.split(|it: char| it.is_whitespace() && !is_header);
            pem.extend(pieces.filter(|it| !it.is_empty()).flat_map(|it| [it, "\n"]));
        }
        // A block that is cut short stays so, and is refused by its reader.
        pem.extend(body.map(|_| format!("-----END {label}-----\n")));
    }
    pem
}
