//! A port's `path`, such as `/orders/{id}`.

use std::fmt;

use fermata_language::{Name, Refusal, excerpt};
use percent_encoding::percent_decode_str;

#[derive(Debug)]
pub(super) struct PathPattern(Vec<Segment>);

#[derive(Debug)]
enum Segment {
    Fixed(String),
    Parameter(Name),
}

/// A slash at the end changes nothing.
fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.strip_prefix('/').unwrap_or(path).split_terminator('/')
}

/// A value stays one value, even if it has an encoded slash.
pub(super) fn decode(segment: &str) -> Result<Name, Refusal> {
    let text = percent_decode_str(segment).decode_utf8().map(Name::from);
    text.map_err(|_| {
        Refusal::new("Malformed", format!("{:?} in the path is not UTF-8", excerpt(segment)))
    })
}

impl PathPattern {
    pub(super) fn parse(written: &str) -> Result<Self, String> {
        let mut pattern = Self(Vec::new());
        for segment in segments(written) {
            let is_name = |it: &&str| {
                !it.is_empty() && it.chars().all(|it| it.is_alphanumeric() || "_-".contains(it))
            };
            let parameter =
                segment.strip_prefix('{').and_then(|it| it.strip_suffix('}')).filter(is_name);
            pattern.0.push(match parameter {
                Some(name) if pattern.names().any(|it| **it == *name) => {
                    return Err(format!("this path has {segment} twice"));
                }
                Some(name) => Segment::Parameter(name.into()),
                None if segment.contains(['?', '#']) => {
                    return Err(
                        "a path has no query; `message.http.query` has any that comes".into()
                    );
                }
                None if segment.contains(['{', '}', '*']) || segment.starts_with(':') => {
                    return Err(format!(
                        "\"{segment}\" is no parameter, which is a name in braces between slashes"
                    ));
                }
                None if matches!(segment, "" | "." | "..") => {
                    return Err(format!("a path cannot have the part \"{segment}\""));
                }
                None => Segment::Fixed(percent_decode_str(segment).decode_utf8_lossy().into()),
            });
        }
        Ok(pattern)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &Name> {
        self.0
            .iter()
            .filter_map(|it| if let Segment::Parameter(name) = it { Some(name) } else { None })
    }

    /// The values in a path that fits, still encoded.
    pub(super) fn parameters<'a>(&self, path: &'a str) -> Option<Vec<(Name, &'a str)>> {
        let (mut given, mut values) = (segments(path), Vec::new());
        for own in &self.0 {
            let segment = given.next().filter(|it| !it.is_empty())?;
            match own {
                Segment::Fixed(text) => {
                    percent_decode_str(segment).eq(text.bytes()).then_some(())?
                }
                Segment::Parameter(name) => values.push((name.clone(), segment)),
            }
        }
        given.next().is_none().then_some(values)
    }

    /// Sorts `/orders/new` before `/orders/{id}`.
    pub(super) fn looseness(&self) -> Vec<bool> {
        self.0.iter().map(|it| matches!(it, Segment::Parameter(_))).collect()
    }

    /// The same for two patterns that take the same paths.
    pub(super) fn shape(&self) -> String {
        self.names().fold(self.to_string(), |path, name| path.replace(&format!("{{{name}}}"), "{}"))
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|segment| match segment {
            Segment::Fixed(text) => write!(f, "/{text}"),
            Segment::Parameter(name) => write!(f, "/{{{name}}}"),
        })
    }
}
