//! `lfence`, which lets nothing start until all before it is done.
//!
//! Against load value injection, one follows the entry and every load, so that no value is used while it may still be a
//! guess. To suppress side effects, one precedes every access and branch, so that none happens on a mispredicted path.

use iced_x86::{Code, Mnemonic};

use super::super::emit::Emitter;
use super::super::features::{LVI_LOAD_HARDENING, SESES};
use crate::machine::Arg;
use crate::target::Features;

pub(super) const LFENCE: [u8; 3] = [0x0f, 0xae, 0xe8];

pub(crate) struct Fences {
    after_loads: bool,
    before_effects: bool,
    /// A load's fence waits for the next instruction, so that the unwind table can first say what the load did.
    is_due: bool,
    /// Where the last prefix ends. Nothing may come between it and its instruction.
    prefixed: Option<u32>,
}

impl Fences {
    pub fn new(features: Features) -> Fences {
        let after_loads = features.has(LVI_LOAD_HARDENING);
        Fences { after_loads, before_effects: features.has(SESES), is_due: after_loads, prefixed: None }
    }
}

impl Emitter<'_> {
    pub(super) fn fence(&mut self) {
        self.fences.is_due = false;
        self.bytes(&LFENCE);
    }

    /// Writes the fence that an earlier load is owed.
    pub fn settle_loads(&mut self) {
        if self.fences.is_due {
            self.fence();
        }
    }

    /// Comes before an access to memory or a branch.
    pub fn before_effect(&mut self) {
        if (self.fences.is_due || self.fences.before_effects) && self.fences.prefixed != Some(self.offset()) {
            self.fence();
        }
    }

    /// Comes after code that may have loaded something.
    pub fn after_load(&mut self) {
        self.fences.is_due = self.fences.after_loads;
    }

    /// A prefix of an access or a branch.
    pub fn prefix(&mut self, byte: u8) {
        self.before_effect();
        self.bytes(&[byte]);
        self.fences.prefixed = Some(self.offset());
    }

    /// Comes before each instruction that is encoded.
    #[inline]
    pub fn fence_around(&mut self, code: Code, args: &[Arg]) {
        use Mnemonic::*;
        if !self.fences.after_loads && !self.fences.before_effects {
            return;
        }
        let (accesses, loads) = match (code.mnemonic(), args) {
            (Lea, _) => (false, false),
            (Push, _) | (Mov | Movss | Movsd | Movups | Vmovss | Vmovsd | Vmovups, [Arg::Address(_), ..]) => {
                (true, false)
            }
            (Pop, _) => (true, true),
            _ => [args.iter().any(|arg| matches!(arg, Arg::Address(_))); 2].into(),
        };
        if accesses {
            self.before_effect();
        } else {
            self.settle_loads();
        }
        if loads {
            self.after_load();
        }
    }
}
