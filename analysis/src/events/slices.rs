//! When something was spent: a weight for each slice of the run.

use std::ops::Range;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// No run has more slices than this.
pub(crate) const MOST_SLICES: u32 = 1024;

/// A number is written in base 32, lowest digit first, with its last digit from the first half.
const DIGITS: &[u8; 64] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+/";

/// Neighbouring slices of one weight, so that a thread which idles for an hour takes one.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Span {
    first: u16,
    length: u16,
    weight: f32,
}

/// Spans may overlap and be out of order until [`Self::tidied`]. Only that form is stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Slices(Vec<Span>);

impl Span {
    fn end(self) -> u16 {
        self.first + self.length
    }
}

impl Slices {
    /// What it costs to keep.
    pub fn spans(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each slice with its weight.
    pub fn iter(&self) -> impl Iterator<Item = (u32, f32)> + Clone {
        let slices = |&it: &Span| (it.first..it.end()).map(move |slice| (slice.into(), it.weight));
        self.0.iter().flat_map(slices)
    }

    pub fn weight(&self) -> f64 {
        self.0.iter().map(|span| f64::from(span.weight) * f64::from(span.length)).sum()
    }

    pub fn add(&mut self, slice: u32, weight: f32) {
        let first = slice.min(MOST_SLICES - 1) as u16;
        match self.0.last_mut() {
            Some(last) if (last.first, last.length) == (first, 1) => last.weight += weight,
            _ => self.push(Span { first, length: 1, weight }),
        }
    }

    /// Adds `weight` to each of `slices`, in one step however many they are.
    pub fn add_to_each(&mut self, slices: Range<u32>, weight: f32) {
        let [first, end] = [slices.start, slices.end].map(|it| it.min(MOST_SLICES) as u16);
        if first < end {
            self.push(Span { first, length: end - first, weight });
        }
    }

    pub fn append(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    /// In order and with each slice once.
    pub fn tidied(&self) -> Self {
        let is_tidy = self.0.is_sorted_by(|one, next| one.end() <= next.first);
        if is_tidy {
            return self.reweighed(|weight| weight);
        }
        // By their ends alone, since thousands of tasks may each have a span as long as the run.
        let ends = |&it: &Span| {
            [(it.first, 1, f64::from(it.weight)), (it.end(), -1, -f64::from(it.weight))]
        };
        let mut ends = Vec::from_iter(self.0.iter().flat_map(ends));
        ends.sort_unstable_by_key(|end| end.0);
        let (mut tidy, mut open, mut weight) = (Self::default(), 0, 0.0);
        for pair in ends.windows(2) {
            open += pair[0].1;
            weight = if open == 0 { 0.0 } else { weight + pair[0].2 };
            if open > 0 {
                tidy.add_to_each(
                    pair[0].0.into()..pair[1].0.into(),
                    (weight as f32).max(f32::MIN_POSITIVE),
                );
            }
        }
        tidy.close_last();
        tidy
    }

    /// Tidied, with each slice under the number that `renumber` gives it, if any.
    pub fn renumbered(&self, renumber: impl Fn(u32) -> Option<u32>) -> Self {
        let mut slices = Vec::from_iter(self.iter().filter_map(|it| Some((renumber(it.0)?, it.1))));
        slices.sort_by_key(|&(slice, _)| slice);
        slices.into_iter().collect()
    }

    /// Tidied, and with the whole weights that are stored.
    pub fn rounded(&self) -> Self {
        self.tidied().reweighed(|weight| weight.round().max(1.0))
    }

    fn reweighed(&self, weigh: impl Fn(f32) -> f32) -> Self {
        let mut slices = Self(Vec::with_capacity(self.spans()));
        self.0.iter().for_each(|&span| slices.push(Span { weight: weigh(span.weight), ..span }));
        slices.close_last();
        slices
    }

    fn push(&mut self, span: Span) {
        self.close_last();
        self.0.push(span);
    }

    /// Joins the last span to the one before it if their weights differ by rounding at most.
    fn close_last(&mut self) {
        if let [.., before, last] = &mut self.0[..]
            && before.end() == last.first
            && (before.weight - last.weight).abs() <= before.weight / 512.0
        {
            before.length += last.length;
            self.0.pop();
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let mut digits = text.bytes().map(|digit| DIGITS.iter().position(|&it| it == digit));
        let (mut spans, mut end) = (Vec::new(), 0);
        while digits.len() > 0 {
            let head = read_number(&mut digits)?;
            let length = if head % 2 == 1 { read_number(&mut digits)? } else { 1 };
            let (first, weight) = (end + head / 2, read_number(&mut digits)? as f32);
            end = first.checked_add(length).filter(|&end| end <= MOST_SLICES.into())?;
            spans.push(Span { first: first as u16, length: length as u16, weight });
        }
        spans.iter().all(|span| span.length > 0 && span.weight > 0.0).then_some(Self(spans))
    }
}

impl FromIterator<(u32, f32)> for Slices {
    fn from_iter<I: IntoIterator<Item = (u32, f32)>>(weights: I) -> Self {
        let mut slices = Self::default();
        weights.into_iter().for_each(|(slice, weight)| slices.add(slice, weight));
        slices.close_last();
        slices.0.shrink_to_fit();
        slices
    }
}

/// A span is its distance from the one before, doubled; plus one if its length follows; and its
/// weight. That is two or three characters, where a list of numbers would take twenty.
impl Serialize for Slices {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut text, mut end) = (String::new(), 0);
        for span in self.rounded().0 {
            let length = Some(u64::from(span.length)).filter(|&length| length > 1);
            let head = u64::from(span.first - end) * 2 + u64::from(length.is_some());
            for number in [Some(head), length, Some(span.weight as u64)].into_iter().flatten() {
                write_number(number, &mut text);
            }
            end = span.end();
        }
        serializer.serialize_str(&text)
    }
}

impl<'de> Deserialize<'de> for Slices {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?)
            .ok_or_else(|| D::Error::custom("a stack has impossible moments"))
    }
}

fn write_number(mut number: u64, text: &mut String) {
    while number >= 32 {
        text.push(DIGITS[32 + (number % 32) as usize].into());
        number /= 32;
    }
    text.push(DIGITS[number as usize].into());
}

fn read_number(digits: &mut impl Iterator<Item = Option<usize>>) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(5) {
        let digit = digits.next()?? as u64;
        number |= (digit % 32) << shift;
        if digit < 32 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_come_back_from_their_text() {
        let steady = (40..900).map(|slice| (slice, 8.0));
        let slices = Slices::from_iter([(3, 1e12)].into_iter().chain(steady).chain([(1023, 1.0)]));
        assert_eq!(slices.spans(), 3);
        let text = serde_json::to_string(&slices).unwrap();
        assert_eq!(serde_json::from_str::<Slices>(&text).unwrap(), slices);
    }

    #[test]
    fn spans_that_overlap_add_up_in_each_slice() {
        let mut slices = Slices::default();
        for (range, weight) in [(4..9, 1.0), (0..2, 8.0), (6..7, 2.0), (4..9, 4.0)] {
            slices.add_to_each(range, weight);
        }
        let each = [(0, 8.0), (1, 8.0), (4, 5.0), (5, 5.0), (6, 7.0), (7, 5.0), (8, 5.0)];
        assert_eq!(Vec::from_iter(slices.tidied().iter()), each);
    }

    #[test]
    fn damaged_text_is_refused() {
        for text in ["0", "00", "101", "0!", "0/", "////11", "1////////////f1", "//////////////1"] {
            assert_eq!(Slices::parse(text), None, "{text}");
        }
    }
}
