//! What the names of well-known functions say about a wait beneath them.

use super::kind::WaitKind::{self, Condition, Events, Join, Lock, Parked};

/// Parts of names. Of those that one name holds, the first counts.
const TELLING: &[(&str, WaitKind)] = &[
    // Where pools and executors wait for work.
    ("tokio::runtime::scheduler::multi_thread::park::", Parked),
    ("tokio::runtime::scheduler::multi_thread::worker::Context::park", Parked),
    ("tokio::runtime::scheduler::current_thread::Context::park", Parked),
    ("tokio::runtime::park::", Parked),
    ("tokio::runtime::blocking::pool::Inner::run", Parked),
    ("rayon_core::sleep::", Parked),
    ("async_io::driver::", Parked),
    ("blocking::Executor::main_loop", Parked),
    ("futures_executor::thread_pool::PoolState::work", Parked),
    ("threadpool::spawn_in_pool", Parked),
    ("gomp_thread_start", Parked),
    ("__kmp_launch_thread", Parked),
    // These park a thread in order to wait for something else.
    ("tokio::future::block_on::", Condition),
    ("pthread_join", Join),
    ("thread::JoinHandle", Join),
    ("thread::join_handle::", Join),
    ("thread::scoped::scope", Join),
    ("pthread_cond_", Condition),
    ("sem_wait", Condition),
    ("sem_timedwait", Condition),
    ("pthread_barrier_", Condition),
    ("Condvar", Condition),
    ("sync::mpsc::", Condition),
    ("sync::mpmc::", Condition),
    ("crossbeam_channel::", Condition),
    ("thread_parking::", Condition),
    ("parking::", Condition),
    ("pthread_mutex_", Lock),
    ("pthread_rwlock_", Lock),
    ("pthread_once", Lock),
    ("::mutex::", Lock),
    ("::rwlock::", Lock),
    ("parking_lot::raw_", Lock),
    ("sync::once::", Lock),
];

/// `kind`, as the system call told it, made more exact by `library`: the names of the frames that
/// lie between the project's code and the kernel, innermost first.
pub(crate) fn refined<'a>(kind: WaitKind, library: impl Iterator<Item = &'a str>) -> WaitKind {
    let meaning = |name| {
        let name = without_arguments(name);
        TELLING.iter().find(|(part, _)| name.contains(part)).map(|&(_, kind)| kind)
    };
    let mut meanings = library.filter_map(meaning);
    // A lock is built on parking and a pool on conditions, so the outer name knows better. But the
    // locks of a pool are real ones.
    let better = |inner, outer| if (inner, outer) == (Lock, Parked) { Lock } else { outer };
    match kind {
        Lock | Condition => meanings.reduce(better).unwrap_or(kind),
        Events if meanings.any(|it| it == Parked) => Parked,
        _ => kind,
    }
}

/// `a::B::c` for `<a::B<T>>::c`. The types that a function is made for say nothing of what it does.
pub(crate) fn without_arguments(name: &str) -> String {
    let mut depth = 0_usize;
    let is_outside = |letter: &char| {
        let was_outside = depth == 0;
        depth = (depth + usize::from(*letter == '<')).saturating_sub(usize::from(*letter == '>'));
        was_outside && !matches!(letter, '<' | '>')
    };
    name.trim_start_matches('<').chars().filter(is_outside).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_futex(names: &[&str]) -> WaitKind {
        refined(Lock, names.iter().copied())
    }

    #[test]
    fn the_outer_name_tells_what_a_parked_thread_waits_for() {
        let park = "std::sys::sync::thread_parking::futex::Parker::park";
        assert_eq!(of_futex(&["syscall", park]), Condition);
        assert_eq!(of_futex(&[park, "std::thread::scoped::scope::<app::main::{closure#0}>"]), Join);
        assert_eq!(of_futex(&[park, "<parking_lot::raw_mutex::RawMutex>::lock_slow"]), Lock);
        let condition = "<parking_lot::condvar::Condvar>::wait_until_internal";
        assert_eq!(of_futex(&[condition, "<tokio::runtime::blocking::pool::Inner>::run"]), Parked);
    }

    #[test]
    fn work_beneath_a_pool_is_not_taken_for_the_want_of_it() {
        let pool = "<tokio::runtime::blocking::pool::Inner>::run";
        assert_eq!(
            of_futex(&["<std::sys::sync::mutex::futex::Mutex>::lock_contended", pool]),
            Lock
        );
        assert_eq!(refined(WaitKind::Disk, [pool].into_iter()), WaitKind::Disk);
    }
}
