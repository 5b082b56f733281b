//! Which ways the verifier takes at a conditional jump, and what it learns on each.

use super::machine::{LONGEST_PACKET, Machine};
use super::program::Step;
use super::state::{Content, Pointer, Region, Scalar, State};
use super::{Kernel, Number};
use crate::analysis::Orders;
use crate::ir::{Op, Type};
use crate::targets::bpf::insn::*;

/// In place of the checked bytes of a pointer that has been found to be past the packet's end.
const PAST_THE_END: i32 = -1;

/// The orders of the operands in which a jump is taken. A test of bits has none.
fn orders_of(insn: Insn) -> Option<Orders> {
    Orders::of(match insn.operation() {
        JEQ => Op::Eq,
        JNE => Op::Ne,
        JGT => Op::Ugt,
        JGE => Op::Uge,
        JLT => Op::Ult,
        JLE => Op::Ule,
        JSGT => Op::Sgt,
        JSGE => Op::Sge,
        JSLT => Op::Slt,
        JSLE => Op::Sle,
        _ => return None,
    })
}

fn width_of(insn: Insn) -> Type {
    if insn.class() == JMP32 { Type::I32 } else { Type::I64 }
}

impl Machine<'_> {
    /// Whether the jump is taken, if the verifier can tell.
    pub fn decide(&self, state: &State, insn: Insn) -> Option<bool> {
        if insn.code == MAY_GOTO {
            return None;
        }
        let ty = width_of(insn);
        let (possible, test) = match (state.registers[usize::from(insn.dst)], Self::operand(state, insn)) {
            (Content::Scalar(a), Content::Scalar(b)) => {
                let [a, b] = [a, b].map(|scalar| scalar.number.part(ty));
                let Some(test) = orders_of(insn) else {
                    let is_set = a.ones() & b.ones() != 0;
                    return (is_set || a.maybe() & b.maybe() == 0).then_some(is_set);
                };
                (a.orders(b), test)
            }
            (Content::Pointer(pointer), Content::Scalar(b)) => {
                let is_there = matches!(
                    pointer.region,
                    Region::Memory { .. } | Region::Stack | Region::Context(_) | Region::Map(_)
                );
                let differs = is_there && !pointer.may_be_null && b.number.value() == Some(0);
                (if differs { !Orders::EQUAL } else { Orders::all() }, orders_of(insn)?)
            }
            (Content::Pointer(a), Content::Pointer(b)) => match (a.region, b.region) {
                (Region::Packet { checked: PAST_THE_END }, Region::PacketEnd) => {
                    (Orders::of(Op::Ugt)?, orders_of(insn)?)
                }
                (Region::PacketEnd, Region::Packet { checked: PAST_THE_END }) => {
                    (Orders::of(Op::Ult)?, orders_of(insn)?)
                }
                _ => return None,
            },
            _ => return None,
        };
        possible.decide(test)
    }

    /// Makes a state that of one way out of a jump that was not decided.
    pub fn follow(&mut self, state: &mut State, step: &Step, is_taken: bool) {
        let insn = step.insn;
        if insn.code == MAY_GOTO {
            state.has_iterated = true;
            return;
        }
        let ty = width_of(insn);
        let orders = orders_of(insn).map(|orders| if is_taken { orders } else { !orders });
        match (state.registers[usize::from(insn.dst)], Self::operand(state, insn), orders) {
            (Content::Scalar(a), Content::Scalar(b), Some(orders)) => self.compare(state, step, [a, b], orders),
            (Content::Scalar(a), Content::Scalar(b), None) => {
                let number = match b.number.part(ty).value() {
                    Some(mask) if !is_taken => a.number.given_clear(mask, ty, self.kernel),
                    Some(bit) if bit.is_power_of_two() => {
                        a.number.with_part(ty, a.number.part(ty).with_bits(u64::MAX, bit), self.kernel)
                    }
                    _ => a.number,
                };
                state.learn(insn.dst, Scalar { number, is_sure: a.is_sure && b.is_sure, ..a }, self.kernel);
            }
            (a, b, Some(orders)) => {
                compare_pointer(state, insn.dst, a, b, orders);
                if insn.has_source() {
                    compare_pointer(state, insn.src, b, a, orders.swapped());
                }
            }
            _ => {}
        }
    }

    fn compare(&mut self, state: &mut State, step: &Step, [a, b]: [Scalar; 2], orders: Orders) {
        let insn = step.insn;
        let ty = width_of(insn);
        state.has_guessed |= !a.is_sure || !b.is_sure;
        let is_constant = |scalar: Scalar| scalar.number.part(ty).value().is_some();
        if step.is_loop_test && is_constant(a) != is_constant(b) && insn.has_source() {
            let limit = if is_constant(a) { b.number } else { a.number };
            state.limit = self.new_term(if ty == Type::I32 { Number::from_low(limit.low) } else { limit }, None, None);
        }
        let given = |own: Scalar, orders, other: Scalar| {
            let kernel = if other.is_sure { self.kernel } else { Kernel::New };
            let is_sure = own.is_sure && (other.is_sure || is_constant(own));
            Scalar { number: own.number.given(orders, ty, other.number, kernel), is_sure, ..own }
        };
        if insn.has_source() {
            state.learn(insn.src, given(b, orders.swapped(), a), self.kernel);
        }
        state.learn(insn.dst, given(a, orders, b), self.kernel);
    }
}

