//! What a frame asks for that is easiest to say in IR: `va_arg`, slots that are aligned by arithmetic, the stack
//! protector, and the way back from a `tailcc` call that throws.
//!
//! A target lists these among its own passes, and says what its ABI decides.

use super::split_block;
use crate::ir::{
    Access, AccessFlags, Arena, Attributes, Block, Call, CallConv, Cursor, Edge, Exposure, Function, Intrinsic, Op,
    Origin, Slot, Tail, Type, Value,
};
use crate::{Error, Result};

/// The variable that holds the canary, where no register leads to it.
pub(crate) const GLOBAL_CANARY: &str = "__stack_chk_guard";

const VOLATILE: Access = Access { flags: AccessFlags::VOLATILE, ..Access::aligned(8) };

/// Replaces each `va_arg` by what `read` makes for its list and its type. `None` refuses the type.
pub(crate) fn expand_variadic_reads(
    function: &mut Function,
    read: impl Fn(&mut Cursor, Value, Type) -> Option<Value>,
) -> Result<()> {
    if !function.calls_intrinsic(Intrinsic::VaArg) {
        return Ok(());
    }
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts).into_iter().peekable();
        while let Some(value) = insts.next() {
            let call = function[value].op.call().map(|call| &function.calls[call]);
            let Some(call) = call.filter(|call| call.intrinsic() == Some(Intrinsic::VaArg)) else {
                function.blocks[block].insts.push(value);
                continue;
            };
            let origin = function[value].origin;
            let list = function[value].args[0];
            let read = match call.signature.results[..] {
                [result] => read(&mut Cursor::new(function, block, origin), list, result.ty),
                _ => None,
            };
            let message = "`va_arg` of an aggregate, or of a type that is passed in pieces, is not supported";
            let read = read.ok_or_else(|| Error::unsupported(message).at(origin))?;
            if let Some(result) = insts.next_if(|&result| matches!(function[result].op, Op::Result(_))) {
                function.replace(result, read);
            }
        }
    }
    function.resolve_copies();
    Ok(())
}

fn insert(function: &mut Function, block: Block, position: usize, add: impl FnOnce(&mut Cursor)) {
    let rest = function.blocks[block].insts.split_off(position);
    add(&mut Cursor::new(function, block, Origin::NONE));
    function.blocks[block].insts.extend(rest);
}

/// A slot that needs more alignment than the frame is assured of gets room to spare, and its address is rounded up.
pub(crate) fn align_slots(function: &mut Function, assured_log2: u8) {
    if function.slots.items.iter().all(|slot| slot.align_log2 <= assured_log2) {
        return;
    }
    let mut aligned = fxhash::FxHashMap::default();
    insert(function, Function::ENTRY, 0, |at| {
        for slot in at.function.slots.keys() {
            let Slot { size, align_log2, exposure, .. } = at.function.slots[slot];
            if align_log2 > assured_log2 {
                let spare = (1 << align_log2) - 1;
                let roomy = Slot { exposure, ..Slot::new(size.saturating_add(spare), assured_log2) };
                let roomy = at.function.slots.push(roomy);
                let start = at.function.leaf(Op::Slot(roomy), Type::PTR);
                let bits = at.op(Op::PtrToInt, Type::I64, &[start]);
                let bits = at.binary_const(Op::Add, bits, spare);
                let bits = at.binary_const(Op::And, bits, !spare);
                aligned.insert(at.function.leaf(Op::Slot(slot), Type::PTR), at.op(Op::IntToPtr, Type::PTR, &[bits]));
            }
        }
    });
    let operands = function.insts.items.iter_mut().flat_map(|inst| &mut inst.args);
    let passed = function.blocks.items.iter_mut().flat_map(|block| &mut block.edges).flat_map(|edge| &mut edge.args);
    for arg in operands.chain(passed) {
        *arg = aligned.get(arg).copied().unwrap_or(*arg);
    }
}

/// The place in a block from which the function may be left: by a return, a jump to another function, or a throw.
fn exit_of(function: &Function, block: Block) -> Option<usize> {
    function.blocks[block].insts.iter().position(|&value| match function[value].op.call() {
        Some(call) => {
            let call = &function.calls[call];
            let ending = call.attributes & (Attributes::NO_RETURN | Attributes::NO_UNWIND);
            call.tail == Tail::Must || ending == Attributes::NO_RETURN
        }
        None => function[value].op == Op::Return,
    })
}

