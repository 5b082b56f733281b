//! Making a module without any text.
//!
//! Declare a function in a [`Module`], [`define`](Module::define) it with a [`Builder`], and
//! [`finish`](Builder::finish). Mutable [`Variable`]s become SSA form by themselves.
//!
//! ```
//! use chainsel::ir::{Signature, Type};
//! use chainsel::Module;
//!
//! let mut module = Module::new();
//! let triangle = module.declare_function("triangle", &Signature::new(&[Type::I64], &[Type::I64]))?;
//! let mut b = module.define(triangle)?;
//! let (test, body, done) = (b.block(), b.block(), b.block());
//! let (left, sum) = (b.variable(Type::I64), b.variable(Type::I64));
//! let n = b.param(0);
//! b.set(left, n);
//! b.jump(test);
//!
//! b.switch_to(test);
//! let n = b.get(left);
//! let more = b.ne(n, 0);
//! b.branch(more, body, done);
//!
//! b.switch_to(body);
//! let so_far = b.get(sum);
//! let (so_far, n) = (b.add(so_far, n), b.sub(n, 1));
//! b.set(sum, so_far);
//! b.set(left, n);
//! b.jump(test);
//!
//! b.switch_to(done);
//! let total = b.get(sum);
//! b.ret(&[total]);
//! b.finish()?;
//! # #[cfg(feature = "jit")] {
//! let jit = chainsel::Jit::new(&chainsel::Options::new())?;
//! jit.add(module)?;
//! let triangle: unsafe extern "C" fn(i64) -> i64 = jit.function("triangle")?;
//! assert_eq!(unsafe { triangle(100) }, 5050);
//! # }
//! # Ok::<(), chainsel::Error>(())
//! ```
//!
//! No method of the builder fails or panics. It remembers the first misuse, and `finish` returns that, with the
//! instruction's name and the line of Rust that asked for it.

mod arithmetic;
pub(crate) mod c;
pub(crate) mod c_type;
mod call;
mod control;
mod memory;
mod positions;
mod symbols;
mod variables;

use std::panic::Location;

pub use arithmetic::Operand;
pub use c::CSignature;
pub use c_type::CType;
pub use call::Call;
pub use control::Destination;
pub use memory::Access;
pub use symbols::{Attribute, Data, Declaration};
pub use variables::Variable;

use crate::ir::{self, Block, Cursor, Function, MdId, Module, Op, Origin, SymbolId, SymbolKind, Type, Value};
use crate::{Error, Result};

/// What a method gives after a misuse.
const NO_VALUE: Value = Value(u32::MAX);

/// Builds the body of one function. Its values, blocks and variables mean nothing to any other.
#[must_use = "the function is added to the module by `finish`"]
pub struct Builder<'m> {
    pub(crate) module: &'m mut Module,
    pub(crate) function: Function,
    block: Block,
    variables: variables::Variables,
    positions: positions::Positions,
    /// Each line of Rust that made an instruction. Until `finish`, an origin's line is one of these.
    callers: ir::hash::Map<u32, &'static Location<'static>>,
    error: Option<Error>,
}

impl Module {
    /// Starts the body of a declared function, in its entry block.
    pub fn define(&mut self, function: SymbolId) -> Result<Builder<'_>> {
        let (signature, _) = self.undefined_function(function)?;
        Ok(Builder {
            function: Function::new(function, signature.clone()),
            module: self,
            block: Function::ENTRY,
            variables: variables::Variables::default(),
            positions: positions::Positions::default(),
            callers: ir::hash::Map::default(),
            error: None,
        })
    }
}

