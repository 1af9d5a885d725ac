//! Finds out what a blocked thread waits for, and where.

use std::fs::File;

use gprof_analysis::events::off_cpu::WaitKind;
use gprof_analysis::events::{Address, StackId};
use rustc_hash::FxHashMap;

use super::kind;
use super::process::Process;
use super::stack::{self, Pages};
use super::task::{Blocked, Counters, Task};
use crate::code::files::{self, Files, GENERATED, LEFT_OUT, RECORDER};
use crate::shared_memory::Memory;
use crate::tally::Tally;
use crate::tally::open_calls::OpenCall;
use crate::unwind::{GUARDED_NUMBER, Stack, Unwinder};

const MOST_REMEMBERED: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub stack: StackId,
    pub kind: WaitKind,
}

/// What turns a blocked thread's registers into a stack of the tally's.
pub struct StackReader<'a> {
    pub files: &'a Files,
    pub unwinder: &'a mut Unwinder,
    pub tally: &'a mut Tally,
    /// The recorder's, where there is one.
    pub memory: Option<&'a Memory>,
}

/// A thread that was just found blocked.
pub struct Sighting<'a> {
    pub task: Task,
    pub blocked: Blocked,
    pub counters: Counters,
    pub schedstat: &'a File,
    pub memory: &'a File,
}

pub enum Reading {
    Wait(Wait),
    /// It ran meanwhile, so all but its innermost frame is left out.
    Partial(Wait),
    /// It waits for the recorder, which is no wait of the program's.
    InRecorder,
    /// The process has ended, or become another program.
    Gone,
}

/// The waits of one thread that were read undisturbed, by stack pointer, instruction and call.
///
/// A wait of microseconds often ends while its stack is being read. Leaving those out would favour
/// long waits, so they are taken to be what was last seen at that place.
#[derive(Default)]
pub struct Remembered(FxHashMap<(u64, u64, Option<i64>), Wait>);

impl Remembered {
    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl StackReader<'_> {
    pub fn read(&mut self, it: &Sighting, process: &Process, known: &mut Remembered) -> Reading {
        let pages = Pages::new(it.memory, it.schedstat, it.counters, it.blocked.sp);
        let Some(mappings) = process.mappings(it.memory, self.files) else { return Reading::Gone };
        let (files, signal_return) = (self.files, process.signal_return);
        let registers = stack::registers(&it.blocked);
        let frames = self.unwinder.unwind(registers, signal_return, &pages, &mappings, files);
        let Some(mut frames) = frames else { return Reading::InRecorder };
        // A function that calls no other keeps its caller in a register.
        if let Some(caller) =
            frames.get_mut(1).filter(|it| cfg!(target_arch = "aarch64") && it.module == GENERATED)
        {
            caller.module = LEFT_OUT;
        }

        let (place, is_sure) =
            ((it.blocked.sp, it.blocked.pc, it.blocked.call), !pages.was_disturbed());
        if !is_sure {
            if let Some(&wait) = known.0.get(&place) {
                return Reading::Wait(wait);
            }
            // Beneath a guard, even the innermost frame comes from memory, which has the call's number too.
            let is_guarded = files::place(&mappings, it.blocked.pc).module == RECORDER;
            let number = pages.read(it.blocked.sp.wrapping_add(GUARDED_NUMBER));
            frames.truncate((!is_guarded || number.map(|it| it as i64) == it.blocked.call).into());
            frames.push(Address { module: LEFT_OUT, in_module: 0 });
        }
        let Some(stack) = self.tally.stack(&frames) else { return Reading::Gone };
        let kind =
            kind::of(it.task, &it.blocked, |at| pages.read(at), |tid| process.tids.contains(&tid));
        let wait = Wait { stack, kind };
        if !is_sure {
            return Reading::Partial(wait);
        }
        if known.len() >= MOST_REMEMBERED {
            known.0.clear();
        }
        known.0.insert(place, wait);
        Reading::Wait(wait)
    }

    /// The timed call that a thread is in.
    pub fn open_call(&self, Task { pid, tid }: Task) -> Option<OpenCall> {
        self.tally.open_calls.watch(pid, tid, self.memory?)
    }

    /// The stack that is only the label of a file, such as [`READY`](crate::code::files::READY).
    pub fn label(&mut self, module: usize) -> StackId {
        self.tally.stack(&[Address { module, in_module: 0 }]).expect("it has a frame")
    }
}
