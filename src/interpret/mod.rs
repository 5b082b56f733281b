//! The reference interpreter: the plainest reading of the IR, which compiled code is held against.
//!
//! It runs a module as it was read or as any stage leaves it, so a wrong result can be pinned on one stage. What the
//! input may not do (reach outside an object, break a stated alignment, reach `unreachable`) is an error. Memory whose
//! contents are unknown holds a pattern that is unlikely to pass for data.

mod access;
mod library;
mod memory;
mod run;
#[cfg(all(test, feature = "reader"))]
mod tests;

use std::borrow::Cow;

use fxhash::FxHashMap;

use crate::ir::eval::{self, Bits};
use crate::ir::{Arena, Linkage, Module, Op, Param, SymbolId, SymbolKind, Type};
use crate::{Context, Error, Options, Report, Result, pipeline, targets};
use memory::Memory;

/// The instructions that one call may run, unless the caller says otherwise.
const DEFAULT_STEP_LIMIT: u64 = 100_000_000;

/// Runs a module without compiling it, and checks every access. It is slow, and meant for testing a front end, or
/// chainsel itself.
///
/// Of the C library it has allocation, and the memory and float functions that the compiler itself calls. It runs no
/// constructors, and has no inline assembly, exceptions or variadic definitions.
///
/// ```
/// # #[cfg(feature = "reader")] {
/// let module = chainsel::Module::parse("define i16 @get(ptr %p) {\n %x = load i16, ptr %p\n ret i16 %x\n}")?;
/// let mut interpreter = chainsel::Interpreter::new(&module)?;
/// let array = interpreter.allocate(&[0x34, 0x12, 0x56])?;
/// assert_eq!(interpreter.call("get", &[array])?, [0x1234]);
/// assert!(interpreter.call("get", &[array + 2]).is_err());
/// # }
/// # Ok::<(), chainsel::Error>(())
/// ```
pub struct Interpreter<'a> {
    module: Cow<'a, Module>,
    machine: Machine,
    step_limit: u64,
}

/// What lasts from one call to the next.
struct Machine {
    memory: Memory,
    big_endian: bool,
    addresses: Arena<SymbolId, u64>,
    symbol_at: FxHashMap<u64, SymbolId>,
    /// The place of each defined function in `Module::functions`.
    bodies: FxHashMap<SymbolId, usize>,
}

