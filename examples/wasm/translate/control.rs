//! Structured control flow. What a branch carries on the stack becomes the parameters of its block.

use std::collections::BTreeMap;

use chainsel::builder::Destination;
use chainsel::ir::{Block, Value};
use wasmparser::{BlockType, BrTable, FuncType, Operator, ValType};

use super::{Translator, ir_type};
use crate::Result;
use crate::layout::Trap;

/// A `block`, `loop` or `if` that is open, or the function itself.
pub struct Frame {
    /// Where a branch to it goes: a loop's head, or what follows the others.
    label: Block,
    params: Vec<Value>,
    is_loop: bool,
    is_reached: bool,
    /// The height of the stack below its own values.
    height: usize,
    /// For an `if` whose `else` is still to come, that block and the values that it starts with.
    otherwise: Option<(Block, Vec<Value>)>,
}

impl Translator<'_> {
    pub fn control(&mut self, operator: &Operator) -> Result<bool> {
        match *operator {
            Operator::Nop => {}
            Operator::Unreachable => {
                self.b.trap_with(Trap::Unreachable as u8);
                self.dead = Some(0);
            }
            Operator::Block { blockty } => {
                let ty = self.block_type(blockty);
                let frame = self.frame(ty.results(), ty.params().len());
                self.frames.push(frame);
            }
            Operator::Loop { blockty } => {
                let ty = self.block_type(blockty);
                let frame = Frame { is_loop: true, ..self.frame(ty.params(), ty.params().len()) };
                let args = self.pop_many(ty.params().len());
                self.b.jump(Destination::new(frame.label, &args));
                self.b.switch_to(frame.label);
                self.stack.extend(&frame.params);
                self.frames.push(frame);
            }
            Operator::If { blockty } => {
                let condition = self.pop_condition();
                let ty = self.block_type(blockty);
                let then = self.b.block();
                let otherwise = self.b.block();
                let mut frame = self.frame(ty.results(), ty.params().len());
                frame.otherwise = Some((otherwise, self.stack[frame.height..].to_vec()));
                self.frames.push(frame);
                self.b.branch(condition, then, otherwise);
                self.b.switch_to(then);
            }
            Operator::Else => self.start_else(),
            Operator::End => self.end(),
            Operator::Br { relative_depth } => self.leave(relative_depth),
            Operator::Return => self.leave(self.frames.len() as u32 - 1),
            Operator::BrIf { relative_depth } => {
                let condition = self.pop_condition();
                let taken = self.destination(relative_depth);
                let onward = self.b.block();
                self.b.branch(condition, taken, onward);
                self.b.switch_to(onward);
            }
            Operator::BrTable { ref targets } => self.branch_by_table(targets)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Passes over an instruction that cannot be reached, up to the `else` or `end` of the block that it is in.
    pub fn skip(&mut self, operator: &Operator, depth: u32) {
        match operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => self.dead = Some(depth + 1),
            Operator::Else if depth == 0 => self.start_else(),
            Operator::End if depth == 0 => self.end(),
            Operator::End => self.dead = Some(depth - 1),
            _ => {}
        }
    }

    pub fn open_function(&mut self, ty: &FuncType) {
        let frame = self.frame(ty.results(), 0);
        self.frames.push(frame);
    }

    fn block_type(&self, ty: BlockType) -> FuncType {
        match ty {
            BlockType::Empty => FuncType::new([], []),
            BlockType::Type(result) => FuncType::new([], [result]),
            BlockType::FuncType(index) => self.shared.module.types[index as usize].clone(),
        }
    }

    /// A frame to which a branch carries these types, and that takes so many values from the stack.
    fn frame(&mut self, carried: &[ValType], taken: usize) -> Frame {
        let label = self.b.block();
        let params = carried.iter().map(|&ty| self.b.block_param(label, ir_type(ty))).collect();
        Frame { label, params, is_loop: false, is_reached: false, height: self.stack.len() - taken, otherwise: None }
    }

    fn destination(&mut self, depth: u32) -> Destination {
        let index = self.frames.len() - 1 - depth as usize;
        let frame = &mut self.frames[index];
        frame.is_reached = true;
        Destination::new(frame.label, &self.stack[self.stack.len() - frame.params.len()..])
    }

    fn leave(&mut self, depth: u32) {
        let destination = self.destination(depth);
        self.b.jump(destination);
        self.dead = Some(0);
    }

    fn start_else(&mut self) {
        if self.dead.is_none() {
            self.leave(0);
        }
        let frame = self.frames.last_mut().expect("the function is valid");
        let (block, values) = frame.otherwise.take().expect("the function is valid");
        self.stack.truncate(frame.height);
        self.stack.extend(values);
        self.b.switch_to(block);
        self.dead = None;
    }

    fn end(&mut self) {
        // A missing `else` is an empty one.
        if self.frames.last().is_some_and(|frame| frame.otherwise.is_some()) {
            self.start_else();
        }
        // Unless some branch leads to the end, the code after it just goes on from the code before it.
        let joins = self.frames.last().is_some_and(|frame| frame.is_reached && !frame.is_loop);
        if joins && self.dead.is_none() {
            self.leave(0);
        }
        let frame = self.frames.pop().expect("the function is valid");
        if joins {
            self.stack.truncate(frame.height);
            self.stack.extend(frame.params);
            self.b.switch_to(frame.label);
            self.dead = None;
        }
    }

    /// Each label gets one block that passes it the values, however many entries name it.
    fn branch_by_table(&mut self, table: &BrTable) -> Result<()> {
        let index = self.pop();
        let mut blocks = BTreeMap::new();
        let mut block_for = |depth| *blocks.entry(depth).or_insert_with(|| self.b.block());
        let default = block_for(table.default());
        let mut cases = Vec::new();
        for (case, depth) in (0..).zip(table.targets()) {
            cases.push((case, block_for(depth?)));
        }
        self.b.switch(index, &cases, default);
        for (depth, block) in blocks {
            self.b.switch_to(block);
            self.leave(depth);
        }
        Ok(())
    }
}
