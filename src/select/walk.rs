//! The walk over a function: blocks, edges, and the instructions that every target treats alike.

use fxhash::FxHashMap;

use super::facts::Facts;
use super::pattern::Index;
use super::{Lowering, Selector, by_products};
use crate::dag::Chains;
use crate::ir::{
    Arena, Attributes, Block, Call, CallConv, Callee, Edge, Extension, Function, Op, Param, Tail, Type, Value,
};
use crate::machine::{Arg, Body, Class, FrameSlot, Inst, Label, MachineBlock, Reg, Successor, row};
use crate::target::Features;
use crate::{Context, Error, Result};

pub(crate) fn run(
    function: &mut Function,
    chains: Chains,
    backend: &dyn Lowering,
    body: &mut Body,
    cx: &mut Context,
) -> Result<()> {
    let comes_with = if cx.options.optimize() { by_products::pair(function, backend) } else { Default::default() };
    let facts = Facts::new(function, chains, cx.options.optimize() || cx.target.has_verifier());
    let function = &*function;
    let tables = backend.tables();
    body.rows = tables.rows;
    body.codes = tables.codes;
    let slots = function.slots.items.iter();
    body.slots.items.extend(slots.map(|slot| FrameSlot { size: slot.size, align_log2: slot.align_log2, used: false }));
    body.returns_twice = function.calls_returns_twice();
    body.locates_faults = cx.options.locates_faults();
    body.insts.reserve(function.insts.len() + 2 * function.blocks.len());
    let labels = make_blocks(function, &facts, body);
    cx.with_tables(|cx, indices: &mut FxHashMap<Features, Index>| -> Result<()> {
        let index = indices.entry(cx.features).or_default();
        let mut selector = Selector {
            function,
            cx,
            body,
            current: function.terminator(Function::ENTRY),
            block: Function::ENTRY,
            exception: [Reg::NONE; 2],
            backend,
            tables,
            facts: &facts,
            index,
            before_loop: None,
            position: 0,
            regs: Arena::filled(function.insts.len(), Reg::NONE),
            aliases: Vec::with_capacity(function.insts.len()),
            pooled: Default::default(),
            named_slots: Vec::new(),
            folded_effects: Default::default(),
            hoisted: Default::default(),
            hoisted_addresses: Default::default(),
            comes_with,
            by_products: Default::default(),
        };
        for &block in facts.flow.order.iter().rev() {
            selector.select_block(block, &labels).map_err(|error| error.at(function[selector.current].origin))?;
        }
        if function.tracker.is_some() {
            let needed = selector.regs.iter().filter(|(_, reg)| reg.is_some());
            selector.body.holders.values.extend(needed.map(|(value, &reg)| (reg, value)));
        }
        selector.body.rename(&selector.aliases);
        Ok(())
    })?;
    body.insts.reverse();
    let total = body.insts.len() as u32;
    for block in &mut body.blocks.items {
        (block.start, block.end) = (total - block.end, total - block.start);
    }
    Ok(())
}

const UNLABELLED: Label = Label(u32::MAX);

fn landing_pad(function: &Function, block: Block) -> Option<crate::ir::PadId> {
    match function[function.blocks[block].insts[0]].op {
        Op::LandingPad(pad) => Some(pad),
        _ => None,
    }
}

/// Whether an edge gets a block of its own, where the allocator can put moves.
fn is_split(function: &Function, facts: &Facts, terminator: Op, edge: &Edge) -> bool {
    !matches!(terminator, Op::Jump)
        && (facts.flow.predecessors[edge.to] > 1 || !edge.args.is_empty() || landing_pad(function, edge.to).is_some())
}

