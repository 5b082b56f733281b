//! A function's body: its names and its blocks.
//!
//! A value that is used before its definition gets a stand-in, which later becomes a copy of it. A block is made when
//! it is first named, and all are put into the text's order at the end.

use std::ops::Range;

use super::Reader;
use super::annex::Annex;
use super::globals::Header;
use super::lexer::{Lexer, Name};
use super::metadata::Made;
use super::phi::Incoming;
use super::protector::Protector;
use super::records::Records;
use super::screen::Screen;
use super::types::Ty;
use crate::ir::hash::{Map, Rotated, Set};
use crate::ir::{
    Arena, Args, Block, BlockData, Cursor, Function, Inst, MdId, Module, Op, Origin, SlotId, SymbolKind, Type, Value,
};
use crate::{Error, Result};

/// Its entries lie in the order of their making, so those of nearby lines share the cache.
type DenseMap<K, V> = indexmap::IndexMap<K, V, std::hash::BuildHasherDefault<Rotated>>;

/// A guess, for a first size of the table of constants and symbols.
const LINES_PER_LEAF: usize = 5;

/// What `%name` stands for.
#[derive(Clone, Copy)]
pub(super) struct Local {
    pub ty: Ty,
    /// A value, a block, or where an aggregate's values start in `Buffers::parts`.
    pub index: u32,
    defined: bool,
}

/// What is kept from one function to the next, to save allocations.
#[derive(Default)]
pub(super) struct Buffers {
    numbered: Vec<Option<Local>>,
    /// How many names the last function had that are no numbers.
    name_count: usize,
    pub parts: Vec<Value>,
    /// The blocks in the text's order, each with the block of the input that it is part of.
    pub order: Vec<(Block, Block)>,
    /// A function grows in these, and then moves to vectors that fit, or is packed.
    insts: Vec<Inst>,
    blocks: Vec<BlockData>,
    block_insts: Vec<Value>,
    pub incoming: Vec<Incoming>,
    /// The instructions that compute a phi's constant, and the predecessor that they belong in.
    pub phi_constants: Vec<(Block, Value)>,
    /// What `llvm.expect` says of a value.
    pub expected: Map<Value, u64>,
    pub named_slots: Set<SlotId>,
    pub annex: Annex,
    /// That of the call which is being read.
    pub signature: crate::ir::Signature,
    pub screen: Screen,
}

pub(super) struct Body<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub buffers: &'r mut Buffers,
    named: DenseMap<Name<'a>, Option<Local>>,
    /// Each name that was used before its definition, and where.
    early_uses: Vec<(Name<'a>, usize)>,
    pub records: Records<'a>,
    pub ir: Cursor<'r>,
    pub result: Ty,
    /// The block that the current label names. An instruction may end it early, and go on in others.
    pub source_block: Block,
    next_number: u32,
    /// How many names have been used, and not yet defined.
    undefined: usize,
    /// Whether an instruction may have a stand-in for an operand. Mostly only phis have.
    pub uses_stand_ins: bool,
    pub has_asm_goto: bool,
    /// Whether the current instruction accesses an aggregate, whose type-based tag fits none of its pieces.
    pub split_access: bool,
    /// Whether some lifetime marker could not be traced to its slot, so that none can be trusted.
    pub lost_marker: bool,
    pub protector: Protector,
}

/// A function that is yet to be read.
pub(super) fn head(module: &Module, header: &Header) -> Function {
    let symbol = &module.symbols[header.symbol()];
    let SymbolKind::Function { signature, .. } = &symbol.kind else { unreachable!("only functions have bodies") };
    let mut function = Function::head(header.symbol(), signature.clone());
    function.attributes = header.attributes.flags;
    function.settings.clone_from(&header.attributes.settings);
    function.cpu.clone_from(&header.attributes.cpu);
    function.features.clone_from(&header.attributes.features);
    function.origin = Origin { line: header.start.line, debug: symbol.debug.unwrap_or(MdId::NONE) };
    function
}

