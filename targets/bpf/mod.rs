//! BPF, in both byte orders and at levels v1 to v4.
//!
//! Right code is not enough here: the kernel's verifier must be able to see that it is. `passes` and `policy` keep the
//! forms that it follows, and `btf` describes the result to the loader. The folder `api` is the crate's module
//! `bpf`: it uses the compiler as an embedder does, and so lies above it.

mod assembler;
mod btf;
mod calls;
mod data;
mod emit;
pub(crate) mod features;
mod format;
mod frame;
mod inline_asm;
mod insn;
mod layout;
mod legality;
mod lines;
mod lower;
mod passes;
mod policy;
mod print;
mod program;
mod sources;
pub(crate) mod table;
mod tidy;
mod tuning;
mod usage;

use std::sync::OnceLock;

use object::Endianness;

use crate::ir::{Arena, Function, Module, SymbolId};
use crate::machine::{Backend, Body, Code, RegSet, Registers};
use crate::pipeline::TargetMachine;
use crate::target::{Features, Target};
use crate::{Context, Options, Report, Result};

/// The target for one module.
pub(crate) struct Bpf {
    order: Endianness,
    /// Whether each symbol is a variable in plain memory.
    is_plain: OnceLock<Arena<SymbolId, bool>>,
    /// Made on first use, when the variables that stay are known.
    places: OnceLock<data::Places>,
}

impl Bpf {
    pub fn new(big_endian: bool) -> Bpf {
        let order = if big_endian { Endianness::Big } else { Endianness::Little };
        Bpf { order, is_plain: OnceLock::new(), places: OnceLock::new() }
    }

    fn places(&self, cx: &Context) -> &data::Places {
        self.places.get_or_init(|| data::Places::new(cx.module, cx.options))
    }
}

impl Target for Bpf {
    fn big_endian(&self) -> bool {
        self.order == Endianness::Big
    }

    fn features(&self, options: &Options, function: &Function) -> Result<Features> {
        features::of(options, function)
    }
}

impl TargetMachine for Bpf {
    fn prepare_module(&self, module: &mut Module, options: &Options, _report: &mut Report) -> Result<()> {
        features::check_names(options)?;
        module.big_endian = Some(self.big_endian());
        data::simplify_symbols(module);
        passes::prepare_module(module)?;
        data::raise_alignments(module, options);
        self.is_plain
            .get_or_init(|| module.symbols.items.iter().map(|symbol| data::plain_section(symbol).is_some()).collect());
        Ok(())
    }

    fn prepare_function(&self, function: &mut Function, cx: &mut Context) -> Result<()> {
        passes::prepare_function(function, self.places(cx), cx)
    }

    fn finish_function(&self, function: &mut Function, cx: &mut Context) -> Result<()> {
        passes::finish_function(function, self.places(cx), cx)
    }
}

impl Backend for Bpf {
    fn registers(&self, _function: &Function, _body: &Body, _cx: &Context) -> Registers {
        // No prologue saves anything, but the allocator takes these last, and `r0` is best kept for results.
        let saved = RegSet((program::ALLOCATABLE & !program::LOST_IN_CALLS | program::only(0)).into());
        Registers { usable: RegSet(program::ALLOCATABLE.into()), saved }
    }

    fn emit(&self, function: &Function, body: &mut Body, cx: &mut Context) -> Result<Code> {
        emit::run(function, body, self, cx)
    }
}
