//! Addresses as `base + index * scale + offset`. Two with one base and index are a known distance apart on every path.

use crate::ir::{Function, Module, Op, Symbol, SymbolKind, Value};

/// How many additions are looked through. The value rules keep longer chains from forming.
const MAX_STEPS: usize = 12;

/// The variable part of an address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(crate) struct BaseIndex {
    base: Value,
    /// Means nothing if `scale` is 0.
    index: Value,
    scale: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Address {
    pub base_index: BaseIndex,
    pub offset: i64,
}

impl BaseIndex {
    /// One that no address has, for an instruction whose bytes are not known.
    pub fn unique(inst: Value) -> BaseIndex {
        BaseIndex { base: inst, index: inst, scale: 1 }
    }

    /// The alignment that the declaration of the base guarantees.
    pub fn align_log2(self, function: &Function, module: &Module) -> u8 {
        let of_base = match function[self.base].op {
            Op::Slot(slot) => function.slots[slot].align_log2,
            Op::Symbol(symbol) => match module.symbols[symbol].kind {
                SymbolKind::Variable { .. } => module.symbols[symbol].align_log2.unwrap_or(0),
                _ => 0,
            },
            Op::Param => parameter(function, self.base).map_or(0, |param| param.align_log2),
            _ => 0,
        };
        of_base.min(self.scale.trailing_zeros() as u8)
    }

    /// The values that it depends on.
    pub fn parts(self) -> [Value; 2] {
        [self.base, self.index]
    }

    /// The base, if nothing variable is added to it.
    pub fn plain(self) -> Option<Value> {
        (self.scale == 0).then_some(self.base)
    }
}

/// What the signature says of a value, if it is one of the function's first parameters.
pub(super) fn parameter(function: &Function, value: Value) -> Option<&crate::ir::Param> {
    const MAX_PARAMETERS: usize = 16;
    let index =
        function.blocks[Function::ENTRY].params.iter().take(MAX_PARAMETERS).position(|&param| param == value)?;
    function.signature.params.get(index)
}

impl Address {
    pub fn of(function: &Function, mut base: Value) -> Address {
        let mut offset = 0i64;
        let mut scaled = None;
        for _ in 0..MAX_STEPS {
            let inst = &function[base];
            if inst.op != Op::PtrAdd {
                break;
            }
            match function.as_const(inst.args[1]) {
                Some(bytes) => offset = offset.wrapping_add(bytes as i64),
                None if scaled.is_none() => scaled = Some(peel(function, inst.args[1], &mut offset)),
                None => break,
            }
            base = inst.args[0];
        }
        let (index, scale) = scaled.unwrap_or((base, 0));
        Address { base_index: BaseIndex { base, index, scale }, offset }
    }

    pub fn align_log2(self, function: &Function, module: &Module) -> u8 {
        self.base_index.align_log2(function, module).min(self.offset.trailing_zeros() as u8)
    }

    /// Whether so many bytes from here lie in an object that can be read anywhere in the function.
    pub fn is_dereferenceable(self, length: u32, function: &Function, module: &Module) -> bool {
        let Some(base) = self.base_index.plain() else { return false };
        let size = match function[base].op {
            Op::Slot(slot) => function.slots[slot].size,
            Op::Param => parameter(function, base).map_or(0, |param| param.readable_bytes().into()),
            // Another module's definition may be smaller than it looks here.
            Op::Symbol(symbol) => match &module.symbols[symbol] {
                symbol @ Symbol { kind: SymbolKind::Variable { size, .. }, .. }
                    if symbol.is_defined() && symbol.is_exact() =>
                {
                    *size
                }
                _ => 0,
            },
            _ => 0,
        };
        length != 0 && u64::try_from(self.offset).is_ok_and(|start| start + u64::from(length) <= size)
    }

    /// How many bytes this address lies after `start`, if that is known.
    pub fn after(self, start: Address) -> Option<i64> {
        (self.base_index == start.base_index).then(|| self.offset.wrapping_sub(start.offset))
    }
}

/// Splits a variable offset into an index and its scale, and adds the constant rest to `offset`.
fn peel(function: &Function, mut index: Value, offset: &mut i64) -> (Value, i64) {
    let mut scale = 1i64;
    for _ in 0..MAX_STEPS {
        let inst = &function[index];
        let Some(constant) = inst.args.get(1).and_then(|&arg| function.as_const(arg)) else { break };
        match inst.op {
            Op::Add => *offset = offset.wrapping_add(scale.wrapping_mul(constant as i64)),
            Op::Mul => scale = scale.wrapping_mul(constant as i64),
            Op::Shl => scale = scale.wrapping_shl(constant as u32),
            _ => break,
        }
        index = inst.args[0];
    }
    (index, scale)
}
