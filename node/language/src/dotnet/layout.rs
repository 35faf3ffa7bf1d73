//! The parts of a date's format, such as `yyyy-MM-dd`.

pub(super) enum Part {
    /// A letter, and how often it is repeated.
    Field(char, usize),
    Literal(char),
}

pub(super) fn parts(format: &str) -> Result<Vec<Part>, String> {
    let mut rest = spelt_out(format)?.chars().peekable();
    let mut parts = Vec::new();
    while let Some(character) = rest.next() {
        match character {
            'y' | 'M' | 'd' | 'H' | 'h' | 'm' | 's' | 'f' | 'F' | 't' | 'z' | 'K' | 'g' => {
                let repeats = std::iter::from_fn(|| rest.next_if_eq(&character)).count();
                parts.push(Part::Field(character, 1 + repeats));
            }
            '%' => {}
            '\\' => parts.extend(rest.next().map(Part::Literal)),
            '\'' | '"' => {
                parts.extend(rest.by_ref().take_while(|it| *it != character).map(Part::Literal))
            }
            other => parts.push(Part::Literal(other)),
        }
    }
    Ok(parts)
}

/// A format of one letter stands for a longer one.
fn spelt_out(format: &str) -> Result<&str, String> {
    Ok(match format {
        "" | "G" => "M/d/yyyy h:mm:ss tt",
        "d" => "M/d/yyyy",
        "D" => "dddd, MMMM d, yyyy",
        "f" => "dddd, MMMM d, yyyy h:mm tt",
        "F" | "U" => "dddd, MMMM d, yyyy h:mm:ss tt",
        "g" => "M/d/yyyy h:mm tt",
        "m" | "M" => "MMMM d",
        "o" | "O" => "yyyy-MM-ddTHH:mm:ss.fffffffK",
        "r" | "R" => "ddd, dd MMM yyyy HH:mm:ss 'GMT'",
        "s" => "yyyy-MM-ddTHH:mm:ss",
        "t" => "h:mm tt",
        "T" => "h:mm:ss tt",
        "u" => "yyyy-MM-dd HH:mm:ss'Z'",
        "y" | "Y" => "MMMM yyyy",
        one if one.len() == 1 => return Err(format!("{one} is not a format of a date")),
        custom => custom,
    })
}