impl Builder<'_> {
    /// The module, to declare or define more in it while this function is unfinished.
    pub fn module(&mut self) -> &mut Module {
        self.module
    }

    /// The function's parameter with this index.
    #[track_caller]
    pub fn param(&mut self, index: usize) -> Value {
        let params = &self.function.blocks[Function::ENTRY].params;
        let param = params.get(index).copied().ok_or_else(|| format!("there are only {} parameters", params.len()));
        self.accept("param", param.map_err(Error::invalid)).unwrap_or(NO_VALUE)
    }

    /// A value's type; [`Type::VOID`] for what a misuse gave.
    pub fn type_of(&self, value: Value) -> Type {
        self.function.insts.get(value).map_or(Type::VOID, |inst| inst.ty)
    }

    /// Lets this function use other CPU features than the options give: `+avx2,+fma`.
    pub fn cpu_features(&mut self, list: &str) {
        self.function.features = Some(list.into());
    }

    /// Checks the function, and adds it to the module. After an error, the function is still only declared.
    pub fn finish(mut self) -> Result<()> {
        let outcome = self.error.take().map_or_else(|| self.complete(), Err);
        let name = self.module.symbols.get(self.function.symbol).map(|symbol| symbol.display_name().into_owned());
        outcome.map_err(|mut error| {
            if let Some(caller) = self.callers.get(&std::mem::take(&mut error.0.origin.line)) {
                error.0.message += &format!(" (at {caller})");
            }
            error.0.function = name;
            error.in_source(self.module)
        })?;
        self.function.insts.items.iter_mut().for_each(|inst| inst.origin.line = 0);
        let symbol = &mut self.module.symbols[self.function.symbol];
        symbol.debug = self.function.origin.debug.present().or(symbol.debug);
        if let SymbolKind::Function { defined, .. } = &mut symbol.kind {
            *defined = true;
        }
        self.module.functions.push(self.function);
        Ok(())
    }

    fn complete(&mut self) -> Result<()> {
        self.function.attributes |= self.module.undefined_function(self.function.symbol)?.1;
        let is_stale = |inst: &ir::Inst| matches!(inst.op, Op::Symbol(id) if self.module.known(id).is_ok_and(|symbol| symbol.tls.is_some()));
        if self.function.insts.items.iter().any(is_stale) {
            return Err(Error::invalid("a variable was made thread-local after its address was taken"));
        }
        self.close_unused_blocks()?;
        self.variables.resolve(&mut self.function);
        ir::verify::function(self.module, &self.function)
    }

    #[track_caller]
    fn origin(&mut self) -> Origin {
        let caller = Location::caller();
        self.callers.insert(caller.line(), caller);
        Origin { line: caller.line(), debug: self.positions.current.unwrap_or(MdId::NONE) }
    }

    /// Remembers the first error, as a misuse of the named method. After one, nothing is accepted.
    #[track_caller]
    pub(crate) fn accept<T>(&mut self, method: &str, result: Result<T>) -> Option<T> {
        match result {
            _ if self.error.is_some() => None,
            Ok(value) => Some(value),
            Err(mut error) => {
                error.0.message = format!("`{method}`: {}", error.0.message);
                self.error = Some(error.at(self.origin()));
                None
            }
        }
    }

    #[track_caller]
    fn require(&mut self, method: &str, condition: bool, problem: &str) -> bool {
        self.accept(method, if condition { Ok(()) } else { Err(Error::invalid(problem)) }).is_some()
    }

    #[track_caller]
    fn are_values(&mut self, method: &str, values: &[Value]) -> bool {
        let known = values.iter().all(|&value| self.type_of(value) != Type::VOID);
        self.require(method, known, "an operand is no value of this function")
    }

    /// Runs `make` at the end of the current block if that is open and the operands exist, and checks what it made.
    #[track_caller]
    pub(crate) fn make<T>(
        &mut self,
        method: &str,
        operands: &[Value],
        make: impl FnOnce(&mut Cursor) -> T,
    ) -> Option<T> {
        let (block, before) = (self.block, self.function.blocks[self.block].insts.len());
        if !self.are_values(method, operands)
            || !self.require(method, !self.is_terminated(), "the block has already ended")
        {
            return None;
        }
        let origin = self.origin();
        let made = make(&mut Cursor::new(&mut self.function, block, origin));
        let new = &self.function.blocks[block].insts[before..];
        let checked = new
            .iter()
            .try_for_each(|&value| ir::verify::instruction(self.module, &self.function, &self.function[value]));
        self.accept(method, checked.map(|()| made))
    }

    /// One checked instruction.
    #[track_caller]
    pub(crate) fn op(&mut self, method: &str, op: Op, ty: Type, args: &[Value]) -> Value {
        self.make(method, args, |at| at.op(op, ty, args)).unwrap_or(NO_VALUE)
    }
}
