//! Checks an allocation without trusting any of its reasoning, by following which values each register and slot holds.
//!
//! It is a forward data-flow analysis: a cell holds a value at a join only if it does on every edge into it.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::ir::Arena;
use crate::machine::{Anchor, Body, Extra, Inst, Label, Place, Reg, Role, row};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
enum Cell {
    Reg(Reg),
    Slot(i32),
}

/// The virtual registers whose value each cell has, each with the bytes of it that the moves so far have carried.
type State = BTreeMap<Cell, SmallVec<[(Reg, u8); 2]>>;

/// The body as it was selected, once commutative operands have their final order.
pub(super) struct Original {
    insts: Vec<Inst>,
    extras: Vec<Extra>,
}

impl Original {
    pub fn of(body: &Body) -> Original {
        Original { insts: body.insts.clone(), extras: body.extras.clone() }
    }
}

/// What an instruction of the allocated body stands for.
#[derive(Clone, Copy)]
pub(super) enum Provenance {
    Selected(u32),
    /// A constant that is rematerialized, as this instruction first did.
    Remat(u32),
    Move,
}

fn forget(state: &mut State, is_stale: impl Fn(&Reg) -> bool) {
    state.retain(|_, values| {
        values.retain(|(value, _)| !is_stale(value));
        !values.is_empty()
    });
}

struct Checker<'a> {
    body: &'a Body,
    original: Original,
    /// A copy of the allocated body's, for visiting.
    extras: Vec<Extra>,
    provenance: &'a [Provenance],
    /// The bytes of each virtual register that some instruction reads.
    needed: Vec<u8>,
}

impl Checker<'_> {
    /// Each register operand as it was selected, with the cell that it was given.
    fn operands(&mut self, selected: u32, mut inst: Inst) -> Vec<(Reg, Role, Place, Cell)> {
        let mut old = self.original.insts[selected as usize];
        let row = self.body.row(&inst);
        let slot = Cell::Slot(inst.address.offset);
        let mut cells = Vec::new();
        inst.visit_regs(row, &mut self.extras, |reg, _, _| cells.push(Cell::Reg(*reg)));
        // An operand that has lost its register is read from its slot.
        if let Some(folded) = (0..row.operands.len()).find(|&at| old.regs[at].is_some() && !inst.regs[at].is_some()) {
            cells.insert(old.regs[..folded].iter().filter(|reg| reg.is_some()).count(), slot);
        }
        let mut operands = Vec::new();
        old.visit_regs(row, &mut self.original.extras, |reg, role, place| {
            operands.push((*reg, role, place, cells[operands.len()]))
        });
        operands
    }

    fn step(&mut self, at: usize, state: &mut State) -> std::result::Result<(), String> {
        let inst = self.body.insts[at];
        let (Provenance::Selected(selected) | Provenance::Remat(selected)) = self.provenance[at] else {
            let [to, from] = [0, 1].map(|at| {
                if inst.regs[at].is_some() { Cell::Reg(inst.regs[at]) } else { Cell::Slot(inst.address.offset) }
            });
            let mut values = state.get(&from).cloned().unwrap_or_default();
            let moved = inst.number as u8;
            for (value, bytes) in &mut values {
                // A move into a register clears the rest of it, as the value's own instruction did.
                let is_whole =
                    inst.row != row::SPILL && (self.body.virtuals[value.index()].bytes..=*bytes).contains(&moved);
                *bytes = if is_whole { u8::MAX } else { moved.min(*bytes) };
            }
            if inst.row == row::SPILL && inst.address.anchor == Anchor::Spills {
                let covered = inst.address.offset..inst.address.offset + inst.number as i32;
                state.retain(|cell, _| !matches!(cell, Cell::Slot(offset) if covered.contains(offset)));
            }
            state.insert(to, values);
            return Ok(());
        };
        let operands = self.operands(selected, inst);
        let virtuals = || operands.iter().copied().filter(|(reg, ..)| reg.is_virtual());
        for (reg, _, place, cell) in virtuals() {
            let is_placed = match place {
                Place::Free => {
                    !matches!(cell, Cell::Reg(reg) if !self.body.usable.contains(reg) || !self.body.can_name(inst.row, reg))
                }
                Place::Fixed(fixed) => cell == Cell::Reg(fixed),
                Place::Tied(input) => cell == operands[usize::from(input)].3,
            };
            if !is_placed {
                return Err(format!("{reg:?} must not be in {cell:?}"));
            }
        }
        let is_tied = |cell| operands.iter().any(|&(_, _, place, own)| own == cell && matches!(place, Place::Tied(_)));
        // The roles in the order of time, so that a result which overwrites an input too soon is caught.
        for phase in [Role::Early, Role::Use, Role::Def, Role::Late] {
            if phase == Role::Def {
                let clobbers = inst.clobbers(self.body.row(&inst), &self.body.extras);
                let is_early = |cell| virtuals().any(|(_, role, _, own)| role == Role::Early && own == cell);
                state.retain(|&cell, _| !matches!(cell, Cell::Reg(reg) if clobbers.contains(reg)) || is_early(cell));
            }
            for (reg, _, _, cell) in virtuals().filter(|&(_, role, ..)| role == phase) {
                if phase.is_result() {
                    // In a loop, other cells may hold the last round's value. A constant is the same in each.
                    if matches!(self.provenance[at], Provenance::Selected(_)) {
                        forget(state, |&value| value == reg);
                    }
                    state.insert(cell, SmallVec::from_slice(&[(reg, u8::MAX)]));
                    continue;
                }
                let is_whole = |&(value, bytes): &(Reg, u8)| value == reg && bytes >= self.needed[reg.index()];
                let is_there = state.get(&cell).is_some_and(|values| values.iter().any(is_whole));
                if !(is_there || phase == Role::Late && is_tied(cell)) {
                    return Err(format!("{cell:?} does not hold {reg:?}"));
                }
            }
        }
        Ok(())
    }
}

