//! Building a function. None of these fails: the first misuse is kept, and `chainsel_finish` returns it.

use std::ffi::c_char;

use super::module::{
    build, chainsel_module, chainsel_signature, chainsel_symbol, chainsel_type, signature_of, type_of, types,
};
use super::{list, text};
use crate::builder::{Access, Builder, Call, Variable};
use crate::ir::{Block, Ordering, SymbolId, Value};
use crate::{Error, Result};

/// A value of the function that is being built. Like its blocks and variables, it means nothing to any other.
pub type chainsel_value = u32;
pub type chainsel_block = u32;
pub type chainsel_variable = u32;

pub const CHAINSEL_VOLATILE: u32 = 1;
/// The address need not be a multiple of the type's size.
pub const CHAINSEL_UNALIGNED: u32 = 2;
/// The access is atomic, and sequentially consistent.
pub const CHAINSEL_ATOMIC: u32 = 4;

#[repr(C)]
pub struct chainsel_case {
    pub value: i64,
    pub block: chainsel_block,
}

fn access(flags: u32) -> Result<Access> {
    if flags > CHAINSEL_VOLATILE | CHAINSEL_UNALIGNED | CHAINSEL_ATOMIC {
        return Err(Error::invalid(format!("an access cannot have the flags {flags}")));
    }
    let access = if flags & CHAINSEL_VOLATILE != 0 { Access::new().volatile() } else { Access::new() };
    let access = if flags & CHAINSEL_UNALIGNED != 0 { access.align(1) } else { access };
    Ok(if flags & CHAINSEL_ATOMIC != 0 { access.atomic(Ordering::SeqCst) } else { access })
}

unsafe fn values(values: *const chainsel_value, count: usize) -> Result<Vec<Value>> {
    Ok(list(values, count, "values")?.iter().map(|&value| Value(value)).collect())
}

unsafe fn call(builder: &mut Builder, call: Call, args: &[Value], results: *mut chainsel_value) -> Result<u32> {
    let all = builder.call_for_all(call, args);
    if !results.is_null() {
        all.iter().enumerate().for_each(|(index, result)| results.add(index).write(result.0));
    }
    Ok(all.first().map_or(u32::MAX, |first| first.0))
}

/// The function's parameter with this index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_param(module: *mut chainsel_module, index: usize) -> chainsel_value {
    build(module, |builder| Ok(builder.param(index).0))
}

/// An integer or an address, which must fit the type as a signed or an unsigned number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_int(module: *mut chainsel_module, ty: chainsel_type, value: i64) -> chainsel_value {
    build(module, |builder| Ok(builder.int(type_of(ty)?, value).0))
}

/// A floating-point number, rounded to the type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_float(module: *mut chainsel_module, ty: chainsel_type, value: f64) -> chainsel_value {
    build(module, |builder| Ok(builder.float(type_of(ty)?, value).0))
}

/// The address of a function or of data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_address(module: *mut chainsel_module, symbol: chainsel_symbol) -> chainsel_value {
    build(module, |builder| Ok(builder.address(SymbolId(symbol)).0))
}

/// A lane of a vector.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_extract(
    module: *mut chainsel_module,
    vector: chainsel_value,
    lane: chainsel_value,
) -> chainsel_value {
    build(module, |builder| Ok(builder.extract(Value(vector), Value(lane)).0))
}

/// A vector of the lanes with these numbers, counted through `a` and then `b`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_shuffle(
    module: *mut chainsel_module,
    a: chainsel_value,
    b: chainsel_value,
    lanes: *const u16,
    count: usize,
) -> chainsel_value {
    build(module, |builder| Ok(builder.shuffle(Value(a), Value(b), list(lanes, count, "lanes")?).0))
}

/// A variable that can be set any number of times, in any block. It is zero until then.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_new_variable(module: *mut chainsel_module, ty: chainsel_type) -> chainsel_variable {
    build(module, |builder| Ok(builder.variable(type_of(ty)?).0))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_set(
    module: *mut chainsel_module,
    variable: chainsel_variable,
    value: chainsel_value,
) {
    build(module, |builder| {
        builder.set(Variable(variable), Value(value));
        Ok(0)
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_get(module: *mut chainsel_module, variable: chainsel_variable) -> chainsel_value {
    build(module, |builder| Ok(builder.get(Variable(variable)).0))
}

/// The address of some bytes in the function's frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_slot(module: *mut chainsel_module, size: u64, align: u64) -> chainsel_value {
    build(module, |builder| Ok(builder.slot(size, align).0))
}

/// A pointer plus a number of bytes, which is a `CHAINSEL_I64`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_offset(
    module: *mut chainsel_module,
    pointer: chainsel_value,
    bytes: chainsel_value,
) -> chainsel_value {
    build(module, |builder| Ok(builder.offset(Value(pointer), Value(bytes)).0))
}

/// `flags` is 0, or any of `CHAINSEL_VOLATILE`, `CHAINSEL_UNALIGNED` and `CHAINSEL_ATOMIC`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_load(
    module: *mut chainsel_module,
    ty: chainsel_type,
    address: chainsel_value,
    flags: u32,
) -> chainsel_value {
    build(module, |builder| Ok(builder.load_with(type_of(ty)?, Value(address), access(flags)?).0))
}