/// Puts a secret word, the canary, between a function's variables and its return address. A write that runs off the end
/// of an array changes it first, and the function stops the program rather than leave.
///
/// `home` finds the program's own canary, anew for each use: an address that waited in the frame could be overwritten
/// along with the copy.
pub(crate) fn protect_stack(function: &mut Function, home: impl Fn(&mut Cursor) -> Value) {
    let load_canary = |at: &mut Cursor| {
        let address = home(at);
        at.load(Type::I64, address, VOLATILE)
    };
    function.find_addressed_slots();
    let exits: Vec<_> = function.blocks.keys().filter_map(|block| Some((block, exit_of(function, block)?))).collect();
    if exits.is_empty() {
        return;
    }
    let slot = Slot { name: Some("stack guard".into()), exposure: Exposure::Canary, ..Slot::new(8, 3) };
    let slot = function.slots.push(slot);
    let copy = function.leaf(Op::Slot(slot), Type::PTR);
    let failure = function.add_block();
    let mut at = Cursor::new(function, failure, Origin::NONE);
    at.call_runtime("__stack_chk_fail", &[], &[]);
    at.terminate(Op::Unreachable, &[], []);
    for (block, position) in exits {
        let rest = split_block(function, block, position);
        let mut at = Cursor::new(function, block, Origin::NONE);
        let expected = load_canary(&mut at);
        let found = at.load(Type::I64, copy, VOLATILE);
        let intact = at.compare(Op::Eq, expected, found);
        // A throw is as cold as the failure, unless the weights say otherwise.
        at.branch(
            intact,
            Edge { weight: 1 << 20, ..Edge::new(rest, &[]) },
            Edge { weight: 1, ..Edge::new(failure, &[]) },
        );
    }
    insert(function, Function::ENTRY, 0, |at| {
        let canary = load_canary(at);
        at.store(copy, canary, VOLATILE);
    });
}

/// Whether a call is what its `tailcc` function ends with, and so becomes a jump.
fn is_jump(function: &Function, block: Block, position: usize, call: &Call) -> bool {
    let insts = &function.blocks[block].insts[position..];
    let last = &function[function.terminator(block)];
    let is_result = |value: Value| matches!(function[value].op, Op::Result(_)) && function[value].args[0] == insts[0];
    let is_wanted = call.tail == Tail::May && !function.attributes.contains(Attributes::NO_TAIL_CALLS);
    call.tail == Tail::Must
        || is_wanted
            && function.signature.conv == CallConv::Tail
            && last.op == Op::Return
            && insts[1..insts.len() - 1].iter().all(|&value| is_result(value))
            && last.args.iter().zip(0..).all(|(&arg, number)| is_result(arg) && function[arg].op == Op::Result(number))
}

/// A `tailcc` callee may jump to one that has more or fewer arguments on the stack. If that one throws, the unwinder
/// gets the caller's stack pointer wrong by the difference. So the caller must be found by its frame pointer, and its
/// landing pads put the stack pointer right.
pub(crate) fn survive_tail_callees(function: &mut Function) {
    let is_risky =
        |call: &Call| call.signature.conv == CallConv::Tail && !call.attributes.contains(Attributes::NO_UNWIND);
    if !function.calls.items.iter().any(is_risky) {
        return;
    }
    let mut pads = Arena::filled(function.blocks.len(), false);
    let mut is_exposed = false;
    for (block, data) in function.blocks.iter() {
        for (position, &value) in data.insts.iter().enumerate() {
            match function[value].op {
                Op::Invoke(call) if is_risky(&function.calls[call]) => pads[data.edges[1].to] = true,
                Op::Call(call) if is_risky(&function.calls[call]) => {
                    is_exposed |= !is_jump(function, block, position, &function.calls[call]);
                }
                _ => {}
            }
        }
    }
    if is_exposed && !function.attributes.contains(Attributes::NO_UNWIND) {
        function.attributes |= Attributes::FRAME_POINTER;
    }
    if !pads.items.contains(&true) {
        return;
    }
    // A function that sets its stack pointer has a frame pointer anyway.
    let slot = function.slots.push(Slot::new(8, 3));
    let kept = function.leaf(Op::Slot(slot), Type::PTR);
    for block in function.blocks.keys() {
        if pads[block] {
            let is_opening = |&&value: &&Value| matches!(function[value].op, Op::LandingPad(_) | Op::Result(_));
            let position = function.blocks[block].insts.iter().take_while(is_opening).count();
            insert(function, block, position, |at| {
                let pointer = at.load(Type::PTR, kept, VOLATILE);
                at.op(Op::StackRestore, Type::VOID, &[pointer]);
            });
        }
        let data = &function.blocks[block];
        if matches!(function[function.terminator(block)].op, Op::Invoke(_)) && pads[data.edges[1].to] {
            insert(function, block, data.insts.len() - 1, |at| {
                let pointer = at.op(Op::StackSave, Type::PTR, &[]);
                at.store(kept, pointer, VOLATILE);
            });
        }
    }
}
