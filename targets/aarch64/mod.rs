//! AArch64 with the AAPCS64, as on Linux.

mod abi;
mod assembler;
mod c_abi;
mod calls;
mod constants;
mod emit;
mod features;
mod form;
mod format;
mod frame;
#[cfg(all(feature = "jit", target_arch = "aarch64"))]
mod host;
mod inline_asm;
mod intrinsics;
mod legality;
mod lower;
mod pairs;
mod passes;
mod relocation;
mod syntax;
pub(crate) mod table;
mod tuning;

use crate::ir::{Function, Param, Passing, Signature, Value};
use crate::machine::{Address, Anchor, ArgumentPlace, Backend, Body, Code, Inst, Reg, Registers, Usage};
use crate::pipeline::{ModulePass, Point, Step, TargetMachine};
use crate::target::{Features, Target};
use crate::{Context, Options, Result};

pub(crate) struct AArch64;

impl Target for AArch64 {
    fn big_endian(&self) -> bool {
        false
    }

    fn features(&self, options: &Options, function: &Function) -> Result<Features> {
        let asked = features::CATALOG.of_function(features::NEON, options, function)?;
        // The helpers are only in a static library, where the JIT cannot find them.
        if options.jit { features::CATALOG.apply(asked, &[Some("-outline-atomics")]) } else { Ok(asked) }
    }
}

impl TargetMachine for AArch64 {
    fn c_abi(&self) -> Option<&'static dyn crate::builder::c::CAbi> {
        Some(&c_abi::Aapcs)
    }

    fn module_passes(&self) -> &'static [ModulePass] {
        passes::MODULE
    }

    fn steps(&self, point: Point) -> &'static [Step] {
        passes::at(point)
    }
}

impl Backend for AArch64 {
    fn registers(&self, function: &Function, body: &Body, cx: &Context) -> Registers {
        frame::registers(function, body, cx)
    }

    /// Only the callee's own `byval` copies are written, and those are reached through a register.
    fn is_constant(&self, address: &Address) -> bool {
        matches!(address.anchor, Anchor::Pool(_) | Anchor::Incoming)
    }

    /// An access that must stay in its place cannot stand for one that may join a pair.
    fn usage(&self, inst: &Inst, function: &Function, _: &Context) -> Usage {
        if pairs::is_pinned(inst, function) { vec![(Value(0), 0)] } else { Usage::new() }
    }

    fn describes_variables(&self) -> bool {
        true
    }

    fn dwarf_register(&self, reg: Reg) -> Option<u16> {
        Some(frame::dwarf(reg).0)
    }

    fn argument_places(&self, signature: &Signature) -> Vec<ArgumentPlace> {
        let place = |(param, location): (&Param, abi::Location)| match (location, param.passing) {
            (abi::Location::Register(reg), _) => ArgumentPlace::Register(reg),
            (abi::Location::Stack(offset), Passing::ByVal { .. }) => ArgumentPlace::Copy(offset),
            (abi::Location::Stack(offset), _) => ArgumentPlace::Stack(offset),
        };
        signature.params.iter().zip(abi::Arguments::of(signature).locations).map(place).collect()
    }

    fn emit(&self, function: &Function, body: &mut Body, cx: &mut Context) -> Result<Code> {
        emit::run(function, body, cx)
    }
}
