//! Vector operations that take a loop over registers: changes of the lanes' width, reductions, and masks that become
//! integers.

use super::{Form, form};
use crate::ir::Op::*;
use crate::ir::{Function, Inst, Op, Type, Value, eval};
use crate::legalize::{IntrinsicCall, Legalizer};

/// Where `forms` has the rows for a register of this many bits, in lanes of that many.
pub(super) fn arrangement(bits: u32, lane_bits: u32) -> Option<usize> {
    match (bits, lane_bits) {
        (64 | 128, 8 | 16 | 32 | 64) => Some((2 * (lane_bits / 8).ilog2() + bits / 128) as usize),
        (16, 16) => Some(8),
        (32, 32) => Some(9),
        _ => None,
    }
}

pub(super) fn row_for(form: Form, like: Type) -> Option<u16> {
    form[arrangement(like.bits(), like.lane_bits())?]
}

/// Makes the row that has the arrangement of `like`. Its result may have any type.
pub(super) fn machine(l: &mut Legalizer, form: Form, like: Type, ty: Type, args: &[Value]) -> Value {
    l.op(Machine(row_for(form, like).expect("the instruction has this arrangement")), ty, args)
}

/// Brings a conversion to steps that keep, double or halve the width, and those to single registers.
pub(super) fn convert(l: &mut Legalizer, inst: &Inst) -> Option<Value> {
    let Inst { op, ty, .. } = *inst;
    let value = inst.args[0];
    let source = l.ty(value);
    let from = source.lane_bits();
    let to = ty.lane_bits();
    // Spare lanes and other widths would raise other flags.
    if from == to || !l.converts_in_registers(inst) || l.function.is_watched(op) {
        return None;
    }
    let (first, lane, second) = match op {
        ZExt | SExt if to > 2 * from => (op, Type::int(2 * from), op),
        Trunc if from > 2 * to => (op, Type::int(from / 2), op),
        SiToFp if from < to => (SExt, Type::int(to), op),
        UiToFp if from < to => (ZExt, Type::int(to), op),
        FpToSi | FpToUi if from > to => (op, Type::int(from), Trunc),
        FpToSi | FpToUi | FpToSiSat | FpToUiSat | FpExt if from == 16 && (to == 64 || op != FpExt && to == 32) => {
            (FpExt, Type::F32, op)
        }
        FpToSi | FpToUi | FpToSiSat | FpToUiSat if from < to => (FpExt, Type::F64, op),
        Trunc => {
            let halves = l.bitcast(value, ty.by(2 * ty.lanes()));
            return Some(l.shuffle(halves, halves, &(0..ty.lanes() as i32).map(|lane| 2 * lane).collect::<Vec<_>>()));
        }
        _ => {
            let count = 128 / from.max(to);
            if !l.legal.has_conversion(op, ty.by(count), source.by(count)) {
                return None;
            }
            let piece = |start| {
                let some = l.slice(value, start, count);
                l.convert(op, some, ty.lane())
            };
            let pieces: Vec<Value> = (0..ty.lanes()).step_by(count as usize).map(piece).collect();
            let whole = l.concatenate(&pieces);
            return Some(l.slice(whole, 0, ty.lanes()));
        }
    };
    let between = l.convert(first, value, lane);
    Some(l.op(second, ty, &[between]))
}

/// No instruction multiplies lanes of 64 bits, but their halves will often do.
pub(super) fn multiply_halves(l: &mut Legalizer, inst: &Inst) -> Option<Value> {
    let halves = Type::I32.by(2);
    [(ZExt, form::UMULL), (SExt, form::SMULL)].into_iter().find_map(|(extension, form)| {
        let factors = [unextended(l, extension, inst.args[0])?, unextended(l, extension, inst.args[1])?];
        Some(machine(l, form, halves, inst.ty, &factors))
    })
}

fn unextended(l: &mut Legalizer, extension: Op, value: Value) -> Option<Value> {
    let inst = &l.function[value];
    if !matches!(inst.op, Bytes(_)) {
        return (inst.op == extension).then(|| inst.args[0]);
    }
    let narrow = l.convert(Trunc, value, Type::I32);
    (l.convert(extension, narrow, Type::I64) == value).then_some(narrow)
}

