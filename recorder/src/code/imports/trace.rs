//! Follows a function's address from the load of its slot, to learn whether it is only called.
//!
//! Compilers keep it in a register across many calls, as LLVM does for Rust's `memcpy` in a loop,
//! and may spill it to the frame meanwhile.

use std::cell::{LazyCell, RefCell};
use std::iter;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::dynamic::{Dynamic, Kind, Relocation};
use super::step::{Cell, Flow, Registers, Step, Target};

const MOST_STEPS: usize = 100_000;

/// After a call of one of these comes unrelated code. One that is missing here can only make a
/// call pass for another use, which leaves it uncounted and the count marked.
const NEVER_RETURN: [&[u8]; 9] = [
    b"abort",
    b"exit",
    b"_exit",
    b"longjmp",
    b"_Unwind_Resume",
    b"__assert_fail",
    b"__cxa_rethrow",
    b"__cxa_throw",
    b"__stack_chk_fail",
];

pub trait InstructionSet {
    const ARGUMENTS: Registers;
    const RESULTS: Registers;
    const KEPT_BY_CALLS: Registers;
    const STACK_POINTER: Registers;
    const FRAME_POINTER: Registers;

    /// The instruction at the start of `bytes`.
    fn step(bytes: &[u8], address: u64) -> Option<Step>;

    /// Where the jump through a register at `address` may lead, if it is that of a `switch`.
    fn cases(_: &Code, _address: u64) -> Vec<u64> {
        Vec::new()
    }
}

type Functions<'a> = Box<dyn FnOnce() -> Vec<Range<u64>> + 'a>;

/// A file's code, and what is known of the functions that it calls.
pub struct Code<'a> {
    pub file: &'a Dynamic<'a>,
    functions: LazyCell<Vec<Range<u64>>, Functions<'a>>,
    /// By the address that each fills in.
    relocations: FxHashMap<u64, &'a Relocation<'a>>,
    returning: RefCell<FxHashMap<u64, bool>>,
}

