//! What a function has to do with nondeterminism. This is the gate's one list of names.
//!
//! A pattern matches whole segments from the start of a path, never a type argument. `..` stands for
//! any segments, and `*` for the end of one. Library code that is missing here is held to its exact
//! counts, so a miss cannot hide a regression.

use rustc_hash::FxHashSet;

use super::source::Source;
use crate::symbols::item_path::{bare, implementation, segments, without_return_type};
use crate::symbols::owner::Owner;
use crate::symbols::symbolized::Identity;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// The program's own work, or a dependency's: it runs as often as it is asked to.
    Workload,
    /// An `async` body. It is polled any number of times, but resumes where it stopped.
    Coroutine,
    /// Passes on whatever its caller's calls depend on.
    Neutral,
    /// Formatting and printing. It is mostly prebuilt, but only a workload asks for it.
    Output,
    /// A channel, lock or executor. A call into it is a request; what it then does depends on timing.
    Concurrent,
    /// It may fill a pipe or a socket that the program reads.
    Writing,
    /// A hash table or a hasher. A call into it is a request.
    Hashing,
    /// It is called as often as it is asked for, but the calls that it makes vary.
    Makes(Source),
    /// Even the calls to it vary: it is a slow path, or it is called until it succeeds.
    Is(Source),
}

