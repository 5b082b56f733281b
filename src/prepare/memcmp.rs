//! Compares a few bytes of memory without calling `memcmp` or `bcmp`.

use super::split_block;
use super::strings::{library_name, literal_length};
use crate::Context;
use crate::ir::{Access, Arena, Attributes, Call, Cursor, Edge, Function, Module, Op, Type, Value};

/// The most loads from each side.
const MAX_LOADS: u64 = 4;

/// For a target that loads words at any alignment.
pub(crate) fn expand_comparisons(function: &mut Function, cx: &Context) {
    let Some(widest) = cx.target.widest_unaligned_load() else { return };
    if function.attributes.contains(Attributes::NO_BUILTIN) || !function.calls.items.iter().any(is_builtin) {
        return;
    }
    let widest = u64::from(widest.bytes());
    let mut order_matters = None;
    for block in function.blocks.keys() {
        if !function.blocks[block].insts.iter().any(|&value| short_comparison(function, cx, value, widest).is_some()) {
            continue;
        }
        let order_matters = order_matters.get_or_insert_with(|| used_beyond_zero_tests(function));
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let inst = &function[value];
            let call = (inst.op == Op::Result(0)).then(|| inst.args[0]);
            let origin = inst.origin;
            let found = call.and_then(|call| Some((call, short_comparison(function, cx, call, widest)?)));
            let mut cursor = Cursor::new(function, block, origin);
            match found.map(|(call, (length, ordered))| (call, length, ordered && order_matters[value])) {
                Some((call, length, ordered)) if !ordered || length.is_power_of_two() && length <= widest => {
                    cursor.function.blocks[block].insts.pop();
                    let sides = [0, 1].map(|side| cursor.function[call].args[side]);
                    let result = if ordered {
                        order(&mut cursor, sides, length, cx)
                    } else {
                        differs(&mut cursor, sides, length, widest)
                    };
                    function.replace(value, result);
                }
                _ => cursor.keep(value),
            }
        }
    }
    if order_matters.is_some() {
        function.resolve_copies();
    }
}

/// For a target that has no library to call, and knows nothing of the alignment. Stops at the first byte that differs.
pub(crate) fn expand_comparisons_bytewise(function: &mut Function, module: &Module, most_bytes: u64) {
    let mut changed = false;
    for block in function.blocks.keys() {
        // From the last, so that each split moves only what has been seen.
        for at in (0..function.blocks[block].insts.len()).rev() {
            let call = function.blocks[block].insts[at];
            let of_memory = comparison(function, module, call, most_bytes).map(|(length, _)| length);
            let Some(length) = of_memory.or_else(|| with_literal(function, module, call, most_bytes)) else { continue };
            let join = split_block(function, block, at + 1);
            function.blocks[block].insts.pop();
            let order = function.add_param(join, Type::I32);
            let next = function.blocks[join].insts[0];
            if matches!(function[next].op, Op::Result(_)) {
                function.replace(next, order);
            }
            let sides = [0, 1].map(|side| function[call].args[side]);
            let mut cursor = Cursor::new(function, block, function[call].origin);
            let zero = cursor.constant(Type::I32, 0);
            let mut difference = zero;
            for offset in 0..length {
                if offset > 0 {
                    let differs = cursor.compare(Op::Ne, difference, zero);
                    let onward = cursor.function.add_block();
                    cursor.branch(differs, Edge::new(join, &[difference]), Edge::new(onward, &[]));
                    cursor.block = onward;
                }
                let [a, b] =
                    load_both(&mut cursor, sides, offset, 1).map(|byte| cursor.op(Op::ZExt, Type::I32, &[byte]));
                difference = cursor.binary(Op::Sub, a, b);
            }
            cursor.jump(join, &[difference]);
            changed = true;
        }
    }
    if changed {
        function.resolve_copies();
    }
}

/// For a call of the C library that compares at most so many bytes, their number, and whether it gives their order.
fn comparison(function: &Function, module: &Module, value: Value, most_bytes: u64) -> Option<(u64, bool)> {
    let (Op::Call(call), &[a, b, length, _]) = (function[value].op, &function[value].args[..]) else { return None };
    let name = library_name(function, module, value).filter(|&name| matches!(name, b"memcmp" | b"bcmp"))?;
    let length = function.as_const(length)?;
    (compares(function, &function.calls[call], [a, b]) && length <= most_bytes).then_some((length, name == b"memcmp"))
}

