//! Instructions that make addresses or access memory.

use super::body::Body;
use super::lexer::{Name, shown};
use super::types::{Shape, Ty, Types};
use crate::ir::{Access, AccessFlags, Args, Attributes, Function, Op, Ordering, Promises, RmwOp, Slot, Type, Value};
use crate::{Error, Result};

/// Follows the indices of a `getelementptr`, and adds up the constant ones.
pub(super) struct Path {
    ty: Ty,
    /// The first index steps over whole objects; the others step into one.
    inside: bool,
    pub offset: i64,
}

impl Path {
    pub fn new(ty: Ty) -> Path {
        Path { ty, inside: false, offset: 0 }
    }

    /// Takes one index. If it is not known, returns what to multiply it by; else 0.
    #[inline(always)]
    pub fn step(&mut self, types: &mut Types, index: Option<i64>) -> Result<u64> {
        if self.inside || self.ty != Ty::Plain(Type::I8) {
            return self.step_by_layout(types, index);
        }
        self.inside = true;
        self.offset = index.unwrap_or(0);
        Ok(index.is_none().into())
    }

    fn step_by_layout(&mut self, types: &mut Types, index: Option<i64>) -> Result<u64> {
        if std::mem::replace(&mut self.inside, true) {
            self.ty = match (self.ty, types.shape(self.ty), index) {
                (_, Some(&Shape::Array { element, .. }), _) => element,
                (Ty::Plain(vector), ..) if vector.is_vector() => Ty::Plain(vector.lane()),
                (.., Some(index)) => {
                    let field = types.member(self.ty, index as u64)?;
                    (self.ty, self.offset) = (field.ty, self.offset.wrapping_add(field.offset as i64));
                    return Ok(0);
                }
                _ => return Err(Error::invalid(format!("`{}` takes no variable index", types.describe(self.ty)))),
            };
        }
        let stride = types.layout(self.ty)?.size;
        self.offset = self.offset.wrapping_add(index.unwrap_or(0).wrapping_mul(stride as i64));
        Ok(if index.is_some() { 0 } else { stride })
    }
}

