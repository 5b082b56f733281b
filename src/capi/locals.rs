//! Positions, variables and types of the source, for debuggers.

use std::ffi::c_char;

use super::builder::{chainsel_value, chainsel_variable};
use super::module::{build, chainsel_module};
use super::{boxed, chainsel_error, free, guard, list, result, shared, text};
use crate::builder::{Local, SourceType, Variable};
use crate::ir::Value;
use crate::{Error, Result};

/// A type of the source language, for debuggers. It belongs to no module, and may be freed once it has been used.
pub struct chainsel_source_type(SourceType);

#[repr(C)]
pub struct chainsel_member {
    pub name: *const c_char,
    pub offset: u64,
    pub ty: *const chainsel_source_type,
}

unsafe fn local<'a>(name: *const c_char, ty: *const chainsel_source_type, param: i32) -> Result<Local<'a>> {
    let name = text(name, "name")?;
    let ty = &shared(ty, "ty")?.0;
    match u8::try_from(param) {
        Ok(index) => Ok(Local::param(index, name, ty)),
        Err(_) if param == -1 => Ok(Local::new(name, ty)),
        Err(_) => Err(Error::invalid(format!("a parameter cannot have the index {param}"))),
    }
}

unsafe fn give(ty: *mut *mut chainsel_source_type, make: impl FnOnce() -> Result<SourceType>) -> *mut chainsel_error {
    guard(|| {
        result(ty, "ty")?.write(boxed(chainsel_source_type(make()?)));
        Ok(())
    })
}

/// A type of `size` bytes. `kind` is "signed", "unsigned", "float", "boolean" or "character"; or "declared", for the
/// structure of this name, which a debugger looks up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_source_type_new(
    kind: *const c_char,
    name: *const c_char,
    size: u64,
    ty: *mut *mut chainsel_source_type,
) -> *mut chainsel_error {
    give(ty, || {
        let name = text(name, "name")?;
        match (text(kind, "kind")?, size) {
            ("signed", _) => Ok(SourceType::signed(name, size)),
            ("unsigned", _) => Ok(SourceType::unsigned(name, size)),
            ("float", _) => Ok(SourceType::float(name, size)),
            ("boolean", 1) => Ok(SourceType::boolean(name)),
            ("character", 1) => Ok(SourceType::character(name)),
            ("declared", _) => Ok(SourceType::declared(name)),
            (kind, _) => Err(Error::invalid(format!("there is no `{kind}` type of {size} bytes"))),
        }
    })
}

/// A pointer to a type, or to nothing in particular for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_source_type_pointer(
    to: *const chainsel_source_type,
    ty: *mut *mut chainsel_source_type,
) -> *mut chainsel_error {
    give(ty, || Ok(to.as_ref().map_or_else(SourceType::address, |to| to.0.pointer())))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_source_type_array(
    element: *const chainsel_source_type,
    count: u64,
    ty: *mut *mut chainsel_source_type,
) -> *mut chainsel_error {
    give(ty, || Ok(shared(element, "element")?.0.array(count)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_source_type_structure(
    name: *const c_char,
    size: u64,
    members: *const chainsel_member,
    count: usize,
    ty: *mut *mut chainsel_source_type,
) -> *mut chainsel_error {
    give(ty, || {
        let member =
            |member: &chainsel_member| Ok((text(member.name, "name")?, member.offset, &shared(member.ty, "ty")?.0));
        let members = list(members, count, "members")?.iter().map(member).collect::<Result<Vec<_>>>()?;
        Ok(SourceType::structure(text(name, "name")?, size, &members))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_source_type_free(ty: *mut chainsel_source_type) {
    free(ty);
}

/// Says where the instructions from now on come from. Lines and columns count from 1, and 0 is unknown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_position(module: *mut chainsel_module, file: *const c_char, line: u32, column: u16) {
    build(module, |builder| {
        builder.position(text(file, "file")?, line, column);
        Ok(0)
    });
}

/// Opens a block of the source at the current position. The locals that are named in it show only there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_enter_scope(module: *mut chainsel_module) {
    build(module, |builder| {
        builder.enter_scope();
        Ok(0)
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_leave_scope(module: *mut chainsel_module) {
    build(module, |builder| {
        builder.leave_scope();
        Ok(0)
    });
}

/// Tells debuggers that a local of the source lives at an address. `param` is its index among the source function's
/// parameters, or -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_name_memory(
    module: *mut chainsel_module,
    address: chainsel_value,
    name: *const c_char,
    ty: *const chainsel_source_type,
    param: i32,
) {
    build(module, |builder| {
        builder.name_memory(Value(address), local(name, ty, param)?);
        Ok(0)
    });
}

/// As `chainsel_name_memory`, for a local that has this value and never changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_name_value(
    module: *mut chainsel_module,
    value: chainsel_value,
    name: *const c_char,
    ty: *const chainsel_source_type,
    param: i32,
) {
    build(module, |builder| {
        builder.name_value(Value(value), local(name, ty, param)?);
        Ok(0)
    });
}

/// As `chainsel_name_memory`, for a local that has what the variable is set to from now on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn chainsel_name_variable(
    module: *mut chainsel_module,
    variable: chainsel_variable,
    name: *const c_char,
    ty: *const chainsel_source_type,
    param: i32,
) {
    build(module, |builder| {
        builder.name_variable(Variable(variable), local(name, ty, param)?);
        Ok(0)
    });
}
