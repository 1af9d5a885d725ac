//! The calls and jumps between the functions of all modules.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::image::{Image, Link, hot_name};
use crate::events::{Address, CountedArc};
use crate::symbols::{Binary, Call};

/// Where a call or a jump leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Target<'a> {
    /// By its first address.
    Function(Address),
    /// A function of the system's libraries, by the name that was called.
    Import(&'a str),
    /// Somewhere in the system's libraries, whose tail calls are their own affair.
    System,
    Pointer,
}

/// How a function can end.
#[derive(Default)]
pub(super) struct Endings<'a> {
    /// Each with its own address.
    pub tail_calls: Vec<(Address, Target<'a>)>,
    pub can_return: bool,
    pub is_counted: bool,
}

/// Each function is read when it is first asked about.
pub(super) struct Code<'a> {
    images: Vec<Option<Image<'a>>>,
    /// Each module's calls of the counting hook.
    hooks: FxHashSet<(usize, Call)>,
    exports: OnceCell<FxHashMap<&'a str, Target<'a>>>,
    endings: RefCell<FxHashMap<Address, Rc<Endings<'a>>>>,
}

impl Target<'_> {
    pub fn leads_to(self, callee: Self) -> bool {
        self == callee || matches!((self, callee), (Self::Import(_), Self::System))
    }

    pub fn function(self) -> Option<Address> {
        if let Self::Function(function) = self { Some(function) } else { None }
    }
}

impl<'a> Code<'a> {
    pub fn new(binaries: &[Option<&'a Binary>], arcs: &[CountedArc]) -> Self {
        // A `gmon.out` has the hook's return address, and the recorder the byte before.
        let hooks = arcs.iter().filter(|arc| arc.import.is_none()).filter_map(
            |&CountedArc { callee, .. }| {
                let call = |end| binaries[callee.module]?.call_returning_to(end);
                let hook =
                    call(callee.in_module).or_else(|| call(callee.in_module.wrapping_add(1)))?;
                (hook != Call::Indirect).then_some((callee.module, hook))
            },
        );
        Self {
            images: binaries.iter().map(|binary| Image::of((*binary)?)).collect(),
            hooks: hooks.collect(),
            exports: OnceCell::new(),
            endings: RefCell::default(),
        }
    }

    /// What `address` lies in; `None` in the PLT, and in code with no bounds.
    pub fn holder(&self, address: Address) -> Option<Target<'a>> {
        let image = self.images[address.module].as_ref()?;
        if image.binary.is_systems() {
            return Some(Target::System);
        }
        let piece = image.binary.symbols.at(address.in_module)?;
        let start = image.function_of(piece).filter(|&start| !image.is_in_plt(start))?;
        Some(Target::Function(Address { in_module: start, ..address }))
    }

    /// Where the call leads whose last byte is at `site`.
    pub fn called_at(&self, site: Address) -> Option<Target<'a>> {
        let binary = self.images[site.module].as_ref()?.binary;
        let call = binary.call_returning_to(site.in_module.checked_add(1)?)?;
        if self.hooks.contains(&(site.module, call)) {
            return None;
        }
        // The last bytes of a call through a pointer can pass for a direct one to nowhere.
        Some(self.target(site.module, call).unwrap_or(Target::Pointer))
    }

    /// The function that a call of `symbol` reaches.
    pub fn exported(&self, symbol: &'a str) -> Target<'a> {
        let exports = self.exports.get_or_init(|| {
            let mut exports = FxHashMap::default();
            for (module, image) in self.images.iter().enumerate() {
                let image = image.iter().filter(|image| !image.binary.is_systems());
                for (name, start) in image.flat_map(Image::exports) {
                    let function = start.map(|in_module| Address { module, in_module });
                    // Which of several was bound is not known here.
                    let sole = function.map_or(Target::Pointer, Target::Function);
                    exports.entry(name).and_modify(|it| *it = Target::Pointer).or_insert(sole);
                }
            }
            exports
        });
        exports.get(symbol).copied().unwrap_or(Target::Import(symbol))
    }

    pub fn may_be_pointed_to(&self, target: Target) -> bool {
        target.function().is_none_or(|function| {
            let image = self.images[function.module].as_ref();
            image.is_none_or(|image| image.is_pointed_to(function.in_module))
        })
    }

    pub fn endings(&self, function: Address) -> Rc<Endings<'a>> {
        let unreadable = || Endings { can_return: true, ..Endings::default() };
        let read = || Rc::new(self.read_endings(function).unwrap_or_else(unreadable));
        self.endings.borrow_mut().entry(function).or_insert_with(read).clone()
    }

    fn read_endings(&self, Address { module, in_module }: Address) -> Option<Endings<'a>> {
        let image = self.images[module].as_ref()?;
        let (binary, mut endings) = (image.binary, Endings::default());
        let mut pieces = vec![binary.symbols.at(in_module)?];
        endings.is_counted =
            binary.makes_early_call(pieces[0], |call| self.hooks.contains(&(module, call)));
        let mut next = 0;
        while let Some(piece) = pieces.get(next) {
            let exits = image.exits(piece.span.clone())?;
            endings.can_return |= exits.returns;
            for (from, jump) in exits.jumps {
                if let Call::Direct(to) = jump {
                    // Only a jump back through the hook is a call of the function itself.
                    let is_recursion = to == in_module && endings.is_counted;
                    if !is_recursion && pieces.iter().any(|piece| piece.span.contains(&to)) {
                        continue;
                    }
                    if let Some(cold) = binary.symbols.at(to).filter(|it| hot_name(it).is_some()) {
                        pieces.push(cold);
                        continue;
                    }
                }
                match self.target(module, jump) {
                    Some(to) => endings.tail_calls.push((Address { module, in_module: from }, to)),
                    None => endings.can_return = true,
                }
            }
            next += 1;
        }
        Some(endings)
    }

    /// `None` if no function starts there.
    fn target(&self, module: usize, call: Call) -> Option<Target<'a>> {
        let image = self.images[module].as_ref()?;
        match image.link(call) {
            Link::Address(_) if image.binary.is_systems() => Some(Target::System),
            Link::Address(in_module) => {
                image.binary.symbols.at(in_module).filter(|it| it.span.start == in_module)?;
                self.holder(Address { module, in_module })
            }
            Link::Symbol(symbol) => Some(self.exported(symbol)),
            Link::Pointer => Some(Target::Pointer),
        }
    }
}
