//! Gives one instruction its registers. All the moves for that come before it, one after the other.

use super::super::operands::{Field, Reserved};
use super::{Kind, Life, Location, NONE, Use, Walk};
use crate::machine::{Body, Reach, Reg, RegSet};
use crate::{Error, Result};

/// A value that is read again within so many instructions is loaded, even if it could be read from its slot.
const NEAR: u32 = 16;

/// The registers that an instruction's operands can no longer have.
#[derive(Clone, Copy)]
struct Taken {
    at: u32,
    reserved: Reserved,
    /// Those that inputs have been given, and those of them that results must spare, with the results' own.
    read: RegSet,
    kept: RegSet,
    /// Those that the row cannot name.
    barred: RegSet,
}

fn too_many() -> Error {
    Error::unsupported("an instruction or inline assembly needs more registers than there are")
}

impl Walk {
    #[inline]
    pub(super) fn step(&mut self, body: &mut Body, at: u32) -> Result<()> {
        let reserved = self.reserved.pop_if(|&mut (next, _)| next == at).map(|(_, reserved)| reserved);
        let reach = body.reach;
        match (reserved, reach) {
            // Most instructions take any registers, and get a copy of the code that knows it.
            (None, None) => self.serve(body, at, None, RegSet(0)),
            _ => self.serve_constrained(body, at, reserved, reach),
        }
    }

    #[inline(never)]
    fn serve_constrained(
        &mut self,
        body: &mut Body,
        at: u32,
        reserved: Option<Reserved>,
        reach: Option<Reach>,
    ) -> Result<()> {
        let barred = RegSet(reach.map_or(0, |reach| !reach(body.insts[at as usize].row).0));
        self.serve(body, at, reserved, barred)
    }

    #[inline(always)]
    fn serve(&mut self, body: &mut Body, at: u32, reserved: Option<Reserved>, barred: RegSet) -> Result<()> {
        let mut taken = Taken { at, reserved: reserved.unwrap_or_default(), read: RegSet(0), kept: RegSet(0), barred };
        while let Some(input) = self.reads.pop_if(|input| input.at == at && input.kind != Kind::Argument) {
            let reg = self.read(&input, &mut taken)?;
            *input.field.of(&mut body.insts[at as usize], &mut body.extras) = reg;
            self.pass(&input);
        }
        if reserved.is_some() {
            self.rescue(&taken);
            self.calls.pop_if(|&mut (call, _)| call == at);
        }
        let mut unread = RegSet(0);
        while let Some(result) = self.writes.pop_if(|result| result.at == at) {
            let inst = &mut body.insts[at as usize];
            let reg = match result.kind {
                Kind::WriteFixed => Reg::physical(self.life(result.value).class, result.partner as u8),
                _ if result.tied_to != Field::NONE => *result.tied_to.of(inst, &mut body.extras),
                _ => self.find_for_result(&result, &taken)?,
            };
            *result.field.of(inst, &mut body.extras) = reg;
            taken.kept.insert(reg);
            self.define_in(reg, result.value);
            self.life(result.value).next_use = result.next_use;
            // A register that is not ours may be overwritten at any time, so the value goes on in its slot.
            if result.next_use == NONE || !body.usable.contains(reg) {
                unread.insert(reg);
            }
        }
        unread.iter().for_each(|reg| self.release(reg));
        Ok(())
    }

    pub(super) fn define_in(&mut self, reg: Reg, value: u32) {
        self.occupy(reg, value);
        self.written.insert(reg);
        let life = self.life(value);
        life.first_reg = reg;
        // The first argument to get a register proposes it for its parameter, and so for the other arguments.
        let Life { hint, start, .. } = *life;
        if hint.is_virtual() {
            let param = &mut self.lives[hint.index()];
            if param.start > start && !param.first_reg.is_some() {
                param.first_reg = reg;
            }
        }
    }

    /// Moves on to a value's next use, and frees its register after the last.
    pub(super) fn pass(&mut self, input: &Use) {
        let life = self.life(input.value);
        life.next_use = input.next_use.min(life.end);
        let reg = life.reg;
        if self.is_last(input) && reg.is_some() && input.kind != Kind::Argument {
            self.release(reg);
        }
    }

    fn is_last(&self, input: &Use) -> bool {
        input.next_use == NONE && self.lives[input.value as usize].end == input.at
    }

    fn hint(&self, value: u32) -> Reg {
        let hint = self.lives[value as usize].hint;
        if hint.is_virtual() { self.lives[hint.index()].first_reg } else { hint }
    }

