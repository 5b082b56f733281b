//! To enter an instruction costs twenty times as much as to look at its operands, and after an optimizer the rules
//! change few. So in such input an instruction is *plain*, and is [deferred](super::seen), unless it has one
//! of the shapes that an optimizer leaves to a back end, or that a translation to this IR makes.
//!
//! A wrong answer misses a rewrite or wastes some time, and does no other harm.

use super::memory::comes_from_load;
use super::program::Program;
use crate::ir::{Function, Inst, Op, Promises, Type, Value};

/// At `-O1`, what is left as it is even if its operands have changed. The selector folds an address into its access
/// whatever its form, the extension of an index included.
pub(super) fn is_left_alone(function: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::PtrAdd => true,
        Op::Add | Op::Sub | Op::Xor | Op::Or | Op::Shl | Op::LShr | Op::RotL if inst.ty != Type::I1 => {
            !function[inst.args[0]].op.is_leaf() && function.as_const(inst.args[1]) != Some(0)
        }
        Op::ZExt => matches!(function[inst.args[0]].op, Op::Param | Op::Load(_) | Op::Result(_) | Op::Add | Op::Sub),
        _ => false,
    }
}

/// For a pure instruction or a load.
pub(super) fn is_plain(program: &Program, value: Value) -> bool {
    let function = &*program.function;
    let inst = &function[value];
    let Some(&first) = inst.args.first() else { return false };
    let second = inst.args.get(1).map(|&second| &function[second]);
    let number = inst.args.get(1).and_then(|&second| function.as_signed_const(second));
    let inner = &function[first];
    let is_constant = matches!(inner.op, Op::Const(_));
    // No class can stand for `undef`, so the walk has to replace that first.
    let has_undef = inner.op == Op::Undef || second.is_some_and(|second| second.op == Op::Undef);
    if has_undef || inst.ty.is_vector() || inner.ty.is_vector() {
        return false;
    }
    if is_constant && (second.is_none() || number.is_some() || inst.op.is_commutative()) {
        return false;
    }
    let narrows_load = || comes_from_load(program, first);
    match (inst.op, number) {
        (Op::Load(_) | Op::PtrToInt, _) => true,
        (Op::PtrAdd, _) => is_plain_address(program, inst),
        (op, _) if op.is_int_compare() => !is_constant && is_plain_comparison(function, op, inner, number),
        (Op::ZExt | Op::SExt, _) => match inner.op {
            Op::ZExt | Op::SExt | Op::Trunc | Op::Select => false,
            Op::Add => inst.op == Op::ZExt,
            _ => true,
        },
        (Op::Trunc, _) => !matches!(inner.op, Op::ZExt | Op::SExt | Op::Trunc | Op::Select) && !narrows_load(),
        _ if inst.ty == Type::I1 || number == Some(0) => false,
        (Op::Shl | Op::Mul, Some(_)) => !may_share_product(program, inst) && !is_cheaper_product(inst, number),
        (Op::Mul, None) => true,
        (Op::LShr | Op::AShr, Some(_)) => inner.op != Op::Shl && !narrows_load(),
        // The selector masks a count by itself.
        (Op::Shl | Op::LShr | Op::AShr, None) => second.is_some_and(|count| !may_be_masked(function, count)),
        (Op::And, Some(mask)) => {
            let keeps_bytes = mask.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff));
            !keeps_bytes && !matches!(inner.op, Op::And | Op::SExt)
        }
        (Op::And, None) => inner.op != Op::ZExt,
        (Op::Or, Some(_)) => !inst.promises.contains(Promises::DISJOINT),
        (Op::Xor, Some(_)) => true,
        (Op::Add, Some(_)) => !adds_constant(function, inner),
        // These may put loads together.
        (Op::Add | Op::Xor, None) => {
            !inst.args.iter().any(|&arg| matches!(function[arg].op, Op::Shl | Op::Or | Op::SExt))
        }
        (Op::Sub, None) => true,
        _ => false,
    }
}

fn adds_constant(function: &Function, inst: &Inst) -> bool {
    matches!(inst.op, Op::Add | Op::PtrAdd) && function.as_const(inst.args[1]).is_some()
}

/// A constant is to be added last, where an addressing mode can take it. And the reader makes the address in a constant
/// expression anew at each use.
fn is_plain_address(program: &Program, address: &Inst) -> bool {
    let function = &*program.function;
    let [base, offset] = [address.args[0], address.args[1]];
    let index = &function[offset];
    !adds_constant(function, &function[base])
        && match index.op {
            Op::Const(bytes) => bytes != 0 && !matches!(function[base].op, Op::Symbol(_)),
            Op::Shl | Op::Mul => {
                let may_have_twin = program.values[base].uses > 1 && may_share_product(program, index);
                !may_have_twin && !adds_constant(function, &function[index.args[0]])
            }
            _ => !adds_constant(function, index),
        }
}

/// The reader multiplies an index anew for each address.
fn may_share_product(program: &Program, product: &Inst) -> bool {
    let index = product.args[0];
    product.ty == Type::I64
        && !program.target.leaves_memory
        && (program.values[index].uses > 1 || adds_constant(program.function, &program.function[index]))
}

fn is_cheaper_product(product: &Inst, factor: Option<i64>) -> bool {
    product.op == Op::Mul && factor.is_some_and(|factor| factor.unsigned_abs().is_power_of_two())
}

fn may_be_masked(function: &Function, count: &Inst) -> bool {
    let count = if matches!(count.op, Op::ZExt | Op::Trunc) { &function[count.args[0]] } else { count };
    matches!(count.op, Op::And | Op::Sub)
}

fn is_plain_comparison(function: &Function, op: Op, tested: &Inst, number: Option<i64>) -> bool {
    match (op, number, tested.op) {
        // A test against zero needs no constant.
        (Op::Sgt, Some(-1), _) | (Op::Slt | Op::Ult, Some(1), _) | (Op::Ugt | Op::Ule, Some(0), _) => false,
        (Op::Eq | Op::Ne, Some(number), Op::And) => {
            let masked = &function[tested.args[0]];
            let is_narrowest = matches!(masked.op, Op::Load(_)) && masked.ty == Type::I8;
            number == 0 && (is_narrowest || matches!(masked.op, Op::Param | Op::Result(_)))
        }
        (Op::Eq | Op::Ne, Some(_), Op::Sub | Op::Xor | Op::Select) => false,
        (_, Some(_), Op::ZExt | Op::SExt) => false,
        _ => tested.ty != Type::I1,
    }
}
