//! Widens a narrow induction variable that the loop extends to 64 bits, if it cannot wrap.
//!
//! That saves the extension, and makes the addresses that are computed from the variable affine.

use super::Change;
use super::expand::{Expander, redefine_param};
use crate::Context;
use crate::analysis::{Forest, Loop, NoWrap, Variable};
use crate::ir::{Block, Function, Op, Promises, Type, Value};

/// The most operations between a variable and an extension.
const MAX_DEPTH: u32 = 4;
/// The most variables of one loop that are widened.
const MAX_WIDENED: usize = 4;

/// A narrow variable, with what is known of it as a signed number and as an unsigned one.
#[derive(Clone, Copy)]
struct Narrow {
    variable: Variable,
    signed: NoWrap,
    unsigned: NoWrap,
}

struct Widening<'a> {
    lp: Loop<'a>,
    narrow: Narrow,
    current: Value,
    next: Value,
}

pub(crate) fn widen_variables(function: &mut Function, forest: &Forest, cx: &mut Context) -> Change {
    let mut changed = false;
    for lp in forest.loops() {
        let is_narrow = |variable: &Variable| function[variable.current].ty.bits() < 64;
        let variables: Vec<Variable> = lp.variables(function).filter(is_narrow).take(MAX_WIDENED).collect();
        for variable in variables {
            if widen(function, lp, variable) {
                cx.count("widen-variable");
                changed = true;
            }
        }
    }
    Change::Values.only_if(changed)
}

/// Whether an instruction is an extension to 64 bits, and one that can be read as a signed one.
fn extension(function: &Function, value: Value) -> Option<bool> {
    let inst = &function[value];
    match inst.op {
        Op::SExt | Op::ZExt if inst.ty == Type::I64 => {
            Some(inst.op == Op::SExt || inst.promises.contains(Promises::NON_NEGATIVE))
        }
        _ => None,
    }
}

fn extension_op(signed: bool) -> Op {
    if signed { Op::SExt } else { Op::ZExt }
}

fn no_wrap_promise(signed: bool) -> Promises {
    if signed { Promises::NO_SIGNED_WRAP } else { Promises::NO_UNSIGNED_WRAP }
}

impl Narrow {
    fn no_wrap(self, signed: bool) -> NoWrap {
        if signed { self.signed } else { self.unsigned }
    }

    /// Whether the extension of a value can be computed from that of the variable.
    fn reaches(self, function: &Function, lp: Loop, value: Value, signed: bool, depth: u32) -> bool {
        if value == self.variable.current {
            return self.no_wrap(signed) >= NoWrap::Current;
        }
        if value == self.variable.next {
            return self.no_wrap(signed) == NoWrap::Always;
        }
        let inst = &function[value];
        if depth == 0 || !inst.promises.contains(no_wrap_promise(signed)) {
            return false;
        }
        let varies = |index: usize| {
            self.reaches(function, lp, inst.args[index], signed, depth - 1)
                && lp.is_invariant(function, inst.args[1 - index])
        };
        match inst.op {
            Op::Add | Op::Sub | Op::Mul => varies(0) || varies(1),
            Op::Shl => function.as_const(inst.args[1]).is_some_and(|count| count < inst.ty.bits().into()) && varies(0),
            _ => false,
        }
    }

    /// The reading in which an extension can be replaced.
    fn replaces(self, function: &Function, lp: Loop, value: Value) -> Option<bool> {
        let can_be_signed = extension(function, value)?;
        let reaches = |signed| self.reaches(function, lp, function[value].args[0], signed, MAX_DEPTH);
        if can_be_signed && reaches(true) {
            Some(true)
        } else {
            (function[value].op == Op::ZExt && reaches(false)).then_some(false)
        }
    }
}