/// Learns what follows for a register, if it holds a pointer that stands in one of these orders to the other operand.
fn compare_pointer(state: &mut State, register: u8, own: Content, other: Content, orders: Orders) {
    let Content::Pointer(own) = own else { return };
    if own.may_be_null {
        let is_null =
            orders == Orders::EQUAL && matches!(other, Content::Scalar(zero) if zero.number.value() == Some(0));
        return state.update_pointers(|pointer| {
            (pointer.may_be_null && pointer.id == own.id).then(|| match is_null {
                true => Content::number(Number::constant(0), pointer.is_sure),
                false => Content::Pointer(Pointer { may_be_null: false, ..pointer }),
            })
        });
    }
    let other = if let Content::Pointer(other) = other { other.region } else { Region::Unknown };
    let is_doubtful = match (own.region, other) {
        (Region::Packet { .. }, Region::PacketEnd) => {
            compare_with_end(state, register, own, orders);
            !own.is_sure
        }
        (Region::Packet { .. } | Region::PacketEnd, Region::Unknown) => true,
        _ => false,
    };
    // The verifier may see a check of any part of the packet here.
    if is_doubtful {
        state.update_pointers(|pointer| {
            let is_packet = matches!(pointer.region, Region::Packet { .. });
            is_packet.then_some(Content::Pointer(Pointer { is_sure: false, ..pointer }))
        });
    }
}

/// All pointers with the same variable offset learn how many bytes there are. Only unsigned orders count.
fn compare_with_end(state: &mut State, register: u8, own: Pointer, orders: Orders) {
    let is = |op| Orders::of(op) == Some(orders);
    if is(Op::Ugt) {
        let region = Region::Packet { checked: PAST_THE_END };
        state.registers[usize::from(register)] = Content::Pointer(Pointer { region, ..own });
    }
    let is_near = own.variable.range().unsigned.1.saturating_add(own.fixed as u64) <= LONGEST_PACKET as u64;
    if !(is(Op::Ule) || is(Op::Ult) && own.fixed > 0) || !is_near {
        return;
    }
    let bytes = own.fixed as i32 + i32::from(is(Op::Ult));
    state.update_pointers(|pointer| match pointer.region {
        Region::Packet { checked } if pointer.id == own.id && checked < bytes => {
            Some(Content::Pointer(Pointer { region: Region::Packet { checked: bytes }, ..pointer }))
        }
        _ => None,
    });
}
