//! Which registers hold a value that is still needed, at each point of a program, and the renaming that this allows.

use std::cell::Cell;
use std::rc::Rc;

use super::super::program::*;

/// Points that searches may visit, for each line of the program.
const STEPS_PER_LINE: usize = 64;
const LEAST_STEPS: usize = 1 << 14;

/// A block, and the number of its lines that have run.
pub(super) type Point = (usize, usize);

pub(super) struct Liveness {
    pub predecessors: Predecessors,
    /// Where each block's points start in `live` and `visits`.
    starts: Vec<usize>,
    live: Vec<Registers>,
    /// The number of the latest search that was at each point.
    visits: Vec<u32>,
    search: u32,
    steps: usize,
    is_cut_short: Rc<Cell<bool>>,
}

/// The points at which a register holds one value, or several that reach a common use.
pub(super) struct Web {
    register: u8,
    points: Vec<Point>,
    /// The registers that could hold it instead.
    pub free: Registers,
}

impl std::ops::Index<Point> for Liveness {
    type Output = Registers;

    fn index(&self, (block, at): Point) -> &Registers {
        &self.live[self.starts[block] + at]
    }
}

impl std::ops::IndexMut<Point> for Liveness {
    fn index_mut(&mut self, (block, at): Point) -> &mut Registers {
        &mut self.live[self.starts[block] + at]
    }
}

impl Liveness {
    /// Also deletes the lines that compute nothing needed.
    pub fn new(program: &mut Program) -> Liveness {
        let mut points = 0;
        let ends = program.blocks.iter().map(|block| block.lines.len() + 1);
        let starts = ends.map(|count| (points, points += count).0).collect();
        let (live, visits, steps) = (vec![0; points], vec![0; points], LEAST_STEPS + STEPS_PER_LINE * points);
        let mut liveness = Liveness {
            predecessors: program.predecessors(),
            starts,
            live,
            visits,
            search: 0,
            steps,
            is_cut_short: program.is_cut_short.clone(),
        };
        let mut work: Vec<usize> = (0..program.blocks.len()).collect();
        let mut is_queued = vec![true; work.len()];
        while let Some(index) = work.pop() {
            is_queued[index] = false;
            let (block, before) = (&program.blocks[index], liveness[(index, 0)]);
            let mut live = block.targets.iter().fold(0, |live, &to| live | liveness[(to, 0)]);
            liveness[(index, block.lines.len())] = live;
            for (at, line) in block.lines.iter().enumerate().rev() {
                if !is_dead(line, live) {
                    live = live & !line.writes() | line.reads();
                }
                liveness[(index, at)] = live;
            }
            if live != before {
                work.extend(
                    liveness.predecessors[index].iter().filter(|&&from| !std::mem::replace(&mut is_queued[from], true)),
                );
            }
        }
        for (index, block) in program.blocks.iter_mut().enumerate() {
            for (at, line) in block.lines.iter_mut().enumerate() {
                if is_dead(line, liveness[(index, at + 1)]) {
                    line.delete();
                }
            }
        }
        liveness
    }

    /// Visits points from `first` on, each once; `step` lists a point's neighbours or calls the search off.
    pub fn flood(
        &mut self,
        first: impl IntoIterator<Item = Point>,
        mut step: impl FnMut(&Liveness, Point, &mut Vec<Point>) -> Option<()>,
    ) -> Option<Vec<Point>> {
        self.search += 1;
        let (mut work, mut points): (Vec<Point>, _) = (first.into_iter().collect(), Vec::new());
        while let Some(point) = work.pop() {
            if self.steps == 0 {
                self.is_cut_short.set(true);
                return None;
            }
            self.steps -= 1;
            if std::mem::replace(&mut self.visits[self.starts[point.0] + point.1], self.search) != self.search {
                step(self, point, &mut work)?;
                points.push(point);
            }
        }
        Some(points)
    }

