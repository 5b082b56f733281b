//! Addresses, stack slots and accesses.

use super::{Builder, NO_VALUE, Operand};
use crate::ir::{self, AccessFlags, Bulk, Op, Ordering, RmwOp, Slot, SlotId, SymbolId, Type, Value};
use crate::{Error, Result};

/// How memory is read or written, where the plain [`Builder::load`] and [`Builder::store`] do not do.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Access {
    align: Option<u64>,
    pub(crate) flags: AccessFlags,
    order: Ordering,
    fault_code: u8,
    alias_class: Option<u32>,
}

impl Default for Access {
    fn default() -> Access {
        Access {
            align: None,
            flags: AccessFlags::empty(),
            order: Ordering::NotAtomic,
            fault_code: 0,
            alias_class: None,
        }
    }
}

impl Access {
    /// An ordinary access, aligned to the size of one lane.
    pub fn new() -> Access {
        Access::default()
    }

    /// The address is a multiple of this power of two.
    pub fn align(self, bytes: u64) -> Access {
        Access { align: Some(bytes), ..self }
    }

    /// The access is made exactly as written.
    pub fn volatile(self) -> Access {
        Access { flags: self.flags | AccessFlags::VOLATILE, ..self }
    }

    /// The address may be one that faults, such as a guard page's, and that is a trap with this code. The load or store
    /// is then made at its width even if nothing needs it, and all stores before it have been made, and none after it.
    /// A later load of the same bytes may still reuse its value. It cannot be atomic or masked.
    ///
    /// A store that takes several instructions, as of an `i128`, may have written a part by the time it faults.
    pub fn may_fault(self, code: u8) -> Access {
        Access { flags: self.flags | AccessFlags::MAY_FAULT, fault_code: code, ..self }
    }

    /// The memory does not change while it can be read.
    pub fn invariant(self) -> Access {
        Access { flags: self.flags | AccessFlags::INVARIANT, ..self }
    }

    /// The data need not stay in the cache.
    pub fn non_temporal(self) -> Access {
        Access { flags: self.flags | AccessFlags::NON_TEMPORAL, ..self }
    }

    /// The access is atomic.
    pub fn atomic(self, order: Ordering) -> Access {
        Access { order, ..self }
    }

    /// The access is atomic only against this thread's signal handlers.
    pub fn single_thread(self) -> Access {
        Access { flags: self.flags | AccessFlags::SINGLE_THREAD, ..self }
    }

    /// Promises that the access touches no byte that an access of another class touches. The numbers are the front
    /// end's own, for the whole module: one for each type or field, say. An access without a class may touch anything.
    pub fn alias_class(self, class: u32) -> Access {
        Access { alias_class: Some(class), ..self }
    }

    fn of(self, ty: Type) -> Result<ir::Access> {
        let natural = 1 << ty.lane().bytes().max(1).trailing_zeros().min(4);
        let align_log2 = align_log2(self.align.unwrap_or(natural))?;
        let Access { flags, order, fault_code, .. } = self;
        Ok(ir::Access { align_log2, flags, order, fault_code, ..ir::Access::aligned(1) })
    }
}

/// How a run of bytes is copied or filled, where [`Builder::memcpy`] and its kin do not do.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Transfer {
    aligns: [u64; 2],
    bulk: Bulk,
}

impl Transfer {
    /// The destination and the source are multiples of these powers of two. A fill has no use for the second.
    pub fn aligned(to: u64, from: u64) -> Transfer {
        Transfer { aligns: [to, from], bulk: Bulk::default() }
    }

    /// It is made even if nothing seems to need it.
    pub fn volatile(self) -> Transfer {
        Transfer { bulk: Bulk { volatile: true, ..self.bulk }, ..self }
    }

    /// No library function is called for it. A `memmove` cannot ask for this.
    pub fn inline(self) -> Transfer {
        Transfer { bulk: Bulk { inline: true, ..self.bulk }, ..self }
    }
}