/// Makes the machine blocks, with those of a block's edges right behind it.
fn make_blocks(function: &Function, facts: &Facts, body: &mut Body) -> Arena<Block, Label> {
    let flow = &facts.flow;
    let mut labels = Arena::filled(function.blocks.len(), Body::ENTRY);
    let blocks = &mut body.blocks;
    let add = |blocks: &mut Arena<Label, MachineBlock>, frequency, loop_depth| {
        let rank = blocks.len() as u32;
        let opens_frame = rank == 0;
        blocks.push(MachineBlock { frequency, loop_depth, rank, has_frame: true, opens_frame, ..Default::default() })
    };
    for &block in &flow.order {
        let data = &function.blocks[block];
        let frequency = flow.frequencies[block];
        let label = add(blocks, frequency, flow.depths[block]);
        labels[block] = label;
        let terminator = function[function.terminator(block)].op;
        blocks[label].symbol = data.label;
        if let Op::Invoke(_) = terminator {
            blocks[label].pad = landing_pad(function, data.edges[1].to);
        }
        for (edge, &probability) in data.edges.iter().zip(flow.probabilities(block)) {
            // The target may have no label yet. `select_block` fills that in.
            let mut to = UNLABELLED;
            if is_split(function, facts, terminator, edge) {
                let between = add(blocks, frequency * probability, flow.depths[block].min(flow.depths[edge.to]));
                blocks[between].successors.push(Successor { to, probability: 1.0 });
                to = between;
            }
            blocks[label].successors.push(Successor { to, probability });
        }
    }
    labels
}

