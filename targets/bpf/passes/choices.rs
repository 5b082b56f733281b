//! Splits an access to one of several fields of a parameter into an access for each.
//!
//! An optimizer turns `c ? context->a : context->b` into one load from a chosen address. The kernel refuses that, since
//! it needs the field's offset in the instruction. So the number of the field is passed along beside the address, and
//! a branch on it stands where the access stood. If nothing lies between the choice and the access, that branch is
//! later threaded away.

use super::addresses::Sum;
use crate::ir::{Arena, Block, Cfg, Cursor, Edge, Function, Op, Type, Value};
use crate::prepare::{remove_dead_code, split_block};

/// How many values are looked at for one access, which also bounds the recursion.
const MOST_STEPS: usize = 48;

/// The number for an address that is no field of a parameter.
const OTHER: u64 = 0;

struct Chooser<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    /// The block of each parameter.
    homes: &'a Arena<Value, Block>,
    /// The fields that were found. Their numbers count from 1.
    fields: Vec<Sum>,
    has_other: bool,
    steps: usize,
}

/// What is added to a value, or what the value is added to.
#[derive(Clone, Copy)]
enum Role {
    Pointer(Sum),
    Offset(Sum),
}

/// The number of the field that an address chooses.
enum Number {
    Known(u64),
    /// One for each edge to this block.
    Chosen(Block, Vec<Number>),
}

pub(super) fn split_accesses(function: &mut Function) {
    if function.blocks.items[1..].iter().all(|block| block.params.is_empty()) {
        return;
    }
    let cfg = Cfg::new(function);
    let homes = function.homes();
    let mut splits = Vec::new();
    for &block in &cfg.order {
        for at in 0..function.blocks[block].insts.len() {
            let access = function.blocks[block].insts[at];
            if !matches!(function[access].op, Op::Load(_) | Op::Store(_)) {
                continue;
            }
            let sum = Sum::of(function, function[access].args[0]);
            let mut chooser =
                Chooser { function, cfg: &cfg, homes: &homes, fields: Vec::new(), has_other: false, steps: MOST_STEPS };
            if let Some(number @ Number::Chosen(..)) = chooser.of_pointer(sum)
                && chooser.fields.iter().any(|field| field.offset != 0 || field.patch.is_some())
            {
                splits.push((block, at, chooser.pass(number), chooser.fields, chooser.has_other));
            }
        }
    }
    let changed = !splits.is_empty();
    // From the last, so that the earlier ones keep their places.
    for (block, at, number, fields, has_other) in splits.into_iter().rev() {
        branch(function, block, at, number, &fields, has_other);
    }
    if changed {
        remove_dead_code(function);
    }
}

impl Chooser<'_> {
    fn of_pointer(&mut self, sum: Sum) -> Option<Number> {
        let inst = &self.function[sum.base];
        let is_argument = |value: Value| self.function.blocks[Function::ENTRY].params.contains(&value);
        if is_argument(sum.base) {
            return Some(self.field(sum));
        }
        match inst.op {
            Op::Param => self.of_choice(sum.base, Role::Pointer(sum)),
            Op::PtrAdd if self.function[inst.args[1]].op == Op::Param && !is_argument(inst.args[1]) => {
                let inner = Sum::of(self.function, inst.args[0]);
                let index = inst.args[1];
                match inner.plus(sum).filter(|_| is_argument(inner.base)) {
                    Some(sum) => self.of_choice(index, Role::Offset(sum)),
                    None => Some(self.other()),
                }
            }
            _ => Some(self.other()),
        }
    }

    fn of_choice(&mut self, param: Value, role: Role) -> Option<Number> {
        let block = self.homes[param];
        let position = self.function.blocks[block].params.iter().position(|&other| other == param)?;
        let numbers = self.cfg.incoming(block).iter().map(|&(from, edge)| {
            // What goes round a loop is no field.
            if self.cfg.rank(from) >= self.cfg.rank(block) {
                return None;
            }
            self.steps = self.steps.checked_sub(1)?;
            let arg = self.function.blocks[from].edges[edge as usize].args[position];
            match (role, self.function[arg].op) {
                (Role::Pointer(sum), _) => self.of_pointer(Sum::of(self.function, arg).plus(sum)?),
                (Role::Offset(sum), Op::Const(bits)) => {
                    Some(self.field(sum.plus(Sum { patch: None, offset: bits as i64, ..sum })?))
                }
                (Role::Offset(sum), Op::Patched(patch)) => {
                    Some(self.field(sum.plus(Sum { patch: Some(patch), offset: 0, ..sum })?))
                }
                (Role::Offset(_), Op::Param) if self.homes[arg] != Function::ENTRY => self.of_choice(arg, role),
                _ => None,
            }
        });
        Some(Number::Chosen(block, numbers.collect::<Option<_>>()?))
    }

    fn field(&mut self, sum: Sum) -> Number {
        let index = self.fields.iter().position(|&field| field == sum).unwrap_or(self.fields.len());
        self.fields.extend((index == self.fields.len()).then_some(sum));
        Number::Known(index as u64 + 1)
    }

    fn other(&mut self) -> Number {
        self.has_other = true;
        Number::Known(OTHER)
    }

    /// Makes the number a value.
    fn pass(&mut self, number: Number) -> Value {
        match number {
            Number::Known(number) => self.function.constant(Type::I64, number),
            Number::Chosen(block, numbers) => {
                let args: Vec<Value> = numbers.into_iter().map(|number| self.pass(number)).collect();
                for (&(from, edge), arg) in self.cfg.incoming(block).iter().zip(args) {
                    self.function.blocks[from].edges[edge as usize].args.push(arg);
                }
                self.function.add_param(block, Type::I64)
            }
        }
    }
}

/// Replaces an access with a chain of tests, and a copy of it for each field.
fn branch(function: &mut Function, mut block: Block, at: usize, number: Value, fields: &[Sum], has_other: bool) {
    let join = split_block(function, block, at + 1);
    let access = function.blocks[block].insts.remove(at);
    let original = function[access].clone();
    let is_load = matches!(original.op, Op::Load(_));
    let mut cases = (1..).zip(fields.iter().map(Some)).chain(has_other.then_some((OTHER, None))).peekable();
    while let Some((case, field)) = cases.next() {
        let mut side = block;
        if cases.peek().is_some() {
            side = function.add_block();
            let next = function.add_block();
            let mut cursor = Cursor::new(function, block, original.origin);
            let case = cursor.constant(Type::I64, case);
            let is_this = cursor.compare(Op::Eq, number, case);
            cursor.branch(is_this, Edge::new(side, &[]), Edge::new(next, &[]));
            block = next;
        }
        let mut cursor = Cursor::new(function, side, original.origin);
        let mut copy = original.clone();
        if let Some(field) = field {
            copy.args[0] = cursor.offset(field.base, field.offset);
            if let Some(patch) = field.patch {
                let offset = cursor.op(Op::Patched(patch), Type::I64, &[]);
                copy.args[0] = cursor.binary(Op::PtrAdd, copy.args[0], offset);
            }
        }
        let copy = cursor.function.insts.push(copy);
        cursor.keep(copy);
        cursor.jump(join, &[copy][..usize::from(is_load)]);
    }
    if is_load {
        function[access].op = Op::Param;
        function[access].args = Default::default();
        function.blocks[join].params.push(access);
    }
}
