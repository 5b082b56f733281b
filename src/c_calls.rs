//! Calling and defining functions by their C signatures: the part of the builder that needs a target.
//!
//! The IR passes only scalars. The target says in which pieces a struct travels, and this takes it apart and puts it
//! together again. To the builder's user, a struct is always the address of its bytes.

use crate::builder::c::{CAbi, Route, Routes};
use crate::builder::c_type::{CType, Form};
use crate::builder::{Access, Builder, CSignature, Call, NO_VALUE};
use crate::ir::{Extension, Module, Param, Signature, SymbolId, Type, Value};
use crate::{Error, Options, Result, targets};

fn abi(module: &Module) -> Result<&'static dyn CAbi> {
    let target = targets::choose(module, &Options::new())?;
    target.c_abi().ok_or_else(|| Error::unsupported("this target has no C signatures; use `Signature`"))
}

/// C's default argument promotions.
fn promoted(param: Param) -> Type {
    match param.ty {
        Type::F32 => Type::F64,
        ty if ty.is_int() && ty.bits() < 32 => Type::I32,
        ty => ty,
    }
}

/// The routes, and the signature that they amount to.
pub(crate) fn lower(module: &Module, c: &CSignature) -> Result<(Routes, Signature)> {
    let abi = abi(module)?;
    let routes = abi.routes(c)?;
    let mut signature = Signature::default();
    match &routes.result {
        None => {}
        Some(Route::Scalar(param)) => signature.results.push(*param),
        Some(Route::Pieces(types)) => signature.results.extend(types.iter().map(|&ty| Param::new(ty))),
        Some(Route::Memory | Route::Reference) => signature.params.push(Param::struct_return()),
    }
    for (index, (route, ty)) in routes.params.iter().zip(&c.params).enumerate() {
        if c.is_extra(index) {
            signature.fixed_params.get_or_insert(signature.params.len() as u32);
        }
        match route {
            Route::Scalar(param) if c.is_extra(index) => signature.params.push(Param::new(promoted(*param))),
            Route::Scalar(param) => signature.params.push(*param),
            Route::Pieces(types) => {
                let mut first = Some(abi.first_piece(ty, types));
                let piece = |&ty| Param { passing: first.take().unwrap_or_default(), ..Param::new(ty) };
                signature.params.extend(types.iter().map(piece));
            }
            Route::Reference => signature.params.push(Param::new(Type::PTR)),
            Route::Memory => signature.params.push(Param::by_value(ty.size() as u32, ty.align().max(8) as u32)),
        }
    }
    if c.fixed_params.is_some() {
        signature.fixed_params.get_or_insert(signature.params.len() as u32);
    }
    Ok((routes, signature))
}

impl Module {
    /// Declares a function by its C signature, or finds it again.
    pub fn declare_c_function(&mut self, name: &str, signature: &CSignature) -> Result<SymbolId> {
        let (_, mut signature) = lower(self, signature)?;
        signature.params.truncate(signature.fixed_params.map_or(usize::MAX, |fixed| fixed as usize));
        self.declare_function(name, &signature)
    }
}

