//! The tokens of C# and of Visual Basic, and a reader of them.

use std::ops::Range;

use super::{Cel, Type};

/// Longer ones first.
const SYMBOLS: [&str; 45] = [
    "==", "!=", "<=", ">=", "&&", "||", "++", "--", "+=", "-=", "*=", "/=", "&=", "%=", "??", "=>",
    "<>", "::", "(", ")", "[", "]", "{", "}", ".", ",", ";", ":", "?", "+", "-", "*", "/", "%",
    "!", "=", "<", ">", "&", "|", "^", "~", "\\", "$", "\n",
];

/// Of brackets and blocks, and of the operators in one expression. Real code has far fewer.
const NESTING_MAX: usize = 400;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    CSharp,
    VisualBasic,
}

#[derive(Clone, Debug)]
pub(super) enum Token {
    Word(String),
    Literal(Cel),
    Symbol(&'static str),
    Other,
    End,
}

pub(super) type Parsed<T> = Result<T, String>;

pub(super) struct Tokens<'a> {
    text: &'a str,
    language: Language,
    pub(super) all: Vec<(Token, Range<usize>)>,
    pub(super) at: usize,
    pub(super) depth: usize,
}

impl<'a> Tokens<'a> {
    pub(super) fn of(text: &'a str, language: Language) -> Self {
        let (mut all, mut at) = (Vec::new(), 0);
        while at < text.len() {
            let (token, length) = token(&text[at..], language);
            all.extend(token.map(|it| (it, at..at + length)));
            at += length;
        }
        all.push((Token::End, at..at));
        Self { text, language, all, at: 0, depth: 0 }
    }

    pub(super) fn peek(&self, ahead: usize) -> &Token {
        &self.all[(self.at + ahead).min(self.all.len() - 1)].0
    }

    pub(super) fn is_at_end(&self) -> bool {
        matches!(self.peek(0), Token::End)
    }

    /// Whether that token is this symbol or word.
    pub(super) fn has(&self, ahead: usize, text: &str) -> bool {
        self.is_at((self.at + ahead).min(self.all.len() - 1), text)
    }

    pub(super) fn is_at(&self, index: usize, text: &str) -> bool {
        match &self.all[index].0 {
            Token::Symbol(symbol) => *symbol == text,
            Token::Word(word) if self.language == Language::CSharp => word == text,
            Token::Word(word) => word.eq_ignore_ascii_case(text),
            _ => false,
        }
    }

    pub(super) fn advance(&mut self) -> Token {
        let token = self.peek(0).clone();
        self.at = (self.at + 1).min(self.all.len() - 1);
        token
    }

    pub(super) fn take(&mut self, text: &str) -> bool {
        self.has(0, text).then(|| self.advance()).is_some()
    }

