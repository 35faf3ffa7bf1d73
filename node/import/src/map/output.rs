//! The XSLT that is written.

use crate::gap::Gap;
use crate::xml::escape;

pub(super) const XSLT: &str = "http://www.w3.org/1999/XSL/Transform";

#[derive(Clone, PartialEq)]
pub(super) enum Item {
    /// A name, attributes and content.
    Tag(String, Vec<(String, String)>, Vec<Item>),
    Text(String),
    /// XML as its author wrote it.
    Verbatim(String),
    Comment(String),
}

/// One of XSLT's own elements.
pub(super) fn xsl(name: &str, attributes: &[(&str, &str)], content: Vec<Item>) -> Item {
    let attributes = attributes.iter().map(|(name, value)| ((*name).into(), (*value).into()));
    Item::Tag(format!("xsl:{name}"), attributes.collect(), content)
}

pub(super) fn value_of(select: &str) -> Item {
    xsl("value-of", &[("select", select)], Vec::new())
}

pub(super) fn under_conditions(conditions: &[String], content: Vec<Item>) -> Vec<Item> {
    if conditions.is_empty() || content.is_empty() {
        return content;
    }
    let each = |it: &String| {
        if conditions.len() > 1 && it.contains(" or ") { format!("({it})") } else { it.clone() }
    };
    vec![xsl(
        "if",
        &[("test", &Vec::from_iter(conditions.iter().map(each)).join(" and "))],
        content,
    )]
}

/// Fails the map when it is reached.
pub(super) fn stop(gap: &Gap, original: &str) -> Vec<Item> {
    let message = xsl("message", &[("terminate", "yes")], vec![Item::Text(gap.reason())]);
    vec![Item::Comment(gap.to_do(original)), message]
}

/// A whole stylesheet that does nothing else.
pub(super) fn stopping(gap: &Gap) -> String {
    let template = xsl("template", &[("match", "/")], stop(gap, ""));
    text(&[xsl("stylesheet", &[("version", "1.0"), ("xmlns:xsl", XSLT)], vec![template])])
}

pub(super) fn text(items: &[Item]) -> String {
    let mut text = String::new();
    items.iter().for_each(|it| it.write(0, &mut text));
    text
}

impl Item {
    /// As one line, if it is short.
    fn line(&self, is_alone: bool) -> Option<String> {
        Some(match self {
            Self::Text(text) if is_alone && !text.trim().is_empty() => escape(text),
            Self::Text(text) => format!("<xsl:text>{}</xsl:text>", escape(text)),
            Self::Tag(name, _, content) => match &content[..] {
                [] => format!("{}/>", self.start(0)),
                [only @ Self::Text(_)] => {
                    format!("{}>{}</{name}>", self.start(0), only.line(true)?)
                }
                [only @ Self::Tag(inner, ..)] if inner == "xsl:value-of" => {
                    format!("{}>{}</{name}>", self.start(0), only.line(true)?)
                }
                _ => return None,
            },
            Self::Verbatim(_) | Self::Comment(_) => return None,
        })
    }

    /// Its start tag, without the bracket that closes it.
    fn start(&self, indent: usize) -> String {
        let Self::Tag(name, attributes, _) = self else { return String::new() };
        let space =
            if name == "xsl:stylesheet" { format!("\n{:indent$}    ", "") } else { " ".into() };
        let attributes =
            attributes.iter().map(|(name, value)| format!("{space}{name}=\"{}\"", escape(value)));
        format!("<{name}{}", String::from_iter(attributes))
    }

    fn write(&self, indent: usize, text: &mut String) {
        let margin = " ".repeat(indent);
        match (self, self.line(false)) {
            (_, Some(line)) => *text += &format!("{margin}{line}\n"),
            (Self::Tag(name, _, content), _) => {
                *text += &format!("{margin}{}>\n", self.start(indent));
                content.iter().for_each(|it| it.write(indent + 2, text));
                *text += &format!("{margin}</{name}>\n");
            }
            (Self::Comment(comment), _) => {
                let comment = comment
                    .replace(|it: char| it.is_control() && it != '\n', " ")
                    .replace("--", "- -")
                    .replace("--", "- -");
                *text += &format!(
                    "{margin}<!-- {} -->\n",
                    comment.replace('\n', &format!("\n{margin}     "))
                );
            }
            // Space around text would become part of it.
            (Self::Verbatim(xml) | Self::Text(xml), _)
                if !xml.trim().starts_with('<') || !xml.trim().ends_with('>') =>
            {
                *text += &format!("{margin}<xsl:if test=\"true()\">{xml}</xsl:if>\n");
            }
            (Self::Verbatim(xml) | Self::Text(xml), _) => {
                *text += &format!("{margin}{}\n", xml.trim())
            }
        }
    }
}