/// For a `strcmp` or `strncmp` with a literal, the most bytes that it reads. The other string ends at a difference.
fn with_literal(function: &Function, module: &Module, value: Value, most_bytes: u64) -> Option<u64> {
    let Op::Call(call) = function[value].op else { return None };
    let (sides, limit) = match (library_name(function, module, value)?, &function[value].args[..]) {
        (b"strcmp", &[a, b, _]) => ([a, b], u64::MAX),
        (b"strncmp", &[a, b, limit, _]) => ([a, b], function.as_const(limit)?),
        _ => return None,
    };
    let length = limit.min(1 + sides.iter().filter_map(|&side| literal_length(function, module, side)).min()?);
    (compares(function, &function.calls[call], sides) && length <= most_bytes).then_some(length)
}

fn compares(function: &Function, call: &Call, sides: [Value; 2]) -> bool {
    sides.iter().all(|&side| function[side].ty == Type::PTR)
        && matches!(call.signature.results[..], [result] if result.ty == Type::I32)
}

/// Whether the input lets a call be taken for what the library does.
fn is_builtin(call: &Call) -> bool {
    call.attributes & (Attributes::NO_WRITE | Attributes::NO_BUILTIN) == Attributes::NO_WRITE
        && call.signature.params.iter().map(|param| param.ty).eq([Type::PTR, Type::PTR, Type::I64])
        && call.details.is_none()
}

fn short_comparison(function: &Function, cx: &Context, value: Value, widest: u64) -> Option<(u64, bool)> {
    let found = comparison(function, cx.module, value, MAX_LOADS * widest)?;
    (found.0 > 0 && is_builtin(&function.calls[function[value].op.call()?])).then_some(found)
}

fn used_beyond_zero_tests(function: &Function) -> Arena<Value, bool> {
    let mut counts = function.use_counts();
    for inst in function.instructions().map(|value| &function[value]) {
        if matches!(inst.op, Op::Eq | Op::Ne) && function.as_const(inst.args[1]) == Some(0) {
            counts[inst.args[0]] -= 1;
        }
    }
    counts.items.iter().map(|&count| count > 0).collect()
}

fn load_both(cursor: &mut Cursor, sides: [Value; 2], offset: u64, bytes: u64) -> [Value; 2] {
    sides.map(|side| {
        let address = cursor.offset(side, offset as i64);
        cursor.load(Type::int(8 * bytes as u32), address, Access::aligned(1))
    })
}

/// 1 if any byte differs. The last load may overlap the one before.
fn differs(cursor: &mut Cursor, sides: [Value; 2], length: u64, widest: u64) -> Value {
    let bytes = widest.min(1 << length.ilog2());
    let [mut a, mut b] = load_both(cursor, sides, 0, bytes);
    for offset in (bytes..length).step_by(bytes as usize) {
        let [c, d] = load_both(cursor, sides, offset.min(length - bytes), bytes);
        let earlier = if offset == bytes { cursor.binary(Op::Xor, a, b) } else { a };
        let later = cursor.binary(Op::Xor, c, d);
        (a, b) = (cursor.binary(Op::Or, earlier, later), cursor.constant(cursor.ty(a), 0));
    }
    let differs = cursor.compare(Op::Ne, a, b);
    cursor.op(Op::ZExt, Type::I32, &[differs])
}

/// -1, 0 or 1, for a length that one load covers.
fn order(cursor: &mut Cursor, sides: [Value; 2], length: u64, cx: &Context) -> Value {
    let swaps = length > 1 && !cx.target.big_endian();
    let [a, b] = load_both(cursor, sides, 0, length)
        .map(|word| if swaps { cursor.op(Op::Bswap, cursor.ty(word), &[word]) } else { word });
    let [above, below] = [Op::Ugt, Op::Ult].map(|op| {
        let truth = cursor.compare(op, a, b);
        cursor.op(Op::ZExt, Type::I32, &[truth])
    });
    cursor.binary(Op::Sub, above, below)
}
