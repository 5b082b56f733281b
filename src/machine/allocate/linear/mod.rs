//! Register allocation in one walk, for code that is to be ready soon.
//!
//! A walk backwards lists the operands, and finds for each value the last position at which it may be live (`lives`).
//! The walk forwards then keeps track of what each register holds. An instruction's inputs are brought into registers
//! and its results take free ones (`step`). With none free, the value whose next use is furthest away loses its own.
//!
//! Losing a register costs nothing at that point. In SSA form a value never changes, so one store after its definition
//! serves every later load, and that store is added at the end if there has been a load (`finish`).
//!
//! A block starts with the values that all the blocks before it have left in registers. Its edges, those that close a
//! loop too, get the moves that bring their registers into that order (`edges`).
//!
//! A *position* is an instruction's index in `Body::insts`.

mod edges;
mod finish;
mod lives;
mod step;

use std::ops::Range;

use super::check::Provenance;
use super::operands::{Field, Reserved};
use super::parallel::{Location, Transfer};
use super::{Kind, NONE};
use crate::Result;
use crate::ir::Arena;
use crate::machine::{Body, Class, Inst, Label, Reg, RegSet, Registers};

/// What is known of a virtual register.
#[derive(Clone, Copy)]
struct Life {
    /// Its definition, or the start of the block whose parameter it is, and the last position at which it may be live.
    start: u32,
    end: u32,
    /// The next position that reads it, as far as the walk has come; `NONE` if none does.
    next_use: u32,
    /// The register that would save a move: a physical one, or that of a parameter.
    hint: Reg,
    /// The register that it is defined in, and the one that holds it now.
    first_reg: Reg,
    reg: Reg,
    /// How often it is read from its slot, and where that is.
    loads: u32,
    offset: u32,
    block: Label,
    is_param: bool,
    class: Class,
    bytes: u8,
}

/// An operand, as the walk forwards needs it.
#[derive(Clone, Copy)]
struct Use {
    at: u32,
    value: u32,
    /// The next position that reads the value. It is `at` itself if another operand does.
    next_use: u32,
    /// For `ReadTied` the result, and for `ReadFixed` and `WriteFixed` the register's number.
    partner: u32,
    field: Field,
    /// For a tied result, its input.
    tied_to: Field,
    kind: Kind,
}

#[derive(Clone)]
struct Block {
    /// The last position of the loop that it starts, if an edge leads back to it.
    loop_end: Option<u32>,
    /// The last of the blocks before it that lead to it. Those that jump to one block form a list.
    entered_from: Option<Label>,
    earlier_jump: Option<Label>,
    /// What the registers hold at its start, if it starts a loop, and at its end, as ranges of `Walk::held`.
    entry: Range<u32>,
    exit: Range<u32>,
    /// Where the places of its arguments start in `Walk::arguments`.
    arguments: u32,
}

#[derive(Default)]
pub(super) struct Walk {
    lives: Vec<Life>,
    blocks: Arena<Label, Block>,
    /// These four are stacks, with the earliest position on top.
    reads: Vec<Use>,
    writes: Vec<Use>,
    reserved: Vec<(u32, Reserved)>,
    /// With the registers that each destroys.
    calls: Vec<(u32, RegSet)>,
    /// The loops that the walk backwards has passed, less those inside others, as first and last positions.
    loops: Vec<(u32, u32)>,

    /// For each class, the registers that may be handed out.
    usable: [RegSet; Class::ALL.len()],
    /// The size of the largest value.
    widest: u8,
    saved: RegSet,
    written: RegSet,
    occupied: RegSet,
    /// The value in each register. It means something only where that is occupied.
    holders: Vec<u32>,
    /// The block at whose end they are so.
    resident: Option<Label>,
    held: Vec<(Reg, u32)>,
    arguments: Vec<Location>,
    /// For each value, how many of the blocks before the current one leave it in a register.
    votes: Vec<u32>,

