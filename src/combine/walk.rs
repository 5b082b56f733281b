//! The driver: each instruction is entered once, after all that dominate it, and extracted at once.

use smallvec::SmallVec;

use super::conditions::use_conditions;
use super::language::word;
use super::ledger::{BRANCH_NOT, FOLD_CONSTANT, QUOTIENT_FIRST};
use super::memory::{self, Memory};
use super::program::{Point, Program};
use super::{Phase, RuleKinds, extract, params, plain, promises, seen, vectors};
use crate::analysis::{self, Conditions, Effect};
use crate::ir::{Arena, Attributes, Block, Function, Op, Type, Value, eval};
use crate::prepare;

/// How far after a remainder the division of the same operands is looked for.
const QUOTIENT_DISTANCE: usize = 16;

/// How many instructions lie between a branch and the values that it is taken to test, at most.
const TESTED_DEPTH: u32 = 6;

/// How a block ends, as far as the walk knows.
#[derive(Clone, Copy)]
enum End {
    Unseen,
    /// No edge that can be taken leads to it.
    Never,
    /// With how many call regions there had been by then, and the one edge that it takes if that is decided.
    At {
        point: Point,
        regions: u32,
        only: Option<u32>,
    },
}

/// Rewrites values and loads, and each store by itself. Gives the blocks whose condition has lost a negation: their
/// edges can be exchanged only when the control-flow graph, which numbers them, is no longer in use.
pub(super) fn walk(program: &mut Program, memory: &mut Memory) -> Vec<Block> {
    let cfg = program.cfg;
    let dominators = program.dominators;
    let is_early = program.target.phase == Phase::Early;
    // A verifier has to see each check that it needs, however true that is.
    let mut conditions = (is_early && program.target.policy.rule_kinds().contains(RuleKinds::COMPARE))
        .then(|| Conditions::new(program.function, program.module, cfg, dominators));
    let has_verifier = program.target.has_verifier;
    let mut ends = Arena::filled(program.function.blocks.len(), End::Unseen);
    let mut regions = 0;
    let mut incoming = Vec::new();
    for block in dominators.preorder(cfg) {
        let dominator = dominators.parent(block);
        incoming.clear();
        incoming.extend(cfg.incoming(block).iter().filter(|&&(from, edge)| match ends[from] {
            End::Unseen => true,
            End::Never => false,
            End::At { only, .. } => only.is_none_or(|only| only == edge),
        }));
        let is_entered = incoming.iter().any(|&(from, _)| !dominators.dominates(block, from));
        let (mut point, regions_at_dominator) = match ends[dominator] {
            End::Unseen => (Point::ENTRY, 0),
            End::At { point, regions, .. } if is_entered => (point, regions),
            _ => {
                skip(program, block);
                ends[block] = End::Never;
                continue;
            }
        };
        point.block = block;
        let is_forward = incoming.iter().all(|&(from, _)| !matches!(ends[from], End::Unseen));
        if is_early && block != Function::ENTRY {
            params::replace_params(program, block, &incoming);
        }
        let mut may_call = incoming.len() > 1 && regions != regions_at_dominator;
        if is_forward {
            memory.history.start_block(block, &incoming, dominator);
        } else {
            let writes = if is_early { memory::writes_of_loop(program, memory, block) } else { None };
            may_call |= writes.iter().flatten().any(|write| !matches!(write, Effect::Write(_))) || writes.is_none();
            memory.history.start_loop(&incoming, dominator, writes);
        }
        // Any path that has been walked since the dominator may lead here, and so may one that is yet to be walked.
        if may_call {
            regions += 1;
            point.call_region = regions;
        }
        params::enter_params(program, point, &incoming);
        if let Some(conditions) = &mut conditions {
            conditions.enter(program.function, block);
            conditions.learn_counters(program.function, block, Some(&|value| program.known(value)));
        }
        for index in 0..program.function.blocks[block].insts.len() {
            let mut value = program.function.blocks[block].insts[index];
            match program.function[value].op {
                Op::URem | Op::SRem => value = put_quotient_first(program, block, index),
                Op::Call(_) | Op::Invoke(_) | Op::AsmGoto(_) => {
                    regions += 1;
                    point.call_region = regions;
                }
                _ => {}
            }
            point.position += 2;
            program.values[value].point = point;
            program.make_room();
            program.resolve_operands(value);
            if !conditions.as_ref().is_some_and(|conditions| use_conditions(program, conditions, value)) {
                visit(program, memory, value);
            }
        }
        resolve_arguments(program.function, block);
        if is_early && has_verifier {
            mark_tested(program, program.function.terminator(block), TESTED_DEPTH);
        }
        memory.history.end_block(block);
        let only = if is_early { only_edge(program.function, block) } else { None };
        ends[block] = End::At { point, regions, only };
    }
    program.function.blocks.keys().filter(|&block| drop_negation(program, block)).collect()
}

