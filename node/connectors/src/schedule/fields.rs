//! The fields of a cron expression: what each takes, and the ranges that `croner` does not read.

use fermata_language::shorten;

pub(super) struct Field {
    name: &'static str,
    min: u32,
    max: u32,
    /// Of the values from `min` on.
    names: &'static [&'static str],
    takes: &'static str,
}

const MONTHS: [&str; 12] =
    ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
pub(super) const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

pub(super) const DAY: usize = 3;
pub(super) const WEEKDAY: usize = 5;

pub(super) const FIELDS: [Field; 6] = [
    Field { name: "second", min: 0, max: 59, names: &[], takes: "0 to 59, as in 0,30 or */10" },
    Field { name: "minute", min: 0, max: 59, names: &[], takes: "0 to 59, as in 0,30 or */15" },
    Field { name: "hour", min: 0, max: 23, names: &[], takes: "0 to 23, as in 8-16 or */2" },
    Field { name: "day", min: 1, max: 31, names: &[], takes: "1 to 31, as in 1,15 or L or 15W" },
    Field { name: "month", min: 1, max: 12, names: &MONTHS, takes: "1 to 12, or JAN to DEC" },
    Field {
        name: "weekday",
        min: 0,
        max: 6,
        names: &WEEKDAYS,
        takes: "SUN to SAT or 0 to 7, as in MON-FRI or MON#1 or FRI#L",
    },
];

impl Field {
    pub(super) fn refusal(&self, text: &str) -> String {
        format!("the {} cannot be {:?}; it takes {}", self.name, shorten(text, 40), self.takes)
    }

    /// `text`, which is in upper case, in forms that `croner` reads.
    pub(super) fn rewrite(&self, text: &str) -> String {
        let items = text.split(',').map(|it| self.rewrite_item(it).unwrap_or_else(|| it.into()));
        Vec::from_iter(items).join(",")
    }

    /// Gives `5/15` its end, and cuts a range that wraps around, such as `22-2`, in two.
    fn rewrite_item(&self, item: &str) -> Option<String> {
        let (item, nth) = item.split_at(item.find('#').unwrap_or(item.len()));
        let (range, step) = item.split_at(item.find('/').unwrap_or(item.len()));
        let (min, max) = (self.min, self.max);
        let Some((start, end)) = range.split_once('-') else {
            // Whether `MON/2` reaches Sunday depends on the program.
            let is_open = !step.is_empty() && !self.is_weekday();
            return is_open.then_some(format!("{}-{max}{step}{nth}", self.value(range)?));
        };
        // `croner` reads FRI-SUN as 5-7.
        if end == "SUN" {
            return None;
        }
        let (start, end) = (self.value(start)?, self.value(end)?);
        if start <= end {
            return None;
        }
        let stride: u16 = step.strip_prefix('/').map_or(Ok(1), str::parse).ok()?;
        let next = (start..).step_by(usize::from(stride).max(1)).find(|value| *value > max)?;
        let halves = [(start, max), (next - (max - min + 1), end)].into_iter();
        let halves = halves.filter(|(from, to)| from <= to);
        Some(Vec::from_iter(halves.map(|(from, to)| format!("{from}-{to}{step}{nth}"))).join(","))
    }

    fn value(&self, text: &str) -> Option<u32> {
        let named = self.names.iter().zip(self.min..).find(|it| *it.0 == text);
        // Sunday is 7 as well as 0.
        let values = self.min..=self.max + u32::from(self.is_weekday());
        named.map(|it| it.1).or_else(|| text.parse().ok()).filter(|it| values.contains(it))
    }

    fn is_weekday(&self) -> bool {
        self.names == WEEKDAYS
    }
}
