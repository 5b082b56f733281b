//! What BPF adds to the pass that follows the contents of registers: which bits are zero, what a branch proves, and the
//! cheapest way to a constant.

use super::super::data::Places;
use super::super::insn::FP;
use super::super::table::{TABLES, code, row};
use super::settle::number_row;
use crate::machine::contents::{Constant, Fact, Known, Rules};
use crate::machine::{Anchor, Arg, Body, Inst, Label, Reg, Row, Traits, row as shared};

/// The helpers whose result is a pointer that stays one where it is found to be null: local storage, a CPU's
/// part of a variable or an object, the current task and a task's registers.
const NEVER_NULL: [i64; 5] = [81, 153, 154, 158, 175];

/// How a register gets a constant, where the way makes no difference to the size at once.
#[derive(Clone, Copy)]
pub(super) enum Constants<'a> {
    /// As `Made`, but no branch proves a constant yet. That would tie the tested register to one that is only set to the
    /// same number, and keep either from being coalesced.
    Unproven,
    /// A small number that another register holds is made again.
    Made,
    /// It is copied, and the copy may then be coalesced.
    Copied,
    /// As `Made`, and an address is reached from one that the register holds. That hides it from later passes.
    Stepped(&'a Places),
}

/// The bit from which a register is known to be zero.
fn zero_from(known: &Known, reg: Reg) -> u32 {
    known.about(reg).fold(64, |least, fact| if let Fact::ZeroFrom(bit) = fact { least.min(bit.into()) } else { least })
}

/// The number of an arithmetic instruction, as it acts on the whole register.
fn immediate(inst: &Inst, row: &Row) -> i64 {
    if row.zeroes == 32 { (inst.number as u32).into() } else { (inst.number as i32).into() }
}

/// From one address to another in the frame, or in the same section.
fn distance(places: &Places, from: Constant, to: Constant) -> Option<i32> {
    let place = |constant: Constant| match constant.anchor {
        Anchor::Slot(_) => Some((None, constant.offset.into())),
        Anchor::Symbol(symbol) => {
            places.of(symbol).map(|(section, at)| (Some(section), at + i64::from(constant.offset)))
        }
        _ => None,
    };
    let (from_section, from) = place(from)?;
    let (to_section, to) = place(to)?;
    if from_section == to_section { (to - from).try_into().ok() } else { None }
}

/// Leaves an addition of a number to the next instruction if that is another, and drops one of zero. Moving a packet
/// cursor leaves both.
fn add_once(insts: &mut [Inst]) {
    let inst = insts[0];
    let is_second = |next: &&mut Inst| (next.row, next.regs) == (inst.row, inst.regs);
    let next = insts.get_mut(1).filter(is_second);
    let sum = next.and_then(|next| Some(((next.number as i32).checked_add(inst.number as i32)?, next)));
    match sum {
        Some((sum, next)) => next.number = sum.into(),
        None if inst.number as i32 != 0 => return,
        None => {}
    }
    insts[0] = inst.as_copy(inst.regs[0], inst.regs[1], 8);
}

