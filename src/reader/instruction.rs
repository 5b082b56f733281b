//! Tells instructions apart, and reads those that only compute.

use super::Reader;
use super::body::Body;
use super::lexer::{Name, shown};
use super::scan::Keywords;
use super::types::Ty;
use crate::ir::{Args, Attributes, Op, Promises, Tail, Type, Value, eval};
use crate::{Error, Result};

/// The instructions that can also be constant expressions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Binary(Op),
    Cast(Op),
    Compare { float: bool },
    ElementAddress,
    Select,
    ExtractLane,
    InsertLane,
    Shuffle,
}

impl Kind {
    pub fn of(word: &[u8]) -> Option<Kind> {
        Some(match word {
            b"getelementptr" => Kind::ElementAddress,
            b"icmp" => Kind::Compare { float: false },
            b"fcmp" => Kind::Compare { float: true },
            b"select" => Kind::Select,
            b"extractelement" => Kind::ExtractLane,
            b"insertelement" => Kind::InsertLane,
            b"shufflevector" => Kind::Shuffle,
            b"add" => Kind::Binary(Op::Add),
            b"sub" => Kind::Binary(Op::Sub),
            b"mul" => Kind::Binary(Op::Mul),
            b"udiv" => Kind::Binary(Op::UDiv),
            b"sdiv" => Kind::Binary(Op::SDiv),
            b"urem" => Kind::Binary(Op::URem),
            b"srem" => Kind::Binary(Op::SRem),
            b"and" => Kind::Binary(Op::And),
            b"or" => Kind::Binary(Op::Or),
            b"xor" => Kind::Binary(Op::Xor),
            b"shl" => Kind::Binary(Op::Shl),
            b"lshr" => Kind::Binary(Op::LShr),
            b"ashr" => Kind::Binary(Op::AShr),
            b"fadd" => Kind::Binary(Op::FAdd),
            b"fsub" => Kind::Binary(Op::FSub),
            b"fmul" => Kind::Binary(Op::FMul),
            b"fdiv" => Kind::Binary(Op::FDiv),
            b"frem" => Kind::Binary(Op::FRem),
            b"trunc" => Kind::Cast(Op::Trunc),
            b"zext" => Kind::Cast(Op::ZExt),
            b"sext" => Kind::Cast(Op::SExt),
            b"fptrunc" => Kind::Cast(Op::FpTrunc),
            b"fpext" => Kind::Cast(Op::FpExt),
            b"fptosi" => Kind::Cast(Op::FpToSi),
            b"fptoui" => Kind::Cast(Op::FpToUi),
            b"sitofp" => Kind::Cast(Op::SiToFp),
            b"uitofp" => Kind::Cast(Op::UiToFp),
            b"bitcast" => Kind::Cast(Op::Bitcast),
            b"ptrtoint" | b"ptrtoaddr" => Kind::Cast(Op::PtrToInt),
            b"inttoptr" => Kind::Cast(Op::IntToPtr),
            b"addrspacecast" => Kind::Cast(Op::AddrSpaceCast),
            _ => return None,
        })
    }
}

#[rustfmt::skip]
pub(super) static INTEGER_PREDICATES: Keywords<Op, 32> = Keywords::new(&[
    ("eq", Op::Eq), ("ne", Op::Ne), ("ult", Op::Ult), ("ule", Op::Ule), ("ugt", Op::Ugt), ("uge", Op::Uge),
    ("slt", Op::Slt), ("sle", Op::Sle), ("sgt", Op::Sgt), ("sge", Op::Sge),
]);

/// The flags after an instruction's name. Those that only allow more than we do are dropped.
pub(super) static PROMISES: Keywords<Promises, 64> = Keywords::new(&[
    ("nsw", Promises::NO_SIGNED_WRAP),
    ("nusw", Promises::NO_SIGNED_WRAP),
    ("nuw", Promises::NO_UNSIGNED_WRAP),
    ("inbounds", Promises::IN_BOUNDS),
    ("exact", Promises::EXACT),
    ("disjoint", Promises::DISJOINT),
    ("nneg", Promises::NON_NEGATIVE),
    ("fast", Promises::FAST_MATH),
    ("reassoc", Promises::REASSOCIATE),
    ("nnan", Promises::NO_NANS),
    ("nsz", Promises::NO_SIGNED_ZEROS),
    ("arcp", Promises::RECIPROCAL),
    ("contract", Promises::CONTRACT),
    ("samesign", Promises::empty()),
    ("ninf", Promises::empty()),
    ("afn", Promises::empty()),
]);

