//! Intrinsics that are operations of the IR, or that need no code. The rest stay calls, for later stages.

use std::sync::Arc;

use super::body::Body;
use super::call::Site;
use super::instruction::predicate;
use super::lexer::shown;
use super::memory::Path;
use crate::ir::Intrinsic::{self, *};
use crate::ir::constrained::Computes;
use crate::ir::{
    Access, AccessFlags, Args, Attributes, Bulk, Call, Callee, InlineAsm, IntrinsicTraits, MdId, Op, Ordering, Param,
    Promises, Signature, Type, Value,
};
use crate::{Error, Result};

pub(super) struct Declaration {
    pub name: Arc<str>,
    pub intrinsic: Intrinsic,
    pub attributes: Attributes,
}

impl Declaration {
    pub fn new(name: &str) -> Declaration {
        Declaration { name: name.into(), intrinsic: Intrinsic::named(name), attributes: Attributes::empty() }
    }
}

pub(super) fn misused(site: &Site) -> Error {
    let Callee::Intrinsic(_, name) = &site.call.callee else { unreachable!("only an intrinsic is resolved") };
    Error::invalid(format!("these are not the arguments and result of `{name}`"))
}

impl Body<'_, '_> {
    /// Makes what the intrinsic means, unless it has to stay a call.
    pub fn resolve_intrinsic(&mut self, site: &mut Site, values: &mut Args) -> Result<bool> {
        let Some(intrinsic) = site.call.intrinsic() else { return Ok(false) };
        match intrinsic {
            StructAccessIndex | ArrayAccessIndex | UnionAccessIndex => {
                return self.append_offset(site, intrinsic).map(|()| false);
            }
            IsConstant | Objectsize => return self.check_query(site, intrinsic).map(|()| false),
            ReadRegister => return self.name_register(site).map(|()| false),
            Constrained(kind) => return self.constrain(site, kind.computes).map(|()| false),
            FirstArgument => values.extend(site.operands.iter().take(site.call.signature.results.len()).copied()),
            WithOverflow(overflows, op) => {
                let &[a, b] = &site.operands[..] else { return Err(misused(site)) };
                values.extend([self.ir.binary(op, a, b), self.ir.compare(overflows, a, b)]);
            }
            Nearbyint => values.extend(self.expand(site, Operation(Op::Rint, 1))?),
            _ if intrinsic.is(IntrinsicTraits::READ) => values.extend(self.expand(site, intrinsic)?),
            _ => return Ok(false),
        }
        let declared = site.call.signature.results.iter().map(|result| result.ty);
        if values.iter().map(|&value| self.ir.ty(value)).eq(declared) { Ok(true) } else { Err(misused(site)) }
    }

    /// Takes from the metadata arguments what a constrained call must remember.
    fn constrain(&mut self, site: &mut Site, computes: Computes) -> Result<()> {
        if let Computes::Comparison { .. } = computes {
            let op = self.metadata_string(site).and_then(|word| predicate(true, &word));
            let op = op.filter(|op| op.is_float_compare()).ok_or_else(|| misused(site))?;
            site.call.details.get_or_insert_default().predicate = Some(op);
        }
        site.call.attributes = Attributes::NO_UNWIND | Attributes::STRICT_FP;
        // LLVM asks for this attribute, but does not check that it is there.
        self.ir.function.attributes |= Attributes::STRICT_FP;
        Ok(())
    }

