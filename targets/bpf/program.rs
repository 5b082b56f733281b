//! A function after register allocation, as blocks of BPF instructions whose jumps are not yet placed.

use std::cell::Cell;
use std::rc::Rc;

use smallvec::SmallVec;

use super::assembler::Piece;
use super::insn::*;
use super::usage::Usage;
use crate::ir::{Origin, SymbolId};

/// A set of registers, a bit for each.
pub(super) type Registers = u16;

pub(super) const ALLOCATABLE: Registers = (1 << FP) - 1;
/// `r0` to `r5`.
pub(super) const LOST_IN_CALLS: Registers = 0b11_1111;

pub(super) const fn only(register: u8) -> Registers {
    1 << register
}

/// What an instruction stands for besides its fields.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub(super) enum Link {
    #[default]
    None,
    /// A call of the symbol, or a wide load of its address plus `imm`.
    Symbol(SymbolId),
    /// The loader rewrites the instruction, as the placeholder says.
    Patch(SymbolId),
    /// `dst = r10 + imm`, which takes two instructions.
    Frame,
    /// An access to the spill slot of this number, which has no offset yet.
    Spill(u32),
    /// This piece of the program's inline assembly.
    Assembly(u32),
    /// No instruction, until the block is compacted.
    Deleted,
}

/// What an instruction does with the register in one of its fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Unused,
    Read,
    Written,
    Updated,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    pub insn: Insn,
    pub link: Link,
    /// The registers that it reads and writes without naming them in a field.
    pub fixed_reads: Registers,
    pub fixed_writes: Registers,
    /// Whether it is a load that may change places with other loads.
    pub is_plain_load: bool,
    pub usage: Usage,
    pub origin: Origin,
}

/// A value that is the same wherever it is computed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(super) enum Constant {
    Number(i64),
    Frame(i64),
    Symbol(SymbolId, i64),
    Patched(SymbolId),
}

impl Line {
    pub fn new(insn: Insn, origin: Origin) -> Line {
        Line {
            insn,
            link: Link::None,
            fixed_reads: 0,
            fixed_writes: 0,
            is_plain_load: false,
            usage: Usage::default(),
            origin,
        }
    }

    pub fn copy(dst: u8, src: u8, origin: Origin) -> Line {
        Line::new(Insn::new(ALU64 | MOV | X, dst, src, 0, 0), origin)
    }

    pub fn goto(origin: Origin) -> Line {
        Line::new(Insn::new(GOTO, 0, 0, 0, 0), origin)
    }

    pub fn delete(&mut self) {
        *self = Line { link: Link::Deleted, ..Line::new(Insn::default(), self.origin) };
    }

    /// All that decides what the line does, and what the kernel makes of it.
    pub fn key(&self) -> (Insn, Link, Registers, Usage) {
        match self.constant() {
            Some(Constant::Number(number)) => (Insn::new(WIDE, self.insn.dst, 0, 0, number), Link::None, 0, self.usage),
            _ => (self.insn, self.link, self.fixed_reads, self.usage),
        }
    }

    /// Of `dst` and of `src`.
    pub fn roles(&self) -> [Role; 2] {
        use Role::*;
        let insn = self.insn;
        let source = if insn.has_source() { Read } else { Unused };
        match insn.class() {
            LD if insn.code == WIDE => [Written, Unused],
            LD => [Unused, Unused],
            LDX => [Written, Read],
            ST => [Read, Unused],
            STX => match if insn.mode() == ATOMIC { insn.imm } else { 0 } {
                LOAD_ACQUIRE => [Written, Read],
                operation if operation & FETCH != 0 && operation != CMPXCHG => [Read, Updated],
                _ => [Read, Read],
            },
            ALU32 | ALU64 => match insn.operation() {
                MOV => [Written, source],
                END => [Updated, Unused],
                _ => [Updated, source],
            },
            _ => match insn.code {
                GOTO | CALL | EXIT => [Unused, Unused],
                CALLX => [Read, Unused],
                _ => [Read, source],
            },
        }
    }

    fn named(&self, wanted: Role) -> Registers {
        let [dst, src] = self.roles().map(|role| Registers::from(role == wanted || role == Role::Updated));
        dst << self.insn.dst | src << self.insn.src
    }

    pub fn reads(&self) -> Registers {
        self.named(Role::Read) | self.fixed_reads
    }

    pub fn writes(&self) -> Registers {
        self.named(Role::Written) | self.fixed_writes
    }

    pub fn updates(&self) -> Registers {
        self.named(Role::Updated)
    }

    /// Changes the register in each field that has this role.
    pub fn rename(&mut self, role: Role, mut change: impl FnMut(u8) -> u8) {
        for (known, field) in self.roles().into_iter().zip([&mut self.insn.dst, &mut self.insn.src]) {
            if known == role {
                *field = change(*field);
            }
        }
    }

