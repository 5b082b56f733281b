//! Calls with values that no one register holds, and calls of library functions.

use std::sync::Arc;

use super::Legalizer;
use crate::ir::{Args, Attributes, Call, CallId, Callee, InlineAsm, Inst, Op, Param, Signature, Tail, Type, Value};

/// What is true of every library function that this pass calls.
pub(super) const LIBRARY: Attributes = Attributes::NO_UNWIND.union(Attributes::GC_LEAF);
/// One that computes a value. It may set `errno`, which the operation that it stands for does not promise.
const PURE: Attributes = LIBRARY.union(Attributes::NO_READ).union(Attributes::NO_WRITE).union(Attributes::WILL_RETURN);

impl Legalizer<'_, '_> {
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
        // Assembly and intrinsics follow no convention.
        let returned = match call.callee {
            Callee::Pointer => self.legal_results(&signature),
            _ => Some(self.legal_params(&signature.results)),
        };
        let area = returned.is_none().then(|| self.result_area(&mut call));
        let mut registers = self.sent(operands, &signature.params);
        registers.insert_many(0, area);
        let mut rest = operands[signature.params.len()..].iter();
        for (_, count) in call.details.iter_mut().flat_map(|details| &mut details.bundles) {
            let before = registers.len();
            registers.extend(rest.by_ref().take(*count as usize).flat_map(|&value| self.flatten(value)));
            *count = (registers.len() - before) as u32;
        }
        registers.extend(rest.copied());
        let legal = Arc::new(self.legal_signature(&signature, returned));
        let may_jump = call.tail != Tail::No;
        call.signature = legal.clone();
        let op = form(self.function.calls.push(call));
        let value = self.function.append(self.block, op, Type::VOID, &registers, self.origin);

        // The results of a call that ends its block open the next one.
        let home = self.block;
        let mut later = Vec::new();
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
        let start = self.function.blocks[self.block].insts.len();
        let results = match area {
            Some(area) => self.load_results(&signature, area),
            None => self.receive_results(&signature, &registers),
        };
        if may_jump {
            self.note_tail_call(&signature, start, registers, &results);
        }
        self.function.blocks[self.block].insts.append(&mut later);
        self.block = home;
        results
    }

    /// Runs inline assembly that has effects, and gives its outputs.
    pub fn call_assembly(&mut self, template: &str, constraints: &str, args: &[Value], results: &[Type]) -> Args {
        let template = template.to_owned();
        let constraints = constraints.to_owned();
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