impl<'a> Body<'_, 'a> {
    /// The value of an integer constant, or of all the lanes of one.
    fn known_index(&self, index: Value) -> Option<i64> {
        let ty = self.ir.ty(index);
        match self.op(index) {
            Op::Const(bits) if ty.is_int() => Some(ty.signed(bits)),
            Op::Bytes(id) if ty.is_int() => {
                let mut lanes = self.ir.function.bytes[id].chunks(ty.lane().bytes() as usize);
                let first = lanes.next().filter(|&first| lanes.all(|lane| lane == first))?;
                Some(ty.signed(first.iter().take(8).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))))
            }
            _ => None,
        }
    }

    /// Gives a scalar as many lanes as `shape` has.
    fn spread(&mut self, value: Value, shape: Type) -> Value {
        let ty = self.ir.ty(value);
        if shape.is_vector() && !ty.is_vector() { self.ir.op(Op::Splat, shape.with_lane(ty), &[value]) } else { value }
    }

    /// The constant part is added last, where an addressing mode can take it.
    pub fn element_address(&mut self, promises: Promises) -> Result<Value> {
        let mut path = Path::new(self.reader.ty()?);
        let mut address = self.next_scalar()?;
        if !self.ir.ty(address).is_pointer() {
            return Err(Error::invalid(format!("expected a pointer, not `{}`", self.ir.ty(address))));
        }
        while self.reader.lex.eat_operand_comma() {
            self.reader.lex.eat_word("inrange");
            let ty = self.reader.plain_type()?;
            if let Some(bits) = self.reader.lex.small_integer(ty) {
                path.step(&mut self.reader.caches.types, Some(ty.signed(bits)))?;
                continue;
            }
            let index = self.scalar(ty)?;
            address = self.spread(address, ty);
            let known = self.known_index(index);
            let stride = path.step(&mut self.reader.caches.types, known)?;
            if stride > 0 {
                let index = self.resized(Op::SExt, index, Type::I64)?;
                address = self.add_scaled(address, index, stride, promises);
            }
        }
        if path.offset != 0 {
            address = self.ir.offset(address, path.offset);
            self.ir.function[address].promises = promises - Promises::NO_SIGNED_WRAP;
        }
        Ok(address)
    }

    /// `address + offset * stride`, with what follows from the promises of a `getelementptr`.
    pub fn add_scaled(&mut self, address: Value, mut offset: Value, stride: u64, promises: Promises) -> Value {
        if stride > 1 {
            let mut scaling = promises & Promises::NO_UNSIGNED_WRAP;
            scaling.set(Promises::NO_SIGNED_WRAP, promises.intersects(Promises::IN_BOUNDS | Promises::NO_SIGNED_WRAP));
            let (op, factor) =
                if stride.is_power_of_two() { (Op::Shl, stride.ilog2().into()) } else { (Op::Mul, stride) };
            let factor = self.ir.constant(self.ir.ty(offset), factor);
            offset = self.promised(op, self.ir.ty(offset), &[offset, factor], scaling);
        }
        offset = self.spread(offset, self.ir.ty(address));
        self.promised(Op::PtrAdd, self.ir.ty(address), &[address, offset], promises - Promises::NO_SIGNED_WRAP)
    }

    pub fn alloca(&mut self, name: Option<Name<'a>>) -> Result<Value> {
        if let word @ (b"inalloca" | b"swifterror") = self.reader.lex.peek_word() {
            return Err(self.reader.lex.unsupported_at(self.reader.lex.at, &format!("`{}`", shown(word))));
        }
        let ty = self.reader.ty()?;
        let layout = self.reader.caches.types.layout(ty)?;
        let traced = layout.has_reference && self.ir.function.attributes.contains(Attributes::GC);
        let mut count = None;
        let mut align_log2 = layout.align.trailing_zeros() as u8;
        while self.reader.lex.eat_operand_comma() {
            if self.reader.lex.eat_word("align") {
                align_log2 = self.reader.lex.alignment()?;
            } else if !self.reader.lex.eat_word("addrspace") {
                count = Some(self.typed_scalar().and_then(|count| self.resized(Op::ZExt, count, Type::I64))?);
            } else if self.reader.address_space()? != 0 {
                return Err(Error::unsupported("`alloca` outside address space 0 is not supported"));
            }
        }
        let known = count.map_or(Some(1), |count| self.ir.function.as_const(count));
        let exposure = self.protector.judge(&layout, known);
        let size = match (known.map(|count| count.saturating_mul(layout.size)), count) {
            (Some(size), _) if self.ir.block == Function::ENTRY => {
                let name = name.filter(|name| matches!(name, Name::Text(_))).map(|name| name.to_string().into());
                // Distinct variables have distinct addresses, even if they are empty.
                let mut slot = Slot { name, exposure, ..Slot::new(size.max(1), align_log2) };
                let traced_count = if traced { known.unwrap_or(0) } else { 0 };
                for index in 0..traced_count {
                    self.reader.caches.types.references(ty, index.saturating_mul(layout.size), &mut slot.references)?;
                }
                let slot = self.ir.function.slots.push(slot);
                return Ok(self.ir.function.leaf(Op::Slot(slot), Type::PTR));
            }
            _ if traced => {
                return Err(Error::unsupported(
                    "an `alloca` that holds references must have a fixed size, and be in the entry block",
                ));
            }
            (None, Some(count)) if layout.size == 1 => count,
            (None, Some(count)) => self.ir.binary_const(Op::Mul, count, layout.size),
            (size, _) => self.ir.constant(Type::I64, size.unwrap_or(0)),
        };
        Ok(self.ir.op(Op::Alloca { align_log2 }, Type::PTR, &[size]))
    }

    fn volatility(&mut self) -> AccessFlags {
        if self.reader.lex.eat_word("volatile") { AccessFlags::VOLATILE } else { AccessFlags::empty() }
    }

    /// Any scope but one thread's is taken as the whole system.
    fn single_thread(&mut self) -> Result<bool> {
        Ok(self.reader.lex.eat_word("syncscope") && self.reader.lex.parenthesized()? == b"\"singlethread\"")
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let start = self.reader.lex;
        Ok(match self.reader.lex.word() {
            b"unordered" => Ordering::Unordered,
            b"monotonic" => Ordering::Relaxed,
            b"acquire" => Ordering::Acquire,
            b"release" => Ordering::Release,
            b"acq_rel" => Ordering::AcqRel,
            b"seq_cst" => Ordering::SeqCst,
            _ => return Err(start.expected("a memory ordering")),
        })
    }

    /// What follows the operands of an access: a scope and this many orderings, then the alignment.
    fn access(&mut self, ty: Ty, flags: AccessFlags, orderings: u32) -> Result<Access> {
        let mut access = Access { flags, ..Access::aligned(1) };
        if orderings > 0 {
            access.flags.set(AccessFlags::SINGLE_THREAD, self.single_thread()?);
            access.order = self.ordering()?;
        }
        if orderings > 1 {
            access.order = match (access.order, self.ordering()?) {
                (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
                (success, failure) => success.max(failure),
            };
        }
        access.align_log2 = if self.reader.lex.eat_clause("align") {
            self.reader.lex.alignment()?
        } else {
            self.reader.caches.types.layout(ty)?.align.trailing_zeros() as u8
        };
        self.split_access = !matches!(ty, Ty::Plain(_));
        if orderings > 0 && self.split_access {
            return Err(Error::invalid("an aggregate cannot be accessed atomically"));
        }
        Ok(access)
    }

    pub fn load(&mut self, values: &mut Args) -> Result<Ty> {
        let atomic = self.reader.lex.eat_word("atomic");
        let flags = self.volatility();
        let ty = self.reader.ty()?;
        let address = self.next_scalar()?;
        let access = self.access(ty, flags, atomic.into())?;
        if let Ty::Plain(ty) = ty {
            values.push(self.ir.load(ty, address, access));
            return Ok(Ty::Plain(ty));
        }
        for (scalar, offset) in self.reader.caches.types.flatten(ty)? {
            let address = self.ir.offset(address, offset as i64);
            values.push(self.ir.load(scalar, address, access.at_offset(offset)));
        }
        Ok(ty)
    }

    pub fn store_value(&mut self) -> Result<()> {
        let atomic = self.reader.lex.eat_word("atomic");
        let flags = self.volatility();
        let mut values = Args::new();
        let ty = self.typed_value(&mut values)?;
        let address = self.next_scalar()?;
        let access = self.access(ty, flags, atomic.into())?;
        if let Ty::Plain(_) = ty {
            self.ir.store(address, values[0], access);
            return Ok(());
        }
        for (value, (_, offset)) in values.into_iter().zip(self.reader.caches.types.flatten(ty)?) {
            let address = self.ir.offset(address, offset as i64);
            self.ir.store(address, value, access.at_offset(offset));
        }
        Ok(())
    }

    pub fn fence(&mut self) -> Result<()> {
        let single_thread = self.single_thread()?;
        let order = self.ordering()?;
        self.ir.op(Op::Fence { order, single_thread }, Type::VOID, &[]);
        Ok(())
    }

    pub fn compare_exchange(&mut self, values: &mut Args) -> Result<Ty> {
        self.reader.lex.eat_word("weak");
        let flags = self.volatility();
        let operands @ [_, expected, _] = [self.typed_scalar()?, self.next_scalar()?, self.next_scalar()?];
        let ty = self.ir.ty(expected);
        if ty.is_vector() {
            return Err(Error::invalid("`cmpxchg` takes integers or pointers"));
        }
        let access = self.access(Ty::Plain(ty), flags, 2)?;
        let old = self.ir.op(Op::CmpXchg(access), ty, &operands);
        values.extend([old, self.ir.compare(Op::Eq, old, expected)]);
        Ok(self.reader.caches.types.pair(ty, Type::I1))
    }

    #[rustfmt::skip]
    pub fn atomic_update(&mut self) -> Result<Value> {
        use RmwOp::*;
        let flags = self.volatility();
        let at = self.reader.lex.at;
        let operation = match self.reader.lex.word() {
            b"xchg" => Xchg, b"add" => Add, b"sub" => Sub, b"and" => And, b"nand" => Nand, b"or" => Or, b"xor" => Xor,
            b"max" => SMax, b"min" => SMin, b"umax" => UMax, b"umin" => UMin, b"uinc_wrap" => UIncWrap,
            b"udec_wrap" => UDecWrap, b"fadd" => FAdd, b"fsub" => FSub, b"fmax" => FMax, b"fmin" => FMin,
            b"fmaximum" => FMaximum, b"fminimum" => FMinimum, b"usub_cond" => USubCond, b"usub_sat" => USubSat,
            other => return Err(self.reader.lex.unsupported_at(at, &format!("`atomicrmw {}`", shown(other)))),
        };
        let operands @ [_, operand] = [self.typed_scalar()?, self.next_scalar()?];
        let ty = self.ir.ty(operand);
        let access = self.access(Ty::Plain(ty), flags, 1)?;
        Ok(self.ir.op(Op::AtomicRmw(operation, access), ty, &operands))
    }
}
