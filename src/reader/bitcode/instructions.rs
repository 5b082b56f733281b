//! The records of instructions, other than calls.

use super::constants::{Typed, Value};
use super::function::Outcome;
use super::stream::{Fields, signed};
use super::text::{Flags, List, Piece, Quoted, numbered, put, when};
use super::types::{Shape, Ty};
use super::{Decoder, damaged, unknown};
use crate::{Error, Result};

pub(super) const GEP_FLAGS: &[&str] = &[" inbounds", " nusw", " nuw"];
pub(super) const FLOAT_FLAGS: &[&str] = &[" fast", " nnan", " ninf", " nsz", " arcp", " contract", " afn", " reassoc"];
const WRAP_FLAGS: &[&str] = &[" nuw", " nsw"];

/// `inbounds` implies `nusw`, which is then not written.
pub(super) fn address_flags(flags: u64) -> u64 {
    if flags & 1 == 1 { flags & !2 } else { flags }
}

#[rustfmt::skip]
pub(super) fn cast_name(code: u64) -> Result<&'static str> {
    const NAMES: [&str; 14] = [
        "trunc", "zext", "sext", "fptoui", "fptosi", "uitofp", "sitofp", "fptrunc", "fpext", "ptrtoint", "inttoptr",
        "bitcast", "addrspacecast", "ptrtoaddr",
    ];
    numbered(&NAMES, code, "cast").copied()
}

/// The bytes of an alignment that is given as one more than its logarithm.
pub(super) fn alignment(code: u64) -> Result<u64> {
    if (1..=33).contains(&code) { Ok(1 << (code - 1)) } else { Err(damaged("an alignment is out of range")) }
}

/// `label %N`
pub(super) struct Label(pub u64);

impl Piece for Label {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        put!(decoder, out, "label %", self.0);
        Ok(())
    }
}

struct Ordering(u64);

impl Piece for Ordering {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        let names = [" unordered", " monotonic", " acquire", " release", " acq_rel", " seq_cst"];
        numbered(&names, self.0.wrapping_sub(1), "memory ordering")?.put(decoder, out)
    }
}

struct Scope(u64);

impl Piece for Scope {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        let name = numbered(&decoder.sync_scopes, self.0, "scope of synchronization")?;
        if !name.is_empty() {
            put!(decoder, out, " syncscope(", Quoted(name), ")");
        }
        Ok(())
    }
}

