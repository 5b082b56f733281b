//! The driver: each instruction is entered once, after all that dominate it, and extracted at once.

use smallvec::SmallVec;

use super::language::word;
use super::ledger::{BRANCH_NOT, FOLD_CONSTANT, QUOTIENT_FIRST};
use super::memory::{self, Memory};
use super::program::{Point, Program};
use super::{RuleKinds, extract, promises};
use crate::analysis::{self, Known};
use crate::ir::{Arena, Attributes, Block, Function, Op, Value, eval};

/// How far after a remainder the division of the same operands is looked for.
const QUOTIENT_DISTANCE: usize = 16;
/// The most edges whose arguments are looked at to learn a parameter's bits.
const MAX_EDGES: usize = 8;

/// Rewrites values and loads, and each store by itself. Gives the blocks whose condition has lost a negation: their
/// edges can be exchanged only when the control-flow graph, which numbers them, is no longer in use.
pub(super) fn walk(program: &mut Program, memory: &mut Memory) -> Vec<Block> {
    let cfg = program.cfg;
    // Where each block ends, and how many call regions there had been by then.
    let mut ends: Arena<Block, Option<(Point, u32)>> = Arena::filled(program.function.blocks.len(), None);
    let mut regions = 0;
    let mut negated = Vec::new();
    for block in program.dominators.preorder(cfg) {
        let incoming = cfg.incoming(block);
        let dominator = program.dominators.parent(block);
        let is_forward = incoming.iter().all(|&(source, _)| ends[source].is_some());
        let (mut point, regions_at_dominator) = ends[dominator].unwrap_or((Point::ENTRY, 0));
        point.block = block;
        // A path that is yet to be walked may hold a call, and so may any that has been walked since the dominator.
        if !is_forward || (incoming.len() > 1 && regions != regions_at_dominator) {
            regions += 1;
            point.call_region = regions;
        }
        memory.history.start_block(incoming, dominator, is_forward);
        enter_params(program, point, is_forward && block != Function::ENTRY);
        for index in 0..program.function.blocks[block].insts.len() {
            put_quotient_first(program, block, index);
            let value = program.function.blocks[block].insts[index];
            if program.function[value].op.call().is_some() {
                regions += 1;
                point.call_region = regions;
            }
            point.position += 2;
            program.values[value].point = point;
            program.make_room();
            visit(program, memory, value);
        }
        resolve_arguments(program.function, block);
        if drop_negation(program, block) {
            negated.push(block);
        }
        memory.history.end_block(block);
        ends[block] = Some((point, regions));
    }
    negated
}

/// A parameter is opaque, but has the bits that all its arguments agree on.
fn enter_params(program: &mut Program, point: Point, arguments_are_known: bool) {
    let incoming = program.cfg.incoming(point.block);
    for index in 0..program.function.blocks[point.block].params.len() {
        let param = program.function.blocks[point.block].params[index];
        program.values[param].point = point;
        let ty = program.function[param].ty;
        if !arguments_are_known || !ty.is_int() || word(ty).is_none() || incoming.len() > MAX_EDGES {
            continue;
        }
        let argument =
            |&(source, edge): &(Block, u32)| program.function.blocks[source].edges[edge as usize].args[index];
        let known = incoming.iter().map(argument).map(|argument| program.known(argument)).reduce(Known::either);
        if let Some(known) = known.filter(|&known| known != Known::nothing(ty)) {
            let class = program.enter(param);
            program.graph.learn(class, known);
        }
    }
}

/// A remainder can be had from a quotient that comes before it. The two trap alike, so they can change places.
fn put_quotient_first(program: &mut Program, block: Block, index: usize) {
    let function = &*program.function;
    let insts = &function.blocks[block].insts;
    let remainder = &function[insts[index]];
    let wanted = match remainder.op {
        Op::URem => Op::UDiv,
        Op::SRem => Op::SDiv,
        _ => return,
    };
    let is_quotient = |&value: &Value| function[value].op == wanted && function[value].args == remainder.args;
    if let Some(distance) = insts[index..].iter().take(QUOTIENT_DISTANCE).position(is_quotient)
        && program.graph.ledger.fire(QUOTIENT_FIRST, RuleKinds::DIVIDE)
    {
        // The trap is the remainder's, so its position goes to the instruction that will now raise it.
        let quotient = insts[index + distance];
        program.function[quotient].origin.debug = remainder.origin.debug;
        program.function.blocks[block].insts[index..=index + distance].rotate_right(1);
    }
}

fn visit(program: &mut Program, memory: &mut Memory, value: Value) {
    resolve_operands(program.function, value);
    program.graph.start_instruction();
    if hides_patched_field(program.function, value) {
        visit_pure(program, memory, value);
    } else if !program.function[value].op.is_pure() {
        memory::visit_effect(program, memory, value);
        // A memory rewrite may have put other instructions in its place, or given it a new operand.
        if !program.unvisited.is_empty() {
            for new in std::mem::take(&mut program.unvisited) {
                // All of them share one point, as does what they are rewritten to. So each is inserted after the new
                // operands that it gets, and before the next, which may use it.
                visit(program, memory, new);
                program.inserted.push(new);
            }
            resolve_operands(program.function, value);
        }
    } else if program.values[value].uses == 0 {
        program.remove(value, None);
    } else if program.function[value].args.len() <= 3 && analysis::floats(program.function, value) {
        visit_pure(program, memory, value);
    }
}

/// A front end puts each address with a patched offset behind its own barrier, so that none is taken apart. No rule
/// looks into the barrier, but two of them round one address can be one, and so can the loads from them.
fn hides_patched_field(function: &Function, value: Value) -> bool {
    function[value].op == Op::Opaque && {
        let sum = &function[function[value].args[0]];
        sum.op == Op::PtrAdd && matches!(function[sum.args[1]].op, Op::Patched(_))
    }
}

/// Leads each operand past the copies that replaced instructions have left.
fn resolve_operands(function: &mut Function, value: Value) {
    for index in 0..function[value].args.len() {
        function[value].args[index] = function.resolve(function[value].args[index]);
    }
}

fn visit_pure(program: &mut Program, memory: &mut Memory, value: Value) {
    if let Some(folded) = fold_wide(program, value) {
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
    if (inst.op.is_commutative() || inst.op.is_int_compare()) && program.graph.as_constant(args[0]).is_some() {
        inst.args.swap(0, 1);
        args.swap(0, 1);
        inst.op = inst.op.swapped();
    }
    if promises::use_promises(program, value) {
        return;
    }
    let node = program.graph.node(program.function[value].op, program.function[value].ty, &args);
    let (class, is_alone) = program.graph.add(node);
    let replacement = if is_alone { None } else { extract::replace_value(program, class, value, Some(node)) };
    let chosen = replacement.unwrap_or(value);
    if chosen == value {
        program.stand_for(class, value);
    }
    // A value from an earlier point has had its turn.
    if program.values[chosen].point.before() == program.values[value].point.before() {
        memory::reshape_loads(program, memory, chosen);
    }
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
    let mut edges = std::mem::take(&mut function.blocks[block].edges);
    edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = function.resolve(*arg));
    function.blocks[block].edges = edges;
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
