//! Finds how each slot is used.

use super::pieces::Piece;
use crate::ir::{Arena, Cfg, Function, Op, SlotId, Value};

#[derive(Clone, Default)]
pub(super) struct Usage {
    /// The address is used other than for a plain access at a constant offset within the slot.
    escapes: bool,
    /// The address is kept in a slot, which may yet be promoted.
    pub stored: bool,
    pub accesses: smallvec::SmallVec<[Piece; 1]>,
    /// The lengths of copies and fills.
    pub bulk: Vec<u64>,
}

impl Usage {
    pub fn is_private(&self) -> bool {
        !self.escapes
    }
}

pub(super) struct Survey {
    pub slots: Arena<SlotId, Usage>,
    places: Arena<Value, Option<(SlotId, u32)>>,
}

impl Survey {
    pub fn new(function: &Function, cfg: &Cfg) -> Survey {
        let start = |inst: &crate::ir::Inst| if let Op::Slot(slot) = inst.op { Some((slot, 0)) } else { None };
        let mut survey = Survey {
            slots: Arena::filled(function.slots.len(), Usage::default()),
            places: function.insts.items.iter().map(start).collect(),
        };
        for &block in &cfg.order {
            for &value in &function.blocks[block].insts {
                for (index, &arg) in function[value].args.iter().enumerate() {
                    if let Some((slot, offset)) = survey.place(arg) {
                        survey.slots[slot].escapes |= survey.note(function, value, index, slot, offset).is_none();
                    }
                }
            }
            for &arg in function.blocks[block].edges.iter().flat_map(|edge| &edge.args) {
                if let Some((slot, _)) = survey.place(arg) {
                    survey.slots[slot].escapes = true;
                }
            }
        }
        survey
    }

    /// The slot that a value points into, and the offset.
    pub fn place(&self, value: Value) -> Option<(SlotId, u64)> {
        self.places.get(value).copied().flatten().map(|(slot, offset)| (slot, offset.into()))
    }

    /// Records that operand `index` of `user` points into a slot, or gives `None` if the address escapes by it.
    fn note(&mut self, function: &Function, user: Value, index: usize, slot: SlotId, offset: u64) -> Option<()> {
        let inst = &function[user];
        let fits = |size: u64| offset.checked_add(size).filter(|&end| end <= function.slots[slot].size);
        match (inst.op, index) {
            (Op::PtrAdd, 0) => {
                let offset = offset.checked_add_signed(function.as_signed_const(inst.args[1])?)?;
                self.places[user] = Some((slot, offset.try_into().ok()?));
            }
            (Op::Load(access) | Op::Store(access), 0) if access.is_simple() => {
                let ty = inst.args.get(1).map_or(inst.ty, |&stored| function[stored].ty);
                fits(ty.bytes().into())?;
                let accesses = &mut self.slots[slot].accesses;
                if accesses.last() != Some(&Piece { offset, ty }) {
                    accesses.push(Piece { offset, ty });
                }
            }
            (Op::Store(_), _) => {
                self.slots[slot].stored |= self.place(inst.args[0]).is_some();
                return None;
            }
            (Op::MemCopy(bulk) | Op::MemMove(bulk) | Op::MemSet(bulk), _) if !bulk.volatile => {
                let length = function.as_const(inst.args[2])?;
                fits(length)?;
                self.slots[slot].bulk.push(length);
            }
            _ => return None,
        }
        Some(())
    }
}
