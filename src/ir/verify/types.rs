//! The types that each operation takes and gives.

use smallvec::SmallVec;

use super::{op_name, symbols};
use crate::ir::constrained::{Computes, Constrained};
use crate::ir::intrinsics::check_prototype;
use crate::ir::{Call, Callee, Function, Inst, Module, Op, Ordering, RmwOp, Type, Value};
use crate::{Error, Result};

pub(super) fn spell(types: impl Iterator<Item = Type>) -> String {
    types.map(|ty| ty.to_string()).collect::<Vec<_>>().join(", ")
}

fn is_address(ty: Type) -> bool {
    ty.is_pointer() && !ty.is_vector()
}

fn is_data(ty: Type) -> bool {
    ty.bits() > 0
}

fn same_shape(a: Type, b: Type) -> bool {
    a.with_lane(b.lane()) == b
}

/// Lanes of `i1`, or the wider ones that a vector has once types are legal.
fn is_mask(mask: Type, of: Type) -> bool {
    same_shape(mask, of) && (mask.lane() == Type::I1 || mask.is_vector() && mask.is_int())
}

/// Checks one instruction, whose operands exist.
#[inline(always)]
pub(crate) fn check(module: &Module, function: &Function, inst: &Inst) -> Result<()> {
    let ty = |value: Value| function[value].ty;
    let is_plain = match inst.args[..] {
        [] => matches!(inst.op, Op::Jump) && inst.ty == Type::VOID,
        [a] => fits(inst.op, inst.ty, &[ty(a)]),
        [a, b] => fits(inst.op, inst.ty, &[ty(a), ty(b)]),
        _ => false,
    };
    let is_ordered = match inst.op {
        Op::Load(access) | Op::Store(access) => !access.is_simple(),
        op => matches!(op, Op::AtomicRmw(..)),
    };
    if is_plain && !is_ordered { Ok(()) } else { check_any(module, function, inst) }
}

#[inline(never)]
fn check_any(module: &Module, function: &Function, inst: &Inst) -> Result<()> {
    let args: SmallVec<[Type; 8]> = inst.args.iter().map(|&arg| function[arg].ty).collect();
    let fits = match inst.op {
        Op::Call(call) | Op::Invoke(call) | Op::AsmGoto(call) => {
            return check_call(inst.op, &function.calls[call], &args);
        }
        Op::Return => {
            let wanted = function.signature.results.iter().map(|result| result.ty);
            if !args.iter().copied().eq(wanted.clone()) {
                return Err(Error::invalid(format!(
                    "the function returns ({}), not ({})",
                    spell(wanted),
                    spell(args.into_iter())
                )));
            }
            true
        }
        Op::Result(index) => match inst.args.first().map(|&source| function[source].op) {
            Some(Op::LandingPad(_)) => matches!((index, inst.ty), (0, Type::PTR | Type::TOKEN) | (1, Type::I32)),
            source => source.and_then(Op::call).is_some_and(|call| {
                function.calls[call]
                    .signature
                    .results
                    .get(usize::from(index))
                    .is_some_and(|result| result.ty == inst.ty)
            }),
        },
        Op::Switch(cases) => {
            let mut values: Vec<u64> = function.cases[cases].iter().map(|case| case.value).collect();
            values.sort_unstable();
            if let Some(pair) = values.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(Error::invalid(format!("this switch has two cases for {}", pair[0])));
            }
            matches!(args[..], [key] if key.is_int() && !key.is_vector() && key.bits() <= 64
                && values.last().is_none_or(|&last| last <= key.lane_mask()))
        }
        Op::Shuffle(mask) => {
            let mask = &function.masks[mask];
            matches!(args[..], [a, b] if a == b && a.is_vector() && inst.ty.is_vector() && a.lane() == inst.ty.lane()
                && mask.len() == inst.ty.lanes() as usize
                && mask.iter().all(|lane| (-1..2 * a.lanes() as i32).contains(lane)))
        }
        Op::TlsAddress(symbol) => {
            // Just before selection, a target may add the address of a neighbour.
            is_address(inst.ty)
                && args.len() <= 1
                && module.symbols.get(symbol).is_some_and(|symbol| symbol.tls.is_some())
        }
        op => {
            check_ordering(op)?;
            fits(op, inst.ty, &args)
        }
    };
    if fits {
        return Ok(());
    }
    let gives = if inst.ty == Type::VOID { String::new() } else { format!(" and gives {}", inst.ty) };
    Err(Error::invalid(format!("there is no `{}` that takes ({}){gives}", op_name(inst.op), spell(args.into_iter()))))
}

