//! Checks stack maps against the machine code, after selection, allocation and layout have all had their way.
//!
//! It knows nothing of bases or liveness. It follows each reference from the instruction that makes it through moves
//! and spills, and at a safepoint every copy becomes *stale* but those that the record tells the collector to update.
//! Then three things must hold on all paths: no stale copy is used, no slot is read that a collector skipped, and no
//! record names a slot that holds nothing current.

mod marks;
#[cfg(all(test, feature = "reader", feature = "x86-64"))]
mod tests;

use std::collections::BTreeSet;

use super::record_of;
use crate::ir::safepoint::{Cell, Safepoint};
use crate::ir::{Arena, Function, SlotId};
use crate::machine::{Anchor, Body, Inst, Label, Reg, Role, Traits, row};
use crate::{Error, Result};
use marks::Marks;

/// Where the allocator can keep a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Home {
    Register(Reg),
    Spill(i32),
}

#[derive(Clone, Default)]
struct State {
    /// What holds a reference on some path, with no safepoint since or with one.
    fresh: BTreeSet<Home>,
    stale: BTreeSet<Home>,
    /// The places in slots that are up to date on every path.
    current: BTreeSet<(SlotId, i32)>,
}

impl State {
    /// Adds another path, and says whether that changed anything.
    fn join(&mut self, other: &State) -> bool {
        let sizes = |state: &State| [state.fresh.len(), state.stale.len(), state.current.len()];
        let before = sizes(self);
        self.fresh.extend(&other.fresh);
        self.stale.extend(&other.stale);
        self.current.retain(|cell| other.current.contains(cell));
        sizes(self) != before
    }

    fn set(&mut self, home: Home, [fresh, stale]: [bool; 2]) {
        for (set, is_member) in [(&mut self.fresh, fresh), (&mut self.stale, stale)] {
            if is_member {
                set.insert(home)
            } else {
                set.remove(&home)
            };
        }
    }

    fn get(&self, home: Home) -> [bool; 2] {
        [self.fresh.contains(&home), self.stale.contains(&home)]
    }

    fn collect(&mut self, safepoint: &Safepoint) -> std::result::Result<(), &'static str> {
        let cell = |cell: &Cell| (cell.slot, cell.offset as i32);
        if !safepoint
            .pairs
            .iter()
            .flat_map(|(base, derived)| [base, derived])
            .all(|at| self.current.contains(&cell(at)))
        {
            return Err("the stack map names a slot that holds no current reference");
        }
        self.current = safepoint.pairs.iter().map(|(_, derived)| cell(derived)).collect();
        if !safepoint.pairs.iter().all(|(base, _)| self.current.contains(&cell(base))) {
            return Err("a base is not paired with itself, so a second collection would find it stale");
        }
        self.stale.append(&mut self.fresh);
        Ok(())
    }
}

/// An instruction's registers, with their roles.
fn registers<'b>(body: &'b Body, inst: &Inst) -> impl Iterator<Item = (Reg, Role)> + use<'b> {
    let listed = inst.regs.into_iter().zip(body.row(inst).operands.iter().map(|spec| spec.role));
    let addressing = [inst.address.base, inst.address.index].map(|reg| (reg, Role::Use));
    let extra = body.extras.get(inst.extra as usize).into_iter().flat_map(|extra| &extra.operands);
    listed.chain(addressing).chain(extra.map(|operand| (operand.reg, operand.role))).filter(|(reg, _)| reg.is_some())
}

fn results<'b>(body: &'b Body, inst: &Inst) -> impl Iterator<Item = Reg> + use<'b> {
    registers(body, inst).filter(|(_, role)| role.is_result()).map(|(reg, _)| reg)
}

#[derive(Default)]
pub(crate) struct Checker(Option<Marks>);

impl Checker {
    /// Runs before allocation, while registers still say what they hold.
    pub fn mark(&mut self, function: &Function, body: &Body) {
        self.0 = Some(Marks::new(function, body));
    }

    /// Runs after allocation.
    pub fn check(&self, function: &Function, body: &Body) -> Result<()> {
        let marks = self.0.as_ref().expect("references are marked before allocation");
        let mut entries: Arena<Label, Option<State>> = Arena::filled(body.blocks.len(), None);
        entries[Body::ENTRY] = Some(State::default());
        let mut work = BTreeSet::from([Body::ENTRY]);
        while let Some(label) = work.pop_first() {
            let mut state = entries[label].clone().unwrap_or_default();
            for inst in body.insts_of(label) {
                step(function, body, marks, inst, &mut state).map_err(|fault| {
                    Error::internal(format!("at `{}`: {fault}", body.row(inst).name)).at(function[inst.source].origin)
                })?;
            }
            for edge in &body.blocks[label].successors {
                let is_new = entries[edge.to].is_none();
                if entries[edge.to].get_or_insert_with(|| state.clone()).join(&state) || is_new {
                    work.insert(edge.to);
                }
            }
        }
        Ok(())
    }
}

fn step(
    function: &Function,
    body: &Body,
    marks: &Marks,
    inst: &Inst,
    state: &mut State,
) -> std::result::Result<(), &'static str> {
    let row = body.row(inst);
    let address = inst.address;
    let spill = (address.anchor == Anchor::Spills).then_some(Home::Spill(address.offset));
    let home =
        |operand: usize| if inst.regs[operand].is_some() { Some(Home::Register(inst.regs[operand])) } else { spill };
    match (inst.row, home(0), home(1)) {
        (row::NOTHING, ..) => return Ok(()),
        (row::COPY | row::SPILL | row::RELOAD, Some(to), Some(from)) => {
            state.set(to, state.get(from));
            // A vector can cover the places of several references.
            let bytes = if inst.row == row::SPILL { inst.number as i32 } else { 0 };
            let covered = (8..bytes).step_by(8);
            covered.for_each(|offset| state.set(Home::Spill(address.offset + offset), [false; 2]));
            return Ok(());
        }
        _ => {}
    }

    let read = registers(body, inst).filter(|(_, role)| !role.is_result()).map(|(reg, _)| Home::Register(reg));
    let [fresh, stale] =
        read.chain(spill).map(|home| state.get(home)).fold([false; 2], |a, b| [a[0] | b[0], a[1] | b[1]]);
    // The selector may move a comparison down to its branch. Two addresses from before compare as they did then.
    let only_compares = row.is(Traits::WRITES_FLAGS | Traits::BRANCH)
        && !row.is(Traits::EFFECT)
        && results(body, inst).next().is_none()
        && (spill.is_some() || !inst.accesses_memory(row));
    if stale && (fresh || !only_compares) {
        return Err("a reference is used after a safepoint that did not update it");
    }
    if let Anchor::Slot(slot) = address.anchor
        && inst.accesses_memory(row)
    {
        if row.is(Traits::EFFECT) {
            state.current.insert((slot, address.offset));
        } else if marks.holds_references(slot) && !state.current.contains(&(slot, address.offset)) {
            return Err("a reference is loaded from a slot that a stack map left out");
        }
    }

    let is_call = body.extras.get(inst.extra as usize).is_some_and(|extra| !extra.clobbers.is_empty());
    if let Some(safepoint) = record_of(function, inst.source)
        && is_call
    {
        state.collect(safepoint)?;
    }
    inst.clobbers(row, &body.extras).iter().for_each(|reg| state.set(Home::Register(reg), [false; 2]));
    for (number, reg) in results(body, inst).enumerate() {
        state.set(Home::Register(reg), [marks.makes_reference(inst, number), false]);
    }
    Ok(())
}
