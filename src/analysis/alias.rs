//! What an instruction does to memory, and whether two accesses can touch the same byte.
//!
//! Only the distance between addresses with one base and index is true on every path. All else that is used here (objects, tags,
//! alignment) holds only where both accesses run, so it may order accesses but never justifies an equality.

use super::address::parameter;
use super::{Address, BaseIndex, Footprint, Tags, Verdicts};
use crate::ir::hash::Map;
use crate::ir::{
    AccessFlags, Arena, Attributes, Call, Function, ModRef, Module, Op, PointerFacts, SlotId, SymbolId, SymbolKind,
    Value,
};
use crate::target::Base;

/// What a pointer leads into.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Object {
    Slot(SlotId),
    Global(SymbolId),
    /// What is reached through this `noalias` parameter, or through this result of an allocation.
    Exclusive(Value),
    /// What is reached through some other parameter.
    Argument,
    Unknown,
}

impl From<Object> for Base {
    fn from(object: Object) -> Base {
        match object {
            Object::Slot(_) => Base::Slot,
            Object::Global(symbol) => Base::Symbol(symbol),
            _ => Base::Unknown,
        }
    }
}

/// Which pointers of unknown origin can lead to an object.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Reach {
    /// A slot or exclusive object whose address is only ever accessed.
    Sealed,
    /// One whose address also goes to copies, and to calls that do not capture it.
    Lent,
    /// One whose address has been handed on.
    Leaked,
    Global,
    Argument,
    Unknown,
}

