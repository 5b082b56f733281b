//! Fits signatures into five argument registers and one result register.
//!
//! A function that needs more keeps its first four arguments and its first result. The rest go through a slot of the
//! caller, eight bytes each, whose address is one more argument. Only a static function can have this convention,
//! since the kernel checks any other against its declared type.

use std::sync::Arc;

use super::{Fate, rewrite};
use crate::ir::{
    Access, Args, Bulk, Call, Callee, Cursor, Function, Module, Op, Param, Passing, Signature, Slot, SlotId, Tail,
    Type, Value,
};
use crate::{Error, Result};

const ARGUMENT_REGISTERS: usize = 5;

fn new_slot(cursor: &mut Cursor, size: u64, name: &str) -> (SlotId, Value) {
    let slot = cursor.function.slots.push(Slot { name: Some(name.into()), ..Slot::new(size, 3) });
    cursor.op(Op::LifetimeStart(slot), Type::VOID, &[]);
    (slot, cursor.function.leaf(Op::Slot(slot), Type::PTR))
}

/// Makes the caller copy each argument that is passed by value in memory, which leaves a plain pointer.
pub(super) fn copy_by_value(function: &mut Function) -> Result<()> {
    let is_copied = |param: &Param| matches!(param.passing, Passing::ByVal { .. });
    if !function.calls.items.iter().any(|call| call.signature.params.iter().any(is_copied)) {
        return Ok(());
    }
    rewrite(function, |cursor, value| {
        let Some(call) = cursor.function[value].op.call() else { return Ok(Fate::Stays) };
        for (index, param) in cursor.function.calls[call].signature.clone().params.iter().enumerate() {
            if let Passing::ByVal { size, align_log2 } = param.passing {
                let (_, copy) = new_slot(cursor, size.into(), "an argument passed by value");
                let original = std::mem::replace(&mut cursor.function[value].args[index], copy);
                let bulk = Bulk { to_align_log2: 3, from_align_log2: align_log2, ..Bulk::default() };
                let size = cursor.constant(Type::I64, size.into());
                cursor.op(Op::MemCopy(bulk), Type::VOID, &[copy, original, size]);
                cursor.function.calls[call].tail = Tail::No;
            }
        }
        Ok(Fate::Stays)
    })
}

/// The signature that stands for one which does not fit.
fn narrowed(signature: &Signature) -> Option<Signature> {
    (signature.params.len() > ARGUMENT_REGISTERS || signature.results.len() > 1).then(|| Signature {
        params: signature.params.iter().copied().take(ARGUMENT_REGISTERS - 1).chain([Param::new(Type::PTR)]).collect(),
        results: signature.results.iter().copied().take(1).collect(),
        ..signature.clone()
    })
}

fn too_many() -> Error {
    Error::unsupported("only a static BPF function can take more than five arguments, or return more than 64 bits")
}

/// Whole registers go through the slot, since the verifier forgets what it knows of a narrower spill.
fn put(cursor: &mut Cursor, area: Value, values: &[Value]) {
    for (offset, &value) in (0..).step_by(8).zip(values) {
        let address = cursor.offset(area, offset);
        let value = cursor.resize(Op::ZExt, value, Type::I64);
        cursor.store(address, value, Access::aligned(8));
    }
}

fn get(cursor: &mut Cursor, area: Value, index: usize, ty: Type) -> Value {
    let address = cursor.offset(area, 8 * index as i64);
    let value = cursor.load(if ty.is_pointer() { ty } else { Type::I64 }, address, Access::aligned(8));
    cursor.resize(Op::ZExt, value, ty)
}

pub(super) fn fit_registers(function: &mut Function, module: &Module) -> Result<()> {
    let area = fit_parameters(function, module)?;
    let overflows = |call: &Call| matches!(call.callee, Callee::Pointer) && narrowed(&call.signature).is_some();
    if area.is_none() && !function.calls.items.iter().any(overflows) {
        return Ok(());
    }
    for block in function.blocks.keys() {
        // The first result must stay directly after its call, so the others are read after it.
        let mut insts = std::mem::take(&mut function.blocks[block].insts).into_iter().peekable();
        while let Some(value) = insts.next() {
            let op = function[value].op;
            let origin = function[value].origin;
            let mut cursor = Cursor::new(function, block, origin);
            if let (Op::Return, Some(area)) = (op, area) {
                let results = cursor.function[value].args.clone();
                put(&mut cursor, area, results.get(1..).unwrap_or_default());
                cursor.function[value].args.truncate(1);
            }
            let Some(call) = op.call().filter(|&call| overflows(&cursor.function.calls[call])) else {
                cursor.keep(value);
                continue;
            };
            let signature = cursor.function.calls[call].signature.clone();
            let mut args = cursor.function[value].args.clone();
            let callee = args.pop().filter(
                |&callee| matches!(cursor.function[callee].op, Op::Symbol(id) if module.symbols[id].is_local()),
            );
            let callee = callee.ok_or_else(|| too_many().at(origin))?;
            let extra: Args = args.drain(args.len().min(ARGUMENT_REGISTERS - 1)..).collect();
            let words = extra.len().max(signature.results.len().saturating_sub(1));
            let (slot, area) = new_slot(&mut cursor, 8 * words as u64, "further arguments and results");
            put(&mut cursor, area, &extra);
            args.extend([area, callee]);
            cursor.function[value].args = args;
            cursor.function.calls[call].signature = narrowed(&signature).map_or(signature, Arc::new);
            cursor.keep(value);
            let mut later_results = Vec::new();
            while let Some(result) = insts.next_if(|&next| matches!(cursor.function[next].op, Op::Result(_))) {
                match cursor.function[result].op {
                    Op::Result(index @ 1..) => later_results.push((index, result)),
                    _ => cursor.keep(result),
                }
            }
            for (index, result) in later_results {
                let ty = cursor.ty(result);
                let loaded = get(&mut cursor, area, usize::from(index) - 1, ty);
                cursor.function.replace(result, loaded);
            }
            cursor.op(Op::LifetimeEnd(slot), Type::VOID, &[]);
        }
    }
    function.resolve_copies();
    Ok(())
}

/// Gives the parameter that holds the address of the caller's slot, if the function needs one.
fn fit_parameters(function: &mut Function, module: &Module) -> Result<Option<Value>> {
    let Some(signature) = narrowed(&function.signature) else { return Ok(None) };
    if !module.symbols[function.symbol].is_local() {
        return Err(too_many());
    }
    let extra = function.blocks[Function::ENTRY].params.split_off(signature.params.len() - 1);
    let area = function.add_param(Function::ENTRY, Type::PTR);
    function.signature = Arc::new(signature);
    let body = std::mem::take(&mut function.blocks[Function::ENTRY].insts);
    let origin = function[body[0]].origin;
    let mut cursor = Cursor::new(function, Function::ENTRY, origin);
    for (index, param) in extra.into_iter().enumerate() {
        let ty = cursor.ty(param);
        let loaded = get(&mut cursor, area, index, ty);
        cursor.function.replace(param, loaded);
    }
    function.blocks[Function::ENTRY].insts.extend(body);
    Ok(Some(area))
}
