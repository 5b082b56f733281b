//! Follows what each register holds, and removes the instructions that would change nothing.

use super::super::data::Places;
use super::super::insn::*;
use super::super::program::*;
use super::liveness::Liveness;

/// Sweeps of the analysis, after which a function is left as it is. Each level of loop nesting may need one.
const MOST_SWEEPS: usize = 12;

/// The helpers whose result is a pointer that stays one where it is found to be null: local storage, this CPU's
/// variable, the current task and a task's registers.
const NEVER_NULL: [i64; 4] = [81, 154, 158, 175];

/// How a register gets a constant, where the way makes no difference to the size at once.
#[derive(Clone, Copy)]
pub(super) enum Constants<'a> {
    /// A small number that another register holds is made again.
    Made,
    /// It is copied, and the copy may then be coalesced.
    Copied,
    /// As `Made`, and an address is reached from one that the register holds. That hides it from later passes.
    Stepped(&'a Places),
}

#[derive(Clone, Copy, PartialEq, Default)]
struct Fact {
    constant: Option<Constant>,
    /// How many of the top bits are zero.
    zeros: u8,
    /// A register that has held the same value for longer.
    original: Option<u8>,
    /// A spill slot that holds the same value.
    spill: Option<u32>,
    /// Whether a helper gave it. If that is a pointer, the verifier knows whether it can be null.
    is_from_helper: bool,
}

#[derive(Clone, Copy, PartialEq, Default)]
struct State([Fact; FP as usize + 1]);

impl std::ops::Index<u8> for State {
    type Output = Fact;

    fn index(&self, register: u8) -> &Fact {
        &self.0[usize::from(register)]
    }
}

impl Fact {
    fn of(constant: Constant) -> Fact {
        let zeros = if let Constant::Number(number) = constant { number.leading_zeros() as u8 } else { 0 };
        Fact { constant: Some(constant), zeros, ..Fact::default() }
    }

    fn number(self) -> Option<i64> {
        if let Some(Constant::Number(number)) = self.constant { Some(number) } else { None }
    }
}

impl State {
    fn meet(&mut self, other: &State) {
        for (fact, other) in self.0.iter_mut().zip(&other.0) {
            *fact = Fact {
                constant: fact.constant.filter(|_| fact.constant == other.constant),
                zeros: fact.zeros.min(other.zeros),
                original: fact.original.filter(|_| fact.original == other.original),
                spill: fact.spill.filter(|_| fact.spill == other.spill),
                is_from_helper: fact.is_from_helper && other.is_from_helper,
            };
        }
    }

    fn root(&self, register: u8) -> u8 {
        self[register].original.unwrap_or(register)
    }

    /// A register that already holds what the line would put in its `dst`; that one itself if possible.
    fn holder(&self, line: &Line) -> Option<u8> {
        let registers = || std::iter::once(line.insn.dst).chain(0..FP);
        match (line.constant(), line.link) {
            (Some(constant), _) => registers().find(|&register| self[register].constant == Some(constant)),
            (_, Link::Spill(slot)) if line.insn.class() == LDX => {
                registers().find(|&register| self[register].spill == Some(slot))
            }
            _ if line.is_copy() || self.only_copies(line) => {
                let (dst, src) = (line.insn.dst, if line.insn.has_source() { line.insn.src } else { line.insn.dst });
                let is_same = self.root(dst) == self.root(src)
                    || self[dst].constant.is_some_and(|_| self[dst].constant == self[src].constant);
                Some(if is_same { dst } else { src })
            }
            _ => None,
        }
    }

    /// Whether the line clears only bits that are clear.
    fn only_copies(&self, line: &Line) -> bool {
        let insn = line.insn;
        match (insn.code & !ALU64, insn.class()) {
            _ if line.link != Link::None => false,
            (code, ALU32) if code == MOV | X && insn.offset == 0 => self[insn.src].zeros >= 32,
            (code, ALU32 | ALU64) if code == MOV | X && insn.offset >= 8 => {
                i16::from(self[insn.src].zeros) > 64 - insn.offset
            }
            (AND, ALU32 | ALU64) => {
                let ones =
                    if insn.class() == ALU32 { (insn.imm as u32).trailing_ones() } else { insn.imm.trailing_ones() };
                u32::from(self[insn.dst].zeros) + ones >= 64
            }
            _ => false,
        }
    }

    /// Whether the lines start with two shifts that extend a value which is already extended.
    fn needs_no_extension(&self, lines: &[Line]) -> bool {
        let [Line { insn: left, link: Link::None, .. }, Line { insn: right, link: Link::None, .. }, ..] = *lines else {
            return false;
        };
        let spare = i64::from(self[left.dst].zeros) - if left.code == ALU32 | LSH { 32 } else { 0 };
        let undoes = |operation: u8| right == Insn { code: left.class() | operation, ..left };
        [ALU32 | LSH, ALU64 | LSH].contains(&left.code)
            && (undoes(RSH) && spare >= left.imm || undoes(ARSH) && spare > left.imm)
    }