    fn usable_for(&self, value: u32) -> RegSet {
        self.usable[self.lives[value as usize].class as usize]
    }

    fn copy(&mut self, at: u32, value: u32, from: Location, to: Reg) {
        if from != Location::Reg(to) {
            let transfer = self.transfer(value, from, Location::Reg(to));
            self.moves.push((at, transfer));
            self.written.insert(to);
        }
    }

    /// The register in which the instruction finds an input, or `Reg::NONE` for its slot.
    #[inline(always)]
    fn read(&mut self, input: &Use, taken: &mut Taken) -> Result<Reg> {
        let is_kept = matches!(input.kind, Kind::ReadLate | Kind::ReadTied);
        let mut forbidden = taken.barred.with(taken.reserved.reading);
        if is_kept {
            forbidden = forbidden.with(taken.reserved.writing);
        }
        let own = self.lives[input.value as usize].reg;
        let suits = own.is_some() && !forbidden.contains(own);
        let reg = match input.kind {
            Kind::ReadFixed => self.read_fixed(input, *taken),
            Kind::ReadTied if suits && self.is_last(input) && !taken.read.contains(own) => own,
            Kind::ReadTied => {
                let from = self.location(input.value);
                let allowed = self.usable_for(input.value).without(forbidden.with(taken.read));
                let reg = self.take(input.partner, allowed, self.hint(input.partner)).ok_or_else(too_many)?;
                self.copy(input.at, input.value, from, reg);
                reg
            }
            _ if suits => own,
            Kind::ReadAnywhere if !own.is_some() && input.next_use.saturating_sub(input.at) > NEAR => {
                self.life(input.value).loads += 1;
                self.folded.push((input.at, input.value));
                return Ok(Reg::NONE);
            }
            _ => self.bring_in(input, forbidden.with(taken.read))?,
        };
        taken.read.insert(reg);
        if is_kept {
            taken.kept.insert(reg);
        }
        Ok(reg)
    }

    /// Loads a value, or moves it out of a register in which the instruction cannot read it.
    fn bring_in(&mut self, input: &Use, forbidden: RegSet) -> Result<Reg> {
        let value = input.value;
        let from = self.location(value);
        if let Location::Reg(own) = from {
            self.release(own);
        }
        let reg = self.take(value, self.usable_for(value).without(forbidden), Reg::NONE).ok_or_else(too_many)?;
        self.copy(input.at, value, from, reg);
        self.occupy(reg, value);
        Ok(reg)
    }

    fn read_fixed(&mut self, input: &Use, taken: Taken) -> Reg {
        let reg = Reg::physical(self.life(input.value).class, input.partner as u8);
        if self.occupied.contains(reg) && self.holder(reg) != input.value {
            let other = self.holder(reg);
            let mut forbidden = taken.reserved.reading.with(taken.read);
            if self.life(other).end > taken.at {
                forbidden = forbidden.with(taken.reserved.writing);
            }
            self.move_away(reg, forbidden, taken.at);
        }
        self.copy(input.at, input.value, self.location(input.value), reg);
        reg
    }

    /// Takes the values that live on out of the registers that the instruction overwrites.
    fn rescue(&mut self, taken: &Taken) {
        let forbidden = taken.reserved.reading.with(taken.reserved.writing).with(taken.read);
        for reg in self.occupied.within(taken.reserved.writing).iter() {
            self.move_away(reg, forbidden, taken.at);
        }
    }

    /// Empties a register. Its value gets another if one is free.
    fn move_away(&mut self, reg: Reg, forbidden: RegSet, at: u32) {
        let value = self.holder(reg);
        let free = self.usable_for(value).without(forbidden.with(self.occupied));
        self.release(reg);
        if let Some(to) = self.choose(value, free, Reg::NONE) {
            self.copy(at, value, Location::Reg(reg), to);
            self.occupy(to, value);
        }
    }

    #[inline(always)]
    fn find_for_result(&mut self, result: &Use, taken: &Taken) -> Result<Reg> {
        let mut forbidden = taken.barred.with(taken.reserved.writing).with(taken.kept);
        if result.kind == Kind::WriteEarly {
            forbidden = forbidden.with(taken.reserved.reading).with(taken.read);
        }
        let allowed = self.usable_for(result.value).without(forbidden);
        self.take(result.value, allowed, self.hint(result.value)).ok_or_else(too_many)
    }
}
