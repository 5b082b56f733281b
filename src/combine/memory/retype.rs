//! A store writes bits, so it may as well be given them in the type in which they are cheapest to come by.

use smallvec::smallvec;

use super::bytes::{Depth, own_bytes};
use super::update::{Entered, Stores};
use crate::combine::ledger::{COPY_AS_INTEGER, SPLIT_FLOAT_BITS, STORE_BEFORE_CAST, STORE_FLOAT_BITS};
use crate::combine::program::Combiner;
use crate::ir::{Access, Op, Type, Value};

impl Combiner<'_, '_, '_> {
    pub(super) fn retype(&mut self, old: &Entered) -> Option<(&'static str, Stores)> {
        let (op, ty) = (self.function[old.value].op, self.function[old.value].ty);
        let is_float = ty == Type::F32 || ty == Type::F64;
        let name = match op {
            Op::Bitcast => STORE_BEFORE_CAST,
            Op::Const(_) if is_float && self.is_fast(ty.as_int(), old.access) => STORE_FLOAT_BITS,
            Op::Const(_) if ty == Type::F64 && self.may_reshape(&old.location, ty) => SPLIT_FLOAT_BITS,
            Op::Load(_) if is_float && self.target.cost(op, ty.as_int()) < self.target.cost(op, ty) => COPY_AS_INTEGER,
            _ => return None,
        };
        if self.graph.ledger.allowed(name).is_none() || !self.has_bytes(ty) {
            return None;
        }
        let stores = match op {
            Op::Bitcast => {
                let source = self.function[old.value].args[0];
                smallvec![(0, self.has_bytes(self.function[source].ty).then(|| self.enter(source))?)]
            }
            Op::Const(bits) if name == STORE_FLOAT_BITS => smallvec![(0, self.graph.constant(ty.as_int(), bits))],
            Op::Const(_) => {
                let bytes = self.in_memory_order(self.trace(old.value, Depth::Pieces));
                let mut half = |at: usize| self.assemble(&self.in_memory_order(bytes[at..at + 4].into()), Type::I32);
                smallvec![(0, half(0)?), (4, half(4)?)]
            }
            _ => {
                let bytes = own_bytes(old.value, ty);
                let span = self.span(&bytes, |load| self.spots[load].reads.is_some())?;
                let bytes = self.reload(&span, &bytes, ty.as_int())?;
                smallvec![(0, self.assemble(&bytes, ty.as_int())?)]
            }
        };
        Some((name, stores))
    }

    /// A volatile store of a float keeps its width and its place if it stores the same bits as an integer.
    pub(super) fn retype_volatile(&mut self, store: Value, access: Access) {
        let value = &self.function[self.function[store].args[1]];
        let int = value.ty.as_int();
        if !matches!(value.ty, Type::F32 | Type::F64) || !self.is_fast(int, access) {
            return;
        }
        let (name, bits) = match value.op {
            Op::Bitcast if self.function[value.args[0]].ty == int => (STORE_BEFORE_CAST, value.args[0]),
            Op::Const(bits) if self.target.constant_cost(int, bits) < self.target.constant_cost(value.ty, bits) => {
                (STORE_FLOAT_BITS, self.constant(int, bits))
            }
            _ => return,
        };
        if self.graph.ledger.apply(name, self.function[store].origin) {
            self.set_operand(store, 1, bits);
        }
    }
}
