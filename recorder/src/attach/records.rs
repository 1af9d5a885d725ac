//! The records that the kernel writes into a `perf_event` ring, as perf_event_open(2) lays them out.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use perf_event_open_sys::bindings as perf;

use crate::code::machine::Machine;
use crate::process::maps::Region;
use crate::unwind::tables::Registers;

/// What [`Record::parse`] expects of a sample.
pub const SAMPLE_FIELDS: u64 = (perf::PERF_SAMPLE_TID
    | perf::PERF_SAMPLE_TIME
    | perf::PERF_SAMPLE_PERIOD
    | perf::PERF_SAMPLE_REGS_USER
    | perf::PERF_SAMPLE_STACK_USER) as u64;

pub struct Record {
    /// On the monotonic clock.
    pub nanoseconds: u64,
    pub pid: u32,
    pub tid: u32,
    pub body: Body,
}

pub enum Body {
    Sample(Sample),
    /// Executable memory was mapped.
    Mapped(Region),
    /// The thread has a new name, which may come from an `exec`.
    Named {
        name: String,
        is_exec: bool,
    },
    /// It is a new thread, or a new process if `parent` is another.
    Started {
        parent: u32,
    },
    Ended,
    /// So many records found the ring full.
    Lost(u64),
}

pub struct Sample {
    /// The CPU time that it stands for.
    pub seconds: f64,
    pub is_in_kernel: bool,
    /// Those of user code, also during a system call.
    pub registers: Registers,
    /// From the stack pointer up.
    pub stack: Vec<u8>,
    /// Whether the stack goes on beyond that.
    pub is_cut: bool,
}

/// The kernel's numbers of the registers that unwinding needs. They arrive in this order.
pub fn register_mask(machine: Machine) -> u64 {
    match machine {
        // fp, sp, pc
        Machine::X86_64 => 0b111 << 6,
        // fp, lr, sp, pc
        Machine::Aarch64 => 0b1111 << 29,
    }
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take<const BYTES: usize>(&mut self) -> Option<[u8; BYTES]> {
        self.0.split_off(..BYTES)?.try_into().ok()
    }

    fn half(&mut self) -> Option<u32> {
        self.take().map(u32::from_ne_bytes)
    }

    fn word(&mut self) -> Option<u64> {
        self.take().map(u64::from_ne_bytes)
    }

    fn text(&self) -> &'a [u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

impl Record {
    /// `None` for a kind that is of no use to us. `bytes` start with the header.
    pub fn parse(bytes: &[u8], machine: Machine) -> Option<Self> {
        let mut fields = Fields(bytes);
        let (kind, flags) = (fields.half()?, fields.half()? & 0xffff);
        // Any record but a sample ends with its time.
        let mut nanoseconds = u64::from_ne_bytes(*bytes.last_chunk()?);
        let (pid, mut tid) = (fields.half()?, fields.half()?);
        let body = match kind {
            perf::PERF_RECORD_SAMPLE => {
                nanoseconds = fields.word()?;
                Body::Sample(Sample::parse(fields, flags, machine)?)
            }
            perf::PERF_RECORD_MMAP2 => {
                let (start, length, offset) = (fields.word()?, fields.word()?, fields.word()?);
                let (device, inode) = ((fields.half()?, fields.half()?), fields.word()?);
                fields.take::<16>()?;
                let path = OsStr::from_bytes(fields.text()).into();
                let end = start + length;
                Body::Mapped(Region { start, end, is_code: true, offset, device, inode, path })
            }
            perf::PERF_RECORD_COMM => Body::Named {
                name: String::from_utf8_lossy(fields.text()).into_owned(),
                is_exec: flags & perf::PERF_RECORD_MISC_COMM_EXEC != 0,
            },
            perf::PERF_RECORD_FORK | perf::PERF_RECORD_EXIT => {
                let parent = std::mem::replace(&mut tid, fields.half()?);
                if kind == perf::PERF_RECORD_FORK { Body::Started { parent } } else { Body::Ended }
            }
            perf::PERF_RECORD_LOST => Body::Lost(fields.word()?),
            _ => return None,
        };
        Some(Self { nanoseconds, pid, tid, body })
    }
}

impl Sample {
    fn parse(mut fields: Fields, flags: u32, machine: Machine) -> Option<Self> {
        let seconds = fields.word()? as f64 / 1e9;
        fields.word().filter(|&abi| abi == u64::from(perf::PERF_SAMPLE_REGS_ABI_64))?;
        let fp = fields.word()?;
        let lr = if machine == Machine::Aarch64 { fields.word()? } else { 0 };
        let (sp, pc) = (fields.word()?, fields.word()?);
        let room = fields.word()? as usize;
        let stack = fields.0.split_off(..room)?;
        // A thread that is ending has no stack any more, and then its length is left out too.
        let filled = fields.word().unwrap_or(0) as usize;
        Some(Self {
            seconds,
            is_in_kernel: flags & perf::PERF_RECORD_MISC_CPUMODE_MASK
                == perf::PERF_RECORD_MISC_KERNEL,
            registers: Registers { pc, sp, fp, lr, was_interrupted: true },
            stack: stack.get(..filled)?.to_vec(),
            is_cut: filled == room,
        })
    }
}