/// C functions. A value of a struct, union or array type is the address of its bytes.
///
/// ```
/// use chainsel::builder::{CSignature, CType};
/// use chainsel::ir::{Signature, Type};
///
/// # #[cfg(feature = "jit")] {
/// // div_t div(int, int), from the C library
/// let div_t = CType::structure(&[CType::I32, CType::I32])?;
/// let signature = CSignature::new(&[CType::I32, CType::I32], Some(div_t));
/// let mut module = chainsel::Module::new();
/// let div = module.declare_c_function("div", &signature)?;
///
/// let last_digit = module.declare_function("last_digit", &Signature::new(&[Type::I32], &[Type::I32]))?;
/// let mut b = module.define(last_digit)?;
/// let (div, args) = (b.address(div), [b.param(0), b.int(Type::I32, 10)]);
/// let both = b.call_c(div, &signature, &args);
/// let remainder = b.offset(both, 4);
/// let remainder = b.load(Type::I32, remainder);
/// b.ret(&[remainder]);
/// b.finish()?;
///
/// let jit = chainsel::Jit::new(&chainsel::Options::new())?;
/// jit.add(module)?;
/// let last_digit: unsafe extern "C" fn(i32) -> i32 = jit.function("last_digit")?;
/// assert_eq!(unsafe { last_digit(1987) }, 7);
/// # }
/// # Ok::<(), chainsel::Error>(())
/// ```
impl Builder<'_> {
    /// Calls the C function at an address. A struct result is in a new slot; for `void`, what this gives cannot be used.
    #[track_caller]
    pub fn call_c(&mut self, function: Value, signature: &CSignature, args: &[Value]) -> Value {
        self.require("call_c", args.len() == signature.params.len(), "the arguments are not as many as the parameters");
        self.are_values("call_c", args);
        let Some((routes, lowered)) = self.routes("call_c", signature) else { return NO_VALUE };
        let result = signature.result.as_ref().filter(|ty| ty.as_scalar().is_none());
        let result = result.map(|ty| (ty, self.slot(ty.size(), ty.align())));
        let mut passed =
            Vec::from_iter(result.filter(|_| matches!(routes.result, Some(Route::Memory))).map(|(_, slot)| slot));
        for (index, (route, &arg)) in routes.params.iter().zip(args).enumerate() {
            match *route {
                Route::Scalar(param) if signature.is_extra(index) && self.type_of(arg) == param.ty => {
                    passed.push(match param.extension {
                        Extension::Sign => self.sext(promoted(param), arg),
                        Extension::Zero => self.zext(promoted(param), arg),
                        Extension::None if param.ty == Type::F32 => self.fpext(Type::F64, arg),
                        Extension::None => arg,
                    })
                }
                Route::Scalar(_) => passed.push(arg),
                Route::Pieces(ref types) => {
                    let address = self.bytes_of("call_c", arg, &signature.params[index]);
                    passed.extend(self.load_pieces(address, &signature.params[index], types));
                }
                Route::Reference => {
                    let ty = &signature.params[index];
                    let original = self.bytes_of("call_c", arg, ty);
                    let copy = self.slot(ty.size(), ty.align());
                    self.memcpy(copy, original, ty.size(), 1);
                    passed.push(copy);
                }
                Route::Memory => passed.push(self.bytes_of("call_c", arg, &signature.params[index])),
            }
        }
        let returned = self.call_for_all(Call::indirect(function, &lowered), &passed);
        let Some((ty, slot)) = result else { return returned.first().copied().unwrap_or(NO_VALUE) };
        self.store_pieces(slot, ty, &returned);
        self.value_at(slot, ty)
    }

    /// The parameters of a function that was declared with this signature. Ask at the start of the entry block.
    #[track_caller]
    pub fn c_params(&mut self, signature: &CSignature) -> Vec<Value> {
        let Some(routes) = self.own_routes("c_params", signature) else {
            return vec![NO_VALUE; signature.params.len()];
        };
        let hidden = usize::from(matches!(routes.result, Some(Route::Memory)));
        let incoming: Vec<_> = (hidden..self.function.signature.params.len()).map(|index| self.param(index)).collect();
        let mut incoming = incoming.into_iter();
        let mut params = Vec::new();
        for (route, ty) in routes.params.iter().zip(&signature.params) {
            let Route::Pieces(types) = route else {
                params.extend(incoming.next().map(|param| self.value_at(param, ty)));
                continue;
            };
            let slot = self.slot(ty.size(), ty.align());
            self.store_pieces(slot, ty, &incoming.by_ref().take(types.len()).collect::<Vec<_>>());
            params.push(self.value_at(slot, ty));
        }
        params
    }

    /// Returns from a function that was declared with this signature; with `None` if it is `void`.
    #[track_caller]
    pub fn ret_c(&mut self, signature: &CSignature, value: Option<Value>) {
        let Some(routes) = self.own_routes("ret_c", signature) else { return };
        let value = signature.result.as_ref().zip(value).map(|(ty, value)| self.bytes_of("ret_c", value, ty)).or(value);
        let values = match (routes.result, signature.result.as_ref().zip(value)) {
            (Some(Route::Pieces(types)), Some((ty, value))) => self.load_pieces(value, ty, &types),
            (Some(Route::Memory), Some((ty, value))) => {
                let to = self.param(0);
                self.memcpy(to, value, ty.size(), ty.align());
                Vec::new()
            }
            _ => Vec::from_iter(value),
        };
        self.require("ret_c", signature.result.is_some() == value.is_some(), "only a `void` function returns no value");
        self.ret(&values);
    }

    #[track_caller]
    fn routes(&mut self, method: &'static str, signature: &CSignature) -> Option<(Routes, Signature)> {
        let (routes, lowered) = self.accept(method, lower(self.module, signature))?;
        self.abi_feature = self.abi_feature.or(routes.feature);
        Some((routes, lowered))
    }

    /// A vector travels as a struct that holds it, so this puts it in a slot. Any other value stays as it is.
    #[track_caller]
    fn bytes_of(&mut self, method: &'static str, value: Value, ty: &CType) -> Value {
        let given = self.type_of(value);
        match ty.form {
            Form::Scalar(_) => value,
            Form::Vector(vector) => {
                self.require(method, given == vector, "a vector is given as a value of its own type");
                let slot = self.slot(ty.size(), ty.align());
                self.store(slot, value);
                slot
            }
            Form::Members(_) | Form::Array(..) => {
                self.require(method, given.is_pointer(), "a struct is given by its address");
                value
            }
        }
    }

    /// The reverse of [`bytes_of`](Self::bytes_of).
    #[track_caller]
    fn value_at(&mut self, address: Value, ty: &CType) -> Value {
        if let Form::Vector(vector) = ty.form { self.load(vector, address) } else { address }
    }

    #[track_caller]
    fn own_routes(&mut self, method: &'static str, signature: &CSignature) -> Option<Routes> {
        let (routes, lowered) = self.routes(method, signature)?;
        self.require(method, lowered == *self.function.signature, "the function was declared with another signature")
            .then_some(routes)
    }

    /// The address of a new `va_list`, which stands at this function's first variadic argument.
    #[track_caller]
    pub fn va_start(&mut self) -> Value {
        self.require("va_start", self.function.signature.fixed_params.is_some(), "the function is not variadic");
        let Some((size, align)) = self.accept("va_start", abi(self.module)).map(CAbi::list_layout) else {
            return NO_VALUE;
        };
        let list = self.slot(size, align);
        self.call_with(Call::intrinsic("llvm.va_start.p0", &[]), &[list]);
        list
    }

    /// Takes the next argument from a `va_list`. C's promotions of narrow types are undone.
    #[track_caller]
    pub fn va_arg(&mut self, list: Value, ty: &CType) -> Value {
        self.require("va_arg", self.type_of(list) == Type::PTR, "a `va_list` is given by its address");
        let Some(param) = ty.as_scalar().filter(|param| param.ty != Type::I128) else {
            let address =
                self.accept("va_arg", abi(self.module)).map_or(NO_VALUE, |abi| abi.next_struct(self, list, ty));
            return match ty.as_scalar() {
                Some(wide) => self.load(wide.ty, address),
                None => self.value_at(address, ty),
            };
        };
        let value = self.call_with(Call::intrinsic("llvm.va_arg", &[promoted(param)]), &[list]);
        if param.ty == Type::F32 { self.fptrunc(Type::F32, value) } else { self.trunc(param.ty, value) }
    }

    /// The address and the type in memory of a piece: the last integer of a struct may be narrower than its register.
    #[track_caller]
    fn piece(&mut self, address: Value, whole: &CType, end: &mut u64, register: Type) -> (Value, Type) {
        let offset = std::mem::replace(end, *end + u64::from(register.bytes()));
        let bits = 8 * (whole.size().min(*end) - offset) as u32;
        (
            self.offset(address, offset),
            if register.is_int() && !register.is_vector() { Type::int(bits) } else { register },
        )
    }

    #[track_caller]
    fn load_pieces(&mut self, address: Value, whole: &CType, types: &[Type]) -> Vec<Value> {
        let mut values = Vec::new();
        let mut end = 0;
        for &register in types {
            let (address, ty) = self.piece(address, whole, &mut end, register);
            let value =
                self.load_with(ty, address, Access::new().align(whole.align().min(8).min(register.bytes().into())));
            values.push(self.zext(register, value));
        }
        values
    }

    #[track_caller]
    fn store_pieces(&mut self, address: Value, whole: &CType, values: &[Value]) {
        let mut end = 0;
        for &value in values {
            let (address, ty) = self.piece(address, whole, &mut end, self.type_of(value));
            let value = self.trunc(ty, value);
            self.store_with(
                address,
                value,
                Access::new().align(whole.align().min(8).min(ty.bytes().next_power_of_two().into())),
            );
        }
    }
}
