//! Finds the functions through which tokio polls its tasks, and says what a call of each means.
//!
//! All but those that park a thread are reached through vtables, so they exist whatever is inlined.

use std::ops::Range;

use gprof_analysis::symbols::function_name;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::shared_memory::layout::{
    TASK_CANCELLED, TASK_POLLED, THREAD_PARKED, WAKER_CLONED, WAKER_DROPPED, WAKER_WOKE,
    WAKER_WOKE_BY_REFERENCE, WAKES_PART, WAKES_TASK, WAKES_THREAD,
};

/// How the v0 scheme mangles the modules that have any of them. Only it keeps type arguments.
const MANGLED: [&str; 4] =
    ["5tokio7runtime", "5tokio4util4wake", "17futures_unordered", "12futures_task5waker"];

const POLL: &str = "tokio::runtime::task::raw::poll::<";
const SHUTDOWN: &str = "tokio::runtime::task::raw::shutdown::<";
/// The last type argument of those two for a closure of `spawn_blocking`, which never awaits.
const BLOCKING: &str = ", tokio::runtime::blocking::schedule::BlockingSchedule>";

/// The events that the four functions of a waker are.
const WAKER_EVENTS: [u32; 4] = [WAKER_CLONED, WAKER_WOKE, WAKER_WOKE_BY_REFERENCE, WAKER_DROPPED];

/// A module, the four functions in it, and their type argument.
type Waker = (&'static str, [&'static str; 4], &'static str);

const PLAIN: [&str; 4] = ["clone_waker", "wake_by_val", "wake_by_ref", "drop_waker"];
const OF_TASKS: &[Waker] = &[("tokio::runtime::task::waker", PLAIN, "")];
const OF_PARKED_THREADS: &[Waker] =
    &[("tokio::runtime::park", ["clone", "wake", "wake_by_ref", "drop_waker"], "")];
/// As later and earlier versions have it.
const OF_CURRENT_THREAD: &[Waker] = &[
    ("tokio::runtime::scheduler::current_thread", PLAIN, ""),
    (
        "tokio::util::wake",
        ["clone_arc_raw", "wake_arc_raw", "wake_by_ref_arc_raw", "drop_arc_raw"],
        "::<tokio::runtime::scheduler::current_thread::Handle>",
    ),
];
/// How the names start of what clones the waker of one future in a `FuturesUnordered`.
const CLONES_OF_PARTS: [&str; 2] = [
    "futures_util::stream::futures_unordered::task::waker_ref::clone_arc_raw::<",
    "futures_task::waker::clone_arc_raw::<futures_util::stream::futures_unordered::task::Task<",
];
/// Where a thread in `block_on` sleeps, and whether all the arguments are certainly in registers.
const PARKS: [(&str, bool); 4] = [
    ("tokio::runtime::park::Inner::park", true),
    ("tokio::runtime::park::CachedParkThread::park", false),
    ("tokio::runtime::park::Inner::park_timeout", false),
    ("tokio::runtime::io::driver::Driver::turn", false),
];

#[derive(Clone)]
pub(crate) struct Entry {
    pub span: Range<u64>,
    /// An `executor_entry`.
    pub argument: u64,
}

struct Functions(Vec<(String, Range<u64>)>);

/// None unless all that are needed are there, since half of the events would tell a wrong story.
pub(crate) fn find(elf: &object::File) -> Option<Vec<Entry>> {
    memchr::memmem::find(elf.section_by_name(".strtab")?.data().ok()?, MANGLED[0].as_bytes())?;
    let functions = Functions::of(elf);
    let of_tasks = |start: &str, kind| {
        let is_async = |name: &str| name.starts_with(start) && !name.ends_with(BLOCKING);
        functions.entries(is_async, kind, WAKES_TASK, false)
    };
    let mut entries = of_tasks(POLL, TASK_POLLED);
    if !entries.is_empty() {
        entries.extend(of_tasks(SHUTDOWN, TASK_CANCELLED));
        entries.extend(functions.waker(OF_TASKS, WAKES_TASK)?);
    }
    entries.extend(functions.waker(OF_PARKED_THREADS, WAKES_THREAD)?);
    match functions.waker(OF_CURRENT_THREAD, WAKES_THREAD) {
        Some(waker) => entries.extend(waker),
        None if functions.has_current_thread() => return None,
        None => {}
    }
    let is_part = |name: &str| CLONES_OF_PARTS.iter().any(|start| name.starts_with(start));
    entries.extend(functions.entries(is_part, WAKER_CLONED, WAKES_PART, false));
    for (park, has_return) in PARKS {
        entries.extend(functions.entries(|name| name == park, THREAD_PARKED, 0, has_return));
    }
    entries.sort_by_key(|entry| entry.span.start);
    entries.dedup_by(|one, other| (&one.span, one.argument) == (&other.span, other.argument));
    // A linker may have folded two of them into one.
    entries.is_sorted_by(|one, next| one.span.start < next.span.start).then_some(entries)
}

impl Functions {
    fn of(elf: &object::File) -> Self {
        let finders = MANGLED.map(memchr::memmem::Finder::new);
        let code = elf.symbols().filter(|it| it.kind() == SymbolKind::Text && it.size() > 0);
        let named = code.filter_map(|it| {
            let symbol = it.name().ok().filter(|symbol| symbol.starts_with("_R"))?;
            finders.iter().find_map(|finder| finder.find(symbol.as_bytes()))?;
            Some((function_name(symbol), it.address()..it.address().checked_add(it.size())?))
        });
        Self(named.collect())
    }

    fn entries(
        &self,
        is: impl Fn(&str) -> bool,
        kind: u32,
        waker: u32,
        returns: bool,
    ) -> Vec<Entry> {
        let argument = u32::from_le_bytes([kind as u8, waker as u8, returns.into(), 0]).into();
        let matching = self.0.iter().filter(|(name, _)| is(name));
        matching.map(|(_, span)| Entry { span: span.clone(), argument }).collect()
    }

    /// The first of `versions` that is whole.
    fn waker(&self, versions: &[Waker], whose: u32) -> Option<Vec<Entry>> {
        versions.iter().find_map(|&(module, functions, argument)| {
            let entries = functions.into_iter().zip(WAKER_EVENTS).map(|(function, kind)| {
                let wanted = format!("{module}::{function}{argument}");
                Some(self.entries(|name| name == wanted, kind, whose, false))
                    .filter(|it| !it.is_empty())
            });
            Some(entries.collect::<Option<Vec<_>>>()?.concat())
        })
    }

    /// A program may only borrow a runtime of that kind, or have one that is never run.
    fn has_current_thread(&self) -> bool {
        let park = "tokio::runtime::scheduler::current_thread::Context::park";
        self.0.iter().any(|(name, _)| name == park)
    }
}
