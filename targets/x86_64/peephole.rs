//! Shorter forms that are right only once it is known which registers are the same, and whether the flags are live.

use super::table::{reg, row};
use crate::machine::{Address, Arg, Body, Inst, Reg, RegSet, Traits, row as shared};

/// How far a zero is moved up to get before the instruction that sets the flags.
const MAX_LIFT: usize = 4;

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
        if !effects.writes.meets(live) && body.is_pure(&inst) {
            body.delete(at);
            continue;
        }
        let flags_live = live.contains(Reg::FLAGS);
        if flags_live && is_zeroing(&inst) && lift(body, range.start, at) {
            at += 1;
            continue;
        }
        if let Some(in_place) = body.insts[range.start..=at].last_chunk().and_then(|last| in_slot(last, live)) {
            body.insts[at - 2..at].fill(Inst::new(shared::NOTHING, inst.source));
            body.insts[at] = in_place;
            at += 1;
            continue;
        }
        let before = (range.start..at).rev().find(|&before| body.insts[before].row != shared::NOTHING);
        if let Some((before, fused)) = before.and_then(|before| Some((before, fuse(&body.insts[before], &inst, live)?)))
        {
            body.delete(before);
            body.insts[at] = fused;
            live = body.effects(&fused).live_before(live);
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

/// One instruction for a reload, a sum and a spill to the same slot, given what is live after them.
fn in_slot([reload, sum, spill]: &[Inst; 3], live: RegSet) -> Option<Inst> {
    let reg = reload.regs[0];
    let is_round_trip = spill.row == shared::SPILL && reload.row == shared::RELOAD && reload.address == spill.address;
    if !is_round_trip || reload.number != spill.number || [sum.regs[0], spill.regs[1]] != [reg; 2] || live.contains(reg)
    {
        return None;
    }
    let other = Some(sum.regs[2]).filter(|&other| other.is_some() && other != reg).map(Arg::Reg);
    let (row, operand) = match (sum.row, spill.number) {
        (row::ADD32_I, 4) => (row::ADD32_MI, Arg::Number(sum.number)),
        (row::ADD64_I, 8) => (row::ADD64_MI, Arg::Number(sum.number)),
        (row::ADD32, 4) => (row::ADD32_M, other?),
        (row::ADD64, 8) => (row::ADD64_M, other?),
        _ => return None,
    };
    Some(Inst::with(row, &[Arg::Address(spill.address), operand], sum.source))
}

/// One instruction for two, given what is live after them.
fn fuse(first: &Inst, second: &Inst, live: RegSet) -> Option<Inst> {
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
    let scaled = |scale| Address { index: from, scale, ..Address::NONE };
    let address = match second.row {
        row::ADD32_I | row::ADD64_I => Address::of(from, second.number as i32),
        row::ADD32 | row::ADD64 if second.regs[2].is_some() => {
            Address { index: if second.regs[2] == to { from } else { second.regs[2] }, ..Address::of(from, 0) }
        }
        row::SHL32_I | row::SHL64_I if (1..=3).contains(&second.number) => scaled(1 << second.number),
        _ => return None,
    };
    let is_wide = matches!(second.row, row::ADD64_I | row::ADD64 | row::SHL64_I);
    let lea = Inst::with(
        if is_wide { row::LEA64 } else { row::LEA32 },
        &[Arg::Reg(to), Arg::Address(address)],
        second.source,
    );
    (!is_wide || first.number == 8).then_some(lea)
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
