//! What a thread waits for, as far as its system call tells. The analysis goes on by names.

use std::os::unix::fs::FileTypeExt;

use gprof_analysis::events::off_cpu::WaitKind;

use super::task::{Blocked, Task};

/// A `poll` or `select` of more descriptors is an event loop.
const MOST_POLLED: u64 = 4;
/// Since Linux 6.7, on every architecture.
const SYS_FUTEX_WAIT: i64 = 455;
/// No pointer is smaller.
const LOWEST_ADDRESS: u64 = 4096;

/// `read` gives a word of the thread's memory, and `is_thread` knows the ids of its process.
pub fn of(
    task: Task,
    blocked: &Blocked,
    read: impl Fn(u64) -> Option<u64>,
    is_thread: impl Fn(u32) -> bool,
) -> WaitKind {
    let [first, second, third, fourth, ..] = blocked.arguments;
    let disk_or = |other| if task.state() == Some('D') { WaitKind::Disk } else { other };
    let polled = || {
        // An entry starts with its descriptor.
        let descriptor = |at: u64| Some(half_word(at, &read)? as i32);
        let entries = (0..second.min(MOST_POLLED + 1)).map(|index| first.wrapping_add(index * 8));
        of_descriptors(task, entries.filter_map(descriptor).filter(|&it| it >= 0).collect())
    };
    let selected = || {
        let sets = [second, third].into_iter().filter(|&set| set != 0).filter_map(&read);
        let set = sets.fold(0, |all, set| all | set);
        match first as i32 {
            end @ ..=64 => of_descriptors(task, (0..end).filter(|it| set >> it & 1 == 1).collect()),
            _ => WaitKind::Events,
        }
    };
    let Some(call) = blocked.call else { return disk_or(WaitKind::Other) };
    let call = match call {
        libc::SYS_restart_syscall => resumed(blocked.arguments, &read),
        call => modern(call),
    };
    match call {
        libc::SYS_futex => of_futex(second as i32, third as u32, fourth != 0, is_thread),
        libc::SYS_futex_waitv | SYS_FUTEX_WAIT => WaitKind::Condition,
        libc::SYS_flock | libc::SYS_fcntl | libc::SYS_semop | libc::SYS_semtimedop => {
            WaitKind::Lock
        }
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => WaitKind::Sleep,
        libc::SYS_wait4 | libc::SYS_waitid | libc::SYS_clone | libc::SYS_clone3 => WaitKind::Child,
        libc::SYS_rt_sigsuspend | libc::SYS_rt_sigtimedwait => WaitKind::Signal,
        libc::SYS_accept | libc::SYS_accept4 => WaitKind::Accept,
        libc::SYS_msgrcv
        | libc::SYS_msgsnd
        | libc::SYS_mq_timedreceive
        | libc::SYS_mq_timedsend => WaitKind::Pipe,
        libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 | libc::SYS_io_uring_enter => {
            WaitKind::Events
        }
        libc::SYS_ppoll => polled(),
        libc::SYS_pselect6 => selected(),
        // An `open` that can be interrupted waits for the other end of a named pipe.
        libc::SYS_openat if task.state() == Some('S') => WaitKind::Pipe,
        call if ON_A_SOCKET.contains(&call) => WaitKind::Socket,
        call if ON_A_DISK.contains(&call) => WaitKind::Disk,
        call if ON_A_DESCRIPTOR.contains(&call) => of_descriptor(task, first as i32),
        libc::SYS_mmap | libc::SYS_munmap | libc::SYS_mremap | libc::SYS_mprotect => {
            WaitKind::Other
        }
        libc::SYS_brk | libc::SYS_madvise => WaitKind::Other,
        _ => disk_or(WaitKind::Other),
    }
}

const ON_A_SOCKET: [i64; 7] = [
    libc::SYS_connect,
    libc::SYS_recvfrom,
    libc::SYS_recvmsg,
    libc::SYS_recvmmsg,
    libc::SYS_sendto,
    libc::SYS_sendmsg,
    libc::SYS_sendmmsg,
];
/// Any other call that cannot be interrupted is taken for one of these.
const ON_A_DISK: [i64; 7] = [
    libc::SYS_fsync,
    libc::SYS_fdatasync,
    libc::SYS_sync,
    libc::SYS_syncfs,
    libc::SYS_msync,
    libc::SYS_openat,
    libc::SYS_io_getevents,
];
const ON_A_DESCRIPTOR: [i64; 12] = [
    libc::SYS_read,
    libc::SYS_readv,
    libc::SYS_pread64,
    libc::SYS_preadv,
    libc::SYS_preadv2,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_pwrite64,
    libc::SYS_pwritev,
    libc::SYS_pwritev2,
    libc::SYS_splice,
    libc::SYS_ioctl,
];

