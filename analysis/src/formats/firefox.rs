//! The Firefox Profiler's processed format: a track for each thread, with its stacks over time.

use std::collections::BTreeMap;

use fxprof_processed_profile::{
    CategoryColor, CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo, Profile as Document,
    ReferenceTimestamp, SamplingInterval, StackHandle, ThreadHandle, Timestamp, WeightType,
};

use crate::costs::Profile;
use crate::events::Thread;
use crate::events::off_cpu::WaitKind;
use crate::measure::Unit;
use crate::render::stacks::{self, WholeStack};
use crate::render::text::printable;
use crate::render::ticks::Ticks;
use crate::render::{Report, labels, summary, threads};

/// A weight is 32 bits wide, so a larger amount takes several samples, up to this many.
const MOST_SAMPLES_FOR_A_PIECE: usize = 1 << 12;

/// The tracks that are shown when the profile is opened.
const MOST_VISIBLE_TRACKS: usize = 64;

/// What one stack spent in one slice of the run.
struct Piece {
    slice: u32,
    stack: Option<StackHandle>,
    amount: f64,
    weight: u64,
    is_on_a_core: bool,
}

struct Writer<'a> {
    profile: &'a Profile,
    document: Document,
    names: Vec<String>,
    running: CategoryHandle,
    waiting: CategoryHandle,
    parked: CategoryHandle,
    weights: Ticks,
}

/// JSON for <https://profiler.firefox.com>. Within one slice of the run the order of the stacks
/// means nothing, and a profile without a timeline is one slice.
pub fn render(report: &Report) -> String {
    let mut writer = Writer::new(report.profile);
    let mut processes = BTreeMap::new();
    let mut tracks: BTreeMap<Option<usize>, (ThreadHandle, Vec<Piece>)> = BTreeMap::new();
    let (start, unknown) = (timestamp(writer.seconds().0), Thread::default());
    stacks::for_each(report, |stack| {
        let (track, pieces) = tracks.entry(stack.thread).or_insert_with(|| {
            let thread = stack.thread.map_or(&unknown, |index| &report.profile.threads[index]);
            let (document, program) = (&mut writer.document, summary::program(report.profile));
            let process = *processes
                .entry(thread.pid)
                .or_insert_with(|| document.add_process(&program, thread.pid, start));
            let track = document.add_thread(process, thread.tid, start, thread.tid == thread.pid);
            let name = Some(thread.name.clone()).filter(|name| !name.is_empty());
            document.set_thread_name(track, &printable(&name.unwrap_or(threads::label(thread))));
            (track, Vec::new())
        });
        writer.cut(*track, stack, pieces);
    });
    let mut amounts = Vec::new();
    for (track, pieces) in tracks.into_values() {
        amounts.push((track, pieces.iter().map(|piece| piece.amount).sum::<f64>()));
        writer.lay_out(track, pieces);
    }
    // Left to itself, the viewer hides the threads that have little CPU time.
    amounts.sort_by(|one, other| other.1.total_cmp(&one.1));
    for &(track, _) in amounts.iter().take(MOST_VISIBLE_TRACKS) {
        writer.document.add_initial_visible_thread(track);
    }
    serde_json::to_string(&writer.document).expect("its keys are strings") + "\n"
}

impl<'a> Writer<'a> {
    fn new(profile: &'a Profile) -> Self {
        let rate = profile.sampling.rate.max(1);
        let mut document = Document::new(
            &format!("{}: {}", summary::title(profile), profile.measure.title()),
            ReferenceTimestamp::from_millis_since_unix_epoch(0.0),
            SamplingInterval::from_nanos((1_000_000_000 / u64::from(rate)).max(1)),
        );
        document.set_symbolicated(true);
        Self {
            profile,
            names: labels::distinct(profile),
            running: document.add_category("Program", CategoryColor::Yellow),
            waiting: document.add_category("Waiting", CategoryColor::Blue),
            parked: document.add_category("Parked", CategoryColor::Transparent),
            document,
            weights: Ticks::intervals(profile),
        }
    }

    /// Where the timeline starts and ends.
    fn seconds(&self) -> (f64, f64) {
        let whole = (0.0, self.profile.wall_seconds.unwrap_or(self.profile.amount).min(1e9));
        self.profile
            .time_range
            .as_ref()
            .map_or(whole, |time_range| (time_range.start, time_range.end))
    }

    fn cut(&mut self, track: ThreadHandle, stack: WholeStack, pieces: &mut Vec<Piece>) {
        let mut frame = |name: &str, category: CategoryHandle| FrameInfo {
            frame: Frame::Label(self.document.intern_string(name)),
            category_pair: category.into(),
            flags: FrameFlags::empty(),
        };
        let functions = stack.frames.iter().rev().map(|it| &self.names[it.function]);
        let mut frames = Vec::from_iter(functions.map(|name| frame(name, self.running)));
        frames.extend(stack.wait.map(|kind| {
            let is_apart = WaitKind::set_apart(self.profile.measure).contains(&kind);
            let category = if is_apart { self.parked } else { self.waiting };
            frame(&format!("[{kind}]"), category)
        }));
        let handle = self.document.intern_stack_frames(track, frames.into_iter());

        let is_on_a_core = stack.wait.is_none()
            && self.profile.unit() == Unit::Seconds
            && self.profile.measure.has_stacks();
        let slices = match stack.recorded.filter(|_| self.profile.slice_seconds.is_some()) {
            Some(recorded) => recorded.slices().collect(),
            None => vec![(0, stack.amount)],
        };
        for (slice, amount) in slices {
            let weight = self.weights.take(amount);
            pieces.push(Piece { slice, stack: handle, amount, weight, is_on_a_core });
        }
    }

    /// The pieces of a slice share it by their amounts, each with a sample at its end.
    fn lay_out(&mut self, track: ThreadHandle, mut pieces: Vec<Piece>) {
        if self.profile.unit() == Unit::Bytes {
            self.document.set_thread_samples_weight_type(track, WeightType::Bytes);
        }
        let end = self.seconds().1;
        let slice_seconds = self.profile.slice_seconds.unwrap_or(end);
        pieces.sort_by_key(|piece| piece.slice);
        let mut cpu_seconds = 0.0;
        for slice in pieces.chunk_by(|one, other| one.slice == other.slice) {
            let whole: f64 = slice.iter().map(|piece| piece.amount).sum();
            let mut place = f64::from(slice[0].slice);
            for piece in slice {
                place += piece.amount / whole;
                cpu_seconds += if piece.is_on_a_core { piece.amount } else { 0.0 };
                let moment = timestamp((place * slice_seconds).min(end));
                let done = (0..piece.weight).step_by(i32::MAX as usize);
                for done in done.take(MOST_SAMPLES_FOR_A_PIECE) {
                    let weight = (piece.weight - done).try_into().unwrap_or(i32::MAX);
                    let cpu = CpuDelta::from_millis(std::mem::take(&mut cpu_seconds) * 1e3);
                    self.document.add_sample(track, moment, piece.stack, cpu, weight);
                }
            }
        }
    }
}

fn timestamp(seconds: f64) -> Timestamp {
    Timestamp::from_millis_since_reference(seconds * 1e3)
}
