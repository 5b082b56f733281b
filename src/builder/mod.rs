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
//! instruction's name and the line of Rust that asked for it. A value, block or variable of another function is such a
//! misuse, and so are a symbol of another module and a number that does not [fit](Operand) its type.

mod arithmetic;
mod attribute;
pub(crate) mod c;
mod c_record;
pub(crate) mod c_type;
mod call;
mod constants;
mod control;
mod data;
mod exceptions;
mod handles;
mod hints;
mod locals;
mod memory;
mod positions;
mod shortcuts;
mod source_types;
mod symbols;
mod traps;
mod types;
mod variables;

use std::panic::Location;

pub use attribute::Attribute;
pub use c::CSignature;
pub use c_record::CRecord;
pub use c_type::CType;
pub use call::Call;
pub use constants::Operand;
pub use control::Destination;
pub use data::Data;
pub use exceptions::Clause;
pub use hints::{Hint, Promise};
pub use locals::Local;
pub use memory::{Access, Transfer};
pub use source_types::SourceType;
pub use symbols::Declaration;
pub use variables::Variable;

use crate::ir::{
    self, Args, Block, Cfg, Cursor, Dominators, Function, MdId, Module, Op, Origin, SymbolId, SymbolKind, Type, Value,
};
use crate::{Error, Result};

/// What a method gives after a misuse.
pub(crate) const NO_VALUE: Value = Value(u32::MAX);

const UNKNOWN_OPERAND: &str = "an operand is no value of this function";

/// Room for a small function, so that its lists need not grow.
const USUAL_VALUES: usize = 48;
const USUAL_BLOCKS: usize = 7;

/// Builds the body of one function. Its values, blocks and variables mean nothing to any other.
#[must_use = "the function is added to the module by `finish`"]
pub struct Builder<'m> {
    pub(crate) module: &'m mut Module,
    pub(crate) function: Function,
    /// The handle of the function's symbol.
    symbol: SymbolId,
    tag: handles::Tag,
    block: Block,
    variables: variables::Variables,
    positions: positions::Positions,
    locals: locals::Locals,
    alias_classes: hints::AliasClasses,
    trap_blocks: traps::TrapBlocks,
    /// The values that have been given for more than one request, and so take no promises.
    shared: ir::hash::Set<Value>,
    /// The method that made each instruction, and the Rust that called it. Until `finish`, an origin's line is a place
    /// in this list, from 1.
    callers: Vec<(&'static str, &'static Location<'static>)>,
    /// A feature that a C signature needs, whatever else the function asks for.
    pub(crate) abi_feature: Option<&'static str>,
    error: Option<Error>,
}

impl std::fmt::Debug for Builder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Builder")
            .field("block", &self.current_block())
            .field("error", &self.error)
            .finish_non_exhaustive()
    }
}

