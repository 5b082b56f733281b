//! Turns a choice between addresses into a choice between what is loaded from them, where only that keeps a slot in
//! memory. A minimum of two references makes such a choice.

use super::survey::Survey;
use crate::ir::hash::Map;
use crate::ir::{Access, AccessFlags, Arena, Block, Cfg, Cursor, Function, Op, Type, Value};
use crate::prepare::insert_last;

/// The most loads that one chosen address may serve, and the most edges that may give it.
const MAX_LOADS: usize = 8;
const MAX_EDGES: usize = 8;

/// A plain load at a constant distance from a chosen address.
#[derive(Clone, Copy)]
struct Load {
    value: Value,
    offset: u64,
}

/// Says whether it changed anything. Then it leaves copies and dead code.
pub(super) fn load_before_choosing(function: &mut Function, cfg: &Cfg, survey: &Survey) -> bool {
    if !survey.slots.items.iter().any(|usage| usage.is_only_chosen()) {
        return false;
    }
    let mut choices = find(function, cfg, survey);
    let mut changed = false;
    let mut after_select: Map<Value, (Value, u64)> = Map::default();
    for &block in &cfg.order {
        for index in 0..function.blocks[block].params.len() {
            if let Some(loads) = choices.remove(&function.blocks[block].params[index]) {
                changed |= load_on_edges(function, cfg, survey, block, index, &loads);
            }
        }
        for &select in &function.blocks[block].insts {
            let Some(loads) = choices.get(&select) else { continue };
            let is_safe =
                |load: &Load| function[select].args[1..].iter().all(|&arm| can_load(function, survey, arm, load));
            if loads.iter().all(is_safe) {
                after_select.extend(loads.iter().map(|load| (load.value, (select, load.offset))));
            }
        }
    }
    if after_select.is_empty() {
        return changed;
    }
    for &block in &cfg.order {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let mut cursor = Cursor::new(function, block, function[value].origin);
            if let Some(&(select, offset)) = after_select.get(&value) {
                let ty = cursor.ty(value);
                let args = cursor.function[select].args.clone();
                let [then, otherwise] = [args[1], args[2]].map(|arm| {
                    let address = cursor.offset(arm, offset as i64);
                    cursor.load(ty, address, access_from(cursor.function, survey, arm, Load { value, offset }))
                });
                let chosen = cursor.select(args[0], then, otherwise);
                cursor.function.replace(value, chosen);
            }
            cursor.keep(value);
        }
    }
    true
}

/// The selects and parameters that may be a wanted slot's address and are only loaded from, with their loads.
fn find(function: &Function, cfg: &Cfg, survey: &Survey) -> Map<Value, Vec<Load>> {
    let is_wanted = |&arg: &Value| survey.place(arg).is_some_and(|(slot, _)| survey.slots[slot].is_only_chosen());
    // The choice that each address is a constant distance from.
    let mut origins: Arena<Value, Option<(Value, u64)>> = Arena::filled(function.insts.len(), None);
    for edge in function.blocks.items.iter().flat_map(|data| &data.edges) {
        for (&param, _) in function.blocks[edge.to].params.iter().zip(&edge.args).filter(|(_, arg)| is_wanted(arg)) {
            origins[param] = Some((param, 0));
        }
    }
    let mut choices: Map<Value, Vec<Load>> = Map::default();
    let mut spoiled = Vec::new();
    for data in cfg.order.iter().map(|&block| &function.blocks[block]) {
        for &value in &data.insts {
            let inst = &function[value];
            if inst.op == Op::Select && inst.args[1..].iter().any(is_wanted) {
                origins[value] = Some((value, 0));
            }
            for &arg in &inst.args {
                let Some((choice, offset)) = origins[arg] else { continue };
                match inst.op {
                    Op::Load(access) if access.is_simple() && !access.flags.contains(AccessFlags::PINNED) => {
                        choices.entry(choice).or_default().push(Load { value, offset })
                    }
                    Op::PtrAdd if let Some(bytes) = function.as_const(inst.args[1]) => {
                        origins[value] = Some((choice, offset.wrapping_add(bytes)));
                    }
                    _ => spoiled.push(choice),
                }
            }
        }
        spoiled.extend(data.edges.iter().flat_map(|edge| &edge.args).filter_map(|&arg| Some(origins[arg]?.0)));
    }
    spoiled.iter().for_each(|choice| _ = choices.remove(choice));
    choices.retain(|_, loads| loads.len() <= MAX_LOADS);
    choices
}

/// Whether the load could be made from this address, even where the address is not chosen.
fn can_load(function: &Function, survey: &Survey, address: Value, load: &Load) -> bool {
    let Some((slot, start)) = survey.place(address) else { return false };
    let end =
        start.checked_add(load.offset).and_then(|start| start.checked_add(function[load.value].ty.bytes().into()));
    end.is_some_and(|end| end <= function.slots[slot].size)
}

/// What still holds of the load when it is made from this address. A slot's may be made though it is not chosen.
fn access_from(function: &Function, survey: &Survey, address: Value, load: Load) -> Access {
    match survey.place(address) {
        Some((slot, start)) => {
            Access::aligned(1 << function.slots[slot].align_log2).at_offset(start.wrapping_add(load.offset))
        }
        None => Access::aligned(function[load.value].op.access().map_or(1, Access::align)),
    }
}

/// Moves the loads from a block's parameter to its predecessors, if they come before all its effects.
fn load_on_edges(
    function: &mut Function,
    cfg: &Cfg,
    survey: &Survey,
    block: Block,
    index: usize,
    loads: &[Load],
) -> bool {
    const MAX_SEARCHED: usize = 64;
    let opening =
        function.blocks[block].insts.iter().take(MAX_SEARCHED).take_while(|&&value| !function[value].op.has_effect());
    let come_first = opening.filter(|&&value| loads.iter().any(|load| load.value == value)).count() == loads.len();
    let is_safe = |&(from, edge): &(Block, u32)| {
        let address = function.blocks[from].edges[edge as usize].args[index];
        match function[function.terminator(from)].op {
            Op::Jump => true,
            Op::Branch | Op::Switch(_) => loads.iter().all(|load| can_load(function, survey, address, load)),
            _ => false,
        }
    };
    if !come_first || cfg.incoming(block).len() > MAX_EDGES || !cfg.incoming(block).iter().all(is_safe) {
        return false;
    }
    for load in loads {
        let inst = function[load.value].clone();
        let offset = function.constant(Type::I64, load.offset);
        for &(from, edge) in cfg.incoming(block) {
            let base = function.blocks[from].edges[edge as usize].args[index];
            let address = function.make(Op::PtrAdd, function[base].ty, &[base, offset], inst.origin);
            let loaded =
                function.make(Op::Load(access_from(function, survey, base, *load)), inst.ty, &[address], inst.origin);
            insert_last(function, from, address);
            insert_last(function, from, loaded);
            function.blocks[from].edges[edge as usize].args.push(loaded);
        }
        let param = function.add_param(block, inst.ty);
        function.replace(load.value, param);
    }
    true
}
