//! A function in SSA form: one arena of instructions, and blocks that list theirs in order.
//!
//! Blocks take parameters in place of phis. There are no use lists: a pass that replaces a value leaves a copy behind,
//! and resolves all copies in one sweep at its end.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use smallvec::SmallVec;

use super::debug::{Record, Tracker};
use super::hash::Map;
use super::packed::Packed;
use super::{
    Arena, Attributes, Call, EntryData, Exposure, Intrinsic, MdId, Op, RangeId, Settings, Signature, SymbolId, Type,
    entities,
};

entities! {
    /// An SSA value, and the instruction that gives it.
    pub Value;
    /// A basic block.
    pub Block;
    pub(crate) SlotId;
    pub(crate) CallId;
    pub(crate) CasesId;
    pub(crate) BytesId;
    pub(crate) MaskId;
    pub(crate) NameId;
    pub(crate) PadId;
}

pub(crate) type Args = SmallVec<[Value; 4]>;

/// Where an instruction came from.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Origin {
    /// The line of the IR text, from 1; 0 if there is none.
    pub line: u32,
    /// The `DILocation`, or `MdId::NONE`. In a function with a tracker it may be a point: see `Function::location`.
    pub debug: MdId,
}

impl Origin {
    pub const NONE: Origin = Origin { line: 0, debug: MdId::NONE };
}