    fn expand(&mut self, site: &Site, intrinsic: Intrinsic) -> Result<Option<Value>> {
        let signature = &site.call.signature;
        let result = signature.results.first().map_or(Type::VOID, |result| result.ty);
        let has_result = result.bits() > 0;
        let value = match (intrinsic, &site.operands[..]) {
            (Assume | Fact | NoEffect | ForTools, _) => {
                return Ok(has_result.then(|| self.ir.function.leaf(Op::Undef, result)));
            }
            (Operation(Op::FShl, _), &[high, low, count]) if high == low => self.ir.binary(Op::RotL, high, count),
            (Operation(Op::FShr, _), &[high, low, count]) if high == low => self.ir.binary(Op::RotR, high, count),
            (Operation(op @ (Op::Ctlz | Op::Cttz | Op::Abs), _), &[operand, flag]) => {
                let mut promises = Promises::empty();
                promises.set(Promises::NON_ZERO, op != Op::Abs && self.op(flag) == Op::Const(1));
                self.promised(op, result, &[operand], promises)
            }
            (Operation(op, count), operands) if operands.len() == count => {
                self.promised(op, result, operands, site.promises & Promises::FAST_MATH)
            }
            (Expect, &[value, expected, ref probability @ ..]) => {
                let constant = |value| self.ir.function.as_const(value);
                let likely = probability
                    .first()
                    .is_none_or(|&odds| constant(odds).is_some_and(|odds| f64::from_bits(odds) > 0.5));
                if likely && let Some(expected) = constant(expected) {
                    self.buffers.expected.insert(value, expected);
                }
                value
            }
            (True, _) => self.ir.constant(Type::I1, 1),
            (ThreeWay(less), &[a, b]) if result.is_int() => {
                let [above, below] = [less.swapped(), less].map(|op| {
                    let answer = self.ir.compare(op, a, b);
                    self.ir.op(Op::ZExt, result, &[answer])
                });
                self.ir.binary(Op::Sub, above, below)
            }
            (Ptrmask, &[pointer, mask]) => self.mask_pointer(pointer, mask),
            (LifetimeStart | LifetimeEnd, &[ref size @ .., address]) => {
                self.lifetime(intrinsic == LifetimeStart, size.first().copied(), address);
                return Ok(None);
            }
            (Memcpy | MemcpyInline | Memmove | Memset | MemsetInline, &[to, source, length, volatile]) => {
                let inline = matches!(intrinsic, MemcpyInline | MemsetInline);
                let [to_align_log2, from_align_log2] = [0, 1].map(|index| signature.params[index].align_log2);
                let bulk = Bulk { to_align_log2, from_align_log2, volatile: self.op(volatile) != Op::Const(0), inline };
                let op = match intrinsic {
                    Memcpy | MemcpyInline => Op::MemCopy(bulk),
                    Memmove => Op::MemMove(bulk),
                    _ => Op::MemSet(bulk),
                };
                let length = self.resized(Op::ZExt, length, Type::I64)?;
                self.ir.op(op, Type::VOID, &[to, source, length])
            }
            (MaskedLoad, &[address, ref align @ .., mask, otherwise]) => {
                let access = self.masked_access(site, align, 0)?;
                self.ir.op(Op::MaskedLoad(access), result, &[address, mask, otherwise])
            }
            (MaskedStore, &[value, address, ref align @ .., mask]) => {
                let access = self.masked_access(site, align, 1)?;
                self.ir.op(Op::MaskedStore(access), Type::VOID, &[address, value, mask])
            }
            (EhTypeidFor, &[type_info]) => {
                let number = self.type_number_of(type_info)?;
                self.ir.constant(Type::I32, number.into())
            }
            (PinnedLoad, operands) => {
                let (address, access) = self.pinned_access(site, operands)?;
                self.ir.load(result, address, access)
            }
            (PinnedStore, &[value, ref operands @ ..]) => {
                let (address, access) = self.pinned_access(site, operands)?;
                self.ir.store(address, value, access)
            }
            _ => return Err(misused(site)),
        };
        Ok((self.ir.ty(value) != Type::VOID).then_some(value))
    }

    /// A question to the compiler stays a call until it has its answer, and must not hinder the passes before that.
    fn check_query(&self, site: &mut Site, intrinsic: Intrinsic) -> Result<()> {
        let [Param { ty, .. }] = site.call.signature.results[..] else { return Err(misused(site)) };
        let fits = match (intrinsic, &site.operands[..]) {
            (IsConstant, _) => ty == Type::I1,
            (_, &[pointer, _, ..]) => {
                let pointer = self.ir.ty(pointer);
                pointer.is_pointer() && !pointer.is_vector() && ty.is_int() && !ty.is_vector() && ty.bits() <= 64
            }
            _ => false,
        };
        site.call.attributes |= Attributes::NO_READ
            | Attributes::NO_WRITE
            | Attributes::WILL_RETURN
            | Attributes::NO_UNWIND
            | Attributes::GC_LEAF;
        if fits { Ok(()) } else { Err(misused(site)) }
    }

    /// The first `metadata` argument, if it is a string or a node that starts with one.
    fn metadata_string(&self, site: &Site) -> Option<Vec<u8>> {
        let mut lex = self.reader.lex;
        lex.at = site.metadata?;
        lex.eat(b'!').then_some(())?;
        if lex.peek() == b'"' {
            return lex.quoted().ok().map(<[u8]>::to_vec);
        }
        let node = self.reader.module.metadata.node(MdId(lex.number().ok()?.try_into().ok()?))?;
        node.item(0).string().map(|name| name.to_vec())
    }

    /// Turns the call into empty assembly whose output is that register.
    fn name_register(&self, site: &mut Site) -> Result<()> {
        let name = self.metadata_string(site).ok_or_else(|| misused(site))?;
        let template = String::new();
        let constraints = format!("={{{}}}", shown(&name));
        let assembly = InlineAsm { template, constraints, side_effects: true, align_stack: false, intel_syntax: false };
        site.call = Call::new(Callee::Asm(Arc::new(assembly)), site.call.signature.clone());
        site.call.attributes = Attributes::NO_UNWIND;
        Ok(())
    }

