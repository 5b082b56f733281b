//! `llvm.is.constant` and `llvm.objectsize`: what a program asks the compiler.
//!
//! "Not known" is always an allowed answer, but `_FORTIFY_SOURCE` protects only what is known, and its wrappers learn
//! that once they are inlined. So a question that has no answer yet stays, until nothing more will be inlined.

use smallvec::SmallVec;

use crate::ir::{
    Arena, Args, Block, Call, Cfg, Cursor, Function, Intrinsic, Module, Op, Passing, Setting, SymbolKind, Type, Value,
    eval,
};

/// How many definitions are looked at for one `objectsize`.
const MAX_STEPS: u32 = 64;

fn is_query(call: &Call) -> bool {
    matches!(call.intrinsic(), Some(Intrinsic::IsConstant | Intrinsic::Objectsize))
}

/// Whether the function has a question that is still open.
pub(crate) fn has_queries(function: &Function) -> bool {
    let is_open = |&value: &Value| function[value].op.call().is_some_and(|call| is_query(&function.calls[call]));
    may_have_queries(function) && function.blocks.items.iter().any(|data| data.insts.iter().any(is_open))
}

/// The function may be packed.
pub(super) fn may_have_queries(function: &Function) -> bool {
    function.calls.items.iter().any(is_query)
}

/// Answers the questions that have an answer, and with `is_final` the rest too. Says whether there was one. Every block
/// must be reachable.
pub(crate) fn answer_queries(function: &mut Function, module: &Module, is_final: bool) -> bool {
    if !has_queries(function) {
        return false;
    }
    let cfg = Cfg::new(function);
    let homes = function.homes();
    let mut changed = false;
    for &block in &cfg.order {
        let mut insts = std::mem::take(&mut function.blocks[block].insts).into_iter().peekable();
        while let Some(value) = insts.next() {
            let inst = function[value].clone();
            let mut cursor = Cursor::new(function, block, inst.origin);
            let call = match inst.op {
                Op::Call(call) if is_query(&cursor.function.calls[call]) => &cursor.function.calls[call],
                _ => {
                    cursor.keep(value);
                    continue;
                }
            };
            let asks_for_size = call.intrinsic() == Some(Intrinsic::Objectsize);
            let Some(result) = insts.next_if(|&next| cursor.function[next].op == Op::Result(0)) else { continue };
            let ty = cursor.ty(result);
            let args: Args = inst.args.iter().map(|&arg| cursor.function.resolve(arg)).collect();
            let (known, unknown) = if asks_for_size {
                let flag =
                    |index: usize| args.get(index).is_some_and(|&flag| cursor.function.as_const(flag) != Some(0));
                let mut sizes = Sizes {
                    module,
                    cfg: &cfg,
                    homes: &homes,
                    wants_least: flag(1),
                    null_is_unknown: flag(2),
                    may_compute: flag(3),
                    steps: 0,
                    cursor: &mut cursor,
                };
                (sizes.answer(args[0], ty), if sizes.wants_least { 0 } else { u64::MAX })
            } else {
                let is_constant = |&arg: &Value| matches!(cursor.function[arg].op, Op::Const(_) | Op::Bytes(_));
                (args.iter().all(is_constant).then(|| cursor.constant(ty, 1)), 0)
            };
            match known.or_else(|| is_final.then(|| cursor.constant(ty, unknown))) {
                Some(answer) => {
                    function.replace(result, answer);
                    changed = true;
                }
                None => function.blocks[block].insts.extend([value, result]),
            }
        }
    }
    function.resolve_copies();
    changed
}

/// The search for the number of bytes from a pointer to the end of its object.
struct Sizes<'a, 'f> {
    module: &'a Module,
    cfg: &'a Cfg,
    homes: &'a Arena<Value, Block>,
    cursor: &'a mut Cursor<'f>,
    /// Whether the smallest of several possible sizes is wanted, or the largest.
    wants_least: bool,
    null_is_unknown: bool,
    /// Whether the answer may be computed at run time.
    may_compute: bool,
    steps: u32,
}

impl Sizes<'_, '_> {
    fn answer(&mut self, pointer: Value, ty: Type) -> Option<Value> {
        let length = self.cursor.function.blocks[self.cursor.block].insts.len();
        let start = self.cursor.constant(Type::I64, 0);
        let size = self.remaining(pointer, start);
        let bytes = size.and_then(|size| self.cursor.function.as_const(size));
        if size.is_some() && bytes.is_none() && self.may_compute && ty == Type::I64 {
            return size;
        }
        // What was computed on the way is of no use, and may use values that are not at hand here.
        self.cursor.function.blocks[self.cursor.block].insts.truncate(length);
        bytes.filter(|&bytes| bytes <= ty.lane_mask()).map(|bytes| self.cursor.constant(ty, bytes))
    }

