//! What the stack at which an async task's waker was cloned, woken or dropped says of its await.

use std::hash::BuildHasher;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use typed_arena::Arena;

use super::item_path::{bare, is_in};
use super::source::is_toolchains;
use super::{Binary, DebugInfo, Storage};

/// What only carries a waker between a future and the primitive that keeps it, besides the standard library.
const PLUMBING: &[&str] = &[
    "core",
    "tokio::loom",
    "tokio::util::wake",
    "tokio::util::wake_list",
    "tokio::util::atomic_cell",
    "tokio::sync::task",
    "tokio::task::coop",
    "tokio::runtime::coop",
    "tokio::runtime::context",
    "atomic_waker",
    "futures_core",
    "futures_task",
    UNORDERED,
];
const UNORDERED: &str = "futures_util::stream::futures_unordered";
/// These poll any number of futures from one place.
const COLLECTIONS: &[&str] = &[
    UNORDERED,
    "futures_util::future::join_all",
    "futures_util::future::try_join_all",
    "futures_util::future::select_all",
    "futures_util::future::select_ok",
];

/// A call instruction.
pub struct Call {
    /// Where its ELF file is.
    pub file: Option<Arc<Path>>,
    /// A link-time address inside it.
    pub address: u64,
}

/// One such stack.
#[derive(Debug, Default)]
pub struct WakerSite {
    /// Outermost first.
    steps: Vec<Step>,
    /// The module of tokio, or the other crate, that keeps the waker.
    primitive: String,
    /// Whether no primitive is to be seen: an `async` body does it.
    pub is_bare: bool,
    /// Whether the waker stays where it is when the future is dropped.
    pub outlives_future: bool,
    /// Whether it only watches over another future, as the deadline of a `timeout` does.
    pub is_guard: bool,
    /// Whether it is that deadline, whose wake ends the other's await.
    pub is_deadline: bool,
    /// Whether the task only lets others go first.
    pub yields: bool,
    /// Whether it is at the end of a closure of `spawn_blocking`.
    pub is_in_blocking_task: bool,
    /// How many `async` bodies are in the stack.
    pub async_depth: usize,
}

/// A function, one inlined copy of one, or a call that it makes.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Step {
    id: u64,
    is_async: bool,
    is_collection: bool,
}

struct Frame {
    /// Without type arguments.
    path: String,
    is_plumbing: bool,
    /// In an `async` body, stands for the line and the column.
    await_place: Option<u64>,
    step: Step,
}

impl WakerSite {
    /// Whether both are in one primitive, so that a waker cloned at one may be used at the other.
    pub fn is_like(&self, other: &Self) -> bool {
        self.primitive == other.primitive
    }

    /// Whether the two part in an `async` body, which is at one await at a time. Any other future
    /// may poll several, as those of `select!` and `join!` do.
    pub fn excludes(&self, other: &Self) -> bool {
        let common = self.steps.iter().zip(&other.steps).take_while(|(one, other)| one == other);
        let common = &self.steps[..common.count()];
        common.last().is_some_and(|it| it.is_async) && !common.iter().any(|it| it.is_collection)
    }

    /// Each call comes with its frames. Both are innermost first.
    fn of(calls: &[(u64, &[Frame])]) -> Self {
        let frames = Vec::from_iter(calls.iter().flat_map(|(_, frames)| frames.iter()));
        let is_any = |frame: &Frame, items: &[&str]| is_any_of(&frame.path, items);
        let (plumbing, rest) =
            frames.split_at(frames.iter().take_while(|it| it.is_plumbing).count());
        let primitive = rest.first().map_or(String::new(), |frame| {
            let depth = if is_in(&frame.path, "tokio") { 3 } else { 1 };
            Vec::from_iter(frame.path.split("::").take(depth)).join("::")
        });
        let is_sleep =
            |it: &&&Frame| it.is_plumbing || is_any(it, &["tokio::runtime", "tokio::time::sleep"]);
        let sleeper =
            rest.iter().find(|it| !is_sleep(it)).filter(|_| primitive == "tokio::runtime::time");
        let is_deadline = sleeper.is_some_and(|it| is_any(it, &["tokio::time::timeout"]));
        let steps = calls.iter().rev().flat_map(|&(address, frames)| {
            // The compiler may copy an await. A macro makes its several calls from one place.
            let id = frames.first().and_then(|frame| frame.await_place).unwrap_or(address);
            let call = Step { id, is_async: false, is_collection: false };
            frames.iter().rev().map(|frame| frame.step).chain([call])
        });
        Self {
            steps: steps.collect(),
            is_bare: rest.first().is_some_and(|frame| frame.step.is_async),
            outlives_future: primitive == "tokio::runtime::io",
            is_guard: primitive == "tokio::task::local"
                || plumbing.iter().any(|it| is_any(it, &[UNORDERED]))
                || is_deadline,
            is_deadline,
            yields: primitive == "tokio::runtime::scheduler",
            is_in_blocking_task: is_any_of(&primitive, &["tokio::runtime::task", "tokio::util"])
                && rest.iter().any(|it| is_any(it, &["tokio::runtime::blocking::pool"])),
            async_depth: frames.iter().filter(|frame| frame.step.is_async).count(),
            primitive,
        }
    }
}

/// Describes each of `stacks` in turn. Their calls come innermost first.
pub fn describe(stacks: impl IntoIterator<Item = Vec<Call>>, mut give: impl FnMut(WakerSite)) {
    let (binaries, storage) = (Arena::new(), Storage::default());
    let mut files = FxHashMap::<Arc<Path>, Option<DebugInfo>>::default();
    let mut known = FxHashMap::<(Arc<Path>, u64), Vec<Frame>>::default();
    for stack in stacks {
        let calls = Vec::from_iter(stack.into_iter().filter_map(|it| Some((it.file?, it.address))));
        for (path, address) in &calls {
            let load =
                || DebugInfo::load(binaries.alloc(Binary::open(path).ok()?), &storage).ok()?;
            let debug_info = files.entry(path.clone()).or_insert_with(load).as_mut();
            known.entry((path.clone(), *address)).or_insert_with(|| frames(debug_info, *address));
        }
        give(WakerSite::of(&Vec::from_iter(calls.iter().map(|call| (call.1, &known[call][..])))));
    }
}

fn frames(debug_info: Option<&mut DebugInfo>, address: u64) -> Vec<Frame> {
    let found = debug_info.and_then(|it| it.frames(address).ok()).into_iter().flatten();
    let frames = found.map(|frame| {
        let path = bare(frame.name.as_deref().unwrap_or_default());
        let step = Step {
            id: FxBuildHasher.hash_one((&frame.name, frame.entry)),
            is_async: frame.coroutine.is_some(),
            is_collection: is_any_of(&path, COLLECTIONS),
        };
        let is_stds = frame.declared.is_some_and(|it| is_toolchains(&it.path));
        let place = frame.reached.filter(|_| step.is_async);
        let await_place = place.map(|it| FxBuildHasher.hash_one((it.line, it.column)));
        Frame { is_plumbing: is_stds || is_any_of(&path, PLUMBING), await_place, path, step }
    });
    frames.collect()
}

fn is_any_of(path: &str, items: &[&str]) -> bool {
    items.iter().any(|item| is_in(path, item))
}
