//! Copies and fills of many bytes: a few accesses if they are short, else a library call, else a loop.

use smallvec::SmallVec;

use super::{Action, Legalizer, calls::LIBRARY};
use crate::ir::{
    Access, AccessFlags, Args, Attributes, BlockData, Function, Inst, Op, Passing, Setting, Tail, Type, Value,
};

/// The offset and type of each access.
type Pieces = SmallVec<[(u64, Type); 8]>;

/// Whether the block ends in a copy or fill and a return, so that a call for it could be a jump.
pub(super) fn ends_function(function: &Function, block: &BlockData) -> bool {
    matches!(*block.insts, [.., bulk, end] if function[end].op == Op::Return
        && matches!(function[bulk].op, Op::MemCopy(_) | Op::MemMove(_) | Op::MemSet(_)))
}

impl Legalizer<'_, '_> {
    pub(super) fn lower_bulk(&mut self, inst: &Inst) {
        let (Op::MemCopy(bulk) | Op::MemMove(bulk) | Op::MemSet(bulk), &[to, source, length]) = (inst.op, &*inst.args)
        else {
            return;
        };
        let is_fill = matches!(inst.op, Op::MemSet(_));
        let access = |address: Value, align_log2: u8| Access {
            align_log2: align_log2.max(self.known_align_log2(address)),
            flags: if bulk.volatile { AccessFlags::VOLATILE } else { AccessFlags::empty() },
            ..Access::aligned(1)
        };
        let writes = access(to, bulk.to_align_log2);
        let reads = if is_fill { writes } else { access(source, bulk.from_align_log2) };
        let both = Access { align_log2: writes.align_log2.min(reads.align_log2), ..writes };
        let action = self.legal.action(inst.op, Type::VOID, Type::VOID);
        let known_length = self.function.as_const(length);

        let most = match action {
            Action::Library(_) if self.function.attributes.contains(Attributes::OPT_SIZE) => {
                self.legal.table.bulk_accesses / 2
            }
            _ => self.legal.table.bulk_accesses,
        };
        if let Some(pieces) = known_length.and_then(|length| self.bulk_pieces(length, both, most << u8::from(is_fill)))
        {
            // What is moved may overlap its new place, so all of it is read before any is written.
            let batch = if matches!(inst.op, Op::MemMove(_)) { pieces.len().max(1) } else { 1 };
            for pieces in pieces.chunks(batch) {
                let value = |&(offset, ty): &(u64, Type)| {
                    if is_fill { self.repeat_byte(source, ty) } else { self.load_at(ty, source, offset, reads) }
                };
                for (value, &(offset, _)) in pieces.iter().map(value).collect::<Args>().into_iter().zip(pieces) {
                    self.store_at(value, to, offset, writes);
                }
            }
            return;
        }
        // A library function takes ordinary addresses.
        let is_plain = |&value: &Value| self.ty(value).address_space().is_none_or(|space| space < 256);
        match action {
            Action::Library(name) if !bulk.inline && [to, source].iter().all(is_plain) => {
                let source = if is_fill { self.convert(Op::ZExt, source, Type::I32) } else { source };
                let tail = if self.frame_is_unused() { Tail::May } else { Tail::No };
                self.call_runtime(name, &[to, source, length], Type::VOID, LIBRARY, tail);
            }
            Action::Refuse(message) if known_length.is_none() => _ = self.refuse(message, Type::VOID),
            _ => self.bulk_loop(inst, both.at_offset(known_length.unwrap_or(1) | 8)),
        }
    }

    /// Whether no address in this function's frame exists. The answer is no if nothing was counted.
    fn frame_is_unused(&mut self) -> bool {
        *self.frame_is_unused.get_or_insert_with(|| {
            let is_frame = |(value, &uses): (Value, &u32)| {
                uses > 0 && matches!(self.function[value].op, Op::Slot(_) | Op::Alloca { .. })
            };
            let signature = &self.function.signature;
            !self.uses.is_empty()
                && !self.uses.iter().any(is_frame)
                && signature.fixed_params.is_none()
                && !signature.params.iter().any(|param| matches!(param.passing, Passing::ByVal { .. }))
        })
    }

