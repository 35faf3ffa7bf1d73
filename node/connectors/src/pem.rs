//! Certificates and keys in PEM, as they are after people have handled them.

/// The blocks of `text` in the strict form that the libraries read. They may have been indented,
/// pasted on one line, or joined with no line break between them, where a library would skip one.
pub fn tidy(text: &str) -> String {
    let (text, mut pem) = (text.replace("\\r", "").replace("\\n", "\n"), String::new());
    let pieces = Vec::from_iter(text.split("-----BEGIN "));
    for (before, block) in pieces.iter().zip(&pieces[1..]) {
        // After other text on its line, it is commented out, or only spoken of.
        let before = before.trim_end_matches([' ', '\t', '\u{FEFF}']);
        if !(before.is_empty() || before.ends_with(['\n', '\r']) || before.ends_with("-----")) {
            continue;
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_that_is_commented_out_stays_out() {
        let block = "-----BEGIN A-----\nQQ==\n-----END A-----\n";
        let remark = "; from -----BEGIN A----- to -----END A-----\n";
        let commented = String::from_iter(block.lines().flat_map(|it| ["# ", it, "\n"]));
        assert_eq!(tidy(&format!("{remark}{commented}#{block}{block}")), block);
    }
}