/// The call that stands for one of x86-64's older ones on every architecture.
fn modern(call: i64) -> i64 {
    #[cfg(target_arch = "x86_64")]
    let call = match call {
        libc::SYS_poll => libc::SYS_ppoll,
        libc::SYS_select => libc::SYS_pselect6,
        libc::SYS_epoll_wait => libc::SYS_epoll_pwait,
        libc::SYS_pause => libc::SYS_rt_sigsuspend,
        libc::SYS_vfork => libc::SYS_clone,
        libc::SYS_open => libc::SYS_openat,
        libc::SYS_sendfile => libc::SYS_write,
        other => other,
    };
    call
}

/// The call that `restart_syscall` goes on with after a stop: a sleep, a `poll` or a futex's timed
/// wait. Its number is lost, but its arguments are still in their registers.
fn resumed([first, second, third, ..]: [u64; 6], read: impl Fn(u64) -> Option<u64>) -> i64 {
    let is_wait =
        matches!(second as i32 & libc::FUTEX_CMD_MASK, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET);
    match second {
        // A clock's id comes first, or the second is where to put the time that is left.
        _ if first < LOWEST_ADDRESS => libc::SYS_clock_nanosleep,
        0 | LOWEST_ADDRESS.. => libc::SYS_nanosleep,
        _ if is_wait && half_word(first, read) == Some(third as u32) => libc::SYS_futex,
        _ => libc::SYS_ppoll,
    }
}

fn half_word(at: u64, read: impl Fn(u64) -> Option<u64>) -> Option<u32> {
    Some((read(at & !7)? >> ((at & 4) * 8)) as u32)
}

/// For where the C library has no symbols. `expected` is the value that the word has meanwhile.
fn of_futex(
    operation: i32,
    expected: u32,
    is_timed: bool,
    is_thread: impl Fn(u32) -> bool,
) -> WaitKind {
    // The kernel clears a word when a thread ends, and wakes it as if processes shared it. That word
    // is the thread's id, or from glibc 2.43 its state. A shared mutex has its bitset only if timed.
    let is_shared = operation & libc::FUTEX_PRIVATE_FLAG == 0;
    match operation & libc::FUTEX_CMD_MASK {
        libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET if expected == 0 => WaitKind::Condition,
        _ if !is_shared || expected & libc::FUTEX_WAITERS != 0 => WaitKind::Lock,
        libc::FUTEX_WAIT_BITSET if !is_timed => WaitKind::Join,
        libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET if is_thread(expected) => WaitKind::Join,
        _ => WaitKind::Lock,
    }
}

fn of_descriptors(task: Task, descriptors: Vec<i32>) -> WaitKind {
    let mut kinds = descriptors.iter().map(|&number| of_descriptor(task, number));
    match kinds.next() {
        None => WaitKind::Sleep,
        Some(first) if descriptors.len() as u64 <= MOST_POLLED && kinds.all(|it| it == first) => {
            first
        }
        Some(_) => WaitKind::Events,
    }
}

fn of_descriptor(task: Task, number: i32) -> WaitKind {
    let Some(target) = task.descriptor(number) else { return WaitKind::Other };
    let is_named_pipe = || {
        let link = task.path(&format!("fd/{number}"));
        // Asking about a file that does not answer would stall us too.
        task.state() == Some('S')
            && std::fs::metadata(link).is_ok_and(|it| it.file_type().is_fifo())
    };
    match &*target.to_string_lossy() {
        "anon_inode:[timerfd]" => WaitKind::Sleep,
        "anon_inode:[signalfd]" => WaitKind::Signal,
        "anon_inode:[pidfd]" => WaitKind::Child,
        it if it.starts_with("anon_inode:") => WaitKind::Events,
        it if it.starts_with("socket:") => WaitKind::Socket,
        it if it.starts_with("pipe:") || is_named_pipe() => WaitKind::Pipe,
        it if it.starts_with("/dev/pt") || it.starts_with("/dev/tty") => WaitKind::Terminal,
        _ => WaitKind::Disk,
    }
}