impl<'a> Code<'a> {
    pub(super) fn new(file: &'a Dynamic<'a>, relocations: &'a [Relocation<'a>]) -> Self {
        Self {
            file,
            functions: LazyCell::new(Box::new(|| file.functions())),
            relocations: relocations.iter().map(|it| (it.place, it)).collect(),
            returning: RefCell::default(),
        }
    }

    pub fn function_at(&self, address: u64) -> Option<Range<u64>> {
        let before = self.functions.partition_point(|function| function.start <= address);
        self.functions[..before].last().filter(|function| function.contains(&address)).cloned()
    }

    /// Whether what is in `register` at `start` is called, and used for nothing else.
    pub fn is_only_called<I: InstructionSet>(&self, start: u64, register: Registers) -> bool {
        let (mut left, mut seen) = (vec![(start, register, None)], FxHashSet::default());
        let (mut spills, mut reloads) = (FxHashSet::default(), FxHashSet::default());
        let mut is_called = false;
        while let Some(state @ (address, before, mut spill)) = left.pop() {
            if (before == 0 && spill.is_none()) || !seen.insert(state) {
                continue;
            }
            let step = self.step::<I>(address).filter(|_| seen.len() < MOST_STEPS);
            let Some(step) = step.filter(|step| step.reads & before == 0) else { return false };
            let mut held = before & !step.writes;
            held |= step.copy.map_or(0, |(from, to)| if before & from == 0 { 0 } else { to });
            for (to, cell) in step.loads.into_iter().flatten().filter(|it| Some(it.1) == spill) {
                reloads.insert(cell);
                held |= to;
            }
            for (from, cell) in step.stores.into_iter().flatten() {
                if from & before != 0 {
                    spills.insert(*spill.insert(cell));
                } else if spill == Some(cell) {
                    spill = None;
                }
            }
            spill = spill.filter(|cell| step.writes & cell.base == 0);
            let called = match step.flow {
                Flow::Call(Target::Register(it)) | Flow::Jump(Target::Register(it)) => it & held,
                Flow::Call(Target::Spill(cell)) if spill == Some(cell) => {
                    reloads.insert(cell);
                    is_called = true;
                    0
                }
                _ => 0,
            };
            is_called |= called != 0;
            let is_argument = held & !called & I::ARGUMENTS != 0;
            let mut go_to = |address, held| left.push((address, held, spill));
            match step.flow {
                Flow::Next => go_to(step.next, held),
                Flow::Branch(target) => {
                    [target, step.next].into_iter().for_each(|it| go_to(it, held))
                }
                Flow::Jump(Target::At(target)) => go_to(target, held),
                Flow::Call(_) | Flow::Jump(_) if is_argument => return false,
                Flow::Return if held & I::RESULTS != 0 => return false,
                Flow::Jump(Target::Register(_)) if called == 0 => {
                    I::cases(self, address).into_iter().for_each(|case| go_to(case, held));
                }
                Flow::Call(target) if held & I::KEPT_BY_CALLS != 0 || spill.is_some() => {
                    let is_last = self.function_at(address).is_some_and(|it| it.end <= step.next);
                    if !is_last && self.returns::<I>(target) {
                        go_to(step.next, held & I::KEPT_BY_CALLS);
                    }
                }
                Flow::Call(_) | Flow::Jump(_) | Flow::Return | Flow::Trap => {}
            }
        }
        // One that is never loaded again is an argument.
        is_called
            && spills.iter().all(|&it| reloads.contains(&it) && self.is_private::<I>(start, it))
    }

    /// Whether a cell in the frame of the function at `address` is part of no variable that the
    /// function points to. Compilers keep their spills below those.
    fn is_private<I: InstructionSet>(&self, address: u64, cell: Cell) -> bool {
        let Some(function) = self.function_at(address) else { return false };
        let steps = Vec::from_iter(self.steps::<I>(function));
        let sets_up_frame = |step: &Step| step.copy == Some((I::STACK_POINTER, I::FRAME_POINTER));
        let is_below = |it: Cell| it.base == cell.base && it.offset <= cell.offset;
        (cell.base == I::STACK_POINTER || steps.iter().any(sets_up_frame))
            && !steps.iter().filter_map(|step| step.points_to).any(is_below)
    }

    fn step<I: InstructionSet>(&self, address: u64) -> Option<Step> {
        I::step(self.file.bytes_from(address), address)
    }

    fn steps<I: InstructionSet>(&self, span: Range<u64>) -> impl Iterator<Item = Step> {
        iter::successors(self.step::<I>(span.start), move |step| {
            (step.next < span.end).then(|| self.step::<I>(step.next))?
        })
    }

    /// False only if it certainly does not, as a panic.
    fn returns<I: InstructionSet>(&self, callee: Target) -> bool {
        let start = match callee {
            Target::At(start) => start,
            Target::Slot(slot) => match self.relocations.get(&slot) {
                Some(it) if it.kind == Kind::Relative => it.addend,
                it => return it.is_none_or(|it| !NEVER_RETURN.contains(&it.name)),
            },
            Target::Register(_) | Target::Spill(_) | Target::Unknown => return true,
        };
        if let Some(&known) = self.returning.borrow().get(&start) {
            return known;
        }
        // Noted first, since functions may jump to each other.
        self.returning.borrow_mut().insert(start, true);
        let returns = self.can_leave::<I>(start);
        self.returning.borrow_mut().insert(start, returns);
        returns
    }

    fn can_leave<I: InstructionSet>(&self, start: u64) -> bool {
        // An entry of the procedure linkage table is a jump, perhaps after a landing mark.
        let mut first = self.steps::<I>(start..u64::MAX).take(2).map(|step| step.flow);
        if let Some(Flow::Jump(slot @ Target::Slot(_))) = first.find(|it| !matches!(it, Flow::Next))
        {
            return self.returns::<I>(slot);
        }
        let Some(function) = self.function_at(start).filter(|it| it.start == start) else {
            return true;
        };
        let mut reached = start;
        let leaves = self.steps::<I>(function.clone()).any(|step| {
            reached = step.next;
            match step.flow {
                Flow::Branch(to) | Flow::Jump(Target::At(to)) => !function.contains(&to),
                Flow::Jump(_) | Flow::Return => true,
                Flow::Next | Flow::Call(_) | Flow::Trap => false,
            }
        });
        leaves || reached < function.end
    }
}
