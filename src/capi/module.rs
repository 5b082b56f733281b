//! Modules: reading them, their symbols, and compiling them to files.

use std::ffi::{c_char, c_void};

use super::options::{chainsel_options, or_default};
use super::{boxed, catch, chainsel_bytes, chainsel_error, free, guard, list, result, text, unique};
use crate::builder::{Builder, Data};
use crate::ir::{Linkage, Param, Signature, SymbolId, Type};
use crate::{Error, Module, Options, Output, Report, Result};

/// A function or data of one module.
pub type chainsel_symbol = u32;

/// One of `CHAINSEL_I1` and its kin, or what `chainsel_vector` gives.
pub type chainsel_type = u32;

pub const CHAINSEL_I1: chainsel_type = 1;
pub const CHAINSEL_I8: chainsel_type = 2;
pub const CHAINSEL_I16: chainsel_type = 3;
pub const CHAINSEL_I32: chainsel_type = 4;
pub const CHAINSEL_I64: chainsel_type = 5;
pub const CHAINSEL_I128: chainsel_type = 6;
pub const CHAINSEL_PTR: chainsel_type = 7;
pub const CHAINSEL_F32: chainsel_type = 8;
pub const CHAINSEL_F64: chainsel_type = 9;

/// Only this module sees the symbol, as with C's `static`.
pub const CHAINSEL_INTERNAL: u32 = 1;
/// Another definition may take the symbol's place.
pub const CHAINSEL_WEAK: u32 = 2;
/// The data is never written.
pub const CHAINSEL_CONSTANT: u32 = 4;

/// What a function takes and gives, in C's convention. Pass C's types that are narrower than `int` as `CHAINSEL_I32`.
#[repr(C)]
pub struct chainsel_signature {
    pub params: *const chainsel_type,
    pub param_count: usize,
    pub results: *const chainsel_type,
    pub result_count: usize,
    pub is_variadic: bool,
}

/// Functions and data, with at most one function that is being built.
pub struct chainsel_module {
    /// Borrows from `module`, which is then reached only through it.
    builder: Option<Builder<'static>>,
    module: *mut Module,
    /// The first misuse that the builder itself knows nothing of.
    misuse: Option<Error>,
    warnings: Vec<chainsel_error>,
}

impl Drop for chainsel_module {
    fn drop(&mut self) {
        self.builder = None;
        // SAFETY: it was boxed, and nothing borrows it any more.
        unsafe { free(self.module) }
    }
}

impl chainsel_module {
    fn new(module: Module) -> *mut chainsel_module {
        boxed(chainsel_module { builder: None, module: boxed(module), misuse: None, warnings: Vec::new() })
    }

    pub(super) fn module(&mut self) -> &mut Module {
        // SAFETY: without a builder, nothing else borrows it.
        self.builder.as_mut().map_or_else(|| unsafe { &mut *self.module }, |builder| builder.module())
    }

    fn check_idle(&mut self) -> Result<()> {
        // A misuse within a function stays for `chainsel_finish`, since the steps after it were not taken.
        if self.builder.is_some() {
            return Err(Error::invalid("a function has been begun and not finished"));
        }
        self.misuse.take().map_or(Ok(()), Err)
    }

    /// Leaves an empty module behind.
    pub(super) fn take(&mut self) -> Result<Module> {
        self.check_idle()?;
        self.warnings.clear();
        Ok(std::mem::take(self.module()))
    }

    pub(super) fn keep_warnings(&mut self, report: &Report) {
        self.warnings = report.warnings().iter().cloned().map(chainsel_error::new).collect();
    }
}

/// Runs a step of building. After a misuse it gives a number that is no handle, and `chainsel_finish` tells why.
pub(super) unsafe fn build(module: *mut chainsel_module, step: impl FnOnce(&mut Builder) -> Result<u32>) -> u32 {
    let Some(module) = module.as_mut().filter(|module| module.misuse.is_none()) else { return u32::MAX };
    let builder = module.builder.as_mut().ok_or_else(|| Error::invalid("no function has been begun"));
    catch(|| step(builder?)).unwrap_or_else(|error| {
        module.misuse = Some(error);
        u32::MAX
    })
}

