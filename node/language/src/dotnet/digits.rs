//! The decimal digits of a number, from which every format writes it.

/// A number as 0.`digits` times ten to the power of `point`. The digits have no zero at either end.
#[derive(Clone)]
pub(super) struct Digits {
    pub(super) is_negative: bool,
    pub(super) digits: Vec<u8>,
    pub(super) point: i64,
}

impl Digits {
    pub(super) fn of(number: &str) -> Self {
        let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let unsigned = mantissa.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = format!("{whole}{fraction}");
        let significant = all.trim_start_matches('0');
        let point = significant.len() as i64 - fraction.len() as i64;
        let digits: Vec<u8> = significant.trim_end_matches('0').into();
        let point = if digits.is_empty() { 0 } else { point + exponent.parse().unwrap_or(0) };
        Self { is_negative: mantissa.starts_with('-') && !digits.is_empty(), digits, point }
    }

    pub(super) fn is_zero(&self) -> bool {
        self.digits.is_empty()
    }

    /// With that many places. A half goes away from zero.
    pub(super) fn rounded(&self, places: i64) -> Self {
        let (mut digits, mut point) = (self.digits.clone(), self.point);
        let kept = usize::try_from(point + places).ok();
        let rounds_up = kept.and_then(|it| digits.get(it)).is_some_and(|it| *it >= b'5');
        digits.truncate(kept.unwrap_or(0));
        while digits.pop_if(|it| *it == if rounds_up { b'9' } else { b'0' }).is_some() {}
        match digits.last_mut() {
            Some(last) if rounds_up => *last += 1,
            None if rounds_up => (digits, point) = (vec![b'1'], point + 1),
            None => point = 0,
            Some(_) => {}
        }
        Self { is_negative: self.is_negative && !digits.is_empty(), digits, point }
    }

    fn span(&self, range: std::ops::Range<i64>) -> String {
        let digit = |index| usize::try_from(index).ok().and_then(|it| self.digits.get(it));
        range.map(|index| digit(index).map_or('0', |it| char::from(*it))).collect()
    }

    /// The digits before the point, with zeros in front up to `width`.
    pub(super) fn whole(&self, width: usize) -> String {
        let length = if self.is_zero() { 0 } else { self.point };
        self.span(self.point - length.max(width as i64)..self.point)
    }

    pub(super) fn fraction(&self, places: usize) -> String {
        self.span(self.point..self.point + places as i64)
    }
}
