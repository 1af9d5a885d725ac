//! Everything that we add to one build.

use std::ffi::OsString;
use std::path::PathBuf;

use gprof_analysis::events::facts::CargoRoute;
use gprof_analysis::render::text::shell_command;
use gprof_recorder::launch::command_of;

use super::compilers::Compilers;
use super::settings::Settings;
use super::wrappers::{self, CompilerPlan, RustcPlan};
use super::{BuildOptions, CargoOptions, Project, Verb, allocator_entries, rust_flags};
use crate::build::patch::entry_nops;
use crate::build::shims::{
    Machine, PREFIX_VARIABLE, Shim, ShimScripts, Toolbox, fingerprint, linked_runtime, own_file,
};
use crate::console;
use crate::failure::{Failure, OrFail, Result};

/// A build that is ready for Cargo.
pub struct BuildPlan {
    pub(super) options: CargoOptions,
    pub(super) build: BuildOptions,
    pub(super) settings: Settings,
    pub(super) target: String,
    /// Cargo's target folder for this build alone.
    pub(super) folder: PathBuf,
    pub(super) toolbox: Toolbox,
    /// What we set for Cargo and its build scripts, and take back for the program.
    pub(super) environment: Vec<(String, OsString)>,
    /// Empty for this machine's own target.
    pub(super) cross_compiler: Vec<OsString>,
    counts_rust: bool,
}

impl BuildPlan {
    /// Decides on the flags, and puts the wrappers that add them in place.
    pub fn new(project: &Project, options: &CargoOptions, build: &BuildOptions) -> Result<Self> {
        let settings = Settings::load(&options.config)?;
        let named_target = settings.named_target(options.target.as_deref())?;
        let host = settings.host()?.to_owned();
        let target = named_target.clone().unwrap_or_else(|| host.clone());
        require_profiling_support(&target)?;
        let compilers = Compilers::find(&settings, &target)?;
        let flags = build.c_flags();
        project.create_target_directory()?;
        let mut rustc = rust_flags::choose(&settings, build, project, &target);
        rustc.target.clone_from(&target);
        if named_target.is_none() {
            rustc.host_flags = settings.rustflags(&host)?;
        }
        let counts_rust = rust_flags::count_calls(&rustc.flags);
        let runtime =
            linked_runtime::source_for_rust(settings.variable("PROFILE_CLEAN_EXIT"), counts_rust);

        // Cargo cannot see what a wrapper adds, and many build scripts do not watch `CC`. So
        // builds that differ in any of it must not share a folder.
        let version = env!("CARGO_PKG_VERSION");
        let key = fingerprint((version, &target, &compilers, &flags, &rustc, &runtime));
        let folder = project.builds_directory().join(format!("{}{key}", label(build)));
        let toolbox = Toolbox::create(&folder.join("tools"))?;

        let cross_compiler =
            if target == host { Vec::new() } else { compilers.for_cross_target(&host, &target)? };
        let native: Vec<_> = compilers.c.words().iter().map(OsString::from).collect();
        let compiler = if target == host { &native } else { &cross_compiler };
        if rustc.has_nops {
            let object = folder.join("gprof_fentry.o");
            let object =
                own_file::compile(entry_nops::POINTER_SOURCE, command_of(compiler), object)?;
            rustc.nop_link_flags = entry_nops::link_flags(&object);
        }
        let object = linked_runtime::compile(&runtime, command_of(compiler), &folder)?;
        // As a library it goes before the C library, which it needs. A link argument would
        // go after, and GNU ld does not look back.
        let name = object.file_name().unwrap_or_default().display();
        rustc.link_flags.push(format!("-Lnative={}", folder.display()));
        rustc.link_flags.push(format!("-lstatic:+verbatim={name}"));
        rustc.entries_library = allocator_entries::library_in(&folder);
        let compiler = CompilerPlan {
            shim: Shim {
                flags,
                machine: Machine::of(&target, &[]),
                our_folders: vec![toolbox.folder().to_owned()],
                our_variables: Vec::new(),
            },
            host_output: folder.clone(),
            target_output: folder.join(&target),
        };
        toolbox.install(wrappers::RUSTC, &rustc)?;
        toolbox.install(wrappers::COMPILER, &compiler)?;
        toolbox.install(wrappers::RUNNER, &())?;

        let mut environment = wrapper_environment(&toolbox, &compilers, &settings, &target)?;
        environment.extend(toggle_environment(build));
        if build.heap {
            let symbols = allocator_entries::prepare(&settings, &target, &rustc.entries_library);
            environment.extend(symbols.map(|it| (allocator_entries::VARIABLE.into(), it.into())));
        }
        // Rust brings its own musl, and `musl-gcc` cannot link that as a static PIE.
        let is_hosts_processor = Machine::of(&target, &[]) == Machine::of(&host, &[]);
        if !is_hosts_processor && settings.linker(&target)?.is_none() {
            let linker = compilers.c.program().to_str().filter(|path| path.ends_with("-gcc"));
            environment
                .extend(linker.map(|path| (target_variable(&target, "LINKER"), path.into())));
        }
        if options.verbose > 0 {
            describe(&rustc, &compiler);
        }
        Ok(Self {
            options: options.clone(),
            build: build.clone(),
            counts_rust,
            settings,
            target,
            folder,
            toolbox,
            environment,
            cross_compiler,
        })
    }

