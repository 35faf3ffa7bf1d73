//! How the .NET Framework reads and writes numbers and dates, on a server that is set to the
//! culture en-US and to UTC. Code that comes from BizTalk needs these to give the same results.

pub(crate) mod dates;
mod digits;
mod layout;
pub(crate) mod numbers;
mod picture;

/// `ToUpper` and `ToLower` give one character for each, so `ß` stays as it is.
pub(crate) fn recased<I>(text: &str, change: fn(char) -> I) -> String
where
    I: ExactSizeIterator<Item = char>,
{
    let one = |it| Some(change(it)).filter(|it| it.len() == 1).and_then(|mut it| it.next());
    text.chars().map(|it| one(it).unwrap_or(it)).collect()
}