    /// At most `most` accesses that cover `length` bytes. The last may overlap the one before.
    fn bulk_pieces(&self, length: u64, access: Access, most: u64) -> Option<Pieces> {
        let may_use_vectors = !self.function.attributes.contains(Attributes::NO_IMPLICIT_FLOAT);
        // Wider registers slow some CPUs down, so a function must ask for them.
        let widest = self.function.settings.number(Setting::PreferVectorWidth).map_or(256, |bits| bits.max(128));
        let is_unit = |ty: &Type| {
            if ty.is_vector() {
                may_use_vectors && ty.lane() == Type::I64 && u64::from(ty.bits()) <= widest
            } else {
                ty.is_int() && ty.bits() >= 8
            }
        };
        let units: SmallVec<[Type; 8]> = self.legal.types().filter(is_unit).collect();
        let mut pieces = Pieces::new();
        let mut offset = 0;
        while offset < length {
            if pieces.len() as u64 == most {
                return None;
            }
            let left = length - offset;
            let size = |ty: &Type| u64::from(ty.bytes());
            let allows = |ty: &Type, offset| self.legal.allows_access(*ty, access.at_offset(offset));
            let finishes = |ty: &Type| {
                (left..=length).contains(&size(ty))
                    && access.is_simple()
                    && self.legal.allows_access(*ty, Access::aligned(1))
            };
            let fits = |ty: &Type| size(ty) <= left && allows(ty, offset);
            let units = units.iter().copied();
            let ty = units.clone().filter(finishes).min_by_key(size).or_else(|| units.filter(fits).max_by_key(size))?;
            offset = offset.min(length - size(&ty));
            pieces.push((offset, ty));
            offset += size(&ty);
        }
        Some(pieces)
    }

    fn repeat_byte(&mut self, byte: Value, ty: Type) -> Value {
        if ty.is_vector() {
            let bytes = self.op(Op::Splat, Type::I8.by(ty.bytes()), &[byte]);
            return self.bitcast(bytes, ty);
        }
        if ty == Type::I8 {
            return byte;
        }
        let wide = self.convert(Op::ZExt, byte, if ty == Type::I64 { ty } else { Type::I32 });
        let repeated = self.binary_const(Op::Mul, wide, u64::MAX / 0xff);
        self.resize(Op::ZExt, repeated, ty)
    }

    /// A loop over units as wide as the access's alignment, which divides the length.
    fn bulk_loop(&mut self, inst: &Inst, access: Access) {
        let to = inst.args[0];
        let source = inst.args[1];
        let length = inst.args[2];
        let unit = Type::int(8 << access.align_log2);
        let zero = self.constant(Type::I64, 0);
        let fill = matches!(inst.op, Op::MemSet(_)).then(|| self.repeat_byte(source, unit));
        let is_backward = matches!(inst.op, Op::MemMove(_)).then(|| {
            let [to, source] = [to, source].map(|address| self.as_int(address));
            self.compare(Op::Ugt, to, source)
        });
        // A BPF verifier walks every round, so each does as many units as divide the length, up to 16.
        let units = match (self.function.as_const(length), is_backward) {
            (Some(length), None) => 1 << (length >> access.align_log2).trailing_zeros().min(4),
            _ => 1,
        };
        let step = |this: &mut Self, done: &[Value]| {
            let offset = is_backward.map_or(done[0], |is_backward| {
                let end = this.binary_const(Op::Add, done[0], access.align());
                let from_end = this.binary(Op::Sub, length, end);
                this.select(is_backward, from_end, done[0])
            });
            let from = if fill.is_some() { source } else { this.binary(Op::PtrAdd, source, offset) };
            let to = this.binary(Op::PtrAdd, to, offset);
            for at in (0..units).map(|index| index * access.align()) {
                let value = fill.unwrap_or_else(|| this.load_at(unit, from, at, access));
                this.store_at(value, to, at, access);
            }
            let next = this.binary_const(Op::Add, done[0], units * access.align());
            (this.compare(Op::Ult, next, length), Args::from_slice(&[next]))
        };
        let has_work = self.compare(Op::Ne, length, zero);
        self.when(has_work, &[], |this| {
            this.repeat(&[zero], step);
            Args::new()
        });
    }
}
