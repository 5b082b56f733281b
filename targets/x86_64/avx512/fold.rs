//! Folds masks and broadcasts into the instructions beside them.
//!
//! Nearly any instruction can work under a mask, or repeat one lane from memory. Patterns for all of that would be
//! thousands, so this is done on the selected instructions, while each register has one definition.

use std::sync::Arc;

use iced_x86::Code;

use super::super::legality::form;
use super::super::lower::Mode;
use super::super::table::row;
use super::evex;
use crate::ir::Function;
use crate::machine::{Address, Anchor, Body, Class, Inst, Place, Reg, Role, Row, Traits, row as shared};

type Form = &'static [Option<u16>];

/// By the width of the lanes, from 8 bits to 64.
const BLENDS: [Form; 4] = [form::VPBLENDMB, form::VPBLENDMW, form::VPBLENDMD, form::VPBLENDMQ];
const ZEROINGS: [Form; 4] = [form::OR_ZEROB, form::OR_ZEROW, form::OR_ZEROD, form::OR_ZEROQ];

/// How far an instruction moves down to its user.
const MAX_DISTANCE: usize = 32;

struct Folder<'a> {
    function: &'a Function,
    body: &'a mut Body,
    /// For each virtual register, how often it is read, and the place of the instruction that has it as first operand.
    reads: Vec<u32>,
    definitions: Vec<usize>,
}

pub(in super::super) fn run(function: &Function, body: &mut Body) {
    if body.virtuals.iter().all(|reg| reg.class == Class::Int || reg.class == Class::Float && reg.bytes < 16) {
        return;
    }
    share_low_pieces(body);
    let mut reads = vec![0; body.virtuals.len()];
    let mut definitions = vec![usize::MAX; body.virtuals.len()];
    for (at, inst) in body.insts.iter_mut().enumerate() {
        inst.visit_regs(&body.rows[usize::from(inst.row)], &mut body.extras, |reg, role, _| match role {
            _ if !reg.is_virtual() => {}
            Role::Def | Role::Early => definitions[reg.index()] = at,
            _ => reads[reg.index()] += 1,
        });
    }
    body.blocks.items.iter().flat_map(|block| &block.args).for_each(|arg| reads[arg.index()] += 1);
    let folder = Folder { function, body, reads, definitions };
    for label in folder.body.blocks.keys() {
        let range = folder.body.blocks[label].range();
        for at in range.clone() {
            let folded = folder.with_mask(range.start, at).or_else(|| folder.with_broadcast(range.start, at));
            if let Some((earlier, inst)) = folded {
                folder.body.insts[earlier] = Inst::new(shared::NOTHING, inst.source);
                folder.body.insts[at] = inst;
            }
        }
    }
    shrink_pool(body);
}

/// The low piece of a register is that register.
fn share_low_pieces(body: &mut Body) {
    let mut aliases = vec![Reg::NONE; body.virtuals.len()];
    for inst in &mut body.insts {
        if matches!(inst.row, row::LOW128_ZMM | row::LOW256_ZMM | row::AS_LOW128_ZMM | row::AS_LOW256_ZMM) {
            aliases[inst.regs[0].index()] = inst.regs[1];
            *inst = Inst::new(shared::NOTHING, inst.source);
        }
    }
    body.rename(&aliases);
}

/// The bytes that a row can repeat from memory, in place of its whole operand.
fn broadcast_bytes(row: &Row) -> Option<usize> {
    let [step] = row.steps else { return None };
    let form = evex::twin(Code::try_from(step.code as usize).ok()?)?.op_code();
    form.can_broadcast().then(|| form.broadcast_memory_size().size())
}

