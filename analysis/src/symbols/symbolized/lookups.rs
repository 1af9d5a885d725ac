//! Asks one module's DWARF about its addresses, which is most of the time of an analysis.
//!
//! A unit is parsed whole when it is first needed. So the units are dealt out among threads, each
//! with a [`DebugInfo`] of its own, and the answers are handed on in the order of the addresses.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::thread::{self, Scope};

use rustc_hash::FxHashMap;

use crate::file::error::Fault;
use crate::symbols::{
    Binary, DebugFrame, DebugInfo, Definition, Position, Sections, Storage, Symbol, Unit, UnitSpan,
};

/// Each has its own index of all the units.
const MOST_THREADS: usize = 4;
/// Less of `.debug_info` is parsed in a few milliseconds.
const LEAST_SHARED_BYTES: usize = 256 << 10;
/// Handing on each answer by itself would wake the caller too often.
const QUESTIONS_IN_A_BATCH: usize = 32;
/// As much as the first thread has: entries and names nest deeply.
const STACK_BYTES: usize = 8 << 20;

/// The wanted addresses in one function, or between two.
#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    pub symbol: Option<&'a Symbol>,
    pub addresses: &'a [u64],
}

/// What the DWARF says of a function; empty where there is none.
#[derive(Default)]
pub(super) struct Answer {
    /// For each address, innermost first.
    pub frames: Vec<Vec<DebugFrame>>,
    pub unit: Option<Unit>,
    pub declared: Option<Position>,
    /// What was inlined into it, at any address.
    pub copies: Vec<Arc<Definition>>,
    fault: Option<Fault>,
}

/// Shows `visit` all the `wanted` addresses. Other threads parse the units of the `expected` ones
/// while those are worked out. Both are sorted.
///
/// Gives the first thing that was wrong with the debug information. Symbols serve in its place.
pub(super) fn each_function<'a>(
    binary: Option<&'a Binary>,
    expected: &[u64],
    wanted: impl FnOnce() -> &'a [u64],
    mut visit: impl FnMut(Question, Answer),
) -> Option<Fault> {
    // The system's debug information is slow to unpack, and its lines are not the user's.
    let (users, storage) = (binary.filter(|binary| !binary.is_systems()), Storage::default());
    let sections = users.map_or(Ok(None), |binary| Sections::load(binary, &storage));
    let (sections, mut fault) = sections.map_or_else(|it| (None, Some(it)), |it| (it, None));
    let spans = sections.as_ref().map(Sections::unit_spans).unwrap_or_default();
    let shares = Shares::deal(spans, expected);

    thread::scope(|scope| {
        let start = |share| Helper::start(scope, sections.as_ref()?, &shares, share);
        let helpers = Vec::from_iter((1..shares.count).map(start));
        let opened = sections.as_ref().map(|it| DebugInfo::new(it, &storage)).transpose();
        let mut debug_info = opened.unwrap_or_else(|it| fault.replace(it).and(None));

        let questions = questions(binary, wanted());
        let of_share = |share| {
            let is_in_share = |it: &&Question| shares.of(it) == share;
            Vec::from_iter(questions.iter().filter(is_in_share).copied())
        };
        let ask = |(helper, share): (Option<Helper<'a>>, _)| {
            helper.map(|helper| helper.ask(of_share(share)))
        };
        let mut theirs = Vec::from_iter(helpers.into_iter().zip(1..).map(ask));
        // Ours come first, or we would wait idle. Alone, each is answered when its turn comes.
        let own = if theirs.is_empty() { Vec::new() } else { of_share(0) };
        let mut own = answer_all(&own, debug_info.as_mut()).into_iter();

        for &question in &questions {
            let known = match shares.of(&question).checked_sub(1) {
                Some(helper) => theirs[helper].as_mut().and_then(Iterator::next),
                None => own.next(),
            };
            let mut answer = known.unwrap_or_else(|| question.answer(debug_info.as_mut()));
            fault = fault.take().or(answer.fault.take());
            visit(question, answer);
        }
    });
    fault
}

fn questions<'a>(binary: Option<&'a Binary>, addresses: &'a [u64]) -> Vec<Question<'a>> {
    let symbol = |address| binary?.symbols.at(address);
    let start = |address| symbol(address).map(|symbol| symbol.span.start);
    let groups = addresses.chunk_by(|&one, &next| start(one) == start(next));
    groups.map(|addresses| Question { symbol: symbol(addresses[0]), addresses }).collect()
}