    /// The words from which findings make commands that can be pasted.
    pub fn route(&self, verb: Verb, arguments: &[OsString]) -> CargoRoute {
        CargoRoute {
            subcommand: verb.to_string(),
            cargo_flags: self.options.repeated(),
            build_flags: self.build.repeated(),
            arguments: arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
            rust_counts: self.counts_rust,
        }
    }
}

/// `-pg` needs a runtime, and we read ELF and `gmon.out`.
pub fn require_profiling_support(target: &str) -> Result<()> {
    if gprof_build::can_profile(target) {
        return Ok(());
    }
    let failure = Failure::new(format_args!(
        "cannot profile for {target}: `-pg` needs Linux with glibc, or with musl on x86-64 or ARM"
    ));
    Err(match target.split_once("-linux-musl") {
        Some((machine, abi)) => {
            failure.help(format_args!("use `--target {machine}-linux-gnu{abi}`"))
        }
        None => failure.help("use a target such as `--target x86_64-unknown-linux-gnu`"),
    })
}

/// Makes a build's folder recognizable.
fn label(build: &BuildOptions) -> String {
    let level = build.opt_level.as_ref().map(|level| format!("O{level}-")).unwrap_or_default();
    level + if build.no_inline { "no-inline-" } else { "" }
}

/// Leads Cargo and the build scripts to our wrappers.
fn wrapper_environment(
    toolbox: &Toolbox,
    compilers: &Compilers,
    settings: &Settings,
    target: &str,
) -> Result<Vec<(String, OsString)>> {
    let path = settings.variable("PATH").unwrap_or_default();
    let prefix = settings.variable(PREFIX_VARIABLE);
    let shim_scripts = ShimScripts::find(&path, &compilers.variables, prefix.as_deref());
    let folders = [toolbox.folder().to_owned()].into_iter().chain(std::env::split_paths(&path));
    let path = std::env::join_paths(folders).or_cannot("put the target folder on the PATH")?;
    let mut environment = vec![
        ("PATH".into(), path),
        ("RUSTC_WRAPPER".into(), toolbox.wrapper(wrappers::RUSTC).into()),
        (wrappers::WRAPPER_VARIABLE.into(), settings.rustc_wrapper().unwrap_or_default().into()),
        (target_variable(target, "RUNNER"), wrappers::RUNNER.into()),
    ];
    environment.extend(shim_scripts.install(toolbox, &toolbox.wrapper(wrappers::COMPILER))?);
    Ok(environment)
}

/// Tells a crate that uses `gprof-build` that this is a profiled build, and that the clean exit is
/// ours to decide on.
fn toggle_environment(build: &BuildOptions) -> [(String, OsString); 5] {
    [
        ("PROFILE", "1"),
        ("PROFILE_NO_INLINE", if build.no_inline { "1" } else { "0" }),
        ("PROFILE_KEEP_TAIL_CALLS", if build.keep_tail_calls { "1" } else { "0" }),
        ("PROFILE_OPT_LEVEL", build.opt_level.as_deref().unwrap_or_default()),
        ("PROFILE_CLEAN_EXIT", "0"),
    ]
    .map(|(name, value)| (name.to_owned(), value.into()))
}

pub fn target_variable(target: &str, setting: &str) -> String {
    format!("CARGO_TARGET_{}_{setting}", target.to_uppercase().replace(['-', '.'], "_"))
}

fn describe(rustc: &RustcPlan, compiler: &CompilerPlan) {
    let adding = |tool: &str, flags: &[String]| {
        console::status("Adding", format_args!("to {tool}: {}", shell_command(flags)));
    };
    compiler.shim.flags.describe();
    // As for a crate of a release build.
    adding("rustc", &rustc.flags_for(&["rustc", "-Copt-level=3"]));
    adding("rustc when it links a program", &rustc.link_flags);
}
