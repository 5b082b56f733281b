//! A function's body: its names, its blocks and its phis.
//!
//! A value that is used before its definition gets a stand-in, which later becomes a copy of it. A block is made when
//! it is first named, and all are put into the text's order at the end. Only then are all edges known, and phis
//! become their arguments.

use std::ops::Range;

use super::Reader;
use super::globals::Header;
use super::lexer::Name;
use super::metadata::Made;
use super::protector::Protector;
use super::records::Records;
use super::types::Ty;
use crate::ir::hash::{Map, Rotated, Set};
use crate::ir::{Arena, Args, Block, Cursor, Function, MdId, Op, Origin, SlotId, SymbolKind, Value};
use crate::{Error, Result};

/// Its entries lie in the order of their making, so those of nearby lines share the cache.
type DenseMap<K, V> = indexmap::IndexMap<K, V, std::hash::BuildHasherDefault<Rotated>>;

/// What `%name` stands for.
#[derive(Clone, Copy)]
pub(super) struct Local {
    pub ty: Ty,
    /// A value, a block, or where an aggregate's values start in `Buffers::parts`.
    pub index: u32,
    defined: bool,
}

/// One `[ value, %from ]` of a phi.
struct Incoming {
    to: Block,
    from: Block,
    param: u32,
    value: Value,
    at: usize,
}

/// What is kept from one function to the next, to save allocations.
#[derive(Default)]
pub(super) struct Buffers<'a> {
    numbered: Vec<Option<Local>>,
    named: DenseMap<Name<'a>, Option<Local>>,
    /// Each name that was used before its definition, and where.
    early_uses: Vec<(Name<'a>, usize)>,
    pub parts: Vec<Value>,
    /// The blocks in the text's order, each with the block of the input that it is part of.
    order: Vec<(Block, Block)>,
    incoming: Vec<Incoming>,
    /// The instructions that compute a phi's constant, and the predecessor that they belong in.
    phi_constants: Vec<(Block, Value)>,
    /// What `llvm.expect` says of a value.
    pub expected: Map<Value, u64>,
    pub named_slots: Set<SlotId>,
    pub records: Records<'a>,
    pub signature: crate::ir::Signature,
}

pub(super) struct Body<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub buffers: &'r mut Buffers<'a>,
    pub ir: Cursor<'r>,
    pub result: Ty,
    /// The block that the current label names. An instruction may end it early, and go on in others.
    pub source_block: Block,
    next_number: u32,
    has_stand_ins: bool,
    pub has_asm_goto: bool,
    /// The slot that the operands of strict floating-point operations pass through.
    /// Whether the current instruction accesses an aggregate, whose type-based tag fits none of its pieces.
    pub split_access: bool,
    /// Whether some lifetime marker could not be traced to its slot, so that none can be trusted.
    pub lost_marker: bool,
    pub protector: Protector,
}

pub(super) fn read<'a>(reader: &mut Reader<'a>, header: &Header<'a>, buffers: &mut Buffers<'a>) -> Result<Function> {
    let symbol = &reader.module.symbols[header.symbol()];
    let (SymbolKind::Function { signature, .. }, Some((opening, lines))) = (&symbol.kind, header.body) else {
        unreachable!("only functions with bodies are read");
    };
    let mut function = Function::new(header.symbol(), signature.clone());
    function.attributes = header.attributes.flags;
    function.settings.clone_from(&header.attributes.settings);
    function.cpu.clone_from(&header.attributes.cpu);
    function.features.clone_from(&header.attributes.features);
    function.origin = Origin { line: header.start.line, debug: symbol.debug.unwrap_or(MdId::NONE) };
    function.insts.items.reserve(lines);

    buffers.numbered.clear();
    buffers.numbered.resize(lines + header.params.len() + 1, None);
    // A table that a large function has grown would be slow to clear for every small one.
    buffers.named = DenseMap::with_capacity_and_hasher(buffers.named.len().min(lines), Default::default());
    (buffers.expected, buffers.named_slots) = Default::default();
    buffers.early_uses.clear();
    buffers.parts.clear();
    buffers.order.clear();
    buffers.incoming.clear();
    let mut body = Body {
        reader,
        buffers,
        ir: Cursor::new(&mut function, Function::ENTRY, Origin::NONE),
        result: header.result,
        source_block: Function::ENTRY,
        next_number: 0,
        has_stand_ins: false,
        has_asm_goto: false,
        split_access: false,
        lost_marker: false,
        protector: Protector::new(&header.attributes),
    };
    let read = body.prologue(header).and_then(|()| {
        body.reader.lex = opening;
        body.blocks()?;
        body.finish()
    });
    match read {
        Ok(()) => Ok(function),
        Err(error) => Err(reader.lex.place(header.start.at, error).within(&reader.module, &function)),
    }
}