    /// How many top bits of the result are zero.
    fn zeros(&self, line: &Line) -> u8 {
        let insn = line.insn;
        let floor = match insn.class() {
            LDX if insn.mode() == MEM => return 64 - insn.bits() as u8,
            ALU32 | ALU64 if insn.operation() == END => return 64 - insn.imm as u8,
            ALU32 => 32,
            ALU64 => 0,
            _ => return 0,
        };
        let number = if floor == 32 { insn.imm & 0xffff_ffff } else { insn.imm };
        let second = if insn.has_source() { self[insn.src].zeros } else { number.leading_zeros() as u8 };
        let (first, second) = (self[insn.dst].zeros.max(floor), second.max(floor));
        floor.max(match insn.operation() {
            _ if line.link != Link::None || insn.offset != 0 => 0,
            MOV => second,
            AND => first.max(second),
            OR | XOR => first.min(second),
            ADD => first.min(second).saturating_sub(1),
            RSH if !insn.has_source() => (first + insn.imm as u8).min(64),
            LSH if !insn.has_source() => first.saturating_sub(insn.imm as u8),
            _ => 0,
        })
    }

    fn run(&mut self, line: &Line) {
        let dst = line.insn.dst;
        if let Link::Spill(slot) = line.link
            && line.insn.class() == STX
        {
            self.0.iter_mut().for_each(|fact| fact.spill = fact.spill.filter(|&known| known != slot));
            self.0[usize::from(line.insn.src)].spill = Some(slot);
        }
        let writes = line.writes();
        let holder = self.holder(line);
        if writes == 0 || holder == Some(dst) {
            return;
        }
        let result = match (holder, line.constant(), line.link) {
            (Some(holder), ..) => Fact { original: Some(self.root(holder)), ..self[holder] },
            // What a loader puts in one slot is an offset, a size, a count or a truth value.
            (_, Some(patched @ Constant::Patched(_)), _) if line.slots() == 1 => {
                Fact { zeros: 32, ..Fact::of(patched) }
            }
            (_, Some(constant), _) => Fact::of(constant),
            (.., Link::Spill(slot)) => Fact { spill: Some(slot), ..Fact::default() },
            _ => Fact { zeros: self.zeros(line), ..Fact::default() },
        };
        for (register, fact) in (0..).zip(&mut self.0) {
            if writes & only(register) != 0 {
                *fact = Fact::default();
            } else if fact.original.is_some_and(|original| writes & only(original) != 0) {
                fact.original = None;
            }
        }
        self.0[0].is_from_helper |=
            line.insn.code == CALL && line.link == Link::None && !NEVER_NULL.contains(&line.insn.imm);
        if matches!(line.roles()[0], Role::Written | Role::Updated) {
            self.0[usize::from(dst)] = Fact { original: result.original.filter(|&original| original != dst), ..result };
        }
    }

    /// The state along one of a block's edges. To the verifier, not every pointer that equals a number is that number.
    fn along(mut self, last: &Line, edge: usize) -> State {
        let Insn { code, dst, imm, .. } = last.insn;
        let is_equal = [JEQ, JNE].get(edge) == Some(&(code & !(JMP | JMP32)));
        let is_whole = match last.insn.class() {
            JMP32 => self[dst].zeros >= 32,
            _ => imm >= 0 && (self[dst].zeros >= 32 || self[dst].is_from_helper),
        };
        if last.is_branch() && is_equal && is_whole {
            let fact = &mut self.0[usize::from(dst)];
            *fact =
                Fact { original: fact.original, spill: fact.spill, ..Fact::of(Constant::Number(imm & 0xffff_ffff)) };
        }
        self
    }

    /// The edge that a block's last line takes, if its operands are known.
    fn decides(&self, last: &Line) -> Option<usize> {
        let insn = Some(last.insn).filter(|_| last.is_branch())?;
        let (a, b) = (self[insn.dst].number()?, if insn.has_source() { self[insn.src].number()? } else { insn.imm });
        // Sign-extending both keeps their unsigned order too.
        let [a, b] = [a, b].map(|number| if insn.class() == JMP32 { i64::from(number as i32) } else { number });
        let (signed, unsigned) = (a.cmp(&b), (a as u64).cmp(&(b as u64)));
        let holds = match insn.operation() {
            JEQ => a == b,
            JNE => a != b,
            JSET => a & b != 0,
            JGT => unsigned.is_gt(),
            JGE => unsigned.is_ge(),
            JLT => unsigned.is_lt(),
            JLE => unsigned.is_le(),
            JSGT => signed.is_gt(),
            JSGE => signed.is_ge(),
            JSLT => signed.is_lt(),
            _ => signed.is_le(),
        };
        Some(usize::from(!holds))
    }
}