impl<'a> Selector<'a, '_> {
    /// Runs `emit`, and turns what it emitted round: the whole function is turned back at the end.
    #[inline]
    fn backwards<R>(&mut self, emit: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let start = self.body.insts.len();
        let result = emit(self)?;
        if self.body.insts.len() > start + 1 {
            self.body.insts[start..].reverse();
        }
        Ok(result)
    }

    fn jump(&mut self, from: Label, edge: &Edge) -> Result<()> {
        for &arg in &edge.args {
            let reg = self.reg(arg)?;
            self.body.blocks[from].args.push(reg);
        }
        if landing_pad(self.function, edge.to).is_some() {
            self.body.blocks[from].args.extend(self.exception);
        }
        self.body.insts.push(Inst::new(row::JUMP, self.current));
        Ok(())
    }

    fn select_block(&mut self, block: Block, labels: &Arena<Block, Label>) -> Result<()> {
        let label = labels[block];
        let function = self.function;
        let data = &function.blocks[block];
        (self.block, self.current) = (block, function.terminator(block));
        self.before_loop = self.facts.flow.hoist_to[block];
        if self.body.blocks[label].pad.is_some() {
            self.exception = [self.temp(Class::Int, 8), self.temp(Class::Int, 8)];
        }
        // The blocks on its edges come after it, and so are selected before it.
        for (number, edge) in data.edges.iter().enumerate().rev() {
            let between = self.body.blocks[label].successors[number].to;
            if between == UNLABELLED {
                self.body.blocks[label].successors[number].to = labels[edge.to];
                continue;
            }
            if function[self.current].op == Op::IndirectJump {
                return Err(Error::internal("the target of an indirect jump has another predecessor"));
            }
            self.body.blocks[between].successors[0].to = labels[edge.to];
            self.body.blocks[between].start = self.body.insts.len() as u32;
            self.backwards(|this| this.jump(between, edge))?;
            self.body.blocks[between].end = self.body.insts.len() as u32;
        }
        self.body.blocks[label].start = self.body.insts.len() as u32;
        for &param in if block == Function::ENTRY { &[] } else { &data.params[..] } {
            let reg = self.own_reg(param);
            self.body.blocks[label].params.push(reg);
        }
        let mut remaining = data.insts.len();
        let mut has_hoisted = !self.hoisted.is_empty() || !self.hoisted_addresses.is_empty();
        if let Some((position, call)) = self.tail_call(block) {
            (self.position, self.current) = (position, data.insts[position]);
            if self.backwards(|this| this.backend.lower_tail_call(this, this.current, call))? {
                remaining = position;
            }
        }
        for (position, &value) in data.insts[..remaining].iter().enumerate().rev() {
            // A value whose register nobody has asked for is dead, or has been folded by all its users.
            if self.is_needed(value) || function[value].op.has_effect() && !self.has_folded(value) {
                self.position = position;
                self.current = value;
                self.backwards(|this| this.select(value, label))?;
            }
            if std::mem::take(&mut has_hoisted) {
                self.make_hoisted()?;
            }
        }
        if block == Function::ENTRY {
            self.current = data.insts[0];
            self.backwards(|this| {
                data.params
                    .iter()
                    .zip(&function.signature.params)
                    .for_each(|(&value, param)| this.receive(value, param));
                Ok(())
            })?;
            self.backwards(|this| this.backend.lower_entry(this))?;
        }
        self.body.blocks[label].end = self.body.insts.len() as u32;
        Ok(())
    }

    fn has_folded(&mut self, effect: Value) -> bool {
        !self.folded_effects.is_empty() && self.folded_effects.remove(&effect)
    }

    /// Makes the constants of the loop that follows, just before the terminator.
    fn make_hoisted(&mut self) -> Result<()> {
        for (leaf, reg) in self.hoisted.remove(&self.block).unwrap_or_default() {
            self.aliases[reg.index()] = self.backwards(|this| this.reg(leaf))?;
        }
        for (row, address, reg) in self.hoisted_addresses.remove(&self.block).unwrap_or_default() {
            self.aliases[reg.index()] = self.backwards(|this| Ok(this.emit(row, &[Arg::Address(address)])))?;
        }
        Ok(())
    }

    /// The place of a call whose results the block returns, with nothing else left to do.
    fn tail_call(&self, block: Block) -> Option<(usize, &'a Call)> {
        let function = self.function;
        let (&last, rest) = function.blocks[block].insts.split_last()?;
        if function[last].op != Op::Return {
            return None;
        }
        let position =
            rest.iter().rposition(|&value| !matches!(function[value].op, Op::Result(_) | Op::LifetimeEnd(_)))?;
        let Op::Call(call) = function[rest[position]].op else { return None };
        let call = &function.calls[call];
        let passes_on = function[last].args.iter().zip(0..).all(|(&arg, number)| {
            function[arg].op == Op::Undef
                || function[arg].op == Op::Result(number) && function[arg].args[0] == rest[position]
        });
        let wanted = match call.tail {
            Tail::No => false,
            Tail::May if function.attributes.contains(Attributes::NO_TAIL_CALLS) => false,
            // `tailcc` promises the jump at every level.
            Tail::May => {
                self.cx.options.optimize() || [call.signature.conv, function.signature.conv] == [CallConv::Tail; 2]
            }
            Tail::Must => true,
        };
        let is_safepoint =
            call.details.as_ref().is_some_and(|details| details.safepoint.is_some() || details.patch_bytes > 0);
        let is_plain = matches!(call.callee, Callee::Pointer) && !is_safepoint;
        (wanted && passes_on && is_plain && !self.body.returns_twice).then_some((position, call))
    }

    fn select(&mut self, value: Value, label: Label) -> Result<()> {
        let function = self.function;
        let inst = &function[value];
        let reg = match inst.op {
            Op::LifetimeStart(_) | Op::LifetimeEnd(_) => return Ok(()),
            Op::Result(number) => {
                if let Some(call) = function[inst.args[0]].op.call()
                    && !self.backend.lower(self, value)?
                {
                    self.receive(value, &function.calls[call].signature.results[usize::from(number)]);
                }
                return Ok(());
            }
            Op::Jump => return self.jump(label, &function.blocks[self.block].edges[0]),
            Op::LandingPad(_) => {
                let regs = [self.temp(Class::Int, 8), self.temp(Class::Int, 8)];
                self.body.blocks[label].params.extend(regs);
                self.results().into_iter().for_each(|(number, result)| self.define(result, regs[number]));
                return Ok(());
            }
            _ if let Some(&main) = self.comes_with.get(&value) => {
                self.own_reg(main);
                self.by_products.insert(main, value);
                return Ok(());
            }
            Op::PtrToInt | Op::IntToPtr => self.reg(inst.args[0])?,
            // It takes a register for one of another size.
            Op::Shuffle(mask) if crate::legalize::is_run(&function.masks[mask], 0) => self.reg(inst.args[0])?,
            Op::Trunc
                if let Some(extension) = self.early_extension(value)
                    && self.is_word(inst.args[0]) =>
            {
                let whole = self.reg(inst.args[0])?;
                self.emit(extension, &[Arg::Reg(whole)])
            }
            Op::Machine(row) | Op::MachineEffect(row) => self.emit_on(row, &inst.args)?,
            // The target is asked first, since a pattern may raise other float flags than are due.
            op if function.is_watched(op) && self.backend.lower(self, value)? => return Ok(()),
            op => match self.apply_pattern(value)? {
                Some(reg) => reg,
                None if self.backend.lower(self, value)? => return Ok(()),
                None if op == Op::Opaque || op == Op::Bitcast && self.same_class(value, inst.args[0]) => {
                    self.reg(inst.args[0])?
                }
                None => return Err(self.refusal(value)),
            },
        };
        if self.is_needed(value) && !reg.is_some() {
            return Err(Error::internal("a pattern gave no register for a value that is used"));
        }
        if let Some(&by_product) = self.by_products.get(&value) {
            let second = self.last_inst().regs[1];
            self.define(by_product, second);
        }
        if !self.retarget(value, reg) {
            self.define(value, reg);
        }
        Ok(())
    }

    /// Makes the last instruction write the value's own register in place of `reg`, if that is the newest and its result.
    fn retarget(&mut self, value: Value, reg: Reg) -> bool {
        let own = self.regs[value];
        let body = &mut *self.body;
        let Some(last) = body.insts.last_mut() else {
            return false;
        };
        if !(own.is_some() && reg == Reg::virtual_at(body.virtuals.len() - 1)) {
            return false;
        }
        if last.regs[0] != reg || !body.rows[usize::from(last.row)].operands[0].role.is_result() {
            return false;
        }
        last.regs[0] = own;
        self.aliases.pop();
        let written = body.virtuals.pop().map_or(0, |newest| newest.bytes);
        // The zeros above a narrow integer may be relied on, but not the other lanes beside a float.
        let own = &mut body.virtuals[own.index()];
        if own.class != Class::Float || written > 16 {
            own.bytes = written.max(own.bytes);
        }
        true
    }

    /// The row that extends a value where it is made, if that spares its users their own extensions.
    fn early_extension(&self, value: Value) -> Option<u16> {
        let pays = self.facts.definitions[value].is_extended && self.cx.options.optimize();
        if pays { self.backend.zero_extension() } else { None }
    }

    /// A load is left to the patterns, which may read just the part that is needed. So is arithmetic that they can fold.
    fn is_word(&self, value: Value) -> bool {
        self.function[value].ty == Type::I64
            && match self.function[value].op {
                Op::Load(_) => false,
                Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => !self.is_private(value),
                _ => true,
            }
    }

    /// Makes a passed `i1` 0 or 1, and extends an `i32` early. Whoever defines the value from here on defines it as it was passed.
    fn receive(&mut self, value: Value, param: &Param) {
        if param.ty == Type::I1 && param.extension != Extension::Zero && self.is_needed(value) {
            let passed = self.temp(Class::Int, 1);
            let clean = self.backend.low_bit(self, passed);
            self.define(value, clean);
            self.regs[value] = passed;
        } else if let Some(extension) = self.early_extension(value)
            && self.is_needed(value)
        {
            let passed = self.temp(Class::Int, 4);
            let clean = self.emit(extension, &[Arg::Reg(passed)]);
            self.define(value, clean);
            self.regs[value] = passed;
        }
    }

    fn same_class(&self, a: Value, b: Value) -> bool {
        self.backend.class_of(self.function[a].ty) == self.backend.class_of(self.function[b].ty)
    }
}
