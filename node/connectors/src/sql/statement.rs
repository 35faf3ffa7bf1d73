//! A user's SQL, cut at its `:name` parameters.
//!
//! Invariant: values reach the database bound, beside the text and never in it.

use fermata_language::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Postgres,
    MySql,
    SqlServer,
}

/// A statement with none of these words cannot change rows, but through a function.
const WRITING_WORDS: &[&str] = &[
    "INSERT", "UPDATE", "DELETE", "MERGE", "INTO", "CALL", "EXEC", "EXECUTE", "TRUNCATE", "CREATE",
    "ALTER", "DROP",
];
/// Beside FOR UPDATE.
const LOCKING_WORDS: &[&str] = &["SHARE", "UPDLOCK", "XLOCK", "HOLDLOCK", "TABLOCKX"];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Statement {
    /// The text before each parameter, and then the rest.
    parts: Vec<String>,
    /// For each parameter in the text, its index in `names`.
    pub(super) slots: Vec<usize>,
    /// Each once, in the order of their first use. Values are given in this order.
    pub(super) names: Vec<Name>,
    /// The parameters that a procedure sets, with their SQL types.
    pub(super) outputs: Vec<(Name, Name)>,
    /// In upper case, and without what is quoted. There is at least one.
    words: Vec<String>,
    /// It has a LIMIT, TOP or FETCH outside all parentheses.
    pub(super) has_limit: bool,
    /// For a SELECT: the server may leave out the rows past this many.
    pub(super) rows_max: Option<usize>,
}

impl Statement {
    pub(super) fn parse(sql: &str, dialect: Dialect) -> Result<Self, String> {
        let (mut parts, mut slots, mut names, mut words) =
            (Vec::new(), Vec::new(), Vec::<Name>::new(), Vec::new());
        let (mut at, mut part_start, mut end) = (0, 0, None);
        let (mut depth, mut has_limit) = (0, false);
        while let Some(first) = sql[at..].chars().next() {
            let (before, rest) = sql.split_at(at);
            let word = &rest[..word_length(rest)];
            at += if let Some(length) = quoted_length(before, rest, dialect)? {
                length
            } else if first == ':'
                && end.is_none()
                && !before.ends_with(|it: char| it == ':' || it == ']' || is_of_word(it))
                && rest[1..].starts_with(|it: char| it.is_alphabetic() || it == '_')
            {
                let name = &rest[1..=word_length(&rest[1..])];
                if !names.iter().any(|it| &**it == name) {
                    names.push(name.into());
                }
                slots.extend(names.iter().position(|it| &**it == name));
                parts.push(sql[part_start..at].to_owned());
                part_start = at + 1 + name.len();
                1 + name.len()
            } else if word.is_empty() {
                end = end.or((first == ';' && dialect == Dialect::Postgres).then_some(at));
                depth += i32::from(first == '(') - i32::from(first == ')');
                first.len_utf8()
            } else if end.is_some() {
                return Err(
                    "PostgreSQL takes one statement; join them with WITH, or call a procedure"
                        .into(),
                );
            } else {
                let is_limit =
                    ["LIMIT", "TOP", "FETCH"].iter().any(|it| word.eq_ignore_ascii_case(it));
                has_limit |= is_limit && depth == 0;
                words.push(word.to_ascii_uppercase());
                word.len()
            };
        }
        parts.push(sql[part_start..end.unwrap_or(sql.len())].to_owned());
        words.first().ok_or("there is no statement")?;
        if words.iter().any(|it| it == "COMMIT") {
            return Err("the port begins and commits the transaction itself; leave that out".into());
        }
        Ok(Self { parts, slots, names, outputs: Vec::new(), words, has_limit, rows_max: None })
    }

    /// One that the transport has written itself.
    pub(super) fn own(sql: &str, dialect: Dialect) -> Self {
        Self::parse(sql, dialect).expect("it is valid")
    }

    /// With what the database takes for each parameter, given its place in the text and in `names`.
    pub(super) fn text(&self, placeholder: impl Fn(usize, usize) -> String) -> String {
        let mut text = self.parts[0].clone();
        for (place, (name, part)) in self.slots.iter().zip(&self.parts[1..]).enumerate() {
            text += &placeholder(place, *name);
            text += part;
        }
        text
    }

