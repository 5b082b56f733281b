//! Signatures, calls and returns with values that no one register holds, and calls of library functions.

use std::sync::Arc;

use super::{Legal, Legalizer, layout::Layout};
use crate::ir::{
    Args, Attributes, Call, CallId, Callee, Extension, InlineAsm, Inst, Op, Param, Passing, Signature, Tail, Type,
    Value,
};

/// What is true of every library function that this pass calls.
pub(super) const LIBRARY: Attributes = Attributes::NO_UNWIND.union(Attributes::GC_LEAF);
/// One that computes a value. It may set `errno`, which the operation that it stands for does not promise.
pub(super) const PURE: Attributes =
    LIBRARY.union(Attributes::NO_READ).union(Attributes::NO_WRITE).union(Attributes::WILL_RETURN);

impl Legal {
    pub(super) fn has_signature(&self, signature: &Signature) -> bool {
        signature.params.iter().chain(&signature.results).all(|param| self.holds(param.ty))
    }
}

impl Legalizer<'_, '_> {
    /// LLVM passes a vector lane by lane unless its length is a power of two, or the next one fills a register.
    fn is_passed_in_lanes(&self, ty: Type) -> bool {
        let rounded = ty.lanes().next_power_of_two();
        let is_register = rounded <= Type::MAX_LANES && self.legal.has_type(ty.as_int().by(rounded));
        rounded != ty.lanes() && !is_register
    }

    /// The types of the registers that pass a value to other code.
    pub(super) fn passed_types(&self, ty: Type) -> Vec<Type> {
        if self.is_passed_in_lanes(ty) {
            return self.register_types(ty.lane()).repeat(ty.lanes() as usize);
        }
        self.register_types(ty)
    }

    fn legal_params(&self, params: &[Param]) -> Vec<Param> {
        let mut legal = Vec::with_capacity(params.len());
        for param in params {
            let (types, first) = (self.passed_types(param.ty), legal.len());
            let extension = if types.len() == 1 && !param.ty.is_vector() { param.extension } else { Extension::None };
            legal.extend(types.iter().map(|&ty| Param { ty, extension, ..*param }));
            if types.len() > 1 && !param.ty.is_vector() {
                legal[first].passing = Passing::Split { pieces: types.len() as u16 };
            }
        }
        legal
    }

    pub(super) fn legal_signature(&self, signature: &Signature) -> Signature {
        let fixed = signature.fixed_params.map(|count| &signature.params[..count as usize]);
        Signature {
            conv: signature.conv,
            params: self.legal_params(&signature.params),
            results: self.legal_params(&signature.results),
            fixed_params: fixed.map(|fixed| self.legal_params(fixed).len() as u32),
        }
    }

    /// The registers that pass these values.
    fn sent(&mut self, values: &[Value], params: &[Param]) -> Args {
        let mut registers = Args::new();
        for (&value, param) in values.iter().zip(params) {
            if self.is_passed_in_lanes(param.ty) {
                for lane in 0..param.ty.lanes() {
                    let scalar = self.extract(value, lane);
                    registers.extend(self.flatten(scalar));
                }
                continue;
            }
            let value = match (self.layout(param.ty), param.extension) {
                (Layout::Carried(carrier), Extension::Zero) if param.ty.is_int() => {
                    self.resize(Op::ZExt, value, carrier)
                }
                (Layout::Carried(carrier), Extension::Sign) if param.ty.is_int() => {
                    self.resize(Op::SExt, value, carrier)
                }
                _ => value,
            };
            registers.extend(self.flatten(value));
        }
        registers
    }

    /// A value of type `ty`, from the registers that other code has passed it in.
    pub(super) fn received(&mut self, ty: Type, registers: &mut dyn Iterator<Item = Value>) -> Value {
        if self.is_passed_in_lanes(ty) {
            let lanes: Vec<Value> = (0..ty.lanes()).map(|_| self.unflatten(ty.lane(), registers)).collect();
            return self.build(ty, &lanes);
        }
        if !self.is_mask(ty) {
            return self.unflatten(ty, registers);
        }
        // Only the lowest bit of each lane counts there.
        let carrier = self.unflatten(self.carrier_type(ty), registers);
        self.op(Op::Trunc, ty, &[carrier])
    }

    pub(super) fn rewrite_return(&mut self, inst: &Inst) {
        let registers = self.sent(&inst.args, &self.function.signature.clone().results);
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
        let mut registers = self.sent(operands, &signature.params);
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
        let mut registers = registers.into_iter();
        let results = signature.results.iter().map(|result| self.received(result.ty, &mut registers)).collect();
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

    /// Has a library function do a pure operation. One that compares floats gives a number to compare with zero.
    pub(super) fn call_library(&mut self, inst: &Inst, name: &str) -> Value {
        let test = match inst.op {
            Op::FOeq => Op::Eq,
            Op::FUne | Op::FUno => Op::Ne,
            Op::FOlt => Op::Slt,
            Op::FOle => Op::Sle,
            Op::FOgt => Op::Sgt,
            Op::FOge => Op::Sge,
            _ => return self.call_runtime(name, &inst.args, inst.ty, PURE, Tail::May),
        };
        let order = self.call_runtime(name, &inst.args, Type::I32, PURE, Tail::No);
        self.compare_const(test, order, 0)
    }
}