bitflags::bitflags! {
    /// What the input promises about an instruction. Whoever changes or merges instructions clears what may no longer hold.
    #[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
    pub(crate) struct Promises: u16 {
        const NO_SIGNED_WRAP = 1;
        const NO_UNSIGNED_WRAP = 2;
        const EXACT = 4;
        const DISJOINT = 8;
        const NON_NEGATIVE = 16;
        /// The `PtrAdd` is a step towards an address in the object that its pointer is based on.
        const IN_BOUNDS = 32;
        /// Float arithmetic may be regrouped, and a reduction taken in any order.
        const REASSOCIATE = 64;
        /// The condition of a branch or select is hard to predict.
        const UNPREDICTABLE = 128;
        /// The operand of `Ctlz` or `Cttz` is not zero, or the result does not matter.
        const NON_ZERO = 256;
        /// A quiet NaN is an invalid operand of this comparison. It is in a `strictfp` function, so nobody changes it.
        const SIGNALS = 512;
        /// The load gives a value in `Inst::range`.
        const IN_RANGE = 1024;
        /// Each lane of a vector's shift has a count that is less than its width, or a result that does not matter.
        const SMALL_COUNT = 2048;
        /// With `REASSOCIATE`, the fast-math flags: no operand or result is a NaN; the sign of a zero does not matter; a
        /// division may be a product; a product and a sum may round once.
        const NO_NANS = 1 << 12;
        const NO_SIGNED_ZEROS = 1 << 13;
        const RECIPROCAL = 1 << 14;
        const CONTRACT = 1 << 15;
        /// The condition of a select is nearly always true, or false. These borrow bits that mean nothing on a select.
        const LIKELY = Self::NON_ZERO.bits();
        const UNLIKELY = Self::SIGNALS.bits();
        const FAST_MATH = Self::REASSOCIATE.bits() | 0xf << 12;
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Inst {
    pub op: Op,
    pub ty: Type,
    pub args: Args,
    pub promises: Promises,
    /// Means something only beside `Promises::IN_RANGE`.
    pub range: RangeId,
    pub origin: Origin,
}

impl Inst {
    /// The weights of a select's two sides, if one of them is nearly always chosen.
    pub fn select_weights(&self) -> Option<[u32; 2]> {
        const USUAL: u32 = 1000;
        match self.op {
            Op::Select if self.promises.contains(Promises::LIKELY) => Some([USUAL, 1]),
            Op::Select if self.promises.contains(Promises::UNLIKELY) => Some([1, USUAL]),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Edge {
    pub to: Block,
    pub args: Args,
    /// How often it is taken, against the block's other edges; 0 on all of them if unknown.
    pub weight: u32,
}

impl Edge {
    pub fn new(to: Block, args: &[Value]) -> Edge {
        Edge { to, args: Args::from_slice(args), weight: 0 }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct BlockData {
    pub params: Vec<Value>,
    /// The last is the terminator.
    pub insts: Vec<Value>,
    /// Several may lead to the same block.
    pub edges: SmallVec<[Edge; 2]>,
    /// The symbol by which the block's address is taken. A labelled block is never removed or duplicated.
    pub label: Option<SymbolId>,
    /// The `!llvm.loop` of the terminator.
    pub loop_hints: Option<MdId>,
}

#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub size: u64,
    pub align_log2: u8,
    /// The variable's name, for messages.
    pub name: Option<Box<str>>,
    /// In a function with a `gc` strategy, the rising offsets of the references that the slot's type holds.
    pub references: Vec<u32>,
    pub exposure: Exposure,
}

impl Slot {
    pub const MAX_REFERENCES: usize = 32767;

    pub fn new(size: u64, align_log2: u8) -> Slot {
        Slot { size, align_log2, name: None, references: Vec::new(), exposure: Exposure::None }
    }
}

/// A value of a switch (zero-extended) or an index of a jump table, and the number of its edge.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Case {
    pub value: u64,
    pub edge: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Pad {
    pub cleanup: bool,
    pub clauses: Vec<Clause>,
}

/// Types are numbered from 1 by their place in `Function::type_infos`; a catch's number is its selector.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Clause {
    Catch(u32),
    Filter(Vec<u32>),
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub symbol: SymbolId,
    pub signature: Arc<Signature>,
    pub attributes: Attributes,
    pub settings: Settings,
    /// `"target-cpu"` and `"target-features"`.
    pub cpu: Option<Arc<str>>,
    pub features: Option<Arc<str>>,
    pub personality: Option<SymbolId>,
    pub entry_data: Option<Arc<EntryData>>,
    /// The line of the definition, and the `DISubprogram`.
    pub origin: Origin,
    /// What the input says of its variables. The first pass trades the records for a tracker.
    pub records: Vec<Record>,
    pub tracker: Option<Box<Tracker>>,

    /// Holds instructions that are no longer in any block, too.
    pub insts: Arena<Value, Inst>,
    /// The first is the entry, and no edge leads to it. The order is the input's, and means nothing else.
    pub blocks: Arena<Block, BlockData>,
    pub slots: Arena<SlotId, Slot>,
    pub calls: Arena<CallId, Call>,
    pub cases: Arena<CasesId, Vec<Case>>,
    pub bytes: Arena<BytesId, Arc<[u8]>>,
    /// For each lane of a shuffle, its place in the two operands laid end to end, or -1 for any value.
    pub masks: Arena<MaskId, Box<[i32]>>,
    pub names: Arena<NameId, Arc<str>>,
    pub pads: Arena<PadId, Pad>,
    /// What landing pads catch; `None` catches everything.
    pub type_infos: Vec<Option<SymbolId>>,

    /// The first so many values are as LLVM's optimizer left them, and ours is spared. Whoever makes work for it clears this.
    pub optimized_values: usize,
    /// Whether the optimizer is done with it. Whoever changes it afterwards, and wants that to run again, clears this.
    pub is_improved: bool,
    /// How many rewrites the combiner has made in all its runs, and what it has to say of each line.
    pub rewrites: u64,
    pub notes: Vec<(u32, String)>,
    /// A fingerprint of each instruction as its last early run left it.
    pub seen: Vec<u32>,

    /// If there is one, it stands for `insts`, `blocks` and `leaves`.
    pub(super) packed: Option<Box<Packed>>,
    /// The numbers of the first so many `type_infos`, which others may add to.
    type_numbers: Map<Option<SymbolId>, u32>,
    leaves: Map<LeafKey, Value>,
    interned_bytes: Map<Arc<[u8]>, BytesId>,
}

/// What tells leaves apart, in two thirds of the room that an `Op` and a `Type` take, and quicker to hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
struct LeafKey {
    kind: u32,
    low: u32,
    high: u32,
    ty: Type,
}

impl LeafKey {
    #[inline]
    fn of(op: Op, ty: Type) -> LeafKey {
        let (kind, low, high) = match op {
            Op::Const(bits) => (0, bits as u32, (bits >> 32) as u32),
            Op::Bytes(bytes) => (1, bytes.0, 0),
            Op::Undef => (2, 0, 0),
            Op::Symbol(symbol) => (3, symbol.0, 0),
            Op::Runtime(name) => (4, name.0, 0),
            Op::Slot(slot) => (5, slot.0, 0),
            _ => unreachable!("only leaves are shared"),
        };
        LeafKey { kind, low, high, ty }
    }
}

/// The value behind any copies. Shortening the path to it keeps a long chain of copies linear.
fn source_of(insts: &mut Arena<Value, Inst>, mut link: Value) -> Value {
    let mut root = link;
    while matches!(insts[root].op, Op::Copy) {
        root = insts[root].args[0];
    }
    while link != root {
        link = std::mem::replace(&mut insts[link].args[0], root);
    }
    root
}

impl Index<Value> for Function {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}

impl IndexMut<Value> for Function {
    fn index_mut(&mut self, value: Value) -> &mut Inst {
        &mut self.insts[value]
    }
}

impl Function {
    pub const ENTRY: Block = Block(0);

    /// A function whose entry block has the signature's parameters and no instructions yet.
    pub fn new(symbol: SymbolId, signature: Arc<Signature>) -> Function {
        let mut function = Function::head(symbol, signature);
        function.add_entry();
        function
    }

    /// A function that has not even a block yet.
    pub fn head(symbol: SymbolId, signature: Arc<Signature>) -> Function {
        Function {
            symbol,
            signature,
            attributes: Attributes::empty(),
            settings: Settings::default(),
            cpu: None,
            features: None,
            personality: None,
            entry_data: None,
            origin: Origin::NONE,
            records: Vec::new(),
            tracker: None,
            insts: Arena::default(),
            blocks: Arena::default(),
            slots: Arena::default(),
            calls: Arena::default(),
            cases: Arena::default(),
            bytes: Arena::default(),
            masks: Arena::default(),
            names: Arena::default(),
            pads: Arena::default(),
            type_infos: Vec::new(),
            optimized_values: 0,
            is_improved: false,
            rewrites: 0,
            notes: Vec::new(),
            seen: Vec::new(),
            packed: None,
            type_numbers: Map::default(),
            leaves: Map::default(),
            interned_bytes: Map::default(),
        }
    }

    pub fn add_entry(&mut self) {
        let entry = self.add_block();
        for index in 0..self.signature.params.len() {
            self.add_param(entry, self.signature.params[index].ty);
        }
    }

    /// See `optimized_values`.
    pub fn came_optimized(&self) -> bool {
        self.optimized_values > 0
    }

    /// Lets leaves and caught types be found again after their symbols have been renumbered.
    pub fn reindex(&mut self) {
        self.type_numbers.clear();
        let leaves = self.forget_leaves();
        self.index_leaves(&leaves);
    }

    pub(super) fn forget_leaves(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.leaves).into_values().collect()
    }

    pub(super) fn index_leaves(&mut self, leaves: &[Value]) {
        self.leaves = leaves.iter().map(|&leaf| (LeafKey::of(self[leaf].op, self[leaf].ty), leaf)).collect();
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.make(Op::Param, ty, &[], Origin::NONE);
        self.blocks[block].params.push(param);
        param
    }

    /// A new instruction that is in no block yet.
    pub fn make(&mut self, op: Op, ty: Type, args: &[Value], origin: Origin) -> Value {
        // A copy of unknown length would be a call.
        let args = match *args {
            [] => Args::new(),
            [a] => Args::from_buf_and_len([a; 4], 1),
            [a, b] => Args::from_buf_and_len([a, b, b, b], 2),
            _ => Args::from_slice(args),
        };
        self.insts.push(Inst { op, ty, args, promises: Promises::empty(), range: RangeId::NONE, origin })
    }

    pub fn append(&mut self, block: Block, op: Op, ty: Type, args: &[Value], origin: Origin) -> Value {
        let value = self.make(op, ty, args, origin);
        self.blocks[block].insts.push(value);
        value
    }

    /// The one value for this leaf. Leaves are shared, so they are never changed or replaced.
    pub fn leaf(&mut self, op: Op, ty: Type) -> Value {
        *self.leaves.entry(LeafKey::of(op, ty)).or_insert_with(|| {
            self.insts.push(Inst {
                op,
                ty,
                args: Args::new(),
                promises: Promises::empty(),
                range: RangeId::NONE,
                origin: Origin::NONE,
            })
        })
    }

    pub fn has_leaf(&self, op: Op, ty: Type) -> bool {
        self.leaves.contains_key(&LeafKey::of(op, ty))
    }

    #[cfg(feature = "reader")]
    pub fn reserve_leaves(&mut self, count: usize) {
        self.leaves.reserve(count);
    }

    /// A constant of any type, each lane holding `bits` cut or zero-extended to its width.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.lane_mask();
        if !ty.is_vector() && ty.bits() <= 64 {
            return self.leaf(Op::Const(bits), ty);
        }
        let mut lane = bits.to_le_bytes().to_vec();
        lane.resize(ty.lane().bytes() as usize, 0);
        self.constant_from_bytes(ty, &lane.repeat(ty.lanes() as usize))
    }

    /// A constant of any type, from bytes laid out as for `Op::Bytes`.
    pub fn constant_from_bytes(&mut self, ty: Type, bytes: &[u8]) -> Value {
        if !ty.is_vector() && ty.bits() <= 64 {
            return self.constant(ty, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        }
        let id = self.interned_bytes.get(bytes).copied().unwrap_or_else(|| {
            let id = self.bytes.push(bytes.into());
            self.interned_bytes.insert(self.bytes[id].clone(), id);
            id
        });
        self.leaf(Op::Bytes(id), ty)
    }

    /// The address of a function of the C or compiler runtime.
    pub fn runtime(&mut self, name: &str) -> Value {
        let known = self.names.iter().find(|(_, known)| &***known == name).map(|(id, _)| id);
        let id = known.unwrap_or_else(|| self.names.push(name.into()));
        self.leaf(Op::Runtime(id), Type::PTR)
    }

    /// The number by which clauses and selectors know an exception's type.
    pub fn type_number(&mut self, type_info: Option<SymbolId>) -> u32 {
        let known = self.type_numbers.len();
        self.type_numbers.extend(self.type_infos[known..].iter().copied().zip(known as u32 + 1..));
        *self.type_numbers.entry(type_info).or_insert_with(|| {
            self.type_infos.push(type_info);
            self.type_infos.len() as u32
        })
    }

    /// Whether no exception gets past a landing pad: it catches all types, or has a filter that lets none through.
    pub fn catches_everything(&self, pad: PadId) -> bool {
        self.pads[pad].clauses.iter().any(|clause| match clause {
            Clause::Catch(number) => self.type_infos[*number as usize - 1].is_none(),
            Clause::Filter(allowed) => allowed.is_empty(),
        })
    }

    /// Whether the program can tell in which rounding mode this operation runs, and which flags it raises.
    pub fn is_watched(&self, op: Op) -> bool {
        self.attributes.contains(Attributes::STRICT_FP) && op.may_raise()
    }

    pub fn as_const(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn as_signed_const(&self, value: Value) -> Option<i64> {
        self.as_const(value).map(|bits| self[value].ty.signed(bits))
    }

    /// Every instruction that is in a block.
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.items.iter().flat_map(|block| &block.insts).copied()
    }

    /// The function that an instruction calls by name.
    pub fn callee(&self, site: Value) -> Option<SymbolId> {
        let inst = &self[site];
        match (&self.calls[inst.op.call()?].callee, self[*inst.args.last()?].op) {
            (super::Callee::Pointer, Op::Symbol(symbol)) => Some(symbol),
            _ => None,
        }
    }

    pub fn terminator(&self, block: Block) -> Value {
        *self.blocks[block].insts.last().expect("every block ends in a terminator")
    }

    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator {
        self.blocks[block].edges.iter().map(|edge| edge.to)
    }

    /// Makes every user of `old` use `new`, once copies are resolved. A parameter must also leave its block's list.
    pub fn replace(&mut self, old: Value, new: Value) {
        debug_assert!(!self[old].op.is_leaf() && self.resolve(new) != old);
        let inst = &mut self[old];
        inst.op = Op::Copy;
        inst.args.clear();
        inst.args.push(new);
    }

    /// The value behind any copies.
    pub fn resolve(&self, mut value: Value) -> Value {
        while matches!(self[value].op, Op::Copy) {
            value = self[value].args[0];
        }
        value
    }

    /// Points every operand past copies, and takes the copies out of their blocks.
    pub fn resolve_copies(&mut self) {
        let Function { insts, blocks, .. } = self;
        for block in &mut blocks.items {
            block.insts.retain(|&value| !matches!(insts[value].op, Op::Copy));
            for &value in &block.insts {
                if insts[value].args.iter().any(|&arg| matches!(insts[arg].op, Op::Copy)) {
                    let mut args = std::mem::take(&mut insts[value].args);
                    args.iter_mut().for_each(|arg| *arg = source_of(insts, *arg));
                    insts[value].args = args;
                }
            }
            block.edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = source_of(insts, *arg));
        }
    }

    /// Renumbers the values in the order of the blocks, and forgets those that are in none, if they are many. Every
    /// table that a pass keeps by value is as long as the arena.
    pub fn compact(&mut self) {
        const NONE: Value = Value(u32::MAX);
        let listed: usize = self.blocks.items.iter().map(|data| data.params.len() + data.insts.len()).sum();
        if 2 * self.insts.len() < 3 * (listed + self.leaves.len()) {
            return;
        }
        self.seen.clear();
        self.optimized_values = 0;
        self.settle_names();
        let mut old = std::mem::take(&mut self.insts);
        let mut renamed = Arena::filled(old.len(), NONE);
        self.insts.items.reserve(listed + listed / 2 + self.leaves.len());
        for value in self.blocks.items.iter_mut().flat_map(|data| data.params.iter_mut().chain(&mut data.insts)) {
            let args = std::mem::take(&mut old[*value].args);
            renamed[*value] = self.insts.push(Inst { args, ..old[*value] });
            *value = renamed[*value];
        }
        // An operand that has no number yet is a leaf.
        let mut leaves = Vec::new();
        let operands = self.insts.items.iter_mut().flat_map(|inst| &mut inst.args);
        let passed = self.blocks.items.iter_mut().flat_map(|data| &mut data.edges).flat_map(|edge| &mut edge.args);
        for arg in operands.chain(passed) {
            if renamed[*arg] == NONE {
                debug_assert!(old[*arg].op.is_leaf());
                renamed[*arg] = Value((listed + leaves.len()) as u32);
                leaves.push(old[*arg].clone());
            }
            *arg = renamed[*arg];
        }
        self.with_tracker(|tracker, _| tracker.renumber(|value| renamed[value]));
        self.leaves.clear();
        for leaf in leaves {
            self.leaves.insert(LeafKey::of(leaf.op, leaf.ty), self.insts.push(leaf));
        }
    }

    /// Gives back the room that its longest lists have to spare, before it waits for other functions.
    pub fn shrink(&mut self) {
        // An allocator may ignore `shrink_to_fit` for a vector that is half full.
        fn fit<T>(list: &mut Vec<T>) {
            if list.capacity() - list.len() > list.len() / 8 {
                let mut old = std::mem::replace(list, Vec::with_capacity(list.len()));
                list.append(&mut old);
            }
        }
        fit(&mut self.insts.items);
        fit(&mut self.blocks.items);
        fit(&mut self.calls.items);
    }

    /// Whether it calls `setjmp` or another function that may return more than once.
    pub fn calls_returns_twice(&self) -> bool {
        self.calls.items.iter().any(|call| call.attributes.contains(Attributes::RETURNS_TWICE))
            || self.calls_intrinsic(Intrinsic::Setjmp)
    }

    /// The intrinsic that an instruction calls.
    pub fn intrinsic(&self, value: Value) -> Option<Intrinsic> {
        self.calls[self[value].op.call()?].intrinsic()
    }

    /// Whether it calls this intrinsic, or did before a pass took the call out.
    pub fn calls_intrinsic(&self, intrinsic: Intrinsic) -> bool {
        self.calls.items.iter().any(|call| call.intrinsic() == Some(intrinsic))
    }

    /// How often each value is an operand or an edge's argument.
    pub fn use_counts(&self) -> Arena<Value, u32> {
        let mut counts = Arena::filled(self.insts.len(), 0);
        for block in &self.blocks.items {
            for &value in &block.insts {
                self[value].args.iter().for_each(|&arg| counts[arg] += 1);
            }
            for edge in &block.edges {
                edge.args.iter().for_each(|&arg| counts[arg] += 1);
            }
        }
        counts
    }

    /// The block of each instruction and parameter. Leaves count as the entry's.
    pub fn homes(&self) -> Arena<Value, Block> {
        let mut homes = Arena::filled(self.insts.len(), Function::ENTRY);
        for (block, data) in self.blocks.iter() {
            for &value in data.params.iter().chain(&data.insts) {
                homes[value] = block;
            }
        }
        homes
    }
}
