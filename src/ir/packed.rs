//! Bodies that wait.
//!
//! A function that is ready for passes takes over 150 bytes for each instruction, and a large module has nothing to do with
//! most of its functions for most of the time. So their values and blocks are *packed* into a stream of 16-bit words,
//! a tenth of that. Unpacking gives the same function, with the same numbers.
//!
//! A value starts with a word that has, from the lowest bit:
//!
//! ```text
//! operation: 6   type: 3   operands: 2   has promises: 1   line: 4
//! ```
//!
//! The highest number in a field says that the thing is elsewhere: in a list of the odd ones, or in the next word.

use super::{
    Access, AccessFlags, Args, Block, BlockData, CallId, Edge, Function, Inst, MdId, Mentions, Op, Ordering, Origin,
    Promises, RangeId, ScopesId, SlotId, SymbolId, Type, Value,
};

#[derive(Clone, Debug)]
pub(crate) struct Packed {
    words: Box<[u16]>,
    odd_ops: Vec<Op>,
    odd_types: Vec<Type>,
    values: usize,
    has_locations: bool,
    /// What the body names, if that was asked for.
    pub(super) mentions: Option<Mentions>,
    /// What is to be done once it is unpacked.
    renumbering: Option<Renumbering>,
}

/// The module's numbers for the scopes and ranges that a function has numbered by itself.
#[derive(Clone, Debug)]
pub(crate) struct Renumbering {
    pub scopes: Vec<ScopesId>,
    pub ranges: Vec<RangeId>,
}

/// Declares the operations that are nothing but a number.
macro_rules! plain_ops {
    ($($op:ident)*) => {
        const PLAIN_OPS: &[Op] = &[$(Op::$op),*];

        #[inline(always)]
        fn plain_number(op: Op) -> Option<u16> {
            enum Number { $($op),* }
            match op {
                $(Op::$op => Some(Number::$op as u16),)*
                _ => None,
            }
        }
    };
}

plain_ops! {
    Undef Param Copy Add Sub Mul UDiv SDiv URem SRem And Or Xor Shl LShr AShr RotL SMin SMax UMin UMax Eq Ne Ult Ule Ugt
    Uge Slt Sle Sgt Sge Select FAdd FSub FMul FDiv Trunc ZExt SExt Bitcast PtrToInt IntToPtr PtrAdd Jump Branch Return
    Unreachable
}

const CONST: u16 = 56;
const SYMBOL: u16 = 57;
const SLOT: u16 = 58;
const CALL: u16 = 59;
const RESULT: u16 = 60;
const LOAD: u16 = 61;
const STORE: u16 = 62;
const ODD_OP: u16 = 63;
const _: () = assert!(PLAIN_OPS.len() <= CONST as usize);

const PLAIN_TYPES: [Type; 7] = [Type::VOID, Type::I1, Type::I8, Type::I16, Type::I32, Type::I64, Type::PTR];
const ODD_TYPE: u16 = 7;
const MANY_OPERANDS: u16 = 3;
/// A line is otherwise 0 for none, or one more than its distance from the last.
const FAR_LINE: u16 = 15;
/// Stands before a number that takes four words.
const LONG: u16 = u16::MAX;

/// `None` becomes 0, as `u32::MAX` does, which means the same.
fn optional(id: Option<u32>) -> u32 {
    id.map_or(0, |id| id.wrapping_add(1))
}

#[cold]
fn long_words(number: u64) -> [u16; 5] {
    [LONG, number as u16, (number >> 16) as u16, (number >> 32) as u16, (number >> 48) as u16]
}

struct Packer {
    words: Vec<u16>,
    odd_ops: Vec<Op>,
    odd_types: Vec<Type>,
    line: u32,
    has_locations: bool,
}

impl Packer {
    #[inline(always)]
    fn put(&mut self, number: impl Into<u64>) {
        match number.into() {
            short if short < LONG.into() => self.words.push(short as u16),
            long => self.words.extend_from_slice(&long_words(long)),
        }
    }

    #[inline(always)]
    fn list(&mut self, values: &[Value]) {
        self.put(values.len() as u64);
        values.iter().for_each(|value| self.put(value.0));
    }