/// `flags` is as for `chainsel_load`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_store(
    module: *mut chainsel_module,
    address: chainsel_value,
    value: chainsel_value,
    flags: u32,
) {
    build(module, |builder| {
        builder.store_with(Value(address), Value(value), access(flags)?);
        Ok(0)
    });
}

/// Stores `desired` if memory holds `expected`, in one sequentially consistent step, and gives what it held.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_compare_exchange(
    module: *mut chainsel_module,
    address: chainsel_value,
    expected: chainsel_value,
    desired: chainsel_value,
) -> chainsel_value {
    build(module, |builder| {
        Ok(builder.compare_exchange(Value(address), Value(expected), Value(desired), Ordering::SeqCst).0)
    })
}

/// Copies bytes, which may overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_memmove(
    module: *mut chainsel_module,
    to: chainsel_value,
    from: chainsel_value,
    length: chainsel_value,
) {
    build(module, |builder| {
        builder.memmove(Value(to), Value(from), Value(length), 1);
        Ok(0)
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_memset(
    module: *mut chainsel_module,
    to: chainsel_value,
    byte: chainsel_value,
    length: chainsel_value,
) {
    build(module, |builder| {
        builder.memset(Value(to), Value(byte), Value(length), 1);
        Ok(0)
    });
}

/// Calls a declared function, and gives its first result. If `results` is not NULL, it gets all of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_call(
    module: *mut chainsel_module,
    function: chainsel_symbol,
    args: *const chainsel_value,
    count: usize,
    results: *mut chainsel_value,
) -> chainsel_value {
    build(module, |builder| call(builder, Call::direct(SymbolId(function)), &values(args, count)?, results))
}

/// As `chainsel_call`, for the function at an address.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_call_indirect(
    module: *mut chainsel_module,
    address: chainsel_value,
    signature: *const chainsel_signature,
    args: *const chainsel_value,
    count: usize,
    results: *mut chainsel_value,
) -> chainsel_value {
    build(module, |builder| {
        call(builder, Call::indirect(Value(address), &signature_of(signature)?), &values(args, count)?, results)
    })
}

/// Calls an intrinsic by LLVM's name, such as "llvm.sin.f64". `result` is 0 if it gives nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_call_intrinsic(
    module: *mut chainsel_module,
    name: *const c_char,
    result: chainsel_type,
    args: *const chainsel_value,
    count: usize,
) -> chainsel_value {
    build(module, |builder| {
        let results = types(&result, usize::from(result != 0), "result")?;
        Ok(builder.call_with(Call::intrinsic(text(name, "name")?, &results), &values(args, count)?).0)
    })
}

/// A new block, which is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_new_block(module: *mut chainsel_module) -> chainsel_block {
    build(module, |builder| Ok(builder.block().0))
}

/// Makes instructions go to the end of this block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_switch_to(module: *mut chainsel_module, block: chainsel_block) {
    build(module, |builder| {
        builder.switch_to(Block(block));
        Ok(0)
    });
}

/// This and the next five end the current block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_jump(module: *mut chainsel_module, to: chainsel_block) {
    build(module, |builder| {
        builder.jump(Block(to));
        Ok(0)
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_branch(
    module: *mut chainsel_module,
    condition: chainsel_value,
    then: chainsel_block,
    otherwise: chainsel_block,
) {
    build(module, |builder| {
        builder.branch(Value(condition), Block(then), Block(otherwise));
        Ok(0)
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_switch(
    module: *mut chainsel_module,
    key: chainsel_value,
    cases: *const chainsel_case,
    count: usize,
    otherwise: chainsel_block,
) {
    build(module, |builder| {
        let cases: Vec<_> = list(cases, count, "cases")?.iter().map(|case| (case.value, Block(case.block))).collect();
        builder.switch(Value(key), &cases, Block(otherwise));
        Ok(0)
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_return(module: *mut chainsel_module, results: *const chainsel_value, count: usize) {
    build(module, |builder| {
        builder.ret(&values(results, count)?);
        Ok(0)
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_trap(module: *mut chainsel_module) {
    build(module, |builder| {
        builder.trap();
        Ok(0)
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_unreachable(module: *mut chainsel_module) {
    build(module, |builder| {
        builder.unreachable();
        Ok(0)
    });
}