impl Reach {
    /// Whether two objects that are not known to be the same can be.
    pub fn meets(self, other: Reach) -> bool {
        use Reach::*;
        match (self, other) {
            (Sealed | Lent, _) | (_, Sealed | Lent) => false,
            (Unknown, _) | (_, Unknown) | (Argument, Argument | Global) | (Global, Argument) => true,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Location {
    pub address: Address,
    /// In bytes. An access to a whole object has a base of its own, and size 0.
    pub size: u32,
    pub object: Object,
    pub tags: Tags,
    /// Nothing writes it while it can be read.
    pub invariant: bool,
    pub reach: Reach,
    base_align_log2: u8,
}

impl Location {
    /// Whether no call and no other thread can see it.
    pub fn is_private(&self) -> bool {
        self.reach == Reach::Sealed && matches!(self.object, Object::Slot(_))
    }

    /// The alignment that follows from the declaration of its base.
    pub fn known_align_log2(&self) -> u8 {
        self.base_align_log2.min(self.address.offset.trailing_zeros() as u8)
    }

    pub fn is_identified(&self) -> bool {
        !matches!(self.object, Object::Argument | Object::Unknown)
    }

    /// Where `inner` starts, if it lies wholly inside.
    pub fn holds(&self, inner: Address, size: u32) -> Option<u32> {
        let start = u32::try_from(inner.after(self.address)?).ok()?;
        (start.checked_add(size)? <= self.size).then_some(start)
    }

    /// Whether it can be read wherever its address is known.
    pub fn is_dereferenceable(&self, function: &Function, module: &Module) -> bool {
        self.address.is_dereferenceable(self.size, function, module)
    }

    /// Whether the two lie in different parts of whatever aligned unit holds them.
    fn is_out_of_phase(&self, other: &Location) -> bool {
        let unit = 1i64 << self.base_align_log2.min(other.base_align_log2).min(32);
        let ahead = other.address.offset.wrapping_sub(self.address.offset) & (unit - 1);
        ahead >= self.size.into() && unit - ahead >= other.size.into() && self.size != 0 && other.size != 0
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Effect {
    Read(Location),
    Write(Location),
    /// A call, a copy or fill, a fence, a volatile or atomic access. It may not return, and it may read and write all
    /// that is not private, unless its footprint says less.
    Barrier(Footprint),
}

/// Whether a load must not move across the operation, addresses aside.
pub(crate) fn may_write(function: &Function, op: Op) -> bool {
    match op.call() {
        // Any call may let a collector move objects.
        Some(call) => {
            !function.calls[call].attributes.contains(Attributes::NO_WRITE)
                || function.attributes.contains(Attributes::GC)
        }
        None => op.has_effect() && !op.is_terminator(),
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Default)]
    struct Usage: u8 {
        const LEAKED = 1;
        const READ = 2;
        const LENT = 4;
    }
}

fn usage_by_call(call: &Call, index: usize) -> Usage {
    if !call.spares_operand(index, PointerFacts::NO_CAPTURE) {
        return Usage::all();
    }
    if call.use_of_operand(index).contains(ModRef::READ) { Usage::LENT | Usage::READ } else { Usage::LENT }
}

/// Whether the call's result leads to memory that no other pointer does. A collector has pointers of its own.
fn allocates(function: &Function, call: &Call) -> bool {
    matches!(call.signature.results[..], [result] if result.noalias) && !function.attributes.contains(Attributes::GC)
}

/// What is known of one function's pointers. It stays true while values are replaced with equal ones.
pub(crate) struct Aliasing<'a> {
    pub module: &'a Module,
    verdicts: &'a mut Verdicts,
    objects: Vec<Option<Object>>,
    slots: Arena<SlotId, Usage>,
    exclusive: Map<Value, Usage>,
    /// Whether any object may be exclusive, and whether any may be that or a slot.
    has_exclusive: bool,
    has_own_objects: bool,
}

impl<'a> Aliasing<'a> {
    pub fn new(module: &'a Module, verdicts: &'a mut Verdicts, function: &Function) -> Self {
        let mut aliasing = Aliasing::on_demand(module, verdicts);
        aliasing.survey(function);
        aliasing
    }

    /// For a pass that may have no question. Before its first, it calls `survey_once`.
    pub fn on_demand(module: &'a Module, verdicts: &'a mut Verdicts) -> Self {
        Aliasing {
            module,
            verdicts,
            objects: Vec::new(),
            slots: Arena::default(),
            exclusive: Map::default(),
            has_exclusive: false,
            has_own_objects: false,
        }
    }

    pub fn survey_once(&mut self, function: &Function) {
        if self.objects.is_empty() {
            self.survey(function);
        }
    }

    /// Finds out anew where the addresses of slots and exclusive objects go.
    pub fn survey(&mut self, function: &Function) {
        self.objects.clear();
        self.objects.resize(function.insts.len(), None);
        self.exclusive.clear();
        // A collector or a second return from a call can reach a slot without having been given its address.
        let all_leak = function.attributes.contains(Attributes::GC) || function.calls_returns_twice();
        self.slots = Arena::filled(function.slots.len(), if all_leak { Usage::all() } else { Usage::empty() });
        let has_slots = function.slots.items.iter().any(|slot| slot.size != 0);
        self.has_exclusive = function.signature.params.iter().any(|param| param.noalias)
            || function.calls.items.iter().any(|call| allocates(function, call));
        self.has_own_objects = has_slots || self.has_exclusive;
        if !self.has_own_objects {
            self.slots.items.fill(Usage::all());
            return;
        }
        for block in &function.blocks.items {
            for inst in block.insts.iter().map(|&value| &function[value]) {
                // An address that is only accessed, added to or compared has not been handed on. Any other use may do
                // that.
                let first = match inst.op {
                    Op::Load(access) | Op::MaskedLoad(access) if access.is_simple() => Usage::READ,
                    Op::Store(access) | Op::MaskedStore(access) if access.is_simple() => Usage::empty(),
                    Op::PtrAdd | Op::Jump | Op::Branch | Op::Result(_) => continue,
                    op if op.is_int_compare() => continue,
                    Op::MemCopy(bulk) | Op::MemMove(bulk) | Op::MemSet(bulk) if !bulk.volatile => {
                        self.note(function, inst.args[0], Usage::LENT);
                        self.note(function, inst.args[1], Usage::LENT | Usage::READ);
                        continue;
                    }
                    Op::Call(call) | Op::Invoke(call) => {
                        for (index, &arg) in inst.args.iter().enumerate() {
                            if self.may_be_own(function, arg) {
                                self.note(function, arg, usage_by_call(&function.calls[call], index));
                            }
                        }
                        continue;
                    }
                    _ => Usage::all(),
                };
                for (index, &arg) in inst.args.iter().enumerate() {
                    self.note(function, arg, if index == 0 { first } else { Usage::all() });
                }
            }
            block.edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| self.note(function, arg, Usage::all()));
        }
    }

    /// False for most values that lead into no slot and no exclusive object.
    #[inline]
    fn may_be_own(&self, function: &Function, value: Value) -> bool {
        let inst = &function[value];
        let root = if matches!(inst.op, Op::PtrAdd) { &function[inst.args[0]] } else { inst };
        match root.op {
            Op::Slot(_) | Op::PtrAdd | Op::Copy => true,
            Op::Param | Op::Result(_) => self.has_exclusive,
            _ => false,
        }
    }

    #[inline]
    fn note(&mut self, function: &Function, value: Value, usage: Usage) {
        if !usage.is_empty() && function[value].ty.is_pointer() && self.may_be_own(function, value) {
            self.note_object(function, value, usage);
        }
    }

    fn note_object(&mut self, function: &Function, value: Value, usage: Usage) {
        match self.object(function, value) {
            Object::Slot(slot) => self.slots[slot] |= usage,
            Object::Exclusive(root) if usage != Usage::READ => *self.exclusive.entry(root).or_default() |= usage,
            _ => {}
        }
    }

    /// Whether anything can read the slot.
    pub fn is_read(&self, slot: SlotId) -> bool {
        self.slots[slot].contains(Usage::READ)
    }

    /// What a pointer leads into.
    pub fn object(&mut self, function: &Function, pointer: Value) -> Object {
        if self.objects.len() < function.insts.len() {
            self.objects.resize(function.insts.len(), None);
        }
        let mut root = pointer;
        let object = loop {
            if let Some(object) = self.objects[root.0 as usize] {
                break object;
            }
            match function[root].op {
                Op::PtrAdd | Op::Copy => root = function[root].args[0],
                Op::Slot(slot) => break Object::Slot(slot),
                Op::Symbol(symbol) | Op::TlsAddress(symbol)
                    if matches!(self.module.symbols[symbol].kind, SymbolKind::Variable { .. }) =>
                {
                    break Object::Global(symbol);
                }
                Op::Param => match parameter(function, root) {
                    Some(param) if param.noalias => break Object::Exclusive(root),
                    Some(_) => break Object::Argument,
                    None => break Object::Unknown,
                },
                Op::Result(_) => match function[function[root].args[0]].op.call() {
                    Some(call) if allocates(function, &function.calls[call]) => break Object::Exclusive(root),
                    _ => break Object::Unknown,
                },
                _ => break Object::Unknown,
            }
        };
        // All on the way lead into the same object, so a long chain of additions is walked once.
        let mut link = pointer;
        while self.objects[link.0 as usize].replace(object).is_none() && link != root {
            link = function[link].args[0];
        }
        object
    }

    fn reach(&self, object: Object) -> Reach {
        let usage = match object {
            Object::Slot(slot) => self.slots[slot],
            Object::Exclusive(root) => self.exclusive.get(&root).copied().unwrap_or_default(),
            Object::Global(_) => return Reach::Global,
            Object::Argument => return Reach::Argument,
            Object::Unknown => return Reach::Unknown,
        };
        if usage.contains(Usage::LEAKED) {
            Reach::Leaked
        } else if usage.contains(Usage::LENT) {
            Reach::Lent
        } else {
            Reach::Sealed
        }
    }

    /// The bytes that a load or store touches, masked or not.
    pub fn location(&mut self, function: &Function, value: Value) -> Location {
        let inst = &function[value];
        let access = inst.op.access().expect("only an access has a location");
        let is_load = matches!(inst.op, Op::Load(_) | Op::MaskedLoad(_));
        let address = Address::of(function, inst.args[0]);
        let object = self.object(function, inst.args[0]);
        let is_constant =
            |symbol| matches!(self.module.symbols[symbol].kind, SymbolKind::Variable { constant: true, .. });
        let invariant = match object {
            // A slot has to be filled first, and its bytes serve another once its life has ended.
            Object::Slot(_) => false,
            Object::Global(symbol) if is_constant(symbol) => true,
            // The function does not write through the pointer, and nobody may write in another way.
            Object::Exclusive(root)
                if parameter(function, root).is_some_and(|param| param.facts.contains(PointerFacts::NO_WRITE)) =>
            {
                true
            }
            _ => access.flags.contains(AccessFlags::INVARIANT),
        };
        let mut location = Location {
            address,
            size: if is_load { inst.ty } else { function[inst.args[1]].ty }.bytes(),
            object,
            tags: Tags::of(access),
            invariant: invariant && is_load && !function.attributes.contains(Attributes::GC),
            reach: self.reach(object),
            base_align_log2: address.base_index.align_log2(function, self.module),
        };
        if access.flags.contains(AccessFlags::PINNED) {
            // A loader may change its offset and width.
            location.address.base_index = BaseIndex::unique(value);
            location.size = 0;
            location.tags = Tags::NONE;
        }
        location
    }

    pub fn effect(&mut self, function: &Function, value: Value) -> Option<Effect> {
        Some(match function[value].op {
            Op::Load(access) | Op::MaskedLoad(access) if access.is_simple() => {
                Effect::Read(self.location(function, value))
            }
            Op::Store(access) | Op::MaskedStore(access) if access.is_simple() => {
                Effect::Write(self.location(function, value))
            }
            Op::LifetimeStart(slot) | Op::LifetimeEnd(slot) => Effect::Write(Location {
                address: Address { base_index: BaseIndex::unique(value), offset: 0 },
                size: 0,
                object: Object::Slot(slot),
                tags: Tags::NONE,
                invariant: false,
                reach: self.reach(Object::Slot(slot)),
                base_align_log2: 0,
            }),
            op if op.call().is_some() || (op.has_effect() && !op.is_terminator()) => {
                Effect::Barrier(self.footprint(function, value))
            }
            _ => return None,
        })
    }

    fn footprint(&mut self, function: &Function, value: Value) -> Footprint {
        let inst = &function[value];
        // Any call may let a collector move objects, and a second return comes after whatever happened since the first.
        let is_transparent = |call: &Call| {
            call.is_ordinary()
                && !function.attributes.contains(Attributes::GC)
                && !call.attributes.contains(Attributes::RETURNS_TWICE)
        };
        let call = match inst.op {
            Op::MemCopy(bulk) | Op::MemMove(bulk) | Op::MemSet(bulk) if !bulk.volatile => None,
            Op::Call(call) | Op::Invoke(call) if is_transparent(&function.calls[call]) => Some(&function.calls[call]),
            _ => return Footprint::EVERYTHING,
        };
        let mut footprint = Footprint::new(call.map_or(ModRef::empty(), |call| call.attributes.memory_effects().other));
        if !self.has_own_objects && footprint.is_unbounded() {
            return footprint;
        }
        for (index, &arg) in inst.args.iter().enumerate() {
            let is_callee = call.is_some_and(|call| index >= call.signature.params.len());
            if function[arg].ty.is_pointer() && !is_callee {
                let by_copy = if index == 0 { ModRef::WRITE } else { ModRef::READ };
                let object = self.object(function, arg);
                footprint.add(object, self.reach(object), call.map_or(by_copy, |call| call.use_of_operand(index)));
            }
        }
        footprint
    }

    /// Where a load or store goes that is neither volatile, atomic nor pinned.
    pub fn plain_location(&mut self, function: &Function, value: Value) -> Option<Location> {
        let (Op::Load(access) | Op::Store(access)) = function[value].op else { return None };
        (access.is_simple() && !access.flags.contains(AccessFlags::PINNED)).then(|| self.location(function, value))
    }

    /// The effect of an instruction that may change what a load gives.
    pub fn write(&mut self, function: &Function, value: Value) -> Option<Effect> {
        if may_write(function, function[value].op) { self.effect(function, value) } else { None }
    }

    /// As `write`, for a caller that asks only what memory holds if the program goes on. An access that may fault is then
    /// like a plain one. It may still be what keeps a later access from running, so nothing can be moved above it.
    pub fn change(&mut self, function: &Function, value: Value) -> Option<Effect> {
        match function[value].op {
            Op::Load(access) if access.only_faults() => None,
            Op::Store(access) if access.only_faults() => Some(Effect::Write(self.location(function, value))),
            _ => self.write(function, value),
        }
    }

    pub fn tags_separate(&mut self, a: Tags, b: Tags) -> bool {
        self.verdicts.separate(self.module, a, b)
    }

    pub fn may_alias(&mut self, a: &Location, b: &Location) -> bool {
        // A known distance decides, whatever the tags say.
        if let Some(ahead) = b.address.after(a.address) {
            return ahead < a.size.into() && ahead > -i64::from(b.size);
        }
        let shared = (a.is_identified() && a.object == b.object) || a.reach.meets(b.reach);
        shared && !a.is_out_of_phase(b) && !self.tags_separate(a.tags, b.tags)
    }

    /// Whether two effects must keep their order. That a read need not stay behind a barrier says that it would give
    /// the same value before it, but not that its address is valid there.
    pub fn conflict(&mut self, a: &Effect, b: &Effect) -> bool {
        match (a, b) {
            (Effect::Barrier(_), Effect::Barrier(_)) => true,
            (Effect::Read(_), Effect::Read(_)) => false,
            (Effect::Read(read), _) | (_, Effect::Read(read)) if read.invariant => false,
            (Effect::Barrier(footprint), Effect::Read(read)) | (Effect::Read(read), Effect::Barrier(footprint)) => {
                footprint.on(read).contains(ModRef::WRITE)
            }
            // If the barrier does not return, someone may look at any memory that outlives the frame.
            (Effect::Barrier(footprint), Effect::Write(write)) | (Effect::Write(write), Effect::Barrier(footprint)) => {
                !matches!(write.object, Object::Slot(_)) || !footprint.on(write).is_empty()
            }
            (Effect::Read(a) | Effect::Write(a), Effect::Read(b) | Effect::Write(b)) => self.may_alias(a, b),
        }
    }
}
