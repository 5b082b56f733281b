//! Gives the register operands of inline assembly their places.

use super::constraint::{GENERAL, VECTORS};
use crate::ir::sort_by_key;
use crate::machine::{Extra, Operand, Place, Reg, RegSet, Role};
use crate::targets::x86_64::abi;
use crate::{Error, Result};

/// The allocator is trusted with assembly that has at most this many registers.
const MAX_FREE_OPERANDS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Demand {
    pub reg: Reg,
    pub allowed: RegSet,
    pub role: Role,
    /// For an output, the number of the input that it replaces.
    pub tied: Option<usize>,
}

/// An instruction's operands, one for each demand. A terminator's outputs must have fixed registers.
pub(super) fn place(demands: &[Demand], clobbers: RegSet, is_terminator: bool) -> Result<Extra> {
    let is_simple = |(number, demand): (usize, &Demand)| {
        let shared = |input: usize| {
            demands.iter().enumerate().any(|(other, rival)| {
                other != number && rival.tied.is_some_and(|tied| demands[tied].reg == demands[input].reg)
            })
        };
        [GENERAL, abi::FLOATS, VECTORS].contains(&demand.allowed)
            && demand.role != Role::Early
            && !demand.tied.is_some_and(shared)
    };
    let free = !is_terminator
        && clobbers.is_empty()
        && demands.len() <= MAX_FREE_OPERANDS
        && demands.iter().enumerate().all(is_simple);
    let operands = if free {
        let operand = |demand: &Demand| Operand {
            reg: demand.reg,
            role: demand.role,
            place: demand.tied.map_or(Place::Free, |input| Place::Tied(input as u8)),
        };
        demands.iter().map(operand).collect()
    } else {
        let operand = |(demand, register): (&Demand, Reg)| Operand {
            reg: demand.reg,
            role: if demand.role == Role::Use { Role::Use } else { Role::Def },
            place: Place::Fixed(register),
        };
        demands.iter().zip(assign(demands, clobbers)?).map(operand).collect()
    };
    Ok(Extra { operands, clobbers, detail: None })
}

/// The narrowest demands choose first. An input shares a register with an output only when no other is left.
fn assign(demands: &[Demand], clobbers: RegSet) -> Result<Vec<Reg>> {
    let is_tied = |input: usize| demands.iter().any(|demand| demand.tied == Some(input));
    let mut order: Vec<usize> = (0..demands.len()).filter(|&number| !is_tied(number)).collect();
    sort_by_key(&mut order, |&number| demands[number].allowed.0.count_ones());
    let mut chosen = vec![Reg::NONE; demands.len()];
    let mut read = RegSet(0);
    let mut written = RegSet(0);
    for number in order {
        let demand = &demands[number];
        let reads = demand.role != Role::Def || demand.tied.is_some();
        let writes = demand.role != Role::Use;
        let avoided = [(reads, read), (writes, written), (demand.allowed.0.count_ones() > 1, clobbers)];
        let open = avoided
            .into_iter()
            .filter(|&(applies, _)| applies)
            .fold(demand.allowed, |open, (_, set)| open.without(set));
        let cost = |&register: &Reg| {
            (read.with(written).contains(register), abi::kept_by(crate::ir::CallConv::C, false).contains(register))
        };
        let register = open
            .iter()
            .min_by_key(cost)
            .ok_or_else(|| Error::invalid("inline assembly needs more registers than there are"))?;
        for (_, taken) in [(reads, &mut read), (writes, &mut written)].into_iter().filter(|(applies, _)| *applies) {
            taken.insert(register);
        }
        for number in demand.tied.into_iter().chain([number]) {
            chosen[number] = register;
        }
    }
    Ok(chosen)
}
