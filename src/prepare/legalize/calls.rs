//! Signatures, calls and returns with values that no one register holds, and calls of library functions.

use std::sync::Arc;

use super::{Legal, Legalizer, MAX_INTEGER_BITS, layout::Layout};
use crate::ir::{
    Args, Attributes, Call, CallConv, CallId, Callee, Extension, InlineAsm, Inst, Op, Param, Passing, Signature, Tail,
    Type, Value,
};

/// What is true of every library function that this pass calls.
pub(super) const LIBRARY: Attributes = Attributes::NO_UNWIND.union(Attributes::GC_LEAF);
/// One that computes a value. It may set `errno`, which the operation that it stands for does not promise.
const PURE: Attributes = LIBRARY.union(Attributes::NO_READ).union(Attributes::NO_WRITE).union(Attributes::WILL_RETURN);

impl Legal {
    pub(super) fn has_signature(&self, signature: &Signature) -> bool {
        signature.params.iter().chain(&signature.results).all(|param| self.holds(param.ty))
    }
}

/// How a value travels to other code. The choices are LLVM's, so that calls can go both ways.
#[derive(Clone, Copy)]
enum Passed {
    /// In the registers that hold it.
    Whole,
    /// A vector of odd integers, in one register with lanes of this type. Only their low bits count.
    Widened(Type),
    Lanes,
    /// A result whose lanes are not whole bytes, in memory, where they have no gaps between them.
    Packed,
}

/// Whether a value is passed or returned.
#[derive(Clone, Copy)]
pub(super) enum Direction {
    Argument,
    Result(CallConv),
}

impl Legalizer<'_, '_> {
    fn passed(&self, ty: Type, direction: Direction) -> Passed {
        let (lanes, bits) = (ty.lanes(), ty.lane_bits());
        let mut registers = self.legal.types().filter(|other| other.is_vector() && other.is_int());
        if lanes == 1 {
            Passed::Whole
        } else if ty.is_int() && !matches!(bits, 8 | 16 | 32 | 64) {
            let wider = registers.filter(|other| other.lanes() == lanes && other.lane_bits() > bits);
            let is_stored = matches!(direction, Direction::Result(_)) && lanes > self.cx.target.integer_results();
            match wider.min_by_key(|other| other.bits()) {
                Some(register) => Passed::Widened(register.lane()),
                None if is_stored && !bits.is_multiple_of(8) && ty.bits() <= MAX_INTEGER_BITS => Passed::Packed,
                None => Passed::Lanes,
            }
        } else {
            let rounded = lanes.next_power_of_two().max(if ty.is_float() && bits == 16 { 8 } else { 0 });
            let fills_register = registers.any(|other| (other.lanes(), other.lane_bits()) == (rounded, bits));
            if lanes.is_power_of_two() || fills_register { Passed::Whole } else { Passed::Lanes }
        }
    }

    fn passed_lane(&self, vector: Type, lane: u32, direction: Direction) -> Type {
        match direction {
            Direction::Argument => vector.lane(),
            Direction::Result(conv) => self.cx.target.returned_lane(conv, vector, lane),
        }
    }

    /// The types of the registers that pass a value to other code.
    pub(super) fn passed_types(&self, ty: Type, direction: Direction) -> Vec<Type> {
        match self.passed(ty, direction) {
            Passed::Whole => self.register_types(ty),
            Passed::Packed => self.register_types(Type::int(ty.bits())),
            Passed::Widened(lane) => vec![ty.with_lane(lane)],
            Passed::Lanes => {
                (0..ty.lanes()).flat_map(|lane| self.register_types(self.passed_lane(ty, lane, direction))).collect()
            }
        }
    }

