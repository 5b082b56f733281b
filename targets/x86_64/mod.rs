//! x86-64 with the System V ABI.

mod abi;
mod assembler;
mod c_abi;
mod calls;
mod emit;
mod encode;
mod entry;
pub(crate) mod features;
mod format;
mod frame;
mod hardening;
mod inline_asm;
mod intrinsics;
mod legality;
mod lower;
mod peephole;
mod policy;
mod prepare;
mod refusals;
pub(crate) mod strict;
pub(crate) mod table;
mod tuning;

use crate::ir::{Function, Module};
use crate::machine::{Address, Anchor, Backend, Body, Code, Registers};
use crate::pipeline::TargetMachine;
use crate::target::{Features, Target};
use crate::{Context, Options, Report, Result};
use hardening::Hardening;

pub(crate) struct X86;

impl Target for X86 {
    fn big_endian(&self) -> bool {
        false
    }

    fn features(&self, options: &Options, function: &Function) -> Result<Features> {
        features::of(options, function)
    }
}

impl TargetMachine for X86 {
    fn c_abi(&self) -> Option<&'static dyn crate::builder::c::CAbi> {
        Some(&c_abi::SystemV)
    }

    fn prepare_module(&self, module: &mut Module, options: &Options, report: &mut Report) -> Result<()> {
        hardening::tracking::spare_direct_callees(module);
        features::check_names(module, options, &mut report.warnings)
    }

    fn prepare_function(&self, function: &mut Function, cx: &mut Context) -> Result<()> {
        features::check_needs(function, cx.features)?;
        refusals::check_signatures(function, cx.features)?;
        prepare::run(function, cx.features)?;
        hardening::prepare(function, cx)
    }

    fn finish_function(&self, function: &mut Function, cx: &mut Context) -> Result<()> {
        prepare::align_slots(function);
        legality::choose_streams(function, cx.features);
        if cx.options.optimize() {
            prepare::factor_products(function);
        }
        if Hardening::of(cx).tracks_branches {
            hardening::tracking::disguise_constants(function);
        }
        Ok(())
    }
}

impl Backend for X86 {
    fn registers(&self, function: &Function, body: &Body, cx: &Context) -> Registers {
        let mut usable = abi::ALL;
        if frame::needs_frame_pointer(function, body, cx) {
            usable.remove(table::reg::RBP);
        }
        Registers { usable, saved: abi::saved_by(function) }
    }

    /// Only the callee's own `byval` copies are written, and those are reached through a register.
    fn is_constant(&self, address: &Address) -> bool {
        matches!(address.anchor, Anchor::Pool(_) | Anchor::Incoming) || address.mode == lower::Mode::GOT
    }

    fn improve(&self, function: &Function, body: &mut Body, registers: &Registers) {
        peephole::improve(function, body, registers.saved);
    }

    fn emit(&self, function: &Function, body: &mut Body, cx: &mut Context) -> Result<Code> {
        refusals::check_frame_pointer(function, body)?;
        if cx.options.optimize() && !peephole::is_plain(function, body) {
            peephole::shorten_all(body);
        }
        emit::run(function, body, cx)
    }
}
