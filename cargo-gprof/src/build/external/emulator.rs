//! How to run a program here that was built for another processor.

use std::env::consts::ARCH;
use std::path::Path;

use gprof_analysis::symbols::Inspection;
use object::elf::{EM_386, EM_AARCH64, EM_ARM, EM_PPC, EM_PPC64, EM_RISCV, EM_S390, EM_X86_64};

/// The words that start `program` under qemu-user; `None` if it runs as it is.
pub fn for_program(program: &Path) -> Option<Vec<String>> {
    let Inspection { machine, layout, is_static, is_for_musl, .. } =
        Inspection::of(program).ok()?;
    // QEMU's name for it, and Debian's for its C library.
    let (processor, triple) = match object::elf::Machine(machine) {
        EM_386 if ARCH.starts_with("x86") => return None,
        EM_386 => ("i386", "i686-linux-gnu"),
        EM_X86_64 => ("x86_64", "x86_64-linux-gnu"),
        EM_AARCH64 => ("aarch64", "aarch64-linux-gnu"),
        EM_ARM => ("arm", "arm-linux-gnueabihf"),
        EM_PPC => ("ppc", "powerpc-linux-gnu"),
        EM_PPC64 if layout.big_endian => ("ppc64", "powerpc64-linux-gnu"),
        EM_PPC64 => ("ppc64le", "powerpc64le-linux-gnu"),
        EM_RISCV => ("riscv64", "riscv64-linux-gnu"),
        EM_S390 => ("s390x", "s390x-linux-gnu"),
        _ => return None,
    };
    let libraries =
        Some(format!("/usr/{triple}")).filter(|it| !is_for_musl && Path::new(it).is_dir());
    let mut words = vec![format!("qemu-{processor}")];
    if !is_static {
        words.extend(["-L".to_owned(), libraries.unwrap_or_else(|| "SYSROOT".to_owned())]);
    }
    (processor != ARCH && !triple.starts_with(ARCH)).then_some(words)
}
