//! Builds the recorder for the machine that the command will run on, and lists its sources, from
//! which the command builds a cross target's. Translates the layout that the two share.

mod layout;

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    if env::var("CARGO_CFG_TARGET_OS").unwrap() != "linux" {
        // One plain refusal, in place of a page of compile errors.
        let target = env::var("TARGET").unwrap();
        return println!(
            "cargo::error=cargo-gprof works on Linux only, and this build is for {target}; \
             install it in a Linux container, a virtual machine or WSL 2"
        );
    }
    println!("cargo::rerun-if-changed=runtime");
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    let runtime = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("runtime");
    let names = files_in(&runtime, "");
    let plain = Vec::from_iter(names.iter().filter(|name| !name.starts_with("heap/")).cloned());

    let entry = |name| format!("({name:?}, include_str!({:?})),", runtime.join(name));
    let entries: String = names.iter().map(entry).collect();
    fs::write(out.join("recorder-sources.rs"), format!("&[{entries}]")).unwrap();

    let header = fs::read_to_string(runtime.join("layout.h")).unwrap();
    fs::write(out.join("layout.rs"), layout::translate(&header)).unwrap();

    let libraries = [(out.join("recorder.so"), plain), (out.join("heap-recorder.so"), names)];
    let target = |part| env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap();
    let architecture = target("ARCH");
    let is_supported = [target("ENV"), target("ENDIAN"), target("POINTER_WIDTH")]
        == ["gnu", "little", "64"]
        && matches!(architecture.as_str(), "x86_64" | "aarch64");
    if !is_supported {
        // An empty library tells the command to use glibc's runtime.
        return libraries.iter().for_each(|(library, _)| fs::write(library, []).unwrap());
    }
    for (library, names) in libraries {
        compile(&runtime, &names, &architecture, &library);
    }
}

/// A folder's own files come before those of its folders. Constructors run in the order of the
/// link, and that of start.c must be the first.
fn files_in(runtime: &Path, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(runtime.join(folder)).unwrap().map(Result::unwrap);
    let mut names: Vec<_> =
        entries.map(|entry| format!("{folder}{}", entry.file_name().display())).collect();
    names.sort();
    let (folders, mut files): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| runtime.join(name).is_dir());
    files.extend(folders.iter().flat_map(|folder| files_in(runtime, &format!("{folder}/"))));
    files
}

fn compile(runtime: &Path, names: &[String], architecture: &str, library: &Path) {
    // Without the user's CFLAGS: a -pg or a sanitizer in them would break the recorder.
    let tool = cc::Build::new().get_compiler();
    let mut compiler = std::process::Command::new(tool.path());
    if tool.is_like_clang() {
        compiler.arg(format!("--target={}", env::var("TARGET").unwrap()));
    }
    let status = compiler
        .current_dir(runtime)
        .args(names.iter().filter(|name| name.ends_with(".c") || name.ends_with(".S")))
        .args(["@common.flags", &format!("@{architecture}.flags"), "-o"])
        .arg(library)
        .status()
        .expect("the recorder needs a C compiler");
    assert!(status.success(), "cannot compile the recorder");
}
