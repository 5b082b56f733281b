//! The memory rewrites. Each gathers what it needs from the program as it is, checks it, and offers an equal term to
//! extraction. An access that is volatile, atomic or pinned keeps its width and its place.

mod bytes;
mod constant;
mod dead;
mod forward;
mod history;
mod lanes;
mod loads;
mod masked;
mod merge;
mod retype;
mod spine;
mod update;
mod vectors;

pub(super) use history::History;

use super::RuleKinds;
use super::ledger::INFER_ALIGNMENT;
use super::program::Combiner;
use crate::dag::{Address, Effect, Location, Moment};
use crate::ir::{Access, AccessFlags, Op, Ordering, Type, Value};

fn is_plain(access: Access) -> bool {
    access.is_simple() && !access.flags.contains(AccessFlags::PINNED)
}

impl Combiner<'_, '_, '_> {
    /// Enters an instruction that is not pure.
    pub(super) fn visit_effect(&mut self, value: Value) {
        if matches!(self.function[value].op, Op::MaskedLoad(access) | Op::MaskedStore(access) if is_plain(access))
            && self.unmask(value)
        {
            return;
        }
        let Some(effect) = self.aliasing.effect(self.function, value) else { return };
        self.infer_alignment(value, &effect);
        match (self.function[value].op, effect) {
            (Op::Load(_), Effect::Read(_)) if self.spots[value].uses == 0 => self.remove(value, None),
            (Op::Load(access), Effect::Read(location)) if is_plain(access) => self.visit_load(value, &location),
            (Op::Store(access), Effect::Write(location)) if is_plain(access) => {
                self.visit_store(value, access, location);
            }
            (Op::Store(access), Effect::Barrier) if access.order == Ordering::NotAtomic => {
                self.retype_volatile(value, access);
                self.history.write(effect, None, self.function[value].origin);
            }
            (_, Effect::Read(_)) => {}
            _ => self.history.write(effect, None, self.function[value].origin),
        }
    }

    /// Makes an instruction just before another, and enters it as if the input had had it.
    fn enter_before(&mut self, old: Value, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.make(op, ty, args, self.spots[old].place.before(), self.function[old].origin);
        self.count(args, 1, None);
        self.spots[value].uses = 1;
        self.inserted.push(value);
        self.visit(value);
        self.function.resolve(value)
    }

    /// The earliest state on which an access can be entered.
    fn earliest(&mut self, access: Value, location: &Location) -> Moment {
        let moment = self.history.earliest(self.aliasing, location);
        if self.options.verify {
            let moved = (self.function[access].origin, &Effect::Read(*location));
            self.checker.allows(self.aliasing, moved, self.history.since(moment));
        }
        moment
    }

    fn infer_alignment(&mut self, value: Value, effect: &Effect) {
        let inst = &self.function[value];
        let (Op::Load(access) | Op::Store(access)) = inst.op else { return };
        let (known, size) = match effect {
            _ if access.order != Ordering::NotAtomic || access.flags.contains(AccessFlags::PINNED) => return,
            Effect::Read(location) | Effect::Write(location) => (location.known_align_log2(), location.size),
            Effect::Barrier => (
                Address::of(self.function, inst.args[0]).align_log2(self.function, self.aliasing.module),
                inst.args.get(1).map_or(inst.ty, |&stored| self.function[stored].ty).bytes(),
            ),
        };
        if let Op::Load(access) | Op::Store(access) = &mut self.function[value].op
            && access.align_log2 < known.min(size.trailing_zeros() as u8)
            && self.graph.ledger.fire(INFER_ALIGNMENT, RuleKinds::empty())
        {
            access.align_log2 = known;
        }
    }
}
