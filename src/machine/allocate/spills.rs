//! Gives the values that go to the stack their places in the allocator's area.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Point, Segment};
use crate::ir::sort_by_key;
use crate::machine::{Address, Anchor};

pub(super) fn address(offset: u32) -> Address {
    Address::at(Anchor::Spills, offset as i32)
}

/// A value that needs a slot.
pub(super) struct Tenant {
    pub value: u32,
    /// A power of two from 4 to 64.
    pub size: u32,
    pub life: Segment,
    /// How many instructions name the slot.
    pub mentions: u32,
}

struct Slot {
    size: u32,
    mentions: u32,
    offset: u32,
}

/// Tells `place` the offset of each value, and gives the size of the area. Values of one size share a slot if one ends
/// before the other starts, unless a call may return twice: the slot must not have been given away by then.
pub(super) fn lay_out(tenants: &mut [Tenant], returns_twice: bool, place: &mut dyn FnMut(u32, u32)) -> u32 {
    sort_by_key(tenants, |tenant| tenant.life.from);
    let mut slots: Vec<Slot> = Vec::new();
    // For each size, the slots by the point at which they fall free.
    let mut taken: [BinaryHeap<Reverse<(Point, usize)>>; 5] = Default::default();
    let mut slot_of = Vec::with_capacity(tenants.len());
    for &Tenant { size, life, mentions, .. } in &*tenants {
        debug_assert!(size.is_power_of_two());
        let heap = &mut taken[size.ilog2() as usize - 2];
        let slot = match heap.peek() {
            // The margin is for the moves in the gaps just outside a live range.
            Some(&Reverse((end, slot))) if end + 2 < life.from && !returns_twice => {
                heap.pop();
                slot
            }
            _ => {
                slots.push(Slot { size, mentions: 0, offset: 0 });
                slots.len() - 1
            }
        };
        heap.push(Reverse((life.to, slot)));
        slots[slot].mentions += mentions;
        slot_of.push(slot);
    }
    // The largest come first, so that each offset is a multiple of its size; then those that are used most.
    let mut order: Vec<&mut Slot> = slots.iter_mut().collect();
    sort_by_key(&mut order, |slot| Reverse((slot.size, slot.mentions)));
    let mut end = 0;
    for slot in order {
        slot.offset = end;
        end += slot.size;
    }
    tenants.iter().zip(slot_of).for_each(|(tenant, slot)| place(tenant.value, slots[slot].offset));
    end
}
