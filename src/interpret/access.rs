//! The operations that read or write memory. There is one thread, so an atomic access is an ordinary one.

use super::Machine;
use crate::ir::eval::{self, Bits, to_word};
use crate::ir::{Access, Op, RmwOp, Type};
use crate::{Error, Result};

impl Machine {
    pub(super) fn access(&mut self, op: Op, ty: Type, args: &[(Type, &[u8])]) -> Result<Bits> {
        let word = |index: usize| to_word(args[index].1);
        let address = word(0);
        // A masked access whose lanes are all off promises nothing.
        let idle = match op {
            Op::MaskedLoad(_) => args[1].1.iter().all(|&byte| byte == 0),
            Op::MaskedStore(_) => args[2].1.iter().all(|&byte| byte == 0),
            _ => false,
        };
        if let Some(access) = op.access().filter(|access| !idle && !address.is_multiple_of(access.align())) {
            return Err(Error::invalid(format!("{address:#x} is not aligned to {}", access.align())));
        }
        // Outside every object, a plain access is undefined, and one that may fault does.
        let or_trap = |access: Access| move |error| access.trap_code().map_or(error, super::library::trapped);
        let mut result = Bits::new();
        match op {
            Op::Load(access) => result = self.load(address, ty).map_err(or_trap(access))?,
            Op::Store(access) => self.store(address, args[1].0, args[1].1).map_err(or_trap(access))?,
            Op::MaskedLoad(_) => {
                result = Bits::from_slice(args[2].1);
                for lane in lanes_on(ty, args[1])? {
                    let loaded = self.load(address.wrapping_add(lane.start as u64), ty.lane())?;
                    result[lane].copy_from_slice(&loaded);
                }
            }
            Op::MaskedStore(_) => {
                for lane in lanes_on(args[1].0, args[2])? {
                    self.store(address.wrapping_add(lane.start as u64), args[1].0.lane(), &args[1].1[lane])?;
                }
            }
            Op::AtomicRmw(update, _) => {
                let (ty, operand) = args[1];
                result = self.load(address, ty)?;
                let new = updated(update, ty, &result, operand);
                self.store(address, ty, &new.ok_or_else(|| Error::invalid(format!("no {update:?} of {ty}")))?)?;
            }
            Op::CmpXchg(_) => {
                result = self.load(address, ty)?;
                self.store(address, ty, if *result == *args[1].1 { args[2].1 } else { &result })?;
            }
            Op::MemCopy(_) => self.memory.copy_apart(address, word(1), word(2))?,
            Op::MemMove(_) => self.memory.copy(address, word(1), word(2))?,
            Op::MemSet(_) => self.memory.bytes_mut(address, word(2))?.fill(word(1) as u8),
            _ => return Err(Error::internal(format!("{op:?} is no access"))),
        }
        Ok(result)
    }
}

/// The bytes of each lane of a `ty` that the mask leaves on.
fn lanes_on(ty: Type, (mask_ty, mask): (Type, &[u8])) -> Result<Vec<std::ops::Range<usize>>> {
    if !ty.lane_bits().is_multiple_of(8) {
        return Err(Error::unsupported(format!("the interpreter has no masked access of {ty}")));
    }
    let size = eval::size(ty.lane());
    let on = mask.chunks(eval::size(mask_ty.lane())).enumerate().filter(|(_, lane)| to_word(lane) != 0);
    Ok(on.map(|(lane, _)| lane * size..(lane + 1) * size).collect())
}

fn updated(update: RmwOp, ty: Type, old: &[u8], operand: &[u8]) -> Option<Bits> {
    let apply = |op, a: &[u8], b: &[u8]| eval::value(op, ty, &[(ty, a), (ty, b)], &[], false);
    let above = |a: &[u8], b: &[u8]| a.iter().rev().gt(b.iter().rev());
    let zero = eval::from_word(ty, 0);
    let one = eval::from_word(ty, 1);
    let op = match update {
        RmwOp::Xchg => return Some(operand.into()),
        RmwOp::Nand => return apply(Op::Xor, &apply(Op::And, old, operand)?, &apply(Op::Sub, &zero, &one)?),
        RmwOp::UIncWrap if above(operand, old) => return apply(Op::Add, old, &one),
        RmwOp::UIncWrap => return Some(zero),
        RmwOp::UDecWrap if *old == *zero || above(old, operand) => return Some(operand.into()),
        RmwOp::UDecWrap => return apply(Op::Sub, old, &one),
        RmwOp::USubCond if above(operand, old) => return Some(old.into()),
        RmwOp::USubCond => Op::Sub,
        plain => plain.as_op()?,
    };
    apply(op, old, operand)
}