    /// It neither changes nor locks rows, as far as its words show.
    pub(super) fn only_reads(&self) -> bool {
        self.is_select() && !self.has_any(WRITING_WORDS) && !self.has_any(LOCKING_WORDS)
    }

    /// It locks rows, and changes none.
    pub(super) fn only_locks(&self) -> bool {
        let writes = |pair: &[String]| {
            WRITING_WORDS.contains(&&*pair[1]) && !["FOR", "KEY"].contains(&&*pair[0])
        };
        self.is_select() && !self.only_reads() && !self.words.windows(2).any(writes)
    }

    /// It changes rows itself, so the count of them can be trusted, and it cannot commit.
    pub(super) fn is_plain_write(&self) -> bool {
        matches!(&*self.words[0], "INSERT" | "UPDATE" | "DELETE" | "MERGE" | "REPLACE" | "WITH")
            && self.has_any(WRITING_WORDS)
    }

    pub(super) fn is_call(&self) -> bool {
        self.words[0] == "CALL"
    }

    /// Its rows are pieces of XML or JSON.
    pub(super) fn writes_documents(&self) -> bool {
        self.words.windows(2).any(|it| it == ["FOR", "XML"] || it == ["FOR", "JSON"])
    }

    fn is_select(&self) -> bool {
        matches!(&*self.words[0], "SELECT" | "WITH" | "VALUES" | "TABLE" | "SHOW")
    }

    fn has_any(&self, words: &[&str]) -> bool {
        self.words.iter().any(|it| words.contains(&&**it))
    }
}

fn is_of_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn word_length(text: &str) -> usize {
    text.find(|it| !is_of_word(it)).unwrap_or(text.len())
}

/// The length of the string, quoted name or comment that `rest` starts with, if it does.
fn quoted_length(before: &str, rest: &str, dialect: Dialect) -> Result<Option<usize>, String> {
    let unclosed = |what: &str| {
        format!(
            "the {what} that starts in line {} is never closed",
            before.matches('\n').count() + 1
        )
    };
    let is_mysql = dialect == Dialect::MySql;
    let line = || Ok(Some(rest.find('\n').unwrap_or(rest.len())));
    let (end, has_escapes) = match rest.as_bytes() {
        [b'-', b'-', next, ..] if is_mysql && !next.is_ascii_whitespace() => return Ok(None),
        [b'-', b'-', ..] => return line(),
        [b'#', ..] if is_mysql => return line(),
        [b'/', b'*', ..] => {
            return comment_length(rest, !is_mysql).map(Some).ok_or_else(|| unclosed("comment"));
        }
        [b'$', ..] if dialect == Dialect::Postgres && !before.ends_with(is_of_word) => {
            let Some(tag) = rest.get(..word_length(&rest[1..]) + 2).filter(|it| it.ends_with('$'))
            else {
                return Ok(None);
            };
            let length = rest[tag.len()..].find(tag).ok_or_else(|| unclosed("string"))?;
            return Ok(Some(length + 2 * tag.len()));
        }
        [b'\'', ..] => {
            let is_escaped =
                before.strip_suffix(['e', 'E']).is_some_and(|it| !it.ends_with(is_of_word));
            (b'\'', is_mysql || (dialect == Dialect::Postgres && is_escaped))
        }
        [b'"', ..] => (b'"', is_mysql),
        [b'`', ..] if is_mysql => (b'`', false),
        [b'[', ..] if dialect == Dialect::SqlServer => (b']', false),
        _ => return Ok(None),
    };
    let (bytes, mut at) = (rest.as_bytes(), 1);
    loop {
        match bytes.get(at..).unwrap_or_default() {
            [] => return Err(unclosed("quote")),
            [b'\\', ..] if has_escapes => at += 2,
            [one, two, ..] if (*one, *two) == (end, end) => at += 2,
            [byte, ..] if *byte == end => return Ok(Some(at + 1)),
            _ => at += 1,
        }
    }
}

fn comment_length(rest: &str, nests: bool) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        match rest.as_bytes().get(at..at + 2)? {
            b"*/" => (depth, at) = (depth - 1, at + 2),
            b"/*" if nests => (depth, at) = (depth + 1, at + 2),
            _ => at += 1,
        }
    }
    Some(at)
}