#[inline(always)]
pub(crate) fn fits(op: Op, ty: Type, args: &[Type]) -> bool {
    use Op::*;
    let uniform = |count: usize| args.len() == count && args.iter().all(|&arg| arg == ty);
    let no_value = ty == Type::VOID;
    match (op, args) {
        (
            Add | Sub | Mul | UMulHi | SMulHi | UDiv | SDiv | URem | SRem | And | Or | Xor | Shl | LShr | AShr | RotL,
            _,
        )
        | (RotR | SMin | SMax | UMin | UMax | UAddSat | SAddSat | USubSat | SSubSat | UShlSat | SShlSat, _) => {
            ty.is_int() && uniform(2)
        }
        (FShl | FShr, _) => ty.is_int() && uniform(3),
        (Ctpop | Ctlz | Cttz | BitReverse | Abs, _) => ty.is_int() && uniform(1),
        (Bswap, _) => ty.is_int() && ty.lane_bits().is_multiple_of(16) && uniform(1),
        (UAddO | SAddO | USubO | SSubO | UMulO | SMulO, &[a, b]) => a == b && a.is_int() && is_mask(ty, a),
        (FAdd | FSub | FMul | FDiv | FRem | CopySign | MinNum | MaxNum | Minimum | Maximum, _) => {
            ty.is_float() && uniform(2)
        }
        (FNeg | FAbs | Sqrt | Floor | Ceil | RoundToZero | RoundEven | RoundAway | Rint, _) => {
            ty.is_float() && uniform(1)
        }
        (Fma | FMulAdd, _) => ty.is_float() && uniform(3),
        (Select, &[mask, a, b]) => a == ty && b == ty && is_data(ty) && (mask == Type::I1 || is_mask(mask, ty)),
        (PtrAdd, &[pointer, offset]) => pointer == ty && ty.is_pointer() && offset == ty.with_lane(Type::I64),
        (Splat, &[lane]) => ty.is_vector() && lane == ty.lane(),
        (ExtractLane, &[vector, Type::I64]) => vector.is_vector() && vector.lane() == ty,
        (InsertLane, &[vector, lane, Type::I64]) => vector == ty && ty.is_vector() && lane == ty.lane(),
        (Opaque | Keep | Freeze, _) => is_data(ty) && uniform(1),
        (Patched(_), []) => is_data(ty),
        (Machine(_) | MachineEffect(_), _) => true,

        (Load(_), &[address]) => is_address(address) && is_data(ty),
        (Store(_), &[address, value]) => is_address(address) && is_data(value) && no_value,
        (MaskedLoad(_), &[address, mask, other]) => {
            is_address(address) && other == ty && ty.is_vector() && is_mask(mask, ty)
        }
        (MaskedStore(_), &[address, value, mask]) => {
            is_address(address) && value.is_vector() && is_mask(mask, value) && no_value
        }
        (AtomicRmw(operation, _), &[address, value]) => {
            let suits = match operation {
                RmwOp::Xchg => is_data(ty),
                RmwOp::FAdd | RmwOp::FSub | RmwOp::FMax | RmwOp::FMin | RmwOp::FMaximum | RmwOp::FMinimum => {
                    ty.is_float()
                }
                _ => ty.is_int() && !ty.is_vector(),
            };
            is_address(address) && value == ty && suits
        }
        (CmpXchg(_), &[address, old, new]) => {
            is_address(address) && old == ty && new == ty && (ty.is_int() || ty.is_pointer())
        }
        (MemCopy(_) | MemMove(_), &[to, from, Type::I64]) => is_address(to) && is_address(from) && no_value,
        (MemSet(_), &[to, Type::I8, Type::I64]) => is_address(to) && no_value,
        (Alloca { .. }, [Type::I64]) | (StackSave, []) => ty == Type::PTR,
        (Fence { .. } | LifetimeStart(_) | LifetimeEnd(_) | LandingPad(_) | Jump | Unreachable, [])
        | (StackRestore | IndirectJump, [Type::PTR])
        | (Branch, [Type::I1])
        | (JumpTable(_), [Type::I64]) => no_value,

        (_, &[a, b]) if op.is_int_compare() => a == b && (a.is_int() || a.is_pointer()) && is_mask(ty, a),
        (_, &[a, b]) if op.is_float_compare() => a == b && a.is_float() && is_mask(ty, a),
        (_, &[from]) => converts(op, from, ty),
        _ => false,
    }
}

