//! Forms of float instructions that save another one, and that only the allocated registers can choose between.

use super::table::{reg, row};
use crate::machine::{Body, Inst, Label, Reg, row as shared};

/// The rows of `fused-multiply-add.tbl` come in threes: the forms 231, 213 and 132 of one instruction.
const FUSED: std::ops::RangeInclusive<u16> = row::VFMADD231SS32..=row::VFNMSUB132PD256;
const _: () = assert!(*FUSED.end() - *FUSED.start() + 1 == 4 * 6 * 3, "no other row may come between them");

/// `MachineBlock::live_in` must be up to date.
pub(super) fn run(body: &mut Body) {
    // A conversion merges its result into some register. One that the function never writes is ready at once.
    let has_idle_register = !body.written.contains(reg::XMM15);
    for label in body.reachable() {
        for at in body.blocks[label].range() {
            let inst = &mut body.insts[at];
            match inst.row {
                row::VCVT32_SS if has_idle_register => inst.row = row::VCVT32_SS_MERGED,
                row::VCVT64_SS if has_idle_register => inst.row = row::VCVT64_SS_MERGED,
                row::VCVT32_SD if has_idle_register => inst.row = row::VCVT32_SD_MERGED,
                row::VCVT64_SD if has_idle_register => inst.row = row::VCVT64_SD_MERGED,
                row if FUSED.contains(&row) && (row - FUSED.start()).is_multiple_of(3) => {
                    overwrite_factor(body, label, at)
                }
                _ => {}
            }
        }
    }
}

/// A fused sum overwrites its addend. If it is then copied to a factor's register, it can overwrite that instead.
fn overwrite_factor(body: &mut Body, label: Label, at: usize) {
    let fused = body.insts[at];
    let [sum, a, b, ..] = fused.regs;
    let end = body.blocks[label].end as usize;
    // By now nothing would drop the sum for being unused, so a `keep` has done its work.
    let has_code = |&later: &usize| !matches!(body.insts[later].row, shared::NOTHING | row::KEEP_XMM | row::KEEP_YMM);
    let Some(next) = (at + 1..end).find(has_code) else { return };
    let [to, from, ..] = body.insts[next].regs;
    if body.insts[next].row != shared::COPY || from != sum || (to != a && to != b) || to == sum {
        return;
    }
    let mut later = body.insts[next + 1..end].iter().map(|inst| body.effects(inst));
    let is_live = match later.find(|effects| effects.touched().contains(sum)) {
        Some(effects) => effects.reads.contains(sum),
        None => body.live_out(label).contains(sum),
    };
    if !is_live {
        let other = if to == a { b } else { a };
        let row = fused.row + if other.is_some() { 1 } else { 2 };
        body.insts[at] = Inst { row, regs: [to, to, other, sum, Reg::NONE, Reg::NONE], ..fused };
        body.delete(next);
    }
}
