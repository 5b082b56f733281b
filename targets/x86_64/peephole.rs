//! Shorter forms that are right only once it is known which registers are the same, and whether the flags are live.

use super::table::{code, reg, row};
use crate::machine::{Address, Arg, Body, Class, Inst, Reg, RegSet, Traits, retarget, row as shared};

/// How far a zero is moved up to get before the instruction that sets the flags, and how far up flags are looked for.
const MAX_LIFT: usize = 4;
const MAX_FLAGS_DISTANCE: usize = 12;

/// Also drops what is dead on its way. `MachineBlock::live_in` must be up to date.
pub(super) fn run(body: &mut Body) {
    for label in body.reachable() {
        shorten_block(body, body.blocks[label].range(), body.live_out(label));
    }
}

fn shorten_block(body: &mut Body, range: std::ops::Range<usize>, mut live: RegSet) {
    // Whether some reader of the flags asks for more than whether a result is zero or negative.
    let mut reads_carry = live.contains(Reg::FLAGS);
    let mut at = range.end;
    while at > range.start {
        at -= 1;
        let inst = body.insts[at];
        if inst.row == shared::NOTHING {
            continue;
        }
        let effects = body.effects(&inst);
        let is_answered = || !reads_carry && tests_shifted(body, range.start, at);
        if !effects.writes.meets(live) && body.is_pure(&inst) || is_answered() {
            body.delete(at);
            continue;
        }
        let flags_live = live.contains(Reg::FLAGS);
        // Whatever has come to stand at this index is looked at again.
        if flags_live && is_zeroing(&inst) && lift(body, range.start, at)
            || inst.row == shared::COPY && absorb(body, range.start, at, live)
            || test_masked(body, range.start, at, live)
            || keep_carry(body, range.start, at)
            || fuse_with_earlier(body, range.start, at, live)
        {
            at += 1;
            continue;
        }
        body.insts[at] = shorten(inst, flags_live, reads_carry);
        let row = body.row(&inst);
        reads_carry &= !row.is(Traits::WRITES_FLAGS);
        reads_carry |= row.is(Traits::READS_FLAGS) && !body.asks_of_result(&inst);
        live = effects.live_before(live);
    }
}

fn is_zeroing(inst: &Inst) -> bool {
    inst.row == row::MOV32_I && inst.number == 0
}

/// Moves the instruction before the one that sets the flags, if it can get there.
fn lift(body: &mut Body, start: usize, at: usize) -> bool {
    let own = body.effects(&body.insts[at]);
    let passable =
        (start..at).rev().take(MAX_LIFT).take_while(|&before| own.commutes_with(body.effects(&body.insts[before])));
    let setter = passable.into_iter().find(|&before| body.row(&body.insts[before]).is(Traits::WRITES_FLAGS));
    setter.inspect(|&setter| body.insts[setter..=at].rotate_right(1)).is_some()
}

/// Not every instruction can name the upper sixteen vector registers.
fn absorb(body: &mut Body, start: usize, at: usize, live: RegSet) -> bool {
    let to = body.insts[at].regs[0];
    matches!(to.class(), Class::Int | Class::Float)
        && to.number() < 16
        && retarget::absorb_copy(body, start, at, live, |inst, to| as_address(inst, to, inst.regs[1]))
}

/// The last instruction before an index that writes a register, unless the flags have changed since.
fn maker_under_same_flags(body: &Body, start: usize, at: usize, reg: Reg) -> Option<&Inst> {
    let wanted = RegSet::of(&[reg, Reg::FLAGS]);
    let mut earlier = body.insts[start..at].iter().rev().take(MAX_FLAGS_DISTANCE);
    earlier.find(|inst| body.effects(inst).writes.meets(wanted)).filter(|inst| inst.regs[0] == reg)
}

