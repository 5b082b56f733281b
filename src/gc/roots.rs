//! References in slots that could not be promoted, mostly because their address escapes.
//!
//! Each such reference is a *root*: it is null from the function's entry on, and in the record of every safepoint.
//! A slot's type says where its references are. For an untyped slot, its accesses do. Where neither can, the function is
//! refused, since the reference would go stale.

use std::collections::BTreeSet;

use fxhash::FxHashMap;

use super::{REFERENCE, is_reference, new_slot, record_of};
use crate::ir::safepoint::{Cell, DeoptValue};
use crate::ir::{Access, Arena, Bulk, Cfg, Cursor, Function, Op, Origin, Passing, SlotId, Type, Value};
use crate::{Error, Result};

/// A record cannot hold more pairs.
const MAX_ROOTS: usize = u16::MAX as usize / 2;

/// A slot and an offset, which may lie outside it.
type SlotOffset = (SlotId, i64);

/// Groups the addresses that are computed from one another or merged.
struct Families {
    parents: Arena<Value, Value>,
    /// For an address at a constant offset in a slot.
    cells: FxHashMap<Value, SlotOffset>,
}

impl Families {
    fn new(function: &Function, cfg: &Cfg) -> Families {
        let start = |(value, inst): (Value, &crate::ir::Inst)| {
            if let Op::Slot(slot) = inst.op { Some((value, (slot, 0))) } else { None }
        };
        let mut families = Families {
            parents: function.insts.keys().collect(),
            cells: function.insts.iter().filter_map(start).collect(),
        };
        for &block in &cfg.order {
            for &value in &function.blocks[block].insts {
                match (function[value].op, &function[value].args[..]) {
                    (Op::PtrAdd, &[from, step]) => {
                        families.join(function, value, from);
                        if let (Some(&(slot, offset)), Some(step)) =
                            (families.cells.get(&from), function.as_signed_const(step))
                        {
                            families.cells.insert(value, (slot, offset.wrapping_add(step)));
                        }
                    }
                    (Op::Select, &[_, then, otherwise]) => {
                        [then, otherwise].into_iter().for_each(|arm| families.join(function, value, arm))
                    }
                    _ => {}
                }
            }
            for edge in &function.blocks[block].edges {
                function.blocks[edge.to]
                    .params
                    .iter()
                    .zip(&edge.args)
                    .for_each(|(&param, &arg)| families.join(function, param, arg));
            }
        }
        families
    }

    fn head(&mut self, mut value: Value) -> Value {
        while self.parents[value] != value {
            self.parents[value] = self.parents[self.parents[value]];
            value = self.parents[value];
        }
        value
    }

    fn join(&mut self, function: &Function, made: Value, from: Value) {
        if function[made].ty == Type::PTR && !matches!(function[from].op, Op::Const(_) | Op::Undef) {
            let made = self.head(made);
            let from = self.head(from);
            self.parents[made] = from;
        }
    }
}

/// How a family of addresses is accessed.
#[derive(Clone, Copy, Default)]
struct Accesses {
    reference: Option<Origin>,
    /// An access of a reference at an offset that is not constant.
    roaming_reference: Option<Origin>,
    other: bool,
}

struct Survey {
    families: Families,
    accesses: FxHashMap<Value, Accesses>,
    roots: BTreeSet<SlotOffset>,
    /// Stores of anything but references and zeros: the place, its size and the instruction.
    other_stores: Vec<(SlotOffset, i64, Origin)>,
    /// From one slot to another, with the length.
    copies: Vec<(SlotOffset, SlotOffset, i64)>,
}

impl Survey {
    fn new(function: &Function, cfg: &Cfg) -> Survey {
        let (accesses, roots, other_stores, copies) = Default::default();
        let mut survey = Survey { families: Families::new(function, cfg), accesses, roots, other_stores, copies };
        for (slot, data) in function.slots.iter() {
            survey.roots.extend(data.references.iter().map(|&offset| (slot, offset.into())));
        }
        cfg.order
            .iter()
            .flat_map(|&block| &function.blocks[block].insts)
            .for_each(|&value| survey.note(function, value));
        survey
    }