/// The patterns mask a shift's counts, and negate those of a right shift. For a constant that is done here, once the
/// combiner no longer needs to know the shift. One count for all lanes is a part of the instruction, and stays.
pub(in crate::targets::aarch64) fn fold_shift_counts(function: &mut Function) {
    if function.bytes.items.is_empty() {
        return;
    }
    let is_shift = |&&value: &&Value| matches!(function[value].op, Shl | LShr | AShr) && function[value].ty.is_vector();
    let shifts: Vec<Value> =
        function.blocks.items.iter().flat_map(|block| &block.insts).filter(is_shift).copied().collect();
    for value in shifts {
        let Inst { op, ty, ref args, .. } = function[value];
        let Bytes(counts) = function[args[1]].op else { continue };
        let Some(row) = row_for(if op == AShr { form::SSHL } else { form::USHL }, ty) else { continue };
        let lanes = function.bytes[counts].chunks(eval::size(ty.lane()));
        let counts: Vec<u64> = lanes.map(|lane| eval::to_word(lane) % u64::from(ty.lane_bits())).collect();
        if counts.iter().all(|&count| count == counts[0]) {
            continue;
        }
        let signed = counts.into_iter().map(|count| if op == Shl { count } else { count.wrapping_neg() });
        let bytes: Vec<u8> = signed.flat_map(|count| eval::from_word(ty.lane(), count & ty.lane_mask())).collect();
        function[value].args[1] = function.constant_from_bytes(ty, &bytes);
        function[value].op = Machine(row);
    }
}

/// Each lane of a mask keeps the bit that it stands for, and the lanes are summed.
pub(super) fn mask_to_bits(l: &mut Legalizer, mask: Value, ty: Type) -> Option<Value> {
    let count = l.ty(mask).lanes();
    if !l.is_mask(l.ty(mask)) || ty != Type::int(count) || count > 64 {
        return None;
    }
    let own = l.carrier(mask);
    let room = count.next_power_of_two().min(16);
    let lane = Type::int(l.ty(own).lane_bits().clamp((64 / room).max(8), 128 / room));
    let lanes = l.mask_as(mask, lane);
    let mut bits = l.constant(ty, 0);
    for start in (0..count).step_by(room as usize) {
        let some = l.slice(lanes, start, room);
        let weights = l.vector_constant(lane.by(room), (0..room).map(|at| u64::from(start + at < count) << (at % 8)));
        let mut terms = l.binary(And, some, weights);
        if room == 16 {
            let upper = l.shuffle(terms, terms, &std::array::from_fn::<_, 16, _>(|at| (at as i32 + 8) % 16));
            terms = machine(l, form::ZIP1, lane.by(room), Type::I16.by(8), &[terms, upper]);
        }
        let sum = reduce(l, form::ADDV, terms);
        let sum = l.resize(ZExt, sum, ty);
        let placed = l.binary_const(Shl, sum, start);
        bits = l.binary(Or, bits, placed);
    }
    Some(bits)
}

/// `llvm.vector.reduce` of integers that fill their registers. The registers are first joined lane by lane.
pub(super) fn reduction(l: &mut Legalizer, op: Op, call: &IntrinsicCall) -> Option<Value> {
    let (&[vector], &[lane]) = (call.args, call.results) else { return None };
    let forms = [(Add, form::ADDV), (SMax, form::SMAXV), (UMax, form::UMAXV), (SMin, form::SMINV), (UMin, form::UMINV)];
    let (_, form) = forms.into_iter().find(|&(known, _)| known == op)?;
    let ty = l.ty(vector);
    let part = l.part_type(ty);
    if !ty.is_int() || ty.lane() != lane || !l.is_in_vector_registers(ty) || !ty.lanes().is_multiple_of(part.lanes()) {
        return None;
    }
    row_for(form, part)?;
    let joined = l.parts(vector).into_iter().reduce(|a, b| l.binary(op, a, b))?;
    Some(reduce(l, form, joined))
}

/// Applies one of the instructions that leave their result in lane 0.
pub(super) fn reduce(l: &mut Legalizer, form: Form, vector: Value) -> Value {
    let ty = l.ty(vector);
    let total = machine(l, form, ty, ty.by((64 / ty.lane_bits()).max(2)), &[vector]);
    l.extract(total, 0)
}