/// Whether the instruction tests what a shift has just made. No row can say that a shift tells whether its result is
/// zero or negative, since one by zero leaves the flags as they were.
fn tests_shifted(body: &Body, start: usize, at: usize) -> bool {
    let test = &body.insts[at];
    let shifts = match test.row {
        row::TEST32_SELF => [row::SHL32_I, row::LSHR32_I, row::ASHR32_I],
        row::TEST64_SELF => [row::SHL64_I, row::LSHR64_I, row::ASHR64_I],
        _ => return false,
    };
    maker_under_same_flags(body, start, at, test.regs[0])
        .is_some_and(|maker| shifts.contains(&maker.row) && maker.number != 0)
}

/// Makes a mask part of the one test that reads its result, as for a truth value of which only one bit was passed.
fn test_masked(body: &mut Body, start: usize, at: usize, live: RegSet) -> bool {
    let test = body.insts[at];
    let reg = test.regs[0];
    if test.row != row::TEST8_SELF || live.contains(reg) {
        return false;
    }
    let mut reads_flags = false;
    for earlier in (start..at).rev().take(MAX_FLAGS_DISTANCE) {
        let inst = body.insts[earlier];
        let effects = body.effects(&inst);
        if inst.row == row::AND8_I && inst.regs[0] == reg && !reads_flags {
            body.insts[at] = test.replaced_by(row::TEST8_I, &[Arg::Reg(reg), Arg::Number(inst.number)]);
            body.delete(earlier);
            return true;
        }
        if effects.touched().contains(reg) {
            break;
        }
        reads_flags |= effects.reads.contains(Reg::FLAGS);
    }
    false
}

/// Takes a carry from the flags, if that is where its register has it from.
fn keep_carry(body: &mut Body, start: usize, at: usize) -> bool {
    let mut inst = body.insts[at];
    inst.row = match inst.row {
        row::ADC32_BIT => row::ADC32,
        row::ADC64_BIT => row::ADC64,
        row::SBB32_BIT => row::SBB32,
        row::SBB64_BIT => row::SBB64,
        row::ADC32_I_BIT => row::ADC32_I,
        row::ADC64_I_BIT => row::ADC64_I,
        row::SBB32_I_BIT => row::SBB32_I,
        row::SBB64_I_BIT => row::SBB64_I,
        _ => return false,
    };
    let carry = std::mem::replace(&mut inst.regs[3], Reg::NONE);
    let is_kept = maker_under_same_flags(body, start, at, carry)
        .is_some_and(|maker| maker.row == row::SETCC && maker.code == code::B);
    if is_kept {
        body.insts[at] = inst;
    }
    is_kept
}

/// Puts one instruction in the place of the one at an index and the one or two before it, after which `live` is live.
fn fuse_with_earlier(body: &mut Body, start: usize, at: usize, live: RegSet) -> bool {
    let mut earlier = (start..at).rev().filter(|&before| body.insts[before].row != shared::NOTHING);
    let Some(second) = earlier.next() else { return false };
    let first = earlier.next();
    let of_three = first.and_then(|first| {
        let three = [first, second, at].map(|at| &body.insts[at]);
        // Either access may fault, and each has a position of its own.
        let keeps_accesses = body.locates_faults && three[0].row != shared::RELOAD;
        if keeps_accesses { None } else { in_memory(three, live).or_else(|| without_fetching(body, three, live)) }
    });
    let Some(fused) = of_three.or_else(|| fuse(&body.insts[second], &body.insts[at], live)) else { return false };
    if let Some((first, _)) = first.zip(of_three) {
        body.delete(first);
    }
    body.delete(second);
    body.insts[at] = fused;
    true
}