impl Folder<'_> {
    /// The place of the instruction that makes `reg` for the one at `user` alone, if it could run there instead.
    fn movable(&self, reg: Reg, start: usize, user: usize) -> Option<usize> {
        if !reg.is_virtual() || self.reads[reg.index()] != 1 {
            return None;
        }
        let at = self.definitions[reg.index()];
        if !(start..user).contains(&at) || user - at > MAX_DISTANCE {
            return None;
        }
        let inst = &self.body.insts[at];
        // A mask hides the faults of the lanes that are off.
        let must_fault = self.body.locates_faults || self.function.trap_code(inst.blamed).is_some();
        let may_write = |other: &Inst| self.body.row(other).is(Traits::EFFECT) || other.extra != Inst::NO_EXTRA;
        let reads_memory = inst.accesses_memory(self.body.row(inst)) && !matches!(inst.address.anchor, Anchor::Pool(_));
        let is_ordered = || self.function[inst.blamed].op.has_effect();
        (!reads_memory || !must_fault && !is_ordered() && !self.body.insts[at..user].iter().any(may_write))
            .then_some(at)
    }

    /// A blend, or a conjunction of masks, as a mask on the instruction before it.
    fn with_mask(&self, start: usize, at: usize) -> Option<(usize, Inst)> {
        let user = self.body.insts[at];
        let [_, a, b, c, ..] = user.regs;
        if self.body.row(&user).operands.last()?.class != Class::Mask {
            return None;
        }
        let lane_bits = |forms: [Form; 4]| Some(8 << forms.iter().position(|form| form.contains(&Some(user.row)))?);
        let fold = |made, bits, mask, otherwise| {
            let earlier = self.movable(made, start, at)?;
            Some((earlier, self.masked(self.body.insts[earlier], &user, bits, mask, otherwise)?))
        };
        if user.row == row::KAND {
            fold(b, 1, a, None).or_else(|| fold(a, 1, b, None))
        } else if let Some(bits) = lane_bits(BLENDS) {
            fold(b, bits, c, Some(a))
        } else {
            fold(a, lane_bits(ZEROINGS)?, b, None)
        }
    }

    /// An instruction's twin that gives the result of `user`: the lanes that are off come from `otherwise`, or are zero.
    fn masked(&self, mut inst: Inst, user: &Inst, lane_bits: u8, mask: Reg, otherwise: Option<Reg>) -> Option<Inst> {
        let row = self.body.row(&inst);
        if row.mask_bits != lane_bits || row.operands[0].bits != self.body.row(user).operands[0].bits {
            return None;
        }
        let count = row.operands.len();
        match (otherwise, row.operands[0].place) {
            (Some(otherwise), Place::Tied(input)) if inst.regs[usize::from(input)] != otherwise => return None,
            (Some(otherwise), Place::Free) => inst.regs[count + 1] = otherwise,
            _ => {}
        }
        inst.row += 1 + u16::from(otherwise.is_some());
        inst.regs[0] = user.regs[0];
        inst.regs[count] = mask;
        Some(inst)
    }

    /// An instruction that reads its one lane from memory itself.
    fn with_broadcast(&self, start: usize, at: usize) -> Option<(usize, Inst)> {
        let mut inst = self.body.insts[at];
        let row = self.body.row(&inst);
        let operand = row.operands.iter().position(|spec| spec.class == Class::Float && spec.memory_bits >= 128)?;
        let source = |operand: usize| {
            let earlier = self.movable(inst.regs[operand], start, at)?;
            let load = &self.body.insts[earlier];
            let size = [(form::VPBROADCASTD_M, 4), (form::VPBROADCASTQ_M, 8)]
                .into_iter()
                .find(|(form, _)| form.contains(&Some(load.row)))?
                .1;
            (load.address.mode == Mode::PLAIN && broadcast_bytes(row)? == size).then_some(earlier)
        };
        if inst.accesses_memory(row) {
            return None;
        }
        let earlier = match source(operand) {
            Some(earlier) => earlier,
            None if row.is(Traits::COMMUTES) && operand == 2 => {
                let earlier = source(1)?;
                inst.regs[1] = inst.regs[2];
                earlier
            }
            None => return None,
        };
        inst.regs[operand] = Reg::NONE;
        inst.address = Address { mode: Mode::BROADCAST, ..self.body.insts[earlier].address };
        Some((earlier, inst))
    }
}

/// Cuts a constant of 512 bits down to one lane, if all are alike and all its readers can repeat one of that size.
fn shrink_pool(body: &mut Body) {
    let entry = |inst: &Inst| if let Anchor::Pool(index) = inst.address.anchor { Some(index as usize) } else { None };
    // A bit for each size that the constant can have: 4 and 8.
    let repeats =
        |bytes: &[u8], size: usize| if bytes.len() == 64 && bytes[size..] == bytes[..64 - size] { size } else { 0 };
    let mut sizes: Vec<usize> = body.pool.iter().map(|bytes| repeats(bytes, 4) | repeats(bytes, 8)).collect();
    for inst in body.insts.iter().filter(|inst| inst.row != row::VLOAD_ZMM) {
        if let Some(index) = entry(inst).filter(|&index| sizes[index] != 0) {
            sizes[index] &= broadcast_bytes(body.row(inst)).filter(|_| inst.address.mode == Mode::PLAIN).unwrap_or(0);
        }
    }
    let size_of = |index: usize| if sizes[index] & 4 != 0 { 4 } else { sizes[index] };
    for inst in &mut body.insts {
        match (entry(inst).map_or(0, size_of), inst.row) {
            (0, _) => {}
            (4, row::VLOAD_ZMM) => inst.row = row::VPBROADCASTD_M_ZMM,
            (_, row::VLOAD_ZMM) => inst.row = row::VPBROADCASTQ_M_ZMM,
            _ => inst.address.mode = Mode::BROADCAST,
        }
    }
    for (index, bytes) in body.pool.iter_mut().enumerate().filter(|&(index, _)| sizes[index] != 0) {
        *bytes = Arc::from(&bytes[..size_of(index)]);
    }
}