    /// Writes what the operation holds, and gives its field.
    #[inline(always)]
    fn op(&mut self, op: Op) -> u16 {
        let (field, number) = match op {
            Op::Const(bits) => (CONST, bits),
            Op::Symbol(symbol) => (SYMBOL, symbol.0.into()),
            Op::Slot(slot) => (SLOT, slot.0.into()),
            Op::Call(call) => (CALL, call.0.into()),
            Op::Result(index) => (RESULT, index.into()),
            Op::Load(Access { align_log2, flags, order: Ordering::NotAtomic, fault_code: 0, tbaa, scopes })
            | Op::Store(Access { align_log2, flags, order: Ordering::NotAtomic, fault_code: 0, tbaa, scopes }) => {
                let has_scopes = scopes != ScopesId::NONE;
                self.put(u16::from_le_bytes([2 * align_log2 + u8::from(has_scopes), flags.bits()]));
                if has_scopes {
                    self.put(scopes.0);
                }
                (if matches!(op, Op::Load(_)) { LOAD } else { STORE }, optional(Some(tbaa.0)).into())
            }
            _ => {
                return plain_number(op).unwrap_or_else(|| {
                    self.odd_ops.push(op);
                    ODD_OP
                });
            }
        };
        self.put(number);
        field
    }

    #[inline(always)]
    fn inst(&mut self, inst: &Inst) {
        let &Inst { op, ty, ref args, promises, range, origin: Origin { line, debug } } = inst;
        let first_word = self.words.len();
        self.words.push(0);
        let op = self.op(op);
        let type_field = (0..ODD_TYPE)
            .fold(ODD_TYPE, |found, field| if PLAIN_TYPES[usize::from(field)] == ty { field } else { found });
        if type_field == ODD_TYPE {
            self.odd_types.push(ty);
        }
        let operands = args.len().min(MANY_OPERANDS.into()) as u16;
        if operands == MANY_OPERANDS {
            self.put(args.len() as u64);
        }
        args.iter().for_each(|arg| self.put(arg.0));
        if !promises.is_empty() {
            self.put(promises.bits());
            if promises.contains(Promises::IN_RANGE) {
                self.put(range.0);
            }
        }
        let distance = line.wrapping_sub(self.line).min(u32::from(FAR_LINE) - 1) as u16;
        let line_field = if line == 0 { 0 } else { distance + 1 };
        self.line = if line == 0 { self.line } else { line };
        if line_field == FAR_LINE {
            self.put(line);
        }
        if self.has_locations {
            let number = optional(Some(debug.0));
            self.words.extend([number as u16, (number >> 16) as u16]);
        }
        self.words[first_word] =
            op | type_field << 6 | operands << 9 | u16::from(!promises.is_empty()) << 11 | line_field << 12;
    }

    #[inline(always)]
    fn block(&mut self, block: &BlockData) {
        let BlockData { params, insts, edges, label, loop_hints } = block;
        self.list(params);
        self.list(insts);
        let has_more = label.is_some() || loop_hints.is_some() || edges.iter().any(|edge| edge.weight != 0);
        self.put(2 * edges.len() as u64 + u64::from(has_more));
        for Edge { to, args, weight: _ } in edges {
            self.put(to.0);
            self.list(args);
        }
        if has_more {
            self.put(optional(label.map(|label| label.0)));
            self.put(optional(loop_hints.map(|hints| hints.0)));
            edges.iter().for_each(|edge| self.put(edge.weight));
        }
    }
}

struct Unpacker<'a> {
    words: std::slice::Iter<'a, u16>,
    odd_ops: std::slice::Iter<'a, Op>,
    odd_types: std::slice::Iter<'a, Type>,
    line: u32,
    has_locations: bool,
}

#[inline(always)]
fn next<T: Copy>(list: &mut std::slice::Iter<T>) -> T {
    *list.next().expect("all that is unpacked was packed")
}