fn converts(op: Op, from: Type, to: Type) -> bool {
    use Op::*;
    let narrows = to.lane_bits() < from.lane_bits();
    let widens = to.lane_bits() > from.lane_bits();
    let lanes_fit = match op {
        Bitcast => {
            let keeps_kind = from.address_space() == to.address_space() || from.is_vector() || to.is_vector();
            return is_data(from) && from.bits() == to.bits() && keeps_kind;
        }
        Trunc => from.is_int() && to.is_int() && narrows,
        ZExt | SExt => from.is_int() && to.is_int() && widens,
        FpTrunc => from.is_float() && to.is_float() && narrows,
        FpExt => from.is_float() && to.is_float() && widens,
        FpToSi | FpToUi | FpToSiSat | FpToUiSat => from.is_float() && to.is_int(),
        SiToFp | UiToFp => from.is_int() && to.is_float(),
        PtrToInt => from.is_pointer() && to.lane() == Type::I64,
        IntToPtr => from.lane() == Type::I64 && to.is_pointer(),
        AddrSpaceCast => from.is_pointer() && to.is_pointer(),
        _ => false,
    };
    lanes_fit && same_shape(from, to)
}

fn check_ordering(op: Op) -> Result<()> {
    use Ordering::*;
    if let Some(access) = op.access()
        && access.trap_code().is_some()
        && !(matches!(op, Op::Load(_) | Op::Store(_)) && access.order == NotAtomic)
    {
        return Err(Error::unsupported("an access that may fault is neither atomic nor masked"));
    }
    let (order, allowed) = match op {
        Op::Load(access) => (access.order, !matches!(access.order, Release | AcqRel)),
        Op::Store(access) => (access.order, !matches!(access.order, Acquire | AcqRel)),
        Op::AtomicRmw(_, access) | Op::CmpXchg(access) => (access.order, access.order >= Relaxed),
        Op::Fence { order, .. } => (order, order >= Acquire),
        _ => return Ok(()),
    };
    if allowed {
        Ok(())
    } else {
        Err(Error::invalid(format!("a `{}` cannot have the ordering {order:?}", op_name(op))))
    }
}

fn fits_constrained(kind: Constrained, call: &Call, args: &[Type]) -> bool {
    let [result] = call.signature.results[..] else { return false };
    let ty = result.ty;
    match (kind.computes, args) {
        (Computes::Comparison { .. }, _) if ty.lane() != Type::I1 => false,
        (Computes::Op(_) | Computes::Comparison { .. }, _) => kind.op(call).is_some_and(|op| fits(op, ty, args)),
        (Computes::Function(_, operands), _) => {
            ty.is_float() && args.len() == operands && args.iter().all(|&arg| arg == ty)
        }
        (Computes::Scaling(_), &[number, count]) => {
            ty.is_float() && number == ty && count.is_int() && (!count.is_vector() || same_shape(count, ty))
        }
        (Computes::Integer(_), &[from]) => converts(Op::FpToSi, from, ty),
        _ => false,
    }
}

fn check_call(op: Op, call: &Call, args: &[Type]) -> Result<()> {
    let params = call.signature.params.iter().map(|param| param.ty);
    let bundled: u32 = call.details.iter().flat_map(|details| &details.bundles).map(|(_, count)| count).sum();
    let has_address = matches!(call.callee, Callee::Pointer);
    let passed = &args[..args.len().saturating_sub(bundled as usize + usize::from(has_address))];
    if args.len() != params.len() + bundled as usize + usize::from(has_address)
        || !params.clone().eq(passed.iter().copied())
    {
        return Err(Error::invalid(format!(
            "this call takes ({}), but is given ({})",
            spell(params),
            spell(passed.iter().copied())
        )));
    }
    if has_address && !args.last().is_some_and(|&address| is_address(address)) {
        return Err(Error::invalid("only a pointer can be called"));
    }
    if matches!(op, Op::AsmGoto(_)) && !matches!(call.callee, Callee::Asm(_)) {
        return Err(Error::invalid("only inline assembly can jump to labels"));
    }
    let Callee::Intrinsic(intrinsic, name) = &call.callee else { return symbols::signature(&call.signature) };
    if call.constrained().is_some_and(|kind| !fits_constrained(kind, call, passed)) {
        return Err(Error::invalid(format!("these are not the arguments and result of `{name}`")));
    }
    intrinsic.prototype().map_or(Ok(()), |prototype| check_prototype(name, prototype, &call.signature))
}
