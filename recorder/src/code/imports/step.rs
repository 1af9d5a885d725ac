//! What following an address needs to know of an instruction, on any machine.

/// A set of general registers, one bit for each.
pub type Registers = u32;

/// A word in the function's frame, by the stack pointer or the frame pointer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cell {
    pub base: Registers,
    pub offset: i64,
}

/// Up to two registers, each with its cell.
pub type Moves = [Option<(Registers, Cell)>; 2];

/// One instruction, as far as it matters to an address in a register.
pub struct Step {
    pub next: u64,
    pub flow: Flow,
    /// Other than as the target of `flow`, the source of `copy` or `stores`, or in a test for null.
    pub reads: Registers,
    pub writes: Registers,
    /// From and to.
    pub copy: Option<(Registers, Registers)>,
    pub stores: Moves,
    pub loads: Moves,
    /// The cell whose address it computes.
    pub points_to: Option<Cell>,
}

impl Step {
    /// One that does nothing.
    pub fn to(next: u64) -> Self {
        let (stores, loads) = ([None; 2], [None; 2]);
        Self {
            next,
            flow: Flow::Next,
            reads: 0,
            writes: 0,
            copy: None,
            stores,
            loads,
            points_to: None,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Flow {
    Next,
    Branch(u64),
    Jump(Target),
    Call(Target),
    Return,
    Trap,
}

#[derive(Clone, Copy)]
pub enum Target {
    At(u64),
    Slot(u64),
    Register(Registers),
    Spill(Cell),
    Unknown,
}
