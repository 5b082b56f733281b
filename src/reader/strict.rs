//! The `constrained` intrinsics: floating-point operations that depend on the rounding mode and raise flags.
//!
//! Each becomes the ordinary operation, with its operands loaded from a volatile slot and its result stored there. So no
//! stage can fold it, drop it, or move it across a call that changes the mode or tests the flags.

use super::body::Body;
use super::call::Site;
use super::instruction::{Kind, predicate};
use super::intrinsic::misused;
use crate::Result;
use crate::ir::intrinsics::{operation, stem};
use crate::ir::{Access, AccessFlags, Args, Attributes, Call, Callee, Op, Slot, Type, Value};

pub(super) const PREFIX: &str = "llvm.experimental.constrained.";

const VOLATILE: Access = Access { flags: AccessFlags::VOLATILE, ..Access::aligned(16) };

impl Body<'_, '_> {
    pub fn strict_operation(&mut self, site: &Site) -> Result<Value> {
        let name = site.call.intrinsic().unwrap_or_default().replacen(PREFIX, "llvm.", 1);
        let [result] = site.call.signature.results[..] else { return Err(misused(site)) };
        let reloaded = |&operand: &Value| {
            let slot = self.store_strictly(operand);
            self.ir.load(self.ir.ty(operand), slot, VOLATILE)
        };
        let (operands, stem): (Args, _) = (site.operands.iter().map(reloaded).collect(), stem(&name));
        let value = match (Kind::of(stem.as_bytes()), operation(stem), &operands[..]) {
            (.., &[a, b]) if matches!(stem, "fcmp" | "fcmps") => {
                let op = self.metadata_string(site).and_then(|word| predicate(true, &word));
                self.compare(op.ok_or_else(|| misused(site))?, a, b)
            }
            // `nearbyint` differs from `rint` in raising no flag, so it is left to the library.
            (_, Some((op, count)), _) if count == operands.len() && stem != "nearbyint" => {
                self.ir.op(op, result.ty, &operands)
            }
            (Some(Kind::Binary(op)), _, [_, _]) | (Some(Kind::Cast(op)), _, [_]) => {
                self.ir.op(op, result.ty, &operands)
            }
            _ => {
                let call = Call::new(Callee::Intrinsic(name.as_str().into()), site.call.signature.clone());
                self.ir.call(Call { attributes: Attributes::NO_UNWIND, ..call }, &operands)[0]
            }
        };
        self.store_strictly(value);
        Ok(value)
    }

    /// Gives the slot's address.
    fn store_strictly(&mut self, value: Value) -> Value {
        let (size, slots) = (self.ir.ty(value).bytes().next_multiple_of(16), &mut self.ir.function.slots);
        let slot = *self.strict_slot.get_or_insert_with(|| slots.push(Slot::new(16, VOLATILE.align_log2)));
        slots[slot].size = slots[slot].size.max(size.into());
        let address = self.ir.function.leaf(Op::Slot(slot), Type::PTR);
        self.ir.store(address, value, VOLATILE);
        address
    }
}
