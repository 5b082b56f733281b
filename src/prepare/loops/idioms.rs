//! Replaces the stores of a loop that fills or copies an array by one `MemSet`, `MemCopy` or `MemMove` before it. What
//! is left of the loop can then often be [deleted](super::delete).

use super::Change;
use super::expand::Expander;
use super::memory::tags_across_trips;
use crate::Context;
use crate::analysis::{
    Address, Aliasing, BaseIndex, Forest, Location, Loop, Stride, TripCount, Verdicts, is_plain_store,
};
use crate::ir::{Arena, Attributes, Bulk, Function, Module, Op, Origin, Symbol, Type, Value};

const MAX_SIZE: usize = 32;
/// The functions that do the work in the end. Where the module defines one, any of its loops may be that work.
const LIBRARY: [&[u8]; 3] = [b"memset", b"memcpy", b"memmove"];

/// Whether the module defines a function of `LIBRARY`, once that has been looked up.
#[derive(Default)]
struct DefinesLibrary(Option<bool>);

impl DefinesLibrary {
    fn ask(&mut self, module: &Module) -> bool {
        let is_library = |symbol: &Symbol| symbol.is_defined() && LIBRARY.contains(&&*symbol.name);
        *self.0.get_or_insert_with(|| module.symbols.items.iter().any(is_library))
    }
}

/// A store that writes each element of an array in turn.
#[derive(Clone, Copy)]
struct Sweep {
    store: Value,
    stride: i64,
    source: Source,
}

#[derive(Clone, Copy)]
enum Source {
    /// Each byte is this constant.
    Repeated(u8),
    /// The elements are bytes, and each is this invariant.
    Byte(Value),
    /// Each element comes from this load, which has the same stride.
    Load(Value),
}

pub(crate) fn replace_idioms(function: &mut Function, forest: &Forest, cx: &mut Context) -> Change {
    if !cx.target.has_c_library() || function.attributes.intersects(Attributes::NO_BUILTIN | Attributes::GC) {
        return Change::Nothing;
    }
    let sweeps: Vec<_> = forest.loops().filter_map(|lp| Some((lp, sweeps(function, lp)?))).collect();
    if sweeps.is_empty() || cx.with_scratch(|cx, known: &mut DefinesLibrary| known.ask(cx.module)) {
        return Change::Nothing;
    }
    let uses = function.use_counts();
    let mut changed = false;
    cx.with_scratch(|cx, verdicts: &mut Verdicts| {
        let mut aliasing = Aliasing::new(cx.module, verdicts, function);
        for (lp, (count, sweeps)) in sweeps {
            for sweep in sweeps {
                if let Some(op) = operation(function, lp, sweep, &mut aliasing, &uses) {
                    replace(function, lp, count, sweep, op);
                    cx.count(if matches!(op, Op::MemSet(_)) { "fill-idiom" } else { "copy-idiom" });
                    changed = true;
                }
            }
        }
    });
    Change::Values.only_if(changed)
}

/// The sweeps of a loop that is one block, and that nothing but its count can end.
fn sweeps(function: &Function, lp: Loop) -> Option<(TripCount, Vec<Sweep>)> {
    if lp.header != lp.latch || lp.exits.len() != 1 || !lp.has_stores || lp.has_barriers || lp.size > MAX_SIZE {
        return None;
    }
    let sweeps: Vec<Sweep> = lp.instructions(function).filter_map(|value| sweep(function, lp, value)).collect();
    if sweeps.is_empty() || lp.instructions(function).any(|value| function[value].op.may_trap()) {
        return None;
    }
    Some((lp.latch_count(function)?, sweeps))
}

fn sweep(function: &Function, lp: Loop, store: Value) -> Option<Sweep> {
    if !is_plain_store(function[store].op) {
        return None;
    }
    let element = function[store].args[1];
    let ty = function[element].ty;
    let stride_of = |access: Value| {
        if !function[access].op.access()?.flags.is_empty() || ty.bits() != 8 * ty.bytes() {
            return None;
        }
        lp.stride(function, function[access].args[0]).and_then(Stride::constant)
    };
    let stride = stride_of(store).filter(|stride| stride.unsigned_abs() == ty.bytes().into())?;
    let repeated = |bytes: &[u8]| bytes.iter().all(|&byte| byte == bytes[0]).then(|| Source::Repeated(bytes[0]));
    let source = match function[element].op {
        Op::Const(bits) => repeated(&bits.to_le_bytes()[..ty.bytes() as usize])?,
        Op::Bytes(bytes) if ty.lane_bits().is_multiple_of(8) => repeated(&function.bytes[bytes])?,
        _ if ty == Type::I8 && lp.is_invariant(function, element) => Source::Byte(element),
        Op::Load(_) if stride_of(element) == Some(stride) => Source::Load(element),
        _ => return None,
    };
    Some(Sweep { store, stride, source })
}

