//! The tree of the page's flame graph.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::costs::FunctionId;
use crate::render::startup::Startup;
use crate::render::{Report, stacks, threads};

/// Beyond this many frames the narrowest are left out. Their time stays in their callers' width.
const MOST_FRAMES: usize = 100_000;

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub(super) enum Subject {
    Function(FunctionId),
    /// The root, a process or a thread.
    Group(String),
}

/// What it is, how deep it lies, and its time.
#[derive(Serialize)]
pub(super) struct Flame(pub Subject, usize, f64);

/// The frames in drawing order: each before its children, and those the widest first.
pub(super) fn of(report: &Report) -> Vec<Flame> {
    let mut flames = vec![Flame(Subject::Group("all".to_owned()), 0, 0.0)];
    let mut children: FxHashMap<(usize, Subject), usize> = FxHashMap::default();
    let startup = Startup::of(report.profile);
    stacks::for_each(report, |stack| {
        let thread = stack.thread.filter(|_| report.threads).map(|at| &report.profile.threads[at]);
        let groups = thread.into_iter().flat_map(threads::frames).map(Subject::Group);
        let frames = startup.trimmed(stack.frames).iter().rev();
        let functions = frames.map(|frame| Subject::Function(frame.function));
        let mut at = 0;
        flames[at].2 += stack.amount;
        for (subject, depth) in groups.chain(functions).zip(1..) {
            at = *children.entry((at, subject)).or_insert_with_key(|(_, subject)| {
                flames.push(Flame(subject.clone(), depth, 0.0));
                flames.len() - 1
            });
            flames[at].2 += stack.amount;
        }
    });

    // A frame is no wider than its parent and was made after it, so no orphan survives this cut.
    let mut widest: Vec<(usize, usize)> =
        children.into_iter().map(|((parent, _), at)| (parent, at)).collect();
    widest.sort_unstable_by(|a, b| flames[b.1].2.total_cmp(&flames[a.1].2).then(a.1.cmp(&b.1)));
    let mut below: Vec<Vec<usize>> = vec![Vec::new(); flames.len()];
    widest.into_iter().take(MOST_FRAMES).for_each(|(parent, at)| below[parent].push(at));

    let mut flames: Vec<Option<Flame>> = flames.into_iter().map(Some).collect();
    let (mut ordered, mut waiting) = (Vec::new(), vec![0]);
    while let Some(at) = waiting.pop() {
        ordered.extend(flames[at].take());
        waiting.extend(below[at].iter().rev());
    }
    ordered
}