    /// A collector must see the result as derived from the pointer, so a reference is moved, not remade from bits.
    fn mask_pointer(&mut self, pointer: Value, mask: Value) -> Value {
        let ty = self.ir.ty(pointer);
        let address = self.ir.op(Op::PtrToInt, ty.with_lane(Type::I64), &[pointer]);
        let masked = self.ir.binary(Op::And, address, mask);
        if ty.address_space() == Some(0) {
            return self.ir.op(Op::IntToPtr, ty, &[masked]);
        }
        let distance = self.ir.binary(Op::Sub, masked, address);
        self.ir.binary(Op::PtrAdd, pointer, distance)
    }

    fn lifetime(&mut self, start: bool, size: Option<Value>, address: Value) {
        let size = size.and_then(|size| self.ir.function.as_const(size)).unwrap_or(u64::MAX);
        match self.op(address) {
            Op::Slot(slot) if size.max(1) >= self.ir.function.slots[slot].size => {
                self.ir.op(if start { Op::LifetimeStart(slot) } else { Op::LifetimeEnd(slot) }, Type::VOID, &[]);
            }
            Op::Alloca { .. } | Op::Undef => {}
            _ => self.lost_marker = true,
        }
    }

    /// The alignment is an argument up to LLVM 21, and an attribute of the address after that.
    fn masked_access(&self, site: &Site, align: &[Value], address: usize) -> Result<Access> {
        match *align {
            [] => Ok(Access::aligned(1 << site.call.signature.params[address].align_log2)),
            [align] => {
                let align =
                    self.ir.function.as_const(align).filter(|&align| align.is_power_of_two() && align <= 1 << 32);
                align.map(Access::aligned).ok_or_else(|| misused(site))
            }
            _ => Err(misused(site)),
        }
    }

    /// The offset that constant indices reach in the call's `elementtype`.
    fn offset_of(&mut self, site: &Site, indices: impl IntoIterator<Item = i64>) -> Result<i64> {
        let mut path = Path::new(site.element_types.first().ok_or_else(|| misused(site))?.1);
        for index in indices {
            path.step(&mut self.reader.caches.types, Some(index))?;
        }
        Ok(path.offset)
    }

    fn constants(&self, site: &Site, values: &[Value]) -> Result<Vec<i64>> {
        values.iter().map(|&value| self.ir.function.as_signed_const(value).ok_or_else(|| misused(site))).collect()
    }

    /// The operands are the base, then `volatile`, the ordering, the scope, the alignment, `inbounds` and the indices.
    fn pinned_access(&mut self, site: &Site, operands: &[Value]) -> Result<(Value, Access)> {
        let (&base, rest) = operands.split_first().ok_or_else(|| misused(site))?;
        let [volatile, order, scope, align_log2 @ 0..=32, _, ref indices @ ..] = self.constants(site, rest)?[..] else {
            return Err(misused(site));
        };
        let mut access = Access::aligned(1 << align_log2);
        access.order = match order {
            0 => Ordering::NotAtomic,
            1 => Ordering::Unordered,
            2 => Ordering::Relaxed,
            4 => Ordering::Acquire,
            5 => Ordering::Release,
            6 => Ordering::AcqRel,
            _ => Ordering::SeqCst,
        };
        access.flags = AccessFlags::PINNED;
        access.flags.set(AccessFlags::VOLATILE, volatile != 0);
        access.flags.set(AccessFlags::SINGLE_THREAD, order != 0 && scope == 0);
        let offset = self.offset_of(site, indices.iter().copied())?;
        Ok((self.ir.offset(base, offset), access))
    }

    /// Later stages have no types to walk, so they get the member's offset as one more argument.
    fn append_offset(&mut self, site: &mut Site, intrinsic: Intrinsic) -> Result<()> {
        let offset = match (intrinsic, &self.constants(site, site.operands.get(1..).unwrap_or_default())?[..]) {
            // The printer writes the call with its offset.
            (UnionAccessIndex, [_, _]) | (StructAccessIndex | ArrayAccessIndex, [_, _, _]) => return Ok(()),
            (UnionAccessIndex, [_]) => 0,
            (StructAccessIndex, &[field, _]) => self.offset_of(site, [0, field])?,
            (ArrayAccessIndex, &[zeros @ 0..=200, index]) => {
                self.offset_of(site, (0..zeros).map(|_| 0).chain([index]))?
            }
            _ => return Err(misused(site)),
        };
        let mut signature = Signature::clone(&site.call.signature);
        signature.params.push(Param::new(Type::I64));
        site.call.signature = self.reader.intern(&signature);
        site.operands.push(self.ir.constant(Type::I64, offset as u64));
        Ok(())
    }
}