    /// An instruction, or the constant that it would give.
    fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        eval::fold(self.cursor.function, op, ty, args, false).unwrap_or_else(|| self.cursor.op(op, ty, args))
    }

    /// The bytes from `pointer + offset` to the end of the object, which is 0 outside it.
    fn remaining(&mut self, pointer: Value, offset: Value) -> Option<Value> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return None;
        }
        let pointer = self.cursor.function.resolve(pointer);
        let inst = self.cursor.function[pointer].clone();
        match inst.op {
            Op::PtrAdd => {
                let step = self.cursor.function.resolve(inst.args[1]);
                let offset = self.op(Op::Add, Type::I64, &[offset, step]);
                self.remaining(inst.args[0], offset)
            }
            Op::Select => {
                let then = self.remaining(inst.args[1], offset)?;
                let otherwise = self.remaining(inst.args[2], offset)?;
                Some(match self.may_compute {
                    true => self.op(Op::Select, Type::I64, &[inst.args[0], then, otherwise]),
                    false => self.bound(then, otherwise),
                })
            }
            Op::Param if self.homes[pointer] != Function::ENTRY => self.over_edges(pointer, offset),
            _ => {
                let size = self.object_size(pointer)?;
                // Taken as unsigned, an offset before the object is past its end too.
                let used = self.op(Op::UMin, Type::I64, &[offset, size]);
                Some(self.op(Op::Sub, Type::I64, &[size, used]))
            }
        }
    }

    fn bound(&mut self, a: Value, b: Value) -> Value {
        self.op(if self.wants_least { Op::UMin } else { Op::UMax }, Type::I64, &[a, b])
    }

    /// Only constants count here, since what one edge's argument is computed from is not at hand on the others.
    fn over_edges(&mut self, param: Value, offset: Value) -> Option<Value> {
        let block = self.homes[param];
        let index = self.cursor.function.blocks[block].params.iter().position(|&known| known == param)?;
        let mut bound = None;
        for &(from, edge) in self.cfg.incoming(block) {
            let size = self.remaining(self.cursor.function.blocks[from].edges[edge as usize].args[index], offset)?;
            self.cursor.function.as_const(size)?;
            bound = Some(bound.map_or(size, |bound| self.bound(bound, size)));
        }
        bound
    }

    /// The size of the object that starts at a pointer.
    fn object_size(&mut self, pointer: Value) -> Option<Value> {
        let function = &*self.cursor.function;
        let inst = &function[pointer];
        let bytes = match inst.op {
            Op::Slot(slot) => function.slots[slot].size,
            Op::Alloca { .. } => return Some(function.resolve(inst.args[0])),
            Op::Result(0) => return self.allocated(inst.args[0]),
            Op::Const(0) if !self.null_is_unknown && inst.ty == Type::PTR => 0,
            Op::Symbol(symbol) | Op::TlsAddress(symbol) => {
                let symbol = &self.module.symbols[symbol];
                let SymbolKind::Variable { size, .. } = symbol.kind else { return None };
                // Another module's definition may be larger than it looks here.
                (self.wants_least || symbol.has_contents() && symbol.is_exact()).then_some(size)?
            }
            Op::Param => {
                let index = function.blocks[Function::ENTRY].params.iter().position(|&param| param == pointer)?;
                let Passing::ByVal { size, .. } = function.signature.params[index].passing else { return None };
                size.into()
            }
            _ => return None,
        };
        Some(self.cursor.constant(Type::I64, bytes))
    }

    /// The product of the arguments that the callee's `allocsize` names.
    fn allocated(&mut self, site: Value) -> Option<Value> {
        let function = &*self.cursor.function;
        let inst = &function[site];
        let call = &function.calls[inst.op.call()?];
        let callee = function.callee(site)?;
        let factor = |index: &str| {
            let arg = *inst.args[..call.signature.params.len()].get(index.trim().parse::<usize>().ok()?)?;
            let ty = function[arg].ty;
            (ty.is_int() && !ty.is_vector() && ty.bits() <= 64).then(|| function.resolve(arg))
        };
        let indices = self.module.symbols[callee].settings.text(Setting::AllocatedSize)?;
        let factors: SmallVec<[Value; 2]> = indices.split(',').map(factor).collect::<Option<_>>()?;
        let mut size = None;
        for mut factor in factors {
            if self.cursor.ty(factor) != Type::I64 {
                factor = self.op(Op::ZExt, Type::I64, &[factor]);
            }
            // A product that wraps is too small, but then the allocation has failed.
            size = Some(size.map_or(factor, |size| self.op(Op::Mul, Type::I64, &[size, factor])));
        }
        size
    }
}
