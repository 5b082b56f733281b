//! Keeps an address that is made again and again in the frame, if no register was free for it.
//!
//! To make one takes two instructions, and to reload it takes one. The verifier follows a pointer through a spill.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::super::frame::Frame;
use super::super::insn::SLOT;
use super::super::table::row;
use crate::ir::{Dominators, Function, Module, sort_by_key};
use crate::machine::contents::Constant;
use crate::machine::{Address, Anchor, Body, Inst, Label, Reg, row as shared};

/// How many addresses of one function are kept.
const MOST_KEPT: usize = 4;
/// How many of the latest families are asked whether they take in another site.
const MOST_ASKED: usize = 8;

/// An instruction that makes an address, and the later ones that make it again wherever that has run.
struct Family {
    block: Label,
    first: usize,
    others: Vec<usize>,
}

pub(super) fn keep_addresses(body: &mut Body, function: &Function, module: &Module) {
    let room = Frame::of(body).spare_bytes(body, function, module) as usize / SLOT;
    let is_address = |inst: &Inst| inst.row == row::ADDRESS && !matches!(inst.address.anchor, Anchor::Patched(_));
    if room == 0 || body.insts.iter().filter(|inst| is_address(inst)).count() < 3 {
        return;
    }
    let cfg = body.cfg();
    let dominators = Dominators::new(&cfg);
    let mut addresses: BTreeMap<Constant, Vec<Family>> = BTreeMap::new();
    for &block in &cfg.order {
        for (at, inst) in body.work_of(block).filter(|(_, inst)| is_address(inst)) {
            let families = addresses.entry(Constant::of(inst)).or_default();
            match families.iter_mut().rev().take(MOST_ASKED).find(|family| dominators.dominates(family.block, block)) {
                Some(family) => family.others.push(at),
                None => families.push(Family { block, first: at, others: Vec::new() }),
            }
        }
    }
    // Each reload saves an instruction, and the spill costs one.
    let mut addresses: Vec<Vec<Family>> = addresses.into_values().collect();
    addresses.iter_mut().for_each(|families| families.retain(|family| family.others.len() > 1));
    addresses.retain(|families| !families.is_empty());
    sort_by_key(&mut addresses, |families| {
        Reverse(families.iter().map(|family| family.others.len() - 1).sum::<usize>())
    });
    let mut spills = Vec::new();
    for families in addresses.into_iter().take(room.min(MOST_KEPT)) {
        let address = Address::at(Anchor::Spills, body.spill_bytes as i32);
        body.spill_bytes += SLOT as u32;
        for Family { block, first, others } in families {
            let reg = body.insts[first].regs[0];
            let spill = Inst { row: shared::SPILL, address, ..body.insts[first].as_copy(Reg::NONE, reg, 8) };
            spills.push((block, first + 1, spill));
            for at in others {
                let inst = &mut body.insts[at];
                *inst = Inst { row: shared::RELOAD, address, ..inst.as_copy(inst.regs[0], Reg::NONE, 8) };
            }
        }
    }
    sort_by_key(&mut spills, |&(_, at, _)| at);
    for own in spills.chunk_by(|a, b| a.0 == b.0) {
        body.insert(own[0].0, own.iter().map(|&(_, at, spill)| (at, spill)));
    }
}