pub(super) fn type_of(code: chainsel_type) -> Result<Type> {
    let lane = match code & 0xff {
        CHAINSEL_I1 => Type::I1,
        CHAINSEL_I8 => Type::I8,
        CHAINSEL_I16 => Type::I16,
        CHAINSEL_I32 => Type::I32,
        CHAINSEL_I64 => Type::I64,
        CHAINSEL_I128 => Type::I128,
        CHAINSEL_PTR => Type::PTR,
        CHAINSEL_F32 => Type::F32,
        CHAINSEL_F64 => Type::F64,
        _ => return Err(Error::invalid(format!("{code} is no type"))),
    };
    if code >> 8 == 0 { Ok(lane) } else { Type::vector(lane, code >> 8) }
}

pub(super) unsafe fn types(codes: *const chainsel_type, count: usize, what: &str) -> Result<Vec<Type>> {
    list(codes, count, what)?.iter().map(|&code| type_of(code)).collect()
}

pub(super) unsafe fn signature_of(signature: *const chainsel_signature) -> Result<Signature> {
    let given = super::shared(signature, "signature")?;
    let passed = |ty| if ty == Type::I1 { Param::unsigned(ty) } else { Param::new(ty) };
    let mut signature = Signature::default();
    signature =
        types(given.params, given.param_count, "params")?.into_iter().map(passed).fold(signature, Signature::param);
    signature =
        types(given.results, given.result_count, "results")?.into_iter().map(passed).fold(signature, Signature::result);
    Ok(if given.is_variadic { signature.variadic() } else { signature })
}

fn linkage_of(flags: u32, allowed: u32) -> Result<Linkage> {
    match flags & !(allowed & CHAINSEL_CONSTANT) {
        0 => Ok(Linkage::External),
        CHAINSEL_INTERNAL => Ok(Linkage::Internal),
        CHAINSEL_WEAK => Ok(Linkage::Weak),
        _ => Err(Error::invalid(format!("this symbol cannot have the flags {flags}"))),
    }
}

/// A vector of so many lanes. If there is no such type, its first use says so.
#[unsafe(no_mangle)]
pub extern "C" fn chainsel_vector(lane: chainsel_type, lanes: u16) -> chainsel_type {
    if lane > 0xff || lanes == 0 { 0 } else { u32::from(lanes) << 8 | lane }
}

/// An empty module, for this machine unless the options name a triple.
#[unsafe(no_mangle)]
pub extern "C" fn chainsel_module_new() -> *mut chainsel_module {
    chainsel_module::new(Module::new())
}

/// Reads LLVM IR, as text or as bitcode, and verifies it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_module_parse(
    bytes: *const c_void,
    size: usize,
    options: *const chainsel_options,
    module: *mut *mut chainsel_module,
) -> *mut chainsel_error {
    guard(|| {
        let module = result(module, "module")?;
        let parsed = Module::parse_with(list(bytes.cast::<u8>(), size, "bytes")?, &or_default(options))?;
        module.write(chainsel_module::new(parsed));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_module_free(module: *mut chainsel_module) {
    free(module);
}

/// The module as LLVM IR text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_module_print(
    module: *mut chainsel_module,
    text: *mut chainsel_bytes,
) -> *mut chainsel_error {
    guard(|| {
        let text = result(text, "text")?;
        let module = unique(module, "module")?;
        module.check_idle()?;
        text.write(chainsel_bytes::new(module.module().to_string().into()));
        Ok(())
    })
}

unsafe fn emit<T: Into<Vec<u8>>>(
    module: *mut chainsel_module,
    options: *const chainsel_options,
    bytes: *mut chainsel_bytes,
    compile: fn(Module, &Options) -> Result<Output<T>>,
) -> *mut chainsel_error {
    guard(|| {
        let bytes = result(bytes, "bytes")?;
        let module = unique(module, "module")?;
        let output = compile(module.take()?, &or_default(options))?;
        module.keep_warnings(&output.report);
        bytes.write(chainsel_bytes::new(output.contents.into()));
        Ok(())
    })
}

/// Compiles to an ELF object file. This leaves the module empty, even if it cannot be compiled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_module_emit_object(
    module: *mut chainsel_module,
    options: *const chainsel_options,
    bytes: *mut chainsel_bytes,
) -> *mut chainsel_error {
    emit(module, options, bytes, Module::emit_object)
}

/// As `chainsel_module_emit_object`, but to text for the target's assembler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_module_emit_assembly(
    module: *mut chainsel_module,
    options: *const chainsel_options,
    bytes: *mut chainsel_bytes,
) -> *mut chainsel_error {
    emit(module, options, bytes, Module::emit_assembly)
}

