//! What the protections of the stack go by: how likely a slot is to be written past its end, and the size of the guard.

use super::{Attributes, Function, Op, Setting, SlotId, Value};

/// In a protected frame, slots lie in this order from the lowest address up. Writes run off upwards, so the likelier
/// a slot is to overflow, the fewer others lie between it and the canary.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Default)]
pub(crate) enum Exposure {
    #[default]
    None,
    /// Its address is used for more than accesses at fixed places within it.
    Addressed,
    SmallArray,
    LargeArray,
    /// The protector's own copy of the canary.
    Canary,
}

impl Function {
    pub fn needs_protector(&self) -> bool {
        self.attributes & (Attributes::STACK_PROTECTOR | Attributes::NAKED) == Attributes::STACK_PROTECTOR
    }

    /// The most bytes that the stack may grow by without being touched, if the function asks for probes.
    pub fn probe_interval(&self) -> Option<u64> {
        let is_probed = self.attributes.contains(Attributes::PROBE_STACK);
        is_probed.then(|| self.settings.number(Setting::StackProbeSize).unwrap_or(4096))
    }

    /// Raises each slot whose address is taken to `Exposure::Addressed`, and says whether there is one.
    pub fn find_addressed_slots(&mut self) -> bool {
        let mut addressed = Vec::new();
        for block in &self.blocks.items {
            for &value in &block.insts {
                let inst = &self[value];
                // The bytes that the instruction reaches through its first operand, if that is all it does with it.
                let reach = match inst.op {
                    Op::Load(_) => Some(inst.ty.bytes()),
                    Op::Store(_) => Some(self[inst.args[1]].ty.bytes()),
                    _ => self.place_in_slot(value).map(|_| 0),
                };
                for (index, &arg) in inst.args.iter().enumerate() {
                    let Some((slot, offset)) = self.place_in_slot(arg) else { continue };
                    let end = reach.and_then(|bytes| offset.checked_add(bytes.into()));
                    if index > 0 || end.is_none_or(|end| end > self.slots[slot].size) {
                        addressed.push(slot);
                    }
                }
            }
            let passed = block.edges.iter().flat_map(|edge| &edge.args);
            addressed.extend(passed.filter_map(|&arg| Some(self.place_in_slot(arg)?.0)));
        }
        for &slot in &addressed {
            self.slots[slot].exposure = self.slots[slot].exposure.max(Exposure::Addressed);
        }
        !addressed.is_empty()
    }

    /// The slot and the offset, for the address of a slot, or for that plus a constant.
    fn place_in_slot(&self, address: Value) -> Option<(SlotId, u64)> {
        let inst = &self[address];
        let (base, offset) =
            if inst.op == Op::PtrAdd { (inst.args[0], self.as_const(inst.args[1])?) } else { (address, 0) };
        match self[base].op {
            Op::Slot(slot) => Some((slot, offset)),
            _ => None,
        }
    }
}