    fn legal_params(&self, params: &[Param], direction: Direction) -> Vec<Param> {
        let mut legal = Vec::with_capacity(params.len());
        for param in params {
            let (types, first) = (self.passed_types(param.ty, direction), legal.len());
            let extension = if types.len() == 1 && !param.ty.is_vector() { param.extension } else { Extension::None };
            legal.extend(types.iter().map(|&ty| Param { ty, extension, ..*param }));
            if types.len() > 1 && !param.ty.is_vector() {
                legal[first].passing = Passing::Split { pieces: types.len() as u16 };
            } else if let Passed::Packed = self.passed(param.ty, direction) {
                legal[first].passing = Passing::Stored;
            }
        }
        legal
    }

    pub(super) fn legal_signature(&self, signature: &Signature) -> Signature {
        let fixed = signature.fixed_params.map(|count| &signature.params[..count as usize]);
        Signature {
            conv: signature.conv,
            params: self.legal_params(&signature.params, Direction::Argument),
            results: self.legal_params(&signature.results, Direction::Result(signature.conv)),
            fixed_params: fixed.map(|fixed| self.legal_params(fixed, Direction::Argument).len() as u32),
        }
    }

    /// The registers that pass these values.
    fn sent(&mut self, values: &[Value], params: &[Param], direction: Direction) -> Args {
        let mut registers = Args::new();
        for (&value, &Param { ty, extension, .. }) in values.iter().zip(params) {
            let value = match (self.passed(ty, direction), self.layout(ty)) {
                (Passed::Lanes, _) => {
                    for lane in 0..ty.lanes() {
                        let (scalar, passed) = (self.extract(value, lane), self.passed_lane(ty, lane, direction));
                        let scalar = if passed == ty.lane() { scalar } else { self.convert(Op::FpExt, scalar, passed) };
                        registers.extend(self.flatten(scalar));
                    }
                    continue;
                }
                (Passed::Packed, _) => self.bitcast(value, Type::int(ty.bits())),
                (Passed::Widened(lane), _) => self.convert(Op::SExt, value, lane),
                (_, Layout::Carried(carrier)) if ty.is_int() && extension != Extension::None => {
                    self.resize(if extension == Extension::Sign { Op::SExt } else { Op::ZExt }, value, carrier)
                }
                _ => value,
            };
            registers.extend(self.flatten(value));
        }
        registers
    }

    /// A value of type `ty`, from the registers that other code has passed it in.
    pub(super) fn received(
        &mut self,
        ty: Type,
        direction: Direction,
        registers: &mut dyn Iterator<Item = Value>,
    ) -> Value {
        match self.passed(ty, direction) {
            Passed::Whole => self.unflatten(ty, registers),
            Passed::Packed => {
                let bits = self.unflatten(Type::int(ty.bits()), registers);
                self.bitcast(bits, ty)
            }
            Passed::Widened(lane) => {
                let wide = self.unflatten(ty.with_lane(lane), registers);
                self.op(Op::Trunc, ty, &[wide])
            }
            Passed::Lanes => {
                let one_lane = |lane| {
                    let scalar = self.unflatten(self.passed_lane(ty, lane, direction), registers);
                    if self.ty(scalar) == ty.lane() { scalar } else { self.convert(Op::FpTrunc, scalar, ty.lane()) }
                };
                let lanes: Vec<Value> = (0..ty.lanes()).map(one_lane).collect();
                self.build(ty, &lanes)
            }
        }
    }

    pub(super) fn rewrite_return(&mut self, inst: &Inst) {
        let signature = self.function.signature.clone();
        let registers = self.sent(&inst.args, &signature.results, Direction::Result(signature.conv));
        self.op(Op::Return, Type::VOID, &registers);
    }

    pub(super) fn rewrite_call(&mut self, inst: &Inst, id: CallId) -> Args {
        let call = self.function.calls[id].clone();
        let form = match inst.op {
            Op::Invoke(_) => Op::Invoke,
            Op::AsmGoto(_) => Op::AsmGoto,
            _ if let Some(results) = self.lower_intrinsic(inst, &call) => return results,
            _ => Op::Call,
        };
        self.call(form, call, &inst.args)
    }

