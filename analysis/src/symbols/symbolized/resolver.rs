//! Names the addresses of one module.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use rustc_hash::FxHashSet;

use super::build_info::{Detail, FunctionBuild, ModuleBuild};
use super::lookups::{Answer, Question};
use super::named::{Frame, FunctionId, Identity};
use super::sources::Sources;
use crate::events::ordered::OrderedSet;
use crate::file;
use crate::symbols::source::Location;
use crate::symbols::{DebugFrame, Definition, Position, Symbol, function_name, is_split_body};

/// From glibc 2.41, every system call that can be cancelled is made in these.
const SYSTEM_CALL_HELPERS: [&str; 3] =
    ["__syscall_cancel", "__internal_syscall_cancel", "__syscall_cancel_arch"];

/// The functions and sources of all modules.
#[derive(Default)]
pub(super) struct Catalogue {
    /// Each with its module, and the object file of a static function.
    pub functions: OrderedSet<(Identity, usize, Option<usize>)>,
    pub builds: Vec<FunctionBuild>,
    pub sources: Sources,
    /// Of the real functions, as the debug information has them.
    definitions: Vec<(FunctionId, Definition)>,
    /// What was inlined into those, whether or not a sample hit it.
    inlined: Vec<Arc<Definition>>,
    /// Whether the module being read shares its functions with the other programs of a suite.
    pub is_in_suite: bool,
}

/// What is at an address.
#[derive(Clone, Debug)]
pub(super) struct Place {
    /// Innermost first; never empty.
    pub frames: Vec<Frame>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Function,
    /// The body that gcc split off a function.
    SplitBody,
    /// A function of a language's runtime that has no name, or one that tells nothing.
    RuntimeHelper,
    /// In no function that is known.
    Nameless,
}

pub(super) struct Resolver<'a> {
    module: usize,
    module_name: &'a str,
    is_runtime: bool,
    built: Option<SystemTime>,
    detail: Detail,
}

impl Catalogue {
    fn add(
        &mut self,
        identity: Identity,
        object_file: Option<usize>,
        build: FunctionBuild,
    ) -> FunctionId {
        // Each program numbers its object files anew, but a location tells functions apart too.
        let module = if self.is_in_suite { usize::MAX } else { build.module };
        let object_file = object_file.filter(|_| !self.is_in_suite || identity.location.is_none());
        let (id, is_new) = self.functions.insert_full((identity, module, object_file));
        if is_new {
            self.builds.push(build);
        }
        id
    }

    /// The real functions that also have a copy in one that ran, where nothing counted them.
    pub fn also_inlined(&self) -> Vec<FunctionId> {
        let inlined = FxHashSet::from_iter(self.inlined.iter().map(|copy| copy.key()));
        let definitions = self.definitions.iter();
        definitions.filter(|it| inlined.contains(&it.1.key())).map(|it| it.0).collect()
    }

    /// Whether two rows are one function of the source, inlined or not.
    pub fn are_one(&self, one: FunctionId, other: FunctionId) -> bool {
        let (one, other) = (&self.functions[one].0, &self.functions[other].0);
        // A static C++ function has its parameters in its symbol only.
        let stems = [one, other].map(|function| function.name.split('(').next());
        one.location == other.location && stems[0] == stems[1]
    }
}

impl<'a> Resolver<'a> {
    pub fn new(module: usize, module_name: &'a str, build: &ModuleBuild, detail: Detail) -> Self {
        let binary = build.binary.as_ref();
        let built = binary.and_then(|binary| file::modified(&binary.path));
        Self {
            module,
            module_name,
            is_runtime: binary.is_some() && build.is_runtime(),
            built,
            detail,
        }
    }

    /// A place for each of the question's addresses.
    pub fn resolve(
        &self,
        question: Question,
        mut answer: Answer,
        catalogue: &mut Catalogue,
    ) -> Vec<Place> {
        let Question { symbol, addresses } = question;
        let Some(symbol) = symbol else {
            let frames = vec![Frame { function: self.nameless(catalogue), location: None }];
            return vec![Place { frames, kind: Kind::Nameless }; addresses.len()];
        };
        let mut frames = std::mem::take(&mut answer.frames);
        frames.resize(addresses.len(), Vec::new());
        frames.iter_mut().for_each(join_split_bodies);
        let outermost = frames[0].last().cloned().unwrap_or_default();
        let host = self.host(symbol, outermost, addresses[0], answer, catalogue);
        frames.into_iter().map(|found| self.place(symbol, host, found, catalogue)).collect()
    }