fn answer_all(questions: &[Question], mut debug_info: Option<&mut DebugInfo>) -> Vec<Answer> {
    questions.iter().map(|question| question.answer(debug_info.as_deref_mut())).collect()
}

impl Question<'_> {
    fn answer(&self, debug_info: Option<&mut DebugInfo>) -> Answer {
        let Some((debug_info, symbol)) = debug_info.zip(self.symbol) else {
            return Answer::default();
        };
        let mut fault = None;
        let mut frames_at = |address| {
            debug_info.frames(address).map_err(|it| _ = fault.get_or_insert(it)).unwrap_or_default()
        };
        let frames = Vec::from_iter(self.addresses.iter().map(|&address| frames_at(address)));
        let declared = frames[0].last().and_then(|outermost| outermost.declared.clone());
        // Assembly, and clang's line tables, give lines but no declaration.
        let declared = declared.or_else(|| frames_at(symbol.span.start).pop()?.reached);
        let unit = debug_info.unit(self.addresses[0]);
        let copies = debug_info.inlined_into(symbol.span.start).unwrap_or_default();
        Answer { frames, unit, declared, copies, fault }
    }
}

/// Which thread reads which unit. Share 0 is the caller's, and has all that the others lack.
struct Shares {
    count: usize,
    /// In the order of their addresses.
    spans: Vec<(Range<u64>, usize)>,
    /// An expected address in each unit that has one.
    probes: Vec<(u64, usize)>,
}

impl Shares {
    /// The largest unit first, each to the thread that has the least.
    fn deal(mut spans: Vec<UnitSpan>, expected: &[u64]) -> Self {
        let probe = |it: &UnitSpan| {
            let first = expected.get(expected.partition_point(|&at| at < it.code.start))?;
            it.code.contains(first).then_some((Reverse(it.bytes), it.unit, *first))
        };
        let mut units = Vec::from_iter(spans.iter().filter_map(probe));
        units.sort_unstable();
        units.dedup_by_key(|&mut (_, unit, _)| unit);
        let bytes: usize = units.iter().map(|&(Reverse(bytes), ..)| bytes).sum();
        let count = match bytes < LEAST_SHARED_BYTES {
            true => 1,
            false => thread::available_parallelism().map_or(1, usize::from),
        };
        let mut loads = vec![0; count.min(units.len()).clamp(1, MOST_THREADS)];
        let (mut shares, mut probes) = (FxHashMap::default(), Vec::new());
        for (Reverse(bytes), unit, address) in units {
            // The caller starts last.
            let share = (0..loads.len()).rev().min_by_key(|&share| loads[share]).unwrap_or(0);
            loads[share] += bytes;
            shares.insert(unit, share);
            probes.push((address, share));
        }
        spans.sort_unstable_by_key(|it| it.code.start);
        let spans = spans.into_iter().filter_map(|it| Some((it.code, *shares.get(&it.unit)?)));
        Self { count: loads.len(), spans: spans.collect(), probes }
    }

    fn of(&self, question: &Question) -> usize {
        let address = question.addresses[0];
        let before = &self.spans[..self.spans.partition_point(|it| it.0.start <= address)];
        before.last().filter(|it| it.0.contains(&address)).map_or(0, |it| it.1)
    }
}

/// Another thread. What it fails to answer is left to the caller.
struct Helper<'a> {
    questions: mpsc::Sender<Vec<Question<'a>>>,
    answers: mpsc::Receiver<Vec<Answer>>,
}

impl<'a> Helper<'a> {
    fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        sections: &'scope Sections,
        shares: &'scope Shares,
        share: usize,
    ) -> Option<Self>
    where
        'a: 'scope,
    {
        let ((questions, asked), (reply, answers)) = (mpsc::channel(), mpsc::channel());
        let work = move || {
            let storage = Storage::default();
            let mut debug_info = DebugInfo::new(sections, &storage).ok()?;
            for &(address, _) in shares.probes.iter().filter(|probe| probe.1 == share) {
                let _ = debug_info.frames(address);
            }
            let all: Vec<Question> = asked.recv().ok()?;
            let mut batches = all.chunks(QUESTIONS_IN_A_BATCH);
            batches.try_for_each(|it| reply.send(answer_all(it, Some(&mut debug_info))).ok())
        };
        thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok()?;
        Some(Self { questions, answers })
    }

    /// The answers, in order and as they come.
    fn ask(self, questions: Vec<Question<'a>>) -> impl Iterator<Item = Answer> + use<> {
        let _ = self.questions.send(questions);
        self.answers.into_iter().flatten()
    }
}