    pub(super) fn take_any(&mut self, texts: &[&'static str]) -> Option<&'static str> {
        texts.iter().copied().find(|it| self.take(it))
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.take(text) { Ok(()) } else { self.unexpected() }
    }

    pub(super) fn word(&mut self) -> Parsed<String> {
        let Token::Word(word) = self.peek(0).clone() else { return self.unexpected() };
        self.advance();
        Ok(word)
    }

    /// Names with dots between them.
    pub(super) fn dotted(&mut self) -> Parsed<String> {
        let mut name = self.word()?;
        while self.take(".") {
            name = format!("{name}.{}", self.word()?);
        }
        Ok(name)
    }

    /// Counts one more level. Whoever has called it resets `depth` when that level ends.
    pub(super) fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > NESTING_MAX { Err("code that is nested so deeply".into()) } else { Ok(()) }
    }

    pub(super) fn offset(&self) -> usize {
        self.all[self.at].1.start
    }

    /// Where the token before the next one ends.
    pub(super) fn end(&self) -> usize {
        self.all[self.at.saturating_sub(1)].1.end
    }

    /// The error names what is left of the line.
    pub(super) fn unexpected<T>(&self) -> Parsed<T> {
        let line = self.text[self.offset()..].lines().next().unwrap_or_default();
        Err(match line.trim() {
            "" => "code that ends too soon".into(),
            line => format!("`{}`", String::from_iter(line.chars().take(60))),
        })
    }
}

/// The token at the start of `text`, unless that is space or a comment, and its length.
fn token(text: &str, language: Language) -> (Option<Token>, usize) {
    let is_basic = language == Language::VisualBasic;
    let first = text.chars().next().unwrap_or_default();
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    let until = |end: &str| text.find(end).unwrap_or(text.len());
    let starts_number = |it: &str| it.starts_with(|it: char| it.is_ascii_digit());
    match first {
        '_' if is_basic && text[1..until("\n")].trim().is_empty() => {
            (None, (until("\n") + 1).min(text.len()))
        }
        '\'' | '‘' | '’' if is_basic => (None, until("\n")),
        '"' | '“' | '”' if is_basic => verbatim(text, first.len_utf8(), &['"', '“', '”']),
        '/' if !is_basic && text.starts_with("//") => (None, until("\n")),
        '/' if !is_basic && text.starts_with("/*") => {
            (None, text[2..].find("*/").map_or(text.len(), |it| it + 4))
        }
        '#' if !is_basic => (None, until("\n")),
        '@' if text.starts_with("@\"") => verbatim(text, 2, &['"']),
        '@' => (None, 1),
        '"' | '\'' => escaped(text, first),
        _ if first.is_whitespace() && !(is_basic && first == '\n') => (None, first.len_utf8()),
        _ if starts_number(text) || first == '.' && starts_number(&text[1..]) => {
            number(text, is_basic)
        }
        _ if is_word(first) => {
            let length = text.find(|it| !is_word(it)).unwrap_or(text.len());
            (Some(Token::Word(text[..length].into())), length)
        }
        _ => match SYMBOLS.into_iter().find(|it| text.starts_with(it)) {
            Some(symbol) => (Some(Token::Symbol(symbol)), symbol.len()),
            None => (Some(Token::Other), first.len_utf8()),
        },
    }
}

/// A string in which a quote is written twice.
fn verbatim(text: &str, start: usize, quotes: &[char]) -> (Option<Token>, usize) {
    let (mut value, mut rest) = (String::new(), text[start..].chars());
    while let Some(character) = rest.next() {
        if quotes.contains(&character) && !rest.as_str().starts_with(quotes) {
            return (Some(Token::Literal(Cel::string(&value))), text.len() - rest.as_str().len());
        } else if quotes.contains(&character) {
            rest.next();
        }
        value.push(character);
    }
    (Some(Token::Other), text.len())
}

fn escaped(text: &str, quote: char) -> (Option<Token>, usize) {
    let (mut value, mut rest) = (Some(String::new()), text[1..].chars());
    while let Some(character) = rest.next().filter(|it| *it != quote && *it != '\n') {
        let character = match (character == '\\').then(|| rest.next()).flatten() {
            None => Some(character),
            Some('n') => Some('\n'),
            Some('r') => Some('\r'),
            Some('t') => Some('\t'),
            Some('0') => Some('\0'),
            Some(same @ ('\\' | '"' | '\'')) => Some(same),
            Some('u' | 'x') => {
                let length = rest.clone().take(4).take_while(char::is_ascii_hexdigit).count();
                let digits = String::from_iter(rest.by_ref().take(length));
                u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32)
            }
            Some(_) => None,
        };
        value = value.zip(character).map(|(mut value, character)| {
            value.push(character);
            value
        });
    }
    let kind = if quote == '"' { Type::String } else { Type::Char };
    let token = value.map_or(Token::Other, |it| Token::Literal(Cel::string(&it).typed(kind)));
    (Some(token), text.len() - rest.as_str().len())
}

fn number(text: &str, is_basic: bool) -> (Option<Token>, usize) {
    static NUMBER: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r"^([0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?(\w*)").expect("it is valid")
    });
    let (found, [whole, fraction, exponent, suffix]) = match NUMBER.captures(text) {
        Some(it) => {
            (it[0].len(), [1, 2, 3, 4].map(|index| it.get(index).map_or("", |it| it.as_str())))
        }
        None => return (Some(Token::Other), 1),
    };
    let whole = Some(whole.trim_start_matches('0')).filter(|it| !it.is_empty()).unwrap_or("0");
    let digits = format!("{whole}{fraction}{exponent}");
    let literal = match &*suffix.to_lowercase() {
        "" | "l" | "u" if digits == whole => Cel::atom(digits, Type::Int),
        "m" => Cel::atom(digits, Type::Decimal),
        "d" if is_basic => Cel::atom(digits, Type::Decimal),
        "" | "d" => Cel::atom(digits, Type::Decimal).into_double(),
        _ => return (Some(Token::Other), found),
    };
    (Some(Token::Literal(literal)), found)
}

/// The values of the strings in some C#.
pub(crate) fn string_literals(text: &str) -> impl Iterator<Item = String> {
    Tokens::of(text, Language::CSharp).all.into_iter().filter_map(|(token, _)| match token {
        Token::Literal(literal) => literal.constant,
        _ => None,
    })
}