/// All that an access touches in any trip.
fn whole_range(function: &mut Function, lp: Loop, aliasing: &mut Aliasing, value: Value) -> Option<Location> {
    let access = function[value].op.access()?;
    // A pointer that walks stays in the object where it starts. So the question is about a load from there, which is
    // put in no block.
    let mut base = function[value].args[0];
    while function[base].op == Op::PtrAdd && !lp.is_outside(function, base) {
        base = function[base].args[0];
    }
    let start = lp.variable(function, base).map_or(base, |variable| variable.start);
    let model = function.make(Op::Load(access), Type::I8, &[start], Origin::NONE);
    let mut location = aliasing.location(function, model);
    location.address = Address { base_index: BaseIndex::unique(value), offset: 0 };
    location.size = 0;
    location.tags = tags_across_trips(access);
    Some(location)
}

/// What can do a sweep's work before the loop, if the rest of the loop cannot tell.
fn operation(
    function: &mut Function,
    lp: Loop,
    sweep: Sweep,
    aliasing: &mut Aliasing,
    uses: &Arena<Value, u32>,
) -> Option<Op> {
    let align_log2 = |value: Value| function[value].op.access().map_or(0, |access| access.align_log2);
    let load = if let Source::Load(load) = sweep.source { Some(load) } else { None };
    let bulk =
        Bulk { to_align_log2: align_log2(sweep.store), from_align_log2: load.map_or(0, align_log2), ..Bulk::default() };
    let written = whole_range(function, lp, aliasing, sweep.store)?;
    let read = load.and_then(|load| whole_range(function, lp, aliasing, load));
    let mut overlaps = false;
    for value in function.blocks[lp.header].insts.clone().into_iter().filter(|&value| value != sweep.store) {
        let Some(other) = whole_range(function, lp, aliasing, value) else { continue };
        let meets_written = aliasing.may_alias(&other, &written);
        if Some(value) == load {
            overlaps = meets_written;
        } else if meets_written
            || is_plain_store(function[value].op) && read.is_some_and(|read| aliasing.may_alias(&other, &read))
        {
            return None;
        }
    }
    let Some(load) = load else { return Some(Op::MemSet(bulk)) };
    if !overlaps {
        return Some(Op::MemCopy(bulk));
    }
    // Within one array, the loads must be ahead of the stores, so that each element is read before it is overwritten.
    let [from, to] = [load, sweep.store].map(|access| Address::of(function, function[access].args[0]));
    (from.after(to)?.signum() == sweep.stride.signum() && uses[load] == 1).then_some(Op::MemMove(bulk))
}

fn replace(function: &mut Function, lp: Loop, count: TripCount, sweep: Sweep, op: Op) {
    let mut before = Expander::new(function, lp);
    let count = before.count(count);
    let count = before.resize(count, Type::I64);
    let elements = before.binary_const(Op::Add, count, 1);
    let length = before.binary_const(Op::Mul, elements, sweep.stride.unsigned_abs());
    let lowest_address = |before: &mut Expander, access: Value| {
        let address = before.function[access].args[0];
        if sweep.stride > 0 { before.first(address) } else { before.after(address, count) }
    };
    let to = lowest_address(&mut before, sweep.store);
    let source = match sweep.source {
        Source::Repeated(byte) => before.function.constant(Type::I8, byte.into()),
        Source::Byte(value) => before.first(value),
        Source::Load(load) => lowest_address(&mut before, load),
    };
    let bulk = before.op(op, Type::VOID, &[to, source, length]);
    function[bulk].origin = function[sweep.store].origin;
    function.blocks[lp.header].insts.retain(|&value| value != sweep.store);
}
