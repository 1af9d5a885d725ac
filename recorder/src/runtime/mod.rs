//! The one decision of which runtime ran, with its reason.

pub mod glibc;
pub mod program;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gprof_analysis::events::facts::{Fallback, Loss, Runtime};
use gprof_analysis::symbols::Inspection;

use crate::attach::Sampler;
use crate::launch::Launch;
use crate::options::Options;
use crate::preload::Recorder;
use program::Program;

/// What a program is started with. Only its run shows whether it takes the recorder.
pub enum Offer {
    Recorder(Box<Recorder>),
    /// With the reason, unless the user chose it.
    Glibc(Option<Fallback>),
    /// For a program that neither runtime reaches.
    Outside(Box<Sampler>),
}

/// The runtime that has the profile.
pub enum Ran {
    Recorder {
        recorder: Box<Recorder>,
        /// A `-pg` program that ran beside the recorded ones.
        left_out: Option<Loss>,
    },
    Glibc {
        /// The file whose `gmon.out` to read.
        program: PathBuf,
        fallback: Option<Fallback>,
    },
    Outside(Box<Sampler>),
}

impl Offer {
    pub fn to(profiled: &Program, launch: &Launch, options: &Options) -> Self {
        if options.runtime == Some(Runtime::Glibc) {
            return Self::Glibc(None);
        }
        if let Some(machine) = profiled.unreachable_on() {
            let sampler = Sampler::for_child(&profiled.path, machine, options.rate, options.waits);
            return Self::Outside(Box::new(sampler));
        }
        match profiled
            .target()
            .and_then(|target| Recorder::new(target, &profiled.path, launch, options))
        {
            Ok(recorder) => Self::Recorder(Box::new(recorder)),
            Err(fallback) => Self::Glibc(Some(fallback)),
        }
    }

    pub fn recorder(&mut self) -> Option<&mut Recorder> {
        match self {
            Self::Recorder(recorder) => Some(recorder),
            Self::Glibc(_) | Self::Outside(_) => None,
        }
    }

    /// Decides once the run is over. `started` has the executables that were seen in it.
    pub fn outcome(
        self,
        profiled: &Program,
        mut started: BTreeSet<PathBuf>,
        has_gmon: bool,
    ) -> Ran {
        let mut recorder = match self {
            Self::Recorder(recorder) => recorder,
            // A launcher, or a stripped program, may turn out to have written a profile.
            Self::Outside(sampler) if !has_gmon => return Ran::Outside(sampler),
            Self::Outside(_) => {
                let program = first_with_profiler(&started).unwrap_or(&profiled.path).into();
                return Ran::Glibc { program, fallback: Some(profiled.why_unreached()) };
            }
            Self::Glibc(fallback) => {
                // A script has no profiler, but what it starts may.
                let program = first_with_profiler([&profiled.path].into_iter().chain(&started));
                return Ran::Glibc { program: program.unwrap_or(&profiled.path).into(), fallback };
            }
        };
        recorder.close();
        if !recorder.has_counts() {
            if !recorder.was_loaded() || profiled.may_run_remotely() {
                let fallback = Some(profiled.why_unreached());
                return Ran::Glibc { program: profiled.path.clone(), fallback };
            }
            started.extend(recorder.not_loadable().iter().cloned());
            if let Some(program) = has_gmon.then(|| first_with_profiler(&started)).flatten() {
                let fallback = Some(Fallback::UnloadableChild);
                return Ran::Glibc { program: program.into(), fallback };
            }
        }
        // Either sign of such a program may be missing.
        let name = first_with_profiler(recorder.not_loadable()).and_then(Path::file_name);
        let name = name.map(|name| name.to_string_lossy().into_owned());
        let left_out = (name.is_some() || has_gmon).then_some(Loss::Unrecordable(name));
        Ran::Recorder { recorder, left_out }
    }
}

/// The first that starts the part of glibc which writes `gmon.out`.
fn first_with_profiler<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Option<&'a Path> {
    let mut paths = paths.into_iter().map(PathBuf::as_path);
    paths.find(|path| Inspection::of(path).is_ok_and(|it| it.instrumentation.linked))
}
