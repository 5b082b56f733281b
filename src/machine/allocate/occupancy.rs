//! Which registers of one class are taken at each point, and by whom.

use super::{NONE, Point, Segment};

/// Points are summed up in chunks of this many, so that a long range is quick to ask about.
const CHUNK: usize = 32;

#[derive(Default)]
pub(super) struct Occupancy {
    /// A bit for each register that an interval or an instruction holds.
    busy: Vec<u32>,
    /// The part of `busy` that instructions hold.
    reserved: Vec<u32>,
    chunks: Vec<u32>,
    /// For each register that has been used and each point, the interval; it means something only where one holds it.
    owners: [Vec<u32>; 32],
}

fn union(masks: &[u32]) -> u32 {
    masks.iter().fold(0, |all, mask| all | mask)
}

impl Occupancy {
    pub fn reset(&mut self, points: usize) {
        let points = (points + 1).next_multiple_of(CHUNK);
        for (masks, length) in
            [(&mut self.busy, points), (&mut self.reserved, points), (&mut self.chunks, points / CHUNK)]
        {
            masks.clear();
            masks.resize(length, 0);
        }
    }

    pub fn reserve(&mut self, point: Point, registers: u32) {
        self.reserved[point as usize] |= registers;
        self.busy[point as usize] |= registers;
        self.chunks[point as usize / CHUNK] |= registers;
    }

    pub fn at(&self, point: Point) -> u32 {
        self.busy[point as usize]
    }

    /// The registers that are taken somewhere in `from..to`.
    #[inline]
    pub fn over(&self, from: Point, to: Point) -> u32 {
        let (from, to) = (from as usize, to as usize);
        if to <= from + CHUNK {
            return self.busy.get(from..to).map_or(0, union);
        }
        let (first, last) = (from.div_ceil(CHUNK), to / CHUNK);
        union(&self.busy[from..first * CHUNK]) | union(&self.chunks[first..last]) | union(&self.busy[last * CHUNK..to])
    }

    /// The registers that instructions take for themselves in a segment.
    pub fn reserved_over(&self, segment: Segment) -> u32 {
        union(&self.reserved[segment.from as usize..segment.to as usize])
    }

    pub fn take(&mut self, segment: Segment, reg: u8, interval: u32) {
        let (from, to, owners) = (segment.from as usize, segment.to as usize, &mut self.owners[usize::from(reg)]);
        if owners.len() < to {
            owners.resize(self.busy.len(), NONE);
        }
        self.busy[from..to].iter_mut().for_each(|mask| *mask |= 1 << reg);
        self.chunks[from / CHUNK..to.div_ceil(CHUNK)].iter_mut().for_each(|mask| *mask |= 1 << reg);
        owners[from..to].fill(interval);
    }

    pub fn release(&mut self, segment: Segment, reg: u8) {
        let (from, to) = (segment.from as usize, segment.to as usize);
        for (busy, reserved) in self.busy[from..to].iter_mut().zip(&self.reserved[from..to]) {
            *busy = *busy & !(1 << reg) | reserved;
        }
        for chunk in from / CHUNK..to.div_ceil(CHUNK) {
            self.chunks[chunk] = union(&self.busy[chunk * CHUNK..][..CHUNK]);
        }
    }

    /// The intervals that hold a register in a segment in which no instruction does, each once for each stretch.
    pub fn owners(&self, segment: Segment, reg: u8) -> impl Iterator<Item = u32> {
        let mut previous = NONE;
        let held = (segment.from as usize..segment.to as usize).filter(move |&point| self.busy[point] >> reg & 1 != 0);
        held.map(move |point| self.owners[usize::from(reg)][point])
            .filter(move |&owner| std::mem::replace(&mut previous, owner) != owner)
    }
}
