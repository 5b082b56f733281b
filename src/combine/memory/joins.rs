//! A load after paths have met, which differ in what they write: if each has the value at hand, a parameter brings it.
//!
//! If all but one do, that one loads it. So the load moves off the paths that do not need it.

use egg::Id;
use smallvec::SmallVec;

use super::{Memory, Version};
use crate::analysis::Location;
use crate::combine::ledger::{FORWARD_AT_JOIN, LOAD_ON_ONE_PATH};
use crate::combine::program::{Point, Program};
use crate::ir::{Block, Function, Op, Value};
use crate::prepare::has_plain_edges;

const MAX_EDGES: usize = 4;
/// How far into its block a load may be, to move out of it.
const MAX_DISTANCE: usize = 24;
/// Each parameter needs a register on every edge.
const MAX_PARAMS: usize = 12;

/// `version` is the load's earliest state, and `class` its class there. Tells whether the load has been replaced.
pub(super) fn forward_at_join(
    program: &mut Program,
    memory: &mut Memory,
    load: Value,
    location: &Location,
    (version, class): (Version, Id),
) -> Option<()> {
    let join = memory.history.join_of(version)?;
    let incoming = program.cfg.incoming(join);
    let function = &*program.function;
    let ty = function[load].ty;
    let origin = function[load].origin;
    // No other address can have been used before the join.
    let is_above = |part| is_above(program, part, join);
    if incoming.len() > MAX_EDGES
        || function.blocks[join].params.len() >= MAX_PARAMS
        || !location.address.base_index.parts().into_iter().all(is_above)
        || !incoming.iter().all(|&(from, _)| has_plain_edges(function, from) && memory.history.has_ended(from))
        || program.target.is_reference(ty)
    {
        return None;
    }
    let mut args = SmallVec::<[Option<Value>; MAX_EDGES]>::new();
    for &(from, _) in incoming {
        args.push(value_at_end(program, memory, load, location, from));
    }
    let name = match args.iter().filter(|arg| arg.is_none()).count() {
        0 => program.graph.ledger.allowed(FORWARD_AT_JOIN)?,
        1 if opens(program.function, join, load) => {
            let name = program.graph.ledger.allowed(LOAD_ON_ONE_PATH)?;
            let missing = args.iter().position(Option::is_none)?;
            args[missing] = Some(load_at_end(program, load, incoming[missing].0, join)?);
            name
        }
        _ => return None,
    };
    let param = program.function.add_param(join, ty);
    program.adopt(param);
    let above = program.values[program.function.terminator(program.dominators.parent(join))].point;
    program.values[param].point = Point { block: join, ..above };
    if program.values[load].point.block == join {
        program.values[param].point = program.values[load].point.before();
    }
    for (&(from, edge), arg) in incoming.iter().zip(args.into_iter().flatten()) {
        program.function.blocks[from].edges[edge as usize].args.push(arg);
        program.count(&[arg], 1, None);
    }
    program.remove(load, Some(param));
    program.stand_for(class, param);
    program.graph.ledger.done(name, origin);
    Some(())
}

/// Whether a load is sure to run once a block has started.
fn opens(function: &Function, block: Block, load: Value) -> bool {
    let goes_on = |op: Op| op.is_pure() || matches!(op, Op::Load(access) | Op::Store(access) if access.is_simple());
    let first = function.blocks[block].insts.iter().take(MAX_DISTANCE);
    first.take_while(|&&value| goes_on(function[value].op)).any(|&value| value == load)
}

fn is_above(program: &Program, value: Value, block: Block) -> bool {
    let home = program.values[value].point.block;
    home != block && program.dominators.dominates(home, block)
}

/// What the load would give at the end of a block, if the program has stored or loaded that.
fn value_at_end(
    program: &mut Program,
    memory: &mut Memory,
    load: Value,
    location: &Location,
    block: Block,
) -> Option<Value> {
    let ty = program.function[load].ty;
    let version = memory.history.earliest_at_end(&mut memory.aliasing, location, block);
    if let Some(stored) = memory.history.stored(version)
        && stored.location.address == location.address
    {
        let value = &program.function[stored.value];
        return (value.ty == ty && value.op != Op::Undef).then_some(stored.value);
    }
    let address = program.enter(program.function[load].args[0]);
    let value = program.graph.value(program.graph.find_load(version, address, ty)?)?;
    let value = program.function.resolve(value);
    program.dominators.dominates(program.values[value].point.block, block).then_some(value)
}

/// Repeats a load at the end of a block that leads nowhere but to its own.
fn load_at_end(program: &mut Program, load: Value, block: Block, join: Block) -> Option<Value> {
    let function: &Function = program.function;
    if function.blocks[block].edges.len() > 1 {
        return None;
    }
    let point = program.values[function.terminator(block)].point.before();
    let copy = |program: &mut Program, value: Value, args: &[Value]| {
        let inst = program.function[value].clone();
        let copy = program.make(inst.op, inst.ty, args, point, inst.origin);
        program.function[copy].promises = inst.promises;
        program.function[copy].range = inst.range;
        program.inserted.push(copy);
        copy
    };
    let mut address = function[load].args[0];
    if !is_above(program, address, join) {
        let args = function[address].args.clone();
        if function[address].op != Op::PtrAdd || !args.iter().all(|&arg| is_above(program, arg, join)) {
            return None;
        }
        address = copy(program, address, &args);
    }
    Some(copy(program, load, &[address]))
}
