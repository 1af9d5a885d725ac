//! Has the kernel sample threads by their CPU time. It stops none of them, and sends no signal.
//!
//! An event that new threads inherit must be bound to a processor. So each thread gets one for each
//! processor, and a processor's events share a ring. Closing them is all the cleaning up there is.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use perf_event_open_sys::bindings::{self as perf, perf_event_attr};
use perf_event_open_sys::ioctls;

use super::records::{self, Record};
use super::ring::Ring;
use crate::code::machine::Machine;

/// Of each sample's stack.
const STACK_BYTES: u32 = 32 << 10;
/// Rings are locked memory, of which a user has little.
const RING_BYTES: [usize; 5] = [4 << 20, 2 << 20, 1 << 20, 512 << 10, 128 << 10];

/// Whose samples are wanted.
#[derive(Clone, Copy)]
pub enum Sampled {
    /// With all that it starts from now on.
    Thread(u32),
    /// The programs that this thread of ours starts, from their first instruction.
    OurChildren,
}

pub struct PerfEvents {
    machine: Machine,
    /// Whether samples may be taken in the kernel too.
    pub sees_kernel: bool,
    /// The processors that are online, each with an idle event of ours that owns its ring.
    rings: Vec<(i32, File, Ring)>,
    clocks: Vec<File>,
}

impl PerfEvents {
    /// Samples nothing yet.
    pub fn open(machine: Machine) -> io::Result<Self> {
        let (owners, sees_kernel) = (idle_events(true).map(|events| (events, true)))
            .or_else(|_| idle_events(false).map(|events| (events, false)))?;
        let rings_of = |bytes| owners.iter().map(|(_, it)| Ring::of(it, bytes)).collect();
        let rings: Vec<Ring> = (RING_BYTES.into_iter())
            .find_map(|bytes| io::Result::ok(rings_of(bytes)))
            .ok_or(io::ErrorKind::OutOfMemory)?;
        let rings = owners.into_iter().zip(rings).map(|((cpu, event), ring)| (cpu, event, ring));
        Ok(Self { machine, sees_kernel, rings: rings.collect(), clocks: Vec::new() })
    }

    pub fn add(&mut self, sampled: Sampled, period_nanoseconds: u64) -> io::Result<()> {
        let mut wanted = attributes(perf::PERF_COUNT_SW_TASK_CLOCK, self.sees_kernel);
        wanted.sample_period = period_nanoseconds;
        wanted.sample_type = records::SAMPLE_FIELDS;
        wanted.sample_regs_user = records::register_mask(self.machine);
        wanted.sample_stack_user = STACK_BYTES;
        wanted.set_sample_id_all(1);
        wanted.set_inherit(1);
        wanted.set_task(1);
        wanted.set_comm(1);
        wanted.set_comm_exec(1);
        wanted.set_mmap(1);
        wanted.set_mmap2(1);
        let (tid, waits_for_exec) = match sampled {
            Sampled::Thread(tid) => (tid, 0),
            Sampled::OurChildren => (0, 1),
        };
        wanted.set_disabled(waits_for_exec);
        wanted.set_enable_on_exec(waits_for_exec);
        for (cpu, owner, _) in &self.rings {
            let event = open(wanted, tid, *cpu)?;
            // SAFETY: takes two descriptors of ours, and no pointer.
            if unsafe { ioctls::SET_OUTPUT(event.as_raw_fd(), owner.as_raw_fd() as _) } != 0 {
                return Err(io::Error::last_os_error());
            }
            self.clocks.push(event);
        }
        Ok(())
    }

    /// Stops all sampling. That is the one way to change a period: heirs would keep the old one, and
    /// the others' samples would go on naming it.
    pub fn clear(&mut self) {
        self.clocks.clear();
    }

    /// All that has come, in the order in which it happened, each with its processor.
    pub fn drain(&mut self) -> Vec<(i32, Record)> {
        let mut records = Vec::new();
        for (cpu, _, ring) in &mut self.rings {
            ring.drain(|bytes| {
                records.extend(Record::parse(bytes, self.machine).map(|it| (*cpu, it)))
            });
        }
        records.sort_by_key(|(_, record)| record.nanoseconds);
        records
    }
}

fn attributes(counter: u32, sees_kernel: bool) -> perf_event_attr {
    let mut wanted = perf_event_attr::default();
    (wanted.size, wanted.type_, wanted.config) =
        (perf::PERF_ATTR_SIZE_VER5, perf::PERF_TYPE_SOFTWARE, counter.into());
    wanted.clockid = libc::CLOCK_MONOTONIC;
    wanted.set_use_clockid(1);
    wanted.set_exclude_kernel((!sees_kernel).into());
    wanted.set_exclude_hv(1);
    wanted
}

/// One for each processor that is online.
fn idle_events(sees_kernel: bool) -> io::Result<Vec<(i32, File)>> {
    // SAFETY: takes no pointer.
    let processors = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) } as i32;
    let wanted = attributes(perf::PERF_COUNT_SW_DUMMY, sees_kernel);
    let is_offline = |error: &io::Error| error.raw_os_error() == Some(libc::ENODEV);
    let events = (0..processors).map(|cpu| Ok((cpu, open(wanted, 0, cpu)?)));
    events.filter(|event| !event.as_ref().is_err_and(is_offline)).collect()
}

/// The `tid` 0 is our own thread.
fn open(mut wanted: perf_event_attr, tid: u32, cpu: i32) -> io::Result<File> {
    // SAFETY: the pointer is to a local, and a new descriptor has no other owner.
    unsafe {
        let flags = perf::PERF_FLAG_FD_CLOEXEC.into();
        match perf_event_open_sys::perf_event_open(&mut wanted, tid as i32, cpu, -1, flags) {
            ..0 => Err(io::Error::last_os_error()),
            event => Ok(File::from_raw_fd(event)),
        }
    }
}