    /// The moves, each with the position that follows it. A slot is named by its value's index.
    moves: Vec<(u32, Transfer)>,
    parallel: Vec<Transfer>,
    /// The instructions that read a value from its slot.
    folded: Vec<(u32, u32)>,
}

/// A value's register, or else its slot.
fn location(reg: Reg, value: u32) -> Location {
    if reg.is_some() { Location::Reg(reg) } else { Location::Stack(value) }
}

impl Walk {
    pub fn run(
        &mut self,
        body: &mut Body,
        registers: &Registers,
        insts: &mut Vec<Inst>,
        provenance: Option<&mut Vec<Provenance>>,
    ) -> Result<()> {
        self.usable = Class::ALL.map(|class| RegSet::numbered(class, registers.usable.numbers(class)));
        self.saved = registers.saved;
        self.written = RegSet(0);
        self.occupied = RegSet(0);
        self.resident = None;
        self.holders.resize(Reg::FLAGS.0 as usize + 1, NONE);
        self.held.clear();
        self.arguments.clear();
        self.moves.clear();
        self.folded.clear();
        self.find_lives(body)?;
        for label in body.blocks.keys() {
            if self.pass_through(body, label) {
                continue;
            }
            self.enter(body, label);
            let block = &body.blocks[label];
            for at in block.start..block.end - u32::from(body.jumps_to(label).is_some()) {
                self.step(body, at)?;
            }
            self.leave(body, label);
        }
        self.finish(body, insts, provenance);
        Ok(())
    }

    fn life(&mut self, value: u32) -> &mut Life {
        &mut self.lives[value as usize]
    }

    fn holder(&self, reg: Reg) -> u32 {
        self.holders[reg.0 as usize]
    }

    fn occupy(&mut self, reg: Reg, value: u32) {
        debug_assert!(!self.occupied.contains(reg) && !self.life(value).reg.is_some());
        self.occupied.insert(reg);
        self.holders[reg.0 as usize] = value;
        self.life(value).reg = reg;
    }

    fn release(&mut self, reg: Reg) {
        debug_assert!(self.occupied.contains(reg));
        self.occupied.remove(reg);
        self.life(self.holder(reg)).reg = Reg::NONE;
    }

    fn location(&self, value: u32) -> Location {
        location(self.lives[value as usize].reg, value)
    }

    /// Those of some registers that keep a value across the next call, if it lives that long.
    fn lasting(&self, value: u32, regs: RegSet) -> Option<RegSet> {
        let &(at, clobbers) = self.calls.last()?;
        (at < self.lives[value as usize].end).then(|| regs.without(clobbers))
    }

    /// The best of some free registers for a value.
    fn choose(&self, value: u32, free: RegSet, hint: Reg) -> Option<Reg> {
        let prefer = |among: RegSet, better: RegSet| if among.meets(better) { among.within(better) } else { among };
        let paid_for = free.without(self.saved.without(self.written));
        let among = prefer(prefer(free, self.lasting(value, free).unwrap_or(free)), paid_for);
        if among.contains(hint) {
            return Some(hint);
        }
        // The registers that survive calls are kept for the values that cross one.
        prefer(among, among.without(self.saved)).iter().next()
    }

    /// Frees one of the allowed registers for a value.
    #[inline]
    fn take(&mut self, value: u32, allowed: RegSet, hint: Reg) -> Option<Reg> {
        self.choose(value, allowed.without(self.occupied), hint).or_else(|| self.evict(allowed))
    }

    fn evict(&mut self, occupied: RegSet) -> Option<Reg> {
        let reg = occupied.iter().max_by_key(|&reg| self.lives[self.holder(reg) as usize].next_use)?;
        self.release(reg);
        Some(reg)
    }

    /// A move of a value, which is read from its slot if it comes from there.
    fn transfer(&mut self, value: u32, from: Location, to: Location) -> Transfer {
        let life = self.life(value);
        life.loads += u32::from(from == Location::Stack(value));
        Transfer { from, to, class: life.class, bytes: [life.bytes; 2] }
    }
}