/// Marks the numbers and addresses that a branch compares, and the addresses that those are a step away from.
fn mark_tested(program: &mut Program, value: Value, depth: u32) {
    let inst = &program.function[value];
    let operands = match inst.op {
        Op::Branch | Op::PtrAdd | Op::PtrToInt | Op::IntToPtr => 1,
        op if op.is_pure() && inst.ty == Type::I1 => inst.args.len(),
        _ => 0,
    };
    program.values[value].is_tested = inst.ty != Type::I1;
    for index in 0..if depth > 0 { operands } else { 0 } {
        mark_tested(program, program.function[value].args[index], depth - 1);
    }
}

/// Leaves a block that never runs as it is, but for the copies in it.
fn skip(program: &mut Program, block: Block) {
    for index in 0..program.function.blocks[block].insts.len() {
        program.resolve_operands(program.function.blocks[block].insts[index]);
    }
    resolve_arguments(program.function, block);
}

fn only_edge(function: &Function, block: Block) -> Option<u32> {
    let terminator = &function[function.terminator(block)];
    let bits = function.as_const(*terminator.args.first()?)?;
    prepare::edge_taken(function, terminator.op, bits).map(|edge| edge as u32)
}

/// A remainder can be had from a quotient that comes before it. The two trap alike, so they can change places. Gives
/// the one that now comes first.
fn put_quotient_first(program: &mut Program, block: Block, index: usize) -> Value {
    let function = &*program.function;
    let insts = &function.blocks[block].insts;
    let remainder = &function[insts[index]];
    let wanted = if remainder.op == Op::URem { Op::UDiv } else { Op::SDiv };
    let is_quotient = |&value: &Value| function[value].op == wanted && function[value].args == remainder.args;
    if let Some(distance) = insts[index..].iter().take(QUOTIENT_DISTANCE).position(is_quotient)
        && program.graph.ledger.fire(QUOTIENT_FIRST, RuleKinds::DIVIDE)
    {
        // The trap is the remainder's, so its position goes to the instruction that will now raise it.
        let quotient = insts[index + distance];
        program.function[quotient].origin.debug = remainder.origin.debug;
        program.function.blocks[block].insts[index..=index + distance].rotate_right(1);
    }
    program.function.blocks[block].insts[index]
}

#[inline]
fn visit(program: &mut Program, memory: &mut Memory, value: Value) {
    let inst = &program.function[value];
    match inst.op {
        Op::Jump | Op::Branch | Op::Result(_) => {}
        _ if program.target.leaves_memory && plain::is_left_alone(program.function, inst) => {}
        op if op.is_pure() => {
            if program.values[value].uses == 0 {
                program.remove(value, None);
            } else if inst.args.len() <= 3 && analysis::floats(program.function, value) && !seen::defer(program, value)
            {
                visit_pure(program, memory, value);
            }
        }
        _ if program.target.leaves_memory => {}
        Op::Opaque if hides_patched_field(program.function, value) => visit_pure(program, memory, value),
        _ => visit_effect(program, memory, value),
    }
}

fn visit_effect(program: &mut Program, memory: &mut Memory, value: Value) {
    memory::visit_effect(program, memory, value);
    // A memory rewrite may have put other instructions in its place, or given it a new operand.
    if !program.unvisited.is_empty() {
        for new in std::mem::take(&mut program.unvisited) {
            // All of them share one point, as does what they are rewritten to. So each is inserted after the new
            // operands that it gets, and before the next, which may use it.
            program.resolve_operands(new);
            visit(program, memory, new);
            program.inserted.push(new);
        }
        program.resolve_operands(value);
    }
}

/// A front end puts each address with a patched offset behind its own barrier, so that none is taken apart. No rule
/// looks into the barrier, but two of them round one address can be one, and so can the loads from them.
fn hides_patched_field(function: &Function, value: Value) -> bool {
    let sum = &function[function[value].args[0]];
    sum.op == Op::PtrAdd && matches!(function[sum.args[1]].op, Op::Patched(_))
}

