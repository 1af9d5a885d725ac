//! Finds the waits that are certainly a pool's own idle loop.
//!
//! The workers of a pool that is not listed keep their rows and their shares.

use super::Caller;
use crate::events::off_cpu::WaitKind::{self, Condition, Events, Join, Lock};
use crate::symbols::owner::Owner;

const ASLEEP: &[WaitKind] = &[Condition, Events];
/// One worker waits for a job with the queue's lock held, and the others for that lock.
const QUEUEING: &[WaitKind] = &[Condition, Lock];

/// Where workers wait for work, and in which ways. Any other wait there is a real one.
const IDLE_LOOPS: &[(&str, &[WaitKind])] = &[
    ("tokio::runtime::scheduler::multi_thread::park", ASLEEP),
    ("tokio::runtime::scheduler::current_thread::Context::park", ASLEEP),
    ("tokio::runtime::park", ASLEEP),
    ("tokio::runtime::blocking::pool::Inner::run", ASLEEP),
    ("rayon_core::sleep", &[Join]),
    ("async_io::driver", ASLEEP),
    ("blocking::Executor::main_loop", ASLEEP),
    ("futures_executor::thread_pool::PoolState::work", QUEUEING),
    ("threadpool::spawn_in_pool", QUEUEING),
];

/// The crates of those pools, and the ones that they wait with.
const MACHINERY: &[&str] = &[
    "tokio",
    "rayon_core",
    "async_io",
    "async_executor",
    "blocking",
    "futures_executor",
    "futures_lite",
    "threadpool",
    "mio",
    "polling",
    "rustix",
    "parking",
    "parking_lot",
    "parking_lot_core",
    "lock_api",
];

const OPENMP_LIBRARIES: [&str; 3] = ["libgomp", "libomp", "libiomp5"];
/// How the names start by which compiled code calls an OpenMP library.
const OPENMP_ENTRIES: [&str; 3] = ["GOMP_", "__kmpc_", "omp_"];

pub(super) fn is_idle(kind: WaitKind, stack: &[Caller], is_first_thread: bool) -> bool {
    let mut of_users = stack.iter().filter(|it| it.owner == Owner::Project && !is_machinery(it));
    // `#[tokio::main]` gives the whole thread to the executor.
    let is_given_away = is_first_thread
        && stack.iter().any(|it| it.is_in("tokio::runtime::runtime::Runtime::block_on"));
    let is_idle_loop = |caller: &Caller| {
        IDLE_LOOPS.iter().any(|(item, kinds)| caller.is_in(item) && kinds.contains(&kind))
    };
    // Beneath a frame of any other crate, a job is running.
    let mut machinery = stack.iter().take_while(|it| is_machinery(it));
    of_users.all(|it| is_given_away && it.path.rsplit("::").next() == Some("main"))
        && (machinery.any(is_idle_loop) || is_openmp_worker(kind, stack))
}

fn is_machinery(caller: &Caller) -> bool {
    caller.owner == Owner::Toolchain || MACHINERY.iter().any(|krate| caller.is_in(krate))
}

/// The loop has no name in a stripped library. But its thread is in that library, and nothing has
/// called into it.
fn is_openmp_worker(kind: WaitKind, stack: &[Caller]) -> bool {
    let is_openmp = |it: &Caller| {
        let library = it.module.split(['.', '-']).next().unwrap_or_default();
        OPENMP_LIBRARIES.contains(&library) || it.is_in("gomp_thread_start")
    };
    let is_entry = |it: &Caller| OPENMP_ENTRIES.iter().any(|start| it.path.starts_with(start));
    let is_whole = stack.last().is_some_and(|outermost| !outermost.module.starts_with('['));
    QUEUEING.contains(&kind)
        && is_whole
        && stack.iter().any(is_openmp)
        && !stack.iter().any(is_entry)
}

#[cfg(test)]
mod tests {
    use super::super::stack;
    use super::*;

    const PARK: &str = "tokio::runtime::park::Inner::park";
    const POOL: &str = "<tokio::runtime::blocking::pool::Inner>::run";
    const BLOCK_ON: &str = "<tokio::runtime::runtime::Runtime>::block_on::<app::main::{closure#0}>";
    const MUTEX: &str = "<std::sys::sync::mutex::futex::Mutex>::lock_contended";

    #[test]
    fn a_worker_is_idle_only_with_no_job_in_its_stack() {
        let of_worker = |kind, names: &[&str]| is_idle(kind, &stack(names), false);
        assert!(of_worker(Condition, &["syscall", POOL]));
        assert!(!of_worker(Condition, &[PARK, "app::handler", POOL]));
        assert!(!of_worker(Condition, &["syscall", "r2d2::Pool::get", POOL]));
        assert!(!of_worker(WaitKind::Disk, &["fsync", POOL]));
    }

    #[test]
    fn a_lock_is_a_wait_for_work_only_where_it_is_the_queue() {
        assert!(is_idle(Lock, &stack(&[MUTEX, "threadpool::spawn_in_pool::{closure#0}"]), false));
        assert!(!is_idle(Lock, &stack(&[MUTEX, POOL]), false));
    }

    #[test]
    fn only_main_itself_gives_its_thread_to_an_executor() {
        assert!(is_idle(Condition, &stack(&[PARK, BLOCK_ON, "app::main"]), true));
        assert!(!is_idle(Condition, &stack(&[PARK, BLOCK_ON, "app::fetch", "app::main"]), true));
        assert!(!is_idle(Condition, &stack(&[PARK, "tokio::future::block_on", "app::main"]), true));
    }
}
