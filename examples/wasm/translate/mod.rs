//! WebAssembly to chainsel's IR, an instruction at a time. The operand stack exists only here, and holds SSA values; a
//! local is a variable of the builder. The module has been validated, so the stack has what each instruction takes.

mod calls;
mod control;
mod numeric;
mod simd;
mod state;

use chainsel::builder::{Access, Attribute, Builder, Data, Variable};
use chainsel::ir::{Linkage, Signature, SymbolId, Type, Value};
use wasmparser::{FuncType, FunctionBody, Operator, ValType};

pub use calls::trampoline;

use crate::layout::{self, Header, Trap};
use crate::module::Module;
use crate::{Result, helpers};

/// The type of a `v128` between instructions. Each one casts it to the lanes that it works on.
const V128: Type = Type::I32X4;

/// The kinds of memory, no two of which overlap.
#[derive(Clone, Copy)]
enum Region {
    Linear,
    Globals,
    TableElements,
    /// What a helper changes when a memory or a table grows.
    Sizes,
    /// What never changes once the instance has been made.
    Fixed,
}

impl Region {
    fn access(self) -> Access {
        let access = Access::new().alias_class(self as u32);
        match self {
            Region::Linear => access.align(1).may_fault(Trap::MemoryOutOfBounds as u8),
            Region::Fixed => access.invariant(),
            _ => access,
        }
    }
}

fn ir_type(ty: ValType) -> Type {
    match ty {
        ValType::I32 => Type::I32,
        ValType::I64 => Type::I64,
        ValType::F32 => Type::F32,
        ValType::F64 => Type::F64,
        ValType::V128 => V128,
        ValType::Ref(_) => Type::PTR,
    }
}

fn ir_types(types: &[ValType]) -> Vec<Type> {
    types.iter().map(|&ty| ir_type(ty)).collect()
}

/// The context comes first.
fn signature(ty: &FuncType) -> Signature {
    Signature::new(&[vec![Type::PTR], ir_types(ty.params())].concat(), &ir_types(ty.results()))
}

/// What all functions of a module refer to.
struct Shared<'a> {
    module: &'a Module,
    type_numbers: &'a [u32],
    /// Those of the module's own functions.
    symbols: Vec<SymbolId>,
    helper: SymbolId,
}

/// The one name that the result exports is `addresses`: a list with a word for each function, which holds the
/// addresses of those that escape.
pub fn module(
    module: &Module,
    bodies: &[FunctionBody],
    type_numbers: &[u32],
    addresses: &str,
) -> Result<chainsel::Module> {
    let mut output = chainsel::Module::new();
    let own = module.imported_functions as u32..module.functions.len() as u32;
    let mut list = Data::zeroed(8 * module.functions.len().max(1) as u64).constant();
    let mut symbols = Vec::new();
    for index in own.clone() {
        let symbol = output.declare_function(&format!("function{index}"), &signature(module.function_type(index)))?;
        output.declaration(symbol)?.linkage(Linkage::Internal).attribute(Attribute::NoUnwind);
        if module.escaping.contains(&index) {
            list = list.address(8 * u64::from(index), symbol, 0);
        }
        symbols.push(symbol);
    }
    output.define_data(addresses, list)?;
    let helper = Signature::new(&[Type::PTR, Type::I32, Type::PTR], &[Type::I32]);
    let helper = output.declare_function(helpers::NAME, &helper)?;
    let shared = Shared { module, type_numbers, symbols, helper };
    for ((index, body), &symbol) in own.zip(bodies).zip(&shared.symbols) {
        Translator::new(output.define(symbol)?, &shared).function(module.function_type(index), body)?;
    }
    Ok(output)
}

struct Translator<'a> {
    b: Builder<'a>,
    shared: &'a Shared<'a>,
    context: Value,
    locals: Vec<Variable>,
    stack: Vec<Value>,
    frames: Vec<control::Frame>,
    /// After a branch that is always taken: how many blocks have been opened since, and are still open.
    dead: Option<u32>,
    /// The slot in which helpers get their operands, once one is called.
    helper_operands: Option<Value>,
}

impl<'a> Translator<'a> {
    fn new(mut b: Builder<'a>, shared: &'a Shared) -> Translator<'a> {
        let context = b.param(0);
        let stack_limit = layout::header(std::mem::offset_of!(Header, stack_limit));
        b.stack_limit(context, stack_limit as i32, Trap::StackExhausted as u8);
        Translator {
            b,
            shared,
            context,
            locals: Vec::new(),
            stack: Vec::new(),
            frames: Vec::new(),
            dead: None,
            helper_operands: None,
        }
    }

    fn function(mut self, ty: &FuncType, body: &FunctionBody) -> Result<()> {
        for (index, &ty) in (1..).zip(ty.params()) {
            let local = self.b.variable(ir_type(ty));
            let argument = self.b.param(index);
            self.b.set(local, argument);
            self.locals.push(local);
        }
        for group in body.get_locals_reader()? {
            let (count, ty) = group?;
            self.locals.extend((0..count).map(|_| self.b.variable(ir_type(ty))));
        }
        self.open_function(ty);
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            match self.dead {
                Some(depth) => self.skip(&operator, depth),
                None => self.instruction(&operator)?,
            }
        }
        if self.dead.is_none() {
            self.b.ret(&self.stack);
        }
        Ok(self.b.finish()?)
    }

    /// Each kind of instruction tells whether it knows the operator.
    fn instruction(&mut self, operator: &Operator) -> Result<()> {
        let is_known = self.state(operator)
            || self.numeric(operator)
            || self.control(operator)?
            || self.call(operator)
            || self.simd(operator);
        if is_known { Ok(()) } else { Err(format!("{operator:?} is not supported").into()) }
    }

    fn push(&mut self, value: Value) {
        self.stack.push(value);
    }

    fn pop(&mut self) -> Value {
        self.stack.pop().expect("the function is valid")
    }

    /// The deepest comes first.
    fn pop_many(&mut self, count: usize) -> Vec<Value> {
        self.stack.split_off(self.stack.len() - count)
    }

    fn pop_condition(&mut self) -> Value {
        let number = self.pop();
        self.b.ne(number, 0)
    }

    /// An `i32` as an address, an index or a length.
    fn pop_unsigned(&mut self) -> Value {
        let number = self.pop();
        self.b.zext(Type::I64, number)
    }

    fn trap_if(&mut self, condition: Value, trap: Trap) {
        self.b.trap_if(condition, trap as u8);
    }

    fn load_field(&mut self, ty: Type, object: Value, offset: impl TryInto<i64>, region: Region) -> Value {
        let address = self.b.offset(object, offset.try_into().ok().expect("an offset is small"));
        self.b.load_with(ty, address, region.access())
    }

    /// One of the pointers in the context's `Header`.
    fn header(&mut self, field: usize) -> Value {
        self.load_field(Type::PTR, self.context, layout::header(field), Region::Fixed)
    }
}