impl Rules for Constants<'_> {
    /// An extension or a mask that changes no bit is a copy. The verifier would lose a lower bound in it.
    fn reduce(&self, insts: &mut [Inst], known: &Known) {
        let inst = insts[0];
        let row = &TABLES.rows[usize::from(inst.row)];
        let undone_by = |right: u16| {
            insts.get(1).is_some_and(|next| (next.row, next.regs, next.number) == (right, inst.regs, inst.number))
        };
        if inst.row == row::ADD64_I {
            return add_once(insts);
        }
        // How many instructions it takes, and how many low bits they leave as they are.
        let shift = inst.number as u32 % 64;
        let (count, kept_bits) = match inst.row {
            _ if row.is(Traits::EXTENDS) => (1, row.zeroes.into()),
            row::AND64_I | row::AND32_I => (1, immediate(&inst, row).trailing_ones()),
            row::SHL64_I if undone_by(row::LSHR64_I) => (2, 64 - shift),
            row::SHL64_I if undone_by(row::ASHR64_I) => (2, 63 - shift),
            row::SHL32_I if undone_by(row::LSHR32_I) => (2, 32 - shift % 32),
            row::SHL32_I if undone_by(row::ASHR32_I) => (2, 31 - shift % 32),
            _ => return,
        };
        if zero_from(known, inst.regs[1]) <= kept_bits {
            insts[..count].iter_mut().for_each(|inst| *inst = inst.as_copy(inst.regs[0], inst.regs[1], 8));
        }
    }

    fn rewrite(&self, inst: &mut Inst, known: &Known, body: &Body, block: Label) {
        let [to, from, ..] = inst.regs;
        let is_made = !matches!(self, Constants::Copied);
        match inst.row {
            shared::COPY => {
                if let Some(Constant { row: row::MOV64_I, number, .. }) = known.constant(from)
                    && is_made
                {
                    *inst = inst.replaced_by(row::MOV64_I, &[Arg::Reg(to), Arg::Number(number)]);
                }
            }
            row::MOV64_I | row::MOV32_I | row::WIDE | row::ADDRESS | row::PATCHED => {
                let wanted = Constant::of(inst);
                if let Some(holder) = known.holder(wanted)
                    && (!is_made || body.row(inst).cost > 1)
                {
                    *inst = inst.as_copy(to, holder, 8);
                } else if let Constants::Stepped(places) = self
                    && let Some(step) = known.constant(to).and_then(|held| distance(places, held, wanted))
                {
                    *inst = inst.replaced_by(row::ADD64_I, &[Arg::Reg(to), Arg::Reg(to), Arg::Number(step.into())]);
                }
            }
            // Unlike `&`, a comparison has an opposite, so either edge can fall through.
            row::TEST64_I | row::TEST32_I if inst.number == 1 && zero_from(known, inst.regs[0]) <= 1 => {
                debug_assert_eq!(inst.code, code::SET);
                *inst = Inst { row: row::JUMP64_I, number: 0, code: code::NE, ..*inst };
            }
            _ => {}
        }
        known.read_originals(inst, body);
        // The verifier learns a bound for the register that is tested, so test one that will be used.
        if body.row(inst).is(Traits::BRANCH) {
            let live = body.live_out(block);
            for reg in inst.regs.iter_mut().filter(|reg| reg.is_some() && !live.contains(**reg)) {
                *reg = (0..FP.into())
                    .map(Reg)
                    .find(|&copy| live.contains(copy) && known.original(copy, 8) == *reg)
                    .unwrap_or(*reg);
            }
        }
    }

    fn learn(&self, inst: &Inst, known: &Known) -> Option<(Reg, Fact)> {
        let row = &TABLES.rows[usize::from(inst.row)];
        let width = |number: i64| 64 - number.leading_zeros();
        let input = |index: usize| match inst.regs[index] {
            Reg::NONE => width(immediate(inst, row)),
            reg => zero_from(known, reg).min(row.zeroes.into()),
        };
        let shift = || inst.number as u32 % u32::from(row.zeroes);
        let bit = match inst.row {
            row::CALL_HELPER if !NEVER_NULL.contains(&inst.number) => return Some((Reg(0), Fact::Marked)),
            row::MOV64_I | row::MOV32_I | row::WIDE => width(inst.number),
            // What a loader puts in one slot is an offset, a size, a count or a truth value.
            row::PATCHED => 32,
            row::ZEXT8 | row::ZEXT16 | row::ZEXT32 => input(1),
            row::AND64 | row::AND32 | row::AND64_I | row::AND32_I => input(1).min(input(2)),
            row::OR64 | row::OR32 | row::OR64_I | row::OR32_I => input(1).max(input(2)),
            row::XOR64 | row::XOR32 | row::XOR64_I | row::XOR32_I => input(1).max(input(2)),
            row::ADD64 | row::ADD32 | row::ADD64_I | row::ADD32_I => input(1).max(input(2)) + 1,
            row::LSHR64_I | row::LSHR32_I => input(1).saturating_sub(shift()),
            row::SHL64_I | row::SHL32_I => input(1) + shift(),
            _ => 64,
        };
        let bit = bit.min(row.zeroes.into());
        (bit < 64).then_some((inst.regs[0], Fact::ZeroFrom(bit as u8)))
    }

    /// To the verifier, not every pointer that equals a number is that number. But one from a helper, which is what
    /// the mark means, becomes zero where it is found to be null.
    fn learn_on_edge(&self, last: &Inst, edge: usize, known: &Known) -> Option<(Reg, Fact)> {
        let reg = last.regs[0];
        let is_narrow = zero_from(known, reg) <= 32;
        let is_whole = match last.row {
            _ if matches!(self, Constants::Unproven) => false,
            row::JUMP32_I => is_narrow,
            row::JUMP64_I => {
                last.number as i32 >= 0 && (is_narrow || known.about(reg).any(|fact| fact == Fact::Marked))
            }
            _ => false,
        };
        let number = (last.number as u32).into();
        let maker = last.replaced_by(number_row(number, row::MOV32_I), &[Arg::Reg(reg), Arg::Number(number)]);
        (is_whole && last.code == [code::EQ, code::NE][edge]).then(|| (reg, Fact::Is(Constant::of(&maker))))
    }

    /// Such branches come of selects, and of the first test of a loop.
    fn decide(&self, inst: &Inst, known: &Known) -> Option<usize> {
        let small = |reg| known.constant(reg).filter(|held| held.row == row::MOV64_I).map(|held| held.number);
        // Numbers that are sign-extended from 32 bits compare alike at both widths.
        let b = match inst.row {
            row::JUMP64 | row::JUMP32 | row::TEST64 | row::TEST32 => small(inst.regs[1])?,
            row::JUMP64_I | row::JUMP32_I | row::TEST64_I | row::TEST32_I => (inst.number as i32).into(),
            _ => return None,
        };
        let a = small(inst.regs[0])?;
        let is_signed = matches!(inst.code, code::SGT | code::SGE | code::SLT | code::SLE);
        let order = if is_signed { a.cmp(&b) } else { (a as u64).cmp(&(b as u64)) };
        let holds = match inst.code {
            code::EQ => order.is_eq(),
            code::NE => order.is_ne(),
            code::GT | code::SGT => order.is_gt(),
            code::GE | code::SGE => order.is_ge(),
            code::LT | code::SLT => order.is_lt(),
            code::LE | code::SLE => order.is_le(),
            _ => (a & b != 0) == (inst.code == code::SET),
        };
        Some(usize::from(!holds))
    }
}
