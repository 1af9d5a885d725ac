//! The strips of the page's timeline: when each thread ran, waited or was parked.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::costs::{Profile, Stack};
use crate::events::heap::LiveHeap;
use crate::events::off_cpu::WaitKind;
use crate::measure::Measure;
use crate::render::text::{counted, printable};
use crate::render::{figures, threads};

/// The last one stands for all the less busy threads.
const MOST_STRIPS: usize = 64;
/// Running, ready without a core, waiting, and parked.
const BANDS: usize = 4;
const MOST_COLUMNS: f64 = 256.0;
/// With fewer, a busy thread would flicker between its samples.
const LEAST_SAMPLES_IN_COLUMN: f64 = 4.0;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Timeline {
    slice_seconds: f64,
    first: u32,
    /// The slice after the last.
    end: u32,
    slices_in_column: u32,
    /// The busiest first.
    strips: Vec<Strip>,
    heap: Option<HeapStrip>,
    #[serde(skip)]
    strip_of_thread: FxHashMap<usize, usize>,
}

#[derive(Serialize)]
struct Strip {
    label: String,
    /// For each column, the percent of it that was spent in each band.
    columns: Vec<[u8; BANDS]>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HeapStrip {
    /// For each column, the most that was live in it, in percent of the highest.
    heights: Vec<u8>,
    highest_column: usize,
    /// What the mark at that column says.
    label: String,
}

impl HeapStrip {
    /// Its columns share `seconds` evenly. `None` if the heap was empty then.
    fn of(heap: &LiveHeap, seconds: Range<f64>, peak: Option<f64>) -> Option<Self> {
        let mut bytes = vec![0; MOST_COLUMNS as usize];
        let place = |at: f64| (at - seconds.start) / (seconds.end - seconds.start) * MOST_COLUMNS;
        for (step, live) in heap.steps() {
            let end = (place(step.end).ceil() as usize).min(bytes.len());
            let columns = bytes.get_mut(place(step.start) as usize..end).unwrap_or_default();
            columns.iter_mut().for_each(|column| *column = live.max(*column));
        }
        let highest = bytes.iter().copied().max().filter(|&highest| highest > 0)?;
        let height = |&live: &u64| (100.0 * live as f64 / highest as f64).ceil() as u8;
        let word = if peak == Some(highest as f64) { "peak" } else { "at most" };
        Some(Self {
            heights: bytes.iter().map(height).collect(),
            highest_column: bytes.iter().position(|&live| live == highest)?,
            label: format!("{word} {}", figures::bytes(highest as f64)),
        })
    }
}

/// Whether all of a measure's amount is known by slice.
pub(super) fn has_moments(profile: &Profile) -> bool {
    let has_slices = |stack: &Stack| stack.amount == 0.0 || stack.slices().next().is_some();
    profile.slice_seconds.is_some() && profile.stacks.iter().all(has_slices)
}

impl Timeline {
    /// `None` for a run without moments.
    pub fn of(measures: &[&Profile]) -> Option<Self> {
        let timed = Vec::from_iter(measures.iter().copied().filter(|it| has_moments(it)));
        let any = *timed.first()?;
        let slice_seconds = any.slice_seconds?;
        let stacks =
            || timed.iter().flat_map(|it| it.stacks.iter().map(|stack| (it.measure, stack)));
        let last = stacks().filter_map(|(_, stack)| Some(stack.slices().last()?.0)).max()?;
        let slice_at = |seconds: f64| (seconds / slice_seconds).round() as u32;
        let first =
            any.time_range.as_ref().map_or(0, |time_range| slice_at(time_range.start)).min(last);
        let end = last.checked_add(1)?;

        let sample_seconds =
            1.0 / f64::from(any.sampling.slow_rate.unwrap_or(any.sampling.rate).max(1));
        let least_slices = LEAST_SAMPLES_IN_COLUMN * sample_seconds / slice_seconds;
        let slices_in_column =
            least_slices.max(f64::from(end - first) / MOST_COLUMNS).ceil() as u32;

        let ranked = busiest_first(stacks());
        let strip_of_thread: FxHashMap<usize, usize> =
            ranked.iter().zip(0..).map(|(&thread, at)| (thread, at.min(MOST_STRIPS - 1))).collect();
        let columns = Vec::from_iter((first..end).step_by(slices_in_column as usize));
        let mut seconds = vec![vec![[0.0; BANDS]; columns.len()]; ranked.len().min(MOST_STRIPS)];
        for (measure, stack) in stacks() {
            let Some(band) = band(measure, stack) else { continue };
            let strip = &mut seconds[strip_of_thread[&stack.thread]];
            for (slice, amount) in stack.slices().filter(|(slice, _)| (first..end).contains(slice))
            {
                strip[((slice - first) / slices_in_column) as usize][band] += amount;
            }
        }

        let strips = seconds.into_iter().enumerate().map(|(at, seconds)| {
            let label = match ranked.len() - at {
                rest @ 2.. if at == MOST_STRIPS - 1 => counted(rest as u64, "more thread"),
                _ => printable(&threads::label(&any.threads[ranked[at]])).into_owned(),
            };
            let slices = columns.iter().map(|&at| at..end.min(at.saturating_add(slices_in_column)));
            let length = |slices: Range<u32>| slices.len() as f64 * slice_seconds;
            let columns = seconds.into_iter().zip(slices.map(length)).map(percents).collect();
            Strip { label, columns }
        });
        let strips = strips.collect();
        let seconds = f64::from(first) * slice_seconds..f64::from(end) * slice_seconds;
        let peak = measures.iter().find(|it| it.measure == Measure::Peak).map(|it| it.amount);
        let heap = any.live_heap.as_ref().and_then(|heap| HeapStrip::of(heap, seconds, peak));
        Some(Self { slice_seconds, first, end, slices_in_column, strips, heap, strip_of_thread })
    }

    pub fn strip_of(&self, thread: usize) -> Option<usize> {
        self.strip_of_thread.get(&thread).copied()
    }
}

/// Which of the [`BANDS`] a stack adds to.
fn band(measure: Measure, stack: &Stack) -> Option<usize> {
    match (measure, stack.wait) {
        (Measure::Cpu, _) => Some(0),
        (Measure::Ready, _) => Some(1),
        (Measure::Wait, Some(WaitKind::Parked)) => Some(3),
        (Measure::Wait, _) => Some(2),
        _ => None,
    }
}

/// Every thread that has a stack, by the time in which it ran or waited for something.
fn busiest_first<'a>(stacks: impl Iterator<Item = (Measure, &'a Stack)>) -> Vec<usize> {
    let mut busy: BTreeMap<usize, f64> = BTreeMap::new();
    for (measure, stack) in stacks {
        let is_busy = matches!(band(measure, stack), Some(0 | 2));
        *busy.entry(stack.thread).or_default() += if is_busy { stack.amount } else { 0.0 };
    }
    let mut threads = Vec::from_iter(busy.keys().copied());
    threads.sort_by(|one, other| busy[other].total_cmp(&busy[one]));
    threads
}

/// Each of `seconds` as a part of `length`, as far as those before it leave room.
fn percents((seconds, length): ([f64; BANDS], f64)) -> [u8; BANDS] {
    let mut room = 100;
    seconds.map(|seconds| {
        let percent = ((100.0 * seconds / length).round() as u8).min(room);
        room -= percent;
        percent
    })
}
