//! Which registers of one class are taken at each point, and by whom.

use super::{NONE, Point, Segment, has};

/// Points are summed up in chunks of this many, and so are chunks, so that a long range is quick to ask about.
const CHUNK: usize = 32;
const LEVELS: usize = 3;
/// Most ranges are no longer than this. They are handled at this fixed length, under a mask: the end of a short loop
/// cannot be predicted.
const SHORT: usize = 8;
const MAX_KEPT_POINTS: usize = 8192;

#[derive(Default)]
pub(super) struct Occupancy {
    /// A bit for each register that an interval or an instruction holds.
    busy: Vec<u32>,
    /// The part of `busy` that instructions hold.
    reserved: Vec<u32>,
    /// Each mask is the union of a chunk of the level below, and the first level sums up `busy`.
    levels: [Vec<u32>; LEVELS],
    /// For each register that has been used and each point, the interval; it means something only where one holds it.
    owners: [Vec<u32>; 32],
}

fn union(masks: &[u32]) -> u32 {
    masks.iter().fold(0, |all, mask| all | mask)
}

/// All ones for each of the first so many points of a short range.
fn first_points(count: usize) -> [u32; SHORT] {
    std::array::from_fn(|point| if (point as u32) < count as u32 { u32::MAX } else { 0 })
}

impl Occupancy {
    pub fn reset(&mut self, points: usize) {
        let points = (points + SHORT).next_multiple_of(CHUNK);
        for masks in [&mut self.busy, &mut self.reserved] {
            masks.clear();
            masks.resize(points, 0);
        }
        let mut length = points;
        for masks in &mut self.levels {
            length = (length / CHUNK).next_multiple_of(CHUNK);
            masks.clear();
            masks.resize(length, 0);
        }
    }

    /// Nothing more is evicted. In a large function, the room of the owners will hold the rewritten code.
    pub fn forget_owners(&mut self) {
        if self.busy.len() > MAX_KEPT_POINTS {
            self.owners = Default::default();
        }
    }

    pub fn reserve(&mut self, point: Point, registers: u32) {
        self.reserved[point as usize] |= registers;
        self.busy[point as usize] |= registers;
        self.add_to_levels(point as usize, point as usize + 1, registers);
    }

    fn add_to_levels(&mut self, mut from: usize, mut to: usize, registers: u32) {
        for masks in &mut self.levels {
            from /= CHUNK;
            to = to.div_ceil(CHUNK);
            match &mut masks[from..to] {
                [only] => *only |= registers,
                all => all.iter_mut().for_each(|mask| *mask |= registers),
            }
        }
    }

    pub fn at(&self, point: Point) -> u32 {
        self.busy[point as usize]
    }

    /// The registers that are taken somewhere in `from..to`.
    #[inline]
    pub fn over(&self, from: Point, to: Point) -> u32 {
        let mut range = from as usize..to as usize;
        if range.len() <= SHORT {
            let masks = self.busy[range.start..][..SHORT].iter().zip(first_points(range.len()));
            return masks.fold(0, |all, (mask, counts)| all | mask & counts);
        }
        let mut masks = &self.busy;
        let mut ragged_ends = 0;
        // Each level answers for the ends that fill no chunk, and leaves the whole chunks to the level above.
        for above in &self.levels {
            if range.len() <= CHUNK {
                break;
            }
            let whole = range.start.div_ceil(CHUNK)..range.end / CHUNK;
            ragged_ends |=
                union(&masks[range.start..whole.start * CHUNK]) | union(&masks[whole.end * CHUNK..range.end]);
            range = whole;
            masks = above;
        }
        ragged_ends | masks.get(range).map_or(0, union)
    }

    /// The registers that instructions take for themselves in a segment.
    pub fn reserved_over(&self, segment: Segment) -> u32 {
        union(&self.reserved[segment.from as usize..segment.to as usize])
    }

    pub fn take(&mut self, segment: Segment, reg: u8, interval: u32) {
        let from = segment.from as usize;
        let to = segment.to as usize;
        // A value may stay in a register that an instruction reserves in order to read that very value.
        debug_assert!((from..to).all(|at| !has(self.busy[at] & !self.reserved[at], reg)), "the register is taken");
        let owners = &mut self.owners[usize::from(reg)];
        if owners.len() < self.busy.len() {
            // Zeros take no memory where the register is never used.
            *owners = vec![0; self.busy.len().next_power_of_two()];
        }
        if to - from <= SHORT {
            let points = self.busy[from..][..SHORT].iter_mut().zip(&mut owners[from..][..SHORT]);
            for ((mask, owner), counts) in points.zip(first_points(to - from)) {
                *mask |= 1 << reg & counts;
                *owner = interval & counts | *owner & !counts;
            }
        } else {
            self.busy[from..to].iter_mut().for_each(|mask| *mask |= 1 << reg);
            owners[from..to].fill(interval);
        }
        self.add_to_levels(from, to, 1 << reg);
    }

    pub fn release(&mut self, segment: Segment, reg: u8) {
        let mut changed = segment.from as usize..segment.to as usize;
        for (busy, reserved) in self.busy[changed.clone()].iter_mut().zip(&self.reserved[changed.clone()]) {
            *busy = *busy & !(1 << reg) | reserved;
        }
        // Other points of a chunk may still hold the register, so its mask is made afresh.
        let mut below = &self.busy;
        for masks in &mut self.levels {
            changed = changed.start / CHUNK..changed.end.div_ceil(CHUNK);
            changed.clone().for_each(|chunk| masks[chunk] = union(&below[chunk * CHUNK..][..CHUNK]));
            below = masks;
        }
    }

    /// The intervals that hold a register in a segment in which no instruction does, each once for each stretch.
    pub fn owners(&self, segment: Segment, reg: u8) -> impl Iterator<Item = u32> {
        let mut previous = NONE;
        let held = (segment.from as usize..segment.to as usize).filter(move |&point| has(self.busy[point], reg));
        held.map(move |point| self.owners[usize::from(reg)][point])
            .filter(move |&owner| std::mem::replace(&mut previous, owner) != owner)
    }
}