    fn place(
        &self,
        symbol: &Symbol,
        host: FunctionId,
        mut found: Vec<DebugFrame>,
        catalogue: &mut Catalogue,
    ) -> Place {
        let outermost = found.pop().unwrap_or_default();
        let compiled_in = catalogue.builds[host].unit.as_ref().map(|unit| unit.compiled_in.clone());
        let compiled_in = compiled_in.unwrap_or_default();

        let mut frames = Vec::with_capacity(found.len() + 1);
        for frame in found {
            let Some(name) = frame.name else { continue };
            let location = self.locate(frame.declared.as_ref(), &compiled_in, catalogue);
            let identity = Identity {
                name,
                module: self.module_name.to_owned(),
                location,
                inlined: true,
                ..Identity::default()
            };
            let build = FunctionBuild {
                module: self.module,
                is_declared_inline: frame.is_declared_inline,
                coroutine: frame.coroutine,
                ..FunctionBuild::default()
            };
            let function = catalogue.add(identity, None, build);
            frames.push(Frame {
                function,
                location: self.locate(frame.reached.as_ref(), &compiled_in, catalogue),
            });
        }
        frames.push(Frame {
            function: host,
            location: self.locate(outermost.reached.as_ref(), &compiled_in, catalogue),
        });
        let is_helper = symbol.is_unnamed() || SYSTEM_CALL_HELPERS.contains(&symbol.name.as_str());
        let kind = match is_split_body(&symbol.name) {
            true => Kind::SplitBody,
            false if is_helper && self.is_runtime => Kind::RuntimeHelper,
            false => Kind::Function,
        };
        Place { frames, kind }
    }

    fn host(
        &self,
        symbol: &Symbol,
        frame: DebugFrame,
        address: u64,
        Answer { unit, declared, copies, .. }: Answer,
        catalogue: &mut Catalogue,
    ) -> FunctionId {
        let compiled_in = unit.as_ref().map_or(Path::new(""), |unit| &unit.compiled_in);
        let identity = Identity {
            name: match symbol.is_unnamed() {
                true => format!("{}+{:#x}", self.module_name, symbol.span.start),
                false => function_name(&symbol.name),
            },
            module: self.module_name.to_owned(),
            location: self.locate(declared.as_ref(), compiled_in, catalogue),
            ..Identity::default()
        };
        let build = FunctionBuild {
            module: self.module,
            address: Some(address),
            coroutine: frame.coroutine,
            unit,
            ..FunctionBuild::default()
        };
        let host = catalogue.add(identity, symbol.object_file, build);
        let definition = frame.name.zip(frame.declared);
        let definition = definition.map(|(name, declared)| {
            (host, Definition { name, declared, coroutine: frame.coroutine })
        });
        catalogue.definitions.extend(definition);
        if self.detail == Detail::InlinedCopies {
            catalogue.builds[host].inlined_copies.extend(copies.iter().map(|it| it.name.clone()));
        }
        catalogue.inlined.extend(copies);
        host
    }

    fn nameless(&self, catalogue: &mut Catalogue) -> FunctionId {
        let module = self.module_name.to_owned();
        let name = if module.starts_with('[') { module.clone() } else { format!("[{module}]") };
        let build = FunctionBuild { module: self.module, ..FunctionBuild::default() };
        catalogue.add(Identity { name, module, ..Identity::default() }, None, build)
    }

    fn locate(
        &self,
        position: Option<&Position>,
        compiled_in: &Path,
        catalogue: &mut Catalogue,
    ) -> Option<Location> {
        Some(catalogue.sources.locate(position?, compiled_in, self.built))
    }
}

/// gcc shows a split body that it inlined back as a call from the function's own name. Real
/// recursion has a call somewhere else, and stays.
fn join_split_bodies(frames: &mut Vec<DebugFrame>) {
    frames.dedup_by(|outer, inner| {
        let is_same = outer.declared.is_some()
            && outer.declared == inner.declared
            && outer.name == inner.name;
        is_same && (outer.reached.is_none() || outer.reached == outer.declared)
    });
}