    fn call(&mut self, form: fn(CallId) -> Op, mut call: Call, operands: &[Value]) -> Args {
        let signature = call.signature.clone();
        let mut registers = self.sent(operands, &signature.params, Direction::Argument);
        let mut rest = operands[signature.params.len()..].iter();
        for (_, count) in call.details.iter_mut().flat_map(|details| &mut details.bundles) {
            let before = registers.len();
            registers.extend(rest.by_ref().take(*count as usize).flat_map(|&value| self.flatten(value)));
            *count = (registers.len() - before) as u32;
        }
        registers.extend(rest.copied());
        let legal = Arc::new(self.legal_signature(&signature));
        call.signature = legal.clone();
        let op = form(self.function.calls.push(call));
        let value = self.function.append(self.block, op, Type::VOID, &registers, self.origin);

        // The results of a call that ends its block open the next one.
        let (home, mut later) = (self.block, Vec::new());
        if op.is_terminator() {
            self.block = self.function.blocks[home].edges[0].to;
            later = std::mem::take(&mut self.function.blocks[self.block].insts);
        }
        let numbered = legal.results.iter().zip(0..=u16::MAX);
        let registers: Args = numbered.map(|(result, index)| self.op(Op::Result(index), result.ty, &[value])).collect();
        if registers.len() < legal.results.len() {
            return signature
                .results
                .iter()
                .map(|result| self.refuse("a call has too many results", result.ty))
                .collect();
        }
        let (mut registers, direction) = (registers.into_iter(), Direction::Result(signature.conv));
        let results =
            signature.results.iter().map(|result| self.received(result.ty, direction, &mut registers)).collect();
        self.function.blocks[self.block].insts.append(&mut later);
        self.block = home;
        results
    }

    /// Runs inline assembly that has effects, and gives its outputs.
    pub fn call_assembly(&mut self, template: &str, constraints: &str, args: &[Value], results: &[Type]) -> Args {
        let (template, constraints) = (template.to_owned(), constraints.to_owned());
        let assembly = InlineAsm { template, constraints, side_effects: true, align_stack: false, intel_syntax: false };
        let call = Call::new(Callee::Asm(Arc::new(assembly)), self.signature_for(args, results));
        self.call(Op::Call, Call { attributes: LIBRARY, ..call }, args)
    }

    fn signature_for(&self, args: &[Value], results: &[Type]) -> Arc<Signature> {
        Arc::new(Signature {
            params: args.iter().map(|&arg| Param::new(self.ty(arg))).collect(),
            results: results.iter().filter(|&&ty| ty != Type::VOID).map(|&ty| Param::new(ty)).collect(),
            ..Signature::default()
        })
    }

    /// Calls a function of the C or compiler runtime. The value is undefined if `result` is void.
    pub(super) fn call_runtime(
        &mut self,
        name: &str,
        args: &[Value],
        result: Type,
        attributes: Attributes,
        tail: Tail,
    ) -> Value {
        let mut operands = Args::from_slice(args);
        operands.push(self.function.runtime(name));
        let call = Call { attributes, tail, ..Call::new(Callee::Pointer, self.signature_for(args, &[result])) };
        self.call(Op::Call, call, &operands).first().copied().unwrap_or_else(|| self.undef(result))
    }

    /// What is true of a library function that computes a value. The float flags count as memory, where they are watched.
    pub(super) fn computing(&self) -> Attributes {
        if self.is_strict() { LIBRARY } else { PURE }
    }

    /// Has a library function do a pure operation. One that compares floats gives a number to compare with zero.
    pub(super) fn call_library(&mut self, inst: &Inst, name: &str) -> Value {
        let test = match inst.op {
            Op::FOeq => Op::Eq,
            Op::FUne | Op::FUno => Op::Ne,
            Op::FOlt => Op::Slt,
            Op::FOle => Op::Sle,
            Op::FOgt => Op::Sgt,
            Op::FOge => Op::Sge,
            _ => return self.call_runtime(name, &inst.args, inst.ty, self.computing(), Tail::May),
        };
        let order = self.call_runtime(name, &inst.args, Type::I32, self.computing(), Tail::No);
        self.compare_const(test, order, 0)
    }
}
