//! Tells apart the synchronization primitives that the kernel sees as one futex.
//!
//! A primitive that is not listed keeps the kind that its system call suggested.

use super::Caller;
use crate::events::off_cpu::WaitKind::{self, Accept, Condition, Events, Join, Lock, Parked};
use crate::symbols::owner::Owner;

/// Whole paths of modules, types and functions.
const RUST: &[(&str, WaitKind)] = &[
    ("std::sys::sync::mutex", Lock),
    ("std::sys::sync::rwlock", Lock),
    ("std::sys::sync::once", Lock),
    ("parking_lot::raw_mutex", Lock),
    ("parking_lot::raw_rwlock", Lock),
    ("parking_lot::once", Lock),
    ("std::sys::sync::condvar", Condition),
    ("std::sys::sync::thread_parking", Condition),
    ("std::sync::barrier", Condition),
    ("std::sync::mpmc", Condition),
    ("std::sync::mpsc", Condition),
    ("parking_lot::condvar", Condition),
    ("crossbeam_channel", Condition),
    ("parking", Condition),
    ("tokio::sync::mutex", Lock),
    ("tokio::sync::rwlock", Lock),
    ("std::thread::JoinHandle", Join),
    ("std::thread::join_handle", Join),
    ("std::thread::scoped", Join),
    // Until the other workers have done their part of a job.
    ("rayon_core::latch", Join),
    ("rayon_core::sleep", Join),
];

/// Families of POSIX functions, by how their names start.
const POSIX: &[(&str, WaitKind)] = &[
    ("pthread_mutex_", Lock),
    ("pthread_rwlock_", Lock),
    ("pthread_once", Lock),
    ("pthread_cond_", Condition),
    ("pthread_barrier_", Condition),
    ("sem_", Condition),
    ("pthread_join", Join),
    ("pthread_timedjoin", Join),
    ("pthread_clockjoin", Join),
];

/// Runs of format 2 have `parked` in place of what was seen, so these tell what that was.
const BEHIND_PARKED: &[(&str, WaitKind)] = &[
    ("accept", Accept),
    ("epoll_", Events),
    ("poll", Events),
    ("ppoll", Events),
    ("select", Events),
    ("pselect", Events),
];

/// What was `seen`, made more exact by the frames between the kernel and the user's code.
pub(super) fn refined(seen: WaitKind, stack: &[Caller]) -> WaitKind {
    let library = stack.iter().take_while(|caller| caller.owner != Owner::Project);
    let seen = match seen {
        Parked => library.clone().find_map(|it| in_family(it, BEHIND_PARKED)).unwrap_or(Condition),
        seen => seen,
    };
    let meaning = |caller: &Caller| {
        let in_rust = RUST.iter().find(|(item, _)| caller.is_in(item)).map(|&(_, kind)| kind);
        in_rust.or_else(|| in_family(caller, POSIX))
    };
    match seen {
        // A lock is built on parking and a channel on a lock, so the outer name knows better.
        Lock | Condition | Join => library.filter_map(meaning).last().unwrap_or(seen),
        _ => seen,
    }
}

fn in_family(caller: &Caller, families: &[(&str, WaitKind)]) -> Option<WaitKind> {
    let name = caller.path.trim_start_matches('_');
    let family = families.iter().find(|(start, _)| name.starts_with(start));
    family.filter(|_| caller.owner == Owner::Toolchain).map(|&(_, kind)| kind)
}

#[cfg(test)]
mod tests {
    use super::super::stack;
    use super::*;

    const PARK: &str = "std::sys::sync::thread_parking::futex::Parker::park";

    #[test]
    fn the_outer_name_tells_what_a_futex_is_for() {
        let of_futex = |names: &[&str]| refined(Lock, &stack(names));
        assert_eq!(of_futex(&["syscall", PARK]), Condition);
        assert_eq!(of_futex(&[PARK, "std::thread::scoped::scope::<app::main::{closure#0}>"]), Join);
        assert_eq!(of_futex(&[PARK, "<parking_lot::raw_mutex::RawMutex>::lock_slow"]), Lock);
        assert_eq!(of_futex(&["__pthread_clockjoin_ex"]), Join);
    }

    #[test]
    fn a_type_argument_or_a_part_of_a_name_tells_nothing() {
        for name in ["queue::take::<std::sync::mpsc::Sender<u8>>", "parking_meter::wait"] {
            assert_eq!(refined(Lock, &stack(&["syscall", name])), Lock);
        }
    }

    #[test]
    fn a_wait_that_was_stored_as_parked_gets_its_own_kind_back() {
        assert_eq!(refined(Parked, &stack(&["sem_wait", "app::acquire"])), Condition);
        assert_eq!(refined(Parked, &stack(&["accept4", "app::serve"])), Accept);
    }
}
