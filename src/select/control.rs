//! The parts of calls and jump tables that are alike on the targets that have them.

use super::Selector;
use crate::Result;
use crate::ir::{CasesId, Value};
use crate::machine::{Address, Anchor, Arg, Extra, Reg};

impl Selector<'_, '_> {
    /// Says that the current call writes its needed results to their `registers`. An `invoke` also writes the two in which
    /// its landing pad finds the exception.
    pub fn take_results(&mut self, extra: &mut Extra, registers: &[Reg], exception: [Reg; 2]) {
        let is_invoke = self.function[self.current].op.is_terminator();
        for (number, result) in self.results() {
            match exception.iter().position(|&register| is_invoke && register == registers[number]) {
                Some(shared) => self.define(result, self.exception[shared]),
                None => extra.write(self.own_reg(result), registers[number]),
            }
        }
        if is_invoke {
            self.exception.into_iter().zip(exception).for_each(|(reg, register)| extra.write(reg, register));
        }
    }

    /// Says that `reg` is the result of the current intrinsic. False if one is needed, and there is none.
    pub fn give_result(&mut self, reg: Reg) -> bool {
        let results = self.results();
        if reg.is_some() {
            results.iter().for_each(|&(_, value)| self.define(value, reg));
        }
        reg.is_some() || results.is_empty()
    }

    /// Emits the row that makes the table's address, and the one that takes that, the index and the table's number.
    pub fn jump_by_table(&mut self, cases: CasesId, index: Value, address_row: u16, jump_row: u16) -> Result<Reg> {
        let index = self.reg(index)?;
        let number = self.body.jump_tables.len();
        self.body.jump_tables.push(self.function.cases[cases].iter().map(|case| case.edge).collect());
        let table = self.invariant_address(address_row, Address::at(Anchor::JumpTable(number as u32), 0));
        Ok(self.emit(jump_row, &[Arg::Reg(table), Arg::Reg(index), Arg::Number(number as i64)]))
    }
}