/// One instruction for a load, an operation and a store to the same place. The flags come out alike.
fn in_memory([load, operation, store]: [&Inst; 3], live: RegSet) -> Option<Inst> {
    let bytes = match (load.row, store.row) {
        (shared::RELOAD, shared::SPILL) if load.number == store.number => store.number,
        (row::LOAD8, row::STORE8) => 1,
        (row::LOAD32, row::STORE32) => 4,
        (row::LOAD64, row::STORE64) => 8,
        _ => return None,
    };
    let reg = load.regs[0];
    let is_round_trip = load.address == store.address && [operation.regs[0], store.regs[1]] == [reg; 2];
    if !is_round_trip || live.contains(reg) || [store.address.base, store.address.index].contains(&reg) {
        return None;
    }
    let (row, operand) = match (operation.row, bytes) {
        (row::ADD8_I, 1) => (row::ADD8_MI, Arg::Number(operation.number)),
        (row::ADD32_I, 4) => (row::ADD32_MI, Arg::Number(operation.number)),
        (row::ADD64_I, 8) => (row::ADD64_MI, Arg::Number(operation.number)),
        _ if !operation.regs[2].is_some() || operation.regs[2] == reg => return None,
        (row::ADD32, 4) => (row::ADD32_M, Arg::Reg(operation.regs[2])),
        (row::ADD64, 8) => (row::ADD64_M, Arg::Reg(operation.regs[2])),
        (row::SUB32, 4) => (row::SUB32_M, Arg::Reg(operation.regs[2])),
        (row::SUB64, 8) => (row::SUB64_M, Arg::Reg(operation.regs[2])),
        _ => return None,
    };
    Some(store.replaced_by(row, &[Arg::Address(store.address), operand]))
}

/// An atomic sum whose old value is wanted only for flags that the sum sets too, as where a reference count is dropped.
fn without_fetching(body: &Body, [addend, sum, test]: [&Inst; 3], live: RegSet) -> Option<Inst> {
    let (compare, zero_test, add, subtract_locked, add_locked) = match sum.row {
        row::XADD32 => (row::CMP32_I, row::TEST32_SELF, row::ADD32, row::LOCK_SUB32_I, row::LOCK_ADD32),
        row::XADD64 => (row::CMP64_I, row::TEST64_SELF, row::ADD64, row::LOCK_SUB64_I, row::LOCK_ADD64),
        _ => return None,
    };
    let reg = sum.regs[0];
    let is_private = !live.contains(reg) && ![sum.address.base, sum.address.index].contains(&reg);
    if !is_private || [addend.regs[0], test.regs[0]] != [reg; 2] {
        return None;
    }
    let bits = body.row(sum).operands[0].bits;
    let constant = match addend.row {
        row::MOV32_I if bits == 32 => Some(i64::from(addend.number as i32)),
        row::MOV32_I => Some(i64::from(addend.number as u32)),
        row::MOV64_I => Some(addend.number),
        _ => None,
    };
    let compared = if test.row == zero_test { 0 } else { test.number };
    let at = Arg::Address(sum.address);
    if [compare, zero_test].contains(&test.row) && constant == Some(-compared) {
        return Some(sum.replaced_by(subtract_locked, &[at, Arg::Number(compared)]));
    }
    let is_repeated = addend.row == shared::COPY && test.row == add && test.regs[2] == addend.regs[1];
    is_repeated.then(|| sum.replaced_by(add_locked, &[at, Arg::Reg(test.regs[2])]))
}

/// As `fuse`, where the second moves a half of a 256-bit register, or the first has.
fn fuse_halves(first: &Inst, second: &Inst, live: RegSet) -> Option<Inst> {
    let [to, from, ..] = first.regs;
    let repeats = match second.row {
        // `vbroadcastf128` cannot name the upper sixteen registers.
        _ if super::avx512::VECTORS.contains(second.regs[0]) => false,
        row::VPERMQ_YMM => second.number == 0x44 && second.regs[1] == to,
        row::VINSERTF128_YMM => second.number == 1 && second.regs[1..3] == [to; 2],
        _ => false,
    };
    match (first.row, second.row) {
        (row::VLOAD_XMM, _) if repeats && (second.regs[0] == to || !live.contains(to)) => Some(Inst {
            row: row::VBROADCAST128_YMM,
            regs: Inst::with(first.row, &[Arg::Reg(second.regs[0])], first.source).regs,
            ..*first
        }),
        (row::VEXTRACTF128_YMM, row::VSTORE_XMM) if first.number == 1 && second.regs[1] == to && !live.contains(to) => {
            let mut store = Inst { row: row::STORE_UPPER_YMM, ..*second };
            store.regs[1] = from;
            Some(store)
        }
        // Each instruction with a VEX prefix clears what lies above its result.
        (_, row::CLEAR_UPPER_YMM) if second.regs[0] == to => {
            let row = &super::table::TABLES.rows[usize::from(first.row)];
            let writes_xmm = row.result() == Some(0) && row.operands[0].bits == 128 && row.steps.len() == 1;
            (writes_xmm && row.needs.has(super::features::AVX)).then_some(*first)
        }
        _ => None,
    }
}

