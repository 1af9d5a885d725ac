//! A measure's stacks as one tree, from which the script draws flames and adds up a time range.

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::numbers::Amount;
use super::subjects::{SubjectId, Subjects};
use super::timeline::Timeline;
use crate::costs::{Frame, FunctionId};
use crate::events::ordered::OrderedMap;
use crate::render::waiters::Waiters;
use crate::render::{Report, stacks, threads};
use crate::symbols::source::Location;

/// Beyond this many frames the narrowest are left out. What they spent stays in their callers.
const MOST_FRAMES: usize = 150_000;

type FrameId = usize;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    parent: FrameId,
    subject: SubjectId,
    /// Only where the script adds up lines.
    location: Option<Location>,
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let place = self.location.into_iter().flat_map(|at| [at.source, at.line as usize]);
        serializer.collect_seq([self.parent, self.subject].into_iter().chain(place))
    }
}

/// Its innermost frame, its amount, the frame that spent it, its strip, and its amount by slice and
/// by the function and the duration of a timed call.
#[derive(Serialize)]
struct StackData(
    FrameId,
    Amount,
    FrameId,
    Option<usize>,
    Vec<(u32, Amount)>,
    Vec<(u32, usize, Amount)>,
);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tree {
    /// Each after its parent.
    frames: Vec<Node>,
    stacks: Vec<StackData>,
    /// Whether every stack is there, as it was recorded.
    pub is_exact: bool,
}

struct Grower<'a> {
    report: &'a Report<'a>,
    subjects: &'a mut Subjects,
    /// The subject of each function, once it has one.
    ids: &'a mut FxHashMap<FunctionId, SubjectId>,
    /// What was spent in and beneath each.
    nodes: OrderedMap<Node, f64>,
}

impl StackData {
    /// One that cannot be narrowed.
    fn bare(end: FrameId, amount: f64) -> Self {
        Self(end, Amount(amount), end, None, Vec::new(), Vec::new())
    }
}

impl Tree {
    /// Adds the functions on the stacks to `ids`. `--top` cuts no stack, or totals would be wrong.
    pub fn of(
        report: &Report,
        timeline: Option<&Timeline>,
        subjects: &mut Subjects,
        ids: &mut FxHashMap<FunctionId, SubjectId>,
    ) -> Self {
        let profile = report.profile;
        let root = Node { parent: 0, subject: subjects.group("all"), location: None };
        let nodes = OrderedMap::from_iter([(root, 0.0)]);
        let mut grower = Grower { report, subjects, ids, nodes };
        let mut all = Vec::new();
        let is_exact = stacks::estimate(profile).is_none();
        if is_exact {
            let waiters = Waiters::of(profile);
            for stack in profile.stacks.iter().filter(|stack| stack.amount > 0.0) {
                let has_lines = timeline.is_some() || stack.wait.is_some();
                let path = grower.add(Some(stack.thread), &stack.frames, stack.amount, has_lines);
                let kind = stack.wait.map(|kind| grower.subjects.wait(kind));
                let end =
                    kind.map_or(path[0], |kind| grower.step(path[0], kind, None, stack.amount));
                let strip = timeline.and_then(|timeline| timeline.strip_of(stack.thread));
                let slices = stack.slices().filter(|_| timeline.is_some());
                let slices = slices.map(|(slice, amount)| (slice, Amount(amount))).collect();
                let spender = path[waiters.place(stack)];
                let calls = stack.calls.iter();
                let calls =
                    calls.map(|&(call, it)| (call.function, call.class.place(), Amount(it)));
                all.push(StackData(
                    end,
                    Amount(stack.amount),
                    spender,
                    strip,
                    slices,
                    calls.collect(),
                ));
            }
        } else {
            stacks::for_each(&Report { top: None, ..*report }, |stack| {
                let end = grower.add(stack.thread, stack.frames, stack.amount, false)[0];
                all.push(StackData::bare(end, stack.amount));
            });
        }
        match grower.nodes.len() {
            ..=MOST_FRAMES => {
                Self { frames: grower.nodes.into_keys().collect(), stacks: all, is_exact }
            }
            _ => Self::widest(MOST_FRAMES, &grower.nodes, &all),
        }
    }

