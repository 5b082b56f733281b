//! Appending instructions to a block, for passes. A pass that rewrites a block takes its list and builds a new one.

use std::sync::Arc;

use super::{Access, Args, Attributes, Block, Call, Callee, Edge, Function, Op, Origin, Param, Signature, Type, Value};

pub(crate) struct Cursor<'f> {
    pub function: &'f mut Function,
    pub block: Block,
    pub origin: Origin,
}

impl<'f> Cursor<'f> {
    /// The function that goes on with the unwinding of an exception.
    pub const RESUME: &'static str = "_Unwind_Resume";

    pub fn new(function: &'f mut Function, block: Block, origin: Origin) -> Self {
        Cursor { function, block, origin }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.constant(ty, bits)
    }

    /// Appends an instruction that already exists.
    pub fn keep(&mut self, value: Value) {
        self.function.blocks[self.block].insts.push(value);
    }

    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.function.append(self.block, op, ty, args, self.origin)
    }

    /// An operation whose result has its first operand's type.
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, self.ty(a), &[a, b])
    }

    pub fn binary_const(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, self.ty(a).with_lane(Type::I1), &[a, b])
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.op(Op::Select, self.ty(then), &[condition, then, otherwise])
    }

    /// Brings an integer to `ty`, by `extension` if that is wider.
    pub fn resize(&mut self, extension: Op, value: Value, ty: Type) -> Value {
        match self.ty(value).lane_bits().cmp(&ty.lane_bits()) {
            std::cmp::Ordering::Less => self.op(extension, ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.op(Op::Trunc, ty, &[value]),
        }
    }

    pub fn offset(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.constant(self.ty(pointer).with_lane(Type::I64), bytes as u64);
        self.binary(Op::PtrAdd, pointer, bytes)
    }

    pub fn load(&mut self, ty: Type, address: Value, access: Access) -> Value {
        self.op(Op::Load(access), ty, &[address])
    }

    pub fn store(&mut self, address: Value, value: Value, access: Access) -> Value {
        self.op(Op::Store(access), Type::VOID, &[address, value])
    }

    /// Appends a call and all its results.
    pub fn call(&mut self, call: Call, operands: &[Value]) -> Args {
        let signature = call.signature.clone();
        let id = self.function.calls.push(call);
        let call = self.op(Op::Call(id), Type::VOID, operands);
        (0..).zip(&signature.results).map(|(index, result)| self.op(Op::Result(index), result.ty, &[call])).collect()
    }

    /// Calls a function of the C or compiler runtime.
    pub fn call_runtime(&mut self, name: &str, args: &[Value], results: &[Type]) -> Args {
        let signature = Signature {
            params: args.iter().map(|&arg| Param::new(self.ty(arg))).collect(),
            results: results.iter().map(|&ty| Param::new(ty)).collect(),
            ..Signature::default()
        };
        let mut operands = Args::from_slice(args);
        operands.push(self.function.runtime(name));
        let mut call = Call::new(Callee::Pointer, Arc::new(signature));
        call.attributes = Attributes::NO_UNWIND | Attributes::GC_LEAF;
        self.call(call, &operands)
    }

    /// Ends the block. Edges that it still had are dropped.
    pub fn terminate(&mut self, op: Op, args: &[Value], edges: impl IntoIterator<Item = Edge>) {
        self.op(op, Type::VOID, args);
        let list = &mut self.function.blocks[self.block].edges;
        list.clear();
        edges.into_iter().for_each(|edge| list.push(edge));
    }

    /// Ends the block by going on with the unwinding of an exception.
    pub fn resume(&mut self, exception: Value) {
        let mut call = Call::new(Callee::Pointer, Arc::new(Signature::new(&[Type::PTR], &[])));
        call.attributes = Attributes::NO_RETURN | Attributes::COLD | Attributes::GC_LEAF;
        let callee = self.function.runtime(Cursor::RESUME);
        self.call(call, &[exception, callee]);
        self.terminate(Op::Unreachable, &[], []);
    }

    pub fn jump(&mut self, to: Block, args: &[Value]) {
        self.terminate(Op::Jump, &[], [Edge::new(to, args)]);
    }

    pub fn branch(&mut self, condition: Value, then: Edge, otherwise: Edge) {
        self.terminate(Op::Branch, &[condition], [then, otherwise]);
    }
}
