//! `format-number()`. It rounds the number's decimal digits, with a half away from zero, so 1.005
//! becomes 1.01 although the nearest float is a little below it.

use std::borrow::Cow;

use crate::document::xpath::float_text;

/// An `xsl:decimal-format`.
pub(in crate::xslt) struct DecimalFormat {
    pub(in crate::xslt) decimal_separator: char,
    pub(in crate::xslt) grouping_separator: char,
    pub(in crate::xslt) minus_sign: char,
    pub(in crate::xslt) percent: char,
    pub(in crate::xslt) per_mille: char,
    pub(in crate::xslt) zero_digit: char,
    pub(in crate::xslt) digit: char,
    pub(in crate::xslt) pattern_separator: char,
    pub(in crate::xslt) infinity: Cow<'static, str>,
    pub(in crate::xslt) nan: Cow<'static, str>,
}

impl Default for DecimalFormat {
    fn default() -> Self {
        Self::STANDARD
    }
}

/// One side of a picture such as `#,##0.00;(#)`.
#[derive(Default)]
struct Picture {
    prefix: String,
    suffix: String,
    /// The power of ten that a percent or a per-mille sign multiplies by.
    scale: usize,
    has_whole: bool,
    whole_min: usize,
    /// The digits after the last grouping separator, if there is one.
    group: Option<usize>,
    has_point: bool,
    fraction_min: usize,
    fraction_max: usize,
}

impl DecimalFormat {
    pub(super) const STANDARD: Self = Self {
        decimal_separator: '.',
        grouping_separator: ',',
        minus_sign: '-',
        percent: '%',
        per_mille: '\u{2030}',
        zero_digit: '0',
        digit: '#',
        pattern_separator: ';',
        infinity: Cow::Borrowed("Infinity"),
        nan: Cow::Borrowed("NaN"),
    };

    pub(super) fn format(&self, number: f64, picture: &str) -> String {
        if number.is_nan() {
            return self.nan.to_string();
        }
        let mut rest = picture.chars();
        let mut picture = self.picture(&mut rest);
        if number < 0.0 {
            // The second picture gives only what stands around the digits.
            let Picture { prefix, suffix, .. } = self.picture(&mut rest);
            if (prefix.is_empty() && suffix.is_empty())
                || (prefix == picture.prefix && suffix == picture.suffix)
            {
                picture.prefix.insert(0, self.minus_sign);
            } else {
                (picture.prefix, picture.suffix) = (prefix, suffix);
            }
        }
        let mut text = std::mem::take(&mut picture.prefix);
        if number.is_finite() {
            self.write_digits(number.abs(), &picture, &mut text);
        } else {
            text.push_str(&self.infinity);
        }
        text + &picture.suffix
    }

    /// Reads up to the pattern separator.
    fn picture(&self, characters: &mut std::str::Chars<'_>) -> Picture {
        let (mut picture, mut is_quoted, mut has_digits) = (Picture::default(), false, false);
        while let Some(it) = characters.next() {
            let is_digit = it == self.digit || it == self.zero_digit;
            let is_separator = it == self.decimal_separator || it == self.grouping_separator;
            if !is_quoted && picture.suffix.is_empty() && (is_digit || is_separator) {
                has_digits = true;
                self.count(it, &mut picture);
                continue;
            }
            match it {
                '\'' if characters.as_str().starts_with('\'') => _ = characters.next(),
                '\'' => {
                    is_quoted = !is_quoted;
                    continue;
                }
                _ if is_quoted => {}
                _ if it == self.pattern_separator => break,
                _ if it == self.percent => picture.scale = 2,
                _ if it == self.per_mille => picture.scale = 3,
                _ => {}
            }
            if has_digits { &mut picture.suffix } else { &mut picture.prefix }.push(it);
        }
        picture
    }

    /// Takes in a digit or a separator of a picture.
    fn count(&self, character: char, picture: &mut Picture) {
        let required = usize::from(character == self.zero_digit);
        if character == self.decimal_separator {
            picture.has_point = true;
        } else if character == self.grouping_separator {
            picture.group = if picture.has_point { picture.group } else { Some(0) };
        } else if picture.has_point {
            // `.#` is taken for `.0`, so that there is always a digit.
            let is_first_digit = !picture.has_whole && picture.fraction_max == 0;
            picture.fraction_min += required.max(is_first_digit.into());
            picture.fraction_max += 1;
        } else {
            picture.has_whole = true;
            picture.whole_min += required;
            picture.group = picture.group.map(|size| size + 1);
        }
    }

    fn write_digits(&self, number: f64, picture: &Picture, text: &mut String) {
        let digits = rounded(number, picture.scale + picture.fraction_max);
        let (whole, fraction) = digits.split_at(digits.len() - picture.fraction_max);
        let whole = &whole[whole.iter().take_while(|it| **it == 0).count()..];
        let needed = fraction.iter().rposition(|it| *it != 0).map_or(0, |last| last + 1);
        let fraction = &fraction[..needed.max(picture.fraction_min)];
        // Only a picture such as `#.00` lets a number start with its point.
        let width = whole.len().max(picture.whole_min).max(usize::from(picture.fraction_min == 0));

        let digit = |it: &u8| char::from_u32(u32::from(self.zero_digit) + u32::from(*it));
        for (index, it) in std::iter::repeat_n(&0, width - whole.len()).chain(whole).enumerate() {
            if index > 0 && picture.group.is_some_and(|size| (width - index).is_multiple_of(size)) {
                text.push(self.grouping_separator);
            }
            text.extend(digit(it));
        }
        if !fraction.is_empty() || (picture.has_point && picture.fraction_max == 0) {
            text.push(self.decimal_separator);
        }
        text.extend(fraction.iter().filter_map(digit));
    }
}

/// The digits of `number`, with exactly `places` of them after the point.
fn rounded(number: f64, places: usize) -> Vec<u8> {
    let text = float_text(number);
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let written = whole.bytes().chain(fraction.bytes()).map(|digit| digit - b'0');
    // A leading zero takes any carry.
    let padded = [0].into_iter().chain(written).chain(std::iter::repeat(0));
    let mut digits = Vec::from_iter(padded.take(whole.len() + places + 2));
    if digits.pop().is_some_and(|next| next >= 5) {
        let last = digits.iter().rposition(|it| *it != 9).expect("the first is 0");
        digits[last] += 1;
        digits[last + 1..].fill(0);
    }
    digits
}