pub(super) fn check(body: &Body, original: Original, provenance: &[Provenance]) -> Result<()> {
    let mut needed = vec![0; body.virtuals.len()];
    for inst in &original.insts {
        for (spec, reg) in
            body.row(inst).operands.iter().zip(inst.regs).filter(|(spec, reg)| reg.is_virtual() && spec.is_input())
        {
            let bytes = ((spec.bits / 8) as u8).min(body.virtuals[reg.index()].bytes);
            needed[reg.index()] = bytes.max(needed[reg.index()]);
        }
    }
    let mut checker = Checker { body, original, extras: body.extras.clone(), provenance, needed };
    let mut entries: Arena<Label, Option<State>> = Arena::filled(body.blocks.len(), None);
    entries[Body::ENTRY] = Some(State::new());
    let mut work = std::collections::BTreeSet::from([Body::ENTRY]);
    while let Some(label) = work.pop_first() {
        let block = &body.blocks[label];
        let mut state = entries[label].clone().unwrap_or_default();
        for at in block.range() {
            checker.step(at, &mut state).map_err(|complaint| {
                Error::internal(format!(
                    "register allocation is wrong at `{}` in L{}: {complaint}\n{body}",
                    body.row(&body.insts[at]).name,
                    label.0
                ))
            })?;
        }
        for edge in &block.successors {
            let params = &body.blocks[edge.to].params;
            let mut state = state.clone();
            // What holds an argument now holds its parameter.
            for (cell, values) in &mut state {
                // A move that carried all of a narrower parameter has cleared the rest of the register.
                let as_param = |param: Reg, bytes: u8| {
                    let is_whole = matches!(cell, Cell::Reg(_)) && bytes >= body.virtuals[param.index()].bytes;
                    (param, if is_whole { u8::MAX } else { bytes })
                };
                let held = |arg: &Reg| values.iter().find(|(value, _)| value == arg).map(|&(_, bytes)| bytes);
                let passed: SmallVec<[_; 2]> = block
                    .args
                    .iter()
                    .zip(params)
                    .filter_map(|(arg, &param)| Some(as_param(param, held(arg)?)))
                    .collect();
                values.retain(|(value, _)| !params.contains(value));
                values.extend(passed);
            }
            if let Some(known) = &entries[edge.to] {
                for (cell, values) in &mut state {
                    values.retain(|(value, bytes)| {
                        let same = known.get(cell).and_then(|known| known.iter().find(|(other, _)| other == value));
                        same.inspect(|(_, before)| *bytes = (*before).min(*bytes)).is_some()
                    });
                }
            }
            forget(&mut state, |_| false);
            // A block's state only ever shrinks, so a sum shows whether it has changed.
            let total = |state: &State| state.values().flatten().map(|&(_, bytes)| usize::from(bytes)).sum::<usize>();
            if entries[edge.to].as_ref().is_none_or(|known| total(known) != total(&state)) {
                entries[edge.to] = Some(state);
                work.insert(edge.to);
            }
        }
    }
    Ok(())
}