/// The first row that matches decides.
const ROLES: &[(Role, &[&str])] = &[
    (
        Role::Workload,
        &[
            "rayon::slice::sort",
            "rayon::slice::quicksort",
            "rayon::slice::mergesort",
            "tokio::runtime::blocking::task",
            "std::sys::sync::condvar::..::notify_*",
            "std::sync::..::Condvar::notify_*",
        ],
    ),
    (Role::Neutral, &["std::thread::local", "core::alloc::global::GlobalAlloc", "__rustc"]),
    (
        Role::Is(Source::Repetition),
        &["core::future::poll_fn::PollFn::poll", "futures_util::future::poll_fn::PollFn::poll"],
    ),
    (
        Role::Is(Source::Retry),
        &[
            "core::future::future::Future::poll",
            "core::future::get_context",
            "core::pin::Pin::new_unchecked",
            "futures_core::stream::Stream::poll_next",
            "futures_sink::Sink",
            "futures_io::if_std",
            "tokio::io::async_read::AsyncRead",
            "tokio::io::async_write::AsyncWrite",
            "alloc::task::Wake",
            "std::sync::..::Condvar::wait",
            "std::sync::..::Condvar::wait_timeout",
            "parking_lot::condvar::Condvar::wait",
            "std::condition_variable::wait*",
            "pthread_cond_wait",
            "pthread_cond_timedwait",
            "pthread_cond_clockwait",
            "poll",
            "ppoll",
            "select",
            "epoll_wait",
            "epoll_pwait",
        ],
    ),
    (Role::Is(Source::ShortRead), &["read", "readv", "recv"]),
    (Role::Writing, &["write", "writev", "send"]),
    (
        Role::Makes(Source::Repetition),
        &[
            "std::sync::..::Condvar::wait_while",
            "std::sync::..::Condvar::wait_timeout_while",
            "parking_lot::condvar::Condvar::wait_while*",
        ],
    ),
    (
        Role::Is(Source::Splitting),
        &[
            "rayon::iter::plumbing::Reducer::reduce",
            "rayon::iter::plumbing::Folder::complete",
            "rayon::iter::plumbing::Consumer::into_folder",
            "rayon::iter::plumbing::Consumer::split_at",
            "rayon::iter::plumbing::UnindexedConsumer::split_off_left",
        ],
    ),
    (
        Role::Is(Source::Scheduling),
        &[
            "std::sys::sync::..::lock_contended",
            "std::sys::sync::..::read_contended",
            "std::sys::sync::..::write_contended",
            "std::sys::sync::..::wake*",
            "std::sys::sync::thread_parking",
            "std::sys::..::futex::futex_*",
            "std::sync::mpmc::context",
            "std::sync::mpmc::list::Block",
            "std::sync::mpmc::utils::Backoff",
            "std::sync::mpmc::waker::Waker",
            "std::thread::..::park*",
            "std::thread::..::unpark",
            "std::thread::..::yield_now",
            "core::task::wake",
            "crossbeam_channel::context",
            "crossbeam_channel::flavors::list::Block",
            "crossbeam_channel::waker::Waker",
            "crossbeam_utils::backoff",
            "parking_lot::raw_mutex::RawMutex::lock_slow",
            "parking_lot::raw_mutex::RawMutex::unlock_slow",
            "parking_lot::raw_rwlock::RawRwLock::lock_shared_slow",
            "parking_lot::raw_rwlock::RawRwLock::lock_exclusive_slow",
            "parking_lot::raw_rwlock::RawRwLock::unlock_shared_slow",
            "parking_lot::raw_rwlock::RawRwLock::unlock_exclusive_slow",
            "parking_lot::raw_rwlock::RawRwLock::wait_for_readers",
            "parking_lot::condvar::Condvar::notify_one_slow",
            "parking_lot::condvar::Condvar::notify_all_slow",
            "parking_lot_core",
            "rayon_core::sleep",
            "rayon_core::latch",
            "rayon_core::registry::WorkerThread",
            "tokio::runtime::park",
            "tokio::runtime::task::..::dealloc",
            "tokio::runtime::task::..::drop_join_handle_slow",
            "tokio::runtime::task::state",
            "tokio::sync::mpsc::block",
            "sched_yield",
        ],
    ),
    (
        Role::Makes(Source::Scheduling),
        &[
            "std::sync::mpmc::waker::SyncWaker",
            "crossbeam_channel::waker::SyncWaker",
            "tokio::runtime::..::block_on",
        ],
    ),
    (
        Role::Concurrent,
        &[
            "std::sync",
            "std::sys::sync",
            "std::sys::backtrace",
            "std::thread",
            "std::sys::..::thread",
            "async_*",
            "concurrent_queue",
            "crossbeam*",
            "event_listener",
            "flume",
            "futures*",
            "kanal",
            "lock_api",
            "mio",
            "parking",
            "parking_lot",
            "polling",
            "rayon*",
            "slab",
            "smol",
            "spin",
            "threadpool",
            "tokio*",
            "pthread_*",
            "sem_*",
        ],
    ),
    (Role::Is(Source::Probing), &["hashbrown::raw::..::reserve_rehash*"]),
    (Role::Makes(Source::Probing), &["hashbrown::raw::..::find*"]),
    (
        Role::Makes(Source::Merging),
        &[
            "std::collections::hash::..::entry",
            "hashbrown::rustc_entry",
            "hashbrown::map::HashMap::insert",
            "hashbrown::map::HashMap::entry",
        ],
    ),
    (
        Role::Hashing,
        &["hashbrown", "std::collections::hash", "std::hash", "core::hash", "ahash", "foldhash"],
    ),
    (
        Role::Makes(Source::Ordering),
        &[
            "core::slice::sort",
            "alloc::slice::stable_sort",
            "alloc::collections::btree::search",
            "alloc::collections::btree::node",
            "alloc::collections::binary_heap::..::sift_*",
        ],
    ),
    (
        Role::Is(Source::Upkeep),
        &[
            "alloc::raw_vec",
            "alloc::collections::vec_deque::..::grow",
            "alloc::sync::Arc::drop_slow",
            "core::ptr::drop_in_place",
            "realloc",
        ],
    ),
    (Role::Output, &["core::fmt", "alloc::fmt", "std::io::stdio", "std::io::buffered"]),
    (Role::Neutral, &["smallvec", "scopeguard", "once_cell"]),
];

/// The crates that build an allocator's C, whose names say nothing.
const ALLOCATORS: [&str; 4] =
    ["libmimalloc_sys", "tikv_jemalloc_sys", "jemalloc_sys", "snmalloc_sys"];

