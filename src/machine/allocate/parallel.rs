//! Turns a parallel move into a sequence.

use fxhash::FxHashMap;

use super::moves::Location;
use crate::machine::{Class, Reg, RegSet};

#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub from: Location,
    pub to: Location,
    pub class: Class,
    /// The size of the value at its source and at its destination. A slot is always read and written whole.
    pub bytes: [u8; 2],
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
        let keep = Transfer { from: through, to: self.slots[1], ..transfer };
        free.is_none().then(|| out(keep));
        out(Transfer { to: through, ..transfer });
        out(Transfer { from: through, ..transfer });
        free.is_none().then(|| out(Transfer { from: keep.to, to: through, ..keep }));
    }
}

/// No two transfers have the same destination, unless they are equal.
pub(super) fn sequence(transfers: &mut Vec<Transfer>, spare: &mut Spare, out: &mut impl FnMut(Transfer)) {
    transfers.retain(|transfer| transfer.from != transfer.to);
    transfers.dedup_by_key(|transfer| transfer.to);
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
            next.inspect(|&unblocked| readers[unblocked] -= 1);
        }
    }
    // Only cycles are left. One value of each waits aside while the others move up.
    for start in 0..transfers.len() {
        if done[start] {
            continue;
        }
        let (first, free) = (transfers[start], spare.free);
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