fn visit_pure(program: &mut Program, memory: &mut Memory, value: Value) {
    program.graph.start_instruction();
    // What a division by zero gives is stated, but a program that has one is after the trap.
    let inst = &program.function[value];
    if inst.op.may_trap() && program.function.as_const(inst.args[1]) == Some(0) {
        return;
    }
    let folded = fold_words(program, value).or_else(|| fold_wide(program, value));
    if let Some(folded) = folded.or_else(|| defined_choice(program, value)) {
        return program.remove(value, Some(folded));
    }
    let mut args: SmallVec<[_; 3]> = SmallVec::new();
    for index in 0..program.function[value].args.len() {
        let arg = &program.function[program.function[value].args[index]];
        // Each use of `undef` may see another value, which no class can.
        if arg.op == Op::Undef && !arg.ty.is_vector() {
            program.function[value].args[index] = program.constant(arg.ty, 0);
        }
        args.push(program.enter(program.function[value].args[index]));
    }
    // The e-graph would fold it as IEEE says, which a processor that flushes denormals does not always do.
    if program.function.attributes.contains(Attributes::FLUSHES_DENORMALS)
        && let Some(words) = args.iter().map(|&arg| program.graph.as_constant(arg)).collect::<Option<Vec<_>>>()
        && eval::fold_scalar(program.function, value, &words).is_none()
    {
        return;
    }
    // Rules look for a constant only on the right.
    let inst = &mut program.function[value];
    let is_constant = |class| program.graph.as_constant(class).is_some() || program.graph.is_vector_constant(class);
    if (inst.op.is_commutative() || inst.op.is_int_compare()) && is_constant(args[0]) {
        inst.args.swap(0, 1);
        args.swap(0, 1);
        inst.op = inst.op.swapped();
    }
    let is_late = program.target.phase == Phase::Late;
    let use_promises = if is_late { promises::use_promises } else { promises::undo_exact };
    if use_promises(program, value) {
        return;
    }
    let node = program.graph.node(program.function[value].op, program.function[value].ty, &args);
    let (class, is_alone) = program.graph.add(node);
    if let Op::Shuffle(mask) = node.op
        && is_alone
        && let Some(known) = vectors::known_of_shuffle(&program.graph, node, &program.function.masks[mask])
    {
        program.graph.learn(class, known.both(program.graph.known(class)));
    }
    let replacement = if is_alone { None } else { extract::replace_value(program, class, value, Some(node)) };
    let chosen = replacement.unwrap_or(value);
    if chosen == value {
        program.stand_for(class, value);
    }
    // A value from an earlier point has had its turn.
    if is_late && program.values[chosen].point.before() == program.values[value].point.before() {
        memory::reshape_loads(program, memory, chosen);
    }
}

/// The operand that a select of any type is sure to take, or may take since the other is `undef`.
fn defined_choice(program: &mut Program, value: Value) -> Option<Value> {
    let function = &*program.function;
    let (Op::Select, &[condition, then, otherwise]) = (function[value].op, &function[value].args[..]) else {
        return None;
    };
    let chosen = match function.as_const(condition) {
        // The rules see to words.
        Some(truth) if word(function[value].ty).is_none() => [otherwise, then][truth as usize],
        _ if function[then].op == Op::Undef => otherwise,
        _ if function[otherwise].op == Op::Undef => then,
        _ => return None,
    };
    program.graph.ledger.fire(FOLD_CONSTANT, RuleKinds::empty()).then_some(chosen)
}

/// Folds an operation on numbers. The e-graph would too, in ten times as long, and would ask the price of the result: on a
/// target with a verifier, that can be higher.
fn fold_words(program: &mut Program, value: Value) -> Option<Value> {
    let function = &*program.function;
    let inst = &function[value];
    let mut words = [0; 3];
    for (word, &arg) in words.iter_mut().zip(&inst.args) {
        *word = function.as_const(arg)?;
    }
    let ty = word(inst.ty).filter(|&ty| program.target.has_constants(ty) && !program.target.has_verifier)?;
    let bits = eval::fold_scalar(function, value, &words[..inst.args.len()])?;
    program.graph.ledger.fire(FOLD_CONSTANT, RuleKinds::empty()).then(|| program.constant(ty, bits))
}

/// Folds what the e-graph has no constants for.
fn fold_wide(program: &mut Program, value: Value) -> Option<Value> {
    let inst = &program.function[value];
    let is_wide = |&arg: &Value| matches!(program.function[arg].op, Op::Bytes(_));
    let is_constant = |arg: &Value| is_wide(arg) || program.function.as_const(*arg).is_some();
    let has_wide = inst.ty.is_vector() || inst.args.iter().any(is_wide);
    if !has_wide || !inst.args.iter().all(is_constant) || program.graph.ledger.allowed(FOLD_CONSTANT).is_none() {
        return None;
    }
    let inst = inst.clone();
    let folded = eval::fold(program.function, inst.op, inst.ty, &inst.args, program.target.big_endian)?;
    program.graph.ledger.count(FOLD_CONSTANT);
    Some(program.adopt(folded))
}

fn resolve_arguments(function: &mut Function, block: Block) {
    let Function { insts, blocks, .. } = function;
    for edge in &mut blocks[block].edges {
        for arg in &mut edge.args {
            while matches!(insts[*arg].op, Op::Copy) {
                *arg = insts[*arg].args[0];
            }
        }
    }
}

/// Makes a branch on `!x` one on `x`, if the block ends in that.
fn drop_negation(program: &mut Program, block: Block) -> bool {
    let function = &*program.function;
    let branch = function.terminator(block);
    if function[branch].op == Op::Branch
        && let condition = &function[function[branch].args[0]]
        && let (Op::Xor, &[negated, one]) = (condition.op, &condition.args[..])
        && function.as_const(one) == Some(1)
        && program.graph.ledger.fire(BRANCH_NOT, RuleKinds::empty())
    {
        program.set_operand(branch, 0, negated);
        return true;
    }
    false
}
