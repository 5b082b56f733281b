//! BPF objects from Rust, with no C and no debug metadata.
//!
#![doc = include_str!("../../../docs/bpf-from-rust.md")]

mod describe;
mod function;
mod helper;
mod hook;
mod kernel;
mod map;
#[cfg(test)]
mod tests;
mod types;

pub use function::Function;
pub use helper::Helper;
pub use hook::{Hook, Machine};
pub use kernel::{Field, Kernel};
pub use map::{Map, MapKind};
pub use types::BtfType;

use crate::builder::{Attribute, Data};
use crate::ir::{Linkage, Module, Param, Signature, SymbolId, SymbolKind};
use crate::{Error, Options, Output, Result};
use describe::{Describer, Nodes};
use hook::Context;
use types::{Form, check_name};

/// Programs, and the maps, variables and functions that they share.
#[derive(Clone, Debug)]
pub struct Object {
    module: Module,
    machine: Machine,
    nodes: Nodes,
}

/// A global variable or a setting. [`Function::global`] gives its address.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Global {
    symbol: SymbolId,
    is_setting: bool,
}

impl Object {
    /// An empty object. Most tracing helpers and all kernel functions need a licence such as `"GPL"` or `"Dual MIT/GPL"`.
    pub fn new(machine: Machine, license: &str) -> Result<Object> {
        let mut object = Object { module: Module::for_target("bpfel"), machine, nodes: Nodes::default() };
        let ty = BtfType::array(&BtfType::U8, u32::try_from(license.len() + 1).unwrap_or(u32::MAX))?;
        let symbol = object.variable("LICENSE", &ty, license.as_bytes(), |data| data)?;
        object.module.declaration(symbol)?.section("license").used();
        Ok(object)
    }