    /// The root and `most` other frames.
    fn widest(most: usize, nodes: &OrderedMap<Node, f64>, stacks: &[StackData]) -> Self {
        // A frame is no wider than its parent and was made after it, so no orphan survives this cut.
        let mut ranked = Vec::from_iter(1..nodes.len());
        ranked.sort_by(|&one, &other| nodes[other].total_cmp(&nodes[one]));
        let mut is_kept = vec![true; nodes.len()];
        ranked[most..].iter().for_each(|&frame| is_kept[frame] = false);

        let (mut frames, mut heirs) = (Vec::new(), vec![0; nodes.len()]);
        for (frame, node) in nodes.keys().enumerate() {
            let parent = heirs[node.parent];
            heirs[frame] = if is_kept[frame] { frames.len() } else { parent };
            frames.extend(is_kept[frame].then_some(Node { parent, location: None, ..*node }));
        }
        let mut amounts = vec![0.0; frames.len()];
        stacks.iter().for_each(|stack| amounts[heirs[stack.0]] += stack.1.0);
        let amounts = amounts.into_iter().enumerate().filter(|&(_, amount)| amount > 0.0);
        let stacks = amounts.map(|(at, amount)| StackData::bare(at, amount));
        Self { frames, stacks: stacks.collect(), is_exact: false }
    }
}

impl Grower<'_> {
    /// Gives the place in the tree of each of `frames`.
    fn add(
        &mut self,
        thread: Option<usize>,
        frames: &[Frame],
        amount: f64,
        has_lines: bool,
    ) -> Vec<FrameId> {
        let profile = self.report.profile;
        let thread = thread.filter(|_| self.report.threads).map(|at| &profile.threads[at]);
        let mut at = 0;
        for group in thread.into_iter().flat_map(threads::frames) {
            let subject = self.subjects.group(&group);
            at = self.step(at, subject, None, amount);
        }
        let mut path = vec![0; frames.len()];
        for (place, &Frame { function, location }) in path.iter_mut().zip(frames).rev() {
            let subject = self.ids.entry(function);
            let subject =
                *subject.or_insert_with(|| self.subjects.function(&profile.functions[function]));
            at = self.step(at, subject, location.filter(|_| has_lines), amount);
            *place = at;
        }
        path
    }

    fn step(
        &mut self,
        parent: FrameId,
        subject: SubjectId,
        location: Option<Location>,
        amount: f64,
    ) -> FrameId {
        let entry = self.nodes.entry(Node { parent, subject, location });
        let frame = entry.index();
        *entry.or_default() += amount;
        frame
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_narrow_frame_spent_stays_in_its_caller() {
        // 1 calls 2 and 4, and 2 calls 3.
        let frames = [(0, 0.0), (0, 10.0), (1, 3.0), (2, 2.0), (1, 6.0)].into_iter().zip(0..);
        let nodes =
            frames.map(|((parent, all), subject)| (Node { parent, subject, location: None }, all));
        let stacks = [(1, 1.0), (2, 1.0), (3, 2.0), (4, 6.0)]
            .map(|(end, amount)| StackData::bare(end, amount));
        let tree = Tree::widest(2, &nodes.collect(), &stacks);
        let frames = Vec::from_iter(tree.frames.iter().map(|it| (it.parent, it.subject)));
        let stacks = Vec::from_iter(tree.stacks.iter().map(|it| (it.0, it.1.0)));
        assert_eq!((frames, stacks), (vec![(0, 0), (0, 1), (1, 4)], vec![(1, 4.0), (2, 6.0)]));
        assert!(!tree.is_exact);
    }
}