/// Gives a head its body, which is left in the room of the buffers.
pub(super) fn read<'a>(
    reader: &mut Reader<'a>,
    header: &Header<'a>,
    opening: Lexer<'a>,
    function: &mut Function,
    buffers: &mut Buffers,
) -> Result<()> {
    let lines = header.body.map_or(0, |(_, lines)| lines);
    function.reserve_leaves(lines / LINES_PER_LEAF);
    buffers.insts.reserve(lines + lines / 4 + header.params.len());
    function.insts.items = std::mem::take(&mut buffers.insts);
    function.blocks.items = std::mem::take(&mut buffers.blocks);
    function.add_entry();

    buffers.numbered.clear();
    buffers.numbered.resize(lines + header.params.len() + 1, None);
    (buffers.expected, buffers.named_slots) = Default::default();
    buffers.parts.clear();
    buffers.order.clear();
    buffers.incoming.clear();
    buffers.screen.clear();
    let mut body = Body {
        named: DenseMap::with_capacity_and_hasher(buffers.name_count.min(lines), Default::default()),
        early_uses: Vec::with_capacity(lines / 4),
        records: Records::default(),
        reader,
        buffers,
        ir: Cursor::new(function, Function::ENTRY, Origin::NONE),
        result: header.result,
        source_block: Function::ENTRY,
        next_number: 0,
        undefined: 0,
        uses_stand_ins: false,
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
    read.map_err(|error| header.start.place(header.start.at, error).within(&reader.module, function))
}

impl Buffers {
    /// Takes their room back from the function that has just been read.
    pub fn move_out_of(&mut self, function: &mut Function) {
        move_out(&mut function.insts.items, &mut self.insts);
    }

    /// The same, by packing it.
    pub fn pack(&mut self, function: &mut Function, keeps_mentions: bool) {
        self.insts = function.pack(keeps_mentions);
    }
}

/// Gives the buffer its room back, and the list just as much as it needs.
fn move_out<T>(list: &mut Vec<T>, buffer: &mut Vec<T>) {
    *buffer = std::mem::replace(list, Vec::with_capacity(list.len()));
    list.append(buffer);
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
            let values: Args = params.by_ref().take(self.reader.caches.types.count(ty)?).collect();
            self.define(name, ty, &values)?;
        }
        Ok(())
    }

    fn blocks(&mut self) -> Result<()> {
        self.reader.lex.expect(b'{')?;
        loop {
            let at = self.reader.lex.at;
            self.open_block().map_err(|error| self.reader.lex.place(at, error))?;
            self.ir.function.blocks[self.source_block].insts = std::mem::take(&mut self.buffers.block_insts);
            while !self.usual_statements()? {
                let at = self.reader.lex.at;
                if self.statement().map_err(|error| self.reader.lex.place(at, error))? {
                    break;
                }
            }
            self.buffers.screen.close_block(self.source_block, self.ir.function);
            move_out(&mut self.ir.function.blocks[self.source_block].insts, &mut self.buffers.block_insts);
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

    /// `name:`, if that comes next.
    fn defined_label(&mut self) -> Option<Name<'a>> {
        let mut line = self.reader.lex.scan();
        if let Some(name) = line.label() {
            self.reader.lex.follow(line);
            return Some(name);
        }
        let mut ahead = self.reader.lex;
        if matches!(ahead.peek(), b'%' | b'#' | b'}') {
            return None;
        }
        let name = ahead.bare_name().ok()?;
        ahead.eat(b':').then(|| {
            self.reader.lex = ahead;
            name
        })
    }

    fn open_block(&mut self) -> Result<()> {
        let label = self.defined_label();
        let name = self.name_or_number(label);
        let known = *self.local(name);
        let block = match known {
            Some(Local { ty: Ty::Label, index, defined: false }) => {
                self.undefined -= 1;
                Block(index)
            }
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

    /// Tells whether it ends the block of the input.
    #[inline(never)]
    fn statement(&mut self) -> Result<bool> {
        let lex = &mut self.reader.lex;
        let name = match lex.peek() {
            b'#' => return self.debug_record().map(|()| false),
            b'%' => Some(lex.name(b'%').and_then(|name| lex.expect(b'=').map(|()| name))?),
            _ => None,
        };
        let made = Made { block: self.ir.block, first: self.ir.function.blocks[self.ir.block].insts.len() };
        let first = Value(self.ir.function.insts.len() as u32);
        let mut values = Args::new();
        self.split_access = false;
        let ty = self.instruction(name, &mut values)?;
        self.name_result(name, ty, &values)?;
        self.attachments(made)?;
        self.screen_since(first);
        self.buffers.screen.has_doubt |= self.ir.block != made.block;
        Ok(self.ir.function.blocks[made.block].insts.last().is_some_and(|&last| self.op(last).is_terminator()))
    }

    #[inline(never)]
    pub fn name_result(&mut self, name: Option<Name<'a>>, ty: Ty, values: &[Value]) -> Result<()> {
        match ty {
            Ty::VOID if name.is_some() => Err(Error::invalid("this instruction has no value to name")),
            Ty::VOID => Ok(()),
            _ => self.define(name, ty, values),
        }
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
        self.named.entry(name).or_default()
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

    #[inline(always)]
    fn store(&mut self, ty: Ty, values: &[Value], defined: bool) -> Local {
        if let (Ty::Plain(_), [value]) = (ty, values) {
            return Local { ty, index: value.0, defined };
        }
        self.buffers.parts.extend_from_slice(values);
        Local { ty, index: (self.buffers.parts.len() - values.len()) as u32, defined }
    }

    /// Where an aggregate's values are in `Buffers::parts`.
    pub fn parts(&mut self, local: Local) -> Result<Range<usize>> {
        Ok(local.index as usize..local.index as usize + self.reader.caches.types.count(local.ty)?)
    }

    /// Defines a number that has not been used, as most have not.
    #[inline(always)]
    pub fn define_fresh(&mut self, number: u32, ty: Type, value: Value) -> bool {
        let Some(local @ None) = self.buffers.numbered.get_mut(number as usize) else { return false };
        *local = Some(Local { ty: Ty::Plain(ty), index: value.0, defined: true });
        self.next_number = number + 1;
        true
    }

    #[inline(always)]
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
            let at = self.early_uses.iter().find(|(used, _)| *used == name).map_or(0, |&(_, at)| at);
            return Err(self.misused_name(name, ty, earlier.ty, at));
        }
        self.undefined -= 1;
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
    pub fn use_local(&mut self, ty: Ty) -> Result<Local> {
        let at = self.reader.lex.at;
        let name = self.reader.lex.name(b'%')?;
        let local = self.local_named(name, ty, at)?;
        self.uses_stand_ins |= !local.defined && ty != Ty::Label;
        Ok(local)
    }

    #[inline(always)]
    pub fn local_named(&mut self, name: Name<'a>, ty: Ty, at: usize) -> Result<Local> {
        match *self.local(name) {
            Some(local) if local.ty == ty => Ok(local),
            Some(local) => Err(self.misused_name(name, local.ty, ty, at)),
            None => self.use_early(name, ty, at),
        }
    }

    #[cold]
    fn misused_name(&self, name: Name, found: Ty, expected: Ty, at: usize) -> Error {
        self.reader.mismatch(at, &format!("`%{name}`"), found, expected)
    }

    #[inline(never)]
    fn use_early(&mut self, name: Name<'a>, ty: Ty, at: usize) -> Result<Local> {
        let local = if ty == Ty::Label {
            Local { ty, index: self.ir.function.add_block().0, defined: false }
        } else {
            let scalars = self.reader.caches.types.flatten(ty)?;
            let values: Args =
                scalars.iter().map(|&(ty, _)| self.ir.function.make(Op::Param, ty, &[], Origin::NONE)).collect();
            self.store(ty, &values, false)
        };
        self.undefined += 1;
        self.early_uses.push((name, at));
        *self.local(name) = Some(local);
        Ok(local)
    }

    /// `label %name`
    pub fn label(&mut self) -> Result<Block> {
        self.reader.lex.expect_word("label")?;
        let block = self.block_name()?;
        self.buffers.screen.has_doubt |= block == Function::ENTRY;
        Ok(block)
    }

    pub fn block_name(&mut self) -> Result<Block> {
        self.use_local(Ty::Label).map(|local| Block(local.index))
    }

    /// The value of a name that has been defined with this type.
    #[inline(always)]
    pub fn value_named(&mut self, name: Name<'a>, ty: Ty) -> Option<Value> {
        self.local(name).filter(|local| local.defined && local.ty == ty).map(|local| Value(local.index))
    }

    fn finish(&mut self) -> Result<()> {
        if self.undefined > 0 {
            for (name, at) in std::mem::take(&mut self.early_uses) {
                if !self.local(name).is_some_and(|local| local.defined) {
                    return Err(self.reader.lex.invalid_at(at, format!("`%{name}` is never defined")));
                }
            }
        }
        self.finish_records()?;
        self.place_labels();
        self.pass_arguments()?;
        let function = &mut *self.ir.function;
        self.buffers.screen.has_doubt = !self.buffers.screen.passes(function, self.uses_stand_ins);
        if self.uses_stand_ins {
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
        self.buffers.name_count = self.named.len();
        self.order_blocks();
        Ok(())
    }

    fn place_labels(&mut self) {
        let labels = self.reader.names.labels.get(&self.ir.function.symbol).into_iter().flatten();
        for (name, symbol) in labels.map(|label| (label.block, label.symbol)).collect::<Vec<_>>() {
            if let Some(Local { ty: Ty::Label, index, .. }) = *self.local(name) {
                self.ir.function.blocks[Block(index)].label = Some(symbol);
            }
        }
    }

    fn order_blocks(&mut self) {
        let blocks = &mut self.ir.function.blocks;
        let mut place = Arena::filled(blocks.len(), Function::ENTRY);
        (0..).zip(&self.buffers.order).for_each(|(index, &(block, _))| place[block] = Block(index));
        for block in &mut blocks.items {
            block.edges.iter_mut().for_each(|edge| edge.to = place[edge.to]);
        }
        let ordered = self.buffers.order.iter().map(|&(block, _)| std::mem::take(&mut blocks[block])).collect();
        self.buffers.blocks = std::mem::replace(blocks, ordered).items;
        self.buffers.blocks.clear();
    }
}
