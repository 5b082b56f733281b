//! What the preparing passes may do on BPF. Their defaults move no code, which is what the verifier needs.
//!
//! But programs are written until they load from `clang -O2`, and so count on what that inlines and unrolls.

use super::passes::static_offset::is_marker;
use super::prototypes::helper;
use super::regions::{is_lookup, is_packet};
use crate::Options;
use crate::ir::{Attributes, Block, Callee, Function, Intrinsic, Module, Op, SymbolKind, Value};
use crate::target::{Inline, Tuning, Unroll};

/// The helpers that mind which function calls them: the tail call, and the spin lock, which older kernels let no call
/// happen under.
const FLAT_HELPERS: [u64; 2] = [12, 93];
/// How many additions to an address are looked through.
const LONGEST_SUM: usize = 8;

impl Tuning for super::Bpf {
    /// The verifier loses track of much that goes through the stack, and there are only 512 bytes of it.
    fn always_promotes_slots(&self) -> bool {
        true
    }

    fn looks_across_calls(&self) -> bool {
        true
    }

    fn inlining(&self, _module: &Module, callee: &Function, _options: &Options) -> Inline {
        if callee.attributes.contains(Attributes::NAKED) { Inline::Never } else { Inline::IfItPays }
    }

    fn counts_on_inlining(&self, module: &Module, function: &Function) -> bool {
        function.instructions().any(|value| {
            needs_constants(module, function, &[], value)
                || helper(function, value).is_some_and(|helper| FLAT_HELPERS.contains(&helper))
        })
    }

    /// A search tree needs a further comparison at each fork.
    fn longest_case_chain(&self) -> usize {
        7
    }

    fn unrolling(&self, module: &Module, function: &Function, blocks: &[Block]) -> Unroll {
        let insts = || blocks.iter().flat_map(|&block| &function.blocks[block].insts).copied();
        let variables = &function.blocks[blocks[0]].params;
        if !insts().any(|value| needs_constants(module, function, variables, value)) {
            Unroll::IfNoLarger
        } else if insts().any(|value| is_marker(function, value)) {
            Unroll::Always
        } else {
            Unroll::IfShort
        }
    }
}

/// Whether the kernel may refuse an instruction unless its operands become constants. `variables` are its loop's.
fn needs_constants(module: &Module, function: &Function, variables: &[Value], value: Value) -> bool {
    let inst = &function[value];
    match inst.op.call().map(|call| &function.calls[call].callee) {
        Some(Callee::Pointer) => function.callee(value).is_none() && helper(function, value).is_none(),
        Some(Callee::Asm(asm)) => asm.constraints.split(',').any(|constraint| matches!(constraint, "i" | "n")),
        Some(&Callee::Intrinsic(intrinsic, _)) => intrinsic == Intrinsic::IsConstant,
        None => inst.op.access().is_some() && may_need_fixed_offset(module, function, variables, inst.args[0]),
    }
}

/// A context or a socket may be indexed only by constants, and a loader fills in no table of addresses.
fn may_need_fixed_offset(module: &Module, function: &Function, variables: &[Value], mut address: Value) -> bool {
    let mut is_indexed = false;
    for _ in 0..LONGEST_SUM {
        let inst = &function[address];
        match inst.op {
            Op::PtrAdd => {
                is_indexed |= !matches!(function[inst.args[1]].op, Op::Const(_) | Op::Patched(_));
                address = inst.args[0];
            }
            Op::Result(_) if is_marker(function, inst.args[0]) => address = function[inst.args[0]].args[0],
            _ if is_lookup(function, address) || is_packet(function, address) => return false,
            Op::Slot(_) => return false,
            Op::Symbol(symbol) => {
                let SymbolKind::Variable { contents: Some(contents), .. } = &module.symbols[symbol].kind else {
                    return false;
                };
                return is_indexed && !contents.addresses.is_empty();
            }
            _ => break,
        }
    }
    is_indexed || variables.contains(&address)
}
