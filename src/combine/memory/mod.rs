//! The memory rewrites. Each gathers what it needs from the program as it is, checks it, and offers an equal term to
//! extraction. None touches an access that is volatile, atomic or pinned.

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

pub(super) use history::History;

use super::RuleKinds;
use super::ledger::INFER_ALIGNMENT;
use super::program::Combiner;
use crate::dag::Effect;
use crate::ir::{Access, AccessFlags, Op, Type, Value};

fn is_plain(access: Access) -> bool {
    access.is_simple() && !access.flags.contains(AccessFlags::PINNED)
}

impl Combiner<'_, '_, '_> {
    /// Enters an instruction that is not pure.
    pub(super) fn visit_effect(&mut self, value: Value, history: &mut History) {
        if matches!(self.function[value].op, Op::MaskedLoad(access) | Op::MaskedStore(access) if is_plain(access))
            && self.unmask(value, history)
        {
            return;
        }
        let Some(effect) = self.aliasing.effect(self.function, value) else { return };
        self.infer_alignment(value, &effect);
        match (self.function[value].op, effect) {
            (Op::Load(_), Effect::Read(_)) if self.spots[value].uses == 0 => self.remove(value, None),
            (Op::Load(access), Effect::Read(location)) if is_plain(access) => {
                self.visit_load(value, &location, history)
            }
            (Op::Store(access), Effect::Write(location)) if is_plain(access) => {
                self.visit_store(value, access, location, history);
            }
            (_, Effect::Read(_)) => {}
            _ => history.write(effect, None, self.function[value].origin),
        }
    }

    /// Makes an instruction just before another, and enters it as if the input had had it.
    fn enter_before(&mut self, old: Value, op: Op, ty: Type, args: &[Value], history: &mut History) -> Value {
        let value = self.make(op, ty, args, self.spots[old].place.before(), self.function[old].origin);
        self.count(args, 1, None);
        self.spots[value].uses = 1;
        self.inserted.push(value);
        self.visit(value, history);
        self.function.resolve(value)
    }

    fn infer_alignment(&mut self, value: Value, effect: &Effect) {
        let (Effect::Read(location) | Effect::Write(location)) = effect else { return };
        let known = location.known_align_log2();
        if let Op::Load(access) | Op::Store(access) = &mut self.function[value].op
            && access.align_log2 < known.min(location.size.trailing_zeros() as u8)
            && self.graph.ledger.fire(INFER_ALIGNMENT, RuleKinds::empty())
        {
            access.align_log2 = known;
        }
    }
}