impl Unpacker<'_> {
    #[inline(always)]
    fn long(&mut self) -> u64 {
        match next(&mut self.words) {
            LONG => [0, 16, 32, 48].iter().fold(0, |number, shift| number | u64::from(next(&mut self.words)) << shift),
            short => short.into(),
        }
    }

    /// The upper words of a number of 32 bits are zeros.
    #[inline(always)]
    fn number(&mut self) -> u32 {
        match next(&mut self.words) {
            LONG => {
                let (words, rest) = self.words.as_slice().split_at(4);
                self.words = rest.iter();
                u32::from(words[0]) | u32::from(words[1]) << 16
            }
            short => short.into(),
        }
    }

    #[inline(always)]
    fn list(&mut self) -> Vec<Value> {
        (0..self.number()).map(|_| Value(self.number())).collect()
    }

    #[inline(always)]
    fn args(&mut self, count: usize) -> Args {
        let mut few = [Value(0); 4];
        match few.get_mut(..count) {
            Some(args) => args.iter_mut().for_each(|arg| *arg = Value(self.number())),
            None => return Args::from_vec((0..count).map(|_| Value(self.number())).collect()),
        }
        Args::from_buf_and_len(few, count)
    }

    #[inline(always)]
    fn op(&mut self, field: u16) -> Op {
        match field {
            ..CONST => PLAIN_OPS[usize::from(field)],
            CONST => Op::Const(self.long()),
            SYMBOL => Op::Symbol(SymbolId(self.number())),
            SLOT => Op::Slot(SlotId(self.number())),
            CALL => Op::Call(CallId(self.number())),
            RESULT => Op::Result(self.number() as u16),
            LOAD | STORE => {
                let [low, flags] = (self.number() as u16).to_le_bytes();
                let flags = AccessFlags::from_bits_retain(flags);
                let align_log2 = low / 2;
                let scopes = if low % 2 == 1 { ScopesId(self.number()) } else { ScopesId::NONE };
                let tbaa = MdId(self.number().wrapping_sub(1));
                let access = Access { align_log2, flags, order: Ordering::NotAtomic, fault_code: 0, tbaa, scopes };
                if field == LOAD { Op::Load(access) } else { Op::Store(access) }
            }
            _ => next(&mut self.odd_ops),
        }
    }

    #[inline(always)]
    fn inst(&mut self) -> Inst {
        let fields = next(&mut self.words);
        let op = self.op(fields & 63);
        let ty = PLAIN_TYPES.get(usize::from(fields >> 6 & 7)).copied().unwrap_or_else(|| next(&mut self.odd_types));
        let args = match fields >> 9 & 3 {
            0 => self.args(0),
            1 => self.args(1),
            2 => self.args(2),
            _ => {
                let count = self.number();
                self.args(count as usize)
            }
        };
        let promises = Promises::from_bits_retain(if fields >> 11 & 1 == 1 { self.number() as u16 } else { 0 });
        let range = if promises.contains(Promises::IN_RANGE) { RangeId(self.number() as u16) } else { RangeId::NONE };
        let line_field = fields >> 12;
        self.line = match line_field {
            FAR_LINE => self.number(),
            _ => self.line.wrapping_add(line_field.saturating_sub(1).into()),
        };
        let mut origin = Origin { line: if line_field == 0 { 0 } else { self.line }, debug: MdId::NONE };
        if self.has_locations {
            let low = u32::from(next(&mut self.words));
            origin.debug = MdId((low | u32::from(next(&mut self.words)) << 16).wrapping_sub(1));
        }
        Inst { op, ty, args, promises, range, origin }
    }

    #[inline(always)]
    fn block(&mut self) -> BlockData {
        let params = self.list();
        let insts = self.list();
        let number = self.number();
        let edges = match number / 2 {
            2 => [self.edge(), self.edge()].into(),
            count => {
                let mut edges = smallvec::SmallVec::with_capacity(count as usize);
                (0..count).for_each(|_| edges.push(self.edge()));
                edges
            }
        };
        let mut block = BlockData { params, insts, edges, label: None, loop_hints: None };
        if number % 2 == 1 {
            block.label = self.number().checked_sub(1).map(SymbolId);
            block.loop_hints = self.number().checked_sub(1).map(MdId);
            block.edges.iter_mut().for_each(|edge| edge.weight = self.number());
        }
        block
    }

    #[inline(always)]
    fn edge(&mut self) -> Edge {
        let to = Block(self.number());
        let count = self.number();
        Edge { to, weight: 0, args: self.args(count as usize) }
    }
}

