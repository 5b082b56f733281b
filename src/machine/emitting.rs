//! What every emitter of native code records in the same way: the entry, positions, and the places of labels.

use super::{Anchor, Body, Code, Inst, Label, PatchSite, Referent};
use crate::ir::{Arena, Function, Origin, Setting};
use crate::{Context, Error, Options, Result};

const MAX_NOPS: u64 = 1 << 16;

impl Referent {
    /// What an anchor stands for, if it is outside the frame.
    pub fn of(anchor: Anchor, function: &Function) -> Option<Referent> {
        Some(match anchor {
            Anchor::Symbol(symbol) => Referent::Symbol(symbol),
            Anchor::Runtime(name) => Referent::Named(function.names[name].clone()),
            Anchor::Pool(index) => Referent::Pool(index),
            Anchor::JumpTable(index) => Referent::JumpTable(index),
            _ => return None,
        })
    }
}

impl Body {
    /// The blocks that an indirect jump or the unwinder may go to.
    pub fn landing_blocks(&self) -> Arena<Label, bool> {
        let mut lands: Arena<Label, bool> = self.blocks.items.iter().map(|block| block.symbol.is_some()).collect();
        for block in self.order.iter().map(|&label| &self.blocks[label]).filter(|block| block.pad.is_some()) {
            lands[block.successors[1].to] = true;
        }
        lands
    }
}

impl Code {
    /// Fills in what stands before the entry, and gives the number of no-ops that are to follow the landing mark.
    ///
    /// ```text
    /// `prefix` data          <- aligned as the function asks
    /// no-ops                 <- the patch site, if there are any here
    /// `!func_sanitize` words
    /// `prologue` data        <- the function's address
    /// a landing mark
    /// no-ops                 <- else the patch site
    /// ```
    pub fn begin(&mut self, function: &Function, nop: &[u8], cx: &Context) -> Result<usize> {
        let count = |setting| match function.settings.number(setting).unwrap_or(0) {
            count @ ..=MAX_NOPS => Ok(count as usize),
            _ => Err(Error::limit(format!("a patchable entry may have at most {MAX_NOPS} no-ops"))),
        };
        // A patcher may jump to any of these, so each is an instruction of its own.
        let mut before = nop.repeat(count(Setting::PatchablePrefix)?);
        let is_site_before = !before.is_empty();
        let nops_after = count(Setting::PatchableEntry)?;
        if let Some(data) = &function.entry_data {
            let type_words = data.type_words(cx.module)?;
            let is_exported = !cx.module.symbols[function.symbol].is_local();
            if cx.options.jit && is_exported && data.prefix.bytes.len() + type_words.len() > 0 {
                return Err(Error::unsupported(
                    "in the JIT, only a local function can have `prefix` data or `!func_sanitize`, since the address \
                     of any other is a stub's",
                ));
            }
            before.extend(type_words.into_iter().flat_map(u32::to_le_bytes));
            self.prefix = data.prefix.clone();
            self.prologue = data.prologue.clone();
        }
        if is_site_before || nops_after > 0 {
            let list = function.settings.text(Setting::PatchableSection).filter(|name| !name.is_empty());
            let offset = if is_site_before { -(before.len() as i64) } else { 0 };
            self.patch_site = Some(PatchSite { offset, list: list.unwrap_or("__patchable_function_entries").into() });
        }
        self.prefix.bytes.append(&mut before);
        Ok(nops_after)
    }

    /// Says where the no-ops after the entry start.
    pub fn note_patch_site(&mut self, offset: u32) {
        if let Some(site) = self.patch_site.as_mut().filter(|site| site.offset == 0) {
            site.offset = offset.into();
        }
    }

    /// Whether anybody will ask where its instructions are, or what they were made for.
    pub fn is_described(&self, options: &Options) -> bool {
        self.subprogram().is_some() || self.steps.is_some() || options.snapshots.is_some()
    }

    /// An instruction without a position goes on with the last one, unless a fault would be blamed on that.
    pub fn is_located(&self, inst: &Inst, function: &Function, body: &Body) -> bool {
        function.location(function[inst.blamed].origin.debug).present().is_some()
            || self.subprogram().is_none()
            || body.locates_faults && function.may_fault(inst.blamed)
    }

    pub fn note_origin(&mut self, offset: u32, origin: Origin, options: &Options) {
        let is_watched = options.snapshots.is_some();
        let differs = |&(_, last): &(u32, Origin)| last.debug != origin.debug || is_watched && last != origin;
        if (is_watched || self.subprogram().is_some()) && self.origins.last().is_none_or(differs) {
            self.origins.push((offset, origin));
        }
    }

    /// Up to here, jump tables, landing pads and exits have held the numbers of labels. They now get their offsets.
    pub fn place_labels(&mut self, function: &Function, body: &Body, offsets: &Arena<Label, u32>) {
        let mut labelled = fxhash::FxHashMap::default();
        for &label in &body.order {
            labelled.extend(body.blocks[label].symbol.map(|symbol| (symbol, offsets[label])));
        }
        // A labelled block that nothing can reach still needs an address.
        let symbols = function.blocks.items.iter().filter_map(|block| block.label);
        self.labels = symbols.map(|symbol| (symbol, labelled.get(&symbol).copied().unwrap_or(0))).collect();
        let landings = self.calls.iter_mut().filter_map(|call| call.landing.as_mut().map(|(label, _)| label));
        let exits = self.fragments.iter_mut().flat_map(|inline| &mut inline.exits);
        for label in self.jump_tables.iter_mut().flatten().chain(landings).chain(exits) {
            *label = offsets[Label(*label)];
        }
    }
}
