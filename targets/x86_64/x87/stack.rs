//! The x87's stack within one block, and the instructions that take it from one state to the next.

use super::super::abi::{X87, X87_RESULTS};
use super::super::table::row;
use super::{Order, is_flat};
use crate::ir::Value;
use crate::machine::{Arg, Body, Inst, Reg, RegSet, row as shared};
use crate::{Error, Result};

/// Stands in the order for the value that an instruction is working on, until that becomes its result.
const WORKING: Reg = Reg::NONE;

/// The forms that follow a row of arithmetic in `x87.tbl`. After each comes its twin with the operands exchanged.
const INTO_TOP: u16 = 1;
const INTO_OTHER: u16 = 3;
const INTO_OTHER_AND_POP: u16 = 5;
/// Those that follow a comparison.
const AND_STAY: u16 = 1;
const AND_POP: u16 = 2;

pub(super) struct Stack {
    pub order: Order,
    pub code: Vec<Inst>,
    /// What new instructions are made for.
    source: Value,
    /// The registers whose present values are read after the current instruction.
    needed: RegSet,
}

impl Stack {
    pub fn new(order: Order, source: Value) -> Stack {
        Stack { order, code: Vec::new(), source, needed: RegSet(0) }
    }

    fn depth(&self, reg: Reg) -> Result<usize> {
        let found = self.order.iter().rev().position(|&held| held == reg);
        found.ok_or_else(|| Error::internal("a value is not on the x87's stack where it is read"))
    }

    fn at_depth(&mut self, depth: usize) -> &mut Reg {
        let index = self.order.len() - 1 - depth;
        &mut self.order[index]
    }

    fn emit(&mut self, row: u16, depth: usize) {
        self.code.push(Inst::with(row, &[Arg::Number(depth as i64)], self.source));
    }

    fn exchange(&mut self, depth: usize) {
        if depth > 0 {
            self.emit(row::EXCHANGE_X87, depth);
            let top = self.order.len() - 1;
            self.order.swap(top, top - depth);
        }
    }

    /// Puts on top what an instruction may use up: the value itself if it is not needed again, and else a copy.
    fn take(&mut self, reg: Reg) -> Result<()> {
        let depth = self.depth(reg)?;
        if self.needed.contains(reg) {
            self.emit(row::PUSH_X87, depth);
            self.order.push(WORKING);
        } else {
            self.exchange(depth);
            *self.at_depth(0) = WORKING;
        }
        Ok(())
    }

    /// A pop stores the top in any place, so one is enough for each dead value.
    pub fn pop_dead(&mut self, live: RegSet) {
        while let Some(index) = self.order.iter().rposition(|&reg| reg != WORKING && !live.contains(reg)) {
            self.emit(row::POP_X87, self.order.len() - 1 - index);
            self.order.swap_remove(index);
        }
    }

    /// Leaves just these registers on the stack. To move a value between two slots, the allocator may borrow a register
    /// that holds nothing, and saves it all the same. So one can be live that nothing has written, and it becomes zero.
    pub fn settle(&mut self, live: RegSet) {
        self.pop_dead(live);
        for reg in live.within(X87).without(self.order.iter().copied().collect()).iter() {
            self.code.push(Inst::with(row::ZERO_X87, &[Arg::Reg(reg)], self.source));
            self.order.push(reg);
        }
    }

    pub fn holds_just(&self, regs: &[Reg]) -> bool {
        regs.len() == self.order.len() && regs.iter().all(|reg| self.order.contains(reg))
    }

    /// Brings the same values into another order. An exchange puts the top in its place, or else opens the next cycle.
    pub fn arrange(&mut self, wanted: &[Reg]) -> Result<()> {
        if !self.holds_just(wanted) {
            return Err(Error::internal("two paths leave different values on the x87's stack"));
        }
        while let Some(misplaced) = (0..wanted.len()).find(|&index| self.order[index] != wanted[index]) {
            let top = wanted.len() - 1;
            let home = wanted[..top].iter().position(|&reg| reg == self.order[top]);
            self.exchange(top - home.unwrap_or(misplaced));
        }
        Ok(())
    }

