//! The architectures that the recorder is made for.

/// An architecture that the recorder is made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    X86_64,
    Aarch64,
}

impl Machine {
    pub const HOST: Option<Self> = if cfg!(target_arch = "x86_64") {
        Some(Self::X86_64)
    } else if cfg!(target_arch = "aarch64") {
        Some(Self::Aarch64)
    } else {
        None
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }
}

/// Where the program's instructions run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub machine: Machine,
    /// Whether that is inside qemu-user.
    pub is_emulated: bool,
}

/// Whether an x86-64 instruction is a jump or a call that names its target.
pub fn is_direct(instruction: &iced_x86::Instruction) -> bool {
    instruction.op0_kind() == iced_x86::OpKind::NearBranch64
}