impl<'a> Body<'_, 'a> {
    fn prologue(&mut self, header: &Header<'a>) -> Result<()> {
        if let Some(refusal) = &header.attributes.refusal {
            return Err(Error::unsupported(format!("{refusal} is not supported")));
        }
        self.ir.function.entry_data = self.reader.entry_data(&header.entry)?;
        if let Some(personality) = header.personality {
            self.reader.lex = personality;
            self.ir.function.personality = self.reader.symbol_or_null()?;
        }
        let mut params = self.ir.function.blocks[Function::ENTRY].params.clone().into_iter();
        for &(ty, name) in &header.params {
            let values: Args = params.by_ref().take(self.reader.types.count(ty)?).collect();
            self.define(name, ty, &values)?;
        }
        Ok(())
    }

    fn blocks(&mut self) -> Result<()> {
        self.reader.lex.expect(b'{')?;
        loop {
            let at = self.reader.lex.at;
            self.open_block().map_err(|error| self.reader.lex.place(at, error))?;
            while self.ir.function.blocks[self.source_block]
                .insts
                .last()
                .is_none_or(|&last| !self.op(last).is_terminator())
            {
                let at = self.reader.lex.at;
                self.statement().map_err(|error| self.reader.lex.place(at, error))?;
            }
            while self.reader.lex.eat_word("uselistorder") {
                self.reader.lex.skip_item()?;
                self.reader.lex.expect(b',')?;
                self.reader.lex.skip_group()?;
            }
            if self.reader.lex.eat(b'}') {
                return Ok(());
            }
        }
    }

    pub fn op(&self, value: Value) -> Op {
        self.ir.function[value].op
    }

    fn open_block(&mut self) -> Result<()> {
        let mut ahead = self.reader.lex;
        let label =
            matches!(ahead.peek(), b'%' | b'#' | b'}').then_some(None).unwrap_or_else(|| ahead.bare_name().ok());
        let label = if ahead.eat(b':') { label } else { None };
        if label.is_some() {
            self.reader.lex = ahead;
        }
        let name = self.name_or_number(label);
        let known = *self.local(name);
        let block = match known {
            Some(Local { ty: Ty::Label, index, defined: false }) => Block(index),
            Some(_) => return Err(Error::invalid(format!("`%{name}` is already in use"))),
            None if self.buffers.order.is_empty() => Function::ENTRY,
            None => self.ir.function.add_block(),
        };
        *self.local(name) = Some(Local { ty: Ty::Label, index: block.0, defined: true });
        self.source_block = block;
        self.continue_in(block);
        Ok(())
    }

    /// Goes on with the same block of the input in another block of ours.
    pub fn continue_in(&mut self, block: Block) {
        self.ir.block = block;
        self.buffers.order.push((block, self.source_block));
    }

    fn statement(&mut self) -> Result<()> {
        let lex = &mut self.reader.lex;
        self.ir.origin.line = lex.line;
        let name = match lex.peek() {
            b'#' => return self.debug_record(),
            b'%' => Some(lex.name(b'%').and_then(|name| lex.expect(b'=').map(|()| name))?),
            _ => None,
        };
        let made = Made { block: self.ir.block, first: self.ir.function.blocks[self.ir.block].insts.len() };
        let mut values = Args::new();
        self.split_access = false;
        match self.instruction(name, &mut values)? {
            Ty::VOID if name.is_some() => return Err(Error::invalid("this instruction has no value to name")),
            Ty::VOID => {}
            ty => self.define(name, ty, &values)?,
        }
        if self.reader.lex.peek() == b',' { self.attachments(made) } else { Ok(()) }
    }

    #[inline(always)]
    fn local(&mut self, name: Name<'a>) -> &mut Option<Local> {
        match name {
            Name::Number(number) if (number as usize) < self.buffers.numbered.len() => {
                &mut self.buffers.numbered[number as usize]
            }
            _ => self.named_local(name),
        }
    }

    #[inline(never)]
    fn named_local(&mut self, name: Name<'a>) -> &mut Option<Local> {
        self.buffers.named.entry(name).or_default()
    }

    /// What has no name takes the next number.
    #[inline]
    fn name_or_number(&mut self, name: Option<Name<'a>>) -> Name<'a> {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        name
    }

    #[inline]
    fn store(&mut self, ty: Ty, values: &[Value], defined: bool) -> Local {
        if let (Ty::Plain(_), [value]) = (ty, values) {
            return Local { ty, index: value.0, defined };
        }
        self.buffers.parts.extend_from_slice(values);
        Local { ty, index: (self.buffers.parts.len() - values.len()) as u32, defined }
    }

    /// Where an aggregate's values are in `Buffers::parts`.
    pub fn parts(&mut self, local: Local) -> Result<Range<usize>> {
        Ok(local.index as usize..local.index as usize + self.reader.types.count(local.ty)?)
    }

    #[inline]
    fn define(&mut self, name: Option<Name<'a>>, ty: Ty, values: &[Value]) -> Result<()> {
        let name = self.name_or_number(name);
        let local = self.store(ty, values, true);
        match self.local(name).replace(local) {
            None => Ok(()),
            Some(earlier) => self.replace_stand_ins(name, earlier, ty, values),
        }
    }

    #[inline(never)]
    fn replace_stand_ins(&mut self, name: Name<'a>, earlier: Local, ty: Ty, values: &[Value]) -> Result<()> {
        if earlier.defined {
            return Err(Error::invalid(format!("`%{name}` is defined twice")));
        }
        if earlier.ty != ty {
            let at = self.buffers.early_uses.iter().find(|(used, _)| *used == name).map_or(0, |&(_, at)| at);
            return Err(self.reader.mismatch(at, &format!("`%{name}`"), ty, earlier.ty));
        }
        for (offset, &value) in values.iter().enumerate() {
            let stand_in = match ty {
                Ty::Plain(_) => Value(earlier.index),
                _ => self.buffers.parts[earlier.index as usize + offset],
            };
            // Code that never runs may define a value as itself.
            let source = match self.ir.function.resolve(value) {
                source if source == stand_in => self.ir.function.leaf(Op::Undef, self.ir.ty(value)),
                source => source,
            };
            self.ir.function.replace(stand_in, source);
        }
        Ok(())
    }

    /// `%name`, which must have this type.
    #[inline]
    pub fn use_local(&mut self, ty: Ty) -> Result<Local> {
        let at = self.reader.lex.at;
        let name = self.reader.lex.name(b'%')?;
        match *self.local(name) {
            Some(local) if local.ty == ty => Ok(local),
            Some(local) => Err(self.reader.mismatch(at, &format!("`%{name}`"), local.ty, ty)),
            None => self.use_early(name, ty, at),
        }
    }

    #[inline(never)]
    fn use_early(&mut self, name: Name<'a>, ty: Ty, at: usize) -> Result<Local> {
        let local = if ty == Ty::Label {
            Local { ty, index: self.ir.function.add_block().0, defined: false }
        } else {
            self.has_stand_ins = true;
            let scalars = self.reader.types.flatten(ty)?;
            let values: Args =
                scalars.iter().map(|&(ty, _)| self.ir.function.make(Op::Param, ty, &[], Origin::NONE)).collect();
            self.store(ty, &values, false)
        };
        self.buffers.early_uses.push((name, at));
        *self.local(name) = Some(local);
        Ok(local)
    }

    /// `label %name`
    pub fn label(&mut self) -> Result<Block> {
        self.reader.lex.expect_word("label")?;
        self.use_local(Ty::Label).map(|local| Block(local.index))
    }

    /// The value of a name that has been defined with this type.
    pub fn value_named(&mut self, name: Name<'a>, ty: Ty) -> Option<Value> {
        self.local(name).filter(|local| local.defined && local.ty == ty).map(|local| Value(local.index))
    }

    pub fn phi(&mut self, values: &mut Args) -> Result<Ty> {
        let to = self.ir.block;
        if to == Function::ENTRY || !self.ir.function.blocks[to].insts.is_empty() {
            return Err(Error::invalid("phis come first in their block, which is not the entry"));
        }
        self.reader.promises()?;
        let ty = self.reader.ty()?;
        let first_param = self.ir.function.blocks[to].params.len() as u32;
        values.extend(self.reader.types.flatten(ty)?.iter().map(|&(ty, _)| self.ir.function.add_param(to, ty)));
        let mut more = self.reader.lex.peek() == b'[';
        while more {
            let at = self.reader.lex.at;
            let mut inputs = Args::new();
            self.reader.lex.expect(b'[')?;
            self.value(ty, &mut inputs)?;
            self.reader.lex.expect(b',')?;
            let from = Block(self.use_local(Ty::Label)?.index);
            self.reader.lex.expect(b']')?;
            self.buffers.phi_constants.extend(self.ir.function.blocks[to].insts.drain(..).map(|value| (from, value)));
            let incoming = (first_param..).zip(inputs).map(|(param, value)| Incoming { to, from, param, value, at });
            self.buffers.incoming.extend(incoming);
            more = self.reader.lex.eat_operand_comma();
        }
        Ok(ty)
    }

    fn finish(&mut self) -> Result<()> {
        for index in 0..self.buffers.early_uses.len() {
            let (name, at) = self.buffers.early_uses[index];
            if !self.local(name).is_some_and(|local| local.defined) {
                return Err(self.reader.lex.invalid_at(at, format!("`%{name}` is never defined")));
            }
        }
        self.finish_records()?;
        self.place_labels();
        self.pass_arguments()?;
        let function = &mut *self.ir.function;
        for (from, value) in self.buffers.phi_constants.drain(..) {
            let insts = &mut function.blocks[from].insts;
            insts.insert(insts.len() - 1, value);
        }
        if self.has_stand_ins {
            function.resolve_copies();
        }
        if self.has_asm_goto {
            super::exits::share_outputs(function);
        }
        if self.lost_marker {
            for block in &mut function.blocks.items {
                block
                    .insts
                    .retain(|&value| !matches!(function.insts[value].op, Op::LifetimeStart(_) | Op::LifetimeEnd(_)));
            }
        }
        self.protector.decide(function);
        self.order_blocks();
        Ok(())
    }

    fn place_labels(&mut self) {
        let Some(mut labels) = self.reader.labels.remove(&self.ir.function.symbol) else { return };
        for label in &mut labels {
            if let Some(Local { ty: Ty::Label, index, .. }) = *self.local(label.block) {
                self.ir.function.blocks[Block(index)].label = Some(label.symbol);
                label.placed = true;
            }
        }
        self.reader.labels.insert(self.ir.function.symbol, labels);
    }

    /// Turns the inputs of phis into the arguments of edges.
    fn pass_arguments(&mut self) -> Result<()> {
        let function = &mut *self.ir.function;
        let incoming = &self.buffers.incoming;
        let mut inputs: Map<_, _> = Map::with_capacity_and_hasher(incoming.len(), Default::default());
        for input in incoming {
            inputs.entry((input.to, input.from, input.param)).or_insert((input.value, false));
        }
        for &(block, from) in &self.buffers.order {
            for edge in 0..function.blocks[block].edges.len() {
                let to = function.blocks[block].edges[edge].to;
                // The verifier refuses an edge to the entry, whose parameters are no phis.
                let phis = if to == Function::ENTRY { 0 } else { function.blocks[to].params.len() as u32 };
                for param in 0..phis {
                    let Some((value, used)) = inputs.get_mut(&(to, from, param)) else {
                        let line = function[function.terminator(block)].origin.line;
                        let error = Error::invalid(format!("this phi has no value for the branch on line {line}"));
                        return Err(match incoming.iter().find(|input| (input.to, input.param) == (to, param)) {
                            Some(input) => self.reader.lex.place(input.at, error),
                            None => error,
                        });
                    };
                    *used = true;
                    function.blocks[block].edges[edge].args.push(*value);
                }
            }
        }
        if inputs.values().any(|(_, used)| !used)
            && let Some(stray) = incoming.iter().find(|input| !inputs[&(input.to, input.from, input.param)].1)
        {
            return Err(self.reader.lex.invalid_at(stray.at, "this block is not a predecessor"));
        }
        Ok(())
    }

    fn order_blocks(&mut self) {
        let blocks = &mut self.ir.function.blocks;
        let mut place = Arena::filled(blocks.len(), Function::ENTRY);
        (0..).zip(&self.buffers.order).for_each(|(index, &(block, _))| place[block] = Block(index));
        *blocks = self.buffers.order.iter().map(|&(block, _)| std::mem::take(&mut blocks[block])).collect();
        blocks.items.iter_mut().flat_map(|block| &mut block.edges).for_each(|edge| edge.to = place[edge.to]);
    }
}
