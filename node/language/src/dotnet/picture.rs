//! Custom formats of numbers, such as `#,##0.00;(#,##0.00)`.

use super::digits::Digits;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Zero,
    Digit,
    Point,
    Comma,
    Percent,
    Literal(char),
}

impl Mark {
    fn is_place(&self) -> bool {
        matches!(self, Self::Zero | Self::Digit)
    }
}

pub(super) fn format(number: &Digits, picture: &str) -> Result<String, String> {
    let sections = sections(picture)?;
    let section = |index: usize| sections.get(index).filter(|it| !it.is_empty());
    let negative = section(1).filter(|_| number.is_negative);
    let (text, rounded) = write(number, negative.unwrap_or(&sections[0]));
    Ok(match negative {
        _ if rounded.is_zero() => write(&rounded, section(2).unwrap_or(&sections[0])).0,
        None if rounded.is_negative => format!("-{text}"),
        _ => text,
    })
}

/// For numbers above zero, below it, and for zero.
fn sections(picture: &str) -> Result<Vec<Vec<Mark>>, String> {
    let (mut done, mut marks, mut rest) = (Vec::new(), Vec::new(), picture.chars());
    while let Some(character) = rest.next() {
        match character {
            ';' => done.push(std::mem::take(&mut marks)),
            '0' => marks.push(Mark::Zero),
            '#' => marks.push(Mark::Digit),
            '.' => marks.push(Mark::Point),
            ',' => marks.push(Mark::Comma),
            '%' => marks.push(Mark::Percent),
            '\\' => marks.extend(rest.next().map(Mark::Literal)),
            '\'' | '"' => {
                marks.extend(rest.by_ref().take_while(|it| *it != character).map(Mark::Literal))
            }
            'E' | 'e' if rest.as_str().trim_start_matches(['+', '-']).starts_with('0') => {
                return Err("a custom format cannot have an exponent; use one such as E2".into());
            }
            other => marks.push(Mark::Literal(other)),
        }
    }
    done.push(marks);
    Ok(done)
}

/// The text without a sign, and the number as it has been rounded.
fn write(number: &Digits, marks: &[Mark]) -> (String, Digits) {
    let point = marks.iter().position(|it| *it == Mark::Point).unwrap_or(marks.len());
    let (before, after) = marks.split_at(point);
    let places = |marks: &[Mark]| Vec::from_iter(marks.iter().copied().filter(Mark::is_place));
    let (whole_places, fraction_places) = (places(before), places(after));
    let count = |marks: &[Mark], mark| marks.iter().filter(|it| **it == mark).count() as i64;

    // A comma between places groups the digits, and one after the last divides by a thousand.
    let first = before.iter().position(Mark::is_place).unwrap_or(point);
    let last = before.iter().rposition(Mark::is_place).unwrap_or(point);
    let is_grouped = before[first..last].contains(&Mark::Comma);
    let mut scaled = number.clone();
    scaled.point += 2 * count(marks, Mark::Percent) - 3 * count(&before[last..], Mark::Comma);
    let rounded = scaled.rounded(fraction_places.len() as i64);

    let width = whole_places.iter().skip_while(|it| **it == Mark::Digit).count();
    let whole = rounded.whole(width);
    let mut fraction = rounded.fraction(fraction_places.len());
    let fixed = fraction_places.iter().rposition(|it| *it == Mark::Zero).map_or(0, |it| it + 1);
    fraction.truncate(fraction.trim_end_matches('0').len().max(fixed));

    let (mut text, mut places_left) = (String::new(), whole_places.len());
    let (mut whole, mut fraction) = (whole.chars(), fraction.chars());
    for (index, mark) in marks.iter().enumerate() {
        match mark {
            Mark::Zero | Mark::Digit | Mark::Point if index <= point => {
                places_left = places_left.saturating_sub(1);
                while whole.as_str().len() > places_left {
                    text.extend(whole.next());
                    let left = whole.as_str().len();
                    if is_grouped && left > 0 && left.is_multiple_of(3) {
                        text.push(',');
                    }
                }
                if index == point && !fraction.as_str().is_empty() {
                    text.push('.');
                }
            }
            Mark::Zero | Mark::Digit => text.extend(fraction.next()),
            Mark::Percent => text.push('%'),
            Mark::Literal(character) => text.push(*character),
            Mark::Point | Mark::Comma => {}
        }
    }
    (text, rounded)
}