pub(super) fn align_log2(bytes: u64) -> Result<u8> {
    if !bytes.is_power_of_two() || bytes > 1 << 32 {
        return Err(Error::invalid(format!("an alignment is a power of two up to 2^32, not {bytes}")));
    }
    Ok(bytes.trailing_zeros() as u8)
}

/// Memory.
impl Builder<'_> {
    /// The address of a function or a variable; of a thread-local one, in the current thread.
    #[track_caller]
    pub fn address(&mut self, symbol: SymbolId) -> Value {
        let Some(symbol) = self.accept("address", self.module.index(symbol)) else { return NO_VALUE };
        let ty = Type::pointer(self.module.symbols[symbol].address_space);
        match self.module.symbols[symbol].tls {
            Some(_) => self.op("address", Op::TlsAddress(symbol), ty, &[]),
            None => self.leaf(Op::Symbol(symbol), ty),
        }
    }

    /// A pointer plus a number of bytes, which is an `i64`.
    #[track_caller]
    pub fn offset(&mut self, pointer: Value, bytes: impl Into<Operand>) -> Value {
        let ty = self.type_of(pointer);
        let bytes = self.operand("offset", ty.with_lane(Type::I64), bytes.into());
        self.op("offset", Op::PtrAdd, ty, &[pointer, bytes])
    }

    /// The address of new memory in the function's frame. It can be used anywhere in the function.
    #[track_caller]
    pub fn slot(&mut self, size: u64, align: u64) -> Value {
        self.add_slot("slot", align_log2(align).map(|log2| Slot::new(size.max(1), log2)))
    }

    /// A slot that holds this many references, which the collector sees.
    #[track_caller]
    pub fn reference_slot(&mut self, count: u16) -> Value {
        let slot = Slot {
            references: (0..u32::from(count)).map(|index| 8 * index).collect(),
            ..Slot::new(8 * u64::from(count.max(1)), 3)
        };
        let too_many = || Error::limit(format!("a slot may hold at most {} references", Slot::MAX_REFERENCES));
        self.add_slot(
            "reference_slot",
            Some(slot).filter(|slot| slot.references.len() <= Slot::MAX_REFERENCES).ok_or_else(too_many),
        )
    }

    #[track_caller]
    fn add_slot(&mut self, method: &'static str, slot: Result<Slot>) -> Value {
        let Some(slot) = self.accept(method, slot) else { return NO_VALUE };
        let slot = self.function.slots.push(slot);
        self.leaf(Op::Slot(slot), Type::PTR)
    }

    /// From here on, what a slot holds is needed. Slots whose lifetimes do not overlap may share their memory.
    #[track_caller]
    pub fn lifetime_start(&mut self, slot: Value) {
        self.mark("lifetime_start", Op::LifetimeStart, slot);
    }

    /// From here on, what a slot holds is no longer needed.
    #[track_caller]
    pub fn lifetime_end(&mut self, slot: Value) {
        self.mark("lifetime_end", Op::LifetimeEnd, slot);
    }

    #[track_caller]
    fn mark(&mut self, method: &'static str, marker: fn(SlotId) -> Op, slot: Value) {
        match self.inst(slot).map(|inst| inst.op) {
            Some(Op::Slot(slot)) => _ = self.op(method, marker(slot), Type::VOID, &[]),
            _ => _ = self.require(method, false, "that is not what `slot` gave"),
        }
    }

    /// Grows the frame by an `i64` number of bytes, until the function returns or restores the stack.
    #[track_caller]
    pub fn alloca(&mut self, size: Value, align: u64) -> Value {
        let align_log2 = self.accept("alloca", align_log2(align)).unwrap_or(0);
        self.op("alloca", Op::Alloca { align_log2 }, Type::PTR, &[size])
    }

    /// The state of the stack, for [`stack_restore`](Self::stack_restore).
    #[track_caller]
    pub fn stack_save(&mut self) -> Value {
        self.op("stack_save", Op::StackSave, Type::PTR, &[])
    }

    /// Frees what [`alloca`](Self::alloca) has given since the state was saved.
    #[track_caller]
    pub fn stack_restore(&mut self, saved: Value) {
        self.op("stack_restore", Op::StackRestore, Type::VOID, &[saved]);
    }

    /// `op` gets the access to a value of type `accessed`.
    #[track_caller]
    fn access(
        &mut self,
        method: &'static str,
        op: impl FnOnce(ir::Access) -> Op,
        how: Access,
        accessed: Type,
        args: &[Value],
    ) -> Value {
        let Some(mut access) = self.accept(method, how.of(accessed)) else { return NO_VALUE };
        if let Some(class) = how.alias_class {
            access.tbaa = self.alias_classes.tag(class, &mut self.module.metadata);
        }
        let op = op(access);
        self.op(method, op, if matches!(op, Op::Store(_) | Op::MaskedStore(_)) { Type::VOID } else { accessed }, args)
    }

    /// Reads memory that is aligned to the size of one lane.
    #[track_caller]
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.load_with(ty, address, Access::new())
    }

    /// Reads memory.
    #[track_caller]
    pub fn load_with(&mut self, ty: Type, address: Value, how: Access) -> Value {
        self.access("load", Op::Load, how, ty, &[address])
    }

    /// Writes memory that is aligned to the size of one lane.
    #[track_caller]
    pub fn store(&mut self, address: Value, value: Value) {
        self.store_with(address, value, Access::new());
    }

    /// Writes memory.
    #[track_caller]
    pub fn store_with(&mut self, address: Value, value: Value, how: Access) {
        self.access("store", Op::Store, how, self.type_of(value), &[address, value]);
    }

    /// Reads the lanes that the mask of `i1` selects, and takes the rest from `otherwise`. No other byte is touched.
    #[track_caller]
    pub fn masked_load(&mut self, address: Value, mask: Value, otherwise: Value) -> Value {
        self.masked_load_with(address, mask, otherwise, Access::new())
    }

    /// Like [`masked_load`](Self::masked_load). The access is neither atomic nor volatile.
    #[track_caller]
    pub fn masked_load_with(&mut self, address: Value, mask: Value, otherwise: Value, how: Access) -> Value {
        self.check_masked("masked_load", mask, how);
        self.access("masked_load", Op::MaskedLoad, how, self.type_of(otherwise), &[address, mask, otherwise])
    }

    /// Writes the lanes that the mask of `i1` selects. No other byte is touched.
    #[track_caller]
    pub fn masked_store(&mut self, address: Value, value: Value, mask: Value) {
        self.masked_store_with(address, value, mask, Access::new());
    }

    /// Like [`masked_store`](Self::masked_store). The access is neither atomic nor volatile.
    #[track_caller]
    pub fn masked_store_with(&mut self, address: Value, value: Value, mask: Value, how: Access) {
        self.check_masked("masked_store", mask, how);
        self.access("masked_store", Op::MaskedStore, how, self.type_of(value), &[address, value, mask]);
    }

    #[track_caller]
    fn check_masked(&mut self, method: &'static str, mask: Value, how: Access) {
        self.are_values(method, &[mask]);
        self.require(method, self.type_of(mask).lane() == Type::I1, "a mask has lanes of `i1`");
        let is_simple = how.order == Ordering::NotAtomic && !how.flags.contains(AccessFlags::VOLATILE);
        self.require(method, is_simple, "a masked access is neither atomic nor volatile");
    }

    /// Combines memory with a value in one step, and gives what was there before.
    #[track_caller]
    pub fn atomic_rmw(&mut self, operation: RmwOp, address: Value, value: Value, order: Ordering) -> Value {
        self.atomic_rmw_with(operation, address, value, Access::new().atomic(order))
    }

    /// Like [`atomic_rmw`](Self::atomic_rmw), with an access that is [`atomic`](Access::atomic).
    #[track_caller]
    pub fn atomic_rmw_with(&mut self, operation: RmwOp, address: Value, value: Value, how: Access) -> Value {
        let op = |access| Op::AtomicRmw(operation, access);
        self.access("atomic_rmw", op, how, self.type_of(value), &[address, value])
    }

    /// Writes `new` if memory holds `expected`, and gives what was there before. It never fails spuriously.
    #[track_caller]
    pub fn compare_exchange(&mut self, address: Value, expected: Value, new: Value, order: Ordering) -> Value {
        self.compare_exchange_with(address, expected, new, Access::new().atomic(order))
    }

    /// Like [`compare_exchange`](Self::compare_exchange), with an access that is [`atomic`](Access::atomic).
    #[track_caller]
    pub fn compare_exchange_with(&mut self, address: Value, expected: Value, new: Value, how: Access) -> Value {
        self.access("compare_exchange", Op::CmpXchg, how, self.type_of(new), &[address, expected, new])
    }

    /// Orders this thread's accesses against other threads'.
    #[track_caller]
    pub fn fence(&mut self, order: Ordering) {
        self.op("fence", Op::Fence { order, single_thread: false }, Type::VOID, &[]);
    }

    /// Orders this thread's accesses against its own signal handlers'. It takes no instruction.
    #[track_caller]
    pub fn signal_fence(&mut self, order: Ordering) {
        self.op("signal_fence", Op::Fence { order, single_thread: true }, Type::VOID, &[]);
    }

    #[track_caller]
    fn bulk(
        &mut self,
        method: &'static str,
        op: fn(Bulk) -> Op,
        [to, source]: [Value; 2],
        length: Operand,
        how: Transfer,
    ) {
        let to_align_log2 = self.accept(method, align_log2(how.aligns[0])).unwrap_or(0);
        let from_align_log2 = self.accept(method, align_log2(how.aligns[1])).unwrap_or(0);
        let length = self.operand(method, Type::I64, length);
        self.op(method, op(Bulk { to_align_log2, from_align_log2, ..how.bulk }), Type::VOID, &[to, source, length]);
    }

    /// Copies an `i64` number of bytes between places that do not overlap, both aligned to `align`.
    #[track_caller]
    pub fn memcpy(&mut self, to: Value, from: Value, length: impl Into<Operand>, align: u64) {
        self.memcpy_with(to, from, length, Transfer::aligned(align, align));
    }

    /// Copies an `i64` number of bytes between places that do not overlap.
    #[track_caller]
    pub fn memcpy_with(&mut self, to: Value, from: Value, length: impl Into<Operand>, how: Transfer) {
        self.bulk("memcpy", Op::MemCopy, [to, from], length.into(), how);
    }

    /// Like [`memcpy`](Self::memcpy), but the places may overlap.
    #[track_caller]
    pub fn memmove(&mut self, to: Value, from: Value, length: impl Into<Operand>, align: u64) {
        self.memmove_with(to, from, length, Transfer::aligned(align, align));
    }

    /// Like [`memcpy_with`](Self::memcpy_with), but the places may overlap.
    #[track_caller]
    pub fn memmove_with(&mut self, to: Value, from: Value, length: impl Into<Operand>, how: Transfer) {
        self.require("memmove", !how.bulk.inline, "only `memcpy` and `memset` can be inline");
        self.bulk("memmove", Op::MemMove, [to, from], length.into(), how);
    }

    /// Fills an `i64` number of bytes, which are aligned to `align`, with an `i8`.
    #[track_caller]
    pub fn memset(&mut self, to: Value, byte: impl Into<Operand>, length: impl Into<Operand>, align: u64) {
        self.memset_with(to, byte, length, Transfer::aligned(align, align));
    }

    /// Fills an `i64` number of bytes with an `i8`.
    #[track_caller]
    pub fn memset_with(&mut self, to: Value, byte: impl Into<Operand>, length: impl Into<Operand>, how: Transfer) {
        let byte = self.operand("memset", Type::I8, byte.into());
        self.bulk("memset", Op::MemSet, [to, byte], length.into(), how);
    }
}