    /// Appends what an instruction on flat registers becomes. `live` is what is live after it.
    pub fn run(&mut self, body: &Body, inst: &Inst, live: RegSet) -> Result<()> {
        self.source = inst.source;
        if let Some(extra) = body.extras.get(inst.extra as usize)
            && (inst.row == row::RET || body.row(inst).clobbers.meets(X87))
        {
            let is_operand = |&reg: &Reg| extra.operands.iter().any(|operand| operand.reg == reg);
            let results: Order = X87_RESULTS.into_iter().rev().filter(is_operand).collect();
            self.arrange(if inst.row == row::RET { &results } else { &[] })?;
            self.order = results;
            self.code.push(*inst);
            return Ok(());
        }
        if !inst.regs.into_iter().any(is_flat) {
            self.code.push(*inst);
            return Ok(());
        }
        let result = body.row(inst).result().map(|at| inst.regs[at]);
        if body.is_pure(inst) && result.is_some_and(|result| !live.contains(result)) {
            return Ok(());
        }
        self.needed = live.without(result.into_iter().collect());
        let [first, second, third, ..] = inst.regs;
        match inst.row {
            shared::COPY | row::KEEP_X87 if !self.needed.contains(second) => {
                let depth = self.depth(second)?;
                *self.at_depth(depth) = WORKING;
            }
            shared::COPY | row::KEEP_X87 => self.take(second)?,
            shared::SPILL => self.on_top(Inst { row: row::STORE_X87, ..*inst }, Some(second), false)?,
            shared::RELOAD => self.on_top(Inst { row: row::LOAD_X87, ..*inst }, None, true)?,
            row::FADD_X87 | row::FSUB_X87 | row::FMUL_X87 | row::FDIV_X87 => self.compute(inst.row, second, third)?,
            row::UCOMI_X87 | row::COMI_X87 => self.compare(inst.row, first, second)?,
            row::SELECT_X87
                if self.needed.contains(second) || self.depth(third)? == 0 && !self.needed.contains(third) =>
            {
                self.select(third, second, body.codes[usize::from(inst.code)].opposite)?;
            }
            row::SELECT_X87 => self.select(second, third, inst.code)?,
            _ => {
                let input = body.row(inst).inputs().map(|(at, _)| inst.regs[at]).find(|&reg| is_flat(reg));
                self.on_top(*inst, input, result.is_some())?;
            }
        }
        if let Some(result) = result {
            // An operand that is still there may have the result's name.
            self.pop_dead(self.needed);
            let depth = self.depth(WORKING)?;
            *self.at_depth(depth) = result;
        }
        Ok(())
    }

    /// An instruction that pops its input, if it has one, and pushes its result.
    fn on_top(&mut self, inst: Inst, input: Option<Reg>, has_result: bool) -> Result<()> {
        if let Some(input) = input {
            self.take(input)?;
            self.order.pop();
        }
        self.code.push(inst);
        self.order.extend(has_result.then_some(WORKING));
        Ok(())
    }

    /// One operand must be on top, and the result takes the place of either.
    fn compute(&mut self, row: u16, a: Reg, b: Reg) -> Result<()> {
        let [a_dies, b_dies] = [a, b].map(|operand| !self.needed.contains(operand));
        let top = *self.at_depth(0);
        if a == b {
            self.take(a)?;
            self.emit(row + INTO_TOP, 0);
        } else if (top == a && b_dies) || (top == b && a_dies) {
            self.compute_into_other(row, if top == a { b } else { a }, top == a)?;
        } else if a_dies && b_dies {
            self.exchange(self.depth(a)?);
            self.compute_into_other(row, b, true)?;
        } else {
            self.take(if b_dies { b } else { a })?;
            self.emit(row + INTO_TOP + u16::from(b_dies), self.depth(if b_dies { a } else { b })?);
        }
        Ok(())
    }

    fn compute_into_other(&mut self, row: u16, other: Reg, is_second: bool) -> Result<()> {
        let depth = self.depth(other)?;
        let top = *self.at_depth(0);
        *self.at_depth(depth) = WORKING;
        if self.needed.contains(top) {
            self.emit(row + INTO_OTHER + u16::from(is_second), depth);
        } else {
            self.emit(row + INTO_OTHER_AND_POP + u16::from(is_second), depth);
            self.order.pop();
        }
        Ok(())
    }

    fn compare(&mut self, row: u16, a: Reg, b: Reg) -> Result<()> {
        self.exchange(self.depth(a)?);
        if self.needed.contains(a) {
            self.emit(row + AND_STAY, self.depth(b)?);
        } else {
            self.emit(row + AND_POP, self.depth(b)?);
            self.order.pop();
        }
        Ok(())
    }

    fn select(&mut self, otherwise: Reg, then: Reg, code: u8) -> Result<()> {
        self.take(otherwise)?;
        if then != otherwise {
            let operands = [Arg::Number(self.depth(then)? as i64), Arg::Code(code)];
            self.code.push(Inst::with(row::MOVE_IF_X87, &operands, self.source));
        }
        Ok(())
    }
}
