//! Calls of the `constrained` intrinsics, which stay calls: see `ir::constrained`.

use super::body::Body;
use super::call::Site;
use super::instruction::predicate;
use super::intrinsic::misused;
use crate::Result;
use crate::ir::Attributes;
use crate::ir::constrained::{Computes, Constrained};

impl Body<'_, '_> {
    /// Takes from the metadata arguments what the call must remember.
    pub fn constrain(&mut self, site: &mut Site) -> Result<()> {
        let kind = site.call.intrinsic().and_then(Constrained::named).ok_or_else(|| misused(site))?;
        if let Computes::Comparison { .. } = kind.computes {
            let op = self.metadata_string(site).and_then(|word| predicate(true, &word));
            let op = op.filter(|op| op.is_float_compare()).ok_or_else(|| misused(site))?;
            site.call.details.get_or_insert_default().predicate = Some(op);
        }
        site.call.attributes = Attributes::NO_UNWIND | Attributes::STRICT_FP;
        // LLVM asks for this attribute, but does not check that it is there.
        self.ir.function.attributes |= Attributes::STRICT_FP;
        Ok(())
    }
}