/// One instruction for two, given what is live after them.
fn fuse(first: &Inst, second: &Inst, live: RegSet) -> Option<Inst> {
    if let Some(fused) = fuse_halves(first, second, live) {
        return Some(fused);
    }
    let [to, from, ..] = first.regs;
    if first.row == row::MOV32_I && second.row == shared::SPILL && second.regs[1] == to && !live.contains(to) {
        let row = if second.number <= 4 { row::STORE32_I } else { row::STORE64_I };
        let fits = second.number <= 4 || (0..1 << 31).contains(&first.number);
        return fits
            .then(|| Inst::with(row, &[Arg::Address(second.address), Arg::Number(first.number)], second.source));
    }
    if first.row == shared::RELOAD && second.regs[0] == to && !live.contains(to) {
        let other = Some(second.regs[1]).filter(|&other| other.is_some() && other != to).map(Arg::Reg);
        let (compare, operand) = match second.row {
            row::TEST8_SELF => (row::CMP8_I, Arg::Number(0)),
            row::TEST32_SELF => (row::CMP32_I, Arg::Number(0)),
            row::TEST64_SELF => (row::CMP64_I, Arg::Number(0)),
            row::CMP32 => (row::CMP32_M, other?),
            row::CMP64 => (row::CMP64_M, other?),
            _ => return None,
        };
        return Some(Inst::with(compare, &[Arg::Address(first.address), operand], second.source));
    }
    if first.row != shared::COPY || second.regs[0] != to || live.contains(Reg::FLAGS) {
        return None;
    }
    as_address(second, to, from).filter(|lea| lea.row == row::LEA32 || first.number == 8)
}

/// A sum or a small shift as an `lea`, with its result in `to` and its first input in `from`.
fn as_address(inst: &Inst, to: Reg, from: Reg) -> Option<Inst> {
    let other = inst.regs[2];
    let address = match inst.row {
        row::ADD8_I | row::ADD32_I | row::ADD64_I => Address::of(from, inst.number as i32),
        row::ADD8 | row::ADD32 | row::ADD64 if other.is_some() => {
            Address { index: if other == inst.regs[1] { from } else { other }, ..Address::of(from, 0) }
        }
        row::SHL8_I | row::SHL32_I | row::SHL64_I if (1..=3).contains(&inst.number) => {
            Address { index: from, scale: 1 << inst.number, ..Address::NONE }
        }
        _ => return None,
    };
    let is_wide = matches!(inst.row, row::ADD64_I | row::ADD64 | row::SHL64_I);
    Some(inst.replaced_by(if is_wide { row::LEA64 } else { row::LEA32 }, &[Arg::Reg(to), Arg::Address(address)]))
}

fn shorten(inst: Inst, flags_live: bool, reads_carry: bool) -> Inst {
    let step = |up, down| if inst.number == 1 { up } else { down };
    let row = match inst.row {
        _ if is_zeroing(&inst) && !flags_live => row::ZERO32,
        row::SEXT32_64 if inst.regs[..2] == [reg::RAX; 2] => row::SEXT_RAX,
        _ if inst.number.unsigned_abs() != 1 || reads_carry => inst.row,
        row::ADD8_I => step(row::INC8, row::DEC8),
        row::ADD32_I => step(row::INC32, row::DEC32),
        row::ADD64_I => step(row::INC64, row::DEC64),
        row::ADD8_MI => step(row::INC8_M, row::DEC8_M),
        row::ADD16_MI => step(row::INC16_M, row::DEC16_M),
        row::ADD32_MI => step(row::INC32_M, row::DEC32_M),
        row::ADD64_MI => step(row::INC64_M, row::DEC64_M),
        other => other,
    };
    Inst { row, ..inst }
}