    fn note(&mut self, function: &Function, value: Value) {
        let inst = &function[value];
        let cell = |index: usize| self.families.cells.get(&inst.args[index]).copied();
        if let Op::MemCopy(_) | Op::MemMove(_) = inst.op
            && let (Some(to), Some(from)) = (cell(0), cell(1))
        {
            self.copies.push((from, to, function.as_signed_const(inst.args[2]).unwrap_or(i64::MAX)));
        }
        if inst.op.access().is_none() || function[inst.args[0]].ty != Type::PTR {
            return;
        }
        let stored = (!matches!(inst.op, Op::Load(_) | Op::MaskedLoad(_))).then(|| &function[inst.args[1]]);
        let ty = stored.unwrap_or(inst).ty;
        let cell = cell(0);
        let accesses = self.accesses.entry(self.families.head(inst.args[0])).or_default();
        if is_reference(ty) {
            accesses.reference.get_or_insert(inst.origin);
            match cell {
                Some((slot, at)) => {
                    self.roots.extend((0..ty.lanes()).map(|lane| (slot, at.wrapping_add(8 * i64::from(lane)))))
                }
                None => drop(accesses.roaming_reference.get_or_insert(inst.origin)),
            }
        } else if stored.is_some_and(|stored| stored.op != Op::Const(0)) {
            accesses.other = true;
            self.other_stores.extend(cell.map(|cell| (cell, ty.bytes().into(), inst.origin)));
        }
    }

    fn accesses_of(&mut self, address: Value) -> Accesses {
        self.accesses.get(&self.families.head(address)).copied().unwrap_or_default()
    }

    /// A copy of a root is one too, and so is what it was copied from.
    fn follow_copies(&mut self) {
        let mut by_slot: FxHashMap<SlotId, Vec<_>> = FxHashMap::default();
        for &(from, to, length) in &self.copies {
            by_slot.entry(from.0).or_default().push((from.1, to, length));
            by_slot.entry(to.0).or_default().push((to.1, from, length));
        }
        let mut work: Vec<_> = self.roots.iter().copied().collect();
        while let Some((slot, offset)) = work.pop()
            && self.roots.len() <= MAX_ROOTS
        {
            for &(start, other, length) in by_slot.get(&slot).into_iter().flatten() {
                let within = offset.wrapping_sub(start);
                let copy = (other.0, other.1.wrapping_add(within));
                if (0..length).contains(&within) && self.roots.insert(copy) {
                    work.push(copy);
                }
            }
        }
    }
}

fn refuse<T>(what: &str, origin: Origin) -> Result<T> {
    Err(Error::unsupported(format!("{what}, so a collector could not be told where its references are")).at(origin))
}

