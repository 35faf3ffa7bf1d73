//! The XPaths in a solution's files.

/// An XPath whose value is `text`.
pub(crate) fn literal(text: &str) -> String {
    match (text.contains('\''), text.contains('"')) {
        (false, _) => format!("'{text}'"),
        (true, false) => format!("\"{text}\""),
        (true, true) => format!("concat('{}')", text.replace('\'', "', \"'\", '")),
    }
}

/// One step of a path as BizTalk writes it, such as `*[local-name()='Id' and namespace-uri()='']`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Step {
    pub(crate) name: String,
    pub(crate) is_attribute: bool,
    /// From 1.
    pub(crate) position: Option<usize>,
}

/// `None` if the path is more than a row of names.
pub(crate) fn steps(path: &str) -> Option<Vec<Step>> {
    static STEP: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        let namespace = r"(?:\s+and\s+namespace-uri\(\)\s*=\s*'[^']*')?";
        let position = r"(?:\s+and\s+position\(\)\s*=\s*'?([0-9]+)'?)?";
        let test = format!(r"\*\[local-name\(\)\s*=\s*'([^']+)'{namespace}{position}\]");
        let step = format!(r"^/?(@?)(?:{test}|(?:\w+:)?(\w[\w.-]*))(?:\[([0-9]+)\])?");
        regex::Regex::new(&step).expect("it is valid")
    });
    let (mut steps, mut rest) = (Vec::new(), path.trim());
    while !rest.is_empty() {
        let found = STEP.captures(rest).filter(|_| steps.is_empty() || rest.starts_with('/'))?;
        steps.push(Step {
            name: found.get(2).or(found.get(4))?.as_str().into(),
            is_attribute: !found[1].is_empty(),
            position: found.get(3).or(found.get(5)).and_then(|it| it.as_str().parse().ok()),
        });
        rest = &rest[found[0].len()..];
    }
    Some(steps)
}