/// The state on entry to each block.
fn analyze(program: &Program) -> Option<Vec<Option<State>>> {
    let mut entries = vec![None; program.blocks.len()];
    let mut is_stale = vec![true; entries.len()];
    entries[0] = Some(State::default());
    for _ in 0..MOST_SWEEPS {
        for (index, block) in program.blocks.iter().enumerate() {
            let Some(mut state) = entries[index].filter(|_| std::mem::take(&mut is_stale[index])) else { continue };
            block.lines.iter().for_each(|line| state.run(line));
            for (edge, &to) in block.targets.iter().enumerate() {
                let mut state = state.along(block.last(), edge);
                if let Some(known) = &entries[to] {
                    state.meet(known);
                    // A count that falls a bit at a time would take a sweep for each.
                    for (fact, known) in state.0.iter_mut().zip(&known.0).filter(|_| to <= index) {
                        fact.zeros = if fact.zeros < known.zeros { fact.zeros & 32 } else { fact.zeros };
                    }
                }
                is_stale[to] |= entries[to].replace(state) != Some(state);
            }
        }
        if !is_stale.contains(&true) {
            return Some(entries);
        }
    }
    None
}

pub(super) fn apply(program: &mut Program, constants: Constants) {
    let liveness = Liveness::new(program);
    let Some(entries) = analyze(program) else { return };
    for (index, entry) in entries.into_iter().enumerate() {
        let mut state = entry.unwrap_or_default();
        let lines = &mut program.blocks[index].lines;
        let mut is_second_half = false;
        for at in 0..lines.len() {
            // The analysis saw the lines as they were, and later blocks rely on what it found.
            let original = lines[at];
            let is_first_half = state.needs_no_extension(&lines[at..]);
            if std::mem::replace(&mut is_second_half, is_first_half) || is_first_half {
                lines[at].delete();
            } else {
                improve(&mut lines[at], &state, liveness[(index, at + 1)], constants);
            }
            state.run(&original);
        }
        let block = &program.blocks[index];
        if let Some(edge) = state.decides(block.last()) {
            let to = block.targets[edge];
            program.blocks[index].end_with_goto(to);
        }
        for edge in 0..program.blocks[index].targets.len() {
            let block = &program.blocks[index];
            let next = &program.blocks[block.targets[edge]];
            if let ([last], true) = (&next.lines[..], block.last().link == Link::None && block.targets[edge] > index)
                && let Some(onward) = state.along(block.last(), edge).decides(last)
            {
                program.blocks[index].targets[edge] = next.targets[onward];
            }
        }
    }
}

/// From one address to another in the frame, or in the same section.
fn distance(places: &Places, from: Constant, to: Constant) -> Option<i32> {
    let place = |constant| match constant {
        Constant::Frame(offset) => Some((None, offset)),
        Constant::Symbol(symbol, offset) => places.of(symbol).map(|(section, at)| (Some(section), at + offset)),
        _ => None,
    };
    let (from, to) = (place(from)?, place(to)?);
    (to.1 - from.1).try_into().ok().filter(|_| from.0 == to.0)
}

fn improve(line: &mut Line, state: &State, live_after: Registers, constants: Constants) {
    let (Insn { dst, src, .. }, is_made) = (line.insn, !matches!(constants, Constants::Copied));
    match state.holder(line) {
        Some(holder) if holder == dst => return line.delete(),
        Some(holder) => match state[holder].number().filter(|&number| is_made && i32::try_from(number).is_ok()) {
            Some(_) if line.constant().is_some() => {}
            Some(number) => *line = Line::new(Insn::new(ALU64 | MOV, dst, 0, 0, number), line.origin),
            None if is_made && line.constant().is_some() && line.slots() == 1 => {}
            None => *line = Line::copy(dst, holder, line.origin),
        },
        None => {}
    }
    if let (Link::Spill(slot), STX) = (line.link, line.insn.class())
        && state[src].spill == Some(slot)
    {
        return line.delete();
    }
    if let (Constants::Stepped(places), Some(held), Some(wanted)) = (constants, state[dst].constant, line.constant())
        && let Some(step) = distance(places, held, wanted)
    {
        *line = Line::new(Insn::new(ALU64 | ADD, dst, 0, 0, step.into()), line.origin);
    }
    if line.is_branch() {
        // Unlike `&`, this has an opposite.
        if line.insn.operation() == JSET && !line.insn.has_source() && line.insn.imm == 1 && state[dst].zeros >= 63 {
            line.insn = Insn::new(JMP | JNE, dst, 0, 0, 0);
        }
        // The verifier learns a bound for the register that is tested, so test one that will be used.
        let is_live = |register: &u8| live_after & only(*register) != 0;
        return line.rename(Role::Read, |register| {
            let root = state.root(register);
            let mut equals = std::iter::once(root).chain((0..FP).filter(|&other| state.root(other) == root));
            equals.find(is_live).unwrap_or(root)
        });
    }
    line.rename(Role::Read, |register| state.root(register));
    if line.addend() == Some(0) {
        return line.delete();
    }
    let base = if line.insn.class() == LDX { &mut line.insn.src } else { &mut line.insn.dst };
    if let (Some(Constant::Frame(start)), LDX | ST | STX, Link::None) =
        (state[*base].constant, line.insn.code & 7, line.link)
        && line.insn.code & 0xe0 != ATOMIC
        && let Ok(offset) = i16::try_from(start + i64::from(line.insn.offset))
    {
        (*base, line.insn.offset) = (FP, offset);
    }
}
