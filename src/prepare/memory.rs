//! What these passes know about addresses: enough to tell fields and named objects apart.

use crate::ir::{AccessFlags, Attributes, Function, Module, Op, SymbolKind, Value};

/// How many additions are looked through to find the object.
const MAX_STEPS: usize = 6;

/// The bytes that an access touches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    base: Value,
    offset: i64,
    size: u32,
    /// The slot or variable that it lies in, if that is known.
    object: Option<Value>,
}

impl Place {
    /// The place of a load or store that is neither volatile, atomic nor pinned.
    pub fn of(function: &Function, module: &Module, access: Value) -> Option<Place> {
        let inst = &function[access];
        let (flags, ty) = match inst.op {
            Op::Load(access) if access.is_simple() => (access.flags, inst.ty),
            Op::Store(access) if access.is_simple() => (access.flags, function[inst.args[1]].ty),
            _ => return None,
        };
        let mut place = Place { base: function.resolve(inst.args[0]), offset: 0, size: ty.bytes(), object: None };
        let mut root = place.base;
        for _ in 0..MAX_STEPS {
            if function[root].op != Op::PtrAdd {
                break;
            }
            let (inner, offset) = (function.resolve(function[root].args[0]), function[root].args[1]);
            if let Some(offset) = function.as_signed_const(offset).filter(|_| root == place.base) {
                (place.base, place.offset) = (inner, place.offset.wrapping_add(offset));
            }
            root = inner;
        }
        let is_object = match function[root].op {
            Op::Symbol(symbol) => {
                let symbol = &module.symbols[symbol];
                matches!(symbol.kind, SymbolKind::Variable { .. }) && symbol.is_defined() && symbol.is_exact()
            }
            op => matches!(op, Op::Slot(_)),
        };
        (!flags.contains(AccessFlags::PINNED)).then_some(Place { object: is_object.then_some(root), ..place })
    }

    pub fn may_overlap(&self, other: &Place) -> bool {
        if self.base == other.base {
            let distance = other.offset.wrapping_sub(self.offset);
            return distance < self.size.into() && distance > -i64::from(other.size);
        }
        self.object.zip(other.object).is_none_or(|(a, b)| a == b)
    }

    /// Whether it can be read wherever its address is known.
    pub fn is_readable(&self, function: &Function, module: &Module) -> bool {
        let size = match self.object.filter(|&object| object == self.base).map(|object| function[object].op) {
            Some(Op::Slot(slot)) => function.slots[slot].size,
            Some(Op::Symbol(symbol)) => match module.symbols[symbol].kind {
                SymbolKind::Variable { size, .. } => size,
                _ => 0,
            },
            _ => 0,
        };
        u64::try_from(self.offset).is_ok_and(|offset| offset + u64::from(self.size) <= size)
    }
}

/// What an instruction may write.
pub(super) enum Write {
    Nothing,
    Only(Place),
    Anything,
}

impl Write {
    pub fn of(function: &Function, module: &Module, value: Value) -> Write {
        let op = function[value].op;
        match op {
            Op::Store(_) => Place::of(function, module, value).map_or(Write::Anything, Write::Only),
            _ if may_write(function, op) => Write::Anything,
            _ => Write::Nothing,
        }
    }
}

/// Whether a load must not move across the operation, addresses aside.
pub(super) fn may_write(function: &Function, op: Op) -> bool {
    match op.call() {
        // Any call may let a collector move objects.
        Some(call) => {
            !function.calls[call].attributes.contains(Attributes::NO_WRITE)
                || function.attributes.contains(Attributes::GC)
        }
        None => op.has_effect() && !op.is_terminator(),
    }
}

/// Whether an instruction gives the same value, and does no harm, wherever its operands are available.
pub(super) fn can_move(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    let is_strict = function.attributes.contains(Attributes::STRICT_FP)
        && (inst.ty.is_float() || inst.args.iter().any(|&arg| function[arg].ty.is_float()));
    // The bits of a reference change when its object moves.
    let shows_bits = function.attributes.contains(Attributes::GC)
        && matches!(inst.op, Op::PtrToInt | Op::IntToPtr | Op::AddrSpaceCast);
    inst.op.is_pure() && !is_strict && !shows_bits
}
