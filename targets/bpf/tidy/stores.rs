//! Drops the stores to the stack that nothing reads, and stores numbers without a register below level v4.
//!
//! Every kernel has that instruction. But those before 6.3 forget the number if it goes to the stack, and those before
//! 6.4 refuse it for the context. So it is used for all other memory, and for stack bytes that only the kernel reads.

use super::super::regions::Regions;
use super::super::slot_uses::{Audience, SlotUses};
use super::super::table::row;
use crate::ir::{Function, Module, Op};
use crate::machine::{Anchor, Arg, Body};

/// Each store of a register, and that of a number.
const ROWS: [(u16, u16); 4] = [
    (row::STORE8, row::STORE8_I),
    (row::STORE16, row::STORE16_I),
    (row::STORE32, row::STORE32_I),
    (row::STORE64, row::STORE64_I),
];

pub(super) fn run(body: &mut Body, function: &Function, module: &Module) {
    let mut slots = SlotUses::new(function, module);
    let regions = Regions::new(function, module);
    for label in body.reachable() {
        for at in body.blocks[label].range() {
            let inst = body.insts[at];
            let Some(&(_, direct)) = ROWS.iter().find(|rows| inst.row == rows.0 || inst.row == rows.1) else {
                continue;
            };
            let (Op::Store(access), &[address, stored]) = (function[inst.source].op, &function[inst.source].args[..])
            else {
                continue;
            };
            let audience = slots.audience(inst.source);
            if audience == Some(Audience::Nobody) && access.is_simple() {
                body.delete(at);
                continue;
            }
            // A loader may widen a patched store, and the number would then be extended with its sign.
            let least = if matches!(inst.address.anchor, Anchor::Patched(_)) { 0 } else { i32::MIN.into() };
            if let Some(number) = function.as_signed_const(stored)
                && (least..=i32::MAX.into()).contains(&number)
                && audience.map_or_else(|| regions.is_plain(address), |audience| audience != Audience::Verifier)
            {
                body.insts[at] = inst.replaced_by(direct, &[Arg::Address(inst.address), Arg::Number(number)]);
            }
        }
    }
}