impl Module {
    /// Starts the body of a declared function, in its entry block.
    pub fn define(&mut self, function: SymbolId) -> Result<Builder<'_>> {
        let symbol = function;
        let function = self.index(symbol)?;
        let (signature, _) = self.undefined_function(function)?;
        let mut function = Function::new(function, signature.clone());
        function.insts.items.reserve(USUAL_VALUES);
        function.blocks.items.reserve(USUAL_BLOCKS);
        Ok(Builder {
            function,
            module: self,
            symbol,
            tag: handles::Tag::new(),
            block: Function::ENTRY,
            variables: variables::Variables::default(),
            positions: positions::Positions::default(),
            locals: locals::Locals::default(),
            alias_classes: hints::AliasClasses::default(),
            trap_blocks: traps::TrapBlocks::default(),
            shared: ir::hash::Set::default(),
            callers: Vec::with_capacity(USUAL_VALUES),
            abi_feature: None,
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
        self.accept("param", param.map_err(Error::invalid)).map_or(NO_VALUE, |param| self.tag.handle(param))
    }

    /// A value's type; [`Type::VOID`] for what a misuse gave.
    pub fn type_of(&self, value: Value) -> Type {
        self.inst(value).map_or(Type::VOID, |inst| inst.ty)
    }

    fn inst(&self, value: Value) -> Option<&ir::Inst> {
        self.function.insts.get(self.tag.index(value))
    }

    /// Compiles this function for another CPU than the options give: `x86-64-v3`.
    pub fn cpu(&mut self, name: &str) {
        self.function.cpu = Some(name.into());
    }

    /// Adds to the features of this function's CPU, or takes from them: `+avx2,+fma`. Those of the options come last.
    pub fn cpu_features(&mut self, list: &str) {
        self.function.features = Some(list.into());
    }

    /// Checks the function, and adds it to the module. After an error, the function is still only declared.
    pub fn finish(mut self) -> Result<()> {
        let outcome = self.error.take().map_or_else(|| self.complete(), Err);
        outcome.map_err(|mut error| {
            if let Some((method, caller)) = self.caller(std::mem::take(&mut error.0.origin.line)) {
                error.0.message = format!("`{method}`: {} (at {caller})", error.0.message);
            }
            error.0.function = self.module.symbols.get(self.function.symbol).map(|symbol| symbol.display_name().into());
            error.in_source(self.module)
        })?;
        self.function.insts.items.iter_mut().for_each(|inst| inst.origin.line = 0);
        if let Some(feature) = self.abi_feature {
            let asked = self.function.features.as_ref().map_or(String::new(), |asked| format!("{asked},"));
            self.function.features = Some((asked + feature).into());
            self.function.settings.set(crate::ir::Setting::AbiFeatures, feature);
        }
        let symbol = &mut self.module.symbols[self.function.symbol];
        symbol.debug = self.function.origin.debug.present().or(symbol.debug);
        if let SymbolKind::Function { defined, .. } = &mut symbol.kind {
            *defined = true;
        }
        self.module.functions.push(self.function);
        Ok(())
    }

    fn complete(&mut self) -> Result<()> {
        self.module.index(self.symbol).map_err(|_| Error::invalid("the module was replaced"))?;
        self.function.attributes |= self.module.undefined_function(self.function.symbol)?.1;
        let is_stale = |inst: &ir::Inst| matches!(inst.op, Op::Symbol(id) if self.module.symbols.get(id).is_some_and(|symbol| symbol.tls.is_some()));
        if self.function.insts.items.iter().any(is_stale) {
            return Err(Error::invalid("a variable was made thread-local after its address was taken"));
        }
        self.close_unused_blocks()?;
        self.locals.finish(&mut self.function);
        let cfg = (self.function.blocks.len() > 1).then(|| Cfg::new(&self.function));
        let flow = cfg.map(|cfg| (Dominators::new(&cfg), cfg));
        // The entry block knows every variable.
        if let Some((dominators, cfg)) = &flow {
            self.variables.resolve(&mut self.function, cfg, dominators);
        }
        let Err(mut error) = ir::verify::structure(self.module, &self.function, flow) else { return Ok(()) };
        // The message may quote the line of another instruction, so it is made again with the lines of Rust.
        for value in self.function.insts.keys() {
            let caller = self.caller(self.function[value].origin.line);
            self.function[value].origin.line = caller.map_or(0, |(_, caller)| caller.line());
        }
        if let Err(again) = ir::verify::function(self.module, &self.function) {
            error.0.message = again.0.message;
        }
        Err(error)
    }

    fn caller(&self, line: u32) -> Option<(&'static str, &'static Location<'static>)> {
        self.callers.get(line.checked_sub(1)? as usize).copied()
    }

    #[track_caller]
    fn origin(&mut self, method: &'static str) -> Origin {
        self.callers.push((method, Location::caller()));
        Origin { line: self.callers.len() as u32, debug: self.positions.current.unwrap_or(MdId::NONE) }
    }

    /// Remembers the first error, as a misuse of the named method. After one, nothing is accepted.
    #[track_caller]
    pub(crate) fn accept<T>(&mut self, method: &'static str, result: Result<T>) -> Option<T> {
        match result {
            _ if self.error.is_some() => None,
            Ok(value) => Some(value),
            Err(mut error) => {
                error.0.origin = self.origin(method);
                self.error = Some(error);
                None
            }
        }
    }

    #[track_caller]
    pub(crate) fn require(&mut self, method: &'static str, condition: bool, problem: &str) -> bool {
        if !condition {
            self.reject(method, problem);
        }
        self.error.is_none()
    }

    #[cold]
    #[track_caller]
    fn reject(&mut self, method: &'static str, problem: &str) {
        self.accept::<()>(method, Err(Error::invalid(problem)));
    }

    fn is_value(&self, index: Value) -> bool {
        self.function.insts.get(index).is_some_and(|inst| inst.ty != Type::VOID)
    }

    #[track_caller]
    pub(crate) fn are_values(&mut self, method: &'static str, values: &[Value]) -> bool {
        let known = values.iter().all(|&value| self.is_value(self.tag.index(value)));
        self.require(method, known, UNKNOWN_OPERAND)
    }

    /// Runs `make` at the end of the current block if that is open and the operands exist, and checks what it made.
    /// It gets the operands' indices.
    #[track_caller]
    fn make<T>(
        &mut self,
        method: &'static str,
        operands: &[Value],
        make: impl FnOnce(&mut Cursor, &[Value]) -> T,
    ) -> Option<T> {
        let block = self.block;
        let before = self.function.blocks[self.block].insts.len();
        let operands = self.indices(operands);
        let are_known = operands.iter().all(|&index| self.is_value(index));
        if !self.require(method, are_known, UNKNOWN_OPERAND)
            || !self.require(method, !self.is_terminated(), "the block has already ended")
        {
            return None;
        }
        let origin = self.origin(method);
        let made = make(&mut Cursor::new(&mut self.function, block, origin), &operands);
        let new = &self.function.blocks[block].insts[before..];
        let checked = new
            .iter()
            .try_for_each(|&value| ir::verify::instruction(self.module, &self.function, &self.function[value]));
        self.accept(method, checked.map(|()| made))
    }

    /// One checked instruction.
    #[track_caller]
    pub(crate) fn op(&mut self, method: &'static str, op: Op, ty: Type, args: &[Value]) -> Value {
        let Some(new) = self.make(method, args, |at, args| at.op(op, ty, args)) else { return NO_VALUE };
        let value = self.shorten(new);
        self.tag.handle(value)
    }

    fn leaf(&mut self, op: Op, ty: Type) -> Value {
        self.tag.handle(self.function.leaf(op, ty))
    }

    fn indices(&self, values: &[Value]) -> Args {
        let mut indices = Args::from_slice(values);
        indices.iter_mut().for_each(|value| *value = self.tag.index(*value));
        indices
    }
}