fn widen(function: &mut Function, lp: Loop, variable: Variable) -> bool {
    // What the variable's wrapping would allow is asked first, since that takes no search for guards.
    let hopeful = Narrow { variable, signed: NoWrap::Always, unsigned: NoWrap::Always };
    let warm = lp.blocks().iter().filter(|&&block| !lp.is_rare(block));
    let uses = warm.flat_map(|&block| &function.blocks[block].insts);
    let extensions: Vec<Value> =
        uses.copied().filter(|&value| hopeful.replaces(function, lp, value).is_some()).collect();
    if extensions.is_empty() {
        return false;
    }
    let mut narrow = Narrow {
        variable,
        signed: lp.no_wrap(function, variable, true),
        unsigned: lp.no_wrap(function, variable, false),
    };
    // A signed number that starts at zero or above and only rises is the same in both readings.
    let is_never_negative = narrow.signed > NoWrap::Unknown
        && variable.stride.constant().is_some_and(|stride| stride > 0)
        && lp.bounds_on_entry(function, variable.start, true).0 >= 0;
    if is_never_negative {
        narrow.unsigned = narrow.signed;
    }
    let Some(signed) = extensions.iter().find_map(|&value| narrow.replaces(function, lp, value)) else { return false };
    match (is_never_negative, signed) {
        (true, _) => {}
        (false, true) => narrow.unsigned = NoWrap::Unknown,
        (false, false) => narrow.signed = NoWrap::Unknown,
    }
    let widening = Widening::start(function, lp, narrow, signed);
    for &block in lp.blocks() {
        widening.rewrite(function, block);
    }
    // A path that leaves early often indexes once more, and its address should be seen to be the same.
    for &(from, edge) in &lp.exits {
        for value in function.blocks[function.blocks[from].edges[edge].to].insts.clone() {
            if function[value].args.first() == Some(&variable.current) && narrow.replaces(function, lp, value).is_some()
            {
                function.replace(value, widening.current);
            }
        }
    }
    // Whoever still needs the narrow increment takes it from the wide one, so that only one variable is left.
    function[variable.next].op = Op::Trunc;
    function[variable.next].args = [widening.next][..].into();
    function[variable.next].promises = Promises::empty();
    true
}

impl<'a> Widening<'a> {
    /// Puts a wide variable in the narrow one's place. Its increment is in no block yet.
    fn start(function: &mut Function, lp: Loop<'a>, narrow: Narrow, signed: bool) -> Self {
        let variable = narrow.variable;
        let mut before = Expander::new(function, lp);
        let start = before.op(extension_op(signed), Type::I64, &[variable.start]);
        // A constant step may go down even where the variable has no sign.
        let is_constant = variable.stride.constant().is_some();
        let step = before.op(extension_op(signed || is_constant), Type::I64, &[variable.step]);
        let current = redefine_param(function, lp, variable.index, Type::I64, Op::Trunc, &[]);
        function[variable.current].args.push(current);
        let next =
            function.make(function[variable.next].op, Type::I64, &[current, step], function[variable.next].origin);
        // It is at most one step outside the narrow type.
        function[next].promises = Promises::NO_SIGNED_WRAP;
        if narrow.unsigned > NoWrap::Unknown
            && function[next].op == Op::Add
            && variable.stride.constant().is_some_and(|stride| stride > 0)
        {
            function[next].promises |= Promises::NO_UNSIGNED_WRAP;
        }
        function.blocks[lp.preheader].edges[0].args[variable.index] = start;
        function.blocks[lp.latch].edges[lp.back_edge].args[variable.index] = next;
        Widening { lp, narrow, current, next }
    }

    fn rewrite(&self, function: &mut Function, block: Block) {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            if value == self.narrow.variable.next {
                function.blocks[block].insts.push(self.next);
            } else if let Some(signed) = self.narrow.replaces(function, self.lp, value) {
                let wide = self.extend(function, block, function[value].args[0], signed);
                function.replace(value, wide);
            } else if function[value].op.is_int_compare() {
                self.widen_comparison(function, block, value);
            }
            function.blocks[block].insts.push(value);
        }
    }

    /// Compares the wide variable with an extended limit, so that the loop can still be counted.
    fn widen_comparison(&self, function: &mut Function, block: Block, comparison: Value) {
        let inst = &function[comparison];
        let readings: &[bool] = match inst.op {
            Op::Eq | Op::Ne => &[false, true],
            Op::Slt | Op::Sle | Op::Sgt | Op::Sge => &[true],
            _ => &[false],
        };
        let operands = [inst.args[0], inst.args[1]];
        let can_widen = |&&signed: &&bool| {
            (0..2).any(|side| {
                self.narrow.reaches(function, self.lp, operands[side], signed, 0)
                    && self.lp.is_invariant(function, operands[1 - side])
            })
        };
        if let Some(&signed) = readings.iter().find(can_widen) {
            let wide = operands.map(|operand| self.extend(function, block, operand, signed));
            function[comparison].args.copy_from_slice(&wide);
        }
    }

    /// Appends the extension of a value that the variable reaches, or that is invariant.
    fn extend(&self, function: &mut Function, block: Block, value: Value, signed: bool) -> Value {
        if value == self.narrow.variable.current {
            return self.current;
        }
        if value == self.narrow.variable.next {
            return self.next;
        }
        if !self.narrow.reaches(function, self.lp, value, signed, MAX_DEPTH) {
            let mut before = Expander::new(function, self.lp);
            let narrow = before.first(value);
            return before.op(extension_op(signed), Type::I64, &[narrow]);
        }
        let inst = function[value].clone();
        let operands = [0, 1].map(|index| self.extend(function, block, inst.args[index], signed));
        let wide = function.append(block, inst.op, Type::I64, &operands, inst.origin);
        function[wide].promises = no_wrap_promise(signed);
        wide
    }
}
