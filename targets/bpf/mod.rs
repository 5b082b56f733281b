//! BPF, in both byte orders and at levels v1 to v4.
//!
//! Right code is not enough here: the kernel's verifier must be able to see that it is. `passes` and `policy` keep the
//! forms that it follows, `verifier` is a model of it, `repair` mends what that objects to, and `btf` describes the
//! result to the loader. The folder `api` is the crate's module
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
mod prototypes;
mod regions;
mod repair;
mod slot_uses;
mod sources;
pub(crate) mod table;
mod tidy;
mod tuning;
mod usage;
mod verifier;

use std::sync::OnceLock;

use object::Endianness;

use crate::ir::{Arena, Function, Module, SymbolId};
use crate::machine::{Anchor, Backend, Body, Code, Inst, Label, RegSet, Registers, Row, Usage};
use crate::pipeline::{Mender, ModulePass, Point, Step, TargetMachine};
use crate::target::{Features, Target};
use crate::{Context, Options, Result};

/// The target for one module.
pub(crate) struct Bpf {
    order: Endianness,
    /// Whether each symbol is a variable in plain memory.
    is_plain: OnceLock<Arena<SymbolId, bool>>,
    /// Made on first use, when the variables that stay are known.
    places: OnceLock<data::Places>,
    callees: verifier::Callees,
}

impl Bpf {
    pub fn new(big_endian: bool) -> Bpf {
        let order = if big_endian { Endianness::Big } else { Endianness::Little };
        Bpf { order, is_plain: OnceLock::new(), places: OnceLock::new(), callees: verifier::Callees::default() }
    }

    /// Notes what the combiner and the emitter will ask of the module's variables.
    fn survey_variables(&self, module: &mut Module, options: &Options) {
        data::raise_alignments(module, options);
        let symbols = module.symbols.items.iter();
        self.is_plain.get_or_init(|| symbols.map(|symbol| data::plain_section(symbol).is_some()).collect());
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
    fn module_passes(&self) -> &'static [ModulePass] {
        passes::MODULE
    }

    fn steps(&self, point: Point) -> &'static [Step] {
        passes::at(point)
    }

    fn mender(&self) -> Option<&dyn Mender> {
        Some(self)
    }
}

impl Backend for Bpf {
    fn registers(&self, _function: &Function, _body: &Body, _cx: &Context) -> Registers {
        // No prologue saves anything, but the allocator takes these last, and `r0` is best kept for results.
        let usable = RegSet((1 << insn::FP) - 1);
        Registers { usable, saved: usable.without(calls::LOST_IN_CALLS).with(table::reg::R0.into()), poor_bases: &[] }
    }

    /// A loader makes what it cannot resolve an invalid instruction, which must stay unreached.
    fn can_speculate(&self, inst: &Inst, _row: &Row, cx: &Context) -> bool {
        match inst.address.anchor {
            Anchor::Symbol(symbol) => data::plain_section(&cx.module.symbols[symbol]).is_some(),
            Anchor::Patched(_) => false,
            _ => true,
        }
    }

    fn usage(&self, inst: &Inst, function: &Function, cx: &Context) -> Usage {
        usage::of(inst, function, cx.module)
    }

    fn can_fall_through(&self, body: &Body, label: Label, edge: usize, cx: &Context) -> bool {
        layout::jump_along(body, label, 1 - edge, cx.features).is_some()
    }

    fn fall_throughs(&self, body: &Body, reachable: &[Label], cx: &Context) -> Option<Vec<(Label, Label)>> {
        Some(layout::fall_throughs(body, reachable, cx.features))
    }

    fn emit(&self, function: &Function, body: &mut Body, cx: &mut Context) -> Result<Code> {
        emit::run(function, body, self.order, cx)
    }
}