/// The roots, in order. Their slots lose their lifetime markers.
pub(super) fn find(function: &mut Function, cfg: &Cfg) -> Result<Vec<Cell>> {
    let has_frame_memory = function.slots.items.iter().any(|slot| slot.size > 0)
        || function.signature.params.iter().any(|param| matches!(param.passing, Passing::ByVal { .. }))
        || function.insts.items.iter().any(|inst| matches!(inst.op, Op::Alloca { .. }));
    if !has_frame_memory {
        return Ok(Vec::new());
    }
    let mut survey = Survey::new(function, cfg);
    if copy_arguments(function, &mut survey) {
        survey = Survey::new(function, cfg);
    }
    let mut foreign = Arena::filled(function.insts.len(), false);
    for (value, inst) in function.insts.iter().filter(|(_, inst)| inst.ty == Type::PTR) {
        let is_argument = inst.op == Op::Param && function.blocks[Function::ENTRY].params.contains(&value);
        foreign[survey.families.head(value)] |=
            is_argument || !matches!(inst.op, Op::Slot(_) | Op::PtrAdd | Op::Select | Op::Param);
    }
    for (value, inst) in function.insts.iter() {
        let Accesses { reference, roaming_reference, other } = match inst.op {
            Op::Slot(_) | Op::Alloca { .. } => survey.accesses_of(value),
            _ => continue,
        };
        match (inst.op, reference, roaming_reference) {
            (Op::Alloca { .. }, Some(origin), _) => return refuse("this alloca's size varies", origin),
            (Op::Slot(slot), _, Some(origin)) if function.slots[slot].references.is_empty() => {
                if other || foreign[survey.families.head(value)] {
                    return refuse("this slot holds references at a varying offset, and perhaps other data", origin);
                }
                let cells = (function.slots[slot].size / 8).min(MAX_ROOTS as u64 + 1) as i64;
                survey.roots.extend((0..cells).map(|index| (slot, 8 * index)));
            }
            _ => {}
        }
    }
    survey.follow_copies();
    if survey.roots.len() > MAX_ROOTS {
        return Err(Error::limit(format!("the function's slots hold more than {MAX_ROOTS} references")));
    }
    let is_inside =
        |&(slot, at): &SlotOffset| u32::try_from(at).is_ok_and(|at| u64::from(at) + 8 <= function.slots[slot].size);
    survey.roots.retain(is_inside);
    for &((slot, at), size, origin) in &survey.other_stores {
        if survey.roots.range((slot, at.saturating_sub(7))..(slot, at.saturating_add(size))).next().is_some() {
            return refuse("this slot holds a reference and other data in the same place", origin);
        }
    }

    let has_roots = |slot| survey.roots.range((slot, 0)..=(slot, i64::MAX)).next().is_some();
    for data in &mut function.blocks.items {
        data.insts.retain(|&value| !matches!(function.insts[value].op, Op::LifetimeStart(slot) | Op::LifetimeEnd(slot) if has_roots(slot)));
    }
    Ok(survey.roots.iter().map(|&(slot, at)| Cell { slot, offset: at as u32 }).collect())
}

/// An argument that is passed in memory is in no slot, so one that holds references is copied to one.
fn copy_arguments(function: &mut Function, survey: &mut Survey) -> bool {
    let mut copies = Vec::new();
    for (index, param) in function.signature.clone().params.iter().enumerate() {
        let old = function.blocks[Function::ENTRY].params[index];
        let Passing::ByVal { size, align_log2 } = param.passing else { continue };
        if survey.accesses_of(old).reference.is_some() {
            let slot = new_slot(function, REFERENCE);
            function.slots[slot].size = size.into();
            function.slots[slot].align_log2 = align_log2.max(3);
            let given = function.insts.push(function[old].clone());
            function.blocks[Function::ENTRY].params[index] = given;
            let args = [function.leaf(Op::Slot(slot), Type::PTR), given, function.constant(Type::I64, size.into())];
            function.replace(old, args[0]);
            copies.push(function.make(Op::MemCopy(Bulk::default()), Type::VOID, &args, function.origin));
        }
    }
    function.blocks[Function::ENTRY].insts.splice(..0, copies.iter().copied());
    if !copies.is_empty() {
        function.resolve_copies();
    }
    !copies.is_empty()
}

/// The stores that must open the function: a null for each root, and a byte for each slot whose address is in a record,
/// so that it is in the frame even if no other instruction names it.
pub(super) fn initialize(function: &mut Function) {
    let mut cells = BTreeSet::new();
    for safepoint in function.instructions().filter_map(|value| record_of(function, value)) {
        let addressed = safepoint
            .deopt
            .iter()
            .filter_map(|place| if let DeoptValue::Address(cell) = place { Some(cell.slot) } else { None });
        cells.extend(addressed.chain(safepoint.regions.iter().copied()).map(|slot| (slot, 0, Type::I8)));
        cells.extend(safepoint.pairs[..safepoint.roots].iter().map(|(root, _)| (root.slot, root.offset, REFERENCE)));
    }
    let body = std::mem::take(&mut function.blocks[Function::ENTRY].insts);
    let mut cursor = Cursor::new(function, Function::ENTRY, Origin::NONE);
    for (slot, offset, ty) in cells {
        cursor.function.slots[slot].size = cursor.function.slots[slot].size.max(1);
        let start = cursor.function.leaf(Op::Slot(slot), Type::PTR);
        let zero = cursor.constant(ty, 0);
        let address = cursor.offset(start, offset.into());
        cursor.store(address, zero, Access::aligned(1));
    }
    function.blocks[Function::ENTRY].insts.extend(body);
}