impl<'a> Interpreter<'a> {
    /// Lays out the variables of a module.
    pub fn new(module: &'a Module) -> Result<Interpreter<'a>> {
        let of_target = || targets::choose(module, &Options::new()).is_ok_and(|target| target.big_endian());
        let big_endian = module.big_endian.unwrap_or_else(of_target);
        Interpreter::load(Cow::Borrowed(module), big_endian)
    }

    /// An interpreter for the module as each stage before instruction selection leaves it, with the stage's name.
    /// The first whose results differ from those of [`Interpreter::new`] shows the stage that is at fault.
    pub fn after_each_stage(module: &Module, options: &Options) -> Result<Vec<(&'static str, Interpreter<'static>)>> {
        let options = Options { snapshots: Some(String::new()), ..options.clone() };
        let target = targets::choose(module, &options)?;
        let mut module = module.clone();
        pipeline::prepare_module(&mut module, &options, &*target, &mut Report::default(), None)?;
        let functions = std::mem::take(&mut module.functions);
        let mut cx = Context::new(&module, &options, &*target);
        for mut function in functions {
            pipeline::transform(&mut function, &*target, &mut cx, None)
                .map_err(|error| error.within(&module, &function))?;
        }
        let mut stages: Vec<(&'static str, Module)> = Vec::new();
        for (stage, function) in cx.report.snapshots {
            if stages.iter().all(|(known, _)| *known != stage) {
                stages.push((stage, module.clone()));
            }
            stages
                .iter_mut()
                .find(|(known, _)| *known == stage)
                .expect("it is there by now")
                .1
                .functions
                .push(function);
        }
        let load = |(stage, module)| Ok((stage, Interpreter::load(Cow::Owned(module), target.big_endian())?));
        stages.into_iter().map(load).collect()
    }

    fn load(module: Cow<'a, Module>, big_endian: bool) -> Result<Interpreter<'a>> {
        let machine = Machine::new(&module, big_endian)?;
        Ok(Interpreter { module, machine, step_limit: DEFAULT_STEP_LIMIT })
    }

    /// Sets how many instructions one call may run.
    pub fn set_step_limit(&mut self, steps: u64) {
        self.step_limit = steps;
    }

    /// Makes a writable object with these contents, aligned to 64 bytes, and gives its address.
    pub fn allocate(&mut self, contents: &[u8]) -> Result<u64> {
        let address = self.machine.memory.allocate(contents.len() as u64, 6)?;
        self.machine.memory.write(address, contents)?;
        Ok(address)
    }

    /// The bytes at an address, which must lie in one object.
    pub fn read(&self, address: u64, length: usize) -> Result<&[u8]> {
        self.machine.memory.read(address, length as u64)
    }

    /// Calls a function whose parameters and results are scalars of at most 64 bits, given as their bits.
    pub fn call(&mut self, name: &str, args: &[u64]) -> Result<Vec<u64>> {
        let module = &*self.module;
        let function = module.functions.iter().find(|it| *module.symbols[it.symbol].name == *name.as_bytes());
        let function = function.ok_or_else(|| Error::invalid(format!("no function `{name}` is defined")))?;
        // The legalizer may have changed the function's own signature, but not its symbol's.
        let declared = match &module.symbols[function.symbol].kind {
            SymbolKind::Function { signature, .. } => signature,
            _ => &function.signature,
        };
        let params = &declared.params;
        let results = &declared.results;
        if params.iter().chain(results).any(|param| param.ty.is_vector() || param.ty.bits() > 64) {
            return Err(Error::unsupported(format!("`{name}` takes or gives a vector, or more than 64 bits")));
        }
        if args.len() != params.len() {
            return Err(Error::invalid(format!("`{name}` takes {} arguments, not {}", params.len(), args.len())));
        }
        let mut args = args.to_vec();
        let mut area = None;
        if function.signature.results.is_empty() && !results.is_empty() {
            let end = declared.result_offsets().max().unwrap_or(0) + 8;
            args.insert(0, *area.insert(self.machine.memory.allocate(end, 4)?));
        }
        let args =
            function.signature.params.iter().zip(args).map(|(param, word)| eval::from_word(param.ty, word)).collect();
        let returned = run::call(&mut self.machine, module, function, args, self.step_limit)?;
        if let Some(area) = area {
            let load =
                |(result, offset): (&Param, u64)| Ok(eval::to_word(&self.machine.load(area + offset, result.ty)?));
            return results.iter().zip(declared.result_offsets()).map(load).collect();
        }
        let word = |((bits, returned), declared): ((&Bits, &Param), &Param)| match returned.ty {
            Type::F80 => eval::value(Op::FpTrunc, declared.ty, &[(Type::F80, bits)], &[], false)
                .map_or(0, |bits| eval::to_word(&bits)),
            _ => eval::to_word(bits),
        };
        Ok(returned.iter().zip(&function.signature.results).zip(results).map(word).collect())
    }
}

impl Machine {
    fn new(module: &Module, big_endian: bool) -> Result<Machine> {
        let mut machine = Machine {
            memory: Memory::default(),
            big_endian,
            addresses: Arena::filled(module.symbols.len(), 0),
            symbol_at: FxHashMap::default(),
            bodies: module.functions.iter().enumerate().map(|(index, function)| (function.symbol, index)).collect(),
        };
        for (id, symbol) in module.symbols.iter().filter(|(_, symbol)| symbol.linkage != Linkage::ExternWeak) {
            let size = if let SymbolKind::Variable { size, contents: Some(_), .. } = symbol.kind { size } else { 0 };
            machine.addresses[id] = machine.memory.allocate(size, symbol.align_log2.unwrap_or(4))?;
            machine.symbol_at.insert(machine.addresses[id], id);
        }
        for id in module.symbols.keys() {
            let mut base = id;
            let mut total = 0i64;
            for _ in module.symbols.keys() {
                let SymbolKind::Alias { target, offset, .. } = module.symbols[base].kind else { break };
                base = target;
                total = total.wrapping_add(offset);
            }
            machine.addresses[id] = machine.addresses[base].wrapping_add_signed(total);
        }
        for (id, symbol) in module.symbols.iter() {
            let SymbolKind::Variable { size, constant, contents: Some(contents) } = &symbol.kind else { continue };
            let start = machine.addresses[id];
            machine.memory.bytes_mut(start, *size)?.fill(0);
            machine.memory.write(start, &contents.bytes)?;
            for field in &contents.addresses {
                let minus = field.minus.map_or(0, |minus| machine.addresses[minus]);
                let word = machine.addresses[field.symbol].wrapping_sub(minus).wrapping_add_signed(field.addend);
                let ty = Type::int(8 * u32::from(field.size));
                machine.store(start + field.offset, ty, &eval::from_word(ty, word))?;
            }
            if *constant {
                machine.memory.protect(start);
            }
        }
        Ok(machine)
    }

    fn load(&self, address: u64, ty: Type) -> Result<Bits> {
        Ok(eval::from_memory(ty, self.memory.read(address, ty.bytes().into())?, self.big_endian))
    }

    fn store(&mut self, address: u64, ty: Type, bits: &[u8]) -> Result<()> {
        self.memory.write(address, &eval::to_memory(ty, bits, self.big_endian))
    }
}