impl Decoder<'_> {
    /// Writes an instruction without its name and its metadata.
    pub(super) fn instruction(
        &mut self,
        code: u64,
        fields: Fields,
        bundles: &[Fields],
        out: &mut String,
    ) -> Result<Outcome> {
        let (ty, ends_block) = match code {
            34 => (Some(self.call(fields, bundles, out)?), false),
            13 => (Some(self.invoke(fields, bundles, out)?), true),
            57 => (Some(self.asm_goto(fields, bundles, out)?), true),
            10..=12 | 15 | 31 | 39 => self.terminator(code, fields, out).map(|()| (None, true))?,
            19 | 20 | 36 | 41 | 44..=46 | 59 => (self.access(code, fields, out)?, false),
            48..=52 => return Err(Error::unsupported("the instructions of Windows exceptions are not supported")),
            _ => (Some(self.computation(code, fields, out)?), false),
        };
        Ok(Outcome { ty, ends_block })
    }

    /// The name of an operation on two values of a type, and its flags.
    pub(super) fn binary_operation(&self, code: u64, ty: Ty, flags: u64, out: &mut String) -> Result<()> {
        #[rustfmt::skip]
        const ON_INTEGERS: [(&str, &[&str]); 13] = [
            ("add", WRAP_FLAGS), ("sub", WRAP_FLAGS), ("mul", WRAP_FLAGS), ("udiv", &[" exact"]), ("sdiv", &[" exact"]),
            ("urem", &[]), ("srem", &[]), ("shl", WRAP_FLAGS), ("lshr", &[" exact"]), ("ashr", &[" exact"]), ("and", &[]),
            ("or", &[" disjoint"]), ("xor", &[]),
        ];
        let (name, words) = if self.is_float(ty)? {
            (*numbered(&["fadd", "fsub", "fmul", "?", "fdiv", "?", "frem"], code, "operation")?, FLOAT_FLAGS)
        } else {
            *numbered(&ON_INTEGERS, code, "operation")?
        };
        put!(self, out, name, Flags(flags, words));
        Ok(())
    }

    #[rustfmt::skip]
    pub(super) fn comparison(&self, predicate: u64, flags: u64, out: &mut String) -> Result<()> {
        const ON_FLOATS: [&str; 16] =
            ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];
        const ON_INTEGERS: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];
        match predicate.checked_sub(32) {
            Some(index) => put!(self, out, "icmp", Flags(flags, &[" samesign"]), " ", *numbered(&ON_INTEGERS, index, "predicate")?),
            None => put!(self, out, "fcmp", Flags(flags, FLOAT_FLAGS), " ", *numbered(&ON_FLOATS, predicate, "predicate")?),
        }
        Ok(())
    }

    fn computation(&mut self, code: u64, mut fields: Fields, out: &mut String) -> Result<Ty> {
        let fields = &mut fields;
        match code {
            16 => return self.phi(fields, out),
            43 => return self.element_address(fields, out),
            47 => return self.landing_pad(fields, out),
            23 => {
                let list = Typed(Ty(fields.take()?), self.operand(fields)?);
                let ty = Ty(fields.take()?);
                put!(self, out, "va_arg ", list, ", ", ty);
                return Ok(ty);
            }
            2 | 3 | 6..=8 | 26..=29 | 56 | 58 => {}
            _ => return Err(unknown("an instruction", code)),
        }
        let first @ Typed(mut ty, _) = self.typed_operand(fields)?;
        match code {
            2 => {
                let second = self.operand(fields)?;
                self.binary_operation(fields.take()?, ty, fields.optional(), out)?;
                put!(self, out, " ", first, ", ", second);
            }
            3 => {
                ty = Ty(fields.take()?);
                let name = cast_name(fields.take()?)?;
                let words = match name {
                    "trunc" => WRAP_FLAGS,
                    "zext" | "uitofp" => &[" nneg"],
                    _ => FLOAT_FLAGS,
                };
                put!(self, out, name, Flags(fields.optional(), words), " ", first, " to ", ty);
            }
            6 => {
                put!(self, out, "extractelement ", first, ", ", self.typed_operand(fields)?);
                ty = self.lane_type(ty)?;
            }
            7 => {
                let lane = Typed(self.lane_type(ty)?, self.operand(fields)?);
                put!(self, out, "insertelement ", first, ", ", lane, ", ", self.typed_operand(fields)?);
            }
            8 => {
                let second = Typed(ty, self.operand(fields)?);
                let mask = self.typed_operand(fields)?;
                put!(self, out, "shufflevector ", first, ", ", second, ", ", mask);
                ty = self.with_lane(mask.0, self.lane_type(ty)?)?;
            }
            26 => {
                put!(self, out, "extractvalue ", first, ", ", List(fields.0.iter().copied()));
                ty = fields.0.iter().try_fold(ty, |ty, &index| self.member_type(ty, index))?;
            }
            27 => put!(
                self,
                out,
                "insertvalue ",
                first,
                ", ",
                self.typed_operand(fields)?,
                ", ",
                List(fields.0.iter().copied())
            ),
            28 => {
                let second = self.operand(fields)?;
                self.comparison(fields.take()?, fields.optional(), out)?;
                put!(self, out, " ", first, ", ", second);
                let truth = self.type_of_shape(Shape::Int(1))?;
                ty = self.with_lane(ty, truth)?;
            }
            29 => {
                let second = Typed(ty, self.operand(fields)?);
                let condition = self.typed_operand(fields)?;
                put!(
                    self,
                    out,
                    "select",
                    Flags(fields.optional(), FLOAT_FLAGS),
                    " ",
                    condition,
                    ", ",
                    first,
                    ", ",
                    second
                );
            }
            56 => put!(
                self,
                out,
                *numbered(&["fneg"], fields.take()?, "operation")?,
                Flags(fields.optional(), FLOAT_FLAGS),
                " ",
                first
            ),
            _ => put!(self, out, "freeze ", first),
        }
        Ok(ty)
    }

    fn phi(&self, fields: &mut Fields, out: &mut String) -> Result<Ty> {
        let ty = Ty(fields.take()?);
        let (inputs, flags) = fields.0.as_chunks();
        put!(self, out, "phi", Flags(Fields(flags).optional(), FLOAT_FLAGS), " ", ty);
        for (index, &[distance, from]) in inputs.iter().enumerate() {
            let value = Value((self.values.entries.len() as i64).wrapping_sub(signed(distance)) as u64);
            put!(self, out, when(index > 0, ","), " [ ", value, ", %", from, " ]");
        }
        Ok(ty)
    }

    fn element_address(&mut self, fields: &mut Fields, out: &mut String) -> Result<Ty> {
        let [flags, element] = fields.several()?;
        let base = self.typed_operand(fields)?;
        put!(self, out, "getelementptr", Flags(address_flags(flags), GEP_FLAGS), " ", Ty(element), ", ", base);
        let mut ty = base.0;
        while !fields.is_empty() {
            let index = self.typed_operand(fields)?;
            put!(self, out, ", ", index);
            if self.lane_type(ty)? == ty {
                ty = self.with_lane(index.0, ty)?;
            }
        }
        Ok(ty)
    }

    fn landing_pad(&self, fields: &mut Fields, out: &mut String) -> Result<Ty> {
        let [ty, is_cleanup, clauses] = fields.several()?;
        put!(self, out, "landingpad ", Ty(ty), when(is_cleanup != 0, " cleanup"));
        for _ in 0..clauses {
            put!(
                self,
                out,
                *numbered(&[" catch ", " filter "], fields.take()?, "kind of clause")?,
                self.typed_operand(fields)?
            );
        }
        Ok(Ty(ty))
    }

    fn terminator(&self, code: u64, mut fields: Fields, out: &mut String) -> Result<()> {
        let fields = &mut fields;
        match code {
            10 if fields.is_empty() => put!(self, out, "ret void"),
            10 => put!(self, out, "ret ", self.typed_operand(fields)?),
            11 if fields.0.len() == 1 => put!(self, out, "br ", Label(fields.take()?)),
            11 => {
                let [then, otherwise] = fields.several()?.map(Label);
                put!(self, out, "br i1 ", self.operand(fields)?, ", ", then, ", ", otherwise);
            }
            12 => {
                let key = Typed(Ty(fields.take()?), self.operand(fields)?);
                put!(self, out, "switch ", key, ", ", Label(fields.take()?), " [");
                while !fields.is_empty() {
                    put!(self, out, "\n    ", self.typed(fields.take()?)?, ", ", Label(fields.take()?));
                }
                put!(self, out, "\n  ]");
            }
            31 => {
                let address = Typed(Ty(fields.take()?), self.operand(fields)?);
                put!(self, out, "indirectbr ", address, ", [", List(fields.0.iter().copied().map(Label)), "]");
            }
            39 => put!(self, out, "resume ", self.typed_operand(fields)?),
            _ => put!(self, out, "unreachable"),
        }
        Ok(())
    }

    fn access(&mut self, code: u64, mut fields: Fields, out: &mut String) -> Result<Option<Ty>> {
        const LOAD: u64 = 20;
        const ATOMIC_LOAD: u64 = 41;
        const STORE: u64 = 44;
        const ATOMIC_STORE: u64 = 45;
        const COMPARE_EXCHANGE: u64 = 46;
        let fields = &mut fields;
        match code {
            19 => return self.alloca(fields, out).map(Some),
            36 => {
                let [ordering, scope] = fields.several()?;
                put!(self, out, "fence", Scope(scope), Ordering(ordering));
                return Ok(None);
            }
            _ => {}
        }
        let address = self.typed_operand(fields)?;
        let is_atomic = matches!(code, ATOMIC_LOAD | ATOMIC_STORE);
        let (ty, align) = match code {
            LOAD | ATOMIC_LOAD => {
                let [ty, align, volatile] = fields.several()?;
                put!(
                    self,
                    out,
                    "load",
                    when(is_atomic, " atomic"),
                    when(volatile != 0, " volatile"),
                    " ",
                    Ty(ty),
                    ", ",
                    address
                );
                (Some(Ty(ty)), align)
            }
            STORE | ATOMIC_STORE => {
                let value = self.typed_operand(fields)?;
                let [align, volatile] = fields.several()?;
                put!(
                    self,
                    out,
                    "store",
                    when(is_atomic, " atomic"),
                    when(volatile != 0, " volatile"),
                    " ",
                    value,
                    ", ",
                    address
                );
                (None, align)
            }
            COMPARE_EXCHANGE => {
                let expected = self.typed_operand(fields)?;
                let new = Typed(expected.0, self.operand(fields)?);
                let [volatile, success, scope, failure, weak, align] = fields.several()?;
                put!(self, out, "cmpxchg", when(weak != 0, " weak"), when(volatile != 0, " volatile"), " ", address);
                put!(self, out, ", ", expected, ", ", new, Scope(scope), Ordering(success), Ordering(failure));
                let fields = vec![expected.0, self.type_of_shape(Shape::Int(1))?];
                (Some(self.type_of_shape(Shape::Struct { fields, packed: false })?), align)
            }
            _ => {
                #[rustfmt::skip]
                const NAMES: [&str; 21] = [
                    "xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin", "fadd", "fsub", "fmax",
                    "fmin", "uinc_wrap", "udec_wrap", "usub_cond", "usub_sat", "fmaximum", "fminimum",
                ];
                let value = self.typed_operand(fields)?;
                let [operation, volatile, ordering, scope, align] = fields.several()?;
                put!(
                    self,
                    out,
                    "atomicrmw",
                    when(volatile != 0, " volatile"),
                    " ",
                    *numbered(&NAMES, operation, "operation")?
                );
                put!(self, out, " ", address, ", ", value, Scope(scope), Ordering(ordering));
                (Some(value.0), align)
            }
        };
        if is_atomic {
            let [ordering, scope] = fields.several()?;
            put!(self, out, Scope(scope), Ordering(ordering));
        }
        put!(self, out, ", align ", alignment(align)?);
        Ok(ty)
    }

    fn alloca(&mut self, fields: &mut Fields, out: &mut String) -> Result<Ty> {
        let [ty, count_type, count, flags] = fields.several()?;
        put!(self, out, "alloca", Flags(flags >> 5, &[" inalloca", "", " swifterror"]), " ", Ty(ty));
        if self.integer(count) != Some(1) || *self.shape(Ty(count_type))? != Shape::Int(32) {
            put!(self, out, ", ", Typed(Ty(count_type), Value(count)));
        }
        // The alignment outgrew its five bits, and has three more above the flags.
        put!(self, out, ", align ", alignment(flags & 31 | (flags >> 8 & 7) << 5)?);
        let space = fields.optional();
        if space != 0 {
            put!(self, out, ", addrspace(", space, ")");
        }
        self.type_of_shape(Shape::Pointer(space))
    }
}