#[rustfmt::skip]
pub(super) fn predicate(float: bool, word: &[u8]) -> Option<Op> {
    use Op::*;
    Some(match (float, word) {
        (false, _) => INTEGER_PREDICATES.get(word)?,
        (true, b"oeq") => FOeq, (true, b"one") => FOne, (true, b"ueq") => FUeq, (true, b"une") => FUne,
        (true, b"olt") => FOlt, (true, b"ole") => FOle, (true, b"ogt") => FOgt, (true, b"oge") => FOge,
        (true, b"ult") => FUlt, (true, b"ule") => FUle, (true, b"ugt") => FUgt, (true, b"uge") => FUge,
        (true, b"ord") => FOrd, (true, b"uno") => FUno, (true, b"false") => Const(0), (true, b"true") => Const(1),
        _ => return None,
    })
}

impl Reader<'_> {
    pub(super) fn promises(&mut self) -> Result<Promises> {
        let mut promises = Promises::empty();
        loop {
            let word = self.lex.peek_word();
            if let Some(promise) = PROMISES.get(word) {
                promises |= promise;
                self.lex.advance(word.len());
            } else if self.lex.eat_word("inrange") {
                self.lex.parenthesized()?;
            } else {
                return Ok(promises);
            }
        }
    }
}

impl<'a> Body<'_, 'a> {
    /// Reads an instruction up to its metadata, appends the scalars of its value, and returns its type.
    pub fn instruction(&mut self, name: Option<Name<'a>>, values: &mut Args) -> Result<Ty> {
        let start = self.reader.lex;
        let word = self.reader.lex.word();
        let value = match word {
            b"load" => return self.load(values),
            b"store" => return self.store_value().map(|()| Ty::VOID),
            b"phi" => return self.phi(values),
            b"call" => return self.call(Tail::No, values),
            b"tail" | b"musttail" | b"notail" => {
                self.reader.lex.expect_word("call")?;
                return match word {
                    b"tail" => self.call(Tail::May, values),
                    b"musttail" => self.call(Tail::Must, values),
                    _ => self.call_that_stays(values),
                };
            }
            b"br" => return self.branch().map(|()| Ty::VOID),
            b"ret" => return self.return_values().map(|()| Ty::VOID),
            b"switch" => return self.switch().map(|()| Ty::VOID),
            b"indirectbr" => return self.indirect_branch().map(|()| Ty::VOID),
            b"resume" => return self.resume().map(|()| Ty::VOID),
            b"fence" => return self.fence().map(|()| Ty::VOID),
            b"unreachable" => {
                self.ir.terminate(Op::Unreachable, &[], []);
                return Ok(Ty::VOID);
            }
            b"invoke" => return self.invoke(values),
            b"callbr" => return self.asm_goto(values),
            b"landingpad" => return self.landing_pad(values),
            b"cmpxchg" => return self.compare_exchange(values),
            b"extractvalue" => return self.extract_value(values),
            b"insertvalue" => return self.insert_value(values),
            b"select" => return self.select(values),
            b"freeze" => return self.freeze(values),
            b"alloca" => self.alloca(name)?,
            b"atomicrmw" => self.atomic_update()?,
            b"va_arg" => self.next_variadic_argument()?,
            b"fneg" => {
                let promises = self.reader.promises()?;
                let operand = self.typed_scalar()?;
                self.promised(Op::FNeg, self.ir.ty(operand), &[operand], promises)
            }
            b"catchswitch" | b"catchpad" | b"cleanuppad" | b"catchret" | b"cleanupret" => {
                return Err(start.unsupported_at(start.at, &format!("`{}`, from Windows exceptions,", shown(word))));
            }
            _ => match Kind::of(word) {
                Some(kind) => self.computation(kind)?,
                None if start.peek() == b'}' || start.at_label() => {
                    return Err(
                        start.invalid("the block before this does not end in a terminator, such as `ret` or `br`")
                    );
                }
                None => return Err(start.expected("an instruction")),
            },
        };
        values.push(value);
        Ok(Ty::Plain(self.ir.ty(value)))
    }

    fn computation(&mut self, kind: Kind) -> Result<Value> {
        let promises = self.reader.promises()?;
        match kind {
            Kind::ElementAddress => self.element_address(promises),
            Kind::Cast(op) => self.cast(op, promises),
            Kind::Binary(op) => {
                let [a, b] = self.pair()?;
                if op == Op::FSub && self.negates(a) {
                    return Ok(self.promised(Op::FNeg, self.ir.ty(b), &[b], promises));
                }
                let ty = self.ir.ty(a);
                // LLVM gives no result for a longer shift, and a vector's count would take an instruction to wrap.
                let is_shift = ty.is_vector() && matches!(op, Op::Shl | Op::LShr | Op::AShr);
                Ok(self.promised(op, ty, &[a, b], if is_shift { promises | Promises::SMALL_COUNT } else { promises }))
            }
            Kind::Compare { .. } => {
                let predicate = self.predicate(kind)?;
                let [a, b] = self.pair()?;
                Ok(self.compare(predicate, a, b))
            }
            _ => self.lane_operation(kind),
        }
    }

    /// Whether a difference from this is a negation. LLVM once had no other, and lets the two differ on signalling NaNs.
    fn negates(&self, first: Value) -> bool {
        let ty = self.ir.ty(first).lane();
        let is_minus_zero = |lane: &[u8]| {
            lane.split_last().is_some_and(|(&top, rest)| top == 0x80 && rest.iter().all(|&byte| byte == 0))
        };
        !self.ir.function.attributes.intersects(Attributes::STRICT_FP | Attributes::FLUSHES_DENORMALS)
            && eval::constant(self.ir.function, first)
                .is_some_and(|bits| bits.chunks(eval::size(ty)).all(is_minus_zero))
    }

    /// Two operands after one type.
    fn pair(&mut self) -> Result<[Value; 2]> {
        let ty = self.reader.plain_type()?;
        let first = self.scalar(ty)?;
        self.reader.lex.expect(b',')?;
        Ok([first, self.scalar(ty)?])
    }

    pub fn promised(&mut self, op: Op, ty: Type, args: &[Value], promises: Promises) -> Value {
        let value = self.ir.op(op, ty, args);
        self.ir.function[value].promises = promises;
        value
    }

    /// A comparison's operation; a constant for `fcmp true` and `fcmp false`. Other kinds have none to read.
    pub fn predicate(&mut self, kind: Kind) -> Result<Op> {
        let (Kind::Compare { float }, start) = (kind, self.reader.lex) else { return Ok(Op::Undef) };
        predicate(float, self.reader.lex.word()).ok_or_else(|| start.expected("a predicate"))
    }

    pub fn compare(&mut self, predicate: Op, a: Value, b: Value) -> Value {
        match predicate {
            Op::Const(answer) => self.ir.constant(self.ir.ty(a).with_lane(Type::I1), answer),
            _ => self.ir.compare(predicate, a, b),
        }
    }

    pub fn cast(&mut self, op: Op, promises: Promises) -> Result<Value> {
        let operand = self.typed_scalar()?;
        self.reader.lex.expect_word("to")?;
        let from = self.ir.ty(operand);
        let to = self.reader.plain_type()?;
        let same_shape = from.with_lane(to.lane()) == to;
        Ok(match op {
            Op::Bitcast if from == to => operand,
            Op::PtrToInt if same_shape && to.is_int() => {
                let address = self.ir.op(op, to.with_lane(Type::I64), &[operand]);
                self.ir.resize(Op::ZExt, address, to)
            }
            Op::IntToPtr if same_shape && from.is_int() && to.is_pointer() => match self.op(operand) {
                Op::Const(address) => self.ir.constant(to, address),
                _ => {
                    let address = self.ir.resize(Op::ZExt, operand, to.with_lane(Type::I64));
                    self.ir.op(op, to, &[address])
                }
            },
            _ => self.promised(op, to, &[operand], promises),
        })
    }

    /// Brings an integer to another width, and a constant to a constant.
    pub fn resized(&mut self, extension: Op, value: Value, lane: Type) -> Result<Value> {
        let ty = self.ir.ty(value);
        match self.op(value) {
            _ if !ty.is_int() => Err(Error::invalid(format!("expected an integer, not `{ty}`"))),
            _ if ty.lane() == lane => Ok(value),
            Op::Const(bits) if extension == Op::SExt => Ok(self.ir.constant(lane, ty.signed(bits) as u64)),
            Op::Const(bits) => Ok(self.ir.constant(lane, bits)),
            _ => Ok(self.ir.resize(extension, value, ty.with_lane(lane))),
        }
    }

    fn lane_index(&mut self) -> Result<Value> {
        let index = self.next_scalar()?;
        self.resized(Op::ZExt, index, Type::I64)
    }

    pub fn lane_operation(&mut self, kind: Kind) -> Result<Value> {
        let vector = self.typed_scalar()?;
        let ty = self.ir.ty(vector);
        if kind == Kind::ExtractLane {
            let lane = self.lane_index()?;
            return Ok(self.ir.op(Op::ExtractLane, ty.lane(), &[vector, lane]));
        }
        let second = self.next_scalar()?;
        if kind == Kind::InsertLane {
            let lane = self.lane_index()?;
            return Ok(self.ir.op(Op::InsertLane, ty, &[vector, second, lane]));
        }
        self.reader.lex.expect(b',')?;
        let mask = self.shuffle_mask()?;
        let ty = Type::vector(ty.lane(), mask.len() as u32)?;
        let mask = self.ir.function.masks.push(mask);
        Ok(self.ir.op(Op::Shuffle(mask), ty, &[vector, second]))
    }

    fn shuffle_mask(&mut self) -> Result<Box<[i32]>> {
        let reader = &mut *self.reader;
        let ty = reader.plain_type()?;
        if !ty.is_vector() || ty.lane() != Type::I32 {
            return Err(Error::invalid("a shuffle's mask is a vector of `i32`"));
        }
        let any_lane = |reader: &mut Reader| reader.lex.eat_word("poison") || reader.lex.eat_word("undef");
        let mut mask = vec![-1; ty.lanes() as usize].into_boxed_slice();
        if reader.lex.eat_word("zeroinitializer") {
            mask.fill(0);
        } else if !any_lane(reader) {
            let mut lanes = reader.open_vector(ty)?;
            while let Some(lane) = reader.next_lane(&mut lanes)? {
                if !any_lane(reader) {
                    mask[lane as usize] = i32::try_from(reader.lex.number()?).unwrap_or(i32::MAX);
                }
            }
        }
        Ok(mask)
    }

    fn select(&mut self, values: &mut Args) -> Result<Ty> {
        self.reader.promises()?;
        let condition = self.typed_scalar()?;
        let mut others = Args::new();
        self.reader.lex.expect(b',')?;
        let ty = self.typed_value(values)?;
        self.reader.lex.expect(b',')?;
        self.reader.expect_type(ty)?;
        self.value(ty, &mut others)?;
        values.iter_mut().zip(others).for_each(|(value, other)| *value = self.ir.select(condition, *value, other));
        Ok(ty)
    }

    fn freeze(&mut self, values: &mut Args) -> Result<Ty> {
        let ty = self.typed_value(values)?;
        for value in values {
            if self.ir.ty(*value) != Type::TOKEN {
                *value = self.ir.op(Op::Freeze, self.ir.ty(*value), &[*value]);
            }
        }
        Ok(ty)
    }

    /// Reads indices into an aggregate, and returns the member's type and the place of its scalars.
    fn member_path(&mut self, mut ty: Ty) -> Result<(Ty, std::ops::Range<usize>)> {
        let mut first = 0;
        self.reader.lex.expect(b',')?;
        loop {
            let member = self.reader.caches.types.member(ty, self.reader.lex.number()?)?;
            ty = member.ty;
            first += member.scalars_before as usize;
            if !self.reader.lex.eat_operand_comma() {
                return Ok((ty, first..first + self.reader.caches.types.count(ty)?));
            }
        }
    }

    fn extract_value(&mut self, values: &mut Args) -> Result<Ty> {
        let mut whole = Args::new();
        let (ty, place) = self.typed_value(&mut whole).and_then(|ty| self.member_path(ty))?;
        values.extend_from_slice(&whole[place]);
        Ok(ty)
    }

    fn insert_value(&mut self, values: &mut Args) -> Result<Ty> {
        let ty = self.typed_value(values)?;
        let mut member = Args::new();
        self.reader.lex.expect(b',')?;
        let at = self.reader.lex.at;
        let found = self.typed_value(&mut member)?;
        let (expected, place) = self.member_path(ty)?;
        if found != expected {
            return Err(self.reader.mismatch(at, "this", found, expected));
        }
        values[place].copy_from_slice(&member);
        Ok(ty)
    }
}
