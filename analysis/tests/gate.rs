//! The gate on generated programs, whose names are chosen to mislead.

use gprof_analysis::compare::{Diff, Side};
use gprof_analysis::costs::View;
use gprof_analysis::measure::Measure;
use gprof_analysis::run::Run;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// Library code that runs the program's, outermost first.
const RUNNERS: &[&[&str]] = &[
    &[],
    &["std::sys::backtrace::__rust_begin_short_backtrace", "std::thread::scoped::Scope::spawn"],
    &["rayon::iter::plumbing::bridge_producer_consumer::helper", "core::iter::Iterator::fold"],
    &["rayon_core::registry::WorkerThread::wait_until_cold", "rayon_core::job::JobRef::execute"],
    &[
        "tokio::runtime::task::raw::poll",
        "<core::pin::Pin<P> as core::future::future::Future>::poll",
    ],
];
/// Library code that the program's may have inlined.
const WRAPPERS: &[&str] = &[
    "std::sync::mpsc::Sender<u32>::send",
    "tokio::task::spawn::spawn",
    "rayon_core::join::join",
    "std::collections::hash::map::HashMap<K, V>::get",
    "core::option::Option<std::sync::Mutex<u8>>::map",
];
const ENTRY_POINTS: &[&str] = &[
    "std::sync::mpmc::list::Channel<u32>::send",
    "tokio::sync::batch_semaphore::Semaphore::release",
    "crossbeam_channel::channel::Receiver<u32>::recv",
    "rayon_core::registry::in_worker",
    "<std::hash::random::DefaultHasher as core::hash::Hasher>::write",
    "pthread_mutex_lock",
];
const MODULES: &[&str] = &["app", "tokio::runtime::park", "std::sync::mpmc::context", "rayon"];
const METHODS: &[&str] = &["poll", "poll_sensors", "lock_contended", "wait", "find", "sift_up"];
const TYPES: &[&str] = &["u8", "std::sync::poison::mutex::Mutex<u8>", "tokio::runtime::park::X"];
const SLOW_PATH: &str = "std::sys::sync::mutex::futex::Mutex::lock_contended";
const THREADS: &str = "std::thread::lifecycle::spawn_unchecked";

/// A name and its owner.
type Function = (String, &'static str);

/// Own code calls `callee`, which calls a helper.
#[derive(Clone, Debug)]
struct Request {
    /// Outermost first.
    frames: Vec<Function>,
    callee: Function,
    count: u64,
    helpers_each: u64,
}

#[derive(Clone, Debug)]
struct Program {
    requests: Vec<Request>,
    has_threads: bool,
    contentions: u64,
}

fn library(name: &str) -> Function {
    let is_dependency = ["rayon", "tokio", "crossbeam"].iter().any(|it| name.starts_with(it));
    (name.to_owned(), if is_dependency { "dependency" } else { "toolchain" })
}

fn named(modules: &'static [&str], owner: &'static str) -> impl Strategy<Value = Function> {
    (select(modules), select(TYPES), select(METHODS), any::<bool>()).prop_map(
        move |(module, argument, method, is_of_trait)| match is_of_trait {
            true => (format!("<{module}::Job<{argument}> as app::Device>::{method}"), owner),
            false => (format!("{module}::{method}::<{argument}>"), owner),
        },
    )
}

fn programs() -> impl Strategy<Value = Program> {
    let callee = prop_oneof![
        named(MODULES, "project"),
        named(&["semver", "serde_json::de"], "dependency"),
        select(ENTRY_POINTS).prop_map(library),
    ];
    let frames = (select(RUNNERS), named(MODULES, "project"), subsequence(WRAPPERS, 0..3));
    let frames = frames.prop_map(|(runner, own, wrappers)| {
        let runner = runner.iter().copied().map(library);
        Vec::from_iter(runner.chain([own]).chain(wrappers.into_iter().map(library)))
    });
    let request = (frames, callee, 2..50_000_u64).prop_map(|(frames, callee, half)| Request {
        frames,
        callee,
        count: 2 * half,
        helpers_each: 2,
    });
    (vec(request, 1..6), any::<bool>(), 0..10_000_u64).prop_map(
        |(requests, has_threads, contentions)| Program { requests, has_threads, contentions },
    )
}

#[derive(Default)]
struct Recording {
    functions: Vec<Value>,
    sites: Vec<Value>,
    calls: Vec<Value>,
}

impl Recording {
    /// Functions of one name are one function only within one `module`.
    fn add(&mut self, module: usize, frames: &[Function], callee: &Function, count: u64) {
        let mut id = |(name, owner): &Function, inlined: bool| {
            let function = json!({"name": name, "module": module.to_string(), "inlined": inlined,
                                  "home": {"crate": owner, "owner": owner}});
            self.functions.iter().position(|known| *known == function).unwrap_or_else(|| {
                self.functions.push(function);
                self.functions.len() - 1
            })
        };
        let callee = id(callee, false);
        let frames = frames.iter().enumerate().rev();
        let site = frames.map(|(depth, it)| json!({"function": id(it, depth > 0)})).collect();
        self.calls
            .push(json!({"pid": 1, "site": self.sites.len(), "callee": callee, "count": count}));
        self.sites.push(site);
    }
}

fn side(program: &Program) -> Side {
    let mut recording = Recording::default();
    let (main, helper) =
        ([("main".to_owned(), "project")], ("semver::digit".to_owned(), "dependency"));
    for (module, request) in program.requests.iter().enumerate() {
        let Request { frames, callee, count, helpers_each } = request;
        recording.add(module, frames, callee, *count);
        recording.add(module, std::slice::from_ref(callee), &helper, count * helpers_each);
    }
    recording.add(0, &main, &library(SLOW_PATH), 1 + program.contentions);
    if program.has_threads {
        recording.add(0, &main, &library(THREADS), 2);
    }
    let Recording { functions, sites, calls } = recording;
    let sampling =
        json!({"rate": 1000, "unit": "seconds", "total_times": "measured", "recorder_seconds": 0});
    let run = json!({"format_version": 2, "command": [], "findings": [], "recording": {
        "sampling": sampling, "threads": [], "sources": [],
        "functions": functions, "sites": sites, "calls": calls}});
    let run = Run::parse(run.to_string().as_bytes()).unwrap();
    let mut profile = run.profile(Measure::Cpu, &View::default());
    run.prepare_for_gate(&mut profile);
    Side::new(String::new(), profile, Vec::new())
}

fn passes(old: &Program, new: &Program) -> bool {
    let gates = ["calls=5%".parse().unwrap()];
    Diff::of(&side(old), &side(new), |_| true).violations(&gates).is_empty()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn more_requests_fail_under_any_names(old in programs(), which: Index, halves in 3..2_000_u64) {
        for halves in [3, halves] {
            let mut new = old.clone();
            let request = which.get_mut(&mut new.requests);
            request.count = request.count / 2 * halves;
            prop_assert!(!passes(&old, &new));
        }
    }

    #[test]
    fn more_work_beneath_the_same_requests_fails(old in programs(), which: Index) {
        let mut new = old.clone();
        which.get_mut(&mut new.requests).helpers_each += 1;
        prop_assert!(!passes(&old, &new));
    }

    #[test]
    fn contention_is_tolerated_only_with_threads_and_only_so_far(old in programs()) {
        let with = |contentions| Program { contentions, ..old.clone() };
        prop_assert_eq!(passes(&old, &with(old.contentions + 10_000)), old.has_threads);
        prop_assert!(!passes(&old, &with(100_000_000)));
    }
}
