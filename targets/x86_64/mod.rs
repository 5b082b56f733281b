//! x86-64 with the System V ABI.

mod abi;
mod assembler;
pub(crate) mod avx512;
mod c_abi;
mod calls;
mod emit;
mod encode;
mod entry;
pub(crate) mod features;
mod float_forms;
mod format;
mod frame;
mod hardening;
mod inline_asm;
mod intrinsics;
mod legality;
mod lower;
mod passes;
mod peephole;
mod plain;
mod prepare;
mod reach;
mod refusals;
pub(crate) mod stack_limit;
mod strict;
pub(crate) mod table;
mod thread_locals;
mod tuning;
mod x87;

use crate::ir::Function;
use crate::machine::{self, Address, Anchor, Backend, Body, Class, Code, Reach, Registers};
use crate::pipeline::{ModulePass, Point, Step, TargetMachine};
use crate::target::{Features, Target};
use crate::{Context, Options, Result};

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

    fn vector_table(&self, features: Features) -> crate::shuffle::VectorTable {
        legality::vector_table(features)
    }

    fn module_passes(&self) -> &'static [ModulePass] {
        passes::MODULE
    }

    fn steps(&self, point: Point) -> &'static [Step] {
        passes::at(point)
    }
}

impl Backend for X86 {
    fn registers(&self, function: &Function, body: &Body, cx: &Context) -> Registers {
        let mut usable = if cx.features.has(features::EVEX) { abi::CLOBBERED } else { abi::ALL }.with(abi::X87);
        if frame::needs_frame_pointer(function, body, cx) {
            usable.remove(table::reg::RBP);
        }
        // The first always needs a SIB byte, and the second a displacement. So does `rbp`, but it needs no REX prefix.
        Registers { usable, saved: abi::saved_by(function), poor_bases: &[table::reg::R12, table::reg::R13] }
    }

    fn reach(&self, body: &Body, cx: &Context) -> Option<Reach> {
        (cx.features.has(features::EVEX) && body.uses(Class::Float)).then_some(avx512::evex::reach)
    }

    /// Only the callee's own `byval` copies are written, and those are reached through a register.
    fn is_constant(&self, address: &Address) -> bool {
        matches!(address.anchor, Anchor::Pool(_) | Anchor::Incoming) || address.mode == lower::Mode::GOT
    }

    fn describes_variables(&self) -> bool {
        true
    }

    fn dwarf_register(&self, reg: machine::Reg) -> Option<u16> {
        // The number of an x87 register is its distance from the top of a stack that moves.
        matches!(reg.class(), machine::Class::Int | machine::Class::Float).then(|| frame::dwarf(reg).0)
    }

    fn argument_places(&self, signature: &crate::ir::Signature) -> Vec<machine::ArgumentPlace> {
        abi::argument_places(signature)
    }

    fn least_spill_bytes(&self) -> u32 {
        4
    }

    fn emit(&self, function: &Function, body: &mut Body, cx: &mut Context) -> Result<Code> {
        // These leave code that no other pass could read, or rely on there being none after them.
        if body.uses(Class::Float) && cx.options.optimize() && cx.features.has(features::AVX) {
            float_forms::run(body);
        }
        if body.uses(Class::Stack) {
            x87::run(body)?;
        }
        emit::run(function, body, cx)
    }
}