    /// Whether it only computes `dst`, and may run where it did not.
    pub fn is_pure(&self) -> bool {
        match self.insn.class() {
            ALU32 | ALU64 => true,
            LDX => matches!(self.link, Link::Spill(_)),
            _ => self.insn.code == WIDE,
        }
    }

    /// Whether it copies all of `src` to `dst`.
    pub fn is_copy(&self) -> bool {
        self.insn.code == ALU64 | MOV | X && self.insn.offset == 0 && self.link == Link::None && self.insn.src != FP
    }

    /// Whether it is `dst op= src`, and could be `src op= dst`.
    pub fn commutes(&self) -> bool {
        matches!(self.insn.class(), ALU32 | ALU64)
            && matches!(self.insn.operation(), ADD | MUL | AND | OR | XOR)
            && self.insn.has_source()
    }

    /// The number that it adds to all of `dst`.
    pub fn addend(&self) -> Option<i64> {
        (self.insn.code == ALU64 | ADD && self.link == Link::None).then_some(self.insn.imm)
    }

    pub fn is_branch(&self) -> bool {
        matches!(self.insn.class(), JMP | JMP32) && !matches!(self.insn.code, GOTO | CALL | CALLX | EXIT)
    }

    /// The constant that it puts in `dst`.
    pub fn constant(&self) -> Option<Constant> {
        let Insn { code, imm, .. } = self.insn;
        match self.link {
            Link::None if code == WIDE || code == ALU64 | MOV => Some(Constant::Number(imm)),
            Link::None if code == ALU32 | MOV => Some(Constant::Number(imm & 0xffff_ffff)),
            Link::Symbol(symbol) if code == WIDE => Some(Constant::Symbol(symbol, imm)),
            Link::Patch(placeholder) if code == WIDE || code == ALU64 | MOV => Some(Constant::Patched(placeholder)),
            Link::Frame => Some(Constant::Frame(imm)),
            _ => None,
        }
    }

    /// Of anything but inline assembly.
    pub fn slots(&self) -> usize {
        match self.link {
            Link::Deleted => 0,
            Link::Frame => 2,
            _ => self.insn.slots(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    /// The last is a `goto`, a conditional jump, an `exit` or inline assembly.
    pub lines: Vec<Line>,
    /// For a conditional jump, where it goes if it is taken and if not. For assembly, the next block and then its labels.
    pub targets: SmallVec<[usize; 2]>,
}

impl Block {
    pub fn last(&self) -> &Line {
        &self.lines[self.lines.len() - 1]
    }

    /// All but the last line.
    pub fn body(&self) -> &[Line] {
        &self.lines[..self.lines.len() - 1]
    }

    /// Where the block's `goto` leads.
    pub fn goes_to(&self) -> Option<usize> {
        (self.last().insn.code == GOTO).then(|| self.targets[0])
    }

    pub fn end_with_goto(&mut self, to: usize) {
        let last = self.lines.len() - 1;
        self.lines[last] = Line::goto(self.lines[last].origin);
        self.targets = SmallVec::from_slice(&[to]);
    }
}

#[derive(Default)]
pub(super) struct Program {
    /// The first is the entry, and nothing jumps to it.
    pub blocks: Vec<Block>,
    pub assembly: Vec<Piece>,
    /// Whether a pass over this program, or over a trial copy of it, has run out of steps.
    pub is_cut_short: Rc<Cell<bool>>,
}

pub(super) type Predecessors = Vec<SmallVec<[usize; 2]>>;

impl Program {
    /// With one entry for each edge.
    pub fn predecessors(&self) -> Predecessors {
        let mut predecessors = vec![SmallVec::new(); self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            block.targets.iter().for_each(|&to| predecessors[to].push(index));
        }
        predecessors
    }

    /// Drops deleted lines and unreachable blocks, and puts the rest in reverse post-order, disturbing it little.
    pub fn compact(&mut self) {
        const UNSEEN: usize = usize::MAX;
        let mut renamed = vec![UNSEEN; self.blocks.len()];
        let (mut order, mut path) = (Vec::with_capacity(self.blocks.len()), vec![(0, false)]);
        while let Some((block, is_done)) = path.pop() {
            if is_done {
                order.push(block);
            } else if std::mem::replace(&mut renamed[block], 0) == UNSEEN {
                path.push((block, true));
                let first = path.len();
                path.extend(self.blocks[block].targets.iter().map(|&to| (to, false)));
                path[first..].sort_unstable();
            }
        }
        order.reverse();
        order.iter().enumerate().for_each(|(position, &block)| renamed[block] = position);
        self.blocks = order.into_iter().map(|block| std::mem::take(&mut self.blocks[block])).collect();
        for block in &mut self.blocks {
            block.lines.retain(|line| line.link != Link::Deleted);
            block.targets.iter_mut().for_each(|to| *to = renamed[*to]);
        }
    }

    pub fn lines_mut(&mut self) -> impl Iterator<Item = &mut Line> {
        self.blocks.iter_mut().flat_map(|block| &mut block.lines)
    }
}
