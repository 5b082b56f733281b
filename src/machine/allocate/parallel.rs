//! Turns a parallel move into a sequence.
//!
//! A transfer may run once nothing else needs what its destination holds. Each location has one writer, so the transfers
//! form trees, which run from their leaves, and cycles, each of which is broken by setting one value aside.

use fxhash::FxHashMap;

use super::spills;
use crate::ir::Value;
use crate::machine::{Arg, Body, Class, Inst, Reg, RegSet, row};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) enum Location {
    Reg(Reg),
    /// The slot of the value with this number; later, the slot at this offset.
    Stack(u32),
    /// The constant that this instruction makes.
    Remat(u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub from: Location,
    pub to: Location,
    pub class: Class,
    /// The size of the value at its source and at its destination. A slot is always read and written whole.
    pub bytes: [u8; 2],
}

impl Transfer {
    /// The instruction that makes it, once slots are named by their offsets.
    pub fn inst(self, body: &Body, source: Value) -> Inst {
        let arg = |location| match location {
            Location::Reg(reg) => Arg::Reg(reg),
            Location::Stack(offset) | Location::Remat(offset) => Arg::Address(spills::address(offset)),
        };
        let row = match (self.to, self.from) {
            (Location::Reg(to), Location::Remat(at)) => {
                let mut inst = body.insts[at as usize].made_for(source);
                inst.regs[body.row(&inst).result().unwrap_or(0)] = to;
                return inst;
            }
            (Location::Reg(_), Location::Reg(_)) => row::COPY,
            (Location::Reg(_), _) => row::RELOAD,
            _ => row::SPILL,
        };
        let [source_bytes, destination_bytes] = self.bytes;
        let bytes = if row == row::RELOAD { source_bytes } else { destination_bytes }.max(4);
        let bytes = if matches!(self.class, Class::Float | Class::Stack) { bytes } else { bytes.min(8) };
        Inst { number: bytes.into(), ..Inst::with(row, &[arg(self.to), arg(self.from)], source) }
    }
}

/// What a sequence may use besides its own locations.
pub(super) struct Spare {
    /// Registers that hold nothing before or after.
    pub free: RegSet,
    pub usable: RegSet,
    /// Two slots, each as large as any register.
    pub slots: [Location; 2],
}

impl Spare {
    fn first(set: RegSet, class: Class) -> Option<Reg> {
        set.iter().find(|reg| reg.class() == class)
    }

    /// One transfer, through a register if it has none.
    fn emit(&self, transfer: Transfer, out: &mut impl FnMut(Transfer)) {
        if matches!(transfer.from, Location::Reg(_)) || matches!(transfer.to, Location::Reg(_)) {
            return out(transfer);
        }
        let free = Spare::first(self.free, transfer.class);
        let through =
            Location::Reg(free.or(Spare::first(self.usable, transfer.class)).expect("a class in use has registers"));
        // With none free, one is borrowed, and its value waits in a slot.
        let save = Transfer { from: through, to: self.slots[1], ..transfer };
        if free.is_none() {
            out(save);
        }
        out(Transfer { to: through, ..transfer });
        out(Transfer { from: through, ..transfer });
        if free.is_none() {
            out(Transfer { from: save.to, to: through, ..save });
        }
    }
}

/// No two transfers have the same destination, unless they are equal.
pub(super) fn sequence(transfers: &mut Vec<Transfer>, spare: &mut Spare, out: &mut impl FnMut(Transfer)) {
    transfers.retain(|transfer| transfer.from != transfer.to);
    transfers.dedup_by_key(|transfer| transfer.to);
    // Most groups are a few transfers that can run in any order, and need no table.
    let is_simple = |transfer: &Transfer| {
        transfers.iter().filter(|other| [other.from, other.to].contains(&transfer.to)).count() == 1
    };
    if transfers.len() <= 8 && transfers.iter().all(is_simple) {
        return transfers.iter().for_each(|&transfer| spare.emit(transfer, out));
    }
    let mut writer = FxHashMap::default();
    transfers.retain(|transfer| {
        let next = writer.len();
        *writer.entry(transfer.to).or_insert(next) == next
    });
    // For each transfer, how many that have not run yet read its destination.
    let mut readers = vec![0u32; transfers.len()];
    transfers.iter().filter_map(|transfer| writer.get(&transfer.from)).for_each(|&at| readers[at] += 1);
    let mut done = vec![false; transfers.len()];
    for start in 0..transfers.len() {
        let mut next = Some(start);
        while let Some(at) = next.filter(|&at| readers[at] == 0 && !done[at]) {
            spare.emit(transfers[at], out);
            done[at] = true;
            next = writer.get(&transfers[at].from).copied();
            if let Some(unblocked) = next {
                readers[unblocked] -= 1;
            }
        }
    }
    // Only cycles are left. One value of each waits aside while the others move up.
    for start in 0..transfers.len() {
        if done[start] {
            continue;
        }
        debug_assert_eq!(readers[start], 1, "a transfer that is left lies on a cycle");
        let first = transfers[start];
        let free = spare.free;
        let aside = Spare::first(free, first.class)
            .inspect(|&reg| spare.free.remove(reg))
            .map_or(spare.slots[0], Location::Reg);
        spare.emit(Transfer { to: aside, ..first }, out);
        let mut at = writer[&first.from];
        while at != start {
            spare.emit(transfers[at], out);
            done[at] = true;
            at = writer[&transfers[at].from];
        }
        spare.emit(Transfer { from: aside, ..first }, out);
        spare.free = free;
    }
}