    fn describer(&mut self) -> Describer<'_> {
        Describer { nodes: &mut self.nodes, metadata: &mut self.module.metadata }
    }

    fn check_new(&mut self, name: &str) -> Result<()> {
        check_name(name)?;
        self.module.lookup(name).map_or(Ok(()), |_| Err(Error::invalid(format!("the object already has a `{name}`"))))
    }

    fn variable(&mut self, name: &str, ty: &BtfType, start: &[u8], adjust: fn(Data) -> Data) -> Result<SymbolId> {
        self.check_new(name)?;
        let size = ty.size() as usize;
        if size == 0 || start.len() > size {
            return Err(Error::invalid(format!("`{name}` has {size} bytes, and cannot hold {}", start.len().max(1))));
        }
        let data = if start.is_empty() {
            Data::zeroed(size as u64)
        } else {
            Data::new([start, &vec![0; size - start.len()]].concat())
        };
        self.define_data(name, ty, adjust(data))
    }

    fn define_data(&mut self, name: &str, ty: &BtfType, data: Data) -> Result<SymbolId> {
        let symbol = self.module.define_data(name, data.align(ty.align().into()))?;
        self.module.symbol_mut(symbol)?.debug = Some(self.describer().variable(name, ty));
        self.module.declaration(symbol)?.dso_local();
        Ok(symbol)
    }

    /// Adds a map. Helpers take its [`address`](crate::builder::Builder::address).
    pub fn map(&mut self, name: &str, map: &Map) -> Result<SymbolId> {
        self.check_new(name)?;
        let ty = map.definition(name)?;
        let mut data = Data::zeroed(u64::from(ty.size()) + 8 * map.held.len() as u64);
        for (offset, &held) in (u64::from(ty.size())..).step_by(8).zip(&map.held) {
            if self.module.symbol_mut(held)?.section.as_deref() != Some(".maps") {
                return Err(Error::invalid(format!("the map `{name}` can hold only maps")));
            }
            data = data.address(offset, held, 0);
        }
        let symbol = self.define_data(name, &ty, data)?;
        self.module.declaration(symbol)?.section(".maps").used();
        Ok(symbol)
    }

    /// Adds a variable that programs and user space can read and write. It starts with these bytes, and then zeros.
    pub fn global(&mut self, name: &str, ty: &BtfType, start: &[u8]) -> Result<Global> {
        Ok(Global { symbol: self.variable(name, ty, start, |data| data)?, is_setting: false })
    }

    /// Adds a read-only variable that the loader may set first. The verifier knows its value, and drops dead code by it.
    pub fn setting(&mut self, name: &str, ty: &BtfType, default: &[u8]) -> Result<Global> {
        Ok(Global { symbol: self.variable(name, ty, default, Data::constant)?, is_setting: true })
    }

    /// Declares a read-only value that libbpf takes from the running kernel: an option such as `CONFIG_HZ`, or
    /// `LINUX_KERNEL_VERSION`. The verifier knows it, as it knows a [`setting`](Self::setting).
    ///
    /// The type is an integer, or an array of bytes for a string. A byte gets `y`, `m` or `n` from such an option.
    /// Loading fails if the kernel lacks the option.
    pub fn kernel_config(&mut self, name: &str, ty: &BtfType) -> Result<Global> {
        self.check_new(name)?;
        if !name.starts_with("CONFIG_") && !name.starts_with("LINUX_") {
            return Err(Error::invalid(format!("`{name}` starts with neither `CONFIG_` nor `LINUX_`")));
        }
        let is_integer = |ty: &BtfType| matches!(ty.form, Form::Integer { .. });
        if !is_integer(ty) && !matches!(&ty.form, Form::Array(byte, 1..) if is_integer(byte) && byte.size() == 1) {
            return Err(Error::invalid(format!("`{name}` must be an integer or an array of bytes")));
        }
        let id = self.module.declare_data(name)?;
        let debug = self.describer().variable(name, ty);
        let symbol = self.module.symbol_mut(id)?;
        symbol.kind = SymbolKind::Variable { size: ty.size().into(), constant: true, contents: None };
        symbol.debug = Some(debug);
        self.module.declaration(id)?.section(".kconfig").dso_local().align(ty.align().into())?;
        Ok(Global { symbol: id, is_setting: false })
    }

    /// Like [`kernel_config`](Self::kernel_config), but the value is 0 on a kernel that lacks the option.
    pub fn optional_kernel_config(&mut self, name: &str, ty: &BtfType) -> Result<Global> {
        let global = self.kernel_config(name, ty)?;
        self.module.declaration(global.symbol)?.linkage(Linkage::ExternWeak);
        Ok(global)
    }

    fn declare(&mut self, name: &str, params: &[BtfType], result: &BtfType) -> Result<SymbolId> {
        self.check_new(name)?;
        let passed = |ty: &BtfType| {
            ty.value_type().map(|value| match value.bits() {
                32.. => Param::new(value),
                _ if ty.is_signed() => Param::signed(value),
                _ => Param::unsigned(value),
            })
        };
        let mut signature = params
            .iter()
            .try_fold(Signature::new(&[], &[]), |signature, ty| passed(ty).map(|param| signature.param(param)))?;
        if !matches!(result.form, Form::Void) {
            signature = signature.result(passed(result)?);
        }
        let ty = BtfType::function(params, result)?;
        let symbol = self.module.declare_function(name, &signature)?;
        self.module.symbol_mut(symbol)?.debug = Some(self.describer().function(name, &ty));
        self.module.declaration(symbol)?.attribute(Attribute::NoUnwind);
        Ok(symbol)
    }

    /// Declares a function of the kernel (a kfunc), to [`call`](crate::builder::Builder::call).
    /// [`Kernel::prototype`] gives the types, which the loader holds against the kernel's.
    pub fn kernel_function(&mut self, name: &str, params: &[BtfType], result: &BtfType) -> Result<SymbolId> {
        let symbol = self.declare(name, params, result)?;
        self.module.declaration(symbol)?.section(".ksyms");
        Ok(symbol)
    }

    /// Declares a function of this object, to call or to pass to a helper as a callback. [`Object::define`] builds it.
    pub fn subprogram(&mut self, name: &str, params: &[BtfType], result: &BtfType) -> Result<SymbolId> {
        let symbol = self.declare(name, params, result)?;
        self.module.declaration(symbol)?.linkage(Linkage::Internal);
        Ok(symbol)
    }

    /// Starts the body of a subprogram.
    pub fn define(&mut self, subprogram: SymbolId) -> Result<Function<'_>> {
        self.start(subprogram, Context::default())
    }

    /// Starts a program. Its one parameter is the hook's context, and it returns an `i32`.
    pub fn program(&mut self, name: &str, hook: Hook) -> Result<Function<'_>> {
        let section = hook.section()?;
        let context = hook.context(self.machine)?;
        let pointer = BtfType::pointer(context.fields.as_ref().unwrap_or(&BtfType::VOID))?;
        let symbol = self.declare(name, &[pointer], &BtfType::I32)?;
        self.module.declaration(symbol)?.section(&section).dso_local().used();
        self.start(symbol, context)
    }

    fn start(&mut self, symbol: SymbolId, context: Context) -> Result<Function<'_>> {
        let mut builder = self.module.define(symbol)?;
        if let Some(debug) = builder.module.symbol_mut(symbol)?.debug {
            builder.function.origin.debug = debug;
        }
        Ok(Function { builder, nodes: &mut self.nodes, context })
    }

    /// Compiles to an ELF object with BTF. [`Options::cpu`] picks the instruction set, `v1` to `v4`.
    pub fn emit(self, options: &Options) -> Result<Output<Vec<u8>>> {
        self.module.emit_object(options)
    }

    /// The module, for the other kinds of output.
    pub fn into_module(self) -> Module {
        self.module
    }
}