    /// Whether the latest flood came to a point.
    pub fn was_visited(&self, (block, at): Point) -> bool {
        self.visits[self.starts[block] + at] == self.search
    }

    /// Adds the points just before this one.
    pub fn push_earlier(&self, program: &Program, (block, at): Point, work: &mut Vec<Point>) {
        match at {
            0 => work.extend(self.predecessors[block].iter().map(|&from| (from, program.blocks[from].lines.len()))),
            _ => work.push((block, at - 1)),
        }
    }

    /// The web of a register at a point where it is live, if calls and assembly let a `wanted` register take its place.
    pub fn web(&mut self, program: &Program, register: u8, point: Point, wanted: Registers) -> Option<Web> {
        let (bit, mut possible, mut busy) = (only(register), wanted & ALLOCATABLE & !only(register), 0);
        let points = self.flood([point], |liveness, (block, at), work| {
            let lines = &program.blocks[block].lines;
            let (before, after) = (at.checked_sub(1).map(|at| &lines[at]), lines.get(at));
            busy |= liveness.busy(program, (block, at));
            let fixed = before.map_or(0, |line| line.fixed_writes) | after.map_or(0, |line| line.fixed_reads);
            possible &= !fixed;
            if possible == 0 || fixed & bit != 0 || (block, at) == (0, 0) || liveness[(block, at)] == Registers::MAX {
                return None;
            }
            let passes = |line: &Line| line.writes() & !line.updates() & bit == 0;
            if before.is_none_or(passes) {
                liveness.push_earlier(program, (block, at), work);
            }
            match after {
                Some(line) if passes(line) && (liveness[(block, at + 1)] | line.updates()) & bit != 0 => {
                    work.push((block, at + 1))
                }
                Some(_) => {}
                None => work.extend(
                    program.blocks[block].targets.iter().map(|&to| (to, 0)).filter(|&to| liveness[to] & bit != 0),
                ),
            }
            Some(())
        })?;
        Some(Web { register, points, free: possible & !busy })
    }

    /// The registers that are live at a point, or were just written.
    fn busy(&self, program: &Program, (block, at): Point) -> Registers {
        self[(block, at)] | at.checked_sub(1).map_or(0, |before| program.blocks[block].lines[before].writes())
    }

    /// Moves the web of a register at a point to another register, if need be by moving what is there to free ones.
    pub fn claim(&mut self, program: &mut Program, register: u8, point: Point, to: u8, may_evict: bool) -> bool {
        let Some(web) = self.web(program, register, point, only(to)).filter(|web| web.free != 0 || may_evict) else {
            return false;
        };
        for &point in &web.points {
            if self.busy(program, point) & only(to) != 0 {
                let Some(rival) = self.web(program, to, point, ALLOCATABLE).filter(|rival| rival.free != 0) else {
                    return false;
                };
                self.rename(program, &rival);
            }
        }
        self.rename(program, &Web { free: only(to), ..web });
        true
    }

    /// Moves a web to the first of its free registers.
    pub fn rename(&mut self, program: &mut Program, web: &Web) {
        let to = first_of(web.free);
        let change = |register| if register == web.register { to } else { register };
        for &(block, at) in &web.points {
            self[(block, at)] = self[(block, at)] & !only(web.register) | only(to);
            let lines = &mut program.blocks[block].lines;
            if let Some(line) = lines.get_mut(at) {
                line.rename(Role::Read, change);
                line.rename(Role::Updated, change);
            }
            if let Some(before) = at.checked_sub(1) {
                lines[before].rename(Role::Written, change);
            }
        }
    }
}

/// The register to take from a set: not one that the kernel's JIT must save, and not the one for results.
pub(super) fn first_of(registers: Registers) -> u8 {
    [5, 4, 3, 2, 1, 0, 6, 7, 8].into_iter().find(|&register| registers & only(register) != 0).unwrap_or(9)
}

fn is_dead(line: &Line, live_after: Registers) -> bool {
    line.is_pure() && only(line.insn.dst) & live_after == 0
}