impl Function {
    /// A head that is yet to be read counts too.
    pub fn is_packed(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn is_unread(&self) -> bool {
        self.is_packed() && self.packed.is_none()
    }

    /// The length of `insts`, whether that is packed or not.
    pub fn value_count(&self) -> usize {
        self.packed.as_ref().map_or(self.insts.len(), |packed| packed.values)
    }

    /// Leaves `insts` and `blocks` empty until [`unpack`](Self::unpack). All else can still be used. Gives back the room that `insts` had.
    pub fn pack(&mut self, keeps_mentions: bool) -> Vec<Inst> {
        let mentions = keeps_mentions.then(|| Mentions::of(self));
        let mut insts = std::mem::take(&mut self.insts.items);
        let blocks = std::mem::take(&mut self.blocks.items);
        let has_locations = insts.iter().any(|inst| inst.origin.debug != MdId::NONE);
        let words = Vec::with_capacity(8 * insts.len());
        let mut packer = Packer { words, odd_ops: Vec::new(), odd_types: Vec::new(), line: 0, has_locations };
        let values = insts.len();
        insts.iter().for_each(|inst| packer.inst(inst));
        insts.clear();
        packer.put(blocks.len() as u64);
        blocks.iter().for_each(|block| packer.block(block));
        packer.list(&self.forget_leaves());
        let Packer { words, odd_ops, odd_types, .. } = packer;
        let words = words[..].into();
        let packed = Packed { words, odd_ops, odd_types, values, has_locations, mentions, renumbering: None };
        self.packed = Some(Box::new(packed));
        self.shrink();
        insts
    }

    /// Does nothing if it is not packed. One that is unread gets an empty body, which shows that it was wanted too early.
    pub fn unpack(&mut self) {
        if self.is_unread() {
            self.add_entry();
            self.append(Function::ENTRY, Op::Unreachable, Type::VOID, &[], Origin::NONE);
        }
        let Some(packed) = self.packed.take() else { return };
        let mut unpacker = Unpacker {
            words: packed.words.iter(),
            odd_ops: packed.odd_ops.iter(),
            odd_types: packed.odd_types.iter(),
            line: 0,
            has_locations: packed.has_locations,
        };
        // Passes are about to add some.
        let with_room = |count: usize| count + count / 4 + 8;
        self.insts.items.reserve(with_room(packed.values));
        self.insts.items.extend((0..packed.values).map(|_| unpacker.inst()));
        let blocks = unpacker.number() as usize;
        self.blocks.items.reserve(with_room(blocks));
        self.blocks.items.extend((0..blocks).map(|_| unpacker.block()));
        self.index_leaves(&unpacker.list());
        packed.renumbering.into_iter().for_each(|renumbering| self.renumber(renumbering));
    }

    /// Changes a function that may be packed, and leaves it so.
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Function) -> T) -> T {
        let kept_mentions = self.packed.as_ref().map(|packed| packed.mentions.is_some());
        self.unpack();
        let outcome = change(self);
        kept_mentions.into_iter().for_each(|keeps_mentions| drop(self.pack(keeps_mentions)));
        outcome
    }

    pub fn renumber(&mut self, renumbering: Renumbering) {
        if let Some(packed) = &mut self.packed {
            packed.renumbering = Some(renumbering);
            return;
        }
        for inst in &mut self.insts.items {
            if let Some(&range) = renumbering.ranges.get(usize::from(inst.range.0)) {
                inst.promise_range(range);
            }
            if let Op::Load(access) | Op::Store(access) | Op::MaskedLoad(access) | Op::MaskedStore(access) =
                &mut inst.op
                && let Some(&scopes) = renumbering.scopes.get(access.scopes.0 as usize)
            {
                access.scopes = scopes;
            }
        }
    }
}