/// What shows that a program has threads, or waits for timers or for other programs.
const SIGNS_OF_TIMING: &[&str] = &[
    "std::thread::..::spawn_unchecked*",
    "pthread_create",
    "tokio::time",
    "tokio::runtime::io::registration",
    "async_io",
    "pipe",
    "pipe2",
    "socket",
    "socketpair",
];

/// The hashers that are seeded at random. They are inlined more often than not, and then show only
/// as a table's type argument.
const SEEDED_HASHERS: [&str; 4] = [
    "std::hash::random::RandomState",
    "std::collections::hash::map::RandomState",
    "ahash::random_state::RandomState",
    "foldhash::",
];

/// The role of each of `functions`.
pub(super) fn roles(functions: &[Identity]) -> Vec<Role> {
    let own = functions.iter().map(|it| &it.owning_crate).filter(|it| it.is_own());
    let own_crates = FxHashSet::from_iter(own.map(|it| it.krate.as_str()));
    functions.iter().map(|function| role(function, &own_crates)).collect()
}

fn role(function: &Identity, own_crates: &FxHashSet<&str>) -> Role {
    let listed = |paths: &[String]| {
        ROLES.iter().find(|(_, patterns)| any_matches(patterns, paths)).map(|row| row.0)
    };
    let paths = paths(&function.name);
    // The standard library's `call_mut` of an own closure is often all that is left of that.
    let calls_own_closure = any_matches(&["core::ops::function"], &paths[1..])
        && paths[0].split_once("::").is_some_and(|(krate, _)| own_crates.contains(krate));
    match function.owning_crate.owner {
        _ if function.is_async() => Role::Coroutine,
        // Own code is known by the traits that it implements, never by what it is called.
        Owner::Project => match listed(&paths[1..]) {
            Some(Role::Is(Source::Retry)) => Role::Is(Source::Repetition),
            Some(Role::Neutral) => Role::Neutral,
            _ => Role::Workload,
        },
        _ if calls_own_closure => Role::Workload,
        _ if ALLOCATORS.contains(&&*function.owning_crate.krate.replace('-', "_")) => {
            Role::Makes(Source::Allocator)
        }
        Owner::Dependency => listed(&paths).unwrap_or(Role::Workload),
        Owner::Toolchain => listed(&paths).unwrap_or(Role::Neutral),
    }
}

pub(super) fn shows_timing(function: &Identity) -> bool {
    !function.owning_crate.is_own() && any_matches(SIGNS_OF_TIMING, &paths(&function.name))
}

pub(super) fn shows_seed(function: &Identity) -> bool {
    !function.owning_crate.is_own() && SEEDED_HASHERS.iter().any(|it| function.name.contains(it))
}

/// A function's path without arguments of any kind, and then that of the trait method that it is.
fn paths(name: &str) -> Vec<String> {
    let path = bare(without_return_type(name));
    let mut paths = Vec::from_iter(path.split('(').next().map(str::to_owned));
    let mut segments = segments(name);
    if let Some((_, implemented)) = implementation(segments[0]) {
        segments[0] = implemented;
        paths.push(bare(&segments.join("::")));
    }
    paths
}

fn any_matches(patterns: &[&str], paths: &[String]) -> bool {
    paths.iter().any(|path| {
        let path = Vec::from_iter(path.split("::"));
        patterns.iter().any(|pattern| matches(pattern, &path))
    })
}

fn matches(pattern: &str, path: &[&str]) -> bool {
    let (wanted, rest) = pattern.split_once("::").unwrap_or((pattern, ""));
    match (wanted, path) {
        ("", _) => true,
        ("..", _) => (0..path.len()).any(|skipped| matches(rest, &path[skipped..])),
        (_, []) => false,
        (_, [first, others @ ..]) => {
            let start = wanted.strip_suffix('*');
            start.map_or(wanted == *first, |start| first.starts_with(start))
                && matches(rest, others)
        }
    }
}
