//! Names the addresses of one module.

use std::path::Path;
use std::rc::Rc;
use std::time::SystemTime;

use rustc_hash::{FxHashMap, FxHashSet};

use super::build_info::{Detail, FunctionBuild};
use super::named::{Frame, FunctionId, Identity};
use super::sources::Sources;
use crate::events::ordered::OrderedSet;
use crate::file;
use crate::file::error::Fault;
use crate::symbols::owner::Owner;
use crate::symbols::source::Location;
use crate::symbols::{
    Binary, DebugFrame, DebugInfo, Definition, Position, Storage, Symbol, function_name,
    is_split_body,
};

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
    inlined: Vec<Rc<Definition>>,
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
    binary: Option<&'a Binary>,
    is_runtime: bool,
    built: Option<SystemTime>,
    debug_info: Option<DebugInfo<'a>>,
    detail: Detail,
    /// The first thing that was wrong with the debug information. Symbols serve in its place.
    pub fault: Option<Fault>,
    /// By the start of each symbol.
    hosts: FxHashMap<u64, FunctionId>,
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
    pub fn new(
        module: usize,
        module_name: &'a str,
        binary: Option<&'a Binary>,
        storage: &'a Storage,
        detail: Detail,
    ) -> Self {
        // The system's debug information is slow to unpack, and its lines are not the user's.
        let wanted = binary.filter(|binary| !binary.is_systems());
        let (debug_info, fault) =
            match wanted.map_or(Ok(None), |binary| DebugInfo::load(binary, storage)) {
                Ok(debug_info) => (debug_info, None),
                Err(fault) => (None, Some(fault)),
            };
        let built = binary.and_then(|binary| file::modified(&binary.path));
        Self {
            module,
            module_name,
            binary,
            is_runtime: binary.is_some_and(|binary| binary.owner() == Owner::Toolchain),
            built,
            debug_info,
            detail,
            fault,
            hosts: FxHashMap::default(),
        }
    }

    pub fn resolve(&mut self, address: u64, catalogue: &mut Catalogue) -> Place {
        let Some(symbol) = self.binary.and_then(|binary| binary.symbols.at(address)) else {
            let frames = vec![Frame { function: self.nameless(catalogue), location: None }];
            return Place { frames, kind: Kind::Nameless };
        };
        let mut found = self.debug_frames(address);
        join_split_bodies(&mut found);
        let outermost = found.pop().unwrap_or_default();
        let host = self.host(symbol, &outermost, address, catalogue);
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
        &mut self,
        symbol: &Symbol,
        frame: &DebugFrame,
        address: u64,
        catalogue: &mut Catalogue,
    ) -> FunctionId {
        if let Some(&host) = self.hosts.get(&symbol.span.start) {
            return host;
        }
        let unit = self.debug_info.as_ref().and_then(|debug_info| debug_info.unit(address));
        let compiled_in = unit.as_ref().map_or(Path::new(""), |unit| &unit.compiled_in);
        // Assembly, and clang's line tables, give lines but no declaration.
        let declared =
            frame.declared.clone().or_else(|| self.debug_frames(symbol.span.start).pop()?.reached);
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
        let definition = frame.name.clone().zip(frame.declared.clone());
        let definition = definition.map(|(name, declared)| (host, Definition { name, declared }));
        catalogue.definitions.extend(definition);
        let debug_info = self.debug_info.as_mut();
        let copies =
            debug_info.and_then(|it| it.inlined_into(symbol.span.start)).unwrap_or_default();
        if self.detail == Detail::InlinedCopies {
            catalogue.builds[host].inlined_copies.extend(copies.iter().map(|it| it.name.clone()));
        }
        catalogue.inlined.extend(copies);
        self.hosts.insert(symbol.span.start, host);
        host
    }

    fn nameless(&self, catalogue: &mut Catalogue) -> FunctionId {
        let module = self.module_name.to_owned();
        let name = if module.starts_with('[') { module.clone() } else { format!("[{module}]") };
        let build = FunctionBuild { module: self.module, ..FunctionBuild::default() };
        catalogue.add(Identity { name, module, ..Identity::default() }, None, build)
    }

    fn debug_frames(&mut self, address: u64) -> Vec<DebugFrame> {
        let frames = self
            .debug_info
            .as_mut()
            .map_or(Ok(Vec::new()), |debug_info| debug_info.frames(address));
        frames.unwrap_or_else(|fault| {
            self.fault.get_or_insert(fault);
            Vec::new()
        })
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