/// A warning of the module's last compilation, or NULL past the last one. It belongs to the module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_module_warning(
    module: *const chainsel_module,
    index: usize,
) -> *const chainsel_error {
    module.as_ref().and_then(|module| module.warnings.get(index)).map_or(std::ptr::null(), std::ptr::from_ref)
}

/// The function or data of this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_lookup(
    module: *mut chainsel_module,
    name: *const c_char,
    symbol: *mut chainsel_symbol,
) -> *mut chainsel_error {
    guard(|| {
        let name = text(name, "name")?;
        let found = unique(module, "module")?.module().lookup(name);
        result(symbol, "symbol")?.write(found.ok_or_else(|| Error::invalid(format!("there is no `{name}`")))?.0);
        Ok(())
    })
}

/// Declares a function, which may then be called and defined. `flags` is 0, `CHAINSEL_INTERNAL` or `CHAINSEL_WEAK`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_declare_function(
    module: *mut chainsel_module,
    name: *const c_char,
    signature: *const chainsel_signature,
    flags: u32,
    symbol: *mut chainsel_symbol,
) -> *mut chainsel_error {
    guard(|| {
        let symbol = result(symbol, "symbol")?;
        let linkage = linkage_of(flags, 0)?;
        let module = unique(module, "module")?.module();
        let function = module.declare_function(text(name, "name")?, &signature_of(signature)?)?;
        if flags != 0 {
            module.declaration(function)?.linkage(linkage);
        }
        symbol.write(function.0);
        Ok(())
    })
}

/// Declares data that is defined elsewhere.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_declare_data(
    module: *mut chainsel_module,
    name: *const c_char,
    symbol: *mut chainsel_symbol,
) -> *mut chainsel_error {
    guard(|| {
        result(symbol, "symbol")?.write(unique(module, "module")?.module().declare_data(text(name, "name")?)?.0);
        Ok(())
    })
}

/// Defines data, which is all zeros if `bytes` is NULL. `flags` may also have `CHAINSEL_CONSTANT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_define_data(
    module: *mut chainsel_module,
    name: *const c_char,
    bytes: *const c_void,
    size: usize,
    align: u64,
    flags: u32,
    symbol: *mut chainsel_symbol,
) -> *mut chainsel_error {
    guard(|| {
        let symbol = result(symbol, "symbol")?;
        let linkage = linkage_of(flags, CHAINSEL_CONSTANT)?;
        let module = unique(module, "module")?.module();
        let data = if bytes.is_null() {
            Data::zeroed(size as u64)
        } else {
            Data::new(list(bytes.cast::<u8>(), size, "bytes")?)
        };
        let data = if flags & CHAINSEL_CONSTANT != 0 { data.constant() } else { data };
        let defined = module.define_data(text(name, "name")?, data.align(align))?;
        module.declaration(defined)?.linkage(linkage);
        symbol.write(defined.0);
        Ok(())
    })
}

/// Starts the body of a declared function, in its entry block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_begin(
    module: *mut chainsel_module,
    function: chainsel_symbol,
) -> *mut chainsel_error {
    guard(|| {
        let module = unique(module, "module")?;
        module.check_idle()?;
        module.builder = Some((*module.module).define(SymbolId(function))?);
        Ok(())
    })
}

/// Checks the function, and adds it to the module. The error tells of the first misuse since `chainsel_begin`, and the
/// function is then still only declared.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_finish(module: *mut chainsel_module) -> *mut chainsel_error {
    guard(|| {
        let module = unique(module, "module")?;
        let builder = module.builder.take();
        module.misuse.take().map_or(Ok(()), Err)?;
        builder.ok_or_else(|| Error::invalid("no function has been begun"))?.finish().map_err(|mut error| {
            // The builder names the line of Rust that called it, which is one of ours.
            let length = error.0.message.rfind(" (at ").unwrap_or(error.0.message.len());
            error.0.message.truncate(length);
            error
        })
    })
}
